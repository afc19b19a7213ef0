---The passes of decorators that convert what goes into their module and what comes out of it.
local passes = require 'nn.protocol.passes'

local adapter = {}

---@class nn.internal.Conversions
---@field input fun(self: any, input: any): any the module's input
---@field output fun(self: any, output: any, input: any): any from the module's
---@field gradOutput fun(self: any, gradOutput: any, input: any): any the module's gradOutput
---@field gradInput fun(self: any, gradInput: any, input: any): any from the module's

---@param class table a subclass of nn.Decorator
---@param convert nn.internal.Conversions
function adapter.define(class, convert)
   local function passBack(self, method, input, gradOutput, factor)
      passes.checkKept(self)
      local inner = convert.input(self, input)
      gradOutput = convert.gradOutput(self, gradOutput, input)
      return self:rethrowErrors(self.modules[1], 1, method, inner, gradOutput, factor)
   end

   function class:updateOutput(input)
      local inner = convert.input(self, input)
      local output = self:rethrowErrors(self.modules[1], 1, 'updateOutput', inner)
      return passes.publish(self, convert.output(self, output, input))
   end

   function class:updateGradInput(input, gradOutput)
      local gradInput = passBack(self, 'updateGradInput', input, gradOutput)
      self.gradInput = gradInput and convert.gradInput(self, gradInput, input)
      return self.gradInput
   end

   for _, method in ipairs {
      'accGradParameters',
      'accUpdateGradParameters',
      'sharedAccUpdateGradParameters',
   } do
      class[method] = function(self, ...) passBack(self, method, ...) end
   end
end

return adapter
