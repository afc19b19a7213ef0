local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local batchnorm = require 'nn.layers.internal.batchnorm'
local class = require 'vision.internal.class'
local markers = require 'nn.protocol.markers'
local passes = require 'nn.protocol.passes'

local C, scope, tensor, optionalTensor = TH.C, TH.scope, arguments.tensor, arguments.optionalTensor

---Batch normalisation, then the addition of a residual if there is one, then ReLU. The input is x,
---or { x, residual }. With `spare = true` in that table, the caller has no more use for x.
---@class vision.BatchNormReLU: nn.SpatialBatchNormalization
local BatchNormReLU = class('vision.BatchNormReLU', 'nn.SpatialBatchNormalization')

BatchNormReLU.inputKind, BatchNormReLU.takesSpareInput = 'any', true

local Convolution = torch.getmetatable('nn.SpatialConvolution')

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
      or not (input.spare and passes.isUnobserved { x, residual, self.weight, self.bias })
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

---`norm { convolution(x), residual }`. A program may have replaced either module, or hooked it.
---@param norm nn.Module
---@param convolution nn.Module
---@param x torch.Tensor
---@param residual? torch.Tensor
---@return torch.Tensor
function BatchNormReLU.after(norm, convolution, x, residual)
   local y = convolution(x)
   local isSpare = getmetatable(norm) == BatchNormReLU
      and getmetatable(convolution) == Convolution
      and markers.isBuiltIn(convolution)
      and not (norm.forwardHooks or convolution.forwardHooks)
   return norm((residual or isSpare) and { y, residual, spare = isSpare } or y)
end

return BatchNormReLU
