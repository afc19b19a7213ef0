-- Runs the examples of one page, or of all the doc comments, and prints what went wrong. It is a
-- script for `th`, so that an example may define classes, write files and change defaults.
--
--    th run-examples.lua [PAGE [--compile]]
--
-- The blocks of a page run as one program. One whose fence follows `<!-- not run: why -->` is only
-- compiled, as is a comment's example that starts with `-- Needs`. After `print(...) -->` stand
-- the values printed, with tensors as lists and numbers to five digits.
local catalogue = require 'th.catalogue'
local reference = require 'th.reference'

-- A page requires all that it uses. A comment's example requires only these, which change what the
-- others do.
local ON_REQUEST = { nngraph = true, cutorch = true, cunn = true, cudnn = true }

require('torch.internal.cuda').askForStandIn()

local function shown(value)
   if torch.isTensor(value) and value:dim() == 0 and value:nElement() == 1 then
      return shown(value:item())
   elseif torch.isTensor(value) then
      return shown(value:detach():totable())
   elseif torch.isStorage(value) then
      return shown(value:totable())
   elseif type(value) == 'table' and not getmetatable(value) then
      return '{' .. table.concat(require('pl.tablex').imap(shown, value), ', ') .. '}'
   end
   return type(value) == 'number' and ('%.5g'):format(value + 0) or tostring(value)
end

local function expect(expected, ...)
   local values = {}
   for i = 1, select('#', ...) do
      values[i] = shown((select(i, ...)))
   end
   local actual = table.concat(values, ' ')
   if actual ~= expected then error(('printed %s, not %s'):format(actual, expected), 2) end
end

local failed = false

local function run(code, place, onlyCompile)
   code = code:gsub(
      'print(%b()) +%-%-> ([^\n]*)',
      function(arguments, expected) return ('expect(%q, %s'):format(expected, arguments:sub(2)) end
   )
   local chunk, problem = loadstring(code, '=' .. place)
   if chunk and not onlyCompile then
      torch.setdefaulttensortype('torch.DoubleTensor')
      torch.manualSeed(1)
      local globals = setmetatable({ expect = expect, print = function() end }, { __index = _G })
      local ok, raised = pcall(setfenv(chunk, globals))
      problem = not ok and tostring(raised) or nil
   end
   if problem then
      io.stderr:write('An example of ', place, ' failed: ', problem, '\n')
      failed = true
   end
end

-- Lines that are no code stay as empty ones, so that an error names the page's own line.
local function runPage(path)
   local lines, block, isSkipped, previous = {}, nil, false, ''
   for line in io.lines(path) do
      local code = ''
      if line:find('^%s*```lua') then
         block, isSkipped = {}, previous:find('^%s*<!%-%- not run: .* %-%->$') ~= nil
      elseif block and line:find('^%s*```') then
         if isSkipped then run(table.concat(block, '\n'), path .. ':' .. #lines, true) end
         block, code = nil, ''
      elseif block then
         table.insert(block, line)
         code = isSkipped and '' or line
      end
      table.insert(lines, code)
      previous = line ~= '' and line or previous
   end
   run(table.concat(lines, '\n'), path, arg[2] == '--compile')
end

local function runComments()
   for _, name in ipairs(catalogue.PACKAGES) do
      if not ON_REQUEST[name] then require(name) end
   end
   for _, comment in ipairs(catalogue.read().comments) do
      local _, example = reference.proseOf(comment)
      if example then
         run(
            example,
            comment.path:match('5%.1/(.*)') .. ':' .. comment.line,
            example:find('^%-%- Needs')
         )
      end
   end
end

if arg[1] then
   runPage(arg[1])
else
   runComments()
end
os.exit(failed and 1 or 0)
