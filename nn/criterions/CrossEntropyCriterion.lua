local TH = require 'torch.internal.TH'
local ops = require 'nn.internal.ops'

---The negative log-likelihood of class labels under a softmax of the scores.
---@class nn.CrossEntropyCriterion: nn.Criterion
local CrossEntropyCriterion, parent = torch.class('nn.CrossEntropyCriterion', 'nn.Criterion')

local IGNORED = -100

---@param weights? torch.Tensor one for each class
---@param sizeAverage? boolean whether to average over the batch, as by default, or to sum
function CrossEntropyCriterion:__init(weights, sizeAverage)
   parent.__init(self)
   self.weights, self.sizeAverage = weights, sizeAverage ~= false
end

---@param input torch.Tensor the scores of the classes, or a batch of those
---@param target torch.Tensor|integer labels, counting from 1
function CrossEntropyCriterion:compute(input, target)
   local labels = type(target) == 'number' and torch.DoubleTensor { target } or target
   local logProbabilities = ops.logSoftmax(input, math.min(input:dim() - 1, 1))
   local reduction = self.sizeAverage and TH.C.TH_LOSS_MEAN or TH.C.TH_LOSS_SUM
   return ops.nllLoss(logProbabilities, labels, self.weights or false, IGNORED, reduction)
end
