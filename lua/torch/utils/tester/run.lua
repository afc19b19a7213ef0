---Runs the tests of a `torch.Tester` and writes the report.
local raise = require('torch.internal.TH').raise
local sys = require 'sys'
local system = require 'paths.internal.system'

local WIDTH = 80
local RULE = ('-'):rep(WIDTH)
local COLORS = { PASS = 'green', FAIL = 'red', ERROR = 'magenta', SKIP = 'yellow', WAIT = 'cyan' }

---@param count integer
---@param noun string
---@return string
local function counted(count, noun) return count .. ' ' .. noun .. (count == 1 and '' or 's') end

---The names of the tests that any of the patterns matches, in order.
---@param tests table<string, function>
---@param patterns? string|string[] (default all)
---@return string[]
local function selectTests(tests, patterns)
   if type(patterns) ~= 'table' then patterns = { patterns } end
   local names, matched = {}, {}
   for name in pairs(tests) do
      local isWanted = #patterns == 0
      for _, pattern in ipairs(patterns) do
         if name == pattern or name:find(pattern) then
            isWanted, matched[pattern] = true, true
         end
      end
      if isWanted then names[#names + 1] = name end
   end
   for _, pattern in ipairs(patterns) do
      if not matched[pattern] then raise('no test matches %q', pattern) end
   end
   table.sort(names)
   return names
end

---@param label string
---@param status string
local function writeStatus(label, status)
   local isTerminal = system.isTerminal(io.output())
   if status == 'WAIT' and not isTerminal then return end
   local dots = ('.'):rep(math.max(WIDTH - #label - #' [ERROR] ', 3))
   local word = status
   if system.showsColor(io.output()) then
      word = sys.COLORS[COLORS[status]] .. status .. sys.COLORS.none
   end
   io.write(label, ' ', dots, ' [', word, ']', status == 'WAIT' and '\r' or '\n')
   io.flush()
end

---@param tester torch.Tester
---@param step? function
---@param ... any its arguments
---@return boolean ok
local function attempt(tester, step, ...)
   if not step then return true end
   if tester.rethrow then
      step(...)
      return true
   end
   local ok, trace = xpcall(step, function(problem) return tester:_trace(problem, 2) end, ...)
   if not ok then tester:_record('Function call failed\n' .. trace) end
   return ok
end

---@param tester torch.Tester
---@param name string
---@return 'PASS'|'FAIL'|'ERROR'
local function runTest(tester, name)
   local before = #tester.errors
   tester._currentTestName = name
   local ok = attempt(tester, tester._setUp, name) and attempt(tester, tester.tests[name])
   ok = attempt(tester, tester._tearDown, name) and ok
   tester._currentTestName = nil
   return not ok and 'ERROR' or #tester.errors > before and 'FAIL' or 'PASS'
end

---@param tester torch.Tester
---@param totals table<string, integer> how many tests ended in each status
local function report(tester, totals)
   io.write(
      ('Completed %s in %s with %s and %s%s\n'):format(
         counted(tester.countasserts, 'assert'),
         counted(totals.PASS + totals.FAIL + totals.ERROR, 'test'),
         counted(totals.FAIL, 'failure'),
         counted(totals.ERROR, 'error'),
         totals.SKIP > 0 and (' and %d disabled'):format(totals.SKIP) or ''
      )
   )
   if tester.summaryOnly or #tester.errors == 0 then return end
   io.write(RULE, '\n', table.concat(tester.errors, '\n' .. RULE .. '\n'), '\n', RULE, '\n')
end

---@param tester torch.Tester
---@param patterns? string|string[]
return function(tester, patterns)
   local names = selectTests(tester.tests, patterns)
   local totals = { PASS = 0, FAIL = 0, ERROR = 0, SKIP = 0 }
   local counter = '%' .. #tostring(#names) .. 'd/' .. #names .. ' %s'
   io.write('Running ', counted(#names, 'test'), '\n')
   for i, name in ipairs(names) do
      local label, status = counter:format(i, name), 'SKIP'
      if not tester.disabledTests[name] then
         writeStatus(label, 'WAIT')
         status = runTest(tester, name)
      end
      writeStatus(label, status)
      totals[status] = totals[status] + 1
      if tester.earlyAbort and i < #names and (status == 'FAIL' or status == 'ERROR') then
         io.write('Aborting on the first error: not all tests have been run\n')
         break
      end
   end
   report(tester, totals)
end
