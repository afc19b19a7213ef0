local branches = require 'nn.containers.internal.branches'
local given = require 'nn.containers.internal.given'

---Feeds its input to each of its modules, and gives the list of their outputs.
---```lua
---local branches = nn.ConcatTable():add(nn.Square()):add(nn.Identity())
---local residual = nn.Sequential():add(branches):add(nn.CAddTable())
---print(residual:forward(torch.Tensor { 2, 3 })) --> {6, 12}
---```
---@class nn.ConcatTable: nn.Container
local ConcatTable, parent = torch.class('nn.ConcatTable', 'nn.Container')

ConcatTable.takesTables = '...'

---@param ... nn.Module|nn.Module[] its first modules, or a list of them
function ConcatTable:__init(...)
   parent.__init(self)
   self.output = {}
   given.add(self, ConcatTable, ...)
end

branches.define(ConcatTable, {
   input = branches.wholeInput,
   gradOutputs = branches.listedGradients,
   gather = branches.sum,
   callsBackward = true,
})
