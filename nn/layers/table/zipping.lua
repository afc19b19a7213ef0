local buffers = require 'nn.protocol.buffers'
local lists = require 'nn.layers.internal.lists'
local passes = require 'nn.protocol.passes'

local function initialise(self)
   nn.Module.__init(self)
   self.output, self.gradInput = {}, {}
end

local function transposed(self, rows, role)
   local columns = {}
   for i, row in ipairs(lists.table(self, rows, role)) do
      if type(row) ~= 'table' then lists.refuse(self, 'a table of tables as ' .. role, rows) end
      for j, item in ipairs(row) do
         columns[j] = columns[j] or {}
         columns[j][i] = item
      end
   end
   return columns
end

---Turns `{{a1, a2}, {b1, b2}}` into `{{a1, b1}, {a2, b2}}`, without copying.
---@class nn.ZipTable: nn.Module
local ZipTable = torch.class('nn.ZipTable', 'nn.Module')
ZipTable.__init, ZipTable.type = initialise, lists.typeWithoutBuffers

function ZipTable:updateOutput(input)
   local output = transposed(self, input, 'input')
   return passes.publish(self, output)
end

function ZipTable:updateGradInput(_, gradOutput)
   self.gradInput = transposed(self, gradOutput, 'gradOutput')
   return self.gradInput
end

---Turns `{x, {a, b}}` into `{{x, a}, {x, b}}`, without copying.
---@class nn.ZipTableOneToMany: nn.Module
local OneToMany = torch.class('nn.ZipTableOneToMany', 'nn.Module')
OneToMany.__init, OneToMany.type = initialise, lists.typeWithoutBuffers

function OneToMany:updateOutput(input)
   local output = {}
   for i, item in ipairs(lists.table(self, lists.table(self, input)[2], 'the second input')) do
      output[i] = { input[1], item }
   end
   return passes.publish(self, output)
end

function OneToMany:updateGradInput(input, gradOutput)
   local ones, many = unpack(transposed(self, gradOutput, 'gradOutput'))
   local buffer = type(self.gradInput) == 'table' and self.gradInput[1]
   local total = buffers.zeros(buffer, lists.table(self, input)[1])
   for _, gradient in ipairs(ones or {}) do
      total = buffers.sum(total, total, gradient)
   end
   self.gradInput = { total, many or {} }
   return self.gradInput
end
