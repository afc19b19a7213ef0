local passes = require 'nn.protocol.passes'

---Passes on its input, whatever that is, and its gradOutput. Neither is copied.
---@class nn.Identity: nn.Module
local Identity = torch.class('nn.Identity', 'nn.Module')

function Identity:updateOutput(input) return passes.publish(self, input) end

function Identity:updateGradInput(_, gradOutput)
   self.gradInput = gradOutput
   return gradOutput
end
