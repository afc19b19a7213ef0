---Activations that flatten the values near zero.
local arguments = require 'torch.internal.arguments'
local ops = require 'nn.internal.ops'

---Zeroes the values within `lambda` of zero.
---@class nn.HardShrink: nn.Module
local HardShrink, parent = torch.class('nn.HardShrink', 'nn.Module')

---@param lambda? number 0.5 by default
function HardShrink:__init(lambda)
   parent.__init(self)
   self.lambda = arguments.number(lambda or 0.5, self.__typename)
end

function HardShrink:compute(input) return ops.hardShrink(input, self.lambda) end

---Moves each value toward zero, by up to `lambda`.
---@class nn.SoftShrink: nn.Module
local SoftShrink = torch.class('nn.SoftShrink', 'nn.Module')

SoftShrink.__init = HardShrink.__init

function SoftShrink:compute(input) return ops.softShrink(input, self.lambda) end

---input - tanh(input).
---@class nn.TanhShrink: nn.Module
local TanhShrink = torch.class('nn.TanhShrink', 'nn.Module')

function TanhShrink:compute(input) return ops.sub(input, ops.tanh(input)) end
