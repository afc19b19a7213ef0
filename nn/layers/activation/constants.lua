---Arithmetic with a constant. In place, the backward pass undoes the forward one, as the layer
---before may need its own output.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local ops = require 'nn.internal.ops'
local tree = require 'torch.internal.tree'

local function wasOverwritten(module, x) return module.inplace and module.output:isSetTo(x) end

---Multiplies by a number.
---@class nn.MulConstant: nn.Module
local MulConstant, parent = torch.class('nn.MulConstant', 'nn.Module')

---@param factor number
---@param inplace? boolean
function MulConstant:__init(factor, inplace)
   parent.__init(self)
   self.constant_scalar = arguments.number(factor, 'nn.MulConstant')
   self.inplace = inplace or false
   if inplace and self.constant_scalar == 0 then
      TH.raise('nn.MulConstant: in place, the factor cannot be 0')
   end
end

function MulConstant:compute(input) return ops.mulScalar(input, self.constant_scalar) end

function MulConstant:updateGradInput(input, gradOutput)
   parent.updateGradInput(self, input, gradOutput)
   if wasOverwritten(self, input) then input:div(self.constant_scalar) end
   return self.gradInput
end

---Adds a number, or a vector with a number for each feature.
---@class nn.AddConstant: nn.Module
---@field constant_scalar any the number or the vector
local AddConstant = torch.class('nn.AddConstant', 'nn.Module')

---@param term number|torch.Tensor
---@param inplace? boolean
function AddConstant:__init(term, inplace)
   parent.__init(self)
   self.constant_scalar = torch.isTensor(term) and term or arguments.number(term, 'nn.AddConstant')
   self.inplace = inplace or false
end

function AddConstant:compute(input)
   local term = self.constant_scalar
   if type(term) == 'number' then return ops.addScalar(input, term) end
   if input:dim() == 0 or input:size(input:dim()) ~= term:nElement() then
      TH.raise('nn.AddConstant: cannot add a %s to a %s', tree.describe(term), tree.describe(input))
   end
   return ops.add(input, term:contiguous():view(-1))
end

function AddConstant:updateGradInput(input, gradOutput)
   parent.updateGradInput(self, input, gradOutput)
   if wasOverwritten(self, input) then
      local term = self.constant_scalar
      input:csub(type(term) == 'number' and term or term:contiguous():view(-1):expandAs(input))
   end
   return self.gradInput
end
