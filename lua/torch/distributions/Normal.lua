local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local handles = require 'torch.internal.handles'
local operands = require 'torch.distributions.internal.operands'
local options = require 'torch.internal.options'
local signatures = require 'torch.internal.signatures'
local standard = require 'torch.distributions.internal.standard'
local torch = require 'torch'

require 'torch.distributions.Distribution'

local C, ops, wide, NAME = TH.C, torch.ops, handles.widened, 'torch.distributions.Normal'

---The normal distribution.
---```lua
---local normal = torch.distributions.Normal(torch.Tensor { 0, 10 }, 2)
---print(normal:sample(5):size(), normal:cdf(10), normal.variance) --> {5, 2} {1, 0.5} {4, 4}
---```
---@class torch.distributions.Normal: torch.distributions.Distribution
---@field loc torch.Tensor
---@field scale torch.Tensor
local Normal = torch.class('torch.distributions.Normal', 'torch.distributions.Distribution')

Normal.hasRsample = true

local readOptions = options.reader(NAME, { validateArgs = true })

local function isPositive(x) return x:gt(0) end

---@param loc torch.Tensor|number the mean
---@param scale torch.Tensor|number the standard deviation, which broadcasts with it
---@param given? { validateArgs?: boolean }
function Normal:__init(loc, scale, given)
   options.read(NAME, 'loc', operands.KIND, loc)
   options.read(NAME, 'scale', operands.KIND, scale)
   local like = operands.likeOf(NAME, loc, scale)
   self._isOfNumbers = type(loc) == 'number' and type(scale) == 'number'
   loc, scale = operands.as(loc, like), operands.as(scale, like)
   local shape = operands.broadcast(NAME, handles.sizesOf(loc), handles.sizesOf(scale))
   self:_configure(operands.meet(NAME, loc, scale), shape, readOptions(given).validateArgs)
   operands.validate(self, 'loc must be a number', loc, operands.isNumber)
   operands.validate(self, 'scale must be above 0', scale, isPositive)
   self.loc, self.scale = ops.expand(loc, shape), ops.expand(scale, shape)
end

signatures.acceptNames(Normal)

Normal._properties = {
   mean = function(self) return self.loc end,
   mode = function(self) return self.loc end,
   stddev = function(self) return self.scale end,
   variance = function(self) return self:_result(ops.square(wide(self.scale))) end,
}

local function fromStandard(self, z) return ops.addcmul(wide(self.loc), wide(self.scale), z, 1) end

function Normal:_draw(sampleShape)
   local shape = arguments.shape('sample', unpack(operands.join(sampleShape, self.batchShape)))
   local dtype = handles.isNarrow(self._like) and C.TH_FLOAT or handles.header(self._like).dtype
   local device = handles.header(self._like).device
   local z = handles.apply(C.TH_random, nil, C.TH_NORMAL, dtype, device, shape, 0, 1, nil)
   return operands.as(fromStandard(self, z), self._like)
end

local function readValue(self, name, value)
   if torch.isTensor(value) then operands.likeOf(name, self._like, value) end
   return operands.wide(self:_readValue(name, value), self._like)
end

local function standardised(self, name, value)
   value = readValue(self, name, value)
   operands.validate(self, 'a value must be a number', value, operands.isNumber)
   return ops.div(ops.sub(value, wide(self.loc)), wide(self.scale))
end

---The logarithm of the density.
---@param value torch.Tensor|number
---@return torch.Tensor
function Normal:logProb(value)
   self = self:_suiting(value)
   local z = standardised(self, 'logProb', value)
   return self:_result(ops.sub(standard.logDensity(z), ops.log(wide(self.scale))))
end

---The probability of an outcome below `value`.
---@param value torch.Tensor|number
---@return torch.Tensor
function Normal:cdf(value)
   self = self:_suiting(value)
   return self:_result(standard.cdf(standardised(self, 'cdf', value)))
end

---The inverse of `cdf`.
---@param value torch.Tensor|number a probability
---@return torch.Tensor
function Normal:icdf(value)
   self = self:_suiting(value)
   value = readValue(self, 'icdf', value)
   operands.validate(self, 'icdf takes values from 0 to 1', value, operands.isProbability)
   return self:_result(fromStandard(self, standard.icdf(value)))
end

local STANDARD_ENTROPY = 0.5 - standard.LOG_PEAK

function Normal:_entropy() return ops.addScalar(ops.log(wide(self.scale)), STANDARD_ENTROPY) end

-- No variance is formed, as one may be out of range.
function Normal:_divergence(q)
   local scale = wide(q.scale)
   local logRatio = ops.sub(ops.log(wide(self.scale)), ops.log(scale))
   local distance = ops.div(ops.sub(wide(self.loc), wide(q.loc)), scale)
   local squares = ops.add(ops.expm1(ops.mulScalar(logRatio, 2)), ops.square(distance))
   return ops.combine(squares, logRatio, 0.5, -1)
end
