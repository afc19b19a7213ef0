---The S-shaped activations.
local ops = require 'nn.internal.ops'

---The hyperbolic tangent.
---@class nn.Tanh: nn.Module
local Tanh = torch.class('nn.Tanh', 'nn.Module')

function Tanh:compute(input) return self:keepForBackward('output', ops.tanh(input)) end

---1 / (1 + exp(-input)).
---@class nn.Sigmoid: nn.Module
local Sigmoid = torch.class('nn.Sigmoid', 'nn.Module')

function Sigmoid:compute(input) return self:keepForBackward('output', ops.sigmoid(input)) end
