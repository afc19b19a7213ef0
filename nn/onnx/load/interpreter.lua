---Runs a loaded program, node by node. Its operators are made of ops, so autograd and graphs see
---through it.
local TH = require 'torch.internal.TH'
local arrays = require 'nn.onnx.operators.arrays'
local handles = require 'torch.internal.handles'
local literals = require 'nn.onnx.load.literals'
local operators = require 'nn.onnx.operators'

local kindOf = handles.kindOf

---One run of a model.
---@class nn.onnx.Frame
---@field model nn.OnnxModel
---@field program nn.onnx.Program
---@field values table<integer, any> by slot: tensors, and lists of them for sequences
---@field converted? torch.internal.Type the type that the model has been converted to
---@field node? nn.onnx.Node the one that is running
local Frame = {}
Frame.__index = Frame

function Frame:fetch(slot)
   local literal, field = self.program.literals[slot], self.program.fields[slot]
   return literal and literals.tensor(literal) or field and self.model[field] or self.values[slot]
end

---In a converted model, the file's types stand until a value meets another. So sizes stay exact and
---on the CPU, whatever the model's type and device.
---@param x any
---@return any
function Frame:conform(x)
   if kindOf(x) ~= 'tensor' then return x end
   x = handles.toDevice(x, self.converted.device())
   local dtype = self.converted.dtype
   return handles.isFloating(x) and arrays.cast(arrays.keptFinite(x, dtype), dtype) or x
end

local function areMixed(list, count)
   local device, floating
   for i = 1, count do
      if kindOf(list[i]) == 'tensor' then
         local header = handles.header(list[i])
         local dtype = handles.isFloating(list[i]) and header.dtype or floating
         if (device or header.device) ~= header.device or (floating or dtype) ~= dtype then
            return true
         end
         device, floating = header.device, dtype
      end
   end
   return false
end

---An input in the form in which its operator takes it.
function Frame:argument(slot, input)
   local kind, literal = input.kind, self.program.literals[slot]
   local number = kind == 'operand' and literal and literal.number
   if number and self.converted then number = handles.keptFinite(number, self.converted.dtype) end
   if number then return number end
   local value = self:fetch(slot)
   if kind == 'any' or value == nil and input.isOptional then return value end
   if kindOf(value) ~= (kind == 'sequence' and 'table' or 'tensor') then
      TH.raise('its input %s must be a %s', input.name, kind == 'sequence' and kind or 'tensor')
   end
   if kind == 'list' then return arrays.numbersOf(value) end
   return kind == 'number' and arrays.numberOf(value) or value
end

local function store(values, slots, results)
   for i, slot in ipairs(slots) do
      if slot then values[slot] = results[i] end
   end
end

---@param node nn.onnx.Node
function Frame:step(node)
   local operator, list, count = operators.named[node.op], {}, #node.inputs
   self.node = node
   for i, slot in ipairs(node.inputs) do
      if slot then list[i] = self:argument(slot, operators.inputOf(node, i)) end
   end
   for i = 1, self.converted and areMixed(list, count) and count or 0 do
      list[i] = self:conform(list[i])
   end
   if operator.inputs.isVariadic then
      list.n = count
      store(self.values, node.outputs, operator.run(node.attributes, list, self))
   elseif operator.outputs == math.huge then
      store(self.values, node.outputs, operator.run(node.attributes, list[1], list[2], self))
   else
      store(self.values, node.outputs, { operator.run(node.attributes, unpack(list, 1, count)) })
   end
   for _, slot in ipairs(node.frees) do
      self.values[slot] = nil
   end
end

---@param graph nn.onnx.Graph
---@param inputs any[]
---@return any[] outputs
function Frame:run(graph, inputs)
   local outer, outputs = self.node, {}
   store(self.values, graph.inputs, inputs)
   for _, node in ipairs(graph.nodes) do
      self:step(node)
   end
   for i, slot in ipairs(graph.outputs) do
      outputs[i] = self:fetch(slot)
   end
   self.node = outer
   return outputs
end

---TH has been given indices that count from 1, to which negative ones have been wrapped.
local function inOwnTerms(problem)
   return (
      problem:gsub(
         'index (%-?%d+) is out of range',
         function(position)
            return tonumber(position) > 0 and ('index %d is out of range'):format(position - 1)
               or 'a negative index is out of range'
         end
      )
   )
end

---Runs a model. An error names the node at which it came.
---@param model nn.OnnxModel
---@param inputs any[]
---@return any[] outputs
return function(model, inputs)
   local frame = { model = model, program = model.program, values = {} }
   frame.converted = handles.typeNamed[model.convertedTo]
   local ok, outputs = pcall(Frame.run, setmetatable(frame, Frame), model.program.graph, inputs)
   if not ok and type(outputs) == 'string' and frame.node then
      local node = operators.describe(frame.node.op, frame.node.name)
      TH.raise('%s: %s', node, inOwnTerms(TH.withoutPlace(outputs)))
   end
   if not ok then error(outputs, 0) end
   for i = 1, frame.converted and #model.outputs or 0 do
      outputs[i] = frame:conform(outputs[i])
   end
   return outputs
end
