---Translates a captured graph into nodes, an instruction at a time.
local Builder = require 'nn.onnx.export.Builder'
local Size = require 'nn.onnx.export.Size'
local TH = require 'torch.internal.TH'
local Value = require 'nn.onnx.export.Value'
local format = require 'nn.onnx.internal.format'
local handles = require 'torch.internal.handles'
local ir = require 'nn.onnx.export.ir'
local translations = require 'nn.onnx.export.translations'

---Runtimes have few kernels for these types. Their values are held in wider ones, and rounded after
---each op, which is what TH does.
local WIDER = { bfloat16 = 'float', uint8 = 'int32', int8 = 'int32', int16 = 'int32' }

---An input or an output.
---@class nn.onnx.Terminal
---@field value nn.onnx.Value
---@field sizes (integer|string|false)[] a name for one that is dynamic, or false if it follows

---@class nn.onnx.Translated
---@field builder nn.onnx.Builder
---@field inputs nn.onnx.Terminal[]
---@field outputs nn.onnx.Terminal[]
---@field graph any a THGraph *
---@field nameOf fun(x: torch.Tensor): string? that of a weight
---@field inputNames string[]
---@field valueOf table<nn.onnx.Result|integer, nn.onnx.Value> by a result, and by its number
---@field formulas table

local function declaredType(result) return format.NAME_OF[result.dtype] end

local function workingType(result) return WIDER[declaredType(result)] or declaredType(result) end

---@param isExact boolean whether the value needs no rounding to the result's type
local function bind(t, result, value, isExact)
   if not (isExact or value.type == 'bool') then value = value:cast(declaredType(result)) end
   value = value:cast(workingType(result))
   value.sizes = value.sizes or result.sizes
   t.valueOf[result], t.valueOf[result.id] = value, value
   return value
end

local STRUCTURE = {}

function STRUCTURE.input(t, instruction, a)
   local result, sizes = instruction.results[1], {}
   local value, name = t.builder:source(declaredType(result)), t.inputNames[#t.inputs + 1]
   local known = { n = result.sizes.n }
   for d, least in ipairs(ir.listOf(a.least, known.n)) do
      local size = (a.shape or result.sizes)[d]
      if type(size) == 'number' then
         sizes[d], known[d] =
            least > 0 and ('%s_%d'):format(name, d) or size, least == 0 and size or nil
      else -- It follows from the sizes of earlier inputs.
         sizes[d] = size.source and size.source.value.dimensions[size.source.dim + 1] or false
      end
   end
   result.sizes, value.name = known, name
   bind(t, result, value, true).dimensions = sizes
   table.insert(t.inputs, { value = value, sizes = sizes })
end

function STRUCTURE.state(t, instruction)
   local x, result =
      handles.apply(TH.C.TH_stateAt, t.graph, instruction.position), instruction.results[1]
   local value = t.builder:source(declaredType(result), x)
   value.name = t.nameOf(x)
   bind(t, result, value, true).stored = value
end

function STRUCTURE.output(t, instruction)
   local result, sizes = instruction.inputs[1], {}
   for d = 1, result.sizes.n do
      sizes[d] = result.sizes[d] or false
   end
   table.insert(t.outputs, { value = t.valueOf[result]:cast(declaredType(result)), sizes = sizes })
end

---A change to an argument shows in the results, but one to a weight would be for the next run.
function STRUCTURE.write(t, instruction)
   local stored = t.valueOf[instruction.inputs[1]].stored
   if not stored then return end
   local message = 'it changes %s, as in training mode or by maxNorm, which ONNX cannot keep'
   TH.raise(message, stored.name or 'a tensor that is none of its arguments')
end

function STRUCTURE.check() end

---The kernels take floats beside halves, and ONNX's operators one type.
local function inputsOf(t, instruction)
   local inputs, floating = {}, nil
   for i, result in ipairs(instruction.inputs) do
      inputs[i] = result and t.valueOf[result]
      local type = inputs[i] and inputs[i].type
      if Value.FLOATING[type] and (not floating or floating == 'float16') then floating = type end
   end
   for i, value in ipairs(inputs) do
      if value and value.type == 'float16' and floating == 'float' then
         inputs[i] = value:cast('float')
         inputs[i].sizes = value.sizes
      end
   end
   return inputs, floating
end

local function step(t, instruction)
   local op, first = instruction.op, instruction.results[1]
   local a = ir.attributesOf(instruction, t.formulas)
   if STRUCTURE[op] then return STRUCTURE[op](t, instruction, a) end
   if (a.dim or 0) < 0 then a.dim = a.dim + instruction.inputs[1].sizes.n end
   local inputs, floating = inputsOf(t, instruction)
   local call = { a = a, builder = t.builder, instruction = instruction, valueOf = t.valueOf }
   call.declared, call.type, call.operands = declaredType(first), workingType(first), floating
   call.rank = first.sizes.n
   call.shape = a.shape or { unpack(first.sizes, 1, call.rank) }
   local values = { translations.of[op](call, unpack(inputs)) }
   for i, result in ipairs(instruction.results) do
      if values[i] then bind(t, result, values[i], translations.moves[op]) end
   end
end

---@param graph any a THGraph *
---@param inputNames string[]
---@param nameOf fun(x: torch.Tensor): string?
---@return nn.onnx.Translated
return function(graph, inputNames, nameOf)
   local t = { builder = Builder.new(), graph = graph, inputNames = inputNames, nameOf = nameOf }
   t.inputs, t.outputs, t.valueOf = {}, {}, {}
   t.formulas = {
      size = function(id, dim) return Size.of(t.valueOf[id], dim) end,
      count = function(id) return Size.count(t.valueOf[id]) end,
      floor = Size.floor,
   }
   for _, instruction in ipairs(ir.read(graph)) do
      local ok, problem = pcall(step, t, instruction)
      if not ok then
         error(('%s: %s'):format(ir.describe(instruction), TH.withoutPlace(problem)), 0)
      end
   end
   return t
end
