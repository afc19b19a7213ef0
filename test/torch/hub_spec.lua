local hub = require 'torch.hub'
local shell = require 'test.support.shell'
local utils = require 'pl.utils'

describe('torch.hub', function()
   local root
   before_each(
      function()
         root = shell.folder {
            ['hub/me/net/resolve/main/config.json'] = '{"size": 3}',
            ['hub/me/net/resolve/main/model.safetensors'] = '<html>Please log in</html>',
         }
      end
   )
   after_each(function() paths.rmall(root, 'yes') end)

   -- Prints an expression in another process, whose hub is a folder.
   local function evaluate(expression, env)
      local settings = [[HF_TOKEN= HF_ENDPOINT=file://%s/hub/ XDG_CACHE_HOME="%s/it's a cache" %s]]
      local code = ("local hub = require 'torch.hub' print(%s)"):format(expression)
      return shell.th { '-e', code, env = settings:format(root, root, env or '') }
   end

   local function cached()
      local cache = root .. "/it's a cache"
      return paths.dirp(cache) and require('pl.dir').getallfiles(cache) or {}
   end

   local SIZE = "hub.json('me/net', 'config.json').size"

   it('fetches a file once, and then needs no hub', function()
      local first = evaluate(SIZE)
      assert.are.equal('3\n', first.out)
      assert.matches('Downloading', first.err)
      assert.are.same({ root .. "/it's a cache/moonflow/hub/me/net/config.json" }, cached())
      paths.rmall(root .. '/hub', 'yes')
      assert.are.same({ out = '3\n', err = '', status = 0 }, evaluate(SIZE))
   end)

   it('says why a download failed, and keeps nothing of it', function()
      assert.matches('cannot fetch file://.*me/absent', evaluate("hub.weights('me/absent')").err)
      assert.matches('not a safetensors file', evaluate("hub.weights('me/net')").err)
      assert.matches('curl is not installed', evaluate(SIZE, 'PATH=' .. root).err)
      assert.are.same({}, cached())
   end)

   it('hands curl the token on its input, and explains a refusal', function()
      local script = '#!/bin/sh\necho "$@" >$0.arguments; cat >$0.input; printf "401 no"; exit 22\n'
      utils.writefile(root .. '/curl', script)
      os.execute('chmod +x ' .. root .. '/curl')
      local result = evaluate(SIZE, ('HF_TOKEN=hf_example PATH=%s:"$PATH"'):format(root))
      assert.matches('no such model, or it is private', result.err)
      assert.are.equal('Authorization: Bearer hf_example\n', utils.readfile(root .. '/curl.input'))
      assert.is_nil(utils.readfile(root .. '/curl.arguments'):find('hf_example'))
   end)

   it('reads a local folder or file', function()
      torch.safetensors.save(root .. '/model.safetensors', { x = torch.ones(2) })
      assert.close({ 1, 1 }, hub.weights(root).x)
      assert.close({ 1, 1 }, hub.weights(root .. '/model.safetensors').x)
      assert.are.equal('{"size": 3}', hub.text(root .. '/hub/me/net/resolve/main', 'config.json'))
      assert.raises(function() hub.text(root, 'absent.txt') end, 'absent.txt')
   end)

   it('does not take a mistaken path, or anything odd, for a name', function()
      for _, name in ipairs { '', 'x.safetensors', './x', '/me/x', 'a/b/c', '../x', 'a/b c' } do
         assert.matches('no such file or folder', evaluate(('hub.weights(%q)'):format(name)).err)
      end
      assert.raises(function() hub.weights(true) end, 'name or the path')
      assert.raises(function() hub.text(root, '../x') end, 'not the name of a file')
   end)
end)
