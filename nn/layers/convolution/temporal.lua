---Convolutions along the frames of frames x features, or of a batch of those.
local initial = require 'nn.layers.internal.initial'
local ops = require 'nn.internal.ops'
local spatial = require 'nn.layers.internal.spatial'
local window = require 'nn.layers.internal.window'

require 'nn.layers.linear.Linear'

---A convolution keeps its input's layout, so neither transposition moves anything.
local function convolveFrames(module, input, weight, how)
   window.checkInput(module, input, 2)
   window.checkSize(module, input, -1, module.inputFrameSize, 'features')
   local output = spatial.convolution(1, ops.transpose(input, -2, -1), weight, module.bias, how)
   return ops.contiguous(ops.transpose(output, -2, -1))
end

local function reset(module, deviation)
   initial.uniform(module, module.kW * module.inputFrameSize, deviation)
end

---A 1D convolution.
---@class nn.TemporalConvolution: nn.Module
---@field weight torch.Tensor outputFrameSize x (kW * inputFrameSize)
---@field bias? torch.Tensor
local Temporal, parent = torch.class('nn.TemporalConvolution', 'nn.Module')

---@param inputFrameSize integer
---@param outputFrameSize integer
---@param kW integer the frames that the kernel covers
---@param dW? integer the step, 1 by default
function Temporal:__init(inputFrameSize, outputFrameSize, kW, dW)
   parent.__init(self)
   self.inputFrameSize, self.outputFrameSize = inputFrameSize, outputFrameSize
   self.kW, self.dW = kW, dW or 1
   window.checkFields(self, 1, 'inputFrameSize', 'outputFrameSize', 'kW', 'dW')
   self:addParameter('weight', torch.Tensor(outputFrameSize, inputFrameSize * kW))
   self:addParameter('bias', torch.Tensor(outputFrameSize))
   self:reset()
end

Temporal.noBias, Temporal.reset = nn.Linear.noBias, reset

function Temporal:compute(input)
   local weight = self.weight:view(self.outputFrameSize, self.kW, -1):transpose(2, 3)
   return convolveFrames(self, input, weight, { stride = self.dW })
end

---A 1D convolution of each feature by itself.
---@class nn.TemporalRowConvolution: nn.Module
---@field weight torch.Tensor inputFrameSize x 1 x kW
---@field bias? torch.Tensor
local Row = torch.class('nn.TemporalRowConvolution', 'nn.Module')

---@param inputFrameSize integer
---@param kW integer the frames that the kernel covers
---@param dW? integer the step, 1 by default
---@param featFirst? boolean whether input and output are features x frames instead
function Row:__init(inputFrameSize, kW, dW, featFirst)
   parent.__init(self)
   self.inputFrameSize, self.kW, self.dW = inputFrameSize, kW, dW or 1
   self.featFirst = not not featFirst
   window.checkFields(self, 1, 'inputFrameSize', 'kW', 'dW')
   self:addParameter('weight', torch.Tensor(inputFrameSize, 1, kW))
   self:addParameter('bias', torch.Tensor(inputFrameSize))
   self:reset()
end

Row.noBias, Row.reset = nn.Linear.noBias, reset

function Row:compute(input)
   local weight = self.weight:view(-1, 1, self.kW)
   local how = { stride = self.dW, groups = self.inputFrameSize }
   if self.featFirst then return spatial.convolution(1, input, weight, self.bias, how) end
   return convolveFrames(self, input, weight, how)
end

function Row:__tostring__()
   return ('%s(%d, %s)%s'):format(
      torch.type(self),
      self.inputFrameSize,
      window.describe(self, 1),
      self.bias and '' or ' without bias'
   )
end
