local buffers = require 'nn.protocol.buffers'
local calls = require 'torch.autograd.calls'
local lists = require 'nn.layers.internal.lists'
local narrow = require 'nn.layers.internal.narrow'
local passes = require 'nn.protocol.passes'
local tree = require 'torch.internal.tree'

---The element-wise product of a list of tensors. Like `nn.CAddTable`, it writes its own passes for
---the sake of recurrent networks.
---@class nn.CMulTable: nn.Module
local CMulTable, parent = torch.class('nn.CMulTable', 'nn.Module')

function CMulTable:__init()
   parent.__init(self)
   self.gradInput = {}
end

---Sets `result` to `first` times all the factors but the one at `skipped`.
local function multiply(result, first, factors, skipped)
   local product = first
   for i = 1, #factors do
      if i ~= skipped then product = result:cmul(product, factors[i]) end
   end
   return product == result and result or buffers.copy(result, first)
end

local function multiplyInFloat(first, factors, skipped)
   first = narrow.widened(first)
   return multiply(first.new(), first, tree.map(factors, narrow.widened), skipped)
end

function CMulTable:updateOutput(input)
   local _, tracked = lists.operands(self, input)
   if lists.needsFloat(input) then
      return passes.publish(self, narrow.result(multiplyInFloat(input[1], input, 1), input))
   end
   local result = tracked and input[1].new() or buffers.tensor(self.output, input[1])
   return passes.publish(self, multiply(result, input[1], input, 1))
end

function CMulTable:updateGradInput(input, gradOutput)
   if self.gradInput == nil then return nil end
   local count = lists.checkGradients(self, input, gradOutput)
   if tree.any(input, calls.isTracked) then
      return torch.noGrad(CMulTable.updateGradInput, self, input, gradOutput)
   end
   local gradInput = buffers.list(self.gradInput, count)
   for i = 1, count do
      local gradient = lists.needsFloat(input) and multiplyInFloat(gradOutput, input, i)
         or multiply(
            buffers.tensor(gradInput[i], input[i]),
            narrow.like(gradOutput, input[i]),
            input,
            i
         )
      gradInput[i] = narrow.like(gradient, input[i]):resizeAs(input[i])
   end
   self.gradInput = gradInput
   return gradInput
end
