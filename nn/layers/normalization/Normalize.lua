local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local narrow = require 'nn.layers.internal.narrow'
local ops = require 'nn.internal.ops'
local tree = require 'torch.internal.tree'

---Scales a vector, or each row of a batch, to a p-norm of 1.
---@class nn.Normalize: nn.Module
local Normalize, parent = torch.class('nn.Normalize', 'nn.Module')

---@param p number positive, or `math.huge` for the largest magnitude
---@param eps? number added to the sum of powers before its root is taken, 1e-10 by default
function Normalize:__init(p, eps)
   parent.__init(self)
   if type(p) ~= 'number' or p <= 0 or p ~= p then
      TH.raise('%s: p must be a positive number, not %s', torch.type(self), arguments.describe(p))
   end
   self.p, self.eps = p, eps or 1e-10
end

function Normalize:compute(input)
   local last, p = input:dim(), self.p
   if last ~= 1 and last ~= 2 then
      TH.raise('%s: expected a vector or a matrix, got %s', self.__typename, tree.describe(input))
   end
   if p == math.huge then
      return ops.div(input, ops.addScalar(ops.abs(input):max(last), self.eps))
   end
   return ops.softNormalize(input, p, TH.C.TH_dimOf(input, -1), self.eps ^ (1 / p), p)
end

Normalize.compute = narrow.formula(Normalize.compute)

function Normalize:__tostring__()
   return (self.p % 1 == 0 and '%s(%d)' or '%s(%f)'):format(torch.type(self), self.p)
end
