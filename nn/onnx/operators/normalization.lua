---Normalisations. The kernels compute in float or wider, which is all that `stash_type` can ask.
local arrays = require 'nn.onnx.operators.arrays'
local define = require 'nn.onnx.operators.define'
local handles = require 'torch.internal.handles'
local refuse = require 'nn.onnx.load.refuse'

local ops, operator = arrays.ops, define.operator
local float, int, rankOf, sizesOf = define.float, define.int, arrays.rankOf, arrays.sizesOf
local EPSILON, STASH = float(1e-5), define.type(1)

local function like(x, weight) return weight and arrays.castLike(weight, x) end

local BATCH =
   { 'x scale bias mean:fixed variance:fixed', since = 7, outputs = 3, epsilon = EPSILON }
BATCH.momentum, BATCH.training_mode, BATCH.spatial = float(0.9), define.flag(0), define.choice(1)

function BATCH.check(a)
   if a.count > 1 and not a.training_mode then refuse('only training_mode has more outputs') end
end

local function batchNorm(a, x, scale, bias, mean, variance)
   if rankOf(x) == 1 then
      local y, newMean, newVariance = batchNorm(a, ops.unsqueeze(x, 1), scale, bias, mean, variance)
      return ops.squeeze(y, 1), newMean, newVariance
   end
   local function wide(v) return arrays.cast(v, handles.types[arrays.dtypeOf(x)].computed) end
   if not a.training_mode then
      return ops.batchNorm(x, wide(scale), wide(bias), wide(mean), wide(variance), a.epsilon)
   end
   local y, own, spread = torch.ops.batchNormMeasured(x, wide(scale), wide(bias), a.epsilon)
   local function moved(old, new) return ops.lerp(like(old, new), old, a.momentum) end
   return y, moved(mean, own), moved(variance, spread)
end

operator('BatchNormalization', BATCH, batchNorm)

operator('InstanceNormalization', { 'x scale bias', epsilon = EPSILON }, function(a, x, scale, bias)
   local channels = arrays.sizeOf(x, 1)
   return ops.groupNorm(x, channels, scale, bias, a.epsilon)
end)

---In opset 18 there is a scale for each group, and from 21 on for each channel.
local GROUP = { 'x scale bias', epsilon = EPSILON, stash_type = STASH }
GROUP.num_groups = define.required(define.positive())
operator('GroupNormalization', GROUP, function(a, x, scale, bias)
   local groups, channels = a.num_groups, arrays.sizeOf(x, 1)
   local function perChannel(v)
      if v:nElement() == channels or a.opset >= 21 then return v end
      return arrays.flat(
         arrays.expand(ops.unsqueeze(v, 1), { groups, math.floor(channels / groups) })
      )
   end
   return ops.groupNorm(x, groups, perChannel(scale), perChannel(bias), a.epsilon)
end)

local function hasSizes(x, sizes)
   return not x or table.concat(sizesOf(x), ' ') == table.concat(sizes, ' ')
end

---The kernel takes a scale and a bias of the slices' own shape. Others only broadcast.
local function normalized(a, x, scale, bias, normalize)
   local sizes = arrays.part(sizesOf(x), arrays.axis(a.axis, rankOf(x)) + 1)
   if hasSizes(scale, sizes) and hasSizes(bias, sizes) then
      return normalize(x, arrays.shape(sizes), like(x, scale), like(x, bias), a.epsilon)
   end
   local y = ops.mul(normalize(x, arrays.shape(sizes), nil, nil, a.epsilon), like(x, scale))
   return bias and ops.add(y, like(x, bias)) or y
end

local LAYER =
   { 'x scale bias?', outputs = 3, axis = int(-1), epsilon = EPSILON, stash_type = STASH }
operator('LayerNormalization', LAYER, function(a, x, scale, bias)
   local y = normalized(a, x, scale, bias, ops.layerNorm)
   if a.count == 1 then return y end
   local wide, dims = handles.widened(x), 2 ^ rankOf(x) - 2 ^ arrays.axis(a.axis, rankOf(x))
   local inverse = ops.rsqrt(ops.addScalar(ops.variance(wide, dims, 0, false), a.epsilon))
   local dtype = define.dtypeOf(a.stash_type)
   return y, arrays.cast(ops.mean(wide, dims), dtype), arrays.cast(inverse, dtype)
end)

local function rmsNorm(x, shape, weight, _, eps) return ops.rmsNorm(x, shape, weight, eps) end

local RMS = { 'x scale', axis = int(-1), epsilon = EPSILON, stash_type = STASH }
operator(
   'RMSNormalization',
   RMS,
   function(a, x, scale) return like(scale, normalized(a, x, scale, nil, rmsNorm)) end
)

operator(
   'LpNormalization',
   { 'x', axis = int(-1), p = define.choice(2, 1) },
   function(a, x)
      return ops.divOrZero(x, ops.norm(x, a.p, arrays.dims({ a.axis }, rankOf(x)), false))
   end
)

operator('MeanVarianceNormalization', { 'x', axes = define.ints { 0, 2, 3 } }, function(a, x)
   local dims = arrays.dims(a.axes, rankOf(x))
   local deviation = ops.standardDeviation(x, dims, 0, false)
   return ops.div(ops.sub(x, ops.mean(x, dims)), ops.addScalar(deviation, 1e-9))
end)

local LRN = { 'x', alpha = float(1e-4), beta = float(0.75), bias = float(1) }
LRN.size = define.required(define.positive())
operator('LRN', LRN, function(a, x)
   local before, after = arrays.list(rankOf(x) - 1, 0), arrays.list(rankOf(x) - 1, 0)
   before[1], after[1] = math.floor((a.size - 1) / 2), math.ceil((a.size - 1) / 2)
   local windows = ops.unfold(arrays.pad(ops.square(x), before, after, 0), 1, a.size, 1)
   local sums = ops.squeeze(ops.sum(windows, 2 ^ rankOf(x)), -1)
   return ops.mul(x, ops.powScalar(ops.affine(sums, a.alpha / a.size, a.bias), -a.beta))
end)
