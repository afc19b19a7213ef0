---Measures of two vectors, or of each pair of rows of two matrices. The output is a vector with an
---element for each pair.
local arguments = require 'torch.internal.arguments'
local features = require 'nn.layers.internal.features'
local lists = require 'nn.layers.internal.lists'
local narrow = require 'nn.layers.internal.narrow'
local ops = require 'nn.internal.ops'

local function initialise(self)
   nn.Module.__init(self)
   self.gradInput = { torch.Tensor(), torch.Tensor() }
end

---The first two inputs as matrices of one size.
local function rows(self, input)
   if lists.operands(self, input) < 2 or input[1]:dim() < 1 or input[1]:dim() > 2 then
      lists.refuse(self, 'two vectors or two matrices', input)
   end
   local shape = arguments.shape(self.__typename, -1, input[1]:size(input[1]:dim()))
   return ops.reshape(input[1], shape), ops.reshape(input[2], shape)
end

local function dot(x, y) return nn.functional.sum(ops.mul(x, y), { dim = 2 }) end

---The inner product.
---@class nn.DotProduct: nn.Module
local DotProduct = torch.class('nn.DotProduct', 'nn.Module')
DotProduct.__init, DotProduct.inputKind = initialise, 'table'

function DotProduct:compute(input) return dot(rows(self, input)) end

DotProduct.compute = narrow.formula(DotProduct.compute)

---The cosine of the angle between the vectors: despite the name, 1 for those that point alike.
---@class nn.CosineDistance: nn.Module
local CosineDistance = torch.class('nn.CosineDistance', 'nn.Module')
CosineDistance.__init, CosineDistance.inputKind = initialise, 'table'

function CosineDistance:compute(input)
   local x, y = rows(self, input)
   return dot(features.directions(x), features.directions(y))
end

CosineDistance.compute = narrow.formula(CosineDistance.compute)

---The p-norm of the difference.
---@class nn.PairwiseDistance: nn.Module
local PairwiseDistance = torch.class('nn.PairwiseDistance', 'nn.Module')
PairwiseDistance.inputKind = 'table'

---@param p? number 2 by default
function PairwiseDistance:__init(p)
   initialise(self)
   self.norm = arguments.number(p or 2, 'nn.PairwiseDistance')
end

function PairwiseDistance:compute(input)
   return ops.squeeze(torch.norm(ops.sub(rows(self, input)), self.norm, 2), 1)
end

PairwiseDistance.compute = narrow.formula(PairwiseDistance.compute)

---As in Torch7, the derivative divides by the distance plus 1e-6, so it fades as the vectors meet.
function PairwiseDistance:updateGradInput(input, gradOutput)
   local distance = torch.noGrad(self.compute, self, input)
   lists.checkGradient(self, distance, gradOutput)
   if self.norm > 1 and self.norm < math.huge then
      distance = narrow.widened(distance)
      gradOutput =
         torch.cdiv(distance, distance + 1e-6):pow(self.norm - 1):cmul(narrow.widened(gradOutput))
   end
   return nn.Module.updateGradInput(self, input, gradOutput)
end
