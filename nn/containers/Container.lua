local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local descent = require 'nn.protocol.descent'
local dispatch = require 'nn.protocol.dispatch'
local errors = require 'nn.containers.internal.errors'
local given = require 'nn.containers.internal.given'
local parts = require 'nn.protocol.parts'
local passes = require 'nn.protocol.passes'
local tracking = require 'nn.protocol.tracking'

---A module that holds others, and passes on to them what concerns parameters, modes and state.
---@class nn.Container: nn.Module
---@field modules nn.Module[]
local Container, parent = torch.class('nn.Container', 'nn.Module')

function Container:__init()
   parent.__init(self)
   self.modules = {}
end

---Appends a module. As in Torch7, nil adds nothing, except that an `nn.Sequential` refuses it.
---@param module? nn.Module
---@return nn.Container self
function Container:add(module)
   if module == nil and not self.needsModule then return self end
   if type(module) ~= 'table' or not module.updateOutput or not torch.typename(module) then
      TH.raise('%s: expected a module to add, got %s', torch.type(self), arguments.describe(module))
   end
   given.beforeAdding(self, module)
   table.insert(self.modules, module)
   tracking.admit(self, module)
   return self
end

---Appends several modules, or those of a list.
---@param ... nn.Module|nn.Module[]
---@return nn.Container self
function Container:addAll(...)
   local list, count = { ... }, select('#', ...)
   if count == 1 and torch.type(list[1]) == 'table' then
      list, count = list[1], table.maxn(list[1])
      for key in pairs(list) do
         if type(key) ~= 'number' then
            TH.raise(
               '%s: expected a list, got the key %s',
               torch.type(self),
               arguments.describe(key)
            )
         end
      end
   end
   for i = 1, count do
      self:add(list[i])
   end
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
   parts.each(self, function(part) visit(part) end)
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
   local ok, result
   if method == 'updateOutput' then
      ok, result = pcall(dispatch.forwardPart, self, index, module, input)
   else
      module = dispatch.partThatRan(self, index, module)
      ok, result = pcall(passes.offTape, module[method], module, input, ...)
   end
   return errors.located(self, module, index, input, ok, result)
end

local function passOn(self, method, ...)
   local values = table.pack(...)
   parts.each(self, function(part) part[method](part, unpack(values, 1, values.n)) end)
end

function Container:zeroGradParameters() passOn(self, 'zeroGradParameters') end

function Container:updateParameters(...) descent.asOne(self, passOn, 'updateParameters', ...) end

function Container:reset(...) passOn(self, 'reset', ...) end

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
   local own, theirs = parts.of(self), parts.of(other)
   if #theirs < #own then
      TH.raise('share: %s does not hold %d modules', torch.type(other), #own)
   end
   for i, module in ipairs(own) do
      module:share(theirs[i], ...)
   end
   return self
end

local function addParameters(part, lists)
   tracking.admit(lists.container, part)
   local own, grads = part:parameters()
   local parameters, gradients = lists.parameters, lists.gradients
   for i = 1, own and #own or 0 do
      parameters[#parameters + 1] = own[i]
      gradients[#parameters] = grads and grads[i]
   end
end

---@return torch.Tensor[] parameters
---@return torch.Tensor[] gradients
function Container:parameters()
   local lists = { container = self, parameters = {}, gradients = {} }
   parts.each(self, addParameters, lists)
   return lists.parameters, lists.gradients
end

---@return nn.Container self
function Container:clearState()
   self:applyToModules(function(module) module:clearState() end)
   dispatch.forgetTwins(self)
   parent.clearState(self)
   return self
end
