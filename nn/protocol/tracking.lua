---Which modules autograd follows. A module that is put into one that has been told `requireGrad`,
---with either flag, is tracked unless it has been told too: a new head trains.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local calls = require 'torch.autograd.calls'
local gradients = require 'torch.internal.gradients'
local handles = require 'torch.internal.handles'
local markers = require 'nn.protocol.markers'
local parts = require 'nn.protocol.parts'
local ties = require 'torch.autograd.ties'

local C, isTracked, kindOf = TH.C, calls.isTracked, handles.kindOf

local tracking = {}

---The flag that each module was last told.
local told = setmetatable({}, { __mode = 'k' })

---The modules that a tracked call has gone through, and the parts of blocks.
local followed = setmetatable({}, { __mode = 'k' })

---Whether a module has ever had to do with autograd.
---@param module nn.Module
---@return boolean
function tracking.wasTracked(module) return told[module] ~= nil or followed[module] or false end

---@param module nn.Module
function tracking.noteTrackedCall(module) followed[module] = true end

---Gives a module's copy its marks.
---@param copy table
---@param module table
function tracking.copy(copy, module)
   told[copy], followed[copy] = told[module], followed[module]
end

local function track(x, grad)
   grad = arguments.optionalTensor(grad, 'requireGrad')
   if grad and grad:nElement() ~= x:nElement() then grad:resizeAs(x):zero() end
   gradients.attach(x, grad)
end

---A field that the model does not list, as the weight inside an nn.WeightNorm, is never trained.
local function freezeUnlisted(module, listed)
   for _, name in ipairs(module.parameterNames) do
      local x = module[name]
      if kindOf(x) == 'tensor' and not (listed[x] or x:requiresGrad()) then gradients.freeze(x) end
   end
end

---Whether a program has written a module's forward pass, but none of Torch7's protocol.
local function isLikePyTorchs(module)
   local isForeign = markers.isForeign
   return (isForeign(module.forward) or isForeign(module.compute))
      and not (isForeign(module.updateOutput) or isForeign(module.parameters))
end

---Calls `change(parameter, gradient)` on the parameters, and notes `flag` for the modules that have
---not been told, or for all. A module with a `_trackingRule` then has the last word on its own.
local function tell(model, flag, toAll, change)
   local modules, listed = model:listModules(), {}
   for _, module in ipairs(modules) do
      if isLikePyTorchs(module) then parts.checkHoldsNone(module) end
   end
   local parameters, grads = model:parameters()
   for i, x in ipairs(parameters or {}) do
      ties.unite(listed[x], grads and grads[i])
      listed[x] = listed[x] or grads and grads[i] or true
      change(x, grads and grads[i])
   end
   local ruled = {}
   for _, module in ipairs(modules) do
      if toAll or told[module] == nil then
         told[module] = flag
         freezeUnlisted(module, listed)
         ruled[#ruled + 1] = flag and module._trackingRule and module or nil
      end
   end
   for _, module in ipairs(ruled) do
      module:_trackingRule()
   end
end

---See `nn.Module.requireGrad`.
---@param module nn.Module
---@param flag boolean
function tracking.set(module, flag) tell(module, flag, true, flag and track or gradients.freeze) end

local function trackIfNew(x, grad)
   local isNew = not (gradients.isDecided(x) or C.TH_requiresGrad(x))
   if isNew and handles.isFloating(x) then track(x, grad) end
end

---Tracks `part` if it is new in a module that has been told.
---@param module nn.Module
---@param part nn.Module
function tracking.admit(module, part)
   -- Any method of a block may call its parts, and its results are the caller's too.
   if module.searchesFields or rawequal(module.modules, module) then followed[part] = true end
   if told[module] == nil or told[part] ~= nil or TH.isCapturing() then return end
   if parts.isModule(part) then tell(part, true, false, trackIfNew) end
end

---Tracks the module that has been put at the end of a chain, if the last with parameters is
---tracked.
---@param chain nn.Sequential
---@param last nn.Module
function tracking.admitHead(chain, last)
   if not gradients.inUse or told[chain] ~= nil or told[last] ~= nil or TH.isCapturing() then
      return
   end
   for i = #chain.modules - 1, 1, -1 do
      local part = chain.modules[i]
      if (part:parameters() or {})[1] then
         if told[part] and parts.isModule(last) then tell(last, true, false, trackIfNew) end
         return
      end
   end
end

---Tracks a tensor that has taken the place of a parameter in a tracked module.
---@param module nn.Module
---@param x torch.Tensor
---@param grad? torch.Tensor
function tracking.admitParameter(module, x, grad)
   if not told[module] or gradients.isDecided(x) then return end
   if kindOf(x) == 'tensor' and not TH.isCapturing() then trackIfNew(x, grad) end
end

---For each module that has not been told, the caller whose parts have been searched for it.
local soughtBy = setmetatable({}, { __mode = 'kv' })

---Whether a module that `caller` is about to call may be a new part of it. A plain table cannot say
---when it gets one.
---@param module nn.Module
---@param caller nn.Module
---@return boolean
function tracking.mayBeNew(module, caller)
   return told[module] == nil
      and not (rawequal(soughtBy[module], caller) or rawequal(module, caller))
end

---Admits all that is new inside `caller`.
---@param caller nn.Module
---@param module nn.Module the one that it is about to call
function tracking.admitAll(caller, module)
   caller:parameters()
   soughtBy[module] = caller
   for _, part in ipairs(caller:listModules()) do
      if told[part] == nil then soughtBy[part] = caller end
   end
end

---Whether any of the parameters in a module's own fields is tracked.
---@param module nn.Module
---@return boolean
function tracking.hasOwnTracked(module)
   local names = module.parameterNames
   for i = 1, #names do
      if isTracked(module[names[i]]) then return true end
   end
   return false
end

---Whether any parameter of a module or of its parts is tracked.
---@param module nn.Module
---@return boolean
function tracking.hasTracked(module)
   local list = module.parameters
   if list == nn.Module.parameters and not told[module] then
      return tracking.hasOwnTracked(module)
   end
   if list == nn.Container.parameters then
      for _, part in ipairs(module.modules) do
         tracking.admit(module, part)
         if tracking.hasTracked(part) then return true end
      end
      return false
   end
   for _, x in ipairs(list(module) or {}) do
      if isTracked(x) then return true end
   end
   return false
end

return tracking
