local draw = require 'test.support.draw'
local gradcheck = require 'test.support.gradcheck'

-- For each product: the indices of c, a and b. It is the sum over those that c lacks.
local PRODUCTS = {
   addmv = { 'i', 'ik', 'k', plain = 'mv' },
   addmm = { 'ij', 'ik', 'kj', plain = 'mm' },
   addr = { 'ij', 'i', 'j', plain = 'ger' },
   baddbmm = { 'nij', 'nik', 'nkj', plain = 'bmm' },
   addbmm = { 'ij', 'nik', 'nkj' },
}

local function pick(letters, values)
   local list = {}
   for letter in letters:gmatch('.') do
      table.insert(list, values[letter])
   end
   return list
end

local function operands(product)
   local sizes = {}
   for letter in ('nijk'):gmatch('.') do
      sizes[letter] = (product[2] .. product[3]):find(letter) and draw.integer(1, 4) or 1
   end
   local function tensor(letters) return draw.tensor(pick(letters, sizes), -4, 4):round() end
   return tensor(product[1]), tensor(product[2]), tensor(product[3]), sizes
end

local function reference(product, c, a, b, sizes)
   local result = c:clone():zero()
   for flat = 0, sizes.n * sizes.i * sizes.j * sizes.k - 1 do
      local at, rest = {}, flat
      for letter, size in pairs(sizes) do
         at[letter], rest = rest % size + 1, math.floor(rest / size)
      end
      local place = pick(product[1], at)
      result[place] = result[place] + a[pick(product[2], at)] * b[pick(product[3], at)]
   end
   return result
end

for name, product in pairs(PRODUCTS) do
   describe(name, function()
      it('equals its sum of products for any type and strides, in every form', function()
         for _ = 1, 25 do
            local c, a, b, sizes = operands(product)
            local kind = draw.oneOf { 'torch.DoubleTensor', 'torch.FloatTensor', 'torch.IntTensor' }
            local function varied(x) return draw.layout(x:type(kind)) end
            local ab = reference(product, c, a, b, sizes):type(kind)
            c, a, b = varied(c), varied(a), varied(b)
            assert.close(c + ab, torch[name](c, a, b))
            assert.close(c * 2 + ab * 3, torch[name](c.new(), 2, c, 3, a, b))
            assert.close(c + ab * 3, c[name](varied(c), 3, a, b))
            assert.close(c * 2 + ab * 3, c[name](varied(c), 2, 3, a, b))
            assert.close(c * 2 + ab, c[name](c.new(), 2, c, a, b))
            if product.plain then assert.close(ab, torch[product.plain](a, b)) end
         end
      end)

      it('has first and second derivatives', function()
         local c, a, b = operands(product)
         gradcheck(
            function(x, y, z) return torch[name](0.5, x, 2, y, z) end,
            { c, a, b },
            { second = true }
         )
      end)
   end)
end

describe('a product', function()
   it('may overwrite an operand', function()
      local a = torch.Tensor { { 1, 2 }, { 3, 4 } }
      assert.close({ { 7, 10 }, { 15, 22 } }, a:mm(a, a))
      local v = torch.Tensor { 1, -1 }
      assert.close({ -2, -8 }, v:addmv(a, v))
   end)

   it('ignores what it scales by zero', function()
      local one = torch.ones(1, 1)
      assert.close({ { 1 } }, torch.Tensor { { 0 / 0 } }:addmm(0, 1, one, one))
   end)

   it('names the sizes that do not fit', function()
      assert.raises(function() torch.mv(torch.ones(2, 3), torch.ones(4)) end, 'mv', '2x3', '4')
      assert.raises(function() torch.mm(torch.ones(3), torch.ones(3, 1)) end, 'two matrices')
      assert.raises(
         function() torch.addbmm(torch.ones(1, 1), torch.ones(2, 1, 3), torch.ones(3, 2, 1)) end,
         '2x1x3',
         '3x2x1'
      )
      assert.raises(function() torch.dot(torch.ones(2), torch.ones(5)) end, 'dot', '2', '5')
   end)
end)

describe('dot', function()
   it('pairs elements in row-major order', function()
      local x, y = draw.tensor { 3, 4 }, draw.tensor { 2, 6 }
      assert.close(torch.cmul(x, y):sum(), draw.layout(x):dot(draw.layout(y)))
   end)

   it('stays accurate over ten million floats', function()
      local x = torch.FloatTensor(1e7):fill(0.1)
      assert.close(1e7 * x[1] ^ 2, x:dot(x), 2e-6)
   end)

   it(
      'does not wrap around in small integer types',
      function()
         assert.are.equal(80000, torch.ByteTensor { 200, 200 }:dot(torch.ByteTensor { 200, 200 }))
      end
   )

   it(
      'has first and second derivatives',
      function()
         gradcheck(torch.dot, { draw.tensor { 2, 2 }, draw.tensor { 4 } }, { second = true })
      end
   )
end)

describe('match', function()
   it('gives the squared distances between rows, few or many', function()
      for _, width in ipairs { 3, 20000 } do
         local x, y = draw.tensor { 5, width }, draw.tensor { 7, width }
         local distances = torch.match(torch.Tensor(), x, y, 2)
         for i = 1, 5 do
            for j = 1, 7 do
               assert.close(2 * x[i]:dist(y[j]) ^ 2, distances[i][j])
            end
         end
      end
   end)

   it(
      'has first and second derivatives',
      function()
         gradcheck(torch.match, { draw.tensor { 2, 3 }, draw.tensor { 3, 3 } }, { second = true })
      end
   )
end)
