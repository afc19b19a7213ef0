---Modules and criterions whose passes a program wrote, as single nodes of autograd.
---
---Their forward pass runs untracked, and their own backward pass gives the derivative. That reads
---what the forward pass left in the module, so before another overwrites it, a call that still
---awaits its backward pass gets a copy.
local TH = require 'torch.internal.TH'
local calls = require 'torch.autograd.calls'
local context = require 'nn.protocol.context'
local copies = require 'nn.protocol.copies'
local handles = require 'torch.internal.handles'
local leaves = require 'torch.internal.gradients'
local markers = require 'nn.protocol.markers'
local rerun = require 'torch.autograd.rerun'
local snapshot = require 'torch.internal.snapshot'
local tree = require 'torch.internal.tree'

local SCALAR, isForeign = require('torch.internal.results').SCALAR, markers.isForeign

local opaque = {}

local function parametersOf(module)
   if not module.parameters then return {}, {} end
   local parameters, grads = module:parameters()
   return parameters or {}, grads or {}
end

-- The state that a call leaves in the module

local function exchangeBack(state, ok, ...)
   snapshot.exchange(state)
   if not ok then error((...), 0) end
   return ...
end

---Calls `f(...)` with a state, if there is one, in place of the module's.
local function withState(state, f, ...)
   if not state then return f(...) end
   snapshot.exchange(state)
   return exchangeBack(state, pcall(f, ...))
end

---For each module, the call whose state it holds, while that awaits a backward pass.
local latest = setmetatable({}, { __mode = 'kv' })

---Before a forward pass, which may write to any tensor of the module.
local function protectState(module)
   local call = latest[module]
   if rerun.isRepeating() then
      local state = copies.fields(module)
      snapshot.exchange(state)
      rerun.undoLater(state)
   elseif call then
      call.state, latest[module] = copies.fields(module), nil
   end
end

---Runs a hand-written pass apart from the tape.
local function untracked(pass, ...)
   return torch.noGrad(context.begin, 'handwritten', nil, pass, ...)
end

-- The node

---A hand-written pass may count on contiguous memory.
local function plain(x) return x:detach():contiguous() end

local function copied(x) return x:detach():clone() end

---Runs the forward pass, and returns the call and a structure of its own around the output.
local function begin(module, input, target)
   local call = {
      input = tree.map(input, module.inplace and copied or plain),
      target = tree.map(target, plain),
   }
   local output = untracked(module.updateOutput, module, call.input, call.target)
   call.saved = tree.find(tree.map({ call.input, call.target }, calls.save), torch.isTensor)
   if rerun.isRepeating() then
      call.state = copies.fields(module) -- The end of the run puts the module's own back.
   else
      latest[module] = call
   end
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
      local gradients = withState(call.state, untracked, backward, request)
      if not request.retainGraph and latest[module] == call then latest[module] = nil end
      return gradients
   end)
end

---Copies of the parts of `gradInput` that belong to the tracked inputs, in their shapes. A part
---that is absent or empty counts as zero.
local function inputGradients(call, gradInput, places)
   local inputs, gradients = tree.pick(call.input, places), tree.pick(gradInput, places)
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
   if isForeign(module.backward) then return module:backward(input, gradOutput, 1) end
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
   local inputs, places = tree.find(input, calls.isTracked)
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
   local results, outputPlaces = tree.find(output, calls.isFloating)
   -- The module will overwrite its own tensors, also those that are not floating.
   output = tree.map(output, function(x) return calls.isFloating(x) and true or x:clone() end)
   local function backward(request)
      local seeds, toParameters = {}, false
      for i = 1, request.details.count do
         seeds[i] = request:gradientOrZeros(i):clone() -- which the module is free to overwrite
      end
      for i = 1, #parameters do
         toParameters = toParameters or request:wants(count + i)
      end
      local gradOutput = tree.place(output, outputPlaces, seeds)
      local gradInput, byParameter
      if toParameters or isForeign(module.backward) then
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
   return tree.place(output, outputPlaces, record(module, call, inputs, results, backward))
end

local function cloned(x) return x:clone() end

---`module:updateOutput(input)` of a module whose passes a program wrote, as the mode wants it.
---@param module nn.Module
---@param input any
---@return any ...
function opaque.forward(module, input)
   local mode = context.mode
   protectState(module)
   if (leaves.inUse or mode == 'functional') and markers.isOpaque(module, nn.Module) then
      local inputs, places, count = trackedInputs(module, input)
      if #inputs > 0 then return trackModule(module, input, inputs, places, count) end
   end
   if mode == 'torch7' then
      return context.begin('program', nil, module.updateOutput, module, input)
   end
   if module.inplace then input = tree.map(input, cloned) end
   local output = context.begin('handwritten', nil, module.updateOutput, module, input)
   return mode == 'functional' and tree.map(output, cloned) or output
end

---A loss as a tensor like those of the input.
---@param loss number|torch.Tensor
---@param input any
---@return torch.Tensor
function opaque.lossTensor(loss, input)
   if type(loss) ~= 'number' then return loss end
   local like = handles.header(tree.find(input, calls.isFloating)[1] or torch.Tensor())
   return handles.apply(TH.C.TH_full, like.dtype, like.device, SCALAR, loss)
end

---The same as `opaque.forward` for an opaque criterion. Its target is a constant.
---@param criterion nn.Criterion
---@param input any
---@param target any
---@return any ...
function opaque.loss(criterion, input, target)
   protectState(criterion)
   local inputs, places = tree.find(input, calls.isTracked)
   if #inputs == 0 and context.mode == 'program' and not leaves.inUse then
      return criterion:updateOutput(input, target)
   elseif #inputs == 0 then
      return untracked(criterion.updateOutput, criterion, input, target)
   end
   local call, loss = begin(criterion, input, target)
   if torch.isTensor(loss) then loss = loss:item() end
   if type(loss) ~= 'number' then
      TH.raise(
         '%s: updateOutput must return the loss, not a %s',
         torch.type(criterion),
         torch.type(loss)
      )
   end
   return record(criterion, call, inputs, { opaque.lossTensor(loss, inputs) }, function(request)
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
