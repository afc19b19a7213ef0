local losses = require 'nn.criterions.internal.losses'
local ops = require 'nn.internal.ops'

---The binary cross entropy between probabilities and targets from 0 to 1. It is finite even for a
---wrong probability of exactly 0 or 1. For scores, see `nn.MultiLabelSoftMarginCriterion`.
---@class nn.BCECriterion: nn.Criterion
---@field weights? torch.Tensor
---@field sizeAverage boolean
local BCECriterion, parent = torch.class('nn.BCECriterion', 'nn.Criterion')

---@param weights? torch.Tensor one for each element of a sample
---@param sizeAverage? boolean whether to average over the elements, as by default, or to sum
function BCECriterion:__init(weights, sizeAverage)
   parent.__init(self)
   self.weights, self.sizeAverage = losses.classWeights(self, weights), sizeAverage ~= false
end

function BCECriterion:compute(input, target)
   local flags = losses.flags(self, input, target)
   return ops.binaryCrossEntropy(input, flags, self.weights or false, losses.reduction(self))
end
