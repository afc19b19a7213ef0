---Element-wise functions: Torch7's names and argument orders for the rows of TH's pointwise table.
local TH = require 'torch.internal.TH'
local define = require 'torch.internal.forms'
local handles = require 'torch.internal.handles'
local results = require 'torch.internal.results'

local C, scope, header = TH.C, TH.scope, handles.header

---Applies a row to the tensors x, y and z and the numbers a and b, as far as it takes them.
---@param result? torch.Tensor
---@param row integer
---@return torch.Tensor
local function apply(result, row, x, y, z, a, b)
   if not result then return handles.adopt(C.TH_paired(scope, row, x, y, z, a or 0, b or 0)) end
   C.TH_pairedInto(scope, result, row, x, y, z, a or 0, b or 0)
   return result
end

-- Each of these takes the name of a row, and gives a form.

local function ofTensor(name)
   local row = C['TH_ROW_' .. name]
   return { 'tensor x', function(r, x) return apply(r, row, x) end }
end

local function withNumber(name)
   local row = C['TH_ROW_' .. name]
   return { 'tensor x, number value', function(r, x, a) return apply(r, row, x, nil, nil, a) end }
end

local function withTensor(name)
   local row = C['TH_ROW_' .. name]
   return { 'tensor x, tensor y', function(r, x, y) return apply(r, row, x, y) end }
end

local function withTwoTensors(name)
   local row = C['TH_ROW_' .. name]
   return {
      'tensor x, number value = 1, tensor y, tensor z',
      function(r, x, a, y, z) return apply(r, row, x, y, z, a) end,
   }
end

---The form for plain numbers, which go through the same kernel as tensors do.
local function ofNumbers(name, signature)
   local row = C['TH_ROW_' .. name]
   local function scalar(value)
      return value and C.TH_full(scope, C.TH_DOUBLE, C.TH_CPU, results.SCALAR, value)
   end
   return {
      signature or 'number x',
      function(x, y, a) return C.TH_paired(scope, row, scalar(x), scalar(y), nil, a or 0, 0) end,
      gives = 'number',
      functionOnly = true,
   }
end

---Defines a function whose method works in place.
local function inPlace(name, forms)
   forms.gives, forms.inPlace = 'own', true
   define(name)(forms)
end

---It applies to each element, or to a number. The method works in place.
---```lua
---local x = torch.Tensor { -4, 9 }
---print(torch.abs(x)) --> {4, 9}
---print(x:abs():sqrt()) --> {2, 3}
---print(x) --> {2, 3}
---```
---@function torch.abs The absolute value.
---@function torch.acos The arc cosine.
---@function torch.acosh The inverse hyperbolic cosine.
---@function torch.asin The arc sine.
---@function torch.asinh The inverse hyperbolic sine.
---@function torch.atan The arc tangent.
---@function torch.atanh The inverse hyperbolic tangent.
---@function torch.ceil Rounds up.
---@function torch.cos The cosine.
---@function torch.cosh The hyperbolic cosine.
---@function torch.erf The error function.
---@function torch.exp The exponential.
---@function torch.expm1 exp(x) - 1, which is exact near 0.
---@function torch.floor Rounds down.
---@function torch.frac The fractional part, with the sign of x.
---@function torch.log The natural logarithm.
---@function torch.log1p log(1 + x), which is exact near 0.
---@function torch.log2 The logarithm to the base 2.
---@function torch.neg The negation.
---@function torch.round Rounds to the nearest whole number, and halves away from 0.
---@function torch.rsqrt 1 / sqrt(x).
---@function torch.sigmoid 1 / (1 + exp(-x)).
---@function torch.sign -1, 0 or 1.
---@function torch.sin The sine.
---@function torch.sinh The hyperbolic sine.
---@function torch.sqrt The square root.
---@function torch.tan The tangent.
---@function torch.tanh The hyperbolic tangent.
---@function torch.trunc Rounds towards 0.
for name in
   ([[abs acos acosh asin asinh atan atanh ceil cos cosh erf exp expm1 floor frac log log1p log2
      neg round rsqrt sigmoid sign sin sinh sqrt tan tanh trunc]]):gmatch('%S+')
do
   inPlace(name, { ofTensor(name), ofNumbers(name) })
end

---1 / x.
inPlace(
   'cinv',
   { { 'tensor x', function(r, x) return apply(r, C.TH_ROW_scalarDiv, x, nil, nil, 1) end } }
)

---x + value, x + y, or x + value * y.
---```lua
---local x = torch.Tensor { 1, 2 }
---print(torch.add(x, 10)) --> {11, 12}
---print(x:add(-0.5, torch.Tensor { 2, 2 })) --> {0, 1}
---```
inPlace('add', {
   withNumber 'addScalar',
   withTensor 'add',
   {
      'tensor x, number value, tensor y',
      function(r, x, a, y) return apply(r, C.TH_ROW_addScaled, x, y, nil, a) end,
   },
})

---x - value, x - y, or x - value * y.
---```lua
---print(torch.Tensor({ 5, 7 }):csub(2)) --> {3, 5}
---```
inPlace('csub', {
   {
      'tensor x, number value',
      function(r, x, a) return apply(r, C.TH_ROW_addScalar, x, nil, nil, -a) end,
   },
   withTensor 'sub',
   {
      'tensor x, number value, tensor y',
      function(r, x, a, y) return apply(r, C.TH_ROW_addScaled, x, y, nil, -a) end,
   },
})

---```lua
---local x = torch.Tensor { 1, 2 }
---print(torch.mul(x, 3)) --> {3, 6}
---print(torch.cmul(x, x)) --> {1, 4}
---```
---@function torch.mul x * value.
---@function torch.cmul x * y, element by element.
---@function torch.div x / value.
---@function torch.cdiv x / y, element by element.
---@function torch.fmod The remainder of x / value, with the sign of x.
---@function torch.cfmod The remainder of x / y, with the sign of x.
---@function torch.mod The same as `torch.fmod`.
---@function torch.cmod The same as `torch.cfmod`.
---@function torch.remainder The remainder of x / value, with the sign of the value.
---@function torch.cremainder The remainder of x / y, with the sign of y.
---@function torch.bitand The bits that both x and the value have.
---@function torch.cbitand The bits that both x and y have.
---@function torch.bitor The bits that x or the value has.
---@function torch.cbitor The bits that x or y has.
---@function torch.bitxor The bits in which x and the value differ.
---@function torch.cbitxor The bits in which x and y differ.
for name, row in pairs {
   mul = 'mul',
   div = 'div',
   fmod = 'fmod',
   mod = 'fmod',
   remainder = 'remainder',
   bitand = 'bitAnd',
   bitor = 'bitOr',
   bitxor = 'bitXor',
} do
   inPlace(name, { withNumber(row .. 'Scalar') })
   inPlace('c' .. name, { withTensor(row) })
end

---A floating value is multiplied or divided by that power of two.
---@function torch.lshift Shifts bits to the left.
---@function torch.rshift Shifts bits to the right.
---@function torch.clshift Shifts the bits of each element to the left, by the element of y.
---@function torch.crshift Shifts the bits of each element to the right, by the element of y.
inPlace('lshift', { withNumber 'shiftScalar' })
inPlace('rshift', {
   {
      'tensor x, number value',
      function(r, x, a) return apply(r, C.TH_ROW_shiftScalar, x, nil, nil, -a) end,
   },
})
inPlace('clshift', { withTensor 'shiftLeft' })
inPlace('crshift', { withTensor 'shiftRight' })

---x ^ value, or value ^ x. With a whole value an integer tensor keeps its type, and is exact until
---it wraps around. With a fraction, or a value that is a negative exponent, the result is floating:
---of the default type, unless one is given.
---```lua
---local x = torch.Tensor { 1, 2, 3 }
---print(torch.pow(x, 2)) --> {1, 4, 9}
---print(torch.pow(2, x)) --> {2, 4, 8}
---print(2 ^ x) --> {2, 4, 8}
---```
inPlace('pow', {
   withNumber 'powScalar',
   {
      'number value, tensor x',
      function(r, a, x) return apply(r, C.TH_ROW_scalarPow, x, nil, nil, a) end,
   },
   ofNumbers('pow', 'number x, number y'),
})

---x ^ y, element by element.
inPlace('cpow', { withTensor 'pow' })

---The angle of the point (y, x).
inPlace('atan2', { withTensor 'atan2', ofNumbers('atan2', 'number x, number y') })

---x + value * y * z, element by element.
---```lua
---local x = torch.Tensor { 1, 2 }
---print(torch.ones(2):addcmul(10, x, x)) --> {11, 41}
---```
inPlace('addcmul', { withTwoTensors 'addcmul' })

---x + value * y / z, element by element.
inPlace('addcdiv', { withTwoTensors 'addcdiv' })

---x + weight * (y - x).
inPlace('lerp', {
   {
      'tensor x, tensor y, number weight',
      function(r, x, y, a) return apply(r, C.TH_ROW_lerp, x, y, nil, a) end,
   },
   ofNumbers('lerp', 'number x, number y, number weight'),
})

local function clamp(r, x, min, max) return apply(r, C.TH_ROW_clamp, x, nil, nil, min, max) end

---x, limited to [min, max].
---```lua
---print(torch.Tensor({ -2, 0.5, 3 }):clamp(0, 1)) --> {0, 0.5, 1}
---```
inPlace('clamp', { { 'tensor x, number min, number max', clamp } })

---The larger of each element and a number, or another tensor's element.
inPlace('cmax', {
   withTensor 'maximum',
   { 'tensor x, number value', function(r, x, a) return clamp(r, x, a, math.huge) end },
})

---The smaller of each element and a number, or another tensor's element.
inPlace('cmin', {
   withTensor 'minimum',
   { 'tensor x, number value', function(r, x, a) return clamp(r, x, -math.huge, a) end },
})

---A comparison gives a ByteTensor of ones and zeros, or fills a result of any type.
---```lua
---local x = torch.Tensor { 1, 5, 3 }
---print(x:gt(2)) --> {0, 1, 1}
---print(x[x:gt(2)]) --> {5, 3}
---```
---@function torch.lt Where x is less than the value, or than y.
---@function torch.le Where x is at most the value, or y.
---@function torch.gt Where x is greater than the value, or than y.
---@function torch.ge Where x is at least the value, or y.
---@function torch.eq Where x equals the value, or y.
---@function torch.ne Where x differs from the value, or from y.
for _, name in ipairs { 'lt', 'le', 'gt', 'ge', 'eq', 'ne' } do
   define(name) { gives = 'own', withNumber(name .. 'Scalar'), withTensor(name) }
end

local function countOf(mask)
   return C.TH_item(C.TH_reduce(scope, C.TH_SUM, mask, C.TH_ALL_DIMS, true))
end

---Whether two tensors have the same sizes and elements.
---```lua
---print(torch.ones(2):equal(torch.Tensor { 1, 1 })) --> true
---```
define 'equal' {
   gives = 'values',
   {
      'tensor x, tensor y',
      function(x, y)
         return C.TH_sameShape(header(x).shape, header(y).shape)
            and countOf(C.TH_ne(scope, x, y)) == 0
      end,
   },
}

---Whether no element is zero.
define 'all' {
   gives = 'values',
   { 'tensor x', function(x) return countOf(C.TH_eqScalar(scope, x, 0)) == 0 end },
}

---Whether any element is not zero.
define 'any' {
   gives = 'values',
   { 'tensor x', function(x) return countOf(C.TH_neScalar(scope, x, 0)) > 0 end },
}
