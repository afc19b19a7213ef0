local TH = require 'torch.internal.TH'
local handles = require 'torch.internal.handles'
local operands = require 'torch.distributions.internal.operands'
local product = require 'torch.internal.product'
local torch = require 'torch'

require 'torch.distributions.Distribution'

local C, ops, NAME = TH.C, torch.ops, 'torch.distributions.Categorical'

---The distribution that gives one of several classes, which count from 1. They lie along the last
---dimension of its parameter, and the others are the batch.
---```lua
---local die = torch.distributions.Categorical { probs = torch.Tensor { 1, 0, 3 } }
---print(die.probs, die.mode, die:logProb(2)) --> {0.25, 0, 0.75} 3 -inf
---```
---@class torch.distributions.Categorical: torch.distributions.Distribution
---@field probs torch.Tensor scaled to a sum of 1
---@field logits torch.Tensor their logarithms
local Categorical =
   torch.class('torch.distributions.Categorical', 'torch.distributions.Distribution')

local function isWeight(x) return x:ge(0) end

local function isTotal(x) return x:gt(0):cmul(x:lt(math.huge)) end

local function normalisedProbs(self, weights)
   local total = ops.sum(weights, -1)
   operands.validate(self, 'probs must be from 0 up', weights, isWeight)
   operands.validate(self, 'the sum of the probs must be finite and above 0', total, isTotal)
   return ops.div(weights, total)
end

local function normalisedLogits(self, logits)
   local largest = self.validateArgs and ops.maxAlong(logits:detach(), -1)
   operands.validate(self, 'the largest of the logits must be finite', largest, ops.finiteMask)
   return ops.logSoftmax(logits, -1)
end

---@param chances torch.distributions.ChanceOptions|torch.Tensor or just the `probs`, which are any
---weights. A logit of minus infinity rules out its class
---@param given? { validateArgs?: boolean } after `probs` that are given by position
function Categorical:__init(chances, given)
   local how = operands.chances(NAME, chances, given)
   local like = operands.likeOf(NAME, how.probs or how.logits)
   local x = operands.wide(how.probs or how.logits, like)
   local shape = handles.sizesOf(x)
   self._classes = table.remove(shape) or 0
   if self._classes == 0 then
      TH.raise('%s: expected a tensor with one or more classes along its last dimension', NAME)
   end
   self:_configure(like, shape, how.validateArgs)
   if how.probs then
      self._probs = normalisedProbs(self, x)
   else
      self._logits = normalisedLogits(self, x)
   end
end

local function probsOf(self) return self._probs or ops.exp(self._logits) end

local function logitsOf(self) return self._logits or ops.log(self._probs) end

local function refusing(property)
   return function() TH.raise('%s has no %s, as its classes are not amounts', NAME, property) end
end

Categorical._properties = {
   probs = function(self) return self:_result(probsOf(self)) end,
   logits = function(self) return self:_result(logitsOf(self)) end,
   mode = function(self)
      local _, likeliest = ops.maxAlong((self._probs or self._logits):detach(), -1)
      return ops.reshape(likeliest, self.batchShape)
   end,
   mean = refusing 'mean',
   variance = refusing 'variance',
   stddev = refusing 'stddev',
}

function Categorical:_draw(sampleShape)
   local shape = operands.join(sampleShape, self.batchShape)
   if product(shape) == 0 then
      return ops.reshape(handles.newTensor(C.TH_LONG, handles.header(self._like).device), shape)
   end
   local rows = ops.reshape(probsOf(self), { product(self.batchShape), self._classes })
   local drawn = torch.multinomial(rows, product(sampleShape), true)
   return ops.reshape(ops.contiguous(ops.transpose(drawn, 1, 2)), shape)
end

local function checkClasses(self, value)
   local function isClass(x)
      x = handles.apply(C.TH_cast, x, C.TH_DOUBLE)
      return x:ge(1):cmul(x:le(self._classes)):cmul(x:eq(torch.floor(x)))
   end
   local rule = ('a value must be a class from 1 to %d'):format(self._classes)
   operands.validate(self, rule, value, isClass)
end

---The logarithm of a class's probability.
---@param value torch.Tensor|number classes, in any type
---@return torch.Tensor
function Categorical:logProb(value)
   local shape
   value, shape = self:_readValue('logProb', value)
   checkClasses(self, value)
   -- Each row of logits looks up all its samples, so that no gradient has a row for each sample.
   local leading = #shape - #self.batchShape
   local batch = { unpack(shape, leading + 1) }
   local rows, samples = product(batch), product(shape, 1, leading)
   local logits = ops.expand(logitsOf(self), operands.join(batch, { self._classes }))
   local classes = ops.expand(handles.apply(C.TH_cast, value:detach(), C.TH_LONG), shape)
   local found = ops.gather(
      ops.transpose(ops.reshape(logits, { rows, self._classes }), 1, 2),
      1,
      ops.reshape(classes, { samples, rows })
   )
   return self:_result(ops.reshape(found, shape))
end

---All the classes, along a dimension before those of the batch.
---@param given? { expand?: boolean } whether to repeat them for all of the batch, as by default
---@return torch.Tensor
function Categorical:enumerateSupport(given)
   local device = handles.header(self._like).device
   return self:_enumerate(handles.apply(C.TH_range, C.TH_LONG, device, 1, 1, self._classes), given)
end

-- In these sums a class of probability 0 contributes nothing.

function Categorical:_entropy()
   return operands.sumLast(ops.weigh(probsOf(self), logitsOf(self), -1))
end

function Categorical:_divergence(q)
   if self._classes ~= q._classes then
      TH.raise('klDivergence: one has %d classes, and the other %d', self._classes, q._classes)
   end
   return operands.sumLast(ops.weigh(probsOf(self), ops.sub(logitsOf(self), logitsOf(q)), 1))
end
