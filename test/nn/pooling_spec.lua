local draw = require 'test.support.draw'
local gradcheck = require 'test.support.gradcheck'
local layers = require 'test.support.layers'
local resample = require 'nn.layers.internal.resample'

local T = layers.T

local function roundTrip(pooling, class)
   return nn.Sequential():add(pooling):add(nn.Tanh()):add(nn[class](pooling))
end

local cases = {
   {
      'SpatialMaxUnpooling',
      function()
         local pooling = nn.SpatialMaxPooling(2, 2)
         return roundTrip(pooling, 'SpatialMaxUnpooling'), T(2, 1, 3, 5)
      end,
   },
   {
      'VolumetricMaxUnpooling',
      function()
         return roundTrip(nn.VolumetricMaxPooling(2, 2, 1), 'VolumetricMaxUnpooling'), T(1, 2, 2, 4)
      end,
   },
   { 'FeatureLPPooling', function() return nn.FeatureLPPooling(2, 2, 2), T(4, 3) end },
   {
      'FeatureLPPooling on a batch',
      function() return nn.FeatureLPPooling(3, 1, 3, true), layers.P(2, 4) end,
   },
}
layers.withBatches(cases, {
   { 'SpatialMaxPooling', { 3, 2, 2, 1, 1, 0 }, { 2, 3, 5 } },
   { 'SpatialDilatedMaxPooling', { 2, 2, 1, 1, 0, 0, 3, 2 }, { 1, 4, 5 } },
   { 'SpatialAveragePooling', { 3, 2, 2, 1, 1, 1 }, { 2, 3, 4 } },
   { 'SpatialAdaptiveMaxPooling', { 3, 2 }, { 2, 5, 4 } },
   { 'SpatialAdaptiveAveragePooling', { 3, 2 }, { 2, 5, 4 } },
   { 'SpatialLPPooling', { 2, 2, 2, 2 }, { 2, 2, 4 } },
   { 'SpatialFractionalMaxPooling', { 2, 2, 3, 2 }, { 2, 4, 6 } },
   { 'TemporalMaxPooling', { 3, 2 }, { 6, 2 } },
   { 'TemporalDynamicKMaxPooling', { 1, 0.5 }, { 5, 2 } },
   { 'VolumetricMaxPooling', { 2, 3, 2, 1, 2, 2, 0, 1, 0 }, { 1, 3, 2, 4 } },
   { 'VolumetricDilatedMaxPooling', { 2, 2, 2, 1, 1, 1, 0, 0, 0, 2, 3, 1 }, { 1, 3, 2, 5 } },
   { 'VolumetricAveragePooling', { 2, 3, 1 }, { 2, 2, 2, 3 } },
   { 'VolumetricFractionalMaxPooling', { 2, 2, 2, 0.5, 0.5, 0.5 }, { 1, 4, 3, 5 } },
})
layers.check('pooling layers', cases)

describe('adaptive pooling', function()
   local function range(i, count, size)
      return { math.floor((i - 1) * size / count) + 1, math.ceil(i * size / count) }
   end

   it('reduces windows that may overlap and differ in size', function()
      for _ = 1, 40 do
         local x, sizes = draw.layout(T(2, unpack(draw.sizes(2, 9)))), draw.sizes(2, 5)
         local means = resample.adaptiveAveragePool(x, sizes)
         local maxima, indices = resample.adaptiveMaxPool(x, sizes)
         for i = 1, sizes[1] do
            for j = 1, sizes[2] do
               local part = x[{ 2, range(i, sizes[1], x:size(2)), range(j, sizes[2], x:size(3)) }]
               local picked = x[2]:clone():view(-1)[indices[2][i][j]]
               assert.close(
                  { part:mean(), part:max(), part:max() },
                  { means[2][i][j], maxima[2][i][j], picked }
               )
            end
         end
      end
   end)

   it('keeps an infinity to its own windows', function()
      local means = resample.adaptiveAveragePool(torch.Tensor { 1, 3, 5, math.huge, 7 }, { 2 })
      assert.same({ 3, math.huge }, means:totable())
   end)

   it('has first and second derivatives', function()
      for _, pool in ipairs { resample.adaptiveAveragePool, resample.adaptiveMaxPool } do
         gradcheck(
            function(x) return torch.pow(pool(x, { 2, 3 }), 2) end,
            { T(3, 4) },
            { second = true }
         )
      end
   end)
end)

describe('fractional max pooling', function()
   it('places the windows of each plane by its samples, width first', function()
      local layer = nn.SpatialFractionalMaxPooling(2, 2, 3, 1):fixPoolingRegions()
      layer.randomSamples = torch.Tensor { { { 0.1, 0.3 }, { 0.3, 0.1 } } }
      local x = torch.range(1, 7):repeatTensor(2, 2, 1)
      assert.same({ { { 2, 4, 7 } }, { { 2, 5, 7 } } }, layer:forward(x):totable())
   end)

   it('takes volumes as height x width x time, and their samples time first', function()
      local layer = nn.VolumetricFractionalMaxPooling(2, 1, 3, 3, 2, 1):fixPoolingRegions()
      layer.randomSamples = torch.Tensor { { { 0.3, 0.1, 0.1 } } }
      local x = torch.range(1, 4 * 3 * 7):view(1, 4, 3, 7)
      assert.same({ { { { 65, 68, 70 }, { 79, 82, 84 } } } }, layer:forward(x):totable())
   end)

   it("keeps the meaning of saved layers: Torch7's, and those that took time first", function()
      local function reloaded(version, flag, indices)
         local layer = nn.VolumetricFractionalMaxPooling(2, 2, 2, 3, 4, 5)
         layer.newRandomPool, layer.indices = flag, indices
         local text = torch.serialize(layer, 'ascii'):gsub('V 2', version)
         local x = T(20, 9, 11, 13)
         layer = torch.deserialize(text, 'ascii')
         local first = layer:forward(x):clone()
         return { first:size(2), first:equal(layer:forward(x)) and 'fixed' or 'varying' }
      end
      assert.same({ 5, 'varying' }, reloaded('V 1', false))
      assert.same({ 5, 'fixed' }, reloaded('V 1', true, torch.LongTensor()))
      assert.same({ 3, 'varying' }, reloaded('V 1', true))
      assert.same({ 3, 'fixed' }, reloaded('V 1', false, torch.IntTensor()))
      assert.same({ 5, 'fixed' }, reloaded('V 2', true, torch.IntTensor()))
   end)

   it('draws other windows for each pass unless they are fixed', function()
      local layer, x = nn.SpatialFractionalMaxPooling(2, 2, 0.6, 0.6), T(4, 11, 13)
      assert.is_false(layer:forward(x):clone():equal(layer:forward(x)))
      assert.is_true(layer:fixPoolingRegions():forward(x):clone():equal(layer:forward(x)))
   end)

   it('refuses too many windows, a mix of size and ratio, and a backward pass alone', function()
      local layer = nn.SpatialFractionalMaxPooling(2, 2, 4, 4)
      assert.raises(function() layer:backward(T(1, 6, 6), T(1, 4, 4)) end, 'forward pass')
      assert.raises(function() layer:forward(T(1, 4, 6)) end, 'no room for 4')
      assert.raises(function() nn.SpatialFractionalMaxPooling(2, 2, 0.5, 4) end, 'ratioH')
   end)
end)

describe('max unpooling', function()
   it('puts each value where its maximum was', function()
      local pooling = nn.SpatialMaxPooling(2, 2)
      pooling:forward(torch.Tensor { { { 1, 2, 8, 3, 9 }, { 4, 3, 5, 6, 9 } } })
      local output = nn.SpatialMaxUnpooling(pooling):forward(torch.Tensor { { { 10, 20 } } })
      assert.same({ { { 0, 0, 20, 0, 0 }, { 10, 0, 0, 0, 0 } } }, output:totable())
   end)

   it('needs a pooling that has run on a matching input', function()
      local pooling = nn.SpatialMaxPooling(2, 2)
      local layer = nn.SpatialMaxUnpooling(pooling)
      assert.raises(function() layer:forward(T(1, 2, 2)) end, 'forward pass first')
      pooling:forward(T(1, 2, 6))
      assert.raises(function() layer:forward(T(1, 2, 2)) end, '1x1x3', '1x2x2')
      assert.raises(
         function() nn.SpatialMaxUnpooling(nn.SpatialAveragePooling(2, 2)) end,
         'SpatialMaxPooling'
      )
   end)
end)

describe('the other poolings', function()
   it('nn.SpatialAveragePooling steps by 1, and may leave out its padding', function()
      local layer, x = nn.SpatialAveragePooling(2, 1, nil, nil, 1), torch.Tensor { { { 2, 4 } } }
      assert.same({ { { 1, 3, 2 } } }, layer:forward(x):totable())
      assert.same({ { { 2, 3, 4 } } }, layer:setCountExcludePad():forward(x):totable())
   end)

   it('nn.SpatialMaxPooling keeps a partial window only after ceil', function()
      local layer, x = nn.SpatialMaxPooling(2, 1), torch.Tensor { { { 2, 4, 3 } } }
      assert.same({ { { 4, 3 } } }, layer:ceil():forward(x):totable())
      assert.same({ { { 4 } } }, layer:floor():forward(x):totable())
   end)

   it('nn.TemporalDynamicKMaxPooling keeps the order of the frames', function()
      local x = torch.Tensor { { 5, 1 }, { 1, 2 }, { 7, 9 }, { 6, 0 } }
      assert.same({ { 7, 2 }, { 6, 9 } }, nn.TemporalDynamicKMaxPooling(2):forward(x):totable())
   end)

   it('nn.FeatureLPPooling gives a window of zeros no gradient', function()
      local layer, x = nn.FeatureLPPooling(2, 2, 2), torch.Tensor { 3, 4, 0, 0 }
      assert.close({ 5, 0 }, layer:forward(x))
      assert.close({ 0.6, 0.8, 0, 0 }, layer:backward(x, torch.ones(2)))
   end)
end)
