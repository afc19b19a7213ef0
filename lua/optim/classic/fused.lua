---The methods that take a step in one pass over the parameters, their gradient and the state.
local TH = require 'torch.internal.TH'
local fused = require 'optim.internal.fused'
local method = require 'optim.classic.method'
local options = require 'torch.internal.options'

---@class optim
local optim = require 'optim.internal.package'

local C, number, newState = TH.C, method.number, fused.newState

---@class optim.SgdConfig
---@field learningRate? number 1e-3 by default
---@field learningRateDecay? number the rate is divided by 1 + this times the count of steps
---@field weightDecay? number
---@field weightDecays? torch.Tensor one for each parameter, used if `weightDecay` is 0
---@field learningRates? torch.Tensor a factor of the rate for each parameter
---@field momentum? number
---@field dampening? number the momentum by default
---@field nesterov? boolean needs a momentum, and a dampening of 0

---One step of stochastic gradient descent.
---```lua
---local x = torch.Tensor { 4 }
---local function objective(at) return at[1] ^ 2, at * 2 end
---optim.sgd(objective, x, { learningRate = 0.25 })
---print(x) --> {2}
---```
---@param objective optim.Objective
---@param x torch.Tensor the parameters, which are changed in place
---@param config? optim.SgdConfig
---@param state? table keeps `evalCounter` and the velocity `dfdx`; the config by default
---@return torch.Tensor x
---@return number[] losses the one before the step
function optim.sgd(objective, x, config, state)
   config, state = method.begin('sgd', objective, x, config, state)
   local count, momentum = number(state, 'evalCounter', 0), number(config, 'momentum', 0)
   local rate, decay = method.decayedRate(config, count), number(config, 'weightDecay', 0)
   local dampening, nesterov = number(config, 'dampening', momentum), not not config.nesterov
   if nesterov and (momentum <= 0 or dampening ~= 0) then
      TH.raise(
         'sgd: nesterov needs a momentum and no dampening, not %s and %s',
         momentum,
         dampening
      )
   end
   local rates = method.perParameter(config, 'learningRates', x)
   local decays = decay == 0 and method.perParameter(config, 'weightDecays', x) or nil
   state.evalCounter = count

   local loss, gradient = method.evaluate('sgd', objective, x)
   local velocity = momentum ~= 0 and (state.dfdx or newState(x)) or nil
   local how = fused.begin(C.TH_UPDATE_SGD, rate, decay)
   -- The velocity starts as the whole of the first gradient.
   how.momentum, how.dampening, how.nesterov = momentum, state.dfdx and dampening or 0, nesterov
   fused.apply(x, gradient, velocity, rates, decays)
   state.dfdx, state.evalCounter = velocity or state.dfdx, count + 1
   return x, { loss }
end

---@class optim.AdamConfig
---@field learningRate? number 1e-3 by default
---@field learningRateDecay? number
---@field beta1? number 0.9 by default
---@field beta2? number 0.999 by default
---@field epsilon? number 1e-8 by default. Unlike `optim.Adam`'s, it is added before bias correction
---@field weightDecay? number

---One step of Adam.
---```lua
---local x, config = torch.Tensor { 4 }, { learningRate = 0.1 }
---for _ = 1, 200 do
---   optim.adam(function(at) return at[1] ^ 2, at * 2 end, x, config)
---end
---print(x:norm() < 0.01) --> true
---```
---@param objective optim.Objective
---@param x torch.Tensor the parameters, which are changed in place
---@param config? optim.AdamConfig
---@param state? table keeps the count `t` and the moments `m` and `v`; the config by default
---@return torch.Tensor x
---@return number[] losses the one before the step
function optim.adam(objective, x, config, state)
   config, state = method.begin('adam', objective, x, config, state)
   local count = number(state, 't', 0)
   local rate, decay = method.decayedRate(config, count), number(config, 'weightDecay', 0)
   local beta1, beta2 = method.betas('adam', config)
   local epsilon = number(config, 'epsilon', 1e-8)

   local loss, gradient = method.evaluate('adam', objective, x)
   local mean, square = state.m or newState(x), state.v or newState(x)
   fused.begin(C.TH_UPDATE_ADAM, rate, decay).epsilon = epsilon
   fused.setMoments(beta1, beta2, count + 1)
   fused.apply(x, gradient, mean, square)
   state.t, state.m, state.v = count + 1, mean, square
   return x, { loss }
end

---@class optim.RmspropConfig
---@field learningRate? number 1e-2 by default
---@field alpha? number how much of the mean square is kept, 0.99 by default
---@field epsilon? number 1e-8 by default
---@field weightDecay? number
---@field initialMean? number where the mean square starts, 0 by default

---One step of RMSprop.
---@param objective optim.Objective
---@param x torch.Tensor the parameters, which are changed in place
---@param config? optim.RmspropConfig
---@param state? table keeps the mean square `m`; the config by default
---@return torch.Tensor x
---@return number[] losses the one before the step
function optim.rmsprop(objective, x, config, state)
   config, state = method.begin('rmsprop', objective, x, config, state)
   local rate, decay = number(config, 'learningRate', 1e-2), number(config, 'weightDecay', 0)
   local alpha, epsilon = number(config, 'alpha', 0.99), number(config, 'epsilon', 1e-8)
   options.check('rmsprop', 'alpha', options.share, alpha)

   local loss, gradient = method.evaluate('rmsprop', objective, x)
   local square = state.m or newState(x):fill(number(config, 'initialMean', 0))
   local how = fused.begin(C.TH_UPDATE_RMSPROP, rate, decay)
   how.smoothing, how.epsilon = alpha, epsilon
   fused.apply(x, gradient, nil, square)
   state.m = square
   return x, { loss }
end

---One step of Adagrad.
---@param objective optim.Objective
---@param x torch.Tensor the parameters, which are changed in place
---@param config? { learningRate?: number, learningRateDecay?: number, weightDecay?: number }
---@param state? table keeps `evalCounter` and the sum of squares `paramVariance`
---@return torch.Tensor x
---@return number[] losses the one before the step
function optim.adagrad(objective, x, config, state)
   config, state = method.begin('adagrad', objective, x, config, state)
   local count = number(state, 'evalCounter', 0)
   local rate, decay = method.decayedRate(config, count), number(config, 'weightDecay', 0)
   state.evalCounter = count

   local loss, gradient = method.evaluate('adagrad', objective, x)
   local sum = state.paramVariance or newState(x)
   fused.begin(C.TH_UPDATE_ADAGRAD, rate, decay).epsilon = 1e-10
   fused.apply(x, gradient, sum)
   state.paramVariance, state.evalCounter = sum, count + 1
   return x, { loss }
end
