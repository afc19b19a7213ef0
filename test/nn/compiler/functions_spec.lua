-- Every function of torch and of nn.functional, in a graph and in eager code.
local calls = require 'test.support.calls'
local compare = require 'test.support.compare'
local programs = require 'test.pytorch.programs'
local tree = require 'torch.internal.tree'

local READS, NO_DERIVATIVE = 'while a graph is being captured', 'no derivative'

-- What a graph may say in place of a result, for the functions that it cannot always follow.
local REFUSALS = {
   all = READS,
   any = READS,
   bhistc = READS,
   equal = READS,
   histc = READS,
   maskedCopy = READS,
   maskedSelect = READS,
   nonzero = READS,
   gels = NO_DERIVATIVE,
   gesv = NO_DERIVATIVE,
   symeig = NO_DERIVATIVE,
   ['F.allclose'] = READS,
   ['F.bincount'] = READS,
   ['F.repeatInterleave'] = READS,
   ['F.unique'] = READS,
   ['F.embedding'] = 'cannot change an argument that requires a gradient',
   ['F.oneHot'] = READS,
}

-- Besides those, a result argument has to have its size already.
local function isRefusal(name, problem)
   return problem:find('graph cannot resize or set')
      or REFUSALS[name] and problem:find(REFUSALS[name])
end

local function isFloating(x) return torch.isTensor(x) and x:type() == 'torch.FloatTensor' end

-- All that a call leaves behind: its results, its arguments, and if `tracked` their gradients.
local function outcome(f, words, tracked)
   local leaves, arguments, gradients = calls.arguments(words), {}, {}
   for i, x in ipairs(leaves) do
      arguments[i] = tracked and isFloating(x) and x:requireGrad() or x
   end
   torch.manualSeed(4)
   local results = { f(unpack(arguments)) }
   for _, y in ipairs(results) do
      if torch.isTensor(y) and y:requiresGrad() then
         y:backward(y:detach():clone():copy(torch.range(1, y:nElement()):cos()))
         break
      end
   end
   for i, x in ipairs(leaves) do
      gradients[i] = isFloating(x) and (x.grad or x:detach() * 0) or 0
   end
   return { results, leaves, gradients }
end

-- A function whose tensors are upvalues, which a graph reads as states, and not its arguments.
local function onStates(f)
   return function(...)
      local arguments = { ... }
      return nn.Graph(function() return f(unpack(arguments)) end)()
   end
end

-- A function that may change its arguments in place, though they are leaves.
local function onCopies(f)
   return function(...)
      return f(unpack(tree.map({ ... }, function(x) return x:clone() end)))
   end
end

local function agrees(name, f, words)
   local fits, expected = pcall(outcome, f, words)
   if not fits then return false end
   local function check(compiled, tracked)
      local ok, actual = pcall(outcome, compiled, words, tracked)
      if not ok and isRefusal(name, actual) then return end
      local problem = not ok and actual or compare(expected, actual, 1e-4)
      assert(not problem, ('on %s%s: %s'):format(words, tracked and ', tracked' or '', problem))
   end
   check(nn.Graph(f))
   check(onStates(f))
   fits, expected = pcall(outcome, onCopies(f), words, true)
   if fits then check(nn.Graph(onCopies(f)), true) end
   return true
end

describe('in a graph,', function()
   for _, case in ipairs(calls.functions()) do
      it(('the %s %s is that of eager code'):format(case.kind, case.name), function()
         calls.tryAll(function(...) return agrees(case.name, ...) end, case.f)
      end)
   end
end)

-- What a program of test/pytorch prints, or nil if it fails.
local function printedBy(source)
   local printed
   local globals = { print = function(...) printed = { ... } end }
   torch.manualSeed(4)
   local ok, problem =
      pcall(setfenv(assert(loadstring(source)), setmetatable(globals, { __index = _G })))
   return ok and printed or nil, problem
end

-- The same program, with y computed by a graph of its tensors, as arguments or else as states.
local function inGraph(source, asArguments)
   local lines, names = require('pl.stringx').splitlines(source), {}
   while lines[#names + 2]:find('^local x%d') do
      names[#names + 1] = 'x' .. #names + 1
   end
   local list = asArguments and table.concat(names, ', ') or ''
   local after = lines[#lines - 1]:find('^y:backward') and #lines - 1 or #lines
   table.insert(lines, after, ('return y end)(%s)'):format(list))
   table.insert(lines, #names + 2, ('local y = nn.Graph(function(%s)'):format(list))
   return table.concat(lines, '\n')
end

describe('in a graph,', function()
   local function isForward(row) return not (row.trains or row.makesWeights or row.onHost) end
   for _, row in ipairs(require('pl.tablex').filter(require 'test.pytorch.ops', isForward)) do
      it(row.name .. ' has the values and the gradients of eager code', function()
         local compared = 0
         for i = 1, 8 do
            local source = programs(row, { row.draw() }).lua
            local expected = printedBy(source)
            if expected then
               source = inGraph(source, i % 2 == 0)
               local actual, problem = printedBy(source)
               problem = problem or compare(expected, actual, source:find('Float') and 1e-3 or 1e-8)
               assert(
                  not problem or isRefusal(row.name, problem),
                  ('%s\n%s'):format(problem, source)
               )
               compared = compared + 1
            end
         end
         assert.is_true(compared > 0)
      end)
   end
end)
