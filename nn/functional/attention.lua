local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local nest = require 'nn.internal.nest'
local ops = require 'nn.internal.ops'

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

---Repeats each head of x, so that it has as many as the query.
local function matchHeads(x, query)
   local dim = x:dim() - 2
   local times = dim > 0 and query:dim() > 2 and query:size(query:dim() - 2) / x:size(dim)
   if not times or times % 1 ~= 0 then
      TH.raise(
         '%s: the heads of %s cannot share those of %s',
         NAME,
         nest.describe(query),
         nest.describe(x)
      )
   end
   local repeated, merged = x:size():totable(), x:size():totable()
   table.insert(repeated, dim + 1, times)
   merged[dim] = merged[dim] * times
   x = ops.expand(ops.unsqueeze(x, dim), arguments.shape(NAME, unpack(repeated)))
   return ops.reshape(x, arguments.shape(NAME, unpack(merged)))
end

---softmax(scale * query key' + mask) value. Leading dimensions broadcast, and a query whose keys
---are all masked gets zeros.
---@param query torch.Tensor ... x L x E
---@param key torch.Tensor ... x S x E
---@param value torch.Tensor ... x S x F
---@param options? nn.AttentionOptions
---@return torch.Tensor result ... x L x F
function F.scaledDotProductAttention(query, key, value, options)
   options = arguments.options(options, OPTIONS, NAME)
   local dims = arguments.tensor(query, NAME):dim()
   key, value = arguments.tensor(key, NAME), arguments.tensor(value, NAME)
   if options.enableGqa then
      key, value = matchHeads(key, query), matchHeads(value, query)
   end
   return ops.attention(
      query,
      key,
      value,
      arguments.optionalTensor(options.attnMask, NAME) or false,
      arguments.number(options.scale or dims > 0 and query:size(dims) ^ -0.5 or 1, NAME),
      not not options.isCausal,
      arguments.number(options.dropoutP or 0, NAME)
   )
end
