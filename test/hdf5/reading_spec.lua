local hdf5 = require 'hdf5'
local helpers = require 'test.hdf5.helpers'

local GRID = torch.range(0, 34):view(5, 7):long()

local function opened(name)
   local file = {}
   setup(function() file.handle = hdf5.open('test/hdf5/' .. name, 'r') end)
   teardown(function() file.handle:close() end)
   return function(path) return file.handle:read(path) end
end

describe("a file of h5py's", function()
   local read = opened('h5py.h5')

   local function check(path, kind, values)
      local x = read(path):all()
      assert.are.same({ 'torch.' .. kind .. 'Tensor', values }, { x:type(), x:totable() })
   end

   it('gives the extremes of every integer type, in either byte order', function()
      for _, group in ipairs { 'limits/', 'swapped/' } do
         check(group .. 'i1', 'Char', { -128, 1, 127 })
         check(group .. 'u1', 'Byte', { 0, 1, 255 })
         check(group .. 'i2', 'Short', { -2 ^ 15, 1, 2 ^ 15 - 1 })
         check(group .. 'u2', 'Int', { 0, 1, 2 ^ 16 - 1 })
         check(group .. 'i4', 'Int', { -2 ^ 31, 1, 2 ^ 31 - 1 })
         check(group .. 'u4', 'Long', { 0, 1, 2 ^ 32 - 1 })
         local long = read(group .. 'i8'):all()
         assert.are.equal('9223372036854775807LL', tostring(long:data()[2]))
      end
   end)

   it('keeps the width of unsigned integers that fit it', function()
      assert.are.equal('torch.IntTensor', read('limits/u4'):partial({ 1, 2 }):type())
      assert.are.equal('torch.LongTensor', read('limits/u4'):getTensorFactory()():type())
      check('small', 'Long', { 1, 2 })
   end)

   it('gives floats, bools, enums and fill values', function()
      local values = { -1.5, 2 ^ -24, 65504, math.huge }
      check('floats/f2', 'Float', values)
      check('floats/f4', 'Float', values)
      check('floats/f8', 'Double', values)
      check('bool', 'Byte', { 1, 0, 1 })
      check('enum', 'Short', { 300, -2 })
      check('unwritten', 'Int', { 7, 7 })
   end)

   it('gives scalars and empty datasets', function()
      assert.are.same({ 2.5, {} }, { read('scalar'):all():item(), read('scalar'):dataspaceSize() })
      assert.are.same({ 0, 3 }, read('empty'):all():size():totable())
      assert.are.equal(0, read('null'):all():nElement())
   end)

   it('gives strings', function()
      local variable = { { 'a', '' }, { '12:3', 'line\nend' } }
      local expected = { one = 'naïve', variable = variable, fixed = { 'ab', 'c\0d ', '' } }
      assert.are.same(expected, read('text'):all())
      assert.are.same({ { '12:3' } }, read('text/variable'):partial(2, 1))
   end)

   it('gives parts that keep every dimension', function()
      assert.close(GRID, read('/gzip'):all())
      assert.close(GRID:sub(2, 5, 3, 4), read('gzip'):partial({ 2, 5 }, { 3, 4 }))
      assert.close({ { 16 } }, read('gzip'):partial(3, 3))
   end)

   it('refuses a part that is not in the dataset', function()
      local gzip = read('gzip')
      assert.raises(function() gzip:partial({ 1, 6 }, 1) end, '/gzip', '{1, 6}', 'of size 5')
      assert.raises(function() gzip:partial(1, 0) end, 'dimension 2')
      assert.raises(function() gzip:partial({ 4, 2 }, 1) end, '{4, 2}')
      assert.raises(function() gzip:partial(1) end, 'each of 2 dimensions')
      assert.raises(function() gzip:partial({ 1 }, 1) end, 'partial', 'nil')
   end)

   it('names a path that leads nowhere', function()
      for _, path in ipairs { '/none', '/none/deeper', '/bool/inside', '/links/dangling' } do
         assert.raises(function() read(path) end, 'h5py.h5: ' .. path, 'no such')
      end
   end)

   it('follows soft links, and keeps cycles as cycles', function()
      local links = read('links'):all()
      assert.are.same({ 'hardCycle', 'soft', 'softCycle' }, helpers.keys(links))
      assert.is_true(rawequal(links, links.hardCycle) and rawequal(links, links.softCycle))
      assert.close({ 1, 0, 1 }, links.soft)
   end)

   it('lists a group in _children', function()
      local children = read('text')._children
      assert.are.same({ 'fixed', 'one', 'variable' }, helpers.keys(children))
      assert.are.equal('hdf5.HDF5DataSet', torch.type(children.one))
      assert.are.equal('hdf5.HDF5Group', torch.type(read()._children.text))
   end)
end)

describe('a file in the format of libhdf5 1.10', function()
   local read = opened('v110.h5')

   it('reads like any other', function()
      local data = read():all()
      assert.close({ GRID, GRID }, { data.fixed, data.growing })
      assert.are.same({ 'a', 'bc' }, data.group.text)
   end)
end)

describe('what no tensor can stand for', function()
   local read = opened('refused.h5')

   for name, cause in pairs {
      uint64 = '2^63',
      complex = 'compound',
      long = '128 bits',
      vast = 'mostly unwritten',
      link = 'external link',
      ['link/one'] = 'external link',
      detour = 'external link',
      raw = 'external storage',
      virtual = 'virtual dataset',
   } do
      it(('is refused by name: %s'):format(name), function()
         assert.raises(function() read(name):all() end, '/' .. name, cause)
      end)
   end

   it('leaves the rest of the file to be listed and read', function()
      assert.close({ 1, 2 }, read()._children.sound:all())
      assert.raises(function() read()._children.link:all() end, 'external link')
      assert.close({ { 0, 0 } }, read('vast'):partial(2 ^ 20, { 8, 9 }))
   end)
end)
