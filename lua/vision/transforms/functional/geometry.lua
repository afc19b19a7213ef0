local Encoded = require 'vision.internal.Encoded'
local TH = require 'torch.internal.TH'
local draw = require 'vision.internal.draw'
local ffi = require 'ffi'
local kinds = require 'vision.internal.kinds'
local options = require 'torch.internal.options'
local pictures = require 'image.internal.pictures'

local C, check, resolve = TH.C, options.check, options.resolve

---What the transforms do, with their parameters given and not drawn. Each takes an image of
---[channels x] height x width and leaves it as it is. Positions count from 1.
---@class vision.transforms.functional
local F = require('vision.internal.package').transforms.functional

---@alias vision.Interpolation 'nearest'|'bilinear'|'bicubic'|'lanczos'
---@alias vision.PaddingMode 'constant'|'edge'|'reflect'|'symmetric'

-- Resizing

---@class vision.ResizeOptions
---@field interpolation? vision.Interpolation 'bilinear' by default
---@field maxSize? integer the most that the longer side may be, if `size` is one number

local RESIZE = { interpolation = { kinds.interpolation, 'bilinear' }, maxSize = { kinds.side } }

local function scaledSides(height, width, size, maxSize)
   local short, long = size, math.floor(size * math.max(height, width) / math.min(height, width))
   if maxSize and long > maxSize then
      short, long = math.max(math.floor(maxSize * short / long), 1), maxSize
   end
   if width <= height then return long, short end
   return short, long
end

---Resizes an image of bytes as Pillow does, with antialiasing.
---```lua
---local x = torch.ByteTensor(3, 100, 200):zero()
---print(vision.transforms.functional.resize(x, 50):size()) --> {3, 50, 100}
---```
---@param x torch.Tensor
---@param size integer|integer[] {height, width}, or the length of the shorter side
---@param given? vision.ResizeOptions
---@return torch.Tensor
function F.resize(x, size, given)
   local how = resolve('resize', RESIZE, given)
   local oldHeight, oldWidth = pictures.size(kinds.bytes(x, 'resize'), 'resize')
   local height, width = kinds.both(check('resize', 'size', kinds.size, size))
   if type(size) == 'number' then
      height, width = scaledSides(oldHeight, oldWidth, size, how.maxSize)
   elseif how.maxSize then
      TH.raise('resize: maxSize goes with a size that is one number')
   end
   local interpolation = kinds.INTERPOLATIONS[how.interpolation]
   return pictures.apply('resize', C.TH_resizeBytes, x, height, width, interpolation)
end

-- Cropping and padding, of any type

local function checkArea(name, height, width)
   if height * width <= C.TH_MAX_PIXELS then return end
   TH.raise('%s: %dx%d is over the limit of %d pixels', name, height, width, C.TH_MAX_PIXELS)
end

---An image of one colour, of the type and the channels of `like`.
local function filled(name, like, height, width, fill)
   local _, _, channels = pictures.size(like, name)
   checkArea(name, height, width)
   if pictures.isBytes(like) then check(name, 'fill', kinds.level, fill) end
   local x = pictures.new(like, height, width)
   for c, value in ipairs(kinds.spread(name, 'fill', fill, channels)) do
      x:view(channels, -1)[c]:fill(value)
   end
   return x
end

---The region from (top, left), counting from 0, with `fill` wherever it leaves x.
local function window(name, x, top, left, height, width, fill)
   local fullHeight, fullWidth = kinds.measure(x, name)
   local firstRow, firstColumn = math.max(top, 0), math.max(left, 0)
   local rows = math.min(top + height, fullHeight) - firstRow
   local columns = math.min(left + width, fullWidth) - firstColumn
   if rows == height and columns == width then
      if Encoded.is(x) then return x:region(top, left, height, width) end
      return pictures.region(x, left, top, width, height)
   end
   x = Encoded.decoded(x)
   local result = filled(name, x, height, width, fill)
   if rows > 0 and columns > 0 then
      local inside = pictures.region(x, firstColumn, firstRow, columns, rows)
      pictures.region(result, firstColumn - left, firstRow - top, columns, rows):copy(inside)
   end
   return result
end

---A region of an image: a view if it lies inside, and otherwise a copy with 0 around x.
---@param x torch.Tensor
---@param top integer
---@param left integer
---@param height integer
---@param width integer
---@return torch.Tensor
function F.crop(x, top, left, height, width)
   top, left =
      check('crop', 'top', kinds.position, top), check('crop', 'left', kinds.position, left)
   check('crop', 'height', kinds.side, height)
   check('crop', 'width', kinds.side, width)
   return window('crop', x, top - 1, left - 1, height, width, 0)
end

local function centred(full, part)
   return part > full and -math.floor((part - full) / 2) or draw.round((full - part) / 2)
end

---The middle of an image. One that is too small is padded with 0.
---@param x torch.Tensor
---@param size integer|integer[] {height, width}, or the side of a square
---@return torch.Tensor
function F.centerCrop(x, size)
   local fullHeight, fullWidth = kinds.measure(x, 'centerCrop')
   local height, width = kinds.both(check('centerCrop', 'size', kinds.size, size))
   local top, left = centred(fullHeight, height), centred(fullWidth, width)
   return window('centerCrop', x, top, left, height, width, 0)
end

---`crop`, and then `resize`.
---@param x torch.Tensor
---@param top integer
---@param left integer
---@param height integer
---@param width integer
---@param size integer|integer[]
---@param given? vision.ResizeOptions
---@return torch.Tensor
function F.resizedCrop(x, top, left, height, width, size, given)
   return F.resize(F.crop(x, top, left, height, width), size, given)
end

---Which of n pixels each way of padding shows at position i. Both count from 0.
local SOURCES = {
   edge = function(i, n) return math.min(math.max(i, 0), n - 1) end,
   reflect = function(i, n) return n > 1 and math.min(i % (2 * n - 2), -i % (2 * n - 2)) or 0 end,
   symmetric = function(i, n) return math.min(i % (2 * n), (-1 - i) % (2 * n)) end,
}

local function extend(x, dim, before, after, source)
   local length, positions = x:size(dim), {}
   for i = -before, length + after - 1 do
      positions[before + i + 1] = source(i, length) + 1
   end
   return x:index(dim, torch.LongTensor(positions))
end

---@class vision.PadOptions
---@field fill? number|number[] the colour of constant padding, 0 by default
---@field paddingMode? vision.PaddingMode 'constant' by default

local PAD = { fill = { kinds.perChannel, 0 }, paddingMode = { kinds.paddingMode, 'constant' } }

---Adds a border.
---@param x torch.Tensor
---@param padding integer|integer[] for every side, {left and right, top and bottom}, or {left, top,
---right, bottom}
---@param given? vision.PadOptions
---@return torch.Tensor
function F.pad(x, padding, given)
   local how, height, width = resolve('pad', PAD, given), pictures.size(x, 'pad')
   local left, top = kinds.both(check('pad', 'padding', kinds.padding, padding))
   local sides = type(padding) == 'table' and padding or {}
   local right, bottom = sides[3] or left, sides[4] or top
   height, width = top + height + bottom, left + width + right
   checkArea('pad', height, width)
   local source = SOURCES[how.paddingMode]
   if not source then return window('pad', x, -top, -left, height, width, how.fill) end
   return extend(extend(x, x:dim(), left, right, source), x:dim() - 1, top, bottom, source)
end

-- Flips and affine maps

---Swaps left and right.
---@param x torch.Tensor
---@return torch.Tensor
function F.hflip(x)
   pictures.size(x, 'hflip')
   if x:type() == 'torch.ByteTensor' then return pictures.apply('hflip', C.TH_mirrorBytes, x) end
   return nn.functional.flip(x, { -1 })
end

---Swaps top and bottom.
---@param x torch.Tensor
---@return torch.Tensor
function F.vflip(x)
   pictures.size(x, 'vflip')
   return nn.functional.flip(x, { -2 })
end

---@class vision.AffineOptions
---@field interpolation? 'nearest'|'bilinear'|'bicubic' 'nearest' by default
---@field fill? integer|integer[] the colour of what was outside the image, 0 by default
---@field center? number[] the point that stays, as {across, down} from the top left corner; by
---default the middle

local PAIR = options.listOf(options.finite, 2)
local AFFINE = {
   interpolation = { kinds.sampling, 'nearest' },
   fill = { kinds.level, 0 },
   center = { PAIR },
}
local Matrix, Levels = ffi.typeof('double[6]'), ffi.typeof('uint8_t[?]')

---The map from the result back to the source: it undoes the move, the turn, the scale and the two
---shears, in that order.
local function inverseOf(angle, translate, scale, shear, center)
   local cos, sin = math.cos(math.rad(angle)) / scale, math.sin(math.rad(angle)) / scale
   local shearX, shearY = math.tan(math.rad(shear[1])), math.tan(math.rad(shear[2]))
   local squeeze = 1 + shearX * shearY
   local a, b = squeeze * cos - shearX * sin, squeeze * sin + shearX * cos
   local c, d = shearY * cos - sin, shearY * sin + cos
   local across, down = center[1] + translate[1], center[2] + translate[2]
   return Matrix(a, b, center[1] - a * across - b * down, c, d, center[2] - c * across - d * down)
end

local function affine(name, x, angle, translate, scale, shear, given)
   local how = resolve(name, AFFINE, given)
   local height, width, channels = pictures.size(kinds.bytes(x, name), name)
   local matrix = inverseOf(angle, translate, scale, shear, how.center or { width / 2, height / 2 })
   local fill = Levels(channels, kinds.spread(name, 'fill', how.fill, channels))
   local interpolation = kinds.INTERPOLATIONS[how.interpolation]
   return pictures.apply(name, C.TH_affineBytes, x, matrix, interpolation, fill)
end

local SHEAR = options.union(options.finite, PAIR)

---Shears, scales, turns and moves an image of bytes within its frame.
---@param x torch.Tensor
---@param angle number in degrees, clockwise
---@param translate number[] {across, down}, in pixels
---@param scale number
---@param shear number|number[] in degrees: across, or {across, down}
---@param given? vision.AffineOptions
---@return torch.Tensor
function F.affine(x, angle, translate, scale, shear, given)
   check('affine', 'angle', options.finite, angle)
   check('affine', 'translate', PAIR, translate)
   check('affine', 'scale', kinds.positive, scale)
   check('affine', 'shear', SHEAR, shear)
   shear = type(shear) == 'table' and shear or { shear, 0 }
   return affine('affine', x, angle, translate, scale, shear, given)
end

local NONE = { 0, 0 }

---Turns an image of bytes within its frame.
---@param x torch.Tensor
---@param angle number in degrees, anticlockwise
---@param given? vision.AffineOptions
---@return torch.Tensor
function F.rotate(x, angle, given)
   return affine(
      'rotate',
      x,
      -check('rotate', 'angle', options.finite, angle),
      NONE,
      1,
      NONE,
      given
   )
end
