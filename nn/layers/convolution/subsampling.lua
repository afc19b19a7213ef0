---LeNet's pooling layers: the sum of each window, with a learned factor and bias for each plane.
local initial = require 'nn.layers.internal.initial'
local ops = require 'nn.internal.ops'
local spatial = require 'nn.layers.internal.spatial'
local window = require 'nn.layers.internal.window'

---bias + weight * the sum of each window of x's last two dimensions.
local function subsample(x, size, stride, weight, bias)
   local means = spatial.averagePool(2, x, size, { stride = stride })
   return ops.addcmul(bias, means, weight, size[1] * size[2])
end

---Subsamples planes x height x width, or a batch of those.
---@class nn.SpatialSubSampling: nn.Module
local Spatial, parent = torch.class('nn.SpatialSubSampling', 'nn.Module')

---@param nInputPlane integer
---@param kW integer the window's width
---@param kH integer and height
---@param dW? integer the step across, 1 by default
---@param dH? integer and down
function Spatial:__init(nInputPlane, kW, kH, dW, dH)
   parent.__init(self)
   self.nInputPlane, self.kW, self.kH, self.dW, self.dH = nInputPlane, kW, kH, dW or 1, dH or 1
   window.checkFields(self, 1, 'nInputPlane', 'kW', 'kH', 'dW', 'dH')
   self:addParameter('weight', torch.Tensor(nInputPlane))
   self:addParameter('bias', torch.Tensor(nInputPlane))
   self:reset()
end

---@param deviation? number
function Spatial:reset(deviation) initial.uniform(self, self.kW * self.kH, deviation) end

function Spatial:compute(input)
   window.checkInput(self, input, 3)
   window.checkSize(self, input, -3, self.nInputPlane, 'planes')
   -- Some old files have a larger weight, of which Torch7 read only the start.
   local weight = self.weight:view(-1, 1, 1):narrow(1, 1, self.nInputPlane)
   local bias = self.bias:view(-1, 1, 1)
   return subsample(input, { self.kH, self.kW }, { self.dH, self.dW }, weight, bias)
end

---Subsamples frames x features, or a batch of those.
---@class nn.TemporalSubSampling: nn.Module
local Temporal = torch.class('nn.TemporalSubSampling', 'nn.Module')

---@param inputFrameSize integer
---@param kW integer the frames in a window
---@param dW? integer the step, 1 by default
function Temporal:__init(inputFrameSize, kW, dW)
   parent.__init(self)
   self.inputFrameSize, self.kW, self.dW = inputFrameSize, kW, dW or 1
   window.checkFields(self, 1, 'inputFrameSize', 'kW', 'dW')
   self:addParameter('weight', torch.Tensor(inputFrameSize))
   self:addParameter('bias', torch.Tensor(inputFrameSize))
   self:reset()
end

---@param deviation? number
function Temporal:reset(deviation) initial.uniform(self, self.kW, deviation) end

function Temporal:compute(input)
   window.checkInput(self, input, 2)
   window.checkSize(self, input, -1, self.weight:size(1), 'features')
   local planes = ops.unsqueeze(input, 0)
   return ops.squeeze(subsample(planes, { self.kW, 1 }, { self.dW, 1 }, self.weight, self.bias), 0)
end
