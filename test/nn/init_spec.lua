local init = nn.init

describe('nn.init', function()
   before_each(function() torch.manualSeed(1) end)

   it('is also what its name requires, which leaves the package as it is', function()
      local before = nn
      assert.equal(init, require 'nn.init')
      assert.equal(before, nn)
   end)

   it('has every function of its file', function()
      local keys = require('torch.internal.tree').keys
      assert.are.same(keys(require 'nn.initializers'), keys(init))
   end)

   it('changes a tracked parameter of any type in place, and returns it', function()
      for name, initialise in pairs(init) do
         local x = torch.BFloat16Tensor(2, 4, 1):fill(9):requireGrad()
         if name == 'eye' or name == 'sparse' then x = x:detach()[1]:clone():requireGrad() end
         if name ~= 'calculateGain' then
            assert.equal(x, initialise(x, (name == 'constant' or name == 'sparse') and 0.5 or nil))
            assert.is_true(x:requiresGrad() and x:detach():max() < 9, name)
         end
      end
   end)

   it('draws with the deviation of each rule', function()
      for _, row in ipairs {
         { 'xavierUniform', { gain = 2 }, 2 * math.sqrt(2 / (200 + 800)) },
         { 'xavierNormal', {}, math.sqrt(2 / (200 + 800)) },
         { 'kaimingUniform', { a = 2 }, math.sqrt(2 / 5 / 200) },
         { 'kaimingNormal', { mode = 'fan_out', nonlinearity = 'tanh' }, 5 / 3 / math.sqrt(800) },
         { 'normal', { std = 3 }, 3 },
         { 'uniform', { a = -3, b = 3 }, math.sqrt(3) },
      } do
         assert.near(1, init[row[1]](torch.Tensor(80, 20, 10), row[2]):std() / row[3], 0.02)
      end
   end)

   it('truncates a normal distribution to any range', function()
      for _, row in ipairs { -- the bounds, and the exact mean
         { -2, 2, 0 },
         { -0.5, 1, 0.2066 },
         { -math.huge, 0, -0.7979 },
         { 8, 9, 8.1212 },
         { 1e9, 2e9, 1e9 },
      } do
         local x = init.truncNormal(torch.Tensor(2e4), { a = row[1], b = row[2] })
         assert.is_true(x:min() >= row[1] and x:max() <= row[2])
         assert.near(row[3], x:mean(), 0.015)
      end
   end)

   it('makes orthogonal rows or columns', function()
      local wide = init.orthogonal(torch.Tensor(2, 3, 2), { gain = 2 }):view(2, 6)
      local tall = init.orthogonal(torch.Tensor(5, 2))
      assert.close(torch.eye(2) * 4, wide * wide:t())
      assert.close(torch.eye(2), tall:t() * tall)
   end)

   it('makes a convolution pass its input on', function()
      local layer, x =
         nn.Conv2d(4, 4, 3, { padding = 1, groups = 2, bias = false }), torch.randn(4, 2, 3)
      init.dirac(layer.weight, { groups = 2 })
      assert.close(x, layer(x))
   end)

   it('zeroes a share of each column', function()
      local x = init.sparse(torch.Tensor(10, 3), 0.25)
      assert.close({ { 3, 3, 3 } }, x:eq(0):sum(1))
   end)

   it('draws from a generator alone, if given one', function()
      local state = torch.getRNGState()
      local function drawn()
         local generator = torch.Generator()
         torch.manualSeed(generator, 5)
         return init.kaimingUniform(torch.Tensor(2, 2), { generator = generator })
      end
      assert.close(drawn(), drawn())
      assert.is_true(state:equal(torch.getRNGState()))
   end)

   it('names what is wrong, and leaves the tensor as it was', function()
      local x = torch.ones(3)
      for words, call in pairs {
         ['2 or more dimensions'] = function() init.xavierUniform(x) end,
         ['a must not be above b'] = function() init.truncNormal(x, { a = 3 }) end,
         ['a table of options'] = function() init.normal(x, 0, 1) end,
         ['floating-point'] = function() init.uniform(x:long()) end,
         ['nonlinearity must be one of'] = function() init.calculateGain 'gelu' end,
      } do
         assert.raises(call, words)
      end
      assert.close({ 1, 1, 1 }, x)
   end)
end)
