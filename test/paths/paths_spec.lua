local lfs = require 'lfs'
local shell = require 'test.support.shell'

local function collect(iterator) return require('pl.seq').copy(iterator) end

describe('paths', function()
   local root
   before_each(
      function()
         root = shell.folder {
            ['a.txt'] = '',
            ['b.lua'] = 'return 5',
            ['sub/c.lua'] = 'return paths.dofile("../b.lua") + 6, (paths.thisfile("x"))',
         }
      end
   )
   after_each(function() paths.rmall(root, 'yes') end)

   it('takes names apart', function()
      for path, parts in pairs {
         ['a/b.tar.gz'] = { 'a', 'b.tar.gz', 'gz' },
         ['a.d/b'] = { 'a.d', 'b' },
         ['/a//b//'] = { '/a', 'b' },
         ['/a'] = { '/', 'a' },
         ['a'] = { '.', 'a' },
         ['/'] = { '/', '' },
      } do
         assert.are.same(parts, { paths.dirname(path), paths.basename(path), paths.extname(path) })
      end
      assert.are.equal('b', paths.basename('a/b.t7', 't7'))
      assert.are.equal('bt7', paths.basename('bt7', '.t7'))
   end)

   it('joins paths into a normal absolute one', function()
      assert.are.equal('/a/c/1', paths.concat('/x', '/a//b/', '.././c', 1))
      assert.are.equal('/', paths.concat('/a', '../..'))
      assert.are.equal(lfs.currentdir() .. '/a', paths.concat('', 'a'))
      assert.raises(function() paths.concat('a', nil) end, 'concat', 'got nil')
   end)

   it('lists folders in order', function()
      assert.are.same({ '.', '..', 'a.txt', 'b.lua', 'sub' }, paths.dir(root))
      assert.are.same({ 'b.lua' }, collect(paths.files(root, '%.lua$')))
      assert.are.same({ 'a.txt', 'b.lua' }, collect(paths.iterfiles(root)))
      assert.are.same({ 'sub' }, collect(paths.iterdirs(root)))
      assert.is_nil(paths.dir(root .. '/none'))
   end)

   it('makes nested folders, and says why it cannot', function()
      assert.is_true(paths.mkdir(root .. "/x y/it's/"))
      assert.is_true(paths.mkdir(root .. '/x y'))
      assert.is_true(paths.dirp(root .. "/x y/it's"))
      assert.matches('a.txt', select(2, paths.mkdir(root .. '/a.txt/sub')), 1, true)
      assert.is_nil((paths.rmdir(root .. '/x y')))
   end)

   it('removes a tree only when told yes, and never through a link', function()
      paths.mkdir(root .. '/tree')
      lfs.link(root .. '/sub', root .. '/tree/link', true)
      lfs.link(root .. '/sub', root .. '/link', true)
      assert.raises(function() paths.rmall(root .. '/tree') end, 'yes')
      assert.is_true(paths.rmall(root .. '/tree', 'yes'))
      assert.is_true(paths.rmall(root .. '/link/', 'yes'))
      assert.are.same({ 'sub' }, collect(paths.iterdirs(root)))
      assert.is_true(paths.filep(root .. '/sub/c.lua'))
   end)

   it(
      'finds files relative to the calling script',
      function() assert.are.same({ 11, root .. '/sub/x' }, { dofile(root .. '/sub/c.lua') }) end
   )

   it('removes temporary files when the program ends', function()
      local code = 'local name = paths.tmpname() io.open(name, "w"):close() io.write(name)'
      local name = shell.th({ '-e', code }).out
      assert.is_true(paths.dirp(paths.dirname(name)) and not paths.filep(name))
   end)

   it('finds programs', function()
      assert.matches('/sh$', paths.findprogram('no such program', 'sh'))
      assert.are.equal(
         paths.dirname(shell.TH) .. '\n',
         shell.th({ '-e', 'print(paths.execdir())' }).out
      )
   end)
end)
