---The binary operators, by their spelling. `and` and `or` are the evaluator's.
local interpolation = require 'transformers.internal.jinja.interpolation'
local limits = require 'transformers.internal.jinja.limits'
local printing = require 'transformers.internal.jinja.printing'
local text = require 'transformers.internal.jinja.text'
local values = require 'transformers.internal.jinja.values'

local fail, kindOf, equal, less = limits.fail, values.kindOf, values.equal, values.less

---@type table<string, fun(a: jinja.Value, b: jinja.Value): jinja.Value>
local operators = {}

-- Arithmetic

local function divisor(number)
   if number == 0 then fail('division by zero') end
   return number
end

---Lua's own remainder rounds, where Python's is exact.
local function remainder(x, y)
   local rest = math.fmod(x, divisor(y))
   return rest ~= 0 and (rest < 0) ~= (y < 0) and rest + y or rest
end

local ARITHMETIC = {
   ['+'] = function(x, y) return x + y end,
   ['-'] = function(x, y) return x - y end,
   ['*'] = function(x, y) return x * y end,
   ['/'] = function(x, y) return x / divisor(y) end,
   ['//'] = function(x, y) return math.floor((x - remainder(x, y)) / y + 0.5) end,
   ['%'] = remainder,
   ['**'] = function(x, y) return (y < 0 and divisor(x) or x) ^ y end,
}

local function calculate(symbol, a, b)
   local x, y = values.toNumber(a), values.toNumber(b)
   if not (x and y) then
      local kind, other = kindOf(values.defined(a)), kindOf(values.defined(b))
      fail('%s cannot be applied to %s and %s', symbol, kind, other)
   end
   local result = ARITHMETIC[symbol](x, y)
   local isFraction = symbol == '/' or symbol == '**' and y < 0
   if isFraction or kindOf(a) == 'float' or kindOf(b) == 'float' then
      return values.float(result)
   end
   return values.int(result)
end

for symbol in pairs(ARITHMETIC) do
   operators[symbol] = function(a, b) return calculate(symbol, a, b) end
end

-- Those that also take strings and lists

operators['+'] = function(a, b)
   if type(a) == 'string' and type(b) == 'string' then return text.concat(a, b) end
   if not values.isList(a) or kindOf(a) ~= kindOf(b) then return calculate('+', a, b) end
   limits.checkList(#a + #b)
   return values.list(table.move(b, 1, #b, #a + 1, table.move(a, 1, #a, 1, {})), a.kind)
end

operators['*'] = function(a, b)
   local repeated, count = a, values.toInt(b)
   if not count then
      repeated, count = b, values.toInt(a)
   end
   if count and type(repeated) == 'string' then return text.rep(repeated, count) end
   if not (count and values.isList(repeated)) then return calculate('*', a, b) end
   local items = {}
   limits.checkList(#repeated * count)
   for i = 1, #repeated * count do
      items[i] = repeated[(i - 1) % #repeated + 1]
   end
   return values.list(items, repeated.kind)
end

operators['%'] = function(a, b)
   if type(a) ~= 'string' then return calculate('%', a, b) end
   return interpolation.percent(a, kindOf(b) == 'tuple' and b or { b })
end

operators['~'] = function(a, b) return text.concat(printing.str(a), printing.str(b)) end

-- Comparisons

local function isIn(item, whole)
   local kind = kindOf(whole)
   if kind == 'dict' then return whole.map[item] ~= nil end
   if kind == 'str' then
      if type(item) ~= 'string' then fail('only a str can be in a str, not %s', kindOf(item)) end
      return text.find(whole, item, 1) ~= nil
   end
   for _, other in ipairs(values.items(whole)) do
      if equal(item, other) then return true end
   end
   return false
end

operators['=='] = equal
operators['!='] = function(a, b) return not equal(a, b) end
operators['<'] = less
operators['>'] = function(a, b) return less(b, a) end
operators['<='] = function(a, b) return less(a, b) or equal(a, b) end
operators['>='] = function(a, b) return less(b, a) or equal(a, b) end
operators['in'] = isIn
operators['not in'] = function(a, b) return not isIn(a, b) end

return operators
