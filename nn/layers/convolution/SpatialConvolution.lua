local initial = require 'nn.internal.initial'
local spatial = require 'nn.internal.spatial'

---A 2D convolution of planes x height x width, or of a batch of those.
---@class nn.SpatialConvolution: nn.Module
---@field weight torch.Tensor nOutputPlane x nInputPlane x kH x kW
---@field bias? torch.Tensor
local SpatialConvolution, parent = torch.class('nn.SpatialConvolution', 'nn.Module')

---@param nInputPlane integer
---@param nOutputPlane integer
---@param kW integer the kernel's width
---@param kH integer and height
---@param dW? integer the step across, 1 by default
---@param dH? integer and down
---@param padW? integer the zeros added left and right, none by default
---@param padH? integer and above and below, padW by default
function SpatialConvolution:__init(nInputPlane, nOutputPlane, kW, kH, dW, dH, padW, padH)
   parent.__init(self)
   self.nInputPlane, self.nOutputPlane = nInputPlane, nOutputPlane
   self.kW, self.kH, self.dW, self.dH = kW, kH, dW or 1, dH or 1
   self.padW, self.padH = padW or 0, padH or padW or 0
   self:addParameter('weight', torch.Tensor(nOutputPlane, nInputPlane, kH, kW))
   self:addParameter('bias', torch.Tensor(nOutputPlane))
   self:reset()
end

SpatialConvolution.noBias = nn.Linear.noBias

---@param deviation? number
function SpatialConvolution:reset(deviation)
   initial.uniform(self, self.kW * self.kH * self.nInputPlane, deviation)
end

function SpatialConvolution:compute(input)
   -- Older files have the weight as a matrix, and one field `padding` or none.
   local weight = self.weight:dim() == 4 and self.weight
      or self.weight:view(self.nOutputPlane, -1, self.kH, self.kW)
   return spatial.convolution(2, input, weight, self.bias, {
      stride = { self.dH, self.dW },
      padding = { self.padding or self.padH or 0, self.padding or self.padW or 0 },
      groups = self.groups,
   })
end

function SpatialConvolution:__tostring__()
   local padW, padH = self.padW or 0, self.padH or 0
   local padded = padW ~= 0 or padH ~= 0
   return ('%s(%d -> %d, %dx%d%s%s)%s'):format(
      torch.type(self),
      self.nInputPlane,
      self.nOutputPlane,
      self.kW,
      self.kH,
      (padded or self.dW ~= 1 or self.dH ~= 1) and (', %d,%d'):format(self.dW, self.dH) or '',
      padded and (', %d,%d'):format(padW, padH) or '',
      self.bias and '' or ' without bias'
   )
end
