local TH = require 'torch.internal.TH'
local jacobian = require 'nn.tools.internal.jacobian'

local randomise, distance = jacobian.randomise, jacobian.distance

---Checks of a module's backward passes against finite differences. A Jacobian has a row for each
---element of the input or of a parameter, and a column for each element of the output.
---
---The `test` functions overwrite the input, and any parameter given, with numbers from `low` to
---`high` (-2 and 2 by default), and return the largest error.
---@class nn.Jacobian
local Jacobian = {}
nn.Jacobian = Jacobian

---The Jacobian by finite differences.
---@param module nn.Module
---@param input any
---@param parameter? torch.Tensor by default the input
---@param step? number 1e-6 by default
---@return torch.Tensor
function Jacobian.forward(module, input, parameter, step)
   return jacobian.byDifferences(module, input, parameter or input, step)
end

---The Jacobian by the backward pass.
---@param module nn.Module
---@param input any
---@param parameter? torch.Tensor by default the input
---@param gradient? torch.Tensor the parameter's
---@return torch.Tensor
function Jacobian.backward(module, input, parameter, gradient)
   return jacobian.byColumns(module, input, (parameter or input):nElement(), function(gradOutput)
      local gradInput = jacobian.backward(module, input, gradOutput)
      return parameter and gradient or gradInput
   end)
end

---The parameter after a step of size 1 down each element of the output, by finite differences.
---@param module nn.Module
---@param input any
---@param parameter torch.Tensor
---@param step? number
---@return torch.Tensor
function Jacobian.forwardUpdate(module, input, parameter, step)
   local slopes = jacobian.byDifferences(module, input, parameter, step)
   return slopes:neg():add(slopes.new(slopes:size(1), 1):copy(parameter):expandAs(slopes))
end

---The same by `accUpdateGradParameters`.
---@param module nn.Module
---@param input any
---@param parameter torch.Tensor
---@return torch.Tensor
function Jacobian.backwardUpdate(module, input, parameter)
   local parameters = module:parameters() or {}
   local originals = nn.utils.recursiveCopy(nil, parameters)
   return jacobian.byColumns(module, input, parameter:nElement(), function(gradOutput)
      module:updateGradInput(input, gradOutput)
      module:accUpdateGradParameters(input, gradOutput, 1)
      local stepped = parameter:clone()
      for i, original in ipairs(originals) do
         parameters[i]:copy(original)
      end
      return stepped
   end)
end

---Checks `updateGradInput`.
---@param module nn.Module
---@param input torch.Tensor
---@param low? number
---@param high? number
---@param step? number
---@return number error
function Jacobian.testJacobian(module, input, low, high, step)
   randomise(input, low, high)
   return distance(Jacobian.forward(module, input, input, step), Jacobian.backward(module, input))
end

---Checks `accGradParameters`.
---@param module nn.Module
---@param input torch.Tensor
---@param parameter torch.Tensor
---@param gradient torch.Tensor
---@param low? number
---@param high? number
---@param step? number
---@return number error
function Jacobian.testJacobianParameters(module, input, parameter, gradient, low, high, step)
   randomise(input, low, high)
   randomise(parameter, low, high)
   return distance(
      Jacobian.backward(module, input, parameter, gradient),
      Jacobian.forward(module, input, parameter, step)
   )
end

---Checks `accUpdateGradParameters`.
---@param module nn.Module
---@param input torch.Tensor
---@param parameter torch.Tensor
---@param low? number
---@param high? number
---@param step? number
---@return number error
function Jacobian.testJacobianUpdateParameters(module, input, parameter, low, high, step)
   randomise(input, low, high)
   randomise(parameter, low, high)
   return distance(
      Jacobian.backwardUpdate(module, input, parameter),
      Jacobian.forwardUpdate(module, input, parameter, step)
   )
end

---Checks that the module does the same once cleared, saved and loaded. The input is used as given.
---@param module nn.Module
---@param input torch.Tensor
---@param low? number the range of the gradOutput
---@param high? number
---@return number outputError
---@return number gradInputError
function Jacobian.testIO(module, input, low, high)
   local spareInput = input:clone() -- for a module that works in place
   module:forward(input)
   local gradOutput = randomise(module.output:clone(), low, high)
   jacobian.backward(module, input, gradOutput:clone())
   local output, gradInput = module.output:clone(), module.gradInput:clone()
   if module:clearState() ~= module then
      TH.raise('%s: clearState must return the module', torch.type(module))
   end
   local loaded = torch.deserialize(torch.serialize(module))
   loaded:forward(spareInput)
   jacobian.backward(loaded, spareInput, gradOutput)
   return distance(output, loaded.output), distance(gradInput, loaded.gradInput)
end

-- The two ways to take a step, each as the phases that all modules go through in turn.
local STEPS = {
   accGradParameters = {
      'zeroGradParameters',
      'updateGradInput',
      'accGradParameters',
      'updateParameters',
   },
   accUpdateGradParameters = { 'updateGradInput', 'accUpdateGradParameters' },
}

---@param modules nn.Module[] that have each made a forward pass
local function takeStep(modules, phases, input, gradOutput, rate)
   local arguments = {
      zeroGradParameters = {},
      updateGradInput = { input, gradOutput },
      accGradParameters = { input, gradOutput },
      accUpdateGradParameters = { input, gradOutput, rate },
      updateParameters = { rate },
   }
   for _, phase in ipairs(phases) do
      for _, module in ipairs(modules) do
         module[phase](module, unpack(arguments[phase]))
      end
   end
end

---Checks both ways to take a step, on a copy of the module and on two that share the parameter.
---@param module nn.Module
---@param input any
---@param name string the parameter's field, such as 'weight'
---@param gradName string and its gradient's
---@return table<string, number> errors by the way
function Jacobian.testAllUpdate(module, input, name, gradName)
   local rate, reference, errors = torch.uniform(0.1, 1), module:clone(), {}
   local gradOutput = torch.rand(reference:forward(input):size())
   jacobian.backward(reference, input, gradOutput)
   local function measure(copies, phases)
      for _, copy in ipairs(copies) do
         copy:forward(input)
      end
      takeStep(copies, phases, input, gradOutput, rate)
      local expected, total = reference[name] - reference[gradName] * (rate * #copies), 0
      for _, copy in ipairs(copies) do
         total = total + expected:dist(copy[name])
      end
      return total
   end
   for way, phases in pairs(STEPS) do
      errors[way] = measure({ module:clone() }, phases)
      local first, second = module:clone(), module:clone()
      second:share(first, name)
      errors[way .. ' [shared]'] = measure({ first, second }, phases)
   end
   return errors
end

-- The diagonal of the Hessian of half the output's squared norm; see `nn.hessian`.

---That diagonal by the passes of `nn.hessian`.
---@param module nn.Module
---@param input torch.Tensor
---@param name string the field to return, such as 'diagHessianWeight'
---@return torch.Tensor
function Jacobian.backwardDiagHessian(module, input, name)
   local ones = module:forward(input):clone():fill(1)
   nn.utils.recursiveFill({ weight = module.diagHessianWeight, bias = module.diagHessianBias }, 0)
   module:updateDiagHessianInput(input, ones)
   module:accDiagHessianParameters(input, ones)
   return module[name]
end

---That diagonal from the Jacobian, for a module that is linear in its input and in its parameters.
---@param module nn.Module
---@param input torch.Tensor
---@param gradName string the field of the gradient, such as 'gradWeight'
---@return torch.Tensor
function Jacobian.linearModuleDiagHessian(module, input, gradName)
   local rows = (gradName == 'gradInput' and input or module[gradName]):nElement()
   local slopes = jacobian.byColumns(module, input, rows, function(gradOutput)
      jacobian.backward(module, input, gradOutput)
      return module[gradName]
   end)
   return slopes:pow(2):sum(2):view(-1):typeAs(input)
end

---Compares those two.
---@param module nn.Module
---@param input torch.Tensor
---@param gradName string
---@param name string
---@param low? number
---@param high? number
---@return number error
function Jacobian.testDiagHessian(module, input, gradName, name, low, high)
   randomise(input, low, high)
   module:initDiagHessianParameters()
   return distance(
      Jacobian.backwardDiagHessian(module, input, name),
      Jacobian.linearModuleDiagHessian(module, input, gradName)
   )
end

---@return fun(module: nn.Module, input: torch.Tensor, low?: number, high?: number): number
local function diagHessianTest(part)
   return function(module, input, ...)
      return Jacobian.testDiagHessian(module, input, 'grad' .. part, 'diagHessian' .. part, ...)
   end
end

---`testDiagHessian` for the input.
Jacobian.testDiagHessianInput = diagHessianTest 'Input'
---`testDiagHessian` for the weight.
Jacobian.testDiagHessianWeight = diagHessianTest 'Weight'
---`testDiagHessian` for the bias.
Jacobian.testDiagHessianBias = diagHessianTest 'Bias'
