---The `nn` package: modules, containers and criterions.
require 'torch'

-- The package's own file has the name of one of its members.
if ... == 'nn.init' then return require('nn').init end

local added = require 'nn.internal.added'
local builtIn = require 'nn.protocol.builtIn'
local onDemand = require 'torch.internal.onDemand'
local requireAll = require 'nn.internal.requireAll'
local uncompiled = require 'torch.internal.uncompiled'

---@class nn
---@field [string] any
nn = {}

---The classes that Torch7 lacked, for a program in which another has taken the name in `nn`.
nn.modern = added.modern

nn.init = onDemand(
   'nn.initializers',
   [[calculateGain constant dirac eye kaimingNormal kaimingUniform normal ones orthogonal sparse
   truncNormal uniform xavierNormal xavierUniform zeros]]
)

-- These files are loaded when one of their classes is first used.
for file, keys in pairs {
   ['containers.FullyShardedDataParallel'] = 'FullyShardedDataParallel',
   ['containers.Pipeline'] = 'Pipeline',
   ['criterions.BCEWithLogitsLoss'] = 'BCEWithLogitsLoss',
   ['layers.attention.Transformer'] = [[Transformer TransformerDecoder TransformerDecoderLayer
      TransformerEncoder]],
   ['layers.convolution.Conv'] = [[Conv1d Conv2d Conv3d ConvTranspose1d ConvTranspose2d
      ConvTranspose3d]],
   ['layers.linear.Embedding'] = 'Embedding',
   ['layers.linear.EmbeddingBag'] = 'EmbeddingBag',
   ['layers.normalization.channelwise'] = [[BatchNorm1d BatchNorm2d BatchNorm3d InstanceNorm1d
      InstanceNorm2d InstanceNorm3d]],
   ['layers.pooling.Pool'] = [[AdaptiveAvgPool1d AdaptiveAvgPool2d AdaptiveAvgPool3d
      AdaptiveMaxPool1d AdaptiveMaxPool2d AdaptiveMaxPool3d AvgPool1d AvgPool2d AvgPool3d MaxPool1d
      MaxPool2d MaxPool3d]],
   ['layers.recurrent.cells'] = 'GRUCell LSTMCell',
   ['layers.shape.Flatten'] = 'Flatten',
   ['onnx.Model'] = 'OnnxModel',
} do
   added.defer('nn.' .. file, keys)
end

uncompiled(function()
   require 'nn.functional'
   require 'nn.utils'
   require 'nn.clip'
   builtIn(function()
      require 'nn.Module'
      require 'nn.stateDict'
      require 'nn.Criterion'
      require 'nn.containers'
      requireAll 'nn.layers'
      requireAll 'nn.criterions'
      require 'nn.legacy.cudnn'
      require 'nn.legacy.helpers'
   end)
   require 'nn.Graph'
   require 'nn.tools'
   require 'nn.legacy'
end)

added.shareName 'addBuffer'
added.setAside [[
   Block DistributedDataParallel GELU GRU Graph GroupNorm LSTM LayerNorm ModuleDict ModuleList
   MultiheadAttention PixelUnshuffle QuantizedLinear QuantizedLookupTable RMSNorm SiLU
   SyncBatchNorm TransformerEncoderLayer
]]

return nn
