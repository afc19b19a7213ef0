local TH = require 'torch.internal.TH'
local aliases = require 'torch.io.aliases'
local arguments = require 'torch.internal.arguments'
local classes = require 'torch.internal.classes'
local copies = require 'nn.protocol.copies'
local descent = require 'nn.protocol.descent'
local dispatch = require 'nn.protocol.dispatch'
local flatten = require 'nn.protocol.flatten'
local hooks = require 'nn.protocol.hooks'
local markers = require 'nn.protocol.markers'
local parts = require 'nn.protocol.parts'
local passes = require 'nn.protocol.passes'
local tracking = require 'nn.protocol.tracking'

---A function with parameters, and the passes that differentiate it.
---
---A subclass either defines `compute`, its forward pass made of ops, and has the rest derived; or
---writes `updateOutput`, `updateGradInput` and `accGradParameters` itself, as in Torch7.
---@class nn.Module
---@field output any what the last untracked forward pass computed, which the next overwrites
---@field gradInput any likewise for the backward pass. Set it to nil to skip computing it
---@field train? boolean
---@field compute? fun(self: nn.Module, input: any): any changes nothing, and keeps no tensor that
---it made, except through `keepForBackward` and `updateBuffer`
---@field inplace? boolean whether the derived passes overwrite their input and their gradOutput
---@field [string] any
local Module = torch.class('nn.Module')

---The fields that hold parameters. That of `weight`'s gradient is `gradWeight`.
---@type string[]
Module.parameterNames = { 'weight', 'bias' }

---What `compute` takes.
---@type 'tensor'|'table'|'any'
Module.inputKind = 'tensor'

---Whether a result of `compute` that is a view of its argument is passed on without a copy.
Module.isView = false

Module.hasNoSettings = true

function Module:__init()
   self.gradInput = torch.Tensor()
   self.output = torch.Tensor()
   self._type = self.output:type()
end

-- For subclasses

---Sets a parameter's field, and gives it a gradient of zeros.
---@param name string
---@param value torch.Tensor
function Module:addParameter(name, value)
   passes.setParameter(self, name, value)
   for _, known in ipairs(self.parameterNames) do
      if known == name then return end
   end
   self.parameterNames = { unpack(self.parameterNames) }
   table.insert(self.parameterNames, name)
end

---In `compute`: keeps `value` in the field `name`, so that a backward pass uses it instead of
---computing it again. The name 'output' stands for the module's result.
---@param name string
---@param value torch.Tensor straight from an op
---@param required? boolean whether computing it again would be wrong, as for a random draw
---@return torch.Tensor value
function Module:keepForBackward(name, value, required)
   passes.keep(self, name, arguments.tensor(value, 'keepForBackward'), required)
   return value
end

---In `compute`: writes `value` to the tensor in the field `name`, once for each forward pass.
---@param name string
---@param value torch.Tensor
function Module:updateBuffer(name, value)
   passes.update(self, name, arguments.tensor(value, 'updateBuffer'))
end

---Called on a class whose `updateOutput` is made of ops, after its passes have been defined: lets
---autograd and graphs follow those ops, and not treat a module as one step with passes of its own.
function Module:declareTransparent() markers.declareTransparent(self) end

-- The passes

---Computes `output`. Call `forward` rather than this, and override this rather than `forward`.
---@param input any
---@return any output
function Module:updateOutput(input)
   if not markers.claimCompute(self) then return self.output end
   return passes.forward(self, input)
end

---Computes `gradInput`, the gradient of the loss for `input`.
---@param input any
---@param gradOutput any
---@return any gradInput
function Module:updateGradInput(input, gradOutput)
   if not markers.isDerived(self) then return self.gradInput end
   return passes.backward(self, input, gradOutput, true)
end

local function hasGradientField(module)
   for _, name in ipairs(module.parameterNames) do
      if module[passes.gradientNames[name]] then return true end
   end
   return false
end

---Adds `scale` times the gradient of the loss for each parameter to its gradient field.
---@param input any
---@param gradOutput any
---@param scale? number 1 by default
function Module:accGradParameters(input, gradOutput, scale)
   if markers.isDerived(self) and hasGradientField(self) then
      passes.backward(self, input, gradOutput, false, arguments.number(scale or 1, 'scale'))
   end
end

local derivedGradInput, derivedGradParameters = Module.updateGradInput, Module.accGradParameters

---The output for an input.
---```lua
---print(nn.ReLU():forward(torch.Tensor { -1, 2 })) --> {0, 2}
---```
---The result is the caller's, with one exception: a module that has never been tracked, called
---outside `torch.noGrad` and outside any block, returns its field `output`, as in Torch7.
---@param ... any the input. An nn.Block takes as many arguments as its `compute` does
---@return any ... the output, which is tracked if an input or a parameter is
function Module:forward(...) return dispatch.forward(self, ...) end

---Has each forward pass end by calling `hook(module, input, output)`, which may return another
---output. Several arguments come as a list, and several results one after the other. A clone keeps
---the hooks, and a file does not.
---```lua
---local layer, seen = nn.Tanh(), nil
---local handle = layer:registerForwardHook(function(_, _, output) seen = output end)
---layer(torch.zeros(2))
---handle:remove()
---print(seen) --> {0, 0}
---```
---@param hook fun(module: nn.Module, input: any, ...: any): ...
---@return { remove: fun(self: table) } handle
function Module:registerForwardHook(hook)
   if type(hook) ~= 'function' then
      TH.raise('registerForwardHook: expected a function, got %s', arguments.describe(hook))
   end
   return hooks.add(self, hook)
end

---`updateGradInput`, then `accGradParameters`. It follows a `forward` on the same input.
---```lua
---local layer, x = nn.Square(), torch.Tensor { 1, 2 }
---layer:forward(x)
---print(layer:backward(x, torch.ones(2))) --> {2, 4}
---```
---@param input any
---@param gradOutput any
---@param scale? number
---@return any gradInput
function Module:backward(input, gradOutput, scale)
   scale = arguments.number(scale or 1, 'scale')
   if
      markers.isDerived(self)
      and self.updateGradInput == derivedGradInput
      and self.accGradParameters == derivedGradParameters
   then
      return passes.backward(self, input, gradOutput, true, scale)
   end
   passes.offTape(self.updateGradInput, self, input, gradOutput)
   passes.offTape(self.accGradParameters, self, input, gradOutput, scale)
   return self.gradInput
end

---`updateGradInput`, then `accUpdateGradParameters`.
---@param input any
---@param gradOutput any
---@param rate number
---@return any gradInput
function Module:backwardUpdate(input, gradOutput, rate)
   passes.offTape(self.updateGradInput, self, input, gradOutput)
   self:accUpdateGradParameters(input, gradOutput, rate)
   return self.gradInput
end

---Takes a step of gradient descent without going through the gradient fields.
---@param input any
---@param gradOutput any
---@param rate number
function Module:accUpdateGradParameters(input, gradOutput, rate)
   if self.shared then return self:sharedAccUpdateGradParameters(input, gradOutput, rate) end
   self:defaultAccUpdateGradParameters(input, gradOutput, rate)
end

---Steps by letting each parameter stand in for its own gradient field.
---@param input any
---@param gradOutput any
---@param rate number
function Module:defaultAccUpdateGradParameters(input, gradOutput, rate)
   local saved = {}
   for i, name in ipairs(self.parameterNames) do
      local gradName = passes.gradientNames[name]
      saved[i], self[gradName] = self[gradName], self[name]
   end
   local ok, problem = pcall(torch.noGrad, self.accGradParameters, self, input, gradOutput, -rate)
   for i, name in ipairs(self.parameterNames) do
      self[passes.gradientNames[name]] = saved[i]
   end
   if not ok then error(problem, 0) end
end

---Steps through the gradient fields, for modules whose gradients depend on their own parameters.
---@param input any
---@param gradOutput any
---@param rate number
function Module:sharedAccUpdateGradParameters(input, gradOutput, rate)
   if not self:parameters() then return end
   self:zeroGradParameters()
   self:accGradParameters(input, gradOutput, 1)
   self:updateParameters(rate)
end

---Calling a module runs `forward`, and the result is always the caller's. On Torch7's own layers,
---if they have never been tracked, `module(input, gradOutput)` runs `backward` too.
---@param ... any
---@return any ...
function Module:__call__(...) return dispatch.call(self, ...) end

-- Parameters

---The parameters and their gradients, in one order. Nothing if there are none.
---@return torch.Tensor[]? parameters
---@return torch.Tensor[]? gradients
function Module:parameters()
   local parameters, grads = {}, {}
   for _, name in ipairs(self.parameterNames) do
      if self[name] then
         table.insert(parameters, self[name])
         grads[#parameters] = self[passes.gradientNames[name]]
         tracking.admitParameter(self, self[name], grads[#parameters])
      end
   end
   if #parameters > 0 then return parameters, grads end
end

---Clears the gradients of the parameters, to which every backward pass adds.
function Module:zeroGradParameters()
   for _, grad in pairs(select(2, self:parameters()) or {}) do
      grad:zero()
   end
end

---Subtracts `rate` times its gradient from each parameter. Tied weights step once, and a frozen
---one does not step by a gradient from before it was frozen.
---@param rate number
function Module:updateParameters(rate) descent.step(rate, self:parameters()) end

---Moves tensors into one storage, and returns a vector over it. Those that shared memory still do.
---@type fun(tensors?: torch.Tensor[]): torch.Tensor
Module.flatten = flatten

---All parameters as one vector, and all gradients as another. The module's own tensors become views
---of these, so call it once, after any change of type.
---```lua
---local parameters, gradients = nn.Linear(4, 2):getParameters()
---print(parameters:nElement()) --> 10
---```
---@return torch.Tensor parameters
---@return torch.Tensor gradients
function Module:getParameters()
   local parameters, grads = self:parameters()
   local flat, flatGrads = flatten(parameters), flatten(grads)
   local linedUp = flat:nElement() == flatGrads:nElement()
   for i, grad in pairs(grads or {}) do
      linedUp = linedUp
         and parameters ~= nil
         and grad:storageOffset() == parameters[i]:storageOffset()
   end
   if not linedUp then
      TH.raise(
         'getParameters: the %d parameters and their %d gradients do not line up; modules that '
            .. 'share weight and bias must also share gradWeight and gradBias',
         flat:nElement(),
         flatGrads:nElement()
      )
   end
   return flat, flatGrads
end

---Has autograd track the parameters, or with `false` stop. Each one's `grad` is its gradient field.
---After either call, a module that is put into this one is tracked, unless it has had such a call.
---@param flag? boolean
---@return nn.Module self
function Module:requireGrad(flag)
   tracking.set(self, flag ~= false)
   return self
end

---Draws the parameters afresh.
function Module:reset() end

---Makes the named fields view those of `other`.
---@param other nn.Module
---@param ... string
---@return nn.Module self
function Module:share(other, ...)
   for _, name in ipairs { ... } do
      if self[name] ~= nil then
         if other[name] == nil then TH.raise('share: %s has no %s', torch.type(other), name) end
         torch.noGrad(self[name].set, self[name], other[name])
         self.shared, other.shared = true, true
      end
   end
   return self
end

-- Copies, types and state

---A deep copy, which shares the named fields with this module. It is tracked where this is.
---```lua
---local layer = nn.Linear(4, 2)
---local twin = layer:clone('weight', 'bias', 'gradWeight', 'gradBias')
---layer.bias:fill(1)
---print(twin.bias) --> {1, 1}
---```
---@param ... string
---@return nn.Module
function Module:clone(...)
   local copy = copies.clone(self)
   if ... then copy:share(self, ...) end
   return copy
end

---Converts every tensor in the module, keeping shared memory shared. A parameter that has been
---tracked or given to an optimizer stays the same object. With no type, returns the type.
---@param name string such as 'torch.FloatTensor'
---@param cache? table to pass to several calls, for modules that share memory with each other
---@return nn.Module self
---@overload fun(self: nn.Module): string
function Module:type(name, cache)
   if not name then return self._type end
   cache = cache or {}
   cache[self] = self
   for key, value in pairs(self) do
      self[key] = nn.utils.recursiveType(value, name, cache)
   end
   self._type = name
   return self
end

---Converts every tensor to float.
---@param cache? table
---@return nn.Module self
function Module:float(cache) return self:type('torch.FloatTensor', cache) end

---Converts every tensor to double.
---@param cache? table
---@return nn.Module self
function Module:double(cache) return self:type('torch.DoubleTensor', cache) end

---Converts every tensor to half.
---@param cache? table
---@return nn.Module self
function Module:half(cache) return self:type('torch.HalfTensor', cache) end

---Converts every tensor to bfloat16.
---@param cache? table
---@return nn.Module self
function Module:bfloat16(cache) return self:type('torch.BFloat16Tensor', cache) end

---Converts every tensor to `torch.CudaTensor`, which is an error where that type is missing.
---@param cache? table
---@return nn.Module self
function Module:cuda(cache) return self:type('torch.CudaTensor', cache) end

---Sets the mode in which layers such as dropout and batch normalisation train.
function Module:training() self.train = true end

---Sets the mode in which layers such as dropout and batch normalisation do not train.
function Module:evaluate() self.train = false end

---Empties the buffers of the passes, as is wise before saving.
---@return nn.Module self
function Module:clearState() return nn.utils.clear(self, 'output', 'gradInput') end

---Writes the fields to a file, as `torch.save` would without this method.
---@param file torch.File
function Module:write(file)
   local fields = {}
   for key, value in pairs(self) do
      fields[key] = value
   end
   fields.forwardHooks = nil
   file:writeObject(fields)
end

---Reads the fields that `write` wrote.
---@param file torch.File
function Module:read(file)
   local fields = file:readObject()
   if type(fields) ~= 'table' then
      TH.raise('the fields of %s are %s', torch.type(self), arguments.describe(fields))
   end
   for key, value in pairs(fields) do
      rawset(self, key, value)
   end
   -- Tensors of a type that is not defined here, as from a GPU, have been loaded as another.
   if not classes.byName[self._type] then self._type = aliases[self._type] or self._type end
end

-- Walking a network

---Calls `visit` on this module, then on all those inside it.
---@param visit fun(module: nn.Module)
function Module:apply(visit)
   visit(self)
   parts.each(self, function(part) part:apply(visit) end)
end

---Replaces this module, and all those inside it, by what `substitute` returns for each.
---@param substitute fun(module: nn.Module): nn.Module
---@return nn.Module
function Module:replace(substitute)
   local replacement = substitute(self)
   parts.replace(self, function(part)
      local new = part:replace(substitute)
      tracking.admit(self, new)
      return new
   end)
   return replacement
end

---This module, then all those inside it.
---@return nn.Module[]
function Module:listModules()
   local list = { self }
   parts.each(self, function(part)
      local inner = part:listModules()
      table.move(inner, 1, #inner, #list + 1, list)
   end)
   return list
end

---The modules of the named class, and the container of each.
---@param name string such as 'nn.ReLU'
---@param container? nn.Module
---@return nn.Module[] modules
---@return nn.Module[] containers
function Module:findModules(name, container)
   local found, containers = {}, {}
   if torch.typename(self) == name then
      found[1], containers[1] = self, container or self
   end
   parts.each(self, function(part)
      local inner, theirs = part:findModules(name, self)
      table.move(theirs, 1, #inner, #found + 1, containers)
      table.move(inner, 1, #inner, #found + 1, found)
   end)
   return found, containers
end

---@return string
function Module:__tostring__() return torch.type(self) end
