describe('a storage', function()
   it('holds, converts and resizes its elements', function()
      local storage = torch.ShortStorage { 1, 2.9, 3 }
      storage[3] = -7
      assert.are.same(
         { 3, 2, { 1, 2, -7 } },
         { #storage, storage:elementSize(), storage:totable() }
      )
      assert.close({ 1, 2, 249 }, torch.ByteStorage(3):copy(storage))
      assert.close({ 1, 2 }, storage:resize(5000):resize(2))
   end)

   it('names a bad index, value or size', function()
      local storage = torch.IntStorage(2)
      assert.raises(function() return storage[3] end, '3', '2 elements')
      assert.raises(function() storage[0] = 1 end, '0')
      assert.raises(function() storage[1] = 'one' end, 'one')
      assert.raises(function() storage.name = 1 end, 'name')
      assert.raises(function() storage:resize(-4) end, '-4')
      assert.raises(function() storage:copy(torch.IntStorage(5)) end, '2 and 5')
   end)

   it('can view part of another, which then cannot move', function()
      local whole = torch.IntStorage { 1, 2, 3, 4 }
      local part = torch.IntStorage(whole, 2, 2):fill(0)
      assert.close({ 1, 0, 0, 4 }, whole)
      assert.raises(function() whole:resize(1e4) end, 'view')
      assert.raises(function() part:resize(3) end, 'view')
      assert.raises(function() torch.IntStorage(whole, 4, 2) end, 'position 4')
   end)

   it('of bytes converts to and from any string', function()
      for _, text in ipairs { '', 'a\0\255', ('long'):rep(200) } do
         assert.are.equal(text, torch.CharStorage(9):string(text):string())
      end
      assert.close({ 200, 65 }, torch.ByteStorage():string('\200A'))
      assert.is_nil(torch.IntStorage().string)
   end)

   it('answers [] through its hooks', function()
      local storage = torch.FloatStorage(1)
      assert.is_true(storage:__newindex__(1, 5))
      assert.are.same({ 5, true }, { storage:__index__(1) })
      assert.is_false(storage:__index__('size'))
   end)
end)

describe('a mapped storage', function()
   local path
   before_each(function() path = os.tmpname() end)
   after_each(function() os.remove(path) end)

   it('writes to its file only if it is shared', function()
      torch.ByteStorage(path, true, 3):string('abc')
      assert.are.equal('xx', torch.ByteStorage(path, false, 2):fill(120):string())
      assert.are.equal('abc', torch.CharStorage(path):string())
      assert.are.equal(1, #torch.ShortStorage(path))
   end)

   it('counts towards a collection', function()
      torch.ByteStorage(path, true, 1)
      os.execute('truncate -s 300M ' .. path)
      local mapped = setmetatable({}, { __mode = 'k' })
      for _ = 1, 10 do
         mapped[torch.ByteStorage(path)] = true
      end
      assert.is_true(require('pl.tablex').size(mapped) <= 3)
   end)

   it('refuses a missing file, a short one and a resize', function()
      assert.raises(function() torch.IntStorage(path .. '.absent') end, '.absent')
      assert.raises(function() torch.IntStorage(path, false, 4) end, '0 bytes')
      assert.raises(function() torch.IntStorage(path, 4) end, 'true or false')
      assert.raises(function() torch.IntStorage(path .. '\0') end, 'not a valid name')
      assert.raises(function() torch.IntStorage(path, true, 2):resize(3) end, 'file')
   end)
end)
