-- Small ONNX files for the specs: written from descriptions, and the fixture of each operator.
local ffi = require 'ffi'
local format = require 'nn.onnx.internal.format'
local protobind = require 'protobind'
local sizesOf = require('torch.internal.handles').sizesOf
local tablex = require 'pl.tablex'
local writefile = require('pl.utils').writefile

local models = {}

local function words(text) return require('pl.stringx').split(text) end

local function typeOf(x)
   return format.TYPES[format.NAME_OF[require('torch.internal.handles').header(x).dtype]]
end

function models.tensor(name, x)
   local bytes = x:nElement() > 0 and ffi.string(x:data(), x:nElement() * x:elementSize()) or ''
   return { name = name, dims = sizesOf(x), data_type = typeOf(x).number, raw_data = bytes }
end

-- A number with a fraction is a float, and a table with `node` a graph. A table with `type` is
-- written as it is.
local function attribute(name, value)
   if type(value) == 'table' and value.type then return tablex.union(value, { name = name }) end
   local field = type(value) == 'string' and 's'
      or type(value) == 'number' and (value % 1 == 0 and 'i' or 'f')
      or torch.isTensor(value) and 't'
      or value.node and 'g'
      or 'ints'
   value = field == 't' and models.tensor('', value) or value
   return { name = name, type = format.ATTRIBUTE_TYPES[field], [field] = value }
end

-- As in 'y = Add a b', where _ is an absent input.
function models.node(line, attributes)
   local outputs, op, inputs = line:match('^(.-) = (%S+)(.*)$')
   local domain, name = op:match('^(.*)%.(%w+)$')
   local node = { op_type = name or op, domain = domain, output = words(outputs), attribute = {} }
   node.input = tablex.imap(function(word) return word == '_' and '' or word end, words(inputs))
   for key, value in tablex.sort(attributes or {}) do
      table.insert(node.attribute, attribute(key, value))
   end
   return node
end

-- As in 'x', or with a type and sizes 'x:float:n,3'.
local function port(word)
   local name, type, sizes = word:match('^([^:]+):?([^:]*):?(.*)$')
   local dims = tablex.imap(
      function(size)
         return { [tonumber(size) and 'dim_value' or 'dim_param'] = tonumber(size) or size }
      end,
      require('pl.stringx').split(sizes, ',')
   )
   local tensor = {
      elem_type = (format.TYPES[type] or {}).number,
      shape = sizes ~= '' and { dim = dims } or nil,
   }
   return { name = name, type = { tensor_type = tensor } }
end

-- The signature is 'inputs -> outputs'. Nodes may be lines, and initializers are by name.
function models.graph(signature, nodes, initializers)
   local inputs, outputs = signature:match('^(.-)%->(.*)$')
   local graph =
      { input = tablex.imap(port, words(inputs)), output = tablex.imap(port, words(outputs)) }
   graph.node = tablex.imap(
      function(n) return type(n) == 'string' and models.node(n) or n end,
      nodes
   )
   graph.initializer = {}
   for name, x in tablex.sort(initializers or {}) do
      table.insert(
         graph.initializer,
         torch.isTensor(x) and models.tensor(name, x) or tablex.union(x, { name = name })
      )
   end
   return graph
end

function models.bytes(graph, fields)
   local model = { graph = graph, opset_import = { { version = 20 } } }
   return protobind.serialize(format.SCHEMA, 'onnx.Model', tablex.union(model, fields or {}))
end

function models.load(folder, graph, fields)
   assert(writefile(folder .. '/model.onnx', models.bytes(graph, fields), true))
   return torch.onnx.load(folder .. '/model.onnx')
end

-- The files of operators.npz by name: a model for each case, and the arrays that go with it.
-- compare/fixtures.py packs them, with the results that ONNX Runtime or ONNX's reference gave.
function models.fixtures()
   local packed, files, offset = torch.numpy.load('test/onnx/operators.npz'), {}, 0
   for i, name in ipairs(packed.names) do
      files[name] = ffi.string(packed.contents:data() + offset, packed.sizes[i])
      offset = offset + packed.sizes[i]
   end
   return files
end

return models
