local arguments = require 'torch.internal.arguments'
local passes = require 'nn.protocol.passes'
local placement = require 'nn.distributed.placement'
local tree = require 'torch.internal.tree'

---Runs a module on one CUDA device, and moves its input there. A module whose tensors are on the
---CPU runs there instead.
---@class nn.GPU: nn.Container
local GPU, parent = torch.class('nn.GPU', 'nn.Container')

GPU.needsModule = true

---@param module nn.Module
---@param device integer
---@param outdevice? integer the GPU for the output, by default the same
function GPU:__init(module, device, outdevice)
   parent.__init(self)
   parent.add(self, module)
   self.device = arguments.integer(device, 'nn.GPU')
   self.outdevice = outdevice or self.device
   if placement.isCuda(module:type()) then self:type(module:type()) end
end

---Moves the module to another device.
---@param device? integer
---@return nn.GPU self
function GPU:setDevice(device)
   self.device = arguments.integer(device or self.device, 'setDevice')
   if placement.isCuda(self._type) then self:type(self:type()) end
   return self
end

function GPU:type(name, cache)
   if not placement.isCuda(name) then return parent.type(self, name, cache) end
   cache = cache or {}
   placement.module(self.modules[1], self.device, name, cache)
   cache[self.modules[1]] = self.modules[1]
   return parent.type(self, name, cache)
end

---Calls `work(...)` on the module's device.
local function there(self, work, ...)
   if not placement.isCuda(self._type) then return work(...) end
   return cutorch.withDevice(self.device, work, ...)
end

local function call(self, method, input, gradOutput, ...)
   input, gradOutput = placement.value(input, self.device), placement.value(gradOutput, self.device)
   return there(self, self.rethrowErrors, self, self.modules[1], 1, method, input, gradOutput, ...)
end

function GPU:updateOutput(input)
   return passes.publish(self, placement.value(call(self, 'updateOutput', input), self.outdevice))
end

function GPU:updateGradInput(input, gradOutput)
   passes.checkKept(self)
   self.gradInput = call(self, 'updateGradInput', input, gradOutput)
   -- The gradient goes back to where the input came from.
   tree.any(input, function(x)
      local device = placement.isCuda(x:type()) and x:getDevice() or 0
      if device > 0 then self.gradInput = placement.value(self.gradInput, device) end
      return device > 0
   end)
   return self.gradInput
end

for _, method in ipairs {
   'accGradParameters',
   'accUpdateGradParameters',
   'sharedAccUpdateGradParameters',
} do
   GPU[method] = function(self, ...)
      passes.checkKept(self)
      call(self, method, ...)
   end
end

---Writes the type and the device, and then the fields.
---@param file torch.File
function GPU:write(file)
   file:writeObject { self._type, self.device }
   parent.write(self, file)
end

---Reads the module onto its device, or onto the first if there are too few.
---@param file torch.File
function GPU:read(file)
   parent.read(self, file)
   if self.modules then return end -- The oldest files have only the fields.
   local name, device = self[1], self[2]
   self[1], self[2] = nil, nil
   if not placement.isCuda(name) then return parent.read(self, file) end
   local count = cutorch.getDeviceCount()
   cutorch.withDevice(device <= count and device or 1, parent.read, self, file)
   if self.device > count then self.device = 1 end
   if self.outdevice > count then self.outdevice = 1 end
end

function GPU:__tostring__()
   return ('%s(%d) @ %s'):format(torch.type(self), self.device, self.modules[1])
end
