---The part of a tokenizer that is in C: see native/THTokenizer.h. Here ids count from 1.
local TH = require 'torch.internal.TH'
local ffi = require 'ffi'
local library = require 'transformers.internal.tokenizer.library'
local newTable = require 'table.new'

---@class transformers.Encoder
---@field C any the library
---@field handle any
---@field tokens any where C puts the address of tokens
local Encoder = {}
Encoder.__index = Encoder

local length, address =
   ffi.new('size_t[1]'), --[[@as any]]
   ffi.new('const char *[1]') --[[@as any]]

---@return transformers.Encoder
function Encoder.new()
   local C = library()
   local handle = C.THTokenizer_new()
   if handle == nil then TH.raise('not enough memory for a tokenizer') end
   local tokens = ffi.new('const THTokenizerToken *[1]')
   return setmetatable(
      { C = C, handle = ffi.gc(handle, C.THTokenizer_free), tokens = tokens },
      Encoder
   )
end

---Calls a function of the library that can fail.
---@param name string what to blame
---@param action string its name after THTokenizer_
---@param ... any
function Encoder:call(name, action, ...)
   if self.C['THTokenizer_' .. action](self.handle, ...) then return end
   TH.raise('%s: %s', name, ffi.string(self.C.THTokenizer_error()))
end

---@param text string
---@param name string what to blame
---@param wantsWords? boolean
---@return transformers.Sequence
function Encoder:encode(text, name, wantsWords)
   self:call(name, 'encode', text, #text, self.tokens, length)
   local tokens, count = self.tokens[0], tonumber(length[0]) --[[@as integer]]
   local ids, words = newTable(count, 0), wantsWords and newTable(count, 0) or nil
   for i = 1, count do
      ids[i] = tokens[i - 1].id + 1
      if words then words[i] = tokens[i - 1].word + 1 end
   end
   self.C.THTokenizer_release(self.handle)
   return { ids = ids, words = words }
end

---@param text string
---@param name string what to blame
---@return string
function Encoder:normalize(text, name)
   self:call(name, 'normalize', text, #text, address, length)
   return ffi.string(address[0], length[0])
end

---@param token string
---@return integer? id in the model's vocabulary
function Encoder:idOf(token)
   local id = self.C.THTokenizer_idOf(self.handle, token, #token)
   return id >= 0 and id + 1 or nil
end

---@param id integer from 1 to 2^31
---@return string? token of the model's vocabulary
function Encoder:tokenOf(id)
   local token = self.C.THTokenizer_tokenOf(self.handle, id - 1, length)
   return token ~= nil and ffi.string(token, length[0]) or nil
end

return Encoder
