local TH = require 'torch.internal.TH'
local batchnorm = require 'nn.layers.internal.batchnorm'

---Normalises each feature of a batch: in training by the batch's own mean and variance, and in
---evaluation by running averages of those.
---```lua
---local output = nn.BatchNormalization(4):forward(torch.randn(16, 4) + 100)
---print(math.abs(output:mean()) < 1e-9) --> true
---```
---@class nn.BatchNormalization: nn.Module
---@field weight? torch.Tensor the scale of each feature afterwards
---@field bias? torch.Tensor and its shift
---@field running_mean torch.Tensor
---@field running_var torch.Tensor
---@field synchronized? boolean whether it trains as an `nn.SyncBatchNorm`
---@field save_mean? torch.Tensor the mean of the last batch in training
---@field save_var? torch.Tensor its biased variance
---@field save_std? torch.Tensor and 1 / sqrt(save_var + eps)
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

function BatchNormalization:compute(input) return batchnorm.layer(self, input) end

batchnorm.rectifiable[BatchNormalization.compute] = batchnorm.layer

function BatchNormalization:clearState()
   nn.utils.clear(self, 'save_mean', 'save_var', 'save_std')
   -- A module from a file may also have Torch7's scratch tensors.
   nn.utils.clear(
      self,
      'buffer',
      'buffer2',
      'centered',
      'std',
      'normalized',
      '_input',
      '_gradOutput'
   )
   return parent.clearState(self)
end

---Torch7's fields that end in `_std` hold 1 / sqrt(variance + eps). It kept the last batch's
---variance only in that form, and its early releases did the same with the running variance.
---@param file torch.File
function BatchNormalization:read(file)
   parent.read(self, file)
   local function varianceOf(inverse) return torch.pow(inverse, -2):add(-self.eps) end
   if self.running_std and not self.running_var then
      self.running_var, self.running_std = varianceOf(self.running_std), nil
   end
   if self.save_std and not self.save_var then self.save_var = varianceOf(self.save_std) end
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
