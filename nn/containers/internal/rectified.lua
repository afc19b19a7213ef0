---Batch normalisation and the ReLU after it as one op, where nothing could see what lies between.
---That saves writing the activations once more in each direction.
local batchnorm = require 'nn.layers.internal.batchnorm'
local dispatch = require 'nn.protocol.dispatch'
local passes = require 'nn.protocol.passes'

local rectified = {}

local function computesAs(module, name)
   return module.compute == torch.getmetatable(name).compute and dispatch.isUnseen(module)
end

---Whether two modules that follow each other are such a pair.
---@param norm nn.Module
---@param relu? nn.Module
---@return boolean
function rectified.isPair(norm, relu)
   return relu ~= nil
      and rawget(relu, 'threshold') == 0
      and rawget(relu, 'val') == 0
      and computesAs(norm, 'nn.BatchNormalization')
      and computesAs(relu, 'nn.Threshold')
end

---@param norm nn.BatchNormalization
---@param relu nn.Module
---@param input torch.Tensor
---@return torch.Tensor
function rectified.forward(norm, relu, input)
   passes.checkInput(norm, input)
   passes.drop(norm, 'output')
   passes.drop(relu, 'output')
   return batchnorm.layer(norm, input, true)
end

return rectified
