local passes = require 'nn.protocol.passes'

---Wraps one module and passes every call on to it. Subclasses add something around those calls.
---@class nn.Decorator: nn.Container
local Decorator, parent = torch.class('nn.Decorator', 'nn.Container')

Decorator.needsModule = true

---@param module nn.Module
function Decorator:__init(module)
   parent.__init(self)
   parent.add(self, module)
end

function Decorator:updateOutput(input)
   return passes.publish(self, self:rethrowErrors(self.modules[1], 1, 'updateOutput', input))
end

local function passBack(self, method, ...)
   passes.checkKept(self)
   return self:rethrowErrors(self.modules[1], 1, method, ...)
end

function Decorator:updateGradInput(input, gradOutput)
   self.gradInput = passBack(self, 'updateGradInput', input, gradOutput)
   return self.gradInput
end

function Decorator:accGradParameters(input, gradOutput, scale)
   passBack(self, 'accGradParameters', input, gradOutput, scale)
end

function Decorator:accUpdateGradParameters(input, gradOutput, rate)
   passBack(self, 'accUpdateGradParameters', input, gradOutput, rate)
end

function Decorator:sharedAccUpdateGradParameters(input, gradOutput, rate)
   passBack(self, 'sharedAccUpdateGradParameters', input, gradOutput, rate)
end

function Decorator:__tostring__() return ('%s @ %s'):format(torch.type(self), self.modules[1]) end

---Gives these methods to a container class that has another parent.
---@param class table
function Decorator.decorate(class)
   for _, method in ipairs {
      'updateOutput',
      'updateGradInput',
      'accGradParameters',
      'accUpdateGradParameters',
      'sharedAccUpdateGradParameters',
      '__tostring__',
   } do
      class[method] = Decorator[method]
   end
end
