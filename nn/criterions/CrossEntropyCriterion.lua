local losses = require 'nn.criterions.internal.losses'
local ops = require 'nn.internal.ops'
local passes = require 'nn.protocol.passes'

---The negative log-likelihood of class labels under a softmax of the scores.
---```lua
---local scores, labels = torch.zeros(2, 10), torch.LongTensor { 3, 10 }
---print(nn.CrossEntropyCriterion():forward(scores, labels)) --> 2.3026
---```
---@class nn.CrossEntropyCriterion: nn.Criterion
---@field lsm nn.Module its `output` holds the last log-probabilities
---@field nll nn.ClassNLLCriterion holds the weights and the other settings
---@field sizeAverage? boolean a change to it is passed on to `nll`
local CrossEntropyCriterion, parent = torch.class('nn.CrossEntropyCriterion', 'nn.Criterion')

CrossEntropyCriterion.takesLabels = true

---@param weights? torch.Tensor one for each class
---@param sizeAverage? boolean whether to average over the batch, as by default, or to sum
function CrossEntropyCriterion:__init(weights, sizeAverage)
   parent.__init(self)
   self.lsm, self.nll = nn.LogSoftMax(), nn.ClassNLLCriterion(weights, sizeAverage)
   self.sizeAverage, self.oldSizeAverage = self.nll.sizeAverage, self.nll.sizeAverage
end

---@param input torch.Tensor the scores of the classes, or a batch of those. Further dimensions of
---size 1 are ignored
---@param target torch.Tensor|integer labels, counting from 1
function CrossEntropyCriterion:compute(input, target)
   -- Programs set either this criterion's field or that of `nll`, so only a change counts.
   if self.sizeAverage ~= self.oldSizeAverage then
      self.nll.sizeAverage, self.oldSizeAverage = self.sizeAverage, self.sizeAverage
   end
   local labels = losses.labels(self, input, target)
   local fits = input:dim() < 2 or input:dim() == 2 and input:size(1) == labels:nElement()
   local logProbabilities = ops.logSoftmax(fits and input or ops.squeezeAll(input), -1)
   if not passes.isFunctional(input) then passes.update(self.lsm, 'output', logProbabilities) end
   return self.nll:compute(logProbabilities, labels)
end
