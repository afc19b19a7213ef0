local TH = require 'torch.internal.TH'
local buffers = require 'nn.protocol.buffers'
local lists = require 'nn.layers.internal.lists'
local passes = require 'nn.protocol.passes'
local tree = require 'torch.internal.tree'

local C, scope = TH.C, TH.scope

---The list of a tensor's slices along a dimension. They are views of it.
---@class nn.SplitTable: nn.Module
local SplitTable, parent = torch.class('nn.SplitTable', 'nn.Module')

---@param dimension integer counts from the end if negative
---@param nInputDims? integer the dimensions of one sample, if the input may be a batch
function SplitTable:__init(dimension, nInputDims)
   parent.__init(self)
   self.dimension, self.nInputDims = dimension, nInputDims
end

function SplitTable:updateOutput(input)
   local dim, slices = lists.dimension(self, lists.tensor(self, input)), {}
   for i = 1, input:size(dim) do
      slices[i] = input:select(dim, i)
   end
   return passes.publish(self, slices)
end

local function copySlices(x, dim, slices)
   for i = 1, #slices do
      C.TH_copy(scope, C.TH_select(scope, x, dim - 1, i - 1), slices[i])
   end
end

function SplitTable:updateGradInput(input, gradOutput)
   if self.gradInput == nil then return nil end
   local dim = lists.dimension(self, lists.tensor(self, input))
   local count, slices = input:size(dim), {}
   for i = 1, count do
      ---@type any
      local slice = (type(gradOutput) == 'table' or torch.isTensor(gradOutput)) and gradOutput[i]
      if not (torch.isTensor(slice) and slice:nElement() * count == input:nElement()) then
         local wanted = 'a gradient for each of the %d slices of %s'
         lists.refuse(self, wanted:format(count, tree.describe(input)), gradOutput)
      end
      slices[i] = slice
   end
   self.gradInput = buffers.tensor(self.gradInput, input):resizeAs(input)
   TH.call(copySlices, self.gradInput, dim, slices)
   return self.gradInput
end
