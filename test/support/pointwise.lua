-- Every element-wise function, with a plain Lua reference for one element.
--
--   name, call   the function's name, and how to call it if it takes more than tensors
--   reference    takes one number for each tensor
--   domains      the range of each tensor's values, by default (-3, 3)
--   types        'floating' (the default), 'integer' or 'any'
--   integer      the reference for integer types, where that differs
--   mask         the result is a ByteTensor
local bit = require 'bit'

local function trunc(x) return x < 0 and math.ceil(x) or math.floor(x) end
local function round(x) return trunc(x + (x < 0 and -0.5 or 0.5)) end
local function sign(x) return x > 0 and 1 or x < 0 and -1 or 0 end

local POSITIVE, UNIT, SMALL = { 1, 4 }, { -0.9, 0.9 }, { 0, 3 }

local cases = {}

local function add(name, reference, case)
   case = case or {}
   case.name, case.reference, case.types = name, reference, case.types or 'floating'
   case.arity = debug.getinfo(reference, 'u').nparams
   case.call = case.call or function(...) return torch[name:match('%w+')](...) end
   table.insert(cases, case)
end

-- A function of one tensor and a number, and its namesake of two tensors.
local function addPair(name, pairedName, value, reference, case)
   local function variant(fields) return setmetatable(fields, { __index = case }) end
   local integer = case.integer and function(x) return case.integer(x, value) end
   add(
      name .. '(x, value)',
      function(x) return reference(x, value) end,
      variant { call = function(x) return torch[name](x, value) end, integer = integer }
   )
   add(pairedName .. '(x, y)', function(x, y) return reference(x, y) end, variant {})
end

local PARTIAL = { acos = UNIT, asin = UNIT, tan = UNIT, log = POSITIVE, sqrt = POSITIVE }
for name, domain in pairs(PARTIAL) do
   add(name, function(x) return math[name](x) end, { domains = { domain } })
end
for _, name in ipairs { 'atan', 'ceil', 'cos', 'cosh', 'exp', 'floor', 'sin', 'sinh', 'tanh' } do
   add(name, function(x) return math[name](x) end)
end
add('log1p', function(x) return math.log(1 + x) end, { domains = { UNIT } })
add('rsqrt', function(x) return x ^ -0.5 end, { domains = { POSITIVE } })
add('cinv', function(x) return 1 / x end, { domains = { POSITIVE } })
add('sigmoid', function(x) return 1 / (1 + math.exp(-x)) end)
add('frac', function(x) return x - trunc(x) end)
add('round', round)
add('trunc', trunc)
add('sign', sign, { types = 'any' })
add('abs', function(x) return math.abs(x) end, { types = 'any' })
add('neg', function(x) return -x end, { types = 'any' })
add('atan2', function(x, y) return math.atan2(x, y) end, { domains = { nil, POSITIVE } })

local ANY, DIVIDING = { types = 'any' }, { types = 'any', domains = { { -50, 50 }, { 3, 9 } } }

addPair('add', 'add', 2, function(x, y) return x + y end, ANY)
addPair('csub', 'csub', 2, function(x, y) return x - y end, ANY)
addPair('mul', 'cmul', 3, function(x, y) return x * y end, ANY)
addPair('cmax', 'cmax', 1, math.max, ANY)
addPair('cmin', 'cmin', 1, math.min, ANY)
addPair('fmod', 'cfmod', 7, math.fmod, DIVIDING)
addPair('mod', 'cmod', 7, math.fmod, DIVIDING)
addPair('remainder', 'cremainder', 7, function(x, y) return x % y end, DIVIDING)
addPair('div', 'cdiv', 7, function(x, y) return x / y end, {
   types = 'any',
   domains = DIVIDING.domains,
   integer = function(x, y) return trunc(x / y) end,
})
addPair('pow', 'cpow', 3, math.pow, { types = 'any', domains = { POSITIVE, SMALL } })
addPair('lshift', 'clshift', 2, function(x, y) return x * 2 ^ y end, {
   types = 'any',
   domains = { { 0, 50 }, SMALL },
})
addPair('rshift', 'crshift', 2, function(x, y) return x / 2 ^ y end, {
   types = 'any',
   domains = { { 0, 50 }, SMALL },
   integer = bit.rshift,
})
for name, reference in pairs { bitand = bit.band, bitor = bit.bor, bitxor = bit.bxor } do
   local domains = { { -99, 99 }, { -99, 99 } }
   addPair(name, 'c' .. name, 37, reference, { types = 'integer', domains = domains })
end
for name, holds in pairs {
   lt = function(x, y) return x < y end,
   le = function(x, y) return x <= y end,
   gt = function(x, y) return x > y end,
   ge = function(x, y) return x >= y end,
   eq = function(x, y) return x == y end,
   ne = function(x, y) return x ~= y end,
} do
   local function reference(x, y) return holds(x, y) and 1 or 0 end
   addPair(name, name, 1, reference, { types = 'any', mask = true })
end

add('add(x, value, y)', function(x, y) return x + 3 * y end, {
   types = 'any',
   call = function(x, y) return torch.add(x, 3, y) end,
})
add('csub(x, value, y)', function(x, y) return x - 3 * y end, {
   types = 'any',
   call = function(x, y) return torch.csub(x, 3, y) end,
})
add('pow(value, x)', function(x) return 3 ^ x end, {
   types = 'any',
   domains = { SMALL },
   call = function(x) return torch.pow(3, x) end,
})
add('clamp', function(x) return math.min(math.max(x, 1), 2) end, {
   types = 'any',
   call = function(x) return torch.clamp(x, 1, 2) end,
})
add('lerp', function(x, y) return x + 0.3 * (y - x) end, {
   call = function(x, y) return torch.lerp(x, y, 0.3) end,
})
add('addcmul', function(x, y, z) return x + 2 * y * z end, {
   types = 'any',
   call = function(x, y, z) return torch.addcmul(x, 2, y, z) end,
})
add('addcdiv', function(x, y, z) return x + 2 * y / z end, {
   types = 'any',
   domains = { nil, nil, POSITIVE },
   call = function(x, y, z) return torch.addcdiv(x, 2, y, z) end,
   integer = function(x, y, z) return x + trunc(2 * y / z) end,
})

-- An operator is its own reference.
local function addOperator(name, f, case)
   add(name, f, setmetatable({ call = f }, { __index = case }))
end

addOperator('x + y', function(x, y) return x + y end, ANY)
addOperator('x - y', function(x, y) return x - y end, ANY)
addOperator('2 + x', function(x) return 2 + x end, ANY)
addOperator('x - 2', function(x) return x - 2 end, ANY)
addOperator('2 - x', function(x) return 2 - x end, ANY)
addOperator('2 * x', function(x) return 2 * x end, ANY)
addOperator('-x', function(x) return -x end, ANY)
addOperator('x % 2', function(x) return x % 2 end, ANY)
addOperator('x ^ 2', function(x) return x ^ 2 end, ANY)
addOperator('x / 2', function(x) return x / 2 end, {})
addOperator('2 / x', function(x) return 2 / x end, { domains = { POSITIVE } })

table.sort(cases, function(a, b) return a.name < b.name end)

for _, case in ipairs(cases) do
   local given = case.domains or {}
   case.domains = {}
   for i = 1, case.arity do
      case.domains[i] = given[i] or { -3, 3 }
   end
end

return cases
