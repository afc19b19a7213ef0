local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local features = require 'nn.layers.internal.features'
local initial = require 'nn.layers.internal.initial'
local narrow = require 'nn.layers.internal.narrow'
local ops = require 'nn.internal.ops'

require 'nn.layers.linear.Linear'

---A linear layer that learns the direction and the length of each row of its weight separately.
---@class nn.LinearWeightNorm: nn.Linear
---@field v torch.Tensor the directions, outputSize x inputSize
---@field g torch.Tensor the lengths, outputSize x 1
---@field weight torch.Tensor no parameter: g * v / |v| as of the last forward pass
local LinearWeightNorm, parent = torch.class('nn.LinearWeightNorm', 'nn.Linear')

LinearWeightNorm.parameterNames = { 'v', 'g', 'bias' }

local EPS = 1e-16

---@param inputSize integer
---@param outputSize integer
---@param bias? boolean true by default
---@param eps? number the least length of a row, 1e-16 by default
function LinearWeightNorm:__init(inputSize, outputSize, bias, eps)
   nn.Module.__init(self)
   self.inputSize, self.outputSize = features.size(self, inputSize), features.size(self, outputSize)
   self.eps = eps or EPS
   self:addParameter('v', torch.Tensor(self.outputSize, self.inputSize))
   self:addParameter('g', torch.Tensor(self.outputSize, 1))
   if bias ~= false then self:addParameter('bias', torch.Tensor(self.outputSize)) end
   self.weight = torch.Tensor()
   self.norm, self.scale = torch.Tensor(), torch.Tensor() -- Torch7 expects them in a file
   self:reset()
end

local function rowLengths(module, matrix)
   return ops.clamp(matrix:norm(2, 2), module.eps or EPS, math.huge)
end

local function weightOf(module)
   local v, g = narrow.widened(module.v), narrow.widened(module.g)
   return narrow.like(ops.mul(v, ops.div(g, rowLengths(module, v))), module.v)
end

---@param deviation? number
---@return nn.LinearWeightNorm self
function LinearWeightNorm:reset(deviation)
   self.weight:resize(self.v:size())
   initial.uniform(self, self.inputSize, deviation)
   return self:initFromWeight()
end

---Sets the parameters so that they stand for this weight.
---@param weight? torch.Tensor by default the field of that name
---@return nn.LinearWeightNorm self
function LinearWeightNorm:initFromWeight(weight)
   local v =
      self.v:detach():copy(arguments.tensor(weight or self.weight, 'initFromWeight'):detach())
   self.g:detach():copy(rowLengths(self, v))
   return self
end

---Brings the field `weight` up to date with the parameters.
function LinearWeightNorm:updateWeightMatrix()
   self.weight:resize(self.v:size()):copy(torch.noGrad(weightOf, self))
end

function LinearWeightNorm:evaluate()
   self:updateWeightMatrix()
   parent.evaluate(self)
end

---A layer that computes the same as `linear`.
---@param linear nn.Linear
---@return nn.LinearWeightNorm
function LinearWeightNorm.fromLinear(linear)
   if not torch.isTypeOf(linear, 'nn.Linear') then
      TH.raise('fromLinear: expected an nn.Linear, got %s', arguments.describe(linear))
   end
   local weight, bias = linear.weight, linear.bias
   local module = nn.LinearWeightNorm(weight:size(2), weight:size(1), bias ~= nil)
   module:type(weight:type()):initFromWeight(weight):updateWeightMatrix()
   if bias then module.bias:copy(bias:detach()) end
   return module
end

---A plain linear layer that computes the same as this one.
---@return nn.Linear
function LinearWeightNorm:toLinear()
   self:updateWeightMatrix()
   local linear = nn.Linear(self.inputSize, self.outputSize, self.bias ~= nil):type(self.v:type())
   linear.weight:copy(self.weight)
   if self.bias then linear.bias:copy(self.bias:detach()) end
   return linear
end

function LinearWeightNorm:compute(input)
   local weight = weightOf(self)
   self:updateBuffer('weight', weight)
   return ops.linear(input, weight, self.bias or false)
end

function LinearWeightNorm:__tostring__()
   return ('%s(%d -> %d)%s'):format(
      torch.type(self),
      self.inputSize,
      self.outputSize,
      self.bias and '' or ' without bias'
   )
end
