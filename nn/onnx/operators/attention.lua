---Attention, and rotary positions.
local TH = require 'torch.internal.TH'
local arrays = require 'nn.onnx.operators.arrays'
local define = require 'nn.onnx.operators.define'
local handles = require 'torch.internal.handles'

local C, ops, operator = TH.C, arrays.ops, define.operator
local flag, positive, rankOf, sizeOf = define.flag, define.positive, arrays.rankOf, arrays.sizeOf

---(batch, heads, length, width), from that or from (batch, length, heads * width).
local function splitHeads(x, heads)
   if rankOf(x) == 4 then return x end
   if not heads then TH.raise('it must say how many heads an input of 3 dimensions has') end
   return ops.transpose(arrays.reshape(x, { sizeOf(x, 0), sizeOf(x, 1), heads, -1 }), 1, 2)
end

local function joinHeads(y, like)
   return rankOf(like) == 4 and y or ops.flatten(ops.transpose(y, 1, 2), 2, 3)
end

local function hiding(like, isHidden)
   return ops.maskedFill(arrays.full(like, arrays.sizesOf(isHidden), 0), isHidden, -math.huge)
end

local function plus(sum, term) return sum and ops.add(sum, term) or term end

---What a mask and the keys' lengths add to the scores, if there are any.
local function biasOf(q, keys, mask, lengths)
   if mask and arrays.dtypeOf(mask) == C.TH_BYTE then mask = hiding(q, ops.eqScalar(mask, 0)) end
   mask = mask
      and arrays.pad(arrays.castLike(mask, q), { 0 }, { keys - sizeOf(mask, -1) }, -math.huge)
   if not lengths then return mask end
   return plus(mask, hiding(q, ops.ge(arrays.range(q, 0, keys), arrays.along(lengths, 0, 4))))
end

local function repeatHeads(x, count)
   local sizes = arrays.sizesOf(x)
   local spread = { sizes[1], sizes[2], math.floor(count / sizes[2]), sizes[3], sizes[4] }
   return ops.flatten(arrays.expand(ops.unsqueeze(x, 2), spread), 1, 2)
end

---@return torch.Tensor y
---@return torch.Tensor[] stages of the scores, which `qk_matmul_output_mode` counts from 0
local function stepByStep(a, q, k, v, bias, scale, offset)
   local heads = sizeOf(q, 1)
   local raw = ops.mulScalar(ops.matmul(q, ops.transpose(repeatHeads(k, heads), 2, 3)), scale)
   local capped = a.softcap > 0
         and ops.mulScalar(ops.tanh(ops.divScalar(raw, a.softcap)), a.softcap)
      or raw
   if a.is_causal then
      local last = ops.unsqueeze(arrays.range(q, offset, sizeOf(q, 2)), 1)
      bias = plus(bias, hiding(q, ops.gt(arrays.range(q, 0, sizeOf(k, 2)), last)))
   end
   local masked = bias and ops.add(capped, bias) or capped
   local isBlind = ops.eqScalar(ops.reduce(C.TH_MAXIMUM, masked, 8, false), -math.huge)
   local weights = ops.softmax(handles.widened(ops.maskedFill(masked, isBlind, 0)), 3)
   weights = arrays.castLike(ops.maskedFill(weights, isBlind, 0), q)
   return ops.matmul(weights, repeatHeads(v, heads)), { raw, capped, masked, weights }
end

local ATTENTION = {
   'q k v attn_mask:fixed? past_key? past_value? nonpad_kv_seqlen?',
   outputs = 4,
   is_causal = flag(0),
   q_num_heads = positive(),
   kv_num_heads = positive(),
   qk_matmul_output_mode = define.choice(0, 1, 2, 3),
   scale = define.float(),
   softcap = define.float(0),
   softmax_precision = define.type(),
}

operator('Attention', ATTENTION, function(a, query, k, v, mask, pastKey, pastValue, lengths)
   local q, offset = splitHeads(query, a.q_num_heads), pastKey and sizeOf(pastKey, 2) or 0
   k, v = splitHeads(k, a.kv_num_heads), splitHeads(v, a.kv_num_heads)
   k = pastKey and arrays.concat({ pastKey, k }, 2) or k
   v = pastValue and arrays.concat({ pastValue, v }, 2) or v
   local bias, scale = biasOf(q, sizeOf(k, 2), mask, lengths), a.scale or sizeOf(q, 3) ^ -0.5
   local values = arrays.castLike(v, q)
   if a.count < 4 and a.softcap <= 0 then
      local y = ops.groupedAttention(q, k, values, bias, scale, a.is_causal, offset, 0)
      return joinHeads(y, query), k, v
   end
   local y, stages = stepByStep(a, q, k, values, bias, scale, offset)
   return joinHeads(y, query), k, v, stages[a.qk_matmul_output_mode + 1]
end)

local ROTARY = { 'x cos_cache:fixed sin_cache:fixed position_ids?', interleaved = flag(0) }
ROTARY.num_heads, ROTARY.rotary_embedding_dim = define.int(), define.int(0)
operator('RotaryEmbedding', ROTARY, function(a, input, cosines, sines, ids)
   local x = splitHeads(input, a.num_heads)
   local width = sizeOf(x, 3)
   local half = math.floor((a.rotary_embedding_dim > 0 and a.rotary_embedding_dim or width) / 2)
   local function atPositions(cache)
      if ids then cache = arrays.take(cache, 0, arrays.positions(ids, sizeOf(cache, 0))) end
      return ops.unsqueeze(ops.narrow(cache, -1, 0, half), 1)
   end
   local cos, sin, step = atPositions(cosines), atPositions(sines), a.interleaved and 2 or 1
   local u = arrays.every(x, 3, 0, half, step)
   local v = arrays.every(x, 3, a.interleaved and 1 or half, half, step)
   local turned =
      { ops.addcmul(ops.mul(u, cos), v, sin, -1), ops.addcmul(ops.mul(v, cos), u, sin, 1) }
   local y = ops.flatten(arrays.stack(turned, a.interleaved and 4 or 3), 3, 4)
   if 2 * half < width then
      y = arrays.concat({ y, ops.narrow(x, 3, 2 * half, width - 2 * half) }, 3)
   end
   return joinHeads(y, input)
end)
