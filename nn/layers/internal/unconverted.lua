local handles = require 'torch.internal.handles'

---Makes a class's `type` leave the element types of some fields as they are. Those still move to
---the new type's device, and stay shared.
---@param class table
---@param fields string[]
return function(class, fields)
   function class:type(name, cache)
      local target = name and torch.getmetatable(name) and handles.typeNamed[name]
      cache = cache or {}
      for _, field in ipairs(fields) do
         local x = self[field]
         cache[x] = cache[x] or target and handles.toDevice(x, target.device()) or nil
      end
      return nn.Module.type(self, name, cache)
   end
end
