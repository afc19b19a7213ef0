local initial = require 'nn.layers.internal.initial'
local ops = require 'nn.internal.ops'

---weight * input + bias, for a vector or for each row of a batch.
---```lua
---local layer = nn.Linear(4, 2)
---print(layer:forward(torch.randn(8, 4)):size()) --> {8, 2}
---```
---@class nn.Linear: nn.Module
---@field weight torch.Tensor outputSize x inputSize
---@field bias? torch.Tensor
local Linear, parent = torch.class('nn.Linear', 'nn.Module')

---@param inputSize integer
---@param outputSize integer
---@param bias? boolean true by default
function Linear:__init(inputSize, outputSize, bias)
   parent.__init(self)
   self:addParameter('weight', torch.Tensor(outputSize, inputSize))
   if bias ~= false then self:addParameter('bias', torch.Tensor(outputSize)) end
   self:reset()
end

---Removes the bias.
---@return nn.Linear self
function Linear:noBias()
   self.bias, self.gradBias = nil, nil
   return self
end

---@param deviation? number
---@return nn.Linear self
function Linear:reset(deviation)
   initial.uniform(self, self.weight:size(2), deviation)
   return self
end

function Linear:compute(input) return ops.linear(input, self.weight, self.bias or false) end

function Linear:__tostring__()
   return ('%s(%d -> %d)%s'):format(
      torch.type(self),
      self.weight:size(2),
      self.weight:size(1),
      self.bias and '' or ' without bias'
   )
end
