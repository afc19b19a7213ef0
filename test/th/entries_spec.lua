package.loaded['th.signals'] = {} -- It is a part of `th`, and nothing here is interrupted.

local entries = require 'th.repl.entries'

describe('an entry', function()
   ---The first value that it shows, or else 'quiet' or 'nothing'.
   local function shown(entry)
      local outcome = 'nothing'
      local function show(isQuiet, value) outcome = isQuiet and 'quiet' or value end
      assert(entries.interpret(entry, '=entry', show))()
      return outcome
   end

   it('is quiet if its code ends with a semicolon, whatever its comments and strings', function()
      for entry, outcome in pairs {
         ['1; -- comment'] = 'quiet',
         ['1; --[[ long\n]] -- and short\n'] = 'quiet',
         ['1 -- comment;'] = 1,
         ['"\\"; --"'] = '"; --',
         ['[=[;]] --]=]'] = ';]] --',
      } do
         assert.are.equal(outcome, shown(entry), entry)
      end
   end)

   it('shows an expression that follows statements on their line', function()
      for entry, outcome in pairs {
         ['local n = 0\nfor i = 1, 3 do n = n + i end n'] = 6,
         ['do end -2'] = -2,
         ['do end local s = "a" s:upper()\n'] = 'A',
         ['do end local n = 1.\nn'] = 1,
         ['do end local n = 1.e5'] = 'nothing',
         ['do end local n = 3\n-2'] = 'nothing',
      } do
         assert.are.equal(outcome, shown(entry), entry)
      end
   end)

   it('has commands and help on any line, but not in a string', function()
      local asked, shell, help = {}, entries.shell, entries.help
      finally(function()
         entries.shell, entries.help = shell, help
      end)
      function entries.shell(text) table.insert(asked, text) end
      entries.help = entries.shell
      assert.are.equal(1, shown("$echo it's --a\n$b \\\nc\n-- look\n?x.y -- why\nz?\n1"))
      assert.are.equal('$ a\n?b', shown('[[\n$ a\n?b]]'))
      assert.are.same({ "echo it's --a", 'b \\\nc', 'x.y', 'z' }, asked)
      assert.raises(function() shown('$a \\\nb\n--[[\n]] error("e")') end, 'entry:4: e')
   end)

   it('is unfinished inside a block, a long string or a long comment', function()
      for _, entry in ipairs { 'if 1 then\n$ ls', 'a = [[b', '1 --[[ c', '1 + -- d' } do
         assert.is_true((select(3, entries.interpret(entry, '=entry', print))), entry)
      end
      assert.is_false((select(3, entries.interpret('a = 1 000', '=entry', print))))
   end)
end)
