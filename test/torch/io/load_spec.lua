local draw = require 'test.support.draw'
local helpers = require 'test.torch.io.helpers'

local lines = helpers.lines

-- An ASCII file of a vector, in which any part can be replaced.
local function vector(parts)
   local class = 'torch.' .. (parts.type or 'Float')
   return lines { 4, 1, { 'V 1' }, { class .. 'Tensor' }, parts.dims or 1, parts.size or 2 }
      .. lines { parts.stride or 1, parts.offset or 1 }
      .. lines { 4, 2, { 'V 1' }, { parts.storage or class .. 'Storage' }, parts.count or 2 }
      .. lines { parts.elements or '1 2' }
end

describe('torch.load', function()
   local folder, path

   before_each(function()
      folder = helpers.newFolder()
      path = folder .. '/model.t7'
   end)

   after_each(function() helpers.removeFolder(folder) end)

   local function loading(bytes, mode)
      return function() return torch.load(helpers.write(path, bytes), mode) end
   end

   local function sample() return { 'two\nlines', true, torch.Tensor { { 1.5, 123456.75 } } } end

   it('tells the mode from the file, whatever its line ends', function()
      local text = torch.serialize(sample(), 'ascii')
      for _, bytes in ipairs { text, (text:gsub('\n', '\r\n')), torch.serialize(sample()) } do
         assert.are.equal(text, torch.serialize(loading(bytes)(), 'ascii'))
         assert.are.equal(text, torch.serialize(loading(bytes, 'ascii')(), 'ascii'))
      end
   end)

   it('says what a file of another kind is', function()
      assert.raises(loading('\31\139\8\0'), path, 'gzip')
      assert.raises(loading('\n<!DOCTYPE html>'), path, 'HTML')
      assert.raises(loading('PK\3\4'), path, 'zip')
      assert.raises(loading(''), path, 'empty')
      assert.raises(loading('404: Not Found'), path, "not in Torch7's format")
   end)

   it('refuses a mode or an option that it does not know', function()
      assert.raises(loading('0\n', 'text'), '"text"')
      assert.raises(loading('0\n', { save = true }), '"save"')
   end)

   it('checks sizes against the file, and views against their storage', function()
      assert.close({ 1, 2 }, loading(vector {})())
      assert.raises(loading(vector { count = '1000000000000' }), path, 'too short', '1000000000000')
      assert.raises(loading(vector { count = -2 }), path, '-2')
      assert.raises(loading(vector { dims = 17 }), path, '17')
      assert.raises(loading(vector { size = 3 }), path, 'needs 3 elements')
      assert.raises(loading(vector { offset = 2 }), path, 'needs 3 elements')
      assert.raises(loading(vector { stride = -1 }), path, 'stride -1')
      assert.raises(loading(vector { storage = 'torch.IntStorage' }), path, 'torch.IntStorage')
      assert.raises(loading(lines { 2, 2000000000, 'abc' }), path, 'too short')
   end)

   it('names an unknown class, and the file in an error of a read method', function()
      assert.raises(loading(vector { type = 'Quaternion' }), path, 'torch.QuaternionTensor')
      torch.class('spec.Refusing', {}).read = function() error('too old') end
      assert.raises(loading(lines { 4, 1, { 'spec.Refusing' } }), path, 'too old')
   end)

   for _, mode in ipairs { 'binary', 'ascii' } do
      it('refuses a file cut at any length in the mode ' .. mode, function()
         local bytes = torch.serialize(sample(), mode)
         for length = 0, #bytes - 1 do
            assert.raises(loading(bytes:sub(1, length), mode), path)
         end
      end)

      it('refuses a damaged file, or gives usable values, in the mode ' .. mode, function()
         local bytes = torch.serialize(sample(), mode)
         for _ = 1, 600 do
            local at = draw.integer(1, #bytes)
            local byte =
               string.char(draw.oneOf { draw.integer(0, 255), draw.integer(0, 8), 49, 45 })
            local attempt = loading(bytes:sub(1, at - 1) .. byte .. bytes:sub(at + 1), mode)
            local loaded, value = pcall(attempt)
            if loaded then
               assert.is_string(torch.serialize(value))
            else
               assert.raises(attempt, path)
            end
         end
      end)
   end

   it('states its limit on nesting', function()
      local levels = {}
      for level = 1, 100001 do
         levels[level] = '3\n' .. level .. '\n1\n5\n1\n'
      end
      assert.raises(loading(table.concat(levels) .. '0\n'), path, 'limit of 100000')
   end)

   it('reads from a pipe', function()
      torch.save(path, 'piped', 'ascii')
      local output = helpers.run(folder, "print(torch.load('/dev/stdin'))", 'cat ' .. path .. ' |')
      assert.are.equal('piped\n', output)
   end)

   it('loads CUDA tensors on the CPU, with one notice for each file', function()
      helpers.write(folder .. '/float', vector { type = 'Cuda' })
      helpers.write(folder .. '/long', vector { type = 'CudaLong' })
      helpers.write(folder .. '/half', vector { type = 'CudaHalf', elements = '\0\60\0\64' })
      helpers.write(folder .. '/brain', vector { type = 'CudaBFloat16' })
      local source = [[
         for _, name in ipairs { 'float', 'long', 'half', 'brain' } do
            local x = torch.load(name)
            io.stderr:write(x:type(), ' ', x:sum(), '\n')
         end
      ]]
      local expected = '^float: [^\n]*CudaTensor[^\n]*\ntorch.FloatTensor 3\n'
         .. 'long: [^\n]*\ntorch.LongTensor 3\nhalf: [^\n]*\ntorch.FloatTensor 3\n'
         .. 'brain: [^\n]*\ntorch.BFloat16Tensor 3\n$'
      assert.matches(expected, helpers.run(folder, source))
   end)
end)
