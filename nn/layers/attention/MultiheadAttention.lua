local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local inputs = require 'nn.layers.internal.inputs'
local modern = require 'nn.layers.internal.modern'
local ops = require 'nn.internal.ops'
local transformer = require 'nn.layers.internal.transformer'
local tree = require 'torch.internal.tree'

local F, reshape = nn.functional, modern.reshape

---Attention by several heads, each on its own projection of the queries, the keys and the values.
---
---A tensor attends to itself, and gives a tensor. `attention(query, key, value, options)` gives the
---output and the weights, and the options may go by position too, in PyTorch's order. In a
---container, the input `{query, key, value}` holds the options as well, and gives `{output,
---weights}`.
---
---- `attnMask`, queries x keys or (batch * heads) x queries x keys, and `keyPaddingMask`, batch x
---  keys, are added to the scores. In a ByteTensor a 1 *hides* the key.
---- `isCausal = true` also hides from each query the keys that come after it.
---- `needWeights = false` leaves out the weights, which is faster.
---- `averageAttnWeights = false` gives those of each head.
---
---Tensors are length x batch x features, or length x features for one sequence.
---@class nn.MultiheadAttention: nn.Block
---@field in_proj_weight? torch.Tensor the three projections, if keys and values have `embedDim`
---features
---@field in_proj_bias? torch.Tensor
---@field out_proj nn.Linear
local MultiheadAttention, parent = modern.class('nn.MultiheadAttention', 'nn.Block')

---@class nn.MultiheadAttentionOptions
---@field dropout? number of the weights, 0 by default
---@field bias? boolean whether the projections have biases, true by default
---@field addBiasKv? boolean whether to append a learned key and value to each sequence
---@field addZeroAttn? boolean whether to append a key and a value of zeros
---@field kdim? integer the features of a key, `embedDim` by default
---@field vdim? integer and of a value
---@field batchFirst? boolean whether tensors are batch x length x features

MultiheadAttention.optionOrder = 'dropout bias addBiasKv addZeroAttn kdim vdim batchFirst'

local SEPARATE_WEIGHTS = { 'q_proj_weight', 'k_proj_weight', 'v_proj_weight' }

---@param embedDim integer the features of a query and of the output
---@param numHeads integer
---@param options? nn.MultiheadAttentionOptions
function MultiheadAttention:__init(embedDim, numHeads, options)
   parent.__init(self)
   self.embedDim = modern.count(self, 'embedDim', embedDim)
   self.numHeads = modern.count(self, 'numHeads', numHeads)
   if embedDim % numHeads ~= 0 then
      TH.raise('%s: cannot split %d features among %d heads', torch.type(self), embedDim, numHeads)
   end
   local o = modern.options(self, options, {
      dropout = 0,
      bias = true,
      addBiasKv = false,
      addZeroAttn = false,
      kdim = embedDim,
      vdim = embedDim,
      batchFirst = false,
   })
   self.dropout = modern.probability(self, 'dropout', o.dropout)
   self.addZeroAttn, self.batchFirst = o.addZeroAttn, o.batchFirst
   if o.kdim == embedDim and o.vdim == embedDim then
      self:addParameter('in_proj_weight', torch.Tensor(3 * embedDim, embedDim))
   else
      local widths =
         { embedDim, modern.count(self, 'kdim', o.kdim), modern.count(self, 'vdim', o.vdim) }
      for i, name in ipairs(SEPARATE_WEIGHTS) do
         self:addParameter(name, torch.Tensor(embedDim, widths[i]))
      end
   end
   if o.bias then self:addParameter('in_proj_bias', torch.Tensor(3 * embedDim)) end
   for _, name in ipairs(o.addBiasKv and { 'bias_k', 'bias_v' } or {}) do
      self:addParameter(name, torch.Tensor(1, 1, embedDim))
   end
   self.out_proj = nn.Linear(embedDim, embedDim, o.bias)
   self:reset()
end

---Glorot's rule for the projections of the inputs, and zeros for the biases.
function MultiheadAttention:reset()
   for _, name in ipairs(self.in_proj_weight and { 'in_proj_weight' } or SEPARATE_WEIGHTS) do
      local bound = math.sqrt(6 / (self[name]:size(1) + self[name]:size(2)))
      self[name]:detach():uniform(-bound, bound)
   end
   for _, extra in ipairs { self.bias_k, self.bias_v } do
      extra:detach():normal(0, self.embedDim ^ -0.5)
   end
   self.out_proj:reset()
   for _, bias in ipairs { self.in_proj_bias, self.out_proj.bias } do
      bias:detach():zero()
   end
end

---The projection of the queries, the keys or the values, as batch x heads x length x features.
local function project(self, x, which)
   local size, first = self.embedDim, (which - 1) * self.embedDim + 1
   local weight = self[SEPARATE_WEIGHTS[which]] or self.in_proj_weight:narrow(1, first, size)
   x =
      ops.linear(x, weight, self.in_proj_bias and self.in_proj_bias:narrow(1, first, size) or false)
   if x:dim() == 2 then x = ops.unsqueeze(x, self.batchFirst and 0 or 1) end
   x = reshape(x, x:size(1), x:size(2), self.numHeads, size / self.numHeads)
   return self.batchFirst and x:permute(1, 3, 2, 4) or x:permute(2, 3, 1, 4)
end

local function merge(self, heads, batched)
   local x = self.batchFirst and heads:permute(1, 3, 2, 4) or heads:permute(3, 1, 2, 4)
   if not batched then return reshape(x, heads:size(3), self.embedDim) end
   return reshape(x, x:size(1), x:size(2), self.embedDim)
end

local function hasSizes(x, ...) return x:isSize(torch.LongStorage { ... }) end

---The sum of the masks, to be added to the scores of q and k, or false.
---@return torch.Tensor|false
local function combineMasks(self, input, q, k, batched)
   local batch, heads, queries, keys = q:size(1), q:size(2), q:size(3), k:size(3)
   local total
   local function add(name, mask, fits, ...)
      if not fits then
         local text = '%s: %s cannot be %s for %d sequences of %d queries and %d keys'
         TH.raise(text, self.__typename, name, tree.describe(mask), batch, queries, keys)
      end
      if mask:type():find('Byte') then
         mask = F.maskedFill(q.new(mask:size()):zero(), mask, -math.huge)
      end
      mask = reshape(mask, ...)
      total = total and F.add(total, mask) or mask
   end
   local mask = arguments.optionalTensor(input.attnMask, 'attnMask')
   if mask and mask:dim() == 3 then
      local fits = hasSizes(mask, batch * heads, queries, keys)
      add('attnMask', mask, fits, batch, heads, queries, keys)
   elseif mask then
      add('attnMask', mask, hasSizes(mask, queries, keys), 1, 1, queries, keys)
   end
   mask = arguments.optionalTensor(input.keyPaddingMask, 'keyPaddingMask')
   if mask then
      local fits = batched and hasSizes(mask, batch, keys) or not batched and hasSizes(mask, keys)
      add('keyPaddingMask', mask, fits, batch, 1, 1, keys)
   end
   return total or false
end

---Appends along `dim` one slice: of zeros, or `values` for each item of the batch.
local function append(x, dim, values)
   local sizes = x:size()
   sizes[dim] = 1
   local slice = values and reshape(values, 1, sizes[2], 1, sizes[4]):expand(sizes)
   return torch.cat(x, slice or x.new(sizes):zero(), dim)
end

---Adds the keys that no mask hides, not even the causal one, which therefore has to be spelt out.
local function addExtraKeys(self, q, k, v, mask, causal)
   if causal then
      local later = q.new(q:size(3), k:size(3)):fill(-math.huge):triu(1)
      mask = F.add(mask or q.new(1, 1, 1, 1):zero(), later)
   end
   if self.bias_k then
      k, v, mask = append(k, 3, self.bias_k), append(v, 3, self.bias_v), mask and append(mask, 4)
   end
   if self.addZeroAttn then
      k, v, mask = append(k, 3), append(v, 3), mask and append(mask, 4)
   end
   return k, v, mask
end

local function checkSequences(self, query, key, value)
   local dims, batchDim = query:dim(), self.batchFirst and 1 or 2
   local fits = (dims == 2 or dims == 3)
      and key
      and value
      and key:dim() == dims
      and value:dim() == dims
   if fits and dims == 3 then
      fits = key:size(batchDim) == query:size(batchDim)
         and value:size(batchDim) == key:size(batchDim)
   end
   if not fits then
      local text = '%s: expected a query, a key and a value of one batch size, got %s'
      TH.raise(text, self.__typename, tree.describe { query, key, value })
   end
end

---For each head, weights times values.
local function mix(weights, v)
   local heads = v:size(1) * v:size(2)
   local mixed =
      ops.strongMm(reshape(weights, heads, -1, v:size(3)), reshape(v, heads, v:size(3), -1), 1)
   return reshape(mixed, v:size(1), v:size(2), -1, v:size(4))
end

local INPUT = {
   true,
   true,
   true,
   attnMask = true,
   keyPaddingMask = true,
   isCausal = 'flag',
   needWeights = 'flag',
   averageAttnWeights = 'flag',
}

local BY_POSITION =
   { 'keyPaddingMask', 'needWeights', 'attnMask', 'averageAttnWeights', 'isCausal' }

function MultiheadAttention:compute(input, ...)
   if table.maxn { ... } > 0 then
      return unpack(self:compute(inputs.byPosition(self, 3, BY_POSITION, input, ...)), 1, 2)
   elseif torch.isTensor(input) then
      return self:compute({ input, input, input, needWeights = false })[1]
   end
   local query, key, value = unpack(inputs.parts(self, input, INPUT), 1, 3)
   checkSequences(self, query, key, value)
   if input.keyPaddingMask then
      local tame, padding = transformer.tamePadding, input.keyPaddingMask
      local memory = tame(key, padding, self.batchFirst)
      query = rawequal(query, key) and memory or query -- which then has that padding too
      value = rawequal(value, key) and memory or tame(value, padding, self.batchFirst)
      key = memory
   end
   local q, k, v = project(self, query, 1), project(self, key, 2), project(self, value, 3)
   local batched, causal, scale = query:dim() == 3, input.isCausal, q:size(4) ^ -0.5
   local mask = combineMasks(self, input, q, k, batched)
   if self.bias_k or self.addZeroAttn then
      k, v, mask = addExtraKeys(self, q, k, v, mask, causal)
      causal = false
   end
   if input.needWeights == false then
      local heads =
         ops.attention(q, k, v, mask, scale, not not causal, self.train and self.dropout or 0)
      return { self.out_proj:forward(merge(self, heads, batched)) }
   end
   local weights = modern.dropout(self, ops.attentionWeights(q, k, mask, scale, not not causal))
   local output = self.out_proj:forward(merge(self, mix(weights, v), batched))
   if input.averageAttnWeights ~= false then weights = F.mean(weights, { dim = 2 }) end
   return { output, batched and weights or ops.squeeze(weights, 0) }
end

function MultiheadAttention:__tostring__()
   return ('%s(%d, %d heads)'):format(torch.type(self), self.embedDim, self.numHeads)
end
