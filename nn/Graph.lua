local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local dispatch = require 'nn.protocol.dispatch'
local engine = require 'torch.autograd.engine'
local ffi = require 'ffi'
local option = require 'torch.internal.options'
local rerun = require 'torch.autograd.rerun'

local C, describe = TH.C, arguments.describe

-- Loaded with the first graph, so that programs without one start sooner.
local capture, packing, plans, run

local function loadCompiler()
   capture, packing = require 'nn.graph.capture', require 'nn.graph.packing'
   plans, run = require 'nn.graph.plans', require 'nn.graph.run'
end

---@class nn.GraphOptions
---@field optimizer? optim.Optimizer makes each call a training step: the first result is the loss,
---whose gradients replace those of the optimizer's parameters, which it then updates
---@field beforeStep? fun(...): boolean? is called with the results of each training step, between
---its backward pass and its update, to clip the gradients for instance. If it returns false there
---is no update
---@field scaler? optim.GradScaler scales the loss of a training step for its backward pass, and is
---updated after it. The results, and the gradients that `beforeStep` sees, are not scaled
---@field dynamic? table for each argument, the dimensions whose sizes may vary without a new
---capture, as in `{{1}, {1, 2}}`. A table of tensors has one list for all, or a table of lists
---@field passes? string[] only these, of 'simplify', 'fold', 'cse', 'dce', 'group', 'foldNorm',
---'fuse', 'nhwc', 'pack', 'chain' and 'plan'. By default all run, each where it is a gain

---A function or a module, compiled. Call it as you would that. The first call with arguments of
---some types and shapes captures its ops, and later ones run those from C.
---
---```lua
---local layer = nn.Linear(4, 2)
---local graph = nn.Graph(function(x) return nn.functional.relu(layer:forward(x)) end)
---print(graph(torch.randn(8, 4)):size()) --> {8, 2}
---```
---@class nn.Graph
---@field private source? function|table
---@field private optimizer? table
---@field private beforeStep? function
---@field private scaler? table
---@field private dynamic? table
---@field private passes? string
---@field private plans nn.graph.Plan[] the latest to have run is first
---@field private captures integer
---@field private refused? any the value for which a capture was last refused as one too many
---@overload fun(source: function|nn.Module|nn.Criterion, options?: nn.GraphOptions): nn.Graph
local Graph = torch.class('nn.Graph')

local function readPasses(names)
   if names == nil then return nil end
   if type(names) ~= 'table' then
      TH.raise('nn.Graph: passes must be a list, not %s', describe(names))
   end
   for _, name in pairs(names) do
      if type(name) ~= 'string' or not name:find('^%w+$') then
         TH.raise('nn.Graph: a pass has a name, and cannot be %s', describe(name))
      end
   end
   local list = table.concat(names, ',')
   TH.check(C.TH_checkPasses(list))
   return list
end

local function isObjectWith(value, method)
   return type(value) == 'table' and type(value[method]) == 'function'
end

local function isCallable(value)
   return type(value) == 'function' or isObjectWith(getmetatable(value), '__call')
end

local OPTIONS =
   { optimizer = true, beforeStep = true, scaler = true, dynamic = true, passes = true }

---@param source function|nn.Module|nn.Criterion
---@param options? nn.GraphOptions
function Graph:__init(source, options)
   options = option.known(options, OPTIONS, 'nn.Graph')
   if not (isCallable(source) or isObjectWith(source, 'forward')) then
      TH.raise('nn.Graph: expected a function or a module, got %s', describe(source))
   end
   local optimizer = options.optimizer
   if
      optimizer ~= nil
      and not (isObjectWith(optimizer, 'step') and isObjectWith(optimizer, 'zeroGrad'))
   then
      TH.raise('nn.Graph: the optimizer cannot be %s', describe(optimizer))
   end
   if options.beforeStep ~= nil and not (optimizer and isCallable(options.beforeStep)) then
      TH.raise('nn.Graph: beforeStep must be a function, and needs an optimizer')
   end
   if options.scaler ~= nil and not (optimizer and isObjectWith(options.scaler, 'unscale')) then
      TH.raise('nn.Graph: scaler must be an optim.GradScaler, and needs an optimizer')
   end
   self.beforeStep, self.scaler = options.beforeStep, options.scaler
   self.source, self.optimizer, self.passes = source, optimizer, readPasses(options.passes)
   self.dynamic = options.dynamic ~= nil
         and require('nn.graph.dynamic').readDimensions(options.dynamic)
      or nil
   self.plans, self.captures = {}, 0
end

local function latestPlan(graph, tensors, skeleton)
   local plan = graph.plans[1]
   local count, form = C.TH_graphInputCount(plan.handle), packing.form(skeleton)
   if #tensors ~= count then TH.raise('nn.Graph: expected %d tensors, got %d', count, #tensors) end
   if plan.form and plan.form ~= form then
      TH.raise(
         'nn.Graph: apart from their tensors, the arguments must be those that it was saved with, '
            .. 'or in runLatest last called with'
      )
   end
   return plan
end

---Zeroing is a pass over all the gradients, which a step that overwrites each can do without.
local function needsZeroing(optimizer, plan)
   for _, x in ipairs(plans.parametersOf(optimizer)) do
      if not plan.replaced[x] and x.grad then return true end
   end
   return not optimizer.paramGroups
end

local function step(graph, ...)
   if not graph.beforeStep or graph.beforeStep(...) ~= false then graph.optimizer:step() end
   return ...
end

---The plan's first result is the scaled loss, which the caller does not get.
local function stepByScaler(graph, _, ...)
   local scaler, optimizer = graph.scaler, graph.optimizer
   scaler:unscale(optimizer)
   if not graph.beforeStep or graph.beforeStep(...) ~= false then scaler:step(optimizer) end
   scaler:update()
   return ...
end

---@param ... any tensors, which may be in nested tables, and any other values
---@return any ...
function Graph:__call__(...)
   if not run then loadCompiler() end
   local outer = capture.current()
   if outer and self.optimizer then
      TH.raise('nn.Graph: a training step cannot be part of another graph')
   elseif outer and not self.source then
      return outer:call(function(...) return self(...) end, nil, ...)
   elseif self.source and not self.optimizer and (outer or rerun.isExact()) then
      return rerun.amongModules(capture.call, self.source, ...)
   end
   if self.optimizer and not engine.isRecording() then
      TH.raise('nn.Graph: a training step cannot run under torch.noGrad')
   end
   local tensors, skeleton = packing.flatten(...)
   local plan = (self.source and plans.choose or latestPlan)(self, tensors, skeleton)
   for _, module in ipairs(rerun.isActive() and plan.modules or {}) do
      dispatch.visit(module)
   end
   if not self.optimizer then return run(plan, tensors) end
   if needsZeroing(self.optimizer, plan) then self.optimizer:zeroGrad() end
   return (self.scaler and stepByScaler or step)(self, engine.asOnePass(run, plan, tensors))
end

---The same as calling the graph, so that it can stand where a program has a module's `forward`.
---@param ... any
---@return any ...
function Graph:forward(...) return self(...) end

---Runs the plan of the latest call on other tensors, without looking for what has changed in Lua.
---That saves a large model's graph a fraction of a millisecond, in a loop that changes nothing.
---@param ... any arguments of the same types and sizes
---@return any ...
function Graph:runLatest(...)
   if not run then loadCompiler() end
   if self.optimizer or self.dynamic or not self.plans[1] then
      TH.raise(
         'runLatest: it needs a graph that has been called, without an optimizer or dynamic sizes'
      )
   end
   local tensors, skeleton = packing.flatten(...)
   if self.source and not plans.hasLayouts(self.plans[1], tensors) then
      TH.raise('runLatest: the types, the sizes and what is tracked must be as in the latest call')
   end
   return run(latestPlan(self, tensors, skeleton), tensors)
end

---`torch.save` keeps what the graph was made of, and the copy captures that anew.
---@private
function Graph:__write(file)
   if not self.source then TH.raise('nn.Graph: a loaded graph can only be written by its save') end
   file:writeObject {
      source = self.source,
      optimizer = self.optimizer,
      beforeStep = self.beforeStep,
      scaler = self.scaler,
      dynamic = self.dynamic,
      passes = self.passes,
      plans = {},
      captures = 0,
   }
end

---@private
function Graph:__read(file)
   for key, value in pairs(file:readObject()) do
      self[key] = value
   end
end

local function latest(graph, name)
   if not torch.isTypeOf(graph, 'nn.Graph') then
      TH.raise('%s: expected a graph, got %s', name, describe(graph))
   end
   return graph.plans[1] or TH.raise('%s: the graph has not been called yet', name)
end

local function textOf(plan, dot)
   local text = C.TH_graphText(plan.handle, dot)
   TH.check(text ~= nil)
   return ffi.string(text)
end

---The compiled IR of the latest call, as text.
---@return string
function Graph:ir() return textOf(latest(self, 'ir'), false) end

---The same for Graphviz.
---@return string
function Graph:dot() return textOf(latest(self, 'dot'), true) end

---@class nn.GraphStats
---@field ops table<string, integer> how many instructions there are of each op
---@field passes { name: string, seconds: number }[] the stages of compiling, in order
---@field memory { planned: number, unplanned: number, hoisted: number } the bytes that a run's
---temporaries take, those that they would if none were shared, and those computed from the weights
---@field captures integer how many times the function has been captured
---@field recordings { made: integer, refused: integer, reason?: string } on a GPU, the runs of
---instructions that have become CUDA graphs, those that could not, and why the last could not

---Figures about the plan of the latest call.
---@return nn.GraphStats
function Graph:stats()
   local plan = latest(self, 'stats')
   local stats, ops = C.TH_graphStats(plan.handle), {}
   local passes = { plan.captureSeconds and { name = 'capture', seconds = plan.captureSeconds } }
   for i = 0, math.huge do
      local name = C.TH_graphOpName(plan.handle, i)
      if name == nil then break end
      name = ffi.string(name)
      if name ~= '' then ops[name] = (ops[name] or 0) + 1 end
   end
   for i = 0, stats.stageCount - 1 do
      table.insert(
         passes,
         { name = ffi.string(stats.stageNames[i]), seconds = stats.stageSeconds[i] }
      )
   end
   local memory = {
      planned = tonumber(stats.arenaBytes),
      unplanned = tonumber(stats.naiveBytes),
      hoisted = tonumber(stats.hoistedBytes),
   }
   local recordings = {
      made = stats.recorded,
      refused = stats.refused,
      reason = stats.refused > 0 and ffi.string(stats.refusal) or nil,
   }
   return {
      ops = ops,
      passes = passes,
      memory = memory,
      captures = self.captures,
      recordings = recordings,
   }
end

local function checkPath(path, name)
   if type(path) ~= 'string' or path:find('%z') then
      TH.raise('%s: expected a path, got %s', name, describe(path))
   end
   return path
end

---Writes the forward pass of the latest call, with the present weights, to a file that replaces any
---earlier one all at once. A graph that calls Lua functions cannot be saved.
---@param path string
function Graph:save(path)
   local plan = latest(self, 'save')
   if self.scaler then
      TH.raise('save: a training step with a scaler cannot be saved; make a graph of the model')
   elseif self.source and plans.findChange(plan) then
      TH.raise('save: the model has changed since the graph was last called; call it again first')
   elseif self.dynamic and next(self.dynamic) and not plan.checked then
      TH.raise(
         'save: the latest call had a capture of its own, which serves no other sizes; call '
            .. 'the graph on contiguous tensors whose dynamic sizes are at least 2'
      )
   end
   require('nn.graph.file').save(plan, checkPath(path, 'save'))
end

---Reads a graph for inference. It takes arguments of the types and shapes that it was saved with,
---but for the sizes that were dynamic.
---@param path string
---@param options? { passes?: string[] }
---@return nn.Graph
function Graph.load(path, options)
   local passes = readPasses(option.known(options, { passes = true }, 'nn.Graph.load').passes)
   local graph = torch.factory('nn.Graph')()
   graph.plans = { require('nn.graph.file').load(checkPath(path, 'nn.Graph.load'), passes) }
   graph.captures = 0
   return graph
end
