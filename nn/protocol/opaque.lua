---Modules and criterions whose passes a program wrote, as single nodes of autograd.
---
---Their forward pass runs untracked, and their own backward pass gives the derivative. That reads
---what the forward pass left in the module, so before another overwrites it, a call that still
---awaits its backward pass gets a copy.
local TH = require 'torch.internal.TH'
local calls = require 'torch.autograd.calls'
local checkpoint = require 'torch.autograd.checkpoint'
local handles = require 'torch.internal.handles'
local passes = require 'nn.protocol.passes'

local SCALAR, kindOf = require('torch.internal.results').SCALAR, handles.kindOf

local opaque = {}

---Whether a method is the program's. The framework's own deal with tracked tensors themselves.
local isForeign = setmetatable({}, {
   __mode = 'k',
   __index = function(known, method)
      if method == nil then return false end
      known[method] = type(method) ~= 'function' or not TH.isOwn(method)
      return known[method]
   end,
})

---For each `compute`, whether it is a forward pass. A Torch7 class, which writes `updateOutput`,
---may have a method of that name for a purpose of its own.
local isForwardPass = setmetatable({}, { __mode = 'k' })

---Whether the program wrote a module's `compute` in the same class as an `updateOutput`.
local function writesBoth(holder)
   if not holder then return false end
   if not rawget(holder, 'compute') then return writesBoth(getmetatable(holder)) end
   return isForeign[holder.compute] and isForeign[rawget(holder, 'updateOutput')]
end

---Whether the passes that a module or a criterion does not write are derived from its `compute`.
---@param module nn.Module|nn.Criterion
---@return boolean
function opaque.isDerived(module)
   local compute = module.compute
   if not compute then return false end
   return isForwardPass[compute] or not writesBoth(module)
end

---For the base classes' `updateOutput`: whether there is a `compute` for it to run, which from then
---on counts as the forward pass.
---@param module nn.Module|nn.Criterion
---@return boolean
function opaque.claimCompute(module)
   local compute = module.compute
   if not compute then return false end
   isForwardPass[compute] = true
   return true
end

---A class that writes a forward pass and has no backward one, even by inheritance, is left to the
---tape.
local function isOpaque(module, base)
   return isForeign[module.updateGradInput]
      or isForeign[module.accGradParameters]
      or isForeign[module.backward]
      or isForeign[module.updateOutput]
         and (opaque.isDerived(module) or module.updateGradInput ~= base.updateGradInput)
end

-- A module's state: its fields and those of the tables in it, as a list of { table, key, value }.

local function storageOf(x) return tostring(handles.header(x).storage) end

local function parametersOf(module)
   if not module.parameters then return {}, {} end
   local parameters, grads = module:parameters()
   return parameters or {}, grads or {}
end

---A copy of the state, apart from the parameters and their gradients.
local function copyState(module)
   local state, copies, fixed = {}, {}, {}
   for _, list in ipairs { parametersOf(module) } do
      for _, x in pairs(list) do
         fixed[storageOf(x)] = true
      end
   end
   local function visit(holder)
      copies[holder] = holder
      for key, value in pairs(holder) do
         local kind = kindOf(value)
         if kind == 'table' and not copies[value] then
            visit(value)
         elseif kind == 'tensor' and not copies[value] then
            copies[value] = fixed[storageOf(value)] and value or value:detach():clone()
         end
         state[#state + 1] = { holder, key, kind == 'tensor' and copies[value] or value }
      end
   end
   visit(module)
   return state
end

---Exchanges the values of a state with those that the tables have.
local function swap(state)
   for _, field in ipairs(state) do
      local holder, key, value = field[1], field[2], field[3]
      field[3] = rawget(holder, key)
      rawset(holder, key, value)
   end
end

local function swapBack(state, ok, ...)
   swap(state)
   if not ok then error((...), 0) end
   return ...
end

---Calls `f(...)` with a state, if there is one, in place of the module's.
local function withState(state, f, ...)
   if not state then return f(...) end
   swap(state)
   return swapBack(state, pcall(f, ...))
end

---For each module, the call whose state it holds, while that awaits a backward pass.
local latest = setmetatable({}, { __mode = 'kv' })

local function setAside(module)
   local call = latest[module]
   if call then
      call.state, latest[module] = copyState(module), nil
   end
end

-- The node

---A hand-written pass may count on contiguous memory.
local function plain(x) return x:detach():contiguous() end

local function copied(x) return x:detach():clone() end

---Runs the forward pass, and returns the call and a structure of its own around the output.
local function begin(module, input, target)
   local call = {
      input = calls.map(input, module.inplace and copied or plain),
      target = calls.map(target, plain),
      -- A replay must leave no trace, such as in running statistics.
      state = checkpoint.replaying and copyState(module) or nil,
   }
   local output =
      withState(call.state, torch.noGrad, module.updateOutput, module, call.input, call.target)
   call.saved = calls.find(calls.map({ call.input, call.target }, calls.save), torch.isTensor)
   if not call.state then latest[module] = call end
   return call, output
end

---Records the node, whose inputs' gradients `backward(request)` gives with the call's state.
local function record(module, call, inputs, results, backward)
   local name = torch.type(module)
   return calls.record(name, inputs, results, function(request)
      if request.createGraph then
         TH.raise('backward: %s: hand-written passes have no second derivative', name)
      end
      for _, saved in ipairs(call.saved) do
         calls.restore(saved, name)
      end
      local gradients = withState(call.state, backward, request)
      if not request.retainGraph and latest[module] == call then latest[module] = nil end
      return gradients
   end)
end

---Copies of the parts of `gradInput` that belong to the tracked inputs, in their shapes. A part
---that is absent or empty counts as zero.
local function inputGradients(call, gradInput, places)
   local inputs, gradients = calls.pick(call.input, places), calls.pick(gradInput, places)
   for i, gradient in pairs(gradients) do
      local count = torch.isTensor(gradient) and gradient:nElement()
      if count == inputs[i]:nElement() then
         gradients[i] = copied(gradient):viewAs(inputs[i])
      elseif count == 0 then
         gradients[i] = nil
      end
   end
   return gradients
end

local function bothPasses(module, input, gradOutput)
   if isForeign[module.backward] then return module:backward(input, gradOutput, 1) end
   local gradInput = module:updateGradInput(input, gradOutput)
   module:accGradParameters(input, gradOutput, 1)
   return gradInput
end

---Runs a module's backward passes with zeros in its gradient fields, so that the engine decides
---where what they get goes. Returns gradInput, and that by parameter.
local function backwardApart(module, input, gradOutput)
   local parameters, grads = parametersOf(module)
   local totals, gradients = {}, {}
   for i, grad in pairs(grads) do
      if not totals[grad] then
         local zeros = grad.new():resizeAs(grad):zero()
         totals[grad], gradients[parameters[i]] = grad.new():set(grad), zeros
         grad:set(zeros)
      end
   end
   local ok, gradInput = pcall(bothPasses, module, input, gradOutput)
   for grad, total in pairs(totals) do
      grad:set(total)
   end
   if not ok then error(gradInput, 0) end
   return gradInput, gradients
end

---The tracked tensors of the input, then the tracked parameters; and how many of the first there
---are.
local function trackedInputs(module, input)
   local inputs, places = calls.find(input, calls.isTracked)
   local count, seen = #inputs, {}
   for _, parameter in ipairs((parametersOf(module))) do
      if calls.isTracked(parameter) and not seen[parameter] then table.insert(inputs, parameter) end
      seen[parameter] = true
   end
   return inputs, places, count
end

local function trackModule(module, input, inputs, places, count)
   local parameters = { unpack(inputs, count + 1) }
   local call, output = begin(module, input)
   local results, outputPlaces = calls.find(output, calls.isFloating)
   -- The module will overwrite its own tensors, also those that are not floating.
   output = calls.map(output, function(x) return calls.isFloating(x) and true or x:clone() end)
   local function backward(request)
      local seeds, toParameters = {}, false
      for i = 1, request.details.count do
         seeds[i] = request:gradientOrZeros(i):clone() -- which the module is free to overwrite
      end
      for i = 1, #parameters do
         toParameters = toParameters or request:wants(count + i)
      end
      local gradOutput = calls.place(output, outputPlaces, seeds)
      local gradInput, byParameter
      if toParameters or isForeign[module.backward] then
         gradInput, byParameter = backwardApart(module, call.input, gradOutput)
      else
         gradInput = module:updateGradInput(call.input, gradOutput)
      end
      local gradients = inputGradients(call, gradInput or module.gradInput, places)
      for i, parameter in ipairs(parameters) do
         gradients[count + i] = byParameter and byParameter[parameter]
      end
      return gradients
   end
   return calls.place(output, outputPlaces, record(module, call, inputs, results, backward))
end

local function cloned(x) return x:clone() end

local readsValues = {}

---Says that a forward pass of the framework's own reads its input's values, as no capture can.
---@param method function its `compute` or `updateOutput`
function opaque.keepInLua(method) readsValues[method] = true end

---Whether a capture has to leave a module to Lua. Either way it is told of the module.
local function staysInLua(module, base)
   local stays = isForeign[module.updateOutput]
      or isOpaque(module, base)
      or readsValues[module.compute]
      or readsValues[module.updateOutput]
   TH.capture:watch(module, stays)
   return stays
end

---Has a graph call `pass(module, ...)` in each run. The trial call changes a copy of the state.
local function inGraph(pass, module, ...)
   for _, x in ipairs((parametersOf(module))) do
      if TH.C.TH_awaitsWrite(TH.scope, x) then
         TH.raise(
            'nn.Graph: it cannot change a parameter of %s and then call it',
            torch.type(module)
         )
      end
   end
   local function rehearse(f, ...) return withState(copyState(module), f, ...) end
   return TH.capture:call(function(...) return pass(module, ...) end, rehearse, ...)
end

local function lossAsTensor(criterion, input, target)
   local loss = opaque.loss(criterion, input, target)
   if type(loss) ~= 'number' then return loss end
   local first = calls.find(input, calls.isFloating)[1]
   local like = handles.header(first or torch.Tensor())
   return handles.apply(TH.C.TH_full, like.dtype, like.device, SCALAR, loss)
end

---Until the capture ends, `module.output` is the result, as it is after an untracked call.
local function capturedForward(module, input)
   local output
   if staysInLua(module, nn.Module) then
      output = inGraph(opaque.forward, module, input)
   else
      output = module:updateOutput(input)
   end
   TH.capture:lend(module, 'output', output)
   return output
end

---`module:updateOutput(input)`, in a way that autograd can follow.
---@param module nn.Module
---@param input any
---@return any output
function opaque.forward(module, input)
   if TH.capture then return capturedForward(module, input) end
   if not isOpaque(module, nn.Module) then return module:updateOutput(input) end
   if passes.isTracked(nil) then
      -- In an nn.Block. The module counts on Torch7's protocol, and the block on new tensors.
      return calls.map(passes.asFunctions(false, opaque.forward, module, input), cloned)
   end
   setAside(module)
   local inputs, places, count = trackedInputs(module, input)
   if #inputs == 0 then return module:updateOutput(input) end
   return trackModule(module, input, inputs, places, count)
end

---The same for a criterion. Its target is a constant.
---@param criterion nn.Criterion
---@param input any
---@param target any
---@return any loss
function opaque.loss(criterion, input, target)
   if TH.capture and staysInLua(criterion, nn.Criterion) then
      return inGraph(lossAsTensor, criterion, input, target)
   end
   if not isOpaque(criterion, nn.Criterion) then return criterion:updateOutput(input, target) end
   setAside(criterion)
   local inputs, places = calls.find(input, calls.isTracked)
   if #inputs == 0 then return torch.noGrad(criterion.updateOutput, criterion, input, target) end
   local call, loss = begin(criterion, input, target)
   if torch.isTensor(loss) then loss = loss:item() end
   if type(loss) ~= 'number' then
      TH.raise(
         '%s: updateOutput must return the loss, not a %s',
         torch.type(criterion),
         torch.type(loss)
      )
   end
   local like = handles.header(inputs[1])
   local result = handles.apply(TH.C.TH_full, like.dtype, like.device, SCALAR, loss)
   return record(criterion, call, inputs, { result }, function(request)
      local gradInput = criterion:backward(call.input, call.target) or criterion.gradInput
      local gradients = inputGradients(call, gradInput, places)
      for _, gradient in pairs(gradients) do
         if torch.isTensor(gradient) then
            gradient:cmul(request:gradientOrZeros(1):typeAs(gradient))
         end
      end
      return gradients
   end)[1]
end

return opaque
