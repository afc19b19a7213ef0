---Loads the layers of cudnn and cunn, in models that were saved on a GPU, as layers of nn. Most
---have the same fields; the others are adjusted as they are read.
local TH = require 'torch.internal.TH'
local aliases = require 'torch.io.aliases'
local ops = require 'nn.internal.ops'
local tree = require 'torch.internal.tree'

for name in
   ([[
   Tanh Sigmoid SoftMax LogSoftMax SpatialSoftMax SpatialLogSoftMax SpatialCrossMapLRN
   BatchNormalization SpatialBatchNormalization VolumetricBatchNormalization
   SpatialConvolution SpatialDilatedConvolution SpatialFullConvolution SpatialMaxPooling
   VolumetricConvolution VolumetricDilatedConvolution VolumetricFullConvolution VolumetricMaxPooling
]]):gmatch('%w+')
do
   aliases['cudnn.' .. name] = 'nn.' .. name
end

---Loads `name` as `class`, and then calls `adjust` on the object.
---@param adjust fun(object: table)
local function adjusted(name, class, adjust)
   local function read(object, file)
      nn.Module.read(object, file)
      adjust(object)
   end
   aliases[name] = { class = class, read = read }
end

---Makes an object into another in place, as the file may already have referred to it.
local function become(object, other)
   for key in pairs(object) do
      object[key] = nil
   end
   for key, value in pairs(other) do
      object[key] = value
   end
   torch.setmetatable(object, torch.type(other))
end

adjusted('cudnn.ReLU', 'nn.ReLU', function(layer)
   layer.threshold, layer.val = 0, 0
end)

adjusted('cudnn.ClippedReLU', 'nn.HardTanh', function(layer)
   layer.min_val, layer.max_val = 0, layer.ceiling
end)

for _, name in ipairs { 'SpatialAveragePooling', 'VolumetricAveragePooling' } do
   adjusted('cudnn.' .. name, 'nn.' .. name, function(layer)
      layer.divide, layer.ceil_mode = true, layer.ceil_mode or false
      layer.padW, layer.padH = layer.padW or 0, layer.padH or 0
      if layer.count_include_pad == nil then
         layer.count_include_pad = layer.mode ~= 'CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING'
      end
   end)
end

-- cudnn runs it as a spatial convolution with time as the height, and can pad it.
adjusted('cudnn.TemporalConvolution', 'nn.TemporalConvolution', function(layer)
   local padding = layer.padH or 0
   layer.kW, layer.dW, layer.outputFrameSize = layer.kH, layer.dH, layer.nOutputPlane
   layer.kH, layer.dH, layer.padW, layer.padH = nil, nil, nil, nil
   if padding == 0 then return end
   local padded, convolution = nn.Sequential(), {}
   padded:add(nn.Padding(1, -padding, 2)):add(nn.Padding(1, padding, 2)):type(layer.weight:type())
   become(convolution, layer)
   become(layer, padded:add(convolution))
end)

---nn's softmaxes stop at images, so these two classes exist only for files and for `cudnn`.
---@function nn.VolumetricSoftMax() What `cudnn.VolumetricSoftMax` loads as without `cudnn`.
---@function nn.VolumetricLogSoftMax() What `cudnn.VolumetricLogSoftMax` loads as without `cudnn`.
---@function nn.VolumetricSoftMax:compute(input) The softmax across the planes, at each voxel.
---@function nn.VolumetricLogSoftMax:compute(input) Its logarithm.
for name, op in pairs { VolumetricSoftMax = 'softmax', VolumetricLogSoftMax = 'logSoftmax' } do
   local class = torch.class('nn.' .. name, 'nn.Module', {})
   function class:compute(input)
      if input:dim() ~= 4 and input:dim() ~= 5 then
         TH.raise('nn.%s: expected 4 or 5 dimensions, got %s', name, tree.describe(input))
      end
      return self:keepForBackward('output', ops[op](input, input:dim() - 4))
   end
   aliases['cudnn.' .. name] = 'nn.' .. name
end

adjusted('cudnn.SpatialCrossEntropyCriterion', 'nn.ModuleCriterion', function(criterion)
   -- Older files have a ClassNLLCriterion here, with the same fields.
   torch.setmetatable(criterion.nll, 'nn.SpatialClassNLLCriterion')
   criterion.criterion, criterion.inputModule = criterion.nll, criterion.slsm
   criterion.input, criterion.target = nil, nil
end)

-- The replicas of a DataParallelTable are all alike, so the first does for the whole.
aliases['nn.DataParallelTable'] = {
   class = 'nn.Sequential',
   read = function(parallel, file, version)
      if version >= 2 then file:readObject() end -- the list of GPUs
      nn.Module.read(parallel, file)
      local sequence = nn.Sequential():type(parallel._type or 'torch.FloatTensor')
      if parallel.modules and parallel.modules[1] then sequence:add(parallel.modules[1]) end
      sequence.train = parallel.train
      become(parallel, sequence)
   end,
}

-- Its schedulers are read only to be dropped.
aliases['nn.DataParallelTable.Basic'] = 'nn.Module'
aliases['nn.DataParallelTable.Threads'] = 'nn.Module'
