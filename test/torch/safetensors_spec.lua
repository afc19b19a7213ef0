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
      for _, type in ipairs { 'byte', 'char', 'short', 'int', 'long', 'half', 'float', 'double' } do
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
         assert.is_true(tensors.brain:equal(torch.FloatTensor { 1.5, -10 }))
         assert.are.same({ { 0.1 } }, tensors.wide:totable())
         assert.are.equal(0, tensors.none:nElement())
      end
   end)

   it('gives tensors that outlive their file, and that never write to it', function()
      torch.safetensors.save(path, { x = torch.ones(5000) })
      local x = torch.safetensors.load(path).x
      x[1] = 3
      assert.are.equal(5000, torch.safetensors.load(path).x:sum())
      torch.safetensors.save(path, { x = x * 2 })
      collectgarbage()
      assert.are.equal(5002, x:sum())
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
         { one('F8_E4M3', '4', 0, 4), 'F8_E4M3' },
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
         { 'unknown option', {}, { format = 'pt' } },
      } do
         assert.raises(function() torch.safetensors.save(path, case[2], case[3]) end, case[1])
      end
      assert.close(x, torch.safetensors.load(path).x)
      assert.are.same({ path }, require('pl.dir').getallfiles(folder))
   end)
end)
