---The parts that several pooling layers have in common.
local window = require 'nn.layers.internal.window'

local common = {}

---Sets and checks the fields of a 2D pooling.
function common.setSpatial(module, kW, kH, dW, dH, padW, padH)
   module.kW, module.kH, module.dW, module.dH = kW, kH, dW, dH
   module.padW, module.padH, module.ceil_mode = padW or 0, padH or 0, false
   window.checkFields(module, 1, 'kW', 'kH', 'dW', 'dH')
   window.checkFields(module, 0, 'padW', 'padH')
end

---The same for a 3D one, whose steps are by default the window's sizes.
function common.setVolumetric(module, kT, kW, kH, dT, dW, dH, padT, padW, padH)
   common.setSpatial(module, kW, kH, dW or kW, dH or kH, padW, padH)
   module.kT, module.dT, module.padT = kT, dT or kT, padT or 0
   window.checkFields(module, 1, 'kT', 'dT')
   window.checkFields(module, 0, 'padT')
end

---Keeps a last window that is only partly inside the input.
---@param module nn.Module
---@return nn.Module module
function common.ceil(module)
   module.ceil_mode = true
   return module
end

---Drops such a window, as by default.
---@param module nn.Module
---@return nn.Module module
function common.floor(module)
   module.ceil_mode = false
   return module
end

---@param module nn.Module
---@return string
function common.describe(module)
   return ('%s(%s)'):format(torch.type(module), window.describe(module, module.kT and 3 or 2, true))
end

---The end of a max pooling's `compute`, which spares backward the search for the maxima.
---@param module nn.Module
---@param maxima torch.Tensor
---@param indices torch.Tensor
---@return torch.Tensor maxima
function common.keepIndices(module, maxima, indices)
   module:keepForBackward('indices', indices)
   return maxima
end

---A max pooling's `clearState`.
---@param module nn.Module
---@return nn.Module module
function common.clearIndices(module)
   nn.utils.clear(module, 'indices')
   return nn.Module.clearState(module)
end

return common
