local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local features = require 'nn.layers.internal.features'
local handles = require 'torch.internal.handles'
local lookups = require 'nn.layers.internal.lookups'
local narrow = require 'nn.layers.internal.narrow'
local ops = require 'nn.internal.ops'

---Replaces each index in its input by that row of the weight: an embedding.
---```lua
---local embedding = nn.LookupTable(1000, 16)
---print(embedding:forward(torch.LongTensor { 5, 42, 5 }):size()) --> {3, 16}
---```
---@class nn.LookupTable: nn.Module
---@field weight torch.Tensor nIndex x nOutput
---@field paddingValue? integer the index of a row that gets no gradient, or 0
---@field maxNorm? number rows are scaled down to this norm when they are read
---@field normType? number the p of that norm, 2 by default
---@field shouldScaleGradByFreq? boolean
local LookupTable, parent = torch.class('nn.LookupTable', 'nn.Module')

LookupTable.__version = 4

---@param nIndex integer
---@param nOutput integer
---@param paddingValue? integer
---@param maxNorm? number
---@param normType? number
function LookupTable:__init(nIndex, nOutput, paddingValue, maxNorm, normType)
   parent.__init(self)
   self:addParameter(
      'weight',
      torch.Tensor(features.size(self, nIndex), features.size(self, nOutput))
   )
   self.paddingValue, self.maxNorm, self.normType = paddingValue or 0, maxNorm, normType
   self:reset()
end

---Draws the weight from a normal distribution.
---@param deviation? number 1 by default
function LookupTable:reset(deviation) self.weight:detach():normal(0, deviation or 1) end

---Drops `gradWeight`, to save memory. The table then learns through `accUpdateGradParameters`.
---@return nn.LookupTable self
function LookupTable:accUpdateOnly()
   self.gradWeight = nil
   return self
end

---Sets the index whose row gets no gradient.
---@param paddingValue integer
---@return nn.LookupTable self
function LookupTable:setPadding(paddingValue)
   self.paddingValue = paddingValue
   return self
end

---Sets the norm to which longer rows are scaled down when they are looked up.
---@param maxNorm? number
---@return nn.LookupTable self
function LookupTable:setMaxNorm(maxNorm)
   self.maxNorm = maxNorm
   return self
end

---Sets the p of the norm that `maxNorm` limits.
---@param normType? number
---@return nn.LookupTable self
function LookupTable:setNormType(normType)
   self.normType = normType
   return self
end

---Divides each row's gradient by the number of times that the input names it.
---@return nn.LookupTable self
function LookupTable:scaleGradByFreq()
   self.shouldScaleGradByFreq = true
   return self
end

---The input as a vector of longs.
local function indicesOf(module, input)
   if narrow.is(arguments.tensor(input, module.__typename)) then
      narrow.checkHolds(module, input, module.weight:size(1))
   end
   local indices = ops.cast(input, TH.C.TH_LONG)
   return ops.reshape(indices, arguments.shape('indices', input:nElement()))
end

---Calls `TH_embedding` or `TH_embeddingShares` with the table's options.
local function withOptions(op, module, indices)
   local weight = arguments.tensor(module.weight, module.__typename)
   return handles.apply(
      op,
      weight,
      indices,
      lookups.paddingOf(module),
      lookups.scalesByFrequency(module)
   )
end

---Scales down the rows that `input` names, where their norm is above `maxNorm`.
---@param input torch.Tensor
function LookupTable:renorm(input)
   if not self.maxNorm then return end
   local indices = indicesOf(self, input)
   TH.call(
      TH.C.TH_renormRows,
      TH.scope,
      self.weight:detach(),
      indices,
      self.normType or 2,
      self.maxNorm
   )
end

function LookupTable:compute(input)
   local rows = withOptions(TH.C.TH_embedding, self, indicesOf(self, input))
   if input:dim() == 1 or input:nElement() == 0 then return rows end
   local sizes = input:size():totable()
   sizes[#sizes + 1] = rows:size(2)
   return ops.reshape(rows, arguments.shape(self.__typename, unpack(sizes)))
end

function LookupTable:updateOutput(input)
   self:renorm(input)
   return parent.updateOutput(self, input)
end

---Indices have no gradient, so this gives zeros of their type and size.
function LookupTable:updateGradInput(input)
   if not self.gradInput then return nil end
   arguments.tensor(input, self.__typename)
   if torch.typename(self.gradInput) ~= torch.typename(input) then self.gradInput = input.new() end
   return self.gradInput:resizeAs(input):zero()
end

---Touches only the rows that were read, where the derived pass would go over the whole table.
function LookupTable:accGradParameters(input, gradOutput, scale)
   if not self.gradWeight then return end
   local indices = indicesOf(self, input)
   local rows = features.gradientRows(self, gradOutput, indices:nElement(), self.weight)
   if lookups.paddingOf(self) > 0 or lookups.scalesByFrequency(self) then
      rows = ops.mul(rows, withOptions(TH.C.TH_embeddingShares, self, indices))
   end
   if scale and scale ~= 1 then rows = ops.mulScalar(rows, scale) end
   self.gradWeight:indexAdd(1, indices, rows)
end

-- The gradient does not depend on the weight, so a shared table may be stepped directly too.
LookupTable.sharedAccUpdateGradParameters = parent.defaultAccUpdateGradParameters

-- The scratch tensors in a table that Torch7 saved. It makes them again when they are missing,
-- but cannot use them once they have been converted.
local function withoutScratch(module)
   module._count, module._input, module._gradOutput = nil, nil, nil
   return module
end

function LookupTable:type(name, cache)
   return parent.type(name and withoutScratch(self) or self, name, cache)
end

function LookupTable:clearState() return parent.clearState(withoutScratch(self)) end
