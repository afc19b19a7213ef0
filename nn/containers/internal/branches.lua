---The passes of containers whose modules run side by side. Each says only how it is wired.
local buffers = require 'nn.protocol.buffers'
local lists = require 'nn.layers.internal.lists'
local passes = require 'nn.protocol.passes'

local branches = {}

---@class nn.internal.Wiring
---@field count? fun(self: any, input: any): integer how many modules run, if not all
---@field input fun(self: any, input: any, i: integer): any the input of module i
---@field join? fun(self: any, outputs: any[]): any the output, if it is not that list itself
---@field gradOutputs fun(self: any, gradOutput: any, count: integer): any those of the modules
---@field gather fun(self: any, input: any, count: integer, gradInputOf: function): any the
---gradInput. It calls `gradInputOf(i)` for each module in order, and is done with one result before
---it asks for the next, as modules may share their buffers
---@field callsBackward? boolean whether `backward` calls that of the modules, not its two halves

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
function branches.list(self, _, count, gradInputOf)
   local gradInput = buffers.list(self.gradInput, count)
   for i = 1, count do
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
function branches.sum(self, input, count, gradInputOf)
   local total, buffer = nil, self.gradInput
   for i = 1, count do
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

local function all(self, _) return #self.modules end

---How many modules run, and a function that calls a backward method of the one at an index.
local function caller(self, wiring, method, input, gradOutput, factor)
   passes.checkKept(self)
   local count = (wiring.count or all)(self, input)
   local gradOutputs = wiring.gradOutputs(self, gradOutput, count)
   local function call(i)
      local own = wiring.input(self, input, i)
      return self:rethrowErrors(self.modules[i], i, method, own, gradOutputs[i], factor)
   end
   return count, call
end

local function differentiate(self, wiring, method, input, ...)
   self.gradInput = wiring.gather(self, input, caller(self, wiring, method, input, ...))
   return self.gradInput
end

local function accumulate(...)
   local count, call = caller(...)
   for i = 1, count do
      call(i)
   end
end

---Gives a container class its passes, and a text that draws its branches.
---@param class table
---@param wiring nn.internal.Wiring
function branches.define(class, wiring)
   function class:updateOutput(input)
      local count, join = (wiring.count or all)(self, input), wiring.join
      local isNew = join or self.output == input or passes.isFunctional(input)
      local outputs = isNew and {} or buffers.list(self.output, count)
      for i = 1, count do
         local own = wiring.input(self, input, i)
         outputs[i] = self:rethrowErrors(self.modules[i], i, 'updateOutput', own)
      end
      return passes.publish(self, join and join(self, outputs) or outputs)
   end

   function class:updateGradInput(input, gradOutput)
      return differentiate(self, wiring, 'updateGradInput', input, gradOutput)
   end

   function class:accGradParameters(input, gradOutput, scale)
      accumulate(self, wiring, 'accGradParameters', input, gradOutput, scale or 1)
   end

   function class:accUpdateGradParameters(input, gradOutput, rate)
      accumulate(self, wiring, 'accUpdateGradParameters', input, gradOutput, rate)
   end

   if wiring.callsBackward then
      function class:backward(input, gradOutput, scale)
         return differentiate(self, wiring, 'backward', input, gradOutput, scale or 1)
      end
   end

   class.__tostring__ = describe
end

return branches
