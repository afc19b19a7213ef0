---The operator `x[key]`.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local gradients = require 'torch.internal.gradients'
local handles = require 'torch.internal.handles'
local results = require 'torch.internal.results'

local C, scope, header, tensor = TH.C, TH.scope, handles.header, arguments.tensor

local function slice(x, index)
   local part = C.TH_select(scope, x, 0, index)
   if part ~= nil and part.dim == 0 then return results.number(part) end
   return handles.adopt(part)
end

local function get(x, key)
   local index = arguments.position(key, 'index')
   if header(tensor(x, 'index')).dim == 1 then
      local value = C.TH_tryGet(scope, x, index)
      if value == value then return value end
   end
   return TH.call(slice, x, index)
end

local function assign(x, index, value)
   local part = C.TH_select(scope, x, 0, index)
   if type(value) == 'number' then return C.TH_fill(scope, part, value) end
   return C.TH_copy(scope, part, value)
end

local function set(x, key, value)
   local index = arguments.position(key, 'index')
   if type(value) ~= 'number' then tensor(value, 'index assignment') end
   if type(value) == 'number' and C.TH_trySet(scope, tensor(x, 'index'), index, value) then
      return
   end
   TH.call(assign, tensor(x, 'index'), index, value)
end

for _, each in pairs(handles.types) do
   local class = each.Tensor
   function class.__index(self, key)
      if type(key) ~= 'string' then return get(self, key) end
      if key == 'grad' then return gradients.get(self) end
      return class[key]
   end
   function class.__newindex(self, key, value)
      if key == 'grad' then return gradients.set(self, value) end
      set(self, key, value)
   end
end
