local dispatch = require 'nn.protocol.dispatch'
local lists = require 'nn.layers.internal.lists'
local passes = require 'nn.protocol.passes'

---A criterion as a module: it takes `{input, target}`, and its output is the loss.
---@class nn.CriterionTable: nn.Module
local CriterionTable, parent = torch.class('nn.CriterionTable', 'nn.Module')

---@param criterion nn.Criterion
function CriterionTable:__init(criterion)
   parent.__init(self)
   if type(criterion) ~= 'table' or not criterion.updateOutput then
      lists.refuse(self, 'a criterion', criterion)
   end
   self.criterion, self.gradInput = criterion, { criterion.gradInput }
end

function CriterionTable:updateOutput(input)
   return passes.publish(self, dispatch.loss(self.criterion, unpack(lists.table(self, input))))
end

---The list of the criterion's gradInput alone. It takes no gradOutput.
---@param input table
---@return table gradInput
function CriterionTable:updateGradInput(input)
   self.gradInput = { self.criterion:updateGradInput(unpack(lists.table(self, input))) }
   return self.gradInput
end
