---The methods of each kind of value. As in Hugging Face's sandbox, none changes its subject.
local builtins = require 'transformers.internal.jinja.builtins'
local interpolation = require 'transformers.internal.jinja.interpolation'
local letters = require 'transformers.internal.jinja.letters'
local limits = require 'transformers.internal.jinja.limits'
local text = require 'transformers.internal.jinja.text'
local values = require 'transformers.internal.jinja.values'

local fail = limits.fail

---@type table<string, table<string, jinja.Builtin>>
local methods = {}
local define

-- Strings

methods.str, define = builtins.family()

define('strip(s, chars?: str)', text.strip)
define('lstrip(s, chars?: str)', text.lstrip)
define('rstrip(s, chars?: str)', text.rstrip)
define('upper(s)', letters.upper)
define('lower(s)', letters.lower)
define('capitalize(s)', letters.capitalize)
define('title(s)', letters.title)
define('islower(s)', letters.isLower)
define('isupper(s)', letters.isUpper)
define('replace(s, old: str, new: str, count?: int)', text.replace)
define('format(s, ...)', interpolation.braces)
define('splitlines(s)', function(s) return values.list(text.lines(s)) end)

define('join(s, parts: items)', function(s, parts)
   for _, part in ipairs(parts) do
      if type(part) ~= 'string' then fail('join takes only str, not %s', values.kindOf(part)) end
   end
   return text.join(parts, s)
end)

local function split(s, separator, most)
   if separator == '' then fail('the separator is empty') end
   return separator and text.split(s, separator, most) or text.words(s, most)
end

local function backwards(s) return text.join(values.reversed(text.characters(s)), '') end

define('split(s, sep?: str, maxsplit?: int)', function(...) return values.list(split(...)) end)

define('rsplit(s, sep?: str, maxsplit?: int)', function(s, separator, most)
   -- Reversed bytes will do to find a separator, but white space is told by whole characters.
   local function flip(part) return separator and text.sub(part, 1):reverse() or backwards(part) end
   local parts = split(flip(s), separator and flip(separator), most)
   return values.list(values.map(values.reversed(parts), flip))
end)

define('partition(s, sep: str)', function(s, separator)
   local parts = split(s, separator, 1)
   return values.list({ parts[1], parts[2] and separator or '', parts[2] or '' }, 'tuple')
end)

local function starts(s, part) return text.sub(s, 1, #part) == part end
local function ends(s, part) return part == '' or text.sub(s, -#part) == part end

for name, has in pairs { startswith = starts, endswith = ends } do
   define(name .. '(s, part)', function(s, parts)
      for _, part in ipairs(values.kindOf(parts) == 'tuple' and parts or { parts }) do
         if type(part) ~= 'string' then fail('%s takes a str or a tuple of them', name) end
         if has(s, part) then return true end
      end
      return false
   end)
end

define(
   'removeprefix(s, prefix: str)',
   function(s, prefix) return starts(s, prefix) and text.sub(s, #prefix + 1) or s end
)
define(
   'removesuffix(s, suffix: str)',
   function(s, suffix) return ends(s, suffix) and text.sub(s, 1, #s - #suffix) or s end
)

local function find(s, part, start)
   local at = text.find(s, part, text.offset(s, start or 0))
   return at and text.length(s:sub(1, at - 1)) or -1
end

define('find(s, sub: str, start?: int)', find)

define('index(s, sub: str, start?: int)', function(...)
   local index = find(...)
   return index >= 0 and index or fail('index: the substring is not there')
end)

define('rfind(s, sub: str)', function(s, part)
   limits.scan(#s + #part)
   local at = text.find(s:reverse(), part:reverse(), 1)
   return at and text.length(s:sub(1, #s - #part - at + 1)) or -1
end)

define(
   'count(s, sub: str)',
   function(s, part) return part == '' and text.length(s) + 1 or #text.split(s, part) - 1 end
)

local function isDigit(character) return character:find('^%d') ~= nil end

for name, holds in pairs {
   isdigit = isDigit,
   isalpha = letters.isLetter,
   isalnum = function(character) return isDigit(character) or letters.isLetter(character) end,
   isspace = function(character) return text.SPACES[character] end,
} do
   define(name .. '(s)', function(s)
      for _, character in ipairs(text.characters(s)) do
         limits.spend(1)
         if not holds(character) then return false end
      end
      return s ~= ''
   end)
end

-- Lists and tuples

methods.list, define = builtins.family()
methods.tuple = methods.list

define('index(list, value)', function(list, value)
   for i, item in ipairs(list) do
      if values.equal(item, value) then return i - 1 end
   end
   fail('index: the value is not in the list')
end)

define('count(list, value)', function(list, value)
   local count = 0
   for _, item in ipairs(list) do
      if values.equal(item, value) then count = count + 1 end
   end
   return count
end)

-- Dicts

methods.dict, define = builtins.family()

define('keys(dict)', function(dict) return values.list(values.map(dict.keys)) end)
define('items(dict)', function(dict) return values.list(values.entries(dict)) end)

define('values(dict)', function(dict)
   return values.list(values.map(dict.keys, function(key) return dict.map[key] end))
end)

define('get(dict, key, default?)', function(dict, key, default)
   if dict.map[key] ~= nil then return dict.map[key] end
   return default == nil and values.NONE or default
end)

-- The variable `loop`

methods.loop, define = builtins.family()

define('cycle(loop, ...)', function(loop, choices, keywords)
   if #choices == 0 or #keywords.keys > 0 then fail('cycle takes values, and no keywords') end
   return choices[(loop.index - 1) % #choices + 1]
end)

return methods
