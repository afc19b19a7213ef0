-- What is masked, ignored or has a weight of zero contributes nothing, forward and backward.
local pointwise = require 'test.support.pointwise'

local F, L, B = nn.functional, torch.LongTensor, torch.ByteTensor

local SPOILERS = { 0 / 0, math.huge, -math.huge }

-- f's result and the gradients of its inputs, where each element of the result has its own weight.
local function outcome(f, inputs, options)
   local leaves = {}
   for i, x in ipairs(inputs) do
      leaves[i] = x:clone():requireGrad()
   end
   local result = f(unpack(leaves))
   local seed = torch.range(1, result:nElement()):sin():add(2):typeAs(result)
   local loss = F.sum(F.mul(result:reshape(result:nElement()), seed))
   return { result:detach(), torch.autograd.grad(loss, leaves, options) }
end

-- Checks that nothing changes when the inputs get bad values at these places, one for each input.
local function checkIgnores(f, inputs, places, spoilers)
   local clean = outcome(f, inputs)
   assert.is_true(F.isfinite(clean[1]):all())
   for _, spoiler in ipairs(spoilers or SPOILERS) do
      local spoilt = {}
      for i, x in ipairs(inputs) do
         spoilt[i] = x:clone()
         if places[i] then spoilt[i][places[i]] = spoiler end
      end
      assert.close(clean, outcome(f, spoilt))
      assert.close(clean, outcome(f, spoilt, { createGraph = true }))
   end
end

describe('a result that is not used', function()
   it('gives the operands of a pointwise function no gradient', function()
      for _, case in ipairs(pointwise) do
         if case.types ~= 'integer' and not case.mask then
            local inputs, places = {}, {}
            for i = 1, case.arity do
               local domain = case.domains and case.domains[i] or { 0.1, 0.9 }
               inputs[i], places[i] = torch.Tensor(19):uniform(unpack(domain)), 19
            end
            checkIgnores(function(...) return case.call(...):narrow(1, 1, 18) end, inputs, places)
         end
      end
   end)

   it('nor those of an activation or of a loss that is not reduced', function()
      local function terms(loss)
         return function(x) return loss(x, x:detach() * 0.5, { reduction = 'none' }) end
      end
      for _, f in ipairs {
         F.gelu,
         F.silu,
         F.softplus,
         F.elu,
         nn.LogSigmoid(),
         terms(F.mseLoss),
         terms(F.l1Loss),
         terms(F.smoothL1Loss),
         terms(F.klDiv),
         terms(F.binaryCrossEntropyWithLogits),
         function(x) return F.softmax(x, { dim = 2 }) end,
         function(x) return F.logSoftmax(x, { dim = 2 }) end,
         function(x) return F.logSoftmax(x:t(), { dim = 1 }):t() end,
         function(x) return F.logsumexp(x, 2) end,
         function(x) return F.crossEntropy(x, L { 1, 2, 3 }, { reduction = 'none' }) end,
      } do
         checkIgnores(function(x) return f(x):narrow(1, 1, 2) end, { torch.rand(3, 20) }, { 3 })
      end
   end)

   it('has no second derivative either', function()
      local tracked = { createGraph = true }
      local function approximate(x) return F.gelu(x, { approximate = 'tanh' }) end
      for _, f in ipairs { torch.tanh, torch.sigmoid, torch.log, F.gelu, approximate, F.silu } do
         local function slope(x) return torch.autograd.grad(f(x)[1], x, tracked)[1] end
         checkIgnores(slope, { torch.rand(2) }, { 2 })
      end
   end)

   it('still passes on a NaN that is used', function()
      local x = torch.Tensor { { 1, 0 / 0, 2 } }
      for _, f in ipairs {
         function(y) return F.mseLoss(y, torch.zeros(1, 3), { weight = torch.ones(1, 3) }) end,
         function(y) return F.crossEntropy(y, torch.Tensor { { 1, 0, 0 } }) end,
         function(y) return F.logsumexp(y, 2) end,
         function(y) return F.scaledDotProductAttention(y, y, y) end,
      } do
         local result = outcome(f, { x })
         assert.is_true(F.isnan(result[1]):any() and F.isnan(result[2][1]):any())
      end
   end)
end)

describe('a loss', function()
   it('leaves out the elements whose weight is zero', function()
      local weight = torch.Tensor { 1, 0, 2, 0.5 }
      for _, loss in ipairs { F.mseLoss, F.l1Loss, F.binaryCrossEntropyWithLogits } do
         local function f(x, target) return loss(x, target, { weight = weight }) end
         checkIgnores(f, { torch.randn(4), torch.rand(4) }, { 2, 2 })
      end
      for _, made in ipairs { nn.BCECriterion(weight), nn.MultiLabelSoftMarginCriterion(weight) } do
         local target = torch.rand(3, 4)
         checkIgnores(
            function(x) return made:forward(x, target) end,
            { torch.rand(3, 4) },
            { { {}, 2 } }
         )
      end
   end)

   it('leaves out the samples that are ignored, or whose class has no weight', function()
      local weight = torch.Tensor { 1, 0, 2 }
      for _, f in ipairs {
         function(x) return F.crossEntropy(x, L { 1, -100, 3 }) end,
         function(x) return F.crossEntropy(x, L { 1, -100, 3 }, { labelSmoothing = 0.1 }) end,
         function(x) return F.crossEntropy(x, L { 1, 2, 3 }, { weight = weight }) end,
         function(x) return F.nllLoss(x, L { 1, 2, 3 }, { weight = weight }) end,
         function(x) return F.crossEntropy(x, torch.diag(weight):div(2)) end,
         function(x) return nn.CrossEntropyCriterion(weight):forward(x, L { 1, 2, 3 }) end,
         function(x) return nn.MultiMarginCriterion(2, weight):forward(x, L { 1, 2, 3 }) end,
      } do
         checkIgnores(f, { torch.randn(3, 3) }, { 2 })
      end
   end)

   it('leaves out a masked class that has no probability or no weight', function()
      local function masked(x) return F.maskedFill(x, B { 0, 1, 0 }, -math.huge) end
      local function without(x) return x:index(x:dim(), L { 1, 3 }) end
      local function logs(x) return F.logSoftmax(x, { dim = 2 }) end
      local sum, ofLogs = { reduction = 'sum' }, { reduction = 'sum', logTarget = true }
      for _, f in ipairs {
         function(x, y) return F.crossEntropy(x, F.softmax(y, { dim = 2 })) end,
         function(x, y) return F.klDiv(logs(x), F.softmax(y, { dim = 2 }), sum) end,
         function(x, y) return F.klDiv(logs(x), torch.exp(logs(y)), sum) end,
         function(x, y) return F.klDiv(logs(x), logs(y), ofLogs) end,
         function(x, y) return F.logsumexp(x + y, 2) end,
      } do
         local inputs = { torch.randn(2, 3), torch.randn(2, 3) }
         assert.close(
            outcome(function(x, y) return f(without(x), without(y)) end, inputs),
            outcome(function(x, y) return f(masked(x), masked(y)) end, inputs)
         )
      end
      local smoothed = { weight = torch.Tensor { 1, 0, 1 }, labelSmoothing = 0.3 }
      assert.close(0.9 * math.log(2), F.crossEntropy(masked(torch.zeros(1, 3)), L { 1 }, smoothed))
   end)

   it('is zero where nothing counts', function()
      local none = torch.zeros(2, 2)
      for _, f in ipairs {
         function(x) return F.crossEntropy(x, L { -100, -100 }) end,
         function(x) return F.nllLoss(x, L { 1, 2 }, { weight = none[1] }) end,
         function(x) return F.mseLoss(x, none, { weight = none }) end,
      } do
         assert.close({ 0, { none } }, outcome(f, { torch.randn(2, 2) }))
      end
   end)

   it('leaves out the infinite weight of a class that is absent', function()
      local x, target = torch.randn(1, 3), torch.Tensor { { 0.5, 0.5, 0 } }
      local losses = { weight = F.crossEntropy, posWeight = F.binaryCrossEntropyWithLogits }
      for key, loss in pairs(losses) do
         local function weighing(last)
            local options = { [key] = torch.Tensor { 1, 2, last } }
            return outcome(function(y) return loss(y, target, options) end, { x })
         end
         assert.close(weighing(1), weighing(math.huge))
      end
   end)

   it('is zero for an infinite score that is right', function()
      local function f(x) return F.binaryCrossEntropyWithLogits(x, torch.Tensor { 1, 0 }) end
      assert.close({ 0, { { 0, 0 } } }, outcome(f, { torch.Tensor { math.huge, -math.huge } }))
   end)

   it('leaves out a criterion whose weight is zero', function()
      local both = nn.ParallelCriterion(true):add(nn.MSECriterion()):add(nn.MSECriterion(), 0)
      local target = torch.randn(2)
      local input = { target + 1, torch.Tensor { 0 / 0, math.huge } }
      assert.close(1, both:forward(input, target))
      assert.close({ { 1, 1 }, { 0, 0 } }, both:backward(input, target))
      checkIgnores(
         function(...) return both:forward({ ... }, target) end,
         { target + 1, target },
         { nil, 1 }
      )
   end)
end)

describe('logsumexp', function()
   it('gives a slice that is all masked no gradient', function()
      local x = torch.Tensor { { 0, 0 }, { -math.huge, -math.huge } }:requireGrad()
      local rows = F.logsumexp(x, 2)
      rows:backward(torch.ones(2))
      assert.close({ math.log(2), -math.huge }, rows)
      assert.close({ { 0.5, 0.5 }, { 0, 0 } }, x.grad)
      assert.close({ math.huge }, F.logsumexp(torch.Tensor { { 1, math.huge } }, 2))
   end)
end)

describe('attention #kernel', function()
   local function heads(rows) return torch.randn(2, 2, rows, 5) end
   local function at(rows) return { {}, {}, rows } end
   local attend = F.scaledDotProductAttention

   it('leaves out hidden keys and values, and a query that sees none', function()
      local seen = B(60, 70):fill(1)
      seen[{ {}, { 51, 53 } }], seen[55] = 0, 0
      local added = F.maskedFill(torch.randn(60, 70), seen:eq(0), -math.huge)
      for _, type in ipairs { 'torch.FloatTensor', 'torch.DoubleTensor' } do
         for _, mask in ipairs { seen, added:type(type) } do
            checkIgnores(
               function(q, k, v) return attend(q, k, v, { attnMask = mask }) end,
               { heads(60):type(type), heads(70):type(type), heads(70):type(type) },
               { at(55), at { 51, 52 }, at { 52, 53 } }
            )
         end
      end
   end)

   it('leaves out hidden keys and values from a lone query too', function()
      local seen = B(1, 21):fill(1)
      seen[{ 1, { 7, 9 } }] = 0
      checkIgnores(
         function(q, k, v) return attend(q, k, v, { attnMask = seen }) end,
         { torch.randn(2, 2, 1, 16), torch.randn(2, 2, 21, 16), torch.randn(2, 2, 21, 16) },
         { false, at { 7, 8 }, at { 8, 9 } }
      )
   end)

   it('leaves out padding that comes later in a causal sequence', function()
      local function f(q, k, v)
         torch.manualSeed(3)
         local options = { isCausal = true, dropoutP = 0.2 }
         return attend(q, k, v, options):narrow(3, 1, 53)
      end
      local padding = at { 54, 60 }
      checkIgnores(f, { heads(60), heads(60), heads(60) }, { padding, padding, padding })
   end)

   it('leaves padding out of the weights of an encoder', function()
      local layer = nn.TransformerEncoderLayer(6, 2, { dropout = 0, batchFirst = true })
      local function f(x)
         local result = layer:requireGrad()(x, nil, B { { 0, 0, 1 } }):narrow(2, 1, 2)
         local ofWeights =
            torch.autograd.grad(result[{ 1, 1, 1 }], (layer:parameters()), { retainGraph = true })
         return result + ofWeights[1]:sum()
      end
      checkIgnores(f, { torch.randn(1, 3, 6) }, { { 1, 3 } })
   end)

   it('leaves padding out of a layer, and of the gradients of its weights', function()
      for _, needWeights in ipairs { true, false } do
         local layer = nn.MultiheadAttention(6, 2):requireGrad()
         local query, memory, padding = torch.randn(3, 2, 6), torch.randn(4, 2, 6), B(2, 4):zero()
         padding[{ 2, 4 }] = 1
         local function run()
            layer:zeroGradParameters()
            local result = layer(query, memory, memory, padding, needWeights)
            result:sum():backward()
            return { result:detach(), layer.in_proj_weight.grad:clone() }
         end
         local clean = run()
         memory[{ 4, 2 }] = 0 / 0
         assert.close(clean, run())
      end
   end)
end)
