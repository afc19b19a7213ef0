require 'nn'
local layers = require 'test.support.layers'

local T, P = layers.T, layers.P
local V, L = torch.DoubleTensor, torch.LongTensor

local function bits(...) return T(...):gt(0):double() end
local function signs(...) return bits(...) * 2 - 1 end

local function summed(criterion)
   criterion.sizeAverage = false
   return criterion
end

local function judge(criterion, input, target)
   return { criterion:forward(input, target), criterion:backward(input, target) }
end

local function refuses(text, criterion, input, target)
   assert.error_matches(function() criterion:forward(input, target) end, text, 1, true)
end

-- Each makes a criterion, and returns it with a sample or, given a size, with a batch.
local function shaped(make, draw, drawTarget)
   return function(...) return make(), draw(...), drawTarget and drawTarget(...) end
end

local function labelled(make)
   return function(a, b) return make(), T(a, b), b and L(a):random(b) or 2 end
end

local function paired(make, drawTarget)
   return function(...) return make(), { T(...), T(...) }, drawTarget and drawTarget(...) end
end

local function lists(_, batch)
   return batch and L { { 2, 0, 1 }, { 3, 1, 0 }, { 0, 0, 0 }, { 1, 1, 2 } } or L { 3, 1, 0 }
end

local makers = {
   MSECriterion = shaped(nn.MSECriterion, T, T),
   AbsCriterion = shaped(nn.AbsCriterion, T, T),
   SmoothL1Criterion = shaped(nn.SmoothL1Criterion, T, function(...) return T(...) * 2 end),
   WeightedMSECriterion = shaped(function() return nn.WeightedMSECriterion(P(3)) end, T, T),
   L1Cost = shaped(nn.L1Cost, T),
   DistKLDivCriterion = shaped(nn.DistKLDivCriterion, T, P),
   BCECriterion = shaped(function() return nn.BCECriterion(P(3)) end, P, bits),
   MarginCriterion = shaped(nn.MarginCriterion, T, signs),
   SoftMarginCriterion = shaped(nn.SoftMarginCriterion, T, signs),
   MultiLabelSoftMarginCriterion = shaped(
      function() return nn.MultiLabelSoftMarginCriterion(P(3)) end,
      T,
      bits
   ),
   MultiLabelMarginCriterion = shaped(nn.MultiLabelMarginCriterion, T, lists),
   HingeEmbeddingCriterion = shaped(
      function() return nn.HingeEmbeddingCriterion(0.5) end,
      P,
      signs
   ),
   ClassNLLCriterion = labelled(nn.ClassNLLCriterion),
   ['weighted ClassNLLCriterion'] = labelled(
      function() return nn.ClassNLLCriterion(P(3), true, 1) end
   ),
   CrossEntropyCriterion = labelled(nn.CrossEntropyCriterion),
   ClassSimplexCriterion = labelled(function() return nn.ClassSimplexCriterion(3) end),
   MultiMarginCriterion = labelled(function() return nn.MultiMarginCriterion(2, P(3), 0.5) end),
   MarginRankingCriterion = paired(nn.MarginRankingCriterion, signs),
   DistanceRatioCriterion = paired(nn.DistanceRatioCriterion),
   L1HingeEmbeddingCriterion = paired(
      function() return nn.L1HingeEmbeddingCriterion(9) end,
      function(_, batch) return batch and 1 or -1 end
   ),
   CosineEmbeddingCriterion = paired(
      function() return nn.CosineEmbeddingCriterion(-0.5) end,
      function(n, batch) return batch and signs(n) or 1 end
   ),
   MultiCriterion = shaped(
      function() return nn.MultiCriterion():add(nn.MSECriterion(), 0.5):add(nn.AbsCriterion()) end,
      T,
      T
   ),
   ParallelCriterion = paired(
      function() return nn.ParallelCriterion(true):add(nn.MSECriterion(), 3):add(nn.L1Cost()) end,
      T
   ),
   ModuleCriterion = shaped(
      function() return nn.ModuleCriterion(nn.MSECriterion(), nn.Tanh(), nn.Sigmoid()) end,
      T,
      T
   ),
}

local cases = {
   {
      'SpatialClassNLLCriterion',
      function() return nn.SpatialClassNLLCriterion(P(3)), T(2, 3, 2, 4), L(2, 2, 4):random(3) end,
   },
   {
      'SpatialAutoCropMSECriterion',
      function() return nn.SpatialAutoCropMSECriterion(), T(2, 2, 3), T(2, 5, 4) end,
   },
   {
      'SpatialAutoCropMSECriterion on a batch',
      function() return nn.SpatialAutoCropMSECriterion(), T(2, 1, 2, 2), T(2, 1, 2, 4) end,
   },
}
for name, make in pairs(makers) do
   table.insert(cases, { name, function() return make(3) end })
   table.insert(cases, { name .. ' on a batch', function() return make(4, 3) end })
end
table.sort(cases, function(a, b) return a[1] < b[1] end)
layers.check('criterions', cases)

describe('a criterion of elements', function()
   local log, max, abs = math.log, math.max, math.abs
   local formulas = {
      MSECriterion = { T, T, function(x, y) return (x - y) ^ 2 end },
      AbsCriterion = { T, T, function(x, y) return abs(x - y) end },
      SmoothL1Criterion = {
         T,
         T,
         function(x, y) return abs(x - y) < 1 and (x - y) ^ 2 / 2 or abs(x - y) - 0.5 end,
      },
      DistKLDivCriterion = { T, P, function(x, y) return y * (log(y) - x) end },
      BCECriterion = { P, P, function(x, y) return -y * log(x) - (1 - y) * log(1 - x) end },
      MarginCriterion = { T, signs, function(x, y) return max(0, 1 - x * y) end },
      SoftMarginCriterion = { T, signs, function(x, y) return log(1 + math.exp(-x * y)) end },
      MultiLabelSoftMarginCriterion = {
         T,
         P,
         function(x, y) return log(1 + math.exp(x)) - x * y end,
      },
      HingeEmbeddingCriterion = {
         P,
         signs,
         function(x, y) return y == 1 and x or max(0, 1 - x) end,
      },
   }
   for name, formula in pairs(formulas) do
      it('follows the formula of ' .. name .. ' on any shape and strides', function()
         for _ = 1, 5 do
            local rows, columns = torch.random(6), torch.random(6)
            local x, y = formula[1](columns, rows):t(), formula[2](rows * columns)
            local total = x:clone():map(y, formula[3]):sum()
            assert.near(total / y:nElement(), nn[name]():forward(x, y), 1e-9)
            assert.near(total, summed(nn[name]()):forward(x, y), 1e-8)
         end
      end)
      it('names both sizes when the target of ' .. name .. ' does not fit', function()
         assert.error_matches(function() nn[name]():forward(P(37), P(41)) end, '37.*41')
         refuses('expected a tensor as target, got nil', nn[name](), P(3))
      end)
   end

   it('stays accurate over millions of floats', function()
      local x, zeros = torch.FloatTensor(3e6):fill(0.75), torch.FloatTensor(3e6):zero()
      assert.near(0.5625, nn.MSECriterion():float():forward(x, zeros), 1e-7)
      assert.near(0.75, nn.AbsCriterion():float():forward(x, zeros), 1e-7)
   end)

   it('is exact on huge scores, and has the right slope at 0', function()
      local x = V { -800, 0, 800 }
      local expected = { 800 + log(2), V { -1, -0.5, 0 } }
      assert.close(expected, judge(summed(nn.SoftMarginCriterion()), x, 1))
      assert.close(expected, judge(nn.MultiLabelSoftMarginCriterion(nil, false), x, 1))
   end)

   it('keeps BCECriterion finite at 0 and 1, and flat where the answer is right', function()
      for _, kind in ipairs { 'float', 'double' } do
         local x = V { 0, 1, 0, 1 }
         local result = judge(nn.BCECriterion(nil, false), x[kind](x), L { 0, 1, 1, 0 })
         assert.near(-2 * log(1e-12), result[1], 1e-4)
         assert.close(V { 0, 0, -1, 1 }, result[2]:double():clamp(-1, 1), 1e-6)
      end
      refuses('7.25', nn.BCECriterion(), V { 0.5, 7.25 }, V { 0, 1 })
   end)

   it('ignores impossible outcomes in DistKLDivCriterion', function()
      local result = judge(summed(nn.DistKLDivCriterion()), V { -math.huge, -1 }, V { 0, 1 })
      assert.close({ 1, V { 0, -1 } }, result)
   end)

   it("has Torch7's slopes at the kinks", function()
      assert.close(V { 1 }, nn.AbsCriterion():backward(V { 2 }, V { 2 }))
      assert.close(V { -1 }, nn.HingeEmbeddingCriterion():backward(V { 1 }, -1))
      assert.close(
         { V { -1 }, V { 1 } },
         nn.MarginRankingCriterion(0):backward({ V { 2 }, V { 2 } }, 1)
      )
   end)
end)

describe('a criterion of class labels', function()
   local scores = V { { -1, -2, -3 }, { -4, -5, -6 } }

   it('takes labels of any type, or a number', function()
      for _, kind in ipairs { 'byte', 'char', 'short', 'int', 'long', 'float', 'double' } do
         local labels = L { 3, 1 }
         assert.equal(3.5, nn.ClassNLLCriterion():forward(scores, labels[kind](labels)))
      end
      assert.equal(2, nn.ClassNLLCriterion():forward(scores[1], 2))
   end)

   it('divides by the weight of the samples that count', function()
      assert.near(19 / 5, nn.ClassNLLCriterion(V { 4, 2, 1 }):forward(scores, L { 3, 1 }), 1e-12)
      assert.equal(4, nn.ClassNLLCriterion(nil, true, 0):forward(scores, L { 0, 1 }))
      assert.equal(0, nn.ClassNLLCriterion():forward(scores, L { -100, -100 }))
   end)

   it('names a label that is no class', function()
      for _, criterion in ipairs {
         nn.ClassNLLCriterion(),
         nn.ClassNLLCriterion(nil, true, 1),
         nn.CrossEntropyCriterion(P(3)),
         nn.MultiMarginCriterion(),
         nn.ClassSimplexCriterion(3),
      } do
         refuses('the label 0 is not between 1 and 3', criterion, scores, L { 0, 1 })
         refuses('the label 4321 is not between 1 and 3', criterion, scores, V { 1, 4321 })
         refuses('the label -2.75 is not a whole number', criterion, scores, V { 1, -2.75 })
         refuses('is not a whole number', criterion, scores, V { 1, 0 / 0 })
      end
   end)

   it(
      'refuses pixel labels of another shape',
      function()
         refuses(
            'cannot be 2x5x4',
            nn.SpatialClassNLLCriterion(),
            T(2, 3, 4, 5),
            L(2, 5, 4):fill(1)
         )
      end
   )

   it('lets CrossEntropyCriterion be set through its own field or through nll', function()
      local labels, direct = L { 3, 1 }, nn.CrossEntropyCriterion()
      local mean = direct:forward(scores, labels)
      assert.close(nn.LogSoftMax():forward(scores), direct.lsm.output)
      direct.nll.sizeAverage = false
      assert.near(2 * mean, direct:forward(scores, labels), 1e-12)
      assert.near(2 * mean, summed(nn.CrossEntropyCriterion()):forward(scores, labels), 1e-12)
   end)

   it('lets CrossEntropyCriterion ignore dimensions of size 1', function()
      local plain = judge(nn.CrossEntropyCriterion(), scores, L { 3, 1 })
      assert.close(
         { plain[1], plain[2]:view(2, 3, 1, 1) },
         judge(nn.CrossEntropyCriterion(), scores:view(2, 3, 1, 1), L { { 3 }, { 1 } })
      )
   end)

   it('sums the hinges of the wrong classes', function()
      local x = V { 0.1, 0.2, 0.4, 0.8 }
      assert.near((0.9 + 1.2 + 1.6) / 4, nn.MultiMarginCriterion():forward(x, 2), 1e-12)
      assert.near(0.85, nn.MultiLabelMarginCriterion():forward(x, L { 4, 1, 0, 2 }), 1e-12)
   end)

   it('puts the classes of ClassSimplexCriterion equally far apart', function()
      local criterion = nn.ClassSimplexCriterion(5)
      assert.close(torch.eye(5) * 1.25 - 0.25, criterion:getPredictions(criterion.simplex))
      assert.close(L { 1, 2, 3, 4, 5 }, criterion:getTopPrediction(criterion.simplex))
   end)
end)

describe('a criterion of pairs', function()
   it('measures cosines, also of a zero vector', function()
      local input = { V { { 3, 4 }, { 1, 0 }, { 0, 0 } }, V { { 4, 3 }, { 2, 0 }, { 1, 1 } } }
      local loss = summed(nn.CosineEmbeddingCriterion(0.25)):forward(input, V { 1, -1, 1 })
      assert.near(0.04 + 0.75 + 1, loss, 1e-9)
   end)

   it(
      'is exact on distances that are far apart',
      function()
         assert.equal(450, nn.DistanceRatioCriterion():forward { V { 900, 0 }, V { 0, 900 } })
      end
   )

   it(
      'describes an input that is no pair',
      function() refuses('{3 DoubleTensor}', nn.MarginRankingCriterion(), { T(3) }, 1) end
   )
end)

describe('a criterion made of others', function()
   it('gives each its own input and target', function()
      local both = nn.ParallelCriterion():add(nn.ClassNLLCriterion(), 2):add(nn.MSECriterion())
      local result = judge(both, { V { -1, -3 }, V { 4 } }, { 2, V { 1 } })
      assert.close({ 15, { V { 0, -2 }, V { 6 } } }, result)
      refuses('expected 2 inputs', both, { V { -1, -3 } }, { 2 })
   end)

   it('takes a table through MultiCriterion', function()
      local twice = nn.MultiCriterion():add(nn.MarginRankingCriterion(), 2)
      assert.close({ 4, { V { -2 }, V { 2 } } }, judge(twice, { V { 0 }, V { 1 } }, 1))
   end)

   it('leaves the type of the target module alone if asked to', function()
      local criterion = nn.ModuleCriterion(nn.MSECriterion(), nn.Tanh(), nn.Tanh(), false):float()
      assert.equal('torch.FloatTensor', criterion.inputModule:type())
      assert.equal('torch.DoubleTensor', criterion.targetModule:type())
   end)
end)
