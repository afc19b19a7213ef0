local TH = require 'torch.internal.TH'
local handles = require 'torch.internal.handles'
local option = require 'torch.internal.options'
local transformers = require 'transformers.internal.package'

local C = TH.C

---The keys and the values of the tokens that a language model has read, so that a further token
---costs one pass over the weights. Its room is set aside once, and is never copied.
---@class transformers.Cache
---@field length integer how many tokens of each sequence it holds
---@field capacity integer
---@field private stores torch.Tensor[] for each layer, 2 x batch x heads x capacity x width
---@field private ids? torch.Tensor batch x capacity: the tokens, with 0 for padding
---@overload fun(capacity: integer): transformers.Cache
local Cache = torch.class('transformers.Cache', nil, transformers)

---A larger cache on the CPU takes memory only as it fills. A smaller one comes from the allocator,
---whose pages are quicker to begin with.
local MOST_BYTES_AT_ONCE = 16 * 2 ^ 20

---@param capacity integer the most tokens of each sequence, such as `model.maxLength`
function Cache:__init(capacity)
   self.capacity = option.read('transformers.Cache', 'the capacity', option.period, capacity)
   self.length, self.stores = 0, {}
end

---Forgets all but the first `length` tokens.
---@param length integer
function Cache:crop(length)
   self.length = math.min(self.length, option.read('crop', 'the length', option.count, length))
end

---Forgets all, and gives the memory back.
function Cache:reset()
   for _, store in pairs(self.stores) do
      store:set()
   end
   self.length, self.stores, self.ids = 0, {}, nil
end

local function reserve(dtype, count)
   return handles.adoptStorage(C.TH_newReservedStorage(dtype, count))
end

---@package
---@param number integer of the layer
---@param keys torch.Tensor its new ones
---@param heads transformers.Heads
---@return torch.Tensor
function Cache:storeOf(number, keys, heads)
   if self.stores[number] then return self.stores[number] end
   local sizes = { 2, keys:size(1), keys:size(3) / heads.width, self.capacity, heads.width }
   local count, header = 2 * keys:size(1) * keys:size(3) * self.capacity, handles.header(keys)
   local isLarge = count * keys:elementSize() * self.layers > MOST_BYTES_AT_ONCE
   self.stores[number] = isLarge
         and header.device == C.TH_CPU
         and keys.new(TH.call(reserve, header.dtype, count), 1, torch.LongStorage(sizes))
      or keys.new(unpack(sizes))
   return self.stores[number]
end

---Before a model reads some more tokens.
---@package
---@param sequences transformers.Sequences
---@param layers integer
function Cache:admit(sequences, layers)
   local batch, length = sequences.ids:size(1), self.length + sequences.length
   if length > self.capacity then
      TH.raise('the cache has room for %d tokens, not %d', self.capacity, length)
   elseif self.ids and (self.ids:size(1) ~= batch or self.layers ~= layers) then
      if self.length > 0 then TH.raise('the cache is that of another batch or model; reset it') end
      self:reset()
   end
   self.ids, self.layers = self.ids or sequences.ids.new(batch, self.capacity), layers
   local ids = self.ids:narrow(2, self.length + 1, sequences.length):copy(sequences.ids)
   if sequences.mask then
      ids:maskedFill(sequences.mask:narrow(2, self.length + 1, sequences.length):eq(0), 0)
   end
end

---How many of its tokens are the first of these, in every sequence.
---@package
---@param ids torch.Tensor batch x length, with 0 for padding
---@return integer
function Cache:sharedWith(ids)
   local length = math.min(self.length, ids:size(2))
   if length == 0 or self.ids:size(1) ~= ids:size(1) then return 0 end
   local differs = self.ids:narrow(2, 1, length):long():ne(ids:narrow(2, 1, length)):max(1)[1]
   return differs:any() and differs:nonzero()[1][1] - 1 or length
end
