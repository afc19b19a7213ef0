local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local batchnorm = require 'nn.layers.internal.batchnorm'

require 'nn.layers.normalization.batchwise'

---Batch normalisation that, in training, uses the mean and the variance of all the ranks' batches
---together. Its input has any number of dimensions after the batch and the features.
---@class nn.SyncBatchNorm: nn.BatchNormalization
local SyncBatchNorm = torch.class('nn.SyncBatchNorm', 'nn.BatchNormalization')

SyncBatchNorm.synchronized, SyncBatchNorm.nDim = true, false

SyncBatchNorm.resetRunningStats = batchnorm.resetRunningStats

---Makes every batch normalisation in a model a synchronised one. The layers keep their classes.
---@param module nn.Module
---@return nn.Module module
function SyncBatchNorm.convertSyncBatchnorm(module)
   if not torch.isTypeOf(module, 'nn.Module') then
      TH.raise('convertSyncBatchnorm: expected a module, got %s', arguments.describe(module))
   end
   module:apply(function(layer)
      if torch.isTypeOf(layer, 'nn.BatchNormalization') then layer.synchronized = true end
   end)
   return module
end

function SyncBatchNorm:__tostring__()
   return ('%s (%d)'):format(torch.type(self), self.running_mean:nElement())
end
