local draw = require 'test.support.draw'
local gradcheck = require 'test.support.gradcheck'

local F, Tensor, Long = nn.functional, torch.DoubleTensor, torch.LongTensor
local INF, NAN, SECOND = math.huge, 0 / 0, { second = true }

local function T(...) return draw.layout(draw.tensor { ... }) end

local function gradientOf(f, x)
   x = x:clone():requireGrad()
   F.sum(f(x)):backward()
   return x.grad
end

describe('torch.searchsorted', function()
   it('counts the elements that come before each value #kernel', function()
      for length = 1, 9 do
         local sorted, values = T(2, length):mul(3):round():sort(2), T(2, 19):mul(4):round()
         local column, shape = values:unsqueeze(3), { 2, 19, length }
         local all = sorted:unsqueeze(2):expand(unpack(shape))
         for side, before in pairs { left = all.lt, right = all.le } do
            local counts = F.sum(before(all, column:expand(unpack(shape))), { dim = 3 })
            assert.close(counts + 1, torch.searchsorted(sorted, values, { side = side }))
         end
      end
   end)

   it('puts NaN last, and is exact for any type', function()
      assert.close({ 2, 3 }, torch.searchsorted(Tensor { 1, INF, NAN }, Tensor { INF, NAN }))
      assert.close({ 2 }, torch.searchsorted(Long({ 0, 2 }):add(2 ^ 60), Long({ 1 }):add(2 ^ 60)))
      assert.close(3, torch.searchsorted(Long { 1, 2, 3 }, 2.5))
      assert.close(3, torch.searchsorted(torch.ByteTensor { 1, 200 }, 300))
      assert.close(1, torch.searchsorted(Tensor(), 7))
      assert.close(2, torch.searchsorted(Tensor { 9, 1 }, 5, { sorter = Long { 2, 1 } }))
      assert.raises(function() torch.searchsorted(T(2, 3), T(3, 3)) end, 'all sizes but the last')
   end)
end)

describe('torch.cdist', function()
   it('is the norm of each difference, in value and in gradient #kernel', function()
      for _, sizes in ipairs { { 7, 37, 3 }, { 261, 2, 35 } } do
         local x, y = T(2, sizes[1], sizes[3]), T(sizes[2], sizes[3])
         for _, p in ipairs { 2, 1, INF, 0.5, 3 } do
            local function ours(a) return torch.cdist(a, y, p) end
            local function plain(a)
               return torch.linalg.vectorNorm(F.sub(a:unsqueeze(3), y), { ord = p, dim = 4 })
            end
            assert.close(plain(x), ours(x), 1e-9)
            assert.close(gradientOf(plain, x), gradientOf(ours, x), 1e-7)
         end
      end
      gradcheck(torch.cdist, { Tensor { { 1, 2 }, { 0, 4 } }, Tensor { { 1, 3 } } }, SECOND)
      gradcheck(function(x, y) return torch.cdist(x, y, 3) end, { T(2, 2), T(2, 2) }, SECOND)
   end)

   it('keeps the digits of near, huge and tiny points, and has no gradient at 0', function()
      local x = torch.FloatTensor(30, 2):fill(4096)
      assert.close(
         2 ^ -10,
         torch.cdist(x, x:clone():add(torch.FloatTensor { 2 ^ -10, 0 })):max(),
         0
      )
      assert.close(torch.zerosLike(x), gradientOf(function(a) return torch.cdist(a, a) end, x))
      for _, scale in ipairs { 1e30, 1e-30 } do
         local point = torch.FloatTensor { { 3 * scale, 4 * scale } }
         assert.close(5, torch.cdist(point, torch.zerosLike(point)):item() / scale, 1e-6)
      end
      assert.close({ { NAN } }, torch.cdist(Tensor { { NAN, 1 } }, Tensor { { 0, 0 } }, INF))
      assert.raises(function() torch.cdist(T(2, 3), T(2, 4)) end, 'cdist', 'columns')
      assert.raises(function() torch.cdist(T(2, 3), T(2, 3), -1) end, 'cdist', 'at least 0')
   end)
end)

describe('the cosine of vectors', function()
   it('is 0 beside zeros, and right beside huge ones', function()
      local x = Tensor { { 0, 0 }, { 3e200, 4e200 } }
      assert.close({ 0, 0.6 }, F.cosineSimilarity(x, Tensor { 1, 0 }))
      gradcheck(function(a, b) return F.cosineSimilarity(a, b, 1) end, { T(3, 2), T(3, 1) }, SECOND)
   end)
end)

describe('a loss', function()
   it('of probabilities is finite at 0 and 1, and so is its gradient', function()
      local x, target = Tensor { 0, 1, 0, 1, 1e-20 }, Tensor { 0, 1, 1, 0, 0 }
      local function f(p) return F.binaryCrossEntropy(p, target, { reduction = 'none' }) end
      assert.close({ 0, 0, 100, 100, 0 }, f(x))
      assert.are.equal(1e-20, f(x)[5])
      assert.close({ 0, 0, -1, 1, 0 }, gradientOf(f, x) / 1e12, 1e-8)
      gradcheck(F.binaryCrossEntropy, { Tensor { 0.2, 0.9 }, Tensor { 0.5, 0.1 } }, SECOND)
      assert.raises(function() f(x * 2) end, 'binaryCrossEntropy', 'probability 2')
   end)

   it("of Huber's is quadratic only within delta", function()
      local how = { delta = 2, reduction = 'none' }
      assert.close({ 0.5, 8 }, F.huberLoss(Tensor { 1, -5 }, torch.zeros(2), how))
      assert.raises(function() F.huberLoss(T(2), T(2), { delta = 0 }) end, 'delta')
   end)

   it('of triplets is what the negative lacks of the margin', function()
      local a, p, n = Tensor { { 0 }, { 0 } }, Tensor { { 2 }, { 1 } }, Tensor { { 2.5 }, { 9 } }
      assert.close(0.25, F.tripletMarginLoss(a, p, n, { eps = 0 }))
      assert.close(1.25, F.tripletMarginLoss(a, p, n, { eps = 0, swap = true }))
   end)
end)

describe('activations', function()
   it('give new tensors, and fractions of integers', function()
      local x = Long { 0 }
      assert.close({ { 0.5 }, { 0 }, { 0 } }, { F.sigmoid(x), F.tanh(x), x })
      assert.close({ -1000, 0 }, F.logsigmoid(Tensor { -1000, 1000 }))
      assert.close({ 2, 3 }, F.glu(Tensor { 4, 3, 0, INF }))
      assert.raises(function() F.glu(T(2, 3)) end, 'glu', '2x3')
   end)
end)

describe('the CTC loss', function()
   local EACH = { reduction = 'none' }

   local function logProbs(...) return F.logSoftmax(T(...), { dim = -1 }) end

   -- Goes through every path of 3 classes, of which the first is the blank.
   local function byEnumeration(x, target)
      local frames, total = x:size(1), 0
      for path = 0, 3 ^ frames - 1 do
         local labels, score, last = '', 0, nil
         for t = 1, frames do
            local class = math.floor(path / 3 ^ (t - 1)) % 3 + 1
            if class ~= last and class ~= 1 then labels = labels .. class end
            score, last = score + x[t][class], class
         end
         if labels == table.concat(target) then total = total + math.exp(score) end
      end
      return -math.log(total)
   end

   it('sums all alignments, of padded targets or of joined ones #kernel', function()
      local x, frames, expected = logProbs(5, 4, 3), { 5, 4, 2, 2 }, {}
      for i, target in ipairs { { 2, 2, 3 }, { 3, 2 }, {}, { 3, 3 } } do
         expected[i] = byEnumeration(x[{ { 1, frames[i] }, i }], target)
      end
      x[{ { 3, 5 }, 3 }] = NAN
      local padded = Long { { 2, 2, 3 }, { 3, 2, -100 }, { 0, 0, 0 }, { 3, 3, 1 } }
      for _, targets in ipairs { padded, Long { 2, 2, 3, 3, 2, 3, 3 } } do
         assert.close(expected, F.ctcLoss(x, targets, frames, Long { 3, 2, 0, 2 }, EACH))
      end
      assert.close(expected[1] / 3, F.ctcLoss(x[{ {}, 1 }], Long { 2, 2, 3 }, 5, 3))
   end)

   it('has the derivatives of the scores before a log-softmax #kernel', function()
      local function f(scores)
         local x = F.logSoftmax(scores, { dim = 3 })
         return F.ctcLoss(x, Long { 1, 1, 2 }, { 4, 2 }, { 2, 1 }, { blank = 3 })
      end
      gradcheck(f, { T(4, 2, 3) }, SECOND)
      local function direct(x) return F.ctcLoss(x, Long { 2 }, 1, 1) end
      assert.close({ { 0.25, -0.25 } }, gradientOf(direct, Tensor({ { 0.25, 0.75 } }):log()))
   end)

   it('takes no gradient from padding, or from a target that is impossible', function()
      local x, targets = logProbs(3, 2, 3), Long { 2, 3, 3, 3, 3, 3 }
      x[{ 3, 1 }] = NAN
      for _, zeroInfinity in ipairs { false, true } do
         local how = { zeroInfinity = zeroInfinity, reduction = 'none' }
         local function f(a) return F.ctcLoss(a, targets, { 2, 3 }, { 1, 5 }, how) end
         assert.are.equal(zeroInfinity and 0 or INF, f(x)[2])
         local gradient = gradientOf(f, x)
         assert.close({ 0, 0 }, { gradient[{ {}, 2 }]:norm(), gradient[{ 3, 1 }]:norm() }, 0)
         assert.is_true(gradient[{ 1, 1 }]:norm() > 0)
      end
   end)

   it('is as exact in floats for a long input', function()
      local x, target = logProbs(1500, 4):float(), Long(10):random(2, 4)
      local function f(a) return F.ctcLoss(a, target, 1500, 10, EACH) end
      assert.close(gradientOf(f, x:double()), gradientOf(f, x):double(), 1e-5)
   end)

   it('names what it refuses', function()
      local function refuses(words, ...)
         local given = { ... }
         assert.raises(function() F.ctcLoss(T(3, 1, 4), unpack(given)) end, 'ctcLoss', words)
      end
      refuses('which is the blank', Long { { 2, 1 } }, { 3 }, { 2 })
      refuses('label 0', Long { { 0, 1 } }, { 3 }, { 2 })
      refuses('label 5', Long { { 5 } }, { 3 }, { 1 })
      refuses('input length 4', Long { { 2 } }, { 4 }, { 1 })
      refuses('target length 2', Long { { 2 } }, { 3 }, { 2 })
      refuses('must be 2, not 1', Long { 2, 2 }, { 3 }, { 1 })
      refuses('from 1 to 4, not 0', Long { { 2 } }, { 3 }, { 1 }, { blank = 0 })
   end)

   it('follows the sizes and the lengths of each run of a graph', function()
      local graph = nn.Graph(F.ctcLoss, { dynamic = { { 1 } } })
      for frames = 3, 4 do
         local given =
            { logProbs(frames, 1, 3), Long { { 2, 3 } }, Long { frames }, Long { frames - 2 } }
         assert.close(F.ctcLoss(unpack(given)), graph(unpack(given)))
      end
      assert.are.equal(1, graph:stats().captures)
   end)
end)
