---How well vectors, and sequences, match.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local handles = require 'torch.internal.handles'
local option = require 'torch.internal.options'
local settings = require 'torch.internal.settings'

local C, apply, tensor = TH.C, handles.apply, arguments.tensor

---@class nn.functional
local F = {}

local readCosine = settings.readerAfter(
   'cosineSimilarity',
   'dim',
   { dim = { settings.DIM, 2 }, eps = { option.amount, 1e-8 } }
)

---The cosine between the vectors of x and y along `dim`, once the two are broadcast. A norm counts
---as at least `eps`, so a vector of zeros gives 0.
---@param x torch.Tensor
---@param y torch.Tensor
---@param dim? integer
---@param options? { dim?: integer, eps?: number } 2 and 1e-8 by default
---@return torch.Tensor
---@overload fun(x: torch.Tensor, y: torch.Tensor, options: table): torch.Tensor
function F.cosineSimilarity(x, y, dim, options)
   local how, name = readCosine(dim, options), 'cosineSimilarity'
   return apply(C.TH_cosineSimilarity, tensor(x, name), tensor(y, name), how.dim, how.eps)
end

---@class nn.functional.TripletLoss
---@field margin? number 1 by default
---@field p? number the order of the distance, 2 by default
---@field eps? number added to each difference, 1e-6 by default
---@field swap? boolean measures the negative from the positive instead, where that is nearer
---@field reduction? 'mean'|'sum'|'none'

local readTriplet = option.reader(
   'tripletMarginLoss',
   { margin = 1, p = 2, eps = 1e-6, swap = false, reduction = settings.REDUCTION }
)

---By how much each anchor fails to be a margin nearer to its positive than to its negative. The
---vectors lie along the last dimension.
---@param anchor torch.Tensor
---@param positive torch.Tensor
---@param negative torch.Tensor
---@param options? nn.functional.TripletLoss
---@return torch.Tensor
function F.tripletMarginLoss(anchor, positive, negative, options)
   local how, name = readTriplet(options), 'tripletMarginLoss'
   local a, p, n = tensor(anchor, name), tensor(positive, name), tensor(negative, name)
   return apply(C.TH_tripletLoss, a, p, n, how.margin, how.p, how.eps, how.swap, how.reduction)
end

---@class nn.functional.CtcLoss
---@field blank? integer the class that stands for no label, 1 by default
---@field zeroInfinity? boolean counts a target that no alignment gives as 0, not as infinity
---@field reduction? 'mean'|'sum'|'none' a mean first divides each loss by its target's length

local readCtc = option.reader(
   'ctcLoss',
   { blank = { option.whole, 1 }, zeroInfinity = false, reduction = settings.REDUCTION }
)
local LENGTHS = option.union(option.tensor, settings.WHOLES)

local function lengths(value, key)
   option.read('ctcLoss', key, LENGTHS, value)
   return handles.kindOf(value) == 'tensor' and value or torch.LongTensor(settings.list(value))
end

---Connectionist temporal classification: minus the log-probability of each target, summed over all
---the ways to align it with the frames. As in PyTorch, the gradient is that of the scores before
---the log-softmax, which passes it on unchanged.
---```lua
---local F = nn.functional
---local logProbs = F.logSoftmax(torch.zeros(2, 1, 2), { dim = 3 })
---print(F.ctcLoss(logProbs, torch.LongTensor { { 2 } }, { 2 }, { 1 })) --> 0.28768
---```
---@param logProbs torch.Tensor frames x [batch x] classes
---@param targets torch.Tensor a padded row of labels for each sequence, or all of them end to end
---@param inputLengths torch.Tensor|integer[]|integer
---@param targetLengths torch.Tensor|integer[]|integer
---@param options? nn.functional.CtcLoss
---@return torch.Tensor
function F.ctcLoss(logProbs, targets, inputLengths, targetLengths, options)
   local how = readCtc(options)
   return apply(
      C.TH_ctcLoss,
      tensor(logProbs, 'ctcLoss'),
      tensor(targets, 'ctcLoss'),
      lengths(inputLengths, 'inputLengths'),
      lengths(targetLengths, 'targetLengths'),
      how.blank,
      how.zeroInfinity,
      how.reduction
   )
end

return F
