---Runs a plan. TH stops wherever it needs Lua, and is resumed from here.
local TH = require 'torch.internal.TH'
local autocast = require 'torch.autograd.autocast'
local calls = require 'torch.autograd.calls'
local capture = require 'nn.graph.capture'
local effects = require 'nn.graph.effects'
local engine = require 'torch.autograd.engine'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'
local packing = require 'nn.graph.packing'

local C, scope, adopt, header = TH.C, TH.scope, handles.adopt, handles.header

---@class nn.graph.Run
---@field plan nn.graph.Plan
---@field handle any a THRun *
---@field inputs torch.Tensor[]
---@field calls table[] what each Lua function has been given and has given
---@field give fun(x: torch.Tensor, gradient: torch.Tensor, isParameter?: boolean) takes a gradient
---that leaves the graph
---@field seeds? table<integer, torch.Tensor> the gradients of the outputs, once they are known

local function argument(run, i) return handles.apply(C.TH_runArgument, run.handle, i - 1) end

local function answer(run, x) TH.call(C.TH_answerRun, scope, run.handle, x) end

local function nodeOf(x) return tostring(header(x).trace.node) end

---The tracked tensors that a call has used other than its arguments, such as its own parameters.
local function ownSources(results, arguments, start)
   local tracked, known, sources = {}, {}, {}
   for _, x in ipairs(results) do
      if x:requiresGrad() then tracked[#tracked + 1] = x end
   end
   for _, x in ipairs(arguments) do
      known[nodeOf(x)] = true
   end
   for _, x in ipairs(#tracked > 0 and engine.sources(tracked, start) or {}) do
      if not known[nodeOf(x)] then sources[#sources + 1] = x end
   end
   return sources
end

local MEET = {}

MEET[C.TH_NEED_CALL] = function(run, number, _, count)
   local call, arguments = run.plan.calls[number], {}
   for i = 1, count do
      arguments[i] = argument(run, i)
      if call.tracked[i] then arguments[i]:requireGrad() end
   end
   local start = C.TH_tapePosition()
   local results, skeleton = packing.flatten(
      engine.recording(
         call.recording,
         autocast.within,
         call.autocast,
         effects.during,
         call.settings,
         capture.apart,
         call.f,
         packing.restore(call.arguments, arguments)
      )
   )
   if packing.form(skeleton) ~= call.form then
      TH.raise('nn.Graph: apart from their tensors, the results of a Lua function must not change')
   end
   local sources = ownSources(results, arguments, start)
   run.calls[number] =
      { arguments = arguments, results = results, sources = sources, start = start, seeds = {} }
end

MEET[C.TH_NEED_RESULT] = function(run, number, i) answer(run, run.calls[number].results[i]) end

MEET[C.TH_NEED_SEED] = function(run, number, i) run.calls[number].seeds[i] = argument(run, 1) end

MEET[C.TH_NEED_BACKWARD] = function(run, number)
   local call = run.calls[number]
   local outputs, seeds, inputs, places = {}, {}, { unpack(call.sources) }, {}
   for i, x in ipairs(call.results) do
      if call.seeds[i] and x:requiresGrad() then
         outputs[#outputs + 1], seeds[#outputs + 1] = x, call.seeds[i]
      end
   end
   for i, x in ipairs(call.arguments) do
      if x:requiresGrad() then
         inputs[#inputs + 1], places[i] = x, #inputs + 1
      end
   end
   local gradients = #outputs > 0 and engine.run(outputs, seeds, inputs, {}, call.start) or {}
   for i, source in ipairs(call.sources) do
      if gradients[i] then run.give(source, gradients[i]) end
   end
   run.calls[number] = { gradients = gradients, places = places }
end

MEET[C.TH_NEED_GRADIENT] = function(run, number, i)
   local call = run.calls[number]
   answer(run, call.places[i] and call.gradients[call.places[i]])
end

MEET[C.TH_NEED_OUTPUT_SEED] = function(run, _, i) answer(run, run.seeds[i]) end

MEET[C.TH_NEED_INPUT_GRADIENT] = function(run, _, i) run.give(run.inputs[i], argument(run, 1)) end

MEET[C.TH_NEED_STATE_GRADIENT] = function(run, _, i, count)
   local x = run.plan.leaves[i]
   if count == 2 then x = nn.functional.embedding(argument(run, 2), x, { sparse = true }) end
   run.give(x, argument(run, 1), true)
end

MEET[C.TH_NEED_LATE_HOOKS] = function(run, _, i)
   engine.run({ run.plan.leaves[i] }, {}, nil, { lateHooksOnly = true })
end

---Goes on to the end, or until the gradients of the outputs are needed and not known. There is no
---second try when memory runs out, as states would be written twice.
---@param run nn.graph.Run
---@param request any the one that the run is waiting for
---@return any request
local function serve(run, request)
   while true do
      if request ~= nil then
         if request.need == C.TH_NEED_OUTPUT_SEED and not run.seeds then return request end
         MEET[request.need](run, request.call, request.index + 1, request.argumentCount)
      end
      request = C.TH_advanceRun(scope, run.handle)
      TH.check(C.TH_status() == C.TH_OK)
      if request == nil then return nil end
   end
end

local function finish(run) C.TH_freeRun(ffi.gc(run.handle, nil)) end

local function serveOrFinish(run, request)
   local ok, result = pcall(serve, run, request)
   if ok then return result end
   finish(run)
   error(result, 0)
end

local function start(plan, inputs)
   local list = ffi.new('THTensor *[?]', #inputs)
   for i, x in ipairs(inputs) do
      list[i - 1] = x
   end
   local handle = TH.call(C.TH_newRun, scope, plan.handle, list)
   return { plan = plan, handle = ffi.gc(handle, C.TH_freeRun), inputs = inputs, calls = {} }
end

local flag = ffi.new('bool[1]')

local function outputOf(run, i)
   return adopt(C.TH_runOutput(scope, run.handle, i - 1, flag)), flag[0]
end

---The outputs, and the places of those whose gradients the run is waiting for.
local function outputsOf(run)
   local outputs, tracked = {}, {}
   for i = 1, C.TH_graphOutputCount(run.plan.handle) do
      local x, isTracked = TH.call(outputOf, run, i)
      outputs[i], tracked[#tracked + 1] = x, isTracked and i or nil
   end
   return outputs, tracked
end

---All that the rest of a run can give a gradient to, each once, and their places by node.
local function sourcesOf(run)
   local sources, places, lists = {}, {}, { run.inputs, run.plan.leaves }
   for _, call in pairs(run.calls) do
      lists[#lists + 1] = call.sources
   end
   for _, list in ipairs(lists) do
      for _, x in pairs(list) do
         if x:requiresGrad() and not places[x] then
            sources[#sources + 1], places[x] = x, #sources + 1
         end
      end
   end
   return sources, places
end

---Makes the rest of a run the derivative of its tracked outputs, which are replaced.
local function suspend(run, waiting, outputs, tracked)
   local sources, places = sourcesOf(run)
   local results = {}
   for k, i in ipairs(tracked) do
      results[k] = outputs[i]
   end
   results = calls.record('nn.Graph', sources, results, function(request)
      if request.createGraph then TH.raise('backward: nn.Graph: it has no second derivative') end
      if run.seeds then TH.raise('backward: nn.Graph: a call of it has only one backward pass') end
      local gradients = {}
      function run.give(x, gradient)
         local sum = gradients[places[x]]
         gradients[places[x]] = sum and sum + gradient or gradient
      end
      run.seeds = {}
      for k, i in ipairs(tracked) do
         run.seeds[i] = request:gradient(k)
      end
      serveOrFinish(run, waiting)
      finish(run)
      return gradients
   end)
   for k, i in ipairs(tracked) do
      outputs[i] = results[k]
   end
end

-- Compiled code would hold on to the closures, and so to the run.
jit.off(suspend, false)

---Runs a plan and returns its results. In a training step, the gradients that TH cannot put in
---place go through autograd: a parameter's at once, for the sake of its hooks, the rest together.
---@param plan nn.graph.Plan
---@param inputs torch.Tensor[]
---@return any ...
return function(plan, inputs)
   local run, roots, seeds = start(plan, inputs), {}, {}
   function run.give(x, gradient, isParameter)
      if isParameter then
         engine.run({ x }, { gradient }, nil, {})
      else
         roots[#roots + 1], seeds[#roots + 1] = x, gradient
      end
   end
   local waiting = serveOrFinish(run)
   local outputs, tracked = outputsOf(run)
   if waiting then
      suspend(run, waiting, outputs, tracked)
   else
      finish(run)
   end
   if #roots > 0 then engine.run(roots, seeds, nil, {}) end
   effects.apply(plan.effects, outputs)
   return packing.restore(plan.results, outputs)
end
