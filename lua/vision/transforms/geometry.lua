---Transforms that move pixels.
local Encoded = require 'vision.internal.Encoded'
local TH = require 'torch.internal.TH'
local draw = require 'vision.internal.draw'
local kinds = require 'vision.internal.kinds'
local options = require 'torch.internal.options'
local steps = require 'vision.internal.steps'

local F = require('vision.internal.package').transforms.functional

---@return any class
local function define(name)
   return (torch.class('vision.transforms.' .. name, 'vision.transforms.Transform'))
end

local INTERPOLATION = { kinds.interpolation, 'bilinear' }
local PADDING_FILL, PADDING_MODE = { kinds.perChannel, 0 }, { kinds.paddingMode, 'constant' }
local SAMPLING, FILL = { kinds.sampling, 'nearest' }, { kinds.level, 0 }
local PAIR = options.listOf(options.finite, 2)

---Resizes an image of bytes, with antialiasing.
---@class vision.transforms.Resize: vision.transforms.Transform
local Resize = define('Resize')

---@param size integer|integer[] {height, width}, or the length of the shorter side
---@param given? vision.ResizeOptions
function Resize:__init(size, given)
   self:_take('size', kinds.size, size)
   self:_configure({ interpolation = INTERPOLATION, maxSize = { kinds.side } }, given)
end

function Resize:forward(x)
   return F.resize(x, self.size, { interpolation = self.interpolation, maxSize = self.maxSize })
end

---Cuts out the middle. An image that is too small is padded with 0.
---@class vision.transforms.CenterCrop: vision.transforms.Transform
local CenterCrop = define('CenterCrop')

---@param size integer|integer[] {height, width}, or the side of a square
function CenterCrop:__init(size) self:_take('size', kinds.size, size) end

function CenterCrop:forward(x) return F.centerCrop(x, self.size) end

---Adds a border.
---@class vision.transforms.Pad: vision.transforms.Transform
local Pad = define('Pad')

---@param padding integer|integer[] for every side, {left and right, top and bottom}, or {left, top,
---right, bottom}
---@param given? vision.PadOptions
function Pad:__init(padding, given)
   self:_take('padding', kinds.padding, padding)
   self:_configure({ fill = PADDING_FILL, paddingMode = PADDING_MODE }, given)
end

local function pad(transform, x, padding)
   local how = { fill = transform.fill, paddingMode = transform.paddingMode }
   return F.pad(Encoded.decoded(x), padding, how)
end

function Pad:forward(x) return pad(self, x, self.padding) end

---@class vision.RandomCropOptions: vision.PadOptions
---@field padding? integer|integer[] a border to add first, as for `Pad`
---@field padIfNeeded? boolean pad an image that is too small, which is otherwise an error

---Cuts out a region of a fixed size, at a random place.
---@class vision.transforms.RandomCrop: vision.transforms.Transform
local RandomCrop = define('RandomCrop')

---@param size integer|integer[] {height, width}, or the side of a square
---@param given? vision.RandomCropOptions
function RandomCrop:__init(size, given)
   self:_take('size', kinds.size, size)
   self:_configure({
      padding = { kinds.padding },
      padIfNeeded = { options.flag, false },
      fill = PADDING_FILL,
      paddingMode = PADDING_MODE,
   }, given)
end

function RandomCrop:forward(x)
   if self.padding then x = pad(self, x, self.padding) end
   local height, width = kinds.both(self.size)
   local fullHeight, fullWidth = kinds.measure(x, 'RandomCrop')
   local rows, columns = math.max(height - fullHeight, 0), math.max(width - fullWidth, 0)
   if rows + columns > 0 then
      if not self.padIfNeeded then
         local text = 'RandomCrop: cannot cut %dx%d out of %dx%d without padIfNeeded'
         TH.raise(text, height, width, fullHeight, fullWidth)
      end
      x = pad(self, x, { columns, rows })
   end
   local top, left = draw.corner(fullHeight + 2 * rows, fullWidth + 2 * columns, height, width)
   return F.crop(x, top, left, height, width)
end

---@class vision.RandomResizedCropOptions
---@field scale? number[] the range of the region's share of the area, {0.08, 1} by default
---@field ratio? number[] the range of its width over its height, {3/4, 4/3} by default
---@field interpolation? vision.Interpolation 'bilinear' by default

---Cuts out a region of a random size and shape, and resizes it. As the first transform of an
---`ImageFolder`, like the other crops, it has only that region of a JPEG decoded.
---@class vision.transforms.RandomResizedCrop: vision.transforms.Transform
local RandomResizedCrop = define('RandomResizedCrop')

---@param size integer|integer[] {height, width}, or the side of a square
---@param given? vision.RandomResizedCropOptions
function RandomResizedCrop:__init(size, given)
   self:_take('size', kinds.size, size)
   self:_configure({
      scale = { kinds.range(options.amount), { 0.08, 1 } },
      ratio = { kinds.range(kinds.positive), { 3 / 4, 4 / 3 } },
      interpolation = INTERPOLATION,
   }, given)
end

---Draws a region, as for cutting the same one out of an image and its mask. If ten tries give none
---that fits, it is the largest in the middle that has an allowed shape.
---@param fullHeight integer
---@param fullWidth integer
---@return integer top
---@return integer left
---@return integer height
---@return integer width
function RandomResizedCrop:getParams(fullHeight, fullWidth)
   local area, ratio = fullHeight * fullWidth, self.ratio
   local width, height = draw.sides(area, self.scale, ratio, fullWidth, fullHeight)
   if width and height then
      local top, left = draw.corner(fullHeight, fullWidth, height, width)
      return top, left, height, width
   end
   height = math.min(math.max(draw.round(fullWidth / ratio[1]), 1), fullHeight)
   width = math.min(math.max(draw.round(fullHeight * ratio[2]), 1), fullWidth)
   local top, left = math.floor((fullHeight - height) / 2), math.floor((fullWidth - width) / 2)
   return top + 1, left + 1, height, width
end

function RandomResizedCrop:forward(x)
   local top, left, height, width = self:getParams(kinds.measure(x, 'RandomResizedCrop'))
   local size, how = { kinds.both(self.size) }, { interpolation = self.interpolation }
   return F.resizedCrop(x, top, left, height, width, size, how)
end

for _, crop in ipairs { CenterCrop, RandomCrop, RandomResizedCrop } do
   steps.takesEncoded[crop.forward] = true
end

local COIN = { p = { kinds.chance, 0.5 } }

---Swaps left and right, by chance.
---@class vision.transforms.RandomHorizontalFlip: vision.transforms.Transform
local RandomHorizontalFlip = define('RandomHorizontalFlip')

---@param given? { p?: number } the chance, 0.5 by default
function RandomHorizontalFlip:__init(given) self:_configure(COIN, given) end

function RandomHorizontalFlip:forward(x) return draw.happens(self.p) and F.hflip(x) or x end

---Swaps top and bottom, by chance.
---@class vision.transforms.RandomVerticalFlip: vision.transforms.Transform
local RandomVerticalFlip = define('RandomVerticalFlip')

---@param given? { p?: number } the chance, 0.5 by default
function RandomVerticalFlip:__init(given) self:_configure(COIN, given) end

function RandomVerticalFlip:forward(x) return draw.happens(self.p) and F.vflip(x) or x end

local ANGLES = options.union(options.amount, kinds.range(options.finite))

local function drawAngle(angles)
   return draw.within(type(angles) == 'table' and angles or { -angles, angles })
end

local function sampling(transform)
   return {
      interpolation = transform.interpolation,
      fill = transform.fill,
      center = transform.center,
   }
end

---Turns an image of bytes anticlockwise, by a random angle.
---@class vision.transforms.RandomRotation: vision.transforms.Transform
local RandomRotation = define('RandomRotation')

---@param degrees number|number[] the most in either direction, or {low, high}
---@param given? vision.AffineOptions
function RandomRotation:__init(degrees, given)
   self:_take('degrees', ANGLES, degrees)
   self:_configure({ interpolation = SAMPLING, fill = FILL, center = { PAIR } }, given)
end

function RandomRotation:forward(x) return F.rotate(x, drawAngle(self.degrees), sampling(self)) end

---@class vision.RandomAffineOptions: vision.AffineOptions
---@field translate? number[] the longest moves {across, down}, as shares of the sides
---@field scale? number[] the range of the scale
---@field shear? number|number[] in degrees, across: the most in either direction, or {low, high}

---Shears, scales, turns and moves an image of bytes by random amounts.
---@class vision.transforms.RandomAffine: vision.transforms.Transform
local RandomAffine = define('RandomAffine')

---@param degrees number|number[] the most in either direction, or {low, high}
---@param given? vision.RandomAffineOptions
function RandomAffine:__init(degrees, given)
   self:_take('degrees', ANGLES, degrees)
   self:_configure({
      translate = { options.listOf(kinds.chance, 2), { 0, 0 } },
      scale = { kinds.range(kinds.positive), { 1, 1 } },
      shear = { ANGLES, 0 },
      interpolation = SAMPLING,
      fill = FILL,
      center = { PAIR },
   }, given)
end

function RandomAffine:forward(x)
   local height, width = kinds.measure(x, 'RandomAffine')
   local move = {}
   for i, side in ipairs { width, height } do
      move[i] = draw.round(self.translate[i] * side * torch.uniform(-1, 1))
   end
   local angle, scale, shear =
      drawAngle(self.degrees), draw.within(self.scale), drawAngle(self.shear)
   return F.affine(x, angle, move, scale, shear, sampling(self))
end
