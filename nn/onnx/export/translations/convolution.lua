---Convolution and its adjoints, and the patches that it is made of.
local Size = require 'nn.onnx.export.Size'
local arrays = require 'nn.onnx.operators.arrays'
local ir = require 'nn.onnx.export.ir'

local joined, list = arrays.joined, arrays.list

local of, takes = {}, {}

local function windowsOf(a, count)
   local padding = ir.listOf(a.padding, count)
   return {
      strides = ir.listOf(a.stride, count),
      dilations = ir.listOf(a.dilation, count),
      pads = joined(padding, padding),
   }
end

---Cuts the last dimensions down to the last of these sizes.
local function cropped(x, sizes, count)
   local b, axes = x.builder, list(count, function(d) return d - count - 1 end)
   local ends = b:longs(arrays.part(sizes, #sizes - count + 1))
   return (x:op('Slice', { b:longs(list(count, 0)), ends, b:longs(axes) }))
end

function of.convolution(c, x, weight, bias)
   local how = windowsOf(c.a, c.rank - 2)
   how.group = c.a.groups
   return (x:op('Conv', { weight, bias }, how))
end

---Where the result's sizes vary, so may what it has beyond the last window. Then it gets the most
---that it can have, and is cut.
local function transposed(x, weight, how, sizes, kernel)
   local count, isExact = #how.strides, true
   how.output_padding = list(count, function(d)
      local reach = (Size.of(x, d + 1) - 1) * how.strides[d]
         + (kernel[d] - 1) * how.dilations[d]
         + 1
      local extra = sizes[#sizes - count + d] + 2 * how.pads[d] - reach
      if tonumber(extra) and extra >= 0 and extra < how.strides[d] then return extra end
      isExact, how.pads[count + d] = false, 0
      return how.strides[d] - 1
   end)
   local y = x:op('ConvTranspose', { weight }, how)
   return isExact and y or cropped(y, sizes, count)
end

function of.transposedConvolution(c, x, weight)
   local how = windowsOf(c.a, c.rank - 2)
   how.group = c.a.groups
   return transposed(x, weight, how, c.shape, arrays.part(Size.allOf(weight), 3))
end

local function exchanged(x, rank, first)
   local order = list(rank, function(d) return d - 1 end)
   order[first + 1], order[first + 2] = first + 1, first
   return x:permute(order)
end

---A convolution of the input with the gradient, in which samples and planes change places.
function of.convolutionWeightGrad(c, gradient, x)
   local count, groups, sizes, shape = c.rank - 2, c.a.groups, Size.allOf(x), c.shape
   local how, spatial = windowsOf(c.a, count), arrays.part(sizes, 3)
   how.strides, how.dilations, how.group = how.dilations, how.strides, groups
   local planes = x:reshape(joined({ sizes[1], groups, shape[2] }, spatial))
   planes = planes:permute(joined({ 2, 1, 0 }, list(count, function(d) return d + 2 end)))
   planes = planes:reshape(joined({ shape[2], groups * sizes[1] }, spatial))
   local sums = planes:op('Conv', { exchanged(gradient, c.rank, 0) }, how)
   return exchanged(cropped(sums, shape, count), c.rank, 0)
end

-- Patches. Their lowered forms serve only if no size varies.

function takes.unfoldPatches(_, _, hasFreeSizes) return hasFreeSizes end

takes.foldPatches = takes.unfoldPatches

---Where each element of each patch lies in a padded plane of this size: (kernel, patches).
local function patchPlaces(c, height, width)
   local b, a, taps, starts = c.builder, c.a, {}, {}
   local padding = ir.listOf(a.padding, 2)
   local padded = { height + 2 * padding[1], width + 2 * padding[2] }
   for d = 1, 2 do
      local count = Size.floor((padded[d] - (a.size[d] - 1) * a.dilation[d] - 1) / a.stride[d]) + 1
      taps[d], starts[d] = b:range(a.size[d]) * a.dilation[d], b:range(count) * a.stride[d]
   end
   local function inPlane(along)
      return (along[1]:unsqueeze(1) * padded[2] + along[2]):reshape { -1 }
   end
   return inPlane(taps):unsqueeze(1) + inPlane(starts), padded, padding
end

local function padPlanes(x, padding, sign)
   local amounts = { sign * padding[1], sign * padding[2], sign * padding[1], sign * padding[2] }
   return (x:op('Pad', { x.builder:longs(amounts), false, x.builder:longs { -2, -1 } }))
end

function of.unfoldPatches(c, x)
   local sizes = Size.allOf(x)
   local width, height, planes = table.remove(sizes), table.remove(sizes), table.remove(sizes)
   local places, _, padding = patchPlaces(c, height, width)
   local flat = padPlanes(x, padding, 1):reshape(joined(sizes, { planes, -1 }))
   return flat:take(-1, places):reshape(joined(sizes, { planes * c.a.size[1] * c.a.size[2], -1 }))
end

function of.foldPatches(c, x)
   local outer, places, padded, padding = Size.allOf(x), patchPlaces(c, c.a.image[1], c.a.image[2])
   table.remove(outer)
   outer[#outer] = Size.floor(outer[#outer] / (c.a.size[1] * c.a.size[2]))
   local elements = x:reshape(joined(outer, { -1 }))
   local indices = places:reshape({ -1 }):op('Expand', { (elements:op('Shape')) })
   local zeros = c.builder:full(joined(outer, { padded[1] * padded[2] }), 0, x.type)
   local sums = zeros:op('ScatterElements', { indices, elements }, { axis = -1, reduction = 'add' })
   return padPlanes(sums:reshape(joined(outer, padded)), padding, -1)
end

return { of = of, takes = takes, windowsOf = windowsOf, transposed = transposed }
