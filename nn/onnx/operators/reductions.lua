---Reductions, scans and order along an axis.
local arrays = require 'nn.onnx.operators.arrays'
local define = require 'nn.onnx.operators.define'
local handles = require 'torch.internal.handles'

local C, ops, operator = require('torch.internal.TH').C, arrays.ops, define.operator
local flag, int, rankOf = define.flag, define.int, arrays.rankOf

local function reducer(kind)
   return function(x, dims) return ops.reduce(kind, x, dims, false) end
end

---The extreme of nothing is the far end of the type.
local function extreme(kind, sign)
   return function(x, dims)
      if x:nElement() > 0 then return ops.reduce(kind, x, dims, false) end
      local each, sizes = handles.types[arrays.dtypeOf(x)], arrays.sizesOf(ops.sum(x, dims))
      if each.isFloating then return arrays.full(x, sizes, -sign * math.huge) end
      if each.dtype == C.TH_BYTE then return arrays.full(x, sizes, sign > 0 and 0 or 1) end
      local least = arrays.full(x, sizes, -2 ^ each.digits)
      return sign > 0 and least or ops.addScalar(least, -1)
   end
end

local function floating(f)
   return function(x, dims) return arrays.viaFloating(x, f, dims) end
end

local REDUCTIONS = {
   L1 = function(x, dims) return ops.sum(ops.abs(x), dims) end,
   L2 = floating(function(x, dims) return ops.norm(x, 2, dims, false) end),
   LogSum = floating(function(x, dims) return ops.log(ops.sum(x, dims)) end),
   LogSumExp = floating(
      function(x, dims)
         return x:nElement() > 0 and ops.logSumExp(x, dims) or ops.log(ops.sum(x, dims))
      end
   ),
   Max = extreme(C.TH_MAXIMUM, 1),
   Mean = floating(ops.mean),
   Min = extreme(C.TH_MINIMUM, -1),
   Prod = reducer(C.TH_PRODUCT),
   Sum = ops.sum,
   SumSquare = reducer(C.TH_SUM_OF_SQUARES),
}

for name, reduce in pairs(REDUCTIONS) do
   local about = { 'data axes:list?@', keepdims = flag(1), noop_with_empty_axes = flag(0) }
   operator('Reduce' .. name, about, function(a, x, axes)
      local dims = arrays.dims(axes or {}, rankOf(x))
      if dims == 0 and (a.noop_with_empty_axes or rankOf(x) == 0) then
         return ops.squeeze(reduce(ops.unsqueeze(x, 0), 1), 0)
      end
      dims = dims == 0 and 2 ^ rankOf(x) - 1 or dims
      return a.keepdims and reduce(x, dims) or ops.dropDims(reduce(x, dims), dims)
   end)
end

local function planesOf(x) return 2 ^ rankOf(x) - 4 end

operator('GlobalAveragePool', 'x', function(_, x) return ops.mean(x, planesOf(x)) end)
operator('GlobalMaxPool', 'x', function(_, x) return REDUCTIONS.Max(x, planesOf(x)) end)

operator(
   'GlobalLpPool',
   { 'x', since = 2, p = int(2) },
   function(a, x) return ops.norm(x, a.p, planesOf(x), false) end
)

-- Order

---@return torch.Tensor values
---@return torch.Tensor indices from 0
local function top(x, k, axis, largest)
   local values, positions = torch.ops.topk(x, k, arrays.axis(axis, rankOf(x)) + 1, largest)
   return values, ops.addScalar(positions, -1)
end

local function placeOf(x, axis, largest)
   local _, positions = torch.ops[largest and 'maxAlong' or 'minAlong'](x:detach(), axis + 1)
   return ops.addScalar(positions, -1)
end

for name, largest in pairs { ArgMax = true, ArgMin = false } do
   local about = { 'data', axis = int(0), keepdims = flag(1), select_last_index = flag(0) }
   operator(name, about, function(a, x)
      local axis = arrays.axis(a.axis, rankOf(x))
      local place = placeOf(a.select_last_index and ops.flip(x, axis) or x, axis, largest)
      if a.select_last_index then place = ops.affine(place, -1, arrays.sizeOf(x, axis) - 1) end
      return a.keepdims and place or ops.squeeze(place, axis)
   end)
end

local TOP = { 'x k:number@', outputs = 2, axis = int(-1), largest = flag(1), sorted = flag(1) }
operator('TopK', TOP, function(a, x, k) return top(x, k, a.axis, a.largest) end)

-- Along an axis. Before opset 13 these took all the dimensions from the axis on as one.

local function alongAxis(name, f)
   operator(name, { 'x', axis = int() }, function(a, x)
      if a.opset >= 13 then return f(x, arrays.axis(a.axis or -1, rankOf(x))) end
      local axis, sizes = arrays.axis(a.axis or 1, rankOf(x)), arrays.sizesOf(x)
      if axis == #sizes - 1 then return f(x, axis) end
      return arrays.reshape(f(ops.flatten(x, axis, -1), axis), sizes)
   end)
end

alongAxis('Softmax', ops.softmax)
alongAxis('LogSoftmax', ops.logSoftmax)

alongAxis('Hardmax', function(x, axis)
   local places = arrays.along(arrays.range(x, 0, arrays.sizeOf(x, axis)), axis, rankOf(x))
   return arrays.castLike(ops.eq(places, placeOf(x, axis, true)), x)
end)

for name, scan in pairs { CumSum = { ops.cumsum, 0 }, CumProd = { ops.cumprod, 1 } } do
   operator(name, { 'x axis:number', exclusive = flag(0), reverse = flag(0) }, function(a, x, axis)
      axis = arrays.axis(axis, rankOf(x))
      if a.reverse then x = ops.flip(x, axis) end
      if a.exclusive and x:nElement() > 0 then
         local before, after = arrays.list(rankOf(x) - axis, 0), arrays.list(rankOf(x) - axis, 0)
         before[1], after[1] = 1, -1
         x = arrays.pad(x, before, after, scan[2])
      end
      return a.reverse and ops.flip(scan[1](x, axis), axis) or scan[1](x, axis)
   end)
end
