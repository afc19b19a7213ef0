---Probability distributions, which `require 'torch'` stands in for until one is used.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local operands = require 'torch.distributions.internal.operands'
local torch = require 'torch'

require 'torch.distributions.Normal'
require 'torch.distributions.Bernoulli'
require 'torch.distributions.Categorical'

local distributions = torch.distributions

---The Kullback-Leibler divergence KL(p || q) of two distributions of one kind, whose batches
---broadcast. It is infinite if p can give what q cannot.
---```lua
---local D = torch.distributions
---print(D.klDivergence(D.Normal(3, 1), D.Normal(0, 1))) --> 4.5
---```
---@function torch.distributions.klDivergence
---@param p torch.distributions.Distribution
---@param q torch.distributions.Distribution
---@return torch.Tensor
function distributions.klDivergence(p, q)
   local name, kind = 'klDivergence', distributions.Distribution
   local areBoth = torch.isTypeOf(p, kind) and torch.isTypeOf(q, kind)
   if not (areBoth and p._divergence and p._divergence == q._divergence) then
      local message = '%s: expected two distributions of one kind, got %s and %s'
      TH.raise(message, name, arguments.describe(p), arguments.describe(q))
   end
   p = p:_suiting(q._like)
   q = q:_suiting(p._like)
   local like = operands.meet(name, p._like, q._like)
   operands.broadcast(name, p.batchShape, q.batchShape)
   return operands.result(p:_divergence(q), like)
end

return distributions
