local losses = require 'nn.criterions.internal.losses'
local ops = require 'nn.internal.ops'

---The mean absolute difference between the elements of the input and those of the target.
---@class nn.AbsCriterion: nn.Criterion
---@field sizeAverage boolean
local AbsCriterion, parent = torch.class('nn.AbsCriterion', 'nn.Criterion')

---@param sizeAverage? boolean whether to average over the elements, as by default, or to sum
function AbsCriterion:__init(sizeAverage)
   parent.__init(self)
   self.sizeAverage = sizeAverage ~= false
end

function AbsCriterion:compute(input, target)
   local difference = ops.sub(input, losses.paired(self, input, target))
   -- Not `abs`, whose slope at 0 is 0: in Torch7 this criterion's is 1.
   local distance = ops.where(ops.neg(difference), difference, ops.ltScalar(difference, 0))
   return losses.reduce(self, distance)
end

---The Huber loss: half the squared difference up to a difference of 1, and linear beyond.
---@class nn.SmoothL1Criterion: nn.Criterion
---@field sizeAverage boolean
local SmoothL1Criterion = torch.class('nn.SmoothL1Criterion', 'nn.Criterion')

SmoothL1Criterion.__init = AbsCriterion.__init

function SmoothL1Criterion:compute(input, target)
   return ops.smoothL1Loss(input, losses.target(self, target), 1, losses.reduction(self))
end

---The sum of the absolute values of the input. It takes no target.
---@class nn.L1Cost: nn.Criterion
local L1Cost = torch.class('nn.L1Cost', 'nn.Criterion')

function L1Cost.compute(_, input) return nn.functional.sum(ops.abs(input)) end

---Empties the buffers of the passes.
---@return nn.L1Cost self
function L1Cost:clearState() return nn.utils.clear(self, 'gradInput', 'output_tensor') end
