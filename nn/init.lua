---The `nn` package: modules, containers and criterions.
require 'torch'

---@class nn
---@field [string] any
nn = {}

require 'nn.functional'
require 'nn.utils'
require 'nn.clip'
require 'nn.internal.global'
require 'nn.Module'
require 'nn.state'
require 'nn.Criterion'
require 'nn.containers'
require 'nn.layers.shape'
require 'nn.layers.reduction'
require 'nn.layers.activation'
require 'nn.layers.linear'
require 'nn.layers.table'
require 'nn.layers.noise'
require 'nn.layers.convolution'
require 'nn.layers.resample'
require 'nn.layers.pooling'
require 'nn.layers.normalization'
require 'nn.layers.modern'
require 'nn.criterions'
require 'nn.Graph'
require 'nn.tools'
require 'nn.legacy'

return nn
