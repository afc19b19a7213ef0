local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local options = require 'torch.internal.options'
local order = require 'torch.data.internal.order'
local torch = require 'torch.internal.package'

---The order in which a `torch.DataLoader` visits samples. Any object with these two methods serves.
---@class torch.Sampler
---@field size fun(self: any): integer how many indices an epoch has
---@field indices fun(self: any, epoch: integer): torch.Tensor|integer[] those of one epoch

local function checkDataset(dataset, name)
   if order.offers(dataset, 'size') then return dataset end
   TH.raise('%s: expected a dataset, got %s', name, arguments.describe(dataset))
end

---Every sample, in order.
---@class torch.SequentialSampler: torch.Sampler
---@field dataset torch.Dataset
local Sequential = torch.class('torch.SequentialSampler')

---@param dataset torch.Dataset
function Sequential:__init(dataset) self.dataset = checkDataset(dataset, 'SequentialSampler') end

---How many indices an epoch has.
---@return integer
function Sequential:size() return order.sizeOf(self.dataset, 'SequentialSampler') end

function Sequential:__len__() return self:size() end

---The indices of one epoch.
---@return torch.Tensor
function Sequential:indices()
   local indices = torch.LongTensor()
   return self:size() > 0 and indices:range(1, self:size()) or indices
end

---Every sample in a random order, or `numSamples` of them.
---@class torch.RandomSampler: torch.Sampler
---@field dataset torch.Dataset
---@field replacement boolean
---@field numSamples? integer
local Random = torch.class('torch.RandomSampler')

local RANDOM_OPTIONS = { replacement = { options.flag, false }, numSamples = { options.period } }

---@param dataset torch.Dataset
---@param given? { replacement?: boolean, numSamples?: integer }
function Random:__init(dataset, given)
   given = options.resolve('RandomSampler', RANDOM_OPTIONS, given)
   self.dataset = checkDataset(dataset, 'RandomSampler')
   self.replacement, self.numSamples = given.replacement, given.numSamples
end

---How many indices an epoch has.
---@return integer
function Random:size() return self.numSamples or order.sizeOf(self.dataset, 'RandomSampler') end

function Random:__len__() return self:size() end

---The indices of one epoch. Without replacement, no sample comes again before all have come.
---@return torch.Tensor
function Random:indices()
   local count, size = self:size(), order.sizeOf(self.dataset, 'RandomSampler')
   if count == 0 then return torch.LongTensor() end
   if size == 0 then TH.raise('RandomSampler: the dataset is empty') end
   if self.replacement then return torch.LongTensor(count):random(size) end
   local rounds = torch.LongTensor(math.ceil(count / size), size)
   for round = 1, rounds:size(1) do
      rounds[round]:randperm(size)
   end
   return rounds:view(-1):narrow(1, 1, count)
end

---The given indices in a random order.
---@class torch.SubsetRandomSampler: torch.Sampler
---@field subset torch.Tensor
local Subset = torch.class('torch.SubsetRandomSampler')

---@param indices torch.Tensor|integer[]
function Subset:__init(indices) self.subset = order.vectorOf(indices, 'SubsetRandomSampler') end

---How many indices an epoch has.
---@return integer
function Subset:size() return self.subset:nElement() end

function Subset:__len__() return self:size() end

---The indices of one epoch.
---@return torch.Tensor
function Subset:indices()
   if self:size() == 0 then return torch.LongTensor() end
   return self.subset:index(1, torch.LongTensor():randperm(self:size())):long()
end

---Draws samples in proportion to their weights, as to balance classes.
---```lua
---print(torch.WeightedRandomSampler({ 0, 1, 0 }, 2):indices()) --> {2, 2}
---```
---@class torch.WeightedRandomSampler: torch.Sampler
---@field weights torch.Tensor
---@field numSamples integer
---@field replacement boolean
local Weighted = torch.class('torch.WeightedRandomSampler')

local WEIGHTED_OPTIONS = { replacement = { options.flag, true } }

---@param weights torch.Tensor|number[] one for each sample
---@param numSamples integer how many to draw in an epoch
---@param given? { replacement?: boolean } true by default
function Weighted:__init(weights, numSamples, given)
   local name = 'WeightedRandomSampler'
   self.weights = order.vectorOf(weights, name)
   self.numSamples = options.check(name, 'numSamples', options.period, numSamples)
   self.replacement = options.resolve(name, WEIGHTED_OPTIONS, given).replacement
end

---How many indices an epoch has.
---@return integer
function Weighted:size() return self.numSamples end

function Weighted:__len__() return self:size() end

---The indices of one epoch.
---@return torch.Tensor
function Weighted:indices()
   return torch.multinomial(self.weights, self.numSamples, self.replacement)
end
