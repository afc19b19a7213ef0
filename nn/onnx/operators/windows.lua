---Convolution and pooling. ONNX pads each side as it likes, and the kernels both sides alike, so
---what those cannot do is padded first.
local TH = require 'torch.internal.TH'
local arrays = require 'nn.onnx.operators.arrays'
local define = require 'nn.onnx.operators.define'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'
local refuse = require 'nn.onnx.load.refuse'

local C, ops, operator, raise = TH.C, arrays.ops, define.operator, TH.raise
local flag, ints, positives = define.flag, define.ints, define.positives
local list, rankOf, sizesOf = arrays.list, arrays.rankOf, arrays.sizesOf

local windows = {}

local function checkDimensions(a)
   local count = #(a.kernel_shape or a.strides or {})
   if count > C.TH_MAX_SPATIAL_DIMS then
      refuse('it has %d spatial dimensions, and up to 3 are supported', count)
   end
end

---The declaration of an operator with windows, given what is particular to it.
---@param about table
---@return table
function windows.declare(about)
   about.auto_pad = define.choice('NOTSET', 'VALID', 'SAME_UPPER', 'SAME_LOWER')
   about.kernel_shape, about.check = about.kernel_shape or positives(), checkDimensions
   about.strides, about.dilations, about.pads = positives(), positives(), ints()
   return about
end

---Each list has an entry for each spatial dimension.
---@class nn.onnx.Windows
---@field sizes integer[] of the input
---@field kernel integer[]
---@field strides integer[]
---@field dilations integer[]
---@field spans integer[] of the dilated kernel
---@field before integer[]
---@field after integer[]
---@field followsSizes? boolean whether the padding does, while a graph is being captured
---@field even? integer[] the padding that is left to the kernel

local function perDimension(values, count, default, name)
   if not values then return list(count, default) end
   return #values == count and values or raise('it needs %d %s, and has %d', count, name, #values)
end

---Shares out a total of padding. The odd one goes after if the mode is SAME_UPPER.
local function setPadding(w, d, total, mode)
   w.before[d] = (mode == 'SAME_UPPER' and math.floor or math.ceil)(total / 2)
   w.after[d] = total - w.before[d]
end

---@return nn.onnx.Windows
local function read(a, x, kernel)
   local count = rankOf(x) - 2
   if count < 1 or count > C.TH_MAX_SPATIAL_DIMS then
      raise('it takes from 3 to 5 dimensions, not %d', rankOf(x))
   end
   local pads = perDimension(a.auto_pad == 'NOTSET' and a.pads or nil, 2 * count, 0, 'pads')
   local w = {
      sizes = arrays.part(sizesOf(x), 3),
      kernel = perDimension(kernel, count, 1, 'sizes of its kernel'),
      strides = perDimension(a.strides, count, 1, 'strides'),
      dilations = perDimension(a.dilations, count, 1, 'dilations'),
      before = arrays.part(pads, 1, count),
      after = arrays.part(pads, count + 1),
   }
   w.spans = list(count, function(d) return (kernel[d] - 1) * w.dilations[d] + 1 end)
   return w
end

---@return nn.onnx.Windows
local function readForward(a, x, kernel)
   local w = read(a, x, kernel)
   for d, size in ipairs(a.auto_pad:find('^SAME') and w.sizes or {}) do
      local reach = (math.ceil(size / w.strides[d]) - 1) * w.strides[d] + w.spans[d]
      setPadding(w, d, math.max(reach - size, 0), a.auto_pad)
      w.followsSizes = w.followsSizes or w.strides[d] > 1 and TH.isCapturing()
   end
   return w
end

---Leaves in `w` the padding that both sides have, and gives what remains on each.
local function takeEven(w)
   local count = #w.sizes
   w.even = list(
      count,
      function(d) return w.followsSizes and 0 or math.max(math.min(w.before[d], w.after[d]), 0) end
   )
   return list(count, function(d) return w.before[d] - w.even[d] end),
      list(count, function(d) return w.after[d] - w.even[d] end)
end

local function three(values, default)
   return list(3, function(d) return values[d] or default end)
end

-- Convolution

local function convolving(w, groups)
   local how = { three(w.strides, 1), three(w.even, 0), three(w.dilations, 1), groups }
   return ffi.new('THConvolution', how)
end

---@param a table the attributes
---@param x torch.Tensor
---@param weight torch.Tensor
---@param bias? torch.Tensor
---@return torch.Tensor
function windows.convolve(a, x, weight, bias)
   local w = readForward(a, x, arrays.part(sizesOf(weight), 3))
   local before, after = takeEven(w)
   return ops.convolution(
      arrays.pad(x, before, after, 0, w.followsSizes),
      weight,
      bias,
      convolving(w, a.group)
   )
end

operator('Conv', windows.declare { 'x w b?', group = define.positive(1) }, windows.convolve)

local TRANSPOSED = { 'x w b?', group = define.positive(1), output_padding = ints() }
TRANSPOSED.output_shape = ints()
operator('ConvTranspose', windows.declare(TRANSPOSED), function(a, x, weight, bias)
   local w = read(a, x, arrays.part(sizesOf(weight), 3))
   local count = #w.sizes
   local extra = perDimension(a.output_padding, count, 0, 'output paddings')
   local wanted = a.output_shape and arrays.part(a.output_shape, #a.output_shape - count + 1)
   for d, size in ipairs(w.sizes) do
      local whole = w.strides[d] * (size - 1) + w.spans[d] + extra[d]
      local target = wanted and wanted[d] or a.auto_pad:find('^SAME') and size * w.strides[d]
      if target then setPadding(w, d, math.max(whole - target, 0), a.auto_pad) end
      w.after[d] = w.after[d] - extra[d] - math.max((target or 0) - whole, 0)
   end
   -- The kernel crops both sides alike, and can give back less than a stride at the end.
   local back, before, after = ffi.new('int64_t[3]'), {}, {}
   w.even = {}
   for d = 1, count do
      local gain = w.before[d] - w.after[d]
      local fits = w.before[d] >= 0 and gain >= 0 and gain < w.strides[d]
      w.even[d], back[d - 1] = fits and w.before[d] or 0, fits and gain or 0
      before[d], after[d] = fits and 0 or -w.before[d], fits and 0 or -w.after[d]
   end
   local y = ops.transposedConvolution(x, weight, nil, convolving(w, a.group), back)
   y = arrays.pad(y, before, after, 0)
   return bias and ops.add(y, arrays.along(bias, 1, rankOf(y))) or y
end)

local COLUMNS = { 'x image_shape:list block_shape:list', strides = positives(), pads = ints() }
COLUMNS.dilations = positives()

---Each element of a block is a plane that a transposed convolution puts in its place.
operator('Col2Im', COLUMNS, function(a, x, image, block)
   local count, taps = #image, arrays.product(block)
   local sample = arrays.expand(arrays.full(x, {}, 0), arrays.joined({ 1, 1 }, image))
   local how = { auto_pad = 'NOTSET', strides = a.strides, dilations = a.dilations, pads = a.pads }
   local w = read(how, sample, block)
   local function room(d) return image[d] + w.before[d] + w.after[d] - w.spans[d] end
   local blocks = list(count, function(d) return math.floor(room(d) / w.strides[d]) + 1 end)
   how.group, how.output_padding = 1, list(count, function(d) return room(d) % w.strides[d] end)
   local places = arrays.range(x, 0, taps)
   local picks = arrays.castLike(ops.eq(ops.unsqueeze(places, 1), places), x)
   local y = define.all.ConvTranspose.run(
      how,
      arrays.reshape(x, arrays.joined({ -1, taps }, blocks)),
      arrays.reshape(picks, arrays.joined({ taps, 1 }, block))
   )
   return arrays.reshape(y, arrays.joined({ arrays.sizeOf(x, 0), -1 }, image))
end)

-- Pooling

---How far the last window, which `ceil_mode` keeps unless it starts in the padding, passes that.
local function overhangOf(a, w)
   return list(#w.sizes, function(d)
      local room = w.sizes[d] + w.before[d] + w.after[d] - w.spans[d]
      local last = math.ceil(room / w.strides[d]) * w.strides[d]
      local isKept = a.ceil_mode and a.auto_pad == 'NOTSET' and last < w.sizes[d] + w.before[d]
      return isKept and last - room or 0
   end)
end

---Whether the kernels' own padding does all that is asked.
local function isPlain(w)
   for d, size in ipairs(w.kernel) do
      local padding = w.before[d]
      local mayMiss = padding > size / 2 or padding > 0 and w.dilations[d] > 1
      if padding ~= w.after[d] or padding < 0 or mayMiss then return false end
   end
   return not w.followsSizes
end

local function pooling(w, padding, ceil, countPadding)
   return ffi.new('THPooling', {
      dims = #w.sizes,
      size = three(w.kernel, 1),
      stride = three(w.strides, 1),
      padding = three(padding, 0),
      dilation = three(w.dilations, 1),
      ceil = ceil,
      countPadding = countPadding,
   })
end

local function padded(a, w, x, value, beyond)
   local none = list(#w.sizes, 0)
   x = arrays.pad(x, w.before, w.after, value, w.followsSizes)
   return arrays.pad(x, none, overhangOf(a, w), beyond)
end

local function declarePool(about)
   about.kernel_shape, about.ceil_mode = define.required(positives()), flag(0)
   return windows.declare(about)
end

---The index of each element of x among them all, with the spatial dimensions in either order.
local function indicesOf(x, isColumnMajor)
   local sizes, rank = sizesOf(x), rankOf(x)
   local order = list(
      rank,
      function(d) return isColumnMajor and d > 2 and rank + 2 - d or d - 1 end
   )
   local stored = list(rank, function(d) return sizes[order[d] + 1] end)
   return arrays.permute(arrays.reshape(arrays.range(x, 0, x:nElement()), stored), order)
end

local function maxPool(x, how)
   local found = ffi.new('THTensor *[1]')
   return TH.call(function()
      local y = C.TH_maxPool(TH.scope, x, how, found)
      return handles.adopt(y), y ~= nil and handles.adopt(found[0])
   end)
end

operator('MaxPool', declarePool { 'x', outputs = 2, storage_order = flag(0) }, function(a, x)
   local w = readForward(a, x, a.kernel_shape)
   local input = handles.isFloating(x) and x or ops.cast(x, C.TH_FLOAT)
   if a.count == 1 and isPlain(w) then
      local how = pooling(w, w.before, a.ceil_mode and a.auto_pad == 'NOTSET', false)
      return arrays.castLike(ops.maxPool(input, how), x)
   end
   local y, places = maxPool(padded(a, w, input, -math.huge, -math.huge), pooling(w, {}))
   if a.count == 1 then return arrays.castLike(y, x) end
   local indices = ops.flatten(padded(a, w, indicesOf(x, a.storage_order), -1, -1), 2, -1)
   indices = ops.gather(indices, 2, ops.flatten(ops.cast(places, C.TH_LONG), 2, -1))
   return arrays.castLike(y, x), arrays.reshape(indices, sizesOf(y))
end)

local function windowSums(a, w, x, padding)
   return ops.sumPool(padded(a, w, x, padding, 0), pooling(w, {}), 1)
end

operator('AveragePool', declarePool { 'x', count_include_pad = flag(0) }, function(a, x)
   local w = readForward(a, x, a.kernel_shape)
   if isPlain(w) and arrays.product(w.dilations) == 1 then
      local ceil = a.ceil_mode and a.auto_pad == 'NOTSET'
      return ops.averagePool(x, pooling(w, w.before, ceil, a.count_include_pad))
   end
   local ones = arrays.full(x, arrays.joined({ 1, 1 }, w.sizes), 1)
   return ops.divOrZero(
      windowSums(a, w, x, 0),
      windowSums(a, w, ones, a.count_include_pad and 1 or 0)
   )
end)

operator('LpPool', declarePool { 'x', since = 2, p = define.positive(2) }, function(a, x)
   local w = readForward(a, x, a.kernel_shape)
   return ops.powScalar(windowSums(a, w, ops.powScalar(ops.abs(x), a.p), 0), 1 / a.p)
end)

---The indices count through the shape that the windows imply, which `output_shape` only pads.
local UNPOOL = { 'x indices output_shape:list?', kernel_shape = define.required(positives()) }
operator('MaxUnpool', windows.declare(UNPOOL), function(a, x, indices, wanted)
   local w, sizes = read(a, x, a.kernel_shape), sizesOf(x)
   for d, size in ipairs(w.sizes) do
      sizes[d + 2] = (size - 1) * w.strides[d] + w.spans[d] - w.before[d] - w.after[d]
   end
   local zeros = arrays.full(x, { arrays.product(sizes) }, 0)
   local y = ops.indexCopy(zeros, 0, ops.addScalar(arrays.flat(indices), 1), arrays.flat(x))
   local gains = list(#sizes, function(d) return (wanted and wanted[d] or sizes[d]) - sizes[d] end)
   return arrays.pad(arrays.reshape(y, sizes), list(#sizes, 0), gains, 0)
end)

return windows
