---What an optimizer's schedulers have to know of each other: how each group came by its rate. The
---state of the optimizer and that of each scheduler all carry it, so any of them restores the rate.
local options = require 'torch.internal.options'

local rates = {}

---@class optim.SavedRate
---@field lr number
---@field initialLr? number
---@field scheduledLr? number the last that a scheduler gave: any other `lr` was set by hand
---@field decay number the product of the factors that decays have applied in this era
---@field hasCurve? boolean only a scheduler's state restores this and `isOpening`
---@field isOpening? boolean
---@field isGuess? boolean true if a scheduler's state gave only its own last rate

---An era ends when the rate starts over, or is replaced by a loaded one. A scheduler of an earlier
---era has no part in the present rate, and must join again.
---@class optim.RateRecord
---@field era? table only its identity counts
---@field scheduledLr? number
---@field decay number
---@field hasCurve? boolean whether a curve has joined in this era
---@field isOpening? boolean whether schedulers are being made, and none has been stepped
---@field loaded? { saved: optim.SavedRate, era?: table } the last load, until a scheduler steps

---@param optimizer optim.Optimizer
---@param group optim.ParamGroup
---@return optim.RateRecord
function rates.recordOf(optimizer, group)
   optimizer.rateRecords = optimizer.rateRecords or {}
   optimizer.rateRecords[group] = optimizer.rateRecords[group] or { decay = 1 }
   return optimizer.rateRecords[group]
end

---@param record optim.RateRecord
function rates.startOver(record)
   record.era, record.decay, record.hasCurve, record.isOpening = {}, 1, false, true
end

local function snapshot(optimizer, group)
   local record = rates.recordOf(optimizer, group)
   return {
      lr = group.lr,
      initialLr = group.initialLr,
      scheduledLr = record.scheduledLr,
      decay = record.decay,
      hasCurve = record.hasCurve or false,
      isOpening = record.isOpening or false,
   }
end

---@param optimizer optim.Optimizer
---@return optim.SavedRate[] saved one for each group
function rates.save(optimizer)
   local saved = {}
   for i, group in ipairs(optimizer.paramGroups) do
      saved[i] = snapshot(optimizer, group)
   end
   return saved
end

local function isSame(a, b)
   return a.lr == b.lr and a.initialLr == b.initialLr and a.scheduledLr == b.scheduledLr
end

---An optimizer's state says more than a guess, and a scheduler's says all.
local function completeness(saved)
   if saved.isGuess then return 1 end
   return saved.hasCurve == nil and 2 or 3
end

---Gives a group a saved rate. The parts of one checkpoint have the same one, and so come to share
---an era, in whatever order they are made and loaded.
---@param optimizer optim.Optimizer
---@param group optim.ParamGroup
---@param saved optim.SavedRate
function rates.restore(optimizer, group, saved)
   local record = rates.recordOf(optimizer, group)
   local last = record.loaded
   if last and (saved.isGuess or last.saved.isGuess or isSame(last.saved, saved)) then
      if completeness(last.saved) > completeness(saved) then saved = last.saved end
      record.era = last.era
   elseif not isSame(snapshot(optimizer, group), saved) then
      rates.startOver(record)
   end
   group.lr, group.initialLr = saved.lr, saved.initialLr
   record.scheduledLr, record.decay = saved.scheduledLr, saved.decay
   record.hasCurve, record.isOpening = saved.hasCurve, saved.isOpening
   record.loaded = { saved = options.copy(saved), era = record.era }
end

---A saved rate without a history, which is all that a state of version 1 has.
---@param lr number
---@param initialLr? number
---@param isGuess? boolean
---@return optim.SavedRate
function rates.plain(lr, initialLr, isGuess)
   return { lr = lr, initialLr = initialLr, scheduledLr = lr, decay = 1, isGuess = isGuess }
end

---The option with which a schedule starts part way.
rates.LAST_EPOCH = {
   options.numbers('a whole number from -1 up', function(v) return v >= -1 and v % 1 == 0 end),
   -1,
}

---The version of the states of optimizers and schedulers. Version 1 has no such field.
rates.VERSION = 2

local VERSIONS = options.numbers(
   ('at most %d, the newest that this Moonflow reads'):format(rates.VERSION),
   function(version) return version <= rates.VERSION end
)

local SAVED = options.listOf {
   text = "a group's saved rate",
   accepts = function(saved)
      return type(saved) == 'table' and type(saved.lr) == 'number' and type(saved.decay) == 'number'
   end,
}

---The rates in the state of an optimizer or a scheduler, checked. Version 1 has none.
---@param dict table
---@return optim.SavedRate[]?
function rates.inState(dict)
   if options.check('loadStateDict', 'the version', VERSIONS, dict.version or 1) == 1 then
      return
   end
   return options.check('loadStateDict', 'rates', SAVED, dict.rates)
end

---The value that lies a share of the way from one to another, and is exactly either at its end.
---@param first number
---@param last number
---@param share number
---@return number
function rates.between(first, last, share) return first * (1 - share) + last * share end

return rates
