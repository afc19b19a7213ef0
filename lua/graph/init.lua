---The `graph` package: directed graphs, their traversals, and images of them.
require 'torch'

---@class graph
---@field [string] any
graph = {}

require 'graph.Node'
require 'graph.Edge'
require 'graph.Graph'
require 'graph.graphviz'

return graph
