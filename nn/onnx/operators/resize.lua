---Resampling. Resizing is separable: along each axis in turn, it is a weighted sum of slices.
local TH = require 'torch.internal.TH'
local arrays = require 'nn.onnx.operators.arrays'
local define = require 'nn.onnx.operators.define'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'

local C, ops, operator, raise = TH.C, arrays.ops, define.operator, TH.raise
local choice, flag, float = define.choice, define.flag, define.float

---@class nn.onnx.ResizedAxis
---@field axis integer
---@field from integer its size
---@field to integer its new size
---@field stretch number `stretch / shrink` is its scale. Dividing last keeps whole places whole
---@field shrink number
---@field isByScale boolean whether that is a float of the file's, and not a quotient of sizes
---@field start number of the region of interest, as a share
---@field stop number

---A scale such as 0.6 is rounded, and so are its places, or whole ones would fall just short.
local function scaled(places, r)
   places = ops.divScalar(ops.mulScalar(places, r.shrink), r.stretch)
   return r.isByScale and ops.cast(ops.cast(places, C.TH_FLOAT), C.TH_DOUBLE) or places
end

local function halfPixel(places, r)
   return ops.addScalar(scaled(ops.addScalar(places, 0.5), r), -0.5)
end

---The new size before it is rounded down.
local function exactSize(r) return r.from * r.stretch / r.shrink end

---Where places of the result lie in the input.
local TRANSFORMS = { asymmetric = scaled, half_pixel = halfPixel }

function TRANSFORMS.half_pixel_symmetric(places, r)
   return ops.addScalar(halfPixel(places, r), r.from / 2 * (1 - r.to / exactSize(r)))
end

function TRANSFORMS.pytorch_half_pixel(places, r)
   return r.to > 1 and halfPixel(places, r) or ops.mulScalar(places, 0)
end

function TRANSFORMS.tf_half_pixel_for_nn(places, r) return scaled(ops.addScalar(places, 0.5), r) end

function TRANSFORMS.align_corners(places, r)
   if r.to == 1 then return places end
   return ops.divScalar(ops.mulScalar(places, r.from - 1), exactSize(r) - 1)
end

function TRANSFORMS.tf_crop_and_resize(places, r)
   if r.to == 1 then return ops.addScalar(places, (r.start + r.stop) / 2 * (r.from - 1)) end
   return ops.affine(TRANSFORMS.align_corners(places, r), r.stop - r.start, r.start * (r.from - 1))
end

local NEAREST = {
   floor = ops.floor,
   ceil = ops.ceil,
   round_prefer_floor = function(at) return ops.ceil(ops.addScalar(at, -0.5)) end,
   round_prefer_ceil = function(at) return ops.floor(ops.addScalar(at, 0.5)) end,
}

local function slicesAt(x, r, at)
   local positions = ops.cast(ops.addScalar(ops.clamp(at, 0, r.from - 1), 1), C.TH_LONG)
   return ops.indexSelect(x, r.axis, positions)
end

local function polynomial(x, ...)
   local sum = arrays.full(x, {}, 0)
   for _, coefficient in ipairs { ... } do
      sum = ops.addScalar(ops.mul(sum, x), coefficient)
   end
   return sum
end

---A triangle, or Keys's cubic.
local function filter(a, distance)
   if a.mode == 'linear' then return ops.clamp(ops.affine(distance, -1, 1), 0, 1) end
   local k = a.cubic_coeff_a
   local far = polynomial(ops.clamp(distance, 1, 2), k, -5 * k, 8 * k, -4 * k)
   return ops.where(polynomial(distance, k + 2, -k - 3, 0, 1), far, ops.leScalar(distance, 1))
end

local function isOutside(at, r) return ops.ne(at, ops.clamp(at, 0, r.from - 1)) end

local function blend(a, x, r, at)
   local width = a.antialias and math.max(r.shrink / r.stretch, 1) or 1
   local reach = math.ceil((a.mode == 'linear' and 1 or 2) * width)
   local offsets = arrays.range(x, 1 - reach, 2 * reach, C.TH_DOUBLE)
   local taps = ops.add(ops.unsqueeze(offsets, 1), ops.floor(at))
   local weights = filter(a, ops.divScalar(ops.abs(ops.sub(taps, at)), width))
   if a.exclude_outside then weights = ops.maskedFill(weights, isOutside(taps, r), 0) end
   weights = arrays.castLike(ops.divOrZero(weights, ops.sum(weights, 1)), x)
   local sum
   for tap = 0, 2 * reach - 1 do
      local weight = arrays.along(ops.select(weights, 0, tap), r.axis, arrays.rankOf(x))
      local slices = slicesAt(x, r, ops.select(taps, 0, tap))
      sum = sum and ops.addcmul(sum, slices, weight, 1) or ops.mul(slices, weight)
   end
   return sum
end

local function placesOf(a, x, r)
   return TRANSFORMS[a.coordinate_transformation_mode](arrays.range(x, 0, r.to, C.TH_DOUBLE), r)
end

---The mode of `interpolate` that does the same, if any. That stays one op until sizes are known.
local function interpolationFor(a, x, axes)
   for i, r in ipairs(axes) do
      if r.isByScale or r.to == 0 or r.stretch ~= r.to or r.shrink ~= r.from then return nil end
      if r.axis ~= arrays.rankOf(x) - #axes + i - 1 then return nil end
   end
   local transform = a.coordinate_transformation_mode
   if a.mode == 'nearest' then
      return transform == 'asymmetric' and a.nearest_mode == 'floor' and C.TH_INTERPOLATE_NEAREST
   end
   local isPlain = handles.isFloating(x) and not (a.antialias or a.exclude_outside)
   if not (isPlain and (transform == 'half_pixel' or transform == 'align_corners')) then
      return nil
   end
   return a.mode == 'linear' and C.TH_INTERPOLATE_LINEAR
      or a.cubic_coeff_a == -0.75 and C.TH_INTERPOLATE_CUBIC
end

---@param axes nn.onnx.ResizedAxis[]
local function resize(a, x, axes)
   local mode = #axes > 0 and interpolationFor(a, x, axes)
   if mode then
      local sizes =
         ffi.new('int64_t[?]', #axes, arrays.list(#axes, function(i) return axes[i].to end))
      local alignsCorners = a.coordinate_transformation_mode == 'align_corners'
      return handles.apply(C.TH_interpolate, x, #axes, sizes, nil, mode, alignsCorners)
   end
   local blendsIntegers = a.mode ~= 'nearest' and not handles.isFloating(x)
   local y = blendsIntegers and ops.cast(x, C.TH_FLOAT) or x
   for i = #axes, 1, -1 do
      local r = axes[i]
      local at = placesOf(a, x, r)
      y = a.mode == 'nearest' and slicesAt(y, r, NEAREST[a.nearest_mode](at)) or blend(a, y, r, at)
   end
   for _, r in ipairs(a.coordinate_transformation_mode == 'tf_crop_and_resize' and axes or {}) do
      local outside = arrays.along(isOutside(placesOf(a, x, r), r), r.axis, arrays.rankOf(x))
      y = ops.maskedFill(y, outside, a.extrapolation_value)
   end
   return blendsIntegers and arrays.saturated(ops.roundEven(y), arrays.dtypeOf(x)) or y
end

---With a policy for the aspect ratio, all axes get the scale of one.
local function keepAspect(axes, policy)
   local chosen = axes[1]
   for _, r in ipairs(axes) do
      local isLarger = r.stretch / r.shrink > chosen.stretch / chosen.shrink
      if isLarger == (policy == 'not_smaller') then chosen = r end
   end
   for _, r in ipairs(axes) do
      r.stretch, r.shrink = chosen.stretch, chosen.shrink
      r.to = math.floor(exactSize(r) + 0.5)
   end
end

---The axes that change.
---@return nn.onnx.ResizedAxis[]
local function readAxes(a, x, roi, scales, sizes)
   local rank, axes, changed = arrays.rankOf(x), {}, {}
   local count, isCrop = a.axes and #a.axes or rank, a.coordinate_transformation_mode:find('crop')
   if #scales + #sizes ~= count or #scales * #sizes > 0 or isCrop and #roi ~= 2 * count then
      raise('it needs either scales or sizes, and any region, for each of %d axes', count)
   end
   for i = 1, count do
      local r = { axis = arrays.axis(a.axes and a.axes[i] or i - 1, rank) }
      r.from, r.start, r.stop =
         arrays.sizeOf(x, r.axis), isCrop and roi[i], isCrop and roi[count + i]
      r.stretch, r.shrink = sizes[i] or scales[i], sizes[i] and r.from or 1
      r.isByScale = not sizes[i]
      r.to, axes[i] = sizes[i] or math.floor(arrays.inFloat(r.from * scales[i])), r
      if a.meansWholeSizes then
         r.stretch, r.shrink, r.isByScale = r.to, r.from, false
      end
      if not (r.stretch >= 0 and r.to < 2 ^ 53) then raise('it cannot resize by %g', r.stretch) end
   end
   if #sizes > 0 and a.keep_aspect_ratio_policy ~= 'stretch' then
      keepAspect(axes, a.keep_aspect_ratio_policy)
   end
   for _, r in ipairs(axes) do
      local mayChange = #sizes > 0 and r.axis > 1 and TH.isCapturing() -- at another size
      if mayChange or r.stretch ~= r.shrink or isCrop and (r.start ~= 0 or r.stop ~= 1) then
         table.insert(changed, r)
      end
   end
   return changed
end

local RESIZE = {
   'x roi:list? scales:list? sizes:list?',
   since = 10,
   mode = choice('nearest', 'linear', 'cubic'),
   nearest_mode = choice('round_prefer_floor', 'round_prefer_ceil', 'floor', 'ceil'),
   keep_aspect_ratio_policy = choice('stretch', 'not_larger', 'not_smaller'),
   coordinate_transformation_mode = choice(
      'half_pixel',
      'half_pixel_symmetric',
      'pytorch_half_pixel',
      'align_corners',
      'asymmetric',
      'tf_half_pixel_for_nn',
      'tf_crop_and_resize'
   ),
   antialias = flag(0),
   axes = define.ints(),
   cubic_coeff_a = float(-0.75),
   exclude_outside = flag(0),
   extrapolation_value = float(0),
}

---With aligned corners, the standard spreads the input over the new size before that is rounded
---down. PyTorch's exporter means the whole size, as in its own function.
function RESIZE.check(a, node, producer)
   a.meansWholeSizes = producer == 'pytorch' and a.coordinate_transformation_mode == 'align_corners'
   if a.opset > 10 then return end
   node.inputs = { node.inputs[1], false, node.inputs[2] } -- It had no region, and Upsample's way.
   a.coordinate_transformation_mode, a.nearest_mode = 'asymmetric', 'floor'
end

operator(
   'Resize',
   RESIZE,
   function(a, x, roi, scales, sizes)
      return resize(a, x, readAxes(a, x, roi or {}, scales or {}, sizes or {}))
   end
)

local UPSAMPLE = { 'x scales:list@', since = 7, mode = choice('nearest', 'linear') }
operator('Upsample', UPSAMPLE, function(a, x, scales)
   local how =
      { mode = a.mode, coordinate_transformation_mode = 'asymmetric', nearest_mode = 'floor' }
   return resize(how, x, readAxes(how, x, {}, scales, {}))
end)

-- Grids

local MODES = { linear = 'bilinear', cubic = 'bicubic' }

local SAMPLE = { 'x grid', align_corners = flag(0) }
SAMPLE.mode = choice('linear', 'nearest', 'cubic', 'bilinear', 'bicubic')
SAMPLE.padding_mode = choice('zeros', 'border', 'reflection')
operator('GridSample', SAMPLE, function(a, input, grid)
   local how = {
      mode = MODES[a.mode] or a.mode,
      paddingMode = a.padding_mode,
      alignCorners = a.align_corners,
   }
   return arrays.viaFloating(
      input,
      function(x) return nn.functional.gridSample(x, arrays.castLike(grid, x), how) end
   )
end)

operator(
   'AffineGrid',
   { 'theta size:list', align_corners = flag(0) },
   function(a, theta, sizes)
      return nn.functional.affineGrid(theta, sizes, { alignCorners = a.align_corners })
   end
)
