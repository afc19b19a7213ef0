-- The ops that are compared with PyTorch. A row has a name and draws the arguments of one case.
--
-- PyTorch's function has the same name in snake case, unless `python` gives another. `lua` and
-- `python` may also be statements that set y, in which $1 is the first argument and $* is all.
-- A result that has no gradient is `forwardOnly`, and a row with its own backward pass `trains`.
-- `mayBeFloat` says why a result may be a float where PyTorch's has 16 bits, and `notOnGpu` why
-- PyTorch cannot tell its type on CUDA. No graph can hold a row that `makesWeights`, and one that
-- works with Lua's numbers stays `onHost`: off graphs and devices.
local I = require 'test.pytorch.inputs'
local draw = require 'test.support.draw'

local integer, oneOf, boolean = draw.integer, draw.oneOf, draw.boolean
local tensor, constant, coarse, sizes, join = I.tensor, I.constant, I.coarse, I.sizes, I.join
local options, maybe, flag, number, shrunk = I.options, I.maybe, I.flag, I.number, I.shrunk
local floating, anyType, setting, INF = I.floating, I.anyType, I.setting, math.huge

local rows = {}

local function op(name, arguments, row)
   row = row or {}
   row.name, row.draw = name, arguments
   rows[#rows + 1] = row
end

-- One that PyTorch keeps in `torch` itself.
local function tensorOp(name, arguments, row)
   row = row or {}
   row.python = row.python or 'torch.' .. name
   op('F.' .. name, arguments, row)
end

---- Arithmetic ----

-- Two tensors that broadcast, of which the second may be a number instead.
local function operands(type, mayBeNumber, low, high)
   local shape = sizes(0, 4)
   local x, y =
      coarse(tensor(type, shrunk(shape), low, high)), tensor(type, shrunk(shape), low, high)
   if not (mayBeNumber and I.chance(0.3)) then return x, coarse(y) end
   return x, boolean() and integer(1, 3) or number(low or -3, high or 3)
end

for _, name in ipairs { 'add', 'sub' } do
   tensorOp(name, function()
      local type = anyType()
      local x, y = operands(type, true)
      return x, y, options { alpha = maybe(I.isFloating(type) and number(-2, 2) or integer(1, 3)) }
   end)
end

tensorOp('mul', function() return operands(anyType(), true) end)
tensorOp('maximum', function() return operands(anyType()) end)
tensorOp('minimum', function() return operands(anyType()) end)

tensorOp('div', function()
   local type, shape = anyType(), sizes(0, 3)
   local x = coarse(tensor(type, shrunk(shape), type == 'Byte' and 0 or -9, 9))
   local sign = type == 'Byte' and 1 or oneOf { 1, -1 }
   local y = coarse(tensor(type, shrunk(shape), 2 * sign - 1, 2 * sign + 1))
   if I.chance(0.3) then y = sign * oneOf { 2, 3, 0.75 } end
   return x, y, options { roundingMode = maybe(oneOf { 'trunc', 'floor' }) }
end)

local function powers()
   local x, y = operands(anyType(), true, 0, 3)
   if type(y) == 'number' and boolean() then return y, x end
   return x, y
end

tensorOp('pow', powers)

local function floatingPowers()
   local x, y = tensor(floating(), sizes(1, 3), 0.1, 3), oneOf { 0, 1, 2, 3, 0.5, number(0, 3) }
   if boolean() then return y, x end
   return x, y
end

op('torch.pow', floatingPowers)
op('x ^ y', function()
   local x = tensor(floating(), sizes(1, 3), 0.1, 3)
   return x, boolean() and number(-3, 3) or tensor(x.type, x.sizes)
end, { lua = 'local y = $1 ^ $2', python = 'y = $1 ** $2' })
op('n ^ x', function() return integer(0, 3), tensor(anyType(), sizes(1, 3), 0, 4) end, {
   lua = 'local y = $1 ^ $2',
   python = 'y = $1 ** $2',
})
op('n - x, n / x', function() return number(1, 3), tensor(floating(), sizes(1, 3), 0.5, 3) end, {
   lua = 'local y = ($1 - $2) + $1 / $2',
   python = 'y = ($1 - $2) + $1 / $2',
})

tensorOp('where', function()
   local type, shape = anyType(), sizes(0, 4)
   local x, y = tensor(type, shrunk(shape)), I.chance(0.3) and 2 or tensor(type, shrunk(shape))
   if boolean() then
      x, y = y, x
   end
   return I.mask(shrunk(shape)), x, y
end)

tensorOp('maskedFill', function()
   local type, shape = anyType(), sizes(0, 4)
   return tensor(type, shape),
      I.mask(shrunk(shape)),
      boolean() and integer(0, 9) or tensor(type, {})
end)

for _, name in ipairs { 'isnan', 'isinf', 'isfinite' } do
   tensorOp(
      name,
      function() return I.spiked(constant(anyType(), sizes(0, 3)), { INF, -INF, 0 / 0 }) end
   )
end

---- Products ----

tensorOp('matmul', function()
   local type, batch, inner = oneOf { 'Float', 'Double', 'Long' }, sizes(0, 2, 3), integer(1, 9)
   local a = I.chance(0.2) and { inner } or join(shrunk(batch), integer(1, 7), inner)
   local b = I.chance(0.2) and { inner } or join(shrunk(batch), inner, integer(1, 7))
   return tensor(type, a), tensor(type, b)
end)

local LETTERS = { 'a', 'b', 'c', 'D', 'e' }

local function subscripts(lengths, unnamed, used)
   local text, shape, dots = '', {}, boolean() and integer(1, 3)
   for place = 1, integer(0, 3) do
      if place == dots then
         text, shape = text .. '...', join(shape, shrunk(unnamed))
      end
      local i = integer(1, #LETTERS)
      text, shape, used[i] =
         text .. LETTERS[i], join(shape, I.chance(0.05) and 1 or lengths[i]), true
   end
   return text, shape
end

tensorOp('einsum', function()
   local type, lengths, unnamed = floating(), draw.sizes(#LETTERS, 3), sizes(0, 2, 3)
   local terms, tensors, used, result = {}, {}, {}, oneOf { '', '...' }
   for i = 1, integer(1, 3) do
      local text, shape = subscripts(lengths, unnamed, used)
      terms[i], tensors[i] = text, tensor(type, shape)
   end
   for _, i in ipairs(I.shuffled(#LETTERS)) do
      if used[i] and boolean() then result = result .. LETTERS[i] end
   end
   return table.concat(terms, ',') .. (I.chance(0.7) and ' -> ' .. result or ''), unpack(tensors)
end)

op('F.linear', function()
   local type, from, to = floating(), integer(1, 20), integer(1, 20)
   local x = tensor(type, join(sizes(0, 3), from))
   if I.chance(0.1) then return x, tensor(type, { from }) end
   return x, tensor(type, { to, from }), options { bias = maybe(tensor(type, { to })) }
end)

op('F.embedding', function()
   local count = integer(1, 6)
   local indices = I.indices(oneOf { 'Long', 'Int' }, sizes(0, 3), count)
   return indices,
      tensor(floating(), { count, integer(1, 5) }),
      options {
         paddingIdx = maybe(I.dim(count)),
         maxNorm = maybe(number(0.5, 4)),
         normType = maybe(oneOf { 1, 2, 3.5 }),
         scaleGradByFreq = flag(),
      }
end)

op(
   'F.oneHot',
   function()
      return I.indices('Long', sizes(0, 3), 4), options { numClasses = maybe(integer(3, 6)) }
   end
)

---- Reductions ----

local function reducing(type, more)
   local x = coarse(tensor(type, sizes(0, 4)))
   more = more or {}
   more.dim = maybe(I.dimOrDims(#x.sizes))
   if more.dim then more.keepdim = flag() end
   return x, options(more)
end

local function converting() return { dtype = maybe(maybe(I.dtype(floating()))) } end

tensorOp('sum', function() return reducing(anyType(), converting()) end)
tensorOp('mean', function() return reducing(floating(), converting()) end)
tensorOp('amax', function() return reducing(anyType()) end)
tensorOp('amin', function() return reducing(anyType()) end)

tensorOp('var', function()
   local x = tensor(floating(), join(draw.sizes(integer(0, 2), 4), integer(3, 6)))
   local dims = oneOf { I.ordinal(-1), { I.ordinal(#x.sizes) }, I.dims(#x.sizes, #x.sizes) }
   return x,
      options { dim = maybe(dims), correction = maybe(oneOf { 0, 1, 2, 0.5 }), keepdim = flag() }
end)

tensorOp('argmax', function()
   local x = I.spiked(coarse(constant(anyType(), sizes(0, 4))), { INF, 0 / 0 })
   return x, options { dim = maybe(I.dim(#x.sizes)), keepdim = flag() }
end, { python = 'y = torch.argmax($*) + 1' })

-- The `where` changes no value. It takes the NaNs out of the gradient of a masked slice.
tensorOp('logsumexp', function()
   local x = I.spiked(tensor(anyType(), sizes(0, 4)), { -INF, 100 })
   return x, I.dimOrDims(#x.sizes), options { keepdim = flag() }
end, { python = 'y = torch.logsumexp($1.where($1 > -math.inf, $1.detach()), $2, $3)' })

tensorOp('cumsum', function()
   local x = tensor(anyType(), sizes(0, 4))
   return x, I.dim(#x.sizes), options(converting())
end)

---- Shapes ----

tensorOp('cat', function()
   local type, shape, parts = anyType(), sizes(1, 4), {}
   local dim = maybe(I.dim(#shape))
   for i = 1, integer(1, 4) do
      shape = join(shape)
      shape[dim and dim.value % (#shape + 1) or 1] = integer(1, 3)
      parts[i] = tensor(type, shape)
   end
   return parts, options { dim = dim }
end)

tensorOp('stack', function()
   local type, shape, parts = anyType(), sizes(0, 3), {}
   for i = 1, integer(1, 4) do
      parts[i] = tensor(type, shape)
   end
   return parts, options { dim = maybe(I.dim(#shape + 1)) }
end)

tensorOp('flatten', function()
   local x = tensor(anyType(), sizes(0, 4))
   return x, options { startDim = maybe(I.dim(#x.sizes)), endDim = maybe(I.dim(#x.sizes)) }
end)

tensorOp('roll', function()
   local x, shifts = tensor(anyType(), sizes(1, 4)), {}
   if I.chance(0.3) then return x, integer(-9, 9), options { dims = maybe(I.dim(#x.sizes)) } end
   local dims = I.dims(#x.sizes)
   for i = 1, #dims do
      shifts[i] = integer(-9, 9)
   end
   return x, shifts, options { dims = dims }
end)

tensorOp('flip', function()
   local x = tensor(anyType(), sizes(0, 4))
   return x, I.dims(#x.sizes)
end)

op('F.pad', function()
   local mode, dims = maybe(oneOf { 'constant', 'reflect', 'replicate', 'circular' }), integer(1, 3)
   local shape, amounts, isConstant = sizes(1, 2, 2), {}, (mode or 'constant') == 'constant'
   for d = 1, dims do
      shape, amounts = join(shape, integer(3, 5)), join(amounts, integer(-1, 2), integer(-1, d))
   end
   local x = tensor(isConstant and anyType() or floating(), shape)
   return x, amounts, options { mode = mode, value = isConstant and maybe(integer(0, 5)) or nil }
end)

-- PyTorch refuses some layouts here, and has one factor for both dimensions. For two, the
-- definition stands in.
op('F.pixelShuffle', function()
   local h = integer(1, 3)
   return tensor(anyType(), join(sizes(0, 2, 2), h * h * integer(1, 2), sizes(2, 2, 3))), h
end, { python = 'y = F.pixel_shuffle($1.flatten().view($1.shape), $2)' })

op('F.pixelUnshuffle', function()
   local h = integer(1, 3)
   return tensor(anyType(), join(sizes(1, 3, 2), h * integer(1, 2), h * integer(1, 2))), h
end, { python = 'y = F.pixel_unshuffle($1.flatten().view($1.shape), $2)' })

op('F.pixelShuffle by h and w', function()
   local h, w = integer(1, 3), integer(1, 3)
   return tensor(anyType(), join(sizes(0, 2, 2), h * w * integer(1, 2), sizes(2, 2, 3))), h, w
end, {
   lua = 'F.pixelShuffle',
   mayBeFloat = 'an autocast narrows the einsum',
   python = 'y = torch.einsum("...hwij->...ihjw", $1.unflatten(-3, (-1, $2, $3)))\n'
      .. 'y = y.flatten(-2).flatten(-3, -2)',
})

op('F.pixelUnshuffle by h and w', function()
   local h, w = integer(1, 3), integer(1, 3)
   return tensor(anyType(), join(sizes(1, 3, 2), h * integer(1, 2), w * integer(1, 2))), h, w
end, {
   lua = 'F.pixelUnshuffle',
   mayBeFloat = 'an autocast narrows the einsum',
   python = 'y = $1.unflatten(-1, (-1, $3)).unflatten(-3, (-1, $2))\n'
      .. 'y = torch.einsum("...ihjw->...hwij", y).flatten(-5, -3)',
})

---- Convolution, pooling and resizing ----

local planes = I.planes

local function convolving(dims, transposed)
   local type, groups = floating(), oneOf { 1, 1, 2, 3 }
   local from, to, kernel = integer(1, 3), integer(1, 3), draw.sizes(dims, 3)
   local x = tensor(
      type,
      join(sizes(0, 1, 2), from * groups, planes(dims, transposed and 5 or 3, 10 - 2 * dims))
   )
   local weight = join(transposed and { from * groups, to } or { to * groups, from }, kernel)
   local how = {
      bias = maybe(tensor(type, { to * groups })),
      stride = maybe(setting(dims, 1, 3)),
      padding = maybe(setting(dims, 0, 2)),
      dilation = maybe(setting(dims, 1, 2)),
      groups = groups > 1 and groups or nil,
   }
   if transposed then how.outputPadding = how.stride and maybe(setting(dims, 0, 1)) end
   if not transposed and I.chance(0.25) then
      how.padding, how.stride = oneOf { 'same', 'same', 'valid' }, nil
   end
   return x, tensor(type, weight), options(how)
end

for dims = 1, 3 do
   op('F.conv' .. dims .. 'd', function() return convolving(dims) end)
end
op('F.convTranspose2d', function() return convolving(2, true) end)

local function images() return tensor(floating(), join(sizes(1, 2, 2), planes(2, 2, 8))) end

local function pooling(how)
   how.stride, how.padding, how.ceilMode = maybe(setting(2, 1, 3)), maybe(setting(2, 0, 1)), flag()
   return coarse(images()), setting(2, how.padding and 2 or 1, 4), options(how)
end

op('F.maxPool2d', function() return pooling { dilation = maybe(setting(2, 1, 2)) } end)
op('F.maxPool2d with indices', function() return pooling { returnIndices = true } end, {
   lua = 'local _, y = F.maxPool2d($*)',
   python = 'y = F.max_pool2d($*)[1] + 1',
   forwardOnly = true,
})
op(
   'F.avgPool2d',
   function()
      return pooling { countIncludePad = flag(), divisorOverride = maybe(maybe(integer(1, 5))) }
   end
)
op('F.adaptiveAvgPool2d', function() return images(), setting(2, 1, 9) end)

local BLENDS = { { 'linear' }, { 'bilinear', 'bicubic', 'lanczos' }, { 'trilinear' } }

op('F.interpolate', function()
   local dims, how = oneOf { 1, 2, 2, 2, 3 }, {}
   if boolean() then
      how.size = setting(dims, 1, 9)
   else
      how.scaleFactor, how.recomputeScaleFactor =
         oneOf { 0.5, 0.75, 1, 1.25, 1.5, 2, 2.5, 3 }, flag()
   end
   if I.chance(0.6) then
      how.mode, how.alignCorners = oneOf(BLENDS[dims]), flag()
      how.antialias = how.mode == 'lanczos' or dims == 2 and flag() or nil
   else
      how.mode = maybe(oneOf { 'nearest', 'nearest-exact', 'area' })
   end
   -- With antialias, PyTorch repeats the first row of a result that is one pixel wide.
   if how.antialias and how.size then how.size = setting(dims, 2, 9) end
   -- Its kernels disagree on whether a factor counts that leaves a size as it is.
   local shape = planes(dims, (how.antialias or how.scaleFactor == 1.25) and 4 or 2, 10 - 2 * dims)
   return tensor(floating(), join(sizes(2, 2, 2), shape)), options(how)
end)

---- Normalisation and attention ----

local function affine(type, shape, how)
   how.weight, how.eps = maybe(tensor(type, shape)), maybe(oneOf { 1e-3, 0.1 })
   if how.bias then how.bias = maybe(tensor(type, shape)) end
   return options(how)
end

op('F.batchNorm', function()
   local type, channels, training = floating(), { integer(1, 4) }, flag()
   local x = tensor(type, join(integer(3, 5), channels, sizes(0, 3, 3)))
   local how = affine(type, channels, { bias = true, training = training, momentum = maybe(0.3) })
   if training and boolean() then return x, I.NONE, I.NONE, how end
   return x, constant(type, channels), constant(type, channels, 0.5, 2), how
end, {
   -- PyTorch's gradient is wrong for some channels-last inputs that have a dimension of size 1.
   python = 'y = F.batch_norm($1.clone(memory_format=torch.contiguous_format), $2, $3, $4)',
})

for _, name in ipairs { 'layerNorm', 'rmsNorm' } do
   local bias = name == 'layerNorm'
   op('F.' .. name, function()
      local type, shape = floating(), join(sizes(0, 1, 3), integer(3, 20))
      return tensor(type, join(sizes(0, 2, 3), shape)),
         shape,
         affine(type, shape, { bias = bias or nil })
   end)
end

op('F.groupNorm', function()
   local type, groups = floating(), integer(1, 3)
   local channels = { groups * integer(3, 4) }
   local x = tensor(type, join(integer(1, 3), channels, sizes(0, 2, 3)))
   local how = affine(type, channels, { bias = true })
   how.fields.bias = how.fields.weight and how.fields.bias -- PyTorch fails on a bias alone
   return x, groups, how
end)

op('F.normalize', function()
   local x = coarse(tensor(floating(), sizes(1, 4)))
   local p, dim = maybe(oneOf { 1, 2, 3, 1.5, INF }), maybe(I.dimOrDims(#x.sizes))
   return x, options { p = p, dim = dim, eps = maybe(number(0.1, 2.9) + 0.005) }
end)

op('F.scaledDotProductAttention', function()
   local type, batch, heads, shared = floating(), sizes(0, 1, 2), integer(1, 2), oneOf { 1, 1, 2 }
   local queries, keys, width = integer(1, 9), integer(1, 9), integer(1, 9)
   local how = { scale = maybe(number(0.1, 1)), enableGqa = shared > 1 or nil }
   local scores = join(shrunk(join(batch, heads * shared)), queries, keys)
   how.attnMask = maybe(boolean() and I.mask(scores) or tensor(type, scores))
   if not how.attnMask then how.isCausal = flag() end
   local query = tensor(type, join(batch, heads * shared, queries, width))
   local key = tensor(type, join(batch, heads, keys, width))
   return query, key, tensor(type, join(batch, heads, keys, integer(1, 9))), options(how)
end)

---- Activations ----

local function activation(name, settings, mayOverwrite)
   op('F.' .. name, function()
      local x, how = I.spiked(coarse(tensor(floating(), sizes(0, 3, 6))), { -40, 40 }), settings()
      if mayOverwrite and I.chance(0.2) then
         x.tracked, how.inplace = false, true
      end
      return x, options(how)
   end)
end

activation('relu', function() return {} end, true)
activation('silu', function() return {} end, true)
activation('leakyRelu', function() return { negativeSlope = maybe(number(-1, 2)) } end, true)
activation('elu', function() return { alpha = maybe(number(0, 2)) } end, true)
activation('gelu', function() return { approximate = maybe(oneOf { 'none', 'tanh' }) } end)
activation(
   'softplus',
   function() return { beta = maybe(number(0.5, 2)), threshold = maybe(number(1, 9) + 0.005) } end
)

-- The two draw different masks, so they are compared where the mask makes no difference.
activation(
   'dropout',
   function() return oneOf { { p = 0 }, { p = 1 }, { training = false } } end,
   true
)
op('F.dropout scales what it keeps', function() return options { p = maybe(number(0, 0.9)) } end, {
   lua = 'local y = F.amax(F.dropout(torch.ones(1000), $1))',
   python = 'y = F.dropout(torch.ones(1000), $1).amax()',
})

for _, name in ipairs { 'softmax', 'logSoftmax' } do
   op('F.' .. name, function()
      local x, how = I.spiked(tensor(floating(), sizes(0, 4)), { -100, 100 }), converting()
      how.dim = I.chance(0.8) and I.dim(#x.sizes) or nil
      return x, options(how)
   end)
end

---- Losses ----

local function reduced(how)
   how.reduction = maybe(oneOf { 'mean', 'sum', 'none' })
   return options(how)
end

local function classifying(how)
   local type, classes, batch = floating(), integer(1, 5), sizes(0, 1)
   local rest = #batch > 0 and sizes(0, 2, 3) or {}
   local labels = I.indices('Long', join(batch, rest), classes)
   how.weight = maybe(constant(type, { classes }, 0.1, 2))
   how.ignoreIndex = maybe(I.ordinal(integer(1, classes)))
   for i = 1, not how.ignoreIndex and boolean() and #labels.values or 0 do
      if I.chance(0.3) then labels.values[i] = -100 end
   end
   return tensor(type, join(batch, classes, rest)), labels, reduced(how)
end

-- Where nothing counts, PyTorch's mean is NaN.
op('F.nllLoss', function() return classifying {} end, {
   python = 'y = F.nll_loss($1.contiguous(), $2, $3).nan_to_num()', -- backward needs the layout
})
op('F.crossEntropy', function()
   local x, labels, how = classifying { labelSmoothing = maybe(number(0, 1)) }
   if I.chance(0.7) then return x, labels, how end
   how.fields.ignoreIndex = nil
   return x, tensor(x.type, x.sizes, 0, 1), how
end, { python = 'y = F.cross_entropy($*).nan_to_num()' })

for _, name in ipairs { 'mseLoss', 'l1Loss' } do
   op('F.' .. name, function()
      local x, target = operands(floating())
      if boolean() then return x, target, reduced {} end
      return x, tensor(x.type, x.sizes), reduced { weight = constant(x.type, x.sizes, 0.1, 2) }
   end, { mayBeFloat = "PyTorch's autocast misses the loss with a weight" })
end

op('F.smoothL1Loss', function()
   local x, target = operands(floating())
   return x, target, reduced { beta = maybe(oneOf { 0, 0.5, 1, 2 }) }
end)

op('F.binaryCrossEntropyWithLogits', function()
   local type, shape = floating(), sizes(0, 3)
   return I.spiked(coarse(tensor(type, shape)), { -90, 90 }),
      coarse(tensor(type, shape, 0, 1)),
      reduced {
         weight = maybe(constant(type, shrunk(shape), 0, 2)),
         posWeight = maybe(constant(type, shrunk(shape), 0, 3)),
      }
end)

op('F.klDiv', function()
   local x, logTarget = tensor(floating(), sizes(0, 3)), flag()
   local target = boolean() and tensor(x.type, shrunk(x.sizes), 0.01, 1)
      or coarse(constant(x.type, x.sizes, 0, 1))
   local reduction = maybe(oneOf { 'mean', 'sum', 'none', 'batchmean' })
   return x, target, options { logTarget = logTarget, reduction = reduction }
end)

---- Norms and clipping ----

local function vectorOrder() return oneOf { 0, 1, 2, 3, 0.5, 2.5, -1, -2, INF, -INF } end

local function matrixOrder() return oneOf { 'fro', 'nuc', 1, -1, 2, -2, INF, -INF } end

-- For order 0, PyTorch leaves the gradient undefined, where ours is zero.
local function withGradient(name)
   return { python = ('y = torch.linalg.%s($*) + 0 * $1.sum()'):format(name) }
end

op('torch.linalg.vectorNorm', function()
   local how = { ord = maybe(vectorOrder()), keepdim = flag() }
   local x = tensor(floating(), sizes(0, 4))
   how.dim = maybe(I.dimOrDims(#x.sizes))
   return (how.ord or 2) >= 0 and coarse(x) or x, options(how)
end, withGradient 'vector_norm')

op('torch.linalg.matrixNorm', function()
   local x = tensor(floating(), sizes(2, 4))
   return x,
      options { ord = maybe(matrixOrder()), dim = maybe(I.dims(#x.sizes, 2)), keepdim = flag() }
end)

op('torch.linalg.norm', function()
   local x = tensor(floating(), sizes(1, 3))
   local count = integer(1, math.min(#x.sizes, 2))
   local dim = (count < #x.sizes or boolean()) and I.dims(#x.sizes, count) or nil
   local ord = maybe(count == 1 and vectorOrder() or matrixOrder())
   return x, options { ord = ord, dim = ord and dim or maybe(dim), keepdim = flag() }
end, withGradient 'norm')

local function parameters()
   local type, list = floating(), {}
   for i = 1, integer(1, 3) do
      list[i] = tensor(type, sizes(1, 3))
   end
   return list
end

local LUA_BACKWARD = 'for _, x in ipairs $1 do F.sum(F.pow(x, 3)):backward() end\n'
local PYTHON_BACKWARD = 'for x in $1: (x ** 3).sum().backward()\n'

op('nn.utils.clipGradNorm', function()
   local how = { normType = maybe(vectorOrder()), errorIfNonfinite = flag() }
   return parameters(), number(0.1, 60), options(how)
end, {
   lua = LUA_BACKWARD .. 'local y = nn.utils.clipGradNorm($*)',
   python = PYTHON_BACKWARD .. 'y = torch.nn.utils.clip_grad_norm_($*)',
   mayBeFloat = 'half may not hold the total',
   forwardOnly = true,
   trains = true,
})

op('nn.utils.clipGradValue', function() return parameters(), number(0.1, 20) end, {
   lua = LUA_BACKWARD .. 'local y = nn.utils.clipGradValue($*) and nil',
   python = PYTHON_BACKWARD .. 'y = torch.nn.utils.clip_grad_value_($*)',
   forwardOnly = true,
   trains = true,
})

---- Optimizers ----

local function optimizer(name, settings)
   op('optim.' .. name, function()
      local how = settings()
      how.lr, how.weightDecay, how.maximize = maybe(number(0, 0.02)), maybe(number(0, 1)), flag()
      return parameters(), options(how)
   end, {
      lua = ('local optimizer, y = optim.%s($*)\n'):format(name)
         .. ('for _ = 1, 4 do\noptimizer:zeroGrad()\n' .. LUA_BACKWARD .. 'optimizer:step()\nend'),
      python = ('optimizer, y = torch.optim.%s($*), None\n'):format(name)
         .. (
            'for _ in range(4):\n optimizer.zero_grad()\n '
            .. PYTHON_BACKWARD
            .. ' optimizer.step()'
         ),
      forwardOnly = true,
      trains = true,
   })
end

local function fraction() return maybe(number(0.1, 0.95)) end

local function adam()
   local betas = maybe { number(0.1, 0.9), number(0.5, 0.99) }
   return { betas = betas, eps = maybe(1e-3), amsgrad = flag() }
end

optimizer(
   'SGD',
   function() return { momentum = fraction(), dampening = fraction(), nesterov = flag() } end
)
optimizer('Adam', adam)
optimizer('AdamW', adam)
optimizer(
   'RMSprop',
   function()
      return { alpha = fraction(), eps = maybe(1e-3), momentum = fraction(), centered = flag() }
   end
)
optimizer(
   'Adagrad',
   function()
      return { lrDecay = fraction(), initialAccumulatorValue = fraction(), eps = maybe(1e-3) }
   end
)

for _, name in ipairs { 'SGD', 'Adagrad', 'SparseAdam' } do
   op('optim.' .. name .. ' on a sparse gradient', function()
      local count = integer(2, 30)
      return tensor(oneOf { 'Float', 'Double' }, { count, integer(1, 5) }),
         I.indices('Long', { 4, 2, integer(1, 6) }, count),
         options { lr = maybe(oneOf { 0.01, 0.02 }), maximize = flag() }
   end, {
      lua = ('local optimizer, y = optim.%s({ $1:requireGrad() }, $3), $1\n'):format(name)
         .. 'for i = 1, 4 do\noptimizer:zeroGrad()\n'
         .. 'for k = 1, 2 do\n'
         .. 'F.embedding($2[i][k], y, { sparse = true }):mul(i - 2.5):sum():backward()\nend\n'
         .. 'optimizer:step()\nend',
      python = ('optimizer, y = torch.optim.%s([$1.requires_grad_()], $3), $1\n'):format(name)
         .. 'for i, rows in enumerate($2):\n optimizer.zero_grad()\n'
         .. ' for some in rows: F.embedding(some, y, sparse=True).mul(i - 1.5).sum().backward()\n'
         .. ' optimizer.step()\ny.grad = y.grad.to_dense()',
      forwardOnly = true,
      trains = true,
   })
end

require('test.pytorch.classic')(op)
require('test.pytorch.everyday')(op)
require('test.pytorch.layers')(op)
require('test.pytorch.distributions')(op)
require('test.pytorch.schedules')(op)

return rows
