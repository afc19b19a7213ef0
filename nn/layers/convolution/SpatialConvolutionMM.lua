local common = require 'nn.layers.convolution.common'

require 'nn.layers.convolution.SpatialConvolution'
require 'nn.layers.linear.Linear'

---nn.SpatialConvolution with its weight kept as a matrix.
---@class nn.SpatialConvolutionMM: nn.Module
---@field weight torch.Tensor nOutputPlane x (nInputPlane * kH * kW)
---@field bias? torch.Tensor
local MM, parent = torch.class('nn.SpatialConvolutionMM', 'nn.Module')

---@param ... integer? as for nn.SpatialConvolution
function MM:__init(...)
   parent.__init(self)
   common.setSpatial(self, ...)
   self:addParameter(
      'weight',
      torch.Tensor(self.nOutputPlane, self.nInputPlane * self.kH * self.kW)
   )
   self:addParameter('bias', torch.Tensor(self.nOutputPlane))
   self:reset()
end

MM.noBias, MM.reset = nn.Linear.noBias, common.reset
MM.compute, MM.__tostring__ = nn.SpatialConvolution.compute, nn.SpatialConvolution.__tostring__
