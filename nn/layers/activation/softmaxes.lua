---The softmax family. Each works across the features of a vector or the planes of an image, or of a
---batch of either.
local TH = require 'torch.internal.TH'
local nest = require 'nn.internal.nest'
local ops = require 'nn.internal.ops'

---The dimension to work along, counted from 0, for each number of dimensions.
local FEATURE_DIM = { 0, 1, 0, 1 }

local function acrossFeatures(module, op, input)
   local dim = FEATURE_DIM[input:dim()]
   if not dim then
      TH.raise('%s: expected 1 to 4 dimensions, got %s', module.__typename, nest.describe(input))
   end
   return module:keepForBackward('output', op(input, dim))
end

---exp(input), scaled to sum to 1.
---```lua
---print(nn.SoftMax():forward(torch.Tensor { 3, 3 })) --> {0.5, 0.5}
---```
---@class nn.SoftMax: nn.Module
local SoftMax = torch.class('nn.SoftMax', 'nn.Module')

function SoftMax:compute(input) return acrossFeatures(self, ops.softmax, input) end

---exp(-input), scaled to sum to 1.
---@class nn.SoftMin: nn.Module
local SoftMin = torch.class('nn.SoftMin', 'nn.Module')

function SoftMin:compute(input) return acrossFeatures(self, ops.softmax, ops.neg(input)) end

---The logarithm of `nn.SoftMax`, which stays finite where that rounds to 0.
---@class nn.LogSoftMax: nn.Module
local LogSoftMax = torch.class('nn.LogSoftMax', 'nn.Module')

function LogSoftMax:compute(input) return acrossFeatures(self, ops.logSoftmax, input) end

---`nn.SoftMax` at each pixel.
---@class nn.SpatialSoftMax: nn.Module
local SpatialSoftMax = torch.class('nn.SpatialSoftMax', 'nn.Module')

SpatialSoftMax.compute = SoftMax.compute

---`nn.LogSoftMax` at each pixel.
---@class nn.SpatialLogSoftMax: nn.Module
local SpatialLogSoftMax = torch.class('nn.SpatialLogSoftMax', 'nn.Module')

SpatialLogSoftMax.compute = LogSoftMax.compute
