---Torch7's passes, derived from a module's `compute`.
---
---Forward, `compute` runs with its ops deferred, which lets the last write straight into
---`module.output` and frees the temporaries at once. For the other passes see `nn.protocol.replay`.
local TH = require 'torch.internal.TH'
local handles = require 'torch.internal.handles'
local nest = require 'nn.internal.nest'
local region = require 'nn.protocol.region'
local replay = require 'nn.protocol.replay'

local C, scope, kindOf, sameType = TH.C, TH.scope, handles.kindOf, region.sameType

local passes = {}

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

-- What compute keeps

---@param module nn.Module|nn.Criterion
local function writeField(module, name, value)
   if not sameType(module[name], value) then module[name] = handles.newLike(value) end
   return region.write(module[name], value)
end

---See `nn.Module.keepForBackward`.
---@param module nn.Module
---@param name string
---@param value torch.Tensor
---@param required? boolean
function passes.keep(module, name, value, required)
   if region.mode == 'forward' and name ~= 'output' then
      writeField(module, name, value)
   elseif region.mode == 'replay' then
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
   if region.mode == 'forward' then
      writeField(module, name, value)
   elseif region.mode == 'tracked' then
      if not sameType(module[name], value) then module[name] = value.new() end
      if TH.capture and not module[name]:isSameSizeAs(value) then
         module[name] = value.new():resizeAs(value):zero()
         C.TH_captureAsState(module[name])
      end
      TH.call(C.TH_assign, scope, module[name], value:detach())
   end
end

---The same for a by-product of the forward pass, which a graph has no need to keep.
---@param module nn.Module
---@param name string
---@param value torch.Tensor
function passes.leave(module, name, value)
   if not TH.capture then return passes.update(module, name, value) end
   TH.capture:lend(module, name, value)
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
   local names = module.parameterNames
   for i = 1, #names do
      local parameter = module[names[i]]
      if kindOf(parameter) == 'tensor' and isTracked(parameter) then return true end
   end
   return false
end

local function leaveTracked(outerMode, ok, ...)
   region.mode = outerMode
   if not ok then error((...), 0) end
   return ...
end

local function computeTracked(module, input, target)
   local outerMode = region.mode
   region.mode = 'tracked'
   return leaveTracked(outerMode, pcall(module.compute, module, input, target))
end

local function forward(module, input)
   local output = region.store(module, module.output, module:compute(input), input)
   region.flush()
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
      if TH.capture then TH.capture:watch(module) end
      passes.dropOutput(module)
      return computeTracked(module, input)
   end
   module.output = region.run('forward', forward, module, input)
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
   local value = criterion:compute(input, target)
   region.flush()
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
   return region.run('forward', loss, criterion, input, target)
end

-- Backward

passes.gradientNames = replay.gradientNames

---See `replay.module`.
---@param module nn.Module
---@param input any
---@param gradOutput any
---@param toInput boolean
---@param scale? number
---@return any gradInput
function passes.backward(module, input, gradOutput, toInput, scale)
   checkInput(module, input)
   return replay.module(module, input, gradOutput, toInput, scale)
end

local function computeWhole(module, input)
   return passes.asFunctions(true, computeTracked, module, input)
end

---Has the parameters that are not tracked require a gradient, and lists them in `borrowed`.
local function replayBorrowing(borrowed, module, input, gradOutput, toInput, parameters)
   for _, parameter in ipairs(parameters) do
      if not C.TH_requiresGrad(parameter) then
         TH.call(C.TH_requireGrad, parameter, nil)
         borrowed[#borrowed + 1] = parameter
      end
   end
   return replay.eagerly(computeWhole, module, input, gradOutput, toInput, parameters)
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
   local ok, gradInput, gradients =
      pcall(replayBorrowing, borrowed, module, input, gradOutput, toInput, parameters)
   for _, parameter in ipairs(borrowed) do
      C.TH_stopGrad(parameter)
   end
   C.TH_setRecording(scope, recording)
   if not ok then error(gradInput, 0) end
   return gradInput, gradients
end

---See `replay.criterion`.
---@param criterion nn.Criterion
---@param input any
---@param target any
---@return any gradInput
function passes.lossGradient(criterion, input, target)
   checkInput(criterion, input)
   return replay.criterion(criterion, input, target)
end

return passes
