local helpers = require 'test.torch.io.helpers'
local lfs = require 'lfs'

describe('torch.save', function()
   local folder, path

   before_each(function()
      folder = helpers.newFolder()
      path = folder .. '/model.t7'
      torch.save(path, 'earlier')
   end)

   after_each(function() helpers.removeFolder(folder) end)

   local function assertUntouched()
      assert.are.equal('earlier', torch.load(path))
      assert.are.same({ 'model.t7' }, helpers.list(folder))
   end

   it('leaves the earlier file, and nothing else, when a value cannot be written', function()
      local value = { torch.Tensor(10000):zero(), io.stdout }
      assert.raises(function() torch.save(path, value) end, path, 'Unwritable')
      assertUntouched()
   end)

   it('leaves the earlier file, and nothing else, when the disk fills up', function()
      for _, size in ipairs { 200, 100000 } do
         local source = ("print(pcall(torch.save, 'model.t7', torch.Tensor(%d)))"):format(size)
         local output = helpers.run(folder, source, "trap '' XFSZ; ulimit -f 1;")
         assert.matches('^false.*model.t7: cannot write', output)
         assertUntouched()
      end
   end)

   it('leaves the earlier file when the process dies half-way', function()
      local source = [[
         local Fatal = torch.class('Fatal')
         function Fatal.write() io.stderr:write('dying'); os.exit(1) end
         torch.save('model.t7', { torch.Tensor(10000), Fatal.new() })
      ]]
      assert.are.equal('dying', helpers.run(folder, source))
      assert.are.equal('earlier', torch.load(path))
   end)

   it('removes what killed saves have left in the folder', function()
      for _, signal in ipairs { 'TERM', 'KILL' } do
         local source = [[
            local Fatal = torch.class('Fatal')
            function Fatal.write() os.execute('kill -%s $PPID') end
            torch.save('other.t7', { torch.Tensor(10000), Fatal.new() })
         ]]
         helpers.run(folder, source:format(signal))
         assert.are.equal(2, #helpers.list(folder))
         torch.save(path, 'earlier')
         assertUntouched()
      end
   end)

   it('does not disturb a save of the same path that is under way', function()
      local Slow = torch.class('spec.Slow', {})
      function Slow.write()
         assert.are.equal('', helpers.run(folder, "torch.save('model.t7', 'another process')"))
         torch.save(path, 'this process')
         assert.are.equal(2, #helpers.list(folder))
      end
      function Slow.read() end
      torch.save(path, { Slow.new(), 'last' })
      assert.are.equal('last', torch.load(path)[2])
      assert.are.same({ 'model.t7' }, helpers.list(folder))
   end)

   it("removes another host's hidden file only after a day, as its lock may not show", function()
      local draft = helpers.write(folder .. '/.x.moonflow-elsewher-0123456789abcdef.tmp', 'x')
      torch.save(path, 'earlier')
      assert.are.equal(2, #helpers.list(folder))
      lfs.touch(draft, os.time() - 25 * 60 * 60)
      torch.save(path, 'earlier')
      assertUntouched()
   end)

   it("keeps the file's permissions", function()
      os.execute('chmod 640 ' .. path)
      torch.save(path, 'later')
      assert.are.equal('rw-r-----', lfs.attributes(path, 'permissions'))
   end)

   it('writes through a symbolic link, even to a file that is yet to be made', function()
      for _, name in ipairs { 'model.t7', 'absent.t7' } do
         local link = folder .. '/link-' .. name
         assert(lfs.link(name, link, true))
         torch.save(link, 'later')
         assert.are.equal('link', lfs.symlinkattributes(link, 'mode'))
         assert.are.equal('later', torch.load(folder .. '/' .. name))
      end
   end)

   it('writes to the standard output, be it a pipe or a file', function()
      local source = "torch.save('/dev/stdout', 7, 'ascii')"
      assert.are.equal('1\n7\n', helpers.run(folder, source))
      local inode = lfs.attributes(path, 'ino')
      helpers.run(folder, source, '', '> ' .. path)
      assert.are.same({ 7, inode }, { torch.load(path), lfs.attributes(path, 'ino') })
   end)

   it('takes the longest name that a file can have', function()
      local long = folder .. '/' .. ('n'):rep(255)
      torch.save(long, 1)
      assert.are.equal(1, torch.load(long))
   end)

   it('refuses a path that it cannot write, and arguments in the wrong order', function()
      assert.raises(function() torch.save(folder .. '/absent/x', 1) end, 'absent/x', 'No such')
      assert.raises(function() torch.save(folder, 1) end, folder, 'directory')
      assert.raises(function() torch.save(path .. '\0x', 1) end, 'name of a file')
      assert.raises(function() torch.save({}, path) end, 'name of a file')
      assert.raises(function() torch.save(path, 1, 'text') end, '"text"')
      assertUntouched()
   end)
end)
