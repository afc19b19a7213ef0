local arguments = require 'torch.internal.arguments'
local losses = require 'nn.criterions.internal.losses'
local ops = require 'nn.internal.ops'

---The mean squared difference between the elements of the input and those of the target.
---```lua
---print(nn.MSECriterion():forward(torch.Tensor { 1, 3 }, torch.Tensor { 1, 1 })) --> 2
---```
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

---The same, after multiplying the target, and only the target, by weights.
---@class nn.WeightedMSECriterion: nn.MSECriterion
---@field weight torch.Tensor
local WeightedMSECriterion = torch.class('nn.WeightedMSECriterion', 'nn.MSECriterion')

---@param weight torch.Tensor one for each element of a sample. It is copied
function WeightedMSECriterion:__init(weight)
   MSECriterion.__init(self)
   self.weight = arguments.tensor(weight, torch.type(self)):clone()
end

function WeightedMSECriterion:compute(input, target)
   local weight = self.weight
   local samples = input:dim() == weight:dim() + 1 and input:size(1) or 1
   if input:nElement() ~= samples * weight:nElement() then
      losses.refuse(self, 'the weights are %s, so the input cannot be %s', weight, input)
   end
   local rows = losses.paired(self, input, target):reshape(samples, weight:nElement())
   return MSECriterion.compute(self, input, ops.weigh(weight:reshape(weight:nElement()), rows, 1))
end

---The same between an image, or a batch of them, and the middle of a target that may be larger.
---@class nn.SpatialAutoCropMSECriterion: nn.MSECriterion
local SpatialAutoCropMSECriterion = torch.class('nn.SpatialAutoCropMSECriterion', 'nn.MSECriterion')

function SpatialAutoCropMSECriterion:compute(input, target)
   local dims, middle = input:dim(), losses.target(self, target)
   if dims ~= 3 and dims ~= 4 or target:dim() ~= dims then
      losses.refuse(self, 'expected two images or two batches, got %s and %s', input, target)
   end
   for d = dims - 1, dims do
      local spare = target:size(d) - input:size(d)
      if spare < 0 then losses.refuse(self, 'cannot crop %s to %s', target, input) end
      middle = middle:narrow(d, 1 + math.floor(spare / 2), input:size(d))
   end
   return MSECriterion.compute(self, input, middle)
end
