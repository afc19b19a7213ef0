local layers = require 'test.support.layers'

local T = layers.T

local cases = {}
layers.withBatches(cases, {
   { 'SpatialConvolution', { 2, 3, 3, 2, 2, 1, 1, 0 }, { 2, 3, 4 } },
   { 'SpatialConvolutionMM', { 2, 2, 2, 3, 1, 2, 0, 1 }, { 2, 4, 3 } },
   { 'SpatialDilatedConvolution', { 1, 2, 2, 2, 1, 1, 0, 1, 3, 2 }, { 1, 3, 5 } },
   { 'SpatialFullConvolution', { 2, 1, 3, 2, 2, 2, 1, 0, 1, 0 }, { 2, 2, 3 } },
   { 'SpatialDepthWiseConvolution', { 2, 3, 2, 2 }, { 2, 3, 3 } },
   { 'SpatialConvolutionLocal', { 2, 2, 4, 3, 3, 2, 2, 1, 1, 0 }, { 2, 3, 4 } },
   { 'SpatialConvolutionMap', { nn.tables.full(2, 3), 2, 2 }, { 2, 3, 3 } },
   { 'SpatialConvolutionMap', { nn.tables.oneToOne(2), 3, 2, 2, 1 }, { 2, 3, 5 } },
   { 'SpatialFullConvolutionMap', { nn.tables.full(3, 2), 2, 2, 2, 1 }, { 3, 2, 2 } },
   { 'SpatialFullConvolutionMap', { nn.tables.oneToOne(2), 2, 3 }, { 2, 2, 2 } },
   { 'SpatialSubSampling', { 2, 2, 3, 2, 1 }, { 2, 4, 4 } },
   { 'TemporalSubSampling', { 2, 3, 2 }, { 7, 2 } },
   { 'TemporalConvolution', { 2, 3, 3, 2 }, { 6, 2 } },
   { 'TemporalRowConvolution', { 3, 2 }, { 4, 3 } },
   { 'TemporalRowConvolution', { 2, 3, 2, true }, { 2, 5 } },
   { 'VolumetricConvolution', { 2, 1, 2, 3, 1, 1, 2, 1, 1, 1, 0 }, { 2, 2, 2, 4 } },
   { 'VolumetricDilatedConvolution', { 1, 2, 2, 2, 2, 1, 1, 1, 0, 0, 0, 2, 3, 1 }, { 1, 3, 2, 4 } },
   { 'VolumetricFullConvolution', { 1, 2, 2, 3, 1, 1, 2, 2, 0, 1, 0, 0, 1, 0 }, { 1, 2, 2, 2 } },
})
table.insert(cases, {
   'SpatialFullConvolution given a size',
   function()
      local pair = { T(1, 2, 2), T(1, 4, 3) }
      return nn.SpatialFullConvolution(1, 1, 3, 3, 2, 2, 1, 1), pair
   end,
})
layers.check('convolution layers', cases)

describe('nn.SpatialConvolution', function()
   it('runs with the fields of an old file', function()
      local layer, x = nn.SpatialConvolution(2, 3, 3, 2), T(2, 4, 5)
      local expected = layer:forward(x):clone()
      layer.padW, layer.padH, layer.weight = nil, nil, layer.weight:view(3, -1)
      assert.close(expected, layer:forward(x))
      layer.padding = 1
      assert.same({ 3, 5, 5 }, layer:forward(x):size():totable())
   end)

   it('names a setting that makes no sense', function()
      assert.raises(function() nn.SpatialConvolution(3, -4, 3, 3) end, 'nOutputPlane', '-4')
      assert.raises(function() nn.SpatialConvolution(3, 4, 3) end, 'kH', 'nil')
      assert.raises(function() nn.SpatialFullConvolution(1, 1, 3, 3, 2, 2, 0, 0, 2) end, 'adjW')
   end)

   it('prints the settings that matter, as its relatives do', function()
      for text, layer in pairs {
         ['nn.SpatialConvolution(1 -> 2, 3x4)'] = nn.SpatialConvolution(1, 2, 3, 4),
         ['nn.SpatialConvolutionMM(1 -> 2, 3x3, 1,1, 1,1)'] = nn.SpatialConvolutionMM(
            1,
            2,
            3,
            3,
            1,
            1,
            1
         ),
         ['nn.VolumetricConvolution(1 -> 2, 3x4x5, 2,1,1) without bias'] = nn.VolumetricConvolution(
            1,
            2,
            3,
            4,
            5,
            2
         )
            :noBias(),
      } do
         assert.equal(text, tostring(layer))
      end
   end)
end)

describe('a convolution with a connection table', function()
   -- The sum, over the connections, of what `convolve` makes of a plane and a kernel.
   local function byConnections(layer, x, convolve)
      local planes = {}
      for k, row in ipairs(layer.connTable:totable()) do
         planes[row[2]] = convolve(x[row[1]], layer.weight[k])
            + (planes[row[2]] or layer.bias[row[2]])
      end
      return planes
   end

   it('sums a convolution for each connection, repeated ones too', function()
      local repeated = torch.Tensor { { 1, 2 }, { 4, 1 }, { 1, 2 }, { 2, 1 }, { 3, 2 } }
      local dense, sparse = nn.tables.random(4, 3, 2), nn.tables.random(4, 3, 1)
      for _, connections in ipairs { dense, sparse, repeated } do
         local x = T(4, 4, 5)
         for class, convolve in pairs {
            SpatialConvolutionMap = torch.xcorr2,
            SpatialFullConvolutionMap = function(plane, kernel)
               return torch.conv2(plane, kernel, 'F')
            end,
         } do
            local layer = nn[class](connections, 3, 2)
            assert.close(byConnections(layer, x, convolve), { unpack(layer:forward(x):totable()) })
         end
      end
   end)

   it('refuses a bad table and too few planes', function()
      assert.raises(function() nn.SpatialConvolutionMap(3, 2, 2) end, 'matrix')
      assert.raises(
         function() nn.SpatialConvolutionMap(nn.tables.full(3, 1), 1, 1):forward(T(2, 2, 2)) end,
         '3 planes'
      )
   end)
end)

describe('nn.tables', function()
   it('lists connections by output plane', function()
      assert.same({ { 1, 1 }, { 2, 1 }, { 1, 2 }, { 2, 2 } }, nn.tables.full(2, 2):totable())
      assert.same({ { 1, 1 }, { 2, 2 } }, nn.tables.oneToOne(2):totable())
   end)

   it('uses every input before it uses one again', function()
      local inputs = nn.tables.random(6, 4, 3):select(2, 1):clone():view(2, 6):sort(2)
      assert.close(torch.range(1, 6):repeatTensor(2, 1), inputs)
      assert.raises(function() nn.tables.random(2, 4, 3) end, '3 of 2')
   end)
end)

describe('the other convolutions', function()
   it('nn.TemporalConvolution multiplies runs of frames by its weight', function()
      local layer, x = nn.TemporalConvolution(3, 2, 2, 2), T(5, 3)
      local output = layer:forward(x)
      assert.is_true(output:isContiguous())
      assert.close(layer.weight * x:sub(3, 4):view(-1) + layer.bias, output[2])
   end)

   it('nn.SpatialDepthWiseConvolution keeps the results of a plane together', function()
      local layer, x = nn.SpatialDepthWiseConvolution(2, 3, 2, 2), T(2, 3, 4)
      assert.close(torch.xcorr2(x[2], layer.weight[1][2]) + layer.bias[1][2], layer:forward(x)[4])
   end)

   it('nn.SpatialConvolutionLocal has weights for each position', function()
      local layer, x = nn.SpatialConvolutionLocal(2, 3, 4, 3, 2, 2), T(2, 3, 4)
      local expected = layer.weight[2][3][1]:dot(x[{ {}, { 2, 3 }, { 3, 4 } }])
         + layer.bias[1][2][3]
      assert.close(expected, layer:forward(x)[1][2][3])
      assert.raises(function() layer:forward(T(2, 3, 5)) end, '4 columns', '5')
   end)

   it('nn.SpatialSubSampling scales and shifts the sum of a window', function()
      local layer, x = nn.SpatialSubSampling(2, 2, 2, 2, 2), T(2, 2, 4)
      local sum = x[{ 2, {}, { 3, 4 } }]:sum()
      assert.close(sum * layer.weight[2] + layer.bias[2], layer:forward(x)[2][1][2])
      local expected = layer.output:clone()
      layer.weight = torch.cat(layer.weight, T(6)):view(2, 2, 2) -- as in some old files
      assert.close(expected, layer:forward(x), 0)
   end)
end)
