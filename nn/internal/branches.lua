---The passes of containers whose modules run side by side. Each says only how it is wired.
local buffers = require 'nn.internal.buffers'
local lists = require 'nn.internal.lists'

local branches = {}

---@class nn.internal.Wiring
---@field input fun(self: any, input: any, i: integer): any the input of module i
---@field join? fun(self: any, outputs: any[]): any the output, if it is not that list itself
---@field gradOutputs fun(self: any, gradOutput: any): any those of the modules, by index
---@field gather fun(self: any, input: any, gradInputOf: fun(i: integer): any): any the gradInput.
---It calls `gradInputOf` for each module in order, and is done with one result before it asks for
---the next, as modules may share their buffers
---@field callsBackward? boolean whether `backward` calls that of the modules, and not its two
---halves

---The wiring of a module that takes the container's whole input.
function branches.wholeInput(_, input) return input end

---The wiring of a module that takes one item of the container's input.
function branches.itemOf(self, input, i)
   if type(input) ~= 'table' and not (torch.isTensor(input) and i <= input:size(1)) then
      lists.refuse(self, 'a table as input', input)
   end
   return input[i]
end

---The wiring of a container whose output is the list of its modules' outputs.
function branches.listedGradients(self, gradOutput)
   if not torch.isTensor(gradOutput) then lists.table(self, gradOutput, 'gradOutput') end
   return gradOutput
end

---The `gather` for `itemOf`: the list of the modules' gradInputs.
function branches.list(self, _, gradInputOf)
   local gradInput = buffers.list(self.gradInput, #self.modules)
   for i = 1, #self.modules do
      gradInput[i] = gradInputOf(i)
   end
   return gradInput
end

local function writesNothing(module)
   return module ~= nil
      and module.updateGradInput == nn.Identity.updateGradInput
      and module.accGradParameters == nn.Module.accGradParameters
      and module.backward == nn.Module.backward
end

---The `gather` for `wholeInput`: the sum of the modules' gradInputs.
function branches.sum(self, input, gradInputOf)
   local total, buffer = nil, self.gradInput
   for i = 1, #self.modules do
      local gradient = gradInputOf(i)
      if total == nil and writesNothing(self.modules[i + 1]) then
         total = gradient -- It outlasts the next module, which saves a residual block a copy.
      elseif buffer ~= nil and (total ~= nil or gradient ~= nil) then
         buffer = buffers.sum(buffer, total, gradient)
         total = buffer
      end
   end
   if total == nil and buffer ~= nil then return buffers.zeros(buffer, input) end
   return buffer
end

local function describe(self)
   local lines = { torch.type(self) .. ' {', '  input' }
   for i, module in ipairs(self.modules) do
      local stem = i < #self.modules and '    |' or '     '
      local text = tostring(module):gsub('\n', '\n' .. stem .. '    ')
      table.insert(lines, ('%s`-> (%d): %s'):format(stem, i, text))
   end
   return table.concat(lines, '\n') .. '\n     ... -> output\n}'
end

---Gives a container class its passes, and a text that draws its branches.
---@param class table
---@param wiring nn.internal.Wiring
function branches.define(class, wiring)
   local inputOf, join = wiring.input, wiring.join

   ---A function that calls a backward method of the module at an index.
   local function caller(self, method, input, gradOutput, factor)
      buffers.checkKept(self)
      local gradOutputs = wiring.gradOutputs(self, gradOutput)
      return function(i)
         local own = inputOf(self, input, i)
         return self:rethrowErrors(self.modules[i], i, method, own, gradOutputs[i], factor)
      end
   end

   local function differentiate(self, method, input, gradOutput, scale)
      self.gradInput = wiring.gather(self, input, caller(self, method, input, gradOutput, scale))
      return self.gradInput
   end

   local function accumulate(self, method, input, gradOutput, factor)
      local call = caller(self, method, input, gradOutput, factor)
      for i = 1, #self.modules do
         call(i)
      end
   end

   function class:updateOutput(input)
      local outputs = join and {} or buffers.list(self.output, #self.modules)
      if outputs == input then outputs = {} end
      for i, module in ipairs(self.modules) do
         outputs[i] = self:rethrowErrors(module, i, 'updateOutput', inputOf(self, input, i))
      end
      return buffers.publish(self, join and join(self, outputs) or outputs)
   end

   function class:updateGradInput(input, gradOutput)
      return differentiate(self, 'updateGradInput', input, gradOutput)
   end

   function class:accGradParameters(input, gradOutput, scale)
      accumulate(self, 'accGradParameters', input, gradOutput, scale or 1)
   end

   function class:accUpdateGradParameters(input, gradOutput, rate)
      accumulate(self, 'accUpdateGradParameters', input, gradOutput, rate)
   end

   if wiring.callsBackward then
      function class:backward(input, gradOutput, scale)
         return differentiate(self, 'backward', input, gradOutput, scale or 1)
      end
   end

   class.__tostring__ = describe
end

return branches
