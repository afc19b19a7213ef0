local inputs = require 'nn.layers.internal.inputs'
local modern = require 'nn.layers.internal.modern'
local transformer = require 'nn.layers.internal.transformer'

---Self-attention and then a feed-forward network, each with dropout, a residual connection and a
---layer normalisation.
---
---The input is length x batch x features, or one sequence. `srcMask`, `srcKeyPaddingMask` and
---`isCausal` mean what they do to nn.MultiheadAttention. They follow it by position or as options,
---or in a container go with it in one table: `{x, srcMask = mask}`.
---@class nn.TransformerEncoderLayer: nn.Block
---@field self_attn nn.MultiheadAttention
---@field linear1 nn.Linear
---@field linear2 nn.Linear
---@field norm1 nn.LayerNorm
---@field norm2 nn.LayerNorm
local TransformerEncoderLayer, parent = modern.class('nn.TransformerEncoderLayer', 'nn.Block')

TransformerEncoderLayer.optionOrder = transformer.ORDER

---@class nn.TransformerEncoderLayerOptions
---@field dimFeedforward? integer 2048 by default
---@field dropout? number 0.1 by default
---@field activation? 'relu'|'gelu'|nn.Module|fun(x: torch.Tensor): torch.Tensor
---@field layerNormEps? number 1e-5 by default
---@field batchFirst? boolean whether the input is batch x length x features
---@field normFirst? boolean whether to normalise before each part, not after it
---@field bias? boolean true by default

---@param dModel integer the number of features
---@param nhead integer the number of heads
---@param options? nn.TransformerEncoderLayerOptions
function TransformerEncoderLayer:__init(dModel, nhead, options)
   parent.__init(self)
   transformer.build(self, { 'self_attn' }, dModel, nhead, options)
end

local function attend(self, x, input)
   local mask, padding = input.srcMask, input.srcKeyPaddingMask
   return transformer.attend(self.self_attn, x, x, mask, padding, input.isCausal)
end

local readInput = inputs.reader(1, 'srcMask srcKeyPaddingMask', 'isCausal')

function TransformerEncoderLayer:compute(...)
   transformer.checkFields(self, self.self_attn)
   local input = readInput(self, ...)
   local x = transformer.tamePadding(input[1], input.srcKeyPaddingMask, self.self_attn.batchFirst)
   x = transformer.residual(self, x, self.norm1, attend, input)
   return transformer.residual(self, x, self.norm2, transformer.feedForward)
end
