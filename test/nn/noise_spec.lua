require 'nn'
local cases = require 'test.support.cases'
local layers = require 'test.support.layers'

local T, V = layers.T, torch.DoubleTensor

cases.check('noise layers', {
   { 'Dropout', {}, { 8 }, { 3, 4 } },
   { 'Dropout', { 0.3, true, true }, { 3, 4 } },
   { 'Dropout', { 0 }, { 4 } },
   { 'SpatialDropout', {}, { 4, 1, 2 }, { 2, 3, 1, 2 } },
   { 'VolumetricDropout', {}, { 4, 1, 1, 2 }, { 2, 3, 1, 1, 2 } },
   { 'WhiteNoise', {}, { 4 }, { 2, 3 } },
})

cases.check('layers that change the gradient', {
   { 'GradientReversal', { 2 }, { 3 }, { 2, 3 }, gradient = false },
   { 'ZeroGrad', {}, { 3 }, { 2, 3 }, gradient = false },
   { 'L1Penalty', { 0.3, true }, { 3 }, { 2, 3 }, gradient = false },
   { 'L1Penalty', { 0.3, false, false }, { 3 }, gradient = false },
})

describe('a noise layer', function()
   -- Checks that both passes together draw just what `draw` does, and returns what they gave.
   local function drawsLike(module, x, draw)
      torch.manualSeed(5)
      local noise, following = draw(), torch.random()
      torch.manualSeed(5)
      local output = module:forward(x):clone()
      local gradInput = module:backward(x, x:clone():fill(1))
      assert.equal(following, torch.random())
      return noise, output, gradInput
   end

   local function evaluated(module, x)
      module:evaluate()
      return module:forward(x)
   end

   it('drops elements by one Bernoulli draw each, in row-major order', function()
      local x = T(5, 4):t()
      local mask, output, gradInput = drawsLike(
         nn.Dropout(0.2),
         x,
         function() return V(4, 5):bernoulli(0.8):div(0.8) end
      )
      assert.close(torch.cmul(x, mask), output)
      assert.close(mask, gradInput)
   end)

   it('drops planes by one draw each', function()
      local inputs = { SpatialDropout = T(3, 4, 2, 2), VolumetricDropout = T(3, 4, 2, 1, 2) }
      for name, x in pairs(inputs) do
         local mask, output = drawsLike(
            nn[name](0.4),
            x,
            function() return V(12, 1):bernoulli(0.6) end
         )
         assert.close(torch.cmul(x:view(12, 4), mask:expand(12, 4)), output:view(12, 4))
      end
   end)

   it('adds one normal draw to each element', function()
      local x = T(2, 3)
      local noise, output = drawsLike(
         nn.WhiteNoise(1, 2),
         x,
         function() return V(2, 3):normal(1, 2) end
      )
      assert.close(x + noise, output)
   end)

   it('gives the mean of its outputs while evaluating', function()
      local x = T(2, 2, 2)
      assert.close(x, evaluated(nn.Dropout(0.25), x))
      assert.close(x * 0.75, evaluated(nn.Dropout(0.25, true), x))
      assert.close(x * 0.75, evaluated(nn.SpatialDropout(0.25), x))
      assert.close(x + 3, evaluated(nn.WhiteNoise(3), x))
   end)

   it('goes on dropping with stochastic inference', function()
      local output = evaluated(nn.Dropout(0.5, nil, nil, true), torch.ones(100))
      assert.same({ 0, 2 }, { output:min(), output:max() })
   end)

   it('refuses a backward pass once its mask is cleared', function()
      local module, x = nn.Dropout(), T(4)
      module:forward(x)
      module:clearState()
      assert.error_matches(function() module:backward(x, x) end, 'needs a forward pass')
   end)

   it('refuses what is no probability, or no image', function()
      assert.error_matches(function() nn.Dropout(1) end, 'below 1, not 1')
      assert.error_matches(function() nn.SpatialDropout():setp(50) end, 'not 50')
      assert.error_matches(function() nn.SpatialDropout():forward(T(2, 3)) end, '3 or 4 dimensions')
   end)
end)

describe('a layer that changes the gradient', function()
   local x, g = V { -2, 0, 4 }, V { 1, 2, 3 }

   local function gradient(module)
      assert.close(x, module:forward(x))
      return module:backward(x, g):totable()
   end

   it('reverses it', function() assert.same({ -2, -4, -6 }, gradient(nn.GradientReversal(2))) end)

   it('zeroes it, in tables too', function()
      assert.same({ 0, 0, 0 }, gradient(nn.ZeroGrad()))
      local module = nn.ZeroGrad()
      assert.close({ x, { g } }, module:forward { x, { g } })
      assert.close({ x * 0, { g * 0 } }, module:backward({ x, { g } }, { g, { g } }))
   end)

   it('adds that of a penalty', function()
      local module = nn.L1Penalty(1.5, true)
      assert.same({ 0.5, 2, 3.5 }, gradient(module))
      assert.equal(3, module.loss)
      assert.same({ -2, 0, 2 }, gradient(nn.L1Penalty(2, false, false)))
   end)
end)

describe('PrintSize', function()
   it('prints the sizes of what it passes on', function()
      local printed, module, x = {}, nn.PrintSize 'here', T(2, 3)
      local print = stub(_G, 'print', function(label, size) printed[label] = size:totable() end)
      finally(function() print:revert() end)
      assert.equal(x, module:forward(x))
      assert.equal(x, module:backward(x, x))
      assert.same({ ['here:input\n'] = { 2, 3 }, ['here:gradOutput\n'] = { 2, 3 } }, printed)
   end)
end)

describe('the backward pass of a dropout', function()
   it('needs no input', function()
      for _, layer in ipairs { nn.Dropout(), nn.Dropout(0.5, false, true), nn.SpatialDropout() } do
         local x, g = T(6, 2, 2), T(6, 2, 2)
         layer:forward(x)
         assert.close(layer:backward(x, g:clone()):clone(), layer:backward(nil, g))
      end
   end)
end)
