---The part of a tokenizer that is in C: see native/THTokenizer.h. Here ids count from 1.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local ffi = require 'ffi'
local library = require 'transformers.internal.tokenizer.library'
local newTable = require 'table.new'

---@class transformers.Engine
---@field C any the library
---@field handle any
---@field tokens any where C puts the address of tokens
local Engine = {}
Engine.__index = Engine

local length, address =
   ffi.new('size_t[1]'), --[[@as any]]
   ffi.new('const char *[1]') --[[@as any]]

---@return transformers.Engine
function Engine.new()
   local C = library()
   local handle = C.THTokenizer_new()
   if handle == nil then TH.raise('not enough memory for a tokenizer') end
   local tokens = ffi.new('const THTokenizerToken *[1]')
   return setmetatable(
      { C = C, handle = ffi.gc(handle, C.THTokenizer_free), tokens = tokens },
      Engine
   )
end

---Calls a function of the library that can fail.
---@param name string what to blame
---@param action string its name after THTokenizer_
---@param ... any
function Engine:call(name, action, ...)
   if self.C['THTokenizer_' .. action](self.handle, ...) then return end
   TH.raise('%s: %s', name, ffi.string(self.C.THTokenizer_error()))
end

---@param text string
---@param name string what to blame
---@param wantsWords? boolean
---@return transformers.Sequence
function Engine:encode(text, name, wantsWords)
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
function Engine:normalize(text, name)
   self:call(name, 'normalize', text, #text, address, length)
   return ffi.string(address[0], length[0])
end

---@param token string
---@return integer? id in the model's vocabulary
function Engine:idOf(token)
   local id = self.C.THTokenizer_idOf(self.handle, token, #token)
   return id >= 0 and id + 1 or nil
end

local function isPossible(id)
   return type(id) == 'number' and id >= 1 and id <= 2 ^ 31 and id % 1 == 0
end

local function refuseId(id, name)
   TH.raise('%s: %s is not the id of a token; ids count from 1', name, arguments.describe(id))
end

---@param id any
---@param name string what to blame if it is no token's id
---@return string token an added one is as it is sought, and so perhaps normalized
function Engine:tokenOf(id, name)
   local token = isPossible(id) and self.C.THTokenizer_tokenOf(self.handle, id - 1, length) or nil
   if token == nil then refuseId(id, name) end
   return ffi.string(token, length[0])
end

---@return any stream for `decode`
function Engine:newStream()
   local stream = self.C.THTokenizer_newStream()
   if stream == nil then TH.raise('not enough memory for a stream') end
   return ffi.gc(stream, self.C.THTokenizer_freeStream)
end

local Ints = ffi.typeof('int32_t[?]')

---@param list any[] of ids
---@param how { count: integer, skipSpecial?: boolean, isLast: boolean }
---@param name string what to blame
---@param stream? any
---@return string
function Engine:decode(list, how, name, stream)
   local ids = Ints(how.count) --[[@as any]]
   for i = 1, how.count do
      if not isPossible(list[i]) then refuseId(list[i], name) end
      ids[i - 1] = list[i] - 1
   end
   local skips = how.skipSpecial == true
   self:call(name, 'decode', stream, ids, how.count, skips, how.isLast, address, length)
   local text = ffi.string(address[0], length[0])
   self.C.THTokenizer_release(self.handle)
   return text
end

return Engine
