---The other methods that take a step for each gradient. They move x through a detached view, as it
---may be tracked.
local TH = require 'torch.internal.TH'
local handles = require 'torch.internal.handles'
local method = require 'optim.classic.method'

---@class optim
local optim = require 'optim.internal.package'

local number, filled = method.number, method.filled

---The loss, and the gradient with the config's weight decay added.
local function evaluateWithDecay(name, objective, x, config)
   local decay = number(config, 'weightDecay', 0)
   local loss, gradient = method.evaluate(name, objective, x)
   return loss, decay ~= 0 and torch.add(gradient, decay, x:detach()) or gradient
end

---@class optim.NagConfig
---@field learningRate? number 1e-3 by default
---@field learningRateDecay? number
---@field learningRates? torch.Tensor a factor of the rate for each parameter
---@field weightDecay? number
---@field momentum? number positive, 0.9 by default

---One step of Nesterov's accelerated gradient: x coasts first, and is corrected by the gradient
---where it arrives.
---@param objective optim.Objective
---@param x torch.Tensor the parameters, which are changed in place
---@param config? optim.NagConfig
---@param state? table keeps `evalCounter` and the last move `dfdx`; the config by default
---@return torch.Tensor x
---@return number[] losses the one before the correction
function optim.nag(objective, x, config, state)
   config, state = method.begin('nag', objective, x, config, state)
   if handles.isNarrow(x) then return method.inFloat('nag', objective, x, config, state) end
   local count, momentum = number(state, 'evalCounter', 0), number(config, 'momentum', 0.9)
   if momentum <= 0 then TH.raise('nag: the momentum must be positive, not %s', momentum) end
   local rate = method.decayedRate(config, count)
   local rates = method.perParameter(config, 'learningRates', x)
   state.evalCounter = count

   if state.dfdx then x:detach():add(momentum, state.dfdx) end
   local loss, gradient = evaluateWithDecay('nag', objective, x, config)
   if rates then gradient = torch.cmul(gradient, rates) end
   x:detach():add(-rate, gradient)
   state.dfdx = (state.dfdx or filled(x, 0)):mul(momentum):add(-rate, gradient)
   state.evalCounter = count + 1
   return x, { loss }
end

---One step of Adadelta.
---@param objective optim.Objective
---@param x torch.Tensor the parameters, which are changed in place
---@param config? { rho?: number, eps?: number, weightDecay?: number } 0.9, 1e-6 and 0 by default
---@param state? table keeps `evalCounter`, and the mean squares `paramVariance` and `accDelta`
---@return torch.Tensor x
---@return number[] losses the one before the step
function optim.adadelta(objective, x, config, state)
   config, state = method.begin('adadelta', objective, x, config, state)
   if handles.isNarrow(x) then return method.inFloat('adadelta', objective, x, config, state) end
   local limits = method.limits(x)
   local rho, eps = number(config, 'rho', 0.9), math.max(number(config, 'eps', 1e-6), limits.least)
   state.evalCounter = number(state, 'evalCounter', 0)

   local loss, gradient = evaluateWithDecay('adadelta', objective, x, config)
   for _, key in ipairs { 'paramVariance', 'paramStd', 'delta', 'accDelta' } do
      state[key] = state[key] or filled(x, 0)
   end
   -- The step does not depend on the scale of large gradients, so long as their squares fit.
   gradient = torch.clamp(gradient, -math.sqrt(limits.most), math.sqrt(limits.most))
   state.paramVariance:mul(rho):addcmul(1 - rho, gradient, gradient)
   local root = state.paramStd:add(state.paramVariance, eps):sqrt()
   local delta = state.delta:add(state.accDelta, eps):sqrt():cdiv(root):cmul(gradient)
   x:detach():add(-1, delta)
   state.accDelta:mul(rho):addcmul(1 - rho, delta, delta)
   state.evalCounter = state.evalCounter + 1
   return x, { loss }
end

---@class optim.AdamaxConfig
---@field learningRate? number 2e-3 by default
---@field beta1? number 0.9 by default
---@field beta2? number 0.999 by default
---@field epsilon? number 1e-38 by default
---@field weightDecay? number

---One step of AdaMax: Adam with a fading maximum in place of the root mean square.
---@param objective optim.Objective
---@param x torch.Tensor the parameters, which are changed in place
---@param config? optim.AdamaxConfig
---@param state? table keeps the count `t`, the mean `m` and the maximum `u`; the config by default
---@return torch.Tensor x
---@return number[] losses the one before the step
function optim.adamax(objective, x, config, state)
   config, state = method.begin('adamax', objective, x, config, state)
   if handles.isNarrow(x) then return method.inFloat('adamax', objective, x, config, state) end
   local rate, epsilon = number(config, 'learningRate', 2e-3), number(config, 'epsilon', 1e-38)
   local beta1, beta2 = method.betas('adamax', config)
   epsilon = math.max(epsilon, method.limits(x).least)

   local loss, gradient = evaluateWithDecay('adamax', objective, x, config)
   state.m = (state.m or filled(x, 0)):mul(beta1):add(1 - beta1, gradient)
   state.u = (state.u or filled(x, 0)):mul(beta2):cmax(torch.abs(gradient):add(epsilon))
   state.t = number(state, 't', 0) + 1
   x:detach():addcdiv(-rate / (1 - beta1 ^ state.t), state.m, state.u)
   return x, { loss }
end

---@class optim.RpropConfig
---@field stepsize? number|torch.Tensor every parameter's first step, 0.1 by default
---@field etaplus? number a step grows by this while its gradient keeps its sign, 1.2 by default
---@field etaminus? number and shrinks by this when the sign turns, 0.5 by default
---@field stepsizemax? number 50 by default
---@field stepsizemin? number 1e-6 by default
---@field niter? integer steps for each call, 1 by default

---Resilient backpropagation, which uses only the gradient's signs.
---@param objective optim.Objective
---@param x torch.Tensor the parameters, which are changed in place
---@param config? optim.RpropConfig
---@param state? table keeps the last gradient `delta` and `stepsize`; the config by default
---@return torch.Tensor x
---@return number[] losses the one before each step
function optim.rprop(objective, x, config, state)
   config, state = method.begin('rprop', objective, x, config, state)
   if handles.isNarrow(x) then return method.inFloat('rprop', objective, x, config, state) end
   local grow, shrink = number(config, 'etaplus', 1.2), number(config, 'etaminus', 0.5)
   local least, most = number(config, 'stepsizemin', 1e-6), number(config, 'stepsizemax', 50)
   local losses = {}
   for i = 1, number(config, 'niter', 1) do
      local gradient
      losses[i], gradient = method.evaluate('rprop', objective, x)
      if not state.delta then
         state.stepsize = torch.isTensor(config.stepsize) and filled(x, 0):copy(config.stepsize)
            or filled(x, number(config, 'stepsize', 0.1))
         state.delta = filled(x, 0)
      end
      -- The product of two small gradients could round to 0.
      local agreement = torch.sign(state.delta):cmul(gradient)
      local kept, turned = agreement:gt(0), agreement:lt(0)
      local factors = agreement:fill(1):maskedFill(kept, grow):maskedFill(turned, shrink)
      state.stepsize:cmul(factors):clamp(least, most)
      -- A parameter that has overshot rests for this step.
      state.delta:copy(gradient):maskedFill(turned, 0)
      x:detach():addcmul(-1, torch.sign(state.delta), state.stepsize)
   end
   return x, losses
end

local ASGD_DEFAULTS = { eta0 = 1e-4, lambda = 1e-4, alpha = 0.75, t0 = 1e6, mu_t = 1, t = 0 }

---@class optim.AsgdState
---@field eta0? number the first learning rate, 1e-4 by default
---@field lambda? number the decay of x and of the rate, 1e-4 by default
---@field alpha? number the power with which the rate falls, 0.75 by default
---@field t0? number the step at which averaging starts, 1e6 by default
---@field [string] any the count `t`, the rate `eta_t`, the average `ax` and its weight `mu_t`

---One step of averaged stochastic gradient descent.
---@param objective optim.Objective
---@param x torch.Tensor the parameters, which are changed in place
---@param state? optim.AsgdState
---@return torch.Tensor x
---@return number[] losses the one before the step
---@return torch.Tensor average of x over the steps since `t0`
function optim.asgd(objective, x, state)
   state = method.begin('asgd', objective, x, state)
   if handles.isNarrow(x) then return method.inFloat('asgd', objective, x, state) end
   for key, default in pairs(ASGD_DEFAULTS) do
      state[key] = number(state, key, default)
   end
   state.eta_t = number(state, 'eta_t', state.eta0)

   local loss, gradient = method.evaluate('asgd', objective, x)
   -- The decay joins the step, as a factor of 1 - 1e-8 would round to 1. An infinity stays.
   local point, most = x:detach(), method.limits(x).most
   point:add(-state.eta_t, torch.clamp(point, -most, most):mul(state.lambda):add(gradient))
   state.ax = state.ax or filled(x, 0)
   if state.mu_t == 1 then
      state.ax:copy(point)
   else
      state.ax:add(state.mu_t, point - state.ax)
   end
   state.t = state.t + 1
   state.eta_t = state.eta0 / (1 + state.lambda * state.eta0 * state.t) ^ state.alpha
   state.mu_t = 1 / math.max(1, state.t - state.t0)
   return x, { loss }, state.ax
end
