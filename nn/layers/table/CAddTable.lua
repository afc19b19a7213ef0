local buffers = require 'nn.protocol.buffers'
local lists = require 'nn.layers.internal.lists'
local narrow = require 'nn.layers.internal.narrow'
local passes = require 'nn.protocol.passes'

---The sum of a list of tensors.
---
---Recurrent networks call this thousands of times a step on small tensors, so it writes its own
---passes, which cost less to start than derived ones.
---@class nn.CAddTable: nn.Module
local CAddTable, parent = torch.class('nn.CAddTable', 'nn.Module')

---@param inplace? boolean whether to add to the first tensor, and have every gradient be a view of
---gradOutput
function CAddTable:__init(inplace)
   parent.__init(self)
   self.inplace, self.gradInput = inplace, {}
end

local function sumInFloat(terms)
   local sum = narrow.widened(terms[1]) + narrow.widened(terms[2])
   for i = 3, #terms do
      sum:add(narrow.widened(terms[i]))
   end
   return narrow.result(sum, terms)
end

function CAddTable:updateOutput(input)
   local count, tracked = lists.operands(self, input)
   if lists.needsFloat(input) then return passes.publish(self, sumInFloat(input)) end
   local first = input[1]
   local sum = tracked and first.new() or buffers.tensor(self.output, first)
   if self.inplace and not tracked then
      sum = passes.mayOverwrite() and sum:set(first) or sum:set()
   end
   if count == 1 then
      buffers.copy(sum, first)
   else
      sum:add(first, input[2])
   end
   for i = 3, count do
      sum:add(input[i])
   end
   return passes.publish(self, sum)
end

function CAddTable:updateGradInput(input, gradOutput)
   if self.gradInput == nil then return nil end
   local count = lists.checkGradients(self, input, gradOutput)
   local gradInput = buffers.list(self.gradInput, count)
   for i = 1, count do
      local gradient = buffers.tensor(gradInput[i], input[i])
      gradInput[i] = self.inplace and gradient:set(narrow.like(gradOutput, gradient))
         or gradient:resizeAs(input[i]):copy(gradOutput)
   end
   self.gradInput = gradInput
   return gradInput
end
