---Transforms that read an image between its pixels. Positions are (y, x).
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local ffi = require 'ffi'
local pictures = require 'image.internal.pictures'

---@class image
local image = require 'image.internal.package'

local C, raise, choose, untracked = TH.C, TH.raise, pictures.choose, pictures.untracked

local Sampling, Matrix = ffi.typeof('THSampling'), ffi.typeof('double[6]')

local MODES = {
   simple = C.TH_IMAGE_NEAREST,
   bilinear = C.TH_IMAGE_BILINEAR,
   bicubic = C.TH_IMAGE_BICUBIC,
   lanczos = C.TH_IMAGE_LANCZOS,
}
local MARGINS = { clamp = math.huge, pad = 0 }

local function sampling(name, mode, border, fill)
   local margin = choose(border or 'clamp', MARGINS, 'border', name)
   if fill and margin > 0 then raise("%s: a value to pad with needs the border 'pad'", name) end
   local interpolation = choose(mode or 'bilinear', MODES, 'mode', name)
   return Sampling(interpolation, margin, arguments.number(fill or 0, name))
end

---`image.warp([result,] x, field, [mode, relative, border, fill])` reads x at the positions in
---`field` (2 x height x width), which are offsets from each pixel unless `relative` is false. The
---mode is 'bilinear' (the default), 'simple', 'bicubic' or 'lanczos'. Beyond the image, the
---border 'clamp' (the default) repeats its edge, and 'pad' gives `fill`.
---@type fun(...): torch.Tensor
image.warp = pictures.withResult('image.warp', function(_, x, field, mode, relative, border, fill)
   local name = 'image.warp'
   if relative ~= nil and type(relative) ~= 'boolean' then
      raise('%s: expected true or false after the mode, got %s', name, arguments.describe(relative))
   end
   field = pictures.onHost(untracked(field, name), name)
   local how = sampling(name, mode, border, fill)
   return pictures.process(name, C.TH_warpImage, x, field, relative ~= false, how)
end, 2)

---The numbers of a small tensor or list, whose sizes must be `shape`.
local function numbers(value, shape, what, name)
   if type(value) == 'table' then value = torch.DoubleTensor(value) end
   if pictures.shape(untracked(value, name)) ~= shape then
      raise('%s: the %s must have the size %s, not %s', name, what, shape, pictures.shape(value))
   end
   return value:totable()
end

local function transform(_, x, matrix, mode, shift, border, fill)
   local name = 'image.affinetransform'
   local m = numbers(matrix, '2x2', 'matrix', name)
   shift = numbers(shift or { 0, 0 }, '2', 'translation', name)
   local map = Matrix(m[1][1], m[1][2], -shift[1], m[2][1], m[2][2], -shift[2])
   local how = sampling(name, mode, border, fill)
   return pictures.process(name, C.TH_transformImage, x, map, how)
end

---`image.affinetransform([result,] x, matrix, [mode, translation, border, fill])` reads each pixel
---p at `matrix * p - translation`, measured from the centre. The rest is as for `image.warp`.
---@type fun(...): torch.Tensor
image.affinetransform = pictures.withResult('image.affinetransform', transform, 2)

---`image.rotate([result,] x, radians, [mode])` turns an image anticlockwise about its centre, and
---fills with 0. The mode is 'simple' by default.
---@type fun(...): torch.Tensor
image.rotate = pictures.withResult('image.rotate', function(_, x, radians, mode)
   local name = 'image.rotate'
   radians = arguments.number(radians, name)
   local cos, sin = math.cos(radians), math.sin(radians)
   if cos ~= cos then raise('%s: cannot turn by %s', name, radians) end
   local map = Matrix(cos, sin, 0, -sin, cos, 0)
   local how = Sampling(choose(mode or 'simple', MODES, 'mode', name), 0.5, 0)
   return pictures.process(name, C.TH_transformImage, x, map, how)
end)

local BLENDS = { simple = false, bilinear = true }
local DIAMETERS = {
   valid = math.min,
   full = function(height, width) return math.sqrt(height ^ 2 + width ^ 2) end,
}

local function unroller(name, logarithmic)
   return pictures.withResult(name, function(result, x, mode, extent)
      local height, width = pictures.size(x, name)
      local radius = choose(extent or 'valid', DIAMETERS, 'extent', name)(height, width) / 2
      local blends = choose(mode or 'simple', BLENDS, 'mode', name)
      local rows, columns = math.max(height, width), math.max(height, width)
      if result and result:nElement() > 0 then
         rows, columns = pictures.size(result, name)
      end
      return pictures.process(name, C.TH_polarImage, x, rows, columns, radius, logarithmic, blends)
   end)
end

---`image.polar([result,] x, [mode, extent])` unrolls an image about its centre: angles go down and
---distances across. The mode is 'simple' (the default) or 'bilinear'. The extent 'valid' (the
---default) is the disc inside the image, and 'full' the disc around it.
---@type fun(...): torch.Tensor
image.polar = unroller('image.polar', false)

---Like `image.polar`, with the logarithm of the distance.
---@type fun(...): torch.Tensor
image.logpolar = unroller('image.logpolar', true)
