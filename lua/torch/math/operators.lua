---The arithmetic operators of tensors. Each makes a new tensor. With a whole number an integer
---tensor keeps its type; with a fraction the result has the default type.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local autocast = require 'torch.autograd.autocast'
local handles = require 'torch.internal.handles'
local torch = require 'torch.internal.package'

local C, apply, kindOf, number = TH.C, handles.apply, handles.kindOf, arguments.number

---@class torch.Tensor
local Tensor = handles.Tensor

---An operator, from what it does with a number on the right, a number on the left, and two tensors.
---@param symbol string
---@param right fun(x: torch.Tensor, a: number): torch.Tensor
---@param left? fun(x: torch.Tensor, a: number): torch.Tensor
---@param both fun(x: torch.Tensor, y: torch.Tensor): any
---@return function
local function operator(symbol, right, left, both)
   local name = 'operator ' .. symbol
   return function(x, y)
      if kindOf(x) ~= 'tensor' then
         if not left then TH.raise('%s: the left side must be a tensor', name) end
         return left(arguments.tensor(y, name), number(x, name))
      end
      if kindOf(y) == 'tensor' then return both(x, y) end
      return right(x, number(y, name))
   end
end

local function withNumber(row)
   return function(x, a) return apply(C.TH_paired, row, x, nil, nil, a, 0) end
end

local function withTensor(row)
   return function(x, y) return apply(C.TH_paired, row, x, y, nil, 0, 0) end
end

local plus, times = withNumber(C.TH_ROW_addScalar), withNumber(C.TH_ROW_mulScalar)

local function minus(x, a) return plus(x, -a) end
local function subtractFrom(x, a) return apply(C.TH_paired, C.TH_ROW_affine, x, nil, nil, -1, a) end

local mul = withTensor(C.TH_ROW_mul)

---Between tensors `*` is the dot, matrix-vector or matrix product. A scalar acts as a number.
local function product(x, y)
   local left, right = handles.header(x).dim, handles.header(y).dim
   if left == 0 or right == 0 then return mul(x, y) end
   if left == 1 and right == 1 then return torch.dot(x, y) end
   if left == 2 and right == 1 then
      -- An autocast narrows a product on the CPU, but not the function mv.
      return autocast.current and torch.ops.matmul(x, y) or torch.mv(x, y)
   end
   if left == 2 and right == 2 then return torch.mm(x, y) end
   TH.raise(
      'operator *: cannot multiply tensors of %d and %d dimensions; cmul multiplies elements',
      left,
      right
   )
end

---`x + y`, where either may be a number.
Tensor.__add__ = operator('+', plus, plus, withTensor(C.TH_ROW_add))
---`x - y`, where either may be a number.
Tensor.__sub__ = operator('-', minus, subtractFrom, withTensor(C.TH_ROW_sub))
---`x * y`: the dot, matrix-vector or matrix product of tensors, or a tensor times a number.
---```lua
---local a = torch.Tensor { { 1, 2 }, { 3, 4 } }
---print(a * torch.ones(2)) --> {3, 7}
---```
Tensor.__mul__ = operator('*', times, times, product)
---`x / y` for each element, where either may be a number.
Tensor.__div__ = operator(
   '/',
   withNumber(C.TH_ROW_divScalar),
   withNumber(C.TH_ROW_scalarDiv),
   withTensor(C.TH_ROW_div)
)
---`x % y` for each element, with the sign of y, which may be a number.
Tensor.__mod__ =
   operator('%', withNumber(C.TH_ROW_remainderScalar), nil, withTensor(C.TH_ROW_remainder))

---`x ^ 2`, `2 ^ x` and `x ^ y`, element by element.
---```lua
---local x = torch.Tensor { 1, 2, 3 }
---print(2 ^ x) --> {2, 4, 8}
---print(x ^ 2) --> {1, 4, 9}
---print(x ^ x) --> {1, 4, 27}
---```
Tensor.__pow__ = operator(
   '^',
   withNumber(C.TH_ROW_powScalar),
   withNumber(C.TH_ROW_scalarPow),
   withTensor(C.TH_ROW_pow)
)

---`-x`.
function Tensor:__unm__()
   return apply(C.TH_paired, C.TH_ROW_neg, arguments.tensor(self, 'operator -'), nil, nil, 0, 0)
end
