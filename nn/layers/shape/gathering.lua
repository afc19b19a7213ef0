---Layers that take {tensor, picker}, and give the part of the tensor that is picked.
local arguments = require 'torch.internal.arguments'
local axes = require 'nn.layers.internal.axes'
local ops = require 'nn.internal.ops'

---The slices along a dimension that a LongTensor lists.
---@class nn.Index: nn.Module
local Index, parent = torch.class('nn.Index', 'nn.Module')

Index.inputKind = 'table'

---@param dim integer
function Index:__init(dim)
   parent.__init(self)
   self.dimension = arguments.integer(dim, 'nn.Index')
   self.gradInput = { torch.Tensor(), torch.Tensor() }
end

function Index:compute(input)
   local x, index = arguments.tensor(input[1], 'nn.Index'), arguments.tensor(input[2], 'nn.Index')
   return x:index(axes.resolve(self, x, self.dimension), index)
end

---The zeros that stand for the index's gradient have the type of the data.
function Index:updateGradInput(input, gradOutput)
   local gradInput = parent.updateGradInput(self, input, gradOutput)
   if gradInput then gradInput[2] = gradInput[2]:typeAs(gradInput[1]) end
   return gradInput
end

---The elements where a ByteTensor is not 0, as a vector.
---@class nn.MaskedSelect: nn.Module
local MaskedSelect = torch.class('nn.MaskedSelect', 'nn.Module')

MaskedSelect.inputKind = 'table'

function MaskedSelect:compute(input)
   local name = 'nn.MaskedSelect'
   return ops.maskedSelect(arguments.tensor(input[1], name), arguments.tensor(input[2], name))
end

MaskedSelect.readsValues = true
