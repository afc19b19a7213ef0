---`optim.lrScheduler`. All but `ReduceLROnPlateau` take the option `lastEpoch`, to start part way.
---Each is a closed form, `_rateAt`, that passes through an `optim.Anchor`.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local options = require 'torch.internal.options'
local rates = require 'optim.modern.rates'
local signatures = require 'torch.internal.signatures'

require 'optim.modern.Scheduler'

---@class optim
local optim = require 'optim.internal.package'

---The classes that change an optimizer's learning rate as training goes on.
---@class optim.lrScheduler
---@field [string] any
optim.lrScheduler = {}

local amount, count, period = options.amount, options.count, options.period

local EPOCH = rates.LAST_EPOCH
local POSITIVE_SHARE = options.numbers('above 0, up to 1', function(v) return v > 0 and v <= 1 end)
local COUNTS = options.listOf(count)
local PARENT = 'optim.Scheduler'

---@return any class
local function define(name) return (torch.class('optim.lrScheduler.' .. name, PARENT)) end

local function countPassed(milestones, epoch)
   local passed = 0
   for _, milestone in ipairs(milestones) do
      if milestone <= epoch then passed = passed + 1 end
   end
   return passed
end

---The closed form of the classes that multiply the rate by `gamma`, `_decaysBy(epoch)` times.
local function decayed(self, epoch, from)
   local past = from.epoch < 0 and 0 or self:_decaysBy(from.epoch)
   return from.lr * self.gamma ^ (self:_decaysBy(epoch) - past)
end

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

signatures.acceptNames(StepLR)

StepLR._rateAt = decayed

function StepLR:_decaysBy(epoch) return math.floor(epoch / self.stepSize) end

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

signatures.acceptNames(MultiStepLR)

MultiStepLR._rateAt = decayed

function MultiStepLR:_decaysBy(epoch) return countPassed(self.milestones, epoch) end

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

signatures.acceptNames(ExponentialLR)

ExponentialLR._rateAt = decayed

function ExponentialLR:_decaysBy(epoch) return epoch end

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
      endFactor = { options.share, 1 },
      totalIters = { count, 5 },
      lastEpoch = EPOCH,
   }, given)
   self:_start()
end

signatures.acceptNames(LinearLR)

LinearLR._isCurve = true

local function linearFactor(self, epoch)
   if epoch >= self.totalIters then return self.endFactor end
   return self.startFactor + (self.endFactor - self.startFactor) * epoch / self.totalIters
end

function LinearLR:_rateAt(epoch, from)
   if from.epoch < 0 then return from.lr * linearFactor(self, epoch) end
   if from.epoch >= self.totalIters then return from.lr end
   return from.lr * (linearFactor(self, epoch) / linearFactor(self, from.epoch))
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

signatures.acceptNames(CosineAnnealingLR)

CosineAnnealingLR._isCurve = true

local function height(self, epoch) return (1 + math.cos(math.pi * (epoch / self.tMax % 2))) / 2 end

function CosineAnnealingLR:_rateAt(epoch, from, base)
   local floor, now, before = self.etaMin, height(self, epoch), height(self, from.epoch)
   if from.epoch < 0 then return rates.between(floor, from.lr, now) end
   -- A change of the rate lasts until the bottom of the wave, which has no height to scale.
   local plain, bottom =
      rates.between(floor, base, now), from.epoch + (self.tMax - from.epoch) % (2 * self.tMax)
   if epoch > bottom then return plain end
   -- As the wave rises, a depth below the floor would grow until the rate was negative.
   if from.lr < floor and now > before then
      return plain * from.lr / rates.between(floor, base, before)
   end
   return rates.between(floor, from.lr, now / before)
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

signatures.acceptNames(LambdaLR)

LambdaLR._isCurve = true

function LambdaLR:_rateAt(epoch, from, base, group)
   local factorAt = self.lrLambda
   if type(factorAt) == 'table' then factorAt = factorAt[group] end
   -- A list has no function for a group that was added later.
   if not factorAt then return from.lr end
   return base * options.check('LambdaLR', 'the factor', amount, factorAt(epoch))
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
      if not torch.isTypeOf(scheduler, PARENT) or scheduler._needsMetric then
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

signatures.acceptNames(SequentialLR)

SequentialLR._isCurve = true

---The part that runs in an epoch, and the epoch at which it took over.
local function partAt(self, epoch)
   local passed = countPassed(self.milestones, epoch)
   return self.schedulers[passed + 1], self.milestones[passed] or 0
end

function SequentialLR:_rateAt(epoch, from, base, group)
   local part, start = partAt(self, epoch)
   local own = from.epoch < start and { epoch = -1, lr = base }
      or { epoch = from.epoch - start, lr = from.lr }
   return part:_rateAt(epoch - start, own, base, group)
end

function SequentialLR:_arrive(epoch, lrs)
   local part, start = partAt(self, epoch)
   self.lastEpoch, self.lastLr = epoch, lrs
   part:_arrive(epoch - start, lrs)
end

---What an earlier part has set stays as it left it.
function SequentialLR:_applySettings()
   for i = 1, countPassed(self.milestones, self.lastEpoch) + 1 do
      self.schedulers[i]:_applySettings()
   end
end

---Lowers the rate when a metric has stopped improving.
---@class optim.lrScheduler.ReduceLROnPlateau: optim.Scheduler
local ReduceLROnPlateau = define('ReduceLROnPlateau')

---@class optim.PlateauOptions
---@field mode? 'min'|'max' whether a low metric is good, as by default, or a high one
---@field factor? number multiplies the rate, 0.1 by default
---@field patience? integer epochs without improvement to put up with, 10 by default
---@field threshold? number the least improvement that counts, 1e-4 by default
---@field thresholdMode? 'rel'|'abs' whether that is a share of the best's size, as by default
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
   self.lastEpoch, self.numBadEpochs, self.cooldownCounter = -1, 0, 0
   self:_start()
end

signatures.acceptNames(ReduceLROnPlateau)

ReduceLROnPlateau._needsMetric = true

function ReduceLROnPlateau:_rateAt(_, from) return from.lr end

---Whether a metric beats the best so far by more than the threshold. A NaN never does.
local function isImprovement(self, metric)
   local sign, size = self.mode == 'min' and -1 or 1, math.abs(self.best)
   local isRelative = self.thresholdMode == 'rel' and size < math.huge
   return sign * metric > sign * self.best + self.threshold * (isRelative and size or 1)
end

local function reduce(self)
   for group in ipairs(self.optimizer.paramGroups) do
      local anchor = self.anchors[group]
      local floor = type(self.minLr) == 'table' and self.minLr[group] or self.minLr
      local reduced = math.max(anchor.lr * self.factor, floor --[[@as number]])
      if anchor.lr - reduced > self.eps then anchor.lr = reduced end
   end
end

---Moves on by one epoch.
---@param metric any a number, or a tensor of one element: the validation loss, say
function ReduceLROnPlateau:step(metric)
   metric = torch.isTensor(metric) and metric:item()
      or arguments.number(metric, 'ReduceLROnPlateau')
   checkFloors(self)
   self:_catchUp()
   self.numBadEpochs = self.numBadEpochs + 1
   if isImprovement(self, metric) then
      self.best, self.numBadEpochs = metric, 0
   end
   if self.cooldownCounter > 0 then
      self.cooldownCounter, self.numBadEpochs = self.cooldownCounter - 1, 0
   end
   if self.numBadEpochs > self.patience then
      self.cooldownCounter, self.numBadEpochs = self.cooldown, 0
      reduce(self)
   end
   self:_moveTo(self.lastEpoch + 1)
end
