require 'nn'
local draw = require 'test.support.draw'
local layers = require 'test.support.layers'

local T, V, L = layers.T, torch.DoubleTensor, torch.LongTensor

local function partial(bias)
   local layer = nn.PartialLinear(3, 5, bias)
   layer:setPartition(V { 4, 2 })
   return layer
end

layers.check('layers with parameters', {
   { 'Linear', function() return nn.Linear(3, 2), T(3) end },
   { 'Linear on a batch', function() return nn.Linear(3, 2, false), T(4, 3) end },
   { 'LinearWeightNorm', function() return nn.LinearWeightNorm(3, 2), T(3) end },
   {
      'LinearWeightNorm on a batch',
      function() return nn.LinearWeightNorm(3, 2, false), T(4, 3) end,
   },
   { 'Bilinear', function() return nn.Bilinear(3, 2, 4, false), { T(3), T(2) } end },
   { 'Bilinear on a batch', function() return nn.Bilinear(3, 2, 4), { T(5, 3), T(5, 2) } end },
   { 'PartialLinear', function() return partial(), T(2, 3) end },
   { 'PartialLinear without bias', function() return partial(false), T(2, 3) end },
   { 'Maxout', function() return nn.Maxout(3, 2, 4), T(3) end },
   { 'Maxout on a batch', function() return nn.Maxout(3, 2, 4, nn.Tanh()), T(2, 3) end },
   { 'Add', function() return nn.Add(3), T(3) end },
   { 'Add on a batch', function() return nn.Add(6), T(4, 2, 3) end },
   { 'Add of one number', function() return nn.Add(3, true), T(2, 3) end },
   { 'CAdd', function() return nn.CAdd(3, 1), T(3, 4) end },
   { 'CAdd on a batch', function() return nn.CAdd(2, 3), T(4, 2, 3) end },
   { 'Mul', function() return nn.Mul(), T(3) end },
   { 'Mul on a batch', function() return nn.Mul(), T(2, 3) end },
   { 'CMul', function() return nn.CMul(4), T(2, 2) end },
   { 'CMul on a batch', function() return nn.CMul(1, 3, 1), T(2, 3, 2) end },
   { 'Euclidean', function() return nn.Euclidean(3, 2), T(3) end },
   { 'Euclidean on a batch', function() return nn.Euclidean(3, 1), T(4, 3) end },
   { 'WeightedEuclidean', function() return nn.WeightedEuclidean(3, 2), T(3) end },
   { 'WeightedEuclidean on a batch', function() return nn.WeightedEuclidean(3, 2), T(4, 3) end },
   { 'Cosine', function() return nn.Cosine(3, 2), T(3) end },
   { 'Cosine on a batch', function() return nn.Cosine(3, 2), T(4, 3) end },
   { 'LookupTable', function() return nn.LookupTable(4, 2), L { 3, 1, 3 } end },
   {
      'LookupTable on a batch',
      function() return nn.LookupTable(4, 2), L { { 3, 1 }, { 3, 4 } } end,
   },
   {
      'LookupTable with padding, scaled by frequency',
      function() return nn.LookupTable(4, 2, 1):scaleGradByFreq(), L { 3, 1, 3, 4 } end,
      gradient = false,
   },
   { 'Kmeans', function() return nn.Kmeans(2, 3), T(5, 3) end, gradient = false, autograd = false },
})

describe('a direct update', function()
   for name, make in pairs {
      LinearWeightNorm = function() return nn.LinearWeightNorm(3, 2), T(4, 3) end,
      Bilinear = function() return nn.Bilinear(3, 2, 2), { T(4, 3), T(4, 2) } end,
      PartialLinear = function() return partial(), T(4, 3) end,
      WeightedEuclidean = function() return nn.WeightedEuclidean(3, 2), T(4, 3) end,
      Cosine = function() return nn.Cosine(3, 2), T(4, 3) end,
      CMul = function() return nn.CMul(3), T(4, 3) end,
      LookupTable = function() return nn.LookupTable(4, 2), L { 3, 1, 3 } end,
      SparseLinear = function() return nn.SparseLinear(4, 2), V { { 3, 0.5 }, { 1, 2 } } end,
      Kmeans = function() return nn.Kmeans(2, 3, 0.5), T(6, 3) end,
   } do
      it('of ' .. name .. ' equals a step along its gradient', function()
         local direct, x = make()
         local stepped, gradOutput = direct:clone(), T(direct:forward(x):nElement())
         gradOutput = gradOutput:viewAs(direct.output)
         direct:backwardUpdate(x, gradOutput, 0.3)
         stepped:forward(x)
         stepped:backward(x, gradOutput)
         stepped:updateParameters(0.3)
         assert.close((stepped:parameters()), (direct:parameters()))
      end)
   end
end)

describe('element-wise layers', function()
   it('pair their parameter with each sample, or repeat it', function()
      local add, mul = nn.Add(2), nn.CMul(2, 1)
      add.bias:copy(V { 10, 20 })
      mul.weight:copy(V { 2, 3 })
      assert.close(V { { 11, 22 }, { 13, 24 } }, add:forward(V { { 1, 2 }, { 3, 4 } }))
      assert.close(V { { 2, 4 }, { 9, 12 } }, mul:forward(V { { 1, 2 }, { 3, 4 } }))
   end)

   it('name both sizes when they do not fit', function()
      assert.error_matches(function() nn.CMul(7):forward(T(2, 5)) end, '7 Double.*2x5 Double')
   end)
end)

describe('LookupTable', function()
   it('gives the padding row no gradient, and averages over repeats if asked', function()
      local lookup, x = nn.LookupTable(3, 1, 2):scaleGradByFreq(), L { 1, 2, 1, 3 }
      lookup:forward(x)
      lookup:backward(x, V { { 2 }, { 5 }, { 4 }, { 7 } }, 2)
      assert.close(V { { 6 }, { 0 }, { 14 } }, lookup.gradWeight)
   end)

   it('limits the norm of the rows that it reads, and of no others', function()
      local lookup = nn.LookupTable(3, 2):setMaxNorm(1)
      lookup.weight:copy(V { { 3, 4 }, { 0.3, 0.4 }, { 6, 8 } })
      lookup:forward(L { 1, 2, 1 })
      assert.close(V { { 0.6, 0.8 }, { 0.3, 0.4 }, { 6, 8 } }, lookup.weight, 1e-6)
   end)

   it('learns without a gradWeight', function()
      local lookup = nn.LookupTable(2, 1):accUpdateOnly()
      lookup.weight:zero()
      lookup:forward(L { 2, 2 })
      lookup:backwardUpdate(L { 2, 2 }, V { { 1 }, { 2 } }, 0.5)
      assert.close(V { { 0 }, { -1.5 } }, lookup.weight)
      assert.is_nil(lookup.gradWeight)
   end)

   it('refuses an index outside the table', function()
      assert.error_matches(function() nn.LookupTable(3, 2):forward(L { 1, 57 }) end, '57')
   end)
end)

describe('Bilinear and the distances', function()
   it('agree with their formulas on random sizes and strides', function()
      for _ = 1, 10 do
         local n, a, b, k = unpack(draw.sizes(4, 4))
         local x, y = draw.layout(T(n, a)), draw.layout(T(n, b))
         local bilinear, plain = nn.Bilinear(a, b, k), nn.Euclidean(a, k)
         local weighted, cosine = nn.WeightedEuclidean(a, k), nn.Cosine(a, k)
         weighted.diagCov:copy(T(a, k))
         local expected = V(4, n, k)
         for i = 1, n do
            for j = 1, k do
               local offset, centre = x[i] - weighted.weight:select(2, j), cosine.weight[j]
               expected[1][i][j] = x[i]:dot(bilinear.weight[j] * y[i]) + bilinear.bias[j]
               expected[2][i][j] = x[i]:dist(plain.weight:select(2, j))
               expected[3][i][j] = offset:cmul(weighted.diagCov:select(2, j)):norm()
               expected[4][i][j] = x[i]:dot(centre) / x[i]:norm() / centre:norm()
            end
         end
         assert.close(expected[1], bilinear:forward { x, y })
         assert.close(expected[2], plain:forward(x))
         assert.close(expected[3], weighted:forward(x))
         assert.close(expected[4], cosine:forward(x), 1e-8)
      end
   end)

   it('have a gradient of zero for an input at a centre', function()
      local layer = nn.Euclidean(3, 1)
      local x = layer.weight:select(2, 1):clone()
      layer:forward(x)
      assert.close(torch.zeros(3), layer:backward(x, V { 1 }))
   end)

   it('refuse a wrong number of features, even one that would broadcast', function()
      assert.error_matches(function() nn.Euclidean(3, 2):forward(T(4, 1)) end, '3 features.*4x1')
      assert.error_matches(
         function() nn.Bilinear(3, 2, 2):forward { T(1, 3), T(4, 2) } end,
         'equally'
      )
   end)
end)

describe('LinearWeightNorm', function()
   it('converts from and to Linear, keeping the type', function()
      local linear, x = nn.Linear(3, 2):float(), T(4, 3):float()
      local normed = nn.LinearWeightNorm.fromLinear(linear)
      assert.close(linear:forward(x), normed:forward(x), 1e-6)
      assert.close(linear.output, normed:toLinear():forward(x), 1e-6)
   end)

   it('gives each row of its weight the length g', function()
      local normed = nn.LinearWeightNorm(3, 2)
      normed.g:copy(V { 2, 5 })
      normed:forward(T(3))
      assert.close(normed.g, normed.weight:norm(2, 2))
   end)
end)

describe('PartialLinear', function()
   it('computes the chosen outputs, and all of them once reset', function()
      local layer, x = partial(), T(2, 3)
      layer.bias:copy(T(5))
      local all = x * layer:parameters()[1]:t() + layer.bias:expand(2, 5)
      assert.close(all:index(2, L { 4, 2 }), layer:forward(x))
      layer:resetPartition()
      assert.close(all, layer:forward(x))
   end)
end)

describe('Kmeans', function()
   local samples = V { { 0, 0 }, { 0, 2 }, { 10, 0 }, { 12, 0 } }

   it('moves each centroid to the mean of its samples, and leaves one that has none', function()
      local means = nn.Kmeans(3, 2)
      means.weight:copy(V { { 0, 0 }, { 10, 0 }, { 50, 50 } })
      assert.close(V { 1, 1, 2, 2 }, means:forward(samples))
      assert.close(8, means.loss)
      means:backward(samples, V(4):zero())
      means:updateParameters(1)
      assert.close(V { { 0, 1 }, { 11, 0 }, { 50, 50 } }, means.weight, 1e-6)
      assert.close(V { 2, 2, 0 }, means.clusterSampleCount)
   end)

   it('starts from samples, which initKmeansPlus takes far apart', function()
      local means = nn.Kmeans(2, 2)
      means:initRandom(samples)
      assert.close(V { { 0 }, { 0 } }, torch.match(means.weight, samples):min(2))
      means:initKmeansPlus(samples)
      assert.is_true(means.weight[1]:dist(means.weight[2]) >= 10)
   end)
end)
