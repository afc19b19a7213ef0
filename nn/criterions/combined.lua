---Criterions made of others. They call those by their methods, so any subclass will do.
local buffers = require 'nn.protocol.buffers'
local dispatch = require 'nn.protocol.dispatch'
local header = require('torch.internal.handles').header
local losses = require 'nn.criterions.internal.losses'
local ops = require 'nn.internal.ops'
local passes = require 'nn.protocol.passes'
local tree = require 'torch.internal.tree'

local utils = nn.utils

local report = passes.report

---@param criterion nn.Criterion
local function checkPart(criterion, part)
   if type(part) ~= 'table' or not part.updateOutput then
      losses.refuse(criterion, 'expected a criterion, got %s', part)
   end
   return part
end

---Makes `gradInput` zeros of the input's structure and types.
---@param criterion nn.Criterion
local function zeroGradInput(criterion, input)
   criterion.gradInput = buffers.zeros(criterion.gradInput, input)
   return criterion.gradInput
end

-- With a weight of zero a part adds nothing, even if it is infinite or NaN.

local function weighed(weight, loss)
   if weight ~= 0 then return weight * loss end
   return torch.isTensor(loss) and ops.weigh(ops.zeros(loss, header(loss).shape), loss, 1) or 0
end

local function addWeighed(total, weight, gradient)
   if weight ~= 0 then utils.recursiveAdd(total, weight, gradient) end
end

---A weighted sum of criterions, all of one input and target.
---@class nn.MultiCriterion: nn.Criterion
---@field criterions nn.Criterion[]
---@field weights torch.Storage
local MultiCriterion, parent = torch.class('nn.MultiCriterion', 'nn.Criterion')

function MultiCriterion:__init()
   parent.__init(self)
   self.criterions, self.weights = {}, torch.DoubleStorage()
end

---Adds a weighted term to the loss.
---@param criterion nn.Criterion
---@param weight? number 1 by default
---@return nn.MultiCriterion self
function MultiCriterion:add(criterion, weight)
   local place = #self.criterions + 1
   checkPart(self, criterion)
   self.weights:resize(place)[place] = weight or 1
   self.criterions[place] = criterion
   return self
end

function MultiCriterion:updateOutput(input, target)
   local total = 0
   for i, criterion in ipairs(self.criterions) do
      total = total + weighed(self.weights[i], dispatch.loss(criterion, input, target))
   end
   return report(self, total)
end

function MultiCriterion:updateGradInput(input, target)
   local total = zeroGradInput(self, input)
   for i, criterion in ipairs(self.criterions) do
      addWeighed(total, self.weights[i], criterion:updateGradInput(input, target))
   end
   return total
end

---A weighted sum of criterions, each of its own entry in a table of inputs.
---@class nn.ParallelCriterion: nn.Criterion
---@field criterions nn.Criterion[]
---@field weights number[]
---@field repeatTarget? boolean
local ParallelCriterion = torch.class('nn.ParallelCriterion', 'nn.Criterion')

---@param repeatTarget? boolean whether all get the whole target, and not an entry of it each
function ParallelCriterion:__init(repeatTarget)
   parent.__init(self)
   self.criterions, self.weights, self.gradInput, self.repeatTarget = {}, {}, {}, repeatTarget
end

---Adds a weighted term, for the next input and target.
---@param criterion nn.Criterion
---@param weight? number 1 by default
---@return nn.ParallelCriterion self
function ParallelCriterion:add(criterion, weight)
   table.insert(self.criterions, checkPart(self, criterion))
   table.insert(self.weights, weight or 1)
   return self
end

local function isIndexable(value) return type(value) == 'table' or torch.isTensor(value) end

---The input and the target of the i-th criterion.
---@param parallel nn.ParallelCriterion
local function shareOf(parallel, i, input, target)
   if not isIndexable(input) or input[i] == nil then
      losses.refuse(parallel, 'expected %d inputs, got %s', #parallel.criterions, input)
   end
   if parallel.repeatTarget then return input[i], target end
   if not isIndexable(target) then
      losses.refuse(parallel, 'expected %d targets, got %s', #parallel.criterions, target)
   end
   return input[i], target[i]
end

function ParallelCriterion:updateOutput(input, target)
   local total = 0
   for i, criterion in ipairs(self.criterions) do
      total = total
         + weighed(self.weights[i], dispatch.loss(criterion, shareOf(self, i, input, target)))
   end
   return report(self, total)
end

function ParallelCriterion:updateGradInput(input, target)
   local totals = zeroGradInput(self, input)
   for i, criterion in ipairs(self.criterions) do
      local gradient = criterion:updateGradInput(shareOf(self, i, input, target))
      addWeighed(totals[i], self.weights[i], gradient)
   end
   return totals
end

---A criterion whose input and target each go through a module first.
---@class nn.ModuleCriterion: nn.Criterion
---@field criterion nn.Criterion
---@field inputModule? nn.Module
---@field targetModule? nn.Module
---@field castTarget boolean
local ModuleCriterion = torch.class('nn.ModuleCriterion', 'nn.Criterion')

---@param criterion nn.Criterion
---@param inputModule? nn.Module
---@param targetModule? nn.Module
---@param castTarget? boolean whether a change of type reaches `targetModule`, as by default
function ModuleCriterion:__init(criterion, inputModule, targetModule, castTarget)
   parent.__init(self)
   self.criterion, self.castTarget = checkPart(self, criterion), castTarget ~= false
   self.inputModule, self.targetModule = inputModule, targetModule
end

function ModuleCriterion:updateOutput(input, target)
   if self.inputModule then input = self.inputModule:forward(input) end
   if self.targetModule then target = self.targetModule:forward(target) end
   -- Detached, so that the criterion keeps no tape alive.
   self.input = self.inputModule and tree.map(input, torch.Tensor.detach)
   self.target = self.targetModule and tree.map(target, torch.Tensor.detach)
   return report(self, self.criterion:forward(input, target))
end

function ModuleCriterion:updateGradInput(input, target)
   local gradient = self.criterion:backward(self.input or input, self.target or target)
   self.gradInput = self.inputModule and self.inputModule:backward(input, gradient) or gradient
   return self.gradInput
end

function ModuleCriterion:type(name, cache)
   cache = cache or {}
   -- A module in the cache counts as converted.
   if self.targetModule and not self.castTarget then
      cache[self.targetModule] = self.targetModule
   end
   return parent.type(self, name, cache)
end
