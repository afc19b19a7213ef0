---What may follow `is`.
local builtins = require 'transformers.internal.jinja.builtins'
local letters = require 'transformers.internal.jinja.letters'
local operators = require 'transformers.internal.jinja.operators'
local placesOf = require 'transformers.internal.jinja.placesOf'
local values = require 'transformers.internal.jinja.values'

local tests, define = builtins.family()

-- Jinja's undefined has all the protocols of Python, if only to fail in them.
for name, kinds in pairs {
   undefined = { 'undefined' },
   none = { 'None' },
   boolean = { 'bool' },
   integer = { 'int' },
   float = { 'float' },
   number = { 'bool', 'int', 'float' },
   string = { 'str' },
   mapping = { 'dict' },
   sequence = { 'str', 'list', 'tuple', 'dict', 'undefined' },
   iterable = { 'str', 'list', 'tuple', 'dict', 'undefined', 'generator' },
   callable = { 'function', 'undefined' },
} do
   local set = placesOf(kinds)
   define(name .. '(value)', function(value) return set[values.kindOf(value)] ~= nil end)
end

for symbol, names in pairs {
   ['=='] = { '==', 'eq', 'equalto' },
   ['!='] = { '!=', 'ne' },
   ['<'] = { '<', 'lt', 'lessthan' },
   ['<='] = { '<=', 'le' },
   ['>'] = { '>', 'gt', 'greaterthan' },
   ['>='] = { '>=', 'ge' },
   ['in'] = { 'in' },
} do
   for _, name in ipairs(names) do
      define(name .. '(value, other)', operators[symbol])
   end
end

local function leaves(value, divisor, rest)
   return values.equal(operators['%'](value, divisor), rest)
end

define('defined(value)', function(value) return values.kindOf(value) ~= 'undefined' end)
define('true(value)', function(value) return value == true end)
define('false(value)', function(value) return value == false end)
define('sameas(value, other)', rawequal)
define('even(value)', function(value) return leaves(value, 2, 0) end)
define('odd(value)', function(value) return leaves(value, 2, 1) end)
define('divisibleby(value, num)', function(value, divisor) return leaves(value, divisor, 0) end)
define('lower(value: text)', letters.isLower)
define('upper(value: text)', letters.isUpper)

return tests
