local arguments = require 'torch.internal.arguments'
local branches = require 'nn.containers.internal.branches'
local buffers = require 'nn.protocol.buffers'
local joining = require 'nn.containers.internal.joining'
local lists = require 'nn.layers.internal.lists'

---Feeds slice i of its input to module i, and joins their outputs.
---@class nn.Parallel: nn.Container
local Parallel, parent = torch.class('nn.Parallel', 'nn.Container')

---@param inputDimension integer along which to slice
---@param outputDimension integer along which to join
function Parallel:__init(inputDimension, outputDimension)
   parent.__init(self)
   self.inputDimension, self.outputDimension = inputDimension, outputDimension
end

local function countSlices(self, input)
   local dim = arguments.integer(self.inputDimension, torch.type(self))
   local count = lists.tensor(self, input):size(dim)
   if count > #self.modules then
      lists.refuse(self, ('at most %d slices along dimension %d'):format(#self.modules, dim), input)
   end
   return count
end

local function stack(self, input, count, gradInputOf)
   local whole = self.gradInput and buffers.tensor(self.gradInput, input):resizeAs(input)
   for i = 1, count do
      local gradient, slice = gradInputOf(i), whole and whole:narrow(self.inputDimension, i, 1)
      if slice and gradient then
         slice:copy(gradient)
      elseif slice then
         slice:zero()
      end
   end
   return whole
end

branches.define(Parallel, {
   count = countSlices,
   input = function(self, input, i) return input:select(self.inputDimension, i) end,
   join = joining.join('outputDimension'),
   gradOutputs = joining.windows('outputDimension'),
   gather = stack,
})
