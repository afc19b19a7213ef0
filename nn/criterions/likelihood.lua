local losses = require 'nn.criterions.internal.losses'
local ops = require 'nn.internal.ops'

local IGNORED = -100

---The negative log-likelihood of class labels, given the log-probabilities of the classes.
---```lua
---print(nn.ClassNLLCriterion():forward(torch.Tensor { -2, -0.5 }, 2)) --> 0.5
---```
---@class nn.ClassNLLCriterion: nn.Criterion
---@field weights? torch.Tensor
---@field sizeAverage boolean
---@field ignoreIndex? integer
local ClassNLLCriterion, parent = torch.class('nn.ClassNLLCriterion', 'nn.Criterion')

ClassNLLCriterion.takesLabels = true

---@param weights? torch.Tensor one for each class
---@param sizeAverage? boolean whether to divide by the total weight of the batch, as by default
---@param ignoreIndex? integer the label of samples that count for nothing (default -100)
function ClassNLLCriterion:__init(weights, sizeAverage, ignoreIndex)
   parent.__init(self)
   self.weights, self.sizeAverage = losses.classWeights(self, weights), sizeAverage ~= false
   self.ignoreIndex = ignoreIndex or IGNORED
end

---@param criterion nn.Criterion
local function likelihood(criterion, input, labels)
   local weights, ignored = criterion.weights or false, criterion.ignoreIndex or IGNORED
   return ops.nllLoss(input, labels, weights, ignored, losses.reduction(criterion))
end

---@param input torch.Tensor a vector, or a matrix with a row for each sample
---@param target torch.Tensor|integer labels, counting from 1
function ClassNLLCriterion:compute(input, target)
   if input:dim() > 2 then
      losses.refuse(self, 'expected a vector or a matrix as input, got %s', input)
   end
   return likelihood(self, input, losses.labels(self, input, target))
end

---The same for a label at every pixel.
---@class nn.SpatialClassNLLCriterion: nn.Criterion
---@field weights? torch.Tensor
---@field sizeAverage boolean
---@field ignoreIndex? integer
local SpatialClassNLLCriterion = torch.class('nn.SpatialClassNLLCriterion', 'nn.Criterion')

SpatialClassNLLCriterion.takesLabels = true

SpatialClassNLLCriterion.__init = ClassNLLCriterion.__init

---@param input torch.Tensor samples x classes x height x width
---@param target torch.Tensor samples x height x width
function SpatialClassNLLCriterion:compute(input, target)
   if input:dim() ~= 4 then losses.refuse(self, 'expected a batch of images, got %s', input) end
   if not losses.target(self, target):isSameSizeAs(input:select(2, 1)) then
      losses.refuse(self, 'the input is %s, so the target cannot be %s', input, target)
   end
   return likelihood(self, input, target)
end
