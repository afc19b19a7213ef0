local quote = require('pl.utils').quote_arg
local shell = require 'test.support.shell'

describe("CI's list of expected failures", function()
   local LISTED, TOTAL =
      'FAIL a: one: wrong\n', 'conformance: 5 passed, 1 failed, 0 suites broken\n'

   local function accepts(report)
      local folder = shell.folder { list = '# why\na: one\n', report = report }
      local command = 'awk -f .ci/judge.awk %s/list %s/report >/dev/null; echo $?'
      local status = sys.execute(command:format(quote(folder), quote(folder)))
      paths.rmall(folder, 'yes')
      return status == '0'
   end

   it('excuses the listed cases and no other', function()
      assert.is_true(accepts(LISTED .. TOTAL))
      assert.is_false(accepts(LISTED .. 'FAIL a: one more: wrong\n' .. TOTAL))
   end)

   it('rejects a broken suite, a cut report and a listed case that passes', function()
      assert.is_false(accepts(LISTED .. TOTAL:gsub('0 suites', '1 suites')))
      assert.is_false(accepts(LISTED))
      assert.is_false(accepts(TOTAL))
   end)
end)
