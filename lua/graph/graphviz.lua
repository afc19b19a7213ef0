---Images of graphs. Their text needs nothing; drawing them needs Graphviz's `dot` program.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local output = require 'torch.io.output'

local graphviz = {}

local ESCAPES = { ['\\'] = '\\\\', ['"'] = '\\"', ['\n'] = '\\n', ['&'] = '&amp;' }

---A string that Graphviz shows as it is, whatever is in it.
local function quoted(text)
   return '"' .. tostring(text):gsub('[\\"&%c]', function(c) return ESCAPES[c] or ' ' end) .. '"'
end

local function attributeList(attributes)
   local parts = {}
   for key, value in pairs(attributes) do
      local name = tostring(key):match('^%a%w*$') or quoted(key)
      parts[#parts + 1] = name .. '=' .. quoted(value)
   end
   table.sort(parts)
   return table.concat(parts, ', ')
end

---@param node graph.Node
---@return table<string, any>
local function ownAttributes(node)
   local name = node.graphNodeName and node:graphNodeName() or 'Node' .. node.id
   local attributes = { label = name .. '\n' .. node:label() }
   for key, value in pairs(node.graphNodeAttributes and node:graphNodeAttributes() or {}) do
      attributes[key] = value
   end
   return attributes
end

---A graph in Graphviz's language.
---@param g graph.Graph
---@param title? string
---@param attributesOf? fun(node: graph.Node): table<string, any>
---@return string
function graphviz.describe(g, title, attributesOf)
   if not torch.isTypeOf(g, 'graph.Graph') then
      TH.raise("dot: expected a graph, such as a gModule's fg, got %s", arguments.describe(g))
   end
   local lines = { 'digraph G {', '  node [shape=oval];' }
   if title then lines[#lines + 1] = ('  labelloc="t"; label=%s;'):format(quoted(title)) end
   for i, node in ipairs(g.nodes) do
      lines[#lines + 1] = ('  n%d [%s];'):format(
         i,
         attributeList((attributesOf or ownAttributes)(node))
      )
   end
   for _, edge in ipairs(g.edges) do
      lines[#lines + 1] = ('  n%d -> n%d;'):format(g.nodes[edge.from], g.nodes[edge.to])
   end
   return table.concat(lines, '\n') .. '\n}\n'
end

---The image comes through a pipe, as a temporary file could be cut short by a full disk.
local function draw(source)
   local sys = require 'sys'
   local command = 'dot -Tsvg <' .. require('pl.utils').quote_arg(source)
   local svg = sys.execute(command .. ' 2>/dev/null && echo drawn'):match('^(.*)drawn$')
   if svg then return svg end
   TH.raise('dot: Graphviz cannot draw %s: %s', source, sys.execute(command .. ' >/dev/null'))
end

---Writes NAME.dot, and NAME.svg if Graphviz is installed.
---@param text string
---@param name string
---@return string path of the image, or else of the text
function graphviz.save(text, name)
   local source, picture = name .. '.dot', name .. '.svg'
   output.replace(source, text, 'dot')
   if not require('paths').findprogram('dot') then return source end
   output.replace(picture, draw(source), 'dot')
   return picture
end

---Describes a graph in Graphviz's language. Given a name, also writes that to NAME.dot, and draws
---NAME.svg if Graphviz is installed.
---@param g graph.Graph
---@param title? string
---@param name? string
---@return string text
function graph.dot(g, title, name)
   local text = graphviz.describe(g, title)
   if name then graphviz.save(text, name) end
   return text
end

return graphviz
