local pickles = require 'test.support.pickles'
local shell = require 'test.support.shell'
local utils = require 'pl.utils'

local numpy = torch.numpy

local function fixture(name) return 'test/torch/formats/fixtures/' .. name end

local folder, path
before_each(function()
   folder = shell.folder()
   path = folder .. '/file'
end)
after_each(function() paths.rmall(folder, 'yes') end)

local function npy(descr, shape, elements)
   local header = ("{'descr': '%s', 'fortran_order': False, 'shape': (%s)}"):format(descr, shape)
   return '\147NUMPY\1\0' .. string.char(#header, 0) .. header .. (elements or '')
end

describe('torch.numpy.load', function()
   local function refuses(bytes, ...)
      utils.writefile(path, bytes, true)
      assert.raises(function() numpy.load(path) end, path .. ': ', ...)
   end

   it("reads each version's header, and makes a Fortran array contiguous", function()
      for version = 1, 3 do
         local x = numpy.load(fixture(('version%d.npy'):format(version)))
         assert.close(torch.range(0, 23):view(2, 3, 4):float(), x, 0)
         assert.is_true(x:isContiguous())
      end
   end)

   it('reads each type of element, in either byte order', function()
      local arrays = numpy.load(fixture('arrays.npz'))
      -- stylua: ignore
      for name, class in pairs {
         b1 = 'Byte', i1 = 'Char', i2 = 'Short', i4 = 'Int', i8 = 'Long', u1 = 'Byte', u2 = 'Int',
         u4 = 'Long', u8 = 'Long', f2 = 'Half', f4 = 'Float', f8 = 'Double',
      } do
         for _, x in ipairs { arrays['<' .. name], arrays['>' .. name] } do
            assert.are.equal('torch.' .. class .. 'Tensor', x:type())
            assert.are.same({ 0, 1, name == 'b1' and 1 or 96 }, x:totable())
         end
      end
   end)

   it('reads scalars, empty arrays, text and odd names', function()
      local arrays = numpy.load(fixture('arrays.npz'))
      assert.are.same({ 0, 2.5 }, { arrays.scalar:dim(), arrays.scalar:item() })
      assert.are.same({ 2, 0, 3 }, arrays.empty:size():totable())
      assert.are.equal(2 ^ 32 - 1, arrays['a/é 猫.npy'][1])
      assert.are.same(
         { { { 'a', 'é猫🐈' }, { '', 'd' } }, 'ab' },
         { arrays.text, arrays.bytes }
      )
   end)

   it("reads Python 2's sizes", function()
      utils.writefile(path, npy('|u1', '1L, 2L', '\7\8'), true)
      assert.are.same({ { 7, 8 } }, numpy.load(path):totable())
   end)

   it('is what torch.load does', function()
      assert.are.equal(11, torch.load(fixture('plain.npy'))[3][4])
      assert.are.equal('ab', torch.load(fixture('arrays.npz')).bytes)
   end)

   it('names an array that no tensor can hold, at once or when it is used', function()
      refuses(npy('|O', '1,'), 'Python objects')
      assert.raises(function() numpy.load(fixture('others.npz')) end, '"complex"', '<c16', 'strict')
      local arrays = numpy.load(fixture('others.npz'), { strict = false })
      assert.are.equal(1, arrays.x[1])
      for name, cause in pairs {
         objects = 'Python objects',
         fields = 'structured',
         huge = '2^63',
         dates = 'dates',
      } do
         assert.raises(function() return arrays[name]:sum() end, ('%q'):format(name), cause)
      end
   end)

   it('checks sizes before it allocates', function()
      refuses(npy('<f8', '1000000, 1000000'), 'cut short', '8000000000000')
      refuses(npy('|u1', '1,', 'ab'), '1 bytes after')
      refuses(npy('<U0', '1000000000,'), 'strings and lists')
      refuses(npy('<U1', '1000000000, 0'), 'strings and lists')
      refuses(npy('|u1', ('1,'):rep(17), 'a'), '17 dimensions')
      refuses('\147NUMPY\2\0\255\255\255\255', 'the limit is 1048576')
   end)

   it('says what is wrong with any other file', function()
      refuses(npy('|u1', '-1,'), 'damaged header')
      refuses(npy('<U1', '', '\255\255\255\255'), 'not Unicode')
      refuses('\147NUMPY\4\0', 'version 4.0')
      refuses('1,2,3', "not a file of NumPy's")
      refuses(utils.readfile(fixture('types.pt'), true), 'torch.pytorch.load')
      refuses(pickles.zip(path, { ['notes.txt'] = 'hello' }), '"notes.txt" is not an array')
      refuses(pickles.zip(path, { ['x.npy'] = npy('|u1', '3,', 'abc') }):gsub('abc', 'abd'), 'CRC')
   end)
end)

describe('torch.numpy.save', function()
   local function descrOf(x)
      numpy.save(path, x)
      return utils.readfile(path, true):match("'descr': '(.-)'")
   end

   it('writes the bytes that NumPy does, whatever the strides', function()
      numpy.save(path, torch.range(0, 11):view(3, 4):short():t():contiguous():t())
      assert.are.equal(utils.readfile(fixture('plain.npy'), true), utils.readfile(path, true))
   end)

   it('widens bfloat16, and gives back a type that was widened while the values fit it', function()
      assert.are.equal('<f4', descrOf(torch.Tensor { 2 ^ 100 }:bfloat16()))
      assert.are.equal(2 ^ 100, numpy.load(path)[1])
      local arrays = numpy.load(fixture('arrays.npz'))
      assert.are.same({ '|b1', '<u2' }, { descrOf(arrays['<b1']), descrOf(arrays['>u2']) })
      assert.are.equal('<i4', descrOf(arrays['>u2']:neg()))
   end)

   it('writes a table, compressed or not, and leaves its tensors as they were', function()
      local given, sizes = numpy.load(fixture('arrays.npz')), {}
      given.text, given.zeros =
         { 'a', 'é猫🐈', '' }, torch.zeros(1, 1):requireGrad():expand(99, 99)
      given[1], given.epoch, given.isBest = torch.ones(1), 3, true
      for _, compressed in ipairs { false, true } do
         numpy.save(path, given, { compressed = compressed })
         sizes[compressed] = #utils.readfile(path, true)
         local found = numpy.load(path)
         for name, x in pairs(given) do
            if torch.isTensor(x) then
               assert.close(x:detach(), found[name == 1 and 'arr_0' or name], 0)
            end
         end
         assert.are.same({ given.text, 'ab' }, { found.text, found.bytes })
         assert.are.same({ 3, 1 }, { found.epoch:item(), found.isBest:item() })
      end
      assert.is_true(sizes[true] < sizes[false] / 10)
   end)

   it('writes an archive of no arrays, or of a lone tensor if the name asks for one', function()
      numpy.save(path, {})
      assert.are.same({}, numpy.load(path))
      numpy.save(path .. '.npz', torch.ones(2), { compressed = true })
      assert.are.same({ 1, 1 }, numpy.load(path .. '.npz').arr_0:totable())
   end)

   it('refuses what it cannot write, and leaves the earlier file whole', function()
      local x = torch.ones(1)
      numpy.save(path, { x = x })
      local function refuses(value, ...)
         assert.raises(function() numpy.save(path, value) end, ...)
      end
      refuses(3, 'a tensor or a table')
      refuses({ a = { b = x } }, '"a"', 'not a tensor')
      refuses({ [2] = x }, 'one key is 2')
      refuses({ x, arr_0 = x }, 'two arrays', 'arr_0')
      refuses({ ['a\0b'] = x }, 'control character')
      refuses({ ['caf\233'] = x }, 'UTF-8')
      refuses({ a = 'caf\233' }, 'UTF-8')
      assert.raises(function() numpy.save(path, x, { compressed = true }) end, '.npz')
      assert.raises(function() numpy.save(path .. '.npy', { x = x }) end, '.npz')
      assert.raises(function() numpy.save(path, x, { compress = true }) end, '"compress"')
      assert.are.same({ 1 }, numpy.load(path).x:totable())
      assert.are.equal(1, #require('pl.dir').getfiles(folder))
   end)

   it('reports a full disk', function()
      for _, value in ipairs { torch.ones(9999), { x = torch.ones(9999) }, {} } do
         assert.raises(function() numpy.save('/dev/full', value) end, '/dev/full', 'No space')
      end
   end)
end)
