---`optim.lrScheduler`. All but `ReduceLROnPlateau` take the option `lastEpoch`, to start part way.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local options = require 'torch.internal.options'

require 'optim.modern.Scheduler'

---@class optim
local optim = require 'optim.internal.package'

---The classes that change an optimizer's learning rate as training goes on.
---@class optim.lrScheduler
---@field [string] any
optim.lrScheduler = {}

local amount, count, period = options.amount, options.count, options.period

local EPOCH = {
   options.numbers('a whole number from -1 up', function(v) return v >= -1 and v % 1 == 0 end),
   -1,
}
local SHARE = options.numbers('from 0 to 1', function(v) return v >= 0 and v <= 1 end)
local POSITIVE_SHARE = options.numbers('above 0, up to 1', function(v) return v > 0 and v <= 1 end)
local COUNTS = options.listOf(count)
local PARENT = 'optim.Scheduler'

---@return any class
local function define(name) return (torch.class('optim.lrScheduler.' .. name, PARENT)) end

local function unchanged(_, lr) return lr end

---Multiplies the rate by `gamma` every `stepSize` epochs.
---@class optim.lrScheduler.StepLR: optim.Scheduler
local StepLR = define('StepLR')

---@param optimizer optim.Optimizer
---@param stepSize integer
---@param given? { gamma?: number, lastEpoch?: integer } `gamma` is 0.1 by default
function StepLR:__init(optimizer, stepSize, given)
   self:_configure(optimizer, { gamma = { amount, 0.1 }, lastEpoch = EPOCH }, given)
   self.stepSize = options.check('StepLR', 'stepSize', period, stepSize)
   self:_start()
end

function StepLR:_nextRate(lr)
   return self.lastEpoch > 0 and self.lastEpoch % self.stepSize == 0 and lr * self.gamma or lr
end

---Multiplies the rate by `gamma` at each milestone.
---@class optim.lrScheduler.MultiStepLR: optim.Scheduler
local MultiStepLR = define('MultiStepLR')

---@param optimizer optim.Optimizer
---@param milestones integer[] counts of steps
---@param given? { gamma?: number, lastEpoch?: integer } `gamma` is 0.1 by default
function MultiStepLR:__init(optimizer, milestones, given)
   self:_configure(optimizer, { gamma = { amount, 0.1 }, lastEpoch = EPOCH }, given)
   self.milestones = options.check('MultiStepLR', 'milestones', COUNTS, milestones)
   self:_start()
end

function MultiStepLR:_nextRate(lr)
   for _, milestone in ipairs(self.milestones) do
      if milestone == self.lastEpoch then lr = lr * self.gamma end
   end
   return lr
end

---Multiplies the rate by `gamma` every epoch.
---@class optim.lrScheduler.ExponentialLR: optim.Scheduler
local ExponentialLR = define('ExponentialLR')

---@param optimizer optim.Optimizer
---@param gamma number
---@param given? { lastEpoch?: integer }
function ExponentialLR:__init(optimizer, gamma, given)
   self:_configure(optimizer, { lastEpoch = EPOCH }, given)
   self.gamma = options.check('ExponentialLR', 'gamma', amount, gamma)
   self:_start()
end

ExponentialLR._firstRate = unchanged

function ExponentialLR:_nextRate(lr) return lr * self.gamma end

---Scales the rate by a factor that moves evenly from `startFactor` to `endFactor`.
---@class optim.lrScheduler.LinearLR: optim.Scheduler
local LinearLR = define('LinearLR')

---@class optim.LinearLROptions
---@field startFactor? number 1/3 by default
---@field endFactor? number 1 by default
---@field totalIters? integer the epochs that it takes, 5 by default
---@field lastEpoch? integer

---@param optimizer optim.Optimizer
---@param given? optim.LinearLROptions
function LinearLR:__init(optimizer, given)
   self:_configure(optimizer, {
      startFactor = { POSITIVE_SHARE, 1 / 3 },
      endFactor = { SHARE, 1 },
      totalIters = { count, 5 },
      lastEpoch = EPOCH,
   }, given)
   self:_start()
end

function LinearLR:_firstRate(lr) return self.lastEpoch == 0 and lr * self.startFactor or lr end

function LinearLR:_nextRate(lr)
   if self.lastEpoch > self.totalIters then return lr end
   local rise = self.endFactor - self.startFactor
   return lr * (1 + rise / (self.totalIters * self.startFactor + (self.lastEpoch - 1) * rise))
end

---Lowers the rate to `etaMin` along half a cosine wave of `tMax` epochs, and raises it along the
---next.
---@class optim.lrScheduler.CosineAnnealingLR: optim.Scheduler
local CosineAnnealingLR = define('CosineAnnealingLR')

---@param optimizer optim.Optimizer
---@param tMax integer
---@param given? { etaMin?: number, lastEpoch?: integer } `etaMin` is 0 by default
function CosineAnnealingLR:__init(optimizer, tMax, given)
   self:_configure(optimizer, { etaMin = { amount, 0 }, lastEpoch = EPOCH }, given)
   self.tMax = options.check('CosineAnnealingLR', 'tMax', period, tMax)
   self:_start()
end

CosineAnnealingLR._firstRate = unchanged

function CosineAnnealingLR:_nextRate(lr, group)
   local epoch, floor = self.lastEpoch, self.etaMin
   local function height(at) return (1 + math.cos(math.pi * at / self.tMax)) / 2 end
   -- At the bottom of the wave there is no height left to scale.
   if (epoch - 1) % (2 * self.tMax) == self.tMax then
      return lr + ((self.baseLrs[group] or lr) - floor) * height(epoch)
   end
   return floor + (lr - floor) * height(epoch) / height(epoch - 1)
end

---Sets the rate to its base times a function of the epoch, for a schedule of your own.
---```lua
---local optimizer = optim.SGD(torch.zeros(1), { lr = 8 })
---local warmUp = optim.lrScheduler.LambdaLR(optimizer, function(epoch) return (epoch + 1) / 4 end)
---warmUp:step()
---print(warmUp:getLastLr()) --> {4}
---```
---@class optim.lrScheduler.LambdaLR: optim.Scheduler
local LambdaLR = define('LambdaLR')

---@param optimizer optim.Optimizer
---@param lrLambda function|function[] gives the factor after a count of steps; or one such for each
---group. `stateDict` leaves it out
---@param given? { lastEpoch?: integer }
function LambdaLR:__init(optimizer, lrLambda, given)
   self:_configure(optimizer, { lastEpoch = EPOCH }, given)
   local kind = type(lrLambda) == 'table'
      and options.listOf(options.callback, #optimizer.paramGroups)
   self.lrLambda = options.check('LambdaLR', 'lrLambda', kind or options.callback, lrLambda)
   self:_start()
end

function LambdaLR:_nextRate(lr, group)
   if not self.baseLrs[group] then return lr end
   local factorAt = type(self.lrLambda) == 'table' and self.lrLambda[group] or self.lrLambda
   local factor = options.check('LambdaLR', 'the factor', amount, factorAt(self.lastEpoch))
   return self.baseLrs[group] * factor
end

---Runs schedulers one after another, each from the base rates.
---@class optim.lrScheduler.SequentialLR: optim.Scheduler
local SequentialLR = define('SequentialLR')

---@param optimizer optim.Optimizer
---@param schedulers optim.Scheduler[] of that optimizer
---@param milestones integer[] the count of steps at which each but the first takes over
---@param given? { lastEpoch?: integer }
function SequentialLR:__init(optimizer, schedulers, milestones, given)
   self:_configure(optimizer, { lastEpoch = EPOCH }, given)
   self.milestones = options.check('SequentialLR', 'milestones', COUNTS, milestones)
   if type(schedulers) ~= 'table' or #schedulers ~= #milestones + 1 then
      local got = type(schedulers) == 'table' and #schedulers or arguments.describe(schedulers)
      TH.raise(
         'SequentialLR: %d milestones need %d schedulers, not %s',
         #milestones,
         #milestones + 1,
         got
      )
   end
   for i, scheduler in ipairs(schedulers) do
      if not torch.isTypeOf(scheduler, PARENT) or not scheduler.baseLrs then
         TH.raise('SequentialLR: %s cannot be part of a sequence', arguments.describe(scheduler))
      elseif scheduler.optimizer ~= optimizer then
         TH.raise('SequentialLR: scheduler %d belongs to another optimizer', i)
      elseif i > 2 and milestones[i - 1] < milestones[i - 2] then
         TH.raise(
            'SequentialLR: the milestone %d comes after %d',
            milestones[i - 1],
            milestones[i - 2]
         )
      end
   end
   self.schedulers = { unpack(schedulers) }
   self:_start()
end

function SequentialLR:_start()
   self:_noteBaseRates()
   self.lastEpoch = self.lastEpoch + 1
   self.schedulers[1]:_restart()
   self:_setRates(unchanged)
end

---Moves on by one epoch.
function SequentialLR:step()
   self.lastEpoch = self.lastEpoch + 1
   local passed = 0
   while (self.milestones[passed + 1] or math.huge) <= self.lastEpoch do
      passed = passed + 1
   end
   local current = self.schedulers[passed + 1]
   if self.milestones[passed] == self.lastEpoch then
      current:_restart()
   else
      current:step()
   end
   self:_setRates(unchanged)
end

---Lowers the rate when a metric has stopped improving.
---@class optim.lrScheduler.ReduceLROnPlateau: optim.Scheduler
local ReduceLROnPlateau = define('ReduceLROnPlateau')

---@class optim.PlateauOptions
---@field mode? 'min'|'max' whether a low metric is good, as by default, or a high one
---@field factor? number multiplies the rate, 0.1 by default
---@field patience? integer epochs without improvement to put up with, 10 by default
---@field threshold? number the least improvement that counts, 1e-4 by default
---@field thresholdMode? 'rel'|'abs' whether that is a share of the best metric, as by default
---@field cooldown? integer epochs to ignore after a reduction
---@field minLr? number|number[] the least rate, or that of each group
---@field eps? number a smaller reduction is skipped, 1e-8 by default

local AMOUNTS = options.listOf(amount)
local FLOORS = {
   text = 'a rate or a list of them',
   accepts = function(value) return amount.accepts(value) or AMOUNTS.accepts(value) end,
}

---Checks that a list of `minLr` has a rate for each group.
local function checkFloors(self)
   local groups = #self.optimizer.paramGroups
   if type(self.minLr) == 'table' and #self.minLr ~= groups then
      TH.raise('ReduceLROnPlateau: minLr has %d rates for %d groups', #self.minLr, groups)
   end
end

---@param optimizer optim.Optimizer
---@param given? optim.PlateauOptions
function ReduceLROnPlateau:__init(optimizer, given)
   self:_configure(optimizer, {
      mode = { options.either('min', 'max'), 'min' },
      factor = { options.fraction, 0.1 },
      patience = { count, 10 },
      threshold = { amount, 1e-4 },
      thresholdMode = { options.either('rel', 'abs'), 'rel' },
      cooldown = { count, 0 },
      minLr = { FLOORS, 0 },
      eps = { amount, 1e-8 },
   }, given)
   checkFloors(self)
   self.best = self.mode == 'min' and math.huge or -math.huge
   self.lastEpoch, self.numBadEpochs, self.cooldownCounter = 0, 0, 0
   self:_setRates(unchanged)
end

---Whether a metric beats the best so far by more than the threshold.
local function isImprovement(self, metric)
   local sign = self.mode == 'min' and -1 or 1
   local margin = sign * self.threshold
   local bar = self.thresholdMode == 'rel' and self.best * (1 + margin) or self.best + margin
   return sign * metric > sign * bar
end

function ReduceLROnPlateau:_nextRate(lr, group)
   local floor = type(self.minLr) == 'table' and self.minLr[group] or self.minLr
   local reduced = math.max(lr * self.factor, floor --[[@as number]])
   return lr - reduced > self.eps and reduced or lr
end

---Moves on by one epoch.
---@param metric any a number, or a tensor of one element: the validation loss, say
function ReduceLROnPlateau:step(metric)
   metric = torch.isTensor(metric) and metric:item()
      or arguments.number(metric, 'ReduceLROnPlateau')
   checkFloors(self)
   self.lastEpoch, self.numBadEpochs = self.lastEpoch + 1, self.numBadEpochs + 1
   if isImprovement(self, metric) then
      self.best, self.numBadEpochs = metric, 0
   end
   if self.cooldownCounter > 0 then
      self.cooldownCounter, self.numBadEpochs = self.cooldownCounter - 1, 0
   end
   local reduces = self.numBadEpochs > self.patience
   if reduces then
      self.cooldownCounter, self.numBadEpochs = self.cooldown, 0
   end
   self:_setRates(reduces and self._nextRate or unchanged)
end
