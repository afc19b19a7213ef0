---Collects the nodes of a model. Equal ones are made once, and only those that lead to an output
---are written, so a translation may make what it turns out not to need.
local TH = require 'torch.internal.TH'
local Value = require 'nn.onnx.export.Value'
local arrays = require 'nn.onnx.operators.arrays'
local format = require 'nn.onnx.internal.format'
local setOf = require 'torch.internal.setOf'
local tree = require 'torch.internal.tree'

---@class nn.onnx.BuiltNode
---@field op string
---@field inputs (nn.onnx.Value|false)[]
---@field outputs nn.onnx.Value[]
---@field attributes table<string, any> a float is `{float = x}`, and a graph `{graph = message}`

---@class nn.onnx.Builder
---@field nodes nn.onnx.BuiltNode[]
---@field known table<string, nn.onnx.BuiltNode>
local Builder = {}
Builder.__index = Builder

---The operators that ONNX Runtime, and most others, have no kernel of doubles for.
local NO_DOUBLES = setOf [[
   Acos Acosh Asin Asinh Atan Atanh AveragePool Conv ConvTranspose Cos Cosh Elu Erf GRU Gelu
   GridSample InstanceNormalization LSTM LeakyRelu Resize Sinh Softplus Softsign Tan
]]

local NO_HALVES = setOf 'ScatterElements'

local DRAWS = setOf 'RandomNormalLike RandomUniformLike'

---The types of the results of those that have others than one like their first input.
local RESULTS = { LSTM = { false, false, false }, MaxPool = { false, 'int64' } }
RESULTS.TopK, RESULTS.Scan = { false, 'int64' }, { false, false }
for op in pairs(setOf 'Equal Greater GreaterOrEqual IsNaN Less LessOrEqual') do
   RESULTS[op] = { 'bool' }
end
RESULTS.ArgMax, RESULTS.Shape, RESULTS.Size = { 'int64' }, { 'int64' }, { 'int64' }

---@return nn.onnx.Builder
function Builder.new() return setmetatable({ nodes = {}, known = {} }, Builder) end

---A value that no node computes: an input, or with a tensor an initializer.
---@param type string
---@param tensor? torch.Tensor
---@return nn.onnx.Value
function Builder:source(type, tensor)
   return setmetatable({ builder = self, type = type, tensor = tensor }, Value)
end

local function describe(attribute)
   if type(attribute) == 'number' then return ('%.17g'):format(attribute) end
   if type(attribute) ~= 'table' then return ('%q'):format(tostring(attribute)) end
   if getmetatable(attribute) == Value then return ('%p'):format(attribute) end
   if getmetatable(attribute) then TH.raise('ONNX has no attribute that depends on a size') end
   local parts = {}
   for i, key in ipairs(tree.keys(attribute)) do
      parts[i] = key .. '=' .. describe(attribute[key])
   end
   return '{' .. table.concat(parts, ',') .. '}'
end

local function add(builder, op, inputs, attributes, types, key)
   key = key or op .. describe(inputs) .. describe(attributes)
   local node = builder.known[key]
   if not node or DRAWS[op] then
      node = { op = op, inputs = inputs, attributes = attributes, outputs = {} }
      for i, type in ipairs(types) do
         node.outputs[i] = builder:source(type or inputs[op == 'Where' and 2 or 1].type)
         node.outputs[i].node = node
      end
      builder.known[key], builder.nodes[#builder.nodes + 1] = node, node
   end
   return node.outputs
end

local function recast(values, from, to)
   local list = {}
   for i, value in ipairs(values) do
      list[i] = value and value.type == from and value:cast(to) or value
   end
   return list
end

---@param op string
---@param inputs (nn.onnx.Value|false)[]
---@param attributes? table
---@return nn.onnx.Value ...
function Builder:node(op, inputs, attributes)
   while inputs[#inputs] == false do
      inputs[#inputs] = nil
   end
   local type = inputs[1].type
   if type == 'double' and NO_DOUBLES[op] or type == 'float16' and NO_HALVES[op] then
      return unpack(
         recast({ self:node(op, recast(inputs, type, 'float'), attributes) }, 'float', type)
      )
   end
   return unpack(add(self, op, inputs, attributes or {}, RESULTS[op] or { false }))
end

---@param value nn.onnx.Value
---@param type string
---@return nn.onnx.Value
function Builder:cast(value, type)
   local number = format.TYPES[type].number
   return add(self, 'Cast', { value }, { to = number }, { type })[1]
end

---@param type string
---@param sizes integer[]
---@param numbers number[]
---@return nn.onnx.Value
function Builder:constant(type, sizes, numbers)
   local x = arrays.reshape(torch.DoubleTensor(numbers), sizes)
   local value = { tensor = arrays.cast(x, format.TYPES[type].dtype), type = type }
   local key = type .. describe { sizes, numbers }
   return add(self, 'Constant', {}, { value = value }, { type }, key)[1]
end

---@param number nn.onnx.Number
---@param type string
---@return nn.onnx.Value
function Builder:scalar(number, type)
   return tonumber(number) and self:constant(type, {}, { number }) or number:asValue(type)
end

---@param numbers nn.onnx.Number[]
---@param type string
---@return nn.onnx.Value
function Builder:vector(numbers, type)
   local pieces, isKnown = {}, true
   for _, number in ipairs(numbers) do
      isKnown = isKnown and tonumber(number) ~= nil
   end
   if isKnown then return self:constant(type, { #numbers }, numbers) end
   for i, number in ipairs(numbers) do
      pieces[i] = tonumber(number) and self:constant(type, { 1 }, { number })
         or number:asValue(type):unsqueeze(0)
   end
   return #pieces == 1 and pieces[1] or self:node('Concat', pieces, { axis = 0 })
end

---@param numbers nn.onnx.Number[]
---@return nn.onnx.Value
function Builder:longs(numbers) return self:vector(numbers, 'int64') end

---The integers from 0 to below `count`.
---@param count nn.onnx.Number
---@return nn.onnx.Value
function Builder:range(count)
   local zero = self:scalar(0, 'int64')
   return (zero:op('Range', { zero:beside(count), zero:beside(1) }))
end

---@param sizes nn.onnx.Number[]
---@param number nn.onnx.Number
---@param type string
---@return nn.onnx.Value
function Builder:full(sizes, number, type) return self:scalar(number, type):expand(sizes) end

---The nodes that these values need, in order, and the initializers.
---@param outputs nn.onnx.Value[]
---@return nn.onnx.BuiltNode[]
---@return nn.onnx.Value[]
function Builder:neededFor(outputs)
   local isNeeded, nodes, initializers = {}, {}, {}
   for _, value in ipairs(outputs) do
      isNeeded[value], isNeeded[value.node] = true, true
   end
   for i = #self.nodes, 1, -1 do
      for _, input in ipairs(isNeeded[self.nodes[i]] and self.nodes[i].inputs or {}) do
         if input then
            isNeeded[input], isNeeded[input.node or input] = true, true
         end
      end
   end
   for _, node in ipairs(self.nodes) do
      if isNeeded[node] then table.insert(nodes, node) end
      for _, input in ipairs(isNeeded[node] and node.inputs or {}) do
         if input and input.tensor and not initializers[input] then
            initializers[input], initializers[#initializers + 1] = true, input
         end
      end
      for _, output in ipairs(node.outputs) do
         output.isUsed = isNeeded[output]
      end
   end
   return nodes, initializers
end

return Builder
