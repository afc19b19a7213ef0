local arguments = require 'torch.internal.arguments'
local ops = require 'nn.internal.ops'
local option = require 'torch.internal.options'

---@class nn.functional
local F = nn.functional

local NAME = 'scaledDotProductAttention'

---@class nn.AttentionOptions
---@field attnMask? torch.Tensor is added to the scores; in a ByteTensor, 1 lets a key take part
---@field dropoutP? number the probability of dropping each weight, 0 by default
---@field isCausal? boolean whether query i sees only the keys up to i
---@field scale? number of the scores, by default 1 / sqrt(E)
---@field enableGqa? boolean whether neighbouring heads of the query share one of the key and value

local OPTIONS =
   { attnMask = true, dropoutP = true, isCausal = true, scale = true, enableGqa = true }

---softmax(scale * query key' + mask) value. Leading dimensions broadcast, and a query whose keys
---are all masked gets zeros.
---@param query torch.Tensor ... x L x E
---@param key torch.Tensor ... x S x E
---@param value torch.Tensor ... x S x F
---@param options? nn.AttentionOptions
---@return torch.Tensor result ... x L x F
function F.scaledDotProductAttention(query, key, value, options)
   options = option.known(options, OPTIONS, NAME)
   local dims = arguments.tensor(query, NAME):dim()
   key, value = arguments.tensor(key, NAME), arguments.tensor(value, NAME)
   local mask = arguments.optionalTensor(options.attnMask, NAME) or false
   local scale = arguments.number(options.scale or dims > 0 and query:size(dims) ^ -0.5 or 1, NAME)
   local causal, dropout = not not options.isCausal, arguments.number(options.dropoutP or 0, NAME)
   if options.enableGqa then
      return (ops.groupedAttention(query, key, value, mask, scale, causal, 0, dropout, false))
   end
   return ops.attention(query, key, value, mask, scale, causal, dropout)
end
