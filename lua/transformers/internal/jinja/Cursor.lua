---The parser's place in the tokens.
local limits = require 'transformers.internal.jinja.limits'

---A node of the syntax tree. Its other fields depend on its type.
---@class jinja.Node
---@field type string
---@field line integer
---@field [any] any

---@class jinja.Cursor
---@field token jinja.Token the next
---@field loops integer how many loops a `break` here would be inside
---@field private tokens jinja.Token[]
---@field private at integer
local Cursor = {}
Cursor.__index = Cursor

---@param tokens jinja.Token[]
---@return jinja.Cursor
function Cursor.new(tokens)
   return setmetatable({ tokens = tokens, at = 1, token = tokens[1], loops = 0 }, Cursor)
end

---@return any value that of the token which it passes
function Cursor:advance()
   local token = self.token
   limits.at(token.line)
   self.at = math.min(self.at + 1, #self.tokens)
   self.token = self.tokens[self.at]
   return token.value
end

---The next token, or one further on, if it is a name or a symbol.
---@param ahead? integer
---@return string?
function Cursor:word(ahead)
   local token = self.tokens[self.at + (ahead or 0)]
   return token and (token.type == 'name' or token.type == 'symbol') and token.value or nil
end

---Passes a name or a symbol, if it is next.
---@param word string
---@return boolean
function Cursor:accept(word) return self:word() == word and self:advance() ~= nil end

local DESCRIPTIONS =
   { text = 'text', string = 'a string', number = 'a number', ['end'] = 'the end of the template' }

---@param wanted string
function Cursor:refuse(wanted)
   limits.at(self.token.line)
   local found = DESCRIPTIONS[self.token.type] or ("'%s'"):format(self.token.value)
   limits.fail('expected %s, found %s', wanted, found)
end

---@param word string
function Cursor:expect(word)
   if not self:accept(word) then self:refuse(("'%s'"):format(word)) end
end

---@return string
function Cursor:name()
   if self.token.type ~= 'name' then self:refuse('a name') end
   return self:advance()
end

---Reads items between commas, and then a closing bracket.
---@param closing string
---@param readItem fun(cursor: jinja.Cursor): any
---@return any[]
function Cursor:listUntil(closing, readItem)
   local items = {}
   while self:word() ~= closing do
      items[#items + 1] = readItem(self)
      if not self:accept(',') then break end
   end
   self:expect(closing)
   return items
end

---Makes a node, at the line of the token that was last passed.
---@param type string
---@param fields table
---@return jinja.Node
function Cursor:node(type, fields)
   fields.type, fields.line = type, fields.line or self.tokens[self.at - 1].line
   return fields
end

return Cursor
