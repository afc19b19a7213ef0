---The `nngraph` package: networks of any shape, written by calling modules on nodes.
---
---    local x = nn.Identity()()
---    local sum = nn.CAddTable() { x, nn.Tanh()(nn.Linear(8, 8)(x)) }
---    local residual = nn.gModule({ x }, { sum })
require 'nn'
require 'graph'

---@class nngraph
---@field [string] any
nngraph = {}

require 'nngraph.Node'
require('nn.protocol.builtIn')(function()
   require 'nngraph.adapters'
   require 'nngraph.gModule'
end)
require 'nngraph.syntax'
require 'nngraph.inspect'

return nngraph
