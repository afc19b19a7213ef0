-- Runs random cases of every op in ops.lua here and in PyTorch, and compares what comes out.
package.path = './?.lua;' .. package.path
require 'nn'
local cjson = require 'cjson'
local draw = require 'test.support.draw'
local programs = require 'test.pytorch.programs'
local rows = require 'test.pytorch.ops'
local utils = require 'pl.utils'

local options = require 'pl.lapp' [[
Compares values and gradients with PyTorch's.
  --python (default python3)  a Python that has PyTorch
  --seed (default 1)          of the cases
  --cases (default 60)        how many to draw for each op
  --show (default 1)          how many failures to print for each op
  <ops> (default "")          only the ops whose names contain this text
]]

-- Relative to the largest magnitude in a tensor, or to 1.
local TOLERANCE, FLOAT_TOLERANCE = 1e-9, 2e-4

local function namesWithoutRows()
   local covered, missing = {}, {}
   for _, row in ipairs(rows) do
      covered[row.name] = true
   end
   for prefix, package in pairs { F = nn.functional, ['torch.linalg'] = torch.linalg } do
      for name in pairs(package) do
         if not covered[prefix .. '.' .. name] then table.insert(missing, prefix .. '.' .. name) end
      end
   end
   table.sort(missing)
   return missing
end

-- Each row has a stream of its own, so that its cases do not depend on which others are run.
local function drawCases(row)
   local seed, cases = options.seed, {}
   for _, byte in ipairs { row.name:byte(1, -1) } do
      seed = (seed * 257 + byte) % 2147483629
   end
   draw.seed(seed + 1)
   for i = 1, options.cases do
      cases[i] = programs(row, { row.draw() })
   end
   return cases
end

local function askPyTorch(sources)
   local questions, answers = os.tmpname(), os.tmpname()
   assert(utils.writefile(questions, cjson.encode(sources)))
   local command = { options.python, 'test/pytorch/oracle.py', questions, answers }
   local ran, text = utils.execute(utils.quote_arg(command)), utils.readfile(answers)
   os.remove(questions)
   os.remove(answers)
   if not ran then utils.quit(1, 'could not run PyTorch with %s', options.python) end
   return cjson.decode(text)
end

local function runHere(source)
   local printed
   local environment = setmetatable(
      { print = function(...) printed = { ... } end },
      { __index = _G }
   )
   local ok, message = pcall(setfenv(assert(loadstring(source, '=case')), environment))
   return ok and { printed = printed } or { error = message }
end

local function valueDifference(x, expected, tolerance)
   local values, wanted, largest = nn.functional.flatten(x:detach()):double(), {}, 1
   for i, text in ipairs(expected) do
      wanted[i] = tonumber(text)
      if math.abs(wanted[i]) < math.huge then largest = math.max(largest, math.abs(wanted[i])) end
   end
   for i, value in ipairs(wanted) do
      local ours = values[i]
      local close = ours == value or math.abs(ours - value) <= tolerance * largest
      if not close and (ours == ours or value == value) then
         return ('has %.17g as element %d, not %.17g'):format(ours, i, value)
      end
   end
end

local function difference(x, expected, tolerance)
   if not x or not expected then return (x or expected) and (x and 'exists' or 'is missing') end
   if torch.type(x) ~= expected.type then
      return ('is a %s, not a %s'):format(torch.type(x), expected.type)
   end
   local sizes, wanted = table.concat(x:size():totable(), 'x'), table.concat(expected.sizes, 'x')
   if sizes ~= wanted and x:nElement() + #expected.values > 0 then
      return ('has size (%s), not (%s)'):format(sizes, wanted)
   end
   return valueDifference(x, expected.values, tolerance)
end

-- Why the two sides disagree, or nil. They agree on a case that both refuse.
local function disagreement(case, theirs)
   local ours = runHere(case.lua)
   if ours.error and theirs.error then return nil end
   if ours.error then return 'only Moonflow refuses: ' .. ours.error end
   if theirs.error then return 'only PyTorch refuses: ' .. theirs.error end
   local tolerance = case.lua:find('Float', 1, true) and FLOAT_TOLERANCE or TOLERANCE
   for i, name in ipairs(case.printed) do
      local why = difference(ours.printed[i], theirs.printed[i], tolerance)
      if why then return name .. ' ' .. why end
   end
end

-- Reports on one row, and returns whether it passed.
local function check(row, cases, answers)
   local failed, refusals = 0, {}
   for i, case in ipairs(cases) do
      local answer = answers[case.place]
      local why = disagreement(case, answer)
      refusals[#refusals + 1] = answer.error
      failed = failed + (why and 1 or 0)
      if why and failed <= options.show then
         io.write(('FAIL %s, case %d: %s\n'):format(row.name, i, why))
         io.write('\n-- Moonflow\n', case.lua, '\n\n# PyTorch\n', case.python, '\n\n')
      end
   end
   if failed > 0 then io.write(('%s: %d of %d cases differ\n'):format(row.name, failed, #cases)) end
   local vacuous = #refusals > #cases / 2 + 2
   if vacuous then
      io.write(('FAIL %s: most cases are refused: %s\n'):format(row.name, refusals[1]))
   end
   return failed == 0 and not vacuous
end

local chosen, sources = {}, {}
for _, row in ipairs(rows) do
   if row.name:find(options.ops, 1, true) then
      local cases = drawCases(row)
      for _, case in ipairs(cases) do
         sources[#sources + 1], case.place = case.python, #sources + 1
      end
      chosen[#chosen + 1] = { row = row, cases = cases }
   end
end
if #sources == 0 then utils.quit(1, 'no op has "%s" in its name', options.ops) end

local answers, passed, missing = askPyTorch(sources), 0, namesWithoutRows()
for _, each in ipairs(chosen) do
   if check(each.row, each.cases, answers) then passed = passed + 1 end
end
for _, name in ipairs(missing) do
   io.write(('FAIL %s has no row in test/pytorch/ops.lua\n'):format(name))
end
local summary = '%d of %d ops agree with PyTorch (%d cases, seed %d)\n'
io.write(summary:format(passed, #chosen, #sources, options.seed))
os.exit(passed == #chosen and #missing == 0 and 0 or 1)
