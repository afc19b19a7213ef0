---What a captured function saw in Lua. A plan serves while that stays so.
local TH = require 'torch.internal.TH'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'
local markers = require 'nn.protocol.markers'
local packing = require 'nn.graph.packing'

local next, kindOf = next, handles.kindOf

local guards = {}

---A table whose fields are gone through: it must have these, and no others that count.
---@class nn.graph.TableGuard
---@field table table
---@field fields table
---@field count integer
---@field holder nn.graph.Holder
---@field metatable any

---A question whose answer must stay.
---@class nn.graph.Fact
---@field ask fun(subject: any, key: any): any
---@field subject any
---@field key any
---@field answer any
---@field name string

---@class nn.graph.Guards
---@field tables nn.graph.TableGuard[]
---@field lookUps { table: table, key: any, value: any }[] for a table with few keys that count
---@field facts nn.graph.Fact[]
---@field reach? nn.graph.Reach

---@return nn.graph.Guards
function guards.new() return { tables = {}, lookUps = {}, facts = {} } end

local function pin(list, name, ask, subject, key, answer)
   table.insert(
      list.facts,
      { name = name, ask = ask, subject = subject, key = key, answer = answer }
   )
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
function guards.watchMode(list, module)
   pin(list, 'the mode of ' .. torch.type(module), modeOf, module, nil, modeOf(module))
end

-- What stands for a value that is not compared as it is

local function bytesOf(value)
   local text = tostring(ffi.typeof(value))
   local holdsValues = text:find('%]>$') or text:find('^ctype<struct [^*&]*>$')
   return holdsValues and ffi.sizeof(value) and ffi.string(value, ffi.sizeof(value))
      or tostring(value)
end

---Of a tensor whose values the graph does not use, only the type and the layout can have mattered.
local SUMMARIES = { tensor = packing.layout, storage = packing.contents, cdata = bytesOf }

local function summaryOf(value)
   local summarise = SUMMARIES[kindOf(value)]
   if summarise then return summarise(value) end
   return value ~= value and 'NaN' or nil
end

local function isStream(value) return type(value) == 'thread' or io.type(value) ~= nil end

---Refuses a value whose state cannot be watched: a pointer to numbers, or a source of values.
local function checkWatchable(name, value)
   local text = type(value) == 'cdata' and tostring(ffi.typeof(value)) or ''
   if text:find('%*>$') and not (text:find('struct') or text:find('void')) then
      TH.raise('nn.Graph: its function cannot read through a pointer, as %s is; use a tensor', name)
   end
   local isIterator = type(value) == 'function'
      and debug.getinfo(value, 'S').what == 'C'
      and isStream(select(2, debug.getupvalue(value, 1)) or false)
   if isIterator or type(value) == 'thread' then
      TH.raise('nn.Graph: its function would take only one value from %s; pass that in', name)
   end
end

local function fieldSummary(holder, key) return summaryOf(rawget(holder, key)) end

local function upvalueOf(f, index) return (select(2, debug.getupvalue(f, index))) end

local function upvalueSummary(f, index) return summaryOf(upvalueOf(f, index)) end

-- Making them

local function nameOf(holder, key)
   if rawequal(holder, _G) then return 'the global ' .. tostring(key) end
   return (type(key) == 'string' and 'the field %s' or 'item %s of a table'):format(tostring(key))
end

---The fields that must stay the very same. The others that count become facts.
---@param reach nn.graph.Reach
---@param holder nn.graph.Holder
local function settleFields(list, reach, holder)
   local fields, count, isLoose = {}, 0, false
   for key, value in next, holder.before do
      local isTensor, counts = kindOf(value) == 'tensor', reach:counts(holder, key)
      if isTensor and packing.isCaptured(value) and (counts or reach.names[key]) then
         holder.free[key], fields[key], count = nil, value, count + 1
      elseif counts then
         if reach.names[key] then checkWatchable(nameOf(holder.table, key), value) end
         local summary = summaryOf(value)
         local isScratch = isTensor
            and holder.isLayer
            and not (reach.names[key] or holder.needed[key])
         if summary and not isScratch then
            pin(list, nameOf(holder.table, key), fieldSummary, holder.table, key, summary)
         end
         if summary then
            holder.free[key] = true
         else
            fields[key], count = value, count + 1
         end
      end
      isLoose = isLoose or type(key) ~= 'string'
   end
   return fields, count, isLoose
end

local function sizeOf(set)
   local count = 0
   for _ in next, set do
      count = count + 1
   end
   return count
end

local function addLookUp(list, holder, key, value)
   table.insert(list.lookUps, { table = holder.table, key = key, value = value })
end

---@param reach nn.graph.Reach
---@param holder nn.graph.Holder
local function settleTable(list, reach, holder, nameCount)
   local fields, count, hasItems = settleFields(list, reach, holder)
   local byNames = holder.extent == 'named' and not (hasItems or reach.buildsNames)
   local keyCount = sizeOf(holder.needed) + (holder.extent == 'needed' and 0 or nameCount)
   if markers.isBuiltInClass(holder.table) then
      -- The framework's classes are large, and programs replace their methods but add no settings.
      for key, value in next, fields do
         if not key:find('^__') then addLookUp(list, holder, key, value) end
      end
   elseif holder.extent == 'needed' or byNames and sizeOf(holder.before) > keyCount then
      local seen = {}
      for _, keys in ipairs { holder.needed, byNames and reach.names or {} } do
         for key in next, keys do
            if not (holder.free[key] or seen[key]) then
               addLookUp(list, holder, key, fields[key])
            end
            seen[key] = true
         end
      end
   else
      table.insert(list.tables, {
         table = holder.table,
         fields = fields,
         count = count,
         holder = holder,
         metatable = holder.metatable,
      })
   end
end

---At the end of a capture: guards all that the function could read.
---@param list nn.graph.Guards
---@param reach nn.graph.Reach
function guards.settle(list, reach)
   local nameCount = sizeOf(reach.names)
   for _, holder in ipairs(reach.holders) do
      settleTable(list, reach, holder, nameCount)
   end
   for _, upvalue in ipairs(reach.upvalues) do
      local name, value = 'the upvalue ' .. upvalue.name, upvalue.before
      if upvalue.isRead then checkWatchable(name, value) end
      local summary = upvalue.isRead and not packing.isCaptured(value) and summaryOf(value)
      if summary then
         pin(list, name, upvalueSummary, upvalue.f, upvalue.index, summary)
      elseif upvalue.isRead then
         pin(list, name, upvalueOf, upvalue.f, upvalue.index, value)
      end
   end
   list.reach = reach
end

-- Checking them

---@param guard nn.graph.TableGuard
---@return any key of a field that has changed
local function changedKey(guard, reach)
   local fields, holder, count = guard.fields, guard.holder, 0
   for key, value in next, guard.table do
      local wanted = fields[key]
      if rawequal(wanted, value) then
         count = count + 1
      elseif wanted ~= nil or reach:counts(holder, key) then
         return key
      end
   end
   if count == guard.count then return nil end
   for key in next, fields do
      if rawget(guard.table, key) == nil then return key end
   end
end

---Finds something that is no longer as the function saw it.
---@param list nn.graph.Guards
---@return string? name
---@return any value that it has now
function guards.findChange(list)
   for _, fact in ipairs(list.facts) do
      local answer = fact.ask(fact.subject, fact.key)
      if not rawequal(answer, fact.answer) then return fact.name, answer end
   end
   for _, lookUp in ipairs(list.lookUps) do
      local value = rawget(lookUp.table, lookUp.key)
      if not rawequal(value, lookUp.value) then return nameOf(lookUp.table, lookUp.key), value end
   end
   for _, guard in ipairs(list.tables) do
      local key, class = changedKey(guard, list.reach), debug.getmetatable(guard.table)
      if key ~= nil then return nameOf(guard.table, key), rawget(guard.table, key) end
      if not rawequal(class, guard.metatable) then return 'the class of an object', class end
   end
end

return guards
