---The S-shaped activations, and their kin.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local ops = require 'nn.internal.ops'

---The hyperbolic tangent.
---@class nn.Tanh: nn.Module
local Tanh = torch.class('nn.Tanh', 'nn.Module')

function Tanh:compute(input) return self:keepForBackward('output', ops.tanh(input)) end

---1 / (1 + exp(-input)).
---@class nn.Sigmoid: nn.Module
local Sigmoid = torch.class('nn.Sigmoid', 'nn.Module')

function Sigmoid:compute(input) return self:keepForBackward('output', ops.sigmoid(input)) end

---input / (1 + |input|).
---@class nn.SoftSign: nn.Module
local SoftSign = torch.class('nn.SoftSign', 'nn.Module')

function SoftSign:compute(input) return ops.softsign(input) end

---The logarithm of `nn.Sigmoid`, which stays finite where that rounds to 0.
---@class nn.LogSigmoid: nn.Module
local LogSigmoid = torch.class('nn.LogSigmoid', 'nn.Module')

function LogSigmoid:compute(input) return ops.logSigmoid(input) end

---log(1 + exp(beta * input)) / beta, a smooth `nn.ReLU`.
---@class nn.SoftPlus: nn.Module
---@field threshold number where beta * input is above this, the output is the input
local SoftPlus, parent = torch.class('nn.SoftPlus', 'nn.Module')

---@param beta? number 1 by default
function SoftPlus:__init(beta)
   parent.__init(self)
   self.beta, self.threshold = arguments.number(beta or 1, 'nn.SoftPlus'), 20
   if self.beta == 0 then TH.raise('nn.SoftPlus: beta cannot be 0') end
end

function SoftPlus:compute(input)
   local beta, threshold = self.beta or 1, self.threshold or 20
   return ops.softplus(input, beta, threshold)
end
