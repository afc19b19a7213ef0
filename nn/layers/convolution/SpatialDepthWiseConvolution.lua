local common = require 'nn.layers.convolution.common'
local ops = require 'nn.internal.ops'
local spatial = require 'nn.layers.internal.spatial'
local window = require 'nn.layers.internal.window'

require 'nn.layers.convolution.SpatialConvolution'
require 'nn.layers.linear.Linear'

---Convolves each input plane by itself into nOutputPlane planes, which lie together in the output.
---@class nn.SpatialDepthWiseConvolution: nn.Module
---@field weight torch.Tensor nOutputPlane x nInputPlane x kH x kW
---@field bias? torch.Tensor nOutputPlane x nInputPlane
local DepthWise, parent = torch.class('nn.SpatialDepthWiseConvolution', 'nn.Module')

---@param ... integer? as for nn.SpatialConvolution
function DepthWise:__init(...)
   parent.__init(self)
   common.setSpatial(self, ...)
   self:addParameter('weight', torch.Tensor(self.nOutputPlane, self.nInputPlane, self.kH, self.kW))
   self:addParameter('bias', torch.Tensor(self.nOutputPlane, self.nInputPlane))
   self:reset()
end

DepthWise.noBias, DepthWise.reset = nn.Linear.noBias, common.reset
DepthWise.__tostring__ = nn.SpatialConvolution.__tostring__

---A parameter with its first two dimensions merged in the order of the output's planes.
local function byOutputPlane(module, parameter, ...)
   local split = parameter:view(module.nOutputPlane, module.nInputPlane, -1)
   return ops.contiguous(split:transpose(1, 2)):view(-1, ...)
end

function DepthWise:compute(input)
   local how = window.settings(self, 2)
   how.groups = self.nInputPlane
   local weight = byOutputPlane(self, self.weight, 1, self.kH, self.kW)
   return spatial.convolution(2, input, weight, self.bias and byOutputPlane(self, self.bias), how)
end
