local draw = require 'test.support.draw'
local gradcheck = require 'test.support.gradcheck'

local linalg, huge = torch.linalg, math.huge

local function reference(values, p)
   local total = p == -huge and huge or 0
   for _, value in ipairs(values) do
      local size = math.abs(value)
      total = p == huge and math.max(total, size)
         or p == -huge and math.min(total, size)
         or total + (p ~= 0 and size ^ p or size > 0 and 1 or 0)
   end
   return (p == 0 or math.abs(p) == huge) and total or total ^ (1 / p)
end

describe('vectorNorm', function()
   for _, p in ipairs { 0, 1, 2, 3, 0.5, -1.5, huge, -huge } do
      it(('of order %s reduces just the dimensions asked for'):format(p), function()
         local x, options = draw.tensor { 2, 3, 2 }, { ord = p, dim = { -1, 1 } }
         gradcheck(
            function(y) return linalg.vectorNorm(y, options) end,
            { x },
            { tolerance = 1e-5 }
         )
         x[{ 1, 2, 1 }] = 0
         local norms = linalg.vectorNorm(x, options)
         for i = 1, 3 do
            assert.close(reference(x:select(2, i):clone():view(-1):totable(), p), norms[i])
         end
         options.keepdim = true
         assert.close(norms:view(1, 3, 1), linalg.vectorNorm(x, options))
      end)
   end

   it('refuses what has no norm', function()
      local x = torch.ones(2, 3)
      assert.raises(
         function() linalg.vectorNorm(x, { dim = { 2, -1 } }) end,
         'dimension 2',
         'twice'
      )
      assert.raises(function() linalg.vectorNorm(x:long()) end, 'vectorNorm', 'LongTensor')
      assert.raises(function() linalg.vectorNorm(x.new(), { ord = huge }) end, 'no elements')
   end)
end)

describe('matrixNorm', function()
   local x = torch.Tensor { { 3, 0 }, { 4, -5 } }
   local large, small = math.sqrt(45), math.sqrt(5)
   for order, value in pairs {
      fro = math.sqrt(50),
      nuc = large + small,
      [1] = 7,
      [-1] = 5,
      [2] = large,
      [-2] = small,
      [huge] = 9,
      [-huge] = 3,
   } do
      it(('of order %s is taken of each matrix'):format(order), function()
         local batch = torch.cat(x, x * 2, 3)
         assert.close(
            { value, 2 * value },
            linalg.matrixNorm(batch, { ord = order, dim = { 1, 2 } })
         )
         assert.close(value, linalg.norm(x, { ord = order }))
         gradcheck(
            function(y) return linalg.matrixNorm(y, { ord = order }) end,
            { draw.tensor { 2, 2, 3 } }
         )
      end)
   end

   it('refuses other orders', function()
      assert.raises(function() linalg.matrixNorm(x, { ord = 3 }) end, 'matrixNorm', '3')
      assert.raises(function() linalg.matrixNorm(x, { ord = 'max' }) end, 'max')
   end)
end)

describe('a number to the power of a tensor', function()
   it('is exact for whole powers, in every type', function()
      for _, base in ipairs { 2, 3, -3, 10 } do
         local exponents, expected = torch.range(0, 7), { 1 }
         for i = 2, 8 do
            expected[i] = expected[i - 1] * base
         end
         for _, name in ipairs { 'double', 'float', 'long', 'int' } do
            assert.close(expected, base ^ exponents[name](exponents), 0)
         end
      end
   end)

   it('is floating for a fractional base and an integer tensor', function()
      local x = torch.LongTensor { -1, 0, 2 }
      assert.close(torch.Tensor { 0.4, 1, 6.25 }, 2.5 ^ x)
      assert.close(torch.FloatTensor { 2, 1, 0.25 }, torch.pow(torch.FloatTensor(), 0.5, x))
      assert.close(torch.Tensor { 2, 3 }, torch.IntTensor { 4, 9 } ^ 0.5)
      assert.raises(function() x:pow(2.5, x) end, 'Pow', '2.5', 'LongTensor')
   end)
end)
