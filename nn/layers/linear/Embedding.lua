local F = require 'nn.functional'
local lookups = require 'nn.layers.internal.lookups'
local modern = require 'nn.layers.internal.modern'

---Replaces each index in a LongTensor or an IntTensor of any shape by that row of the weight.
---```lua
---local embedding = nn.Embedding(1000, 2, { paddingIdx = 1 })
---print(embedding(torch.LongTensor { 42, 1 })[2]) --> {0, 0}
---```
---@class nn.Embedding: nn.LookupTable
---@field weight torch.Tensor numEmbeddings x embeddingDim
---@field paddingIdx? integer
local Embedding, parent = modern.class('nn.Embedding', 'nn.LookupTable')

local LookupTable, OPTIONS = getmetatable(Embedding), lookups.options {}

lookups.addMethods(Embedding)

Embedding.optionOrder = 'paddingIdx maxNorm normType scaleGradByFreq sparse'
Embedding.setPadding = lookups.setPadding

---@param numEmbeddings integer
---@param embeddingDim integer
---@param options? nn.EmbeddingOptions
function Embedding:__init(numEmbeddings, embeddingDim, options)
   options = modern.options(self, options, OPTIONS)
   parent.__init(
      self,
      modern.count(self, 'numEmbeddings', numEmbeddings),
      modern.count(self, 'embeddingDim', embeddingDim)
   )
   self.paddingValue = nil
   lookups.configure(self, options)
   lookups.clearPadding(self)
end

---A layer whose weight is this matrix, and not a copy. Unless `freeze` is false it is not trained,
---even in a model that is, until `requireGrad` is called on the layer itself.
---@param embeddings torch.Tensor
---@param options? table `freeze`, and those of the constructor
---@return nn.Embedding
function Embedding.fromPretrained(embeddings, options)
   return lookups.fromPretrained(Embedding, embeddings, options)
end

-- The parent's `updateOutput` has applied `maxNorm`, so that a backward pass does not.
function Embedding:compute(input)
   return F.embedding(input, self.weight, {
      paddingIdx = self.paddingIdx,
      scaleGradByFreq = lookups.scalesByFrequency(self),
      sparse = self.sparse,
   })
end

function Embedding:accGradParameters(input, gradOutput, scale)
   if not self.frozen then LookupTable.accGradParameters(self, input, gradOutput, scale) end
end
