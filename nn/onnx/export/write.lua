---Names the values of a translated graph, and writes it as a model.
local Stream = require 'torch.io.stream'
local encodings = require 'torch.io.encodings'
local ffi = require 'ffi'
local format = require 'nn.onnx.internal.format'
local handles = require 'torch.internal.handles'
local protobind = require 'protobind'
local tree = require 'torch.internal.tree'

local C = require('torch.internal.TH').C

local OPSET, IR_VERSION = 20, 9

---Past this, the weights would not leave room for the rest in protobuf's 2 GiB.
local MOST_INSIDE = 2 ^ 31 - 2 ^ 26

---Of weights outside, smaller ones stay inside, and each starts where a runtime can map it.
local LEAST_OUTSIDE, ALIGNMENT = 1024, 4096

local function sizeOf(x) return x:nElement() * x:elementSize() end

local function tensorMessage(x, type)
   return { dims = handles.sizesOf(x), data_type = format.TYPES[type].number }
end

local function withElements(message, x)
   local host = handles.toDevice(x, C.TH_CPU):contiguous()
   message.raw_data = sizeOf(x) > 0 and ffi.string(C.TH_data(host), sizeOf(x)) or ''
   return message, host -- which must outlive the copy
end

local function attributeMessage(name, value)
   local field = type(value) == 'number' and 'i' or type(value) == 'string' and 's' or 'ints'
   if field == 'ints' and value.float then
      field, value = 'f', value.float
   elseif field == 'ints' and value.graph then
      field, value = 'g', value.graph
   elseif field == 'ints' and value.tensor then
      field, value = 't', withElements(tensorMessage(value.tensor, value.type), value.tensor)
   end
   return { name = name, type = format.ATTRIBUTE_TYPES[field], [field] = value }
end

---Gives a value its wish, or if that is taken the wish with a number.
local function christen(names, value, wish)
   local name = wish
   while names.taken[name] do
      names.counts[wish] = (names.counts[wish] or 1) + 1
      name = ('%s_%d'):format(wish, names.counts[wish])
   end
   names.taken[name], value.name = true, name
end

---@param node nn.onnx.BuiltNode
local function nodeMessage(names, node)
   local message = { op_type = node.op, input = {}, output = {}, attribute = {} }
   for i, input in ipairs(node.inputs) do
      message.input[i] = input and input.name or ''
   end
   for i, output in ipairs(node.outputs) do
      local isNeeded = output.isUsed or i == 1 or node.op == 'TopK'
      if isNeeded and not output.name then christen(names, output, node.op) end
      message.output[i] = isNeeded and output.name or ''
   end
   while message.output[#message.output] == '' do
      message.output[#message.output] = nil
   end
   for i, name in ipairs(tree.keys(node.attributes)) do
      message.attribute[i] = attributeMessage(name, node.attributes[name])
   end
   message.name = message.output[1]
   return message
end

---@param terminal nn.onnx.Terminal
local function valueMessage(terminal)
   local value, dims = terminal.value, {}
   for d, size in ipairs(terminal.sizes) do
      dims[d] = type(size) == 'number' and { dim_value = size }
         or { dim_param = size or ('%s_%d'):format(value.name, d) }
   end
   local tensor = { elem_type = format.TYPES[value.type].number, shape = { dim = dims } }
   return { name = value.name, type = { tensor_type = tensor } }
end

---An output has a name of its own, so it must be a node's result and no other output.
local function nameTerminals(names, translated, outputNames)
   for _, input in ipairs(translated.inputs) do
      names.taken[input.value.name] = true
   end
   for i, output in ipairs(translated.outputs) do
      while output.value.name or not output.value.node do
         output.value = output.value:op('Identity')
      end
      christen(names, output.value, outputNames[i])
   end
end

local function writeOutside(stream, outside)
   local written = 0
   for _, each in ipairs(outside) do
      stream:writeBytes(('\0'):rep(each.offset - written))
      encodings.write(stream, each.x, encodings.codeOf(each.x))
      written = each.offset + sizeOf(each.x)
   end
end

---@return table[] messages
---@return { x: torch.Tensor, offset: integer }[] outside
local function initializerMessages(initializers, location, isOutside)
   local messages, outside, offset, total = {}, {}, 0, 0
   for _, value in ipairs(initializers) do
      total = total + sizeOf(value.tensor)
   end
   for i, value in ipairs(initializers) do
      local x, message = value.tensor, tensorMessage(value.tensor, value.type)
      if (isOutside or total > MOST_INSIDE) and sizeOf(x) >= LEAST_OUTSIDE then
         message.data_location = format.EXTERNAL
         message.external_data = {
            { key = 'location', value = location },
            { key = 'offset', value = ('%.0f'):format(offset) },
            { key = 'length', value = ('%.0f'):format(sizeOf(x)) },
         }
         table.insert(outside, { x = x, offset = offset })
         offset = math.ceil((offset + sizeOf(x)) / ALIGNMENT) * ALIGNMENT
      else
         withElements(message, x)
      end
      messages[i], message.name = message, value.name
   end
   return messages, outside
end

---@param translated nn.onnx.Translated
---@param outputNames string[]
---@param path string
---@param isOutside? boolean whether the weights go to a second file, even if they need not
return function(translated, outputNames, path, isOutside)
   local names = { taken = {}, counts = {} }
   local graph, results = { name = 'main', node = {}, input = {}, output = {} }, {}
   -- Further outputs are what the function keeps in Lua.
   translated.outputs = { unpack(translated.outputs, 1, #outputNames) }
   nameTerminals(names, translated, outputNames)
   for i, output in ipairs(translated.outputs) do
      results[i], graph.output[i] = output.value, valueMessage(output)
   end
   for i, input in ipairs(translated.inputs) do
      graph.input[i] = valueMessage(input)
   end
   local nodes, initializers = translated.builder:neededFor(results)
   for _, value in ipairs(initializers) do
      christen(names, value, value.name or 'constant')
   end
   for i, node in ipairs(nodes) do
      graph.node[i] = nodeMessage(names, node)
   end
   local outside
   graph.initializer, outside =
      initializerMessages(initializers, path:match('[^/]*$') .. '.data', isOutside)
   local bytes = protobind.serialize(format.SCHEMA, 'onnx.Model', {
      ir_version = IR_VERSION,
      producer_name = 'Moonflow',
      opset_import = { { domain = '', version = OPSET } },
      graph = graph,
   })
   -- The model is written but not yet in place when its data is, so a failure leaves the old pair.
   Stream.replace(path, function(stream)
      stream:writeBytes(bytes)
      stream.owner:synchronize()
      if #outside > 0 then Stream.replace(path .. '.data', writeOutside, outside) end
   end)
end
