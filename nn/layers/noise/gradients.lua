---Layers that pass their input on as it is, and change only its gradient.
local arguments = require 'torch.internal.arguments'
local buffers = require 'nn.protocol.buffers'
local narrow = require 'nn.layers.internal.narrow'
local ops = require 'nn.internal.ops'
local passes = require 'nn.protocol.passes'
local tree = require 'torch.internal.tree'

---Multiplies the gradient by -lambda.
---@class nn.GradientReversal: nn.Module
local GradientReversal, parent = torch.class('nn.GradientReversal', 'nn.Module')

GradientReversal.__version = 2 -- Torch7 resets `lambda` in earlier ones

---@param lambda? number 1 by default
function GradientReversal:__init(lambda)
   parent.__init(self)
   self:setLambda(lambda or 1)
end

---Sets the factor of the reversed gradient.
---@param lambda number
function GradientReversal:setLambda(lambda)
   self.lambda = arguments.number(lambda, 'nn.GradientReversal')
end

function GradientReversal:compute(input) return ops.scaleGradient(input, -(self.lambda or 1)) end

---Makes the gradient zero, for a tensor or for a table of them.
---@class nn.ZeroGrad: nn.Module
local ZeroGrad = torch.class('nn.ZeroGrad', 'nn.Module')

ZeroGrad.inputKind, ZeroGrad.isView = 'any', true

local function blocked(x) return passes.isFunctional(x) and ops.scaleGradient(x, 0) or x end

local function detached(x) return x:detach() end

function ZeroGrad:compute(input) return tree.map(input, blocked) end

function ZeroGrad:updateGradInput(input)
   if not self.gradInput then return nil end
   self.gradInput = buffers.zeros(self.gradInput, tree.map(input, detached))
   return self.gradInput
end

---Adds the gradient of a penalty on the L1 norm of the input.
---@class nn.L1Penalty: nn.Module
---@field loss number the penalty in the last forward pass
local L1Penalty = torch.class('nn.L1Penalty', 'nn.Module')

---@param weight number
---@param average? boolean whether to divide the penalty by the number of elements
---@param provideOutput? boolean whether to pass `gradOutput` on as well, true by default
function L1Penalty:__init(weight, average, provideOutput)
   parent.__init(self)
   self.l1weight = arguments.number(weight, 'nn.L1Penalty')
   self.sizeAverage, self.provideOutput = average or false, provideOutput ~= false
end

local function weightOf(self, input)
   return self.l1weight / (self.sizeAverage and input:nElement() or 1)
end

function L1Penalty:updateOutput(input)
   local values = arguments.tensor(input, 'nn.L1Penalty'):detach()
   self.loss = weightOf(self, input) * values:norm(1)
   if not passes.isFunctional(input) then
      self.output = input
      return input
   end
   passes.drop(self, 'output')
   local output = ops.addGradient(input, torch.sign(values):mul(weightOf(self, input)))
   return self.provideOutput == false and ops.scaleGradient(output, 0) or output
end

function L1Penalty:updateGradInput(input, gradOutput)
   if not self.gradInput then return nil end
   input = arguments.tensor(input, 'nn.L1Penalty'):detach()
   self.gradInput = narrow.like(self.gradInput, input):sign(input):mul(weightOf(self, input))
   if self.provideOutput == false then return self.gradInput end
   return self.gradInput:add(
      narrow.like(arguments.tensor(gradOutput, 'nn.L1Penalty'):detach(), input)
   )
end
