local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'
local kinds = require 'vision.internal.kinds'
local options = require 'torch.internal.options'
local pictures = require 'image.internal.pictures'

local C, check = TH.C, options.check

---@class vision.transforms.functional
local F = require('vision.internal.package').transforms.functional

local function onBytes(name, op, x, ...)
   kinds.bytes(x, name)
   return pictures.apply(name, op, x, ...)
end

-- Colour, of grey or RGB bytes

local BRIGHTNESS, CONTRAST = C.TH_BRIGHTNESS, C.TH_CONTRAST
local SATURATION, SHARPNESS = C.TH_SATURATION, C.TH_SHARPNESS

local function enhance(name, quality, x, factor)
   return onBytes(name, C.TH_enhance, x, quality, check(name, 'the factor', options.amount, factor))
end

---Scales the levels of an image of bytes.
---@param x torch.Tensor
---@param factor number 0 gives black, and 1 the image as it is
---@return torch.Tensor
function F.adjustBrightness(x, factor) return enhance('adjustBrightness', BRIGHTNESS, x, factor) end

---Scales the distance of each level from the mean grey.
---@param x torch.Tensor
---@param factor number 0 gives that grey, and 1 the image as it is
---@return torch.Tensor
function F.adjustContrast(x, factor) return enhance('adjustContrast', CONTRAST, x, factor) end

---Scales the distance of each pixel from its own grey.
---@param x torch.Tensor
---@param factor number 0 gives a grey image, and 1 the image as it is
---@return torch.Tensor
function F.adjustSaturation(x, factor) return enhance('adjustSaturation', SATURATION, x, factor) end

---Scales the distance of each pixel from a blurred image's.
---@param x torch.Tensor
---@param factor number 0 gives the blurred image, and 1 the image as it is
---@return torch.Tensor
function F.adjustSharpness(x, factor) return enhance('adjustSharpness', SHARPNESS, x, factor) end

local TURN = kinds.between(-0.5, 0.5)

---Moves every hue round the colour wheel.
---@param x torch.Tensor
---@param turn number the fraction of the wheel, from -0.5 to 0.5
---@return torch.Tensor
function F.adjustHue(x, turn)
   return onBytes('adjustHue', C.TH_turnHue, x, check('adjustHue', 'the turn', TURN, turn))
end

local GRAYSCALE = { numOutputChannels = { kinds.oneOf(1, 3), 1 } }

---The image in grey.
---@param x torch.Tensor
---@param given? { numOutputChannels?: integer } 1, the default, or 3
---@return torch.Tensor
function F.rgbToGrayscale(x, given)
   local channels = options.resolve('rgbToGrayscale', GRAYSCALE, given).numOutputChannels
   local grey = onBytes('rgbToGrayscale', C.TH_luma, x)
   return channels == 3 and grey:repeatTensor(3, 1, 1) or grey
end

-- Levels, of bytes with any number of channels

---Stretches each channel so that its darkest level is black and its lightest white.
---@param x torch.Tensor
---@return torch.Tensor
function F.autocontrast(x) return onBytes('autocontrast', C.TH_autocontrast, x) end

---Spreads the levels of each channel so that its histogram is as flat as it can be.
---@param x torch.Tensor
---@return torch.Tensor
function F.equalize(x) return onBytes('equalize', C.TH_equalize, x) end

local Table = ffi.typeof('uint8_t[256]')

---@param rule fun(level: integer, a: any, b: any): number
local function mapLevels(name, x, rule, a, b)
   local levels = Table()
   for level = 0, 255 do
      levels[level] = math.min(rule(level, a, b), 255)
   end
   return onBytes(name, C.TH_mapLevels, x, levels)
end

local function invertedFrom(level, threshold) return level < threshold and level or 255 - level end
local function raised(level, amount) return level < 128 and level + amount or level end
local function roundedDown(level, step) return level - level % step end
local function curved(level, gamma, gain) return (256 - 1e-3) * gain * (level / 255) ^ gamma end

---The negative.
---@param x torch.Tensor
---@return torch.Tensor
function F.invert(x) return mapLevels('invert', x, invertedFrom, 0) end

---Inverts the levels from a threshold up.
---@param x torch.Tensor
---@param threshold number
---@return torch.Tensor
function F.solarize(x, threshold)
   check('solarize', 'the threshold', options.finite, threshold)
   return mapLevels('solarize', x, invertedFrom, threshold)
end

---Lightens the levels below 128, as timm's RandAugment does.
---@param x torch.Tensor
---@param amount number
---@return torch.Tensor
function F.solarizeAdd(x, amount)
   check('solarizeAdd', 'the amount', options.amount, amount)
   return mapLevels('solarizeAdd', x, raised, amount)
end

local BITS = kinds.wholeBetween(0, 8)

---Keeps only the highest bits of each level.
---@param x torch.Tensor
---@param bits integer
---@return torch.Tensor
function F.posterize(x, bits)
   return mapLevels('posterize', x, roundedDown, 2 ^ (8 - check('posterize', 'bits', BITS, bits)))
end

local GAMMA = { gain = { options.amount, 1 } }

---Raises the levels, as shares of white, to a power.
---@param x torch.Tensor
---@param gamma number above 1 it darkens
---@param given? { gain?: number } multiplies the result
---@return torch.Tensor
function F.adjustGamma(x, gamma, given)
   check('adjustGamma', 'gamma', options.amount, gamma)
   local gain = options.resolve('adjustGamma', GAMMA, given).gain
   return mapLevels('adjustGamma', x, curved, gamma, gain)
end

-- From bytes to floats

local Floats = ffi.typeof('float[?]')
local DEVIATION = kinds.oneOrList(kinds.positive)

local function normalize(name, x, mean, std)
   local dim = arguments.tensor(x, name):dim()
   if dim < 2 then
      TH.raise('%s: expected a picture or a batch of them, got %s', name, pictures.shape(x))
   end
   local channels = dim > 2 and x:size(dim - 2) or 1
   mean, std = kinds.spread(name, 'mean', mean, channels), kinds.spread(name, 'std', std, channels)
   if dim <= 3 and x:type() == 'torch.ByteTensor' then
      return onBytes(name, C.TH_normalizeBytes, x, Floats(channels, mean), Floats(channels, std))
   end
   if pictures.isBytes(x) then x = x:float():div(255) end
   if not handles.isFloating(x) then
      TH.raise('%s: takes bytes or floating-point numbers, not a %s', name, x:type())
   end
   local shape = torch.LongStorage(dim > 2 and { channels, 1, 1 } or { 1 })
   local wide = handles.widened(x)
   local centred = nn.functional.sub(wide, wide.new(mean):view(shape))
   return nn.functional.div(centred, wide.new(std):view(shape)):typeAs(x)
end

---Bytes as floats from 0 to 1. A floating tensor keeps its values.
---@param x torch.Tensor an image or a batch
---@return torch.Tensor floats
function F.toTensor(x) return normalize('toTensor', x, 0, 1):float() end

---(x - mean) / std in each channel. Bytes count as shares of 255 and give floats, which saves a
---`toTensor`.
---```lua
---local x = torch.ByteTensor { { { 0, 255 } } }
---print(vision.transforms.functional.normalize(x, 0.5, 0.5)) --> {{{-1, 1}}}
---```
---@param x torch.Tensor an image or a batch
---@param mean number|number[]
---@param std number|number[]
---@return torch.Tensor
function F.normalize(x, mean, std)
   mean = check('normalize', 'mean', kinds.perChannel, mean)
   return normalize('normalize', x, mean, check('normalize', 'std', DEVIATION, std))
end
