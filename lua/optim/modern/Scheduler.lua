local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local options = require 'torch.internal.options'

local raise, describe = TH.raise, arguments.describe

---The fields that the program supplies again when it resumes, and a state leaves out.
local SUPPLIED = { optimizer = true, lrLambda = true }

---What the learning-rate schedulers share. Call `step` after the optimizer's.
---
---A scheduler changes the rate that each group has at the time, so several can act on one
---optimizer. To resume, make the optimizer and its schedulers, then load the state of each.
---@class optim.Scheduler
---@field optimizer optim.Optimizer
---@field lastEpoch integer the count of steps
---@field baseLrs number[] each group's rate before any scheduler
---@field lastLr number[]
---@field package _nextRate function a group's rate in this epoch, given that in the last
---@field package _firstRate? function a group's rate when the scheduler is made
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
   self.optimizer = optimizer
   for key, value in pairs(options.resolve(torch.type(self), known, given)) do
      self[key] = value
   end
end

---Sets each group's rate to what `rule` gives for it.
---@protected
---@param rule fun(self: any, lr: number, group: integer): number
function Scheduler:_setRates(rule)
   self.lastLr = {}
   for i, group in ipairs(self.optimizer.paramGroups) do
      group.lr = rule(self, group.lr --[[@as number]], i)
      self.lastLr[i] = group.lr
   end
end

---Notes the base rates, which a schedule that starts part way must find in the groups.
---@protected
function Scheduler:_noteBaseRates()
   self.baseLrs = {}
   for i, group in ipairs(self.optimizer.paramGroups) do
      if self.lastEpoch >= 0 and not group.initialLr then
         raise(
            '%s: with lastEpoch %d, group %d needs an initialLr',
            torch.type(self),
            self.lastEpoch,
            i
         )
      end
      group.initialLr = group.initialLr or group.lr
      self.baseLrs[i] = group.initialLr
   end
end

---Sets the rates of the first epoch. A class says what they are in `_firstRate`, and how they go on
---in `_nextRate`.
---@protected
function Scheduler:_start()
   self:_noteBaseRates()
   self.lastEpoch = self.lastEpoch + 1
   self:_setRates(self._firstRate or self._nextRate)
end

---Goes back to the base rates and to the first epoch.
function Scheduler:_restart()
   self:_setRates(function(_, lr, i) return self.baseLrs[i] or lr end)
   self.lastEpoch = -1
   self:_start()
end

---Moves on by one epoch.
---@param ... nil
function Scheduler:step(...)
   if ... ~= nil then
      raise('%s: step takes no argument, got %s', torch.type(self), describe((...)))
   end
   self.lastEpoch = self.lastEpoch + 1
   self:_setRates(self._nextRate)
end

---The rate that this scheduler last gave each group.
---@return number[]
function Scheduler:getLastLr() return options.copy(self.lastLr) end

---A copy of the options and the progress, fit for `torch.save`. The rates are the optimizer's.
---@return table
function Scheduler:stateDict()
   local dict = {}
   for key, value in pairs(self) do
      if not SUPPLIED[key] and key ~= 'schedulers' then dict[key] = options.copy(value) end
   end
   for i, inner in ipairs(self.schedulers or {}) do
      dict.schedulers = dict.schedulers or {}
      dict.schedulers[i] = inner:stateDict()
   end
   return dict
end

local function checkFit(self, dict)
   local name = torch.type(self)
   if type(dict) ~= 'table' then
      raise('loadStateDict: expected a table, got %s', describe(dict))
   end
   for key, value in pairs(self) do
      if not SUPPLIED[key] and type(dict[key]) ~= type(value) then
         raise(
            'loadStateDict: this is not the state of %s, as its %s is %s',
            name,
            key,
            describe(dict[key])
         )
      end
   end
   if self.schedulers and #dict.schedulers ~= #self.schedulers then
      raise('loadStateDict: got %d schedulers for %d', #dict.schedulers, #self.schedulers)
   end
   for i, inner in ipairs(self.schedulers or {}) do
      checkFit(inner, dict.schedulers[i])
   end
end

---Takes over what `stateDict` gave. On an error nothing changes.
---@param dict table
function Scheduler:loadStateDict(dict)
   checkFit(self, dict)
   for key in pairs(self) do
      if not SUPPLIED[key] and key ~= 'schedulers' then self[key] = options.copy(dict[key]) end
   end
   for i, inner in ipairs(self.schedulers or {}) do
      inner:loadStateDict(dict.schedulers[i])
   end
end

return Scheduler
