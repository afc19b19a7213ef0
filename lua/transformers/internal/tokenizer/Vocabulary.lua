---All of a tokenizer's tokens: its model's, and those that are added to them.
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
---@field engine transformers.Engine
---@field size integer
---@field addedIds table<string, integer>
local Vocabulary = {}
Vocabulary.__index = Vocabulary

---As in Hugging Face, a token that the model lacks takes the next id, whatever its file says.
---@param token transformers.AddedToken
---@param name string
function Vocabulary:add(token, name)
   local engine, content = self.engine, token.content
   local id = engine:idOf(content)
   if not id then
      self.size = self.size + 1
      id = self.size
   end
   local sought = token.normalized and engine:normalize(content, name) or content
   local added = ffi.new('THTokenizerAdded', token) --[[@as any]]
   added.id = id - 1
   engine:call(name, 'addAdded', added, sought, #sought)
   self.addedIds[content] = id
end

---Adds tokens to an engine that has its steps and its model.
---@param engine transformers.Engine
---@param size integer how many tokens the model has
---@param added transformers.AddedToken[]
---@param name string what to blame
---@return transformers.Vocabulary
function Vocabulary.new(engine, size, added, name)
   local self = { engine = engine, size = size, addedIds = {} }
   setmetatable(self, Vocabulary)
   for _, token in ipairs(added) do
      self:add(token, name)
   end
   return self
end

---@param token string
---@return integer?
function Vocabulary:idOf(token) return self.addedIds[token] or self.engine:idOf(token) end

return Vocabulary
