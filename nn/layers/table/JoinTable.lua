local lists = require 'nn.layers.internal.lists'
local narrow = require 'nn.layers.internal.narrow'

---Joins a list of tensors along a dimension. They are converted to the module's type.
---```lua
---print(nn.JoinTable(1):forward { torch.ones(1), torch.zeros(2) }) --> {1, 0, 0}
---```
---@class nn.JoinTable: nn.Module
local JoinTable, parent = torch.class('nn.JoinTable', 'nn.Module')

JoinTable.inputKind = 'table'

---@param dimension integer counts from the end if negative
---@param nInputDims? integer the dimensions of one sample, if the tensors may be batches
function JoinTable:__init(dimension, nInputDims)
   parent.__init(self)
   self.dimension, self.nInputDims = dimension, nInputDims
   self.size, self.gradInput = torch.LongStorage(), {}
end

function JoinTable:compute(input)
   local parts, count = {}, lists.tensors(self, input)
   local like = torch.isTensor(self.output) and self.output or input[1]
   -- An autocast leaves `output` in whichever of its types came last, and cat promotes among them.
   local keepsTypes = torch.isAutocastEnabled() or not lists.isMixed(input)
   for i = 1, count do
      local part = input[i]
      parts[i] = keepsTypes and narrow.areAkin(part, like) and part or part:typeAs(like)
   end
   return torch.cat(parts, lists.dimension(self, input[1]))
end
