local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local gradients = require 'torch.internal.gradients'
local handles = require 'torch.internal.handles'
local method = require 'optim.classic.method'
local options = require 'torch.internal.options'
local unscaling = require 'optim.internal.unscaling'

local C, raise, describe = TH.C, TH.raise, arguments.describe

local NAME = 'optim.GradScaler'

---@class optim.GradScalerOptions
---@field initScale? number 65536 by default
---@field growthFactor? number 2 by default
---@field backoffFactor? number 0.5 by default
---@field growthInterval? integer how many steps in a row must be finite for the scale to grow, 2000
---by default
---@field enabled? boolean if false, it scales nothing and takes every step
---@field device? string PyTorch's, which changes nothing here

---Multiplies a loss, so that small gradients do not vanish in half, and divides the gradients again
---before the step. A step whose gradients are not finite is skipped, and the scale falls. After
---`growthInterval` steps without that, it rises. The parameters must not be halves themselves.
---
---Ranks that share a model, by `nn.DistributedDataParallel`, `optim.ZeroRedundancyOptimizer` or
---global tensors, skip the same steps and keep the same scale. For them, `unscale`, `step` and
---`update` are collective. A training step of `nn.Graph` takes a scaler as its option `scaler`.
---```lua
---local model = nn.Linear(4, 1):float():requireGrad()
---local optimizer, scaler = optim.SGD(model, { lr = 0.1 }), optim.GradScaler { initScale = 1024 }
---optimizer:zeroGrad()
---local output = torch.autocast('half', model.forward, model, torch.ones(2, 4):float())
---scaler:scale(output:mean()):backward()
---scaler:step(optimizer)
---scaler:update()
---print(scaler:getScale()) --> 1024
---```
---@class optim.GradScaler
---@field private settings optim.GradScalerOptions
---@field private factor torch.Tensor the scale
---@field private streak torch.Tensor how many steps in a row have been finite
---@overload fun(options?: optim.GradScalerOptions): optim.GradScaler
local GradScaler = torch.class(NAME)

-- Both the scale and its inverse are normal floats.
local LEAST = handles.types[C.TH_FLOAT].least

local function isScale(value) return value >= LEAST and value <= 1 / LEAST end

local SCALE = options.numbers('a number from 2^-126 to 2^126', isScale)
local GROWTH = options.numbers('a number above 1', function(v) return v > 1 and v < math.huge end)
local BACKOFF = options.numbers('between 0 and 1', function(v) return v > 0 and v < 1 end)

local OPTIONS = {
   initScale = { SCALE, 2 ^ 16 },
   growthFactor = { GROWTH, 2 },
   backoffFactor = { BACKOFF, 0.5 },
   growthInterval = { options.period, 2000 },
   enabled = { options.flag, true },
   device = { options.either('cpu', 'cuda') },
}

-- A graph is captured again when a field of a scaler that it uses has changed. So what changes from
-- step to step is either in a tensor or in this table.

---For each scaler that has scaled something, what has happened since its last `update`.
---@type table<optim.GradScaler, optim.internal.Round>
local rounds = setmetatable({}, { __mode = 'k' })

---@param given? optim.GradScalerOptions
function GradScaler:__init(given)
   self.settings = options.resolve(NAME, OPTIONS, given)
   self.factor, self.streak = torch.FloatTensor { self.settings.initScale }, torch.LongTensor { 0 }
end

-- Scaling

local function multiplied(self, x)
   if type(x) == 'table' and not getmetatable(x) then
      local results = {}
      for key, item in pairs(x) do
         results[key] = multiplied(self, item)
      end
      return results
   elseif not (torch.isTensor(x) and handles.isFloating(x)) then
      raise('scale: expected a floating tensor or a table of them, got %s', describe(x))
   end
   if handles.header(x).dtype == C.TH_HALF and not C.TH_isTracked(TH.scope, x) then
      raise(
         'scale: a gradient in half has lost its small values; give the criterion output:float()'
      )
   end
   x = handles.widened(x)
   if not TH.isCapturing() then return x * self.factor[1] end
   local factor = handles.beside(handles.apply(C.TH_select, self.factor, 0, 0), x)
   return handles.apply(C.TH_mul, x, handles.apply(C.TH_cast, factor, handles.header(x).dtype))
end

---A loss times the scale, in float if it had 16 bits. For Torch7's `backward`, give it the gradient
---of the model's output, as a criterion finds it for `output:float()`.
---@generic T
---@param outputs T a tensor, or a table of them
---@return T
function GradScaler:scale(outputs)
   gradients.scalings = gradients.scalings + 1
   if not self.settings.enabled then return outputs end
   rounds[self] = rounds[self] or unscaling.newRound()
   return multiplied(self, outputs)
end

-- Stepping

local function roundOf(self, name)
   if TH.isCapturing() then
      raise("%s: a graph's function runs before there are gradients; give it a scaler", name)
   end
   return rounds[self] or raise('%s: nothing has been scaled; call scale on the loss first', name)
end

---Divides an optimizer's gradients by the scale, so that they can be clipped or looked at. Call it
---at most once a step, after the last backward pass. Without it, `step` does so.
---@param optimizer optim.Optimizer|torch.Tensor or, in the objective of one of Torch7's methods,
---the gradient that it will return
function GradScaler:unscale(optimizer)
   if not self.settings.enabled then return end
   local round = roundOf(self, 'unscale')
   local stage = round.stages[optimizer]
   if stage == 'stepped' then
      raise('unscale: it must come before step; call update after each step')
   elseif stage then
      raise('unscale: it has already been called on these gradients since the last update')
   end
   unscaling.unscale(round, optimizer, self.factor[1])
end

---Unscales, unless that has been done, and says whether the step is to be taken.
local function admit(self, optimizer)
   local round = roundOf(self, 'step')
   if round.stages[optimizer] == 'stepped' then
      raise('step: it has already been called for this optimizer since the last update')
   end
   if not round.stages[optimizer] then unscaling.unscale(round, optimizer, self.factor[1]) end
   round.stages[optimizer] = 'stepped'
   return not round.overflowed[optimizer]
end

local SKIP = {}

---The method is left from within its objective, before it has changed its state. It may have moved
---x by then, as `nag` does.
local function stepByMethod(self, classic, objective, x, ...)
   method.checkFunction(objective, 'step')
   local start, losses = arguments.tensor(x, 'step'):detach():clone(), nil
   local function unscaled(at)
      if losses then raise('step: a method may call its objective only once under a scaler') end
      local loss, gradient = objective(at)
      losses = { loss }
      if not admit(self, arguments.tensor(gradient, 'step')) then error(SKIP) end
      return loss, gradient
   end
   local function finish(ok, ...)
      if ok then return ... end
      x:detach():copy(start)
      if ... ~= SKIP then error(..., 0) end
      return x, losses
   end
   return finish(pcall(classic, unscaled, x, ...))
end

jit.off(stepByMethod, true) -- A trace would keep the objective, and so its model.

---Unscales the gradients, and takes the optimizer's step unless one of them is not finite. That
---waits once for each device that they are on.
---
---One of Torch7's methods is given with its arguments. Its objective returns a scaled gradient.
---```lua
---local scaler, x = optim.GradScaler(), torch.Tensor { 4 }
---local function objective(at) return at[1] ^ 2, scaler:scale(at * 2) end
---scaler:step(optim.sgd, objective, x, { learningRate = 0.25 })
---scaler:update()
---print(x) --> {2}
---```
---@param optimizer optim.Optimizer|function
---@param ... any for its step, but no closure
---@return any ... what that returned. A skipped method still gives x and its loss
function GradScaler:step(optimizer, ...)
   if type(optimizer) == 'function' then
      if not self.settings.enabled then return optimizer(...) end
      return stepByMethod(self, optimizer, ...)
   end
   unscaling.checkOptimizer(optimizer, 'step')
   if not self.settings.enabled then return optimizer:step(...) end
   if type((...)) == 'function' then
      raise('step: a closure would make gradients that are not unscaled; call it before the step')
   end
   if admit(self, optimizer) then return optimizer:step(...) end
end

---A graph keeps what it has derived from a tensor until that is written.
local function setScale(self, scale)
   if scale ~= self.factor[1] then self.factor[1] = scale end
end

local function adjust(self, hasOverflowed)
   local settings, streak = self.settings, hasOverflowed and 0 or self.streak[1] + 1
   local change = hasOverflowed and settings.backoffFactor or 1
   if streak >= settings.growthInterval then
      change, streak = settings.growthFactor, 0
   end
   if isScale(self.factor[1] * change) then setScale(self, self.factor[1] * change) end
   self.streak[1] = streak
end

---Ends an iteration, after the steps of all its optimizers. The scale falls if any was skipped. It
---stays within 2^-126 and 2^126.
---@param newScale? number|torch.Tensor sets the scale instead
function GradScaler:update(newScale)
   if not self.settings.enabled then return end
   if newScale ~= nil then
      newScale = torch.isTensor(newScale) and (newScale --[[@as torch.Tensor]]):item() or newScale
      setScale(self, options.check('update', 'the new scale', SCALE, newScale))
   elseif next(roundOf(self, 'update').stages) then
      adjust(self, unscaling.hasOverflowed(rounds[self], self.factor[1]))
   else
      raise('update: no gradients have been checked since the last one; call step first')
   end
   rounds[self] = rounds[self] and unscaling.newRound()
end

-- Settings

---The present scale, or 1 if it is not enabled. This does not wait for a device.
---@return number
function GradScaler:getScale() return self.settings.enabled and self.factor[1] or 1 end

---Whether it scales at all.
---@return boolean
function GradScaler:isEnabled() return self.settings.enabled end

local function set(self, key, value)
   self.settings[key] = options.check(NAME, key, OPTIONS[key][1], value)
end

---What the scale is multiplied by when it grows.
---@return number
function GradScaler:getGrowthFactor() return self.settings.growthFactor end

---Sets what the scale is multiplied by when it grows.
---@param factor number above 1
function GradScaler:setGrowthFactor(factor) set(self, 'growthFactor', factor) end

---What the scale is multiplied by after a skipped step.
---@return number
function GradScaler:getBackoffFactor() return self.settings.backoffFactor end

---Sets what the scale is multiplied by after a skipped step.
---@param factor number between 0 and 1
function GradScaler:setBackoffFactor(factor) set(self, 'backoffFactor', factor) end

---How many steps in a row must be finite for the scale to grow.
---@return integer
function GradScaler:getGrowthInterval() return self.settings.growthInterval end

---Sets how many steps in a row must be finite for the scale to grow.
---@param steps integer
function GradScaler:setGrowthInterval(steps) set(self, 'growthInterval', steps) end

-- Resuming

local SAVED = {
   scale = SCALE,
   growthFactor = GROWTH,
   backoffFactor = BACKOFF,
   growthInterval = options.period,
   growthTracker = options.count,
}

---The scale, its settings, and as `growthTracker` the count of finite steps since it last changed.
---Take it after `update`. It is empty if the scaler is not enabled.
---@return table<string, number>
function GradScaler:stateDict()
   local settings = self.settings
   if not settings.enabled then return {} end
   return {
      scale = self.factor[1],
      growthFactor = settings.growthFactor,
      backoffFactor = settings.backoffFactor,
      growthInterval = settings.growthInterval,
      growthTracker = self.streak[1],
   }
end

---Takes over what `stateDict` gave, unless it is not enabled. On an error nothing changes.
---@param dict table<string, number>
function GradScaler:loadStateDict(dict)
   local settings = self.settings
   if not settings.enabled then return end
   if type(dict) ~= 'table' then
      raise('loadStateDict: expected a table, got %s', describe(dict))
   elseif not next(dict) then
      raise('loadStateDict: the state is empty, as is that of a scaler which is not enabled')
   end
   for key, kind in pairs(SAVED) do
      options.check('loadStateDict', key, kind, dict[key])
   end
   settings.growthFactor, settings.backoffFactor = dict.growthFactor, dict.backoffFactor
   settings.growthInterval, self.streak[1] = dict.growthInterval, dict.growthTracker
   setScale(self, dict.scale)
end
