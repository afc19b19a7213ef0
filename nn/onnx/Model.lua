local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local arrays = require 'nn.onnx.operators.arrays'
local autocast = require 'torch.autograd.autocast'
local capturing = require 'nn.graph.capture'
local handles = require 'torch.internal.handles'
local interpret = require 'nn.onnx.load.interpreter'
local literals = require 'nn.onnx.load.literals'
local modern = require 'nn.layers.internal.modern'
local passes = require 'nn.protocol.passes'
local readProgram = require 'nn.onnx.load.program'
local uses = require 'nn.onnx.load.uses'

---@class nn.onnx.Program
---@field graph nn.onnx.Graph
---@field literals table<integer, nn.onnx.Literal> by slot
---@field fields table<integer, string> by slot, those of the model that hold its other constants
---@field comparedNumbers? number[] those that it may compare sizes with, if it decides by any

---A model from an ONNX file, as `torch.onnx.load` gives it. Its arguments and results are those of
---the file, in order. It also takes one table of the arguments, as a list or by their names.
---@class nn.OnnxModel: nn.Block
---@field inputs nn.onnx.Port[] each has a `name`, and if the file says so a `class` and `sizes`
---@field outputs nn.onnx.Port[]
---@field [string] any
---@overload fun(path: string): nn.OnnxModel
local Model, parent = modern.class('nn.OnnxModel', 'nn.Block')

Model.hasNoSettings, Model.searchesFields = true, false

---The fields that a module may be given later.
local RESERVED = require 'torch.internal.setOf' 'convertedTo forwardHooks looseGradients shared'

---The constant's own name, unless the module has another use for it.
local function freeField(model, name, isParameter)
   while
      model[name] ~= nil
      or RESERVED[name]
      or isParameter and model[passes.gradientNames[name]] ~= nil
   do
      name = name .. '_'
   end
   return name
end

local function hold(model, constant, isParameter)
   local field, x = freeField(model, constant.name, isParameter), constant.tensor
   model[field], model.program.fields[constant.slot] = x, field
   table.insert(isParameter and model.parameterNames or model.bufferNames, field)
   if isParameter then passes.setParameter(model, field, x) end
end

local function read(model, path)
   local graph, inputs, constants = readProgram(path)
   local fieldOf = {}
   uses.planFrees(graph)
   model.program = { graph = graph, literals = {}, fields = {} }
   model.program.comparedNumbers = uses.comparedNumbers(graph, constants)
   model.inputs, model.outputs = inputs, graph.results
   for i, role in ipairs(uses.rolesOf(graph, constants)) do
      local constant = constants[i]
      if role == 'literal' then
         model.program.literals[constant.slot] = literals.of(constant.tensor)
      elseif fieldOf[constant.tensor] then -- A function that has it is called again.
         model.program.fields[constant.slot] = fieldOf[constant.tensor]
      else
         hold(model, constant, role == 'parameter')
         fieldOf[constant.tensor] = model.program.fields[constant.slot]
      end
   end
end

---@param path string
function Model:__init(path)
   parent.__init(self)
   require('torch.io.stream').checkName(path, 'onnx.load')
   self.parameterNames, self.bufferNames = {}, {}
   local ok, problem = pcall(read, self, path)
   if not ok then TH.raise('%s: %s', path, TH.withoutPlace(problem)) end
   self._type = self.parameterNames[1] and self[self.parameterNames[1]]:type() or self._type
end

-- Arguments

local function describePort(port)
   local sizes = port.sizes and ' of size {' .. table.concat(port.sizes, ', ') .. '}' or ''
   return ('%s%s%s'):format(port.isSequence and 'list of ' or '', port.class or 'tensor', sizes)
end

local function hasType(model, port, x)
   local wanted, found = handles.typeNamed[port.class], handles.types[handles.header(x).dtype]
   if not wanted or wanted.dtype == found.dtype then return true end
   local isFlexible = model.convertedTo ~= nil or autocast.current ~= nil
   return isFlexible and wanted.isFloating and found.isFloating
end

local function fits(model, port, x)
   if not (torch.isTensor(x) and hasType(model, port, x)) then return false end
   local sizes = handles.sizesOf(x)
   for d, size in ipairs(port.sizes or sizes) do
      if type(size) == 'number' and size ~= sizes[d] then return false end
   end
   return #sizes == #(port.sizes or sizes)
end

local function checkInput(model, port, value)
   if value == nil and port.isOptional then return end
   local isRight = not port.isSequence or type(value) == 'table'
   for _, x in ipairs(port.isSequence and isRight and value or { value or false }) do
      isRight = isRight and fits(model, port, x)
   end
   if isRight then return end
   local message = 'nn.OnnxModel: the input %q must be a %s, not %s'
   local given = torch.isTensor(value) and { class = value:type(), sizes = handles.sizesOf(value) }
   local found = given and 'a ' .. describePort(given) or arguments.describe(value)
   TH.raise(message, port.name, describePort(port), found)
end

---The arguments in order, from one table of them.
local function unpacked(ports, given)
   local list, places = { n = #ports }, {}
   for i, port in ipairs(ports) do
      places[i], places[port.name] = i, i
   end
   for key, value in pairs(given) do
      local place = places[key] or TH.raise('nn.OnnxModel: there is no input %s', tostring(key))
      if list[place] ~= nil then TH.raise('nn.OnnxModel: the input %s is given twice', key) end
      list[place] = value
   end
   return list
end

---@param ... any
---@return any ...
function Model:compute(...)
   local inputs, ports = table.pack(...), self.inputs
   if inputs.n == 1 and type(inputs[1]) == 'table' and not (ports[1] and ports[1].isSequence) then
      inputs = unpacked(ports, inputs[1])
   end
   for i = #ports + 1, inputs.n do
      if inputs[i] ~= nil then TH.raise('nn.OnnxModel takes %d inputs, not %d', #ports, i) end
   end
   for i, port in ipairs(ports) do
      checkInput(self, port, inputs[i])
   end
   local capture, numbers = capturing.current(), self.program.comparedNumbers
   if capture and numbers then capture.reach:addDecisions(numbers) end
   return unpack(interpret(self, inputs), 1, #self.outputs)
end

---With no inputs it still runs, though nngraph takes such a call of a module for a node.
---@param ... any
---@return any ...
function Model:__call__(...)
   if #self.inputs == 0 then return self:forward(...) end
   return nn.Module.__call__(self, ...)
end

---As for a block. The file's other floating constants and its results get the type too.
---@param name string
---@param cache? table
---@return nn.Module self
---@overload fun(self: nn.OnnxModel): string
function Model:type(name, cache)
   if not name then return self._type end
   local dtype = (handles.typeNamed[name] or {}).dtype
   for _, field in ipairs(dtype and self.bufferNames or {}) do
      self[field] = arrays.keptFinite(self[field], dtype)
   end
   nn.modern.Block.type(self, name, cache)
   self.convertedTo = name
   return self
end

function Model:__tostring__()
   local lines = {}
   for _, role in ipairs { 'input', 'output' } do
      for _, port in ipairs(self[role .. 's']) do
         table.insert(lines, ('\n  %s %s: %s'):format(role, port.name, describePort(port)))
      end
   end
   return ('%s {%s\n}'):format(torch.type(self), table.concat(lines))
end
