---The optimizer classes. Each is its options, and how they set up the fused kernel.
local TH = require 'torch.internal.TH'
local fused = require 'optim.internal.fused'
local handles = require 'torch.internal.handles'
local options = require 'torch.internal.options'
local sparse = require 'torch.autograd.sparse'

require 'optim.modern.Optimizer'

local C, amount, flag = TH.C, options.amount, options.flag

---@class optim.OptimizerOptions
---@field lr? number the learning rate
---@field weightDecay? number
---@field maximize? boolean climb instead of descending
---@field foreach? boolean chooses among PyTorch's kernels, and changes nothing here
---@field fused? boolean likewise
---@field capturable? boolean likewise
---@field differentiable? false a step is never recorded

local COMMON = {
   weightDecay = { amount, 0 },
   maximize = { flag, false },
   foreach = { flag },
   fused = { flag },
   capturable = { flag },
   differentiable = { { text = 'false', accepts = function(value) return value == false end } },
   name = { { text = 'a string', accepts = function(value) return type(value) == 'string' end } },
   initialLr = { amount },
}

---@param name string
---@param parent string
---@param own table<string, table> the kind and the default of each option that the parent lacks
---@return any class
local function define(name, parent, own)
   local class, known = torch.class(name, parent), {}
   for _, inherited in ipairs { class._known or COMMON, own } do
      for key, option in pairs(inherited) do
         known[key] = option
      end
   end
   class._known = known
   return class
end

---The tensor `state[key]`, which starts full of `initial`, or of zeros.
local function buffer(state, key, x, initial)
   state[key] = state[key] or fused.newState(x):fill(initial or 0)
   return state[key]
end

local function begin(rule, group, rate)
   local how = fused.begin(rule, rate or group.lr, group.weightDecay)
   how.maximize = group.maximize
   return how
end

---@class optim.SGDOptions: optim.OptimizerOptions
---@field momentum? number
---@field dampening? number 0 by default, unlike `optim.sgd`'s
---@field nesterov? boolean

---Stochastic gradient descent. `lr` is 1e-3 by default.
---```lua
---local x = torch.Tensor({ 4 }):requireGrad()
---local optimizer = optim.SGD(x, { lr = 0.25 })
---optimizer:zeroGrad()
---torch.pow(x, 2):sum():backward()
---optimizer:step()
---print(x) --> {2}
---```
---@class optim.SGD: optim.Optimizer
---@overload fun(parameters: optim.Parameters, options?: optim.SGDOptions): optim.SGD
local SGD = define('optim.SGD', 'optim.Optimizer', {
   lr = { amount, 1e-3 },
   momentum = { amount, 0 },
   dampening = { options.finite, 0 },
   nesterov = { flag, false },
})

function SGD:_checkGroup(group)
   if group.nesterov and (group.momentum == 0 or group.dampening ~= 0) then
      local message = 'optim.SGD: nesterov needs a momentum and no dampening, not %s and %s'
      TH.raise(message, group.momentum, group.dampening)
   end
end

---The rows of a sparse gradient and their values, if a step leaves all other rows as they are.
local function rowsToStep(group, x, gradient, distinct)
   if group.weightDecay ~= 0 or not x:isSameSizeAs(gradient) then return end
   return sparse.rowsOf(gradient, distinct)
end

function SGD:_update(group, x, gradient, state)
   local rows, values = nil, nil
   if group.momentum == 0 then
      rows, values = rowsToStep(group, x, gradient, handles.isNarrow(x))
   end
   if rows and handles.isNarrow(x) then
      begin(C.TH_UPDATE_SGD, group)
      return fused.applyToRows(x, rows, assert(values))
   elseif rows then
      x:detach():indexAdd(1, rows, values * (group.maximize and group.lr or -group.lr))
      return
   end
   -- The velocity starts as the whole of the first gradient.
   local dampening = state.momentumBuffer and group.dampening or 0
   local velocity = group.momentum ~= 0 and buffer(state, 'momentumBuffer', x) or nil
   local how = begin(C.TH_UPDATE_SGD, group)
   how.momentum, how.dampening, how.nesterov = group.momentum, dampening, group.nesterov
   fused.apply(x, gradient, velocity)
end

---@class optim.AdamOptions: optim.OptimizerOptions
---@field betas? number[] how much of each moment is kept, {0.9, 0.999} by default
---@field eps? number 1e-8 by default
---@field amsgrad? boolean divide by the largest second moment so far
---@field decoupledWeightDecay? boolean shrink the parameters instead of adding to the gradient

---Adam. `lr` is 1e-3 by default.
---```lua
---local model = nn.Linear(4, 1):requireGrad()
---local optimizer = optim.Adam(model, { lr = 1e-3 })
---optimizer:zeroGrad()
---nn.MSECriterion():forward(model:forward(torch.randn(8, 4)), torch.ones(8, 1)):backward()
---optimizer:step()
---```
---@class optim.Adam: optim.Optimizer
---@overload fun(parameters: optim.Parameters, options?: optim.AdamOptions): optim.Adam
local Adam = define('optim.Adam', 'optim.Optimizer', {
   lr = { amount, 1e-3 },
   betas = { options.listOf(options.fraction, 2), { 0.9, 0.999 } },
   eps = { amount, 1e-8 },
   amsgrad = { flag, false },
   decoupledWeightDecay = { flag, false },
})

function Adam:_update(group, x, gradient, state)
   local mean, square = buffer(state, 'expAvg', x), buffer(state, 'expAvgSq', x)
   local largest = group.amsgrad and buffer(state, 'maxExpAvgSq', x) or nil
   local how = begin(C.TH_UPDATE_ADAM, group)
   if group.decoupledWeightDecay then
      how.weightDecay, how.shrinkage = 0, group.lr * group.weightDecay
   end
   how.epsilon = group.eps * fused.setMoments(group.betas[1], group.betas[2], state.step + 1)
   fused.apply(x, gradient, mean, square, largest)
end

---Adam with decoupled weight decay, of 1e-2 by default.
---@class optim.AdamW: optim.Adam
---@overload fun(parameters: optim.Parameters, options?: optim.AdamOptions): optim.AdamW
define('optim.AdamW', 'optim.Adam', {
   weightDecay = { amount, 1e-2 },
   decoupledWeightDecay = { flag, true },
})

---@class optim.SparseAdamOptions
---@field lr? number 1e-3 by default
---@field betas? number[] {0.9, 0.999} by default
---@field eps? number 1e-8 by default
---@field maximize? boolean

---Adam for embeddings. A step changes only the rows that were looked up, and their moments. In a
---gradient that is not sparse, those are the rows that are not all zero.
---```lua
---local table = torch.ones(1000, 4):requireGrad()
---local optimizer = optim.SparseAdam(table, { lr = 0.5 })
---local row = require('nn').functional.embedding(torch.LongTensor { 2 }, table, { sparse = true })
---row:sum():backward()
---optimizer:step()
---print(table:detach()[{ { 1, 3 }, 1 }]) --> {1, 0.5, 1}
---```
---@class optim.SparseAdam: optim.Optimizer
---@overload fun(parameters: optim.Parameters, options?: optim.SparseAdamOptions): optim.SparseAdam
local SparseAdam = define('optim.SparseAdam', 'optim.Optimizer', {
   lr = { amount, 1e-3 },
   betas = { options.listOf(options.fraction, 2), { 0.9, 0.999 } },
   eps = { amount, 1e-8 },
   weightDecay = { { text = '0', accepts = function(value) return value == 0 end }, 0 },
})

function SparseAdam:_update(group, x, gradient, state)
   local mean, square = buffer(state, 'expAvg', x), buffer(state, 'expAvgSq', x)
   local rows, values =
      sparse.reached(x:isSameSizeAs(gradient) and gradient or gradient:reshape(x:size()))
   if not values then return end
   begin(C.TH_UPDATE_ADAM, group).epsilon = group.eps
   fused.setMoments(group.betas[1], group.betas[2], state.step + 1)
   fused.applyToRows(x, rows, values, mean, square)
end

---@class optim.RMSpropOptions: optim.OptimizerOptions
---@field alpha? number how much of the mean square is kept, 0.99 by default
---@field eps? number 1e-8 by default
---@field momentum? number
---@field centered? boolean divide by the gradient's deviation instead of its root mean square

---RMSprop. `lr` is 1e-2 by default.
---@class optim.RMSprop: optim.Optimizer
---@overload fun(parameters: optim.Parameters, options?: optim.RMSpropOptions): optim.RMSprop
local RMSprop = define('optim.RMSprop', 'optim.Optimizer', {
   lr = { amount, 1e-2 },
   alpha = { options.share, 0.99 },
   eps = { amount, 1e-8 },
   momentum = { amount, 0 },
   centered = { flag, false },
})

function RMSprop:_update(group, x, gradient, state)
   local velocity = group.momentum > 0 and buffer(state, 'momentumBuffer', x) or nil
   local square = buffer(state, 'squareAvg', x)
   local mean = group.centered and buffer(state, 'gradAvg', x) or nil
   local how = begin(C.TH_UPDATE_RMSPROP, group)
   how.momentum, how.smoothing, how.epsilon = group.momentum, group.alpha, group.eps
   fused.apply(x, gradient, velocity, square, mean)
end

---@class optim.AdagradOptions: optim.OptimizerOptions
---@field lrDecay? number the rate is divided by 1 + this times the count of steps
---@field initialAccumulatorValue? number where the sum of squares starts
---@field eps? number 1e-10 by default

---Adagrad. `lr` is 1e-2 by default.
---@class optim.Adagrad: optim.Optimizer
---@overload fun(parameters: optim.Parameters, options?: optim.AdagradOptions): optim.Adagrad
local Adagrad = define('optim.Adagrad', 'optim.Optimizer', {
   lr = { amount, 1e-2 },
   lrDecay = { amount, 0 },
   initialAccumulatorValue = { amount, 0 },
   eps = { amount, 1e-10 },
})

function Adagrad:_update(group, x, gradient, state)
   local sum = buffer(state, 'sum', x, group.initialAccumulatorValue)
   begin(C.TH_UPDATE_ADAGRAD, group, group.lr / (1 + state.step * group.lrDecay)).epsilon =
      group.eps
   local rows, values = rowsToStep(group, x, gradient, true)
   if rows then return fused.applyToRows(x, rows, assert(values), sum) end
   fused.apply(x, gradient, sum)
end
