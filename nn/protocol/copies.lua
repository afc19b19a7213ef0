---Copies of a module: a clone, a twin that shares its state, and its fields set aside.
local gradients = require 'torch.internal.gradients'
local handles = require 'torch.internal.handles'
local hooks = require 'nn.protocol.hooks'
local markers = require 'nn.protocol.markers'
local parts = require 'nn.protocol.parts'
local snapshot = require 'torch.internal.snapshot'
local state = require 'nn.protocol.state'
local tracking = require 'nn.protocol.tracking'

local next, kindOf = next, handles.kindOf

local copies = {}

---The copy of each table and tensor in `original`, found by the same keys in `copy`.
local function pairUp(original, copy)
   local copyOf, waiting = { [original] = copy }, { original }
   while waiting[1] do
      local holder = table.remove(waiting)
      for key, value in next, holder do
         local kind, other = kindOf(value), rawget(copyOf[holder], key)
         if
            (kind == 'table' or kind == 'tensor')
            and kindOf(other) == kind
            and not copyOf[value]
         then
            copyOf[value], waiting[#waiting + 1] = other, kind == 'table' and value or nil
         end
      end
   end
   return copyOf
end

---What a file would give, with all that no file keeps: the tracking and the hooks.
---@generic T: table
---@param module T
---@return T
function copies.clone(module)
   local copy = torch.deserializeFromStorage(torch.serializeToStorage(module))
   local copyOf = pairUp(module, copy)
   for value, other in next, copyOf do
      local grad = kindOf(value) == 'tensor' and gradients.accumulator(value)
      if grad then
         gradients.attach(other, copyOf[grad] or grad:clone())
      elseif gradients.isFrozen(value) then
         gradients.freeze(other)
      elseif parts.isModule(value) then
         tracking.copy(other, value)
         hooks.set(other, hooks.of(value))
      end
   end
   return copy
end

local function storageOf(x) return tostring(handles.header(x).storage) end

---The storages of a module's parameters and their gradients, and those gradients that are tables.
local function trainedIn(module)
   local set = {}
   for _, list in ipairs(module.parameters and { module:parameters() } or {}) do
      for _, x in pairs(list) do
         set[torch.isTensor(x) and storageOf(x) or x] = true
      end
   end
   return set
end

---Puts a copy of each tensor in its place, unless its storage is `shared`.
---@param taken torch.internal.Snapshot
local function copyTensors(taken, shared)
   local copyOf = {}
   for _, fields in next, taken do
      for key, x in next, fields do
         if kindOf(x) == 'tensor' and not shared[storageOf(x)] then
            copyOf[x] = copyOf[x] or x:detach():clone()
            fields[key] = copyOf[x]
         end
      end
   end
   return taken
end

---The fields of a module and of all the tables in it, with copies of the tensors that are no
---parameters or gradients.
---@param module nn.Module|nn.Criterion
---@return torch.internal.Snapshot
function copies.fields(module)
   local taken = snapshot.take(module, true)
   return copyTensors(taken, trainedIn(module))
end

---A module with the same settings, parameters, gradients and buffers, and all else of its own.
---@param module nn.Module
---@return nn.Module
function copies.twin(module)
   local shared, taken = trainedIn(module), snapshot.take(module, true)
   for _, buffer in ipairs(state.buffers(module)) do
      shared[storageOf(buffer)] = true
   end
   for holder, fields in next, taken do
      if shared[holder] then
         taken[holder] = nil
      elseif parts.isModule(holder) then
         if markers.isBuiltIn(holder) then nn.utils.clear(fields, 'output', 'gradInput') end
         if holder.shared == nil and not holder.modules then
            holder.shared, fields.shared = true, true
         end
      end
   end
   for holder, fields in next, copyTensors(taken, shared) do
      for key, value in next, snapshot.fieldsOf(fields) do
         fields[key] = nil
         fields[taken[key] or key] = taken[value] or value
      end
      setmetatable(fields, debug.getmetatable(holder))
   end
   return taken[module]
end

return copies
