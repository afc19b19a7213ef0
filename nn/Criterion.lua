local copies = require 'nn.protocol.copies'
local dispatch = require 'nn.protocol.dispatch'
local markers = require 'nn.protocol.markers'
local passes = require 'nn.protocol.passes'
local precision = require 'nn.protocol.precision'
local tree = require 'torch.internal.tree'

---A loss: a function of an input and a target whose value is one number.
---
---A subclass either defines `compute`, which returns a tensor of one element, or writes
---`updateOutput` and `updateGradInput` itself.
---@class nn.Criterion
---@field output number the last loss
---@field gradInput any the result of the last backward pass
---@field compute? fun(self: nn.Criterion, input: any, target: any): torch.Tensor the loss,
---made of ops
---@field [string] any
local Criterion = torch.class('nn.Criterion')

---A criterion has no parameters.
---@type string[]
Criterion.parameterNames = {}

---What `compute` takes as its input.
---@type 'tensor'|'table'|'any'
Criterion.inputKind = 'tensor'

Criterion.hasNoSettings = true

function Criterion:__init()
   self.gradInput = torch.Tensor()
   self.output = 0
end

---Computes `output`. Call `forward` rather than this, and override this rather than `forward`.
---@param input any
---@param target any
---@return any loss
function Criterion:updateOutput(input, target)
   if not markers.claimCompute(self) then return self.output end
   return passes.report(self, passes.loss(self, input, target))
end

---Computes `gradInput`, the gradient of the loss for `input`.
---@param input any
---@param target any
---@return any gradInput
function Criterion:updateGradInput(input, target)
   if not markers.isDerived(self) then return self.gradInput end
   return passes.lossGradient(self, input, target)
end

---The loss of an input against a target.
---@param input any
---@param target any
---@return any loss a number; or, if the input is tracked, a scalar tensor to call `backward` on
function Criterion:forward(input, target, ...) return dispatch.loss(self, input, target, ...) end

---The gradient of the loss for the input.
---@param input any
---@param target any
---@return any gradInput
function Criterion:backward(input, target)
   return precision.passBack(self.updateGradInput, self, input, target)
end

local function clone(x) return x:clone() end

---Calling a criterion runs both passes, or only `forward` where that gives a tensor.
---@param input any
---@param target any
---@return any loss
---@return any gradInput
function Criterion:__call__(input, target, ...)
   local loss = self:forward(input, target, ...)
   if passes.isFunctional(loss) then return loss end
   return loss, tree.map(self:backward(input, target), clone)
end

---A deep copy.
---@return nn.Criterion
function Criterion:clone() return copies.clone(self) end

---Converts every tensor in the criterion.
---@param name string such as 'torch.FloatTensor'
---@param cache? table
---@return nn.Criterion self
function Criterion:type(name, cache)
   cache = cache or {}
   for key, value in pairs(self) do
      self[key] = nn.utils.recursiveType(value, name, cache)
   end
   return self
end

Criterion.float, Criterion.double, Criterion.cuda =
   nn.Module.float, nn.Module.double, nn.Module.cuda
Criterion.half, Criterion.bfloat16 = nn.Module.half, nn.Module.bfloat16
