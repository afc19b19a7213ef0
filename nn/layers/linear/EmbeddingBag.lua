local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'
local inputs = require 'nn.layers.internal.inputs'
local lookups = require 'nn.layers.internal.lookups'
local modern = require 'nn.layers.internal.modern'
local option = require 'torch.internal.options'
local tree = require 'torch.internal.tree'

local C = TH.C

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

EmbeddingBag.optionOrder = 'maxNorm normType scaleGradByFreq mode sparse'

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

local readInput = inputs.reader(1, 'offsets perSampleWeights', '')

local function checkInput(self, input)
   local indices, offsets, factors = input[1], input.offsets, input.perSampleWeights
   if indices:dim() > 2 or indices:dim() == 2 and offsets then
      local text = '%s: expected a matrix of indices, or a vector with offsets, got %s'
      TH.raise(text, torch.type(self), tree.describe(input))
   elseif indices:dim() < 2 and not torch.isTensor(offsets) then
      modern.refuse(self, 'offsets', 'a vector of longs or ints if the input is a vector', offsets)
   elseif factors and self.mode ~= 'sum' then
      TH.raise('%s: perSampleWeights needs the mode "sum"', torch.type(self))
   elseif factors and not (torch.isTensor(factors) and factors:isSameSizeAs(indices)) then
      modern.refuse(self, 'perSampleWeights', "a tensor of the input's size", factors)
   end
end

local MODE = option.oneOf { mean = C.TH_BAG_MEAN, sum = C.TH_BAG_SUM, max = C.TH_BAG_MAX }

local bagging = ffi.new('THBagging') --[[@as any]]

function EmbeddingBag:compute(...)
   local name, input = torch.type(self), readInput(self, ...)
   checkInput(self, input)
   local weight, indices = arguments.tensor(self.weight, name), input[1]
   if self.maxNorm then
      TH.call(C.TH_renormRows, TH.scope, weight, indices, self.normType, self.maxNorm)
   end
   bagging.mode, bagging.padding =
      option.read(name, 'mode', MODE, self.mode), lookups.paddingOf(self)
   bagging.byFrequency, bagging.sparse = lookups.scalesByFrequency(self), not not self.sparse
   bagging.hasLastOffset = not not self.includeLastOffset
   local offsets, factors = input.offsets or nil, input.perSampleWeights or nil
   return handles.apply(C.TH_embeddingBag, weight, indices, offsets, factors, bagging)
end
