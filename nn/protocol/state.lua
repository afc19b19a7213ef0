---The account of a model's state: its parameters and buffers by name, in a fixed order. A module's
---own come first, then those of its parts.
local extentOf = require 'torch.tensor.extent'
local handles = require 'torch.internal.handles'
local markers = require 'nn.protocol.markers'
local parts = require 'nn.protocol.parts'

local state = {}

---@class nn.protocol.Entry
---@field name string such as 'layer1.0.bn1.running_mean'
---@field tensor torch.Tensor
---@field isBuffer? boolean

local function addFields(entries, module, prefix, names, isBuffer)
   for _, name in ipairs(names) do
      if torch.isTensor(module[name]) then
         table.insert(
            entries,
            { name = prefix .. name, tensor = module[name], isBuffer = isBuffer }
         )
      end
   end
end

---Whether all of x lies in the memory of `whole`.
local function liesIn(x, whole)
   if rawequal(x, whole) then return true end
   if not handles.sharesStorage(x, whole) then return false end
   local before = x:storageOffset() - whole:storageOffset()
   local hasGaps = extentOf(whole) ~= whole:nElement()
   return x:isSetTo(whole)
      or not hasGaps and before >= 0 and before + extentOf(x) <= extentOf(whole)
end

local collect

local function isTensorOrModule(value) return torch.isTensor(value) or parts.isModule(value) end

local function lists(module, x)
   for _, parameter in ipairs(module:parameters() or {}) do
      if liesIn(x, parameter) then return true end
   end
   return false
end

---A Torch7 module lists what it likes in `parameters`. Each tensor that has no name yet gets that
---of the field where it is, or that of its place in the list. A module that holds one counts as a
---part.
local function addUnnamed(entries, module, prefix, first, inside)
   local named = {}
   local function isNamed(x)
      for i = first, #entries do
         named[entries[i].tensor] = true
      end
      if named[x] then return true end
      for tensor in pairs(named) do
         if liesIn(x, tensor) then return true end
      end
      return false
   end
   local fields = parts.search(module, isTensorOrModule)
   for position, x in ipairs(module:parameters() or {}) do
      for _, find in ipairs(not named[x] and fields or {}) do
         local value = find.value
         if torch.isTensor(value) then
            if liesIn(x, value) and liesIn(value, x) and not isNamed(x) then
               table.insert(entries, { name = prefix .. find.name, tensor = value })
            end
         elseif not inside[value] and lists(value, x) and not isNamed(x) then
            collect(entries, value, prefix .. find.name .. '.', inside)
         end
      end
      if not (named[x] or isNamed(x)) then
         table.insert(
            entries,
            { name = ('%sparameters.%d'):format(prefix, position - 1), tensor = x }
         )
      end
   end
end

---@param entries nn.protocol.Entry[]
---@param inside table<nn.Module, boolean> the modules on the way here
function collect(entries, module, prefix, inside)
   local first = #entries + 1
   inside[module] = true
   addFields(entries, module, prefix, module.parameterNames)
   for _, find in ipairs(parts.looseParameters(module)) do
      table.insert(entries, { name = prefix .. find.name, tensor = find.value })
   end
   addFields(entries, module, prefix, module.bufferNames, true)
   parts.each(
      module,
      function(part, _, name) collect(entries, part, prefix .. name .. '.', inside) end
   )
   if markers.isForeign(module.parameters) or module.listsOtherParameters then
      addUnnamed(entries, module, prefix, first, inside)
   end
   inside[module] = nil
   return entries
end

-- Compiled code would hold on to the closures, and so to the entries.
jit.off(addUnnamed, false)
jit.off(collect, false)

---A tensor that is used in several places has an entry for each.
---@param module nn.Module
---@return nn.protocol.Entry[]
function state.entries(module) return collect({}, module, '', {}) end

---@param module nn.Module
---@return torch.Tensor[]
function state.buffers(module)
   local list = {}
   for _, entry in ipairs(state.entries(module)) do
      if entry.isBuffer then table.insert(list, entry.tensor) end
   end
   return list
end

return state
