require 'nn'
local cases = require 'test.support.cases'
local layers = require 'test.support.layers'

local T, V = layers.T, torch.DoubleTensor

cases.check('reductions', {
   { 'Sum', { 1, 1 }, { 4 }, { 2, 3 } },
   { 'Sum', { -1, nil, true, false }, { 2, 3 } },
   { 'Mean', { 1, 2 }, { 2, 3 }, { 2, 3, 2 } },
   { 'Max', { 1, 1 }, { 4 }, { 2, 3 } },
   { 'Min', { -2 }, { 3, 2 }, { 2, 3, 2 } },
})

layers.check('products', {
   { 'MM', function() return nn.MM(), { T(2, 3), T(3, 2) } end },
   { 'MM of batches', function() return nn.MM(true, true), { T(2, 3, 2), T(2, 1, 3) } end },
   { 'MV', function() return nn.MV(), { T(2, 3), T(3) } end },
   { 'MV of batches', function() return nn.MV(true), { T(2, 3, 2), T(2, 3) } end },
})

describe('a reduction', function()
   local x = V { { 1, 5, 3 }, { 4, 2, 6 } }

   it('drops its dimension, unless that is the only one', function()
      assert.same({ 5, 7, 9 }, nn.Sum():forward(x):totable())
      assert.same({ { 9 }, { 12 } }, nn.Sum(2, nil, false, false):forward(x):totable())
      assert.same({ 3, 4 }, nn.Mean(1, 1):forward(x):totable())
      assert.same({ 5, 6 }, nn.Max(-1):forward(x):totable())
      assert.same({ 1 }, nn.Min():forward(x[1]):totable())
   end)

   it('sends the gradient of tied extremes to the first', function()
      local module, tied = nn.Max(), V { 1, 2, 2 }
      module:forward(tied)
      assert.same({ 0, 7, 0 }, module:backward(tied, V { 7 }):totable())
   end)

   it('names a dimension that the input lacks', function()
      assert.error_matches(
         function() nn.Mean(3):forward(x) end,
         '2x3 DoubleTensor has no dimension 3'
      )
   end)
end)

describe('a product', function()
   it('transposes what it is told to', function()
      local a, b, v = T(3, 2), T(4, 3), T(3)
      assert.close(a:t() * b:t(), nn.MM(true, true):forward { a, b })
      assert.close(a:t() * v, nn.MV(true):forward { a, v })
   end)

   it('refuses operands of the wrong kind', function()
      assert.error_matches(function() nn.MM():forward { T(2, 2), T(2) } end, 'two matrices')
      assert.error_matches(function() nn.MV():forward { T(2, 2) } end, 'a matrix and a vector')
      assert.error_matches(function() nn.MM():forward { T(2, 37), T(41, 2) } end, '37.*41')
   end)
end)
