---Writes a model for other runtimes: capture, lower, translate, name and write.
local Stream = require 'torch.io.stream'
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local captureForExport = require 'nn.onnx.export.capture'
local dynamic = require 'nn.graph.dynamic'
local handles = require 'torch.internal.handles'
local options = require 'torch.internal.options'
local packing = require 'nn.graph.packing'
local parts = require 'nn.protocol.parts'
local state = require 'nn.protocol.state'
local translate = require 'nn.onnx.export.translate'
local write = require 'nn.onnx.export.write'

local NAME = 'onnx.export'

local readOptions = options.reader(NAME, {
   dynamic = options.table,
   inputNames = options.listOf(options.text),
   outputNames = options.listOf(options.text),
   externalData = false,
})

---Each tensor's key in its table, if that is a name.
---@param skeleton nn.graph.Skeleton
local function keysIn(skeleton, keys, key)
   if skeleton.tensor then keys[skeleton.tensor] = key or false end
   for i, each in ipairs(skeleton.keys or {}) do
      local name = type(each.value) == 'string' and each.value ~= '' and each.value
      keysIn(skeleton.items[i], keys, name and (key and key .. '.' .. name or name) or key)
   end
   return keys
end

---@param role 'input'|'output'
---@param given? string[]
---@param taken table<string, boolean>
local function namesFor(role, skeleton, given, taken)
   local names = keysIn(skeleton, {})
   if given and #given ~= #names then
      TH.raise('%sNames has %d names for %d tensors', role, #given, #names)
   end
   for i, key in ipairs(names) do
      local name = given and given[i] or key or #names == 1 and role or role .. i
      while taken[name] and not given do
         name = name .. '_'
      end
      if taken[name] or name == '' then TH.raise('%q cannot be the name of an %s', name, role) end
      names[i], taken[name] = name, true
   end
   return names
end

local function keyOf(x) return ('%.0f'):format(handles.addressOf(x)) .. packing.layout(x) end

---Finds a weight's name in the module's state dict.
local function namer(source)
   local names = {}
   for _, entry in ipairs(parts.isModule(source) and state.entries(source) or {}) do
      names[keyOf(entry.tensor)] = names[keyOf(entry.tensor)] or entry.name
   end
   return function(x) return names[keyOf(x)] end
end

local function portNames(ports)
   local names = {}
   for i, port in ipairs(ports) do
      names[i] = port.name
   end
   return names
end

local function export(source, inputs, path, given)
   local tensors, skeleton = packing.flatten(unpack(inputs, 1, inputs.n or table.maxn(inputs)))
   local axes = dynamic.axesOf(dynamic.readDimensions(given.dynamic or {}), tensors, skeleton)
   if math.min(1, unpack(dynamic.sizesOf(axes, tensors))) == 0 then
      TH.raise('a dynamic size cannot be 0 in the example')
   end
   local taken = {}
   local wasLoaded = torch.isTypeOf(source, 'nn.OnnxModel') and #source.inputs == #tensors
   local inputNames = given.inputNames or wasLoaded and portNames(source.inputs) or nil
   inputNames = namesFor('input', skeleton, inputNames, taken)
   local plan = captureForExport(source, tensors, skeleton, axes)
   local outputNames = namesFor('output', plan.results, given.outputNames, taken)
   if not select(2, packing.form(plan.results)) or #outputNames == 0 then
      TH.raise('the results must be tensors, or plain tables of them')
   end
   write(translate(plan.handle, inputNames, namer(source)), outputNames, path, given.externalData)
end

---Calls `f(...)` with a module in evaluation mode, and gives each part its own mode back.
local function evaluating(source, f, ...)
   local modules, modes = parts.isModule(source) and source:listModules() or {}, {}
   for i, module in ipairs(modules) do
      modes[i] = rawget(module, 'train')
   end
   if modules[1] then source:evaluate() end
   local ok, problem = pcall(f, ...)
   for i, module in ipairs(modules) do
      rawset(module, 'train', modes[i])
   end
   if not ok then TH.raise('%s: %s', NAME, TH.withoutPlace(problem)) end
end

---@param source function|table
---@param inputs any[]|torch.Tensor
---@param path string
---@param given? table
return function(source, inputs, path, given)
   given = readOptions(given)
   if torch.isTypeOf(source, 'nn.Graph') then
      if not source.source then TH.raise('%s: a graph from a file cannot be exported', NAME) end
      given = setmetatable({ dynamic = given.dynamic or source.dynamic }, { __index = given })
      source = source.source
   end
   if not (arguments.isCallable(source) or type(source) == 'table' and source.forward) then
      TH.raise('%s: expected a module or a function, got %s', NAME, arguments.describe(source))
   end
   inputs = torch.isTensor(inputs) and { inputs }
      or options.read(NAME, 'the inputs', options.table, inputs)
   for key in pairs(inputs) do
      if type(key) ~= 'number' and key ~= 'n' then
         TH.raise('%s: the inputs are a list of the arguments, and have no key %s', NAME, key)
      end
   end
   evaluating(source, export, source, inputs, Stream.checkName(path, NAME), given)
end
