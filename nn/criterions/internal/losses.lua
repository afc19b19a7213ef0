---What the criterions share: reading their settings, and checking their targets.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local handles = require 'torch.internal.handles'
local ops = require 'nn.internal.ops'
local tree = require 'torch.internal.tree'

local C, header, kindOf = TH.C, handles.header, handles.kindOf

local losses = {}

---Raises an error in the criterion's name. Tensors and tables among the values are described.
---@param criterion nn.Criterion
---@param message string
---@param ... any
function losses.refuse(criterion, message, ...)
   local values = { ... }
   for i = 1, select('#', ...) do
      if type(values[i]) ~= 'number' then values[i] = tree.describe(values[i]) end
   end
   TH.raise('%s: ' .. message, criterion.__typename, unpack(values))
end

local refuse = losses.refuse

---Checks a constructor's weights, of which there is one for each class.
---@param criterion nn.Criterion
---@param weights any
---@return torch.Tensor? weights
function losses.classWeights(criterion, weights)
   if not weights then return nil end
   if kindOf(weights) ~= 'tensor' or weights:dim() ~= 1 then
      refuse(criterion, 'the weights must be a vector, not %s', weights)
   end
   return weights
end

---The THLossReduction that `sizeAverage` asks for.
---@param criterion nn.Criterion
---@return integer
function losses.reduction(criterion)
   return criterion.sizeAverage and C.TH_LOSS_MEAN or C.TH_LOSS_SUM
end

---The mean or the sum of the terms of a loss.
---@param criterion nn.Criterion
---@param terms torch.Tensor
---@return torch.Tensor
function losses.reduce(criterion, terms)
   local reduction = losses.reduction(criterion)
   return ops.reduceLoss(terms, reduction)
end

---The sum of the terms, divided by `samples` if the criterion averages.
---@param criterion nn.Criterion
---@param terms torch.Tensor
---@param samples number
---@return torch.Tensor
function losses.reduceOver(criterion, terms, samples)
   local total = ops.reduceLoss(terms, C.TH_LOSS_SUM)
   return criterion.sizeAverage and ops.divScalar(total, samples) or total
end

---max(0, x), with a slope of 1 at 0 where a ReLU has none: inputs that start out equal still learn.
---@param x torch.Tensor
---@return torch.Tensor
function losses.hinge(x) return ops.clamp(x, 0, math.huge) end

---Checks that the target is a tensor.
---@param criterion nn.Criterion
---@param target any
---@return torch.Tensor target
function losses.target(criterion, target)
   if kindOf(target) ~= 'tensor' then
      refuse(criterion, 'expected a tensor as target, got %s', target)
   end
   return target
end

---Class labels as a tensor, given one or a single number.
---@param criterion nn.Criterion
---@param x torch.Tensor the input, on whose device a number is put
---@param target any
---@return torch.Tensor
function losses.labels(criterion, x, target)
   if type(target) ~= 'number' then return losses.target(criterion, target) end
   local device = header(x).device
   return handles.apply(C.TH_full, C.TH_DOUBLE, device, arguments.shape('labels', 1), target)
end

---Labels such as 0 and 1, or -1 and 1, in the type of `x`. A number stands for all its elements.
---@param criterion nn.Criterion
---@param x torch.Tensor
---@param target any
---@return torch.Tensor
function losses.flags(criterion, x, target)
   local like = header(x)
   if type(target) == 'number' then
      return handles.apply(C.TH_full, like.dtype, like.device, arguments.shapeOf(x), target)
   end
   return ops.cast(losses.target(criterion, target), like.dtype)
end

---The target in the shape of `x`, whose elements it pairs off with.
---@param criterion nn.Criterion
---@param x torch.Tensor
---@param target any
---@return torch.Tensor
function losses.paired(criterion, x, target)
   if losses.target(criterion, target):nElement() ~= x:nElement() then
      refuse(criterion, 'expected %d targets, got %s', x:nElement(), target)
   end
   return ops.reshape(target, arguments.shapeOf(x))
end

---Labels of -1 and 1, in the type and the shape of `x`.
---@param criterion nn.Criterion
---@param x torch.Tensor
---@param target any
---@return torch.Tensor
function losses.signs(criterion, x, target)
   return losses.paired(criterion, x, losses.flags(criterion, x, target))
end

---The two tensors of an input, both in the shape of the first.
---@param criterion nn.Criterion
---@param input table
---@return torch.Tensor
---@return torch.Tensor
function losses.pair(criterion, input)
   local a, b = input[1], input[2]
   if kindOf(a) ~= 'tensor' or kindOf(b) ~= 'tensor' or a:nElement() ~= b:nElement() then
      refuse(criterion, 'expected two tensors of one size as input, got %s', input)
   end
   return a, ops.reshape(b, arguments.shapeOf(a))
end

---Checks that `x` is one sample or a batch of them, and gives it a row for each.
---@param criterion nn.Criterion
---@param x torch.Tensor
---@return torch.Tensor
function losses.rows(criterion, x)
   local dim = header(x).dim
   if dim ~= 1 and dim ~= 2 or x:nElement() == 0 then
      refuse(criterion, 'expected a vector or a matrix as input, got %s', x)
   end
   return dim == 1 and ops.unsqueeze(x, 0) or x
end

return losses
