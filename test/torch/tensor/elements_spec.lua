local draw = require 'test.support.draw'
local ffi = require 'ffi'

local function flat(x) return x:clone():storage():totable() end

describe('apply, map and map2', function()
   it('pair off elements in row-major order, whatever the shapes and strides', function()
      for _ = 1, 100 do
         local sizes = draw.sizes(3, 4)
         local x = draw.layout(draw.tensor(sizes))
         local y = draw.layout(draw.tensor { sizes[3], sizes[1] * sizes[2] })
         local z = draw.layout(draw.tensor { sizes[2], sizes[3], sizes[1] })
         local a, b, c, seen = flat(x), flat(y), flat(z), {}
         x:apply(function(v) table.insert(seen, v) end)
         assert.are.same(a, seen)
         x:map(y, function(u, v) return u - v end)
            :map2(y, z, function(u, v, w) return u + v * w end)
         for i = 1, #a do
            a[i] = a[i] - b[i] + b[i] * c[i]
         end
         assert.close(a, flat(x))
      end
   end)

   it('pass the function one argument for each tensor', function()
      local function count(...) return select('#', ...) end
      local x = torch.IntTensor(2000)
      assert.are.equal(1, x:apply(count)[2000])
      assert.are.equal(2, x:map(x, count)[2000])
      assert.are.equal(3, x:map2(x, x, count)[2000])
   end)

   it('read an overlapping operand as it was before the call', function()
      local x = torch.Tensor { { 1, 2 }, { 3, 4 } }
      assert.close({ { 2, 5 }, { 5, 8 } }, x:map(x:t(), function(a, b) return a + b end))
   end)

   it('survive a function that grows, empties or drops the tensor', function()
      local x, visits = torch.Tensor(500):fill(1), 0
      local original = x:view(500)
      x:apply(function(value)
         visits = visits + 1
         if visits == 100 then x:resize(1e5) end
         if visits == 200 then x:set():free() end
         if visits == 201 then collectgarbage() end
         return value + 1
      end)
      assert.are.equal(1000, original:sum())
   end)

   it('stop with an error if the function shrinks the storage', function()
      local x = torch.Tensor(500):zero()
      assert.raises(function()
         x:apply(function() return #x:storage():resize(0) end)
      end, 'shrank to 0')
   end)

   it('see any NaN as a number', function()
      for _, x in ipairs { torch.FloatTensor(2), torch.DoubleTensor(2), torch.HalfTensor(2) } do
         ffi.fill(x:data(), 2 * x:elementSize(), 255)
         assert.are.equal('number', type(x:totable()[1]))
         assert.close({ 1, 1 }, x:apply(function(v) return v ~= v and 1 or 0 end))
      end
   end)

   it('refuse bad arguments, bad results and tracked tensors', function()
      local x, tracked = torch.Tensor(3):zero(), torch.Tensor(3):zero():requireGrad()
      assert.raises(function() x:apply(3) end, 'function')
      assert.raises(function() x:apply(type) end, 'number or nil')
      assert.raises(function() x:map(torch.Tensor(4), math.max) end, '3 and 4')
      assert.raises(function() tracked:apply(math.abs) end, 'autograd')
      assert.raises(function() x:map(tracked, math.max) end, 'autograd')
   end)
end)

describe('totable', function()
   it('nests a level for each dimension', function()
      assert.are.same(
         { { 1, 3 }, { 2, 4 } },
         torch.totable(torch.Tensor { { 1, 2 }, { 3, 4 } }:t())
      )
      assert.are.same({ 1, 2 }, torch.totable(torch.IntStorage { 1, 2 }))
      assert.are.same({}, torch.Tensor():totable())
      assert.are.same({ 3 }, torch.Tensor { 1, 2 }:requireGrad():sum():totable())
   end)
end)
