local draw = require 'test.support.draw'

local function giving(gradient)
   return function() return 0, gradient end
end

local function valuesOf(x) return x:contiguous():view(-1):totable() end

-- One step of each method on one number, with the state in s.
local references = {}

function references.sgd(x, g, s, c, t)
   g = g + (c.weightDecay or 0) * x
   s.v = t == 1 and g or c.momentum * s.v + (1 - (c.dampening or c.momentum)) * g
   local direction = c.nesterov and g + c.momentum * s.v or s.v
   return x - c.learningRate / (1 + (t - 1) * (c.learningRateDecay or 0)) * direction
end

function references.adam(x, g, s, c, t)
   g = g + c.weightDecay * x
   s.m, s.v = 0.9 * (s.m or 0) + 0.1 * g, 0.999 * (s.v or 0) + 0.001 * g * g
   local rate = c.learningRate * math.sqrt(1 - 0.999 ^ t) / (1 - 0.9 ^ t)
   return x - rate * s.m / (math.sqrt(s.v) + c.epsilon)
end

function references.rmsprop(x, g, s, c)
   s.v = 0.99 * (s.v or c.initialMean) + 0.01 * g * g
   return x - 0.01 * g / (math.sqrt(s.v) + 1e-8)
end

function references.adagrad(x, g, s, c, t)
   s.v = (s.v or 0) + g * g
   return x - c.learningRate / (1 + (t - 1) * c.learningRateDecay) * g / (math.sqrt(s.v) + 1e-10)
end

local CASES = {
   { 'sgd', { learningRate = 0.1, momentum = 0, learningRateDecay = 0.5 } },
   { 'sgd', { learningRate = 0.1, momentum = 0.7, weightDecay = 0.2 } },
   { 'sgd', { learningRate = 0.1, momentum = 0.7, dampening = 0, nesterov = true } },
   { 'adam', { learningRate = 0.1, weightDecay = 0.1, epsilon = 0.01 } },
   { 'rmsprop', { initialMean = 0.5 } },
   { 'adagrad', { learningRate = 0.1, learningRateDecay = 0.3 } },
}

local function compareWithReference(name, config, sizes, type)
   local x, state = draw.layout(draw.tensor(sizes):type(type)), {}
   local expected, states = valuesOf(x), {}
   for t = 1, 3 do
      local gradient = draw.layout(draw.tensor(sizes):type(type))
      optim[name](giving(gradient), x, config, state)
      for i, g in ipairs(valuesOf(gradient)) do
         states[i] = states[i] or {}
         expected[i] = references[name](expected[i], g, states[i], config, t)
      end
   end
   assert.close(expected, valuesOf(x), type == 'torch.FloatTensor' and 1e-5 or 1e-12)
end

describe('the fused methods', function()
   for number, case in ipairs(CASES) do
      it(
         ('match plain Lua on any shape and strides: %s, case %d'):format(case[1], number),
         function()
            for _, type in ipairs { 'torch.FloatTensor', 'torch.DoubleTensor' } do
               for dims = 1, 4 do
                  compareWithReference(case[1], case[2], draw.sizes(dims, 6), type)
               end
               compareWithReference(case[1], case[2], { 12007 }, type)
            end
         end
      )
   end

   it('take a rate and a decay for each parameter, of any type', function()
      local x = torch.FloatTensor { 1, 2, 3 }
      optim.sgd(giving(torch.FloatTensor { 1, 1, 1 }), x, {
         learningRate = 0.5,
         learningRates = torch.ByteTensor { 1, 0, 2 },
         weightDecays = torch.DoubleTensor { 1, 1, 0 },
      })
      assert.close({ 0, 2, 2 }, x)
   end)

   it('pair off a gradient and a state of another shape', function()
      local x, state = torch.zeros(2, 2):t(), { dfdx = torch.Tensor { 2, 4, 6, 8 } }
      optim.sgd(giving(torch.zeros(4)), x, { learningRate = 1, momentum = 0.5 }, state)
      assert.close({ { -1, -2 }, { -3, -4 } }, x)
      assert.close({ 1, 2, 3, 4 }, state.dfdx)
   end)

   it('read a gradient that shares memory with the parameters before writing them', function()
      local all = torch.range(1, 101)
      optim.sgd(giving(all:sub(1, 100)), all:sub(2, 101), { learningRate = 1 })
      assert.close(torch.ones(101), all)
      optim.sgd(giving(all), all, { learningRate = 0.25 })
      assert.close(torch.ones(101) * 0.75, all)
   end)

   it('leave the gradient, and an infinite parameter, as they were', function()
      local x, gradient = torch.Tensor { -math.huge, 1 }, torch.Tensor { 0, 1 }
      optim.adam(giving(gradient), x, {})
      assert.are.equal(-math.huge, x[1])
      optim.sgd(giving(gradient), torch.ones(2), { weightDecay = 1 })
      assert.close({ 0, 1 }, gradient)
   end)

   it('step a tracked leaf, and autograd notices that it changed', function()
      local x = torch.Tensor({ 1, 2 }):requireGrad()
      local loss = torch.cmul(x, x):sum()
      optim.sgd(giving(torch.ones(2)), x, { learningRate = 1 })
      assert.close({ 0, 1 }, x)
      assert.is_true(x:requiresGrad())
      assert.raises(function() loss:backward() end)
      assert.raises(function() optim.sgd(giving(torch.ones(2)), x * 2) end, 'computed from')
   end)

   it('refuse tensors that do not fit, and change nothing', function()
      local x, one = torch.ones(3), giving(torch.ones(3))
      assert.raises(function() optim.sgd(giving(torch.ones(4)), x) end, '3', '4')
      assert.raises(function() optim.sgd(giving(torch.ones(3):float()), x) end, 'Float', 'Double')
      assert.raises(function() optim.adam(giving(nil), x) end, 'gradient')
      assert.raises(function() optim.adam(one, x, { m = torch.zeros(5) }) end, 'state', '5')
      assert.raises(function() optim.adam(one, x, { m = 0 }) end, 'state', 'tensor')
      assert.raises(function() optim.adam(one, x, { m = x }) end, 'shares memory')
      assert.raises(function() optim.sgd(one, x:sub(1, 1):expand(3)) end, 'share memory')
      assert.raises(function() optim.sgd(one, x, { learningRates = torch.ones(2) }) end, '2', '3')
      assert.raises(function() optim.sgd(one, x, { nesterov = true }) end, 'momentum')
      assert.raises(function() optim.sgd(giving(x:long()), x:long()) end, 'LongTensor')
      assert.close({ 1, 1, 1 }, x)
   end)
end)
