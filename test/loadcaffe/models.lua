-- Writes small prototxts and caffemodels.
local ffi = require 'ffi'

local models = {}

local function varint(n)
   if n < 128 then return string.char(n) end
   return string.char(n % 128 + 128) .. varint(math.floor(n / 128))
end

-- A field of the binary format: an integer, or a string, which may be a message.
function models.field(number, value)
   if type(value) == 'number' then return varint(8 * number) .. varint(value) end
   return varint(8 * number + 2) .. varint(#value) .. value
end

local field = models.field

local function bytes(tensor)
   return ffi.string(tensor:contiguous():data(), tensor:nElement() * tensor:elementSize())
end

-- `format` is 'new', 'double' (new, with double_data), 'v1' or 'v0'.
function models.blob(tensor, format)
   local sizes, shape = tensor:size():totable(), ''
   if format == 'v0' or format == 'v1' then
      for d = 1, 4 do
         shape = shape .. field(d, sizes[#sizes - 4 + d] or 1)
      end
   else
      for _, size in ipairs(sizes) do
         shape = shape .. varint(size)
      end
      shape = field(7, field(1, shape))
   end
   if format == 'double' then return shape .. field(8, bytes(tensor:double())) end
   return shape .. field(5, bytes(tensor:float()))
end

-- A caffemodel of `{ name, tensor... }` for each layer.
function models.weights(layers, format)
   local name, blobs = format == 'v1' and 4 or 1, ({ v0 = 50, v1 = 6 })[format] or 7
   local file = ''
   for _, layer in ipairs(layers) do
      local message = field(name, layer[1])
      for i = 2, #layer do
         message = message .. field(blobs, models.blob(layer[i], format))
      end
      if format == 'v0' then message = field(1, message) end
      file = file .. field((format == 'v0' or format == 'v1') and 2 or 100, message)
   end
   return file
end

-- A layer of the new format. Its top has its name.
function models.layer(name, kind, bottoms, rest)
   local text = 'layer { name: "%s" type: "%s" %s top: "%s" %s }\n'
   return text:format(name, kind, bottoms:gsub('%S+', 'bottom: "%0"'), name, rest or '')
end

-- Random numbers that a float holds exactly.
function models.random(...) return torch.randn(...):float():double() end

-- One small network in AlexNet's manner, for inputs of 4x6x7, in each format.
models.ALEX = {
   new = [[
      name: "tiny"
      layer { name: "in" type: "Input" top: "data"
              input_param { shape { dim: 1 dim: 4 dim: 6 dim: 7 } } }
      layer { name: "conv" type: "Convolution" bottom: "data" top: "conv" param { lr_mult: 1 }
              convolution_param { num_output: 2 kernel_size: 3 pad: 1 group: 2
                                  weight_filler { type: "xavier" } } }
      layer { name: "relu" type: "ReLU" bottom: "conv" top: "conv" }
      layer { name: "norm" type: "LRN" bottom: "conv" top: "norm"
              lrn_param { local_size: 3 alpha: 0.1 } }
      layer { name: "pool" type: "Pooling" bottom: "norm" top: "pool"
              pooling_param { kernel_size: 3 stride: 2 } }
      layer { name: "fc" type: "InnerProduct" bottom: "pool" top: "fc"
              inner_product_param { num_output: 5 } }
      layer { name: "drop" type: "Dropout" bottom: "fc" top: "fc"
              dropout_param { dropout_ratio: 0.3 } }
      layer { name: "prob" type: "Softmax" bottom: "fc" top: "prob" }
   ]],
   v1 = [[
      layers { name: "data" type: DATA top: "data" top: "label" include { phase: TRAIN }
               data_param { source: "train" backend: LMDB } transform_param { mirror: true } }
      layers { name: "data" type: DATA top: "data" top: "label" include: { phase: TEST } }
      layers { name: "conv" type: CONVOLUTION bottom: "data" top: "conv" blobs_lr: 1 blobs_lr: 2
               convolution_param { num_output: 2 kernel_size: 3 pad: 1 group: 2 } }
      layers { name: "relu" type: RELU bottom: "conv" top: "conv" }
      layers { name: "norm" type: LRN bottom: "conv" top: "norm"
               lrn_param { local_size: 3 alpha: 0.1 } }
      layers { name: "pool" type: POOLING bottom: "norm" top: "pool"
               pooling_param { pool: MAX kernel_size: 3 stride: 2 } }
      layers { name: "fc" type: INNER_PRODUCT bottom: "pool" top: "fc"
               inner_product_param { num_output: 5 } }
      layers { name: "drop" type: DROPOUT bottom: "fc" top: "fc" include { phase: TRAIN }
               dropout_param { dropout_ratio: 0.3 } }
      layers { name: "top1" type: ACCURACY bottom: "fc" bottom: "label" top: "top1" }
      layers { name: "prob" type: SOFTMAX_LOSS bottom: "fc" bottom: "label"
               include { phase: TRAIN } }
   ]],
   v0 = [[
      input: "data" input_dim: 1 input_dim: 4 input_dim: 6 input_dim: 7
      layers { layer { name: "pad" type: "padding" pad: 1 } bottom: "data" top: "pad" }
      layers { layer { name: "conv" type: "conv" num_output: 2 kernelsize: 3 group: 2 }
               bottom: "pad" top: "conv" }
      layers { layer { name: "relu" type: "relu" } bottom: "conv" top: "conv" }
      layers { layer { name: "norm" type: "lrn" local_size: 3 alpha: 0.1 }
               bottom: "conv" top: "norm" }
      layers { layer { name: "pool" type: "pool" pool: MAX kernelsize: 3 stride: 2 }
               bottom: "norm" top: "pool" }
      layers { layer { name: "fc" type: "innerproduct" num_output: 5 } bottom: "pool" top: "fc" }
      layers { layer { name: "drop" type: "dropout" dropout_ratio: 0.3 } bottom: "fc" top: "fc" }
      layers { layer { name: "prob" type: "softmax" } bottom: "fc" top: "prob" }
   ]],
}

function models.alexWeights()
   local random = models.random
   return { { 'conv', random(2, 2, 3, 3), random(2) }, { 'fc', random(5, 18), random(5) } }
end

-- A caffemodel that describes itself: an inner product and a ReLU, with `extra` in its settings.
function models.described(weight, extra)
   local settings = field(1, weight:size(1)) .. field(2, 0) .. (extra or '')
   local fc = field(1, 'fc') .. field(2, 'InnerProduct') .. field(3, 'x') .. field(4, 'y')
   local relu = field(1, 'relu') .. field(2, 'ReLU') .. field(3, 'y') .. field(4, 'y')
   return field(100, fc .. field(7, models.blob(weight)) .. field(117, settings))
      .. field(100, relu)
end

return models
