local shell = require 'test.support.shell'

describe('sys', function()
   it('gives the trimmed output and errors of every part of a command', function()
      assert.are.equal('a\nb', sys.execute('echo " a" >&2; echo b # comment'))
      assert.are.equal('', sys.execute('true'))
   end)

   it('lists files whose names mean something to the shell', function()
      local odd = "it's $(echo x); `y`"
      local root = shell.folder { [odd .. '/a.png'] = '', [odd .. '/b.txt'] = '' }
      finally(function() paths.rmall(root, 'yes') end)
      local folder = root .. '/' .. odd
      assert.are.equal('a.png\nb.txt', sys.ls(folder))
      assert.are.equal(folder .. '/a.png', sys.ls(folder .. '/*.png'))
      assert.are.equal('.\n..\n' .. odd, sys.la(root))
   end)

   it('splits text at a pattern', function()
      assert.are.same({ 'a', '', 'b' }, sys.split(',a,,b,', ','))
      assert.are.same({ 'a', 'b' }, sys.split('  a \t b', '%s+'))
      assert.are.same({}, sys.split('', ','))
   end)

   it('splits between characters at a pattern that matches nothing', function()
      assert.are.same({ 'a', 'b', 'c' }, sys.split('abc', ''))
      assert.are.same({ 'a', 'b', 'c' }, sys.split('a bc', ' *'))
   end)

   it('sleeps for at least as long as it is told', function()
      sys.tic()
      sys.sleep(0.01)
      sys.usleep(5000)
      assert.is_true(sys.toc() >= 0.015)
      assert.is_true(math.abs(sys.clock() - os.time()) < 2)
      assert.raises(function() sys.sleep(0 / 0) end, 'duration')
   end)
end)
