---Values as text: Python's `str`, `repr` and `json.dumps`.
local buffers = require 'string.buffer'
local limits = require 'transformers.internal.jinja.limits'
local text = require 'transformers.internal.jinja.text'
local values = require 'transformers.internal.jinja.values'

local fail, kindOf, write = limits.fail, values.kindOf, text.write

local printing = {}

-- Numbers and strings

---The fewest digits that give the number back, and the power of ten of the first.
local function shortest(number)
   local written
   for decimals = 0, 16 do
      limits.spend(8)
      written = ('%.' .. decimals .. 'e'):format(number)
      if tonumber(written) == number then break end
   end
   local first, rest, exponent = written:match('(%d)%.?(%d*)e(.*)')
   return first .. rest, tonumber(exponent)
end

local function floatText(number, words)
   if number ~= number then return words.nan end
   local sign = (number < 0 or 1 / number < 0) and '-' or ''
   if math.abs(number) == math.huge then return sign .. words.infinity end
   local digits, exponent = shortest(math.abs(number))
   if exponent < -4 or exponent >= 16 then
      return ('%s%se%+03d'):format(sign, digits:gsub('^(%d)(%d)', '%1.%2'), exponent)
   end
   if exponent < 0 then return sign .. '0.' .. ('0'):rep(-exponent - 1) .. digits end
   digits = digits .. ('0'):rep(exponent + 2 - #digits)
   return sign .. digits:sub(1, exponent + 1) .. '.' .. digits:sub(exponent + 2)
end

local ESCAPES = { ['\\'] = '\\\\', ['\n'] = '\\n', ['\r'] = '\\r', ['\t'] = '\\t' }
local JSON_ESCAPES = { ['"'] = '\\"', ['\b'] = '\\b', ['\f'] = '\\f' }

---Controls, marks of format and characters for private use, which `repr` escapes.
-- stylua: ignore
local UNPRINTABLE = {
   { 0, 0x1F }, { 0x7F, 0xA0 }, { 0xAD, 0xAD }, { 0x200B, 0x200F }, { 0x202A, 0x202E },
   { 0x2060, 0x206F }, { 0xE000, 0xF8FF }, { 0xFEFF, 0xFEFF }, { 0xE0000, 0xE007F },
}

local function isPrintable(character, code)
   for _, range in ipairs(UNPRINTABLE) do
      if code < range[1] then break end
      if code <= range[2] then return false end
   end
   return not text.SPACES[character]
end

local function pythonString(s)
   local quote = s:find("'", 1, true) and not s:find('"', 1, true) and '"' or "'"
   local escaped = text.substitute(s, "[%c\\'\194-\244][\128-\191]*", function(character)
      if character == quote then return '\\' .. quote end
      if ESCAPES[character] then return ESCAPES[character] end
      local code = text.decode(character)
      if isPrintable(character, code) then return character end
      return (code < 0x100 and '\\x%02x' or code < 0x10000 and '\\u%04x' or '\\U%08x'):format(code)
   end)
   return quote .. escaped .. quote
end

local function jsonEscape(character)
   local short = ESCAPES[character] or JSON_ESCAPES[character]
   if short then return short end
   local code = text.decode(character)
   if code < 0x10000 then return ('\\u%04x'):format(code) end
   code = code - 0x10000
   return ('\\u%04x\\u%04x'):format(0xD800 + math.floor(code / 0x400), 0xDC00 + code % 0x400)
end

-- Nested values

---How values are written.
---@class jinja.Notation
---@field words table<any, string>
---@field quote fun(s: string): string
---@field comma string
---@field colon string
---@field isJson? boolean
---@field indent? string
---@field sortsKeys? boolean

---@type jinja.Notation
local PYTHON = {
   words = {
      [true] = 'True',
      [false] = 'False',
      [values.NONE] = 'None',
      nan = 'nan',
      infinity = 'inf',
   },
   quote = pythonString,
   comma = ', ',
   colon = ': ',
}

local JSON_WORDS = {
   [true] = 'true',
   [false] = 'false',
   [values.NONE] = 'null',
   nan = 'NaN',
   infinity = 'Infinity',
}

---@param notation jinja.Notation
local function scalarText(value, notation)
   local kind = kindOf(value)
   if kind == 'str' then return notation.quote(value) end
   if kind == 'int' then return ('%d'):format(value) end
   if kind == 'float' then return floatText(value.number, notation.words) end
   if kind == 'bool' or kind == 'None' then return notation.words[value] end
   if notation.isJson then
      fail('%s cannot be written as JSON', kindOf(values.defined(value)))
   elseif kind ~= 'undefined' then
      fail('printing a %s is not supported', kind)
   end
   return 'Undefined'
end

local writeValue

local function writeEntry(buffer, key, value, notation, level)
   if notation.isJson and type(key) ~= 'string' then key = scalarText(key, notation) end
   write(buffer, scalarText(key, notation))
   write(buffer, notation.colon)
   writeValue(buffer, value, notation, level)
end

---@param notation jinja.Notation
function writeValue(buffer, value, notation, level)
   local kind = kindOf(value)
   if kind ~= 'dict' and not values.isList(value) then
      return write(buffer, scalarText(value, notation))
   end
   limits.descend()
   local items, isTuple = values.items(value), kind == 'tuple' and not notation.isJson
   local brackets = kind == 'dict' and '{}' or isTuple and '()' or '[]'
   if kind == 'dict' and notation.sortsKeys then items = values.sorted(items) end
   write(buffer, brackets:sub(1, 1))
   for i, item in ipairs(items) do
      if i > 1 then write(buffer, notation.comma) end
      if notation.indent then write(buffer, '\n' .. text.rep(notation.indent, level + 1)) end
      if kind == 'dict' then
         writeEntry(buffer, item, value.map[item], notation, level + 1)
      else
         writeValue(buffer, item, notation, level + 1)
      end
   end
   if isTuple and #items == 1 then write(buffer, ',') end
   if notation.indent and #items > 0 then
      write(buffer, '\n' .. text.rep(notation.indent, level))
   end
   write(buffer, brackets:sub(2))
   limits.ascend()
end

local function written(value, notation)
   limits.spend(4)
   if type(value) ~= 'table' then return scalarText(value, notation) end
   local buffer = buffers.new()
   writeValue(buffer, value, notation, 0)
   return buffer:tostring()
end

---@param value jinja.Value
---@return string
function printing.repr(value) return written(value, PYTHON) end

---@param value jinja.Value
---@return string
function printing.str(value)
   if type(value) == 'string' then return value end
   return kindOf(value) == 'undefined' and '' or written(value, PYTHON)
end

---A name or a key, short enough for an error.
---@param key jinja.Value
---@return string
function printing.brief(key)
   if type(key) == 'table' then return 'of type ' .. key.kind end
   return type(key) == 'string' and ("'%s'"):format(key:sub(1, 60)) or printing.repr(key)
end

---@class jinja.JsonStyle
---@field isAscii? boolean
---@field indent? string
---@field comma? string
---@field colon? string
---@field sortsKeys? boolean

---@param value jinja.Value
---@param how jinja.JsonStyle
---@return string
function printing.json(value, how)
   local special = how.isAscii and '[%c"\\\128-\255][\128-\191]*' or '[%z\1-\31"\\]'
   return written(value, {
      words = JSON_WORDS,
      quote = function(s) return '"' .. text.substitute(s, special, jsonEscape) .. '"' end,
      comma = how.comma or how.indent and ',' or ', ',
      colon = how.colon or ': ',
      isJson = true,
      indent = how.indent,
      sortsKeys = how.sortsKeys,
   })
end

return printing
