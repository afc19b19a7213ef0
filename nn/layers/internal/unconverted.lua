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
         if x and target then cache[x] = cache[x] or handles.toDevice(x, target.device()) end
      end
      return nn.Module.type(self, name, cache)
   end
end
