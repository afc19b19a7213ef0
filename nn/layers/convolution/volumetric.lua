---Convolutions of planes x time x height x width, or of a batch of those. Their settings come in
---threes, for time, width and height, and mean what those of the 2D layers do.
local common = require 'nn.layers.convolution.common'
local window = require 'nn.layers.internal.window'

require 'nn.layers.linear.Linear'

---A 3D convolution.
---@class nn.VolumetricConvolution: nn.Module
---@field weight torch.Tensor nOutputPlane x nInputPlane x kT x kH x kW
---@field bias? torch.Tensor
local Volumetric, parent = torch.class('nn.VolumetricConvolution', 'nn.Module')

---The steps are 1 by default. padT is 0, and each later padding that of the axis before.
function Volumetric:__init(nInputPlane, nOutputPlane, kT, kW, kH, dT, dW, dH, padT, padW, padH)
   parent.__init(self)
   common.setVolumetric(self, nInputPlane, nOutputPlane, kT, kW, kH, dT, dW, dH)
   self.padT, self.padW, self.padH = padT or 0, padW or padT or 0, padH or padW or padT or 0
   window.checkFields(self, 0, 'padT', 'padW', 'padH')
   self:addParameter('weight', torch.Tensor(nOutputPlane, nInputPlane, kT, kH, kW))
   self:addParameter('bias', torch.Tensor(nOutputPlane))
   self:reset()
end

Volumetric.noBias, Volumetric.reset = nn.Linear.noBias, common.reset

function Volumetric:compute(input) return common.convolve(self, 3, input) end

function Volumetric:__tostring__()
   local geometry = window.describe(self, 3)
   return window.describeConvolution(self, geometry)
end

---A 3D convolution whose kernel has gaps between its elements.
---@class nn.VolumetricDilatedConvolution: nn.VolumetricConvolution
local Dilated = torch.class('nn.VolumetricDilatedConvolution', 'nn.VolumetricConvolution')

---@param ... integer? the eleven arguments of nn.VolumetricConvolution, then dilationT, dilationW
---and dilationH, which are 1 by default
function Dilated:__init(...)
   Volumetric.__init(self, ...)
   local dilationT, dilationW, dilationH = select(12, ...)
   self.dilationT, self.dilationW, self.dilationH = dilationT or 1, dilationW or 1, dilationH or 1
   window.checkFields(self, 1, 'dilationT', 'dilationW', 'dilationH')
end

---The transpose of a 3D convolution: see nn.SpatialFullConvolution.
---@class nn.VolumetricFullConvolution: nn.Module
---@field weight torch.Tensor nInputPlane x nOutputPlane x kT x kH x kW
---@field bias? torch.Tensor
local Full = torch.class('nn.VolumetricFullConvolution', 'nn.Module')

Full.inputKind = 'any'

---@param ... integer? padT, padW, padH, adjT, adjW and adjH, all 0 by default
function Full:__init(nInputPlane, nOutputPlane, kT, kW, kH, dT, dW, dH, ...)
   parent.__init(self)
   common.setVolumetric(self, nInputPlane, nOutputPlane, kT, kW, kH, dT, dW, dH)
   local padT, padW, padH, adjT, adjW, adjH = ...
   self.padT, self.padW, self.padH = padT or 0, padW or 0, padH or 0
   self.adjT, self.adjW, self.adjH = adjT or 0, adjW or 0, adjH or 0
   common.checkAdjustments(self, 'T', 'W', 'H')
   self:addParameter('weight', torch.Tensor(nInputPlane, nOutputPlane, kT, kH, kW))
   self:addParameter('bias', torch.Tensor(nOutputPlane))
   self:reset()
end

Full.noBias, Full.reset, Full.__tostring__ = nn.Linear.noBias, common.reset, Volumetric.__tostring__

function Full:compute(input) return common.convolveFully(self, 3, input) end
