---A graph's plans: finding the one that serves a call, and capturing another if none does.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local autocast = require 'torch.autograd.autocast'
local calls = require 'torch.autograd.calls'
local capture = require 'nn.graph.capture'
local effects = require 'nn.graph.effects'
local engine = require 'torch.autograd.engine'
local gradients = require 'torch.internal.gradients'
local guards = require 'nn.graph.guards'
local handles = require 'torch.internal.handles'
local packing = require 'nn.graph.packing'

local C = TH.C

local plans = {}

---The second is for one signature. Such plans may hold weights that the model has let go.
local MOST_PLANS, MOST_VARIANTS = 64, 8

---How many calls in a row may each be captured anew, though their tensors are alike.
local LONGEST_STREAK = 8

---What a plan needs of the tensors, and of the settings that no table holds.
local function layoutsOf(tensors)
   local parts = { engine.isRecording() and 'recording' or '', handles.default.name }
   parts[3] = autocast.current and autocast.current.name or ''
   for i, x in ipairs(tensors) do
      parts[i + 3] = (calls.isTracked(x) and '*' or ' ') .. packing.layout(x)
   end
   return table.concat(parts)
end

---The tensors that an optimizer steps, with those that it steps as one.
---@param optimizer table
---@return torch.Tensor[]
function plans.parametersOf(optimizer)
   if optimizer.listTensors then return optimizer:listTensors() end
   local list = {}
   for _, group in ipairs(optimizer.paramGroups or {}) do
      table.move(group.params, 1, #group.params, #list + 1, list)
   end
   return list
end

local function withScaledLoss(scaler, loss, ...) return scaler:scale(loss), loss, ... end

---Captures a graph's source. With a scaler, the scaled loss comes before its results.
local function captureSource(graph, tensors, skeleton)
   local source, scaler, before = graph.source, graph.scaler, gradients.scalings
   local function scaled(...) return withScaledLoss(scaler, capture.call(source, ...)) end
   local plan = capture.plan(scaler and scaled or source, tensors, skeleton)
   -- A program that scales the loss itself can unscale the gradients only in `beforeStep`.
   local isAllowed = not graph.optimizer or graph.beforeStep and not scaler
   if not isAllowed and gradients.scalings > before + (scaler and 1 or 0) then
      TH.raise(
         'nn.Graph: a training step would update by scaled gradients; return the loss as it is, '
            .. 'and give the graph the option scaler'
      )
   end
   return plan
end

jit.off(captureSource, true)

local function compile(graph, tensors, skeleton)
   local timer = torch.Timer()
   local parameters = graph.optimizer and plans.parametersOf(graph.optimizer) or {}
   local plan = captureSource(graph, tensors, skeleton)
   local handle = plan.handle
   plan.captureSeconds, plan.leaves, plan.replaced = timer:time().real, {}, {}
   for i = 1, C.TH_graphStateCount(handle) do
      plan.leaves[i] = handles.apply(C.TH_graphLeaf, handle, i - 1)
   end
   for _, x in ipairs(parameters) do
      C.TH_askToReplaceGradient(handle, arguments.tensor(x, 'nn.Graph'))
   end
   local mode = graph.optimizer and C.TH_GRAPH_STEP or C.TH_GRAPH_SPLIT
   TH.check(C.TH_compileGraph(handle, mode, graph.passes))
   for _, x in ipairs(parameters) do
      plan.replaced[x] = C.TH_replacesGradient(handle, x)
   end
   if graph.plans[1] then C.TH_shareMemory(handle, graph.plans[1].handle) end
   graph.captures = graph.captures + 1
   effects.apply(plan.firstEffects)
   return plan
end

---Finds why a plan no longer serves.
---@param plan nn.graph.Plan
---@return string? name of something that has changed
---@return any value that it has now, if it is a value of Lua's
function plans.findChange(plan)
   local name, value = guards.findChange(plan.guards)
   if name then return name, value end
   if not C.TH_graphIsCurrent(plan.handle) then return 'a tensor' end
end

---Counts the calls in a row that a new value in Lua has made it capture, and refuses too many. A
---value that is then given twice has stopped changing.
---@param latest? nn.graph.Plan the last to have run on such tensors
local function streakAfter(graph, latest, form)
   if not latest then return 0 end
   local name, value = plans.findChange(latest)
   if latest.form ~= form then
      name, value = 'a number, a string or an object among the arguments', form
   end
   if value == nil or rawequal(value, graph.refused) then return 0 end
   if latest.streak < LONGEST_STREAK - 1 then return latest.streak + 1 end
   graph.refused = value
   return TH.raise(
      'nn.Graph: %s has changed at each of the last %d calls, and each change costs a capture; '
         .. '%s',
      name,
      LONGEST_STREAK,
      type(value) == 'table' and 'pass it as an argument, or return it' or 'pass it as a tensor'
   )
end

---The plan for a call, which becomes the first of the graph's.
---@param graph table
---@param tensors torch.Tensor[]
---@param skeleton nn.graph.Skeleton
---@return nn.graph.Plan
function plans.choose(graph, tensors, skeleton)
   local list, layouts, form = graph.plans, layoutsOf(tensors), packing.form(skeleton)
   local latest, variants, oldest = nil, 0, nil
   for i, plan in ipairs(list) do
      if plan.layouts == layouts then
         latest = latest or plan
         if plan.form == form then
            if not plans.findChange(plan) then
               if i > 1 then table.insert(list, 1, table.remove(list, i)) end
               plan.streak = 0
               return plan
            end
            variants, oldest = variants + 1, i
         end
      end
   end
   local streak = streakAfter(graph, latest, form)
   local plan = compile(graph, tensors, skeleton)
   plan.layouts, plan.streak, graph.refused = layouts, streak, nil
   if variants >= MOST_VARIANTS then table.remove(list, oldest) end
   table.insert(list, 1, plan)
   list[MOST_PLANS + 1] = nil
   return plan
end

return plans
