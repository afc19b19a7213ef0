local arguments = require 'torch.internal.arguments'
local batchnorm = require 'nn.internal.batchnorm'
local class = require 'vision.internal.class'

---Batch normalisation, then the addition of a residual if there is one, then ReLU. The input is x,
---or { x, residual }.
---@class vision.BatchNormReLU: nn.SpatialBatchNormalization
local BatchNormReLU = class('vision.BatchNormReLU', 'nn.SpatialBatchNormalization')

BatchNormReLU.inputKind = 'any'

function BatchNormReLU:compute(input)
   if type(input) ~= 'table' then input = { input } end
   return batchnorm.layer(self, arguments.tensor(input[1], self.__typename), true, input[2])
end

return BatchNormReLU
