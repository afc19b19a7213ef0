---Pooling along the frames of frames x features, or of a batch of those.
local common = require 'nn.layers.pooling.common'
local ops = require 'nn.internal.ops'
local spatial = require 'nn.layers.internal.spatial'
local window = require 'nn.layers.internal.window'

---The maximum of each feature in each window of frames.
---@class nn.TemporalMaxPooling: nn.Module
local Max, parent = torch.class('nn.TemporalMaxPooling', 'nn.Module')

---@param kW integer the frames in a window
---@param dW? integer the step, kW by default
function Max:__init(kW, dW)
   parent.__init(self)
   self.kW, self.dW = kW, dW or kW
   window.checkFields(self, 1, 'kW', 'dW')
end

Max.clearState = common.clearIndices

function Max:compute(input)
   window.checkInput(self, input, 2)
   local planes, how = ops.unsqueeze(input, 0), { stride = { self.dW, 1 } }
   return ops.squeeze(common.keepIndices(self, spatial.maxPool(2, planes, { self.kW, 1 }, how)), 0)
end

---The k largest values of each feature, in the order of their frames.
---@class nn.TemporalDynamicKMaxPooling: nn.Module
local KMax = torch.class('nn.TemporalDynamicKMaxPooling', 'nn.Module')

---@param minK integer the least that k can be
---@param factor? number k is this fraction of the frames, rounded up; 0 by default
function KMax:__init(minK, factor)
   parent.__init(self)
   self.minK, self.factor = minK, factor or 0
   window.checkFields(self, 0, 'minK', 'factor')
end

KMax.clearState = common.clearIndices

function KMax:compute(input)
   local dim = window.checkInput(self, input, 2) and 2 or 1
   local k = math.max(self.minK, math.ceil(self.factor * input:size(dim)))
   local _, largest = input:detach():topk(k, dim, true)
   return input:gather(dim, self:keepForBackward('indices', (largest:sort(dim))))
end
