local function seeded(seed)
   local generator = torch.Generator()
   torch.manualSeed(generator, seed)
   return generator
end

describe('a generator', function()
   it('is MT19937, whose 10000th word for the seed 5489 the C++ standard states', function()
      local words = torch.LongTensor(10000):random(seeded(5489))
      assert.are.equal(3499211612, words[1])
      assert.are.equal(4123659995, words[10000])
   end)

   it('leaves other generators alone', function()
      local first = torch.random(seeded(1))
      assert.are.equal(first, torch.random())
      assert.are.equal(7, torch.initialSeed(seeded(7)))
      assert.are.equal(1, torch.initialSeed())
   end)

   it('seeds itself, and tells the seed that replays it', function()
      local generator = torch.Generator()
      local drawn = torch.rand(generator, 4)
      assert.close(drawn, torch.rand(seeded(torch.initialSeed(generator)), 4), 0)
      assert.are.equal(torch.seed(generator), torch.initialSeed(generator))
   end)

   it('resumes from a saved state at any position, with its spare normal value', function()
      for _, used in ipairs { 0, 1, 623, 624, 625 } do
         local generator, copy = seeded(3), torch.Generator()
         torch.randn(generator, used)
         torch.setRNGState(copy, torch.getRNGState(generator))
         assert.close(torch.randn(generator, 700), torch.randn(copy, 700), 0)
      end
   end)

   it('survives serialization', function()
      local generator = seeded(3)
      torch.normal(generator)
      for _, format in ipairs { 'binary', 'ascii' } do
         local copy = torch.deserialize(torch.serialize(generator, format), format)
         assert.close(torch.randn(generator, 4), torch.randn(copy, 4), 0)
      end
   end)

   it('refuses a damaged state and keeps its own', function()
      local state = torch.getRNGState()
      for byte, cause in pairs {
         [12] = 'position',
         [13] = 'seeded',
         [24] = 'position',
         [30] = 'words',
      } do
         local damaged = state:clone()
         damaged[byte] = 200
         assert.raises(function() torch.setRNGState(damaged) end, 'invalid', cause)
      end
      assert.raises(function() torch.setRNGState(state:narrow(1, 1, 99)) end, '5048', '99')
      assert.raises(function() torch.setRNGState(state:double()) end, 'ByteTensor')
      assert.close(state, torch.getRNGState(), 0)
   end)
end)

describe('a distribution', function()
   local function fraction(generator) return torch.random(generator) / 2 ^ 32 end

   for name, case in pairs {
      uniform = { { -2, 5 }, function(u) return 7 * u - 2 end },
      exponential = { { 3 }, function(u) return -math.log(1 - u) / 3 end },
      cauchy = { { 1, 2 }, function(u) return 1 + 2 * math.tan(math.pi * (u - 0.5)) end },
      bernoulli = { { 0.3 }, function(u) return u <= 0.3 and 1 or 0 end },
      geometric = { { 0.8 }, function(u) return math.floor(math.log(1 - u, 0.8)) + 1 end },
      random = { { -3, 6 }, function(u) return u * 2 ^ 32 % 10 - 3 end },
   } do
      it(name .. ' turns one word into one value, for numbers, doubles and floats', function()
         local parameters, generator, expected = case[1], seeded(2), {}
         for i = 1, 1300 do
            expected[i] = case[2](fraction(generator))
         end
         assert.close(expected[1], torch[name](seeded(2), unpack(parameters)))
         for _, x in ipairs { torch.DoubleTensor(1300), torch.FloatTensor(1300) } do
            assert.are.equal(x, x[name](x, seeded(2), unpack(parameters)))
            assert.close(expected, x)
         end
      end)
   end

   it('gives normal values in pairs, however the draws are split', function()
      local generator, expected = seeded(1), {}
      for i = 1, 1100, 2 do
         local angle = 2 * math.pi * fraction(generator)
         local radius = math.sqrt(-2 * math.log(1 - fraction(generator)))
         expected[i], expected[i + 1] = radius * math.cos(angle), radius * math.sin(angle)
      end
      local first = torch.Tensor { torch.normal() }
      local parts = { first, torch.randn(1025), torch.randn(1), torch.randn(73) }
      assert.close(expected, torch.cat(parts))
      assert.close(torch.Tensor(expected):exp(), torch.Tensor(1100):logNormal(seeded(1), 0, 1))
   end)

   it(
      'fills in row-major order whatever the strides',
      function()
         assert.close(torch.rand(seeded(4), 3, 5), torch.Tensor(5, 3):t():uniform(seeded(4)), 0)
      end
   )

   it('never rounds a uniform float up to the end of its range', function()
      local high = 1 + 2 ^ -22
      assert.is_true(torch.FloatTensor(1000):uniform(1, high):max() < high)
   end)

   it('covers a range of integers wider than 32 bits', function()
      local x = torch.LongTensor(100):random(1, 2 ^ 40)
      assert.is_true(x:min() >= 1 and x:max() > 2 ^ 39 and x:max() <= 2 ^ 40)
   end)

   it('takes a probability for each element', function()
      local p = torch.FloatTensor { { 0, 1, 1 }, { 1, 0, 0 } }
      assert.close(p:t():totable(), torch.ByteTensor(3, 2):bernoulli(p:t()))
   end)

   it('refuses parameters that make no sense, and leaves the tensor alone', function()
      local x = torch.zeros(2)
      assert.raises(function() x:normal(0, -3) end, 'normal', '-3')
      assert.raises(function() torch.bernoulli(1.5) end, 'bernoulli', '1.5')
      assert.raises(function() x:bernoulli(torch.Tensor { 1, 7 }) end, 'bernoulli', '7')
      assert.raises(function() x:geometric(1) end, 'geometric')
      assert.raises(function() x:random(9, 4) end, '9', '4')
      assert.raises(function() torch.IntTensor(2):uniform() end, 'IntTensor')
      assert.close({ 0, 0 }, x)
   end)
end)

describe('randperm', function()
   it('gives each number once', function()
      local shuffled = torch.randperm(50)
      assert.is_false(shuffled:equal(torch.range(1, 50)))
      assert.close(torch.range(1, 50), (shuffled:sort()))
   end)

   it('refuses a count that is negative or that the type cannot hold', function()
      assert.raises(function() torch.randperm(-5) end, '-5')
      assert.raises(function() torch.ByteTensor():randperm(300) end, '300')
   end)
end)

describe('sampling by weight', function()
   local weights = torch.Tensor { 0, 1, 5, 0, 4 }

   local function assertFollowsWeights(samples)
      for i = 1, weights:size(1) do
         assert.close(weights[i] / 10, samples:eq(i):double():mean(), weights[i] > 0 and 0.02 or 0)
      end
   end

   it(
      'follows the weights',
      function() assertFollowsWeights(torch.multinomial(weights, 10000, true)) end
   )

   it('follows the weights by the alias method', function()
      local state = torch.multinomialAliasSetup(weights)
      assertFollowsWeights(torch.multinomialAlias(torch.LongTensor(100, 100), state))
   end)

   it('never repeats without replacement, however small a weight', function()
      local rows = torch.Tensor { { 1, 1e-30, 0, 1, 1e-300 } }:expand(2, 5)
      assert.close({ { 1, 2, 4, 5 }, { 1, 2, 4, 5 } }, (torch.multinomial(rows, 4):sort(2)))
   end)

   it('refuses weights that it cannot draw from', function()
      assert.raises(function() torch.multinomial(torch.Tensor { 1, -2 }, 1) end, '-2')
      assert.raises(function() torch.multinomial(torch.zeros(3), 1) end, 'add up to 0')
      assert.raises(function() torch.multinomial(weights, 4) end, '4 samples', '3 positive')
      assert.raises(function() torch.multinomialAliasSetup(torch.Tensor { 3, -1 }) end, 'negative')
   end)
end)
