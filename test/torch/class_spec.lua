describe('torch.class', function()
   local home, Shape, Square, parent
   before_each(function()
      home = {}
      Shape = torch.class('spec.Shape', home)
      Square, parent = torch.class('spec.Square', 'spec.Shape', home)
      function Shape:__init(side) self.side = side end
   end)

   it('makes objects that inherit methods, even later ones', function()
      local square = home.Square(3)
      function Shape:area() return self.side ^ 2 end
      assert.are.same({ 9, 'spec.Square' }, { square:area(), torch.type(square) })
      assert.are.equal(Shape, parent)
      assert.are.equal(Square, torch.getmetatable('spec.Square'))
      assert.is_nil(torch.factory('spec.Square')().side)
   end)

   it('inherits operators through their hooks', function()
      function Shape.__add__(a, b) return a.side + b.side end
      function Shape.__lt__(a, b) return a.side < b.side end
      function Shape:__call__(n) return n * self.side end
      function Shape:__tostring__() return 'side ' .. self.side end
      local a, b = home.Square(1), home.Square(2)
      assert.are.same({ 3, true, 10, 'side 2' }, { a + b, a < b, b(5), tostring(b) })
      assert.raises(function() return a * b end, 'spec.Square', 'mul')
   end)

   it('asks the index hooks first, while they are there', function()
      function Shape.__index__(_, key) return key, type(key) == 'number' end
      function Shape.__newindex__(_, key) return key == 'ignored' end
      local square = home.Square(2)
      square.ignored = true
      assert.are.same({ 7, 2, nil }, { square[7], square.side, square.ignored })
      Shape.__index__, Shape.__newindex__ = nil, nil
      square.ignored = true
      assert.are.same({ true, nil }, { square.ignored, square[7] })
   end)

   it('replaces a class that is defined again, leaving its objects as they were', function()
      function Square.corners() return 4 end
      local earlier = home.Square(1)
      torch.class('spec.Square', 'spec.Shape', home)
      assert.are.same({ 4, nil }, { earlier.corners(), home.Square(1).corners })
   end)

   it('refuses an unknown parent or package, and the names of tensors', function()
      assert.raises(function() torch.class('spec.Odd', 'spec.Absent', home) end, 'spec.Absent')
      assert.raises(function() torch.class('absent.Odd') end, 'absent')
      assert.raises(function() torch.class('torch.FloatTensor') end, 'redefine')
   end)

   it('lets isTypeOf match whole names, patterns and constructors', function()
      for _, class in ipairs { 'spec.Shape', 'spec%.Sq', 'Sh.pe', home.Shape } do
         assert.is_true(torch.isTypeOf(home.Square(), class))
      end
      for _, class in ipairs { 'spec.Sha', 'Shape', home.Square } do
         assert.is_false(torch.isTypeOf(home.Shape(), class))
      end
      assert.is_false(torch.isTypeOf('text', 'string'))
   end)

   it('gives each object an environment and an address', function()
      local a, b = home.Shape(), home.Shape()
      torch.getenv(a).tag = 1
      assert.are.same({ { tag = 1 }, {} }, { torch.getenv(a), torch.getenv(b) })
      assert.are_not.equal(torch.pointer(a), torch.pointer(b))
      assert.raises(function() torch.getenv(3) end, '3')
   end)
end)
