---Runs backward passes. TH stops wherever the next step is a Lua function, and is resumed from
---here.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local callbacks = require 'torch.autograd.callbacks'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'

local C, scope, adopt = TH.C, TH.scope, handles.adopt

local engine = {}

---How many passes have added gradients to leaves, and how many of Torch7's there have been.
engine.accumulations, engine.torch7Passes = 0, 0

local function restoreRecording(recording, ok, ...)
   C.TH_setRecording(scope, recording)
   if not ok then error((...), 0) end
   return ...
end

---Calls `f(...)` with recording on or off, and returns its results.
---@param on boolean
---@param f function
---@param ... any
---@return any ...
function engine.recording(on, f, ...)
   return restoreRecording(C.TH_setRecording(scope, on), pcall(f, ...))
end

---@return boolean
function engine.isRecording() return (C.TH_isRecording(scope)) end

---What a pass asks of a callback. It is valid until that returns.
---@class torch.autograd.Request
---@field pass any a THPass *
---@field details any a THRequest *
---@field createGraph boolean
---@field retainGraph boolean
local Request = {}
Request.__index = Request

---The gradient of result i, or nil if that was not used.
---@param i integer
---@return torch.Tensor?
function Request:gradient(i)
   local gradient = self.details.gradients + (i - 1)
   if gradient.storage ~= nil then return TH.call(adopt, gradient) end
end

---@param i integer
---@return torch.Tensor
function Request:gradientOrZeros(i)
   local result = self.details.results + (i - 1)
   return self:gradient(i) or handles.apply(C.TH_zeros, result, result.shape)
end

---Whether the gradient of input i is of use.
---@param i integer
---@return boolean
function Request:wants(i) return C.TH_wantsGradient(self.pass, i - 1) end

local function asResult(pass, i, values) return adopt(C.TH_asResult(pass, i - 1, values)) end

---`values`, tracked as result i of the call.
---@param i integer
---@param values torch.Tensor
---@return torch.Tensor
function Request:asResult(i, values) return TH.call(asResult, self.pass, i, values) end

---Gives the gradient of input i. Nil stands for zero, or from a hook for no change.
---@param i integer
---@param gradient any
---@param name string to blame in an error
function Request:answer(i, gradient, name)
   if gradient == nil then return end
   if handles.kindOf(gradient) ~= 'tensor' then
      TH.raise('backward: %s: a gradient cannot be %s', name, arguments.describe(gradient))
   end
   TH.check(C.TH_answer(self.pass, i - 1, gradient, name))
   C.TH_endCall(scope)
end

---What is to be called when the outermost pass ends. Nil between passes.
---@type function[]?
local closers

---From a hook: has `close` called when the outermost pass ends, with whether that succeeded. If it
---did not, `close` must use no tensor.
---@param close fun(succeeded: boolean)
function engine.atEnd(close) table.insert(assert(closers), close) end

local function endPass(ok, ...)
   local list, problem = closers or {}, ...
   closers = nil
   for _, close in ipairs(list) do
      if ok and C.TH_status() == C.TH_OK then
         ok, problem = pcall(close, true)
      else
         close(false)
      end
   end
   if not ok then error(problem, 0) end
   return ...
end

---Calls `f(...)`. To `engine.atEnd`, the passes that it runs are parts of one.
---@param f function
---@param ... any
---@return any ...
function engine.asOnePass(f, ...)
   if closers then return f(...) end
   closers = {}
   return endPass(pcall(f, ...))
end

---Answers the pass's requests until it ends.
local function serve(pass, details, options)
   local request = setmetatable({
      pass = pass,
      createGraph = not not options.createGraph,
      retainGraph = not not (options.retainGraph or options.createGraph),
   }, Request)
   while details ~= nil do
      request.details = details
      engine.recording(request.createGraph, callbacks.get(details.callback), request)
      details = C.TH_advance(pass)
   end
end

local function gradientsOf(pass, inputs)
   local list = {}
   for i, input in ipairs(inputs) do
      list[i] = adopt(C.TH_gradientOf(pass, input))
   end
   return list
end

---The outputs, the seeds and the inputs in a row, followed by room for as many gradients.
local function arrayOf(outputs, seeds, inputs)
   local count = #outputs
   local array = ffi.new('THTensor *[?]', 2 * (count + #inputs))
   for i = 1, count do
      array[i - 1], array[count + i - 1] = outputs[i], seeds[i]
   end
   for i, input in ipairs(inputs) do
      array[2 * count + i - 1] = input
   end
   return array
end

local function record(outputs, seeds, inputs, flags)
   local array, count, list = arrayOf(outputs, seeds, inputs), #outputs, {}
   local to, found = array + 2 * count, array + 2 * count + #inputs
   if C.TH_gradients(scope, count, array, array + count, #inputs, to, found, flags) then
      for i = 1, #inputs do
         list[i] = adopt(found[i - 1])
      end
   end
   return list
end

---`engine.run` during a capture, whose graph is to compute the gradients of `inputs`.
---@param outputs torch.Tensor[]
---@param seeds table<integer, torch.Tensor>
---@param inputs torch.Tensor[]
---@param options { createGraph?: boolean }
---@return table<integer, torch.Tensor>
function engine.record(outputs, seeds, inputs, options)
   return TH.call(record, outputs, seeds, inputs, options.createGraph and C.TH_CREATE_GRAPH or 0)
end

---Propagates `seeds` back from `outputs`. There is no second try when memory runs out, as some
---gradients would be added twice.
---@param outputs torch.Tensor[]
---@param seeds table<integer, torch.Tensor> that of an output with one element may be absent
---@param inputs? torch.Tensor[] if nil, the gradients go to the leaves
---@param options { retainGraph?: boolean, createGraph?: boolean, lateHooksOnly?: boolean }
---@param start? any the position of the tape at which to stop
---@return table<integer, torch.Tensor> gradients of those inputs that have one
function engine.run(outputs, seeds, inputs, options, start)
   local count, inputCount = #outputs, inputs and #inputs or 0
   local array = arrayOf(outputs, seeds, inputs or {})
   local flags = (options.retainGraph and C.TH_RETAIN_GRAPH or 0)
      + (options.createGraph and C.TH_CREATE_GRAPH or 0)
      + (options.lateHooksOnly and C.TH_LATE_HOOKS_ONLY or 0)
   if not inputs then engine.accumulations = engine.accumulations + 1 end
   local to = inputs and array + 2 * count
   local pass = C.TH_newPass(scope, count, array, array + count, inputCount, to, flags, start or 0)
   TH.check(pass ~= nil)
   local ok, result, details = true, nil, C.TH_advance(pass)
   if details ~= nil then
      ok, result = pcall(engine.asOnePass, serve, pass, details, options)
   end
   if ok and inputs and C.TH_status() == C.TH_OK then
      ok, result = pcall(TH.call, gradientsOf, pass, inputs)
   end
   C.TH_freePass(pass)
   if not ok then error(result, 0) end
   TH.check(C.TH_status() == C.TH_OK)
   return result --[[@as table]]
end

local function findSources(outputs, start)
   local from, count = arguments.tensorList(outputs, 'autograd')
   local found = C.TH_findSources(scope, count, from, start, 0, nil)
   local array, sources = ffi.new('THTensor *[?]', found), {}
   for i = 1, C.TH_findSources(scope, count, from, start, found, array) do
      sources[i] = adopt(array[i - 1])
   end
   return sources
end

---Stand-ins for the leaves, and for the tracked tensors from before the position `start` of the
---tape, that have gone into `outputs` since.
---@param outputs torch.Tensor[]
---@param start any
---@return torch.Tensor[]
function engine.sources(outputs, start) return TH.call(findSources, outputs, start) end

return engine
