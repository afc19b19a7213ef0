local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local features = require 'nn.layers.internal.features'
local initial = require 'nn.layers.internal.initial'
local narrow = require 'nn.layers.internal.narrow'
local ops = require 'nn.internal.ops'
local passes = require 'nn.protocol.passes'
local tree = require 'torch.internal.tree'

---A linear layer for sparse vectors that keeps the gradient of its weight sparse too, in `running`,
---so it learns through `updateParameters` and not through `getParameters`. Its input is one of:
---
--- - `{keys, values}`, two vectors;
--- - `{{keys, ...}, {values, ...}}`, a batch of those;
--- - `{keys, values, lengths}`, a batch laid end to end.
---@class nn.IndexLinear: nn.Module
---@field weight torch.Tensor a row for each key: `normalize` statistics, then outputSize weights
---@field bias torch.Tensor
---@field weightDecay number the share by which a step shrinks a row, for each entry that read it
---@field running { keys: torch.Tensor[], gradWeight: torch.Tensor[], counter: integer } for each
---backward pass before the counter, its keys and the gradient for each
local IndexLinear, parent = torch.class('nn.IndexLinear', 'nn.Module')

IndexLinear.takesBiasValues = true

-- The statistics of a key: the largest magnitude of its values and the inverse of that, a factor on
-- its learning rate, and a learned shift.
local LARGEST, INVERSE, RATE, SHIFT = 1, 2, 3, 4

---The parameters start at zero, unless they are given.
---@param inputSize integer
---@param outputSize integer
---@param doGradInput? boolean whether to compute gradInput, which is dense. False by default
---@param keysOffset? integer added to every key
---@param weight? torch.Tensor
---@param bias? torch.Tensor
---@param normalize? boolean whether to divide each value by the largest seen for its key in
---training
function IndexLinear:__init(inputSize, outputSize, doGradInput, keysOffset, weight, bias, normalize)
   parent.__init(self)
   self.normalize = normalize and SHIFT or 0
   self.weight = arguments.optionalTensor(weight, self.__typename)
      or torch.zeros(
         features.size(self, inputSize),
         features.size(self, outputSize) + self.normalize
      )
   self.inputSize, self.outputSize = self.weight:size(1), self.weight:size(2) - self.normalize
   self.bias = arguments.optionalTensor(bias, self.__typename)
      or self.weight.new(self.outputSize):zero()
   self.gradWeight, self.gradBias = self.weight.new(), self.bias.new(self.outputSize):zero()
   self.running = { keys = {}, gradWeight = {}, cumSumSizes = {}, counter = 1 }
   self.normalizedValues = torch.Tensor()
   self.weightDecay, self.doGradInput, self.offset = 0, doGradInput or false, (keysOffset or 0) - 1
   -- Torch7 expects these in a file.
   self.gradWeightBuffer, self.valuesBuffer = torch.Tensor(), torch.Tensor()
   self.sizesCache, self.cumSumSizesCache = {}, {}
end

---@param deviation? number
function IndexLinear:reset(deviation)
   initial.uniform(self, self.weight:size(2), deviation)
   self.bias:detach():mul(1e-6)
   if self.normalize > 0 then self.weight:detach():narrow(2, 1, self.normalize):zero() end
end

-- The input

local function isVector(x) return torch.isTensor(x) and x:dim() <= 1 end

local function pairOff(keys, values)
   return isVector(keys) and isVector(values) and keys:nElement() == values:nElement()
end

local function joined(vectors) return #vectors > 1 and torch.cat(vectors, 1) or vectors[1] end

---The three parts of a batch laid end to end, if the input is in any of the forms.
local function endToEnd(keys, values, lengths)
   if pairOff(keys, values) then
      if isVector(lengths) then return keys, values, lengths:totable() end
      if type(lengths or 0) == 'number' then return keys, values, { lengths or keys:nElement() } end
   elseif
      type(keys) == 'table'
      and type(values) == 'table'
      and #keys == #values
      and not lengths
   then
      lengths = {}
      for i = 1, #keys do
         if not pairOff(keys[i], values[i]) then return end
         lengths[i] = keys[i]:nElement()
      end
      return joined(keys), joined(values), lengths
   end
end

---@return nn.internal.Sparse batch whose keys are rows of the weight
local function batchOf(module, input)
   local keys, values, lengths
   if type(input) == 'table' then
      keys, values, lengths = endToEnd(input[1], input[2], input[3])
   end
   if not (keys and values and lengths) or #lengths == 0 then
      return TH.raise(
         '%s: expected as many keys as values, in vectors or in lists of them, got %s',
         module.__typename,
         tree.describe(input)
      ) --[[@as any]]
   end
   local left = keys:nElement()
   for _, length in ipairs(lengths) do
      left = length >= 0 and length % 1 == 0 and left - length or -math.huge
   end
   if left ~= 0 then
      TH.raise('%s: the lengths do not add up to the %d keys', module.__typename, keys:nElement())
   end
   narrow.checkHolds(module, keys, module.inputSize - (module.offset + 1))
   return features.sparse(lengths, keys:long() + (module.offset + 1), values)
end

local function isSingle(input) return torch.isTensor(input[1]) and not input[3] end

---Rows of the weight, without their statistics.
local function weightsIn(module, rows)
   return rows:narrow(2, module.normalize + 1, module.outputSize)
end

---Updates `rows`, a copy of the weight's row for each entry, to what that row is once the entries
---up to this one have been seen.
local function observe(rows, keys, values)
   local largest, latest = rows:select(2, LARGEST):totable(), {}
   keys = keys:totable()
   for i, value in ipairs(values:totable()) do
      largest[i] = math.max(latest[keys[i]] or largest[i], math.abs(value))
      latest[keys[i]] = largest[i]
   end
   largest = rows:select(2, LARGEST):copy(rows.new(largest))
   rows:select(2, INVERSE):copy(largest):cinv():maskedFill(largest:eq(0), 0)
   rows:select(2, RATE):fill(1)
   return rows
end

local function normalized(module, keys, values)
   local weight = module.weight:detach()
   local rows = weight:index(1, keys)
   -- Of the copies of one row, the last wins.
   if module.train then weight:indexCopy(1, keys, observe(rows, keys, values:detach())) end
   local beyond = ops.gt(ops.abs(values), rows:select(2, LARGEST))
   local scaled = ops.where(ops.sign(values), ops.mul(values, rows:select(2, INVERSE)), beyond)
   return scaled + rows:select(2, SHIFT)
end

-- The passes

function IndexLinear:updateOutput(input)
   local batch = batchOf(self, input)
   if self.normalize > 0 and batch.keys:nElement() > 0 then
      batch.values = normalized(self, batch.keys, batch.values)
      self.normalizedValues = batch.values:detach()
   end
   local output = features.sparseProduct(batch, weightsIn(self, self.weight), self.bias)
   if isSingle(input) then output = ops.squeeze(output, 0) end
   if not passes.isFunctional(output) then return self.output:resizeAs(output):copy(output) end
   passes.drop(self, 'output')
   return output
end

---With `doGradInput`, every key and the gradient for it, for each sample.
function IndexLinear:updateGradInput(input, gradOutput)
   self.gradInput = {}
   if not self.doGradInput then return self.gradInput end
   if self.normalize > 0 then
      TH.raise('%s: doGradInput cannot be combined with normalize', self.__typename)
   end
   local gradient = features.sparseGradOutput(self, batchOf(self, input), gradOutput)
   local values = gradient * self.weight:detach():t()
   local keys = torch.LongTensor():range(1, values:size(2)):repeatTensor(values:size(1), 1)
   if input[3] then
      self.gradInput = { keys, values }
   elseif isSingle(input) then
      self.gradInput = { keys[1], values[1] }
   else
      self.gradInput = { {}, {} }
      for i = 1, values:size(1) do
         self.gradInput[1][i], self.gradInput[2][i] = keys[i], values[i]
      end
   end
   return self.gradInput
end

---The gradient of the bias; the rows that were read; and a gradient for each, which when
---normalising has that of the output before it.
local function gradientsOf(module, input, gradOutput, scale)
   local batch = batchOf(module, input)
   local gradient = features.sparseGradOutput(module, batch, gradOutput) * (scale or 1)
   if batch.keys:nElement() == 0 then return gradient:sum(1) end
   local spread = gradient:index(1, batch.samples)
   local values = module.normalize > 0 and module.normalizedValues or batch.values:detach()
   local terms = ops.mul(spread, ops.unsqueeze(narrow.like(values, spread), 1))
   return gradient:sum(1), batch.keys, module.normalize > 0 and torch.cat(spread, terms, 2) or terms
end

local function step(module, keys, gradients, rate)
   local width, weight = module.outputSize, module.weight:detach()
   local rows = weight:index(1, keys)
   local changes = rows:clone():zero()
   weightsIn(module, changes)
      :add(-rate, gradients:narrow(2, gradients:size(2) - width + 1, width))
      :add(-(module.weightDecay or 0), weightsIn(module, rows))
   if module.normalize > 0 then
      local gradShifts = torch.cmul(weightsIn(module, rows), gradients:narrow(2, 1, width)):sum(2)
      changes:narrow(2, SHIFT, 1):add(-rate, gradShifts)
      changes = ops.mul(changes, rows:narrow(2, RATE, 1))
   end
   weight:indexAdd(1, keys, changes)
end

function IndexLinear:accGradParameters(input, gradOutput, scale)
   local gradBias, rows, gradients = gradientsOf(self, input, gradOutput, scale)
   self.gradBias:add(gradBias)
   if not rows then return end
   local running, turn = self.running, self.running.counter
   running.keys[turn], running.gradWeight[turn] = rows - (self.offset + 1), gradients
   running.counter = turn + 1
end

function IndexLinear:accUpdateGradParameters(input, gradOutput, rate)
   local gradBias, rows, gradients = gradientsOf(self, input, gradOutput)
   self.bias:detach():add(-rate, gradBias)
   if rows then step(self, rows, gradients, rate) end
end

function IndexLinear:updateParameters(rate)
   self.bias:detach():add(-arguments.number(rate, 'updateParameters'), self.gradBias)
   for turn = 1, self.running.counter - 1 do
      step(self, self.running.keys[turn] + (self.offset + 1), self.running.gradWeight[turn], rate)
   end
end

function IndexLinear:zeroGradParameters()
   self.gradBias:zero()
   self.running.keys, self.running.gradWeight, self.running.counter = {}, {}, 1
end

function IndexLinear:parameters()
   local sparseGradWeight = self.running
   return { self.weight, self.bias }, { sparseGradWeight, self.gradBias }
end

function IndexLinear:type(name, cache)
   if not name then return parent.type(self) end
   local keys = self.running.keys -- which stay long
   self.running.keys = nil
   parent.type(self, name, cache)
   self.running.keys = keys
   return self
end

function IndexLinear:clearState()
   nn.utils.clear(self, 'normalizedValues')
   return parent.clearState(self)
end
