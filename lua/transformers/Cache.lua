local option = require 'torch.internal.options'
local transformers = require 'transformers.internal.package'

---The keys and the values of the tokens that a language model has read, so that a further token
---costs one pass over the weights. Its room is set aside once and is never copied, and on the CPU
---it takes memory only as it fills.
---@class transformers.Cache
---@field length integer how many tokens of each sequence it holds
---@field capacity integer
---@field store? torch.Tensor layers x 2 x batch x heads x capacity x width
---@field layers? integer
---@field ids? torch.Tensor batch x capacity: the tokens, with 0 for padding
---@field isPadded? boolean whether any of those may be 0
---@field changes integer how often a call has changed it
---@overload fun(capacity: integer): transformers.Cache
local Cache = torch.class('transformers.Cache', nil, transformers)

---@param capacity integer the most tokens of each sequence, such as `model.maxLength`
function Cache:__init(capacity)
   self.capacity = option.read('transformers.Cache', 'the capacity', option.period, capacity)
   self.length, self.changes = 0, 0
end

---Forgets all but the first `length` tokens.
---@param length integer
function Cache:crop(length)
   self.length = math.min(self.length, option.read('crop', 'the length', option.count, length))
   self.changes = self.changes + 1
end

---Forgets all, and gives the memory back.
function Cache:reset()
   if self.store then self.store:storage():resize(0) end
   self:crop(0)
   self.store, self.ids, self.isPadded = nil, nil, nil
end
