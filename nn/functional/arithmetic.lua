---Pointwise functions in which every operand broadcasts, as in NumPy. Tensors have one type, and a
---number takes it on. Only a fraction turns integers into the default floating type.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local handles = require 'torch.internal.handles'
local ops = require 'nn.internal.ops'
local option = require 'torch.internal.options'
local settings = require 'torch.internal.settings'

local C, scope, header, adopt = TH.C, TH.scope, handles.header, handles.adopt
local tensor = arguments.tensor

---@class nn.functional
local F = nn.functional

---@alias nn.functional.Operand torch.Tensor|number

local function isFraction(x) return type(x) == 'number' and not C.TH_holds(C.TH_LONG, x) end

local function check(value, name)
   if type(value) ~= 'number' then return header(tensor(value, name)) end
end

---In a capture, a scalar of doubles stands for a number, and TH converts it as it would one.
local function standsForNumber(x)
   local isScalar = x.dtype == C.TH_DOUBLE and x.dim == 0
   return isScalar and TH.isCapturing()
end

---Checks two operands, and gives the dtype in which they meet and their device.
local function meeting(name, x, y)
   local first, second = check(x, name), check(y, name)
   local like = first or second
   local dtype = like and like.dtype
   if first and second and first.dtype ~= second.dtype then
      dtype = standsForNumber(first) and second.dtype
         or standsForNumber(second) and first.dtype
         or C.TH_promotedType(scope, first.dtype, second.dtype)
      if dtype < 0 then TH.raise('%s: cannot mix a %s with a %s', name, x:type(), y:type()) end
      if (first.dim == 0) ~= (second.dim == 0) then
         dtype = (first.dim > 0 and first or second).dtype
      end
   end
   if not dtype or isFraction(x) or isFraction(y) then dtype = settings.floating(dtype) end
   return dtype, like and like.device or C.TH_CPU
end

local SCALAR = require('ffi').new('THShape')

---Inside a `TH.call`: an operand as a THTensor of this type.
local function operand(value, dtype, device)
   if type(value) ~= 'number' then
      return standsForNumber(header(value)) and value or C.TH_cast(scope, value, dtype)
   end
   return C.TH_full(scope, dtype, device, SCALAR, settings.fitting(value, dtype))
end

local function ofTensors(op, dtype, device, x, y, ...)
   return adopt(op(scope, operand(x, dtype, device), operand(y, dtype, device), ...))
end

local function withNumber(op, dtype, x, number)
   return adopt(op(scope, C.TH_cast(scope, x, dtype), number))
end

---@class nn.functional.Rows
---@field both function TH's function of two tensors
---@field right? function the one that takes a number for the second
---@field left? function the one that takes a number for the first, though as its last argument
---@field floating? boolean whether the result is floating even for integers

---@param name string
---@param rows nn.functional.Rows
---@return fun(x: nn.functional.Operand, y: nn.functional.Operand): torch.Tensor
local function binary(name, rows)
   return function(x, y)
      local dtype, device = meeting(name, x, y)
      if rows.floating then dtype = settings.floating(dtype) end
      if type(x) ~= type(y) then
         local onRight = type(y) == 'number'
         if onRight and rows.right then return TH.call(withNumber, rows.right, dtype, x, y) end
         if not onRight and rows.left then return TH.call(withNumber, rows.left, dtype, y, x) end
      end
      return TH.call(ofTensors, rows.both, dtype, device, x, y)
   end
end

---@param sign 1|-1
---@return fun(x: nn.functional.Operand, y: nn.functional.Operand, options?: { alpha?: number }):
---torch.Tensor
local function summing(name, sign)
   local read = option.reader(name, { alpha = 1 })
   local plain = binary(name, { both = C['TH_' .. name] })
   return function(x, y, options)
      local alpha, dtype, device = read(options).alpha, meeting(name, x, y)
      if isFraction(alpha) and not handles.types[dtype].isFloating then
         TH.raise('%s: alpha must be whole for integers, not %s', name, alpha)
      end
      if type(y) == 'number' and type(x) ~= 'number' then
         return TH.call(withNumber, C.TH_addScalar, dtype, x, sign * alpha * y)
      end
      if alpha == 1 then return plain(x, y) end
      return TH.call(ofTensors, C.TH_addScaled, dtype, device, x, y, sign * alpha)
   end
end

---`alpha` is 1 by default.
---@function nn.functional.add x + alpha y.
---@function nn.functional.sub x - alpha y.
F.add, F.sub = summing('add', 1), summing('sub', -1)

---x y, element by element.
F.mul = binary('mul', { both = C.TH_mul, right = C.TH_mulScalar, left = C.TH_mulScalar })

local power = binary('pow', { both = C.TH_pow, right = C.TH_powScalar, left = C.TH_scalarPow })
local reciprocalPower = binary('pow', { both = C.TH_pow, right = C.TH_powScalar, floating = true })

---x to the power y.
---@param x nn.functional.Operand
---@param y nn.functional.Operand
---@return torch.Tensor
function F.pow(x, y) return (type(y) == 'number' and y < 0 and reciprocalPower or power)(x, y) end

---The larger of each two elements. Equal ones share the gradient.
F.maximum = binary('maximum', { both = C.TH_maximum })

---The smaller of each two elements. Equal ones share the gradient.
F.minimum = binary('minimum', { both = C.TH_minimum })

local divide = binary(
   'div',
   { both = C.TH_div, right = C.TH_divScalar, left = C.TH_scalarDiv, floating = true }
)
local readDiv = option.reader('div', {
   roundingMode = option.oneOf {
      trunc = binary('div', { both = C.TH_truncDiv }),
      floor = binary('div', { both = C.TH_floorDiv }),
   },
})

---x / y. Unless it is rounded, the quotient of integers has the default floating type.
---@param x nn.functional.Operand
---@param y nn.functional.Operand
---@param options? { roundingMode?: 'trunc'|'floor' }
---@return torch.Tensor
function F.div(x, y, options) return (readDiv(options).roundingMode or divide)(x, y) end

---x where the mask is set, and y elsewhere.
---@param mask torch.Tensor a ByteTensor
---@param x nn.functional.Operand
---@param y nn.functional.Operand
---@return torch.Tensor
function F.where(mask, x, y)
   local dtype = meeting('where', x, y)
   tensor(mask, 'where')
   for _, each in ipairs { x, y } do
      if type(each) ~= 'number' then mask = settings.maskFor(each, mask) end
   end
   return TH.call(ofTensors, C.TH_where, dtype, header(mask).device, x, y, mask)
end

---A copy of x with `value` where the mask is set.
---@param x torch.Tensor
---@param mask torch.Tensor a ByteTensor
---@param value nn.functional.Operand a number or a scalar
---@return torch.Tensor
function F.maskedFill(x, mask, value)
   local like, scalar = header(tensor(x, 'maskedFill')), check(value, 'maskedFill')
   mask = settings.maskFor(x, tensor(mask, 'maskedFill'))
   if not scalar then
      return handles.apply(
         C.TH_maskedFill,
         x,
         mask,
         settings.fitting(value --[[@as number]], like.dtype)
      )
   end
   if scalar.dim ~= 0 then
      TH.raise('maskedFill: the value must be a scalar, not a tensor of %d dimensions', scalar.dim)
   end
   return TH.call(ofTensors, C.TH_where, like.dtype, like.device, value, x, mask)
end

---A ByteTensor that is set where x is NaN.
---@param x torch.Tensor
---@return torch.Tensor
function F.isnan(x) return ops.nanMask(tensor(x, 'isnan')) end

---A ByteTensor that is set where x is infinite, of either sign.
---@param x torch.Tensor
---@return torch.Tensor
function F.isinf(x) return ops.infiniteMask(tensor(x, 'isinf')) end

---A ByteTensor that is set where x is neither NaN nor infinite.
---@param x torch.Tensor
---@return torch.Tensor
function F.isfinite(x) return ops.finiteMask(tensor(x, 'isfinite')) end
