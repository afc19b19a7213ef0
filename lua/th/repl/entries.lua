---What an entry means and how it runs, at the prompt and as a notebook's cell.
local TH = require 'torch.internal.TH'
local annotate = require 'th.notes'
local compile = require 'th.repl.compile'
local interrupt = require 'th.repl.interrupt'
local printer = require 'th.print'
local scan = require 'th.repl.scan'
local system = require 'paths.internal.system'

local type = type -- Programs use this global for variables of their own.

local entries = {}

local ABRIDGE_ABOVE = 1000

local results = {}

---Writes an error or a note.
---@param text string
function entries.complain(text)
   io.stdout:flush()
   local first, rest = text:match('^([^\n]*)(.*)$')
   io.stderr:write(
      system.isTerminal(io.stderr) and printer.colorize(first, 'Red') or first,
      rest,
      '\n'
   )
end

---What `?subject` and `help(subject)` do.
---@param subject any
function entries.help(subject) printer.print((require('th.repl.help')(subject))) end

---What `$ command` does.
---@param command string
function entries.shell(command)
   io.stdout:flush()
   os.execute(command)
end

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
   for name, value in pairs { who = who, help = entries.help, fast = fast, _RESULTS = results } do
      rawset(_G, name, value)
   end
   require 'pl.compat' -- Its globals would pass for the user's if it were loaded later.
   for name in pairs(_G) do
      known[name] = true
   end
   known._, known._LAST = true, true
end

---Makes ready for entries.
---@param start function runs what the command line asks for, which prints as a script does
function entries.begin(start)
   interrupt.guardLoops(true)
   interrupt.guardCommands()
   offerCommands()
   start()
   printer.limit = ABRIDGE_ABOVE
end

---Makes a value the last result.
---@param value any
function entries.keep(value)
   if value == nil then return end
   table.insert(results, value)
   rawset(_G, '_', value)
   rawset(_G, '_LAST', value)
end

---@param entry string
---@return boolean
function entries.asksToLeave(entry)
   local word = entry:match('^%s*(%a+)%s*$')
   return word == 'exit' or word == 'quit'
end

---@param entry string
---@param name string what errors call it
---@param show fun(isQuiet: boolean, ...: any) gets the entry's values, if it has any
---@return function? action
---@return string? problem
---@return boolean? isUnfinished whether more lines may mend that
function entries.interpret(entry, name, show)
   local code, outline = scan((entry:gsub('^%s*=', '')))
   local chunk, problem, isUnfinished = compile(code, outline, name)
   if not chunk then return nil, problem, isUnfinished end
   local isQuiet = code:find(';%s*$') or code:find('^%s*require%s*%(?%s*[\'"][^\'"]*.%s*%)?%s*$')
   local function finish(...)
      if select('#', ...) > 0 then show(isQuiet ~= nil, ...) end
   end
   return function()
      finish(chunk())
      if code:find('^%s*local [^\n;]*$') then
         local note = 'note: a local ends with its %s; leave out `local` to keep the variable'
         entries.complain(note:format(name:match('%a+')))
      end
   end
end

---An error without a traceback that only repeats its place, and with a note on its cause.
local function explain(problem)
   problem = problem:gsub('^(%a+ %d+:%d+: .*)\nstack traceback:\n\t[^\n]* in main chunk$', '%1')
   return annotate(problem)
end

---Lets a module whose loading failed or was stopped be required again. LuaJIT leaves a mark in its
---place, which reads as a tiny number.
local function forgetFailedModules()
   for name, value in pairs(package.loaded) do
      if type(value) == 'number' and math.abs(value) < 1e-300 then package.loaded[name] = nil end
   end
end

---Runs an action, which Ctrl-C may stop.
---@param action function
---@return string? problem if it failed
---@return boolean pressed whether there was a Ctrl-C
function entries.perform(action)
   local ok, problem, pressed = interrupt.call(action)
   if not ok then forgetFailedModules() end
   if pressed then TH.collect() end -- Ends the workers of a loop that was cut short.
   return not ok and explain(tostring(problem)) or nil, pressed
end

return entries
