---Torch7's passes, derived from a module's `compute`.
---
---Both run `compute` in a region, where TH defers ops until their values are read (TH/scope.h).
---
---Forward, that lets the last op write straight into `module.output`, and frees the temporaries at
---once.
---
---Backward, `compute` is replayed on tracked aliases of the input and the parameters, and the tape
---gives the gradients. Only what a derivative reads is ever computed, and what the forward pass
---kept stands in for that: replaying a convolution convolves nothing.
local TH = require 'torch.internal.TH'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'
local nest = require 'nn.internal.nest'

local C, scope, kindOf, header = TH.C, TH.scope, handles.kindOf, handles.header

local passes = {}

---The pass in progress: 'forward', 'replay', or 'tracked' when autograd records a call.
local mode = 'tracked'

---What the forward passes in progress will write when their `compute` returns: tensor, value,
---tensor...
local writes = {}

local function leaveRegion(region, outerMode, recording, written, ok, ...)
   C.TH_closeRegion(scope, region)
   C.TH_setRecording(scope, recording)
   mode = outerMode
   for i = #writes, written + 1, -1 do
      writes[i] = nil
   end
   if not ok then error((...), 0) end
   return ...
end

---@param newMode 'forward'|'replay'
local function inRegion(newMode, work, ...)
   local outerMode, recording = mode, C.TH_setRecording(scope, newMode == 'replay')
   mode = newMode
   return leaveRegion(C.TH_openRegion(scope), outerMode, recording, #writes, pcall(work, ...))
end

local function isTracked(x) return C.TH_isTracked(scope, x) end

---Whether modules are being called as functions, from the `compute` of an nn.Block.
local asFunctions = false

---Whether autograd follows any tensor in `value`, or modules are to act as if it did.
---@param value any
---@return boolean
function passes.isTracked(value) return asFunctions or nest.any(value, isTracked) end

local function leaveFunctions(outer, ok, ...)
   asFunctions = outer
   if not ok then error((...), 0) end
   return ...
end

---Calls `work(...)`. Meanwhile, if `flag`, modules treat every call as a tracked one: they return
---new tensors and overwrite nothing, so that one module can be called several times.
---@param flag boolean
---@param work function
---@return any ...
function passes.asFunctions(flag, work, ...)
   local outer = asFunctions
   asFunctions = flag
   return leaveFunctions(outer, pcall(work, ...))
end

-- Writing results

local function sharesStorage(x, other)
   local storage = header(x).storage
   return storage ~= nil and storage == header(other).storage
end

local function sameType(buffer, value)
   return kindOf(buffer) == 'tensor' and getmetatable(buffer) == getmetatable(value)
end

local function write(buffer, value)
   writes[#writes + 1] = buffer
   writes[#writes + 1] = value
   return buffer
end

local function flush(first)
   for i = first, #writes, 2 do
      C.TH_route(scope, writes[i], writes[i + 1])
   end
   for i = first, #writes, 2 do
      C.TH_assign(scope, writes[i], writes[i + 1])
   end
end

---Arranges for `buffer`, a module's output or gradInput, to get `value`, which was computed from
---`source`. Returns the buffer, or a new one if it will not do.
local function store(module, buffer, value, source)
   local kind = kindOf(value)
   if kind == 'table' then
      local stored = torch.type(buffer) == 'table' and buffer ~= source and buffer or {}
      for key in pairs(stored) do
         if value[key] == nil then stored[key] = nil end
      end
      for key, item in pairs(value) do
         stored[key] = store(module, stored[key], item, source)
      end
      return stored
   end
   if kind ~= 'tensor' then return value end
   if not sameType(buffer, value) or buffer == source then
      buffer = handles.newTensor(header(value).dtype)
   end
   if module.isView and not C.TH_isTemporary(value) then return buffer:set(value) end
   if
      module.inplace
      and sameType(source, value)
      and source:isSameSizeAs(value)
      and not C.TH_mayRepeat(source)
   then
      write(source, value)
      return buffer:set(source)
   end
   -- A buffer that views other memory, from an earlier call or from a file, must not be written
   -- through.
   if module.isView or module.inplace or nest.any(source, sharesStorage, buffer) then
      buffer:set()
   end
   return write(buffer, value)
end

---@param module nn.Module|nn.Criterion
local function writeField(module, name, value)
   if not sameType(module[name], value) then
      module[name] = handles.newTensor(header(value).dtype)
   end
   return write(module[name], value)
end

---See `nn.Module.keepForBackward`.
---@param module nn.Module
---@param name string
---@param value torch.Tensor
---@param required? boolean
function passes.keep(module, name, value, required)
   if mode == 'forward' and name ~= 'output' then
      writeField(module, name, value)
   elseif mode == 'replay' then
      local supplied = kindOf(module[name]) == 'tensor' and C.TH_supply(value, module[name])
      if required and not supplied and value:nElement() > 0 then
         TH.raise(
            '%s: backward needs a forward pass on an input of this size first',
            module.__typename
         )
      end
   end
end

---See `nn.Module.updateBuffer`.
---@param module nn.Module
---@param name string
---@param value torch.Tensor
function passes.update(module, name, value)
   if mode == 'forward' then
      writeField(module, name, value)
   elseif mode == 'tracked' then
      if not sameType(module[name], value) then module[name] = value.new() end
      TH.call(C.TH_assign, scope, module[name], value:detach())
   end
end

-- Forward

local function checkInput(module, input)
   local expected = module.inputKind
   if expected ~= 'any' and kindOf(input) ~= expected then
      TH.raise(
         '%s: expected a %s as input, got %s',
         module.__typename,
         expected,
         nest.describe(input)
      )
   end
end

---Refuses an input that is not of the module's `inputKind`.
---@type fun(module: nn.Module, input: any)
passes.checkInput = checkInput

local function hasTrackedParameter(module)
   for _, name in ipairs(module.parameterNames) do
      local parameter = module[name]
      if kindOf(parameter) == 'tensor' and isTracked(parameter) then return true end
   end
   return false
end

local function leaveTracked(outerMode, ok, ...)
   mode = outerMode
   if not ok then error((...), 0) end
   return ...
end

local function computeTracked(module, input, target)
   local outerMode = mode
   mode = 'tracked'
   return leaveTracked(outerMode, pcall(module.compute, module, input, target))
end

local function forward(module, input)
   local first = #writes + 1
   local output = store(module, module.output, module:compute(input), input)
   TH.call(flush, first)
   return output
end

---Computes `module.output` and returns it. If autograd follows the call, the result is a new tensor
---and the module holds none, so that backward can free it.
---@param module nn.Module
---@param input any
---@return any
function passes.forward(module, input)
   checkInput(module, input)
   if passes.isTracked(input) or hasTrackedParameter(module) then
      passes.dropOutput(module)
      return computeTracked(module, input)
   end
   module.output = inRegion('forward', forward, module, input)
   return module.output
end

---Empties `module.output`, which a tracked call leaves out of date.
---@param module nn.Module
function passes.dropOutput(module)
   local output = module.output
   if kindOf(output) ~= 'tensor' then
      module.output = {}
   elseif output:nElement() > 0 then
      module.output = output.new()
   end
end

local function loss(criterion, input, target)
   local first = #writes + 1
   local value = criterion:compute(input, target)
   TH.call(flush, first)
   return value:item()
end

---A criterion's loss: a number, or a scalar tensor if autograd follows the call.
---@param criterion nn.Criterion
---@param input any
---@param target any
---@return number|torch.Tensor
function passes.loss(criterion, input, target)
   checkInput(criterion, input)
   if passes.isTracked(input) or passes.isTracked(target) then
      return computeTracked(criterion, input, target)
   end
   return inRegion('forward', loss, criterion, input, target)
end

-- Backward

---The name of the field that holds the gradient of a parameter: `gradWeight` for `weight`.
---@type table<string, string>
passes.gradientNames = setmetatable({}, {
   __index = function(names, name)
      names[name] = 'grad' .. name:sub(1, 1):upper() .. name:sub(2)
      return names[name]
   end,
})

local function detached(x) return C.TH_requiresGrad(x) and x:detach() or x end

---An alias of x that is a new leaf of the tape, and is added to `leaves`.
local function watched(x, leaves)
   if header(x).dtype < C.TH_FLOAT then return x end
   local leaf = x:detach()
   C.TH_requireGrad(leaf, nil)
   leaves[#leaves + 1] = leaf
   return leaf
end

---Lists the tracked tensors of `output`, each followed by its gradient.
local function pairUp(module, output, gradOutput, list)
   local kind = kindOf(output)
   if kind == 'table' and kindOf(gradOutput) == 'table' then
      for key, item in pairs(output) do
         if gradOutput[key] ~= nil then pairUp(module, item, gradOutput[key], list) end
      end
   elseif
      kind == 'table'
      or kind == 'tensor'
         and gradOutput ~= true
         and not (sameType(gradOutput, output) and gradOutput:nElement() == output:nElement())
   then
      TH.raise(
         '%s: the output is %s, so gradOutput cannot be %s',
         module.__typename,
         nest.describe(output),
         nest.describe(gradOutput)
      )
   elseif kind == 'tensor' and isTracked(output) then
      list[#list + 1] = output
      list[#list + 1] = gradOutput ~= true and gradOutput
   end
   return list
end

local room, pointers = 0, nil

---For `TH.call`: maps each of the leaves to its gradient, if it has one.
local function differentiate(seeds, leaves)
   local outputs, count, gradients = #seeds / 2, #leaves, {}
   if room < #seeds + 2 * count then
      room = 2 * (#seeds + count)
      pointers = ffi.new('THTensor *[?]', room) --[[@as any]]
   end
   local seedsAt, leavesAt, found = pointers + outputs, pointers + #seeds, pointers + #seeds + count
   for i = 1, outputs do
      pointers[i - 1], seedsAt[i - 1] = seeds[2 * i - 1], seeds[2 * i] or nil
   end
   for i = 1, count do
      leavesAt[i - 1] = leaves[i]
   end
   if not C.TH_gradients(scope, outputs, pointers, seedsAt, count, leavesAt, found, 0) then
      return nil
   end
   for i = 1, count do
      gradients[leaves[i]] = handles.adopt(found[i - 1])
   end
   return gradients
end

local function gradientOf(leaf, gradients)
   return gradients[leaf] or handles.apply(C.TH_zeros, leaf, header(leaf).shape)
end

---The module as `compute` sees it in a replay: with other parameters, and unchanged by what it
---sets.
local function standIn(module, leaves, scale)
   local fields = {}
   for _, name in ipairs(module.parameterNames) do
      local parameter = module[name]
      if kindOf(parameter) == 'tensor' then
         fields[name] = scale and module[passes.gradientNames[name]] and watched(parameter, leaves)
            or detached(parameter)
      end
   end
   return setmetatable(fields, { __index = module })
end

local function replay(module, input, target, gradOutput, toInput, scale)
   local leaves, first = {}, #writes + 1
   local alias = nest.map(input, toInput and watched or detached, leaves)
   local copy = standIn(module, leaves, scale)
   if #leaves == 0 and not toInput then return nil end
   local seeds = pairUp(module, module.compute(copy, alias, target), gradOutput, {})
   C.TH_setRecording(scope, false)
   local gradients = TH.call(differentiate, seeds, leaves)
   local gradInput = toInput
      and store(module, module.gradInput, nest.map(alias, gradientOf, gradients), gradOutput)
   TH.call(flush, first)
   for _, name in ipairs(module.parameterNames) do
      local gradient = gradients[rawget(copy, name) or copy]
      local total = gradient and module[passes.gradientNames[name]]
      if kindOf(total) == 'tensor' then total:add(scale, gradient) end
   end
   return gradInput
end

---Differentiates `compute` at `input` and the present parameters.
---@param module nn.Module
---@param input any
---@param gradOutput any
---@param toInput boolean whether to compute `module.gradInput`, unless a program has set that to
---nil
---@param scale? number if given, the parameters' gradients times this are added to their fields
---@return any gradInput
function passes.backward(module, input, gradOutput, toInput, scale)
   checkInput(module, input)
   if gradOutput == true then gradOutput = nil end
   toInput = toInput and module.gradInput ~= nil
   local gradInput = (toInput or scale)
      and inRegion('replay', replay, module, input, nil, gradOutput, toInput, scale)
   if toInput then module.gradInput = gradInput end
   return module.gradInput
end

local function replayWhole(module, input, gradOutput, toInput, leaves)
   local alias = nest.map(input, toInput and watched or detached, leaves)
   local seeds =
      pairUp(module, passes.asFunctions(true, computeTracked, module, alias), gradOutput, {})
   C.TH_setRecording(scope, false)
   local gradients = TH.call(differentiate, seeds, leaves)
   return toInput and nest.map(alias, gradientOf, gradients), gradients
end

---Differentiates a `compute` that calls other modules, by running all of it again on the tape.
---@param module nn.Module
---@param input any
---@param gradOutput any
---@param toInput boolean
---@param parameters torch.Tensor[] those whose gradients are wanted, each once
---@return any gradInput
---@return table<torch.Tensor, torch.Tensor> gradients by parameter
function passes.recompute(module, input, gradOutput, toInput, parameters)
   if gradOutput == true then gradOutput = nil end
   local borrowed, recording = {}, C.TH_setRecording(scope, true)
   for _, parameter in ipairs(parameters) do
      if not C.TH_requiresGrad(parameter) then
         C.TH_requireGrad(parameter, nil)
         borrowed[#borrowed + 1] = parameter
      end
   end
   local leaves = table.move(parameters, 1, #parameters, 1, {})
   local ok, gradInput, gradients = pcall(replayWhole, module, input, gradOutput, toInput, leaves)
   for _, parameter in ipairs(borrowed) do
      C.TH_stopGrad(parameter)
   end
   C.TH_setRecording(scope, recording)
   if not ok then error(gradInput, 0) end
   return gradInput, gradients
end

---Differentiates a criterion's `compute`, into its `gradInput`.
---@param criterion nn.Criterion
---@param input any
---@param target any
---@return any gradInput
function passes.lossGradient(criterion, input, target)
   checkInput(criterion, input)
   criterion.gradInput =
      inRegion('replay', replay, criterion, input, nest.map(target, detached), true, true)
   return criterion.gradInput
end

return passes
