local draw = require 'test.support.draw'
local gradcheck = require 'test.support.gradcheck'

describe('the [] operator', function()
   local x
   before_each(function() x = draw.layout(torch.Tensor { { 1, 2, 3 }, { 4, 5, 6 } }) end)

   it('reads elements as numbers and parts as views', function()
      assert.are.same({ 6, 4, 2 }, { x[2][3], x[{ -1, 1 }], x[torch.LongStorage { 1, 2 }] })
      assert.is_true(x[{ {}, { 2, -1 } }]:isSetTo(x:narrow(2, 2, 2)))
      assert.close({ { 2 }, { 5 } }, x[{ {}, { 2 } }])
      assert.close({ 1, 2 }, x[{ 1, { nil, 2 } }])
   end)

   it('gives a tensor of its own for a key that takes everything', function()
      x[{}]:resize(1)
      x[{ {}, {} }]:set()
      assert.close({ 2, 3 }, x:size())
   end)

   it('fills with a number and copies a tensor of any type', function()
      x[1] = 0
      x[{ {}, 2 }] = torch.IntTensor { 7, 8 }
      x[torch.LongStorage { 2, 3 }] = 9
      assert.close({ { 0, 7, 0 }, { 4, 8, 9 } }, x)
   end)

   it('copies between overlapping parts as if through a temporary', function()
      x[{ {}, { 2, 3 } }] = x[{ {}, { 1, 2 } }]
      assert.close({ { 1, 1, 2 }, { 4, 4, 5 } }, x)
   end)

   it('reads and writes through a mask', function()
      local mask = torch.ByteTensor { { 1, 0, 0 }, { 0, 1, 0 } }
      assert.close({ 1, 5 }, x[mask])
      x[mask] = 0
      assert.close({ { 0, 2, 3 }, { 4, 0, 6 } }, x)
      x[mask] = torch.Tensor { 8, 9 }
      assert.close({ { 8, 2, 3 }, { 4, 9, 6 } }, x)
   end)

   it('names what is wrong with a key or a value, and changes nothing', function()
      assert.raises(function() return x[3] end, '3', '2x3')
      assert.raises(function() return x[{ 1, 0 }] end, 'counting starts at 1')
      assert.raises(function() return x[{ 1, 1, 1 }] end, '3 indices')
      assert.raises(function() return x[{ 9, 'word' }] end, '9')
      assert.raises(function() return x[{ {}, 'word' }] end, 'word')
      assert.raises(function() return x[{ { 1, 2, 1 } }] end, '3 numbers')
      assert.raises(function() return x[torch.LongStorage { 1 }] end, '1 indices')
      assert.raises(function() return x[torch.LongTensor { 1 }] end, 'ByteTensor')
      assert.raises(function() return torch.Tensor()[1] end, 'out of range')
      assert.raises(function() x[{ 1, { 2, 4 } }] = 0 end, '4')
      assert.raises(function() x[1] = {} end, 'a table')
      assert.raises(function() x[1] = torch.Tensor(2) end, '2', '3')
      assert.raises(function() x.name = 1 end, 'name')
      assert.close({ { 1, 2, 3 }, { 4, 5, 6 } }, x)
   end)

   it('passes gradients through assignments and masks', function()
      local mask = torch.ByteTensor { { 0, 1, 0 }, { 1, 0, 0 } }
      gradcheck(function(a, b)
         local y = a:clone()
         y[{ {}, 3 }] = b
         y[{ 1, 1 }] = b[2]
         y[2][2] = 5
         y[mask] = torch.cmul(y[mask], b)
         return torch.cmul(y, y)
      end, { draw.tensor { 2, 3 }, draw.tensor { 2 } }, { second = true })
   end)

   it('goes through hooks that a program can call and replace', function()
      local class = torch.getmetatable('torch.DoubleTensor')
      local get, set, written = class.__index__, class.__newindex__, {}
      finally(function()
         class.__index__, class.__newindex__ = get, set
      end)
      assert.are.same({ 4, true }, { get(x, { 2, 1 }) })
      assert.is_false(get(x, 'size'))
      function class.__index__(self, key)
         if key == 'rows' then return self:size(1), true end
         return get(self, key)
      end
      function class.__newindex__(self, key, value)
         written[key] = value
         return key == 'label' or set(self, key, value)
      end
      x.label, x[1] = 'first', 0
      assert.are.same({ 2, 0, { 0, label = 'first' } }, { x.rows, x[1][1], written })
   end)
end)
