---What nn.Embedding and nn.EmbeddingBag share, with each other and with nn.LookupTable.
local gradients = require 'torch.internal.gradients'
local handles = require 'torch.internal.handles'
local modern = require 'nn.layers.internal.modern'
local option = require 'torch.internal.options'

local lookups = {}

---@class nn.EmbeddingOptions
---@field paddingIdx? integer a row that starts as zeros and gets no gradient; a negative one counts
---from the end
---@field maxNorm? number the rows that are read are first scaled down to this norm, in `weight`
---@field normType? number the p of that norm, 2 by default
---@field scaleGradByFreq? boolean divides each row's gradient by how often it is read
---@field sparse? boolean autograd keeps only the rows that were read in the weight's gradient

---The options of a constructor.
---@param others table<string, torch.Option> those that only one of the layers has
---@return table<string, torch.Option>
function lookups.options(others)
   others.paddingIdx, others.maxNorm, others.normType = option.whole, option.amount, 2
   others.scaleGradByFreq, others.sparse = false, false
   return others
end

local function rowOf(layer, index, rows)
   if index and not (option.whole.accepts(index) and index ~= 0 and math.abs(index) <= rows) then
      modern.refuse(layer, 'paddingIdx', ('one of the %d rows, counted from 1'):format(rows), index)
   end
   return index and (index < 0 and rows + 1 + index or index)
end

---Sets the row that gets no gradient, or with nil none.
---@param layer nn.Module
---@param index? integer
---@return any layer
function lookups.setPadding(layer, index)
   layer.paddingIdx = rowOf(layer, index, layer.numEmbeddings)
   return layer
end

---That row or else Torch7's `paddingValue`, counted from the start, or 0.
---@param layer nn.Module
---@return integer
function lookups.paddingOf(layer)
   local row = layer.paddingIdx and rowOf(layer, layer.paddingIdx, layer.weight:size(1))
   return row or math.max(layer.paddingValue or 0, 0)
end

---Sets the fields that go with a layer's weight.
---@param layer nn.Module
---@param options table
function lookups.configure(layer, options)
   layer.numEmbeddings, layer.embeddingDim = layer.weight:size(1), layer.weight:size(2)
   layer.maxNorm, layer.normType, layer.sparse = options.maxNorm, options.normType, options.sparse
   layer.shouldScaleGradByFreq = options.scaleGradByFreq
   lookups.setPadding(layer, options.paddingIdx)
end

---@param layer nn.Module
function lookups.clearPadding(layer)
   if layer.paddingIdx then layer.weight:detach()[layer.paddingIdx]:zero() end
end

---Whether each row's gradient is divided by how often it is read. A program may set the option as a
---field, which hides Torch7's method of that name.
---@param layer nn.Module
---@return boolean
function lookups.scalesByFrequency(layer)
   local set = rawget(layer, 'scaleGradByFreq')
   if set == nil then return not not layer.shouldScaleGradByFreq end
   return option.read(torch.type(layer), 'scaleGradByFreq', option.flag, set)
end

---Gives a class `reset` and `tostring`, and keeps a weight that is `frozen` so when a model around
---it is tracked.
---@param class table
function lookups.addMethods(class)
   function class:reset(deviation)
      self.weight:detach():normal(0, deviation or 1)
      lookups.clearPadding(self)
   end

   function class:_trackingRule()
      if self.frozen then gradients.freeze(self.weight) end
   end

   function class:requireGrad(flag)
      if flag ~= false then self.frozen = nil end
      return nn.Module.requireGrad(self, flag)
   end

   function class:__tostring__()
      local sizes = ('%d, %d'):format(self.numEmbeddings, self.embeddingDim)
      return modern.describe(
         self,
         sizes,
         { paddingIdx = 0, maxNorm = -1, mode = '', sparse = false }
      )
   end
end

---A layer whose weight is a given matrix.
---@param class table
---@param embeddings torch.Tensor
---@param options? table those of the constructor, and `freeze`
---@return any
function lookups.fromPretrained(class, embeddings, options)
   local name, others = class.__typename .. '.fromPretrained', {}
   option.read(name, 'the embeddings', {
      text = 'a matrix of floating-point numbers',
      accepts = function(x) return torch.isTensor(x) and x:dim() == 2 and handles.isFloating(x) end,
   }, embeddings)
   for key, value in pairs(option.read(name, 'the options', option.table, options or {})) do
      others[key] = value
   end
   local freeze, paddingIdx = others.freeze, others.paddingIdx
   others.freeze, others.paddingIdx = nil, nil
   -- One row is drawn, since a whole table would only be thrown away.
   local layer = class.new(1, embeddings:size(2), others):type(embeddings:type())
   layer:addParameter('weight', embeddings:detach())
   layer.numEmbeddings = embeddings:size(1)
   layer.frozen = freeze == nil or option.read(name, 'freeze', option.flag, freeze) or nil
   return lookups.setPadding(layer, paddingIdx)
end

return lookups
