---Turns a model's message into a program: plain tables, which `torch.save` can keep. Names become
---numbered slots, functions are inlined, and each node is checked against its operator.
local arrays = require 'nn.onnx.operators.arrays'
local attributes = require 'nn.onnx.load.attributes'
local format = require 'nn.onnx.internal.format'
local has = require('protobind').has
local kinds = require 'torch.io.kinds'
local literals = require 'nn.onnx.load.literals'
local operators = require 'nn.onnx.operators'
local refuse = require 'nn.onnx.load.refuse'
local tensors = require 'nn.onnx.load.tensors'
local tree = require 'torch.internal.tree'

local MOST_NODES, MOST_DEPTH = 1e6, 32

---@class nn.onnx.Node
---@field op string
---@field name string
---@field attributes table<string, any> with `opset`, and `count` for that of its outputs
---@field inputs (integer|false)[] false where one is absent
---@field outputs (integer|false)[]
---@field graphs nn.onnx.Graph[] those among its attributes
---@field frees integer[] the slots that nothing reads afterwards

---@class nn.onnx.Graph
---@field inputs integer[]
---@field nodes nn.onnx.Node[]
---@field outputs integer[]
---@field results nn.onnx.Port[] what is declared of the outputs

---An input or an output of a graph.
---@class nn.onnx.Port
---@field name string
---@field class? string of its tensor, or of each in its list
---@field sizes? (integer|string)[] a name, or '?', for one that may vary
---@field isSequence? boolean
---@field isOptional? boolean

---@class nn.onnx.Constant
---@field slot integer
---@field name string
---@field tensor torch.Tensor
---@field isInitializer boolean

---What is being built.
---@class nn.onnx.Reading
---@field folder nn.onnx.Folder
---@field functions table<string, table>
---@field constants nn.onnx.Constant[]
---@field tensors table<table, torch.Tensor> by their messages, which inlining meets many times
---@field lacking table<string, true> the operators that are not supported
---@field producer string the program that wrote the file
---@field slots integer
---@field nodes integer

---Where nodes are read: a graph, or the body of a function.
---@class nn.onnx.Scope
---@field names table<string, integer|false> these inherit from the scope around a graph
---@field opset? integer
---@field attributes table<string, table> of the function's call
---@field depth integer

local function isStandard(domain) return domain == '' or domain == 'ai.onnx' end

local function opsetOf(imports)
   for _, import in ipairs(imports) do
      if isStandard(import.domain) then return import.version end
   end
end

local function keyOf(...) return table.concat({ ... }, '\0') end

local function innerScope(scope, fields)
   if scope.depth == MOST_DEPTH then
      refuse('graphs and functions nest over %d deep', MOST_DEPTH)
   end
   fields.depth = scope.depth + 1
   return setmetatable(fields, { __index = scope })
end

local function newSlot(reading, scope, name)
   reading.slots = reading.slots + 1
   if name then scope.names[name] = reading.slots end
   return reading.slots
end

local function slotOf(scope, name)
   if name == '' then return false end
   if scope.names[name] == nil then refuse('it reads %q, which nothing before it gives', name) end
   return scope.names[name]
end

-- Constants

local function tensorOf(reading, message, what)
   reading.tensors[message] = reading.tensors[message]
      or tensors.read(reading.folder, message, what)
   return reading.tensors[message]
end

local function addConstant(reading, scope, name, x, isInitializer)
   local slot = newSlot(reading, scope, name)
   local constant = { slot = slot, name = name or '', tensor = x, isInitializer = isInitializer }
   table.insert(reading.constants, constant)
   return slot
end

---Only the largest and the least integer are known past 2^53, and they are what models use there.
local function longOf(number)
   if math.abs(number) > 2 ^ 53 and math.abs(number) ~= 2 ^ 63 then
      refuse('an integer attribute past 2^53 is not supported')
   end
   if number < 2 ^ 63 then return torch.LongTensor { number } end
   return arrays.ops.addScalar(torch.LongTensor { -number }, -1)
end

---The tensor that an attribute of numbers stands for.
local function tensorIn(reading, attribute, name)
   local value, field = attributes.valueOf(attribute, name)
   if field == 't' then return tensorOf(reading, value, 'its value') end
   if field == 'ints' then return arrays.reshape(value, { value:nElement() }) end
   if field == 'floats' then return arrays.reshape(torch.FloatTensor(value), { #value }) end
   if field ~= 'f' and field ~= 'i' then refuse('its attribute %q is not supported', name) end
   return arrays.reshape(field == 'i' and longOf(value) or torch.FloatTensor { value }, {})
end

local function readConstant(reading, scope, message, given)
   local name, attribute = next(given)
   if not name or next(given, name) or #message.output ~= 1 or not name:find('^value') then
      refuse('it must have one output, and one of the attributes "value" and "value_..."')
   end
   addConstant(reading, scope, message.output[1], tensorIn(reading, attribute, name), false)
end

-- Nodes

local readGraph, readNodes

---Many inputs were attributes in earlier opsets, under the same name.
local function readInputs(reading, scope, message, operator, given)
   local slots, declared = {}, operator.inputs
   if #message.input > #declared and not declared.isVariadic then
      refuse('it has %d inputs, and takes %d', #message.input, #declared)
   end
   for i = 1, math.max(#message.input, #declared - (declared.isVariadic and 1 or 0)) do
      local input = declared[math.min(i, #declared)]
      slots[i] = slotOf(scope, message.input[i] or '')
      if not slots[i] and given[input.name] and input.wasAttribute then
         local x = tensorIn(reading, given[input.name], input.name)
         slots[i], given[input.name] = addConstant(reading, scope, nil, x, false), nil
      end
      if not (slots[i] or input.isOptional) then refuse('it lacks its input %s', input.name) end
   end
   if #slots < #declared and not declared[#declared].isOptional then refuse('it lacks inputs') end
   return slots
end

local function readOperator(reading, scope, message, operator, given)
   local opset = scope.opset or refuse('the file does not say which opset it follows')
   if opset < operator.since then
      refuse('it is supported from opset %d on, and the file has opset %d', operator.since, opset)
   elseif #message.output > operator.outputs then
      refuse('it has %d outputs, and at most %d are supported', #message.output, operator.outputs)
   end
   local node = { op = message.op_type, name = message.name, outputs = {}, graphs = {} }
   node.inputs = readInputs(reading, scope, message, operator, given)
   node.attributes = attributes.resolve(operator, given, function(value, field, name)
      if field == 't' then return literals.of(tensorOf(reading, value, 'its ' .. name)) end
      local names = setmetatable({}, { __index = scope.names })
      table.insert(node.graphs, (readGraph(reading, innerScope(scope, { names = names }), value)))
      return node.graphs[#node.graphs]
   end)
   node.attributes.opset, node.attributes.count = opset, #message.output
   if operator.check then operator.check(node.attributes, node, reading.producer) end
   for i, name in ipairs(message.output) do
      node.outputs[i] = name ~= '' and newSlot(reading, scope, name)
   end
   return node
end

local function inline(reading, scope, message, given, body, nodes)
   local ofCall = setmetatable(given, { __index = attributes.byName(body.attribute_proto, {}) })
   local inner = innerScope(scope, { names = {}, attributes = ofCall })
   inner.opset = opsetOf(body.opset_import)
   if #message.input > #body.input or #message.output > #body.output then
      refuse('it has more inputs or outputs than its function')
   end
   for i, name in ipairs(body.input) do
      inner.names[name] = slotOf(scope, message.input[i] or '')
   end
   readNodes(reading, inner, body.node, nodes)
   for i, name in ipairs(message.output) do
      if name ~= '' then scope.names[name] = slotOf(inner, body.output[i]) end
   end
end

local function readNode(reading, scope, message, nodes)
   local op, given = message.op_type, attributes.byName(message.attribute, scope.attributes)
   local body = reading.functions[keyOf(message.domain, op, message.overload)]
   if body then
      inline(reading, scope, message, given, body, nodes)
   elseif isStandard(message.domain) and op == 'Constant' then
      readConstant(reading, scope, message, given)
   elseif isStandard(message.domain) and operators.named[op] then
      table.insert(nodes, readOperator(reading, scope, message, operators.named[op], given))
   else -- It goes on, so that one error names them all.
      reading.lacking[isStandard(message.domain) and op or message.domain .. '.' .. op] = true
      for _, name in ipairs(message.output) do
         newSlot(reading, scope, name)
      end
   end
end

function readNodes(reading, scope, messages, nodes)
   for _, message in ipairs(messages) do
      reading.nodes = reading.nodes + 1 + #message.input + #message.output + #message.attribute
      if reading.nodes > 10 * MOST_NODES or #nodes > MOST_NODES then
         refuse('there are more than %d nodes', MOST_NODES)
      end
      local ok, problem = pcall(readNode, reading, scope, message, nodes)
      if not ok then
         refuse('%s: %s', operators.describe(message.op_type, message.name), problem)
      end
   end
   return nodes
end

-- Graphs

---@return nn.onnx.Port
local function readPort(value, role)
   local port, what, type = { name = value.name }, ('%s %q'):format(role, value.name), value.type
   if has(type, 'optional_type') then
      port.isOptional, type = true, type.optional_type.elem_type
   end
   if has(type, 'sequence_type') then
      port.isSequence, type = true, type.sequence_type.elem_type
   end
   if not has(type, 'tensor_type') then return port end
   if type.tensor_type.elem_type ~= 0 then
      port.class = arrays.classOf(tensors.dtypeOf(type.tensor_type.elem_type, what))
   end
   port.sizes = has(type.tensor_type, 'shape') and not port.isSequence and {} or nil
   for d, dim in ipairs(port.sizes and type.tensor_type.shape.dim or {}) do
      port.sizes[d] = has(dim, 'dim_value') and dim.dim_value >= 0 and dim.dim_value
         or dim.dim_param ~= '' and dim.dim_param
         or '?'
   end
   return port
end

---@return nn.onnx.Graph
---@return nn.onnx.Port[] inputs
function readGraph(reading, scope, message)
   local graph, ports = { inputs = {}, outputs = {}, results = {} }, {}
   if #message.sparse_initializer > 0 then refuse('sparse initializers are not supported') end
   reading.nodes = reading.nodes + #message.initializer + #message.input + #message.output
   for _, initializer in ipairs(message.initializer) do
      local x = tensorOf(reading, initializer, ('the tensor %q'):format(initializer.name))
      addConstant(reading, scope, initializer.name, x, true)
   end
   for _, input in ipairs(message.input) do
      if not rawget(scope.names, input.name) then -- Old files list the initializers here too.
         table.insert(graph.inputs, newSlot(reading, scope, input.name))
         table.insert(ports, readPort(input, 'the input'))
      end
   end
   graph.nodes = readNodes(reading, scope, message.node, {})
   for i, output in ipairs(message.output) do
      graph.outputs[i] = scope.names[output.name]
         or refuse('nothing gives the output %q', output.name)
      graph.results[i] = readPort(output, 'the output')
   end
   return graph, ports
end

local function refuseLacking(lacking)
   local names = tree.keys(lacking)
   if #names == 1 then refuse('the operator %s is not supported', names[1]) end
   if #names > 1 then refuse('the operators %s are not supported', table.concat(names, ', ')) end
end

---@return any
local function refuseFile(path, problem)
   local file = require('paths').filep(path) and io.open(path, 'rb')
   local kind, description = kinds.of(file and (file:read(kinds.HEAD) or '') or '?')
   if file then file:close() end
   if description and kind ~= 'onnx' then refuse('not an ONNX model: %s', description) end
   return refuse('%s', problem or 'not an ONNX model: it has no graph')
end

---@param path string
---@return nn.onnx.Graph
---@return nn.onnx.Port[] inputs
---@return nn.onnx.Constant[]
return function(path)
   local model, problem = require('protobind').parseFile(format.SCHEMA, 'onnx.Model', path)
   if not (model and has(model, 'graph')) then refuseFile(path, problem) end
   ---@cast model table
   local reading = { folder = tensors.folderOf(path), slots = 0, nodes = 0 }
   reading.producer = model.producer_name
   reading.functions, reading.constants, reading.tensors, reading.lacking = {}, {}, {}, {}
   for _, body in ipairs(model.functions) do
      reading.functions[keyOf(body.domain, body.name, body.overload)] = body
   end
   local scope = { names = {}, opset = opsetOf(model.opset_import), attributes = {}, depth = 0 }
   local ok, graph, inputs = pcall(readGraph, reading, scope, model.graph)
   refuseLacking(reading.lacking)
   if not ok then error(graph, 0) end
   return graph, inputs, reading.constants
end
