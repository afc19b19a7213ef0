local window = require 'nn.layers.internal.window'

require 'nn.layers.convolution.SpatialConvolution'

---A 2D convolution whose kernel has gaps between its elements.
---@class nn.SpatialDilatedConvolution: nn.SpatialConvolution
local Dilated, parent = torch.class('nn.SpatialDilatedConvolution', 'nn.SpatialConvolution')

---The arguments of nn.SpatialConvolution, then:
---@param dilationW? integer the distance across between the kernel's elements, 1 by default
---@param dilationH? integer and down
function Dilated:__init(nInputPlane, nOutputPlane, kW, kH, dW, dH, padW, padH, dilationW, dilationH)
   parent.__init(self, nInputPlane, nOutputPlane, kW, kH, dW, dH, padW, padH)
   self.dilationW, self.dilationH = dilationW or 1, dilationH or 1
   window.checkFields(self, 1, 'dilationW', 'dilationH')
end
