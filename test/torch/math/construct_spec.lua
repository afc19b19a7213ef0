local draw = require 'test.support.draw'
local gradcheck = require 'test.support.gradcheck'

local L = torch.LongTensor

describe('zeros, ones and eye', function()
   it('take their type from a result, and resize it', function()
      assert.close(L { { 0, 0 } }, L(5):zeros(1, 2))
      assert.close(torch.Tensor { 1, 1 }, torch.ones(torch.LongStorage { 2 }))
      assert.close(L { { 1, 0 }, { 0, 1 } }, torch.eye(L(7):fill(3), 2))
   end)

   it('make an identity matrix of any shape', function()
      assert.close({ { 1, 0, 0 }, { 0, 1, 0 } }, torch.eye(2, 3))
      assert.close({ { 1 }, { 0 }, { 0 } }, torch.eye(3, 1))
      assert.raises(function() torch.eye(-3) end, 'eye', '-3')
   end)
end)

describe('range', function()
   it('steps from the first number without passing the last', function()
      for _ = 1, 50 do
         local first, step, count = draw.number(-9, 9), draw.number(), draw.integer(1, 70)
         local x = torch.range(first, first + (count - 0.5) * step, step)
         assert.equal(count, x:nElement())
         for i = 1, count do
            assert.equal(first + (i - 1) * step, x[i])
         end
      end
   end)

   it('counts in double precision whatever the type', function()
      assert.equal(4, torch.FloatTensor():range(0.6, 0.9, 0.1):nElement())
      assert.close({ 2 ^ 40, 2 ^ 40 + 1 }, L():range(2 ^ 40, 2 ^ 40 + 1), 0)
   end)

   it('of integers takes any ends, but only a whole step', function()
      assert.close(L { 1, 3, 5 }, L():range(1.9, 5.1, 2))
      assert.close(L { 3, 2 }, L():range(3, 1.5, -1))
      assert.raises(function() L():range(0, 10, 2.5) end, 'LongTensor', 'steps of 2.5')
   end)

   it(
      'starts a descent from 0, not from -0',
      function() assert.equal(math.huge, 1 / torch.range(0, -1, -1)[1]) end
   )

   it('keeps the shape of a result that has just enough elements', function()
      local x = torch.zeros(2, 3)
      x:narrow(2, 2, 2):range(1, 4)
      assert.close({ { 0, 1, 2 }, { 0, 3, 4 } }, x)
      assert.close({ 1, 2 }, x:range(1, 2))
   end)

   it('refuses a step that never arrives', function()
      assert.raises(function() torch.range(1, 5, 0) end, 'steps of 0')
      assert.raises(function() torch.range(5, 1) end, 'from 5 to 1')
      assert.raises(function() torch.range(1, math.huge) end, 'inf')
      assert.raises(function() torch.range(0 / 0, 1) end, 'nan')
      assert.raises(function() L():range(1, 5, 0.5) end, 'LongTensor', '0.5')
   end)
end)

describe('linspace and logspace', function()
   it('include both ends, with 100 points by default', function()
      assert.close({ 3, 2.5, 2 }, torch.linspace(3, 2, 3))
      assert.close({ 0.1, 1, 10 }, torch.logspace(-1, 1, 3))
      assert.equal(1, torch.linspace(0, 1)[100])
   end)

   it('give a single point only between equal ends', function()
      assert.close({ 2 }, torch.linspace(2, 2, 1))
      assert.raises(function() torch.logspace(1, 2, 1) end, 'logspace', '1 points')
   end)
end)

describe('diag, tril and triu', function()
   it('match their definitions at any offset', function()
      for _ = 1, 60 do
         local x, offset = draw.layout(draw.tensor(draw.sizes(2, 5))), draw.integer(-6, 6)
         local lower, upper, diagonal = x:clone(), x:clone(), {}
         for i = 1, x:size(1) do
            for j = 1, x:size(2) do
               if j > i + offset then lower[i][j] = 0 end
               if j < i + offset then upper[i][j] = 0 end
               if j == i + offset then table.insert(diagonal, x[i][j]) end
            end
         end
         assert.close(diagonal, x:diag(offset))
         assert.close(lower, x:tril(offset))
         assert.close(upper, torch.triu(x, x, offset))
      end
   end)

   it('put a vector on a diagonal', function()
      assert.close(L { { 0, 1, 0 }, { 0, 0, 2 }, { 0, 0, 0 } }, L({ 1, 2 }):diag(1))
      assert.close(L { { 0, 0 }, { 7, 0 } }, L({ 7 }):diag(-1))
   end)

   it('refuse other shapes', function()
      assert.raises(function() torch.ones(2, 2, 2):diag() end, 'diag', '2x2x2')
      assert.raises(function() torch.ones(2):tril() end, 'tril', 'matrix')
      assert.raises(function() torch.ones(2):diag(2 ^ 50) end, 'too large')
   end)

   it('have first and second derivatives', function()
      local function f(v, m) return torch.exp(v:diag(1) + m:tril() + m:diag():diag()) end
      gradcheck(f, { draw.tensor { 2 }, draw.tensor { 3, 3 } }, { second = true })
   end)
end)

describe('reshape and repeatTensor', function()
   it('copy, even where a view would do', function()
      local x = torch.range(1, 4)
      x:reshape(2, -1):zero()
      x:repeatTensor(1):zero()
      assert.close({ { 1, 2 }, { 3, 4 } }, torch.reshape(x, x, 2, 2))
      assert.close({ 1, 3, 2, 4 }, x:t():reshape(4))
   end)

   it('tile as cat would', function()
      for _ = 1, 40 do
         local dims = draw.integer(1, 4)
         local x, counts = draw.layout(draw.tensor(draw.sizes(dims, 3))), draw.sizes(dims, 3)
         local tiled = x
         for d, count in ipairs(counts) do
            local tile = tiled
            for _ = 2, count do
               tiled = torch.cat(tiled, tile, d)
            end
         end
         assert.close(tiled, x:repeatTensor(unpack(counts)))
         assert.close({ tiled, tiled }, x:repeatTensor(2, unpack(counts)))
      end
   end)

   it('work on half tensors', function()
      local x = torch.range(1, 2):half()
      assert.close({ { 1, 1 }, { 2, 2 } }, x:reshape(2, 1):repeatTensor(1, 2):double())
   end)

   it('refuse sizes that do not fit', function()
      assert.raises(function() torch.ones(6):reshape(4, 2) end, '6', '4x2')
      assert.raises(function() torch.ones(2, 3):repeatTensor(2) end, 'at least 2')
      assert.raises(function() torch.ones(2):repeatTensor(-7) end, '-7')
   end)

   it('have derivatives', function()
      local function f(x) return torch.exp(x:t():reshape(1, 6):repeatTensor(2, 2, 2)) end
      gradcheck(f, { draw.tensor { 2, 3 } }, { second = true })
   end)
end)

describe('cat', function()
   it('puts back together the pieces of a tensor, in any layouts', function()
      for _ = 1, 60 do
         local x = draw.tensor(draw.sizes(draw.integer(1, 4), 6))
         local d, pieces, first = draw.integer(1, x:dim()), {}, 1
         while first <= x:size(d) do
            local length = draw.integer(1, x:size(d) - first + 1)
            table.insert(pieces, draw.layout(x:narrow(d, first, length)))
            first = first + length
         end
         assert.close(x, torch.cat(pieces, d))
      end
   end)

   it('joins along the last dimension by default, or along one past it', function()
      assert.close({ { 1, 2 } }, torch.cat(L { { 1 } }, L { 2 }))
      assert.close({ { 1, 3 }, { 2, 4 } }, L({ 1, 2 }):cat(L { 3, 4 }, 2))
   end)

   it('skips empty tensors', function()
      assert.close({ { 1, 2 } }, torch.cat({ L(), L { { 1, 2 } }, L() }, 1))
      assert.equal(0, torch.cat(L(), L(), 2):dim())
   end)

   it('appends to a result that is also an operand', function()
      local x = L { { 1 }, { 2 } }
      assert.close({ { 1, 1 }, { 2, 2 } }, torch.cat(x, x, x))
   end)

   it('refuses what does not line up', function()
      assert.raises(function() torch.cat(L(2, 3), L(2, 4), 1) end, '2x3', '2x4')
      assert.raises(function() torch.cat(L(2), torch.Tensor(2)) end, 'Long', 'Double')
      assert.raises(function() torch.cat { L(2), 5 } end, 'expected a tensor, got 5')
      assert.raises(function() torch.cat {} end, 'empty')
      assert.raises(function() torch.cat(L(2), L(2), 99) end, '99')
   end)

   it('has derivatives for any number of pieces', function()
      local function f(a, b) return torch.exp(torch.cat({ a, b, a, a, b, b, a, b }, 2)) end
      gradcheck(f, { draw.tensor { 2, 3 }, draw.tensor { 2 } }, { second = true })
   end)
end)
