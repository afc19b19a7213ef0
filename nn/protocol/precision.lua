---The types in which modules run. A backward pass is under the autocast of its forward pass.
---Criterions compute in float, and under an autocast so do hand-written passes.
local TH = require 'torch.internal.TH'
local autocast = require 'torch.autograd.autocast'
local engine = require 'torch.autograd.engine'
local handles = require 'torch.internal.handles'
local tree = require 'torch.internal.tree'

local precision = {}

local FLOAT, isNarrow, widened = autocast.FLOAT, handles.isNarrow, handles.widened

local function widenAll(value)
   return tree.any(value, isNarrow) and tree.map(value, widened) or value
end

---Calls `pass(module, a, b, ...)` with a and b widened, and every op in float.
local function inFloat(pass, module, a, b, ...)
   return autocast.within(FLOAT, pass, module, widenAll(a), widenAll(b), ...)
end

local function isOnCpu(x) return x.device == TH.C.TH_CPU end

---Whether two tensors differ at most in precision, as a narrow one and a float do.
---@param x torch.Tensor
---@param y torch.Tensor
---@return boolean
function precision.areAkin(x, y)
   local a, b = handles.header(x), handles.header(y)
   return handles.typeOf(a).computed == handles.typeOf(b).computed and isOnCpu(a) == isOnCpu(b)
end

---x in the type of `like` if the two are akin, and otherwise as it is.
---@param x torch.Tensor
---@param like torch.Tensor
---@return torch.Tensor
function precision.fitted(x, like)
   if getmetatable(x) == getmetatable(like) or not precision.areAkin(x, like) then return x end
   return handles.apply(TH.C.TH_cast, x, handles.header(like).dtype)
end

---A criterion's `compute`.
---@param criterion nn.Criterion
---@param input any
---@param target any
---@return torch.Tensor loss
function precision.loss(criterion, input, target)
   if not (autocast.current or tree.any(input, isNarrow)) then
      return criterion:compute(input, target)
   end
   -- Labels keep their type, which tells whether they can have been rounded.
   if not criterion.takesLabels then target = widenAll(target) end
   return autocast.within(FLOAT, criterion.compute, criterion, widenAll(input), target)
end

---The autocast of each module's last forward pass, if that had one.
---@type table<table, torch.autograd.Autocast>
local ofLastPass = setmetatable({}, { __mode = 'k' })

---Before a forward pass that Torch7's backward may follow.
---@param module nn.Module
function precision.note(module)
   if autocast.current or ofLastPass[module] then
      ofLastPass[module] = engine.isRecording() and autocast.keep() or autocast.current
   end
end

---Calls `pass(module, ...)` under the autocast of the module's forward pass.
---@param pass function
---@param module nn.Module
---@param ... any
---@return any ...
function precision.asBefore(pass, module, ...)
   return autocast.within(ofLastPass[module], pass, module, ...)
end

---The hand-written modules whose last forward pass was kept from an autocast.
local shielded = setmetatable({}, { __mode = 'k' })

---Calls a hand-written forward pass, in float if there is an autocast.
---@param pass function
---@param module nn.Module|nn.Criterion
---@param input any
---@param target? any
---@return any ...
function precision.handwritten(pass, module, input, target)
   if autocast.current then
      shielded[module] = true
      return inFloat(pass, module, input, target)
   end
   if shielded[module] then shielded[module] = nil end
   return pass(module, input, target)
end

---Gradients in the types of their inputs, which a pass in float has not given them.
local function fitAll(gradient, input)
   if not tree.any(input, isNarrow) or type(gradient) ~= type(input) then return gradient end
   if torch.isTensor(input) then return precision.fitted(gradient, input) end
   local fitted = {}
   for key, item in pairs(gradient) do
      fitted[key] = fitAll(item, input[key])
   end
   return fitted
end

---Calls a backward pass of a container's part, in float if its forward pass was.
---@param pass function
---@param module nn.Module|nn.Criterion
---@param input any
---@param gradOutput any
---@param ... any
---@return any ...
function precision.passBack(pass, module, input, gradOutput, ...)
   if shielded[module] then return fitAll(inFloat(pass, module, input, gradOutput, ...), input) end
   return pass(module, input, gradOutput, ...)
end

return precision
