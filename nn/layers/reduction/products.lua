---Products of the two tensors in a table, or of two batches pair by pair.
local TH = require 'torch.internal.TH'
local ops = require 'nn.internal.ops'
local tree = require 'torch.internal.tree'

---@param missing integer how many fewer dimensions the second has than the first
local function operands(module, input, missing, expected)
   local a, b = input[1], input[2]
   local dims = #input == 2 and torch.isTensor(a) and torch.isTensor(b) and a:dim()
   if dims ~= 2 and dims ~= 3 or b:dim() ~= dims - missing then
      TH.raise(
         '%s: expected %s, or a batch of each, got %s',
         module.__typename,
         expected,
         tree.describe(input)
      )
   end
   return a, b
end

local function transposedIf(flag, x) return flag and ops.transpose(x, -2, -1) or x end

---The product of two matrices.
---@class nn.MM: nn.Module
local MM, parent = torch.class('nn.MM', 'nn.Module')

MM.inputKind = 'table'

---@param transposeA? boolean
---@param transposeB? boolean
function MM:__init(transposeA, transposeB)
   parent.__init(self)
   self.transA, self.transB = transposeA or false, transposeB or false
   self.gradInput = { torch.Tensor(), torch.Tensor() }
end

function MM:compute(input)
   local a, b = operands(self, input, 0, 'two matrices')
   return ops.mm(transposedIf(self.transA, a), transposedIf(self.transB, b))
end

---The product of a matrix and a vector.
---@class nn.MV: nn.Module
local MV = torch.class('nn.MV', 'nn.Module')

MV.inputKind = 'table'

---@param transpose? boolean
function MV:__init(transpose)
   parent.__init(self)
   self.trans, self.gradInput = transpose or false, { torch.Tensor(), torch.Tensor() }
end

function MV:compute(input)
   local matrix, vector = operands(self, input, 1, 'a matrix and a vector')
   return ops.squeeze(ops.mm(transposedIf(self.trans, matrix), ops.unsqueeze(vector, -1)), -1)
end
