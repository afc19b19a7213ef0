local arguments = require 'torch.internal.arguments'
local buffers = require 'nn.protocol.buffers'
local lists = require 'nn.layers.internal.lists'
local passes = require 'nn.protocol.passes'

---Passes on a run of the items of a list, and their gradients. Neither is copied.
---@class nn.NarrowTable: nn.Module
local NarrowTable, parent = torch.class('nn.NarrowTable', 'nn.Module')

---@param offset integer the first item
---@param length? integer 1 by default. The run ends early if the list does
function NarrowTable:__init(offset, length)
   parent.__init(self)
   self.offset = arguments.integer(offset, 'nn.NarrowTable')
   self.length = arguments.integer(length or 1, 'nn.NarrowTable')
   self.output, self.gradInput = {}, {}
end

function NarrowTable:updateOutput(input)
   if lists.table(self, input)[self.offset] == nil then
      lists.refuse(self, 'a table with the index ' .. self.offset, input)
   end
   local last = math.min(self.offset + self.length - 1, #input)
   return passes.publish(self, table.move(input, self.offset, last, 1, {}))
end

---The zeros that each gradInput holds for the items left out. Its other items belong to gradOutput,
---and must not be written to when the run moves.
local zerosIn = setmetatable({}, { __mode = 'k' })

function NarrowTable:updateGradInput(input, gradOutput)
   lists.table(self, gradOutput, 'gradOutput')
   local gradInput = buffers.list(self.gradInput, #lists.table(self, input))
   local zeros = zerosIn[gradInput] or {}
   for i, item in ipairs(input) do
      gradInput[i] = i >= self.offset
         and i < self.offset + self.length
         and gradOutput[i - self.offset + 1]
      if not gradInput[i] then
         zeros[i] = buffers.zeros(zeros[i], item)
         gradInput[i] = zeros[i]
      end
   end
   self.gradInput, zerosIn[gradInput] = gradInput, zeros
   return gradInput
end

NarrowTable.type = lists.typeWithoutBuffers
