local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'

---A value, and the nodes that it points to.
---@class graph.Node
---@field data any
---@field id integer its place in the last graph that it was added to
---@field children table a list of nodes, which also maps each to its place
---@field [string] any
local Node = torch.class('graph.Node')

---@param data any
function Node:__init(data)
   self.data, self.id, self.children = data, 0, {}
   self.visited, self.marked = false, false
end

---Points this node at another, or at each of a list.
---@param child graph.Node|graph.Node[]
function Node:add(child)
   local children = self.children
   if torch.type(child) == 'table' then
      for _, each in ipairs(child) do
         self:add(each)
      end
   elseif not torch.isTypeOf(child, 'graph.Node') then
      TH.raise('add: expected a node, got %s', arguments.describe(child))
   elseif not children[child] then
      children[#children + 1] = child
      children[child] = #children
   end
end

---Walks depth first through the nodes that this one leads to, each once.
---@param before? fun(node: graph.Node) called on the way down
---@param after? fun(node: graph.Node) called on the way up
function Node:visit(before, after)
   -- A stack of our own, as an unrolled network can be deeper than Lua's.
   local path, childrenDone = { self }, { [self] = 0 }
   if before then before(self) end
   while #path > 0 do
      local node = path[#path]
      childrenDone[node] = childrenDone[node] + 1
      local child = node.children[childrenDone[node]]
      if not child then
         path[#path] = nil
         if after then after(node) end
      elseif not childrenDone[child] then
         path[#path + 1], childrenDone[child] = child, 0
         if before then before(child) end
      end
   end
end

---Calls `visit` on the nodes that this one leads to, each after its children.
---@param visit fun(node: graph.Node)
function Node:dfs(visit) self:visit(nil, visit) end

---Calls `visit` on this node and those that it leads to, nearest first.
---@param visit fun(node: graph.Node)
function Node:bfs(visit)
   local queue, seen = { self }, { [self] = true }
   for _, node in ipairs(queue) do
      visit(node)
      for _, child in ipairs(node.children) do
         if not seen[child] then
            queue[#queue + 1], seen[child] = child, true
         end
      end
   end
end

---The graph of all that this node leads to.
---@return graph.Graph
function Node:graph()
   local result = graph.Graph()
   self:bfs(function(node)
      for _, child in ipairs(node.children) do
         result:add(graph.Edge(node, child))
      end
   end)
   return result
end

---The node's text in an image.
---@return string
function Node:label() return tostring(self.data) end
