local arguments = require 'torch.internal.arguments'
local noise = require 'nn.layers.internal.noise'
local ops = require 'nn.internal.ops'

---Adds Gaussian noise while training, and its mean otherwise.
---@class nn.WhiteNoise: nn.Module
local WhiteNoise, parent = torch.class('nn.WhiteNoise', 'nn.Module')

---@param mean? number 0 by default
---@param deviation? number 0.1 by default
function WhiteNoise:__init(mean, deviation)
   parent.__init(self)
   self.mean = arguments.number(mean or 0, 'nn.WhiteNoise')
   self.std, self.noise = arguments.number(deviation or 0.1, 'nn.WhiteNoise'), torch.Tensor()
end

function WhiteNoise:compute(input)
   if self.train == false or self.std == 0 then return ops.addScalar(input, self.mean) end
   return ops.add(input, self:keepForBackward('noise', noise.normal(input, self.mean, self.std)))
end

function WhiteNoise:clearState() return parent.clearState(nn.utils.clear(self, 'noise')) end

function WhiteNoise:__tostring__()
   return ('%s mean: %f, std: %f'):format(torch.type(self), self.mean, self.std)
end
