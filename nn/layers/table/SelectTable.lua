local arguments = require 'torch.internal.arguments'
local buffers = require 'nn.protocol.buffers'
local lists = require 'nn.layers.internal.lists'
local passes = require 'nn.protocol.passes'

---Passes on one item of a table.
---@class nn.SelectTable: nn.Module
local SelectTable, parent = torch.class('nn.SelectTable', 'nn.Module')

---@param index integer|string a key. A negative number counts from the end
function SelectTable:__init(index)
   parent.__init(self)
   self.index, self.gradInput = index, {}
end

local function keyIn(self, input)
   local key = self.index
   if type(key) == 'number' and key < 0 then key = #lists.table(self, input) + key + 1 end
   if type(input) ~= 'table' and not torch.isTensor(input) or input[key] == nil then
      lists.refuse(self, 'a table with the index ' .. arguments.describe(self.index), input)
   end
   return key
end

function SelectTable:updateOutput(input) return passes.publish(self, input[keyIn(self, input)]) end

function SelectTable:updateGradInput(input, gradOutput)
   if self.gradInput == nil then return nil end
   local selected = keyIn(self, lists.table(self, input))
   local gradInput = buffers.table(self.gradInput, input)
   for key, item in pairs(input) do
      gradInput[key] = key == selected and buffers.copy(gradInput[key], gradOutput)
         or buffers.zeros(gradInput[key], item)
   end
   self.gradInput = gradInput
   return gradInput
end

SelectTable.type = lists.typeWithoutBuffers

function SelectTable:__tostring__() return ('%s(%s)'):format(torch.type(self), self.index) end
