---Operators that read shapes, and those that only rearrange elements.
local TH = require 'torch.internal.TH'
local arrays = require 'nn.onnx.operators.arrays'
local define = require 'nn.onnx.operators.define'

local ops, operator, raise = arrays.ops, define.operator, TH.raise
local flag, int, ints, required = define.flag, define.int, define.ints, define.required
local rankOf, reshape, sizesOf = arrays.rankOf, arrays.reshape, arrays.sizesOf

local FAR = 2 ^ 53

local function clamp(x, low, high) return math.max(low, math.min(x, high)) end

---A place in a dimension, which may count from the end and is kept within bounds.
local function placeIn(size, place, low, high)
   return clamp(place < 0 and place + size or place, low, high)
end

local function allAxes(count)
   return arrays.list(count, function(d) return d - 1 end)
end

operator(
   'Shape',
   { 'data:sizes', start = define.position(0), ['end'] = define.position() },
   function(a, x)
      local rank = rankOf(x)
      local first, last = placeIn(rank, a.start, 0, rank), placeIn(rank, a['end'] or rank, 0, rank)
      return arrays.longs(arrays.part(sizesOf(x), first + 1, last))
   end
)

operator('Size', 'data:sizes', function(_, x) return arrays.longs({ x:nElement() }, {}) end)
operator('Identity', 'x:any', function(_, x) return x end)

operator('Reshape', { 'data shape:list@', allowzero = flag(0) }, function(a, x, sizes)
   for d, size in ipairs(sizes) do
      if size == 0 and not a.allowzero then sizes[d] = arrays.sizeOf(x, d - 1) end
   end
   return reshape(x, sizes)
end)

operator('Flatten', { 'x', axis = int(1) }, function(a, x)
   local sizes = sizesOf(x)
   local axis = a.axis == #sizes and a.axis or arrays.axis(a.axis, #sizes)
   return reshape(x, { arrays.product(sizes, 1, axis), arrays.product(sizes, axis + 1) })
end)

operator('Squeeze', 'data axes:list?@', function(_, x, axes)
   if not axes or #axes == 0 then return ops.squeezeAll(x) end
   for _, axis in ipairs(axes) do
      local size = arrays.sizeOf(x, axis)
      if size ~= 1 then raise('axis %d has the size %d, not 1', axis, size) end
   end
   return ops.dropDims(x, arrays.dims(axes, rankOf(x)))
end)

operator('Unsqueeze', 'data axes:list@', function(_, x, axes)
   local rank = rankOf(x) + #axes
   for i, axis in ipairs(axes) do
      axes[i] = arrays.axis(axis, rank)
   end
   table.sort(axes)
   for _, axis in ipairs(axes) do
      x = ops.unsqueeze(x, axis)
   end
   return x
end)

operator('Transpose', { 'data', perm = ints() }, function(a, x)
   local rank = rankOf(x)
   return arrays.permute(x, a.perm or arrays.list(rank, function(d) return rank - d end))
end)

operator('Expand', 'x shape:list', function(_, x, sizes)
   local own, all = sizesOf(x), {}
   local rank = math.max(#own, #sizes)
   for d = 1, rank do
      local asked = sizes[d - rank + #sizes] or 1
      all[d] = asked == 1 and own[d - rank + #own] or asked
      if asked < 0 then raise('it cannot expand to the size %d', asked) end
   end
   return arrays.expand(x, all)
end)

operator('Tile', { 'x repeats:list', since = 6 }, function(_, x, times)
   if #times ~= rankOf(x) then raise('it has %d repeats for %d axes', #times, rankOf(x)) end
   local apart, spread, joined = {}, {}, {}
   for d, size in ipairs(sizesOf(x)) do
      if times[d] ~= 1 then
         table.insert(apart, 1)
         table.insert(spread, times[d])
      end
      apart[#apart + 1], spread[#spread + 1], joined[d] = size, size, size * times[d]
   end
   return reshape(arrays.expand(reshape(x, apart), spread), joined)
end)

-- Joining and cutting

operator(
   'Concat',
   { 'inputs...', axis = required(int()) },
   function(a, list) return { arrays.concat(list, arrays.axis(a.axis, rankOf(list[1]))) } end
)

---@param lengths integer[]
local function split(x, axis, lengths)
   local pieces, start = {}, 0
   for i, length in ipairs(lengths) do
      pieces[i], start = ops.narrow(x, axis, start, length), start + length
   end
   if start ~= arrays.sizeOf(x, axis) then
      raise('its pieces add up to %d, not %d', start, arrays.sizeOf(x, axis))
   end
   return pieces
end

local function evenLengths(size, each, count)
   return arrays.list(count, function(i) return clamp(size - (i - 1) * each, 0, each) end)
end

local SPLIT = { 'x split:list?@', since = 2, outputs = math.huge, axis = int(0) }
SPLIT.num_outputs = define.positive()
operator('Split', SPLIT, function(a, x, lengths)
   local size = arrays.sizeOf(x, a.axis)
   if not lengths or #lengths == 0 then
      local count = a.num_outputs or a.count
      lengths = count == a.count and evenLengths(size, math.ceil(size / count), count) or {}
   end
   if #lengths ~= a.count then raise('its pieces are not as many as its %d outputs', a.count) end
   return split(x, a.axis, lengths)
end)

operator(
   'SplitToSequence',
   { 'x split:setting?', axis = int(0), keepdims = flag(1) },
   function(a, x, how)
      local size, lengths = arrays.sizeOf(x, a.axis), how and arrays.numbersOf(how) or { 1 }
      if not how or rankOf(how) == 0 then
         if lengths[1] < 1 then raise('its pieces cannot have the length %d', lengths[1]) end
         lengths = evenLengths(size, lengths[1], math.ceil(size / lengths[1]))
      end
      local pieces = split(x, a.axis, lengths)
      for i = 1, (how or a.keepdims) and 0 or #pieces do
         pieces[i] = ops.squeeze(pieces[i], a.axis)
      end
      return pieces
   end
)

local function slice(x, axis, first, last, step)
   local size = arrays.sizeOf(x, axis)
   if step == 0 then raise('a step cannot be 0') end
   if step > 0 then
      first, last = placeIn(size, first, 0, size), placeIn(size, last, 0, size)
      return arrays.every(x, axis, first, math.max(math.ceil((last - first) / step), 0), step)
   end
   first, last = placeIn(size, first, 0, size - 1), placeIn(size, last, -1, size - 1)
   local count = size > 0 and math.max(math.ceil((last - first) / step), 0) or 0
   return ops.flip(arrays.every(x, axis, first + (count - 1) * step, count, -step), axis)
end

local SLICE = 'data starts:list@ ends:list@ axes:list?@ steps:list?'
operator('Slice', SLICE, function(_, x, starts, ends, axes, steps)
   axes, steps = axes or allAxes(#starts), steps or arrays.list(#starts, 1)
   if #ends ~= #starts or #axes ~= #starts or #steps ~= #starts then
      raise('its starts, ends, axes and steps must be equally many')
   end
   for i, axis in ipairs(axes) do
      x = slice(x, arrays.axis(axis, rankOf(x)), starts[i], ends[i], steps[i])
   end
   return x
end)

-- Padding

---Where each element of a padded dimension comes from, given its place in the unpadded one.
local SOURCES = {
   edge = function(places, size) return ops.clamp(places, 0, size - 1) end,
   wrap = function(places, size) return ops.remainderScalar(places, size) end,
   reflect = function(places, size)
      local phase = ops.remainderScalar(places, math.max(2 * size - 2, 1))
      return ops.affine(ops.abs(ops.addScalar(phase, 1 - size)), -1, size - 1)
   end,
}

local function padFromEdges(x, before, after, source)
   for d = rankOf(x), 1, -1 do
      if before[d] ~= 0 or after[d] ~= 0 then
         local start = math.max(-before[d], 0)
         local size = arrays.sizeOf(x, d - 1) - start - math.max(-after[d], 0)
         if size <= 0 then raise('axis %d has no elements to pad with', d - 1) end
         local count = arrays.sizeOf(x, d - 1) + before[d] + after[d]
         local places = source(arrays.range(x, -math.max(before[d], 0), count), size)
         x = ops.indexSelect(x, d - 1, ops.addScalar(places, start + 1))
      end
   end
   return x
end

local PAD = { 'data pads:list@ value:list?@ axes:list?', since = 2 }
PAD.mode = define.choice('constant', 'reflect', 'edge', 'wrap')
operator('Pad', PAD, function(a, x, pads, value, axes)
   local before, after = arrays.list(rankOf(x), 0), arrays.list(rankOf(x), 0)
   axes = axes or allAxes(rankOf(x))
   if #pads ~= 2 * #axes then raise('it has %d pads for %d axes', #pads, #axes) end
   for i, axis in ipairs(axes) do
      local d = arrays.axis(axis, rankOf(x)) + 1
      before[d], after[d] = pads[i], pads[#axes + i]
   end
   if a.mode ~= 'constant' then return padFromEdges(x, before, after, SOURCES[a.mode]) end
   return arrays.pad(x, before, after, value and value[1] or 0, TH.isCapturing())
end)

operator('CenterCropPad', { 'data shape:list', axes = ints() }, function(a, x, sizes)
   local before, after = arrays.list(rankOf(x), 0), arrays.list(rankOf(x), 0)
   for i, axis in ipairs(a.axes or allAxes(rankOf(x))) do
      local d = arrays.axis(axis, rankOf(x)) + 1
      local gain = (sizes[i] or raise('it has no size for axis %d', axis)) - arrays.sizeOf(x, axis)
      before[d] = math.modf(gain / 2)
      after[d] = gain - before[d]
   end
   return arrays.pad(x, before, after, 0)
end)

-- Blocks of pixels

local function imageSizes(x)
   if rankOf(x) ~= 4 then raise('it takes 4 dimensions, not %d', rankOf(x)) end
   return unpack(sizesOf(x))
end

local BLOCK = required(define.positive())

operator(
   'DepthToSpace',
   { 'x', blocksize = BLOCK, mode = define.choice('DCR', 'CRD') },
   function(a, x)
      local b, n, c, h, w = a.blocksize, imageSizes(x)
      if a.mode == 'CRD' then return ops.pixelShuffle(x, b, b) end
      local planes = math.floor(c / b ^ 2)
      local blocks = arrays.permute(reshape(x, { n, b, b, planes, h, w }), { 0, 3, 4, 1, 5, 2 })
      return reshape(blocks, { n, planes, h * b, w * b })
   end
)

operator('SpaceToDepth', { 'x', blocksize = BLOCK }, function(a, x)
   local b, n, c, h, w = a.blocksize, imageSizes(x)
   h, w = math.floor(h / b), math.floor(w / b)
   local blocks = arrays.permute(reshape(x, { n, c, h, b, w, b }), { 0, 3, 5, 1, 2, 4 })
   return reshape(blocks, { n, c * b * b, h, w })
end)

operator(
   'Trilu',
   { 'x k:number?', upper = flag(1) },
   function(a, x, k) return (a.upper and ops.triu or ops.tril)(x, clamp(k or 0, -FAR, FAR)) end
)
