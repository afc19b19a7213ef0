local dispatch = require 'nn.protocol.dispatch'
local lending = require 'nn.distributed.lending'
local meshes = require 'torch.distributed.internal.meshes'
local optionKinds = require 'torch.internal.options'
local passes = require 'nn.protocol.passes'

---Data parallelism for a model that is too large for one device. Each rank gives it its own part of
---the batch, and keeps only a piece of each parameter, of its gradient and of the optimizer's
---state.
---
---The parameters become split global tensors, with the first rank's values. They are gathered a
---block at a time, while the block before computes, and a backward pass leaves the mean of the
---ranks' gradients. All ranks must use the same parameters in the same order.
---```lua
---local model = nn.FullyShardedDataParallel(nn.Linear(4, 1):requireGrad())
---model:forward(torch.ones(8, 4)):mean():backward()
---print(tostring(model.module.weight.sbp), model.module.gradBias:fullTensor()) --> split(1) {1}
---```
---@class nn.FullyShardedDataParallel: nn.Decorator
---@field module nn.Module the model, which has been changed in place and can be called by itself
local Sharded, parent = torch.class('nn.FullyShardedDataParallel', 'nn.Decorator', nn.modern)

Sharded.moduleNames, Sharded.isModern, Sharded.takesAllArguments = { 'module' }, true, true

---@class nn.ShardedOptions
---@field mesh? torch.distributed.DeviceMesh the ranks that have different data, by default all. The
---parameters are split along its last dimension, and whole along any other

---Every rank makes it together, around a model of the same structure. So that no rank ever holds
---all of that, its parts may each be wrapped as soon as they are made.
---@param module nn.Module
---@param options? nn.ShardedOptions
function Sharded:__init(module, options)
   parent.__init(self, module)
   local name = torch.type(self)
   local mesh = meshes.read(optionKinds.known(options, { mesh = true }, name).mesh, name)
   lending.replicate(module, mesh, true, name)
end

function Sharded:__index__(key)
   if key == 'module' then return self.modules[1], true end
end

---Calls `f(...)`, for programs that are written for `nn.DistributedDataParallel`. Gradients are
---averaged in every pass here, since no rank has room for whole ones, and their sums are the same.
---@param f function
---@param ... any
---@return any ...
function Sharded.noSync(_, f, ...) return f(...) end

function Sharded:updateOutput(...)
   return passes.publishFirst(self, dispatch.forward(self.modules[1], ...))
end

function Sharded:backward(input, gradOutput, scale)
   passes.checkKept(self)
   self.gradInput = self:rethrowErrors(self.modules[1], 1, 'backward', input, gradOutput, scale)
   return self.gradInput
end

-- A step must go through the gradient fields, as those are what is averaged.
Sharded.accUpdateGradParameters = nn.Module.sharedAccUpdateGradParameters
Sharded.sharedAccUpdateGradParameters = nn.Module.sharedAccUpdateGradParameters
