local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local job = require 'torch.distributed.internal.job'
local options = require 'torch.internal.options'
local order = require 'torch.data.internal.order'
local seeds = require 'torch.data.internal.seeds'
local torch = require 'torch.internal.package'

---Deals the samples of a dataset out to the ranks, each once, for a `torch.DataLoader`. The first
---ranks may get one more than the others, but the loaders of all give equally many batches. The
---order of an epoch depends on the seed alone.
---```lua
---local dataset = { size = function() return 5 end }
---local options = { numReplicas = 2, rank = 1, shuffle = false }
---print(torch.distributed.DistributedSampler(dataset, options):indices(1)) --> {2, 4}
---```
---@class torch.distributed.DistributedSampler: torch.Sampler
---@field dataset torch.Dataset
---@field numReplicas integer
---@field rank integer
---@field shuffle boolean
---@field seed integer
---@field dropLast boolean
---@field pad? boolean
local DistributedSampler = torch.class('torch.distributed.DistributedSampler')

---@class torch.distributed.SamplerOptions
---@field shuffle? boolean true by default
---@field seed? integer the same on every rank; 0 by default
---@field dropLast? boolean even out the ranks by leaving samples out
---@field pad? boolean even them out by repeating some. If false, they may differ in batches of one
---@field numReplicas? integer by default the number of ranks
---@field rank? integer by default this one

local OPTIONS = {
   shuffle = { options.flag, true },
   seed = { options.count, 0 },
   dropLast = { options.flag, false },
   pad = { options.flag },
   numReplicas = { options.period },
   rank = { options.count },
}

local NAME = 'DistributedSampler'

---@param dataset torch.Dataset
---@param given? torch.distributed.SamplerOptions
function DistributedSampler:__init(dataset, given)
   if not order.offers(dataset, 'size') then
      TH.raise('%s: expected a dataset, got %s', NAME, arguments.describe(dataset))
   end
   given = options.resolve(NAME, OPTIONS, given)
   self.dataset, self.shuffle, self.seed, self.dropLast =
      dataset, given.shuffle, given.seed, given.dropLast
   self.pad = given.pad
   if self.pad and self.dropLast then TH.raise('%s: give pad or dropLast, not both', NAME) end
   self.numReplicas = given.numReplicas or job.world().size
   self.rank = given.rank or job.world().rank
   if self.rank >= self.numReplicas then
      TH.raise('%s: there is no rank %d among %d', NAME, self.rank, self.numReplicas)
   end
end

---@param self torch.distributed.DistributedSampler
local function shareOf(self, rank)
   local size = order.sizeOf(self.dataset, NAME)
   local getsMore = not self.dropLast and (self.pad and 0 or rank) < size % self.numReplicas
   return math.floor(size / self.numReplicas) + (getsMore and 1 or 0)
end

---How many indices this rank has in an epoch.
---@return integer
function DistributedSampler:size() return shareOf(self, self.rank) end

local UNEVEN = '%s: %d samples cannot give %d ranks equally many batches of up to %d. '
   .. 'To train, give it pad = true, which repeats some; to evaluate, pad = false'

---How many batches a loader is to make of this rank's indices: as many as of any other's, since the
---ranks take their steps together.
---@param batchSize integer
---@param dropLast? boolean whether the loader gives only full batches
---@return integer
function DistributedSampler:batchCount(batchSize, dropLast)
   options.check(NAME, 'batchSize', options.period, batchSize)
   local most, fewest = shareOf(self, 0), shareOf(self, self.numReplicas - 1)
   if dropLast then return math.floor(fewest / batchSize) end
   local count = math.ceil(most / batchSize)
   if count > fewest and self.pad == nil then
      TH.raise(UNEVEN, NAME, self.dataset:size(), self.numReplicas, batchSize)
   end
   return math.min(count, self:size())
end

local function shuffled(size, seed, epoch)
   seeds.plant(seed, epoch, 0, 0)
   return torch.LongTensor():randperm(size)
end

---This rank's indices in one epoch.
---@param epoch integer
---@return torch.Tensor
function DistributedSampler:indices(epoch)
   local count, size = self:size(), order.sizeOf(self.dataset, NAME)
   options.check(NAME, 'epoch', options.count, epoch)
   if count == 0 then return torch.LongTensor() end
   local last = self.rank + (count - 1) * self.numReplicas
   local places = torch.LongTensor():range(self.rank, last, self.numReplicas):remainder(size):add(1)
   if not self.shuffle then return places end
   return seeds.aside(shuffled, size, self.seed, epoch):index(1, places)
end
