local TH = require 'torch.internal.TH'
local jacobian = require 'nn.tools.internal.jacobian'

local Jacobian, randomise, distance = nn.Jacobian, jacobian.randomise, jacobian.distance

---`nn.Jacobian` for a sparse input: a matrix with an index and a value in each row, of which only
---the values vary.
---@class nn.SparseJacobian
local SparseJacobian = {
   forwardUpdate = Jacobian.forwardUpdate,
   backwardUpdate = Jacobian.backwardUpdate,
   testIO = Jacobian.testIO,
   testAllUpdate = Jacobian.testAllUpdate,
}
nn.SparseJacobian = SparseJacobian

local function valuesOf(sparse) return sparse:select(2, 2) end

---The Jacobian by finite differences.
---@param module nn.Module
---@param input torch.Tensor
---@param parameter? torch.Tensor by default the input's values
---@return torch.Tensor
function SparseJacobian.forward(module, input, parameter)
   return Jacobian.forward(module, input, parameter or valuesOf(input))
end

---The Jacobian by the backward pass.
---@param module nn.Module
---@param input torch.Tensor
---@param parameter? torch.Tensor by default the input's values
---@param gradient? torch.Tensor the parameter's
---@return torch.Tensor
function SparseJacobian.backward(module, input, parameter, gradient)
   if parameter then return Jacobian.backward(module, input, parameter, gradient) end
   return jacobian.byColumns(module, input, input:size(1), function(gradOutput)
      local gradInput = jacobian.backward(module, input, gradOutput)
      if torch.isTensor(gradInput) then return valuesOf(gradInput) end
      if not (gradInput and gradInput[1]) then
         TH.raise('SparseJacobian: %s gives no gradInput', torch.type(module))
      end
      -- nn.SparseLinear gives a list, with a row for every possible index.
      return valuesOf(gradInput[1]):index(1, input:select(2, 1):long())
   end)
end

---Checks `updateGradInput`.
---@param module nn.Module
---@param input torch.Tensor
---@param low? number
---@param high? number
---@return number error
function SparseJacobian.testJacobian(module, input, low, high)
   randomise(valuesOf(input), low, high)
   return distance(SparseJacobian.forward(module, input), SparseJacobian.backward(module, input))
end

---Checks `accGradParameters`.
---@param module nn.Module
---@param input torch.Tensor
---@param parameter torch.Tensor
---@param gradient torch.Tensor
---@param low? number
---@param high? number
---@return number error
function SparseJacobian.testJacobianParameters(module, input, parameter, gradient, low, high)
   randomise(valuesOf(input), low, high)
   randomise(parameter, low, high)
   return distance(
      Jacobian.backward(module, input, parameter, gradient),
      Jacobian.forward(module, input, parameter)
   )
end

---Checks `accUpdateGradParameters`.
---@param module nn.Module
---@param input torch.Tensor
---@param parameter torch.Tensor
---@param low? number
---@param high? number
---@return number error
function SparseJacobian.testJacobianUpdateParameters(module, input, parameter, low, high)
   randomise(valuesOf(input), low, high)
   randomise(parameter, low, high)
   return distance(
      Jacobian.backwardUpdate(module, input, parameter),
      Jacobian.forwardUpdate(module, input, parameter)
   )
end
