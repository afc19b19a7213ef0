local TH = require 'torch.internal.TH'
local handles = require 'torch.internal.handles'
local operands = require 'torch.distributions.internal.operands'
local options = require 'torch.internal.options'
local torch = require 'torch'

local ops = torch.ops

---What distributions share. One object is a batch of distributions, one for each element of its
---parameters. Its results have their type and device, and gradients reach them.
---@class torch.distributions.Distribution
---@field batchShape integer[]
---@field eventShape integer[] that of one outcome, which has no dimensions
---@field hasRsample boolean
---@field validateArgs boolean whether the elements of parameters and values are checked
---@field mean torch.Tensor
---@field variance torch.Tensor
---@field stddev torch.Tensor
---@field mode torch.Tensor the likeliest outcome
---@field [string] any
local Distribution = torch.class('torch.distributions.Distribution')

Distribution.hasRsample, Distribution._properties = false, {}

-- A class's `_properties` compute fields each time that they are read. One that was kept would hold
-- the tape of its first use, or lack one after `noGrad`.
function Distribution:__index__(key)
   local property = getmetatable(self)._properties[key]
   if property then return property(self), true end
end

function Distribution:__tostring__()
   return ('%s(batchShape = {%s})'):format(torch.type(self), table.concat(self.batchShape, ', '))
end

---@protected
---@param like torch.Tensor an empty one, of the parameters' type and device
---@param batchShape integer[]
---@param validateArgs boolean
function Distribution:_configure(like, batchShape, validateArgs)
   self._like, self.batchShape, self.eventShape = like, batchShape, {}
   self.validateArgs = validateArgs
end

---A copy that has `change(x)` for each parameter.
local function mapped(self, change)
   local copy = {}
   for key, value in pairs(self) do
      copy[key] = key ~= '_like' and torch.isTensor(value) and change(value) or value
   end
   return torch.setmetatable(copy, torch.type(self))
end

---The distribution, or if it was made of numbers a copy to suit what it is about to meet.
---@param other any
---@return torch.distributions.Distribution
function Distribution:_suiting(other)
   if not (self._isOfNumbers and torch.isTensor(other)) then return self end
   local like = operands.likeOf('', other)
   local suited = mapped(self, function(x) return handles.beside(operands.wide(x, like), like) end)
   suited._like = like
   return suited
end

---Reads an outcome: a number, or a tensor that broadcasts with the batch.
---@protected
---@param name string
---@param value any
---@return torch.Tensor value
---@return integer[] shape that of the result
function Distribution:_readValue(name, value)
   options.read(name, 'the value', operands.KIND, value)
   if type(value) == 'number' then value = operands.wide(value, self._like) end
   return value, operands.broadcast(name, handles.sizesOf(value), self.batchShape)
end

---@protected
---@param x torch.Tensor
---@return torch.Tensor
function Distribution:_result(x) return operands.result(x, self._like) end

---Draws outcomes, without a gradient. Their shape is the given one and then `batchShape`.
---@param ... any sizes, a list or a LongStorage of them, or `{sampleShape = ...}`; none by default
---@return torch.Tensor
function Distribution:sample(...)
   return torch.noGrad(self._draw, self, operands.shape('sample', 'sampleShape', ...))
end

---Draws outcomes as a function of the parameters, so that gradients pass through them.
---@param ... any as for `sample`
---@return torch.Tensor
function Distribution:rsample(...)
   if not self.hasRsample then
      TH.raise('rsample: no gradient passes through a draw of %s; use sample', torch.type(self))
   end
   return self:_draw(operands.shape('rsample', 'sampleShape', ...))
end

---The exponential of the entropy.
---@return torch.Tensor
function Distribution:perplexity() return self:_result(ops.exp(self:_entropy())) end

---The entropy, in nats.
---@return torch.Tensor
function Distribution:entropy() return self:_result(self:_entropy()) end

---The same distribution with its batch broadcast to a larger shape. It shares the parameters.
---@param ... any sizes, or a list or a LongStorage of them
---@return torch.distributions.Distribution
function Distribution:expand(...)
   local shape = operands.shape('expand', 'batchShape', ...)
   local expanded = mapped(self, function(x)
      local own = { unpack(handles.sizesOf(x), #self.batchShape + 1) }
      return ops.expand(x, operands.join(shape, own))
   end)
   expanded.batchShape = shape
   return expanded
end

local readSupportOptions = options.reader('enumerateSupport', { expand = true })

---Lays a vector of all outcomes along a dimension before those of the batch.
---@protected
---@param outcomes torch.Tensor
---@param given? { expand?: boolean }
---@return torch.Tensor
function Distribution:_enumerate(outcomes, given)
   local count, expands = outcomes:nElement(), readSupportOptions(given).expand
   for _ in ipairs(self.batchShape) do
      outcomes = ops.unsqueeze(outcomes, -1)
   end
   return expands and ops.expand(outcomes, operands.join({ count }, self.batchShape)) or outcomes
end

return Distribution
