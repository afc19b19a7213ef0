---Losses. Their `reduction` is 'mean' by default, or 'sum', or 'none' for the separate terms.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local autocast = require 'torch.autograd.autocast'
local global = require 'torch.internal.onDemand'('torch.distributed.internal.global', 'summed')
local handles = require 'torch.internal.handles'
local option = require 'torch.internal.options'
local settings = require 'torch.internal.settings'

local C, tensor, TENSOR = TH.C, arguments.tensor, option.tensor

---@class nn.functional
local F = nn.functional

---@class nn.functional.Loss
---@field reduction? 'mean'|'sum'|'none'|'batchmean' the last only for `klDiv`
---@field weight? torch.Tensor of each class, or of each element
---@field ignoreIndex? integer a label that counts for nothing, -100 by default
---@field labelSmoothing? number the share of each label that is spread over all classes
---@field beta? number for `smoothL1Loss`
---@field delta? number for `huberLoss`
---@field posWeight? torch.Tensor for `binaryCrossEntropyWithLogits`
---@field logTarget? boolean for `klDiv`

local EACH, MEAN, SUM = C.TH_LOSS_EACH, C.TH_LOSS_MEAN, C.TH_LOSS_SUM
local IGNORED = { option.whole, -100 }

---@param op fun(s: any, x: any, target: any, how: table): any in the manner of TH's functions
---@return fun(x: torch.Tensor, target: torch.Tensor, options?: nn.functional.Loss): torch.Tensor
local function loss(name, known, op)
   known.reduction = known.reduction or settings.REDUCTION
   local read = option.reader(name, known)
   return function(x, target, options)
      local result = handles.apply(op, tensor(x, name), tensor(target, name), read(options))
      -- The ranks add up their shares at once, so that any one of them can report the loss.
      return C.TH_isGlobal(result) and global.summed(result) or result
   end
end

---The cross entropy of scores x (batch, classes, ...) with labels (batch, ...), or with
---probabilities of x's shape. It takes `weight`, `ignoreIndex` and `labelSmoothing`.
---```lua
---local scores, labels = torch.zeros(2, 10), torch.LongTensor { 3, 10 }
---print(nn.functional.crossEntropy(scores, labels)) --> 2.3026
---```
F.crossEntropy = loss(
   'crossEntropy',
   { weight = TENSOR, ignoreIndex = IGNORED, labelSmoothing = 0 },
   function(s, x, target, how)
      local smoothing = how.labelSmoothing
      return C.TH_crossEntropy(s, x, target, how.weight, how.ignoreIndex, smoothing, how.reduction)
   end
)

---`F.crossEntropy` for log-probabilities x and labels. It takes `weight` and `ignoreIndex`.
F.nllLoss = loss(
   'nllLoss',
   { weight = TENSOR, ignoreIndex = IGNORED },
   function(s, x, labels, how)
      return C.TH_labelLoss(s, x, labels, how.weight, how.ignoreIndex, 0, how.reduction)
   end
)

local function distance(power)
   return function(s, x, target, how)
      return C.TH_distanceLoss(s, x, target, power, how.weight, how.reduction)
   end
end

---The squared difference. With a `weight` of x's shape, the mean is weighted.
F.mseLoss = loss('mseLoss', { weight = TENSOR }, distance(2))

---The absolute difference. With a `weight` of x's shape, the mean is weighted.
F.l1Loss = loss('l1Loss', { weight = TENSOR }, distance(1))

---The absolute difference, rounded to a parabola where it is within `beta`, which is 1 by default.
F.smoothL1Loss = loss('smoothL1Loss', { beta = 1 }, function(s, x, target, how)
   x, target = C.TH_broadcastWith(s, x, target), C.TH_broadcastWith(s, target, x)
   return C.TH_smoothL1Loss(s, x, target, how.beta, how.reduction)
end)

---Half the squared difference where that is within `delta`, which is 1 by default, and linear
---beyond. A `weight` of x's shape multiplies each term.
F.huberLoss = loss(
   'huberLoss',
   { delta = 1, weight = TENSOR },
   function(s, x, target, how)
      return C.TH_huberLoss(s, x, target, how.delta, how.weight, how.reduction)
   end
)

---The cross entropy of probabilities x with those of a target of its shape. No logarithm counts as
---less than -100, so it is finite at 0 and 1. `weight` expands to x's shape.
F.binaryCrossEntropy = loss(
   'binaryCrossEntropy',
   { weight = TENSOR },
   function(s, x, y, how) return C.TH_probabilityLoss(s, x, y, how.weight, how.reduction) end
)

---The cross entropy of sigmoid(x) with probabilities of x's shape. `weight` multiplies each term,
---and `posWeight` the part that is due to a positive answer. Both expand to x's shape.
F.binaryCrossEntropyWithLogits = loss(
   'binaryCrossEntropyWithLogits',
   { weight = TENSOR, posWeight = TENSOR },
   function(s, x, target, how)
      return C.TH_logitLoss(s, x, target, how.weight, how.posWeight, how.reduction)
   end
)

local BATCH_MEAN = 'batchmean'

---The Kullback-Leibler divergence of log-probabilities x from probabilities, or with `logTarget`
---from their logarithms. The reduction 'batchmean' divides the sum by x's first size.
F.klDiv = loss('klDiv', {
   logTarget = false,
   reduction = {
      option.oneOf({ none = EACH, mean = MEAN, sum = SUM, batchmean = BATCH_MEAN }),
      'mean',
   },
}, function(s, x, target, how)
   if how.reduction ~= BATCH_MEAN then
      return C.TH_divergenceLoss(s, x, target, how.logTarget, how.reduction)
   end
   local batch = handles.header(x)
   local total = C.TH_divergenceLoss(s, C.TH_widened(s, x), target, how.logTarget, SUM)
   local mean = C.TH_divScalar(s, total, batch.dim > 0 and tonumber(batch.size[0]) or 1)
   return autocast.current and mean or C.TH_cast(s, mean, batch.dtype)
end)
