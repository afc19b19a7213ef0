---What classes have declared about their methods.
---
---A declaration covers the functions that the class has at the time, not their names. So a pass
---that a program overrides, in a subclass, in one module or in the class itself, is the program's.
local markers = {}

local builtIn, transparent = setmetatable({}, { __mode = 'k' }), setmetatable({}, { __mode = 'k' })

local function declare(set, class)
   for _, member in next, class do
      if type(member) == 'function' then set[member] = true end
   end
end

---Says that a class's forward pass is made of ops, and that its backward passes only differentiate
---that. Autograd and graphs then look inside it.
---@param class table
function markers.declareTransparent(class) declare(transparent, class) end

---Says that a class is the framework's. It is transparent too, unless it has the field `opaque`.
---@param class table
function markers.declareBuiltIn(class)
   builtIn[class] = true
   declare(builtIn, class)
   if not rawget(class, 'opaque') then declare(transparent, class) end
end

---@param class any
---@return boolean
function markers.isBuiltInClass(class) return type(class) == 'table' and builtIn[class] or false end

---Gives a function that stands for a method the marks of that.
---@param standIn function
---@param method function
function markers.copy(standIn, method)
   builtIn[standIn], transparent[standIn] = builtIn[method], transparent[method]
end

---Whether a method, if there is one, is the program's.
---@param method any
---@return boolean
local function isForeign(method) return method ~= nil and not builtIn[method] end

markers.isForeign = isForeign

---Whether all of a module's forward pass is the framework's code.
---@param module nn.Module|nn.Criterion
---@return boolean
function markers.isBuiltIn(module)
   return not (
      isForeign(module.compute)
      or isForeign(module.updateOutput)
      or isForeign(module.forward)
   )
end

---Whether the framework's code may read any field of a module, as that of a layer does. A class
---that reads none but the protocol's has the field `hasNoSettings`, which is not inherited.
---@param module nn.Module|nn.Criterion
---@return boolean
function markers.hasSettings(module)
   local class = getmetatable(module)
   while class and not builtIn[class] do
      class = getmetatable(class)
   end
   return class ~= nil and not rawget(class, 'hasNoSettings')
end

---For each `compute`, whether it is a forward pass. A Torch7 class, which writes `updateOutput`,
---may have a method of that name for a purpose of its own.
local isForwardPass = setmetatable({}, { __mode = 'k' })

---Whether the program wrote a module's `compute` in the same class as an `updateOutput`.
local function writesBoth(holder)
   if not holder then return false end
   if not rawget(holder, 'compute') then return writesBoth(getmetatable(holder)) end
   return isForeign(holder.compute) and isForeign(rawget(holder, 'updateOutput'))
end

---Whether the passes that a module or a criterion does not write are derived from its `compute`.
---@param module nn.Module|nn.Criterion
---@return boolean
function markers.isDerived(module)
   local compute = module.compute
   if not compute then return false end
   return isForwardPass[compute] or not writesBoth(module)
end

---For the base classes' `updateOutput`: whether there is a `compute` for it to run, which from then
---on counts as the forward pass.
---@param module nn.Module|nn.Criterion
---@return boolean
function markers.claimCompute(module)
   local compute = module.compute
   if not compute then return false end
   isForwardPass[compute] = true
   return true
end

local function hides(method) return method ~= nil and not transparent[method] end

---Whether only a module's own backward pass gives its derivative. A class that writes a forward
---pass and has no backward one, even by inheritance, is left to the tape.
---@param module nn.Module|nn.Criterion
---@param base table nn.Module or nn.Criterion
---@return boolean
function markers.isOpaque(module, base)
   return hides(module.updateGradInput)
      or hides(module.accGradParameters)
      or hides(module.backward)
      or hides(module.updateOutput)
         and (markers.isDerived(module) or module.updateGradInput ~= base.updateGradInput)
end

---Whether a graph has to call a module in each run: it is opaque, or may read values.
---@param module nn.Module|nn.Criterion
---@param base table
---@return boolean
function markers.staysInLua(module, base)
   return module.readsValues or hides(module.updateOutput) or markers.isOpaque(module, base)
end

return markers
