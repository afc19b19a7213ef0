local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local handles = require 'torch.internal.handles'
local operands = require 'torch.distributions.internal.operands'
local torch = require 'torch'

require 'torch.distributions.Distribution'

local C, ops, wide, NAME = TH.C, torch.ops, handles.widened, 'torch.distributions.Bernoulli'

---The distribution that gives 1 with a probability, and otherwise 0.
---```lua
---local coin = torch.distributions.Bernoulli { logits = torch.Tensor { 0, -1000 } }
---print(coin.probs, coin:logProb(1)) --> {0.5, 0} {-0.69315, -1000}
---```
---@class torch.distributions.Bernoulli: torch.distributions.Distribution
---@field probs torch.Tensor the probability of 1
---@field logits torch.Tensor the logarithm of its odds
local Bernoulli = torch.class('torch.distributions.Bernoulli', 'torch.distributions.Distribution')

---@class torch.distributions.ChanceOptions
---@field probs? torch.Tensor|number
---@field logits? torch.Tensor|number in their place
---@field validateArgs? boolean true by default

---@param chances torch.distributions.ChanceOptions|torch.Tensor|number or just the `probs`
---@param given? { validateArgs?: boolean } after `probs` that are given by position
function Bernoulli:__init(chances, given)
   local how = operands.chances(NAME, chances, given)
   local like = operands.likeOf(NAME, how.probs or how.logits)
   local x = operands.as(how.probs or how.logits, like)
   self._isOfNumbers = type(how.probs or how.logits) == 'number'
   self:_configure(like, handles.sizesOf(x), how.validateArgs)
   if how.probs then
      operands.validate(self, 'probs must be from 0 to 1', x, operands.isProbability)
      self._probs = x
   else
      operands.validate(self, 'logits must be numbers', x, operands.isNumber)
      self._logits = x
   end
end

---The probability of 1, and that of 0.
local function probsOf(self)
   local x = wide(self._probs or self._logits)
   if self._probs then return x, ops.affine(x, -1, 1) end
   return ops.sigmoid(x), ops.sigmoid(ops.neg(x))
end

---Their logarithms.
local function logProbsOf(self)
   local x = wide(self._probs or self._logits)
   if self._probs then return ops.log(x), ops.log1p(ops.neg(x)) end
   return ops.logSigmoid(x), ops.logSigmoid(ops.neg(x))
end

---A weighted sum, in which an outcome of weight 0 contributes nothing, even if it is infinite.
local function expectation(ifOne, ifZero, one, zero)
   return ops.add(ops.weigh(one, ifOne, 1), ops.weigh(zero, ifZero, 1))
end

local function probs(self) return self._probs or self:_result((probsOf(self))) end

Bernoulli._properties = {
   probs = probs,
   mean = probs,
   logits = function(self) return self._logits or self:_result(ops.sub(logProbsOf(self))) end,
   variance = function(self) return self:_result(ops.mul(probsOf(self))) end,
   stddev = function(self) return self:_result(ops.sqrt(ops.mul(probsOf(self)))) end,
   mode = function(self)
      local one, zero = probsOf(self)
      return ops.maskedFill(operands.as(ops.gt(one, zero), self._like), ops.eq(one, zero), 0 / 0)
   end,
}

function Bernoulli:_draw(sampleShape)
   local sizes, like = operands.join(sampleShape, self.batchShape), handles.header(self._like)
   local p, shape = ops.expand((probsOf(self)), sizes), arguments.shape('sample', unpack(sizes))
   return handles.apply(C.TH_random, nil, C.TH_BERNOULLI, like.dtype, like.device, shape, 0, 0, p)
end

local function isOutcome(x) return x:eq(0):add(x:eq(1)) end

---The logarithm of an outcome's probability.
---@param value torch.Tensor|number 0 or 1, in any type
---@return torch.Tensor
function Bernoulli:logProb(value)
   self = self:_suiting(value)
   value = self:_readValue('logProb', value)
   operands.validate(self, 'a value must be 0 or 1', value, isOutcome)
   value = operands.wide(value, self._like)
   local ifOne, ifZero = logProbsOf(self)
   return self:_result(expectation(ifOne, ifZero, value, ops.affine(value, -1, 1)))
end

---Both outcomes, along a dimension before those of the batch.
---@param given? { expand?: boolean } whether to repeat them for all of the batch, as by default
---@return torch.Tensor
function Bernoulli:enumerateSupport(given)
   local like = handles.header(self._like)
   return self:_enumerate(handles.apply(C.TH_range, like.dtype, like.device, 0, 1, 2), given)
end

function Bernoulli:_entropy()
   local ifOne, ifZero = logProbsOf(self)
   return expectation(ops.neg(ifOne), ops.neg(ifZero), probsOf(self))
end

function Bernoulli:_divergence(q)
   local ifOne, ifZero = logProbsOf(self)
   local otherOne, otherZero = logProbsOf(q)
   return expectation(ops.sub(ifOne, otherOne), ops.sub(ifZero, otherZero), probsOf(self))
end
