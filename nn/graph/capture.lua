---Runs a function on placeholders, so that TH records its ops. Meanwhile `TH.capture` is the object
---below, which modules and autograd tell about what TH cannot see.
local TH = require 'torch.internal.TH'
local engine = require 'torch.autograd.engine'
local ffi = require 'ffi'
local generators = require 'torch.internal.generators'
local guards = require 'nn.graph.guards'
local handles = require 'torch.internal.handles'
local packing = require 'nn.graph.packing'
local passes = require 'nn.protocol.passes'

local C, scope, adopt = TH.C, TH.scope, handles.adopt

---A call of a Lua function that each run makes again.
---@class nn.graph.Call
---@field f function
---@field arguments nn.graph.Skeleton
---@field tracked boolean[] for each tensor among those
---@field recording boolean
---@field results nn.graph.Skeleton
---@field form string of the results

---A captured function.
---@class nn.graph.Plan
---@field handle any a THGraph *
---@field arguments? nn.graph.Skeleton
---@field form? string of the arguments
---@field results nn.graph.Skeleton
---@field calls nn.graph.Call[]
---@field guards nn.graph.Guards
---@field [string] any

---@class nn.graph.Capture
---@field calls nn.graph.Call[]
---@field guards nn.graph.Guards
---@field watched table<table, boolean>
---@field loans table[]
local Capture = {}
Capture.__index = Capture

---Makes the plan depend on a module's fields.
---@param module table
---@param inLua? boolean whether each run calls it, and so reads those itself
function Capture:watch(module, inLua)
   local watch = inLua and guards.watchMode or guards.watch
   if not self.watched[module] then watch(self.guards, module) end
   self.watched[module] = true
end

---Sets a field until the capture ends.
---@param holder table
---@param key any
---@param value any
function Capture:lend(holder, key, value)
   local loans = self.loans[holder] or {}
   self.loans[holder], loans[key] = loans, loans[key] or { other = rawget(holder, key) }
   holder[key] = value
end

---Exchanges what is lent for what was there before, or back again.
local function swapLoans(capture)
   for holder, loans in pairs(capture.loans) do
      for key, loan in pairs(loans) do
         holder[key], loan.other = loan.other, rawget(holder, key)
      end
   end
end

local flag = ffi.new('bool[1]')

local function sampleOf(x) return adopt(C.TH_sampleOf(scope, x, flag)), flag[0] end

local function resume(capture, ok, ...)
   swapLoans(capture)
   TH.capture = capture
   C.TH_setCaptureAside(scope, false)
   if not ok then error((...), 0) end
   return ...
end

---Calls `f(...)` as eager code.
---@param f function
---@param ... any
---@return any ...
function Capture:aside(f, ...)
   TH.capture = nil
   C.TH_setCaptureAside(scope, true)
   swapLoans(self)
   return resume(self, pcall(passes.asFunctions, false, f, ...))
end

local function rehearseOn(samples, call, rehearse)
   for i, sample in ipairs(samples) do
      samples[i] = sample:clone()
      if call.tracked[i] then samples[i]:requireGrad() end
   end
   return packing.flatten(rehearse(call.f, packing.restore(call.arguments, samples)))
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

local function justCall(f, ...) return f(...) end

---Records `f(...)` as one node. To learn its results' shapes, it is called once now on real values.
---@param f function
---@param rehearse? fun(f: function, ...): ... makes that call in a way that leaves no trace
---@param ... any
---@return any ...
function Capture:call(f, rehearse, ...)
   local tensors, arguments = packing.flatten(...)
   local call = { f = f, arguments = arguments, tracked = {}, recording = engine.isRecording() }
   local samples, randomState = {}, generators.state()
   for i, x in ipairs(tensors) do
      samples[i], call.tracked[i] = TH.call(sampleOf, x)
   end
   local results, skeleton = self:aside(rehearseOn, samples, call, rehearse or justCall)
   generators.restore(randomState)
   call.results, call.form = skeleton, packing.form(skeleton)
   table.insert(self.calls, call)
   return packing.restore(skeleton, TH.call(record, #self.calls, tensors, results))
end

---Calls f, and refuses those of its effects on Lua that would silently be missing from the runs.
local function callChecked(f, ...)
   local given, skeleton = packing.flatten(...)
   local randomState = torch.getRNGState()
   local outputs, results = packing.flatten(f(...))
   if not torch.getRNGState():equal(randomState) then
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

local function trace(capture, f, tensors, arguments)
   local placeholders = {}
   for i, x in ipairs(tensors) do
      placeholders[i] = handles.apply(C.TH_captureInput, x)
   end
   local outputs, results = callChecked(f, packing.restore(arguments, placeholders))
   for _, x in ipairs(outputs) do
      TH.call(C.TH_captureOutput, scope, x)
   end
   guards.settle(capture.guards)
   return {
      arguments = arguments,
      form = packing.form(arguments),
      results = results,
      calls = capture.calls,
      guards = capture.guards,
   }
end

---Captures f for arguments like these, as `packing.flatten` gave them.
---@param f function
---@param tensors torch.Tensor[]
---@param arguments nn.graph.Skeleton
---@return nn.graph.Plan
return function(f, tensors, arguments)
   local capture =
      setmetatable({ calls = {}, guards = guards.new(), watched = {}, loans = {} }, Capture)
   TH.check(C.TH_beginCapture(scope))
   TH.capture = capture
   local ok, plan = pcall(passes.asFunctions, true, trace, capture, f, tensors, arguments)
   TH.capture = nil
   local handle = C.TH_endCapture(scope, ok)
   swapLoans(capture)
   if not ok then error(plan, 0) end
   TH.check(handle ~= nil)
   plan.handle = ffi.gc(handle, C.TH_freeGraph)
   return plan
end
