-- Compares functions on local tensors of the CPU with the same on tensors that lie elsewhere. That
-- is a table like test.support.device: `place` and `fetch` move nested values there and back.
local calls = require 'test.support.calls'
local compare = require 'test.support.compare'
local programs = require 'test.pytorch.programs'
local tree = require 'torch.internal.tree'

local elsewhere = {}

-- For a function of `calls.functions`, on all the arguments that it takes here.
function elsewhere.checkFunction(there, f)
   calls.tryAll(function(_, words)
      local arguments, state = calls.arguments(words), torch.getRNGState()
      local expected = { pcall(f, unpack(arguments)) }
      if not table.remove(expected, 1) then return false end
      local isRandom, placed =
         not torch.getRNGState():equal(state), there.place(calls.arguments(words))
      local actual = there.fetch { { f(unpack(placed)) }, placed }
      local function summary(x) return isRandom and x:size():totable() or x end
      local difference =
         compare(tree.map({ expected, arguments }, summary), tree.map(actual, summary), 1e-4)
      assert(not difference, ('on %s: %s'):format(words, difference))
      return true
   end, f)
end

-- What a program of test/pytorch prints, or nil if it fails.
local function printedBy(source, place)
   local printed
   local function keep(...)
      printed = table.pack(...)
      for i = 1, printed.n do
         printed[i] = printed[i] or false -- for a gradient that nothing reached
      end
   end
   local globals = { print = keep, place = place }
   local program = setfenv(assert(loadstring(source)), setmetatable(globals, { __index = _G }))
   local ok, problem = pcall(program)
   return ok and printed or nil, problem
end

local function moved(source, there)
   source = source:gsub("'torch%.%a+Tensor'", there.typeFor or '%0')
   source = source:gsub('torch%.ones%b()', 'place(%0)')
   return source:gsub('(local x%d+ = )([^\n]*)', function(declaration, made)
      local tensor, tracked = made:gsub(':requireGrad%(%)$', '')
      return ('%splace(%s)%s'):format(declaration, tensor, tracked > 0 and ':requireGrad()' or '')
   end)
end

elsewhere.rows = require('pl.tablex').filter(
   require 'test.pytorch.ops',
   function(row) return not row.onHost end
)

-- For one of the `rows`, in the values and the gradients of that many random cases.
function elsewhere.checkRow(there, row, count)
   local compared = 0
   for _ = 1, count do
      local source = programs(row, { row.draw() }).lua
      local expected = printedBy(source)
      if expected then
         local actual, problem = printedBy(moved(source, there), there.place)
         local tolerance = source:find('Float') and 1e-3 or 1e-8
         problem = problem or compare(expected, there.fetch(actual), tolerance)
         assert(not problem, ('%s\n%s'):format(problem, source))
         compared = compared + 1
      end
   end
   assert(compared > 0, 'every case is refused')
end

return elsewhere
