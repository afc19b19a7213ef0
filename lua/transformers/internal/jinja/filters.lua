---What may follow `|`. The parameters have Jinja's names, since a template may use them.
local access = require 'transformers.internal.jinja.access'
local builtins = require 'transformers.internal.jinja.builtins'
local interpolation = require 'transformers.internal.jinja.interpolation'
local letters = require 'transformers.internal.jinja.letters'
local limits = require 'transformers.internal.jinja.limits'
local operators = require 'transformers.internal.jinja.operators'
local printing = require 'transformers.internal.jinja.printing'
local tests = require 'transformers.internal.jinja.tests'
local text = require 'transformers.internal.jinja.text'
local values = require 'transformers.internal.jinja.values'

local fail, kindOf = limits.fail, values.kindOf

local filters, define = builtins.family()

-- Any value

define('default(value, default_value?, boolean?: flag)', function(value, default, ifFalse)
   local isLacking = kindOf(value) == 'undefined' or ifFalse and not values.isTrue(value)
   if not isLacking then return value end
   return default == nil and '' or default
end)
filters.d = filters.default

---An indent is a string, or a number of spaces.
local function indentOf(width)
   if type(width) == 'string' then return width end
   return text.rep(' ', values.toInt(width) or fail('an indent cannot be %s', kindOf(width)))
end

define(
   'tojson(value, ensure_ascii?: flag, indent?, separators?: items, sort_keys?: flag)',
   function(value, isAscii, indent, separators, sortsKeys)
      local style = { isAscii = isAscii, sortsKeys = sortsKeys }
      if indent ~= nil and indent ~= values.NONE then style.indent = indentOf(indent) end
      if separators then
         style.comma, style.colon = separators[1], separators[2]
         if #separators ~= 2 or type(style.comma) ~= 'string' or type(style.colon) ~= 'string' then
            fail('tojson: separators must be two of type str')
         end
      end
      return printing.json(value, style)
   end
)

-- Strings

define('string(value)', printing.str)
define('safe(value)', printing.str)
define('trim(value: text, chars?: str)', text.strip)
define('upper(s: text)', letters.upper)
define('lower(s: text)', letters.lower)
define('capitalize(s: text)', letters.capitalize)
define(
   'title(s: text)',
   function(s) return text.substitute(s, '[^-%s({[<]+', letters.capitalize) end
)
define('replace(s: text, old: text, new: text, count?: int)', text.replace)

define('format(value: text, ...)', function(format, arguments, keywords)
   if #keywords.keys > 0 then fail('format with keywords is not supported') end
   return interpolation.percent(format, arguments)
end)

define('indent(s: str, width?, first?: flag, blank?: flag)', function(s, width, first, blank)
   local indent, lines = indentOf(width or 4), text.lines(text.concat(s, '\n'))
   for i, line in ipairs(lines) do
      if i == 1 and first or i > 1 and (blank or line ~= '') then
         lines[i] = text.concat(indent, line)
      end
   end
   return text.join(lines, '\n')
end)

-- Numbers

---@return number? number that a value is, or spells in decimal
local function numberIn(value)
   if type(value) ~= 'string' then return values.toNumber(values.defined(value)) end
   local digits = text.strip(value)
   limits.scan(4 * #digits)
   return not digits:find('[^-+%d.eE]') and tonumber(digits) or nil
end

define('int(value, default?)', function(value, default)
   local number = numberIn(value)
   if number then return values.int((math.modf(number))) end
   return default == nil and 0 or default
end)

define('float(value, default?)', function(value, default)
   local number = numberIn(value)
   if number or default == nil then return values.float(number or 0) end
   return default
end)

define('abs(x)', function(x)
   local number = values.toNumber(values.defined(x)) or fail('abs takes no %s', kindOf(x))
   return kindOf(x) == 'float' and values.float(math.abs(number)) or math.abs(number)
end)

---To the nearest, and to the even one of two that are exactly as near.
local function roundCommon(number, precision)
   local scale = 10 ^ precision
   local below, rest = math.floor(number * scale), number * scale % 1
   if rest ~= 0.5 then return (rest > 0.5 and below + 1 or below) / scale end
   -- The product may itself have been rounded to the half, as that of 2.675 and 100 is.
   local isTie = precision <= 0 or number * 2 ^ (precision + 1) % 2 == 1
   return isTie and (below + below % 2) / scale
      or tonumber(('%.' .. precision .. 'f'):format(number))
end

define('round(value, precision?: int, method?: str)', function(value, precision, method)
   local number = values.toNumber(values.defined(value)) or fail('round takes no %s', kindOf(value))
   precision, method = precision or 0, method or 'common'
   if math.abs(precision) > 15 then fail('round to more than 15 places is not supported') end
   if method == 'common' then
      limits.spend(8)
      return (values.toInt(value) and values.int or values.float)(roundCommon(number, precision))
   end
   local round = ({ floor = math.floor, ceil = math.ceil })[method]
      or fail('round has no method %s', printing.brief(method))
   return values.float(round(number * 10 ^ precision) / 10 ^ precision)
end)

-- Lists and dicts

define('length(value)', function(value)
   if kindOf(value) == 'generator' then fail('a generator has no length: add |list') end
   return type(value) == 'string' and text.length(value) or #values.items(value)
end)
filters.count = filters.length

for name, index in pairs { first = 0, last = -1 } do
   define(name .. '(seq)', function(sequence)
      if type(sequence) == 'string' then return access.item(sequence, index) end
      local items = values.items(sequence)
      if #items == 0 then return values.undefined('an empty sequence has no %s item', name) end
      return items[index % #items + 1]
   end)
end

define('list(value: items)', function(items) return values.list(values.map(items)) end)

define('reverse(value)', function(value)
   local reversed = values.reversed(values.items(value))
   if kindOf(value) == 'generator' then return values.list(reversed) end
   return type(value) == 'string' and text.join(reversed, '') or values.generator(reversed)
end)

define('items(value)', function(value)
   if kindOf(value) == 'undefined' then return values.generator {} end
   if kindOf(value) ~= 'dict' then fail('items takes a dict, not %s', kindOf(value)) end
   return values.generator(values.entries(value))
end)

define('join(value: items, d?: text, attribute?)', function(items, separator, attribute)
   local parts = values.map(values.map(items, access.getter(attribute)), printing.str)
   return text.join(parts, separator or '')
end)

define('sum(iterable: items, attribute?, start?)', function(items, attribute, start)
   local sum = start or 0
   for _, item in ipairs(values.map(items, access.getter(attribute))) do
      sum = operators['+'](sum, item)
   end
   return sum
end)

-- Order

---What items are compared by.
local function keyFor(isCaseSensitive, attribute)
   local get = access.getter(attribute)
   return function(item)
      local key = get(item)
      return type(key) == 'string' and not isCaseSensitive and letters.lower(key) or key
   end
end

define(
   'sort(value: items, reverse?: flag, case_sensitive?: flag, attribute?)',
   function(items, isReversed, ...)
      return values.list(values.sorted(items, keyFor(...), isReversed))
   end
)

define(
   'dictsort(value: dict, case_sensitive?: flag, by?: str, reverse?: flag)',
   function(dict, isCaseSensitive, by, isReversed)
      local place = ({ key = 0, value = 1 })[by or 'key'] or fail('dictsort is by key or by value')
      local keyOf = keyFor(isCaseSensitive, place)
      return values.list(values.sorted(values.entries(dict), keyOf, isReversed))
   end
)

for name, beats in pairs { min = operators['<'], max = operators['>'] } do
   define(name .. '(value: items, case_sensitive?: flag, attribute?)', function(items, ...)
      if #items == 0 then return values.undefined('an empty sequence has no %s', name) end
      local keys, best = values.map(items, keyFor(...)), 1
      for i = 2, #keys do
         if beats(keys[i], keys[best]) then best = i end
      end
      return items[best]
   end)
end

define('unique(value: items, case_sensitive?: flag, attribute?)', function(items, ...)
   local firsts, kept = values.dict(), {}
   for i, key in ipairs(values.map(items, keyFor(...))) do
      if firsts.map[key] == nil then
         values.put(firsts, key, i)
         table.insert(kept, items[i])
      end
   end
   return values.generator(kept)
end)

-- Filters that take the name of a filter or of a test

---A member of a family as a function of one item. Its name is the first of the arguments.
local function named(family, what, arguments, keywords)
   local builtin = builtins.find(family, what, table.remove(arguments, 1))
   return function(item)
      limits.descend()
      return limits.ascend(builtins.apply(builtin, item, arguments, keywords))
   end
end

---Jinja lets these filters take None for an empty list.
local function itemsIn(value) return values.isTrue(value) and values.items(value) or {} end

local byKeywords, defineByKeywords = builtins.family()

defineByKeywords('map(attribute, default?)', function(attribute, default)
   local get = access.getter(attribute)
   return function(item)
      local part = get(item)
      if kindOf(part) ~= 'undefined' or default == nil or default == values.NONE then
         return part
      end
      return default
   end
end)

define('map(value, ...)', function(value, arguments, keywords)
   local convert = #arguments == 0 and byKeywords.map(arguments, keywords)
      or named(filters, 'filter', arguments, keywords)
   return values.generator(values.map(itemsIn(value), convert))
end)

for name, keeps in pairs { select = true, reject = false } do
   local function choose(value, attribute, arguments, keywords)
      local items, kept = itemsIn(value), {}
      local test = #arguments > 0 and named(tests, 'test', arguments, keywords) or values.isTrue
      for i, part in ipairs(values.map(items, access.getter(attribute))) do
         if test(part) == keeps then table.insert(kept, items[i]) end
      end
      return values.generator(kept)
   end
   define(name .. '(value, ...)', function(value, ...) return choose(value, nil, ...) end)
   define(name .. 'attr(value, attribute, ...)', choose)
end

return filters
