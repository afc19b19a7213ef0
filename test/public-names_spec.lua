local Set = require 'pl.Set'
local shell = require 'test.support.shell'

describe('the public names', function()
   local listed, found

   local function setOf(text) return Set(require('pl.stringx').splitlines(text)) end

   local function sorted(set)
      local names = Set.values(set)
      table.sort(names)
      return names
   end

   setup(function()
      -- In a process of its own, as other specs add classes to the packages.
      local result = shell.th { paths.concat('tools/public-names.lua') }
      assert.are.same({ '', 0 }, { result.err, result.status })
      listed, found =
         setOf(require('pl.utils').readfile('test/public-names.txt')), setOf(result.out)
   end)

   it('are all still there', function() assert.are.same({}, sorted(listed - found)) end)

   it('are all listed', function() assert.are.same({}, sorted(found - listed)) end)
end)
