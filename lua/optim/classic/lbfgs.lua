---Limited-memory BFGS.
local handles = require 'torch.internal.handles'
local method = require 'optim.classic.method'

---@class optim
local optim = require 'optim.internal.package'

local number = method.number

-- A step along which the gradient changed less than this would spoil the inverse Hessian.
local LEAST_CURVATURE = 1e-10

---Adds the last step, and the change of gradient over it, to the history. Torch7's saved states
---have the steps in `old_dirs` and the changes in `old_stps`.
local function remember(state, gradient, capacity)
   local step, change = state.d * state.t, gradient - state.g_old
   local curvature = change:dot(step)
   if curvature > LEAST_CURVATURE then
      table.insert(state.old_dirs, step)
      table.insert(state.old_stps, change)
      state.Hdiag = curvature / change:dot(change)
   end
   while #state.old_dirs > math.max(capacity, 0) do
      table.remove(state.old_dirs, 1)
      table.remove(state.old_stps, 1)
   end
end

-- A pair's curvature is a fifth of the work of using it, and never changes.
local curvatures = setmetatable({}, { __mode = 'k' })

---Sets `state.d` to minus the inverse Hessian times the gradient, by the two-loop recursion.
local function aim(state, gradient)
   local steps, changes, weights = state.old_dirs, state.old_stps, {}
   local direction = state.d:mul(gradient, -1)
   for i = #steps, 1, -1 do
      curvatures[steps[i]] = curvatures[steps[i]] or changes[i]:dot(steps[i])
      weights[i] = steps[i]:dot(direction) / curvatures[steps[i]]
      direction:add(-weights[i], changes[i])
   end
   direction:mul(state.Hdiag)
   for i = 1, #steps do
      direction:add(weights[i] - changes[i]:dot(direction) / curvatures[steps[i]], steps[i])
   end
end

---Chooses the direction `state.d` and the length `state.t` of the next step.
---@return number slope of the loss along the direction
local function plan(state, loss, gradient, config)
   state.nIter = state.nIter + 1
   local rate = number(config, 'learningRate', 1)
   if state.nIter == 1 then
      state.d, state.g_old = gradient:clone(), gradient:clone()
      state.old_dirs, state.old_stps, state.Hdiag = {}, {}, 1
      rate = rate * math.min(1, 1 / gradient:norm(1))
   else
      remember(state, gradient, number(config, 'nCorrection', 100))
   end
   aim(state, gradient)
   state.g_old:copy(gradient)
   state.f_old, state.t = loss, rate
   return gradient:dot(state.d)
end

---@class optim.LbfgsConfig
---@field maxIter? integer 20 by default
---@field maxEval? number evaluations of the objective, 1.25 times `maxIter` by default
---@field tolFun? number stop once the gradient's 1-norm is this small, 1e-5 by default
---@field tolX? number stop once a step, or what it gains, is this small, 1e-9 by default
---@field nCorrection? integer steps to remember, 100 by default
---@field learningRate? number the length of a step, or of a line search's first try; 1 by default
---@field lineSearch? function such as `optim.lswolfe`
---@field lineSearchOptions? table passed on to it
---@field monitor? fun(x: torch.Tensor) called after each step
---@field verbose? boolean print why it stopped

---Minimises by L-BFGS. A later call with the same state goes on with the curvature it has learned.
---@param objective optim.Objective
---@param x torch.Tensor the parameters, which are changed in place
---@param config? optim.LbfgsConfig
---@param state? table keeps the history, `nIter` and `funcEval`; the config by default
---@return torch.Tensor x
---@return number[] losses the first, and that after each step (without a line search, but the last)
---@return integer evaluations
function optim.lbfgs(objective, x, config, state)
   config, state = method.begin('lbfgs', objective, x, config, state)
   if handles.isNarrow(x) then return method.inFloat('lbfgs', objective, x, config, state) end
   local maxIter = number(config, 'maxIter', 20)
   local maxEval = number(config, 'maxEval', maxIter * 1.25)
   local tolFun, tolX = number(config, 'tolFun', 1e-5), number(config, 'tolX', 1e-9)
   local search = type(config.lineSearch) == 'function' and config.lineSearch
   state.nIter = number(state, 'nIter', 0)

   local loss, gradient = method.measure('lbfgs', objective, x)
   local losses, evaluations, iterations = { loss }, 1, 0
   state.funcEval = number(state, 'funcEval', 0) + 1
   local function whyStop()
      local moved = iterations > 0
      return iterations >= maxIter and 'reached maxIter'
         or moved and evaluations >= maxEval and 'reached maxEval'
         or gradient:norm(1) <= tolFun and 'the gradient is below tolFun'
         or moved and state.d:norm(1) * math.abs(state.t) <= tolX and 'the step is below tolX'
         or moved and math.abs(loss - state.f_old) < tolX and 'the gain is below tolX'
   end

   local reason = whyStop()
   while not reason do
      iterations = iterations + 1
      local slope, used = plan(state, loss, gradient, config), 0
      if slope > -tolX then
         reason = 'the slope is below tolX'
         break
      elseif search then
         loss, gradient, x, state.t, used =
            search(objective, x, state.t, state.d, loss, gradient, slope, config.lineSearchOptions)
         table.insert(losses, loss)
      else
         x:detach():add(state.t, state.d)
         -- The next call evaluates the last point, perhaps on another batch.
         if iterations < maxIter then
            used, loss, gradient = 1, method.measure('lbfgs', objective, x)
            table.insert(losses, loss)
         end
      end
      evaluations, state.funcEval = evaluations + used, state.funcEval + used
      if config.monitor then config.monitor(x) end
      reason = whyStop()
   end
   if config.verbose then print('<optim.lbfgs> ', reason) end
   return x, losses, evaluations
end
