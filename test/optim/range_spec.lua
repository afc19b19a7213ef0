-- Steps at the edges of a type's range and precision.

-- Long enough for the kernel's fast stretches, and for a remainder.
local LENGTH = 150

local function class(name, options)
   return function(x, gradient, steps)
      local optimizer = optim[name](x:requireGrad(), options)
      x.grad = gradient
      for _ = 1, steps do
         optimizer:step()
      end
      return x:detach()
   end
end

local function classic(name, config)
   return function(x, gradient, steps)
      local state = {}
      for key, value in pairs(config) do
         state[key] = value
      end
      for _ = 1, steps do
         optim[name](function() return 0, gradient end, x, state)
      end
      return x
   end
end

local function moved(run, gradient, steps) return run(gradient:clone():zero(), gradient, steps) end

-- Gradients of 1 and -1, but for one of `size` in a later stretch and one at the end.
local function gradientsWith(size, type)
   local gradient = torch.ones(LENGTH)
   gradient[2], gradient[70], gradient[LENGTH] = -1, size, -size
   return gradient:type(type)
end

local WITHOUT_EPS = {
   Adam = class('Adam', { eps = 0 }),
   ['Adam with amsgrad'] = class('Adam', { eps = 0, amsgrad = true }),
   RMSprop = class('RMSprop', { eps = 0, momentum = 0.5 }),
   ['centred RMSprop'] = class('RMSprop', { eps = 0, centered = true }),
   Adagrad = class('Adagrad', { eps = 0 }),
   adam = classic('adam', { epsilon = 0 }),
   rmsprop = classic('rmsprop', { epsilon = 0 }),
   adamax = classic('adamax', { epsilon = 0 }),
   rprop = classic('rprop', {}),
}

local EXTREMES =
   { ['torch.FloatTensor'] = { 1e25, 1e-25 }, ['torch.DoubleTensor'] = { 1e200, 1e-200 } }

describe('a step', function()
   for name, run in pairs(WITHOUT_EPS) do
      it(
         ('of %s keeps its size when the square of a gradient leaves the range'):format(name),
         function()
            for type, sizes in pairs(EXTREMES) do
               local expected = moved(run, gradientsWith(1, type), 6)
               for _, size in ipairs(sizes) do
                  assert.close(expected, moved(run, gradientsWith(size, type), 6), 1e-5)
               end
            end
         end
      )

      it(
         ('of %s is 0 for a gradient of 0, even with an eps of 0'):format(name),
         function()
            assert.close(torch.zeros(LENGTH):float(), moved(run, torch.zeros(LENGTH):float(), 2), 0)
         end
      )
   end

   it(
      'of the methods with a fixed eps is in floats what it is in doubles, for huge gradients',
      function()
         for _, run in ipairs { classic('adagrad', {}), classic('adadelta', {}), class('AdamW') } do
            local expected = moved(run, gradientsWith(1e25, 'torch.DoubleTensor'), 6):float()
            assert.close(expected, moved(run, gradientsWith(1e25, 'torch.FloatTensor'), 6), 1e-7)
         end
         assert.close({ 0 }, moved(classic('adadelta', { eps = 0 }), torch.FloatTensor { 0 }, 2), 0)
      end
   )

   it(
      'is in proportion to a gradient far below eps',
      function()
         assert.close(-1, moved(class('Adam'), torch.FloatTensor { 1e-25 }, 1)[1] / 1e-20, 1e-5)
      end
   )

   it('lets an infinite or NaN gradient be seen', function()
      for _, name in ipairs { 'Adam', 'RMSprop', 'Adagrad' } do
         local x = moved(class(name), torch.FloatTensor { 1 / 0, 0 / 0 }, 1)
         assert.close({ 0 / 0, 0 / 0 }, x)
      end
   end)

   it(
      'of centred RMSprop stays bounded, and downhill, once a steady gradient has no variance',
      function()
         for type, precision in pairs {
            ['torch.FloatTensor'] = 2 ^ -23,
            ['torch.DoubleTensor'] = 2 ^ -52,
         } do
            local x = torch.zeros(LENGTH):type(type):requireGrad()
            local optimizer =
               optim.RMSprop(x, { lr = 1, alpha = 0.7, centered = true, eps = 1e-20 })
            x.grad = torch.rand(LENGTH):add(0.5):type(type)
            for _ = 1, 150 do
               x:detach():zero()
               optimizer:step()
               local steps = -x:detach()
               assert.is_true(steps:gt(0):all() and steps:max() < 1.01 * math.sqrt(0.3 / precision))
            end
         end
      end
   )

   it('keeps a decay that is finer than a float, and an infinite parameter', function()
      -- 1 - 2e-8 rounds to 1, and 1 - 4e-8 to 1 - 6e-8.
      local start, gradient = torch.rand(4000):add(1):float(), torch.randn(4000):float()
      for _, make in ipairs {
         function(decay) return class('AdamW', { lr = 1e-4, eps = 1, weightDecay = decay }) end,
         function(decay) return classic('asgd', { eta0 = 1e-4, lambda = decay }) end,
      } do
         local lost = make(0)(start:clone(), gradient, 10) - make(2e-4)(start:clone(), gradient, 10)
         assert.close(1, lost:sum() / (start:sum() * 10 * 2e-8), 0.15)
         assert.are.equal(-1 / 0, make(0.1)(torch.Tensor { -1 / 0 }, torch.zeros(1), 2)[1])
      end
   end)

   it('is refused when its averages would have no meaning', function()
      local x = torch.ones(1)
      assert.raises(function() classic('adam', { beta1 = 1 })(x, x, 1) end, 'beta1', 'below 1')
      assert.raises(function() classic('adamax', { beta2 = 2 })(x, x, 1) end, 'beta2')
      assert.raises(function() classic('rmsprop', { alpha = 1.5 })(x, x, 1) end, 'alpha')
      assert.raises(function() optim.RMSprop(x, { alpha = 1.5 }) end, 'alpha')
      assert.close({ 1 }, x)
   end)
end)
