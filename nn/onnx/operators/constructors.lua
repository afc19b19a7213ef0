---Operators that make tensors: from sizes, from numbers and at random. Draws come from Moonflow's
---generator. A node's `seed` names one of another program's, and is of no use for that.
local TH = require 'torch.internal.TH'
local arrays = require 'nn.onnx.operators.arrays'
local define = require 'nn.onnx.operators.define'
local handles = require 'torch.internal.handles'
local literals = require 'nn.onnx.load.literals'

local C, ops, operator = TH.C, arrays.ops, define.operator
local dtypeOf, float, int, sizesOf = arrays.dtypeOf, define.float, define.int, arrays.sizesOf

operator('ConstantOfShape', { 'shape:list', value = define.tensor() }, function(a, sizes)
   local value = a.value and literals.tensor(a.value) or torch.FloatTensor { 0 }
   return ops.contiguous(arrays.expand(arrays.reshape(value, {}), sizes))
end)

local RANGE = { 'start:setting limit:number delta:number', stash_type = define.type() }
operator('Range', RANGE, function(_, start, limit, delta)
   local first = arrays.numberOf(start)
   local count = math.max(math.ceil((limit - first) / delta), 0)
   if count >= 2 ^ 53 or count ~= count then
      TH.raise('it cannot go from %g to %g by %g', first, limit, delta)
   end
   return handles.apply(C.TH_range, dtypeOf(start), C.TH_CPU, first, delta, count)
end)

local function typeFor(a, like) return a.dtype and define.dtypeOf(a.dtype) or dtypeOf(like) end

operator('EyeLike', { 'x:sizes', dtype = define.type(), k = int(0) }, function(a, x)
   local rows = ops.unsqueeze(arrays.range(x, a.k, arrays.sizeOf(x, 0)), 1)
   return arrays.cast(ops.eq(rows, arrays.range(x, 0, arrays.sizeOf(x, 1))), typeFor(a, x))
end)

operator('OneHot', { 'indices depth:number values', axis = int(-1) }, function(a, x, depth, values)
   local rank = arrays.rankOf(x) + 1
   local axis, classes = arrays.axis(a.axis, rank), math.floor(depth)
   local positions = ops.unsqueeze(arrays.positions(x, classes), axis)
   local isHot = ops.eq(positions, arrays.along(arrays.range(x, 1, classes), axis, rank))
   return ops.where(ops.select(values, 0, 1), ops.select(values, 0, 0), isHot)
end)

-- Draws

local function draw(distribution, dtype, device, sizes, a, b)
   local shape = arrays.shape(sizes)
   return handles.apply(C.TH_random, nil, distribution, dtype, device, shape, a, b, nil)
end

local function uniformLike(x)
   return draw(C.TH_UNIFORM, C.TH_FLOAT, handles.header(x).device, sizesOf(x), 0, 1)
end

local DISTRIBUTIONS = {
   RandomNormal = { C.TH_NORMAL, 'mean', 'scale' },
   RandomUniform = { C.TH_UNIFORM, 'low', 'high' },
}

for name, each in pairs(DISTRIBUTIONS) do
   local distribution, first, second = unpack(each)
   local function about(inputs, dtype, shape)
      return {
         inputs,
         dtype = dtype,
         shape = shape,
         seed = float(),
         [first] = float(0),
         [second] = float(1),
      }
   end
   operator(
      name,
      about('', define.type(1), define.required(define.ints())),
      function(a)
         return draw(distribution, define.dtypeOf(a.dtype), C.TH_CPU, a.shape, a[first], a[second])
      end
   )
   operator(name .. 'Like', about('x:sizes', define.type()), function(a, x)
      local device = handles.header(x).device
      return draw(distribution, typeFor(a, x), device, sizesOf(x), a[first], a[second])
   end)
end

operator(
   'Bernoulli',
   { 'p', dtype = define.type(), seed = float() },
   function(a, p)
      return arrays.cast(ops.lt(uniformLike(p), arrays.cast(p, C.TH_FLOAT)), typeFor(a, p))
   end
)

local DROPOUT =
   { 'data ratio:number?@ training_mode:number?', since = 7, outputs = 2, seed = int() }
operator('Dropout', DROPOUT, function(a, x, ratio, training)
   ratio = (training or 0) ~= 0 and (ratio or 0.5) or 0
   if not (ratio >= 0 and ratio < 1) then TH.raise('its ratio cannot be %g', ratio) end
   if a.count < 2 then return ops.keyedDropout(x, ratio) end
   local kept = ratio > 0 and ops.geScalar(uniformLike(x), ratio)
      or arrays.full(x, sizesOf(x), 1, C.TH_BYTE)
   local y = ops.divScalar(ops.maskedFill(x, ops.eqScalar(kept, 0), 0), 1 - ratio)
   return y, a.opset < 10 and arrays.castLike(kept, x) or kept
end)
