---The extreme value along a dimension, which is dropped. The gradient goes to its first occurrence.
local arguments = require 'torch.internal.arguments'
local axes = require 'nn.layers.internal.axes'
local ops = require 'nn.internal.ops'

local function extreme(module, op, input)
   local dim = axes.ofSample(module, input, module.dimension, module.nInputDims)
   return axes.select(op(input, dim - 1, false), dim, 1)
end

---The largest value along a dimension.
---@class nn.Max: nn.Module
local Max, parent = torch.class('nn.Max', 'nn.Module')

---@param dim? integer 1 by default. It may count from the end
---@param sampleDims? integer an input with one more dimension is a batch
function Max:__init(dim, sampleDims)
   parent.__init(self)
   self.dimension, self.nInputDims = arguments.integer(dim or 1, self.__typename), sampleDims
end

function Max:compute(input) return extreme(self, ops.maxAlong, input) end

---The smallest value along a dimension, with the arguments of `nn.Max`.
---@class nn.Min: nn.Module
local Min = torch.class('nn.Min', 'nn.Module')

Min.__init = Max.__init

function Min:compute(input) return extreme(self, ops.minAlong, input) end
