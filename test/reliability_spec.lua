-- Short runs of the checks that docs/reliability.md describes.
local formats = require 'test.fuzz.formats'
local fuzz = require 'test.fuzz.fuzz'
local quote = require('pl.utils').quote_arg
local shell = require 'test.support.shell'

local folder
before_each(function() folder = shell.folder() end)
after_each(function() paths.rmall(folder, 'yes') end)

local function th(settings, ...)
   return sys.execute(('%s %s </dev/null 2>&1'):format(settings, quote { shell.TH, ... }))
end

describe('damaged input is read or refused when given to', function()
   for name, format in require('pl.tablex').sort(formats) do
      it('the reader of ' .. name, function()
         local tried, read = fuzz(format, folder, function(count) return count < 150 end)
         assert.is_true(read > 0 and read < tried)
      end)
   end
end)

describe('a program', function()
   it(
      'survives a senseless call of each public function',
      function()
         assert.matches('\n%d+ calls of %d%d%d%d+ functions', th('', 'test/long/misuse.lua', '1'))
      end
   )

   it('goes on after memory has run out', function()
      local library = folder .. '/allocations.so'
      local compile = '${CC:-cc} -D_GNU_SOURCE -shared -fPIC test/starve/allocations.c -o %s 2>&1'
      assert.are.equal('', sys.execute(compile:format(quote(library))))
      local printed = th('LD_PRELOAD=' .. quote(library), 'test/starve/run.lua', folder, '97')
      assert.matches('^%d%d+ failures$', printed)
   end)

   it(
      'gets back the memory of a model that it has let go of',
      function() assert.are.equal('8 of 8 freed', th('', 'test/starve/release.lua')) end
   )

   it(
      'leaves whole files if it is killed while it saves',
      function() assert.matches('^3 kills, [1-3] of them', th('', 'test/long/kill.lua', '3')) end
   )
end)
