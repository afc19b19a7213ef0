---cudnn's layers. Each is a layer of `nn` with cudnn's arguments and defaults. They keep the fields
---that `nn.legacy.cudnn` reads, so a saved model also loads without this package.
local TH = require 'torch.internal.TH'
local aliases = require 'torch.io.aliases'
local common = require 'nn.layers.convolution.common'
local cudnn = require 'cudnn.internal.package'
local ops = require 'nn.internal.ops'
local window = require 'nn.layers.internal.window'

---Defines a class on the one that stands for it in files.
---@param name string
---@return any class
---@return any parent
local function derive(name)
   local alias = aliases['cudnn.' .. name]
   local class, parent = torch.class('cudnn.' .. name, alias.class or alias, cudnn)
   class.__read = alias.read
   return class, parent
end

---@function cudnn.SoftMax() The same as `nn.SoftMax`.
---@function cudnn.LogSoftMax() The same as `nn.LogSoftMax`.
---@function cudnn.SpatialSoftMax() The same as `nn.SpatialSoftMax`.
---@function cudnn.SpatialLogSoftMax() The same as `nn.SpatialLogSoftMax`.
---@function cudnn.VolumetricSoftMax() A softmax across the planes, at each voxel.
---@function cudnn.VolumetricLogSoftMax() The logarithm of `cudnn.VolumetricSoftMax`.
---@function cudnn.BatchNormalization(...) The same as `nn.BatchNormalization`.
---@function cudnn.SpatialBatchNormalization(...) The same as `nn.SpatialBatchNormalization`.
---@function cudnn.VolumetricBatchNormalization(...) The same as `nn.VolumetricBatchNormalization`.
---@function cudnn.SpatialMaxPooling(...) The same as `nn.SpatialMaxPooling`.
---@function cudnn.VolumetricMaxPooling(...) The same as `nn.VolumetricMaxPooling`.
---@function cudnn.VolumetricAveragePooling(...) The same as `nn.VolumetricAveragePooling`.
---@function cudnn.ReLU([inplace]) The same as `nn.ReLU`.
for name in
   ([[
   SoftMax LogSoftMax SpatialSoftMax SpatialLogSoftMax VolumetricSoftMax VolumetricLogSoftMax
   BatchNormalization SpatialBatchNormalization VolumetricBatchNormalization
   SpatialMaxPooling VolumetricMaxPooling VolumetricAveragePooling ReLU
]]):gmatch('%w+')
do
   derive(name)
end

---@function cudnn.Tanh([inplace]) `nn.Tanh`, which may overwrite its input.
---@function cudnn.Sigmoid([inplace]) `nn.Sigmoid`, which may overwrite its input.
for _, name in ipairs { 'Tanh', 'Sigmoid' } do
   local class, parent = derive(name)
   function class:__init(inplace)
      parent.__init(self)
      self.inplace = not not inplace
   end
end

---@function cudnn.ClippedReLU(ceiling, [inplace]) Clamps the input between 0 and the ceiling.
local ClippedReLU, HardTanh = derive('ClippedReLU')

function ClippedReLU:__init(ceiling, inplace)
   if not ceiling then TH.raise('cudnn.ClippedReLU: a ceiling is needed') end
   HardTanh.__init(self, 0, ceiling, inplace)
   self.ceiling = ceiling
end

---@function cudnn.SpatialAveragePooling(...) `nn.SpatialAveragePooling`, with steps of a window.
local AveragePooling, plainPooling = derive('SpatialAveragePooling')

function AveragePooling:__init(kW, kH, dW, dH, padW, padH)
   plainPooling.__init(self, kW, kH, dW or kW, dH or kH, padW, padH)
end

---@function cudnn.SpatialCrossMapLRN(...) `nn.SpatialCrossMapLRN`, by default across 5 planes.
local CrossMapLRN, plainLRN = derive('SpatialCrossMapLRN')

function CrossMapLRN:__init(size, ...) plainLRN.__init(self, size or 5, ...) end

-- Convolutions

---What cudnn's convolutions have besides the methods of `nn`'s.
---@class cudnn.Convolution: nn.Module
local Convolution = {}

---Sets `cudnn.fastest`, for all convolutions.
---@param flag? boolean true by default
---@return nn.Module self
function Convolution:fastest(flag)
   cudnn.fastest = flag ~= false
   return self
end

---Sets `cudnn.deterministic`, which is what programs choose their algorithms for.
---@return nn.Module self
function Convolution:setMode()
   cudnn.deterministic = true
   return self
end

---Clears `cudnn.deterministic`.
---@return nn.Module self
function Convolution:resetMode()
   cudnn.deterministic = false
   return self
end

local function deriveConvolution(name)
   local class, parent = derive(name)
   for key, method in pairs(Convolution) do
      class[key] = method
   end
   return class, parent
end

---Splits the planes into groups, each of which sees only its own part of the input.
local function group(layer, groups)
   common.setGroups(layer, groups or 1)
   if layer.groups == 1 then return end
   local kept = layer.weight:size(2) / layer.groups
   layer:addParameter('weight', layer.weight:narrow(2, 1, kept):clone())
end

---Each takes the arguments of its namesake in `nn`, and then the number of groups. A padding that
---is not given is 0.
---@function cudnn.SpatialConvolution(...) A 2D convolution.
---@function cudnn.SpatialDilatedConvolution(...) A 2D convolution whose kernel has gaps.
---@function cudnn.SpatialFullConvolution(...) The transpose of a 2D convolution.
---@function cudnn.VolumetricConvolution(...) A 3D convolution.
---@function cudnn.VolumetricDilatedConvolution(...) A 3D convolution whose kernel has gaps.
---@function cudnn.VolumetricFullConvolution(...) The transpose of a 3D convolution.
for family, dims in pairs { Spatial = 2, Volumetric = 3 } do
   for kind, settings in pairs { [''] = 3, Dilated = 4, Full = 4 } do
      local class, parent = deriveConvolution(family .. kind .. 'Convolution')
      local count = 2 + settings * dims
      function class:__init(...)
         local given = { ... }
         for padding = 3 + 2 * dims, 2 + 3 * dims do
            given[padding] = given[padding] or 0
         end
         parent.__init(self, unpack(given, 1, count))
         group(self, given[count + 1])
      end
   end
end

---A 1D convolution that can pad its input.
---@class cudnn.TemporalConvolution: nn.TemporalConvolution
local Temporal, plainTemporal = deriveConvolution('TemporalConvolution')

---The arguments of `nn.TemporalConvolution`, named as if time were an image's height, then:
---@param padH? integer the frames of zeros added at each end, none by default
function Temporal:__init(inputFrameSize, outputFrameSize, kH, dH, padH)
   plainTemporal.__init(self, inputFrameSize, outputFrameSize, kH, dH)
   self.kH, self.dH, self.padH, self.nOutputPlane = self.kW, self.dW, padH or 0, outputFrameSize
   window.checkFields(self, 0, 'padH')
end

function Temporal:__read(file)
   nn.Module.read(self, file)
   self.kW, self.dW, self.outputFrameSize = self.kH, self.dH, self.nOutputPlane
end

function Temporal:compute(input)
   local padding = self.padH or 0
   if padding > 0 then input = nn.functional.pad(input, { 0, 0, padding, padding }) end
   return plainTemporal.compute(self, input)
end

---The cross entropy at each pixel of batch x classes x height x width, for labels of batch x height
---x width.
---@class cudnn.SpatialCrossEntropyCriterion: nn.Criterion
---@field nll nn.Criterion has the weights and `sizeAverage`
local CrossEntropy, Criterion = torch.class('cudnn.SpatialCrossEntropyCriterion', 'nn.Criterion')

---@param weights? torch.Tensor one for each class
function CrossEntropy:__init(weights)
   Criterion.__init(self)
   self.slsm, self.nll = cudnn.SpatialLogSoftMax(), nn.SpatialClassNLLCriterion(weights)
end

function CrossEntropy:compute(input, target)
   return nn.SpatialClassNLLCriterion.compute(self.nll, ops.logSoftmax(input, 1), target)
end
