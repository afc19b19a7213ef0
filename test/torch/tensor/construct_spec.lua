local draw = require 'test.support.draw'

describe('a tensor', function()
   it('is made from sizes, tables, storages and other tensors', function()
      local storage = torch.DoubleStorage { 1, 2, 3, 4, 5, 6 }
      assert.close({ 2, 3 }, torch.Tensor(torch.LongStorage { 2, 3 }):size())
      assert.close({ { 2, 5 }, { 3, 6 } }, torch.Tensor(storage, 2, 2, 1, 2, 3))
      assert.close({ { 1, -1 } }, torch.IntTensor { { 1.9, -1.9 } })
      local x = torch.Tensor(storage)
      assert.is_true(torch.Tensor(x):isSetTo(x))
      assert.raises(function() torch.Tensor { { 1 }, { 2, 3 } } end, 'one of 2')
      assert.raises(function() torch.FloatTensor(x) end, 'Float', 'Double')
      assert.raises(function() torch.Tensor(2, -5) end, '-5')
   end)

   it('keeps its offset and its leading elements through random resizes and sets', function()
      local x, storage, offset = torch.Tensor(), nil, nil
      for round = 1, 200 do
         if round % 4 == 1 then
            storage, offset = draw.tensor({ 6 }):storage(), draw.integer(1, 6)
            x:set(storage, offset)
         end
         local before = storage:totable()
         x:resize(torch.LongStorage(draw.sizes(draw.integer(1, 3), 6)))
         assert.are.same({ true, offset }, { x:isContiguous(), x:storageOffset() })
         assert.are.equal(math.max(#before, offset - 1 + x:nElement()), #storage)
         assert.are.same(before, { unpack(storage:totable(), 1, #before) })
         x:fill(round)
         assert.are.equal(round, storage[offset - 1 + x:nElement()])
      end
   end)

   it('refuses every access while its storage is too small, and recovers', function()
      local x = torch.Tensor(4, 100):fill(1)
      x:storage():resize(10)
      for _, access in ipairs { x.sum, x.zero, x.clone, x.totable, x.data, tostring } do
         assert.raises(function() access(x) end, 'shrunk to 10')
      end
      assert.raises(function() return x[4][1] end, 'shrunk')
      assert.raises(function() x[4][1] = 0 end, 'shrunk')
      assert.raises(function() x:apply(math.abs) end, 'shrunk')
      x:storage():resize(400):fill(2)
      assert.are.equal(800, x:sum())
   end)
end)
