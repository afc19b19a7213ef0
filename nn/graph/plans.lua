---A graph's plans: finding the one that serves a call, and capturing another if none does.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local autocast = require 'torch.autograd.autocast'
local calls = require 'torch.autograd.calls'
local capture = require 'nn.graph.capture'
local dynamic = require 'nn.graph.dynamic'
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

---Older plans are kept while the constants that they hold take no more than this.
local MOST_CONSTANT_BYTES = 32 * 2 ^ 20

---What a plan needs of the tensors, and of the settings that no table holds.
---@param shapes? any those that a dynamic plan needs, in place of the tensors' sizes and strides
local function layoutsOf(tensors, shapes)
   local parts = { engine.isRecording() and 'recording' or '', handles.default.name }
   parts[3] = autocast.current and autocast.current.name or ''
   for i, x in ipairs(tensors) do
      local layout = packing.layout(x, shapes and shapes[i - 1])
      parts[i + 3] = (calls.isTracked(x) and '*' or ' ') .. layout
   end
   return table.concat(parts, shapes and '?' or '')
end

---Whether a plan for fixed sizes was made for such tensors, in the present modes.
---@param plan nn.graph.Plan
---@param tensors torch.Tensor[]
---@return boolean
function plans.hasLayouts(plan, tensors) return plan.layouts == layoutsOf(tensors) end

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
local function captureSource(graph, tensors, skeleton, shapes)
   local source, scaler, before = graph.source, graph.scaler, gradients.scalings
   local function scaled(...) return withScaledLoss(scaler, capture.call(source, ...)) end
   local plan = capture.plan(scaler and scaled or source, tensors, skeleton, shapes)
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

local function captureForAllSizes(graph, tensors, skeleton, axes)
   local function captureAt(shapes) return captureSource(graph, tensors, skeleton, shapes) end
   return dynamic.plan(captureAt, axes, tensors)
end

jit.off(captureForAllSizes, true)

local function compile(graph, tensors, skeleton, axes)
   local timer = torch.Timer()
   local parameters = graph.optimizer and plans.parametersOf(graph.optimizer) or {}
   local plan = axes and captureForAllSizes(graph, tensors, skeleton, axes)
      or captureSource(graph, tensors, skeleton)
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
   plan.constantBytes = tonumber(C.TH_constantBytes(handle))
   graph.captures = graph.captures + 1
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

---A dynamic plan takes its tensors to be contiguous, which matters if the function changes one.
local function writesStrided(plan, tensors)
   for i, x in ipairs(tensors) do
      if C.TH_writesInput(plan.handle, i - 1) and not C.TH_isContiguous(x) then return true end
   end
   return false
end

local function takes(plan, tensors)
   if writesStrided(plan, tensors) then return false end
   if C.TH_prepareGraph(plan.handle, (arguments.tensorList(tensors, 'nn.Graph'))) then
      return true
   end
   C.TH_takeError()
   return false
end

---@class nn.graph.Search
---@field latest? nn.graph.Plan the last to have run on such tensors
---@field variants integer how many plans for the same arguments are out of date
---@field oldest? integer the place of the last of those
---@field wasDeclined? boolean whether a dynamic plan is up to date, but not for these sizes

---Makes a plan that serves the first of the list, or says what there is instead.
---@return nn.graph.Plan?
---@return nn.graph.Search?
local function find(list, layouts, form, tensors)
   local latest, variants, oldest, wasDeclined = nil, 0, nil, false
   for i, plan in ipairs(list) do
      if plan.layouts == layouts then
         latest = latest or plan
         if plan.form == form and plans.findChange(plan) then
            variants, oldest = variants + 1, i
         elseif plan.form == form and plan.checked and not takes(plan, tensors) then
            wasDeclined = true
         elseif plan.form == form then
            if i > 1 then table.insert(list, 1, table.remove(list, i)) end
            plan.streak = 0
            return plan
         end
      end
   end
   return nil, { latest = latest, variants = variants, oldest = oldest, wasDeclined = wasDeclined }
end

---@param search nn.graph.Search
---@param axes? nn.graph.Axis[]
local function add(graph, search, layouts, tensors, skeleton, axes)
   local list, streak = graph.plans, streakAfter(graph, search.latest, packing.form(skeleton))
   local plan = compile(graph, tensors, skeleton, axes)
   plan.layouts, plan.streak, graph.refused = layouts, streak, nil
   if search.variants >= MOST_VARIANTS then table.remove(list, search.oldest) end
   table.insert(list, 1, plan)
   list[MOST_PLANS + 1] = nil
   local bytes = 0
   for i = 2, #list do
      bytes = bytes + list[i].constantBytes
      if bytes > MOST_CONSTANT_BYTES and i > MOST_VARIANTS / 2 then list[i] = nil end
   end
   return plan
end

---A function that decides by its sizes is tried on each before the plan is trusted with it.
local function checkSizes(graph, plan, tensors, skeleton, axes)
   local sizes = dynamic.sizesOf(axes, tensors)
   local key = table.concat(sizes, ' ')
   if plan.checked[key] then return end
   local shapes = dynamic.shapesOf(axes, tensors, sizes)
   dynamic.checkAgreement(plan, captureSource(graph, tensors, skeleton, shapes))
   plan.checked[key] = true
end

---The dynamic plan for a call. There is none for a size of 0, nor for one of 1 if the function has
---other ops for that, nor if it changes a tensor that is not contiguous.
---@return nn.graph.Plan?
local function chooseDynamic(graph, tensors, skeleton)
   local axes = dynamic.axesOf(graph.dynamic, tensors, skeleton)
   local least = math.min(math.huge, unpack(dynamic.sizesOf(axes, tensors)))
   if least == 0 or least == math.huge then return nil end
   local layouts = layoutsOf(tensors, dynamic.shapesOf(axes, tensors))
   local plan, search = find(graph.plans, layouts, packing.form(skeleton), tensors)
   if plan then
      if plan.needsChecks then checkSizes(graph, plan, tensors, skeleton, axes) end
      return plan
   end
   ---@cast search nn.graph.Search
   -- Sizes that were equal at the capture may not have to be.
   if search.wasDeclined and (least == 1 or writesStrided(search.latest, tensors)) then
      return nil
   end
   plan = add(graph, search, layouts, tensors, skeleton, axes)
   if not takes(plan, tensors) then return nil end
   effects.apply(plan.firstEffects)
   return plan
end

---The plan for a call, which becomes the first of the graph's.
---@param graph table
---@param tensors torch.Tensor[]
---@param skeleton nn.graph.Skeleton
---@return nn.graph.Plan
function plans.choose(graph, tensors, skeleton)
   local general = graph.dynamic and chooseDynamic(graph, tensors, skeleton)
   if general then return general end
   local layouts = layoutsOf(tensors)
   local plan, search = find(graph.plans, layouts, packing.form(skeleton), tensors)
   if plan then return plan end
   plan = add(graph, assert(search), layouts, tensors, skeleton)
   effects.apply(plan.firstEffects)
   return plan
end

return plans
