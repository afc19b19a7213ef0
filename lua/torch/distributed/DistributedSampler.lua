local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local job = require 'torch.distributed.internal.job'
local options = require 'torch.internal.options'
local order = require 'torch.data.internal.order'
local seeds = require 'torch.data.internal.seeds'
local torch = require 'torch.internal.package'

---Deals the samples of a dataset out to the ranks, for a `torch.DataLoader`. The order of an epoch
---depends on the seed alone, so the ranks' batches together are those of one process.
---```lua
---local dataset = { size = function() return 5 end }
---local options = { numReplicas = 2, rank = 1, shuffle = false }
---print(torch.distributed.DistributedSampler(dataset, options):indices(1)) --> {2, 4, 1}
---```
---@class torch.distributed.DistributedSampler: torch.Sampler
---@field dataset torch.Dataset
---@field numReplicas integer
---@field rank integer
---@field shuffle boolean
---@field seed integer
---@field dropLast boolean
---@field pad boolean
local DistributedSampler = torch.class('torch.distributed.DistributedSampler')

---@class torch.distributed.SamplerOptions
---@field shuffle? boolean true by default
---@field seed? integer the same on every rank; 0 by default
---@field dropLast? boolean even out the ranks by leaving samples out, not by repeating some
---@field pad? boolean false gives each sample once, so the first ranks may have one more
---@field numReplicas? integer by default the number of ranks
---@field rank? integer by default this one

local OPTIONS = {
   shuffle = { options.flag, true },
   seed = { options.count, 0 },
   dropLast = { options.flag, false },
   pad = { options.flag, true },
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
   self.dataset, self.shuffle, self.seed = dataset, given.shuffle, given.seed
   self.dropLast, self.pad = given.dropLast, given.pad
   self.numReplicas = given.numReplicas or job.world().size
   self.rank = given.rank or job.world().rank
   if self.rank >= self.numReplicas then
      TH.raise('%s: there is no rank %d among %d', NAME, self.rank, self.numReplicas)
   end
end

---How many indices this rank has in an epoch.
---@return integer
function DistributedSampler:size()
   local size = order.sizeOf(self.dataset, NAME)
   if self.dropLast then return math.floor(size / self.numReplicas) end
   return math.ceil(
      (self.pad == false and math.max(size - self.rank, 0) or size) / self.numReplicas
   )
end

function DistributedSampler:__len__() return self:size() end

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
