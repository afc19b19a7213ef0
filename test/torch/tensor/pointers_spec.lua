local ffi = require 'ffi'

describe('pointers', function()
   it('are typed, and lead to the first element of a view', function()
      local x = torch.ShortTensor { { 1, 2 }, { 3, 4 } }
      x[2]:data()[1] = -5
      assert.is_true(ffi.istype('int16_t *', x:data()))
      assert.are.equal(-5, torch.data(x:storage())[3])
      assert.are.equal(4, tonumber(torch.data(x[2], true) - torch.data(x, true)))
      assert.is_nil(torch.Tensor():data())
      assert.raises(function() torch.data {} end, 'tensor or a storage')
   end)

   it('lead to the structs', function()
      local x = torch.FloatTensor(2, 3)
      assert.are.equal(3, tonumber(torch.cdata(x).size[1]))
      assert.is_true(x:cdata().storage == x:storage():cdata())
      assert.are.equal(torch.pointer(x), torch.pointer(x:cdata()))
   end)
end)

describe('retain and free', function()
   local function collect()
      collectgarbage()
      collectgarbage()
   end

   it('keep an object alive until each retain has its free', function()
      local weak = setmetatable({}, { __mode = 'k' })
      local function make()
         local x = torch.Tensor(2)
         weak[x] = true
         x:retain()
         x:retain()
      end
      make()
      for _ = 1, 2 do
         collect()
         next(weak):free()
      end
      collect()
      assert.is_nil(next(weak))
   end)

   it('leave an object usable after a free too many', function()
      local x = torch.Tensor { 1, 2 }
      for _ = 1, 3 do
         x:free()
         x:storage():free()
      end
      collect()
      assert.close({ 1, 2 }, x)
   end)
end)
