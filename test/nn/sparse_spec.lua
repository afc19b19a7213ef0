require 'nn'
local layers = require 'test.support.layers'

local T, V, L = layers.T, torch.DoubleTensor, torch.LongTensor

local DENSE = V { { 0, 0.5, 0, -1 }, { 2, 3, 0, 0 } }

local function linearLike(weight, bias)
   local linear = nn.Linear(4, 3)
   linear.weight:copy(weight)
   linear.bias:copy(bias)
   return linear
end

local function train(layer, input, gradOutput, backwards)
   layer:zeroGradParameters()
   local output = layer:forward(input):clone()
   for _ = 1, backwards do
      layer:backward(input, gradOutput, 0.5)
   end
   layer:updateParameters(0.1)
   return output
end

describe('SparseLinear', function()
   local first, second = V { { 2, 0.5 }, { 4, -1 } }, V { { 1, 2 }, { 2, 3 } }

   for name, form in pairs {
      ['one vector'] = { first, DENSE[1] },
      ['a list'] = { { first, second }, DENSE },
      ['a list with an empty vector'] = { { V(), second }, V { { 0, 0, 0, 0 }, { 2, 3, 0, 0 } } },
      ['a padded tensor'] = {
         V { { { 2, 0.5 }, { 4, -1 }, { 0, 0 } }, { { 1, 2 }, { 2, 1 }, { 2, 2 } } },
         DENSE,
      },
   } do
      it('trains like Linear on ' .. name, function()
         local sparse = nn.SparseLinear(4, 3, true)
         local linear = linearLike(sparse.weight, sparse.bias)
         for _, backwards in ipairs { 1, 2, 1, 1 } do
            local gradOutput = form[2]:dim() == 1 and T(3) or T(2, 3)
            assert.close(
               train(linear, form[2], gradOutput, backwards),
               train(sparse, form[1], gradOutput, backwards)
            )
            assert.close({ linear:parameters() }, { sparse:parameters() })
            assert.close(linear.gradInput:view(-1, 4)[1], sparse.gradInput[1]:select(2, 2))
            assert.close(torch.range(1, 4), sparse.gradInput[1]:select(2, 1))
         end
      end)
   end

   it('gives the same gradients under autograd, and can zero them', function()
      local sparse, gradOutput = nn.SparseLinear(4, 3), T(3)
      local tracked = sparse:clone():requireGrad()
      train(sparse, second, gradOutput * 2, 1)
      tracked:zeroGradParameters()
      tracked:forward(second):dot(gradOutput):backward()
      assert.close(sparse.gradWeight, tracked.gradWeight)
      tracked:zeroGradParameters()
      assert.equal(0, tracked.gradWeight:norm())
   end)

   it('gives the same in float after saving', function()
      local sparse = nn.SparseLinear(4, 3)
      assert.close(
         sparse:forward(first):float(),
         sparse:clone():float():forward(first:float()),
         1e-6
      )
   end)

   it('refuses an index out of range, and a dense input', function()
      local sparse = nn.SparseLinear(4, 3)
      assert.error_matches(function() sparse:forward(V { { 57, 1 } }) end, '57')
      assert.error_matches(function() sparse:forward(T(4)) end, 'index, value')
   end)
end)

describe('IndexLinear', function()
   local packed = { L { 2, 4, 1, 2 }, V { 0.5, -1, 2, 3 }, L { 2, 2 } }

   for name, form in pairs {
      ['one vector'] = { { L { 2, 4 }, V { 0.5, -1 } }, DENSE[1] },
      ['lists'] = { { { L { 2, 4 }, L { 1, 2 } }, { V { 0.5, -1 }, V { 2, 3 } } }, DENSE },
      ['a batch laid end to end'] = { packed, DENSE },
   } do
      it('trains like Linear on ' .. name, function()
         local layer = nn.IndexLinear(4, 3, true)
         layer:reset()
         local linear = linearLike(layer.weight:t(), layer.bias)
         local gradOutput = form[2]:dim() == 1 and T(3) or T(2, 3)
         for backwards = 1, 2 do
            assert.close(
               train(linear, form[2], gradOutput, backwards),
               train(layer, form[1], gradOutput, backwards)
            )
            local values = layer.gradInput[2]
            assert.close(
               linear.gradInput,
               torch.isTensor(values) and values or torch.cat(values, 2):t()
            )
         end
         linear:backwardUpdate(form[2], gradOutput, 0.2)
         layer:backwardUpdate(form[1], gradOutput, 0.2)
         assert.close({ linear.weight:t(), linear.bias }, (layer:parameters()))
      end)
   end

   it('offsets its keys, and keeps pending gradients when saved and converted', function()
      local layer, input = nn.IndexLinear(2, 1, false, -10), { L { 12 }, V { 3 } }
      layer:forward(input)
      layer:backward(input, V { 1 })
      local copy = layer:clone():float()
      copy:updateParameters(1)
      assert.close(torch.FloatTensor { { 0 }, { -3 } }, copy.weight)
   end)

   it('divides by the largest value seen in training, and clips larger ones afterwards', function()
      local layer = nn.IndexLinear(2, 1, false, nil, nil, nil, true)
      layer.weight:select(2, 5):fill(1)
      layer:training()
      local input = { L { 1, 1, 1 }, V { 2, -4, 1 }, L { 1, 1, 1 } }
      assert.close(V { { 1 }, { -1 }, { 0.25 } }, train(layer, input, V { 0, 0, 2 }, 1))
      assert.close(V { 4, 0.25, 1, -0.1, 0.975 }, layer.weight[1])
      layer:evaluate()
      assert.close(V { (1 - 0.1) * 0.975 - 0.1 }, layer:forward { L { 1 }, V { 9 } })
   end)

   it('refuses keys, values and lengths that do not match', function()
      local layer = nn.IndexLinear(4, 3)
      assert.error_matches(function() layer:forward { L { 1, 2 }, V { 1 } } end, 'as many keys')
      assert.error_matches(
         function() layer:forward { packed[1], packed[2], L { 2, 3 } } end,
         'add up'
      )
      assert.error_matches(function() layer:forward { L { 57 }, V { 1 } } end, '57')
   end)
end)
