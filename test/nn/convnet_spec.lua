local layers = require 'test.support.layers'

local T = layers.T

local function convnet()
   return nn.Sequential()
      :add(nn.SpatialConvolution(2, 3, 3, 3, 1, 1, 1, 1))
      :add(nn.SpatialBatchNormalization(3))
      :add(nn.ReLU(true))
      :add(nn.SpatialMaxPooling(2, 2))
      :add(nn.View(12))
      :add(nn.Linear(12, 4))
end

layers.check('a convolutional network', {
   { 'the whole', function() return convnet(), T(3, 2, 4, 4) end },
   {
      'its criterion',
      function() return nn.CrossEntropyCriterion(), T(3, 4), torch.LongTensor { 2, 4, 1 } end,
   },
})
