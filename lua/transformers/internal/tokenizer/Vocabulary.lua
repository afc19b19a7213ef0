---All of a tokenizer's tokens: its model's, and those that are added to them.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local ffi = require 'ffi'

---@class transformers.AddedToken
---@field content string
---@field special boolean whether decoding may skip it
---@field normalized boolean
---@field singleWord boolean
---@field lstrip boolean
---@field rstrip boolean
---@field place? integer its id in the file, which decides only the order

---@class transformers.Vocabulary
---@field encoder transformers.Encoder
---@field size integer
---@field addedIds table<string, integer>
---@field addedTokens table<integer, string> as they are sought, and so perhaps normalized
---@field special table<integer, boolean>
local Vocabulary = {}
Vocabulary.__index = Vocabulary

---As in Hugging Face, a token that the model lacks takes the next id, whatever its file says.
---@param token transformers.AddedToken
---@param name string
function Vocabulary:add(token, name)
   local encoder, content = self.encoder, token.content
   local id = encoder:idOf(content)
   if not id then
      self.size = self.size + 1
      id = self.size
   end
   local sought = token.normalized and encoder:normalize(content, name) or content
   local added = ffi.new('THTokenizerAdded', token) --[[@as any]]
   added.id = id - 1
   encoder:call(name, 'addAdded', added, sought, #sought)
   self.addedIds[content], self.addedTokens[id], self.special[id] = id, sought, token.special
end

---Finishes an encoder that has its steps and its model.
---@param encoder transformers.Encoder
---@param size integer how many tokens the model has
---@param added transformers.AddedToken[]
---@param name string what to blame
---@return transformers.Vocabulary
function Vocabulary.new(encoder, size, added, name)
   local self = { encoder = encoder, size = size, addedIds = {}, addedTokens = {}, special = {} }
   setmetatable(self, Vocabulary)
   for _, token in ipairs(added) do
      self:add(token, name)
   end
   encoder:call(name, 'finish')
   return self
end

---@param token string
---@return integer?
function Vocabulary:idOf(token) return self.addedIds[token] or self.encoder:idOf(token) end

---@param id any
---@param name string what to blame if it is no token's id
---@return string
function Vocabulary:tokenOf(id, name)
   local isPossible = type(id) == 'number' and id >= 1 and id <= 2 ^ 31 and id % 1 == 0
   local token = isPossible and (self.addedTokens[id] or self.encoder:tokenOf(id))
   if not token then
      local message = '%s: %s is not the id of a token; ids count from 1, and there are %d'
      TH.raise(message, name, arguments.describe(id), self.size)
   end
   return token --[[@as string]]
end

return Vocabulary
