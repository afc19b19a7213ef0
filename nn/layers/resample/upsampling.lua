---Layers that enlarge each plane. Linear interpolation keeps the values at the corners.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local resample = require 'nn.layers.internal.resample'
local window = require 'nn.layers.internal.window'

local SIZE_FIELDS = { 'odepth', 'oheight', 'owidth' }
local MODES = { nearest = 'nearest', linear = 'linear', bilinear = 'linear', trilinear = 'linear' }

local function setScale(module, scale)
   module.scale_factor = scale
   window.checkFields(module, 1, 'scale_factor')
   if scale % 1 ~= 0 then
      TH.raise('%s: scale_factor must be a whole number, not %s', torch.type(module), scale)
   end
end

local function setScaleOrSize(module, size)
   if type(size) ~= 'table' then return setScale(module, size) end
   module.odepth, module.oheight, module.owidth = size.odepth, size.oheight, size.owidth
   window.checkFields(module, 1, 'oheight', 'owidth')
end

local function upsample(module, dims, input, mode)
   local sizes, scale = {}, module.scale_factor
   for d = 1, dims do
      local field = SIZE_FIELDS[#SIZE_FIELDS - dims + d]
      if not scale then window.checkFields(module, 1, field) end
      sizes[d] = scale and scale * input:size(input:dim() - dims + d) or module[field]
   end
   return resample.interpolate(input, sizes, mode, true)
end

local function describe(module)
   local size = module.scale_factor or ('%d, %d'):format(module.oheight, module.owidth)
   return ('%s(%s)'):format(torch.type(module), size)
end

---Repeats each pixel.
---@class nn.SpatialUpSamplingNearest: nn.Module
local Nearest, parent = torch.class('nn.SpatialUpSamplingNearest', 'nn.Module')

---@param scale integer
function Nearest:__init(scale)
   parent.__init(self)
   setScale(self, scale)
end

function Nearest:compute(input)
   window.checkInput(self, input, 3)
   return upsample(self, 2, input, 'nearest')
end

Nearest.__tostring__ = describe

---Interpolates linearly across and down.
---@class nn.SpatialUpSamplingBilinear: nn.Module
local Bilinear = torch.class('nn.SpatialUpSamplingBilinear', 'nn.Module')

Bilinear.takesTables = 'size'

---@param size integer|{ oheight: integer, owidth: integer } a factor, or the output's size
function Bilinear:__init(size)
   parent.__init(self)
   setScaleOrSize(self, size)
end

function Bilinear:compute(input)
   window.checkInput(self, input, 3)
   return upsample(self, 2, input, 'linear')
end

Bilinear.__tostring__ = describe

---Enlarges a batch of images or of volumes.
---@class nn.UpSampling: nn.Module
local UpSampling = torch.class('nn.UpSampling', 'nn.Module')

UpSampling.takesTables = 'size'

---@param size integer|{ odepth?: integer, oheight: integer, owidth: integer } a factor, or the
---output's size
---@param mode? 'nearest'|'linear'|'bilinear'|'trilinear' the first by default; the others are one
function UpSampling:__init(size, mode)
   parent.__init(self)
   setScaleOrSize(self, size)
   self.mode = MODES[tostring(mode or 'nearest'):lower()]
   if not self.mode then
      TH.raise("nn.UpSampling: the mode is 'nearest' or 'linear', not %s", arguments.describe(mode))
   end
end

function UpSampling:compute(input)
   window.checkInput(self, input, 4)
   return upsample(self, input:dim() - 2, input, self.mode)
end

function UpSampling:__tostring__()
   local size = self.scale_factor and ('%dx'):format(self.scale_factor)
      or ('%s%dx%d'):format(self.odepth and self.odepth .. 'x' or '', self.oheight, self.owidth)
   return ('%s(%s, %s)'):format(torch.type(self), size, self.mode)
end
