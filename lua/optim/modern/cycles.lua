---The schedulers whose rate rises again. Each sets the rate afresh at every step.
local TH = require 'torch.internal.TH'
local options = require 'torch.internal.options'
local rates = require 'optim.modern.rates'
local signatures = require 'torch.internal.signatures'

require 'optim.modern.schedulers'

local amount, period = options.amount, options.period

---How far each way of annealing has come after a share of its steps.
local ANNEALING = {
   cos = function(share) return (1 - math.cos(math.pi * share)) / 2 end,
   linear = function(share) return math.min(share, 1) end,
}

---Lowers the rate to `etaMin` along half a cosine wave, and then starts again from the base.
---```lua
---local optimizer = optim.SGD(torch.zeros(1), { lr = 8 })
---local scheduler = optim.lrScheduler.CosineAnnealingWarmRestarts(optimizer, 2, { tMult = 2 })
---scheduler:step(4) -- half way through the second wave
---print(scheduler:getLastLr()) --> {4}
---```
---@class optim.lrScheduler.CosineAnnealingWarmRestarts: optim.Scheduler
local WarmRestarts = torch.class('optim.lrScheduler.CosineAnnealingWarmRestarts', 'optim.Scheduler')

---@class optim.WarmRestartsOptions
---@field tMult? integer how many times longer each wave is than the last, 1 by default
---@field etaMin? number 0 by default
---@field lastEpoch? integer

---@param optimizer optim.Optimizer
---@param t0 integer the epochs of the first wave
---@param given? optim.WarmRestartsOptions
function WarmRestarts:__init(optimizer, t0, given)
   local known = { tMult = { period, 1 }, etaMin = { amount, 0 }, lastEpoch = rates.LAST_EPOCH }
   self:_configure(optimizer, known, given)
   self.t0 = options.check('CosineAnnealingWarmRestarts', 't0', period, t0)
   self:_start()
end

signatures.acceptNames(WarmRestarts)

WarmRestarts._isCurve = true

function WarmRestarts:_rateAt(epoch, _, base)
   local length = self.t0
   while self.tMult > 1 and epoch >= length do
      epoch, length = epoch - length, length * self.tMult
   end
   return rates.between(base, self.etaMin, ANNEALING.cos(epoch % length / length))
end

function WarmRestarts:_arrive(epoch, lrs)
   self.lastEpoch, self.fraction, self.lastLr = math.floor(epoch), epoch % 1, lrs
end

---Moves on by one epoch, or to the given one.
---@param epoch? number counts from 0, and may have a fraction for a step after each batch
function WarmRestarts:step(epoch)
   if epoch == nil then epoch = self.lastEpoch + self.fraction + 1 end
   options.read('CosineAnnealingWarmRestarts', 'the epoch', amount, epoch)
   self:_catchUp()
   self:_moveTo(epoch)
end

---Raises the rate to `maxLr` and then lowers it far below its start, while the momentum does the
---opposite. It is stepped after each batch, and does not use the optimizer's own `lr`.
---```lua
---local optimizer = optim.SGD(torch.zeros(1))
---local scheduler = optim.lrScheduler.OneCycleLR(optimizer, 0.5, { totalSteps = 10 })
---scheduler:step()
---scheduler:step()
---print(scheduler:getLastLr(), optimizer.paramGroups[1].momentum) --> {0.5} 0.85
---```
---@class optim.lrScheduler.OneCycleLR: optim.Scheduler
local OneCycleLR = torch.class('optim.lrScheduler.OneCycleLR', 'optim.Scheduler')

---@class optim.OneCycleOptions
---@field totalSteps? integer the length of the cycle, or else give the next two
---@field epochs? integer
---@field stepsPerEpoch? integer
---@field pctStart? number the share of the steps in which the rate rises, 0.3 by default
---@field annealStrategy? 'cos'|'linear' the shape of each phase, 'cos' by default
---@field cycleMomentum? boolean whether to set `momentum` or the first of `betas`, as by default
---@field baseMomentum? number|number[] that at the peak of the rate, 0.85 by default
---@field maxMomentum? number|number[] that at the start and the end, 0.95 by default
---@field divFactor? number the first rate is `maxLr` over this, 25 by default
---@field finalDivFactor? number the last rate is the first over this, 1e4 by default
---@field threePhase? boolean fall to the first rate as fast as it rose, and then on to the last
---@field lastEpoch? integer

local DIVISOR = options.numbers('a number above 0', function(v) return v > 0 and v < math.huge end)

local function oneOrEach(kind, count) return options.union(kind, options.listOf(kind, count)) end

local ONE_CYCLE = {
   totalSteps = period,
   epochs = period,
   stepsPerEpoch = period,
   pctStart = { options.share, 0.3 },
   annealStrategy = { options.either('cos', 'linear'), 'cos' },
   cycleMomentum = true,
   baseMomentum = { oneOrEach(options.fraction), 0.85 },
   maxMomentum = { oneOrEach(options.fraction), 0.95 },
   divFactor = { DIVISOR, 25 },
   finalDivFactor = { DIVISOR, 1e4 },
   threePhase = false,
   lastEpoch = rates.LAST_EPOCH,
}

---Leaves only `totalSteps`, so that a state fits however the length was given.
local function settleLength(self)
   local product = self.epochs and self.stepsPerEpoch and self.epochs * self.stepsPerEpoch
   if not product and (self.epochs or self.stepsPerEpoch or not self.totalSteps) then
      TH.raise('OneCycleLR: give either totalSteps, or both epochs and stepsPerEpoch')
   elseif product and (self.totalSteps or product) ~= product then
      local message = 'OneCycleLR: totalSteps is %d, but epochs times stepsPerEpoch is %d'
      TH.raise(message, self.totalSteps, product)
   end
   self.totalSteps, self.epochs, self.stepsPerEpoch = product or self.totalSteps, nil, nil
end

local function checkGroups(self)
   local groups = self.optimizer.paramGroups
   for _, key in ipairs { 'maxLr', 'baseMomentum', 'maxMomentum' } do
      if type(self[key]) == 'table' and #self[key] ~= #groups then
         TH.raise('OneCycleLR: %s has %d values for %d groups', key, #self[key], #groups)
      end
   end
   if self.cycleMomentum and not (groups[1].betas or groups[1].momentum) then
      local message = 'OneCycleLR: %s has no momentum to cycle; give cycleMomentum = false'
      TH.raise(message, torch.type(self.optimizer))
   end
end

local function checkWithin(self, step)
   if step > self.totalSteps then
      TH.raise('OneCycleLR: cannot take step %d, as totalSteps is %d', step, self.totalSteps)
   end
end

---@param optimizer optim.Optimizer
---@param maxLr number|number[] the peak rate, or that of each group
---@param given optim.OneCycleOptions
function OneCycleLR:__init(optimizer, maxLr, given)
   self:_configure(optimizer, ONE_CYCLE, given)
   self.maxLr = options.check('OneCycleLR', 'maxLr', oneOrEach(amount), maxLr)
   settleLength(self)
   checkGroups(self)
   checkWithin(self, self.lastEpoch + 1)
   self:_start()
end

signatures.acceptNames(OneCycleLR)

OneCycleLR._isCurve = true

---The value at a step of what goes from `first` to `peak`, and ends at `last`.
local function along(self, step, first, peak, last)
   local top = self.pctStart * self.totalSteps - 1
   local points = { { 0, first }, { top, peak }, { self.totalSteps - 1, last } }
   if self.threePhase then table.insert(points, 3, { 2 * top, first }) end
   local i = 2
   while i < #points and step > points[i][1] do
      i = i + 1
   end
   local from, to = points[i - 1], points[i]
   local share = to[1] > from[1] and (step - from[1]) / (to[1] - from[1]) or 1
   return rates.between(from[2], to[2], ANNEALING[self.annealStrategy](share))
end

---A list has no value for a group that was added later.
local function ofGroup(setting, group)
   if type(setting) == 'table' then return setting[group] end
   return setting
end

function OneCycleLR:_rateAt(step, from, _, group)
   checkWithin(self, step)
   local peak = ofGroup(self.maxLr, group)
   if not peak then return from.lr end
   local first = peak / self.divFactor
   return along(self, step, first, peak, first / self.finalDivFactor)
end

function OneCycleLR:_applySettings()
   for i, group in ipairs(self.cycleMomentum and self.optimizer.paramGroups or {}) do
      local low, high = ofGroup(self.baseMomentum, i), ofGroup(self.maxMomentum, i)
      local momentum = self.lastLr[i]
         and low
         and high
         and along(self, self.lastEpoch, high, low, high)
      if momentum and group.betas then
         group.betas = { momentum, group.betas[2] }
      elseif momentum then
         group.momentum = momentum
      end
   end
end
