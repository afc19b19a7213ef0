---The `nn` package: modules, containers and criterions.
require 'torch'

local builtIn = require 'nn.protocol.builtIn'
local requireAll = require 'nn.internal.requireAll'

---@class nn
---@field [string] any
nn = {}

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

return nn
