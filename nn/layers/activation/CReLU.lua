local arguments = require 'torch.internal.arguments'
local axes = require 'nn.layers.internal.axes'
local ops = require 'nn.internal.ops'

---Joins max(input, 0) and max(-input, 0), which doubles the features.
---@class nn.CReLU: nn.Module
local CReLU, parent = torch.class('nn.CReLU', 'nn.Module')

---@param sampleDims integer an input with one more dimension is a batch
function CReLU:__init(sampleDims)
   parent.__init(self)
   self.nInputDims = arguments.integer(sampleDims, 'nn.CReLU')
end

function CReLU:compute(input)
   local dim = axes.ofSample(self, input, 1, self.nInputDims)
   return ops.relu(torch.cat(input, ops.neg(input), dim))
end

function CReLU:__tostring__() return 'CReLU()' end
