---The functions of THNN that have an adapter, by layer and pass.
---
---A signature lists a function's arguments under the names of the layer's fields. `?` marks one
---that may be missing, `>` a tensor that gets a result, and `_` is a buffer that goes unused.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local ops = require 'nn.internal.ops'
local passes = require 'nn.protocol.passes'

---@class nn.legacy.Layer
---@field passes table<string, string> the signature of each
---@field class? string whose `compute` does the work, if not the class of the same name
---@field metatable? table that class
---@field run? fun(layer: table, pass: string) does the work, if a module's derived pass does not
---@field prepare? fun(layer: table) sets the fields that the arguments only imply
---@field finish? fun(layer: table) sets the results that the layer has in another form

---@type table<string, nn.legacy.Layer>
local layers = {}

local FORWARD, BACKWARD = 'input >output ', 'input gradOutput >gradInput '

---The size of the last dimension for 1, of the one before for 2, and so on.
local function sizeFromEnd(x, place) return x:size(x:dim() + 1 - place) end

-- Layers without parameters

---@param forward string the arguments that follow the usual ones
---@param backward? string the same by default
---@return nn.legacy.Layer
local function plain(forward, backward)
   return {
      passes = {
         updateOutput = FORWARD .. forward,
         updateGradInput = BACKWARD .. (backward or forward),
      },
   }
end

layers.Abs, layers.Square = plain '', plain ''
layers.Sqrt = plain('eps', 'output')
layers.Threshold = plain 'threshold val inplace'
layers.HardTanh = plain 'min_val max_val inplace'
layers.LeakyReLU = plain 'negval inplace'
layers.ELU = plain('alpha inplace', 'output alpha inplace')
layers.HardShrink, layers.SoftShrink = plain 'lambda', plain 'lambda'
layers.SoftPlus = plain('beta threshold', '_ beta threshold')
layers.LogSigmoid = plain '_'

---The gradients of these depend on the output alone. The layer uses that only if it is laid out as
---the input is, so the output stands in for both. A lowered softmax reads its input, which
---must give that output.
for _, name in ipairs { 'Tanh', 'Sigmoid', 'SoftMax', 'LogSoftMax' } do
   layers[name] = {
      passes = { updateOutput = FORWARD, updateGradInput = '_ gradOutput >gradInput output' },
      prepare = function(layer)
         if layer.input then return end
         layer.output = layer.output:contiguous()
         layer.input = name == 'SoftMax' and torch.log(layer.output) or layer.output
      end,
   }
end

layers.RReLU = plain('>noise lower upper train inplace', 'noise lower upper train inplace')
layers.GatedLinear = plain 'dim'
layers.GatedLinear.class = 'GatedLinearUnit'

layers.SpatialReflectionPadding = plain 'pad_l pad_r pad_t pad_b'
layers.SpatialReplicationPadding = plain 'pad_l pad_r pad_t pad_b'
layers.VolumetricReplicationPadding = plain 'pleft pright ptop pbottom pfront pback'

-- Upsampling

layers.SpatialUpSamplingNearest = plain 'scale_factor'
layers.VolumetricUpSamplingNearest = plain 'scale_factor'
layers.VolumetricUpSamplingNearest.class = 'UpSampling'

function layers.VolumetricUpSamplingNearest.prepare(layer) layer.mode = 'nearest' end

---The backward pass is given only the sizes of the input, whose values do not matter to it.
---@param class string
---@param inputSizes string
---@param outputSizes string
---@return nn.legacy.Layer
local function interpolation(class, inputSizes, outputSizes)
   inputSizes = 'samples planes ' .. inputSizes
   return {
      class = class,
      passes = {
         updateOutput = FORWARD .. outputSizes,
         updateGradInput = ('gradOutput >gradInput %s %s'):format(inputSizes, outputSizes),
      },
      prepare = function(layer)
         layer.mode = 'linear'
         if layer.input then return end
         local sizes = {}
         for field in inputSizes:gmatch('%a+') do
            table.insert(sizes, layer[field])
         end
         layer.input = layer.gradOutput.new(unpack(sizes)):zero()
      end,
   }
end

layers.SpatialUpSamplingBilinear =
   interpolation('SpatialUpSamplingBilinear', 'iheight iwidth', 'oheight owidth')
layers.VolumetricUpSamplingTrilinear =
   interpolation('UpSampling', 'idepth iheight iwidth', 'odepth oheight owidth')

-- Pooling

local WINDOW = 'kW kH dW dH padW padH '
local STEPS_3D = 'dT dW dH padT padW padH '
local WINDOW_3D = 'kT kW kH ' .. STEPS_3D
local DILATION, DILATION_3D = 'dilationW dilationH ', 'dilationT dilationW dilationH '

layers.SpatialAveragePooling = plain(WINDOW .. 'ceil_mode count_include_pad')
function layers.SpatialAveragePooling.prepare(layer) layer.divide = true end
layers.VolumetricAveragePooling = plain(WINDOW_3D .. 'ceil_mode count_include_pad')

layers.SpatialAdaptiveAveragePooling = plain('W H', '')
function layers.SpatialAdaptiveAveragePooling.prepare(layer)
   if layer.W then return end
   layer.H, layer.W = sizeFromEnd(layer.gradOutput, 2), sizeFromEnd(layer.gradOutput, 1)
end

layers.FeatureLPPooling = plain 'power width stride batch_mode'
layers.FeatureLPPooling.passes.updateGradInput =
   'gradOutput input _ >gradInput power width stride batch_mode'

---The layers keep their indices as ints, and Torch7's as longs.
local function takeIndices(layer) layer.indices = ops.cast(layer.indices, TH.C.TH_INT) end

for name, settings in pairs {
   TemporalMaxPooling = 'kW dW',
   SpatialMaxPooling = WINDOW .. 'ceil_mode',
   SpatialDilatedMaxPooling = WINDOW .. DILATION .. 'ceil_mode',
   VolumetricMaxPooling = WINDOW_3D .. 'ceil_mode',
   VolumetricDilatedMaxPooling = WINDOW_3D .. DILATION_3D .. 'ceil_mode',
} do
   layers[name] = plain('>indices ' .. settings, 'indices ' .. settings)
   layers[name].prepare = takeIndices
end

---A max pooling of `dims` dimensions whose backward pass is not told the windows. To that, the
---layer only picks the elements that `indices` names.
---@return nn.legacy.Layer
local function picking(dims, forward, backward)
   local function pick(layer, input)
      local planes = input:size():totable()
      planes[#planes - dims + 1] = -1
      local shape = arguments.shape('planes', unpack(planes, 1, #planes - dims + 1))
      local places = ops.reshape(ops.cast(layer.indices, TH.C.TH_LONG), shape)
      return ops.gather(ops.reshape(input, shape), #planes - dims, places)
   end
   local entry = plain(forward, backward)
   function entry.prepare(layer) layer.compute = layer.gradOutput and pick end
   return entry
end

layers.SpatialAdaptiveMaxPooling = picking(2, '>indices W H', 'indices')
for name, fractional in pairs {
   SpatialFractionalMaxPooling = { 2, 'outW outH poolSizeW poolSizeH ' },
   VolumetricFractionalMaxPooling = { 3, 'outT outW outH poolSizeT poolSizeW poolSizeH ' },
} do
   local dims, sizes = unpack(fractional)
   layers[name] = picking(dims, sizes .. '>indices randomSamples', sizes .. 'indices')
end

layers.SpatialMaxUnpooling = plain 'indices iwidth iheight'
layers.VolumetricMaxUnpooling = plain 'indices itime iwidth iheight'

---The arguments are the fields that an unpooling reads from its pooling.
local function beOwnPooling(layer)
   takeIndices(layer)
   layer.pooling = layer
end

layers.SpatialMaxUnpooling.prepare, layers.VolumetricMaxUnpooling.prepare =
   beOwnPooling, beOwnPooling

-- Layers with parameters

layers.Linear = {
   passes = {
      updateOutput = FORWARD .. 'weight bias? _',
      updateGradInput = BACKWARD .. 'weight',
      accGradParameters = 'input gradOutput _ weight bias? gradWeight gradBias? _ scale',
   },
}

layers.PReLU = plain 'weight nOutputPlane'
layers.PReLU.passes.accGradParameters =
   'input gradOutput _ weight gradWeight _ _ nOutputPlane scale'

-- These two are methods of the layer, taken before a program can replace them.
local LookupTable = torch.getmetatable('nn.LookupTable') --[[@as nn.LookupTable]]
local renorm, accumulateRows = LookupTable.renorm, LookupTable.accGradParameters

layers.LookupTable = {
   passes = {
      renorm = 'input weight maxNorm normType',
      accGradParameters = 'input gradOutput gradWeight _ _ _ '
         .. 'shouldScaleGradByFreq paddingValue scale',
   },
   run = function(layer, pass)
      if pass == 'renorm' then return renorm(layer, layer.input) end
      layer.weight = layer.gradWeight
      accumulateRows(layer, layer.input, layer.gradOutput, layer.scale)
   end,
}

---A layer with a weight and a bias, whose passes take buffers and then the same settings.
---@param settings string
---@param buffers integer[] how many each of the three passes takes
---@param measure fun(layer: table) sets the fields that follow from the sizes of the tensors
---@param class? string
---@return nn.legacy.Layer
local function weighted(settings, buffers, measure, class)
   local function rest(pass) return ('_ '):rep(buffers[pass]) .. settings end
   return {
      class = class,
      passes = {
         updateOutput = FORWARD .. 'weight bias? ' .. rest(1),
         updateGradInput = BACKWARD .. 'weight ' .. rest(2),
         accGradParameters = 'input gradOutput gradWeight gradBias? ' .. rest(3) .. ' scale',
      },
      prepare = function(layer)
         -- The gradients of the parameters depend on their sizes, but not on their values.
         layer.weight, layer.bias = layer.weight or layer.gradWeight, layer.bias or layer.gradBias
         measure(layer)
      end,
   }
end

local function countOutputs(layer) layer.nOutputPlane = layer.weight:size(1) end

local function countPlanes(layer)
   layer.nInputPlane, layer.nOutputPlane = sizeFromEnd(layer.input, 3), layer.weight:size(1)
end

local function measureKernel(layer)
   local weight = layer.weight
   layer.kT, layer.kH, layer.kW =
      sizeFromEnd(weight, 3), sizeFromEnd(weight, 2), sizeFromEnd(weight, 1)
end

local function measureLocal(layer)
   layer.nInputPlane = sizeFromEnd(layer.input, 3)
   local kernels = layer.oH * layer.oW * layer.nInputPlane
   layer.nOutputPlane = layer.weight:nElement() / (kernels * layer.kH * layer.kW)
end

local function measureFrames(layer)
   layer.inputFrameSize, layer.outputFrameSize = sizeFromEnd(layer.input, 1), layer.weight:size(1)
end

local function measureRows(layer)
   if layer.padW ~= 0 then TH.raise('THNN.TemporalRowConvolution: padW must be 0') end
   layer.inputFrameSize = layer.weight:size(1)
end

---The gradient of the input is asked for without the bias, whose values do not matter to it.
local function measureSubsampling(layer)
   layer.bias = layer.bias or layer.weight
   layer.nInputPlane = layer.bias:size(1)
end

local ADJUSTMENT, ADJUSTMENT_3D = 'adjW adjH', 'adjT adjW adjH'

-- stylua: ignore
for name, row in pairs {
   SpatialConvolutionMM = { WINDOW, { 2, 2, 2 }, countOutputs, 'SpatialConvolution' },
   SpatialDilatedConvolution = { WINDOW .. DILATION, { 2, 1, 2 }, countOutputs },
   SpatialDepthWiseConvolution = { WINDOW, { 2, 2, 2 }, countPlanes },
   SpatialConvolutionLocal = { WINDOW .. 'iW iH oW oH', { 2, 2, 2 }, measureLocal },
   SpatialFullConvolution = { WINDOW .. ADJUSTMENT, { 2, 1, 2 }, measureKernel },
   SpatialFullDilatedConvolution =
      { WINDOW .. DILATION .. ADJUSTMENT, { 2, 1, 2 }, measureKernel, 'SpatialFullConvolution' },
   SpatialSubSampling = { 'kW kH dW dH', { 0, 0, 0 }, measureSubsampling },
   VolumetricConvolution = { STEPS_3D, { 2, 1, 2 }, measureKernel },
   VolumetricConvolutionMM = { WINDOW_3D, { 1, 2, 1 }, countOutputs, 'VolumetricConvolution' },
   VolumetricDilatedConvolution = { WINDOW_3D .. DILATION_3D, { 2, 1, 2 }, countOutputs },
   VolumetricFullConvolution = { STEPS_3D .. ADJUSTMENT_3D, { 2, 2, 2 }, measureKernel },
   VolumetricFullDilatedConvolution = {
      STEPS_3D .. DILATION_3D .. ADJUSTMENT_3D, { 2, 2, 2 }, measureKernel,
      'VolumetricFullConvolution',
   },
   TemporalConvolution = { 'kW dW', { 0, 0, 0 }, measureFrames },
   TemporalRowConvolution = { 'kW dW padW featFirst', { 2, 2, 2 }, measureRows },
   TemporalSubSampling = { 'kW dW', { 0, 0, 0 }, measureSubsampling },
} do
   layers[name] = weighted(unpack(row --[[@as any[] ]]))
end

for _, name in ipairs { 'SpatialConvolutionMap', 'SpatialFullConvolutionMap' } do
   local settings = 'connTable nInputPlane nOutputPlane dW dH'
   layers[name] = weighted(settings, { 0, 0, 0 }, measureKernel)
   layers[name].passes.updateGradInput = BACKWARD .. 'weight bias ' .. settings
end

layers.BatchNormalization = {
   passes = {
      updateOutput = FORWARD
         .. 'weight? bias? running_mean running_var >save_mean >save_std train momentum eps',
      backward = 'input gradOutput >gradInput? gradWeight? gradBias? weight? '
         .. 'running_mean running_var _ _ train scale eps',
   },
   prepare = function(layer)
      layer.nDim, layer.momentum = layer.input:dim(), layer.momentum or 0
      layer.weight = layer.weight or layer.gradWeight and layer.gradWeight:clone():fill(1)
      layer.bias = layer.bias or layer.gradBias
   end,
   finish = function(layer)
      if layer.save_var then layer.save_std = (layer.save_var + layer.eps):rsqrt() end
   end,
}

-- Criterions

local function runCriterion(criterion, pass)
   local input, target = criterion.input, criterion.target
   if pass == 'updateGradInput' then return passes.lossGradient(criterion, input, target) end
   criterion.output = input.new { passes.loss(criterion, input, target) }
end

for name, settings in pairs {
   AbsCriterion = 'sizeAverage',
   BCECriterion = 'sizeAverage weights?',
   ClassNLLCriterion = 'sizeAverage weights? >total_weight ignoreIndex?',
   DistKLDivCriterion = 'sizeAverage',
   MarginCriterion = 'sizeAverage margin',
   MSECriterion = 'sizeAverage',
   MultiLabelMarginCriterion = '_ sizeAverage',
   MultiMarginCriterion = 'sizeAverage p weights? margin',
   SmoothL1Criterion = 'sizeAverage',
   SoftMarginCriterion = 'sizeAverage',
   SpatialClassNLLCriterion = 'sizeAverage weights? >total_weight',
} do
   layers[name] = {
      passes = {
         updateOutput = 'input target >output ' .. settings,
         updateGradInput = 'input target >gradInput ' .. settings,
      },
      run = runCriterion,
   }
end

layers.L1Cost = {
   passes = { updateOutput = FORWARD, updateGradInput = 'input _ >gradInput' },
   run = runCriterion,
}

---The total weight is the summed loss of log-probabilities that are all -1.
local function weighLabels(criterion)
   if not criterion.output then return end
   local input = criterion.input
   criterion.sizeAverage = false
   local total = passes.loss(criterion, input.new { -1 }:expand(input:size()), criterion.target)
   criterion.total_weight = input.new { total }
end

layers.ClassNLLCriterion.finish, layers.SpatialClassNLLCriterion.finish = weighLabels, weighLabels

-- The classes are found now, as a program's own copy of a layer may later take its name.
for name, layer in pairs(layers) do
   layer.metatable = torch.getmetatable('nn.' .. (layer.class or name))
end

return layers
