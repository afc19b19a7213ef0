---Cuts a template into tokens, and drops the white space that Jinja drops with `trim_blocks` and
---`lstrip_blocks`, which Hugging Face sets.
local limits = require 'transformers.internal.jinja.limits'
local placesOf = require 'transformers.internal.jinja.placesOf'
local text = require 'transformers.internal.jinja.text'
local utf8 = require 'torch.internal.utf8'
local values = require 'transformers.internal.jinja.values'

local fail = limits.fail

---@class jinja.Token
---@field type 'text'|'name'|'string'|'number'|'symbol'|'end'
---@field value any for a symbol, an operator or one of `{{`, `}}`, `{%` and `%}`
---@field line integer

---@class jinja.Lexer
---@field private source string
---@field private at integer the first byte that has not been read
---@field private line integer
---@field private lineEnd number the first newline from `at` on
---@field private tokens jinja.Token[]
local Lexer = {}
Lexer.__index = Lexer

---@private
function Lexer:moveTo(at)
   while self.lineEnd < at do
      self.line = self.line + 1
      self.lineEnd = self.source:find('\n', self.lineEnd + 1, true) or math.huge
   end
   self.at = at
   limits.at(self.line)
end

---Reads what an anchored pattern matches here, if it does.
---@private
---@return string?
function Lexer:take(pattern)
   local match = self.source:match(pattern, self.at)
   if match then self:moveTo(self.at + #match) end
   return match
end

---@private
function Lexer:emit(type, value)
   table.insert(self.tokens, { type = type, value = value, line = self.line })
end

-- Literals

-- stylua: ignore
local ESCAPES = {
   a = '\a', b = '\b', f = '\f', n = '\n', r = '\r', t = '\t', v = '\v',
   ['\\'] = '\\', ["'"] = "'", ['"'] = '"', ['\n'] = '',
}
local HEX_DIGITS = { x = 2, u = 4, U = 8 }

---Reads what follows a backslash. As in Python, one that starts no escape stays.
---@private
function Lexer:escape()
   local octal = self:take('^[0-7][0-7]?[0-7]?')
   if octal then return utf8.encode(tonumber(octal, 8)) end
   local letter = self:take('^.') or ''
   if letter == 'N' then fail('the escape \\N is not supported') end
   if not HEX_DIGITS[letter] then return ESCAPES[letter] or ('\\' .. letter) end
   local digits = self:take('^' .. ('%x'):rep(HEX_DIGITS[letter]))
   local code = digits and tonumber('0x' .. digits)
   if not code or code > utf8.LAST then fail('the escape \\%s is malformed', letter) end
   return utf8.encode(code --[[@as integer]])
end

---@private
function Lexer:string(quote)
   local parts, line = {}, self.line
   while true do
      table.insert(parts, self:take('^[^\\' .. quote .. ']*'))
      local stop = self:take('^.')
      if stop == quote then return table.concat(parts) end
      if not stop then
         limits.at(line)
         fail('a string is not closed')
      end
      table.insert(parts, self:escape())
   end
end

---@private
function Lexer:number()
   local isIndex = self.source:sub(self.at - 1, self.at - 1) == '.' -- as in `rows.0.1`
   local whole = self:take('^0[xX]%x+') or self:take('^[%d_]+')
   local fraction = not isIndex and self:take('^%.%d[%d_]*') or ''
   local exponent = not isIndex and self:take('^[eE][-+]?%d+') or ''
   local number = tonumber(((whole .. fraction .. exponent):gsub('_', '')))
      or fail('a number is malformed')
   return fraction .. exponent == '' and values.int(number) or values.float(number)
end

-- Tags

local PAIRS = placesOf { '==', '!=', '<=', '>=', '//', '**' }
local NESTING = { ['('] = 1, ['['] = 1, ['{'] = 1, [')'] = -1, [']'] = -1, ['}'] = -1 }

---Reads one token inside a tag.
---@private
---@return integer nesting the change in the number of open brackets
function Lexer:token()
   local pair = self.source:sub(self.at, self.at + 1)
   if pair:find('^[%a_]') then
      self:emit('name', self:take('^[%w_]+'))
   elseif pair:find('^%d') then
      self:emit('number', self:number())
   elseif pair:find('^["\']') then
      self:emit('string', self:string(self:take('^.')))
   else
      local symbol = self:take(PAIRS[pair] and '^..' or '^[-+*/%%~()[%]{}<>=.:|,]')
         or fail('unexpected character %s', self:take('^.[\128-\191]*'))
      self:emit('symbol', symbol)
      return NESTING[symbol] or 0
   end
   return 0
end

---@private
function Lexer:skipSpace() self:moveTo(text.skipSpace(self.source, self.at)) end

---Drops the white space after a tag.
---@private
---@param ending string that of the tag, with any sign before it
function Lexer:trimAfter(ending)
   if ending:find('^%-') then
      self:skipSpace()
   elseif ending == '%}' or ending == '#}' then
      self:take('^\n')
   end
end

local ENDINGS = { ['{{'] = '^%-?}}', ['{%'] = '^[-+]?%%}' }

---@private
function Lexer:tag(opening)
   local line, nesting = self.line, 0
   self:emit('symbol', opening)
   while true do
      self:skipSpace()
      local ending = nesting <= 0 and self:take(ENDINGS[opening])
      if ending then
         self:emit('symbol', ending:sub(-2))
         return self:trimAfter(ending)
      elseif self.at > #self.source then
         limits.at(line)
         fail('%s is not closed', opening)
      end
      nesting = nesting + self:token()
   end
end

---@private
function Lexer:comment()
   local _, last = self.source:find('#}', self.at, true)
   if not last then fail('{# is not closed') end
   local ending = self.source:sub(math.max(self.at, last - 2), last):match('[-+]?#}')
   self:moveTo(last + 1)
   self:trimAfter(ending)
end

---Reads the text up to a tag, and the tag's opening.
---@private
---@param stop integer where the tag starts
---@return string opening
function Lexer:textBefore(stop)
   local opening, sign = self.source:match('^(..)([-+]?)', stop)
   local data = self.source:sub(self.at, stop - 1)
   if sign == '-' then
      data = text.rstrip(data)
   elseif sign == '' and opening ~= '{{' then
      local lineStart = data:match('^.*\n()')
         or (self.at == 1 or self.source:sub(self.at - 1, self.at - 1) == '\n') and 1
      if lineStart and text.skipSpace(data, lineStart) > #data then
         data = data:sub(1, lineStart - 1)
      end
   end
   if data ~= '' then self:emit('text', data) end
   self:moveTo(stop + #opening + #sign)
   return opening
end

---@private
---@param start string the tag `raw` after its opening
function Lexer:raw(start)
   if start:find('%-%%}$') then self:skipSpace() end
   local stop = self.source:find('{%%[-+]?%s*endraw%s*[-+]?%%}', self.at)
   self:textBefore(stop or fail('raw is not closed'))
   self:take('^%s*endraw%s*')
   self:trimAfter(assert(self:take(ENDINGS['{%'])))
end

---@param source string
---@return jinja.Token[]
function Lexer.tokenize(source)
   source = source:gsub('\r\n?', '\n'):gsub('\n$', '')
   local self = setmetatable({ source = source, line = 0, lineEnd = 0, tokens = {} }, Lexer)
   self:moveTo(1)
   while true do
      local stop = source:find('{[{%%#]', self.at)
      if not stop then break end
      local opening = self:textBefore(stop)
      local raw = opening == '{%' and self:take('^%s*raw%s*%-?%%}')
      if raw then
         self:raw(raw)
      elseif opening == '{#' then
         self:comment()
      else
         self:tag(opening)
      end
   end
   if self.at <= #source then self:emit('text', self:take('^.*')) end
   self:emit('end')
   return self.tokens
end

return Lexer
