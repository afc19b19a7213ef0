---Plans that serve every size of some dimensions. TH makes one from captures at several sizes.
local TH = require 'torch.internal.TH'
local describe = require('torch.internal.arguments').describe
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'
local packing = require 'nn.graph.packing'
local tree = require 'torch.internal.tree'
local trials = require 'nn.graph.trials'

local C = TH.C

local dynamic = {}

---As many as TH takes.
local MOST_NEAR_TRIALS = 96

---How many of the numbers that a function can read are tried as sizes.
local MOST_NUMBERS = 32

---A function that calls Lua has to be computed for a trial, so none is larger than this.
local LARGEST_COMPUTED = 100

---A dimension of a tensor among the arguments.
---@class nn.graph.Axis
---@field tensor integer its place in the list of them
---@field dim integer
---@field argument integer

---Captures the function with inputs of some shapes.
---@alias nn.graph.Capturer fun(shapes: any): nn.graph.Plan

---A checked copy of the option `dynamic`, or of a list or a table in it.
---@param dims any
---@param depth? integer
---@return table
function dynamic.readDimensions(dims, depth)
   depth = depth or 0
   local isList, copy = depth > 0 and type(dims) == 'table' and type(dims[1]) == 'number', {}
   if type(dims) ~= 'table' then
      TH.raise(
         'nn.Graph: dynamic has a list of dimensions for each argument, not %s',
         describe(dims)
      )
   end
   for key, item in pairs(dims) do
      if isList and not (type(item) == 'number' and item >= 1 and item % 1 == 0) then
         TH.raise('nn.Graph: a dynamic dimension cannot be %s', describe(item))
      elseif depth == 0 and type(key) ~= 'number' then
         TH.raise('nn.Graph: dynamic is a list, and cannot have the key %s', describe(key))
      end
      copy[key] = isList and item
         or item and dynamic.readDimensions(item, tree.deeper(depth))
         or nil
   end
   return copy
end

local function addAxes(axes, dims, skeleton, tensors, argument)
   if type(dims[1]) == 'number' and skeleton.tensor then
      for _, dim in ipairs(dims) do
         if dim > tensors[skeleton.tensor]:dim() then
            TH.raise('nn.Graph: argument %d has no dimension %d to be dynamic', argument, dim)
         end
         table.insert(axes, { tensor = skeleton.tensor, dim = dim, argument = argument })
      end
   end
   for i, key in ipairs(skeleton.keys or {}) do
      local inner = type(dims[1]) == 'number' and dims or dims[tonumber(key.number) or key.value]
      if inner then
         addAxes(axes, inner, skeleton.items[i], tensors, argument or tonumber(key.number))
      end
   end
   return axes
end

---The dimensions that the option `dynamic` names in a call.
---@param option table
---@param tensors torch.Tensor[]
---@param skeleton nn.graph.Skeleton
---@return nn.graph.Axis[]
function dynamic.axesOf(option, tensors, skeleton) return addAxes({}, option, skeleton, tensors) end

---@param axes nn.graph.Axis[]
---@param tensors torch.Tensor[]
---@return nn.graph.Sizes
function dynamic.sizesOf(axes, tensors)
   local sizes = {}
   for i, axis in ipairs(axes) do
      sizes[i] = tonumber(handles.header(tensors[axis.tensor]).size[axis.dim - 1])
   end
   return sizes
end

---The shapes of the tensors, with other sizes for the axes.
---@param axes nn.graph.Axis[]
---@param tensors torch.Tensor[]
---@param sizes? nn.graph.Sizes 0 for each if absent
---@return any shapes an array of THShape
function dynamic.shapesOf(axes, tensors, sizes)
   local shapes = ffi.new('THShape[?]', #tensors)
   for i, x in ipairs(tensors) do
      shapes[i - 1] = handles.header(x).shape
   end
   for i, axis in ipairs(axes) do
      shapes[axis.tensor - 1].size[axis.dim - 1] = sizes and sizes[i] or 0
   end
   return shapes
end

-- Comparing captures

local function describeEffects(list, parts)
   for _, effect in ipairs(list) do
      local skeleton = effect.skeleton or select(2, packing.flatten(effect.value))
      table.insert(parts, ('%s=%s'):format(tostring(effect.key), (packing.form(skeleton))))
   end
end

---A text of all that a plan does in Lua.
---@param plan nn.graph.Plan
local function conductOf(plan)
   local parts = { (packing.form(plan.results)) }
   describeEffects(plan.effects, parts)
   for i, call in ipairs(plan.calls) do
      table.insert(parts, i .. packing.form(call.arguments) .. call.form)
      describeEffects(call.settings, parts)
   end
   table.sort(parts)
   return table.concat(parts, ' ')
end

local function checkConduct(plan, other)
   if conductOf(plan) == conductOf(other) then return end
   TH.raise(
      'nn.Graph: its function returns, keeps or passes to Lua a value that is no tensor and '
         .. 'depends on a dynamic size'
   )
end

local function checked(ok)
   if not ok then TH.raise('nn.Graph: %s', ffi.string(C.TH_takeError())) end
end

local function release(plan) C.TH_freeGraph(ffi.gc(plan.handle, nil)) end

---Raises unless a dynamic plan does what another capture does, which is then freed.
---@param plan nn.graph.Plan
---@param other nn.graph.Plan
function dynamic.checkAgreement(plan, other)
   checked(C.TH_checkAgreement(plan.handle, other.handle))
   checkConduct(plan, other)
   release(other)
end

-- Capturing

---@param plans nn.graph.Plan[]
---@return nn.graph.Plan
local function generalize(plans)
   local list = ffi.new('THGraph *[?]', #plans)
   for i, plan in ipairs(plans) do
      list[i - 1] = plan.handle
   end
   local handle, chosen = C.TH_generalize(#plans, list), nil
   checked(handle ~= nil)
   for _, plan in ipairs(plans) do
      if plan.handle == handle then
         chosen = plan
      else
         release(plan)
      end
   end
   for _, plan in ipairs(plans) do
      checkConduct(chosen, plan)
   end
   return assert(chosen)
end

---The sizes that a function's own comparisons may single out.
---@param reach nn.graph.Reach
local function telltaleSizes(reach)
   local sizes = {}
   for number in pairs(reach.numbers) do
      if number > 2 and number < 2 ^ 31 and number % 1 == 0 then table.insert(sizes, number) end
   end
   table.sort(sizes)
   return { unpack(sizes, 1, math.min(#sizes, MOST_NUMBERS)) }
end

---An attempt that captures the function once for any sizes, and gives `use` each plan. A function
---need not take all sizes, so its error is only kept.
local function attempting(state, use)
   return function(sizes)
      local key = table.concat(sizes, ' ')
      if state.tried[key] == nil then
         local ok, outcome =
            pcall(state.capture, dynamic.shapesOf(state.axes, state.tensors, sizes))
         state.tried[key], state.problem = ok, ok and state.problem or outcome
         if ok then use(outcome, sizes) end
      end
      return state.tried[key]
   end
end

---@return any
local function refuseAxis(axis, problem)
   return TH.raise(
      'nn.Graph: dimension %d of argument %d is dynamic, but other sizes of it fail: %s',
      axis.dim,
      axis.argument,
      tostring(problem)
   )
end

---Captures a function for all sizes of some axes. None of the present ones may be 0.
---@param capture nn.graph.Capturer
---@param axes nn.graph.Axis[]
---@param tensors torch.Tensor[]
---@return nn.graph.Plan
function dynamic.plan(capture, axes, tensors)
   local given, dims = dynamic.sizesOf(axes, tensors), {}
   for i, axis in ipairs(axes) do
      dims[i] = axis.dim
   end
   local near = { capture(dynamic.shapesOf(axes, tensors, given)) }
   local state = { capture = capture, axes = axes, tensors = tensors }
   state.tried = { [table.concat(given, ' ')] = true }
   local attempt = attempting(state, function(plan)
      if #near < MOST_NEAR_TRIALS then table.insert(near, plan) end
   end)
   local sizes = trials.withoutOnes(given, attempt)
   if not sizes then return refuseAxis(axes[1], state.problem) end
   local moves, stuck = trials.findMoves(sizes, dims, attempt)
   if stuck then refuseAxis(axes[stuck], state.problem) end
   local most = #near[1].calls > 0 and LARGEST_COMPUTED or math.huge
   trials.tryNear(sizes, moves, most, attempt)
   local plan = generalize(near)
   local reach = assert(plan.guards.reach)
   plan.needsChecks = reach.readsSizes and reach.decides
   trials.tryFar(
      sizes,
      moves,
      plan.needsChecks and telltaleSizes(reach) or {},
      most,
      attempting(state, function(other) dynamic.checkAgreement(plan, other) end)
   )
   plan.firstEffects, plan.checked = near[1].firstEffects, state.tried
   return plan
end

-- Compiled code would hold on to the closures, and so to the tensors.
jit.off(dynamic.plan, true)
jit.off(attempting, true)

return dynamic
