local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local nest = require 'nn.internal.nest'
local opaque = require 'nn.protocol.opaque'

---A module that holds others, and passes on to them what concerns parameters, modes and state.
---@class nn.Container: nn.Module
---@field modules nn.Module[]
local Container, parent = torch.class('nn.Container', 'nn.Module')

function Container:__init()
   parent.__init(self)
   self.modules = {}
end

---Appends a module.
---@param module nn.Module
---@return nn.Container self
function Container:add(module)
   if type(module) ~= 'table' or not module.updateOutput or not torch.typename(module) then
      TH.raise('%s: expected a module to add, got %s', torch.type(self), arguments.describe(module))
   end
   table.insert(self.modules, module)
   return self
end

---The module at a position.
---@param index integer
---@return nn.Module?
function Container:get(index) return self.modules[index] end

---The number of modules.
---@return integer
function Container:size() return #self.modules end

---Calls `visit` on each module that this one holds directly.
---@param visit fun(module: nn.Module)
function Container:applyToModules(visit)
   for _, module in ipairs(self.modules) do
      visit(module)
   end
end

---Calls a method of the module at `index`. An error is raised again, saying where and on what
---input.
---@param module nn.Module
---@param index integer
---@param method string
---@param input any
---@param ... any the method's other arguments
---@return any result
function Container:rethrowErrors(module, index, method, input, ...)
   local call = method == 'updateOutput' and opaque.forward or module[method]
   local ok, result = pcall(call, module, input, ...)
   if ok then return result end
   if type(result) ~= 'string' then error(result, 0) end
   error(
      ('%s\n   in module %d of %s, %s, whose input is %s'):format(
         result,
         index,
         torch.type(self),
         torch.type(module),
         nest.describe(input)
      ),
      0
   )
end

-- These are passed on to each module as they are.
for _, method in ipairs { 'zeroGradParameters', 'updateParameters', 'reset' } do
   Container[method] = function(self, ...)
      for _, module in ipairs(self.modules) do
         module[method](module, ...)
      end
   end
end

function Container:training()
   self:applyToModules(function(module) module:training() end)
   parent.training(self)
end

function Container:evaluate()
   self:applyToModules(function(module) module:evaluate() end)
   parent.evaluate(self)
end

---@param other nn.Container
---@param ... string
---@return nn.Container self
function Container:share(other, ...)
   if #(other.modules or {}) < #self.modules then
      TH.raise('share: %s does not hold %d modules', torch.type(other), #self.modules)
   end
   for i, module in ipairs(self.modules) do
      module:share(other.modules[i], ...)
   end
   return self
end

---@return torch.Tensor[] parameters
---@return torch.Tensor[] gradients
function Container:parameters()
   local parameters, gradients = {}, {}
   for _, module in ipairs(self.modules) do
      local own, grads = module:parameters()
      for i, parameter in ipairs(own or {}) do
         table.insert(parameters, parameter)
         gradients[#parameters] = grads and grads[i]
      end
   end
   return parameters, gradients
end

---@return nn.Container self
function Container:clearState()
   self:applyToModules(function(module) module:clearState() end)
   parent.clearState(self)
   return self
end
