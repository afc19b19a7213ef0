local common = require 'nn.layers.convolution.common'
local window = require 'nn.layers.internal.window'

require 'nn.layers.linear.Linear'

---A 2D convolution of planes x height x width, or of a batch of those.
---```lua
---local convolution = nn.SpatialConvolution(3, 16, 3, 3, 1, 1, 1, 1)
---print(convolution:forward(torch.randn(2, 3, 8, 8)):size()) --> {2, 16, 8, 8}
---```
---@class nn.SpatialConvolution: nn.Module
---@field weight torch.Tensor nOutputPlane x (nInputPlane / groups) x kH x kW
---@field bias? torch.Tensor
local SpatialConvolution, parent = torch.class('nn.SpatialConvolution', 'nn.Module')

SpatialConvolution.addedParameters = 'groups bias'

---@param nInputPlane integer
---@param nOutputPlane integer
---@param kW integer the kernel's width
---@param kH integer and height
---@param dW? integer the step across, 1 by default
---@param dH? integer and down
---@param padW? integer the zeros added left and right, none by default
---@param padH? integer and above and below, padW by default
---@param groups? integer of planes, each of which sees only its own part of the input; 1 by default
---@param bias? boolean true by default
function SpatialConvolution:__init(
   nInputPlane,
   nOutputPlane,
   kW,
   kH,
   dW,
   dH,
   padW,
   padH,
   groups,
   bias
)
   parent.__init(self)
   common.setSpatial(self, nInputPlane, nOutputPlane, kW, kH, dW, dH, padW, padH)
   if type(groups) == 'number' and groups ~= 1 then common.setGroups(self, groups) end
   self:addParameter('weight', torch.Tensor(nOutputPlane, nInputPlane / (self.groups or 1), kH, kW))
   if bias ~= false then self:addParameter('bias', torch.Tensor(nOutputPlane)) end
   self:reset()
end

SpatialConvolution.noBias, SpatialConvolution.reset = nn.Linear.noBias, common.reset

function SpatialConvolution:compute(input) return common.convolve(self, 2, input) end

function SpatialConvolution:__tostring__()
   return window.describeConvolution(self, window.describe(self, 2))
end
