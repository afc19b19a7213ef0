local F = require 'nn.functional'
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local handles = require 'torch.internal.handles'
local lookups = require 'nn.layers.internal.lookups'
local modern = require 'nn.layers.internal.modern'
local narrow = require 'nn.layers.internal.narrow'
local ops = require 'nn.internal.ops'
local option = require 'torch.internal.options'
local tree = require 'torch.internal.tree'

local C, reshape = TH.C, modern.reshape

---The mean, the sum or the maximum of the embeddings in each bag of indices. `paddingIdx` counts
---for nothing, and an empty bag gives zeros.
---
---The input is a matrix with a bag in each row, or a vector with `offsets`, which say where each
---bag starts and so begin with 1. For sums, `perSampleWeights` has a factor for each index. Those
---follow the input by position or as options, or in a container go with it: `{indices, offsets =
---starts}`.
---```lua
---local bags = nn.EmbeddingBag.fromPretrained(torch.Tensor { { 1 }, { 2 }, { 6 } })
---print(bags(torch.LongTensor { 1, 2, 3, 3 }, torch.LongTensor { 1, 4 })) --> {{3}, {6}}
---```
---@class nn.EmbeddingBag: nn.Block
---@field weight torch.Tensor numEmbeddings x embeddingDim
local EmbeddingBag, parent = modern.class('nn.EmbeddingBag', 'nn.Block')

---@class nn.EmbeddingBagOptions: nn.EmbeddingOptions
---@field mode? 'mean'|'sum'|'max' the first by default
---@field includeLastOffset? boolean whether a last offset says where the last bag has ended

local OPTIONS = lookups.options {
   mode = { option.oneOf { mean = 'mean', sum = 'sum', max = 'max' }, 'mean' },
   includeLastOffset = false,
}

lookups.addMethods(EmbeddingBag)

---@param numEmbeddings integer
---@param embeddingDim integer
---@param options? nn.EmbeddingBagOptions
function EmbeddingBag:__init(numEmbeddings, embeddingDim, options)
   parent.__init(self)
   options = modern.options(self, options, OPTIONS)
   local rows = modern.count(self, 'numEmbeddings', numEmbeddings)
   self:addParameter('weight', torch.Tensor(rows, modern.count(self, 'embeddingDim', embeddingDim)))
   self.mode, self.includeLastOffset = options.mode, options.includeLastOffset
   lookups.configure(self, options)
   self:reset()
end

---As `nn.Embedding.fromPretrained`.
---@param embeddings torch.Tensor
---@param options? table `freeze`, and those of the constructor
---@return nn.EmbeddingBag
function EmbeddingBag.fromPretrained(embeddings, options)
   return lookups.fromPretrained(EmbeddingBag, embeddings, options)
end

local function zeros(like, ...) return ops.zeros(like, arguments.shape('zeros', ...)) end

---A vector of longs beside the weight.
local function longs(self, x)
   return ops.cast(reshape(handles.beside(x, self.weight), x:nElement()), C.TH_LONG)
end

---Whether each offset is where it may be: the first at 1, and no other before the previous one.
local function areOrdered(offsets)
   local first, rest = offsets:narrow(1, 1, 1), offsets:size(1) - 1
   local rising = ops.ge(offsets:narrow(1, 2, rest), offsets:narrow(1, 1, rest))
   return F.cat { ops.eqScalar(first, 1), rising }
end

---For each of `length` indices, the number of the bag that it is in.
local function bagsFrom(self, offsets, length)
   local isVector = torch.isTensor(offsets) and offsets:dim() == 1
   if not (isVector and (offsets:type():find 'Long' or offsets:type():find 'Int')) then
      modern.refuse(self, 'offsets', 'a vector of longs or ints if the input is a vector', offsets)
   end
   local isReadable = not (TH.isCapturing() or narrow.isOnDevice(offsets))
   if isReadable and not (areOrdered(offsets):all() and offsets[-1] <= length + 1) then
      TH.raise('%s: the offsets must rise from 1 to at most %d', torch.type(self), length + 1)
   end
   -- Where they cannot be read, a wrong one becomes an index that is out of range.
   offsets = longs(self, offsets)
   offsets = ops.mul(offsets, ops.cast(areOrdered(offsets), C.TH_LONG))
   local ones = ops.addScalar(zeros(offsets, offsets:size(1)), 1)
   local starts = ops.indexAdd(zeros(offsets, length + 1), 0, offsets, ones)
   return ops.cumsum(starts, 0):narrow(1, 1, length)
end

---The same for the rows of a matrix.
local function bagsOfRows(list, count, width)
   return reshape(ops.cumsum(ops.addScalar(zeros(list, count, width), 1), 0), count * width)
end

---Each column is sorted, and its places are written to their bags in turn, so the last one stays.
---A bag that gets none keeps the place of a row of zeros.
local function maxima(rows, bags, count)
   local length, width = rows:size(1), rows:size(2)
   local order = F.flip(select(2, torch.sort(rows:detach(), 1, true)), 1)
   local owners = reshape(ops.indexSelect(bags, 0, reshape(order, length * width)), length, width)
   local none = ops.addScalar(zeros(bags, count, width), length + 1)
   return ops.gather(
      F.cat { rows, zeros(rows, 1, width) },
      0,
      ops.scatter(none, 0, owners, order, false)
   )
end

local function reduce(mode, rows, bags, count)
   if mode == 'max' then return maxima(rows, bags, count) end
   local sums = ops.indexAdd(zeros(rows, count, rows:size(2)), 0, bags, rows)
   if mode == 'sum' then return sums end
   local ones = ops.addScalar(zeros(rows, rows:size(1), 1), 1)
   return F.div(sums, F.maximum(ops.indexAdd(zeros(rows, count, 1), 0, bags, ones), 1))
end

local function weighted(self, rows, indices, factors)
   if not factors then return rows end
   if self.mode ~= 'sum' then
      TH.raise('%s: perSampleWeights needs the mode "sum"', torch.type(self))
   elseif not (torch.isTensor(factors) and factors:isSameSizeAs(indices)) then
      modern.refuse(self, 'perSampleWeights', "a tensor of the input's size", factors)
   end
   return ops.mul(rows, narrow.widened(reshape(factors, rows:size(1), 1)))
end

---For each index the number of its bag, and how many bags there are. One more takes the padding,
---and whatever follows a last offset.
local function bagsOf(self, indices, offsets)
   local list = longs(self, indices)
   local bags, count
   if indices:dim() == 2 then
      bags, count = bagsOfRows(list, indices:size(1), indices:size(2)), indices:size(1)
   else
      bags = bagsFrom(self, offsets, indices:nElement())
      count = offsets:size(1) - (self.includeLastOffset and 1 or 0)
   end
   if not self.paddingIdx then return bags, count end
   return F.maskedFill(bags, ops.eqScalar(list, self.paddingIdx), count + 1), count
end

local readInput = modern.inputReader(1, 'offsets perSampleWeights', '')

function EmbeddingBag:compute(...)
   local input = readInput(self, ...)
   local indices, factors = input[1], input.perSampleWeights
   local isMatrix, length = indices:dim() == 2, indices:nElement()
   if indices:dim() > 2 or isMatrix and input.offsets then
      local text = '%s: expected a matrix of indices, or a vector with offsets, got %s'
      TH.raise(text, torch.type(self), tree.describe(input))
   end
   local rows = lookups.rows(self, indices, self.maxNorm)
   local areFull = isMatrix and length > 0 and not (self.paddingIdx or factors)
   if areFull and self.mode == 'max' then
      return ops.squeeze(torch.max(rows, 2), 1) -- which needs no sorting
   end
   local bags, count = bagsOf(self, indices, input.offsets)
   local terms = narrow.widened(reshape(rows, length, self.embeddingDim))
   terms = weighted(self, terms, indices, factors)
   return narrow.like(reduce(self.mode, terms, bags, count + 1):narrow(1, 1, count), rows)
end
