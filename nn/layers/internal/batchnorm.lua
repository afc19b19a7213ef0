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
local function averaged(running, measured, momentum, correction)
   local old, new = handles.widened(running), handles.widened(measured)
   local each = handles.typeOf(handles.header(running))
   local sum
   if type(momentum) == 'number' then
      sum = ops.combine(old, new, 1 - momentum, momentum * correction)
   else
      local share = ops.cast(momentum, each.computed)
      sum = ops.add(old, ops.mul(ops.combine(old, new, -1, correction), share))
   end
   if not each.isNarrow then return sum end
   return ops.cast(ops.clamp(sum, -each.largest, each.largest), each.dtype)
end

---The running mean after a batch with this mean.
---@param running torch.Tensor
---@param mean torch.Tensor
---@param momentum number|torch.Tensor
---@return torch.Tensor
function batchnorm.nextMean(running, mean, momentum) return averaged(running, mean, momentum, 1) end

---The running variance, which is unbiased, after the batch x with this biased variance.
---@param running torch.Tensor
---@param variance torch.Tensor
---@param momentum number|torch.Tensor
---@param x torch.Tensor
---@return torch.Tensor
function batchnorm.nextVariance(running, variance, momentum, x)
   local count = x:nElement() / x:size(2)
   return averaged(running, variance, momentum, count / (count - 1))
end

---Whether a layer is to use the statistics of all the ranks.
---@param layer nn.BatchNormalization
---@return boolean?
function batchnorm.isSynchronized(layer)
   return layer.synchronized and layer.train and torch.distributed.worldSize() > 1
end

---Whether training moves a layer's running averages. Setting `trackRunningStats` to false freezes
---them.
---@param layer nn.Module
---@return boolean?
function batchnorm.isTracking(layer)
   local isFrozen = layer.trackRunningStats == false
   return layer.running_mean and not isFrozen
end

---Forgets the batches so far, and leaves the parameters as they are.
---@param layer nn.Module
function batchnorm.resetRunningStats(layer)
   if not layer.running_mean then return end
   layer.running_mean:zero()
   layer.running_var:fill(1)
   if layer.num_batches_tracked then layer.num_batches_tracked:zero() end
end

---Moves a layer's running averages toward the mean and the biased variance of the batch x.
---@param layer nn.Module
---@param mean torch.Tensor
---@param variance torch.Tensor
---@param momentum number|torch.Tensor
---@param x torch.Tensor
function batchnorm.moveAverages(layer, mean, variance, momentum, x)
   local runningMean, runningVar = layer.running_mean, layer.running_var
   layer:updateBuffer('running_mean', batchnorm.nextMean(runningMean, mean, momentum))
   layer:updateBuffer('running_var', batchnorm.nextVariance(runningVar, variance, momentum, x))
end

local function synchronized(layer, input, momentum, rectified, residual)
   local output, mean, variance = syncnorm.measured(input, layer.weight, layer.bias, layer.eps)
   if batchnorm.isTracking(layer) then
      layer:updateBuffer('running_mean', batchnorm.nextMean(layer.running_mean, mean, momentum))
      -- This variance is unbiased already.
      layer:updateBuffer('running_var', averaged(layer.running_var, variance, momentum, 1))
   end
   if residual then output = ops.add(output, residual) end
   return rectified and ops.relu(output) or output
end

local WRITTEN = { 'running_mean', 'running_var', 'save_std' }

---Trains in one call, which also writes those fields. Returns nil where that cannot be.
local function trainAtOnce(layer, x, momentum, rectified, residual)
   if type(momentum) ~= 'number' or not passes.claimBuffers(layer, WRITTEN) then return nil end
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
      momentum,
      layer.eps,
      rectified or false
   )
   layer.save_std = inverse
   if layer.save_mean then passes.drop(layer, 'save_mean') end
   if layer.save_var then passes.drop(layer, 'save_var') end
   return rectified and layer:keepForBackward('output', output) or output
end

local function byGiven(layer, x, mean, variance, rectified, residual)
   local scale, shift, eps = layer.weight or false, layer.bias or false, layer.eps
   if not rectified then return ops.batchNorm(x, scale, shift, mean, variance, eps) end
   return ops.batchNormRelu(x, scale, shift, residual or false, mean, variance, eps, false)
end

---One value is its own mean, and says nothing of the variance. U-Nets that narrow to a pixel train
---like this on one image, and get the bias.
local function byLoneValue(layer, x, momentum, rectified, residual)
   local mean = ops.reshape(x:detach(), arguments.shape('mean', x:size(2)))
   if batchnorm.isTracking(layer) then
      layer:updateBuffer('running_mean', batchnorm.nextMean(layer.running_mean, mean, momentum))
   end
   local zeros = ops.sub(mean, mean)
   return byGiven(layer, ops.sub(x, x), zeros, ops.addScalar(zeros, 1), rectified, residual)
end

local function byMeasuring(layer, x, momentum, rectified, residual)
   local output, mean, variance =
      batchnorm.measured(x, layer.weight, layer.bias, layer.eps, rectified, residual)
   layer:keepForBackward('save_mean', mean)
   layer:keepForBackward('save_var', variance)
   passes.leave(layer, 'save_std', ops.rsqrt(ops.addScalar(variance, layer.eps)))
   if batchnorm.isTracking(layer) then
      batchnorm.moveAverages(layer, mean, variance, momentum, x)
   end
   return rectified and layer:keepForBackward('output', output) or output
end

---Normalises a batch as a layer's mode and fields say. One that has no running averages always
---measures. With `rectified`, it goes on to max(result + residual, 0).
---@param layer nn.BatchNormalization
---@param x torch.Tensor
---@param momentum number|torch.Tensor
---@param rectified? boolean
---@param residual? torch.Tensor
---@return torch.Tensor
function batchnorm.normalise(layer, x, momentum, rectified, residual)
   if batchnorm.isSynchronized(layer) then
      return synchronized(layer, x, momentum, rectified, residual)
   elseif not layer.running_mean then
      return byMeasuring(layer, x, momentum, rectified, residual)
   elseif not layer.train then
      return byGiven(layer, x, layer.running_mean, layer.running_var, rectified, residual)
   elseif x:nElement() == x:size(2) then
      return byLoneValue(layer, x, momentum, rectified, residual)
   end
   return batchnorm.isTracking(layer) and trainAtOnce(layer, x, momentum, rectified, residual)
      or byMeasuring(layer, x, momentum, rectified, residual)
end

---The `compute` of Torch7's layers, with the same two last arguments.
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
   arguments.tensor(layer.running_mean, 'batchNorm')
   return batchnorm.normalise(layer, input, layer.momentum, rectified, residual)
end

---For each `compute` that is a batch normalisation: its form that takes `rectified`.
---@type table<function, fun(layer: any, input: torch.Tensor, rectified: boolean): torch.Tensor>
batchnorm.rectifiable = {}

return batchnorm
