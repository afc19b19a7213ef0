local modern = require 'nn.layers.internal.modern'
local ops = require 'nn.internal.ops'
local option = require 'torch.internal.options'

require 'nn.layers.attention.MultiheadAttention'
require 'nn.layers.normalization.samplewise'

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

-- Programs may replace these with classes of their own.
local LayerNorm, MultiheadAttention = nn.LayerNorm, nn.MultiheadAttention

---@class nn.TransformerEncoderLayerOptions
---@field dimFeedforward? integer 2048 by default
---@field dropout? number 0.1 by default
---@field activation? 'relu'|'gelu'|nn.Module|fun(x: torch.Tensor): torch.Tensor
---@field layerNormEps? number 1e-5 by default
---@field batchFirst? boolean whether the input is batch x length x features
---@field normFirst? boolean whether to normalise before each part, not after it
---@field bias? boolean true by default

local DEFAULTS = {
   dimFeedforward = 2048,
   dropout = 0.1,
   layerNormEps = 1e-5,
   batchFirst = false,
   normFirst = false,
   bias = true,
}

---The activation, which may be of several types, and the other options.
local function splitOptions(self, given)
   local others = {}
   for key, value in
      pairs(type(given) == 'table' and given or option.known(given, {}, torch.type(self)))
   do
      if key ~= 'activation' then others[key] = value end
   end
   local activation = given and given.activation or 'relu'
   local callable = type(activation) == 'function' or torch.isTypeOf(activation, 'nn.Module')
   if activation ~= 'relu' and activation ~= 'gelu' and not callable then
      modern.refuse(self, 'activation', '"relu", "gelu", a module or a function', activation)
   end
   return activation, modern.options(self, others, DEFAULTS)
end

---@param dModel integer the number of features
---@param nhead integer the number of heads
---@param options? nn.TransformerEncoderLayerOptions
function TransformerEncoderLayer:__init(dModel, nhead, options)
   parent.__init(self)
   local activation, o = splitOptions(self, options)
   local hidden = modern.count(self, 'dimFeedforward', o.dimFeedforward)
   self.dropout, self.normFirst = modern.probability(self, 'dropout', o.dropout), o.normFirst
   self.self_attn = MultiheadAttention(
      dModel,
      nhead,
      { dropout = o.dropout, bias = o.bias, batchFirst = o.batchFirst }
   )
   self.linear1 = nn.Linear(dModel, hidden, o.bias)
   self.linear2 = nn.Linear(hidden, dModel, o.bias)
   self.norm1 = LayerNorm(dModel, { eps = o.layerNormEps, bias = o.bias })
   self.norm2 = LayerNorm(dModel, { eps = o.layerNormEps, bias = o.bias })
   self.activation = activation
end

local function attend(self, x, input)
   return self.self_attn:forward({
      x,
      x,
      x,
      attnMask = input.srcMask,
      keyPaddingMask = input.srcKeyPaddingMask,
      isCausal = input.isCausal,
      needWeights = false,
   })[1]
end

local function feedForward(self, x)
   local activate = type(self.activation) == 'string' and ops[self.activation] or self.activation
   return self.linear2:forward(modern.dropout(self, activate(self.linear1:forward(x))))
end

local function residual(self, x, norm, part, input)
   local change = part(self, self.normFirst and norm:forward(x) or x, input)
   local sum = ops.add(x, modern.dropout(self, change))
   return self.normFirst and sum or norm:forward(sum)
end

local INPUT = { true, srcMask = true, srcKeyPaddingMask = true, isCausal = 'flag' }

local BY_POSITION = { 'srcMask', 'srcKeyPaddingMask', 'isCausal' }

function TransformerEncoderLayer:compute(input, ...)
   if table.maxn { ... } > 0 then input = modern.byPosition(self, 1, BY_POSITION, input, ...) end
   input = modern.parts(self, input, INPUT)
   local x = modern.tamePadding(input[1], input.srcKeyPaddingMask, self.self_attn.batchFirst)
   return residual(self, residual(self, x, self.norm1, attend, input), self.norm2, feedForward)
end
