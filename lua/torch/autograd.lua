---Automatic differentiation: ops on tracked tensors are recorded, and `backward` walks the record.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local ffi = require 'ffi'
local gradients = require 'torch.internal.gradients'
local handles = require 'torch.internal.handles'

---@class torch
local torch = require 'torch.internal.package'

local C, scope, tensor = TH.C, TH.scope, arguments.tensor

---@class torch.Tensor
local Tensor = handles.Tensor

torch.autograd = {}

---Starts, or with `false` stops, tracking the tensor. `backward` then adds to its field `grad`.
---@param flag? boolean
---@return torch.Tensor self
function Tensor:requireGrad(flag)
   if flag == false then
      TH.check(C.TH_stopGrad(tensor(self, 'requireGrad')))
   elseif not C.TH_requiresGrad(tensor(self, 'requireGrad')) then
      gradients.attach(self)
   end
   return self
end

---Whether the tensor is a tracked one, or was computed from one.
---@return boolean
function Tensor:requiresGrad() return C.TH_requiresGrad(tensor(self, 'requiresGrad')) end

---A view of the same elements that is not tracked.
---@return torch.Tensor
function Tensor:detach() return handles.apply(C.TH_detach, tensor(self, 'detach')) end

local function restoreRecording(recording, ok, ...)
   C.TH_setRecording(scope, recording)
   if not ok then error((...), 0) end
   return ...
end

---Calls `f(...)` with recording off, and returns its results.
---@param f function
---@param ... any
---@return any ...
function torch.noGrad(f, ...)
   return restoreRecording(C.TH_setRecording(scope, false), pcall(f, ...))
end

---@return integer
local function flagsOf(options)
   return (options.retainGraph and C.TH_RETAIN_GRAPH or 0)
      + (options.createGraph and C.TH_CREATE_GRAPH or 0)
end

local function listOf(value) return torch.isTensor(value) and { value } or value end

local BACKWARD_OPTIONS = { retainGraph = true, createGraph = true }

---Adds the gradient of this tensor to the `grad` of every tracked tensor that it was computed from.
---@param gradient? torch.Tensor the gradient of the loss for this tensor, unless it has one element
---@param options? { retainGraph?: boolean, createGraph?: boolean }
---@overload fun(self: torch.Tensor, options: table)
function Tensor:backward(gradient, options)
   if type(gradient) == 'table' then return self:backward(nil, gradient) end
   local flags = flagsOf(arguments.options(options, BACKWARD_OPTIONS, 'backward'))
   local pair = ffi.new('THTensor *[2]')
   pair[0], pair[1] = tensor(self, 'backward'), arguments.optionalTensor(gradient, 'backward')
   -- No second try when memory runs out: some gradients would be added twice.
   TH.check(C.TH_backward(scope, 1, pair, pair + 1, flags))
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
   options = arguments.options(options, GRAD_OPTIONS, 'grad')
   local from, count = arguments.tensorList(listOf(outputs), 'grad')
   local to, inputCount = arguments.tensorList(listOf(inputs), 'grad')
   local seeds, seedCount = ffi.new('THTensor *[?]', count), count
   if options.gradOutputs then
      seeds, seedCount = arguments.tensorList(listOf(options.gradOutputs), 'grad')
   end
   if seedCount ~= count then
      TH.raise('grad: got %d outputs and %d gradOutputs', count, seedCount)
   end
   local found, list = ffi.new('THTensor *[?]', inputCount), {}
   TH.check(C.TH_gradients(scope, count, from, seeds, inputCount, to, found, flagsOf(options)))
   TH.call(function()
      for i = 1, inputCount do
         list[i] = handles.adopt(found[i - 1])
      end
   end)
   for i = 1, inputCount do
      if not list[i] then TH.raise('grad: the outputs do not depend on input %d', i) end
   end
   return list
end
