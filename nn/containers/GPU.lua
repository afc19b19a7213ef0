local arguments = require 'torch.internal.arguments'

---Records the GPU that a module is meant for. A module whose tensors are on the CPU runs there.
---@class nn.GPU: nn.Container
local GPU, parent = torch.class('nn.GPU', 'nn.Container')

nn.Decorator.decorate(GPU)

---@param module nn.Module
---@param device integer
---@param outdevice? integer the GPU for the output, by default the same
function GPU:__init(module, device, outdevice)
   parent.__init(self)
   parent.add(self, module)
   self.device = arguments.integer(device, 'nn.GPU')
   self.outdevice = outdevice or self.device
end

---Sets the field `device`.
---@param device? integer
---@return nn.GPU self
function GPU:setDevice(device)
   self.device = arguments.integer(device or self.device, 'setDevice')
   return self
end

function GPU:__tostring__()
   return ('%s(%d) @ %s'):format(torch.type(self), self.device, self.modules[1])
end
