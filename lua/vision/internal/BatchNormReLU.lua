local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local batchnorm = require 'nn.layers.internal.batchnorm'
local class = require 'vision.internal.class'
local nest = require 'nn.internal.nest'
local region = require 'nn.protocol.region'

local C, scope, tensor, optionalTensor = TH.C, TH.scope, arguments.tensor, arguments.optionalTensor

local function isTracked(x) return C.TH_isTracked(scope, x) end

---Batch normalisation, then the addition of a residual if there is one, then ReLU. The input is x,
---or { x, residual }, where x is a convolution's result that nothing else uses.
---@class vision.BatchNormReLU: nn.SpatialBatchNormalization
local BatchNormReLU = class('vision.BatchNormReLU', 'nn.SpatialBatchNormalization')

BatchNormReLU.inputKind = 'any'

local function overwrite(x, weight, bias, residual, mean, variance, eps)
   C.TH_deferCall(scope)
   C.TH_assign(
      scope,
      x,
      C.TH_batchNormRelu(scope, x, weight, bias, residual, mean, variance, eps, nil)
   )
end

function BatchNormReLU:compute(input)
   if type(input) ~= 'table' then input = { input } end
   local name = self.__typename
   local x, residual = tensor(input[1], name), optionalTensor(input[2], name)
   if
      self.train
      or region.mode ~= 'tracked'
      or nest.any({ input, self.weight, self.bias }, isTracked)
   then
      return batchnorm.layer(self, x, true, residual)
   end
   -- With no tape to keep x for, the result takes its place while that is still in the cache.
   TH.call(
      overwrite,
      x,
      optionalTensor(self.weight, name),
      optionalTensor(self.bias, name),
      residual,
      tensor(self.running_mean, name),
      tensor(self.running_var, name),
      self.eps
   )
   return x
end

return BatchNormReLU
