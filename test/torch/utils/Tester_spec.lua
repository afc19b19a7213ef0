local capture = require('test.support.shell').capture

local function holds(check, ...)
   local tester = torch.Tester()
   local verdict = tester[check](tester, ...)
   assert.are.equal(verdict and 0 or 1, #tester.errors)
   return verdict
end

local function run(tester, patterns)
   return capture(function() return tester:run(patterns) end)
end

describe("torch.Tester's checks", function()
   local T = torch.DoubleTensor

   it('compare nested values within a tolerance, given before or after the message', function()
      local a, b = { T { 1, 2 }, k = { 3 } }, { T { 1, 2.05 }, k = { 3.05 } }
      assert.is_true(holds('eq', a, b, 0.1, 'message') and holds('eq', a, b, 'message', 0.1))
      assert.is_true(holds('ne', a, b, 0.01))
      assert.is_false(holds('eq', { 1 }, { 1, false }))
      assert.is_false(holds('eq', torch.IntStorage { 1 }, torch.IntStorage { 2 }))
   end)

   it('hold NaN unequal to everything, and an infinity equal to itself', function()
      assert.is_false(holds('eq', T { 1, 0 / 0, 1 }, T { 1, 0 / 0, 1 }, 1e9))
      assert.is_false(holds('eq', 0 / 0, 1, 1e9))
      assert.is_true(holds('eq', T { math.huge, 1 }, T { math.huge, 1 }))
   end)

   it('measure the distance between integers without wrapping or rounding', function()
      assert.is_true(holds('eq', torch.ByteTensor { 1 }, torch.ByteTensor { 2 }, 1))
      local large = torch.LongTensor { 2 ^ 60 }
      assert.is_false(holds('eq', large, large + 1))
   end)

   it('mind types always, and shapes except in assertTensorEq', function()
      assert.is_false(holds('assertTensorEq', T { 1 }, torch.FloatTensor { 1 }))
      assert.is_true(holds('assertTensorEq', T { 1, 2 }, T { { 1, 2 } }))
      assert.is_false(holds('eq', T { 1, 2 }, T { { 1, 2 } }))
   end)

   it('follow cycles', function()
      local a, b = {}, {}
      a.next, b.next = a, { next = b }
      assert.is_true(holds('eq', a, b))
   end)

   it('examine errors', function()
      local function fails() error('100% broken', 0) end
      assert.is_true(holds('assertErrorPattern', fails, '%d+'))
      assert.is_false(holds('assertErrorMsg', fails, 'broken'))
      assert.is_false(holds('assertNoError', fails))
      assert.is_false(holds('assertError', os.clock))
   end)

   it('refuse arguments that they would otherwise ignore', function()
      assert.raises(function() holds('asserteq', 1, 1.1, 0.5) end, 'Unexpected argument', '0.5')
      assert.raises(function() holds('eq', 1, 1, -1) end, 'negative')
      assert.raises(function() holds('assertTensorEq', T { 1 }, 1) end, 'two tensors')
   end)
end)

describe('torch.Tester', function()
   local tester, steps
   before_each(function()
      local tests = torch.TestSuite()
      tester, steps = torch.Tester(), {}
      function tests.crashes() error('boom') end
      function tests.fails() tester:assertlt(2, 1, 'too big') end
      function tests.passes() tester:assert(true) end
      function tests._tearDown(name) steps[#steps + 1] = name end
      tester:add(tests)
   end)

   it("runs every test, reports each fault at the test's line, and raises an error", function()
      local report, ok = run(tester)
      assert.is_false(ok)
      assert.are.same({ 'crashes', 'fails', 'passes' }, steps)
      assert.matches(
         '1/3 crashes %.+ %[ERROR%]\n2/3 fails %.+ %[FAIL%]\n3/3 passes %.+ %[PASS%]',
         report
      )
      assert.matches('Completed 2 asserts in 3 tests with 1 failure and 1 error\n', report)
      assert.matches(
         'too big\nLT failed: 2 >= 1\nstack traceback:\n\t[^\n]*Tester_spec.lua:%d+:[^\n]*\n%-',
         report
      )
   end)

   it('runs only the tests that are chosen and not disabled', function()
      assert.are.same({ true, 0 }, { select(2, run(tester:disable('fails'), { '^pa', 'fails' })) })
      assert.are.same({ 'passes' }, steps)
      assert.raises(function() tester:run('typo') end, 'typo')
   end)

   it('can stop at the first fault', function()
      tester:setEarlyAbort(true)
      run(tester)
      assert.are.same({ 'crashes' }, steps)
      tester:setRethrowErrors(true)
      assert.matches('boom', select(3, run(tester)))
   end)

   it('takes each name once', function()
      local tests = torch.TestSuite()
      tests.a = print
      assert.raises(function() tests.a = print end, 'already defined')
      assert.raises(function() tester:add(print, 'fails') end, 'already exists')
   end)
end)
