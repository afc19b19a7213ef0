local losses = require 'nn.internal.losses'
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
