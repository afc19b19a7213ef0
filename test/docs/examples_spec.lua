local dir = require 'pl.dir'
local shell = require 'test.support.shell'

local RUNNER = paths.concat('test/docs/run-examples.lua')

-- All the examples of these pages need a download, so they are only compiled.
local DOWNLOADS = { ['docs/pretrained.md'] = '--compile' }

-- An example that tries to download all the same fails, and finds nothing in the user's cache.
local OFFLINE = 'HF_HUB_OFFLINE=1 HF_HUB_CACHE="$PWD" XDG_CACHE_HOME="$PWD" '
   .. 'DISPLAY= WAYLAND_DISPLAY='

describe('the examples', function()
   local pages = dir.getallfiles('docs', '*.md')
   if paths.filep('README.md') then table.insert(pages, 'README.md') end
   table.sort(pages)

   for _, page in ipairs(pages) do
      it(('of %s %s'):format(page, DOWNLOADS[page] and 'compile' or 'run as they say'), function()
         local result = shell.th { RUNNER, paths.concat(page), DOWNLOADS[page], env = OFFLINE }
         assert.are.equal(0, result.status, result.err)
      end)
   end

   it('of the doc comments run as they say', function()
      local result = shell.th { RUNNER, env = OFFLINE }
      assert.are.equal(0, result.status, result.err)
   end)
end)

describe('an example', function()
   local function check(page) return shell.th { RUNNER, 'a.md', files = { ['a.md'] = page } } end

   it('fails on the line that prints something else', function()
      local result =
         check('```lua\nlocal x = torch.ones(2)\n```\n```lua\nprint(x) --> {1, 2}\n```\n')
      assert.are.equal(1, result.status)
      assert.matches('a.md:5: printed {1, 1}, not {1, 2}', result.err, 1, true)
   end)

   it('is only compiled if it is marked', function()
      assert.are.equal(0, check('<!-- not run: needs data -->\n```lua\nerror()\n```\n').status)
      assert.are.equal(1, check('<!-- not run: needs data -->\n```lua\nerror(\n```\n').status)
   end)
end)
