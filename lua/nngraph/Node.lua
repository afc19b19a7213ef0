local TH = require 'torch.internal.TH'
local nodes = require 'nngraph.internal.nodes'
local tree = require 'torch.internal.tree'

---What a node holds, and shares with its twin in the reversed graph.
---@class nngraph.Data
---@field module? nn.Module without one, the node passes its input on
---@field annotations table<string, any>
---@field mapindex table the data of the node's sources, in order; also maps each to its place
---@field reverseMap table<nngraph.Data, boolean> the data of its consumers
---@field nSplitOutputs? integer for the hub of a split, the number of parts
---@field selectindex? integer for a part of a split, which one
---@field forwardNodeId? integer
---@field input? any[] what each source gave in the last forward pass
---@field gradOutput? any[] what each consumer gave in the last backward pass
---@field gradOutputBuffer? any the sum of those, if there are several

---One use of a module in a network. Calling a module makes one; its children are its sources.
---@class nngraph.Node: graph.Node
---@field data nngraph.Data
local Node, parent = torch.class('nngraph.Node', 'graph.Node')

---@param data table
function Node:__init(data)
   if type(data) ~= 'table' then TH.raise('nngraph.Node: expected a table, got %s', type(data)) end
   parent.__init(self, data)
   data.mapindex, data.reverseMap = data.mapindex or {}, data.reverseMap or {}
   data.annotations = data.annotations or {}
   data.annotations._debugLabel = data.annotations._debugLabel or nodes.origin()
end

---@param child nngraph.Node
---@param isSource? boolean whether the child's output becomes this node's next input
function Node:add(child, isSource)
   parent.add(self, child)
   if not isSource then return end
   local sources, source = self.data.mapindex, child.data
   if sources[source] then
      TH.raise('%s is passed twice: wrap one use in nn.Identity()', nodes.describe(source))
   end
   sources[#sources + 1] = source
   sources[source] = #sources
   source.reverseMap[self.data] = true
end

local MOST_PARTS = 7999 -- that `unpack` can return

---One node for each element of this node's output, which is a table.
---@param count integer
---@return nngraph.Node ...
function Node:split(count)
   if type(count) ~= 'number' or count < 1 or count % 1 ~= 0 then
      TH.raise('split: the number of parts must be a positive integer, not %s', tostring(count))
   end
   if count > MOST_PARTS then
      TH.raise('split: there can be up to %d parts, not %.0f', MOST_PARTS, count)
   end
   if count == 1 then return nngraph.JustElement()(self) end
   local hub, parts = nngraph.Node { nSplitOutputs = count }, {}
   hub:add(self, true)
   for i = 1, count do
      parts[i] = nngraph.Node { selectindex = i, input = {} }
      parts[i]:add(hub, true)
   end
   return unpack(parts)
end

---Adds notes to the node. Errors and images show `name`; images also use `description` and
---`graphAttributes`, a table of Graphviz's attributes.
---@param annotations table<string, any>
---@return nngraph.Node self
function Node:annotate(annotations)
   if type(annotations) ~= 'table' then
      TH.raise("annotate: expected a table such as {name = 'x'}, got %s", type(annotations))
   end
   for key, value in pairs(annotations) do
      self.data.annotations[key] = value
   end
   return self
end

---The node's heading in an image.
---@return string
function Node:graphNodeName()
   local name = self.data.annotations.name
   return name and ('%s (%d)'):format(name, self.id) or 'Node' .. self.id
end

---The node's Graphviz attributes, which may be changed.
---@return table<string, any>
function Node:graphNodeAttributes()
   local notes = self.data.annotations
   notes.graphAttributes = notes.graphAttributes or {}
   notes.graphAttributes.tooltip = notes.graphAttributes.tooltip or notes._debugLabel
   return notes.graphAttributes
end

---The node's module, and the shapes that went through it in the last passes.
---@return string
function Node:label()
   local data, lines = self.data, {}
   local function show(key, value)
      if value then lines[#lines + 1] = key .. ' = ' .. tostring(value) end
   end
   show('desc', data.annotations.description)
   for _, key in ipairs { 'module', 'nSplitOutputs', 'selectindex' } do
      show(key, data[key])
   end
   for _, key in ipairs { 'input', 'gradOutput' } do
      show(key, data[key] and data[key][1] and tree.describe(data[key]))
   end
   local sources = {}
   for i, source in ipairs(data.mapindex) do
      sources[i] = 'Node' .. (source.forwardNodeId or '')
   end
   show('mapindex', sources[2] and '{' .. table.concat(sources, ',') .. '}')
   return table.concat(lines, '\n')
end
