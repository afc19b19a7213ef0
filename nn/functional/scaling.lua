---Scaling by the statistics of a batch, and to unit length.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local batchnorm = require 'nn.layers.internal.batchnorm'
local ops = require 'nn.internal.ops'
local option = require 'torch.internal.options'
local rerun = require 'torch.autograd.rerun'
local settings = require 'torch.internal.settings'

local tensor, optionalTensor = arguments.tensor, arguments.optionalTensor

---@class nn.functional
local F = nn.functional

---@class nn.functional.BatchNorm
---@field weight? torch.Tensor
---@field bias? torch.Tensor
---@field training? boolean normalises by x's own statistics, and moves the running ones toward them
---@field momentum? number how far they move, 0.1 by default
---@field eps? number added to the variance, 1e-5 by default

local readBatchNorm = option.reader('batchNorm', {
   weight = option.tensor,
   bias = option.tensor,
   training = false,
   momentum = 0.1,
   eps = 1e-5,
})

local function train(x, runningMean, runningVar, how)
   local result, mean, variance = batchnorm.measured(x, how.weight, how.bias, how.eps)
   if not runningMean or rerun.isRepeating() then return result end
   if not (runningMean:isSameSizeAs(mean) and runningVar:isSameSizeAs(mean)) then
      TH.raise('batchNorm: the running statistics must be vectors of %d elements', mean:size(1))
   end
   runningMean, runningVar = runningMean:detach(), runningVar:detach()
   local nextMean = batchnorm.nextMean(runningMean, mean, how.momentum)
   local nextVariance = batchnorm.nextVariance(runningVar, variance, how.momentum, x)
   runningMean:copy(nextMean)
   runningVar:copy(nextVariance)
   return result
end

---Gives each channel of x (batch, channels, ...) a mean of `bias` and a deviation of `weight`.
---@param x torch.Tensor
---@param runningMean? torch.Tensor in training, both may be nil
---@param runningVar? torch.Tensor
---@param options? nn.functional.BatchNorm
---@return torch.Tensor
function F.batchNorm(x, runningMean, runningVar, options)
   local how, name = readBatchNorm(options), 'batchNorm'
   local mean, variance = optionalTensor(runningMean, name), optionalTensor(runningVar, name)
   if not (mean and variance) and (mean or variance or not how.training) then
      TH.raise('batchNorm: expected a running mean and variance, or in training neither')
   end
   if how.eps < 0 then TH.raise('batchNorm: eps cannot be %s', how.eps) end
   if how.training then return train(x, mean, variance, how) end
   return ops.batchNorm(x, how.weight or false, how.bias or false, mean, variance, how.eps)
end

local readNormalize = option.reader('normalize', { p = 2, dim = settings.WHOLES, eps = 1e-12 })

---x divided by its p-norm along `dim`, or by `eps` where that is larger. `dim` does not go by
---position here, as PyTorch has `p` in that place.
---@param x torch.Tensor
---@param options? { p?: number, dim?: integer|integer[], eps?: number } 2, 2 and 1e-12 by default
---@return torch.Tensor
function F.normalize(x, options)
   local how = readNormalize(options)
   local dims = arguments.dimSet(tensor(x, 'normalize'), how.dim or 2, 'normalize')
   return ops.normalize(x, how.p, dims ~= 0 and dims or TH.C.TH_ALL_DIMS, how.eps)
end
