local draw = require 'test.support.draw'
local gradcheck = require 'test.support.gradcheck'

local F, Tensor, Long = nn.functional, torch.DoubleTensor, torch.LongTensor

local function T(...) return draw.layout(draw.tensor { ... }) end

local function refuses(text, f, ...)
   local ok, message = pcall(f, ...)
   assert.is_false(ok)
   assert.matches(text, message, 1, true)
end

before_each(function() draw.seed(5) end)

describe('arithmetic in nn.functional', function()
   it('broadcasts both sides, and takes a number for either', function()
      local column, row = Tensor { { 1 }, { 2 } }, Tensor { 10, 20 }
      assert.close({ { 21, 41 }, { 22, 42 } }, F.add(column, row, { alpha = 2 }))
      assert.close({ -9, -19 }, F.sub(1, row))
      assert.close({ { 2 }, { 4 } }, F.pow(2, column))
      assert.close({ { 1, 0 }, { 2, 0 } }, F.where(torch.ByteTensor { 1, 0 }, column, 0))
   end)

   it('keeps integers whole until a fraction comes in', function()
      assert.close(Long { 6, -14 }, F.mul(Long { 3, -7 }, 2))
      assert.close(Tensor { 1.5, -3.5 }, F.mul(Long { 3, -7 }, 0.5))
      assert.close(Tensor { 1.5, -3.5 }, F.div(Long { 3, -7 }, 2))
      assert.close(Long { 1, -3 }, F.div(Long { 3, -7 }, 2, { roundingMode = 'trunc' }))
      assert.close(Long { 1, -4 }, F.div(Long { 3, -7 }, 2, { roundingMode = 'floor' }))
   end)

   it(
      'floors the exact quotient rather than the rounded one',
      function()
         assert.close({ 9, math.huge }, F.div(1, Tensor { 0.1, 0 }, { roundingMode = 'floor' }))
      end
   )

   it('tells NaN, infinite and finite elements apart', function()
      local x = Tensor { 1, 0 / 0, -math.huge }
      assert.close(
         { { 0, 1, 0 }, { 0, 0, 1 }, { 1, 0, 0 } },
         { F.isnan(x), F.isinf(x), F.isfinite(x) }
      )
   end)

   it('names what it refuses', function()
      refuses('torch.DoubleTensor with a torch.LongTensor', F.add, T(2), Long(2))
      refuses('2x3 and 3x2', F.mul, T(2, 3), T(3, 2))
      refuses('"round"', F.div, T(2), 2, { roundingMode = 'round' })
      refuses('expected a tensor, got nil', F.maskedFill, T(2), nil, 1)
   end)
end)

describe('reductions in nn.functional', function()
   it('drop their dimensions unless told to keep them', function()
      local x = Tensor { { 1, 5, 5 }, { 2, -1, 0 } }
      assert.close({ 11, 1 }, F.sum(x, { dim = -1 }))
      assert.close({ { 2, 5, 5 } }, F.amax(x, { dim = 1, keepdim = true }))
      assert.close(Long { 2, 1 }, F.argmax(x, { dim = 2 }))
      assert.close(Long { { 2 } }, F.argmax(x, { keepdim = true }))
      assert.close({ 0.25, 9, 6.25 }, F.var(x, { dim = 1, correction = 0 }))
      assert.are.equal(0, F.mean(x):dim())
   end)

   it('add small integers up in longs', function()
      assert.close(400, F.sum(torch.ByteTensor { 200, 200 }))
      assert.close(Long { 200, 400 }, F.cumsum(torch.ByteTensor { 200, 200 }, 1))
   end)

   it('take logsumexp of large and of infinite values', function()
      local x = Tensor { { 1000, 1000 }, { -math.huge, -math.huge } }
      assert.close({ 1000 + math.log(2), -math.huge }, F.logsumexp(x, 2))
      gradcheck(function(y) return F.logsumexp(y, { 1, 3 }) end, { T(2, 2, 2) }, { second = true })
   end)

   it('refuse a dimension that is absent, repeated or fractional', function()
      refuses('no dimension 3', F.sum, T(2, 2), { dim = 3 })
      refuses('named twice', F.sum, T(2, 2), { dim = { 2, -1 } })
      refuses('1.5', F.argmax, T(2, 2), { dim = 1.5 })
   end)
end)

describe('shapes in nn.functional', function()
   local x = Tensor { { 1, 2, 3 }, { 4, 5, 6 } }

   it('are rearranged as in PyTorch', function()
      assert.close({ { 6, 1, 2 }, { 3, 4, 5 } }, F.roll(x, 1))
      assert.close({ { 5, 6, 4 }, { 2, 3, 1 } }, F.roll(x, { 3, -1 }, { dims = { 1, 2 } }))
      assert.close({ { 6, 5, 4 }, { 3, 2, 1 } }, F.flip(x, { 1, -1 }))
      assert.close(x:t(), F.stack({ x[1], x[2] }, { dim = -1 }))
      assert.close({ 1, 4, 2, 5, 3, 6 }, F.flatten(x:t()))
      assert.close({ { 9, 1, 2 } }, F.pad(x, { 1, -1, 0, -1 }, { value = 9 }))
      assert.close({ { { 1, 4, 2, 5, 3, 6 } } }, F.pixelShuffle(x:view(2, 1, 3), 1, 2))
   end)

   it(
      'let a concatenation grow from a blank tensor',
      function() assert.close(x, F.cat({ Tensor(), x }, { dim = 2 })) end
   )

   it('never share memory with the input of a roll or a flip', function()
      F.roll(x, 0):zero()
      F.flip(x, {}):zero()
      assert.are.equal(21, x:sum())
   end)

   it('are checked', function()
      refuses('tensor 2 is a 3x2', F.stack, { x, x:t() })
      refuses('2 shifts for 1 dimensions', F.roll, x, { 1, 1 }, { dims = 1 })
      refuses('comes after', F.flatten, x, { startDim = 2, endDim = 1 })
      refuses('two amounts', F.pad, x, { 1, 2, 3 })
   end)
end)

describe('F.matmul', function()
   it('multiplies each pair of matrices in batches that broadcast', function()
      for _ = 1, 20 do
         local n, m, rows, inner, columns = unpack(draw.sizes(5, 4))
         local a, b = T(n, 1, rows, inner), T(m, inner, columns)
         local i, j = draw.integer(1, n), draw.integer(1, m)
         assert.close(a[i][1] * b[j], F.matmul(a, b)[i][j])
         assert.close(a[i][1] * b[j], F.matmul(a, b[j])[i][1])
         assert.close(b[j]:t() * a[i][1][1], F.matmul(a[i][1][1], b)[j])
      end
   end)

   it('is twice differentiable', function()
      gradcheck(F.matmul, { T(2, 1, 1, 2), T(2, 2, 2) }, { second = true })
      gradcheck(F.matmul, { T(2, 2, 2), T(2) }, { second = true })
   end)

   it(
      'names operands that do not fit',
      function() refuses('a 2x3 DoubleTensor by a 2x3 DoubleTensor', F.matmul, T(2, 3), T(2, 3)) end
   )
end)

describe('F.einsum', function()
   it('gives products, transposes, diagonals and traces', function()
      for _ = 1, 20 do
         local n, m, k = unpack(draw.sizes(3, 4))
         local a, b, c, v = T(n, m), T(m, k), T(k, k), T(k)
         assert.close(a * b * v, F.einsum('ij,jk,k', a, b, v))
         assert.close((a * b):t(), F.einsum('...j, jk -> k...', { a, b }))
         assert.close(torch.ger(v, c:diag()), F.einsum('i,jj->ij', v, c))
         assert.close(c:trace(), F.einsum('ii', c))
      end
   end)

   it('is twice differentiable', function()
      local function f(a, b) return F.einsum('iij,kj->ki', a, b) end
      gradcheck(f, { T(2, 2, 2), T(3, 2) }, { second = true })
   end)

   it('says what is wrong with an equation', function()
      local x = T(2, 3)
      refuses('has 2 operands, not 1', F.einsum, 'ij,jk', x)
      refuses('"ijk" does not fit', F.einsum, 'ijk', x)
      refuses('expected a letter at "1"', F.einsum, 'i1', x)
      refuses("'k' is in no operand", F.einsum, 'ij->k', x)
      refuses("'i' twice", F.einsum, 'ij->ii', x)
      refuses('does not match', F.einsum, 'ij,ji', x, x)
      refuses('up to 16 dimensions', F.einsum, ('i'):rep(40), x)
   end)
end)
