local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local checkIndex = require('vision.internal.datasets').checkIndex
local handles = require 'torch.internal.handles'
local options = require 'torch.internal.options'
local order = require 'torch.data.internal.order'

local raise, describe = TH.raise, arguments.describe

---Datasets for `torch.DataLoader`. In those of images, a sample is an image and its class, which
---counts from 1. Before any transform, the image is a ByteTensor of channels x height x width.
---@class vision.datasets
local datasets = require('vision.internal.package').datasets

---The rows of tensors that have equally many.
---```lua
---local pairs = vision.datasets.TensorDataset(torch.eye(3), torch.LongTensor { 7, 8, 9 })
---print(pairs:get(2)) --> {0, 1, 0} 8
---```
---@class vision.datasets.TensorDataset: torch.Dataset
---@field tensors torch.Tensor[]
local TensorDataset = torch.class('vision.datasets.TensorDataset')

---@param ... torch.Tensor
function TensorDataset:__init(...)
   self.tensors = { ... }
   for i = 1, math.max(select('#', ...), 1) do
      local x = arguments.tensor(self.tensors[i], 'TensorDataset')
      if x:dim() == 0 then raise('TensorDataset: tensor %d has no rows', i) end
      if x:size(1) ~= self:size() then
         raise('TensorDataset: tensor %d has %d rows, and the first %d', i, x:size(1), self:size())
      end
   end
end

---The number of rows.
---@return integer
function TensorDataset:size() return self.tensors[1]:size(1) end

function TensorDataset:__len__() return self:size() end

---A view of each tensor's row. That of a vector is a scalar, so that its batch keeps the type.
---@param index integer
---@return torch.Tensor ...
function TensorDataset:get(index)
   checkIndex(self, index)
   local rows = {}
   for i, x in ipairs(self.tensors) do
      rows[i] = x:dim() > 1 and x[index] or handles.apply(TH.C.TH_select, x, 0, index - 1)
   end
   return unpack(rows)
end

local function sizeOf(dataset, name)
   if not order.offers(dataset, 'size', 'get') then
      raise('%s: a dataset needs the methods size and get; got %s', name, describe(dataset))
   end
   return dataset:size()
end

---Some of the samples of a dataset.
---@class vision.datasets.Subset: torch.Dataset
---@field dataset torch.Dataset
---@field indices torch.Tensor their places in it, in a LongTensor
local Subset = torch.class('vision.datasets.Subset')

local INDICES = options.listOf(options.finite)

---@param dataset torch.Dataset
---@param indices integer[]|torch.Tensor
function Subset:__init(dataset, indices)
   local size = sizeOf(dataset, 'Subset')
   if not torch.isTensor(indices) then
      indices = torch.DoubleTensor(options.check('Subset', 'indices', INDICES, indices))
   end
   self.dataset, self.indices = dataset, indices:long():clone()
   if self:size() == 0 then return end
   local areWhole = self.indices:double():equal(indices:double())
   if indices:dim() > 1 or not areWhole or indices:min() < 1 or indices:max() > size then
      raise('Subset: expected a list or a vector of whole numbers from 1 to %d', size)
   end
end

---The number of samples.
---@return integer
function Subset:size() return self.indices:nElement() end

function Subset:__len__() return self:size() end

---A sample.
---@param index integer
---@return any ...
function Subset:get(index) return self.dataset:get(self.indices[checkIndex(self, index)]) end

---What the whole dataset calls a sample, if it has names.
---@param index integer
---@return string?
function Subset:nameOf(index)
   return self.dataset.nameOf and self.dataset:nameOf(self.indices[checkIndex(self, index)])
end

---Counts from counts, or from shares. What rounding leaves over is dealt out from the first on.
local function countsOf(lengths, size)
   local total, counts, left = 0, {}, size
   for _, length in ipairs(lengths) do
      total = total + length
   end
   local areShares = math.abs(total - 1) < 1e-9
   for i, length in ipairs(lengths) do
      counts[i] = math.floor(areShares and length * size or length)
      left = left - counts[i]
   end
   if not areShares and (total ~= size or left ~= 0) then
      local text = 'randomSplit: the lengths add up to %s: not shares of 1, or whole counts of %d'
      raise(text, total, size)
   end
   for i = 1, left do
      counts[i] = counts[i] + 1
   end
   return counts
end

local GENERATOR = {
   text = 'a torch.Generator',
   accepts = function(v) return torch.type(v) == 'torch.Generator' end,
}

---Deals the samples of a dataset out at random.
---```lua
---local all = vision.datasets.TensorDataset(torch.randn(10, 3))
---local training, validation = vision.datasets.randomSplit(all, { 0.8, 0.2 })
---print(training:size(), validation:size()) --> 8 2
---```
---@param dataset torch.Dataset
---@param lengths number[] counts that add up to its size, or shares that add up to 1
---@param given? { generator?: torch.Generator } in place of the thread's
---@return vision.datasets.Subset ... one for each length
function datasets.randomSplit(dataset, lengths, given)
   local generator = options.resolve('randomSplit', { generator = { GENERATOR } }, given).generator
   options.check('randomSplit', 'lengths', options.listOf(options.amount), lengths)
   local size = sizeOf(dataset, 'randomSplit')
   local counts, shuffled = countsOf(lengths, size), torch.LongTensor()
   if size > 0 and generator then shuffled:randperm(generator, size) end
   if size > 0 and not generator then shuffled:randperm(size) end
   local parts, start = {}, 1
   for i, count in ipairs(counts) do
      parts[i] = datasets.Subset(dataset, count > 0 and shuffled:narrow(1, start, count) or {})
      start = start + count
   end
   return unpack(parts)
end
