---A template's values, which behave as Python's do. A Lua string is a `str`, a boolean a `bool` and
---a number an `int`. Any other value is a table with a `kind`, whose fields a template cannot name.
---None is ever nil.
local limits = require 'transformers.internal.jinja.limits'
local text = require 'transformers.internal.jinja.text'

local fail, spend = limits.fail, limits.spend

local values = {}

---@alias jinja.Value any

---A `dict`, or the attributes of a `namespace`.
---@class jinja.Dict
---@field kind string
---@field keys jinja.Value[] in the order of their insertion
---@field map table<jinja.Value, jinja.Value>

---The steps that a table costs. They bound memory as well as time.
local TABLE = 4

local KINDS = { string = 'str', number = 'int', boolean = 'bool' }

---@param value jinja.Value
---@return string
function values.kindOf(value) return KINDS[type(value)] or value.kind end

local kindOf = values.kindOf

-- Making values

values.NONE = { kind = 'None' }

---The least whole number that a double cannot tell from the next.
values.INEXACT = 2 ^ 53

---@param why string the error if it is used, a format
---@param ... any
---@return jinja.Value
function values.undefined(why, ...)
   spend(TABLE)
   return { kind = 'undefined', why = why:format(...) }
end

---@param number number
---@return integer
function values.int(number)
   if not (math.abs(number) < values.INEXACT) then -- luacheck: ignore 581 (NaN fails too)
      fail('a whole number is over the limit of 2^53')
   end
   return number == 0 and 0 or number
end

---@param number number
---@return jinja.Value
function values.float(number)
   spend(TABLE)
   return { kind = 'float', number = number }
end

---@param items jinja.Value[] a new table, which becomes the list
---@param kind? 'list'|'tuple'
---@return jinja.Value
function values.list(items, kind)
   limits.checkList(#items)
   spend(TABLE + #items)
   rawset(items, 'kind', kind or 'list')
   return items
end

---What filters such as `map` give: it is always true, has no length, and can be read once.
---@param items jinja.Value[]
---@return jinja.Value
function values.generator(items)
   spend(TABLE + #items)
   return { kind = 'generator', rest = items }
end

---@param call fun(arguments: jinja.Value[], keywords?: jinja.Dict): jinja.Value
---@return jinja.Value
function values.callable(call)
   spend(2 * TABLE)
   return { kind = 'function', call = call }
end

---@param kind? 'dict'|'namespace'
---@return jinja.Dict
function values.dict(kind)
   spend(3 * TABLE)
   return { kind = kind or 'dict', keys = {}, map = {} }
end

---@param dict jinja.Dict
---@param key jinja.Value
---@param value jinja.Value
function values.put(dict, key, value)
   if type(key) == 'table' and key ~= values.NONE then
      fail('a key of type %s is not supported', key.kind)
   end
   spend(2)
   if dict.map[key] == nil then table.insert(dict.keys, key) end
   dict.map[key] = value
end

---@param dict jinja.Dict
---@return jinja.Value[] pairs of a key and its value
function values.entries(dict)
   local entries = {}
   for i, key in ipairs(dict.keys) do
      entries[i] = values.list({ key, dict.map[key] }, 'tuple')
   end
   return entries
end

-- Reading values

---Fails if a value is undefined.
---@param value jinja.Value
---@return jinja.Value
function values.defined(value)
   if kindOf(value) == 'undefined' then fail('%s', value.why) end
   return value
end

---@param value jinja.Value
---@return boolean
function values.isList(value)
   local kind = kindOf(value)
   return kind == 'list' or kind == 'tuple'
end

---@param value jinja.Value
---@return integer? int if it is an `int` or a `bool`
function values.toInt(value)
   if type(value) == 'boolean' then return value and 1 or 0 end
   return type(value) == 'number' and value or nil
end

---@param value jinja.Value
---@return number? number if it is one of any kind
function values.toNumber(value)
   return kindOf(value) == 'float' and value.number or values.toInt(value)
end

local toNumber = values.toNumber

---@param value jinja.Value
---@return boolean
function values.isTrue(value)
   if type(value) ~= 'table' then return value ~= false and value ~= 0 and value ~= '' end
   local kind = value.kind
   if kind == 'list' or kind == 'tuple' then return #value > 0 end
   if kind == 'dict' then return #value.keys > 0 end
   return kind ~= 'None' and kind ~= 'undefined' and value.number ~= 0
end

---What a loop over a value goes through. The table may be the value's own, and must not be changed.
---@param value jinja.Value
---@return jinja.Value[]
function values.items(value)
   local kind = kindOf(value)
   if kind == 'list' or kind == 'tuple' then return value end
   if kind == 'dict' then return value.keys end
   if kind == 'str' then return text.characters(value) end
   if kind == 'undefined' then return {} end
   if kind ~= 'generator' then fail('%s is not iterable', kind) end
   local rest = value.rest
   value.rest = {}
   return rest
end

---A new table of what `convert` makes of each item, or of the items themselves.
---@param items jinja.Value[]
---@param convert? fun(item: jinja.Value): any
---@return any[]
function values.map(items, convert)
   spend(#items)
   local results = {}
   for i, item in ipairs(items) do
      if convert then item = convert(item) end
      results[i] = item
   end
   return results
end

---@param items jinja.Value[]
---@return jinja.Value[]
function values.reversed(items)
   local reversed = values.map(items)
   for i, item in ipairs(items) do
      reversed[#items + 1 - i] = item
   end
   return reversed
end

-- Comparing values

---The first place at which two lists differ, if any, as far as both go.
local function firstDifference(a, b)
   for i = 1, math.min(#a, #b) do
      if not values.equal(a[i], b[i]) then return i end
   end
end

local function haveSameEntries(a, b)
   for _, key in ipairs(a.keys) do
      if b.map[key] == nil or not values.equal(a.map[key], b.map[key]) then return false end
   end
   return #a.keys == #b.keys
end

local function equal(a, b)
   if toNumber(a) then return toNumber(a) == toNumber(b) end
   if a == b then return true end
   local kind = kindOf(a)
   if kind ~= kindOf(b) then return false end
   if values.isList(a) then return #a == #b and not firstDifference(a, b) end
   return kind == 'undefined' or kind == 'dict' and haveSameEntries(a, b)
end

---@param a jinja.Value
---@param b jinja.Value
---@return boolean
function values.equal(a, b)
   limits.descend()
   return limits.ascend(equal(a, b))
end

---@param a jinja.Value
---@param b jinja.Value
---@return boolean
function values.less(a, b)
   spend(1)
   if toNumber(a) and toNumber(b) then return toNumber(a) < toNumber(b) end
   local kind, other = kindOf(values.defined(a)), kindOf(values.defined(b))
   if kind ~= other or kind ~= 'str' and not values.isList(a) then
      fail('%s and %s have no order', kind, other)
   end
   if kind == 'str' then
      limits.copy(math.min(#a, #b))
      return a < b -- LuaJIT compares bytes, which in UTF-8 are in the order of the characters.
   end
   local at = firstDifference(a, b)
   if not at then return #a < #b end
   limits.descend()
   return limits.ascend(values.less(a[at], b[at]))
end

---A sorted copy, in which equal items keep their order.
---@param items jinja.Value[]
---@param keyOf? fun(item: jinja.Value): jinja.Value
---@param isReversed? boolean
---@return jinja.Value[]
function values.sorted(items, keyOf, isReversed)
   local keys, order = values.map(items, keyOf), {}
   for i, key in ipairs(keys) do
      if toNumber(key) ~= toNumber(key) then fail('nan has no order') end
      order[i] = i
   end
   table.sort(order, function(i, j)
      spend(2)
      if values.equal(keys[i], keys[j]) then return i < j end
      return values.less(keys[i], keys[j]) ~= (isReversed or false)
   end)
   return values.map(order, function(i) return items[i] end)
end

return values
