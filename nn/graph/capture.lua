---Runs a function on placeholders, so that TH records its ops. Meanwhile the context has the object
---below, which modules and autograd tell about what TH cannot see.
local Reach = require 'nn.graph.Reach'
local TH = require 'torch.internal.TH'
local autocast = require 'torch.autograd.autocast'
local calls = require 'torch.autograd.calls'
local comparisons = require 'torch.internal.comparisons'
local context = require 'nn.protocol.context'
local effects = require 'nn.graph.effects'
local engine = require 'torch.autograd.engine'
local ffi = require 'ffi'
local generators = require 'torch.internal.generators'
local guards = require 'nn.graph.guards'
local handles = require 'torch.internal.handles'
local packing = require 'nn.graph.packing'
local rerun = require 'torch.autograd.rerun'

local C, scope, adopt = TH.C, TH.scope, handles.adopt

local capturing = {}

---A call of a Lua function that each run makes again.
---@class nn.graph.Call
---@field f function
---@field arguments nn.graph.Skeleton
---@field tracked boolean[] for each tensor among those
---@field recording boolean
---@field autocast? torch.autograd.Autocast
---@field results nn.graph.Skeleton
---@field form string of the results
---@field settings nn.graph.Effect[] what the captured function had set in Lua by then

---A captured function.
---@class nn.graph.Plan
---@field handle any a THGraph *
---@field arguments? nn.graph.Skeleton
---@field form? string of the arguments
---@field results nn.graph.Skeleton
---@field calls nn.graph.Call[]
---@field guards nn.graph.Guards
---@field effects nn.graph.Effect[] what each run sets in Lua
---@field firstEffects? nn.graph.Effect[] what only the first does
---@field modules? table[] those that the function called
---@field needsChecks? boolean whether the function of a dynamic plan may decide by its sizes
---@field checked? table<string, boolean> the sizes for which a dynamic plan has been tried
---@field [string] any

---@class nn.graph.Capture
---@field calls nn.graph.Call[]
---@field guards nn.graph.Guards
---@field reach nn.graph.Reach
---@field watched table<table, boolean>
---@field modules table[]
---@field overrides table[]
local Capture = {}
Capture.__index = Capture

---Makes the plan depend on a module's fields.
---@param module table
---@param inLua? boolean whether each run calls it, and so reads those itself
function Capture:watch(module, inLua)
   if self.watched[module] then return end
   self.watched[module], self.modules[#self.modules + 1] = true, module
   if inLua then self:aside(guards.watchMode, self.guards, module) end
   self.reach:addCall(module, inLua)
end

---Sets a field until the capture ends.
---@param holder table
---@param key any
---@param value any
function Capture:override(holder, key, value)
   local fields = self.overrides[holder] or {}
   self.overrides[holder], fields[key] = fields, fields[key] or { other = rawget(holder, key) }
   holder[key] = value
end

---Has the plan neither depend on a module's field nor set it.
---@param module table
---@param key any
function Capture:ignore(module, key) self.reach:addTable(module, 'needed').free[key] = true end

---Exchanges the overrides for what was there before, or back again.
local function swapOverrides(capture)
   for holder, fields in pairs(capture.overrides) do
      for key, field in pairs(fields) do
         holder[key], field.other = field.other, rawget(holder, key)
      end
   end
end

local flag = ffi.new('bool[1]')

local function sampleOf(x) return adopt(C.TH_sampleOf(scope, x, flag)), flag[0] end

local function resume(capture, ok, ...)
   swapOverrides(capture)
   context.capture, capture.reach.isListening = capture, true
   C.TH_setCaptureAside(scope, false)
   if not ok then error((...), 0) end
   return ...
end

---Calls `f(...)` as eager code.
---@param f function
---@param ... any
---@return any ...
function Capture:aside(f, ...)
   context.capture, self.reach.isListening = nil, false
   C.TH_setCaptureAside(scope, true)
   swapOverrides(self)
   return resume(self, pcall(capturing.apart, f, ...))
end

local function rehearseOn(samples, call, rehearse, reach)
   call.settings = effects.soFar(reach)
   for i, sample in ipairs(samples) do
      samples[i] = sample:clone()
      if call.tracked[i] then samples[i]:requireGrad() end
   end
   return packing.flatten(rerun.second(nil, rehearse, packing.restore(call.arguments, samples)))
end

local function record(number, tensors, results)
   local from, to = ffi.new('THTensor *[?]', #tensors), ffi.new('THTensor *[?]', #results)
   for i, x in ipairs(tensors) do
      from[i - 1] = x
   end
   for i, x in ipairs(results) do
      to[i - 1] = x
   end
   if not C.TH_captureCall(scope, number, #tensors, from, #results, to) then return end
   local placeholders = {}
   for i = 1, #results do
      placeholders[i] = adopt(to[i - 1])
   end
   return placeholders
end

---Records `f(...)` as one node. To learn its results' shapes, it is called once now on real values,
---in a way that leaves no trace.
---@param f function
---@param rehearse? function to call now in its place
---@param ... any
---@return any ...
function Capture:call(f, rehearse, ...)
   local tensors, arguments = packing.flatten(...)
   local call = { f = f, arguments = arguments, tracked = {}, recording = engine.isRecording() }
   call.autocast = autocast.current and autocast.new(autocast.current.name)
   local samples, random = {}, generators.state()
   for i, x in ipairs(tensors) do
      samples[i], call.tracked[i] = TH.call(sampleOf, x)
   end
   generators.restore(random) -- Computing the samples has run the random ops so far.
   local results, skeleton = self:aside(rehearseOn, samples, call, rehearse or f, self.reach)
   call.results, call.form = skeleton, packing.form(skeleton)
   table.insert(self.calls, call)
   return packing.restore(skeleton, TH.call(record, #self.calls, tensors, results))
end

function calls.leaveToLua(f, ...) return assert(context.capture):call(f, nil, ...) end

---Calls the source, and refuses those of its effects on Lua that no run could repeat.
local function callChecked(random, source, ...)
   local given, skeleton = packing.flatten(...)
   local outputs, results = packing.flatten(capturing.call(source, ...))
   if generators.haveMoved(random) then
      TH.raise(
         'nn.Graph: its function cannot seed the generator or draw a Lua number, as that would'
            .. ' happen only once; draw a tensor, such as torch.rand(1)'
      )
   end
   local left, now = packing.flatten(...)
   local same = packing.form(now) == packing.form(skeleton)
   for i, x in ipairs(given) do
      same = same and rawequal(x, left[i])
   end
   if not same then
      TH.raise('nn.Graph: its function cannot change a table that it is given; return a new one')
   end
   return outputs, results
end

---A string among the arguments may name a field, and an object or a function leads further.
---@param skeleton nn.graph.Skeleton
local function reachArguments(reach, skeleton)
   reach:add(skeleton.value)
   for i, key in ipairs(skeleton.keys or {}) do
      reachArguments(reach, key)
      reachArguments(reach, skeleton.items[i])
   end
end

local function trace(capture, random, source, tensors, arguments, shapes)
   local placeholders = {}
   reachArguments(capture.reach, arguments)
   for i, x in ipairs(tensors) do
      placeholders[i] = shapes and handles.apply(C.TH_captureResizedInput, x, shapes + (i - 1))
         or handles.apply(C.TH_captureInput, x)
   end
   return callChecked(random, source, packing.restore(arguments, placeholders))
end

---@param changes nn.graph.Change[]
local function conclude(capture, changes, outputs)
   local eachRun, once = effects.sort(capture.reach, changes, outputs)
   for _, x in ipairs(outputs) do
      TH.call(C.TH_captureOutput, scope, x)
   end
   guards.settle(capture.guards, capture.reach)
   return {
      calls = capture.calls,
      guards = capture.guards,
      modules = capture.modules,
      effects = eachRun,
      firstEffects = once,
   }
end

---@return nn.graph.Capture? capture the one in progress, unless it has been set aside
function capturing.current() return context.capture end

---Calls `f(...)` as the program would, whatever the graph is a part of.
---@param f function
---@param ... any
---@return any ...
function capturing.apart(f, ...) return context.begin('program', nil, f, ...) end

---What calling a graph's source means.
---@param source function|table
---@param ... any
---@return any ...
function capturing.call(source, ...)
   local hasForward = type(source) == 'table' and type(source.forward) == 'function'
   local reach = context.capture and context.capture.reach
   if reach and hasForward then
      reach:need(source --[[@as table]], 'forward')
   end
   if reach then reach:add(source) end
   if hasForward then return source:forward(...) end
   return source(...)
end

---Captures a function or a module for arguments like these, as `packing.flatten` gave them. Whether
---or not that succeeds, it changes nothing.
---@param source function|table
---@param tensors torch.Tensor[]
---@param arguments nn.graph.Skeleton
---@param shapes? any an array of THShape for the tensors, if the plan is to be dynamic
---@return nn.graph.Plan
function capturing.plan(source, tensors, arguments, shapes)
   TH.check(C.TH_beginCapture(scope))
   local reach, random = Reach.new(), generators.watch()
   local capture = { calls = {}, guards = guards.new(), reach = reach, overrides = {} }
   capture.watched, capture.modules = {}, {}
   context.capture, comparisons.caller = setmetatable(capture, Capture), TH.programFrame()
   local ok, outcome, results = pcall(
      context.begin,
      'functional',
      nil,
      trace,
      capture,
      random,
      source,
      tensors,
      arguments,
      shapes
   )
   context.capture, comparisons.caller = nil, nil
   reach:finish()
   generators.stopWatching()
   generators.restore(random)
   swapOverrides(capture)
   local changes = effects.changes(reach)
   if ok then
      ok, outcome = pcall(conclude, capture, changes, outcome)
   end
   local handle = C.TH_endCapture(scope, ok)
   effects.undo(changes)
   reach:forgetValues()
   if not ok then error(outcome, 0) end
   TH.check(handle ~= nil)
   outcome.handle = ffi.gc(handle, C.TH_freeGraph)
   outcome.arguments, outcome.form, outcome.results = arguments, packing.form(arguments), results
   return outcome
end

return capturing
