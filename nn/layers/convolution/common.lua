---The parts that several convolution layers have in common.
local TH = require 'torch.internal.TH'
local initial = require 'nn.layers.internal.initial'
local spatial = require 'nn.layers.internal.spatial'
local tree = require 'torch.internal.tree'
local window = require 'nn.layers.internal.window'

local common = {}

---Sets and checks the fields of a 2D convolution. The arguments are nn.SpatialConvolution's.
function common.setSpatial(module, nInputPlane, nOutputPlane, kW, kH, dW, dH, padW, padH)
   module.nInputPlane, module.nOutputPlane = nInputPlane, nOutputPlane
   module.kW, module.kH, module.dW, module.dH = kW, kH, dW or 1, dH or 1
   module.padW, module.padH = padW or 0, padH or padW or 0
   window.checkFields(module, 1, 'nInputPlane', 'nOutputPlane', 'kW', 'kH', 'dW', 'dH')
   window.checkFields(module, 0, 'padW', 'padH')
end

---The same for a 3D one, but for its padding.
function common.setVolumetric(module, nInputPlane, nOutputPlane, kT, kW, kH, dT, dW, dH)
   module.nInputPlane, module.nOutputPlane = nInputPlane, nOutputPlane
   module.kT, module.kW, module.kH = kT, kW, kH
   module.dT, module.dW, module.dH = dT or 1, dW or 1, dH or 1
   window.checkFields(module, 1, 'nInputPlane', 'nOutputPlane', 'kT', 'kW', 'kH', 'dT', 'dW', 'dH')
end

---Sets and checks the number of groups into which the planes are split.
---@param module nn.Module
---@param groups integer
function common.setGroups(module, groups)
   module.groups = groups
   window.checkFields(module, 1, 'groups')
   if module.nInputPlane % groups ~= 0 or module.nOutputPlane % groups ~= 0 then
      local format = '%s: cannot split %d and %d planes into %d groups'
      TH.raise(format, torch.type(module), module.nInputPlane, module.nOutputPlane, groups)
   end
end

---@param module nn.Module
---@param deviation? number
function common.reset(module, deviation)
   initial.uniform(module, (module.kT or 1) * module.kW * module.kH * module.nInputPlane, deviation)
end

---@param module nn.Module
---@param dims 2|3
---@param input torch.Tensor
---@return torch.Tensor
function common.convolve(module, dims, input)
   local weight, how = module.weight, window.settings(module, dims)
   if weight:dim() == 2 then
      weight = weight:view(module.nOutputPlane, -1, unpack(window.setting(module, dims, 'k')))
   end
   how.groups = module.groups
   return spatial.convolution(dims, input, weight, module.bias, how)
end

---Checks that a full convolution's adjustments are less than its strides.
---@param module nn.Module
---@param ... string the axes
function common.checkAdjustments(module, ...)
   for _, axis in ipairs { ... } do
      window.checkFields(module, 0, 'pad' .. axis, 'adj' .. axis)
      local adjustment, stride = module['adj' .. axis], module['d' .. axis]
      if tonumber(adjustment) >= tonumber(stride) then
         local format = '%s: adj%s is %d, but must be smaller than the stride %d'
         TH.raise(format, torch.type(module), axis, adjustment, stride)
      end
   end
end

---The adjustments with which a full convolution can give planes of the size of `model`'s.
local function adjustmentsFor(module, dims, model)
   local sizes, adjustments = window.setting(module, dims, 'k'), {}
   local strides, paddings =
      window.setting(module, dims, 'd'), window.setting(module, dims, 'pad', 0)
   for d = 1, dims do
      adjustments[d] = (model:size(model:dim() - dims + d) + 2 * paddings[d] - sizes[d])
         % strides[d]
   end
   return adjustments
end

---@param module nn.Module
---@param dims 2|3
---@param input torch.Tensor|torch.Tensor[] or a pair, whose second has planes of the size to give
---@return torch.Tensor
function common.convolveFully(module, dims, input)
   local how = window.settings(module, dims)
   how.groups = module.groups
   if type(input) ~= 'table' then
      how.outputPadding = window.setting(module, dims, 'adj', 0)
   elseif torch.isTensor(input[2]) and input[2]:dim() >= dims then
      input, how.outputPadding = input[1], adjustmentsFor(module, dims, input[2])
   else
      local format = '%s: expected a tensor, or a pair with one of the size to give, got %s'
      TH.raise(format, torch.type(module), tree.describe(input))
   end
   window.checkInput(module, input, dims + 1)
   return spatial.transposedConvolution(dims, input, module.weight, module.bias, how)
end

return common
