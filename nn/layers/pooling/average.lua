---The mean of each window in each plane.
local common = require 'nn.layers.pooling.common'
local ops = require 'nn.internal.ops'
local spatial = require 'nn.layers.internal.spatial'
local window = require 'nn.layers.internal.window'

local function pool(module, dims, input)
   local how = window.settings(module, dims)
   how.ceilMode, how.countIncludePad = module.ceil_mode, module.count_include_pad
   return spatial.averagePool(dims, input, window.setting(module, dims, 'k'), how)
end

---Average pooling of planes x height x width, or of a batch of those.
---@class nn.SpatialAveragePooling: nn.Module
---@field divide? boolean without it the result is the sum, as it was in the oldest files
local Spatial, parent = torch.class('nn.SpatialAveragePooling', 'nn.Module')

---@param kW integer the window's width
---@param kH integer and height
---@param dW? integer the step across, 1 by default
---@param dH? integer and down
---@param padW? integer the zeros added left and right, none by default
---@param padH? integer and above and below, none by default
function Spatial:__init(kW, kH, dW, dH, padW, padH)
   parent.__init(self)
   common.setSpatial(self, kW, kH, dW or 1, dH or 1, padW, padH)
   self.count_include_pad, self.divide = true, true
end

Spatial.ceil, Spatial.floor, Spatial.__tostring__ = common.ceil, common.floor, common.describe

---Counts the padding among the elements of a window, as by default.
---@return nn.Module self
function Spatial:setCountIncludePad()
   self.count_include_pad = true
   return self
end

---Counts only the input's own elements.
---@return nn.Module self
function Spatial:setCountExcludePad()
   self.count_include_pad = false
   return self
end

function Spatial:compute(input)
   local means = pool(self, 2, input)
   return self.divide and means or ops.mulScalar(means, self.kW * self.kH)
end

---Average pooling of planes x time x height x width, or of a batch of those.
---@class nn.VolumetricAveragePooling: nn.Module
local Volumetric = torch.class('nn.VolumetricAveragePooling', 'nn.Module')

---The steps are by default the window's sizes, and the paddings 0.
function Volumetric:__init(kT, kW, kH, dT, dW, dH, padT, padW, padH)
   parent.__init(self)
   common.setVolumetric(self, kT, kW, kH, dT, dW, dH, padT, padW, padH)
   self.count_include_pad = true
end

Volumetric.ceil, Volumetric.floor = common.ceil, common.floor
Volumetric.setCountIncludePad = Spatial.setCountIncludePad
Volumetric.setCountExcludePad = Spatial.setCountExcludePad
Volumetric.__tostring__ = common.describe

function Volumetric:compute(input) return pool(self, 3, input) end
