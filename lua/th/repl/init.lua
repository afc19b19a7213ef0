---The prompt: reads entries, runs them and shows their values.
local TH = require 'torch.internal.TH'
local compile = require 'th.repl.compile'
local interrupt = require 'th.repl.interrupt'
local printer = require 'th.print'
local system = require 'paths.internal.system'

local repl = {}

local ABRIDGE_ABOVE = 1000

local results = {}

local function complain(text)
   io.stdout:flush()
   local first, rest = text:match('^([^\n]*)(.*)$')
   io.stderr:write(
      system.isTerminal(io.stderr) and printer.colorize(first, 'Red') or first,
      rest,
      '\n'
   )
end

---The line editor, or a plain reader where there is no terminal or no libedit.
local function chooseInput(isTerminal)
   if isTerminal then
      local found, editor = pcall(require, 'th.repl.editor')
      if found then return editor end
      complain('th: no line editing: ' .. tostring(editor))
   end
   local function read(prompt)
      io.stdout:write(isTerminal and prompt or '')
      io.stdout:flush()
      return io.stdin:read()
   end
   return { read = read, remember = function() end }
end

local function help(subject) printer.print(require('th.repl.help')(subject)) end

---Defines the prompt's own globals.
local function offerCommands()
   local known = {}
   local function who()
      local own = {}
      for name, value in pairs(_G) do
         if not known[name] and not rawequal(package.loaded[name], value) then
            local summary = torch.typename(value) and type(value) == 'table' and torch.type(value)
               or printer.summarize(value):gsub('\n.*', '...')
            table.insert(own, ('%-16s %s'):format(name, summary))
         end
      end
      table.sort(own)
      printer.print(#own > 0 and table.concat(own, '\n') or 'No variables yet.')
   end
   local function fast(on) interrupt.guardLoops(on == false) end
   for name, value in pairs { who = who, help = help, fast = fast, _RESULTS = results } do
      rawset(_G, name, value)
   end
   for name in pairs(_G) do
      known[name] = true
   end
   known._, known._LAST = true, true
end

local function show(isQuiet, ...)
   if select('#', ...) == 0 then return end
   if ... ~= nil then
      table.insert(results, (...))
      rawset(_G, '_', (...))
      rawset(_G, '_LAST', (...))
   end
   if not isQuiet then printer.print(...) end
end

---@param entry string
---@param name string what errors call it
---@return function? action
---@return string? problem nil, too, if the entry is unfinished
local function interpret(entry, name)
   local command = entry:match('^%s*%$(.*)')
   if command then
      return function() os.execute(command) end
   end
   local subject = entry:match('^%s*%?%s*(.-)%s*$') or entry:match('^%s*([%w_.:]+)%?%s*$')
   if subject then
      return function() help(subject) end
   end
   local chunk, problem = compile(entry, name)
   if not chunk then return nil, problem end
   local isQuiet = entry:find(';%s*$') or entry:find('^%s*require%s*%(?%s*[\'"][^\'"]*.%s*%)?%s*$')
   return function()
      show(isQuiet, chunk())
      if entry:find('^%s*local [^\n;]*$') then
         complain('note: a local ends with its entry; leave out `local` to keep the variable')
      end
   end
end

---Reads lines until they make a whole entry.
---@return string|false|nil entry false if it was dropped, and nil at the end of the input
---@return function? action
---@return string? problem
local function readEntry(input, name)
   local entry
   while true do
      local line = input.read(printer.colorize(entry and '..>' or 'th>', 'Blue') .. ' ')
      if line == nil and entry then return entry, nil, 'th: the entry is unfinished' end
      if not line then return line end
      entry = entry and entry .. '\n' .. line or line
      if entry:find('^%s*exit%s*$') or entry:find('^%s*quit%s*$') then return nil end
      if not entry:find('%S') then return false end
      local action, problem = interpret(entry, name)
      if action or problem then
         input.remember(entry)
         return entry, action, problem
      end
   end
end

---An error without a traceback that only repeats its place, and with the `require` that it lacks.
local function explain(problem)
   problem = problem:gsub('^(entry %d+:%d+: .*)\nstack traceback:\n\t[^\n]* in main chunk$', '%1')
   local name = problem:match("attempt to index global '(%w+)' %(a nil value%)")
   if not (name and package.searchpath(name, package.path)) then return problem end
   return ("%s\nnote: require '%s' first"):format(problem, name)
end

local function perform(action)
   local ok, problem, pressed = interrupt.call(action)
   if pressed then io.stdout:write('\n') end -- Ends the line on which the terminal put ^C.
   if not ok then complain(explain(tostring(problem))) end
   io.stdout:flush()
   if pressed then TH.collect() end -- Ends the workers of a loop that was cut short.
end

---Runs `start`, and then entries until the input ends.
---@param version string Moonflow's
---@param start function what the command line asks for
function repl.run(version, start)
   local isTerminal = system.isTerminal(io.stdin) and system.isTerminal(io.stdout)
   interrupt.guardLoops(true)
   offerCommands()
   perform(start)
   printer.limit = ABRIDGE_ABOVE
   if isTerminal then io.stdout:write(('Moonflow %s. Type ? for help.\n'):format(version)) end
   local input, count = chooseInput(isTerminal), 1
   repeat
      local entry, action, problem = readEntry(input, ('=entry %d'):format(count))
      if action then perform(action) end
      if problem then complain(problem) end
      count = count + (entry and 1 or 0)
   until entry == nil
   if isTerminal then io.stdout:write('\n') end
end

return repl
