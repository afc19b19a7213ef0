local draw = require 'test.support.draw'
local gradcheck = require 'test.support.gradcheck'

local function regular(n) return draw.tensor { n, n } + torch.eye(n) * (n + 1) end

local function gram(x) return x:t() * x end

local function triangleOf(x, triangle) return triangle == 'U' and torch.triu(x) or torch.tril(x) end

-- Runs `check(rows, columns, varied)` on random sizes. `varied` gives a tensor the round's type,
-- float or double, and a random layout.
local function forMatrices(check)
   for round = 1, 16 do
      local kind = round % 2 == 0 and 'torch.FloatTensor' or 'torch.DoubleTensor'
      check(
         draw.integer(1, 6),
         draw.integer(1, 6),
         function(x) return draw.layout(x:type(kind)) end
      )
   end
end

local function assertOrthonormal(q) assert.close(torch.eye(q:size(2)):typeAs(q), gram(q)) end

describe('solving', function()
   it('a general system undoes the product', function()
      forMatrices(function(n, k, varied)
         local a, x = varied(regular(n)), varied(draw.tensor { n, k })
         assert.close(x, (torch.gesv(varied(a * x), a)))
         assert.close(x, torch.inverse(a) * (a * x))
      end)
   end)

   it('a triangular system reads only its triangle', function()
      forMatrices(function(n, k, varied)
         local a, x, triangle =
            varied(regular(n)), varied(draw.tensor { n, k }), draw.oneOf { 'U', 'L' }
         local used = triangleOf(a, triangle)
         assert.close(x, (torch.trtrs(used * x, a, triangle)))
         assert.close(x, (torch.trtrs(used:t() * x, a, triangle, 'T')))
         used:maskedFill(torch.eye(n):byte(), 1)
         assert.close(x, (torch.trtrs(used * x, a, triangle, 'N', 'U')))
      end)
   end)

   it('by Cholesky factors agrees with the general solver', function()
      forMatrices(function(n, k, varied)
         local a, b, triangle =
            varied(gram(regular(n))), varied(draw.tensor { n, k }), draw.oneOf { 'U', 'L' }
         local factor = torch.potrf(triangleOf(a, triangle), triangle)
         assert.close(a, gram(triangle == 'U' and factor or factor:t()))
         assert.close(torch.gesv(b, a), torch.potrs(b, varied(factor), triangle))
         assert.close(torch.inverse(a), torch.potri(varied(factor), triangle))
         local pivoted, order = torch.pstrf(a)
         assert.close(a:index(1, order:long()):index(2, order:long()), gram(pivoted))
      end)
   end)

   it('by least squares satisfies the normal equations', function()
      forMatrices(function(m, n, varied)
         local a, b = varied(regular(6):sub(1, m, 1, n)), varied(draw.tensor { m, 2 })
         assert.close(a:t() * b, gram(a) * torch.gels(b, a))
      end)
   end)

   it(
      'takes a vector for one column',
      function()
         assert.close({ { 2 }, { 3 } }, (torch.gesv(torch.Tensor { 4, 6 }, torch.eye(2) * 2)))
      end
   )
end)

describe('factors', function()
   it('from svd rebuild the matrix', function()
      forMatrices(function(m, n, varied)
         local a, k = varied(draw.tensor { m, n }), math.min(m, n)
         for job, widths in pairs { S = { k, k }, A = { m, n } } do
            local u, s, v = torch.svd(a, job)
            assert.are.same(widths, { u:size(2), v:size(2) })
            assertOrthonormal(u)
            assertOrthonormal(v)
            assert.close(a, u:narrow(2, 1, k) * torch.diag(s) * v:narrow(2, 1, k):t())
         end
      end)
   end)

   it('from qr and geqrf rebuild the matrix', function()
      forMatrices(function(m, n, varied)
         local a = varied(draw.tensor { m, n })
         local q, r = torch.qr(a)
         assertOrthonormal(q)
         assert.close(a, q * torch.triu(r))
         local reflectors, tau = torch.geqrf(a)
         assert.close(q, torch.orgqr(varied(reflectors), varied(tau)):narrow(2, 1, q:size(2)))
         assert.close(a, torch.ormqr(reflectors, tau, torch.triu(reflectors)))
         assert.close(a:t(), torch.ormqr(reflectors, tau, torch.triu(reflectors):t(), 'R', 'T'))
      end)
   end)

   it('from symeig and eig are eigenvectors', function()
      forMatrices(function(n, _, varied)
         local a = varied(gram(draw.tensor { n, n }) + torch.diag(torch.range(1, n)))
         local values, vectors = torch.symeig(torch.tril(a), 'V', 'L')
         assert.close(a, vectors * torch.diag(values) * vectors:t())
         assert.close(values, (torch.symeig(a)))
         values, vectors = torch.eig(a, 'V')
         assert.close(a * vectors, vectors * torch.diag(values:select(2, 1)))
      end)
   end)

   it(
      'from eig include complex pairs',
      function()
         assert.close({ { 0, 1 }, { 0, -1 } }, (torch.eig(torch.Tensor { { 0, -1 }, { 1, 0 } })))
      end
   )
end)

describe('a LAPACK result', function()
   it('is column-major, unless it is an argument that has the right shape', function()
      local a = regular(3)
      assert.close({ 1, 3 }, torch.inverse(a):stride())
      assert.close({ 1, 3 }, torch.inverse(torch.Tensor(), a):stride())
      assert.close({ 3, 1 }, torch.inverse(torch.Tensor(3, 3), a):stride())
   end)

   it('may be an operand', function()
      local b, a = draw.tensor { 5, 2 }, draw.tensor { 5, 3 }
      local x, factors = torch.gels(b, a)
      torch.gels(b, a, b, a)
      assert.close({ x, factors }, { b, a })
   end)

   it('is left alone by a failure', function()
      local a = torch.Tensor { { 1, 2 }, { 2, 4 } }
      assert.raises(function() torch.inverse(a, a) end, 'inverse', 'singular')
      assert.close({ { 1, 2 }, { 2, 4 } }, a)
   end)
end)

describe('LAPACK refuses', function()
   it('matrices that have no such factors', function()
      local b, flat = torch.ones(2, 1), torch.Tensor { { 1, 0 }, { 0, 0 } }
      assert.raises(function() torch.gesv(b, flat) end, 'gesv', 'singular')
      assert.raises(function() torch.trtrs(b, flat) end, 'trtrs', 'singular')
      assert.raises(function() torch.gels(b, flat) end, 'gels', 'rank')
      assert.raises(function() torch.potrf(flat) end, 'order 2', 'not positive definite')
      assert.raises(function() torch.pstrf(flat) end, 'rank 1')
   end)

   it('elements that are not finite, where it reads them', function()
      for _, name in ipairs { 'eig', 'symeig', 'svd', 'potrf', 'pstrf' } do
         for _, bad in ipairs { 0 / 0, math.huge } do
            assert.raises(
               function() torch[name](torch.Tensor { { 1, bad }, { 0, 1 } }) end,
               name,
               '(1, 2)'
            )
         end
      end
      assert.close({ 1, 2 }, (torch.symeig(torch.Tensor { { 1, 0 }, { 0 / 0, 2 } })))
   end)

   it('wrong shapes, types and options', function()
      local a = torch.eye(3)
      assert.raises(function() torch.inverse(torch.ones(2, 3)) end, 'square', '2x3')
      assert.raises(function() torch.svd(torch.Tensor()) end, 'svd', 'matrix')
      assert.raises(function() torch.potrs(torch.ones(4, 1), a) end, 'potrs', '4x1', '3x3')
      assert.raises(function() torch.orgqr(a, torch.ones(4)) end, 'orgqr', 'tau')
      assert.raises(function() torch.ormqr(a, torch.ones(3), torch.ones(2, 3)) end, '2x3')
      assert.raises(function() torch.qr(a:long()) end, 'qr', 'LongTensor')
      assert.raises(function() torch.gesv(a:float(), a) end, 'Float', 'Double')
      assert.raises(function() torch.potrf(a, 'X') end, 'potrf', '"X"')
   end)
end)

describe('derivatives', function()
   local SECOND = { second = true }

   it('of gesv and inverse are right to second order', function()
      gradcheck(
         function(b, a) return (torch.gesv(b, a)) end,
         { draw.tensor { 3, 2 }, regular(3) },
         SECOND
      )
      gradcheck(torch.inverse, { regular(3) }, SECOND)
   end)

   for _, triangle in ipairs { 'U', 'L' } do
      it('through triangle ' .. triangle .. ' are right to second order', function()
         local b, a = draw.tensor { 3, 2 }, regular(3)
         for transpose, diagonal in pairs { N = 'U', T = 'N' } do
            gradcheck(
               function(y, x) return (torch.trtrs(y, x, triangle, transpose, diagonal)) end,
               { b, a },
               SECOND
            )
         end
         gradcheck(function(x) return torch.potrf(x + x:t(), triangle) end, { a }, SECOND)
         gradcheck(function(y, x) return torch.potrs(y, x, triangle) end, { b, a }, SECOND)
         gradcheck(function(x) return torch.potri(x, triangle) end, { a }, SECOND)
      end)
   end

   it('of the other factorisations are an error, not a zero', function()
      local a = regular(2):requireGrad()
      assert.raises(function() torch.eig(a):sum():backward() end, 'eig', 'no derivative')
      assert.raises(function() select(2, torch.gesv(a, a)):sum():backward() end, 'no derivative')
   end)
end)
