local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local features = require 'nn.layers.internal.features'
local narrow = require 'nn.layers.internal.narrow'
local ops = require 'nn.internal.ops'
local tree = require 'torch.internal.tree'

---Gives the index of the centroid nearest to each sample of a batch. It is its own criterion: a
---step with a learning rate of 1 moves each centroid to the mean of its samples.
---@class nn.Kmeans: nn.Module
---@field weight torch.Tensor k x dim, the centroids
---@field loss number the sum of the squared distances to them, in the last forward pass
---@field clusterSampleCount torch.Tensor how many samples each had, in the last backward pass
local Kmeans, parent = torch.class('nn.Kmeans', 'nn.Module')

-- Its backward pass moves the centroids, and is no derivative.
Kmeans.opaque = true

---@param k integer
---@param dim integer
---@param scale? number if given, it replaces the scale that is passed to `backward`
function Kmeans:__init(k, dim, scale)
   parent.__init(self)
   self.k, self.dim, self.scale = features.size(self, k), features.size(self, dim), scale
   self:addParameter('weight', torch.Tensor(self.k, self.dim))
   self.loss, self.clusterSampleCount = 0, torch.zeros(self.k)
   self:reset()
end

---@param bound? number the centroids are drawn uniformly within this of zero, 1 by default
function Kmeans:reset(bound) self.weight:detach():uniform(-(bound or 1), bound or 1) end

---@param least? integer how many samples there must be
---@return torch.Tensor
local function samplesOf(module, input, least)
   if features.check(module, input, module.dim):dim() ~= 2 or input:size(1) < (least or 1) then
      TH.raise(
         '%s: expected a batch of at least %d samples, got %s',
         module.__typename,
         least or 1,
         tree.describe(input)
      )
   end
   return input:detach()
end

local function squaredDistances(samples, centroid)
   return ops.square(ops.sub(narrow.widened(samples), narrow.widened(centroid))):sum(2)
end

---Takes the centroids at random from the samples.
---@param input torch.Tensor
function Kmeans:initRandom(input)
   local samples = samplesOf(self, input, self.k)
   local picks = torch.LongTensor(self.k):random(1, samples:size(1))
   self.weight:detach():copy(samples:index(1, picks))
end

---Takes each centroid at random from the samples that lie farthest from those before it.
---@param input torch.Tensor
---@param p? number the share of the samples that count as too near, 0.95 by default
function Kmeans:initKmeansPlus(input, p)
   p = arguments.number(p or self.p or 0.95, 'initKmeansPlus')
   if not (p >= 0 and p <= 1) then TH.raise('initKmeansPlus: p must be from 0 to 1, not %g', p) end
   self.p = p
   local samples, centroids = samplesOf(self, input), self.weight:detach()
   local candidates = math.max(1, math.ceil((1 - p) * samples:size(1)))
   local nearest = narrow.widened(samples.new(samples:size(1), 1)):fill(math.huge)
   centroids[1]:copy(samples[torch.random(samples:size(1))])
   for i = 2, self.k do
      nearest:cmin(squaredDistances(samples, centroids[i - 1]))
      local _, order = nearest:sort(1, true)
      centroids[i]:copy(samples[order[torch.random(candidates)][1]])
   end
end

function Kmeans:updateOutput(input)
   local samples, centroids = samplesOf(self, input), self.weight:detach()
   local distances, nearest = ops.match(narrow.widened(samples), narrow.widened(centroids), 1)
      :min(2)
   self.loss = distances:sum()
   return narrow.checkHolds(self, self.output, self.k):resize(samples:size(1)):copy(nearest)
end

function Kmeans:updateGradInput(input)
   return self.gradInput and self.gradInput:resize(samplesOf(self, input):size()):zero()
end

function Kmeans:accGradParameters(input, _, scale)
   local samples, nearest = samplesOf(self, input), self.output:long()
   if nearest:nElement() ~= samples:size(1) then
      TH.raise('%s: backward needs a forward pass on an input of this size first', self.__typename)
   end
   samples = narrow.widened(samples)
   local counts = narrow.widened(self.clusterSampleCount:zero())
   self.clusterSampleCount:copy(counts:indexAdd(1, nearest, counts.new(samples:size(1)):fill(1)))
   if not self.gradWeight then return end
   local offsets = narrow.widened(self.weight:detach()):index(1, nearest):csub(samples)
   local sums = samples.new(self.k, self.dim):zero():indexAdd(1, nearest, offsets)
   local means = ops.div(sums, ops.unsqueeze(counts + 1e-7, 1)) -- a cluster may be empty
   self.gradWeight:add(self.scale or scale or 1, narrow.like(means, self.gradWeight))
end

---With a fixed `scale`, the rate cannot be passed on as one.
Kmeans.accUpdateGradParameters = parent.sharedAccUpdateGradParameters
