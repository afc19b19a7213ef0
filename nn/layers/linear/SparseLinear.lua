local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local features = require 'nn.layers.internal.features'
local initial = require 'nn.layers.internal.initial'
local narrow = require 'nn.layers.internal.narrow'
local ops = require 'nn.internal.ops'
local passes = require 'nn.protocol.passes'
local tree = require 'torch.internal.tree'

---A linear layer for sparse vectors, each a matrix whose rows are {index, value}. A batch is a list
---of them, or one tensor if they are equally long. A training step costs only their entries.
---@class nn.SparseLinear: nn.Module
---@field weight torch.Tensor outputSize x inputSize
---@field bias torch.Tensor
---@field weightDecay number this times the weight is added to its gradient
local SparseLinear, parent = torch.class('nn.SparseLinear', 'nn.Module')

SparseLinear.inputKind = 'any'

---For each layer, the columns outside which gradWeight is zero, where that is known.
local touched = setmetatable({}, { __mode = 'k' })

---@param inputSize integer
---@param outputSize integer
---@param doGradInput? boolean whether to compute gradInput, which is dense. False by default
function SparseLinear:__init(inputSize, outputSize, doGradInput)
   parent.__init(self)
   outputSize = features.size(self, outputSize)
   self:addParameter('weight', torch.Tensor(outputSize, features.size(self, inputSize)))
   self:addParameter('bias', torch.Tensor(outputSize))
   self.weightDecay, self.doGradInput, self.gradInput = 0, doGradInput or false, {}
   self:reset()
end

---@param deviation? number
function SparseLinear:reset(deviation)
   initial.uniform(self, self.weight:size(2), deviation)
   self.bias:detach():mul(1e-6)
end

local function isPairs(x, dim) return torch.isTensor(x) and x:dim() == dim and x:size(dim) == 2 end

---All the input's entries as one matrix, unless there are none, and how many each vector has.
local function entriesOf(module, input)
   local lengths, parts = {}, {}
   if isPairs(input, 3) then
      for i = 1, input:size(1) do
         lengths[i] = input:size(2)
      end
      return ops.reshape(input, arguments.shape('input', -1, 2)), lengths
   end
   for i, vector in ipairs(torch.type(input) == 'table' and input or { input or false }) do
      if isPairs(vector, 2) then
         lengths[i], parts[#parts + 1] = vector:size(1), vector
      elseif torch.isTensor(vector) and vector:nElement() == 0 then
         lengths[i] = 0
      else
         TH.raise(
            '%s: expected rows of {index, value}, or a batch of such matrices, got %s',
            module.__typename,
            tree.describe(input)
         )
      end
   end
   return parts[2] and torch.cat(parts, 1) or parts[1], #lengths > 0 and lengths or { 0 }
end

---@return nn.internal.Sparse
local function batchOf(module, input)
   local entries, lengths = entriesOf(module, input)
   if not entries then return features.sparse(lengths, torch.LongTensor(), module.bias.new()) end
   narrow.checkHolds(module, entries, module.weight:size(2))
   local keys, values = entries:detach():select(2, 1), entries:select(2, 2)
   -- An entry whose value is 0 is padding, and may have any index.
   keys = ops.where(ops.clamp(keys, 1, module.weight:size(2)), keys, ops.eqScalar(values, 0))
   return features.sparse(lengths, keys:long(), values)
end

local function isBatch(input)
   if torch.isTensor(input) then return input:dim() == 3 end
   return #input > 0
end

function SparseLinear:compute(input)
   local output = features.sparseProduct(batchOf(self, input), self.weight:t(), self.bias)
   if passes.isFunctional(self.weight) then touched[self] = nil end
   return isBatch(input) and output or ops.squeeze(output, 0)
end

---With `doGradInput`, the gradient for every index, in the form of a batch.
function SparseLinear:updateGradInput(input, gradOutput)
   if not self.gradInput then return nil end
   local packed = isPairs(input, 3)
   if not self.doGradInput then
      self.gradInput = packed and input.new(input:size()):zero() or {}
      return self.gradInput
   end
   local weight, batch = self.weight:detach(), batchOf(self, input)
   local values = features.sparseGradOutput(self, batch, gradOutput) * weight
   values = narrow.like(values, batch.values)
   local entries = values.new(values:size(1), values:size(2), 2)
   entries:select(3, 1):copy(values.new():range(1, values:size(2)):view(1, -1):expandAs(values))
   entries:select(3, 2):copy(values)
   self.gradInput = packed and entries or {}
   for i = 1, packed and 0 or entries:size(1) do
      self.gradInput[i] = entries[i]
   end
   return self.gradInput
end

function SparseLinear:accGradParameters(input, gradOutput, scale)
   local batch, decay = batchOf(self, input), (self.weightDecay or 0) * (scale or 1)
   local gradient = features.sparseGradOutput(self, batch, gradOutput) * (scale or 1)
   if self.gradBias then self.gradBias:add(gradient:sum(1)) end
   if not self.gradWeight then return end
   if decay ~= 0 then self.gradWeight:add(decay, self.weight:detach()) end
   if batch.keys:nElement() > 0 then
      local values = ops.unsqueeze(narrow.like(batch.values:detach(), gradient), 1)
      local terms = ops.mul(gradient:index(1, batch.samples), values)
      self.gradWeight:indexAdd(2, batch.keys, terms:t())
   end
   local wasZero = touched[self] and touched[self]:nElement() == 0
   touched[self] = wasZero and decay == 0 and batch.keys:clone() or nil
end

---The columns that have a gradient, if one backward pass since it was zeroed is all that made it.
local function touchedColumns(module)
   local columns = not module.shared and module.gradWeight and module.gradBias and touched[module]
   return columns and columns:nElement() > 0 and columns
end

function SparseLinear:updateParameters(rate)
   local columns = touchedColumns(self)
   if not columns then return parent.updateParameters(self, rate) end
   local weight = self.weight:detach()
   local stepped = weight:index(2, columns):add(-rate, self.gradWeight:index(2, columns))
   weight:indexCopy(2, columns, stepped)
   self.bias:detach():add(-rate, self.gradBias)
end

function SparseLinear:zeroGradParameters()
   local columns = touchedColumns(self)
   if columns then
      self.gradWeight:indexFill(2, columns, 0)
      self.gradBias:zero()
   else
      parent.zeroGradParameters(self)
   end
   touched[self] = torch.LongTensor()
end
