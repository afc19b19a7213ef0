---The one way into a module's forward pass. A call from the program chooses the mode of its pass:
---
---| The call | Mode | The result |
---|---|---|
---| has a tracked input or parameter | functional | is new |
---| is `forward` on a module that was never tracked, outside `noGrad` | torch7 | is `output` |
---| is any other | apart | is a copy of `output` |
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local context = require 'nn.protocol.context'
local copies = require 'nn.protocol.copies'
local engine = require 'torch.autograd.engine'
local gradients = require 'torch.internal.gradients'
local handles = require 'torch.internal.handles'
local hooks = require 'nn.protocol.hooks'
local markers = require 'nn.protocol.markers'
local opaque = require 'nn.protocol.opaque'
local passes = require 'nn.protocol.passes'
local precision = require 'nn.protocol.precision'
local rerun = require 'torch.autograd.rerun'
local tracking = require 'nn.protocol.tracking'
local tree = require 'torch.internal.tree'

local isForeign = markers.isForeign

local dispatch = {}

---Tells the runs that are being recorded or repeated of a module.
---@param module nn.Module|nn.Criterion
local function visit(module)
   if rerun.isActive() and not context.capture then
      rerun.visit(module, markers.isBuiltIn(module))
   end
end

dispatch.visit = visit

-- A checkpoint's function is a part of the block that makes it, and runs as a block does.
rerun.setModuleSetting(function(f, ...)
   if context.caller then visit(context.caller) end
   return context.begin('functional', context.caller, f --[[@as function]], ...)
end)

-- One module, in the present mode

---Whether a module's forward or backward pass is written by hand, in Torch7's way.
local function isHandwritten(module)
   return isForeign(module.updateOutput) or markers.isOpaque(module, nn.Module)
end

local function invoke(module, ...)
   if markers.isOpaque(module, nn.Module) then
      return precision.handwritten(opaque.forward, module, (...))
   end
   if isForeign(module.updateOutput) then return opaque.forward(module, (...)) end
   return module:updateOutput(...)
end

---Has a graph call `pass(module, ...)` in each run.
local function inEachRun(pass, module, ...)
   for _, x in ipairs(module.parameters and module:parameters() or {}) do
      if TH.C.TH_awaitsWrite(TH.scope, x) then
         TH.raise(
            'nn.Graph: it cannot change a parameter of %s and then call it',
            torch.type(module)
         )
      end
   end
   local function call(...)
      visit(module)
      return context.begin('functional', nil, pass, module, ...)
   end
   return context.capture:call(call, nil, ...)
end

local function showOutput(module, output, ...)
   context.capture:override(module, 'output', output)
   return output, ...
end

---Until the capture ends, `module.output` is the result, as it is after an untracked call.
local function capture(module, ...)
   local staysInLua = markers.staysInLua(module, nn.Module)
   context.capture:watch(module, staysInLua)
   if staysInLua then return showOutput(module, inEachRun(invoke, module, ...)) end
   return showOutput(module, module:updateOutput(...))
end

---For each module, the pass of Torch7's in which it last ran.
local lastPass = setmetatable({}, { __mode = 'k' })

---Whether `run` would come to no more than `updateOutput`, as it does for most layers. Those then
---skip its varargs, which LuaJIT compiles poorly.
local function isDirect(module)
   return not (
         module.takesAllArguments
         or module.forwardHooks
         or context.capture
         or rerun.isActive()
      )
      and not isHandwritten(module)
      and not (gradients.inUse and context.caller and tracking.mayBeNew(module, context.caller))
      and not passes.isReplaced(module)
end

local function run(module, ...)
   local caller, forward = context.caller, context.capture and capture or invoke
   if gradients.inUse and caller and tracking.mayBeNew(module, caller) then
      passes.eagerly(tracking.admitAll, caller, module)
   end
   visit(module)
   passes.forgetReplaced(module)
   if rawget(module, 'forwardHooks') then return hooks.around(forward, module, ...) end
   return forward(module, ...)
end

-- Arguments

---Whether Torch7 could have run a module: its class and those of its parts are Torch7's, or are
---written in its way.
local function isTorch7s(module)
   for _, each in ipairs(module:listModules()) do
      if each.isModern or isForeign(each.compute) and markers.isDerived(each) then return false end
   end
   return true
end

local function hasSurplus(_, ...)
   for i = 1, select('#', ...) do
      if select(i, ...) ~= nil then return true end
   end
   return false
end

local function takesAll(module) return module.takesAllArguments and not isHandwritten(module) end

local function refuseSurplus(module, _, ...)
   TH.raise(
      '%s takes one input, but got %d arguments, the second %s. Put several tensors in a table, '
         .. 'or call the layers from an nn.Block; for a backward pass, call backward',
      torch.type(module),
      1 + select('#', ...),
      arguments.describe((...))
   )
end

-- A call from the program

---The mode that a call begins. It is not Torch7's own if `isKept`: if the result must last.
---@return nn.protocol.Mode
local function modeFor(module, input, isKept)
   local isRecording = engine.isRecording()
   if gradients.inUse and isRecording then
      if passes.isFunctional(input) or tracking.hasTracked(module) then return 'functional' end
   end
   local isOwn = context.mode == 'program' and isRecording and not tracking.wasTracked(module)
   return isOwn and not isKept and 'torch7' or 'apart'
end

local function copyUnlessView(x, input)
   return tree.any(input, handles.sharesStorage, x) and x:detach() or x:clone()
end

local function copyResults(input, output, ...)
   if select('#', ...) == 0 then return tree.map(output, copyUnlessView, input) end
   return tree.map(output, copyUnlessView, input), copyResults(input, ...)
end

local function enter(module, isKept, ...)
   -- A block keeps its results and its arguments apart by itself.
   if module.searchesFields and takesAll(module) then
      return context.begin('torch7', module, run, module, ...)
   end
   local input, isInside = ..., context.mode == 'handwritten'
   local mode = modeFor(module, input, isKept)
   if select('#', ...) > 1 and hasSurplus(...) and not takesAll(module) then
      -- Torch7 dropped them, and its programs pass on all the results of some other call.
      if not ((mode == 'torch7' or isInside) and isTorch7s(module)) then
         refuseSurplus(module, ...)
      end
      return enter(module, isKept, input)
   end
   if mode == 'functional' then tracking.noteTrackedCall(module) end
   if mode ~= 'apart' then return context.begin(mode, module, run, module, ...) end
   -- A hand-written pass may count on a layer that works in place.
   return copyResults(input, context.begin(isInside and 'torch7' or mode, module, run, module, ...))
end

local function forward(module, isKept, ...)
   local mode = context.mode
   if mode == 'program' or mode == 'handwritten' then return enter(module, isKept, ...) end
   if passes.isDeferred() then
      return context.begin('functional', nil, forward, module, isKept, ...)
   end
   if select('#', ...) > 1 and hasSurplus(...) and not takesAll(module) then
      refuseSurplus(module, ...)
   end
   -- A block must not disturb what a container around it has left in the module for backward.
   if mode == 'functional' and context.pass and lastPass[module] == context.pass then
      visit(module)
      module = copies.twin(module)
   end
   return run(module, ...)
end

---`module:forward(...)`
---@param module nn.Module
---@param ... any
---@return any ...
function dispatch.forward(module, ...)
   local isLone = context.mode == 'program' and not (gradients.inUse or module.modules)
   if isLone and select('#', ...) == 1 and isDirect(module) and modeFor(module) == 'torch7' then
      return module:updateOutput((...))
   end
   return forward(module, false, ...)
end

local function clone(x) return x:clone() end

---Whether `module(input, gradOutput)` means both passes.
local function isTorch7Call(module, input)
   local mode, info = context.mode, debug.getinfo(module.forward, 'u')
   return (mode == 'program' or mode == 'handwritten')
      and not (isForeign(module.forward) and info.nparams > 2)
      and isTorch7s(module)
      and modeFor(module, input) ~= 'functional'
      and (mode == 'handwritten' or not tracking.wasTracked(module))
end

---`module:forward(...)` of a class that overrides it, with results that are the caller's.
local function callOwnForward(module, ...)
   visit(module)
   if context.capture then context.capture:watch(module) end
   if module.searchesFields or context.mode == 'functional' then
      return context.begin('functional', module, module.forward, module, ...)
   end
   return copyResults((...), context.begin('handwritten', module, module.forward, module, ...))
end

---`module(...)`
---@param module nn.Module
---@param ... any
---@return any ...
function dispatch.call(module, ...)
   local input, gradOutput = ...
   if gradOutput and select('#', ...) == 2 and isTorch7Call(module, input) then
      local output = tree.map(module:forward(input), clone)
      return output, tree.map(module:backward(input, gradOutput), clone)
   end
   local standsForCompute = module.searchesFields and not module.compute
   if isForeign(module.forward) and not standsForCompute then return callOwnForward(module, ...) end
   return forward(module, true, ...)
end

-- The parts of a container

---Torch7's backward reads what the forward pass left in a module. So a second call in one pass goes
---to a twin, which the container finds here by the site of that call.
---@type table<table, table<any, nn.Module>>
local twins = setmetatable({}, { __mode = 'k' })

---The recurrent modules of the `rnn` library count their calls, and keep a state for each.
local function keepsItsSteps(module)
   for _, each in ipairs(module:listModules()) do
      if torch.isTypeOf(each, 'nn.AbstractRecurrent') then return true end
   end
   return false
end

local function onlyResult(module, output, ...)
   if select('#', ...) > 0 and module.takesAllArguments and hasSurplus(output, ...) then
      TH.raise(
         '%s gives %d results, but a container takes one; return them in a table',
         torch.type(module),
         1 + select('#', ...)
      )
   end
   return output
end

---The forward pass of a container's part.
---@param container table
---@param site any tells the container's calls apart
---@param module nn.Module
---@param input any
---@return any output
function dispatch.forwardPart(container, site, module, input)
   local mode, known = context.mode, twins[container]
   if known and mode ~= 'functional' then known[site] = nil end
   if mode == 'functional' and not context.pass and isDirect(module) then
      return module:updateOutput(input)
   elseif mode ~= 'torch7' and mode ~= 'apart' then
      return onlyResult(module, forward(module, false, input))
   end
   if lastPass[module] == context.pass and not keepsItsSteps(module) then
      visit(module)
      module, twins[container] = copies.twin(module), known or {}
      twins[container][site] = module
   end
   lastPass[module] = context.pass
   if isDirect(module) then return module:updateOutput(input) end
   return onlyResult(module, run(module, input))
end

---Whether a part would now run the framework's code alone, and leave no trace of its result.
---@param module nn.Module
---@return boolean
function dispatch.isUnseen(module)
   return context.mode == 'functional'
      and not context.pass
      and markers.isBuiltIn(module)
      and isDirect(module)
end

---The module that ran at a site of a container: `module`, or its twin.
---@param container table
---@param site any
---@param module nn.Module
---@return nn.Module
function dispatch.partThatRan(container, site, module)
   local known = twins[container]
   return known and known[site] or module
end

---@param container table
function dispatch.forgetTwins(container) twins[container] = nil end

-- Criterions

local function lossOf(criterion, input, target)
   if markers.isOpaque(criterion, nn.Criterion) then
      return precision.handwritten(opaque.loss, criterion, input, target)
   end
   return criterion:updateOutput(input, target)
end

local function lossAsTensor(criterion, input, target)
   return opaque.lossTensor(lossOf(criterion, input, target), input)
end

---`criterion:forward(input, target)`
---@param criterion nn.Criterion
---@param input any
---@param target any
---@param ... any which only Torch7's untracked criterions drop
---@return any loss
function dispatch.loss(criterion, input, target, ...)
   if select('#', ...) > 0 and hasSurplus(target, ...) then
      local isTorch7 = not (isForeign(criterion.compute) and markers.isDerived(criterion))
      if not isTorch7 or passes.isFunctional(input) then
         TH.raise('%s takes an input and a target; put any more in a table', torch.type(criterion))
      end
   end
   visit(criterion)
   if context.capture then
      local staysInLua = markers.staysInLua(criterion, nn.Criterion)
      context.capture:watch(criterion, staysInLua)
      if staysInLua then return inEachRun(lossAsTensor, criterion, input, target) end
   end
   return lossOf(criterion, input, target)
end

return dispatch
