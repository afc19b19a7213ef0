local common = require 'nn.layers.convolution.common'

require 'nn.layers.convolution.SpatialConvolution'
require 'nn.layers.linear.Linear'

---The transpose of a 2D convolution, which upsamples: a width w becomes (w - 1) * dW - 2 * padW +
---kW + adjW. Given a pair of tensors, it convolves the first and takes the adjustments from the
---size of the second.
---@class nn.SpatialFullConvolution: nn.Module
---@field weight torch.Tensor nInputPlane x nOutputPlane x kH x kW
---@field bias? torch.Tensor
local Full, parent = torch.class('nn.SpatialFullConvolution', 'nn.Module')

Full.inputKind = 'any'

---@param nInputPlane integer
---@param nOutputPlane integer
---@param kW integer the kernel's width
---@param kH integer and height
---@param dW? integer the step across the output, 1 by default
---@param dH? integer and down
---@param padW? integer the columns dropped left and right, none by default
---@param padH? integer and the rows above and below, none by default
---@param adjW? integer the columns added on the right, fewer than dW and none by default
---@param adjH? integer and the rows below
function Full:__init(nInputPlane, nOutputPlane, kW, kH, dW, dH, padW, padH, adjW, adjH)
   parent.__init(self)
   common.setSpatial(self, nInputPlane, nOutputPlane, kW, kH, dW, dH, padW, padH or 0)
   self.adjW, self.adjH = adjW or 0, adjH or 0
   common.checkAdjustments(self, 'W', 'H')
   self:addParameter('weight', torch.Tensor(nInputPlane, nOutputPlane, kH, kW))
   self:addParameter('bias', torch.Tensor(nOutputPlane))
   self:reset()
end

Full.noBias, Full.reset = nn.Linear.noBias, common.reset
Full.__tostring__ = nn.SpatialConvolution.__tostring__

function Full:compute(input) return common.convolveFully(self, 2, input) end
