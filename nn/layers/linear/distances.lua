---Layers that compare their input with learned centres.
local features = require 'nn.layers.internal.features'
local initial = require 'nn.layers.internal.initial'
local narrow = require 'nn.layers.internal.narrow'
local ops = require 'nn.internal.ops'
local passes = require 'nn.protocol.passes'

---The lengths of the vectors along `dim`, which stays with size 1.
local function lengths(x, dim) return x:norm(2, dim) end

---The input less each centre, as (batch x) inputSize x outputSize.
local function offsets(module, input)
   features.check(module, input, module.weight:size(1))
   return ops.sub(ops.unsqueeze(input, input:dim()), module.weight)
end

local SOFTENING = 1e-7

---As in Torch7, the gradient is x / (length + SOFTENING), which fades to 0 at a centre.
local function columnLengths(x)
   local length = ops.squeeze(lengths(x, x:dim() - 1), x:dim() - 2)
   if not passes.isFunctional(length) then return length end
   local logarithm = ops.log(ops.addScalar(length, SOFTENING))
   return ops.addScaled(length, ops.sub(logarithm, logarithm:detach()), -SOFTENING)
end

local function newMatrix(module, rows, columns)
   return torch.Tensor(features.size(module, rows), features.size(module, columns))
end

---The distance from the input to each centre.
---@class nn.Euclidean: nn.Module
---@field weight torch.Tensor inputSize x outputSize, with a centre in each column
local Euclidean = torch.class('nn.Euclidean', 'nn.Module')

---@param inputSize integer
---@param outputSize integer
function Euclidean:__init(inputSize, outputSize)
   nn.Module.__init(self)
   self:addParameter('weight', newMatrix(self, inputSize, outputSize))
   self.fastBackward = true
   self:reset()
end

---@param deviation? number
function Euclidean:reset(deviation) initial.uniform(self, self.weight:size(1), deviation) end

function Euclidean:compute(input) return columnLengths(offsets(self, input)) end

Euclidean.compute = narrow.formula(Euclidean.compute, true)

---The distance from the input to each centre, with a learned scale for each centre and feature.
---@class nn.WeightedEuclidean: nn.Module
---@field weight torch.Tensor inputSize x outputSize, with a centre in each column
---@field diagCov torch.Tensor the scales, likewise
local WeightedEuclidean = torch.class('nn.WeightedEuclidean', 'nn.Module')

WeightedEuclidean.parameterNames = { 'weight', 'diagCov' }

---@param inputSize integer
---@param outputSize integer
function WeightedEuclidean:__init(inputSize, outputSize)
   nn.Module.__init(self)
   self:addParameter('weight', newMatrix(self, inputSize, outputSize))
   self:addParameter('diagCov', newMatrix(self, inputSize, outputSize))
   self:reset()
end

---@param deviation? number
function WeightedEuclidean:reset(deviation)
   initial.uniform(self, self.weight:size(1), deviation)
   self.diagCov:detach():fill(1)
end

function WeightedEuclidean:compute(input)
   return columnLengths(ops.mul(offsets(self, input), self.diagCov))
end

WeightedEuclidean.compute = narrow.formula(WeightedEuclidean.compute, true)

---The cosine of the angle between the input and each centre.
---@class nn.Cosine: nn.Module
---@field weight torch.Tensor outputSize x inputSize, with a centre in each row
local Cosine = torch.class('nn.Cosine', 'nn.Module')

---@param inputSize integer
---@param outputSize integer
function Cosine:__init(inputSize, outputSize)
   nn.Module.__init(self)
   self:addParameter('weight', newMatrix(self, outputSize, inputSize))
   self:reset()
end

---@param deviation? number
function Cosine:reset(deviation) initial.uniform(self, self.weight:size(1), deviation) end

---The rows of x scaled to length 1. A row of zeros stays so.
local function directions(x)
   local wide = narrow.widened(x)
   return narrow.like(ops.div(wide, ops.addScalar(lengths(wide, x:dim()), 1e-12)), x)
end

function Cosine:compute(input)
   features.check(self, input, self.weight:size(2))
   return ops.linear(directions(input), directions(self.weight), false)
end
