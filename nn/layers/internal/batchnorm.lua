---Batch normalisation in training, for the layers and for `nn.functional`.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'
local ops = require 'nn.internal.ops'
local passes = require 'nn.protocol.passes'
local sameType = require('nn.protocol.region').sameType
local syncnorm = require 'nn.distributed.syncnorm'

local C, adopt = TH.C, handles.adopt

local batchnorm = {}

local statistics = ffi.new('THTensor *[2]')

local function measure(op, ...)
   local result = op(TH.scope, ...)
   return adopt(result), adopt(statistics[0]), adopt(statistics[1])
end

---Normalises x by its own statistics. With `rectified`, it goes on to max(result + residual, 0).
---@param x torch.Tensor
---@param weight? torch.Tensor
---@param bias? torch.Tensor
---@param eps number
---@param rectified? boolean
---@param residual? torch.Tensor
---@return torch.Tensor result
---@return torch.Tensor mean
---@return torch.Tensor variance the biased one
function batchnorm.measured(x, weight, bias, eps, rectified, residual)
   local name, optional = 'batchNorm', arguments.optionalTensor
   x, weight, bias = arguments.tensor(x, name), optional(weight, name), optional(bias, name)
   eps, residual = arguments.number(eps, name), optional(residual, name)
   if not rectified then
      return TH.call(measure, C.TH_batchNormMeasured, x, weight, bias, eps, statistics)
   end
   return TH.call(measure, C.TH_batchNormRelu, x, weight, bias, residual, nil, nil, eps, statistics)
end

---A narrow running average takes its step in float. It stays finite, or it would never recover.
local function averaged(running, measured, kept, share)
   local sum = ops.combine(handles.widened(running), handles.widened(measured), kept, share)
   local each = handles.typeOf(handles.header(running))
   if not each.isNarrow then return sum end
   return ops.cast(ops.clamp(sum, -each.largest, each.largest), each.dtype)
end

---The running mean after a batch with this mean.
---@param running torch.Tensor
---@param mean torch.Tensor
---@param momentum number
---@return torch.Tensor
function batchnorm.nextMean(running, mean, momentum)
   return averaged(running, mean, 1 - momentum, momentum)
end

---The running variance, which is unbiased, after the batch x with this biased variance.
---@param running torch.Tensor
---@param variance torch.Tensor
---@param momentum number
---@param x torch.Tensor
---@return torch.Tensor
function batchnorm.nextVariance(running, variance, momentum, x)
   local count = x:nElement() / x:size(2)
   return averaged(running, variance, 1 - momentum, momentum * count / (count - 1))
end

local function synchronized(layer, input, rectified, residual)
   local output, mean, variance = syncnorm.measured(input, layer.weight, layer.bias, layer.eps)
   local momentum = layer.momentum
   layer:updateBuffer('running_mean', batchnorm.nextMean(layer.running_mean, mean, momentum))
   layer:updateBuffer('running_var', batchnorm.nextMean(layer.running_var, variance, momentum))
   if residual then output = ops.add(output, residual) end
   return rectified and ops.relu(output) or output
end

local WRITTEN = { 'running_mean', 'running_var', 'save_std' }

---Trains in one call, which also writes those fields. Returns nil where that cannot be.
local function trainAtOnce(layer, x, rectified, residual)
   if not passes.claimBuffers(layer, WRITTEN) then return nil end
   local mean = arguments.tensor(layer.running_mean, 'batchNorm')
   local variance, inverse = arguments.tensor(layer.running_var, 'batchNorm'), layer.save_std
   if not (sameType(inverse, mean) and inverse:isSameSizeAs(mean)) then inverse = mean:clone() end
   if
      not C.TH_canMoveAverages(TH.scope, arguments.tensor(x, 'batchNorm'), mean, variance, inverse)
   then
      return nil
   end
   local output = ops.batchNormTraining(
      x,
      layer.weight or false,
      layer.bias or false,
      residual or false,
      mean,
      variance,
      inverse,
      layer.momentum,
      layer.eps,
      rectified or false
   )
   layer.save_std = inverse
   if layer.save_mean then passes.drop(layer, 'save_mean') end
   if layer.save_var then passes.drop(layer, 'save_var') end
   return rectified and layer:keepForBackward('output', output) or output
end

---The `compute` of a layer. With `rectified`, it goes on to max(result + residual, 0).
---@param layer nn.BatchNormalization
---@param input torch.Tensor
---@param rectified? boolean
---@param residual? torch.Tensor
---@return torch.Tensor
function batchnorm.layer(layer, input, rectified, residual)
   -- Evaluation also takes one sample, which as in Torch7 comes out as a batch of one.
   local dims = layer.nDim or math.max(input:dim(), 2)
   if not layer.train and input:dim() == dims - 1 then input = ops.unsqueeze(input, 0) end
   if input:dim() ~= dims then
      TH.raise('%s: expected a batch of %d dimensions, got %d', layer.__typename, dims, input:dim())
   end
   if layer.synchronized and layer.train and torch.distributed.worldSize() > 1 then
      return synchronized(layer, input, rectified, residual)
   end
   local weight, bias, eps, momentum = layer.weight, layer.bias, layer.eps, layer.momentum
   local runningMean, runningVar = layer.running_mean, layer.running_var
   local isLone = layer.train and input:nElement() == input:size(2)
   if isLone then
      -- One value is its own mean, and says nothing of the variance. U-Nets that narrow to a pixel
      -- train like this on one image, and get the bias.
      local mean = ops.reshape(input:detach(), arguments.shape('mean', input:size(2)))
      layer:updateBuffer('running_mean', batchnorm.nextMean(runningMean, mean, momentum))
      input, runningMean = ops.sub(input, input), ops.sub(mean, mean)
      runningVar = ops.addScalar(runningMean, 1)
   end
   if isLone or not layer.train then
      local scale, shift = weight or false, bias or false
      if not rectified then
         return ops.batchNorm(input, scale, shift, runningMean, runningVar, eps)
      end
      return ops.batchNormRelu(
         input,
         scale,
         shift,
         residual or false,
         runningMean,
         runningVar,
         eps,
         false
      )
   end
   local trained = trainAtOnce(layer, input, rectified, residual)
   if trained then return trained end
   local output, mean, variance = batchnorm.measured(input, weight, bias, eps, rectified, residual)
   layer:keepForBackward('save_mean', mean)
   layer:keepForBackward('save_var', variance)
   passes.leave(layer, 'save_std', ops.rsqrt(ops.addScalar(variance, eps)))
   layer:updateBuffer('running_mean', batchnorm.nextMean(runningMean, mean, momentum))
   layer:updateBuffer('running_var', batchnorm.nextVariance(runningVar, variance, momentum, input))
   return rectified and layer:keepForBackward('output', output) or output
end

return batchnorm
