local TH = require 'torch.internal.TH'
local tree = require 'torch.internal.tree'

---Raises an error as soon as a pass of its module gives a NaN, and says where that came from.
---@class nn.NaN: nn.Decorator
local NaN, parent = torch.class('nn.NaN', 'nn.Decorator')

NaN.readsValues, NaN.takesTables = true, 'id'

local made = 0

---@param module nn.Module
---@param id? any names it in errors. By default these decorators are numbered as they are made
function NaN:__init(module, id)
   parent.__init(self, module)
   if id == nil then made = made + 1 end
   self.id = id or made
end

local function hasNaN(x) return x:nElement() > 0 and x:ne(x):any() end

---Whether a tensor, or any in a table, holds a NaN.
---@param value any
---@return boolean
function NaN:recursiveIsNaN(value) return tree.any(value, hasNaN) end

local function check(self, name, value)
   if self:recursiveIsNaN(value) then
      TH.raise('NaN found in %s of module :\n%s', name, tostring(self))
   end
end

function NaN:updateOutput(input)
   local output = parent.updateOutput(self, input)
   if self:recursiveIsNaN(output) then
      check(self, 'input', input)
      check(self, 'parameters', (self:parameters()))
      check(self, 'output', output)
   end
   return output
end

function NaN:updateGradInput(input, gradOutput)
   local gradInput = parent.updateGradInput(self, input, gradOutput)
   if self:recursiveIsNaN(gradInput) then
      check(self, 'gradOutput', gradOutput)
      check(self, 'gradInput', gradInput)
   end
   return gradInput
end

function NaN:accGradParameters(input, gradOutput, scale)
   parent.accGradParameters(self, input, gradOutput, scale)
   check(self, 'gradParameters', select(2, self:parameters()))
end

function NaN:accUpdateGradParameters(input, gradOutput, rate)
   parent.accUpdateGradParameters(self, input, gradOutput, rate)
   check(self, 'parameters', (self:parameters()))
end

function NaN:__tostring__()
   return ('%s(%s) @ %s'):format(torch.type(self), self.id, self.modules[1])
end
