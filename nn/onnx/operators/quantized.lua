---Tensors of 8 and 16 bits with a scale and a zero point. Products of them are exact, in doubles.
local TH = require 'torch.internal.TH'
local arrays = require 'nn.onnx.operators.arrays'
local define = require 'nn.onnx.operators.define'
local handles = require 'torch.internal.handles'
local tensors = require 'nn.onnx.load.tensors'
local windows = require 'nn.onnx.operators.windows'

local C, ops, operator, int = TH.C, arrays.ops, define.operator, define.int

---A scale or a zero point, which is for all of x, for each slice along an axis, or for each block.
local function spread(v, x, axis, block)
   if v:nElement() == 1 then return arrays.reshape(v, {}) end
   axis = arrays.axis(axis, arrays.rankOf(x))
   if (block or 0) == 0 then return arrays.along(v, axis, arrays.rankOf(x)) end
   local places = arrays.range(x, 0, arrays.sizeOf(x, axis))
   return ops.indexSelect(v, axis, ops.addScalar(ops.divScalar(places, block), 1))
end

local function centred(x, zero, dtype)
   x = arrays.cast(x, dtype)
   return zero and ops.sub(x, arrays.cast(zero, dtype)) or x
end

local function quantized(levels, zero, dtype)
   levels = ops.roundEven(handles.widened(levels))
   if zero then levels = ops.add(levels, arrays.castLike(zero, levels)) end
   return arrays.saturated(levels, dtype)
end

---The attribute 0 stands for no type.
local function typeOr(number, default)
   if number == 0 then return default end
   return tensors.dtypeOf(number, 'it')
end

local function declare(about)
   about.axis, about.block_size, about.output_dtype = int(1), int(0), int(0)
   function about.check(a)
      a.output_dtype, a.precision = typeOr(a.output_dtype), typeOr(a.precision or 0)
   end
   return about
end

local QUANTIZE = { 'x scale:fixed zero_point?', saturate = define.flag(1), precision = int(0) }
operator('QuantizeLinear', declare(QUANTIZE), function(a, x, scale, zero)
   local dtype = zero and arrays.dtypeOf(zero) or a.output_dtype or C.TH_BYTE
   local precision = a.precision or arrays.dtypeOf(scale)
   local function fitted(v) return v and spread(v, x, a.axis, a.block_size) end
   local levels = ops.div(arrays.cast(x, precision), arrays.cast(fitted(scale), precision))
   return quantized(levels, fitted(zero), dtype)
end)

operator('DequantizeLinear', declare { 'x scale:fixed zero_point?' }, function(a, x, scale, zero)
   local function fitted(v) return v and spread(v, x, a.axis, a.block_size) end
   local wide = handles.widened(fitted(scale))
   local y = ops.mul(centred(x, fitted(zero), arrays.dtypeOf(wide)), wide)
   return arrays.cast(y, a.output_dtype or arrays.dtypeOf(scale))
end)

operator('DynamicQuantizeLinear', { 'x', outputs = 3 }, function(_, x)
   local function extreme(kind)
      local reduced = ops.reduce(kind, x, C.TH_ALL_DIMS, false)
      return arrays.reshape(reduced, {})
   end
   local low = ops.clamp(extreme(C.TH_MINIMUM), -math.huge, 0)
   local range = ops.sub(ops.clamp(extreme(C.TH_MAXIMUM), 0, math.huge), low)
   local scale = ops.maskedFill(ops.divScalar(range, 255), ops.eqScalar(range, 0), 1)
   local zero = quantized(ops.neg(ops.div(low, scale)), nil, C.TH_BYTE)
   return quantized(ops.div(x, scale), zero, C.TH_BYTE), scale, zero
end)

-- Products

local function exact(x, zero) return centred(x, zero, C.TH_DOUBLE) end

---What belongs to each row of the left matrix may be given as a vector.
local function ofRows(v)
   return v and arrays.rankOf(v) == 1 and v:nElement() > 1 and ops.unsqueeze(v, 1) or v
end

local function product(x, xZero, y, yZero)
   return ops.matmul(exact(x, ofRows(xZero)), exact(y, yZero))
end

local function convolution(a, x, xZero, w, wZero, bias)
   w = exact(w, wZero and spread(wZero, w, 0))
   return windows.convolve(a, exact(x, xZero), w, bias and exact(bias))
end

local function requantized(sums, xScale, wScale, scale, zero)
   local factor = ops.div(ops.mul(exact(xScale), exact(wScale)), exact(scale))
   return quantized(ops.mul(sums, factor), zero, arrays.dtypeOf(zero))
end

operator(
   'MatMulInteger',
   'a b a_zero_point? b_zero_point?',
   function(_, x, y, xZero, yZero) return ops.cast(product(x, xZero, y, yZero), C.TH_INT) end
)

local CONV = windows.declare { 'x w x_zero_point? w_zero_point?', group = define.positive(1) }
operator(
   'ConvInteger',
   CONV,
   function(a, x, w, xZero, wZero) return ops.cast(convolution(a, x, xZero, w, wZero), C.TH_INT) end
)

local LINEAR =
   'x x_scale:fixed x_zero_point w w_scale:fixed w_zero_point y_scale:fixed y_zero_point'

operator(
   'QLinearMatMul',
   LINEAR,
   function(_, x, xScale, xZero, w, wScale, wZero, scale, zero)
      return requantized(product(x, xZero, w, wZero), ofRows(xScale), wScale, scale, zero)
   end
)

local LINEAR_CONV = windows.declare { LINEAR .. ' b?', group = define.positive(1) }
operator('QLinearConv', LINEAR_CONV, function(a, x, xScale, xZero, w, wScale, wZero, scale, zero, b)
   local sums = convolution(a, x, xZero, w, wZero, b)
   return requantized(sums, xScale, spread(wScale, sums, 1), scale, zero)
end)
