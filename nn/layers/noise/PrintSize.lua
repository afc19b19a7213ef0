local passes = require 'nn.protocol.passes'

---Prints the sizes of what passes through it, in both directions.
---@class nn.PrintSize: nn.Module
local PrintSize, parent = torch.class('nn.PrintSize', 'nn.Module')

---@param prefix? string the label of its lines
function PrintSize:__init(prefix)
   parent.__init(self)
   self.prefix = prefix or 'PrintSize'
end

local function report(self, label, value)
   local size = torch.isTensor(value) and value:size() or value or 'missing size'
   print(('%s:%s\n'):format(self.prefix, label), size)
end

function PrintSize:updateOutput(input)
   report(self, 'input', input)
   if passes.isFunctional(input) then
      passes.drop(self, 'output')
   else
      self.output = input
   end
   return input
end

function PrintSize:updateGradInput(_, gradOutput)
   report(self, 'gradOutput', gradOutput)
   self.gradInput = gradOutput
   return gradOutput
end
