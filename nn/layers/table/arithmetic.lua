---Element-wise functions of a list of tensors, besides the sum and the product.
local arguments = require 'torch.internal.arguments'
local lists = require 'nn.layers.internal.lists'
local ops = require 'nn.internal.ops'

local function initialise(self)
   nn.Module.__init(self)
   self.gradInput = {}
end

local function pair(self, input)
   if lists.operands(self, input) < 2 then lists.refuse(self, 'two tensors', input) end
   return input[1], input[2]
end

---The first of two tensors minus the second.
---@class nn.CSubTable: nn.Module
local CSubTable = torch.class('nn.CSubTable', 'nn.Module')
CSubTable.__init, CSubTable.inputKind = initialise, 'table'

function CSubTable:compute(input) return torch.csub(pair(self, input)) end

---The first of two tensors divided by the second.
---@class nn.CDivTable: nn.Module
local CDivTable = torch.class('nn.CDivTable', 'nn.Module')
CDivTable.__init, CDivTable.inputKind = initialise, 'table'

function CDivTable:compute(input) return torch.cdiv(pair(self, input)) end

---@param reduction 'max'|'min'
local function extreme(self, input, reduction)
   local rows = {}
   for i = 1, lists.operands(self, input) do
      rows[i] = ops.reshape(input[i], arguments.shape(reduction, 1, -1))
   end
   return torch[reduction](torch.cat(rows, 1), 1):viewAs(input[1])
end

---The largest of the tensors at each element. Of equal ones, the first gets the gradient.
---@class nn.CMaxTable: nn.Module
local CMaxTable = torch.class('nn.CMaxTable', 'nn.Module')
CMaxTable.__init, CMaxTable.inputKind = initialise, 'table'

function CMaxTable:compute(input) return extreme(self, input, 'max') end

---Likewise, the smallest.
---@class nn.CMinTable: nn.Module
local CMinTable = torch.class('nn.CMinTable', 'nn.Module')
CMinTable.__init, CMinTable.inputKind = initialise, 'table'

function CMinTable:compute(input) return extreme(self, input, 'min') end

---Adds one tensor to each of a list: `{x, {a, b}}` gives `{x + a, x + b}`.
---@class nn.CAddTensorTable: nn.Module
local CAddTensorTable = torch.class('nn.CAddTensorTable', 'nn.Module')
CAddTensorTable.__init, CAddTensorTable.inputKind = initialise, 'table'

function CAddTensorTable:compute(input)
   local sums = {}
   for i, term in ipairs(lists.table(self, input[2], 'the second input')) do
      sums[i] = torch.add(pair(self, { input[1], term }))
   end
   return sums
end
