-- Runs random cases of every op in ops.lua here and in PyTorch, and compares what comes out.
-- It needs a device, such as that of `th --cuda-on-cpu`.
package.path = './?.lua;' .. package.path
require 'cunn'
local cjson = require 'cjson'
local draw = require 'test.support.draw'
local modes = require 'test.pytorch.modes'
local rows = require 'test.pytorch.ops'
local utils = require 'pl.utils'

local options = require 'pl.lapp' [[
Compares values and gradients with PyTorch's.
  --python (default python3)  a Python that has PyTorch
  --seed (default 1)          of the cases
  --cases (default 60)        how many to draw for each op
  --show (default 1)          how many failures to print for each op
  <ops> (default "")          only the ops whose names contain this text, such as "in half"
]]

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
local function drawCases(row, mode)
   local seed, cases = options.seed, {}
   for _, byte in ipairs { (row.name .. mode.name):byte(1, -1) } do
      seed = (seed * 257 + byte) % 2147483629
   end
   draw.seed(seed + 1)
   for _ = 1, math.ceil(options.cases * mode.share) do
      cases[#cases + 1] = mode.case(row, { row.draw() })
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

-- Why the two sides disagree, or nil. They agree on a case that both refuse.
local function disagreement(mode, case, theirs, exact, totals)
   local ours = runHere(case.lua)
   if ours.error and (theirs.error or exact.error) then return nil end
   if ours.error then return 'only Moonflow refuses: ' .. ours.error end
   if exact.error then return mode.isStrict and 'only PyTorch refuses: ' .. exact.error or nil end
   for i, name in ipairs(case.printed) do
      local expected = theirs.printed and theirs.printed[i]
      local why = mode.difference(case, ours.printed[i], expected, exact.printed[i], totals)
      if why then return name .. ' ' .. why end
   end
end

-- Reports on one row in one mode, and returns whether it passed.
local function check(row, mode, cases, answers)
   local title, failed, refusals = row.name .. mode.name, 0, {}
   local totals = { ours = 0, theirs = 0, count = 0 }
   for i, case in ipairs(cases) do
      local theirs, exact = answers[case.place], answers[case.exactPlace or case.place]
      local why = disagreement(mode, case, theirs, exact, totals)
      refusals[#refusals + 1] = exact.error or mode.needsTheirs and theirs.error or nil
      failed = failed + (why and 1 or 0)
      if why and failed <= options.show then
         io.write(('FAIL %s, case %d: %s\n'):format(title, i, why))
         io.write('\n-- Moonflow\n', case.lua, '\n\n# PyTorch\n', case.python, '\n\n')
      end
   end
   if failed > 0 then io.write(('%s: %d of %d cases differ\n'):format(title, failed, #cases)) end
   -- Some ops refuse every mixture of types, which is half of an autocast's cases.
   local why = #refusals > (mode.needsTheirs and math.max(#cases - 1, 4) or #cases / 2 + 2)
         and 'most cases are refused: ' .. refusals[1]
      or modes.excess(totals)
   if why then io.write(('FAIL %s: %s\n'):format(title, why)) end
   return failed == 0 and not why
end

local chosen, sources, caseCount = {}, {}, 0

local function ask(source)
   sources[#sources + 1] = source
   return source and #sources
end

for _, row in ipairs(rows) do
   for _, mode in ipairs(modes) do
      local cases = (row.name .. mode.name):find(options.ops, 1, true) and drawCases(row, mode)
      for _, case in ipairs(cases or {}) do
         case.place, case.exactPlace, caseCount = ask(case.python), ask(case.exact), caseCount + 1
      end
      if cases and cases[1] then table.insert(chosen, { row = row, mode = mode, cases = cases }) end
   end
end
if #sources == 0 then utils.quit(1, 'no op has "%s" in its name', options.ops) end

local answers, passed, missing = askPyTorch(sources), 0, namesWithoutRows()
for _, each in ipairs(chosen) do
   if check(each.row, each.mode, each.cases, answers) then passed = passed + 1 end
end
for _, name in ipairs(missing) do
   io.write(('FAIL %s has no row in test/pytorch/ops.lua\n'):format(name))
end
local summary = '%d of %d comparisons agree with PyTorch (%d cases, seed %d)\n'
io.write(summary:format(passed, #chosen, caseCount, options.seed))
os.exit(passed == #chosen and #missing == 0 and 0 or 1)
