local shell = require 'test.support.shell'
local text = require 'examples.text'

describe("the examples' text", function()
   local function read(bytes)
      local folder = shell.folder { ['a.txt'] = bytes }
      local decoded, problem = text.read(folder .. '/a.txt')
      paths.rmall(folder, 'yes')
      return decoded or problem:sub(#folder + 2)
   end

   it('reads the same with a byte-order mark, with any line ends, and in UTF-16', function()
      for _, bytes in ipairs {
         'é\n\n😀\n',
         '\239\187\191é\r\n\r\n😀\r\n',
         'é\r\r😀\r',
         '\255\254\233\0\r\0\n\0\r\0\n\0\61\216\0\222\r\0\n\0',
         '\254\255\0\233\0\n\0\n\216\61\222\0\0\n',
      } do
         assert.are.equal('é\n\n😀\n', read(bytes))
      end
   end)

   it('reads an empty file, and a long one whole', function()
      local long = ('a😀中'):rep(5000)
      assert.are.same({ '', long }, { read(''), read(long) })
   end)

   it('numbers the lines that are not blank, with or without a last newline', function()
      for _, ending in ipairs { '', '\n' } do
         local found = {}
         for number, line in text.lines('a\n \t\n\nb' .. ending) do
            found[number] = line
         end
         assert.are.same({ 'a', [4] = 'b' }, found)
      end
   end)

   it('says why a file is not text', function()
      for _, bad in ipairs { 'caf\233 au lait', '\237\160\128', '\244\144\128\128', '\226\130' } do
         assert.are.equal('a.txt:2: it is not UTF-8; save the file as UTF-8', read('a\r\n' .. bad))
      end
      assert.matches('a.txt:1: it is not UTF-16LE', read('\255\254a\0b'), 1, true)
      assert.matches('UTF-16 without a byte-order mark', read('a\0b\0'), 1, true)
      assert.matches('^examples: .*directory', select(2, text.read('examples')))
   end)

   it('prints no control characters but tabs and newlines', function()
      assert.are.equal('é\t�[2J�1m��\n', text.printable('é\t\27[2J\194\1551m\0\127\r\n'))
      assert.are.equal('a�1m', text.printable('a\1551m'))
   end)
end)
