---The functions of THNN that have an adapter, by layer and pass.
---
---A signature lists a function's arguments under the names of the layer's fields. `?` marks a
---tensor that may be null, `>` one that gets a result, and `_` is a buffer that goes unused.

---@class nn.legacy.Layer
---@field passes table<string, string> the signature of each
---@field class? string whose `compute` does the work, if not the class of the same name
---@field prepare? fun(layer: table) sets the fields that the arguments only imply
---@field finish? fun(layer: table) sets the results that the layer has in another form

---@type table<string, nn.legacy.Layer>
local layers = {}

local FORWARD, BACKWARD = 'input >output ', 'input gradOutput >gradInput '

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
---the input is, so the output stands in for both.
for _, name in ipairs { 'Tanh', 'Sigmoid', 'SoftMax', 'LogSoftMax' } do
   layers[name] = {
      passes = { updateOutput = FORWARD, updateGradInput = '_ gradOutput >gradInput output' },
      prepare = function(layer)
         if layer.input then return end
         layer.output = layer.output:contiguous()
         layer.input = layer.output
      end,
   }
end

local WINDOW = 'kW kH dW dH padW padH '

layers.SpatialAveragePooling = plain(WINDOW .. 'ceil_mode count_include_pad')
function layers.SpatialAveragePooling.prepare(layer) layer.divide = true end

layers.SpatialMaxPooling =
   plain('>indices ' .. WINDOW .. 'ceil_mode', 'indices ' .. WINDOW .. 'ceil_mode')
function layers.SpatialMaxPooling.prepare(layer) layer.indices = layer.indices:int() end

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

---@param settings string the arguments that follow the window's
---@param buffers string those of updateGradInput
---@param outputDim integer the dimension of the weight that counts the output's planes
---@return nn.legacy.Layer
local function convolution(settings, buffers, outputDim)
   local window = WINDOW .. settings
   return {
      passes = {
         updateOutput = FORWARD .. 'weight bias? _ _ ' .. window,
         updateGradInput = BACKWARD .. 'weight ' .. buffers .. ' ' .. window,
         accGradParameters = 'input gradOutput gradWeight gradBias? _ _ ' .. window .. ' scale',
      },
      prepare = function(layer)
         -- The gradients of the parameters depend on their sizes, but not on their values.
         layer.weight, layer.bias = layer.weight or layer.gradWeight, layer.bias or layer.gradBias
         layer.nOutputPlane = layer.weight:size(outputDim)
         layer.nInputPlane = layer.weight:nElement() / (layer.nOutputPlane * layer.kW * layer.kH)
      end,
   }
end

layers.SpatialConvolutionMM = convolution('', '_ _', 1)
layers.SpatialConvolutionMM.class = 'SpatialConvolution'
layers.SpatialDilatedConvolution = convolution('dilationW dilationH', '_', 1)
layers.SpatialFullConvolution = convolution('adjW adjH', '_', 2)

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

return layers
