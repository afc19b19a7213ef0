local TH = require 'torch.internal.TH'
local handles = require 'torch.internal.handles'
local option = require 'torch.internal.options'
local transformers = require 'transformers.internal.package'

local C = TH.C

---The keys and the values of the tokens that a language model has read, so that a further token
---costs one pass over the weights. Its room is set aside once and is never copied, and on the CPU
---it takes memory only as it fills.
---@class transformers.Cache
---@field length integer how many tokens of each sequence it holds
---@field capacity integer
---@field package store? torch.Tensor layers x 2 x batch x heads x capacity x width
---@field private layers? integer
---@field private ids? torch.Tensor batch x capacity: the tokens, with 0 for padding
---@overload fun(capacity: integer): transformers.Cache
local Cache = torch.class('transformers.Cache', nil, transformers)

---@param capacity integer the most tokens of each sequence, such as `model.maxLength`
function Cache:__init(capacity)
   self.capacity = option.read('transformers.Cache', 'the capacity', option.period, capacity)
   self.length = 0
end

---Forgets all but the first `length` tokens.
---@param length integer
function Cache:crop(length)
   self.length = math.min(self.length, option.read('crop', 'the length', option.count, length))
end

---Forgets all, and gives the memory back.
function Cache:reset()
   if self.store then self.store:storage():resize(0) end
   self.length, self.store, self.ids = 0, nil, nil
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
   if not self.store then
      local batch, like = keys:size(1), handles.header(keys)
      local sizes = torch.LongStorage {
         self.layers,
         2,
         batch,
         keys:size(3) / heads.width,
         self.capacity,
         heads.width,
      }
      local count = self.layers * 2 * batch * keys:size(3) * self.capacity
      self.store = like.device == C.TH_CPU
            and keys.new(TH.call(reserve, like.dtype, count), 1, sizes)
         or keys.new(sizes)
   end
   C.TH_suspectGarbage(2 * keys:nElement() * keys:elementSize())
   return self.store[number]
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

---After a graph has written the keys and the values of one more token of each sequence.
---@package
---@param ids torch.Tensor batch x 1
function Cache:append(ids)
   self.length = self.length + 1
   self.ids:narrow(2, self.length, 1):copy(ids)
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
