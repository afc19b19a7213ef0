local losses = require 'nn.criterions.internal.losses'
local ops = require 'nn.internal.ops'

---The Kullback-Leibler divergence. The input holds log-probabilities, and the target probabilities.
---@class nn.DistKLDivCriterion: nn.Criterion
---@field sizeAverage boolean whether to average over all elements, as by default, or to sum
local DistKLDivCriterion, parent = torch.class('nn.DistKLDivCriterion', 'nn.Criterion')

function DistKLDivCriterion:__init()
   parent.__init(self)
   self.sizeAverage = true
end

function DistKLDivCriterion:compute(input, target)
   return ops.klDivLoss(input, losses.target(self, target), losses.reduction(self))
end
