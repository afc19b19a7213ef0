local quote = require('pl.utils').quote_arg
local shell = require 'test.support.shell'

describe('configuring the build', function()
   it('names every missing library with its Debian package', function()
      local folder = shell.folder { ['lfs.lua'] = "error('absent')" }
      finally(function() paths.rmall(folder, 'yes') end)
      local command = 'PKG_CONFIG_LIBDIR=%s LUA_PATH=%s/?.lua cmake -B %s 2>&1 || echo refused'
      local output = sys.execute(command:format(quote(folder), quote(folder), quote(folder)))
      assert.matches('the library libpng: libpng-dev', output, 1, true)
      assert.matches('luarocks install luafilesystem', output, 1, true)
      assert.matches('apt%-get install[^\n]* libjpeg%-dev [^\n]* lua%-filesystem', output)
      assert.matches('refused$', output)
   end)

   it('refuses a libjpeg that cannot decode a part of a picture', function()
      local folder = shell.folder {
         ['libjpeg.pc'] = 'Name: libjpeg\nDescription:\nVersion: 9\nCflags: -I${pcfiledir}\n',
         ['jpeglib.h'] = '',
      }
      finally(function() paths.rmall(folder, 'yes') end)
      local command = 'PKG_CONFIG_PATH=%s cmake -B %s 2>&1'
      local output = sys.execute(command:format(quote(folder), quote(folder)))
      assert.matches('libjpeg%-turbo, in place of.*apt%-get install libjpeg%-dev', output)
   end)
end)
