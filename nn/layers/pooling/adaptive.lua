---Pooling to a fixed size, with windows that suit the input.
local common = require 'nn.layers.pooling.common'
local resample = require 'nn.layers.internal.resample'
local window = require 'nn.layers.internal.window'

---The mean of each window.
---@class nn.SpatialAdaptiveAveragePooling: nn.Module
local Average, parent = torch.class('nn.SpatialAdaptiveAveragePooling', 'nn.Module')

---@param W integer the output's width
---@param H integer and height
function Average:__init(W, H)
   parent.__init(self)
   self.W, self.H = W, H
   window.checkFields(self, 1, 'W', 'H')
end

function Average:compute(input)
   window.checkInput(self, input, 3)
   return resample.adaptiveAveragePool(input, { self.H, self.W })
end

---The maximum of each window. It is made like nn.SpatialAdaptiveAveragePooling.
---@class nn.SpatialAdaptiveMaxPooling: nn.Module
local Max = torch.class('nn.SpatialAdaptiveMaxPooling', 'nn.Module')

Max.__init, Max.clearState = Average.__init, common.clearIndices

function Max:compute(input)
   window.checkInput(self, input, 3)
   return common.keepIndices(self, resample.adaptiveMaxPool(input, { self.H, self.W }))
end
