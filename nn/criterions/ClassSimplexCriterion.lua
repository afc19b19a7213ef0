local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local losses = require 'nn.criterions.internal.losses'
local ops = require 'nn.internal.ops'

require 'nn.criterions.squared'

---The mean squared distance from the corner of a regular simplex that stands for the class.
---@class nn.ClassSimplexCriterion: nn.MSECriterion
---@field nClasses integer
---@field simplex torch.Tensor a corner in each row
local ClassSimplexCriterion, parent = torch.class('nn.ClassSimplexCriterion', 'nn.MSECriterion')

ClassSimplexCriterion.takesLabels = true

---`count` unit vectors that sum to zero, each in one more dimension than the one before.
local function regularSimplex(count)
   local corners = torch.zeros(count, count)
   for k = 1, count - 1 do
      local later = count - k
      local height = math.sqrt(count / (count - 1) * later / (later + 1))
      corners[k][k] = height
      corners:sub(k + 1, count, k, k):fill(-height / later)
   end
   return corners
end

---@param nClasses integer at least 2
function ClassSimplexCriterion:__init(nClasses)
   parent.__init(self)
   if type(nClasses) ~= 'number' or nClasses < 2 or nClasses % 1 ~= 0 then
      TH.raise('%s: there cannot be %s classes', torch.type(self), arguments.describe(nClasses))
   end
   self.nClasses, self.simplex = nClasses, regularSimplex(nClasses)
end

---@param input torch.Tensor nClasses coordinates, or a batch of those
---@param target torch.Tensor|integer labels, counting from 1
function ClassSimplexCriterion:compute(input, target)
   local labels = ops.labelsBetween(losses.labels(self, input, target), 1, self.nClasses)
   return parent.compute(self, input, self.simplex:index(1, labels:reshape(labels:nElement())))
end

---A score for each class, in a row for each sample.
---@param input torch.Tensor
---@return torch.Tensor
function ClassSimplexCriterion:getPredictions(input)
   return torch.mm(losses.rows(self, arguments.tensor(input, 'getPredictions')), self.simplex:t())
end

---The class with the highest score, for each sample.
---@param input torch.Tensor
---@return torch.Tensor
function ClassSimplexCriterion:getTopPrediction(input)
   return select(2, self:getPredictions(input):max(2)):view(-1)
end
