---Layers that trade channels for resolution, in images or in batches of them.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local ops = require 'nn.internal.ops'

local function factor(module, value)
   local number = arguments.number(value, module.__typename)
   if number < 1 or number % 1 ~= 0 then
      TH.raise('%s: a factor must be a positive integer, not %g', module.__typename, number)
   end
   return number
end

---Spreads each h * w channels over blocks of h by w pixels: C h w x H x W becomes C x H h x W w.
---@class nn.PixelShuffle: nn.Module
local PixelShuffle, parent = torch.class('nn.PixelShuffle', 'nn.Module')

---@param h integer
---@param w? integer `h` by default
function PixelShuffle:__init(h, w)
   parent.__init(self)
   self.upscaleFactor, self.widthFactor = factor(self, h), w and factor(self, w)
   self.upscaleFactorSquared = h * (w or h)
end

function PixelShuffle:compute(input)
   return ops.pixelShuffle(input, self.upscaleFactor, self.widthFactor or self.upscaleFactor)
end

---The inverse of `nn.PixelShuffle`.
---@class nn.PixelUnshuffle: nn.Module
local PixelUnshuffle = torch.class('nn.PixelUnshuffle', 'nn.Module')

---@param h integer
---@param w? integer `h` by default
function PixelUnshuffle:__init(h, w)
   parent.__init(self)
   self.heightFactor, self.widthFactor = factor(self, h), factor(self, w or h)
end

function PixelUnshuffle:compute(input)
   return ops.pixelUnshuffle(input, self.heightFactor, self.widthFactor)
end
