-- More rows for ops.lua: the layers that have PyTorch's names, and nn.init.
local I = require 'test.pytorch.inputs'
local draw = require 'test.support.draw'

local integer, oneOf, boolean = draw.integer, draw.oneOf, draw.boolean
local tensor, constant, floating, join, sizes = I.tensor, I.constant, I.floating, I.join, I.sizes
local options, maybe, flag, setting = I.options, I.maybe, I.flag, I.setting

local rows = {}

local function row(name, arguments, how) rows[#rows + 1] = { name, arguments, how } end

-- Both sides fill the parameters by the order of their names. After the call, y has the result, the
-- parameters' gradients and the state dict end to end, so a wrong name, order or size shows too.
local LUA = [[
local layer = (%s):type($1:type())
local named, keys = layer:namedParameters(), require('pl.tablex').keys(layer:stateDict())
table.sort(keys)
for i, key in ipairs(keys) do
   local p = named[key]
   if p then p:copy(torch.range(1, p:nElement()):add(#key + i):sin():mul(32):floor() / 64) end
end
layer:requireGrad()
local y = %s
local all = { y }
if next(named) then
   local loss = F.sum(F.mul(y, y:detach():clone():copy(torch.range(1, y:nElement()):cos():sign())))
   loss:backward(nil, { retainGraph = true })
end
for _, key in ipairs(keys) do
   all[#all + 1] = layer:stateDict()[key]
   all[#all + 1] = named[key] and named[key].grad:clone() or nil
end
for i, x in ipairs(all) do all[i] = F.flatten(x:typeAs(y)) end
y = #all > 1 and F.cat(all) or y]]

local PYTHON = [[
from torch import nn
layer = (%s).to($1.dtype)
named, keys = dict(layer.named_parameters()), sorted(layer.state_dict())
for i, key in enumerate(keys):
 p = named.get(key)
 if p is None: continue
 waves = torch.arange(1.0, p.numel() + 1).add(len(key) + i + 1).sin()
 p.data.copy_(waves.mul(32).floor().view(p.shape) / 64)
y = %s
all = [y]
if named:
 signs = torch.arange(1.0, y.numel() + 1).cos().sign().view(y.shape).to(y.dtype)
 (y * signs).sum().backward(retain_graph=True)
for key in keys:
 all.append(layer.state_dict()[key].clone())
 if key in named: all.append(named[key].grad.to_dense().clone())
if len(all) > 1: y = torch.cat([x.to(y.dtype).flatten() for x in all])]]

-- $1 is a tensor of the layer's type. `made` reads the same in both languages, and so may the call.
local function layerRow(name, arguments, made, call, theirCall)
   row(name, arguments, {
      lua = LUA:format(made, call),
      python = PYTHON:format(made, theirCall or call),
      notOnGpu = 'its modules need a real one',
      makesWeights = true,
   })
end

local planes = I.planes

-- One input or a batch.
local function inputOf(channels, shape)
   return tensor(floating(), join(sizes(0, 1, 2), channels, shape))
end

-- Some of PyTorch's kernels are wrong for, or refuse, other layouts.
local PLAIN = '$1.clone(memory_format=torch.contiguous_format)'

---- Convolution ----

local function convolving(dims, how)
   local groups = oneOf { 1, 1, 2, 3 }
   local from, to = groups * integer(1, 2), groups * integer(1, 2)
   how.stride, how.padding = maybe(setting(dims, 1, 3)), maybe(setting(dims, 0, 2))
   how.dilation, how.bias = maybe(setting(dims, 1, 2)), flag()
   how.groups = groups > 1 and groups or nil
   return inputOf(from, planes(dims, 5, 9 - dims)), from, to, setting(dims, 1, 3), options(how)
end

for dims = 1, 3 do
   local name = ('nn.Conv%dd'):format(dims)
   layerRow(name, function()
      local how = { paddingMode = maybe(oneOf { 'zeros', 'reflect', 'replicate', 'circular' }) }
      local x, from, to, kernel, given = convolving(dims, how)
      if I.chance(0.3) then
         how.padding, how.stride = oneOf { 'same', 'same', 'valid' }, nil
      end
      return x, from, to, kernel, given
   end, name .. '($2, $3, $4, $5)', 'layer($1)')

   name = ('nn.ConvTranspose%dd'):format(dims)
   layerRow(name, function()
      local how = {}
      local x, from, to, kernel, given = convolving(dims, how)
      how.outputPadding = how.stride and maybe(setting(dims, 0, 1))
      return x, from, to, kernel, given
   end, name .. '($2, $3, $4, $5)', 'layer($1)')

   layerRow(name .. ' to a size', function()
      local shape, wanted = planes(dims, 2, 3), {}
      for d, size in ipairs(shape) do
         wanted[d] = 2 * size - 1 + (I.chance(0.05) and 2 or integer(0, 1))
      end
      return inputOf(2, shape), options { stride = 2, padding = 1 }, options { outputSize = wanted }
   end, name .. '(2, 1, 3, $2)', 'layer($1, $3)')
end

for _, dims in ipairs { 1, 3 } do
   row(('F.convTranspose%dd'):format(dims), function()
      local x, stride = inputOf(2, planes(dims, 3, 4)), setting(dims, 2, 3)
      local how =
         { stride = stride, padding = maybe(1), outputPadding = maybe(1), groups = maybe(2) }
      return x, tensor(x.type, join(2, 2, planes(dims, 1, 3))), options(how)
   end)
end

---- Pooling ----

local function pooling(dims, how)
   how.stride, how.padding, how.ceilMode =
      maybe(setting(dims, 1, 3)), maybe(setting(dims, 0, 1)), flag()
   local x = I.coarse(inputOf(integer(1, 2), planes(dims, 3, 9 - dims)))
   return x, setting(dims, how.padding and 2 or 1, 3), options(how)
end

local function adapting(dims, how)
   return I.coarse(inputOf(integer(1, 2), planes(dims, 2, 6))), setting(dims, 1, 5), how
end

local POOLS = {
   {
      'MaxPool',
      function(dims) return pooling(dims, { dilation = maybe(setting(dims, 1, 2)) }) end,
   },
   {
      'AvgPool',
      function(dims)
         local divisor = dims > 1 and maybe(maybe(integer(1, 5))) or nil
         return pooling(dims, { countIncludePad = flag(), divisorOverride = divisor })
      end,
   },
   { 'AdaptiveMaxPool', function(dims) return adapting(dims, options {}) end },
   { 'AdaptiveAvgPool', function(dims) return adapting(dims, options {}) end },
}

-- ops.lua has these.
local COVERED = { maxPool2d = true, avgPool2d = true, adaptiveAvgPool2d = true }

for _, pool in ipairs(POOLS) do
   for dims = 1, 3 do
      local class = ('%s%dd'):format(pool[1], dims)
      local camel = class:gsub('^.', string.lower)
      local function arguments() return pool[2](dims) end
      local made = ('nn.%s($2, $3)'):format(class)
      row('nn.' .. class, arguments, {
         lua = ('local y = %s($1)'):format(made),
         python = ('y = torch.%s(%s)'):format(made, PLAIN),
      })
      if not COVERED[camel] then
         local snake = camel:gsub('%u', '_%0'):lower()
         row('F.' .. camel, arguments, {
            lua = ('local y = F.%s($1, $2%s)'):format(camel, class:find 'veAvg' and '' or ', $3'),
            python = ('y = F.%s(%s, $2, $3)'):format(snake, PLAIN),
         })
      end
      if class:find 'Max' then
         row('nn.' .. class .. ' with indices', function()
            local x, size, given = arguments()
            given.fields.returnIndices = true
            return x, size, given
         end, {
            lua = ('local _, y = %s($1)'):format(made),
            python = ('y = torch.%s(%s)[1] + 1'):format(made, PLAIN),
            forwardOnly = true,
         })
      end
   end
end

---- Normalisation ----

-- Two batches train, and a third is evaluated.
local THRICE = 'F.cat { layer($1), layer($1 * 0.5 + 1), layer:evaluate() or layer($1) }'
local THEIR_THRICE = ('torch.cat([layer(X), layer(X * 0.5 + 1), layer.eval()(X)])'):gsub('X', PLAIN)

local function normalising(momentum)
   return options {
      eps = maybe(oneOf { 1e-3, 0.1 }),
      momentum = momentum,
      affine = flag(),
      bias = flag(),
      trackRunningStats = flag(),
   }
end

for dims = 1, 3 do
   local name = ('nn.BatchNorm%dd'):format(dims)
   local function batch(momentum)
      local channels, shape = integer(1, 3), dims == 1 and sizes(0, 1) or planes(dims, 1, 3)
      return tensor(floating(), join(integer(3, 5), channels, shape)),
         channels,
         normalising(momentum)
   end
   layerRow(name, function() return batch(maybe(0.3)) end, name .. '($2, $3)', THRICE, THEIR_THRICE)
   layerRow(
      name .. ' with a plain average',
      function() return batch(false) end,
      name .. '($2, $3)',
      THRICE,
      THEIR_THRICE
   )
   local how = rows[#rows][3]
   how.python = how.python:gsub('\nnamed', '\nlayer.momentum = None%0', 1)

   name = ('nn.InstanceNorm%dd'):format(dims)
   layerRow(name, function()
      local channels = integer(1, 3)
      return inputOf(channels, planes(dims, 5 - dims, 7 - dims)), channels, normalising(maybe(0.3))
   end, name .. '($2, $3)', THRICE, THEIR_THRICE)
end

---- Embeddings ----

local function lookingUp(count, how)
   how.paddingIdx = maybe(I.ordinal(oneOf { 1, count, -1, -2 }))
   how.maxNorm, how.normType = maybe(maybe(0.3)), maybe(oneOf { 1, 3 })
   return constant(floating(), { 1 }), count, integer(1, 4), options(how)
end

-- The numbers are those in the weight, to which maxNorm has been applied.
layerRow('nn.Embedding', function()
   local count, how =
      integer(2, 6), boolean() and { sparse = flag() } or { scaleGradByFreq = flag() }
   local like, _, width, given = lookingUp(count, how)
   return like, count, width, given, I.indices(oneOf { 'Long', 'Int' }, sizes(1, 3), count)
end, 'nn.Embedding($2, $3, $4)', 'layer($5)')

local function offsetsIn(length, hasLast)
   local values = { 1 }
   for i = 2, integer(1, 4) do
      values[i] = integer(values[i - 1], length + 1)
   end
   values[#values + 1] = hasLast and length + 1 or nil
   local offsets = { kind = 'tensor', type = 'Long', ordinals = true, values = {} }
   offsets.sizes, offsets.strides = { #values }, { 1 }
   for i, value in ipairs(values) do
      offsets.values[i] = I.ordinal(value)
   end
   return offsets
end

-- It leaves out scaleGradByFreq, for which PyTorch divides by the counts of other rows.
layerRow('nn.EmbeddingBag', function()
   local count, shape = integer(2, 6), sizes(1, 2, 6)
   local how = { mode = maybe(oneOf { 'sum', 'sum', 'mean', 'max' }), includeLastOffset = flag() }
   how.sparse = how.mode ~= 'max' and flag() or nil
   local like, _, width, given = lookingUp(count, how)
   local others = {
      offsets = #shape == 1 and offsetsIn(shape[1], how.includeLastOffset) or nil,
      perSampleWeights = how.mode == 'sum' and maybe(tensor(like.type, shape)) or nil,
   }
   return like, count, width, given, I.indices('Long', shape, count), options(others)
end, 'nn.EmbeddingBag($2, $3, $4)', 'layer($5, $6)')

row('nn.Flatten', function()
   local x = tensor(floating(), sizes(2, 4))
   return x, options { startDim = maybe(I.dim(#x.sizes - 1)), endDim = maybe(I.dim(#x.sizes)) }
end, { lua = 'local y = nn.Flatten($2)($1)', python = 'y = torch.nn.Flatten($2)($1)' })

---- Cells ----

local function stepping(count)
   local type, batch, from, to = floating(), sizes(0, 1), integer(1, 4), integer(1, 4)
   local states = {}
   for i = 1, count do
      states[i] = tensor(type, join(batch, to))
   end
   local given = boolean() and (count > 1 and states or states[1]) or I.NONE
   return tensor(type, join(batch, from)), from, to, options { bias = flag() }, given
end

-- On the CPU, PyTorch's autocast leaves the states floats. Ours narrows them, as theirs does on
-- CUDA.
local NARROWED =
   ".to(torch.get_autocast_dtype('cpu') if torch.is_autocast_enabled('cpu') else $1.dtype)"

layerRow(
   'nn.LSTMCell',
   function() return stepping(2) end,
   'nn.LSTMCell($2, $3, $4)',
   'F.stack { layer($1, { layer($1, $5) }) }',
   'torch.stack(layer($1, layer($1, $5)))' .. NARROWED
)
layerRow(
   'nn.GRUCell',
   function() return stepping(1) end,
   'nn.GRUCell($2, $3, $4)',
   'layer($1, layer($1, $5))'
)

---- Transformers ----

-- No query has all its keys hidden, which would give PyTorch NaNs.
local function hiding(shape)
   local mask = I.mask(shape)
   for i = 0, (shape[2] and shape[1] or 1) - 1 do
      mask.values[1 + i * mask.strides[1]] = 0
   end
   return mask
end

-- A target, a source, the options of a layer, and functions that draw masks for their lengths.
local function sequences()
   local type, batch, lengths =
      floating(), sizes(0, 1, 2), { tgt = integer(1, 4), src = integer(1, 4) }
   local how =
      { dropout = 0, dimFeedforward = integer(1, 5), batchFirst = flag(), normFirst = flag() }
   how.activation, how.bias, how.layerNormEps = maybe('gelu'), flag(), oneOf { 1e-2, 0.1 }
   local function sequence(length)
      return tensor(type, how.batchFirst and join(batch, length, 4) or join(length, batch, 4))
   end
   local function mask(queries, keys) return maybe(hiding { lengths[queries], lengths[keys] }) end
   local function padding(keys) return maybe(hiding(join(batch, lengths[keys]))) end
   return sequence(lengths.tgt), sequence(lengths.src), how, mask, padding
end

local function decoding(mask, padding)
   return {
      tgtMask = mask('tgt', 'tgt'),
      memoryMask = mask('tgt', 'src'),
      tgtKeyPaddingMask = padding 'tgt',
      memoryKeyPaddingMask = padding 'src',
   }
end

layerRow('nn.TransformerEncoder', function()
   local _, source, how, mask, padding = sequences()
   return source,
      options(how),
      options { mask = mask('src', 'src'), srcKeyPaddingMask = padding 'src' }
end, 'nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, $2), 2)', 'layer($1, $3)')

local function decoder()
   local target, memory, how, mask, padding = sequences()
   return target, memory, options(how), options(decoding(mask, padding))
end

local DECODER_LAYER = 'nn.TransformerDecoderLayer(4, 2, $3)'

layerRow('nn.TransformerDecoderLayer', decoder, DECODER_LAYER, 'layer($1, $2, $4)')
layerRow(
   'nn.TransformerDecoder',
   decoder,
   ('nn.TransformerDecoder(%s, 2)'):format(DECODER_LAYER),
   'layer($1, $2, $4)'
)

layerRow('nn.Transformer', function()
   local target, source, how, mask, padding = sequences()
   how.dModel, how.nhead, how.numEncoderLayers, how.numDecoderLayers = 4, 2, 1, integer(1, 2)
   local masks = decoding(mask, padding)
   masks.srcMask, masks.srcKeyPaddingMask = mask('src', 'src'), padding 'src'
   return source, target, options(how), options(masks)
end, 'nn.Transformer($3)', 'layer($1, $2, $4)')

---- The loss ----

row('nn.BCEWithLogitsLoss', function()
   local x = tensor(floating(), sizes(1, 3), -8, 8)
   local function factors() return maybe(constant(x.type, I.shrunk(x.sizes), 0, 3)) end
   local reduction = maybe(oneOf { 'mean', 'sum', 'none' })
   return x,
      tensor(x.type, x.sizes, 0, 1),
      options { weight = factors(), posWeight = factors(), reduction = reduction }
end, {
   lua = 'local y = nn.BCEWithLogitsLoss($3)($1, $2)',
   python = 'y = torch.nn.BCEWithLogitsLoss($3)($1, $2)',
   mayBeFloat = 'a criterion computes in float',
})

---- nn.init ----

local function initRow(name, arguments, lua, python)
   local snake = name:gsub('%u', '_%0'):lower()
   row('nn.init.' .. name, arguments, {
      lua = ('local y = ' .. (lua or 'CALL')):gsub('CALL', 'nn.init.' .. name .. '($*)'),
      python = ('y = ' .. (python or 'CALL')):gsub('CALL', 'torch.nn.init.' .. snake .. '_($*)'),
      forwardOnly = true,
      notOnGpu = 'it writes to a real one',
   })
end

local function weight(least, most) return constant(floating(), sizes(least, most)) end

initRow('constant', function() return weight(1, 3), I.number(-2, 2) end)
initRow('ones', function() return weight(1, 3) end)
initRow('zeros', function() return weight(1, 3) end)
initRow('eye', function() return weight(2, 2) end)
initRow('dirac', function() return weight(3, 5), options { groups = maybe(integer(1, 2)) } end)

local NONLINEARITIES =
   { 'linear', 'conv_transpose2d', 'sigmoid', 'tanh', 'relu', 'leaky_relu', 'selu' }

row(
   'nn.init.calculateGain',
   function() return oneOf(NONLINEARITIES), options { param = maybe(0.2) } end,
   {
      lua = 'local y = torch.Tensor { nn.init.calculateGain($*) }',
      python = 'y = torch.tensor([float(torch.nn.init.calculate_gain($*))])',
      onHost = true,
   }
)

-- The two draw different numbers, so the mean, the deviation and the mean distance from the mean of
-- many are compared. They are scaled so that the tolerance for floats is a 50th of the deviation.
local DRAWN = [[
local x = nn.init.%s(torch.FloatTensor(unpack($1)), $2):double()
local mean, std = x:mean(), x:std()
local y = torch.Tensor { mean / std, math.log(std), (x - mean):abs():mean() / std } / 100]]

local THEIR_DRAWN = [[
torch.manual_seed(1)
x = torch.nn.init.%s_(torch.empty($1), $2)
y = torch.stack([x.mean() / x.std(), x.std().log(), (x - x.mean()).abs().mean() / x.std()]) / 100]]

local function drawnRow(name, arguments)
   local snake = name:gsub('%u', '_%0'):lower()
   row(
      'nn.init.' .. name,
      function() return join(integer(50, 90), integer(50, 90), 8, 5), options(arguments()) end,
      {
         lua = DRAWN:format(name),
         python = THEIR_DRAWN:format(snake),
         onHost = true,
      }
   )
end

local function gain() return { gain = maybe(I.number(0.5, 2)) } end

local function kaiming()
   local mode, nonlinearity = maybe(oneOf { 'fan_in', 'fan_out' }), maybe(oneOf(NONLINEARITIES))
   return { a = maybe(I.number(0, 2)), mode = mode, nonlinearity = nonlinearity }
end

drawnRow('uniform', function() return { a = maybe(I.number(-2, 0)), b = maybe(I.number(1, 3)) } end)
drawnRow('normal', function() return { mean = maybe(0.5), std = maybe(I.number(0.5, 2)) } end)
drawnRow('truncNormal', function()
   local a = I.number(-2, 0.5)
   return {
      mean = maybe(I.number(-2, 2)),
      std = maybe(I.number(1, 2)),
      a = maybe(a),
      b = maybe(math.abs(a) + 1.5),
   }
end)
drawnRow('xavierUniform', gain)
drawnRow('xavierNormal', gain)
drawnRow('kaimingUniform', kaiming)
drawnRow('kaimingNormal', kaiming)

initRow(
   'orthogonal',
   function() return weight(2, 2), options(gain()) end,
   'select(2, torch.svd(CALL:double())):typeAs($1)\n$1:zero()',
   'torch.linalg.svdvals(CALL.double()).to($1.dtype)\n$1.zero_()'
)
initRow(
   'sparse',
   function() return weight(2, 2), I.number(0, 1), options { std = 10 } end,
   'F.sum(CALL:eq(0), { dim = 1, keepdim = true })\n$1:zero()',
   'CALL.eq(0).sum(0, keepdim=True)\n$1.zero_()'
)

return function(op)
   for _, each in ipairs(rows) do
      op(unpack(each))
   end
end
