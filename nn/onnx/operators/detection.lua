---Operators on boxes. They read the boxes' coordinates, so no graph can capture them.
local TH = require 'torch.internal.TH'
local arrays = require 'nn.onnx.operators.arrays'
local define = require 'nn.onnx.operators.define'

local C, ops, operator, inFloat = TH.C, arrays.ops, define.operator, arrays.inFloat

local function boxAt(numbers, i, isCentred)
   local a, b, c, d = unpack(numbers, 4 * i - 3, 4 * i)
   if isCentred then return { a - c / 2, b - d / 2, a + c / 2, b + d / 2 } end
   return { math.min(a, c), math.min(b, d), math.max(a, c), math.max(b, d) }
end

local function areaOf(box) return (box[3] - box[1]) * (box[4] - box[2]) end

---The area of the intersection over that of the union.
local function overlapOf(p, q)
   local height = math.min(p[3], q[3]) - math.max(p[1], q[1])
   local width = math.min(p[4], q[4]) - math.max(p[2], q[2])
   if height <= 0 or width <= 0 then return 0 end
   return inFloat(height * width / (areaOf(p) + areaOf(q) - height * width))
end

local function overlapsAny(box, others, limit)
   for _, other in ipairs(others) do
      if overlapOf(box, other) > limit then return true end
   end
   return false
end

local SUPPRESSION = { 'boxes scores most:number? overlap:number? least:number?' }
SUPPRESSION.center_point_box = define.flag(0)
operator('NonMaxSuppression', SUPPRESSION, function(a, boxes, scores, most, overlap, least)
   local batch, classes, count = unpack(arrays.sizesOf(scores))
   if arrays.rankOf(scores) ~= 3 or boxes:nElement() ~= batch * count * 4 then
      TH.raise('its boxes do not fit its scores')
   end
   local numbers, selected = arrays.numbersOf(boxes), {}
   for row = 0, count > 0 and batch * classes - 1 or -1 do
      local image, kept = math.floor(row / classes), {}
      local own = ops.select(ops.select(scores:detach(), 0, image), 0, row % classes)
      local sorted, order = torch.ops.sort(own, 1, true)
      for rank = 1, count do
         if #kept >= (most or 0) or least and sorted[rank] <= least then break end
         local box = boxAt(numbers, image * count + order[rank], a.center_point_box)
         if not overlapsAny(box, kept, overlap or 0) then
            table.insert(kept, box)
            table.move({ image, row % classes, order[rank] - 1 }, 1, 3, #selected + 1, selected)
         end
      end
   end
   return arrays.longs(selected, { #selected / 3, 3 })
end)

---Along one dimension of a region, the two neighbours of each sample of each bin.
---@return torch.Tensor positions (bins, taps)
---@return torch.Tensor weights which are 0 for a sample outside
---@return integer samples in a bin
local function tapsOf(a, x, size, from, to, bins)
   local isCentred = a.coordinate_transformation_mode == 'half_pixel'
   local length = inFloat(to * a.spatial_scale) - inFloat(from * a.spatial_scale)
   length = isCentred and length or math.max(length, 1)
   local samples = a.sampling_ratio > 0 and a.sampling_ratio or math.ceil(inFloat(length / bins))
   local count = math.max(samples, 1)
   local step, start = length / bins / count, from * a.spatial_scale - (isCentred and 0.5 or 0)
   local at = ops.affine(arrays.range(x, 0.5, bins * count, C.TH_DOUBLE), step, start)
   local isOutside = ops.ne(at, ops.clamp(at, -1, samples > 0 and size or -2))
   local inside = ops.clamp(at, 0, size - 1)
   local beyond = ops.frac(inside)
   local weights = arrays.stack({ ops.affine(beyond, -1, 1), beyond }, 1)
   weights = ops.maskedFill(weights, ops.unsqueeze(isOutside, 1), 0)
   local positions = ops.addScalar(arrays.stack({ ops.floor(inside), ops.ceil(inside) }, 1), 1)
   return arrays.reshape(ops.cast(positions, C.TH_LONG), { bins, 2 * count }),
      arrays.reshape(arrays.castLike(weights, x), { bins, 2 * count }),
      count
end

local ALIGN = { 'x rois:list batch_indices:list', mode = define.choice('avg', 'max') }
ALIGN.output_height, ALIGN.output_width = define.positive(1), define.positive(1)
ALIGN.sampling_ratio, ALIGN.spatial_scale = define.int(0), define.float(1)
ALIGN.coordinate_transformation_mode = define.choice('half_pixel', 'output_half_pixel')

---Before opset 16 there was no such attribute, and no half pixel.
function ALIGN.check(a)
   if a.opset < 16 then a.coordinate_transformation_mode = 'output_half_pixel' end
end

operator('RoiAlign', ALIGN, function(a, x, rois, images)
   local _, planes, height, width = unpack(arrays.sizesOf(x))
   if arrays.rankOf(x) ~= 4 or #rois ~= 4 * #images then TH.raise('its inputs do not fit') end
   if #images == 0 then return arrays.full(x, { 0, planes, a.output_height, a.output_width }, 0) end
   local TAPS = arrays.dims({ 2, 4 }, 5)
   local pooled = arrays.list(#images, function(i)
      local left, top, right, bottom = unpack(rois, 4 * i - 3, 4 * i)
      local rows, down, m = tapsOf(a, x, height, top, bottom, a.output_height)
      local columns, across, n = tapsOf(a, x, width, left, right, a.output_width)
      local taps = arrays.take(arrays.take(ops.select(x, 0, images[i]), 1, rows), 3, columns)
      taps = ops.mul(taps, ops.mul(ops.unsqueeze(ops.unsqueeze(down, 2), 3), across))
      local y = a.mode == 'max' and ops.reduce(C.TH_MAXIMUM, taps, TAPS, false)
         or ops.divScalar(ops.sum(taps, TAPS), m * n)
      return ops.dropDims(y, TAPS)
   end)
   return arrays.stack(pooled, 0)
end)
