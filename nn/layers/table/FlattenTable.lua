local lists = require 'nn.layers.internal.lists'
local passes = require 'nn.protocol.passes'

---Lists the tensors of nested lists, depth first. They and their gradients are not copied.
---@class nn.FlattenTable: nn.Module
---@field input_map table the input, with each tensor's place in the output standing for it
local FlattenTable, parent = torch.class('nn.FlattenTable', 'nn.Module')

function FlattenTable:__init()
   parent.__init(self)
   self.output, self.gradInput, self.input_map = {}, {}, {}
end

local function mapLeaves(value, change)
   if type(value) ~= 'table' then return change(value) end
   local changed = {}
   for i, item in ipairs(value) do
      changed[i] = mapLeaves(item, change)
   end
   return changed
end

local function same(a, b)
   if type(a) ~= 'table' or type(b) ~= 'table' then return rawequal(a, b) end
   for i = 1, math.max(#a, #b) do
      if not same(a[i], b[i]) then return false end
   end
   return true
end

---The tables of the last pass are kept for as long as the input holds the same tensors.
function FlattenTable:updateOutput(input)
   local output = {}
   local map = mapLeaves(lists.table(self, input), function(leaf)
      table.insert(output, leaf)
      return #output
   end)
   if same(output, self.output) and same(map, self.input_map) then
      output, map = self.output, self.input_map
   end
   self.input_map = map
   return passes.publish(self, output)
end

function FlattenTable:updateGradInput(input, gradOutput)
   local count = 0
   lists.table(self, gradOutput, 'gradOutput')
   local gradInput = mapLeaves(lists.table(self, input), function()
      count = count + 1
      return gradOutput[count]
   end)
   if count ~= #gradOutput then lists.refuse(self, count .. ' gradients', gradOutput) end
   self.gradInput = gradInput
   return gradInput
end

FlattenTable.type = lists.typeWithoutBuffers
