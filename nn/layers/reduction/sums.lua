local arguments = require 'torch.internal.arguments'
local axes = require 'nn.layers.internal.axes'
local ops = require 'nn.internal.ops'

---The sum along a dimension.
---@class nn.Sum: nn.Module
local Sum, parent = torch.class('nn.Sum', 'nn.Module')

---@param dim? integer 1 by default. It may count from the end
---@param sampleDims? integer an input with one more dimension is a batch
---@param average? boolean whether to divide by the number of terms
---@param squeeze? boolean whether to drop the dimension, true by default
function Sum:__init(dim, sampleDims, average, squeeze)
   parent.__init(self)
   self.dimension, self.nInputDims = arguments.integer(dim or 1, self.__typename), sampleDims
   self.sizeAverage, self.squeeze = average or false, squeeze ~= false
end

function Sum:compute(input)
   local dim = axes.ofSample(self, input, self.dimension, self.nInputDims)
   local total = (self.sizeAverage and ops.mean or ops.sum)(input, 2 ^ (dim - 1))
   return self.squeeze == false and total or axes.select(total, dim, 1)
end

---The mean along a dimension, which is dropped.
---@class nn.Mean: nn.Sum
local Mean = torch.class('nn.Mean', 'nn.Sum')

-- The oldest files have no such field.
Mean.sizeAverage = true

---@param dim? integer
---@param sampleDims? integer
function Mean:__init(dim, sampleDims) Sum.__init(self, dim, sampleDims, true) end
