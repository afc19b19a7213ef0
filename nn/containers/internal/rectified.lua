---Batch normalisation and the ReLU after it as one op, where nothing could see what lies between.
---That saves writing the activations once more in each direction.
local batchnorm = require 'nn.layers.internal.batchnorm'
local dispatch = require 'nn.protocol.dispatch'
local passes = require 'nn.protocol.passes'

local rectified = {}

---Whether two modules that follow each other are such a pair.
---@param norm nn.Module
---@param relu? nn.Module
---@return boolean
function rectified.isPair(norm, relu)
   return relu ~= nil
      and rawget(relu, 'threshold') == 0
      and rawget(relu, 'val') == 0
      and batchnorm.rectifiable[norm.compute] ~= nil
      and relu.compute == torch.getmetatable('nn.Threshold').compute
      and dispatch.isUnseen(norm)
      and dispatch.isUnseen(relu)
end

---@param norm nn.BatchNormalization
---@param relu nn.Module
---@param input torch.Tensor
---@return torch.Tensor
function rectified.forward(norm, relu, input)
   passes.checkInput(norm, input)
   passes.drop(norm, 'output')
   passes.drop(relu, 'output')
   return batchnorm.rectifiable[norm.compute](norm, input, true)
end

return rectified
