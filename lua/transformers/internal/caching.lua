---How models and generation fill a `transformers.Cache`.
local TH = require 'torch.internal.TH'
local handles = require 'torch.internal.handles'

local C = TH.C

local caching = {}

---Before a model reads some more tokens.
---@param cache transformers.Cache
---@param sequences transformers.Sequences
---@param layers integer
function caching.admit(cache, sequences, layers)
   local batch, first, count = sequences.ids:size(1), cache.length + 1, sequences.length
   if cache.length + count > cache.capacity then
      TH.raise('the cache has room for %d tokens, not %d', cache.capacity, cache.length + count)
   elseif cache.ids and (cache.ids:size(1) ~= batch or cache.layers ~= layers) then
      if cache.length > 0 then TH.raise('the cache is that of another batch or model; reset it') end
      cache:reset()
   end
   cache.ids, cache.layers = cache.ids or sequences.ids.new(batch, cache.capacity), layers
   local ids = cache.ids:narrow(2, first, count):copy(sequences.ids)
   if sequences.mask then ids:maskedFill(sequences.mask:narrow(2, first, count):eq(0), 0) end
end

local function reserve(dtype, count)
   return handles.adoptStorage(C.TH_newReservedStorage(dtype, count))
end

local function newStore(cache, keys, width)
   local batch, like = keys:size(1), handles.header(keys)
   local sizes =
      torch.LongStorage { cache.layers, 2, batch, keys:size(3) / width, cache.capacity, width }
   if like.device ~= C.TH_CPU then return keys.new(sizes) end
   local count = cache.layers * 2 * batch * keys:size(3) * cache.capacity
   return keys.new(TH.call(reserve, like.dtype, count), 1, sizes)
end

---Where a layer keeps its keys and values.
---@param cache transformers.Cache
---@param layer { heads: transformers.Heads, number?: integer }
---@param keys torch.Tensor its new ones
---@return torch.Tensor
function caching.storeOf(cache, layer, keys)
   cache.store = cache.store or newStore(cache, keys, layer.heads.width)
   C.TH_suspectGarbage(2 * keys:nElement() * keys:elementSize())
   return cache.store[layer.number]
end

---After a graph has written the keys and the values of one more token of each sequence.
---@param cache transformers.Cache
---@param ids torch.Tensor batch x 1
function caching.append(cache, ids)
   cache.length = cache.length + 1
   cache.ids:narrow(2, cache.length, 1):copy(ids)
end

---How many of a cache's tokens are the first of these, in every sequence.
---@param cache transformers.Cache
---@param ids torch.Tensor batch x length, with 0 for padding
---@return integer
function caching.sharedWith(cache, ids)
   local length = math.min(cache.length, ids:size(2))
   if length == 0 or cache.ids:size(1) ~= ids:size(1) then return 0 end
   local differs = cache.ids:narrow(2, 1, length):long():ne(ids:narrow(2, 1, length)):max(1)[1]
   return differs:any() and differs:nonzero()[1][1] - 1 or length
end

return caching
