local branches = require 'nn.containers.internal.branches'

---Feeds item i of a list to module i, and gives the list of their outputs.
---@class nn.ParallelTable: nn.Container
local ParallelTable, parent = torch.class('nn.ParallelTable', 'nn.Container')

function ParallelTable:__init()
   parent.__init(self)
   self.output, self.gradInput = {}, {}
end

branches.define(ParallelTable, {
   input = branches.itemOf,
   gradOutputs = branches.listedGradients,
   gather = branches.list,
})
