---Losses for pairs that are alike, with a target of 1, or unlike, with -1.
local features = require 'nn.layers.internal.features'
local losses = require 'nn.criterions.internal.losses'
local ops = require 'nn.internal.ops'

local F = nn.functional

---Each distance of a like pair, and how far that of an unlike pair falls short of the margin.
---@param criterion nn.Criterion
local function hingeTerms(criterion, distances, target)
   local unlike = ops.eqScalar(losses.signs(criterion, distances, target), -1)
   return ops.where(losses.hinge(ops.affine(distances, -1, criterion.margin)), distances, unlike)
end

---The input holds distances. The loss is their mean, with max(0, margin - distance) for unlike
---pairs.
---@class nn.HingeEmbeddingCriterion: nn.Criterion
---@field margin number
---@field sizeAverage boolean
local HingeEmbeddingCriterion, parent = torch.class('nn.HingeEmbeddingCriterion', 'nn.Criterion')

---@param margin? number 1 by default
function HingeEmbeddingCriterion:__init(margin)
   parent.__init(self)
   self.margin, self.sizeAverage = margin or 1, true
end

function HingeEmbeddingCriterion:compute(input, target)
   return losses.reduce(self, hingeTerms(self, input, target))
end

---The same for the L1 distance between the two tensors of one pair.
---@class nn.L1HingeEmbeddingCriterion: nn.Criterion
---@field margin number
local L1HingeEmbeddingCriterion = torch.class('nn.L1HingeEmbeddingCriterion', 'nn.Criterion')

L1HingeEmbeddingCriterion.inputKind = 'table'

---@param margin? number 1 by default
function L1HingeEmbeddingCriterion:__init(margin)
   parent.__init(self)
   self.margin, self.gradInput = margin or 1, { torch.Tensor(), torch.Tensor() }
end

function L1HingeEmbeddingCriterion:compute(input, target)
   return hingeTerms(self, F.sum(ops.abs(ops.sub(losses.pair(self, input)))), target)
end

---The input is two vectors, or two batches of them. The loss is 1 - cosine for a like pair, and
---max(0, cosine - margin) for an unlike one.
---@class nn.CosineEmbeddingCriterion: nn.Criterion
---@field margin number
---@field sizeAverage boolean
local CosineEmbeddingCriterion = torch.class('nn.CosineEmbeddingCriterion', 'nn.Criterion')

CosineEmbeddingCriterion.inputKind = 'table'

---@param margin? number 0 by default
function CosineEmbeddingCriterion:__init(margin)
   parent.__init(self)
   self.margin, self.sizeAverage = margin or 0, true
   self.gradInput = { torch.Tensor(), torch.Tensor() }
end

local ALONG_ROWS = { dim = 2, keepdim = true }

function CosineEmbeddingCriterion:compute(input, target)
   local a, b = losses.pair(self, input)
   a, b = features.directions(losses.rows(self, a)), features.directions(losses.rows(self, b))
   local cosines = F.sum(ops.mul(a, b), ALONG_ROWS)
   local unlike = ops.eqScalar(losses.signs(self, cosines, target), -1)
   local excess = ops.relu(ops.addScalar(cosines, -self.margin))
   return losses.reduce(self, ops.where(excess, ops.affine(cosines, -1, 1), unlike))
end
