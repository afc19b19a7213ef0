---The methods that `nn.hessian.enable` adds. Where a module is linear, its second derivatives pass
---back as its gradients do, but with every coefficient squared.
local TH = require 'torch.internal.TH'

---@class nn.hessian
local hessian = nn.hessian
local Module, Sequential = nn.Module, nn.Sequential

-- Steps, which are public so that other modules can have such methods too

---Calls a method of the module while some of its fields have other values. Returns its result.
local function callWith(module, fields, method, ...)
   local saved = {}
   for name, value in pairs(fields) do
      saved[name], module[name] = module[name], value
   end
   local ok, result = pcall(module[method], module, ...)
   for name in pairs(fields) do
      module[name] = saved[name]
   end
   if not ok then error(result, 0) end
   return result
end

---Makes the missing fields for the estimates, each like the gradient in the same place of its list.
---@param module nn.Module
---@param gradNames string[]
---@param names string[]
function hessian.initDiagHessianParameters(module, gradNames, names)
   module.diagHessianInput = module.diagHessianInput or module.output.new()
   for i, gradName in ipairs(gradNames) do
      local gradient = module[gradName]
      module[names[i]] = module[names[i]] or gradient and gradient:clone():zero()
   end
end

---Runs `accGradParameters` on the squared input, into the estimates and not the gradients.
---@param module nn.Module
---@param input torch.Tensor
---@param diagHessianOutput torch.Tensor
---@param gradNames string[]
---@param names string[]
function hessian.accDiagHessianParameters(module, input, diagHessianOutput, gradNames, names)
   hessian.initDiagHessianParameters(module, gradNames, names)
   local fields = {}
   for i, gradName in ipairs(gradNames) do
      fields[gradName] = module[names[i]]
   end
   callWith(module, fields, 'accGradParameters', torch.cmul(input, input), diagHessianOutput, 1)
end

---Runs `updateGradInput` with the named weights squared, into `diagHessianInput`.
---@param module nn.Module
---@param input torch.Tensor
---@param diagHessianOutput torch.Tensor
---@param weightNames string[]
---@return torch.Tensor diagHessianInput
function hessian.updateDiagHessianInput(module, input, diagHessianOutput, weightNames)
   local fields = { gradInput = module.diagHessianInput or input.new() }
   for _, name in ipairs(weightNames) do
      fields[name] = torch.cmul(module[name], module[name])
   end
   module.diagHessianInput = callWith(module, fields, 'updateGradInput', input, diagHessianOutput)
   return module.diagHessianInput
end

---For a function of each element: the square of its slope times `diagHessianOutput`.
---@param module nn.Module
---@param input torch.Tensor
---@param diagHessianOutput torch.Tensor
---@return torch.Tensor diagHessianInput
function hessian.updateDiagHessianInputPointWise(module, input, diagHessianOutput)
   local slopes =
      hessian.updateDiagHessianInput(module, input, diagHessianOutput:clone():fill(1), {})
   return slopes:cmul(slopes):cmul(diagHessianOutput)
end

-- Layers

local function undefined(self) TH.raise('%s has no updateDiagHessianInput', torch.type(self)) end

Module.updateDiagHessianInput, nn.Criterion.updateDiagHessianInput = undefined, undefined

-- A module without parameters has nothing to do.
function Module.initDiagHessianParameters() end
function Module.accDiagHessianParameters() end

local GRADIENTS, ESTIMATES =
   { 'gradWeight', 'gradBias' }, { 'diagHessianWeight', 'diagHessianBias' }

for _, class in ipairs {
   nn.Linear,
   nn.SpatialConvolution,
   nn.SpatialConvolutionLocal,
   nn.SpatialConvolutionMap,
   nn.SpatialFullConvolution,
   nn.SpatialFullConvolutionMap,
} do
   function class:initDiagHessianParameters()
      hessian.initDiagHessianParameters(self, GRADIENTS, ESTIMATES)
   end
   function class:updateDiagHessianInput(input, diagHessianOutput)
      return hessian.updateDiagHessianInput(self, input, diagHessianOutput, { 'weight' })
   end
   function class:accDiagHessianParameters(input, diagHessianOutput)
      hessian.accDiagHessianParameters(self, input, diagHessianOutput, GRADIENTS, ESTIMATES)
   end
end

for _, class in ipairs { nn.Tanh, nn.Square, nn.Sqrt } do
   class.updateDiagHessianInput = hessian.updateDiagHessianInputPointWise
end

---x - tanh(x) counts as two paths, whose estimates add up.
function nn.TanhShrink:updateDiagHessianInput(input, diagHessianOutput)
   local slopes = 1 - torch.tanh(input):pow(2)
   self.diagHessianInput = slopes:pow(2):add(1):cmul(diagHessianOutput)
   return self.diagHessianInput
end

function nn.Reshape:updateDiagHessianInput(input, diagHessianOutput)
   return hessian.updateDiagHessianInput(self, input, diagHessianOutput, {})
end

-- Sequences

function Sequential:initDiagHessianParameters()
   self:applyToModules(function(module) module:initDiagHessianParameters() end)
end

---@param sequence nn.Sequential
local function sweep(sequence, method, input, diagHessianOutput)
   local modules = sequence.modules
   for i = #modules, 1, -1 do
      local source = i > 1 and modules[i - 1].output or input
      diagHessianOutput = sequence:rethrowErrors(modules[i], i, method, source, diagHessianOutput)
         or modules[i].diagHessianInput
   end
   return diagHessianOutput
end

function Sequential:updateDiagHessianInput(input, diagHessianOutput)
   self.diagHessianInput = sweep(self, 'updateDiagHessianInput', input, diagHessianOutput)
   return self.diagHessianInput
end

function Sequential:accDiagHessianParameters(input, diagHessianOutput)
   sweep(self, 'accDiagHessianParameters', input, diagHessianOutput)
end

-- Criterions

function nn.MSECriterion:updateDiagHessianInput(input)
   self.diagHessianInput = (self.diagHessianInput or input.new()):resizeAs(input)
   return self.diagHessianInput:fill(self.sizeAverage and 2 / input:nElement() or 2)
end

function nn.L1Cost:updateDiagHessianInput(input)
   self.diagHessianInput = (self.diagHessianInput or input.new()):resizeAs(input)
   return self.diagHessianInput:copy(input:ne(0))
end

-- Parameters

---The estimates in a module, in the order of its parameters.
---@param module nn.Module
---@param list torch.Tensor[]
local function collectEstimates(module, list)
   for _, name in ipairs(ESTIMATES) do
      list[#list + 1] = module[name]
   end
   for _, inner in ipairs(module.modules or {}) do
      collectEstimates(inner, list)
   end
   return list
end

for _, class in ipairs { Module, nn.Container } do
   local listParameters = class.parameters
   function class:parameters()
      local parameters, gradients = listParameters(self)
      if parameters then return parameters, gradients, collectEstimates(self, {}) end
   end
end

local getParameters = Module.getParameters

function Module:getParameters()
   local parameters, gradients = getParameters(self)
   local estimates = collectEstimates(self, {})
   return parameters, gradients, estimates[1] and Module.flatten(estimates)
end
