local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local dispatch = require 'nn.protocol.dispatch'
local meshes = require 'torch.distributed.internal.meshes'
local optionKinds = require 'torch.internal.options'
local passes = require 'nn.protocol.passes'

---Trains one model on all the ranks of a job, each with its own part of the batch. It starts every
---rank from the parameters and buffers of rank 0. After each backward pass, autograd's or Torch7's,
---all have the mean of their gradients, and the buffers of rank 0.
---```lua
---local model = nn.DistributedDataParallel(nn.Linear(4, 1):requireGrad())
---model:forward(torch.ones(8, 4)):mean():backward()
---print(model.module.gradBias) --> {1}
---```
---@class nn.DistributedDataParallel: nn.Decorator
---@field module nn.Module the model. Save this, to load it without the wrapper
---@field package options table
---@field package isLent? boolean
local DistributedDataParallel, parent = torch.class('nn.DistributedDataParallel', 'nn.Decorator')

DistributedDataParallel.moduleNames = { 'module' }
DistributedDataParallel.isModern, DistributedDataParallel.takesAllArguments = true, true

---@class nn.DistributedOptions
---@field mesh? torch.distributed.DeviceMesh the ranks that have different data, if the model is
---laid out along other dimensions of their mesh. Its parameters then become broadcast global
---tensors, and each backward pass averages their gradients by itself
---@field bucketCapMb? number how many MiB of gradients are sent together, 25 by default
---@field broadcastBuffers? boolean true by default
---@field findUnusedParameters? boolean changes nothing: they always count as gradients of zero
---@field gradientAsBucketView? boolean changes nothing: gradients always are

local OPTIONS = {
   mesh = { optionKinds.table },
   bucketCapMb = { optionKinds.amount, 25 },
   broadcastBuffers = { optionKinds.flag, true },
   findUnusedParameters = { optionKinds.flag },
   gradientAsBucketView = { optionKinds.flag },
}

---Kept apart from the modules, so that those can be saved, cloned and converted.
local reducers = setmetatable({}, { __mode = 'k' })

---@return nn.distributed.Reducer? reducer nil if there is no other rank
local function reducerOf(self)
   if torch.distributed.worldSize() == 1 or self.isLent then return nil end
   reducers[self] = reducers[self]
      or require('nn.distributed.Reducer').new(self.modules[1], self.options)
   reducers[self].module = self.modules[1]
   return reducers[self]
end

---Every rank makes it together, around a model of the same structure.
---@param module nn.Module
---@param options? nn.DistributedOptions
function DistributedDataParallel:__init(module, options)
   parent.__init(self, module)
   local name = torch.type(self)
   self.options = optionKinds.resolve(name, OPTIONS, options)
   if self.options.mesh then
      self.isLent, self.options.mesh = true, nil
      require('nn.distributed.lending').replicate(
         module,
         meshes.read(options and options.mesh, name),
         false,
         name
      )
   end
   for _, x in ipairs(not self.isLent and module:parameters() or {}) do
      if x.mesh then TH.raise('%s: a model with global parameters needs the option mesh', name) end
   end
   local reducer = reducerOf(self)
   if not reducer then return end
   require('nn.distributed.replicas').align(module, torch.type(self))
   reducer:layOut(true) -- before a graph takes hold of the gradients
   reducer:watch()
end

function DistributedDataParallel:__index__(key)
   if key == 'module' then return self.modules[1], true end
end

local function resume(reducer, paused, ok, ...)
   reducer.paused = paused
   if not ok then error((...), 0) end
   return ...
end

---Calls `f(...)`, whose backward passes only add to this rank's gradients. The next pass outside
---averages the sums, so that a batch in several parts costs one exchange.
---@param f function
---@param ... any
---@return any ...
function DistributedDataParallel:noSync(f, ...)
   if type(f) ~= 'function' then
      TH.raise('noSync: expected a function, got %s', arguments.describe(f))
   end
   local reducer = reducerOf(self) or {}
   local paused = reducer.paused
   reducer.paused = true
   return resume(reducer, paused, pcall(f, ...))
end

function DistributedDataParallel:updateOutput(...)
   local reducer = reducerOf(self)
   if reducer then passes.eagerly(reducer.watch, reducer) end
   return passes.publishFirst(self, dispatch.forward(self.modules[1], ...))
end

-- Torch7's passes

local function isChain(module)
   return module.backward == nn.Sequential.backward and module.parameters == nn.Container.parameters
end

---`backward` of one module of a container. It goes through chains itself, to tell the reducer of
---each module that is done.
local function backward(reducer, container, i, input, gradOutput, scale)
   local module = dispatch.partThatRan(container, i, container.modules[i])
   if not isChain(module) then
      module.gradInput = container:rethrowErrors(module, i, 'backward', input, gradOutput, scale)
      for _, gradient in pairs(select(2, module:parameters()) or {}) do
         reducer:arrive(gradient)
      end
      return module.gradInput
   end
   passes.checkKept(module)
   for k = #module.modules, 1, -1 do
      local before = k > 1 and dispatch.partThatRan(module, k - 1, module.modules[k - 1]).output
         or input
      gradOutput = backward(reducer, module, k, before, gradOutput, scale)
   end
   module.gradInput = gradOutput
   return gradOutput
end

local function activeReducer(self)
   local reducer = reducerOf(self)
   if reducer and not reducer.paused then return reducer end
end

function DistributedDataParallel:backward(input, gradOutput, scale)
   local reducer = activeReducer(self)
   passes.checkKept(self)
   if not reducer then
      self.gradInput = self:rethrowErrors(self.modules[1], 1, 'backward', input, gradOutput, scale)
      return self.gradInput
   end
   reducer:begin(false)
   local ok, result = pcall(backward, reducer, self, 1, input, gradOutput, scale or 1)
   reducer:finish(ok)
   if not ok then error(result, 0) end
   self.gradInput = result
   return result
end

function DistributedDataParallel:accGradParameters(input, gradOutput, scale)
   parent.accGradParameters(self, input, gradOutput, scale)
   local reducer = activeReducer(self)
   if not reducer then return end
   reducer:begin(false)
   reducer:finish(true)
end

-- A step must go through the gradient fields, as those are what is averaged.
DistributedDataParallel.accUpdateGradParameters = nn.Module.sharedAccUpdateGradParameters
DistributedDataParallel.sharedAccUpdateGradParameters = nn.Module.sharedAccUpdateGradParameters
