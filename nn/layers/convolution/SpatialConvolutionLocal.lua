local TH = require 'torch.internal.TH'
local common = require 'nn.layers.convolution.common'
local ops = require 'nn.internal.ops'
local resample = require 'nn.layers.internal.resample'
local window = require 'nn.layers.internal.window'

require 'nn.layers.linear.Linear'

---Like a 2D convolution, but with other weights at each position of the output.
---@class nn.SpatialConvolutionLocal: nn.Module
---@field weight torch.Tensor oH x oW x nOutputPlane x nInputPlane x kH x kW
---@field bias torch.Tensor nOutputPlane x oH x oW
local Local, parent = torch.class('nn.SpatialConvolutionLocal', 'nn.Module')

---@param nInputPlane integer
---@param nOutputPlane integer
---@param iW integer the input's width
---@param iH integer and height
---@param ... integer? kW, kH, dW, dH, padW and padH, as for nn.SpatialConvolution
function Local:__init(nInputPlane, nOutputPlane, iW, iH, ...)
   parent.__init(self)
   common.setSpatial(self, nInputPlane, nOutputPlane, ...)
   self.iW, self.iH = iW, iH
   window.checkFields(self, 1, 'iW', 'iH')
   local oW = math.floor((iW + 2 * self.padW - self.kW) / self.dW) + 1
   local oH = math.floor((iH + 2 * self.padH - self.kH) / self.dH) + 1
   if oW < 1 or oH < 1 then
      local format = '%s: a %dx%d input is too small for a %dx%d kernel'
      TH.raise(format, torch.type(self), iW, iH, self.kW, self.kH)
   end
   self.oW, self.oH = oW, oH
   self:addParameter('weight', torch.Tensor(oH, oW, nOutputPlane, nInputPlane, self.kH, self.kW))
   self:addParameter('bias', torch.Tensor(nOutputPlane, oH, oW))
   self:reset()
end

Local.noBias, Local.reset = nn.Linear.noBias, common.reset

function Local:compute(input)
   local isBatch = window.checkInput(self, input, 3)
   window.checkSize(self, input, -3, self.nInputPlane, 'planes')
   window.checkSize(self, input, -2, self.iH, 'rows')
   window.checkSize(self, input, -1, self.iW, 'columns')
   local padding, places = window.setting(self, 2, 'pad', 0), self.oH * self.oW
   local padded = resample.pad(isBatch and input or ops.unsqueeze(input, 0), padding, padding)
   local patches = padded:unfold(3, self.kH, self.dH):unfold(4, self.kW, self.dW)
   -- One product for each place: its weights by its patch from every sample.
   patches = ops.contiguous(patches:permute(3, 4, 2, 5, 6, 1)):view(places, -1, padded:size(1))
   local products = ops.mm(self.weight:view(places, self.nOutputPlane, -1), patches)
   local output = ops.contiguous(products:permute(3, 2, 1))
   output = output:view(-1, self.nOutputPlane, self.oH, self.oW)
   if self.bias then output = ops.add(output, self.bias) end
   return isBatch and output or ops.squeeze(output, 0)
end

function Local:__tostring__()
   local geometry = ('%dx%d, %s'):format(self.iW, self.iH, window.describe(self, 2))
   return window.describeConvolution(self, geometry)
end
