local losses = require 'nn.internal.losses'
local ops = require 'nn.internal.ops'

---The mean squared difference between the elements of the input and those of the target.
---@class nn.MSECriterion: nn.Criterion
---@field sizeAverage boolean
local MSECriterion, parent = torch.class('nn.MSECriterion', 'nn.Criterion')

---@param sizeAverage? boolean whether to average over the elements, as by default, or to sum
function MSECriterion:__init(sizeAverage)
   parent.__init(self)
   self.sizeAverage = sizeAverage ~= false
end

function MSECriterion:compute(input, target)
   return ops.mseLoss(input, losses.target(self, target), losses.reduction(self))
end
