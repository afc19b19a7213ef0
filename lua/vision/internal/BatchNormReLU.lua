local class = require 'vision.internal.class'
local ops = require 'nn.internal.ops'

---Batch normalisation, then the addition of a residual if there is one, then ReLU. The input is x,
---or { x, residual }.
---@class vision.BatchNormReLU: nn.SpatialBatchNormalization
local BatchNormReLU, parent = class('vision.BatchNormReLU', 'nn.SpatialBatchNormalization')

BatchNormReLU.inputKind = 'any'

function BatchNormReLU:compute(input)
   local x, residual = input, nil
   if type(input) == 'table' then
      x, residual = input[1], input[2]
   end
   local y = parent.compute(self, x)
   return ops.relu(residual and ops.add(y, residual) or y)
end

return BatchNormReLU
