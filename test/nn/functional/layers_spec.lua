local draw = require 'test.support.draw'
local gradcheck = require 'test.support.gradcheck'

local F, Tensor, Long = nn.functional, torch.DoubleTensor, torch.LongTensor

local function T(...) return draw.layout(draw.tensor { ... }) end

local function refuses(text, f, ...)
   local ok, message = pcall(f, ...)
   assert.is_false(ok)
   assert.matches(text, message, 1, true)
end

before_each(function() draw.seed(7) end)

describe('the options of nn.functional', function()
   it('are named when they are unknown or of the wrong kind', function()
      refuses(
         'option "strides"; the options are bias, dilation',
         F.conv2d,
         T(1, 2, 2),
         T(1, 1, 1, 1),
         { strides = 2 }
      )
      refuses('dropout: training must be true or false, not 0', F.dropout, T(2), { training = 0 })
      refuses('"mean", "none", "sum", not "all"', F.l1Loss, T(2), T(2), { reduction = 'all' })
   end)

   it('are left as they were given', function()
      local options = { padding = 'same' }
      F.conv1d(T(1, 3), T(1, 1, 2), options)
      assert.are.same({ padding = 'same' }, options)
   end)
end)

describe('convolution and pooling in nn.functional', function()
   local ramp = Tensor { { { 1, 2, 3, 4 } } }

   it('put the odd zero of "same" padding last', function()
      assert.close(
         { { { 3, 5, 7, 4 } } },
         F.conv1d(ramp, torch.ones(1, 1, 2), { padding = 'same' })
      )
      refuses('stride of 1', F.conv1d, ramp, T(1, 1, 2), { padding = 'same', stride = 2 })
   end)

   it('take an output padding that only the dilation exceeds', function()
      local function f(x, weight)
         return F.convTranspose2d(x, weight, { dilation = 2, outputPadding = { 0, 1 } })
      end
      assert.close({ { { 1, 2, 4, 6, 3, 4, 0 } } }, f(ramp, torch.ones(1, 1, 1, 2)))
      gradcheck(f, { T(1, 2, 2), T(1, 1, 2, 2) })
   end)

   it('divide even a partial window by divisorOverride', function()
      local options = { ceilMode = true, divisorOverride = 2 }
      assert.close({ { { 3, 2 } } }, F.avgPool2d(ramp, { 1, 3 }, options))
   end)

   it('give indices only when asked', function()
      assert.are.equal(1, select('#', F.maxPool2d(ramp, { 1, 2 })))
      assert.close(
         Long { { { 2, 4 } } },
         select(2, F.maxPool2d(ramp, { 1, 2 }, { returnIndices = true }))
      )
   end)

   it(
      'keep a size that is false',
      function() assert.close({ { { 1.5, 3.5 } } }, F.adaptiveAvgPool2d(ramp, { false, 2 })) end
   )
end)

describe('F.interpolate', function()
   local ramp = Tensor { { { { 1, 2, 3, 4 } } } }

   it('samples in the way of each mode', function()
      local function halved(mode, antialias)
         return F.flatten(
            F.interpolate(ramp, { size = { 1, 2 }, mode = mode, antialias = antialias })
         )
      end
      assert.close({ 1, 3 }, halved())
      assert.close({ 2, 4 }, halved 'nearest-exact')
      assert.close({ 1.5, 3.5 }, halved 'area')
      assert.close({ 12 / 7, 23 / 7 }, halved('bilinear', true))
   end)

   it('keeps a flat image flat when it avoids aliasing', function()
      for _, mode in ipairs { 'bilinear', 'bicubic', 'lanczos' } do
         local options = { size = { 3, 11 }, mode = mode, antialias = true }
         assert.close(torch.ones(1, 2, 3, 11), F.interpolate(torch.ones(1, 2, 8, 5), options))
      end
   end)

   it('refuses options that do not go together', function()
      refuses('either size', F.interpolate, ramp, { size = 2, scaleFactor = 2 })
      refuses('"linear" cannot resize', F.interpolate, ramp, { size = 2, mode = 'linear' })
      refuses('alignCorners', F.interpolate, ramp, { size = 2, alignCorners = true })
   end)
end)

describe('F.embedding', function()
   it('scales gradients, and not values, by its options', function()
      local weight = Tensor({ { 1 }, { 2 }, { 3 } }):requireGrad()
      local rows =
         F.embedding(Long { 1, 3, 1 }, weight, { paddingIdx = -1, scaleGradByFreq = true })
      rows:backward(Tensor { { 1 }, { 1 }, { 5 } })
      assert.close({ { 1 }, { 3 }, { 1 } }, rows)
      assert.close({ { 3 }, { 0 }, { 0 } }, weight.grad)
   end)

   it('shortens only the rows that it reads', function()
      local weight = Tensor { { 3, 4 }, { 6, 8 } }
      F.embedding(Long { 2 }, weight, { maxNorm = 1 })
      assert.close({ { 3, 4 }, { 0.6, 0.8 } }, weight, 1e-6)
   end)

   it('is a product with F.oneHot', function()
      local indices, weight = Long { { 2, 1 }, { 3, 3 } }, T(3, 4)
      assert.close(F.matmul(F.oneHot(indices):double(), weight), F.embedding(indices, weight))
   end)
end)

describe('activations in nn.functional', function()
   it('work in place on a tracked tensor', function()
      gradcheck(function(x)
         local y = x * 2
         assert.is_true(rawequal(y, F.silu(y, { inplace = true })))
         assert.close(F.silu(x * 2), y)
         return y
      end, { T(3) })
   end)

   it('drop the same elements of a value and of its gradient', function()
      torch.manualSeed(1)
      local x = torch.ones(2000):requireGrad()
      local y = F.dropout(x, { p = 0.75 })
      F.sum(y):backward()
      assert.close(y, x.grad)
      assert.close({ 0, 4 }, { F.amin(y), F.amax(y) })
      assert.close(1, F.mean(y), 0.1)
      refuses('1.5', F.dropout, x, { p = 1.5 })
   end)

   it('drop the same elements in place, whatever the layout', function()
      for _, x in ipairs { T(40, 30), T(30, 40):t() } do
         torch.manualSeed(1)
         local expected = F.dropout(x)
         torch.manualSeed(1)
         F.dropout(x, { inplace = true })
         assert.close(expected, x)
      end
      refuses('not defined for', F.dropout, torch.LongTensor { 1 })
   end)
end)

describe('scaling in nn.functional', function()
   it('moves the running statistics of a batch norm only in training', function()
      local x, mean, variance = Tensor { { 1 }, { 3 } }, Tensor { 0 }, Tensor { 1 }
      assert.close(x, F.batchNorm(x, mean, variance, { eps = 0 }))
      assert.close({ { -1 }, { 1 } }, F.batchNorm(x, mean, variance, { training = true, eps = 0 }))
      assert.close({ { 0.2 }, { 1.1 } }, { mean, variance })
      refuses('running mean', F.batchNorm, x)
   end)

   it(
      'normalises rows, and leaves zeros alone',
      function()
         assert.close({ { 0.6, 0.8 }, { 0, 0 } }, F.normalize(Tensor { { 3, 4 }, { 0, 0 } }))
      end
   )
end)

describe('losses in nn.functional', function()
   it('give smoothed labels the loss of the same probabilities', function()
      local x, labels, weight = T(4, 3), Long { 3, 1, 2, 3 }, Tensor { 1, 2, 3 }
      local options = { weight = weight, labelSmoothing = 0.2, reduction = 'none' }
      local chances = F.oneHot(labels):double()
      local expected = -(F.logSoftmax(x, { dim = 2 }):cmul(chances * 0.8 + 0.2 / 3) * weight)
      assert.close(expected, F.crossEntropy(x, labels, options))
      assert.close(expected, F.crossEntropy(x, chances, options))
   end)

   it(
      'take a weighted mean over the weights',
      function()
         assert.close(
            13 / 4,
            F.mseLoss(Tensor { 1, 2 }, Tensor { 0 }, { weight = Tensor { 1, 3 } })
         )
      end
   )

   it('are twice differentiable', function()
      local weight = Tensor { 0.5, 2 }
      for name, options in pairs {
         crossEntropy = { weight = weight, labelSmoothing = 0.1 },
         binaryCrossEntropyWithLogits = { posWeight = weight },
         klDiv = { reduction = 'batchmean' },
         smoothL1Loss = { beta = 0.5 },
      } do
         draw.seed(3)
         local function loss(x, target) return F[name](x, target, options) end
         gradcheck(loss, { T(2, 2), draw.tensor({ 2, 2 }, 0.1, 1) }, { second = true })
      end
   end)

   it('never pair off a target of another shape', function()
      refuses('do not broadcast', F.mseLoss, T(2, 3), T(3, 2))
      refuses('target cannot be a 3x2', F.binaryCrossEntropyWithLogits, T(2, 3), T(3, 2))
      refuses('labels of size 2, not 2x1', F.crossEntropy, T(2, 3), Long { { 1 }, { 2 } })
   end)
end)
