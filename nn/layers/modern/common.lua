---What the layers of this folder share: their definition, and the checks of their arguments.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'

local common = {}

---Defines a class under a name that Torch7 left free, and that programs have therefore used for
---classes of their own. A file that holds one of those is refused, not taken for this class.
---@param name string
---@param parentName string
---@return any class
---@return any parent
function common.class(name, parentName)
   local class, parent = torch.class(name, parentName)
   function class:__init()
      parent.__init(self)
      self.builtIn = true
   end
   function class:read(file)
      parent.read(self, file)
      if torch.type(self) == name and not self.builtIn then
         TH.raise(
            'the file holds an %s that is not the built-in one: '
               .. 'first require the code that defines that class',
            name
         )
      end
   end
   return class, { __init = class.__init }
end

---Raises the error for a bad argument of a constructor.
---@param module nn.Module
---@param name string
---@param wanted string
---@param value any
function common.refuse(module, name, wanted, value)
   TH.raise(
      '%s: %s must be %s, not %s',
      torch.type(module),
      name,
      wanted,
      arguments.describe(value)
   )
end

---@param module nn.Module
---@param name string
---@param value any
---@return integer
function common.count(module, name, value)
   if type(value) ~= 'number' or value < 1 or value % 1 ~= 0 then
      common.refuse(module, name, 'a whole number from 1 up', value)
   end
   return value
end

---@param module nn.Module
---@param name string
---@param value any
---@return number
function common.probability(module, name, value)
   if type(value) ~= 'number' or not (value >= 0 and value <= 1) then
      common.refuse(module, name, 'from 0 to 1', value)
   end
   return value
end

---A constructor's options, with the defaults filled in. Each must have the type of its default.
---@param module nn.Module
---@param given? table
---@param defaults table<string, any>
---@return table
function common.options(module, given, defaults)
   local known, options = {}, {}
   for key, default in pairs(defaults) do
      known[key], options[key] = type(default), default
   end
   for key, value in pairs(arguments.options(given, known, torch.type(module))) do
      if type(value) ~= known[key] then common.refuse(module, key, 'a ' .. known[key], value) end
      options[key] = value
   end
   return options
end

return common
