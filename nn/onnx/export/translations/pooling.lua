---Pooling: by ONNX's operators where they say the same, and otherwise by gathering the windows.
local Size = require 'nn.onnx.export.Size'
local arrays = require 'nn.onnx.operators.arrays'
local convolution = require 'nn.onnx.export.translations.convolution'
local ir = require 'nn.onnx.export.ir'

local joined, list, windowsOf = arrays.joined, arrays.list, convolution.windowsOf

local of, takes = {}, {}

local function planeOf(x, count) return arrays.product(Size.allOf(x), x.sizes.n - count + 1) end

-- By gathering

---The windows along one dimension, as matrices with a row for each.
---@class nn.onnx.Taps
---@field places nn.onnx.Value
---@field isInside nn.onnx.Value
---@field isCounted nn.onnx.Value by an average

---@return nn.onnx.Taps
local function adaptiveTaps(c, d, from)
   local to = c.a.size[d]
   local window = c.builder:range(to):unsqueeze(1)
   local places = window * from / to + c.builder:range(Size.floor(from / to) + 2)
   local isInside = (places * to):lt((window + 1) * from)
   return { places = places, isInside = isInside, isCounted = isInside }
end

---@param count? nn.onnx.Number of the windows
---@return nn.onnx.Taps
local function slidingTaps(c, d, from, count)
   local b, how, size = c.builder, windowsOf(c.a, c.a.dims), c.a.size[d]
   local stride, padding, span = how.strides[d], how.pads[d], (size - 1) * how.dilations[d] + 1
   local room = b:scalar(from + 2 * padding - span, 'int64')
   local last = c.a.ceil and (room + stride - 1):min(from + padding - 1) or room
   local starts = b:range(count or Size.new(last / stride + 1)) * stride - padding
   local places = starts:unsqueeze(1) + b:range(size) * how.dilations[d]
   local function within(reach) return places:ge(0 - reach):both(places:lt(from + reach)) end
   return {
      places = places,
      isInside = within(0),
      isCounted = within(c.a.countPadding and padding or 0),
   }
end

---Reduces the dimensions in turn, innermost first. `reduce` gets the axis of the taps, and a
---function that gathers them from a tensor, with a number for those outside.
local function eachDimension(c, x, tapsOf, reduce)
   for d = c.a.dims, 1, -1 do
      local axis = c.rank - c.a.dims + d - 1
      local from = Size.of(x, axis)
      local taps = tapsOf(c, d, from)
      local function shaped(matrix)
         if d == c.a.dims then return matrix end
         return matrix:unsqueeze(unpack(list(c.a.dims - d, function(i) return -i end)))
      end
      local function gather(y, outside)
         local isInside, places = shaped(taps.isInside), taps.places:max(0):min(from - 1)
         return isInside:choose(y:take(axis, places), outside)
      end
      reduce(axis + 1, gather, shaped(taps.isCounted))
   end
end

local function averages(c, x, tapsOf)
   local y = x
   eachDimension(c, x, tapsOf, function(axis, gather, isCounted)
      local counts = isCounted:cast(y.type):reduce('ReduceSum', { 1 })
      y = (gather(y, 0):reduce('ReduceSum', { axis }) / counts):squeeze(axis)
   end)
   return y
end

local function maxima(c, x, tapsOf)
   local sizes, y = Size.allOf(x), x
   local plane = c.builder:range(planeOf(x, c.a.dims)) + 1
   local positions = plane:reshape(arrays.part(sizes, c.rank - c.a.dims + 1)):expand(sizes)
   eachDimension(c, x, tapsOf, function(axis, gather)
      local windows = gather(y, -math.huge)
      local along = { axis = axis }
      local best = windows:op('ArgMax', {}, along)
      local function pick(v) return v:op('GatherElements', { best }, along):squeeze(axis) end
      y, positions = pick(windows), pick(gather(positions, 1))
   end)
   return y, positions
end

---Their lowered forms serve only if no size varies.
function takes.adaptiveAveragePool(_, _, hasFreeSizes) return hasFreeSizes end

takes.adaptiveMaxPool = takes.adaptiveAveragePool

function of.adaptiveAveragePool(c, x) return averages(c, x, adaptiveTaps) end
function of.adaptiveMaxPool(c, x) return maxima(c, x, adaptiveTaps) end

-- By ONNX's operators

---Their attributes, unless a window depends on a size. Or unless `ceil` may make one that starts in
---the padding: runtimes drop that, but the sizes that ONNX infers include it.
local function attributesOf(c)
   local how = windowsOf(c.a, c.a.dims)
   how.kernel_shape, how.ceil_mode = ir.listOf(c.a.size, c.a.dims), c.a.ceil and 1 or 0
   for d, size in ipairs(how.kernel_shape) do
      local room = (size - 1) * how.dilations[d] + 1 - how.strides[d] - how.pads[d]
      if not (tonumber(size) and tonumber(room)) or c.a.ceil and room < 0 then return nil end
   end
   return how
end

---They pool a batch of planes, and the ops any leading dimensions.
local function pooled(c, x, op, how)
   if c.rank == c.a.dims + 2 then return x:op(op, {}, how) end
   local sizes, leading = Size.allOf(x), c.rank - c.a.dims
   local results = { x:reshape(joined({ -1, 1 }, arrays.part(sizes, leading + 1))):op(op, {}, how) }
   local spatial = list(c.a.dims, function(d) return Size.of(results[1], d + 1) end)
   for i, y in ipairs(results) do
      results[i] = y:reshape(joined(arrays.part(sizes, 1, leading), spatial))
   end
   return unpack(results)
end

function of.maxPool(c, x)
   local how = attributesOf(c)
   if not how then return maxima(c, x, slidingTaps) end
   local y, indices = pooled(c, x, 'MaxPool', how)
   return y, indices:op('Mod', { indices:beside(planeOf(x, c.a.dims)) }) + 1
end

function of.averagePool(c, x)
   local how = attributesOf(c)
   if not how then return averages(c, x, slidingTaps) end
   how.count_include_pad = c.a.countPadding and 1 or 0
   return (pooled(c, x, 'AveragePool', how))
end

---An average's gradient is shared out by a transposed convolution with ones.
function of.poolGrad(c, gradient, indices)
   local b, count = c.builder, c.a.dims
   local spatial = arrays.part(c.shape, c.rank - count + 1)
   if indices then
      local rows = { -1, planeOf(gradient, count) }
      local zeros = b:full(c.shape, 0, gradient.type):reshape { -1, arrays.product(spatial) }
      local inputs = { indices:cast('int64'):reshape(rows) - 1, gradient:reshape(rows) }
      return zeros:op('ScatterElements', inputs, { axis = 1, reduction = 'add' }):reshape(c.shape)
   end
   local kernel, windows =
      ir.listOf(c.a.size, count), arrays.part(Size.allOf(gradient), c.rank - count + 1)
   local shares = gradient:reshape(joined({ -1, 1 }, windows))
   for d = 1, count do
      local isCounted = slidingTaps(c, d, spatial[d], windows[d]).isCounted
      local counts = isCounted:cast(gradient.type):reduce('ReduceSum', { 1 })
      shares = shares / counts:reshape(joined({ -1 }, list(count - d, 1)))
   end
   local ones = b:full(joined({ 1, 1 }, kernel), 1, gradient.type)
   return convolution
      .transposed(shares, ones, windowsOf(c.a, count), spatial, kernel)
      :reshape(c.shape)
end

return { of = of, takes = takes, moves = { maxPool = true, adaptiveMaxPool = true } }
