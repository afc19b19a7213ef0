local arguments = require 'torch.internal.arguments'
local passes = require 'nn.protocol.passes'

---Converts the input to the type of `output`, and the gradient to that of `gradInput`.
---@class nn.Copy: nn.Module
local Copy, parent = torch.class('nn.Copy', 'nn.Module')

local function emptyTensor(name)
   local tensor = torch.Tensor()
   return name and tensor:type(name) or tensor
end

---@param inputType? string the default type by default
---@param outputType? string likewise
---@param forceCopy? boolean whether to copy when the two are the same
---@param dontCast? boolean whether `type` leaves this module as it is
function Copy:__init(inputType, outputType, forceCopy, dontCast)
   parent.__init(self)
   self.gradInput, self.output = emptyTensor(inputType), emptyTensor(outputType)
   self.isView = not forceCopy and self.gradInput:type() == self.output:type()
   self.dontCast = dontCast
end

local function transfer(self, buffer, value)
   if self.isView and buffer:type() == value:type() then
      buffer:set(value)
      return value
   end
   if self.isView then buffer:set() end
   return buffer:resize(value:size()):copy(value)
end

function Copy:updateOutput(input)
   if not passes.isFunctional(arguments.tensor(input, 'nn.Copy')) then
      return transfer(self, self.output, input)
   end
   passes.drop(self, 'output')
   local converted = input:typeAs(self.output)
   return converted == input and not self.isView and input:clone() or converted
end

function Copy:updateGradInput(_, gradOutput)
   gradOutput = arguments.tensor(gradOutput, 'nn.Copy'):detach()
   return self.gradInput and transfer(self, self.gradInput, gradOutput)
end

function Copy:type(name, cache)
   if name and self.dontCast then return self end
   return parent.type(self, name, cache)
end
