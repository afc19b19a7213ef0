local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local options = require 'torch.internal.options'
local rates = require 'optim.modern.rates'

local raise, describe = TH.raise, arguments.describe

---A rate that a schedule passes through. At first it is the rate before the schedule, at epoch -1.
---It moves to the present when the program or another scheduler changes the rate.
---@class optim.Anchor
---@field epoch integer
---@field lr number
---@field era? table that of the group's `optim.RateRecord`

---What the learning-rate schedulers share. Call `step` after the optimizer's.
---
---A rate is a function of the count of steps and the base rate, and goes on from any change that
---the program or another scheduler makes. To resume, load the states in any order.
---@class optim.Scheduler
---@field optimizer optim.Optimizer
---@field lastEpoch integer the count of steps
---@field baseLrs number[] each group's rate before any scheduler
---@field lastLr number[]
---@field package anchors table<integer, optim.Anchor> for each group
---@field package _rateAt function the schedule, of an epoch, an anchor, a base and a group's number
---@field package _isCurve? boolean true if it starts from the base rate; a decay takes any rate
---@field [string] any its options
local Scheduler = torch.class('optim.Scheduler', nil, {})

---Checks the arguments, and makes the options fields.
---@protected
---@param optimizer optim.Optimizer
---@param known table<string, table> the kind and the default of each option
---@param given? table
function Scheduler:_configure(optimizer, known, given)
   if type(optimizer) ~= 'table' or type(optimizer.paramGroups) ~= 'table' then
      raise('%s: expected an optimizer, got %s', torch.type(self), describe(optimizer))
   end
   self.optimizer, self.baseLrs, self.anchors = optimizer, {}, {}
   for key, value in pairs(options.resolve(torch.type(self), known, given)) do
      self[key] = value
   end
end

local function isSetByHand(group, record)
   return record.scheduledLr ~= nil and record.scheduledLr ~= group.lr
end

local function join(self, i, record, epoch, lr)
   self.anchors[i] = { epoch = epoch, lr = lr, era = record.era }
   self.baseLrs[i] = self.optimizer.paramGroups[i].initialLr
   record.hasCurve = record.hasCurve or self._isCurve
end

local function hasJoined(self, i, record)
   return self.anchors[i] ~= nil and self.anchors[i].era == record.era
end

---Sets the rates to those of `epoch`.
---@protected
---@param epoch integer
function Scheduler:_moveTo(epoch)
   local lrs = {}
   for i in ipairs(self.optimizer.paramGroups) do
      lrs[i] = self:_rateAt(epoch, self.anchors[i], self.baseLrs[i], i)
   end
   for i, group in ipairs(self.optimizer.paramGroups) do
      local record = rates.recordOf(self.optimizer, group)
      if not self._isCurve and group.lr > 0 then
         record.decay = record.decay * (lrs[i] / group.lr)
      end
      group.lr, record.scheduledLr = lrs[i], lrs[i]
   end
   self:_arrive(epoch, lrs)
   self:_applySettings()
end

---Gives the groups what the schedule sets besides their rates, such as a momentum.
---@protected
function Scheduler:_applySettings() end

---@protected
---@param epoch integer
---@param lrs number[]
function Scheduler:_arrive(epoch, lrs)
   self.lastEpoch, self.lastLr = epoch, lrs
end

---Sets the first rates. Schedulers that are made together each take the rate that the last one
---left. After those of an earlier run, only a decay does, and only if there is a rate left.
---@protected
function Scheduler:_start()
   local isPartWay = self.lastEpoch >= 0
   for i, group in ipairs(self.optimizer.paramGroups) do
      if isPartWay and not group.initialLr then
         local message = '%s: with lastEpoch %d, group %d needs an initialLr'
         raise(message, torch.type(self), self.lastEpoch, i)
      end
   end
   for i, group in ipairs(self.optimizer.paramGroups) do
      local record = rates.recordOf(self.optimizer, group)
      local isByHand = isSetByHand(group, record)
      if not group.initialLr or isByHand and not isPartWay then group.initialLr = group.lr end
      local needsBase = self._isCurve or isPartWay or group.lr == 0
      if isByHand or not record.scheduledLr or needsBase and not record.isOpening then
         rates.startOver(record)
         if needsBase then group.lr = group.initialLr end
      end
      join(self, i, record, -1, group.lr)
   end
   self:_moveTo(self.lastEpoch + 1)
end

---Whether the scheduler was made ahead of its turn, and another has since taken the rate to 0.
local function isOutrun(self, i, group, record)
   return self.lastEpoch == 0 and self.lastLr[i] > 0 and group.lr == 0 and record.scheduledLr == 0
end

---Takes in what has happened to the groups since the last step.
---@protected
function Scheduler:_catchUp()
   for i, group in ipairs(self.optimizer.paramGroups) do
      local record = rates.recordOf(self.optimizer, group)
      if not hasJoined(self, i, record) then
         -- The group is new, or its rate is from another run.
         group.initialLr = group.initialLr or group.lr
         if not self._isCurve or isSetByHand(group, record) then
            join(self, i, record, self.lastEpoch, group.lr)
         else
            join(
               self,
               i,
               record,
               -1,
               record.hasCurve and group.lr or group.initialLr * record.decay
            )
         end
      elseif isOutrun(self, i, group, record) then
         self.anchors[i].lr = self.baseLrs[i]
      elseif group.lr ~= self.lastLr[i] then
         self.anchors[i] = { epoch = self.lastEpoch, lr = group.lr, era = record.era }
      end
      record.isOpening, record.loaded = false, nil
   end
end

---Moves on by one epoch.
---@param ... nil
function Scheduler:step(...)
   if ... ~= nil then
      raise('%s: step takes no argument, got %s', torch.type(self), describe((...)))
   end
   self:_catchUp()
   self:_moveTo(self.lastEpoch + 1)
end

---The rate that this scheduler last gave each group.
---@return number[]
function Scheduler:getLastLr() return options.copy(self.lastLr) end

-- Saving and loading

---The fields that a state does not hold as they are. The program supplies the first two again.
local APART = { optimizer = true, lrLambda = true, schedulers = true, anchors = true }

local function fieldsOf(self)
   local dict = { class = torch.type(self), schedulers = self.schedulers and {} }
   for key, value in pairs(self) do
      if not APART[key] then dict[key] = options.copy(value) end
   end
   for i, part in ipairs(self.schedulers or {}) do
      dict.schedulers[i] = fieldsOf(part)
   end
   return dict
end

---A copy of the options, the progress and the groups' rates, fit for `torch.save`.
---@return table
function Scheduler:stateDict()
   local dict = fieldsOf(self)
   dict.version, dict.rates, dict.anchors = rates.VERSION, rates.save(self.optimizer), {}
   for i, group in ipairs(self.optimizer.paramGroups) do
      if hasJoined(self, i, rates.recordOf(self.optimizer, group)) then
         dict.anchors[i] = { epoch = self.anchors[i].epoch, lr = self.anchors[i].lr }
      end
   end
   return dict
end

local function checkFit(self, dict)
   local name = torch.type(self)
   if type(dict) ~= 'table' then
      raise('loadStateDict: expected a table, got %s', describe(dict))
   elseif dict.class and dict.class ~= name then
      raise('loadStateDict: this is the state of %s, not of %s', dict.class, name)
   end
   for key, value in pairs(self) do
      -- Version 1 of ReduceLROnPlateau has no base rates.
      local isNeeded = key == 'schedulers' or not APART[key] and key ~= 'baseLrs'
      if isNeeded and type(dict[key]) ~= type(value) then
         local message = 'loadStateDict: this is not the state of %s, as its %s is %s'
         raise(message, name, key, describe(dict[key]))
      end
   end
   if self.schedulers and #dict.schedulers ~= #self.schedulers then
      raise('loadStateDict: got %d schedulers for %d', #dict.schedulers, #self.schedulers)
   end
   for i, part in ipairs(self.schedulers or {}) do
      checkFit(part, dict.schedulers[i])
   end
end

local function takeFields(self, dict)
   for key in pairs(self) do
      if not APART[key] and dict[key] ~= nil then self[key] = options.copy(dict[key]) end
   end
   for i, part in ipairs(self.schedulers or {}) do
      takeFields(part, dict.schedulers[i])
   end
end

---Version 1 has no anchors, and goes on from its last rates.
local function anchorAtLastRates(self)
   self.anchors, self.baseLrs = {}, self.baseLrs or {}
   for i, lr in ipairs(self.lastLr) do
      self.anchors[i], self.baseLrs[i] = { epoch = self.lastEpoch, lr = lr }, self.baseLrs[i] or lr
   end
end

---Takes over what `stateDict` gave, and sets the rates. On an error nothing changes.
---@param dict table
function Scheduler:loadStateDict(dict)
   checkFit(self, dict)
   local saved = rates.inState(dict)
   takeFields(self, dict)
   self.anchors = options.copy(dict.anchors)
   if not self.anchors then anchorAtLastRates(self) end
   for i, group in ipairs(self.optimizer.paramGroups) do
      local rate = saved and saved[i]
         or self.lastLr[i] and rates.plain(self.lastLr[i], self.baseLrs[i], true)
      if rate then rates.restore(self.optimizer, group, rate) end
      if self.anchors[i] then self.anchors[i].era = rates.recordOf(self.optimizer, group).era end
   end
   self:_applySettings()
end

---Reads a scheduler that `torch.save` wrote whole.
---@private
function Scheduler:__read(file)
   for key, value in pairs(file:readObject()) do
      self[key] = value
   end
   if not self.anchors then anchorAtLastRates(self) end
end

return Scheduler
