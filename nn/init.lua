---The `nn` package: modules, containers and criterions.
require 'torch'

local builtIn = require 'nn.protocol.builtIn'
local requireAll = require 'nn.internal.requireAll'

---@class nn
---@field [string] any
nn = {}

---The classes that Torch7 lacked, for a program in which another has taken the name in `nn`.
nn.modern = {}

require 'nn.functional'
require 'nn.utils'
require 'nn.clip'
require 'nn.distributed.global'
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

local added = require 'nn.internal.added'
added.shareName 'addBuffer'
added.setAside [[
   Block DistributedDataParallel GELU GRU Graph GroupNorm LSTM LayerNorm ModuleDict ModuleList
   MultiheadAttention PixelUnshuffle QuantizedLinear QuantizedLookupTable RMSNorm SiLU
   SyncBatchNorm TransformerEncoderLayer
]]

return nn
