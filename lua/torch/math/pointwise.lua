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

-- f(x) for each element, or for a number.
for name in
   ([[abs acos asin atan ceil cos cosh exp floor frac log log1p neg round rsqrt sigmoid sign
      sin sinh sqrt tan tanh trunc]]):gmatch('%S+')
do
   inPlace(name, { ofTensor(name), ofNumbers(name) })
end

---1 / x.
inPlace(
   'cinv',
   { { 'tensor x', function(r, x) return apply(r, C.TH_ROW_scalarDiv, x, nil, nil, 1) end } }
)

---x + value, x + y, or x + value * y.
inPlace('add', {
   withNumber 'addScalar',
   withTensor 'add',
   {
      'tensor x, number value, tensor y',
      function(r, x, a, y) return apply(r, C.TH_ROW_addScaled, x, y, nil, a) end,
   },
})

---x - value, x - y, or x - value * y.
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

-- f(x, value) and cf(x, y). mod is fmod.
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

---Shifts bits. A floating value is multiplied or divided by that power of two.
inPlace('lshift', { withNumber 'shiftScalar' })
inPlace('rshift', {
   {
      'tensor x, number value',
      function(r, x, a) return apply(r, C.TH_ROW_shiftScalar, x, nil, nil, -a) end,
   },
})
inPlace('clshift', { withTensor 'shiftLeft' })
inPlace('crshift', { withTensor 'shiftRight' })

---x ^ value, or value ^ x.
inPlace('pow', {
   withNumber 'powScalar',
   {
      'number value, tensor x',
      function(r, a, x) return apply(r, C.TH_ROW_scalarPow, x, nil, nil, a) end,
   },
   ofNumbers('pow', 'number x, number y'),
})
inPlace('cpow', { withTensor 'pow' })

---The angle of the point (y, x).
inPlace('atan2', { withTensor 'atan2', ofNumbers('atan2', 'number x, number y') })

---x + value * y * z, and x + value * y / z.
inPlace('addcmul', { withTwoTensors 'addcmul' })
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
inPlace('clamp', { { 'tensor x, number min, number max', clamp } })

---The larger, or the smaller, of each element and a number or another tensor's element.
inPlace('cmax', {
   withTensor 'maximum',
   { 'tensor x, number value', function(r, x, a) return clamp(r, x, a, math.huge) end },
})
inPlace('cmin', {
   withTensor 'minimum',
   { 'tensor x, number value', function(r, x, a) return clamp(r, x, -math.huge, a) end },
})

-- Comparisons give a ByteTensor of ones and zeros, or fill a result of any type.
for _, name in ipairs { 'lt', 'le', 'gt', 'ge', 'eq', 'ne' } do
   define(name) { gives = 'own', withNumber(name .. 'Scalar'), withTensor(name) }
end

local function countOf(mask)
   return C.TH_item(C.TH_reduce(scope, C.TH_SUM, mask, C.TH_ALL_DIMS, true))
end

---Whether two tensors have the same sizes and elements.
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
