local branches = require 'nn.containers.internal.branches'
local given = require 'nn.containers.internal.given'

---Feeds item i of a list to module i, and gives the list of their outputs.
---@class nn.ParallelTable: nn.Container
local ParallelTable, parent = torch.class('nn.ParallelTable', 'nn.Container')

ParallelTable.takesTables = '...'

---@param ... nn.Module|nn.Module[] its first modules, or a list of them
function ParallelTable:__init(...)
   parent.__init(self)
   self.output, self.gradInput = {}, {}
   given.add(self, ParallelTable, ...)
end

branches.define(ParallelTable, {
   input = branches.itemOf,
   gradOutputs = branches.listedGradients,
   gather = branches.list,
})
