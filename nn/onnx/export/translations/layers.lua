---Products, normalisations and attention.
local Size = require 'nn.onnx.export.Size'
local TH = require 'torch.internal.TH'
local arrays = require 'nn.onnx.operators.arrays'

local of, takes = {}, {}

-- Products

function of.mm(c, x, y, added)
   local product = x:op('MatMul', { y }) * (c.a.alpha or 0)
   return added and c.a.beta and product + added * c.a.beta or product
end

of.strongMm = of.mm

function of.linear(c, x, weight, bias)
   if c.rank == 2 and x:isFloating() then
      return (x:op('Gemm', { weight, bias }, { transB = 1 }))
   end
   return x:op('MatMul', { weight:permute { 1, 0 } }) + (bias or 0)
end

---ONNX has no such codes, so the weight is written as the floats that they stand for.
local function dequantized(c, codes, scales)
   codes, scales = codes.stored, scales.stored
   if not (codes and scales) then TH.raise('ONNX has no weights that are quantised as it runs') end
   if not codes.floats then
      local floats = arrays.ops.dequantize(codes.tensor, scales.tensor, c.a.rows, c.a.columns)
      codes.floats = c.builder:source('float', floats)
      codes.floats.name = codes.name
   end
   return codes.floats
end

function of.dequantize(c, codes, scales, chosen)
   local weight = dequantized(c, codes, scales)
   return chosen and weight:take(0, chosen:fromZero()) or weight
end

function of.quantizedLinear(c, x, codes, scales, bias)
   return of.linear(c, x, dequantized(c, codes, scales), bias)
end

-- Normalisations

local function epsilonOf(c) return { float = c.a.epsilon or 0 } end

local function orFull(c, vector, size, number)
   return vector or c.builder:full({ size }, number, c.operands)
end

function of.softmax(c, x)
   return (x:op(c.a.log and 'LogSoftmax' or 'Softmax', {}, { axis = c.a.dim or 0 }))
end

function of.layerNorm(c, x, weight, bias)
   local how = { axis = -1, epsilon = epsilonOf(c) }
   return (x:op('LayerNormalization', { orFull(c, weight, Size.of(x, 1), 1), bias }, how))
end

function of.rmsNorm(c, x, weight)
   if x.type == 'float16' then x = x:cast('float') end
   local y = x / ((x * x):reduce('ReduceMean', { -1 }) + (c.a.epsilon or 0)):op('Sqrt')
   return weight and y * weight:cast(y.type) or y
end

function of.batchNorm(c, x, weight, bias, residual, mean, variance)
   local channels = Size.of(x, 1)
   local inputs = { orFull(c, weight, channels, 1), orFull(c, bias, channels, 0), mean, variance }
   local y = x:op('BatchNormalization', inputs, { epsilon = epsilonOf(c) }) + (residual or 0)
   return c.a.relu and y:op('Relu') or y
end

of.batchNormRelu = of.batchNorm

function of.groupNorm(c, x, weight, bias)
   local groups, column = c.a.groups, arrays.joined({ -1 }, arrays.list(c.rank - 2, 1))
   local plain = { orFull(c, nil, groups, 1), orFull(c, nil, groups, 0) }
   local y = x:reshape { Size.of(x, 0), groups, -1 }
   y = y:op('InstanceNormalization', plain, { epsilon = epsilonOf(c) }):reshape(Size.allOf(x))
   return y * (weight and weight:reshape(column) or 1) + (bias and bias:reshape(column) or 0)
end

-- Attention

local function repeatHeads(x, heads)
   local batch, shared, length, width = unpack(Size.allOf(x))
   if shared == heads then return x end
   local repeated = x:unsqueeze(2):expand { 1, 1, heads / shared, 1, 1 }
   return repeated:reshape { batch, heads, length, width }
end

function takes.scaledDotProductAttention(a, instruction)
   return not (a.dropout or instruction.results[2].isUsed)
end

function of.scaledDotProductAttention(c, q, k, v, mask)
   local heads, b = Size.of(q, 1), c.builder
   local scores = (q * (c.a.scale or 0)):op(
      'MatMul',
      { repeatHeads(k, heads):permute { 0, 1, 3, 2 } }
   )
   if mask then scores = scores + mask end
   if c.a.causal then
      local last = (b:range(Size.of(q, 2)) + (c.a.offset or 0)):unsqueeze(1)
      scores = b:range(Size.of(k, 2)):gt(last):choose(-math.huge, scores)
   end
   local y = scores:op('Softmax', {}, { axis = -1 }):op('MatMul', { repeatHeads(v, heads) })
   -- A query that sees no key gets zeros.
   return mask and scores:reduce('ReduceMax', { -1 }):eq(-math.huge):choose(0, y) or y
end

of.flashAttention, takes.flashAttention =
   of.scaledDotProductAttention, takes.scaledDotProductAttention

return { of = of, takes = takes }
