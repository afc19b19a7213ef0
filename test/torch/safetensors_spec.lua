local ffi = require 'ffi'
local shell = require 'test.support.shell'
local utils = require 'pl.utils'

local function bytesOf(ctype, ...)
   local array = ffi.new(ctype .. '[?]', select('#', ...), { ... })
   return ffi.string(array, ffi.sizeof(array))
end

local function entry(name, dtype, shape, from, to)
   return ('"%s":{"dtype":"%s","shape":[%s],"data_offsets":[%s,%s]}'):format(
      name,
      dtype,
      shape,
      from,
      to
   )
end

local function file(data, ...)
   local header = '{' .. table.concat({ ... }, ',') .. '}'
   return bytesOf('uint64_t', #header) .. header .. data
end

describe('torch.safetensors', function()
   local folder, path
   before_each(function()
      folder = shell.folder()
      path = folder .. '/x.safetensors'
   end)
   after_each(function() paths.rmall(folder, 'yes') end)

   local function load(bytes)
      os.remove(path)
      utils.writefile(path, bytes, true)
      return torch.safetensors.load(path)
   end

   it('keeps every type, any strides, scalars, empty tensors and metadata', function()
      local tensors = {
         ['é "quoted"/\n'] = torch.randn(3, 4):t(),
         scalar = nn.functional.sum(torch.ones(3)),
         empty = torch.FloatTensor(),
         tracked = torch.randn(2):requireGrad(),
      }
      for type in ('byte char short int long half bfloat16 float double'):gmatch('%w+') do
         tensors[type] = torch.Tensor()[type](torch.Tensor(3, 1, 5):random(100))
      end
      torch.safetensors.save(path, tensors, { metadata = { format = 'pt' } })
      local loaded, metadata = torch.safetensors.load(path)
      assert.are.same({ format = 'pt' }, metadata)
      for name, x in pairs(tensors) do
         assert.are.equal(x:type(), loaded[name]:type())
         assert.are.equal(x:nElement(), loaded[name]:nElement())
         assert.close(x:detach():double(), loaded[name]:double(), 0)
      end
   end)

   it('writes the widest elements first, after a header padded to 8 bytes', function()
      torch.safetensors.save(
         path,
         { a = torch.ByteTensor { 7 }, b = torch.FloatTensor { { 1, 2 } } }
      )
      local members = entry('b', 'F32', '1,2', 0, 8) .. ',' .. entry('a', 'U8', '1', 8, 9)
      local header = '{' .. members .. '}'
      header = header .. (' '):rep(-#header % 8)
      local expected = bytesOf('uint64_t', #header) .. header .. bytesOf('float', 1, 2) .. '\7'
      assert.are.equal(expected, utils.readfile(path, true))
   end)

   it('reads booleans, bfloat16 and doubles at every alignment', function()
      for n = 1, 8 do
         local tensors = load(
            file(
               ('\1'):rep(n) .. bytesOf('uint16_t', 0x3fc0, 0xc120) .. bytesOf('double', 0.1),
               entry('flags', 'BOOL', n, 0, n),
               entry('none', 'F32', '2,0', n, n),
               entry('brain', 'BF16', '2', n, n + 4),
               entry('wide', 'F64', '1,1', n + 4, n + 12)
            )
         )
         assert.is_true(tensors.flags:equal(torch.ByteTensor(n):fill(1)))
         assert.is_true(tensors.brain:equal(torch.BFloat16Tensor { 1.5, -10 }))
         assert.are.same({ { 0.1 } }, tensors.wide:totable())
         assert.are.equal(0, tensors.none:nElement())
      end
   end)

   it('gives tensors that have no tie to their file', function()
      torch.safetensors.save(path, { x = torch.ones(5000) })
      local x = torch.safetensors.load(path).x
      x[1] = 3
      assert.are.equal(5000, torch.safetensors.load(path).x:sum())
      utils.writefile(path, '')
      assert.are.equal(5002, x:sum())
      assert.are.equal(6000, x:resize(6000):nElement())
   end)

   it('refuses a file that is written to while it is read', function()
      local encodings = require 'torch.io.encodings'
      local read = encodings.read
      finally(function() encodings.read = read end)
      for _, change in ipairs { ': >%s', 'printf x 1<>%s' } do
         torch.safetensors.save(path, { x = torch.ones(5000) })
         require('lfs').touch(path, 1)
         encodings.read = function(...)
            os.execute(change:format(path))
            return read(...)
         end
         assert.raises(function() torch.safetensors.load(path) end, path, 'while it was being read')
      end
   end)

   for code, case in pairs {
      BOOL = { '\0\1', { 0, 1 }, 'Byte' },
      U16 = { bytesOf('uint16_t', 1, 65535), { 1, 65535 }, 'Int' },
      U32 = { bytesOf('uint32_t', 1, 2 ^ 32 - 1), { 1, 2 ^ 32 - 1 }, 'Long' },
      U64 = { bytesOf('uint64_t', 1, 2 ^ 62), { 1, 2 ^ 62 }, 'Long' },
      F8_E4M3 = { '\1\126\184\127', { 2 ^ -9, 448, -1, 0 / 0 } },
      F8_E4M3FNUZ = { '\1\127\192\128', { 2 ^ -10, 240, -1, 0 / 0 } },
      F8_E5M2 = { '\1\123\252\127', { 2 ^ -16, 57344, -1 / 0, 0 / 0 } },
      F8_E5M2FNUZ = { '\1\127\192\128', { 2 ^ -17, 57344, -1, 0 / 0 } },
      F8_E8M0 = { '\0\127\254\255', { 2 ^ -127, 1, 2 ^ 127, 0 / 0 } },
   } do
      it(('widens %s exactly, and writes it back as it was'):format(code), function()
         local data, values, copies = case[1], case[2], 40000
         data = data:rep(copies)
         local tensors, _, dtypes = load(file(data, entry('x', code, #values * copies, 0, #data)))
         assert.are.equal(('torch.%sTensor'):format(case[3] or 'Float'), tensors.x:type())
         local last = tensors.x:view(copies, #values)[copies]:totable()
         assert.are.equal(table.concat(values, ' '), table.concat(last, ' '))
         for _, way in ipairs { { tensors }, { { x = tensors.x:clone() }, { dtypes = dtypes } } } do
            torch.safetensors.save(path, unpack(way))
            assert.are.same({ x = code }, select(3, torch.safetensors.load(path)))
            assert.is_true(data == utils.readfile(path, true):sub(-#data))
         end
      end)
   end

   for code, name in pairs { F16 = 'torch.HalfTensor', BF16 = 'torch.BFloat16Tensor' } do
      it(('reads %s as a %s, and writes back each of its bits'):format(code, name), function()
         local all = ffi.new('uint16_t[65536]')
         for bits = 0, 65535 do
            all[bits] = bits
         end
         local data = ffi.string(all, ffi.sizeof(all))
         local tensors = load(file(data, entry('x', code, '256,256', 0, #data)))
         assert.are.equal(name, tensors.x:type())
         torch.safetensors.save(path, { x = tensors.x:t():contiguous():t() })
         assert.are.same({ x = code }, select(3, torch.safetensors.load(path)))
         assert.is_true(data == utils.readfile(path, true):sub(-#data))
      end)

      it(('converts %s for a model, and for another type in a file'):format(code), function()
         local narrow, model = nn.Linear(3, 2):type(name), nn.Linear(3, 2)
         torch.safetensors.save(path, narrow:stateDict())
         model:loadStateDict((torch.safetensors.load(path)))
         assert.is_true(model.weight:equal(narrow.weight:double()))
         local x = torch.Tensor({ 1.5, -448 }):type(name)
         for _, other in ipairs { 'F8_E4M3', 'F16', 'BF16', 'F64' } do
            torch.safetensors.save(path, { x = x }, { dtypes = { x = other } })
            assert.are.same({ 1.5, -448 }, torch.safetensors.load(path).x:totable())
         end
      end)
   end

   it('writes a widened tensor in its own type once its values need that', function()
      local tensors =
         load(file('\64\1', entry('x', 'F8_E5M2', 1, 0, 1), entry('m', 'BOOL', 1, 1, 2)))
      tensors.x:add(2 ^ -10)
      tensors.m:add(1)
      torch.safetensors.save(path, tensors)
      local loaded, _, dtypes = torch.safetensors.load(path)
      assert.are.same({ x = 'F32', m = 'U8' }, dtypes)
      assert.are.same({ 2 + 2 ^ -10, 2 }, { loaded.x[1], loaded.m[1] })
   end)

   it('rounds once, to the nearest, where a floating type is asked for', function()
      local step = 2 ^ -7
      local x = torch.Tensor { 1 + step / 2, 1 + 1.5 * step, 1 + step / 2 + 2 ^ -40, -1e-60 }
      torch.safetensors.save(path, { x = x, y = x }, { dtypes = { x = 'BF16', y = 'F32' } })
      local loaded = torch.safetensors.load(path)
      assert.are.same({ 1, 1 + 2 * step, 1 + step, 0 }, loaded.x:totable())
      assert.is_true(loaded.y:equal(x:float()))
   end)

   it('raises for a tensor that no type can hold only when it is used, and saves it', function()
      local data = ('\255'):rep(8)
      for code, shape in pairs { C64 = '1', U64 = '1,1', F4 = '2,8', LATER = '3' } do
         local tensors =
            load(file(data .. '\7', entry('odd', code, shape, 0, 8), entry('x', 'U8', 1, 8, 9)))
         assert.are.equal(7, tensors.x[1])
         assert.raises(function() return tensors.odd:sum() end, path, '"odd"', code)
         assert.raises(function() return tensors.x + tensors.odd end, 'Unsupported')
         torch.save(path, tensors)
         local odd = torch.load(path).odd
         assert.raises(function() return odd:sum() end, '"odd"', code)
         torch.safetensors.save(path, { odd = odd })
         local bytes = utils.readfile(path, true)
         assert.matches(entry('odd', code, shape, 0, 8), bytes, 1, true)
         assert.are.equal(data, bytes:sub(-8))
      end
   end)

   it('names the file and the fault in a damaged one', function()
      local function one(...) return file('1234', entry('x', ...)) end
      for _, case in ipairs {
         { '', 'only 0 bytes' },
         { '<!DOCTYPE html>', 'the limit is 100000000' },
         { bytesOf('uint64_t', 9) .. '{}', 'cut short' },
         { bytesOf('uint64_t', 1) .. '{', 'not JSON' },
         { bytesOf('uint64_t', 3) .. '[1]', 'not a JSON object' },
         { file('', '"x":1'), 'no description' },
         { file('', '"__metadata__":{"a":1}'), 'metadata' },
         { one('C64', '4', 0, 4), 'needs 32 bytes' },
         { one('F4', '7', 0, 4), 'needs 3.5 bytes' },
         { one('U8', '-4', 0, 4), 'list of sizes' },
         { one('U8', '0.5,8', 0, 4), 'list of sizes' },
         { one('U8', ('1,'):rep(16) .. '4', 0, 4), '17 dimensions' },
         { one('U8', '4294967296,4294967296', 0, 0), 'needs 18446744073709551616 bytes' },
         { one('U8', '4', 0, 'null'), 'data_offsets' },
         { one('U8', '4', 4, 0), 'needs 4 bytes' },
         { one('F64', '1', 0, 8), 'cut short' },
         { one('U8', '3', 1, 4), 'gap' },
         { one('U8', '3', 0, 3), 'follow the last tensor' },
         { file('1234', entry('x', 'U8', 3, 0, 3), entry('y', 'U8', 2, 2, 4)), 'overlaps' },
      } do
         assert.raises(function() load(case[1]) end, path, case[2])
      end
      assert.raises(function() torch.safetensors.load(path .. '.absent') end, 'absent')
   end)

   it('leaves the file as it is after a refused save', function()
      local x = torch.ones(2)
      torch.safetensors.save(path, { x = x })
      for _, case in ipairs {
         { 'by name', { x } },
         { 'expected a tensor', { x = 1 } },
         { 'cannot be named', { __metadata__ = x } },
         { 'not UTF-8', { ['\237\160\128'] = x } },
         { 'map of strings', {}, { metadata = { step = 1 } } },
         { 'not saved', { x = x }, { dtypes = { y = 'BF16' } } },
         { 'not a supported type', { x = x }, { dtypes = { x = 'C64' } } },
         { 'to a ByteTensor first', { x = x }, { dtypes = { x = 'BOOL' } } },
         { 'lacks', { x = torch.ByteTensor { 2 } }, { dtypes = { x = 'BOOL' } } },
         { 'lacks', { x = torch.IntTensor { 65536 } }, { dtypes = { x = 'U16' } } },
         { 'lacks', { x = torch.LongTensor { -1 } }, { dtypes = { x = 'U32' } } },
         { 'lacks', { x = torch.LongTensor { -1 } }, { dtypes = { x = 'U64' } } },
         { 'lacks', { x = x / 3 }, { dtypes = { x = 'F8_E4M3' } } },
         { 'unknown option', {}, { format = 'pt' } },
      } do
         assert.raises(function() torch.safetensors.save(path, case[2], case[3]) end, case[1])
      end
      assert.close(x, torch.safetensors.load(path).x)
      assert.are.same({ path }, require('pl.dir').getallfiles(folder))
   end)
end)

describe('safetensors.open', function()
   it('reads tensors and their rows when asked, until the file changes', function()
      local path, x = os.tmpname(), torch.range(1, 12):view(4, 3)
      torch.safetensors.save(path, { a = x:bfloat16(), b = x:long() }, { metadata = { k = 'v' } })
      local entries, metadata = torch.safetensors.open(path)
      assert.are.same({ { 4, 3 }, 'BF16', 'v' }, { entries.a.shape, entries.a.code, metadata.k })
      assert.close(x:narrow(1, 2, 2), entries.a:read(2, 2):double())
      assert.close(x:long(), entries.b:read())
      assert.raises(function() entries.a:read(4, 2) end, 'no 2 slices from number 4')
      assert.raises(function() entries.a:read(2) end, 'the number of slices')
      local writer = assert(io.open(path, 'ab'))
      writer:write(' ')
      writer:close()
      assert.raises(function() entries.b:read() end, 'was written to')
      assert.raises(function() entries.b:read() end, 'closed')
      os.remove(path)
   end)
end)
