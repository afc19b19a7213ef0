---Transforms that change the values of pixels.
local draw = require 'vision.internal.draw'
local kinds = require 'vision.internal.kinds'
local options = require 'torch.internal.options'
local pictures = require 'image.internal.pictures'

local F = require('vision.internal.package').transforms.functional

---@return any class
local function define(name)
   return (torch.class('vision.transforms.' .. name, 'vision.transforms.Transform'))
end

---Turns bytes into floats from 0 to 1.
---@class vision.transforms.ToTensor: vision.transforms.Transform
local ToTensor = define('ToTensor')

function ToTensor:forward(x) return F.toTensor(x) end

---Gives (x - mean) / std in each channel, of an image or a batch. Bytes count as shares of 255, so
---a `ToTensor` before it can be left out.
---@class vision.transforms.Normalize: vision.transforms.Transform
local Normalize = define('Normalize')

---@param mean number|number[]
---@param std number|number[]
function Normalize:__init(mean, std)
   self:_take('mean', kinds.perChannel, mean)
   self:_take('std', kinds.oneOrList(kinds.positive), std)
end

function Normalize:forward(x) return F.normalize(x, self.mean, self.std) end

---Turns an image of bytes grey.
---@class vision.transforms.Grayscale: vision.transforms.Transform
local Grayscale = define('Grayscale')

---@param given? { numOutputChannels?: integer } 1, the default, or 3
function Grayscale:__init(given)
   self:_configure({ numOutputChannels = { kinds.oneOf(1, 3), 1 } }, given)
end

function Grayscale:forward(x)
   return F.rgbToGrayscale(x, { numOutputChannels = self.numOutputChannels })
end

---Turns an image of bytes grey, by chance, and keeps its number of channels.
---@class vision.transforms.RandomGrayscale: vision.transforms.Transform
local RandomGrayscale = define('RandomGrayscale')

---@param given? { p?: number } the chance, 0.1 by default
function RandomGrayscale:__init(given) self:_configure({ p = { kinds.chance, 0.1 } }, given) end

function RandomGrayscale:forward(x)
   local _, _, channels = pictures.size(x, 'RandomGrayscale')
   return draw.happens(self.p) and F.rgbToGrayscale(x, { numOutputChannels = channels }) or x
end

---Each is the most by which the factor differs from 1, or {low, high} for the factor.
---@class vision.ColorJitterOptions
---@field brightness? number|number[]
---@field contrast? number|number[]
---@field saturation? number|number[]
---@field hue? number|number[] the most of the colour wheel either way, up to 0.5, or {low, high}

---Changes the colours of an image of bytes by random amounts, in a random order.
---@class vision.transforms.ColorJitter: vision.transforms.Transform
local ColorJitter = define('ColorJitter')

local FACTORS = { options.union(options.amount, kinds.range(options.amount)), 0 }
local TURNS = { options.union(kinds.between(0, 0.5), kinds.range(kinds.between(-0.5, 0.5))), 0 }
local JITTERS = {
   { key = 'brightness', adjust = F.adjustBrightness, neutral = 1, least = 0 },
   { key = 'contrast', adjust = F.adjustContrast, neutral = 1, least = 0 },
   { key = 'saturation', adjust = F.adjustSaturation, neutral = 1, least = 0 },
   { key = 'hue', adjust = F.adjustHue, neutral = 0, least = -0.5 },
}

---@param given? vision.ColorJitterOptions
function ColorJitter:__init(given)
   local known = { brightness = FACTORS, contrast = FACTORS, saturation = FACTORS, hue = TURNS }
   self:_configure(known, given)
end

function ColorJitter:forward(x)
   for _, i in ipairs(torch.randperm(#JITTERS):totable()) do
      local jitter = JITTERS[i]
      local range = self[jitter.key]
      if range ~= 0 then
         if type(range) == 'number' then
            range = { math.max(jitter.neutral - range, jitter.least), jitter.neutral + range }
         end
         x = jitter.adjust(x, draw.within(range))
      end
   end
   return x
end

---@class vision.RandomErasingOptions
---@field p? number the chance, 0.5 by default
---@field scale? number[] the range of the box's share of the area, {0.02, 0.33} by default
---@field ratio? number[] the range of its height over its width, {0.3, 3.3} by default
---@field value? number|number[]|'random' a colour, 0 by default, or standard normal noise
---@field inplace? boolean change the image itself, and not a copy

---Blots out a random box, by chance (Zhong and others, 2020). It belongs after `Normalize`.
---@class vision.transforms.RandomErasing: vision.transforms.Transform
local RandomErasing = define('RandomErasing')

---@param given? vision.RandomErasingOptions
function RandomErasing:__init(given)
   self:_configure({
      p = { kinds.chance, 0.5 },
      scale = { kinds.range(kinds.chance), { 0.02, 0.33 } },
      ratio = { kinds.range(kinds.positive), { 0.3, 3.3 } },
      value = { options.union(kinds.perChannel, kinds.oneOf('random')), 0 },
      inplace = { options.flag, false },
   }, given)
end

function RandomErasing:forward(x)
   local fullHeight, fullWidth, channels = pictures.size(x, 'RandomErasing')
   if pictures.isBytes(x) then
      options.check('RandomErasing', 'for bytes, value', kinds.level, self.value)
   end
   if not draw.happens(self.p) then return x end
   local area = fullHeight * fullWidth
   local height, width = draw.sides(area, self.scale, self.ratio, fullHeight - 1, fullWidth - 1)
   if not (height and width) then return x end
   local top, left = draw.corner(fullHeight, fullWidth, height, width)
   if not self.inplace then x = x:clone() end
   local box = F.crop(x, top, left, height, width)
   if self.value == 'random' then
      box:normal()
   else
      for c, value in ipairs(kinds.spread('RandomErasing', 'value', self.value, channels)) do
         (box:dim() == 3 and box[c] or box):fill(value)
      end
   end
   return x
end
