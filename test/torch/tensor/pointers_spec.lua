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

   it("have Torch7's fields, which follow the tensor", function()
      local x = torch.FloatTensor()
      local struct = x:cdata()
      assert.are.equal(0, struct.nDimension)
      x:set(torch.FloatTensor { { 1, 2 }, { 3, 4 } }[2])
      assert.are.same({ 1, 3 }, { struct.nDimension, struct.storage.data[struct.storageOffset] })
   end)

   it('let a storage be moved from one tensor to another', function()
      ffi.cdef 'void THFloatStorage_free(THFloatStorage *storage);'
      local from, to = torch.FloatTensor(1000):fill(1), torch.FloatTensor(1000)
      local address = torch.pointer(from:storage())
      from:cdata().storage = nil
      collectgarbage()
      ffi.C.THFloatStorage_free(ffi.cast('THFloatStorage *', torch.pointer(to:storage())))
      to:cdata().storage = ffi.cast('THFloatStorage *', address)
      collectgarbage()
      assert.are.equal(1000, to:sum())
      assert.is_nil(from:storage())
   end)
end)

describe('retain and free', function()
   local function collect()
      collectgarbage()
      collectgarbage()
   end

   it('keep an object for torch.pushudata, also when Lua has dropped it', function()
      local function address(object)
         object:retain()
         return torch.pointer(object)
      end
      local tensor, storage = address(torch.Tensor { 1, 2 }), address(torch.IntStorage { 3 })
      collect()
      assert.close({ 1, 2 }, torch.pushudata(tensor, 'torch.DoubleTensor'))
      assert.are.equal(3, torch.pushudata(storage, 'torch.IntStorage')[1])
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
