---The `nn` package: modules, containers and criterions.
require 'torch'

local requireAll = require 'nn.internal.requireAll'

---@class nn
---@field [string] any
nn = {}

require 'nn.functional'
require 'nn.utils'
require 'nn.clip'
require 'nn.distributed.global'
require 'nn.Module'
require 'nn.state'
require 'nn.Criterion'
require 'nn.containers'
requireAll 'nn.layers'
requireAll 'nn.criterions'
require 'nn.Graph'
require 'nn.tools'
require 'nn.legacy'

return nn
