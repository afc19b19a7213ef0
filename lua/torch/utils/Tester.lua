local describe = require('torch.internal.arguments').describe
local raise = require('torch.internal.TH').raise
local torch = require 'torch.internal.package'

---A unit test framework. A check that fails is recorded and the test goes on; each check returns
---whether it held, and takes a message to report if it does not.
---@class torch.Tester
---@field tests table<string, function>
---@field disabledTests table<string, true>
---@field errors string[] a report of each failed check and each error
---@field countasserts integer
---@field earlyAbort? boolean
---@field rethrow? boolean
---@field summaryOnly? boolean
---@field _setUp? fun(name: string)
---@field _tearDown? fun(name: string)
---@field _currentTestName? string
---@field _assertTensorEqIgnoresDims boolean
---@field _reported integer how many of the errors an earlier run has reported
local Tester = torch.class('torch.Tester')

function Tester:__init()
   self.tests, self.disabledTests, self.errors, self.countasserts = {}, {}, {}, 0
   self._assertTensorEqIgnoresDims, self._reported = true, 0
end

---A table for tests that refuses to take a name twice, which would silently lose a test.
---@return table<string, function>
function torch.TestSuite()
   local tests = {}
   return setmetatable({ __tests = tests, __isTestSuite = true }, {
      __index = tests,
      __newindex = function(_, name, test)
         if tests[name] ~= nil then raise('Test %s is already defined.', tostring(name)) end
         tests[name] = test
      end,
   })
end

---Adds a test, or all those of a table or a `torch.TestSuite`. Functions named `_setUp` and
---`_tearDown` are not tests: they are called around each test, with its name.
---@param test function|table
---@param name? string
---@return self
function Tester:add(test, name)
   if type(test) == 'table' then
      for key, item in pairs(test.__isTestSuite and test.__tests or test) do
         self:add(item, key)
      end
      return self
   end
   name = tostring(name or 'unknown')
   if type(test) ~= 'function' then
      raise('add: expected a function or a table for the test %s, got %s', name, describe(test))
   end
   local isFixture = name == '_setUp' or name == '_tearDown'
   local place = isFixture and self or self.tests
   if place[name] then
      raise(
         isFixture and 'Only one %s function is allowed' or 'Test with name %s already exists!',
         name
      )
   end
   place[name] = test
   return self
end

---Makes `run` skip tests.
---@param names string|string[]
---@return self
function Tester:disable(names)
   for _, name in ipairs(type(names) == 'table' and names or { names }) do
      if not self.tests[name] then raise('disable: there is no test %s', describe(name)) end
      self.disabledTests[name] = true
   end
   return self
end

---Runs tests in the order of their names and writes a report. Raises an error if any failed.
---@param patterns? string|string[] Lua patterns for the names of those to run (default all)
---@return 0
function Tester:run(patterns)
   -- A check that failed outside any test counts toward the next run, and no later one.
   self.countasserts, self.errors = 0, { unpack(self.errors, self._reported + 1) }
   self._reported = 0
   require 'torch.utils.tester.run'(self, patterns)
   self._reported = #self.errors
   if #self.errors > 0 then raise('An error was found while running tests!') end
   return 0
end

---Whether `run` stops after the first test that fails.
---@param enabled boolean
function Tester:setEarlyAbort(enabled) self.earlyAbort = enabled end

---Whether an error in a test passes out of `run`, as a debugger would want.
---@param enabled boolean
function Tester:setRethrowErrors(enabled) self.rethrow = enabled end

---Whether the report leaves out the details of each failure.
---@param enabled boolean
function Tester:setSummaryOnly(enabled) self.summaryOnly = enabled end

---A message with the test's own stack frames.
---@param message any
---@param level integer of the first frame, as the caller counts
---@return string
function Tester._trace(_, message, level)
   local trace = debug.traceback(tostring(message), level + 1)
   trace = trace:gsub("\n\t[^\n]*'xpcall'\n\t[^\n]*tester/run%.lua:.*", '')
   return (trace:gsub('\n\t[^\n]*utils/Tester%.lua:[^\n]*', ''))
end

---@param report string
function Tester:_record(report)
   table.insert(self.errors, (self._currentTestName or '') .. '\n' .. report)
end

-- Every check ends in these three, which programs call and override to extend a tester.

---@param holds any
---@param message string
---@return boolean
function Tester:_assert_sub(holds, message)
   if holds then return self:_success() end
   return self:_failure(message)
end

---@return true
function Tester:_success()
   self.countasserts = self.countasserts + 1
   return true
end

---@param message string
---@return false
function Tester:_failure(message)
   self.countasserts = self.countasserts + 1
   self:_record(self:_trace(message, 1))
   return false
end

---Sorts out a check's last arguments, which come in either order.
---@param tolerance? number the default; nil if the check takes none
---@param ... any
---@return string? message
---@return number tolerance
local function messageAndTolerance(tolerance, ...)
   local message, given
   for i = 1, select('#', ...) do
      local value = select(i, ...)
      if type(value) == 'string' and not message then
         message = value
      elseif type(value) == 'number' and tolerance and not given then
         if value < 0 then raise('a tolerance cannot be negative, as %s is', value) end
         given = value
      elseif value then
         raise('Unexpected argument passed to a check: %s', describe(value))
      end
   end
   return message, given or tolerance or 0
end

---@param self torch.Tester
---@param holds any
---@param message? string the test's own
---@param violation string a format for the values, which are described only on failure
---@param a? any
---@param b? any
---@return boolean
local function judge(self, holds, message, violation, a, b)
   if holds then return self:_assert_sub(true, message or '') end
   local detail = violation:format(tostring(a), tostring(b))
   return self:_assert_sub(false, message and message .. '\n' .. detail or detail)
end

---Checks that `condition` is neither false nor nil.
---@param condition any
---@param ... string a message
---@return boolean
function Tester:assert(condition, ...)
   local message = messageAndTolerance(nil, ...)
   return judge(self, condition, message, 'BOOL violation condition=%s', condition)
end

---@param violation string
---@param holds fun(a: any, b: any): boolean
---@return fun(self: torch.Tester, a: any, b: any, message?: string): boolean
local function relation(violation, holds)
   return function(self, a, b, ...)
      return judge(self, holds(a, b), messageAndTolerance(nil, ...), violation, a, b)
   end
end

---Checks that `a < b`.
Tester.assertlt = relation('LT failed: %s >= %s', function(a, b) return a < b end)
---Checks that `a <= b`.
Tester.assertle = relation('LE failed: %s > %s', function(a, b) return a <= b end)
---Checks that `a > b`.
Tester.assertgt = relation('GT failed: %s <= %s', function(a, b) return a > b end)
---Checks that `a >= b`.
Tester.assertge = relation('GE failed: %s < %s', function(a, b) return a >= b end)
---Checks that `a == b`.
Tester.asserteq = relation('EQ failed: %s ~= %s', function(a, b) return a == b end)
---Checks that `a ~= b`.
Tester.assertne = relation('NE failed: %s == %s', function(a, b) return a ~= b end)

---@alias torch.Tester.Check fun(self: torch.Tester, a: any, b: any, ...: number|string): boolean

---@param name string
---@param wantEqual boolean
---@param options { tolerance: number?, tensors: boolean? }
---@return torch.Tester.Check
local function equality(name, wantEqual, options)
   return function(self, a, b, ...)
      local message, tolerance = messageAndTolerance(options.tolerance or 0, ...)
      if options.tensors and not (torch.isTensor(a) and torch.isTensor(b)) then
         raise('%s: expected two tensors, got %s and %s', name, describe(a), describe(b))
      end
      local difference = require 'torch.utils.tester.difference'(a, b, {
         tolerance = tolerance,
         ignoreShape = options.tensors and self._assertTensorEqIgnoresDims,
      })
      local detail = difference or ('the values are equal, with tolerance=%s'):format(tolerance)
      return judge(self, not difference == wantEqual, message, '%s failed: %s', name, detail)
   end
end

---Checks that two values are equal, looking into tables, tensors and storages. A tolerance
---(default 0) and a message may follow, in either order.
Tester.assertGeneralEq = equality('EQ', true, {})
---The opposite of `assertGeneralEq`.
Tester.assertGeneralNe = equality('NE', false, {})
Tester.eq, Tester.assertTableEq = Tester.assertGeneralEq, Tester.assertGeneralEq
Tester.ne, Tester.assertTableNe = Tester.assertGeneralNe, Tester.assertGeneralNe
---Like `eq`, with a default tolerance of 1e-16.
Tester.assertalmosteq = equality('ALMOST_EQ', true, { tolerance = 1e-16 })
---Like `eq` for two tensors, which may differ in shape if they have equally many elements.
Tester.assertTensorEq = equality('TensorEQ', true, { tensors = true })
---The opposite of `assertTensorEq`.
Tester.assertTensorNe = equality('TensorNE', false, { tensors = true })

---Checks that `f` raises an error that `accepts` holds to be right.
---@param f function
---@param accepts fun(problem: any): any
---@param ... string a message
---@return boolean
function Tester:assertErrorObj(f, accepts, ...)
   local message = messageAndTolerance(nil, ...)
   local ok, problem = pcall(f)
   local violation = ok and 'ERROR violation: no error was raised' or 'ERROR violation: err=%s'
   return judge(self, not ok and accepts(problem), message, violation, problem)
end

---Checks that `f` raises an error.
---@param f function
---@param ... string a message
---@return boolean
function Tester:assertError(f, ...)
   return self:assertErrorObj(f, function() return true end, ...)
end

---Checks that `f` raises exactly this error.
---@param f function
---@param expected any
---@param ... string a message
---@return boolean
function Tester:assertErrorMsg(f, expected, ...)
   return self:assertErrorObj(f, function(problem) return problem == expected end, ...)
end

---Checks that `f` raises an error in which a Lua pattern is found.
---@param f function
---@param pattern string
---@param ... string a message
---@return boolean
function Tester:assertErrorPattern(f, pattern, ...)
   return self:assertErrorObj(f, function(problem) return tostring(problem):find(pattern) end, ...)
end

---Checks that `f` raises no error.
---@param f function
---@param ... string a message
---@return boolean
function Tester:assertNoError(f, ...)
   local message = messageAndTolerance(nil, ...)
   local ok, problem = pcall(f)
   return judge(self, ok, message, 'ERROR violation: err=%s', problem)
end
