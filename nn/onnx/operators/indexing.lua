---Operators that pick elements by indices or masks, or replace them.
local TH = require 'torch.internal.TH'
local arrays = require 'nn.onnx.operators.arrays'
local define = require 'nn.onnx.operators.define'

local C, ops, operator, raise = TH.C, arrays.ops, define.operator, TH.raise
local int, rankOf, reshape, sizesOf = define.int, arrays.rankOf, arrays.reshape, arrays.sizesOf

operator('Gather', { 'data indices', axis = int(0) }, function(a, x, indices)
   local axis = arrays.axis(a.axis, rankOf(x))
   return arrays.take(x, axis, arrays.positions(indices, arrays.sizeOf(x, axis)))
end)

---The indices may be smaller than the data in the other dimensions.
local function gatherElements(x, indices, axis)
   axis = arrays.axis(axis, rankOf(x))
   for d, size in ipairs(sizesOf(indices)) do
      if d - 1 ~= axis then x = ops.narrow(x, d - 1, 0, size) end
   end
   return ops.gather(x, axis, arrays.positions(indices, arrays.sizeOf(x, axis)))
end

operator(
   'GatherElements',
   { 'data indices', axis = int(0) },
   function(a, x, indices) return gatherElements(x, indices, a.axis) end
)

---Takes x as a matrix, whose rows are the slices that the last dimension of `indices` addresses.
---@return torch.Tensor matrix
---@return torch.Tensor rows a vector of their positions
---@return integer[] sizes of the slices, arranged like the indices
local function asRows(x, indices, batch)
   local sizes, outer = sizesOf(x), sizesOf(indices)
   local depth = batch + (table.remove(outer) or raise('its indices cannot be a scalar'))
   if batch < 0 or batch > #outer or depth > #sizes then
      raise('its indices do not fit its data')
   end
   local batches = arrays.range(x, 0, arrays.product(sizes, 1, batch))
   local ones = arrays.list(#outer - batch, 1)
   local rows =
      arrays.expand(reshape(batches, arrays.joined(arrays.part(sizes, 1, batch), ones)), outer)
   for d = batch + 1, depth do
      local positions = arrays.positions(ops.select(indices, -1, d - batch - 1), sizes[d])
      local checked = arrays.take(arrays.range(x, 0, sizes[d]), 0, positions)
      rows = ops.addScaled(checked, rows, sizes[d])
   end
   local matrix = reshape(x, { arrays.product(sizes, 1, depth), arrays.product(sizes, depth + 1) })
   local slices = arrays.joined(outer, arrays.part(sizes, depth + 1))
   return matrix, ops.addScalar(arrays.flat(rows), 1), slices
end

operator('GatherND', { 'data indices', batch_dims = int(0) }, function(a, x, indices)
   local matrix, rows, sizes = asRows(x, indices, a.batch_dims)
   return reshape(ops.indexSelect(matrix, 0, rows), sizes)
end)

-- Scattering

local COMBINE = { mul = ops.mul, max = ops.maximum, min = ops.minimum }

---Sorts the updates by their rows, and combines into each the earlier ones for its row, in steps
---that double. The last for a row, which is the one that stays written, then has them all.
local function combined(rows, updates, combine)
   local order
   rows, order = torch.ops.sort(rows, 1, false)
   updates = ops.indexSelect(updates, 0, order)
   local count, shift = rows:nElement(), 1
   while shift < count do
      local function later(x) return ops.narrow(x, 0, shift, count - shift) end
      local function earlier(x) return ops.narrow(x, 0, 0, count - shift) end
      local same = ops.unsqueeze(ops.eq(later(rows), earlier(rows)), 1)
      local rest = ops.where(combine(earlier(updates), later(updates)), later(updates), same)
      updates, shift = arrays.concat({ ops.narrow(updates, 0, 0, shift), rest }, 0), 2 * shift
   end
   return rows, updates
end

local function scatterRows(matrix, rows, updates, reduction)
   if updates:nElement() == 0 then return matrix end
   updates = reshape(updates, { rows:nElement(), arrays.sizeOf(matrix, 1) })
   if reduction == 'add' then return ops.indexAdd(matrix, 0, rows, updates) end
   if reduction ~= 'none' then
      rows, updates = combined(rows, updates, COMBINE[reduction])
      updates = COMBINE[reduction](ops.indexSelect(matrix, 0, rows), updates)
   end
   return ops.indexCopy(matrix, 0, rows, updates)
end

local REDUCTION = define.choice('none', 'add', 'mul', 'max', 'min')

operator(
   'ScatterND',
   { 'data indices updates', reduction = REDUCTION },
   function(a, x, indices, new)
      local matrix, rows = asRows(x, indices, 0)
      return reshape(scatterRows(matrix, rows, new, a.reduction), sizesOf(x))
   end
)

for _, name in ipairs { 'ScatterElements', 'Scatter' } do
   local about = { 'data indices updates', axis = int(0), reduction = REDUCTION }
   operator(name, about, function(a, x, indices, new)
      local places = reshape(arrays.range(x, 1, x:nElement()), sizesOf(x))
      local rows = arrays.flat(gatherElements(places, indices, a.axis))
      local column = reshape(x, { x:nElement(), 1 })
      return reshape(scatterRows(column, rows, new, a.reduction), sizesOf(x))
   end)
end

local CACHE =
   { 'cache update write_indices?', axis = int(-2), mode = define.choice('linear', 'circular') }
operator('TensorScatter', CACHE, function(a, cache, new, starts)
   local rank = rankOf(cache)
   local axis = arrays.axis(a.axis, rank)
   local places = arrays.along(arrays.range(cache, 0, arrays.sizeOf(new, axis)), axis, rank)
   if starts then places = ops.add(places, arrays.along(starts, 0, rank)) end
   if a.mode == 'circular' then places = ops.remainderScalar(places, arrays.sizeOf(cache, axis)) end
   return ops.scatter(
      cache,
      axis,
      arrays.expand(ops.addScalar(places, 1), sizesOf(new)),
      new,
      false
   )
end)

local REVERSE = { 'x lengths', batch_axis = define.choice(1, 0), time_axis = define.choice(0, 1) }
operator('ReverseSequence', REVERSE, function(a, x, lengths)
   local rank, count = rankOf(x), arrays.sizeOf(x, a.time_axis)
   local steps = arrays.along(arrays.range(x, 1, count), a.time_axis, rank)
   local last = arrays.along(arrays.cast(lengths, C.TH_LONG), a.batch_axis, rank)
   local positions = ops.where(ops.addScalar(ops.sub(last, steps), 1), steps, ops.le(steps, last))
   return ops.gather(x, a.time_axis, arrays.expand(positions, sizesOf(x)))
end)

-- These give results whose sizes depend on values, so no graph can capture them.

local function nonzero(x)
   local rank = math.max(rankOf(x), 1)
   local found = ops.nonzero(rankOf(x) == 0 and arrays.flat(x) or x)
   return reshape(found, { found:nElement() / rank, rank })
end

operator(
   'NonZero',
   'x',
   function(_, x)
      return ops.narrow(ops.transpose(ops.addScalar(nonzero(x), -1), 0, 1), 0, 0, rankOf(x))
   end
)

operator('Compress', { 'x condition', axis = int() }, function(a, x, mask)
   if not a.axis then x = arrays.flat(x) end
   return arrays.take(
      x,
      arrays.axis(a.axis or 0, rankOf(x)),
      arrays.flat(nonzero(arrays.flat(mask)))
   )
end)

local UNIQUE = { 'x', outputs = 4, axis = int(), sorted = define.flag(1) }
operator('Unique', UNIQUE, function(a, x)
   x = a.axis and x or arrays.flat(x)
   local axis = arrays.axis(a.axis or 0, rankOf(x))
   local how = { dim = a.axis and axis + 1, returnInverse = true, returnCounts = true }
   local _, inverse, counts = torch.unique(x:detach(), how)
   local backwards = ops.flip(arrays.range(x, 1, arrays.sizeOf(x, axis)), 0)
   local first = ops.indexCopy(counts, 0, ops.flip(inverse, 0), backwards)
   if not a.sorted then
      local order
      first, order = torch.ops.sort(first, 1, false)
      counts = ops.indexSelect(counts, 0, order)
      inverse = ops.indexSelect(select(2, torch.ops.sort(order, 1, false)), 0, inverse)
   end
   return ops.indexSelect(x, axis, first),
      ops.addScalar(first, -1),
      ops.addScalar(inverse, -1),
      counts
end)
