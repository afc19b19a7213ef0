---Tensors whose element type a module's `type` leaves as it is. They still move to the new type's
---device, and stay shared.
local handles = require 'torch.internal.handles'

local unconverted = {}

---Has the conversion to the type `name`, which uses `cache`, treat x so.
---@param x? torch.Tensor
---@param name? string
---@param cache table
function unconverted.keep(x, name, cache)
   local target = name and torch.getmetatable(name) and handles.typeNamed[name]
   if not (x and target) or cache[x] then return end
   if not x.mesh then
      cache[x] = handles.toDevice(x, target.device())
   else
      local moved = handles.newTensor(handles.header(x).dtype, target.device())
      cache[x] = nn.utils.recursiveType(x, moved:type(), cache)
   end
end

---Gives a class a `type` that treats some fields so.
---@param class table
---@param fields string[]
function unconverted.declare(class, fields)
   function class:type(name, cache)
      cache = cache or {}
      for _, field in ipairs(fields) do
         unconverted.keep(self[field], name, cache)
      end
      return nn.Module.type(self, name, cache)
   end
end

return unconverted
