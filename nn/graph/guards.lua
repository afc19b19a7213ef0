---What a captured function saw in the fields of its modules. A plan serves while that stays so.
local TH = require 'torch.internal.TH'
local handles = require 'torch.internal.handles'
local packing = require 'nn.graph.packing'

local kindOf = handles.kindOf

local guards = {}

---@class nn.graph.Guard
---@field holder table a module, or a plain table in one
---@field fields table the values that it must have, and no others
---@field count integer of those
---@field free table<any, boolean> the keys whose values do not matter

---@class nn.graph.Guards
---@field [integer] nn.graph.Guard
---@field facts { ask: function, subject: any, answer: any }[] what else must stay

---@return nn.graph.Guards
function guards.new() return { facts = {} } end

local function pin(list, ask, subject)
   table.insert(list.facts, { ask = ask, subject = subject, answer = ask(subject) })
end

local function watchTable(list, holder, free)
   local fields = {}
   for key, value in pairs(holder) do
      if not free[key] then fields[key] = value end
      if not free[key] and kindOf(value) == 'storage' then pin(list, packing.contents, value) end
   end
   table.insert(list, { holder = holder, fields = fields, free = free })
   return fields
end

---Guards the fields of a module, and of the plain tables in it.
---@param list nn.graph.Guards
---@param module table
function guards.watch(list, module)
   -- Torch7's protocol writes these, and no forward pass depends on them.
   local free = { output = true, gradInput = true, generatorState = true }
   for _, value in pairs(watchTable(list, module, free)) do
      if type(value) == 'table' and not getmetatable(value) then watchTable(list, value, {}) end
   end
end

local function modeOf(module)
   local facts = { tostring(module.train) }
   for i, x in ipairs(module.parameters and module:parameters() or {}) do
      facts[i + 1] = x:requiresGrad() and '*' or '-'
   end
   return table.concat(facts)
end

---For a module that each run calls: only what decides its results' shapes and gradients matters.
---@param list nn.graph.Guards
---@param module table
function guards.watchMode(list, module) pin(list, modeOf, module) end

local function isUsed(value)
   return kindOf(value) == 'tensor' and TH.C.TH_isCaptured(TH.scope, value)
end

local function settle(guard)
   local holder, fields, free = guard.holder, guard.fields, guard.free
   for key in pairs(holder) do
      if fields[key] == nil then free[key] = true end
   end
   guard.count = 0
   for key, value in pairs(fields) do
      local now = rawget(holder, key)
      if not rawequal(now, value) and isUsed(value) and isUsed(now) then
         TH.raise("nn.Graph: it cannot replace a module's tensor '%s'; copy into that", key)
      end
      if rawequal(now, value) and (kindOf(value) ~= 'tensor' or isUsed(value)) then
         guard.count = guard.count + 1
      else
         fields[key], free[key] = nil, true
      end
   end
end

---At the end of a capture, frees the fields that do not matter: a tensor that was not used, and
---what the forward pass itself has set.
---@param list nn.graph.Guards
function guards.settle(list)
   for _, guard in ipairs(list) do
      settle(guard)
   end
end

local function holds(guard)
   local fields, free, count = guard.fields, guard.free, 0
   for key, value in pairs(guard.holder) do
      if rawequal(fields[key], value) then
         count = count + 1
      elseif not free[key] then
         return false
      end
   end
   return count == guard.count
end

---@param list nn.graph.Guards
---@return boolean
function guards.hold(list)
   for _, guard in ipairs(list) do
      if not holds(guard) then return false end
   end
   for _, fact in ipairs(list.facts) do
      if fact.ask(fact.subject) ~= fact.answer then return false end
   end
   return true
end

return guards
