---Help with reading a network: names for its nodes, and images.
local graphviz = require 'graph.graphviz'
local schedule = require 'nngraph.internal.schedule'

---Names each unnamed node that is in a local variable of the caller after that variable.
function nngraph.annotateNodes()
   for i = 1, math.huge do
      local name, value = debug.getlocal(2, i)
      if not name then break end
      local isNode = name:sub(1, 1) ~= '(' and torch.isTypeOf(value, 'nngraph.Node')
      if isNode and not value.data.annotations.name then value:annotate { name = name } end
   end
end

---Draws a network, with the node that failed in red.
---@param net nn.gModule
---@param culprit nngraph.Data
local function drawFailure(net, culprit)
   local name = net.name or ('nngraph_%din_%dout'):format(net.nInputs, #net.outnode.children)
   local notes = culprit.annotations
   local attributes = notes.graphAttributes
   notes.graphAttributes = { style = 'filled', fillcolor = 'red' }
   local text = graphviz.describe(net.fg, name)
   notes.graphAttributes = attributes
   return graphviz.save(text, (name:gsub('/', '_')))
end

---While this is on, a network whose pass fails is drawn to a file named after its `name`, in the
---current folder.
---@param enabled boolean
function nngraph.setDebug(enabled) schedule.drawFailure = enabled and drawFailure or nil end

---Draws a network to a temporary file, and says where that is.
---@param net nn.gModule
---@return string path
function nngraph.display(net)
   local path = graphviz.save(graphviz.describe(net.fg, net.name), require('paths').tmpname())
   print(('%s is drawn in %s'):format(tostring(net), path))
   return path
end

---Images that show only each node's name and module.
nngraph.simple_print = {}

---@param node nngraph.Node
local function plainAttributes(node)
   local name, module = node.data.annotations.name, node.data.module
   if not module then return { shape = 'point' } end
   return { label = (name and name .. '\n' or '') .. tostring(module) }
end

---Like `graph.dot`.
---@param g graph.Graph
---@param title? string
---@param name? string
---@return string text
function nngraph.simple_print.dot(g, title, name)
   local text = graphviz.describe(g, title, plainAttributes)
   if name then graphviz.save(text, name) end
   return text
end

nngraph.simple_print.todot = nngraph.simple_print.dot
