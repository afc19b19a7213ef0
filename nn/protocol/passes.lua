---Torch7's passes, derived from a module's `compute`.
---
---Forward, `compute` runs with its ops deferred, which lets the last write straight into
---`module.output` and frees the temporaries at once. For the others see `nn.protocol.derived`.
local TH = require 'torch.internal.TH'
local context = require 'nn.protocol.context'
local derived = require 'nn.protocol.derived'
local engine = require 'torch.autograd.engine'
local generators = require 'torch.internal.generators'
local gradients = require 'torch.internal.gradients'
local handles = require 'torch.internal.handles'
local markers = require 'nn.protocol.markers'
local parts = require 'nn.protocol.parts'
local precision = require 'nn.protocol.precision'
local region = require 'nn.protocol.region'
local rerun = require 'torch.autograd.rerun'
local tracking = require 'nn.protocol.tracking'
local tree = require 'torch.internal.tree'

local C, scope, kindOf, sameType = TH.C, TH.scope, handles.kindOf, region.sameType

local passes = {}

local function isTracked(x) return (C.TH_isTracked(scope, x)) end

---Whether a pass on `value` must give new tensors and overwrite nothing: autograd or a capture
---follows it, or it is a part of a block.
---@param value any
---@return boolean
function passes.isFunctional(value)
   return context.mode == 'functional' or tree.any(value, isTracked)
end

---Whether a functional pass on `value` is followed by neither autograd nor a capture.
---@param value any
---@return boolean
function passes.isUnobserved(value)
   return context.mode == 'functional' and not tree.any(value, isTracked)
end

---Whether a module with `inplace` may overwrite an input that is not tracked.
---@return boolean
function passes.mayOverwrite() return context.mode ~= 'apart' and context.mode ~= 'functional' end

---Whether `compute` runs for Torch7's passes, which keep the input but not the result.
---@return boolean
function passes.isDeferred() return context.mode == 'forward' or context.mode == 'backward' end

---Calls `f(...)`. A graph does so in each run, and tries `rehearse(...)` to learn the shapes.
---@param f function
---@param rehearse? function by default f
---@param ... any
---@return any ...
function passes.inLua(f, rehearse, ...)
   if context.capture then return context.capture:call(f, rehearse, ...) end
   return f(...)
end

---Calls `f(...)` at once, even in a capture.
---@param f function
---@param ... any
---@return any ...
function passes.eagerly(f, ...)
   if context.capture then return context.capture:aside(f, ...) end
   return f(...)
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
   local mode = context.mode
   if mode == 'forward' then
      if name ~= 'output' then writeField(module, name, value) end
   elseif mode ~= 'backward' then
      if required and context.region == 'backward' then
         TH.raise('%s draws random numbers, so only an nn.Block can call it', module.__typename)
      end
      -- What an earlier pass kept must not stand in for this one's.
      if kindOf(module[name]) == 'tensor' and not context.capture then passes.drop(module, name) end
   else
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
   if context.region == 'backward' then return end
   if rerun.isActive() and not context.capture then rerun.beforeWrite(module, name) end
   if context.mode == 'forward' then return writeField(module, name, value) end
   if not sameType(module[name], value) then module[name] = value.new() end
   if context.capture and not module[name]:isSameSizeAs(value) then
      module[name] = value.new():resizeAs(value):zero()
      C.TH_captureAsState(module[name])
   end
   TH.call(C.TH_assign, scope, module[name], value:detach())
end

---Whether `compute` may now write the tensors in these fields by itself, in place of `update`.
---@param module nn.Module
---@param names string[]
---@return boolean
function passes.claimBuffers(module, names)
   if context.mode ~= 'functional' or context.region or context.capture then return false end
   for i = 1, rerun.isActive() and #names or 0 do
      rerun.beforeWrite(module, names[i])
   end
   return true
end

---As `update`, for a by-product of the forward pass, which a graph has no need to keep.
---@param module nn.Module
---@param name string
---@param value torch.Tensor
function passes.leave(module, name, value)
   if context.capture then return context.capture:override(module, name, value) end
   if context.mode == 'functional' and not context.region then
      module[name] = value:detach():clone()
   else
      passes.update(module, name, value)
   end
end

---Sets a field that describes the latest input. It is no setting, so no graph depends on it.
---@param module nn.Module
---@param name string
---@param value any
function passes.note(module, name, value)
   if context.capture then context.capture:ignore(module, name) end
   module[name] = value
end

---Empties a field that a functional call leaves out of date. Its tensor is left as it is.
---@param module nn.Module
---@param name string
function passes.drop(module, name)
   local value = module[name]
   if kindOf(value) ~= 'tensor' then
      module[name] = {}
   elseif value:nElement() > 0 then
      module[name] = value.new()
   end
end

-- Whether Torch7's backward can follow the last forward pass

---The modules whose last forward pass kept no outputs.
local ranFunctionally = setmetatable({}, { __mode = 'k' })

---Those in whose last forward pass a hook changed one.
local replaced = setmetatable({}, { __mode = 'k' })

---Whether what runs now is to be undone, so that the pass before it stays the last.
---@return boolean
function passes.isUndone() return context.capture ~= nil or rerun.isRepeating() end

---Ends a forward pass that a class writes itself: `output` becomes the module's, unless the pass is
---functional.
---@param module nn.Module
---@param output any
---@return any output
function passes.publish(module, output)
   if passes.isFunctional(output) then
      if not passes.isUndone() then ranFunctionally[module] = true end
      passes.drop(module, 'output')
   else
      if ranFunctionally[module] then ranFunctionally[module] = nil end -- A nil would take a slot.
      module.output = output
   end
   return output
end

---The same for the first of several results, which are all passed on.
---@param module nn.Module
---@param output any
---@param ... any
---@return any ...
function passes.publishFirst(module, output, ...) return passes.publish(module, output), ... end

---@param module nn.Module one whose output a hook has changed
function passes.noteReplaced(module)
   replaced[module], replaced[context.caller or module] = true, true
end

---@param module nn.Module
---@return boolean
function passes.isReplaced(module) return replaced[module] or false end

---@param module nn.Module one that is about to run
function passes.forgetReplaced(module)
   if replaced[module] and not passes.isUndone() then replaced[module] = nil end
end

---Refuses a backward pass that would leave out what a hook did.
---@param module nn.Module
function passes.checkUnreplaced(module)
   if not replaced[module] then return end
   TH.raise(
      '%s: a forward hook has changed an output, which only autograd can differentiate; '
         .. 'call requireGrad, and backward on the loss',
      torch.type(module)
   )
end

---Refuses a backward pass that needs the outputs of a module's parts, if they were not kept.
---@param module nn.Module
function passes.checkKept(module)
   passes.checkUnreplaced(module)
   if not ranFunctionally[module] then return end
   TH.raise(
      '%s: the forward pass was tracked, so call backward on the loss, '
         .. 'or run forward under torch.noGrad',
      torch.type(module)
   )
end

-- Forward

local function checkInput(module, input)
   local expected = module.inputKind
   if expected ~= 'any' and kindOf(input) ~= expected then
      TH.raise(
         '%s: expected a %s as input, got %s',
         module.__typename,
         expected,
         tree.describe(input)
      )
   end
end

---Refuses an input that is not of the module's `inputKind`.
---@type fun(module: nn.Module, input: any)
passes.checkInput = checkInput

local function forward(module, input, inPlace)
   local output = region.store(module, module.output, module:compute(input), input, inPlace)
   region.flush()
   return output
end

local function ownMemory(x, input)
   return tree.any(input, handles.sharesStorage, x) and x:clone() or x
end

---As in Torch7's passes, only a view's result shares the memory of its input, unless the caller has
---given that up, as it can to a class with the field `takesSpareInput`.
local function computeFunctionally(module, input)
   local output = module:compute(input)
   if module.isView or module.takesSpareInput then return output end
   return tree.map(output, ownMemory, input)
end

---Computes `module.output` and returns it. In a functional call the result is a new tensor and the
---module holds none, so that backward can free it.
---@param module nn.Module
---@param input any
---@return any
function passes.forward(module, input)
   checkInput(module, input)
   if markers.isForeign(module.compute) then parts.checkHoldsNone(module) end
   if context.mode == 'functional' then
      if context.capture then context.capture:watch(module) end
      passes.drop(module, 'output')
      return computeFunctionally(module, input)
   elseif tree.any(input, isTracked) or tracking.hasOwnTracked(module) then
      return context.within('functional', nil, passes.forward, module, input)
   end
   precision.note(module)
   local inPlace = module.inplace and context.mode ~= 'apart'
   module.output = region.run('forward', forward, module, input, inPlace)
   return module.output
end

local function loss(criterion, input, target)
   local value = precision.loss(criterion, input, target)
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
   if passes.isFunctional(input) or passes.isFunctional(target) then
      return context.within('functional', nil, precision.loss, criterion, input, target)
   end
   return region.run('forward', loss, criterion, input, target)
end

---Sets a criterion's `output` to a loss, which may be a scalar tensor, and passes that on.
---@generic T
---@param criterion nn.Criterion
---@param value T
---@return T
function passes.report(criterion, value)
   if not torch.isTensor(value) then
      criterion.output = value
   elseif not context.capture then
      criterion.output = (value --[[@as any]]):item()
   end
   return value
end

-- Backward

---Calls a backward pass that may be a program's. Autograd must not follow its use of the weights.
---@param pass function
---@param ... any
---@return any ...
function passes.offTape(pass, ...)
   engine.torch7Passes = engine.torch7Passes + 1
   if gradients.inUse then return engine.recording(false, precision.passBack, pass, ...) end
   return precision.passBack(pass, ...)
end

passes.gradientNames = derived.gradientNames

---Gives a module a parameter whose gradient takes no memory until something is added to it.
---@param module nn.Module
---@param name string
---@param values torch.Tensor
function passes.setParameter(module, name, values)
   local own = handles.header(values)
   local gradient = own.storage == nil and handles.newLike(values)
      or handles.apply(TH.C.TH_empty, own.dtype, own.device, own.shape)
   TH.call(TH.C.TH_zeroGradient, TH.scope, gradient)
   module[name], module[passes.gradientNames[name]] = values, gradient
end

local function checkNoDraws(module, random, ok, ...)
   generators.stopWatching()
   if not ok then error((...), 0) end
   if not generators.haveMoved(random) then return ... end
   generators.restore(random)
   TH.raise(
      '%s: its compute draws other random numbers in backward; derive it from nn.Block, or pass '
         .. 'the draw through keepForBackward',
      module.__typename
   )
end

---Calls `pass(module, ...)`, which runs `compute` again. A program's own must not draw anew.
local function withoutDraws(pass, module, ...)
   if not markers.isForeign(module.compute) then return pass(module, ...) end
   return checkNoDraws(module, generators.watch(), pcall(pass, module, ...))
end

local function derive(...) return withoutDraws(derived.module, ...) end

---See `derived.module`.
---@param module nn.Module
---@param input any
---@param gradOutput any
---@param toInput boolean
---@param scale? number
---@return any gradInput
function passes.backward(module, input, gradOutput, toInput, scale)
   checkInput(module, input)
   passes.checkUnreplaced(module)
   engine.torch7Passes = engine.torch7Passes + 1
   return precision.asBefore(derive, module, input, gradOutput, toInput, scale)
end

---See `derived.criterion`.
---@param criterion nn.Criterion
---@param input any
---@param target any
---@return any gradInput
function passes.lossGradient(criterion, input, target)
   checkInput(criterion, input)
   return withoutDraws(derived.criterion, criterion, input, target)
end

return passes
