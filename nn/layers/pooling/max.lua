---The maximum of each window in each plane. The field `indices` tells where in its plane each
---maximum of the last forward pass was.
local common = require 'nn.layers.pooling.common'
local passes = require 'nn.protocol.passes'
local spatial = require 'nn.layers.internal.spatial'
local window = require 'nn.layers.internal.window'

---Pools, and leaves in the module what an unpooling needs.
local function pool(module, dims, input)
   local how = window.settings(module, dims)
   how.ceilMode = module.ceil_mode
   local maxima, indices = spatial.maxPool(dims, input, window.setting(module, dims, 'k'), how)
   local last = input:dim()
   passes.note(module, 'iheight', input:size(last - 1))
   passes.note(module, 'iwidth', input:size(last))
   if dims == 3 then passes.note(module, 'itime', input:size(last - 2)) end
   common.keepIndices(module, maxima, indices)
   if passes.isFunctional() then passes.leave(module, 'indices', indices) end
   return maxima
end

---Max pooling of planes x height x width, or of a batch of those.
---```lua
---print(nn.SpatialMaxPooling(2, 2):forward(torch.range(1, 8):view(1, 2, 4))) --> {{{6, 8}}}
---```
---@class nn.SpatialMaxPooling: nn.Module
---@field indices torch.Tensor
local Spatial, parent = torch.class('nn.SpatialMaxPooling', 'nn.Module')

---@param kW integer the window's width
---@param kH integer and height
---@param dW? integer the step across, kW by default
---@param dH? integer and down, kH by default
---@param padW? integer how far windows may reach past the left and the right, 0 by default
---@param padH? integer and past the top and the bottom
function Spatial:__init(kW, kH, dW, dH, padW, padH)
   parent.__init(self)
   common.setSpatial(self, kW, kH, dW or kW, dH or kH, padW, padH)
   self.indices = torch.IntTensor()
end

Spatial.ceil, Spatial.floor = common.ceil, common.floor
Spatial.clearState, Spatial.__tostring__ = common.clearIndices, common.describe

function Spatial:compute(input) return pool(self, 2, input) end

---The same with gaps between the elements of a window.
---@class nn.SpatialDilatedMaxPooling: nn.SpatialMaxPooling
local SpatialDilated = torch.class('nn.SpatialDilatedMaxPooling', 'nn.SpatialMaxPooling')

---The arguments of nn.SpatialMaxPooling, then:
---@param dilationW? integer the distance across between a window's elements, 1 by default
---@param dilationH? integer and down
function SpatialDilated:__init(kW, kH, dW, dH, padW, padH, dilationW, dilationH)
   Spatial.__init(self, kW, kH, dW, dH, padW, padH)
   self.dilationW, self.dilationH = dilationW or 1, dilationH or 1
   window.checkFields(self, 1, 'dilationW', 'dilationH')
end

---Max pooling of planes x time x height x width, or of a batch of those.
---@class nn.VolumetricMaxPooling: nn.Module
---@field indices torch.Tensor
local Volumetric = torch.class('nn.VolumetricMaxPooling', 'nn.Module')

Volumetric.__version = 2 -- Torch7 resets `ceil_mode` in earlier ones

---The settings mean what those of nn.SpatialMaxPooling do.
function Volumetric:__init(kT, kW, kH, dT, dW, dH, padT, padW, padH)
   parent.__init(self)
   common.setVolumetric(self, kT, kW, kH, dT, dW, dH, padT, padW, padH)
   self.indices = torch.IntTensor()
end

Volumetric.ceil, Volumetric.floor = common.ceil, common.floor
Volumetric.clearState, Volumetric.__tostring__ = common.clearIndices, common.describe

function Volumetric:compute(input) return pool(self, 3, input) end

---The same with gaps between the elements of a window.
---@class nn.VolumetricDilatedMaxPooling: nn.VolumetricMaxPooling
local VolumetricDilated = torch.class('nn.VolumetricDilatedMaxPooling', 'nn.VolumetricMaxPooling')

---@param ... integer? the nine arguments of nn.VolumetricMaxPooling, then dilationT, dilationW and
---dilationH, which are 1 by default
function VolumetricDilated:__init(...)
   Volumetric.__init(self, ...)
   local dilationT, dilationW, dilationH = select(10, ...)
   self.dilationT, self.dilationW, self.dilationH = dilationT or 1, dilationW or 1, dilationH or 1
   window.checkFields(self, 1, 'dilationT', 'dilationW', 'dilationH')
end
