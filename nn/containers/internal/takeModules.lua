local parts = require 'nn.protocol.parts'

---Adds the modules that a container's constructor was given. A Torch7 subclass with a constructor
---of its own may pass on all its arguments, which are then not for the container.
---@param container nn.Container
---@param class table the one whose constructor is running
---@param ... any
return function(container, class, ...)
   if select('#', ...) == 0 then return end
   local isOwnCall = container.__init == class.__init
   for i = 1, isOwnCall and 0 or select('#', ...) do
      if not parts.isModule((select(i, ...))) then return end
   end
   container:addAll(...)
end
