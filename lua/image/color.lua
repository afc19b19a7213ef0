---Colour spaces and colour maps.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local pictures = require 'image.internal.pictures'

---Each conversion is `f([result,] x)`, and ignores alpha. Hue runs from 0 to white. YUV and Lab
---have negative values, so they need floats.
---@class image
---@field rgb2y fun(...): torch.Tensor brightness, as one channel
---@field rgb2yuv fun(...): torch.Tensor
---@field yuv2rgb fun(...): torch.Tensor
---@field rgb2hsl fun(...): torch.Tensor
---@field hsl2rgb fun(...): torch.Tensor
---@field rgb2hsv fun(...): torch.Tensor
---@field hsv2rgb fun(...): torch.Tensor
---@field rgb2lab fun(...): torch.Tensor
---@field lab2rgb fun(...): torch.Tensor
---@field rgb2nrgb fun(...): torch.Tensor each channel's share of their sum
local image = require 'image.internal.package'

local CONVERSIONS = 'rgb2y rgb2yuv yuv2rgb rgb2hsl hsl2rgb rgb2hsv hsv2rgb rgb2lab lab2rgb rgb2nrgb'

for conversion in CONVERSIONS:gmatch('%S+') do
   local name = 'image.' .. conversion
   image[conversion] = pictures.withResult(
      name,
      function(_, x) return pictures.process(name, TH.C.TH_convertColors, x, conversion) end
   )
end

---1, 2, ..., count
local function levelsUpTo(count, name)
   count = arguments.integer(count, name)
   if count < 1 then TH.raise('%s: cannot make %d colours', name, count) end
   return torch.DoubleTensor():range(1, count)
end

---Colours that are easy to tell from their neighbours, going round the wheel of hues.
---@param count integer
---@return torch.Tensor colours count x 3
function image.colormap(count)
   local steps = levelsUpTo(count, 'image.colormap') - 1
   local hsl = torch.DoubleTensor(3, 1, steps:size(1))
   hsl[1]:copy(steps * (39 / 360))
   hsl[2]:copy((steps / 9):fmod(0.7) + 0.3)
   hsl[3]:fill(0.5)
   return torch.Tensor(steps:size(1), 3):copy(image.hsl2rgb(hsl):select(2, 1):t())
end

---The colours of levels from 1 to `top`, along a new first dimension. Each channel is a trapezium.
---@param levels torch.Tensor
---@param top number
local function jet(levels, top)
   local colours = torch.DoubleTensor(3, unpack(levels:size():totable()))
   for channel = 1, 3 do
      colours[channel]:copy(levels):mul(4 / top):add(channel - 4):abs():neg():add(1.5)
   end
   return colours:clamp(0, 1)
end

---Colours from blue through green to red.
---@param count integer
---@return torch.Tensor colours count x 3
function image.jetColormap(count)
   local levels = levelsUpTo(count, 'image.jetColormap')
   return torch.Tensor(levels:size(1), 3):copy(jet(levels, levels:size(1)):t())
end

---`image.y2jet([result,] levels)` paints a grey image, or one row, of levels from 1 to L in the
---colours of `image.jetColormap(L)`.
---@type fun(...): torch.Tensor
image.y2jet = pictures.withResult('image.y2jet', function(_, x)
   local name = 'image.y2jet'
   if pictures.untracked(x, name):dim() == 1 then x = x:reshape(1, x:size(1)) end
   local height, width, channels = pictures.size(x, name)
   if channels ~= 1 then TH.raise('%s: expected one channel, got %s', name, pictures.shape(x)) end
   if x:min() < 1 then TH.raise('%s: levels start at 1, not %s', name, x:min()) end
   local levels = torch.DoubleTensor(height, width):copy(x):floor()
   local colours = jet(levels, x:max())
   return (pictures.isBytes(x) and colours:mul(255):round() or colours):typeAs(x)
end)
