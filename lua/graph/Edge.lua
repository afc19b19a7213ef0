---An arrow from one node to another.
---@class graph.Edge
---@field from graph.Node
---@field to graph.Node
---@field weight? number
local Edge = torch.class('graph.Edge')

---@param from graph.Node
---@param to graph.Node
---@param weight? number
function Edge:__init(from, to, weight)
   self.from, self.to, self.weight = from, to, weight
end
