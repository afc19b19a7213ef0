local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local graphviz = require 'graph.graphviz'

---A directed graph. Both of its lists also map each item to its place.
---@class graph.Graph
---@field nodes table
---@field edges table
local Graph = torch.class('graph.Graph')

function Graph:__init()
   self.nodes, self.edges = {}, {}
end

---@return integer place
local function enlist(list, item)
   if not list[item] then
      list[#list + 1] = item
      list[item] = #list
   end
   return list[item]
end

---Adds an edge, or each of a list, with the nodes at its ends.
---@param edge graph.Edge|graph.Edge[]
function Graph:add(edge)
   if torch.type(edge) == 'table' then
      for _, each in ipairs(edge) do
         self:add(each)
      end
      return
   end
   if not torch.isTypeOf(edge, 'graph.Edge') then
      TH.raise('add: expected an edge, got %s', arguments.describe(edge))
   end
   local from, to = edge.from, edge.to
   if not (torch.isTypeOf(from, 'graph.Node') and torch.isTypeOf(to, 'graph.Node')) then
      TH.raise('add: an edge must join nodes, not %s and %s', torch.type(from), torch.type(to))
   end
   from:add(to)
   enlist(self.edges, edge)
   from.id = enlist(self.nodes, from)
   to.id = enlist(self.nodes, to)
end

---@param self graph.Graph
---@param reversed boolean
local function copy(self, reversed)
   local result, twins = graph.Graph(), {}
   for _, node in ipairs(self.nodes) do
      twins[node] = node.new(node.data)
   end
   for _, edge in ipairs(self.edges) do
      local from, to = twins[edge.from], twins[edge.to]
      result:add(graph.Edge(reversed and to or from, reversed and from or to, edge.weight))
   end
   return result, twins
end

---A graph of the same shape, whose nodes share their data with this one's.
---@return graph.Graph
function Graph:clone() return (copy(self, false)) end

---Like `clone`, with every edge turned round.
---@return graph.Graph
---@return table<graph.Node, graph.Node> twins the copy of each node
function Graph:reverse() return copy(self, true) end

---@param self graph.Graph
---@param side 'from'|'to'
---@return graph.Node[]
local function nodesNeverAt(self, side)
   local found, excluded = {}, {}
   for _, edge in ipairs(self.edges) do
      excluded[edge[side]] = true
   end
   for _, node in ipairs(self.nodes) do
      if not excluded[node] then found[#found + 1] = node end
   end
   return found
end

---The nodes that nothing points to.
---@return graph.Node[]
function Graph:roots() return nodesNeverAt(self, 'to') end

---The nodes that point to nothing.
---@return graph.Node[]
function Graph:leaves() return nodesNeverAt(self, 'from') end

---Sorts depth first from the leaves. The order of a network's parameters follows from this one, and
---programs save those as flat vectors, so no other valid order will do.
---@param self graph.Graph
---@return graph.Node[]? sorted nil if there is a cycle
---@return graph.Graph reversed
---@return graph.Node[] roots of the reversed graph
local function sort(self)
   local reversed, twins = self:reverse()
   local originals, sorted = {}, {}
   for node, twin in pairs(twins) do
      originals[twin] = node
   end
   local start, roots, places = graph.Node(), reversed:roots(), {}
   start:add(roots)
   start:dfs(function(twin)
      if twin == start then return end
      sorted[#sorted + 1] = originals[twin]
      places[originals[twin]] = #sorted
   end)
   for _, edge in ipairs(self.edges) do
      local from, to = places[edge.from], places[edge.to]
      if not (from and to and from < to) then return nil, reversed, roots end
   end
   return sorted, reversed, roots
end

---The nodes in an order in which every edge points forwards.
---@return graph.Node[] sorted
---@return graph.Graph reversed
---@return graph.Node[] roots of the reversed graph
function Graph:topsort()
   local sorted, reversed, roots = sort(self)
   if not sorted then TH.raise('topsort: the graph has cycles') end
   return sorted or {}, reversed, roots
end

---Whether some path leads from a node back to it.
---@return boolean
function Graph:hasCycle() return sort(self) == nil end

---The graph in Graphviz's language.
---@param title? string
---@return string
function Graph:todot(title) return graphviz.describe(self, title) end
