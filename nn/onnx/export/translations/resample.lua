---Interpolation and sampling.
local Size = require 'nn.onnx.export.Size'
local arrays = require 'nn.onnx.operators.arrays'
local handles = require 'torch.internal.handles'
local ir = require 'nn.onnx.export.ir'

local C = require('torch.internal.TH').C

local of, takes = {}, {}

---What Resize says for each mode, if it has that.
local RESIZES = {
   [C.TH_INTERPOLATE_NEAREST] = { mode = 'nearest', nearest_mode = 'floor' },
   [C.TH_INTERPOLATE_LINEAR] = { mode = 'linear' },
   [C.TH_INTERPOLATE_CUBIC] = { mode = 'cubic' },
   [C.TH_INTERPOLATE_SMOOTH_LINEAR] = { mode = 'linear', antialias = 1, exclude_outside = 1 },
   [C.TH_INTERPOLATE_SMOOTH_CUBIC] = { mode = 'cubic', antialias = 1, exclude_outside = 1 },
}
RESIZES[C.TH_INTERPOLATE_SMOOTH_CUBIC].cubic_coeff_a = { float = -0.5 }

---Resize goes by the sizes, which a whole factor agrees with. Runtimes find places in floats, which
---is enough to pick the nearest only for such a factor.
local function suitsResize(a, input)
   local how = RESIZES[a.mode or 0]
   if not (how and handles.types[input.dtype].isFloating and input.sizes.n == a.dims + 2) then
      return false
   end
   for _, factor in ipairs(ir.listOf(a.factor, a.dims)) do
      local isWhole = tonumber(factor) and factor % 1 == 0
      if not (isWhole or a.alignCorners) or factor == 0 and how.mode == 'nearest' then
         return false
      end
   end
   return (a.dims == 2 or how.mode ~= 'cubic' and not how.antialias)
      and not (a.alignCorners and (how.antialias or how.mode == 'nearest'))
end

local function resize(c, x)
   local how = require('pl.tablex').copy(RESIZES[c.a.mode or 0])
   how.coordinate_transformation_mode = how.mode == 'nearest' and 'asymmetric'
      or c.a.alignCorners and 'align_corners'
      or 'half_pixel'
   local sizes = arrays.joined({ Size.of(x, 0), Size.of(x, 1) }, ir.listOf(c.a.size, c.a.dims))
   return (x:op('Resize', { false, false, c.builder:longs(sizes) }, how))
end

-- The rest, for sizes that vary, follows TH/ops/interpolate.c. Its lowered form has a loop.

local function triangle(distance) return 1 - distance end

local function cubic(k)
   return function(t)
      local near, far = (t * (k + 2) - (k + 3)) * t * t + 1, (((t - 5) * t + 8) * t - 4) * k
      return t:lt(1):choose(near, far)
   end
end

local function lanczos(distance)
   local angle = (distance * math.pi):max(1e-20)
   return angle:op('Sin') * (angle / 3):op('Sin') * 3 / angle / angle
end

---The radius of each mode's filter, and the filter.
local FILTERS = {
   [C.TH_INTERPOLATE_LINEAR] = { 1, triangle },
   [C.TH_INTERPOLATE_CUBIC] = { 2, cubic(-0.75) },
   [C.TH_INTERPOLATE_SMOOTH_LINEAR] = { 1, triangle },
   [C.TH_INTERPOLATE_SMOOTH_CUBIC] = { 2, cubic(-0.5) },
   [C.TH_INTERPOLATE_SMOOTH_LANCZOS] = { 3, lanczos },
}

---How long a cell of the result is, in cells of the input.
local function ratioOf(c, from, to, factor)
   local mode = c.a.mode or 0
   if c.a.alignCorners and FILTERS[mode] then return to:gt(1):choose((from - 1) / (to - 1), 0) end
   if factor == 0 then return from / to end
   if mode == C.TH_INTERPOLATE_CUBIC then return from:beside(1 / factor) end
   local ignoresFactor = to:eq(from)
   if mode == C.TH_INTERPOLATE_NEAREST then
      ignoresFactor = ignoresFactor:either(to:eq(from * 2))
   end
   return ignoresFactor:choose(from / to, 1 / factor)
end

local function along(c, y, axis, size, d)
   local b, mode = c.builder, c.a.mode or 0
   local from, cells = b:scalar(size, 'double'), b:range(c.a.size[d]):cast('double')
   local ratio = ratioOf(c, from, from:beside(c.a.size[d]), ir.listOf(c.a.factor, d)[d])
   local function slices(at) return y:take(axis, at:max(0):min(from - 1):cast('int64')) end
   if not FILTERS[mode] then
      local within = mode == C.TH_INTERPOLATE_NEAREST and 0 or 0.5
      return slices(((cells + within) * ratio * (1 + 2 ^ -49)):op('Floor'))
   end
   local isSmooth, radius, filter = mode >= C.TH_INTERPOLATE_SMOOTH_LINEAR, unpack(FILTERS[mode])
   local centres = c.a.alignCorners and not isSmooth and cells * ratio
      or (cells + 0.5) * ratio - 0.5
   local width = isSmooth and ratio:max(1) or from:beside(1)
   local first = ((centres - width * radius):op('Floor') + 1):unsqueeze(1)
   local taps = first + b:range(Size.new((width * (2 * radius)):op('Ceil'))):cast('double')
   local distances = (taps - centres:unsqueeze(1)):op('Abs') / width
   local isUsed = distances:lt(radius)
   if isSmooth then isUsed = isUsed:both(taps:ge(0)):both(taps:lt(from)) end
   local weights = isUsed:choose(filter(distances), 0)
   weights = (weights / weights:reduce('ReduceSum', { 1 })):cast(y.type)
   for _ = d + 1, c.a.dims do
      weights = weights:unsqueeze(-1)
   end
   return (slices(taps) * weights):reduce('ReduceSum', { axis + 1 }):squeeze(axis + 1)
end

function takes.interpolate(a, instruction, hasFreeSizes)
   return hasFreeSizes or suitsResize(a, instruction.inputs[1])
end

function of.interpolate(c, x)
   if suitsResize(c.a, c.instruction.inputs[1]) then return resize(c, x) end
   local y = x
   for d = c.a.dims, 1, -1 do
      local axis = c.rank - c.a.dims + d - 1
      y = along(c, y, axis, Size.of(x, axis), d)
   end
   return y
end

-- Grids

local SAMPLINGS = { [C.TH_INTERPOLATE_NEAREST] = 'nearest', [C.TH_INTERPOLATE_LINEAR] = 'linear' }
local BORDERS = { [C.TH_PAD_CONSTANT] = 'zeros', [C.TH_PAD_REPLICATE] = 'border' }

function takes.gridSample(a) return SAMPLINGS[a.mode or 0] end

function of.gridSample(c, x, grid)
   local how = { mode = SAMPLINGS[c.a.mode or 0], align_corners = c.a.alignCorners and 1 or 0 }
   how.padding_mode = BORDERS[c.a.padding or 0] or 'reflection'
   return (x:op('GridSample', { grid }, how))
end

return { of = of, takes = takes }
