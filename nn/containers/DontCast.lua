local adapter = require 'nn.containers.internal.adapter'
local passes = require 'nn.protocol.passes'
local tree = require 'torch.internal.tree'

---Keeps a module's type when the network around it is converted.
---@class nn.DontCast: nn.Decorator
local DontCast, parent = torch.class('nn.DontCast', 'nn.Decorator')

---The type of a tensor in `value`, if there is one.
local function typeIn(value)
   local name
   tree.any(value, function(x)
      name = x:type()
      return true
   end)
   return name
end

---@param module nn.Module
---@param castin? boolean whether to convert the input to the module's type, and gradInput back
---@param castout? boolean whether to convert the output to the network's type, and gradOutput back.
---By default the same as `castin`
---@param moduleType? string by default that of the module's buffers
function DontCast:__init(module, castin, castout, moduleType)
   parent.__init(self, module)
   self.castin, self.castout = castin, castout == nil and castin or castout
   self.moduleType = moduleType or typeIn(module.output) or typeIn(module.gradInput) or module._type
end

---A copy of `value` in the named type, made in `buffer` where that will do.
local function convert(buffer, value, name)
   if torch.isTensor(value) then
      if passes.isFunctional(value) then return value:type(name) end
      if torch.typename(buffer) ~= name then buffer = value.new():type(name) end
      return buffer:resize(value:size()):copy(value)
   end
   if type(value) ~= 'table' then return value end
   local converted = {}
   for key, item in pairs(value) do
      converted[key] = convert(type(buffer) == 'table' and buffer[key], item, name)
   end
   return converted
end

local function inward(flag)
   return function(self, value)
      if not self[flag] then return value end
      return tree.map(value, function(x) return x:type(self.moduleType) end)
   end
end

local function outward(flag, field)
   return function(self, value)
      if not self[flag] then return value end
      return convert(self[field], value, typeIn(self[field]) or self._type)
   end
end

adapter.define(DontCast, {
   input = inward 'castin',
   output = outward('castout', 'output'),
   gradOutput = inward 'castout',
   gradInput = outward('castin', 'gradInput'),
})

---Sets the type of the network around the module.
---@param name string
---@return nn.DontCast self
---@overload fun(self: nn.DontCast): string
function DontCast:type(name)
   if not name then return self._type end
   if self.castout then self.output = convert(nil, self.output, name) end
   if self.castin then self.gradInput = convert(nil, self.gradInput, name) end
   self._type = name
   return self
end
