require 'nn'
local draw = require 'test.support.draw'
local layers = require 'test.support.layers'

local T, P, V = layers.T, layers.P, torch.DoubleTensor
local Subtractive, Divisive = nn.SpatialSubtractiveNormalization, nn.SpatialDivisiveNormalization
local Contrastive = nn.SpatialContrastiveNormalization

local function evaluating(module)
   module:evaluate()
   return module
end

layers.check('normalisation layers', {
   { 'BatchNormalization', function() return nn.BatchNormalization(3), T(4, 3) end },
   {
      'BatchNormalization of one sample',
      function() return evaluating(nn.BatchNormalization(3)), T(3) end,
   },
   {
      'SpatialBatchNormalization',
      function() return nn.SpatialBatchNormalization(2, nil, nil, false), T(2, 2, 2, 3) end,
   },
   {
      'VolumetricBatchNormalization',
      function() return nn.VolumetricBatchNormalization(2), T(2, 2, 2, 1, 2) end,
   },
   { 'LayerNormalization', function() return nn.LayerNormalization(4), T(4) end },
   { 'LayerNormalization on a batch', function() return nn.LayerNormalization(4, 1), T(3, 4) end },
   { 'Normalize', function() return nn.Normalize(2), T(4) end },
   { 'Normalize on a batch', function() return nn.Normalize(1.5, 0.1), T(3, 4) end },
   { 'Normalize by the largest', function() return nn.Normalize(math.huge), T(3, 4) end },
   { 'SpatialCrossMapLRN', function() return nn.SpatialCrossMapLRN(3, 0.8), T(4, 2, 2) end },
   {
      'SpatialCrossMapLRN on a batch',
      function() return nn.SpatialCrossMapLRN(4, 0.8, 0.6, 2), T(2, 3, 2, 1) end,
   },
   { 'subtractive', function() return Subtractive(2, P(3, 5)), T(2, 3, 4) end },
   { 'subtractive on a batch', function() return Subtractive(2, P(3)), T(2, 2, 3, 3) end },
   { 'divisive', function() return Divisive(2, P(3)), T(2, 3, 4) end },
   { 'divisive on a batch', function() return Divisive(2, P(3, 3)), T(2, 2, 3, 3) end },
   { 'contrastive', function() return Contrastive(2, P(3, 3)), T(2, 3, 4) end },
   { 'contrastive on a batch', function() return Contrastive(), T(2, 1, 3, 3) end },
})

describe('BatchNormalization', function()
   local function reloaded(module) return torch.deserialize(torch.serialize(module)) end

   it('keeps the statistics of the batch, and running averages of them', function()
      local norm = nn.BatchNormalization(1, 0, 0.5, false)
      assert.close(V { { -1 }, { 1 } }, norm:forward(V { { 1 }, { 5 } }))
      assert.close({ V { 3 }, V { 0.5 } }, { norm.save_mean, norm.save_std })
      assert.close({ V { 1.5 }, V { 4.5 } }, { norm.running_mean, norm.running_var })
   end)

   it('moves those averages alike under autograd, whatever holds them', function()
      local x, matrix = V { { 1, 2 }, { 5, 2 } }, V { { 0, 7 }, { 0, 7 } }
      for _, mean in ipairs { V { 0, 0 }, matrix:select(2, 1) } do
         local norm = nn.BatchNormalization(2, 1, 0.5):requireGrad()
         norm.running_mean = mean
         for _ = 1, 2 do
            norm:forward(x)
         end
         assert.close({ V { 2.25, 1.5 }, V { 6.25, 0.25 } }, { mean, norm.running_var })
         assert.close(V { 5 ^ -0.5, 1 }, norm.save_std)
      end
      assert.close(V { 7, 7 }, matrix:select(2, 2))
   end)

   it('goes backward from the statistics in a file of Torch7, which has no save_var', function()
      local norm, x, gradOutput = nn.BatchNormalization(3), T(4, 3), T(4, 3)
      norm:forward(x)
      local saved = norm:clone()
      saved.save_var = nil
      assert.close(norm:backward(x, gradOutput), reloaded(saved):backward(x, gradOutput))
   end)

   it('converts the running_std of an old file, once even if two layers share it', function()
      local pair = { nn.BatchNormalization(1, 1), nn.BatchNormalization(1, 1) }
      local shared = V { 0.5 }
      for _, norm in ipairs(pair) do
         norm.running_std, norm.running_var = shared, nil
      end
      pair = reloaded(pair)
      assert.close({ V { 3 }, V { 3 } }, { pair[1].running_var, pair[2].running_var })
   end)
end)

describe('Normalize', function()
   it('gives each row a norm of 1', function()
      for _, p in ipairs { 0.5, 1, 2, 3, math.huge } do
         local x = draw.layout(P(3, 4))
         assert.close(torch.ones(3, 1), nn.Normalize(p):forward(x):norm(p, 2), 1e-7)
      end
   end)

   it('has a finite gradient where an element is 0', function()
      local norm, x = nn.Normalize(0.5), V { 0, 4 }
      norm:forward(x)
      assert.close(V { 0.25, 0 }, norm:backward(x, V { 1, 1 }), 1e-8)
   end)

   it('refuses a p that is not positive', function()
      assert.error_matches(function() nn.Normalize(-3) end, 'positive number, not %-3')
   end)
end)

describe('LayerNormalization', function()
   it('treats a row of a batch as it does that row alone', function()
      local norm, x = nn.LayerNormalization(5), T(3, 5)
      assert.close(norm:forward(x)[2]:clone(), norm:forward(x[2]))
   end)

   it('gives each row a variance of 1 around the bias', function()
      local y = nn.LayerNormalization(5, 2):forward(T(3, 5))
      assert.close({ V(3, 1):fill(2), V(3, 1):fill(1) }, { y:mean(2), y:var(2, true) }, 1e-7)
   end)
end)

describe('SpatialCrossMapLRN', function()
   it('agrees with its formula on random sizes and strides', function()
      for size = 1, 7 do
         local x = draw.layout(draw.tensor(draw.sizes(3, 5)))
         local expected = x:clone()
         for c = 1, x:size(1) do
            local first = math.max(1, c - math.floor((size - 1) / 2))
            local last = math.min(x:size(1), c + math.floor(size / 2))
            local squares = torch.pow(x:sub(first, last), 2):sum(1)
            expected[c]:cdiv((squares * (0.9 / size) + 2):pow(0.6))
         end
         assert.close(expected, nn.SpatialCrossMapLRN(size, 0.9, 0.6, 2):forward(x))
      end
   end)
end)

describe('contrast normalisation', function()
   it('gives what the modules that it saves for Torch7 give', function()
      for _, kernel in ipairs { P(3), P(3, 5) } do
         local x, ones = draw.layout(T(2, 4, 5)), torch.ones(2, 4, 5)
         local sub, div = Subtractive(2, kernel), Divisive(2, kernel)
         local means = sub.meanestimator:forward(x):clone():cdiv(sub.meanestimator:forward(ones))
         assert.close(x - means, sub:forward(x))
         local spreads = torch.cdiv(div.stdestimator:forward(x), div.meanestimator:forward(ones))
         assert.close(torch.cdiv(x, spreads), div:forward(x))
      end
   end)

   it('takes the mean of the pixels inside the image', function()
      local y = Subtractive(1, torch.ones(1, 3)):forward(V { { { 1, 3, 8 } } })
      assert.close(V { { { -1, -1, 2.5 } } }, y)
   end)

   it('passes a blank image, with a finite gradient', function()
      local norm, x = Divisive(1, torch.ones(3), 0.5), torch.zeros(1, 2, 2)
      assert.close(x, norm:forward(x))
      assert.close(x + 2, norm:backward(x, x + 1))
   end)

   it('leaves the kernel that it is given alone', function()
      local kernel = torch.ones(3)
      Contrastive(2, kernel)
      assert.close(torch.ones(3), kernel)
   end)

   it('refuses an even kernel, and a wrong number of planes', function()
      assert.error_matches(function() Subtractive(1, torch.ones(3, 4)) end, 'odd sizes, not 3x4')
      assert.error_matches(function() Divisive(3):forward(T(2, 4, 4)) end, '3 planes.*2x4x4')
   end)
end)
