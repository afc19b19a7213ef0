---Rectifiers that let a part of the negative values through. In place, the backward pass tells the
---sign of the input from the output, so a layer that would flip signs does not work in place.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local noise = require 'nn.layers.internal.noise'
local ops = require 'nn.internal.ops'
local tree = require 'torch.internal.tree'

---Scales the negative values by a fixed slope.
---@class nn.LeakyReLU: nn.Module
local LeakyReLU, parent = torch.class('nn.LeakyReLU', 'nn.Module')

---@param slope? number|boolean 0.01 by default, and if it is a boolean
---@param inplace? boolean
function LeakyReLU:__init(slope, inplace)
   parent.__init(self)
   self.negval = arguments.number(slope ~= true and slope or 0.01, 'nn.LeakyReLU')
   self.inplace = self.negval >= 0 and inplace or false
end

function LeakyReLU:compute(input) return ops.leakyRelu(input, self.negval) end

function LeakyReLU:__tostring__() return ('%s(%g)'):format(torch.type(self), self.negval) end

---Replaces each negative value x with alpha * (exp(x) - 1).
---@class nn.ELU: nn.Module
local ELU = torch.class('nn.ELU', 'nn.Module')

---@param alpha? number 1 by default
---@param inplace? boolean
function ELU:__init(alpha, inplace)
   parent.__init(self)
   self.alpha = arguments.number(alpha or 1, 'nn.ELU')
   self.inplace = self.alpha >= 0 and inplace or false
end

function ELU:compute(input) return self:keepForBackward('output', ops.elu(input, self.alpha)) end

function ELU:__tostring__() return ('%s (alpha:%f)'):format(torch.type(self), self.alpha) end

---Scales the negative values by learned slopes.
---@class nn.PReLU: nn.Module
---@field weight torch.Tensor the slopes
local PReLU = torch.class('nn.PReLU', 'nn.Module')

---@param planes? integer the size of a vector, or of the second dimension of any other input. By
---default all elements share one slope
function PReLU:__init(planes)
   parent.__init(self)
   self.nOutputPlane = arguments.integer(planes or 0, 'nn.PReLU')
   self:addParameter('weight', torch.Tensor(planes ~= 0 and planes or 1):fill(0.25))
end

function PReLU:compute(input)
   local planes, dim = self.nOutputPlane, math.min(input:dim(), 2)
   if planes == 0 then return ops.prelu(input, self.weight) end
   if dim == 0 or input:size(dim) ~= planes then
      TH.raise('nn.PReLU: expected %d planes, got %s', planes, tree.describe(input))
   end
   local sizes = input:size():fill(1)
   sizes[dim] = planes
   return ops.prelu(input, ops.reshape(self.weight, arguments.shape('nn.PReLU', sizes)))
end

---Scales each negative value by a random slope while training, and by the mean slope otherwise.
---@class nn.RReLU: nn.Module
local RReLU = torch.class('nn.RReLU', 'nn.Module')

---@param lower? number the least slope, 1/8 by default
---@param upper? number the greatest, 1/3 by default
---@param inplace? boolean
function RReLU:__init(lower, upper, inplace)
   parent.__init(self)
   lower = arguments.number(lower or (1 / 8), 'nn.RReLU')
   upper = arguments.number(upper or (1 / 3), 'nn.RReLU')
   if lower < 0 or upper < lower then
      TH.raise('nn.RReLU: expected 0 <= lower <= upper, got %g and %g', lower, upper)
   end
   self.lower, self.upper, self.inplace = lower, upper, inplace or false
   self.noise, self.train = torch.Tensor(), true
end

---A slope for each element. As in Torch7, only those that are not positive take a draw.
local function drawSlopes(self, input)
   local leaks = ops.leScalar(input, 0)
   local count = torch.LongStorage { leaks:sum() }
   local ones = ops.addScalar(ops.zeros(input, arguments.shape('nn.RReLU', input:size())), 1)
   return ops.maskedCopy(ones, leaks, noise.uniform(input, self.lower, self.upper, count))
end

function RReLU:compute(input)
   if not self.train then return ops.leakyRelu(input, (self.lower + self.upper) / 2) end
   return ops.mul(input, self:keepForBackward('noise', drawSlopes(self, input), true))
end

RReLU.readsValues = true

function RReLU:clearState() return parent.clearState(nn.utils.clear(self, 'noise')) end

function RReLU:__tostring__()
   return ('%s (l:%f, u:%f)'):format(torch.type(self), self.lower, self.upper)
end
