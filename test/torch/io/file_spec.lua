local draw = require 'test.support.draw'
local helpers = require 'test.torch.io.helpers'

describe('files', function()
   local folder, path

   before_each(function()
      folder = helpers.newFolder()
      path = folder .. '/data'
   end)

   after_each(function() helpers.removeFolder(folder) end)

   local function holding(text)
      local file = torch.MemoryFile()
      file:writeString(text)
      return file:seek(1)
   end

   it('read back numbers of every type in every encoding', function()
      local encodings = {
         function(file) return file:ascii() end,
         function(file) return file:binary() end,
         function(file) return file:binary():longSize(4) end,
         function(file) return file:binary():longSize(4):bigEndianEncoding() end,
         function(file) return file:binary():bigEndianEncoding() end,
      }
      for _, name in ipairs { 'Byte', 'Char', 'Short', 'Int', 'Long', 'Float', 'Double' } do
         local Storage, read, write = torch[name .. 'Storage'], 'read' .. name, 'write' .. name
         for _, encode in ipairs(encodings) do
            local size = draw.integer(1, 1500)
            local values = Storage(size):copy(draw.tensor({ size }, -3e4, 3e4):storage())
            local file = encode(torch.DiskFile(path, 'rw'))
            file[write](file, 10)
            assert.are.equal(size, file[write](file, values))
            file[write](file, values)
            assert.are.equal(10, file[read](file:seek(1)))
            assert.are.same(values:totable(), file[read](file, size):totable())
            local target = Storage(size)
            assert.are.equal(size, file[read](file, target))
            assert.are.same(values:totable(), target:totable())
            file:close()
         end
      end
   end)

   it('space numbers unless told not to', function()
      local file = torch.MemoryFile()
      file:writeInt(torch.IntStorage { 1, -2 })
      file:writeFloat(0.1)
      file:writeBool(true)
      file:noAutoSpacing():writeInt(torch.IntStorage { 3, 4 })
      assert.are.equal('1 -2\n0.100000001\n1\n34', file:seek(1):readString('*a'))
   end)

   it('put the high byte first when asked', function()
      local file = torch.DiskFile(path, 'w'):binary():bigEndianEncoding()
      file:writeInt(0x01020304)
      file:littleEndianEncoding():writeShort(0x0102)
      file:close()
      assert.are.equal('\1\2\3\4\2\1', helpers.read(path))
   end)

   it('keep every digit of a long as text', function()
      local file = torch.MemoryFile()
      file:writeLong(holding('9007199254740993\n'):readLong(1))
      assert.are.equal('9007199254740993', file:seek(1):readString('*l'))
   end)

   it('refuse a number that does not fit its type', function()
      assert.raises(function() holding('70000\n'):readShort() end, 'Short', '70000')
      assert.raises(function() holding('twelve\n'):readDouble() end, 'twelve')
      assert.raises(function() torch.MemoryFile():binary():longSize(4):writeLong(2 ^ 40) end, 'fit')
   end)

   it('read lines of any length', function()
      local long = ('x'):rep(65535)
      local file = holding(long .. '\n\n' .. long .. long .. '\nlast')
      for _, line in ipairs { long, '', long .. long, 'last' } do
         assert.are.equal(line, file:readString('*l'))
      end
      assert.raises(function() file:readString('*l') end, 'nothing is left')
   end)

   it('switch between reading and writing in place', function()
      local file = torch.DiskFile(helpers.write(path, 'abcdef'), 'rw'):binary()
      assert.are.equal(('a'):byte(), file:readChar())
      file:writeString('XY')
      assert.are.equal('def', file:readString('*a'))
      assert.are.equal(7, file:position())
      file:close()
      assert.are.equal('aXYdef', helpers.read(path))
   end)

   it('see what was appended since they were opened', function()
      local output, input = torch.DiskFile(path, 'w'):noBuffer(), torch.DiskFile(path):quiet()
      assert.is_nil(input:readObject())
      output:writeObject(torch.IntStorage { 4, 5 })
      assert.are.same({ 4, 5 }, input:readObject():totable())
   end)

   it('note a failure when quiet, and raise it when pedantic', function()
      local file = holding('1 2\n'):quiet()
      assert.are.same({ 1, 2 }, file:readInt(2 ^ 50):totable())
      assert.is_true(file:hasError())
      assert.is_false(file:clearError():hasError())
      assert.raises(function() file:pedantic():readInt() end, 'ends too soon')
      assert.is_nil(torch.DiskFile(path, 'r', true))
      assert.raises(function() torch.DiskFile(path) end, path, 'No such file')
   end)

   it('refuse what their state or their arguments do not allow', function()
      local closed = torch.MemoryFile():close()
      assert.raises(function() closed:readInt() end, 'closed')
      assert.raises(function() torch.MemoryFile('r'):writeInt(1) end, 'not writable')
      assert.raises(function() torch.MemoryFile('w'):readInt() end, 'not readable')
      assert.raises(function() torch.MemoryFile('a') end, '"a"')
      assert.raises(function() torch.MemoryFile(torch.CharStorage { 1 }) end, 'must be 0')
      assert.raises(function() holding('ab'):seek(9) end, 'position 9')
      assert.raises(function() holding(''):writeInt(torch.LongStorage(1)) end, 'torch.LongStorage')
      assert.raises(function() closed.readInt(torch.Tensor()) end, 'expected a file')
      assert.raises(function() torch.DiskFile(folder) end, 'directory')
   end)

   it('survive a change to the storage under them', function()
      local file = holding('abcdef'):seekEnd()
      file:storage():resize(0)
      assert.raises(function() file:readChar() end, 'ends too soon')
      file:writeString('!')
      assert.are.equal('\0\0\0\0\0\0!', file:seek(1):readString('*a'))
      assert.raises(function() file:writeChar(file:storage()) end, 'itself')
   end)

   it('are closed when collected, but not while in use', function()
      local Collecting = torch.class('spec.Collecting', {})
      function Collecting.write(_, file)
         collectgarbage()
         file:writeInt(7)
      end
      local function writeAndDrop() torch.DiskFile(path, 'w'):writeObject { Collecting.new() } end
      coroutine.wrap(writeAndDrop)()
      collectgarbage()
      assert.are.equal('7\n', helpers.read(path):sub(-2))
   end)

   it('pass large objects through pipes', function()
      local x = draw.tensor { 300, 500 }
      local output = torch.PipeFile('cat > ' .. path, 'w'):binary()
      output:writeObject(x)
      output:close()
      local input = torch.PipeFile('cat ' .. path):binary()
      assert.are.equal(torch.serialize(x), torch.serialize(input:readObject()))
      input:close()
   end)

   it('report at their close a command that failed to take what was written', function()
      for ending, cause in pairs { ['exit 3'] = 'status 3', ['kill -9 $$'] = 'signal 9' } do
         local pipe = torch.PipeFile('cat >/dev/null; ' .. ending, 'w')
         pipe:writeString('lost')
         assert.raises(function() pipe:close() end, 'cat >/dev/null', cause)
      end
      assert.is_true(torch.PipeFile('false', 'w', true):close():hasError())
      assert.is_false(torch.PipeFile('echo a; false'):close():hasError())
   end)

   it('give an error when a command stops reading', function()
      local pipe = torch.PipeFile('true', 'w')
      assert.raises(function() pipe:writeString(('x'):rep(2 ^ 21)) end, 'Broken pipe')
      pipe:quiet():close()
   end)
end)
