---The prompt: reads entries, runs them and shows their values.
local entries = require 'th.repl.entries'
local printer = require 'th.print'
local system = require 'paths.internal.system'

local repl = {}

local complain = entries.complain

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

local function show(isQuiet, ...)
   entries.keep(...)
   if not isQuiet then printer.print(...) end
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
      if entries.asksToLeave(entry) then return nil end
      if not entry:find('%S') then return false end
      local action, problem, isUnfinished = entries.interpret(entry, name, show)
      if not isUnfinished then
         input.remember(entry)
         return entry, action, problem
      end
   end
end

local function perform(action)
   local problem, pressed = entries.perform(action)
   if pressed then io.stdout:write('\n') end -- Ends the line on which the terminal put ^C.
   if problem then complain(problem) end
   io.stdout:flush()
end

---Runs `start`, and then entries until the input ends.
---@param version string Moonflow's
---@param start function what the command line asks for
function repl.run(version, start)
   local isTerminal = system.isTerminal(io.stdin) and system.isTerminal(io.stdout)
   entries.begin(function() perform(start) end)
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
