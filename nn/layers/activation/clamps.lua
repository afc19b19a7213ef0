---Activations that keep values between two bounds.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local narrow = require 'nn.layers.internal.narrow'
local ops = require 'nn.internal.ops'

---Clamps the input. At and beyond the bounds the gradient is 0.
---@class nn.HardTanh: nn.Module
local HardTanh, parent = torch.class('nn.HardTanh', 'nn.Module')

---@param low? number -1 by default
---@param high? number 1 by default
---@param inplace? boolean
function HardTanh:__init(low, high, inplace)
   parent.__init(self)
   local name = self.__typename
   low, high = arguments.number(low or -1, name), arguments.number(high or 1, name)
   if high <= low then TH.raise('%s: the bound %g must be below the bound %g', name, low, high) end
   self.min_val, self.max_val, self.inplace = low, high, inplace or false
end

function HardTanh:compute(input)
   local low, high = self.min_val or -1, self.max_val or 1
   -- In place the gradient is found from the output, which has to equal a bound that it met.
   return ops.hardTanh(input, narrow.rounded(low, input), narrow.rounded(high, input))
end

---`nn.HardTanh`, never in place.
---@class nn.Clamp: nn.HardTanh
local Clamp = torch.class('nn.Clamp', 'nn.HardTanh')

---@param low number
---@param high number
function Clamp:__init(low, high) HardTanh.__init(self, low, high) end

---Clamps the input between 0 and 6.
---@class nn.ReLU6: nn.Module
local ReLU6 = torch.class('nn.ReLU6', 'nn.Module')

---@param inplace? boolean
function ReLU6:__init(inplace)
   parent.__init(self)
   self.inplace = inplace or false
end

function ReLU6:compute(input) return ops.hardTanh(input, 0, 6) end
