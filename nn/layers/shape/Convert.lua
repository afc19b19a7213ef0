local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local axes = require 'nn.layers.internal.axes'
local narrow = require 'nn.layers.internal.narrow'
local ops = require 'nn.internal.ops'
local tree = require 'torch.internal.tree'

---Converts a tensor to the module's type, and from one layout to another. A layout has a letter for
---each dimension, such as 'bchw', in which 'b' is the batch. A lone sample lacks that dimension.
---@class nn.Convert: nn.Module
local Convert, parent = torch.class('nn.Convert', 'nn.Module')

local ANY_LAYOUT = 'b*'

local function withBatch(layout)
   if type(layout) ~= 'string' then
      TH.raise("nn.Convert: expected a layout such as 'bchw', got %s", arguments.describe(layout))
   end
   return layout:find 'b' and layout or 'b' .. layout
end

---@param from? string by default any layout. If it has no 'b', the batch comes first
---@param to? string the same letters in another order; or 'bf' to make a vector of each sample, 'b'
---for its first element, 'bt' for a sequence of one step, or 'default' for no change
function Convert:__init(from, to)
   parent.__init(self)
   self.inputShape = withBatch(from or not to and ANY_LAYOUT or nil)
   self.outputShape = to == 'default' and self.inputShape or withBatch(to or self.inputShape)
   self.inputBatchDim, self.outputBatchDim = self.inputShape:find 'b', (self.outputShape:find 'b')
end

---The dimension of `from` for each of `to`, or nil if the two have other letters.
local function permutation(from, to)
   local order = {}
   for letter in to:gmatch '.' do
      order[#order + 1] = from:find(letter, 1, true)
   end
   return #order == #from and #to == #from and order or nil
end

local function rearrange(input, from, to)
   local order, batchDim = permutation(from, to), from:find 'b'
   if order then return input:permute(unpack(order)):contiguous() end
   if to == 'bf' and from ~= 'bt' or to == 'bt' and from == 'b' then
      return input:transpose(1, batchDim):contiguous():view(input:size(batchDim), -1)
   end
   if to == 'b' and #from == 2 and (from:find 't' or input:size(3 - batchDim) == 1) then
      return ops.clone(axes.select(input, 3 - batchDim, 1))
   end
   TH.raise('nn.Convert: cannot convert a %s from %q to %q', tree.describe(input), from, to)
end

function Convert:compute(input)
   local from, to = self.inputShape, self.outputShape
   input = input:typeAs(self.output)
   if from == to then return input end
   if input:dim() == #from then return rearrange(input, from, to) end
   if input:dim() ~= #from - 1 then
      TH.raise('nn.Convert: a %s does not have the layout %q', tree.describe(input), from)
   end
   local batch = rearrange(ops.unsqueeze(input, self.inputBatchDim - 1), from, to)
   return axes.select(batch, self.outputBatchDim, 1)
end

---The gradient has the module's type, whatever the input's.
function Convert:updateGradInput(input, gradOutput)
   local converted = arguments.tensor(input, 'nn.Convert'):typeAs(self.output)
   local gradInput = parent.updateGradInput(self, converted, gradOutput)
   self.gradInput = gradInput and narrow.like(gradInput, input)
   return self.gradInput
end
