local classes = require 'torch.internal.classes'
local constructors = require 'nn.protocol.constructors'
local markers = require 'nn.protocol.markers'

---Requires files of the framework's, and declares the modules and criterions that they define as
---built in: their constructors are checked, and their passes are transparent.
---@param load function
return function(load)
   local before = {}
   for class in pairs(classes.names) do
      before[class] = true
   end
   load()
   for class in pairs(classes.names) do
      if not before[class] and class.updateOutput then
         constructors.guard(class)
         markers.declareBuiltIn(class)
      end
   end
end
