---Automatic differentiation: ops on tracked tensors are recorded, and `backward` walks the record.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local autocast = require 'torch.autograd.autocast'
local callbacks = require 'torch.autograd.callbacks'
local engine = require 'torch.autograd.engine'
local gradients = require 'torch.internal.gradients'
local handles = require 'torch.internal.handles'
local modes = require 'torch.autograd.modes'
local option = require 'torch.internal.options'

---@class torch
local torch = require 'torch.internal.package'

local C, scope, tensor = TH.C, TH.scope, arguments.tensor

---@class torch.Tensor
local Tensor = handles.Tensor

---Gradients without `grad` fields, functions with gradients of their own, and checks of gradients.
torch.autograd = {
   Function = require 'torch.autograd.Function',
   checkpoint = require 'torch.autograd.checkpoint',
   gradcheck = require 'torch.autograd.gradcheck',
}

---Starts, or with `false` stops, tracking the tensor. `backward` then adds to its field `grad`.
---```lua
---local x = torch.Tensor({ 1, 2 }):requireGrad()
---torch.pow(x, 2):sum():backward()
---print(x.grad) --> {2, 4}
---```
---@param flag? boolean
---@return torch.Tensor self
function Tensor:requireGrad(flag)
   if flag == false then
      gradients.freeze(tensor(self, 'requireGrad'))
   elseif C.TH_requiresGrad(tensor(self, 'requireGrad')) then
      return self
   elseif not TH.isCapturing() then
      gradients.attach(self)
   elseif not engine.recording(true, TH.call, C.TH_wouldTrack, scope, self) then
      TH.call(C.TH_captureLeaf, scope, self)
   end
   return self
end

---Whether the tensor is a tracked one, or was computed from one.
---@return boolean
function Tensor:requiresGrad() return C.TH_requiresGrad(tensor(self, 'requiresGrad')) end

---A view of the same elements that is not tracked.
---@return torch.Tensor
function Tensor:detach() return handles.apply(C.TH_detach, tensor(self, 'detach')) end

---Calls `f(...)` with recording off, and returns its results.
---```lua
---local x = torch.ones(2):requireGrad()
---torch.noGrad(function() x:mul(2) end)
---print(x) --> {2, 2}
---```
---@param f function
---@param ... any
---@return any ...
function torch.noGrad(f, ...) return modes.confine(engine.recording, false, f, ...) end

local AUTOCASTS = { bfloat16 = true, half = true, [false] = true }

---Calls `f(...)` in mixed precision, and returns its results. Products and convolutions of floats
---then compute in a 16-bit type, losses in float, and other ops in the widest type that they are
---given. Weights and their gradients stay floats, and each weight is converted once.
---```lua
---local layer, x = nn.Linear(4, 2):float(), torch.FloatTensor(3, 4):zero()
---print(torch.autocast('bfloat16', layer, x):type()) --> torch.BFloat16Tensor
---```
---@param name 'bfloat16'|'half'|false with false, a part of a model is kept out of an autocast
---@param f function|table anything that can be called
---@param ... any
---@return any ...
function torch.autocast(name, f, ...)
   if not AUTOCASTS[name] then
      TH.raise('autocast: expected "bfloat16", "half" or false, got %s', arguments.describe(name))
   end
   if not arguments.isCallable(f) then
      TH.raise('autocast: expected a function or a module, got %s', arguments.describe(f))
   end
   local state = autocast.current
   if not (state and state.name == name) then state = name and autocast.new(name) or nil end
   return modes.confine(autocast.within, state, f, ...)
end

---Whether this is inside a `torch.autocast` to a 16-bit type.
---@return boolean
function torch.isAutocastEnabled()
   return autocast.current ~= nil and autocast.current.name ~= 'float'
end

---@class torch.HookHandle
---@field id integer
local Handle = {}
Handle.__index = Handle

---Removes the hook. Doing so again does nothing.
function Handle:remove() callbacks.remove(self.id) end

local function register(name, add, x, hook, call)
   if type(hook) ~= 'function' then
      TH.raise('%s: expected a function, got %s', name, arguments.describe(hook))
   end
   local ticket = TH.call(add, scope, tensor(x, name))
   return setmetatable({ id = callbacks.add(ticket, call, x) }, Handle)
end

---Has each backward pass call `hook` with the whole gradient of this tensor, before that is passed
---on or added to `grad`. The hook may return another of the same type and size to take its place.
---@param hook fun(gradient: torch.Tensor): torch.Tensor?
---@return torch.HookHandle
function Tensor:registerHook(hook)
   local function call(request) request:answer(1, (hook(request:gradientOrZeros(1))), 'hook') end
   return register('registerHook', C.TH_addHook, self, hook, call)
end

---Has each backward pass call `hook` with this tensor as soon as its `grad` is complete.
---@param hook fun(x: torch.Tensor)
---@return torch.HookHandle
function Tensor:registerPostAccumulateGradHook(hook)
   local function call() hook(self) end
   return register('registerPostAccumulateGradHook', C.TH_addLateHook, self, hook, call)
end

local function listOf(value)
   local list = torch.isTensor(value) and { value } or value
   arguments.tensorList(list, 'grad')
   return list
end

local BACKWARD_OPTIONS = { retainGraph = true, createGraph = true }

---Adds the gradient of this tensor to the `grad` of every tracked tensor that it was computed from.
---```lua
---local x = torch.Tensor({ 1, 2 }):requireGrad()
---torch.mul(x, 3):backward(torch.Tensor { 1, 10 })
---print(x.grad) --> {3, 30}
---```
---@param gradient? torch.Tensor the gradient of the loss for this tensor, unless it has one element
---@param options? { retainGraph?: boolean, createGraph?: boolean }
---@overload fun(self: torch.Tensor, options: table)
function Tensor:backward(gradient, options)
   if type(gradient) == 'table' then return self:backward(nil, gradient) end
   options = option.known(options, BACKWARD_OPTIONS, 'backward')
   local seeds = { arguments.optionalTensor(gradient, 'backward') }
   engine.run({ tensor(self, 'backward') }, seeds, nil, options)
end

---@class torch.GradOptions
---@field gradOutputs? torch.Tensor|torch.Tensor[] the gradient of the loss for each output
---@field retainGraph? boolean
---@field createGraph? boolean

local GRAD_OPTIONS = { gradOutputs = true, retainGraph = true, createGraph = true }

---The gradients of `outputs` for each of `inputs`. No tensor's `grad` changes.
---@param outputs torch.Tensor|torch.Tensor[]
---@param inputs torch.Tensor|torch.Tensor[]
---@param options? torch.GradOptions
---@return torch.Tensor[]
function torch.autograd.grad(outputs, inputs, options)
   options = option.known(options, GRAD_OPTIONS, 'grad')
   outputs, inputs = listOf(outputs), listOf(inputs)
   local seeds = listOf(options.gradOutputs or {})
   if options.gradOutputs and #seeds ~= #outputs then
      TH.raise('grad: got %d outputs and %d gradOutputs', #outputs, #seeds)
   end
   local list = (TH.isCapturing() and engine.record or engine.run)(outputs, seeds, inputs, options)
   for i = 1, #inputs do
      if not list[i] then TH.raise('grad: the outputs do not depend on input %d', i) end
   end
   return list
end
