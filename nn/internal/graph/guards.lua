---What a captured function saw in the fields of its modules. A plan serves while that stays so.
local TH = require 'torch.internal.TH'
local handles = require 'torch.internal.handles'

local kindOf = handles.kindOf

local guards = {}

---A table, a key and a value for each field, all in one list.
---@class nn.internal.graph.Guards
---@field count integer
---@field [integer] any

---Torch7's protocol writes these, and no forward pass depends on them.
local RESULTS = { output = true, gradInput = true }

local function note(list, holder, key) table.insert(list, { holder, key, rawget(holder, key) }) end

---Adds the fields of a module, and of the plain tables in it, to a list.
---@param fields table[]
---@param module table
function guards.watch(fields, module)
   note(fields, module, 'train')
   for _, name in ipairs(module.parameterNames or {}) do
      note(fields, module, name)
   end
   for key, value in pairs(module) do
      if not RESULTS[key] then
         note(fields, module, key)
         if type(value) == 'table' and not getmetatable(value) then
            note(fields, value, #value + 1)
            for inner in pairs(value) do
               note(fields, value, inner)
            end
         end
      end
   end
end

---At the end of a capture: the guards for those fields that matter. A tensor that was not used does
---not, nor does a field that the forward pass itself has set.
---@param fields table[]
---@return nn.internal.graph.Guards
function guards.settle(fields)
   local list = { count = 0 }
   for _, field in ipairs(fields) do
      local holder, key, value = field[1], field[2], field[3]
      local unused = kindOf(value) == 'tensor' and not TH.C.TH_isCaptured(TH.scope, value)
      if not unused and rawequal(rawget(holder, key), value) then
         list[list.count + 1], list[list.count + 2], list[list.count + 3] = holder, key, value
         list.count = list.count + 3
      end
   end
   return list
end

---@param list nn.internal.graph.Guards
---@return boolean
function guards.hold(list)
   for i = 1, list.count, 3 do
      if not rawequal(rawget(list[i], list[i + 1]), list[i + 2]) then return false end
   end
   return true
end

return guards
