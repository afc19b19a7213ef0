---How models and generation fill a `transformers.Cache`.
local TH = require 'torch.internal.TH'
local handles = require 'torch.internal.handles'

local C = TH.C

local caching = {}

---The model that began to fill each cache, and how its weights were then.
---@type table<transformers.Cache, { model?: transformers.Model, weights: string }>
local origins = setmetatable({}, { __mode = 'k' })

local WEAK = { __mode = 'v' }

---A text that changes with each write to a model's weights.
local function stampOf(model)
   local stamps = {}
   for _, module in ipairs(model:listModules()) do
      for _, fields in ipairs { module.parameterNames, module.bufferNames } do
         for _, field in ipairs(fields) do
            local x = module[field]
            stamps[#stamps + 1] = x
               and ('%s %s'):format(handles.header(x).storage, handles.versionOf(x))
         end
      end
   end
   return table.concat(stamps, ' ')
end

---Before a model reads some more tokens.
---@param cache transformers.Cache
---@param sequences transformers.Sequences
---@param model transformers.Model
function caching.admit(cache, sequences, model)
   local batch, first, count = sequences.ids:size(1), cache.length + 1, sequences.length
   local layers, origin = model[model.prefix].depth, origins[cache]
   local fits = cache.ids and cache.ids:size(1) == batch and cache.layers == layers
   if cache.length + count > cache.capacity then
      TH.raise('the cache has room for %d tokens, not %d', cache.capacity, cache.length + count)
   elseif not fits or origin and origin.model ~= model then
      if cache.length > 0 then TH.raise('the cache is that of another batch or model; reset it') end
      cache:reset()
   end
   if first == 1 then
      origins[cache] = setmetatable({ model = model, weights = stampOf(model) }, WEAK)
   end
   cache.ids, cache.layers = cache.ids or sequences.ids.new(batch, cache.capacity), layers
   cache.isPadded, cache.changes = sequences.mask ~= nil, cache.changes + 1
   local ids = cache.ids:narrow(2, first, count):copy(sequences.ids)
   if sequences.mask then ids:maskedFill(sequences.mask:narrow(2, first, count):eq(0), 0) end
end

---Forgets all that a cache holds, unless it comes from the model as that is now.
---@param cache transformers.Cache
---@param model transformers.Model
function caching.dropStale(cache, model)
   local origin = origins[cache]
   if not (origin and origin.model == model and origin.weights == stampOf(model)) then
      cache:reset()
   end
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
