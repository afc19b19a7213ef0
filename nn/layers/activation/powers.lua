---Powers, exponentials and the like, of each element.
local arguments = require 'torch.internal.arguments'
local ops = require 'nn.internal.ops'

---The input to a fixed power.
---@class nn.Power: nn.Module
local Power, parent = torch.class('nn.Power', 'nn.Module')

---@param exponent number
function Power:__init(exponent)
   parent.__init(self)
   self.pow = arguments.number(exponent, 'nn.Power')
end

function Power:compute(input) return ops.powScalar(input, self.pow) end

---The square.
---@class nn.Square: nn.Module
local Square = torch.class('nn.Square', 'nn.Module')

function Square:compute(input) return ops.square(input) end

---The square root. Its gradient at 0 is taken to be 0.
---@class nn.Sqrt: nn.Module
local Sqrt = torch.class('nn.Sqrt', 'nn.Module')

---@param eps? number has no effect, as in Torch7 on the CPU
function Sqrt:__init(eps)
   parent.__init(self)
   self.eps = eps or 0
end

function Sqrt:compute(input) return self:keepForBackward('output', ops.flatSqrt(input)) end

---The exponential.
---@class nn.Exp: nn.Module
local Exp = torch.class('nn.Exp', 'nn.Module')

function Exp:compute(input) return self:keepForBackward('output', ops.exp(input)) end

---The natural logarithm.
---@class nn.Log: nn.Module
local Log = torch.class('nn.Log', 'nn.Module')

function Log:compute(input) return ops.log(input) end

---The absolute value. Its gradient at 0 is that from the right.
---@class nn.Abs: nn.Module
local Abs = torch.class('nn.Abs', 'nn.Module')

function Abs:compute(input) return ops.leakyRelu(ops.neg(input), -1) end
