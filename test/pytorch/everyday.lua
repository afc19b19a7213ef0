-- Rows for the functions of tensors in torch/math/modern, and for sampling, patches and the losses
-- of vectors and sequences. ops.lua describes a row.
local I = require 'test.pytorch.inputs'
local draw = require 'test.support.draw'

local integer, oneOf, boolean = draw.integer, draw.oneOf, draw.boolean
local tensor, constant, coarse, sizes, join = I.tensor, I.constant, I.coarse, I.sizes, I.join
local options, maybe, flag, number, shrunk = I.options, I.maybe, I.flag, I.number, I.shrunk
local floating, anyType, setting, INF, NAN = I.floating, I.anyType, I.setting, math.huge, 0 / 0

local rows = {}

local function named(...) rows[#rows + 1] = { ... } end
local function op(name, ...) named('F.' .. name, ...) end

-- One that PyTorch keeps in `torch` itself.
local function tensorOp(name, arguments, row)
   row = row or {}
   row.python = row.python or 'torch.' .. name
   op(name, arguments, row)
end

local function awkward(x) return I.spiked(coarse(x), { INF, -INF, NAN }) end

local function reduction() return maybe(oneOf { 'none', 'mean', 'sum' }) end

---- Shapes and constants ----

tensorOp('unsqueeze', function()
   local x = tensor(anyType(), sizes(0, 3))
   return x, I.dim(#x.sizes + 1)
end)

named('x:expand', function()
   local shape, wanted = sizes(1, 3), {}
   local x = tensor(anyType(), shrunk(shape))
   for d, size in ipairs(shape) do
      wanted[d] = I.chance(d > #shape - #x.sizes and 0.5 or 0.05) and -1 or size
   end
   return x, wanted
end, { lua = 'local y = $1:expand(unpack($2))', python = 'y = $1.expand($2)' })

local function typed() return options { dtype = maybe(I.dtype(anyType())) } end

for _, name in ipairs { 'zerosLike', 'onesLike' } do
   tensorOp(name, function() return constant(anyType(), sizes(0, 3)), typed() end)
end

tensorOp('fullLike', function() return constant(anyType(), sizes(0, 3)), number(0, 9), typed() end)
tensorOp(
   'full',
   function() return sizes(0, 3), number(0, 9), options { dtype = I.dtype(anyType()) } end
)

-- The draws differ, so only their type and their sizes are compared.
for name, python in pairs { randLike = 'rand_like', randnLike = 'randn_like' } do
   tensorOp(
      name,
      function()
         return constant(floating(), sizes(0, 3)), options { dtype = maybe(I.dtype(floating())) }
      end,
      {
         lua = ('local y = F.%s($*):zero()'):format(name),
         python = ('y = torch.%s($*).zero_()'):format(python),
      }
   )
end

op('unbind', function()
   local x = tensor(anyType(), sizes(1, 3))
   return x, options { dim = maybe(I.dim(#x.sizes)) }
end, { lua = 'local y = F.stack(F.unbind($*))', python = 'y = torch.stack(torch.unbind($*))' })

op('meshgrid', function()
   local type, vectors = anyType(), {}
   for i = 1, integer(1, 3) do
      vectors[i] = tensor(type, sizes(0, 1))
   end
   return vectors, options { indexing = maybe(oneOf { 'ij', 'xy' }) }
end, { lua = 'local y = F.stack(F.meshgrid($*))', python = 'y = torch.stack(torch.meshgrid($*))' })

---- Elements ----

for _, name in ipairs { 'sigmoid', 'tanh', 'erf', 'expm1' } do
   tensorOp(name, function() return tensor(anyType(), sizes(0, 3)) end)
end

tensorOp('log2', function() return tensor(anyType(), sizes(0, 3), 0.1, 9) end)
op('logsigmoid', function() return tensor(floating(), sizes(0, 3), -30, 30) end)

named('torch.asinh', function() return tensor(floating(), sizes(1, 3), -9, 9) end)
named('torch.acosh', function() return tensor(floating(), sizes(1, 3), 1.1, 9) end)
named('torch.atanh', function() return tensor(floating(), sizes(1, 3), -0.9, 0.9) end)

op('glu', function()
   local shape = sizes(1, 3)
   local d = integer(1, #shape)
   shape[d] = 2 * shape[d]
   return tensor(floating(), shape),
      options { dim = (d < #shape or boolean()) and I.ordinal(d) or nil }
end)

for _, name in ipairs { 'logicalAnd', 'logicalOr' } do
   tensorOp(name, function()
      local shape, type = sizes(0, 3), anyType()
      return awkward(constant(type, shrunk(shape))), coarse(constant(anyType(), shrunk(shape)))
   end)
end

tensorOp('logicalNot', function() return awkward(constant(anyType(), sizes(0, 3))) end)

-- The extremes of a type would not be those of the exact result, so they are always replaced.
tensorOp(
   'nanToNum',
   function()
      return awkward(tensor(anyType(), sizes(0, 3))),
         options { nan = maybe(integer(-9, 9)), posinf = integer(-9, 9), neginf = integer(-9, 9) }
   end
)

op('allclose', function()
   local x = awkward(constant(anyType(), sizes(0, 2, 2)))
   local y = boolean() and x or constant(x.type, shrunk(x.sizes))
   return x, y, options { rtol = maybe(2), atol = maybe(integer(0, 4)), equalNan = flag() }
end, {
   lua = 'local y = torch.fullLike(F.isnan(F.sum($1)), F.allclose($*) and 1 or 0)',
   python = 'y = torch.tensor(torch.allclose($*))',
   notOnGpu = 'it reads values',
})

---- Indices and counts ----

tensorOp('scatterAdd', function()
   local type, shape, picked, given = anyType(), sizes(0, 3), {}, {}
   local d = integer(1, math.max(#shape, 1))
   for i, size in ipairs(shape) do
      picked[i] = i == d and integer(1, 6) or boolean() and size or integer(1, size)
      given[i] = picked[i] + integer(0, 1)
   end
   -- PyTorch has no gradient for a source that is larger than the index.
   local source = boolean() and tensor(type, picked) or constant(type, given)
   return tensor(type, shape), I.ordinal(d), I.indices('Long', picked, shape[d] or 1), source
end)

tensorOp('repeatInterleave', function()
   local x = tensor(anyType(), sizes(1, 3))
   local d, count = maybe(integer(1, #x.sizes)), 1
   for i, size in ipairs(x.sizes) do
      count = count * ((d or i) == i and size or 1)
   end
   local counts = constant('Long', oneOf { { count }, { count }, { 1 }, {} }, x.tracked and 1 or 0)
   return x, boolean() and integer(1, 3) or counts, options { dim = d and I.ordinal(d) }
end, { notOnGpu = 'its size depends on values' })

local FLATTENED = {
   lua = 'local all = { F.unique($*) }\nall[2] = all[2] - 1\n'
      .. "for i = 1, 3 do all[i] = torch.ops.cast(F.flatten(all[i]), 'torch.DoubleTensor') end\n"
      .. 'local y = F.cat(all)',
   python = 'y = torch.cat([each.double().flatten() for each in torch.unique($*)])',
   notOnGpu = 'its size depends on values',
}

op('unique', function()
   local x = coarse(constant(anyType(), sizes(0, 3, 6), 0, oneOf { 1, 3 }))
   local dim = #x.sizes > 0 and maybe(I.dim(#x.sizes)) or nil
   return x, options { dim = dim, returnInverse = true, returnCounts = true }
end, FLATTENED)

tensorOp('bincount', function()
   local count = integer(1, 9)
   return I.indices(oneOf { 'Long', 'Int', 'Byte' }, { count }, 5),
      options { weights = maybe(constant(anyType(), { count })), minlength = maybe(integer(0, 8)) }
end, { notOnGpu = 'its size depends on values' })

---- Order ----

op('argmin', function()
   local x = I.spiked(coarse(constant(anyType(), sizes(0, 4))), { NAN, -INF })
   return x, options { dim = maybe(I.dim(#x.sizes)), keepdim = flag() }
end, { lua = 'local y = F.argmin($*) - 1', python = 'torch.argmin' })

op('argsort', function()
   local x = awkward(constant(anyType(), sizes(0, 3, 6)))
   return x, options { dim = maybe(I.dim(#x.sizes)), descending = flag(), stable = true }
end, { lua = 'local y = F.argsort($*) - 1', python = 'torch.argsort' })

op('searchsorted', function()
   local type, batch = anyType(), sizes(0, 2, 3)
   local values = #batch > 0 and join(batch, integer(1, 20)) or sizes(0, 3)
   local wanted = awkward(constant(I.chance(0.8) and type or anyType(), values))
   local side = boolean() and { right = flag() } or { side = oneOf { 'left', 'right' } }
   side.outInt32 = flag()
   return coarse(constant(type, join(batch, integer(1, 20)))),
      #values == 0 and integer(-6, 6) / 2 or wanted,
      options(side)
end, {
   lua = 'local y = F.searchsorted(($1:sort(-1)), $2, $3) - 1',
   python = 'y = torch.searchsorted($1.sort().values.contiguous(), $2, $3)',
})

-- The shares are exact in every type, so that a rank is whole in all or in none. So are the
-- elements, and they all differ, as PyTorch gives the gradient of a tie to either.
tensorOp('quantile', function()
   local values = I.shuffled(216)
   local function element() return (table.remove(values) - 100) / 32 end
   local x = I.spiked(I.tensorOf(floating(), sizes(0, 3, 5), element), { NAN })
   local shares = I.tensorOf(x.type, sizes(0, 1), function() return integer(0, 16) / 16 end)
   local modes = { 'linear', 'lower', 'higher', 'midpoint', 'nearest' }
   local how =
      { dim = maybe(I.dim(#x.sizes)), keepdim = flag(), interpolation = maybe(oneOf(modes)) }
   x.tracked = not table.concat(x.values):find('nan')
   shares.tracked = x.tracked and not how.interpolation
   return x, boolean() and shares or integer(0, 16) / 16, options(how)
end, { notOnGpu = 'it reads the shares' })

---- Distances ----

tensorOp('cdist', function()
   local type, batch, width = floating(), sizes(0, 2, 2), oneOf { 1, 3, 5, 40 }
   local x = coarse(tensor(type, join(shrunk(batch), integer(1, 9), width)))
   local y = coarse(tensor(type, join(shrunk(batch), integer(1, 9), width)))
   return x, y, options { p = maybe(oneOf { 1, 2, 3, 1.5, INF, 0 }) }
end)

op('cosineSimilarity', function()
   local type, shape = floating(), sizes(2, 4)
   local other = shrunk(shape)
   return tensor(type, shape, 0.2, 3),
      tensor(type, #other > 0 and other or { 1 }),
      options { dim = maybe(I.dim(#shape)), eps = maybe(1e-6) }
end)

---- Losses ----

op('binaryCrossEntropy', function()
   local type, shape = floating(), sizes(0, 3)
   local x, target = tensor(type, shape, 0.01, 0.99), tensor(type, shape, 0, 1)
   if type == 'Double' and I.chance(0.3) then
      x, target.tracked = I.spiked(x, { 0, 1 }), false
      target = I.spiked(target, { 0, 1 })
   end
   local weight = maybe(constant(type, shrunk(shape), 0.1, 2))
   return x, target, options { weight = weight, reduction = reduction() }
end, { notOnGpu = 'its autocast refuses this loss' })

op('huberLoss', function()
   local type, shape = floating(), sizes(0, 3)
   local weight = maybe(constant(type, shape, 0.1, 2))
   return tensor(type, shape),
      tensor(type, weight and shape or shrunk(shape)),
      options { delta = maybe(number(0.1, 3)), weight = weight, reduction = reduction() }
end)

op('tripletMarginLoss', function()
   local type, shape = floating(), sizes(1, 3)
   local how = { margin = maybe(number(0.1, 3)), p = maybe(oneOf { 1, 2, 3 }), swap = flag() }
   how.eps, how.reduction = maybe(1e-3), reduction()
   return tensor(type, shape), tensor(type, shape), tensor(type, shape), options(how)
end)

-- PyTorch's gradient is NaN for a target that is impossible, so those come with `zeroInfinity`.
local function alignments()
   local frames, batch, classes, width = integer(1, 12), integer(1, 3), integer(2, 4), integer(1, 5)
   local blank, zeroInfinity = maybe(integer(1, classes)), flag()
   local inputLengths, targetLengths, total = {}, {}, 0
   for i = 1, batch do
      inputLengths[i] = integer(1, frames)
      targetLengths[i] =
         integer(0, math.min(width, zeroInfinity and 9 or math.ceil(inputLengths[i] / 2)))
      total = total + targetLengths[i]
   end
   local shape = total > 0 and boolean() and { total } or { batch, width }
   local targets = I.tensorOf(
      'Long',
      shape,
      function() return I.ordinal(((blank or 1) + integer(0, classes - 2)) % classes + 1) end
   )
   targets.ordinals = true
   return tensor(floating(), { frames, batch, classes }, -3, 0),
      targets,
      inputLengths,
      targetLengths,
      options {
         blank = blank and I.ordinal(blank),
         zeroInfinity = zeroInfinity,
         reduction = reduction(),
      }
end

op('ctcLoss', alignments, { notOnGpu = 'it reads the lengths' })

---- Images ----

op('gridSample', function()
   local type, axes, batch = floating(), integer(2, 3), integer(1, 2)
   local modes = { 'bilinear', 'nearest', axes == 2 and 'bicubic' or nil }
   local how = { mode = maybe(oneOf(modes)), alignCorners = flag() }
   how.paddingMode = maybe(oneOf { 'zeros', 'border', 'reflection' })
   local reach = oneOf { 1, 1.5, 5 }
   return tensor(type, join(batch, integer(1, 3), draw.sizes(axes, 5))),
      tensor(type, join(batch, draw.sizes(axes, axes == 2 and 10 or 4), axes), -reach, reach),
      options(how)
end)

op('affineGrid', function()
   local axes, batch = integer(2, 3), integer(1, 3)
   return tensor(floating(), { batch, axes, axes + 1 }),
      join(batch, 2, draw.sizes(axes, 4)),
      options { alignCorners = flag() }
end, { mayBeFloat = 'coordinates in 16 bits would miss their pixels' })

local function patches()
   local how = { stride = maybe(setting(2, 1, 3)), dilation = maybe(setting(2, 1, 2)) }
   how.padding = maybe(setting(2, 0, 2))
   return { integer(4, 8), integer(4, 8) }, setting(2, 1, 3), how
end

op('unfold', function()
   local image, window, how = patches()
   return tensor(floating(), join(sizes(1, 2, 3), image)), window, options(how)
end, { notOnGpu = 'it needs a real device' })

op('fold', function()
   local image, window, how = patches()
   local rowCount, places = integer(1, 3), 1
   for d = 1, 2 do
      local function of(value) return type(value) == 'table' and value[d] or value end
      local room = image[d]
         + 2 * of(how.padding or 0)
         - of(how.dilation or 1) * (of(window) - 1)
         - 1
      rowCount = rowCount * of(window)
      places = places * math.max(math.floor(room / of(how.stride or 1)) + 1, 1)
   end
   return tensor(floating(), join(sizes(0, 1, 3), rowCount, places)), image, window, options(how)
end)

return function(add)
   for _, row in ipairs(rows) do
      add(unpack(row))
   end
end
