-- Caffe's two files. Each is damaged while the other stays sound.
local draw = require 'test.support.draw'
local loadcaffe = require 'loadcaffe'
local models = require 'test.loadcaffe.models'
local writefile = require('pl.utils').writefile

local layer, random = models.layer, models.random

local BRANCHES = table.concat {
   'input: "x" input_shape { dim: 1 dim: 2 dim: 5 dim: 5 } state { level: 1 stage: "s" }',
   layer('up', 'Deconvolution', 'x', 'convolution_param { num_output: 2 kernel_size: 1 }'),
   layer('bn', 'BatchNorm', 'up', 'include { min_level: 1 stage: "s" }'),
   layer('scale', 'Scale', 'bn', 'scale_param { bias_term: true axis: 1 }'),
   layer('sum', 'Eltwise', 'x scale', 'eltwise_param { coeff: 1 coeff: 2 operation: SUM }'),
   layer('prelu', 'PReLU', 'sum'),
   layer('lrn', 'LRN', 'sum', 'lrn_param { norm_region: WITHIN_CHANNEL }'),
   layer('both', 'Concat', 'prelu lrn', 'concat_param { axis: 1 }'),
   layer('mean', 'Pooling', 'both', 'pooling_param { pool: AVE global_pooling: true }'),
   layer('flat', 'Flatten', 'mean', 'flatten_param { end_axis: 3 }'),
   layer('power', 'Power', 'flat', 'power_param { power: 2 }'),
   layer('tanh', 'TanH', 'flat'),
}

local function allWeights()
   local weights = models.alexWeights()
   table.insert(weights, { 'up', random(2, 2, 1, 1), random(2) })
   table.insert(weights, { 'bn', random(2), torch.ones(2), torch.ones(1) })
   table.insert(weights, { 'scale', random(2), random(2) })
   table.insert(weights, { 'prelu', random(2) })
   return weights
end

---@type table<string, test.fuzz.Format>
local formats = {}

formats.prototxt = {
   seeds = function(folder)
      assert(writefile(folder .. '/weights', models.weights(allWeights()), true))
      return { models.ALEX.new, models.ALEX.v1, models.ALEX.v0, BRANCHES }
   end,
   read = function(_, folder)
      return #loadcaffe.load(folder .. '/input', folder .. '/weights').modules .. ' modules'
   end,
}

formats.caffemodel = {
   seeds = function(folder)
      assert(writefile(folder .. '/alex', models.ALEX.v1))
      assert(writefile(folder .. '/branches', BRANCHES))
      local seeds = {}
      for i, format in ipairs { 'new', 'double', 'v1', 'v0' } do
         seeds[i] = models.weights(allWeights(), format)
      end
      table.insert(seeds, models.described(random(2, 3)))
      return seeds
   end,
   read = function(input, folder)
      local describesItself = input:find('InnerProduct', 1, true)
      local prototxt = not describesItself and folder .. draw.oneOf { '/alex', '/branches' } or nil
      loadcaffe.load(prototxt, folder .. '/input')
   end,
}

return formats
