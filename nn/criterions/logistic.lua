---Losses that take the logarithm of a sigmoid. They are exact however large the scores are.
local losses = require 'nn.criterions.internal.losses'
local ops = require 'nn.internal.ops'

require 'nn.criterions.BCECriterion'

---log(1 + exp(-lead)) for each lead.
local function logisticTerms(leads) return ops.neg(ops.logSigmoid(leads)) end

---The mean of log(1 + exp(-input * target)), for targets of -1 and 1.
---@class nn.SoftMarginCriterion: nn.Criterion
---@field sizeAverage boolean
local SoftMarginCriterion, parent = torch.class('nn.SoftMarginCriterion', 'nn.Criterion')

function SoftMarginCriterion:__init()
   parent.__init(self)
   self.sizeAverage = true
end

function SoftMarginCriterion:compute(input, target)
   return losses.reduce(self, logisticTerms(ops.mul(input, losses.signs(self, input, target))))
end

---The binary cross entropy between the sigmoid of the input and targets from 0 to 1.
---@class nn.MultiLabelSoftMarginCriterion: nn.Criterion
---@field weights? torch.Tensor
---@field sizeAverage boolean
local MultiLabelSoftMarginCriterion =
   torch.class('nn.MultiLabelSoftMarginCriterion', 'nn.Criterion')

MultiLabelSoftMarginCriterion.__init = nn.BCECriterion.__init

function MultiLabelSoftMarginCriterion:compute(input, target)
   local settings = self.nll or self -- older files have them in a BCECriterion
   return ops.binaryCrossEntropyWithLogits(
      input,
      losses.flags(self, input, target),
      settings.weights or false,
      losses.reduction(settings)
   )
end

---The loss of a triplet network. Its input is the distances from an anchor to a like sample and to
---an unlike one, and it takes no target.
---@class nn.DistanceRatioCriterion: nn.Criterion
---@field sizeAverage boolean
local DistanceRatioCriterion = torch.class('nn.DistanceRatioCriterion', 'nn.Criterion')

DistanceRatioCriterion.inputKind = 'table'

---@param sizeAverage? boolean whether to average over the batch, as by default, or to sum
function DistanceRatioCriterion:__init(sizeAverage)
   parent.__init(self)
   self.sizeAverage = sizeAverage ~= false
end

function DistanceRatioCriterion:compute(input)
   local like, unlike = losses.pair(self, input)
   return losses.reduceOver(self, logisticTerms(ops.sub(unlike, like)), like:size(1))
end
