local draw = require 'test.support.draw'
local gradcheck = require 'test.support.gradcheck'
local shell = require 'test.support.shell'

local F, Tensor, Long, Byte = nn.functional, torch.DoubleTensor, torch.LongTensor, torch.ByteTensor
local INF, NAN = math.huge, 0 / 0

local function T(...) return draw.layout(draw.tensor { ... }) end

-- Neighbouring longs, which a double cannot tell apart.
local function huge(offsets) return Long(offsets):add(2 ^ 60) end

describe('a function from PyTorch', function()
   it('is the same in torch, in nn.functional and as a method', function()
      local x = Tensor { { 3, 1, 2 }, { 0, 5, 4 } }
      for _, result in ipairs { torch.argmin(x, 2), F.argmin(x, { dim = 2 }), x:argmin(-1) } do
         assert.close(Long { 2, 1 }, result)
      end
      assert.close(Long { { 2 }, { 1 } }, x:argmin(2, { keepdim = true }))
      assert.raises(function() x:argmin(2, { dim = 1 }) end, 'argmin', 'twice')
      assert.raises(function() x:argsort { decending = true } end, 'unknown option')
   end)

   it('works in place only as a method that is element-wise, or adds', function()
      local x = Tensor { 8, NAN }
      assert.close({ 8, 0 }, torch.nanToNum(x))
      assert.close({ 3, NAN }, torch.log2(x))
      assert.close({ 9, NAN }, torch.scatterAdd(x, 1, Long { 1 }, Tensor { 1 }))
      assert.close(Byte { 0, 0 }, x:logicalNot())
      assert.close({ 8, NAN }, x)
      x:log2():nanToNum({ nan = 7 }):scatterAdd(1, Long { 2 }, Tensor { 1 })
      assert.close({ 3, 8 }, x)
   end)

   it("loads on first use, and leaves a program's own of that name alone", function()
      local result = shell.th {
         '-e',
         [[require 'nn'
         assert(not package.loaded['torch.math.modern.counting'])
         function torch.unique() return 'own' end
         function torch.Tensor:unsqueeze() return 'own' end
         function torch.Tensor:shape() return 'own' end
         local x = torch.ones(2)
         io.write(x:unique():size(1), torch.unique(), x:unsqueeze(), x:shape())]],
      }
      assert.are.same({ out = '1ownownown', err = '', status = 0 }, result)
   end)

   it('is refused by a graph if the size of its result depends on values', function()
      for _, f in ipairs { torch.unique, torch.bincount, torch.repeatInterleave } do
         assert.raises(function() nn.Graph(f)(Long { 1, 2 }) end, 'depends on values')
      end
      local graph = nn.Graph(function(x, n) return x:repeatInterleave(n, { outputSize = 3 }) end)
      assert.close({ 5, 6, 6 }, graph(Tensor { 5, 6 }, Long { 1, 2 }))
      assert.close({ 5, 5, 5 }, graph(Tensor { 5, 6 }, Long { 3, 0 }))
      assert.raises(function() graph(Tensor { 5, 6 }, Long { 1, 1 }) end, 'not between 3 and 3')
   end)
end)

describe('making tensors', function()
   it('follows the sizes and the type of a model, and not its tracking', function()
      local x = T(2, 3):float():requireGrad()
      assert.close(torch.FloatTensor(2, 3):fill(1), torch.onesLike(x))
      assert.close(Long(2, 3):fill(4), torch.fullLike(x, 4.5, { dtype = 'torch.LongTensor' }))
      assert.is_false(torch.zerosLike(x):requiresGrad())
      assert.are.equal(0, torch.zerosLike(F.sum(x)):dim())
      assert.close({ 2, 0 }, torch.full({ 2, 0 }, 1):size():totable())
      assert.raises(function() torch.fullLike(Byte(1), 300) end, 'does not fit')
   end)

   it('draws what torch.rand and torch.randn would', function()
      local generator = torch.Generator()
      for like, plain in pairs { [torch.randLike] = torch.rand, [torch.randnLike] = torch.randn } do
         torch.manualSeed(generator, 3)
         torch.manualSeed(3)
         assert.close(plain(2, 3), like(T(2, 3), { generator = generator }))
      end
      assert.raises(function() torch.randLike(Long(2)) end, 'floating dtype')
   end)

   it('gives the grids of vectors as they were given, in a list or not', function()
      local grids = torch.meshgrid({ Tensor { 1, 2 }, Tensor { 3, 4, 5 } }, { indexing = 'xy' })
      assert.close({ { { 1, 2 }, { 1, 2 }, { 1, 2 } }, { { 3, 3 }, { 4, 4 }, { 5, 5 } } }, grids)
      assert.close(
         grids,
         { torch.meshgrid(Tensor { 1, 2 }, Tensor { 3, 4, 5 }, { indexing = 'xy' }) }
      )
      assert.raises(function() torch.meshgrid(T(2, 2)) end, 'no vector')
   end)
end)

describe('views from PyTorch', function()
   it('share their elements', function()
      local x = torch.zeros(2, 2)
      x:unbind(2)[2]:unsqueeze(-1):fill(1)
      assert.close({ { 0, 1 }, { 0, 1 } }, x)
      assert.are.equal(0, x[1]:unbind()[1]:dim())
      assert.raises(function() x:unbind(3) end, 'no dimension 3')
   end)

   it('keep a size where expand is given -1, which a new dimension has not', function()
      assert.close({ 4, 2, 3 }, T(2, 1):expand(4, -1, 3):size():totable())
      assert.raises(function() T(2):expand(-1, 2) end, 'expand')
   end)
end)

describe('elements', function()
   it('have the error function, logarithms and exponentials, with their derivatives', function()
      assert.close({ 0.5204998778130465, -1 }, torch.erf(Tensor { 0.5, -INF }), 1e-15)
      assert.are.equal(1e-20, torch.expm1(1e-20))
      assert.close({ 0, 2, 2, -4 }, torch.ops.roundEven(Tensor { 0.5, 1.5, 2.5, -3.5 }))
      for _, f in ipairs { torch.erf, torch.log2, torch.expm1, torch.asinh, torch.atanh } do
         gradcheck(f, { Tensor { 0.2, 0.7 } }, { second = true })
      end
      gradcheck(torch.acosh, { Tensor { 1.5, 4 } }, { second = true })
   end)

   it('are true unless they are 0, whatever their types and shapes', function()
      local column, row = Tensor { { NAN }, { 0 } }, Long { { 0, 256 } }
      assert.close(Byte { { 0, 1 }, { 0, 0 } }, column:logicalAnd(row))
      assert.close(Byte { { 1, 1 }, { 0, 1 } }, column:logicalOr(row))
   end)

   it('become the extremes of their type where they are infinite, with no gradient', function()
      local x = Tensor({ INF, -INF, NAN, 2 }):half():requireGrad()
      local finite = torch.nanToNum(x)
      finite:backward(torch.onesLike(x))
      assert.close({ 65504, -65504, 0, 2 }, finite:double())
      assert.close({ 0, 0, 0, 1 }, x.grad:double())
   end)

   it('are close within a tolerance that an infinity does not widen', function()
      assert.is_true(Tensor({ 1 + 9e-6, INF }):allclose(Tensor { 1, INF }))
      assert.is_false(Tensor({ 1 + 2e-5 }):allclose(Tensor { 1 }))
      assert.is_false(Tensor({ 1 }):allclose(Tensor { INF }))
      assert.is_false(Tensor({ NAN }):allclose(Tensor { NAN }))
      assert.is_true(Tensor({ NAN }):allclose(Tensor { NAN }, { equalNan = true }))
      assert.is_false(huge({ 1 }):allclose(huge { 2 }, { rtol = 0 }))
      assert.is_false(Long({ 2 ^ 62 + 2 ^ 61 }):allclose(Long { -2 ^ 62 }))
      assert.raises(function() T(2):allclose(T(2):float()) end, 'allclose', 'FloatTensor')
   end)
end)

describe('torch.scatterAdd', function()
   local index = Long { { 2 }, { 2 } }

   it('takes an index that is smaller than the rest', function()
      local source = Tensor { { 1, 9 }, { 2, 9 }, { 9, 9 } }
      assert.close({ { 0, 0 }, { 3, 0 } }, torch.zeros(2, 2):scatterAdd(1, index, source))
      local function f(x, terms) return torch.scatterAdd(x, 1, index, terms) ^ 2 end
      gradcheck(f, { T(2, 2), T(3, 2) }, { second = true })
   end)

   it('changes nothing if an index does not fit', function()
      local x = torch.zeros(1, 2)
      assert.raises(function() x:scatterAdd(1, index, T(2, 1)) end, 'out of range')
      assert.raises(function() x:scatterAdd(2, index, T(2, 1)) end, 'scatterAdd', 'does not fit')
      assert.close({ { 0, 0 } }, x)
   end)
end)

describe('counting', function()
   it('finds distinct elements, of which each NaN is one', function()
      local values, inverse, counts =
         Tensor({ { NAN, 2 }, { 2, NAN } }):unique { returnInverse = true, returnCounts = true }
      assert.close(
         { { 2, NAN, NAN }, { { 2, 1 }, { 1, 3 } }, { 2, 1, 1 } },
         { values, inverse, counts }
      )
      assert.close({ 1, 2 }, huge({ 2, 1, 2 }):unique() - 2 ^ 60)
      assert.are.equal(0, Tensor():unique():nElement())
   end)

   it('orders distinct slices by their first elements first', function()
      local x = Long { { 1, 1, 1, 1, 2 }, { 0, 9, 9, 9, 9 }, { 1, 1, 1, 1, 1 }, { 0, 9, 9, 9, 9 } }
      local rows, counts = x:unique { dim = 1, returnCounts = true }
      assert.close({ x:index(1, Long { 2, 3, 1 }), Long { 2, 1, 1 } }, { rows, counts })
      assert.close(rows:t(), x:t():unique { dim = 2 })
   end)

   it('puts labels, which count from 1, in bins', function()
      assert.close(Long { 0, 300, 0 }, Byte(300):fill(2):bincount { minlength = 3 })
      assert.close({ 4, 0, 3 }, Long({ 3, 3, 1 }):bincount { weights = Tensor { 1, 2, 4 } })
      assert.close(Long { 0, 0 }, Long():bincount { minlength = 2 })
      assert.raises(function() Long({ 0 }):bincount() end, 'counting starts at 1')
      assert.raises(function() T(2):bincount() end, 'integers')
   end)

   it('repeats slices into a new tensor, also none or many times', function()
      local x = Tensor { { 1, 2 }, { 3, 4 } }
      x:repeatInterleave(1):zero()
      assert.close({ { 1, 2 }, { 1, 2 }, { 3, 4 }, { 3, 4 } }, x:repeatInterleave(2, 1))
      assert.close({ { 2, 2 }, { 4, 4 } }, x:repeatInterleave(Long { 0, 2 }, -1))
      assert.close(x:view(4, 1):expand(4, 9):reshape(36), x:repeatInterleave(9))
      assert.close(Long { 1, 3, 3 }, torch.repeatInterleave(Long { 1, 0, 2, 0 }))
      assert.are.equal(0, x:repeatInterleave(0):nElement())
      assert.raises(function() x:repeatInterleave(Long { 2, -1 }, 1) end, 'count -1')
      assert.raises(function() x:repeatInterleave(Long { 1, 1, 1 }, 1) end, '3 counts')
      assert.raises(function() x:repeatInterleave(2, { outputSize = 7 }) end, 'must be 8')
   end)
end)

describe('order', function()
   it('keeps ties as they were, with NaN as the largest', function()
      local x = Tensor { 2, NAN, 1, 2 }
      assert.close(Long { 3, 1, 4, 2 }, x:argsort())
      assert.close(Long { 2, 1, 4, 3 }, x:argsort { descending = true })
      assert.close(2, x:argmin())
      assert.close(2, huge({ 2, 1, 1 }):argmin())
      assert.raises(function() Tensor():argmin() end, 'no elements')
   end)

   it('has quantiles between its elements, which an infinity beside them does not spoil', function()
      local x = Tensor { 4, 1, INF, 2 }
      assert.close({ 1, 3, INF, INF }, x:quantile { 0, 0.5, 0.9, 1 })
      for mode, value in pairs { lower = 2, higher = 4, midpoint = 3, nearest = 2 } do
         assert.close(value, x:quantile(0.4, { interpolation = mode }))
      end
      assert.close(
         { { NAN }, { 2 } },
         Tensor({ { 1, NAN }, { 2, 3 } }):quantile(0, 2, { keepdim = true })
      )
      gradcheck(function(y, q) return y:quantile(q, 1) end, { T(4, 2), Tensor { 0.1, 0.6 } })
      assert.raises(function() x:quantile(Tensor { 1.5 }) end, 'quantile', '1.5')
      assert.raises(function() Tensor():quantile(0.5) end, 'no elements')
   end)
end)

describe('full and the functions that end in Like', function()
   it('take a device, and may track their result', function()
      local x, how = torch.FloatTensor(2), { device = 'cpu', requiresGrad = true }
      for _, made in ipairs {
         torch.full({ 2 }, 1, how),
         torch.fullLike(x, 1, how),
         torch.onesLike(x, how),
         torch.randnLike(x, how),
      } do
         (made * 3):sum():backward()
         assert.close({ 3, 3 }, made.grad)
         assert.is_false(torch.zerosLike(made):requiresGrad())
      end
      assert.raises(function() torch.zerosLike(x, { device = 'gpu' }) end, 'device must be')
   end)
end)

describe('the extremes of a LongTensor', function()
   it('are found at any place', function()
      for place = 1, 11 do
         local x = torch.LongTensor(11):fill(-5)
         x[place] = 2 ^ 40
         assert.are.same({ -5, 2 ^ 40, -2 ^ 40 }, { x:min(), x:max(), (-x):min() })
      end
   end)
end)
