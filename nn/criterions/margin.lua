---Hinge losses, which are zero once the right answer leads by a margin.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local losses = require 'nn.criterions.internal.losses'
local ops = require 'nn.internal.ops'

---The mean of max(0, margin - input * target), for targets of -1 and 1.
---@class nn.MarginCriterion: nn.Criterion
---@field margin number
---@field sizeAverage boolean
local MarginCriterion, parent = torch.class('nn.MarginCriterion', 'nn.Criterion')

---@param margin? number 1 by default
function MarginCriterion:__init(margin)
   parent.__init(self)
   self.margin, self.sizeAverage = margin or 1, true
end

function MarginCriterion:compute(input, target)
   local leads = ops.mul(input, losses.signs(self, input, target))
   return losses.reduce(self, ops.relu(ops.affine(leads, -1, self.margin or 1)))
end

---The mean of max(0, margin - target * (input[1] - input[2])): a target of 1 ranks the first input
---higher, and -1 the second.
---@class nn.MarginRankingCriterion: nn.Criterion
---@field margin number
---@field sizeAverage boolean
local MarginRankingCriterion = torch.class('nn.MarginRankingCriterion', 'nn.Criterion')

MarginRankingCriterion.inputKind = 'table'

---@param margin? number 1 by default
function MarginRankingCriterion:__init(margin)
   parent.__init(self)
   self.margin, self.sizeAverage = margin or 1, true
   self.gradInput = { torch.Tensor(), torch.Tensor() }
end

function MarginRankingCriterion:compute(input, target)
   local first, second = losses.pair(self, input)
   local leads = ops.mul(ops.sub(first, second), losses.signs(self, first, target))
   local terms = losses.hinge(ops.affine(leads, -1, self.margin))
   return losses.reduceOver(self, terms, type(target) == 'number' and 1 or target:size(1))
end

---The mean over the wrong classes of max(0, margin - input[target] + input[class]) ^ p. The right
---class counts in the divisor.
---@class nn.MultiMarginCriterion: nn.Criterion
---@field p 1|2
---@field weights? torch.Tensor
---@field margin number
---@field sizeAverage boolean
local MultiMarginCriterion = torch.class('nn.MultiMarginCriterion', 'nn.Criterion')

MultiMarginCriterion.takesLabels = true

---@param p? 1|2 1 by default
---@param weights? torch.Tensor one for each class
---@param margin? number 1 by default
function MultiMarginCriterion:__init(p, weights, margin)
   parent.__init(self)
   if p ~= nil and p ~= 1 and p ~= 2 then
      TH.raise('%s: p must be 1 or 2, not %s', torch.type(self), arguments.describe(p))
   end
   self.p, self.weights = p or 1, losses.classWeights(self, weights)
   self.margin, self.sizeAverage = margin or 1, true
end

function MultiMarginCriterion:compute(input, target)
   local scores, weights = losses.rows(self, input), self.weights
   local samples, classes = scores:size(1), scores:size(2)
   local labels = ops.labelsBetween(losses.labels(self, input, target), 1, classes)
   labels = losses.paired(self, scores:narrow(2, 1, 1), labels)
   local gaps = ops.addScalar(ops.sub(scores, ops.gather(scores, 1, labels)), self.margin or 1)
   local terms = ops.scatterFill(ops.relu(gaps), 1, labels, 0)
   if self.p == 2 then terms = ops.square(terms) end
   if weights then
      if weights:nElement() ~= classes then
         losses.refuse(self, 'got %d weights for %d classes', weights:nElement(), classes)
      end
      terms = ops.weigh(ops.gather(weights:expand(samples, classes), 1, labels), terms, 1)
   end
   return ops.divScalar(losses.reduceOver(self, terms, samples), classes)
end

---The sum of max(0, 1 - input[right] + input[wrong]) over all pairs of a right and a wrong class,
---divided by the number of classes. The target has the input's size, and lists the right classes of
---each sample up to its first 0.
---@class nn.MultiLabelMarginCriterion: nn.Criterion
---@field sizeAverage boolean
local MultiLabelMarginCriterion = torch.class('nn.MultiLabelMarginCriterion', 'nn.Criterion')

MultiLabelMarginCriterion.takesLabels = true

function MultiLabelMarginCriterion:__init()
   parent.__init(self)
   self.sizeAverage = true
end

---Cuts lists of labels to the length of the longest.
---@return torch.Tensor labels with 1 in the places past the end of a list
---@return torch.Tensor listed 0 in those places, and 1 in the others
local function trimLists(labels)
   local listed = labels:gt(0):typeAs(labels):cumprod(2)
   listed = listed:narrow(2, 1, math.max(1, listed:sum(2):max()))
   return ops.maskedFill(labels:narrow(2, 1, listed:size(2)), listed:eq(0), 1), listed
end

function MultiLabelMarginCriterion:compute(input, target)
   local scores = losses.rows(self, input)
   local samples, classes = scores:size(1), scores:size(2)
   local labels, listed =
      trimLists(ops.labelsBetween(losses.paired(self, scores, target), 0, classes))
   local isRight = ops.scatter(labels.new(samples, classes):zero(), 1, labels, listed, true)
   -- Samples x right classes x classes.
   local gaps = ops.sub(ops.unsqueeze(scores, 1), ops.unsqueeze(ops.gather(scores, 1, labels), 2))
   local noPair = ops.bitOr(ops.unsqueeze(isRight:gt(0), 1), ops.unsqueeze(listed:eq(0), 2))
   local terms = ops.maskedFill(ops.relu(ops.addScalar(gaps, 1)), noPair, 0)
   return ops.divScalar(losses.reduceOver(self, terms, samples), classes)
end

MultiLabelMarginCriterion.readsValues = true
