---Batch normalisation in training, for the layers and for `nn.functional`.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'
local ops = require 'nn.internal.ops'

local adopt = handles.adopt

local batchnorm = {}

local statistics = ffi.new('THTensor *[2]')

local function measure(x, weight, bias, eps)
   local result = TH.C.TH_batchNormMeasured(TH.scope, x, weight, bias, eps, statistics)
   return adopt(result), adopt(statistics[0]), adopt(statistics[1])
end

---Normalises x by its own statistics.
---@param x torch.Tensor
---@param weight? torch.Tensor
---@param bias? torch.Tensor
---@param eps number
---@return torch.Tensor result
---@return torch.Tensor mean
---@return torch.Tensor variance the biased one
function batchnorm.measured(x, weight, bias, eps)
   return TH.call(
      measure,
      arguments.tensor(x, 'batchNorm'),
      arguments.optionalTensor(weight, 'batchNorm'),
      arguments.optionalTensor(bias, 'batchNorm'),
      arguments.number(eps, 'batchNorm')
   )
end

---The running mean after a batch with this mean.
---@param running torch.Tensor
---@param mean torch.Tensor
---@param momentum number
---@return torch.Tensor
function batchnorm.nextMean(running, mean, momentum)
   return ops.combine(running, mean, 1 - momentum, momentum)
end

---The running variance, which is unbiased, after the batch x with this biased variance.
---@param running torch.Tensor
---@param variance torch.Tensor
---@param momentum number
---@param x torch.Tensor
---@return torch.Tensor
function batchnorm.nextVariance(running, variance, momentum, x)
   local count = x:nElement() / x:size(2)
   return ops.combine(running, variance, 1 - momentum, momentum * count / (count - 1))
end

return batchnorm
