local TH = require 'torch.internal.TH'
local batchnorm = require 'nn.internal.batchnorm'
local ops = require 'nn.internal.ops'

---Normalises each feature of a batch: in training by the batch's own mean and variance, and in
---evaluation by running averages of those.
---@class nn.BatchNormalization: nn.Module
---@field weight? torch.Tensor the scale of each feature afterwards
---@field bias? torch.Tensor and its shift
---@field running_mean torch.Tensor
---@field running_var torch.Tensor
local BatchNormalization, parent = torch.class('nn.BatchNormalization', 'nn.Module')

BatchNormalization.__version = 2

---The dimensions of an input.
BatchNormalization.nDim = 2

---@param features integer
---@param eps? number added to the variance, 1e-5 by default
---@param momentum? number the share of each batch in the running averages, 0.1 by default
---@param affine? boolean whether to learn a scale and a shift, true by default
function BatchNormalization:__init(features, eps, momentum, affine)
   parent.__init(self)
   if type(features) ~= 'number' or features < 1 then
      TH.raise('%s: the number of features cannot be %s', torch.type(self), tostring(features))
   end
   self.eps, self.momentum, self.affine, self.train =
      eps or 1e-5, momentum or 0.1, affine ~= false, true
   self.running_mean, self.running_var = torch.zeros(features), torch.ones(features)
   if not self.affine then return end
   self:addParameter('weight', torch.Tensor(features))
   self:addParameter('bias', torch.Tensor(features))
   self:reset()
end

function BatchNormalization:reset()
   if self.weight then self.weight:detach():uniform() end
   if self.bias then self.bias:detach():zero() end
   self.running_mean:zero()
   self.running_var:fill(1)
end

function BatchNormalization:compute(input)
   if input:dim() ~= self.nDim then
      TH.raise(
         '%s: expected a batch of %d dimensions, got %d',
         self.__typename,
         self.nDim,
         input:dim()
      )
   end
   if not self.train then
      return ops.batchNorm(
         input,
         self.weight or false,
         self.bias or false,
         self.running_mean,
         self.running_var,
         self.eps
      )
   end
   local output, mean, variance = batchnorm.measured(input, self.weight, self.bias, self.eps)
   self:keepForBackward('save_mean', mean)
   self:keepForBackward('save_var', variance)
   self:updateBuffer('running_mean', batchnorm.nextMean(self.running_mean, mean, self.momentum))
   self:updateBuffer(
      'running_var',
      batchnorm.nextVariance(self.running_var, variance, self.momentum, input)
   )
   return output
end

function BatchNormalization:clearState()
   return parent.clearState(nn.utils.clear(self, 'save_mean', 'save_var', 'save_std'))
end

---@param file torch.File
---@param version integer
function BatchNormalization:read(file, version)
   parent.read(self, file)
   if (version or 1) < 2 and self.running_std then -- which held 1 / sqrt(variance + eps)
      self.running_var, self.running_std = self.running_std:pow(-2):add(-self.eps), nil
   end
end

function BatchNormalization:__tostring__()
   return ('%s (%dD) (%d)'):format(torch.type(self), self.nDim, self.running_mean:nElement())
end

---The same for each plane of a batch of images.
---@class nn.SpatialBatchNormalization: nn.BatchNormalization
local SpatialBatchNormalization =
   torch.class('nn.SpatialBatchNormalization', 'nn.BatchNormalization')
SpatialBatchNormalization.__version, SpatialBatchNormalization.nDim = 2, 4

---The same for each plane of a batch of volumes.
---@class nn.VolumetricBatchNormalization: nn.BatchNormalization
local VolumetricBatchNormalization =
   torch.class('nn.VolumetricBatchNormalization', 'nn.BatchNormalization')
VolumetricBatchNormalization.nDim = 5
