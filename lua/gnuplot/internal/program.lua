---Runs the gnuplot program. No file's name reaches it: figures come from its standard output.
local TH = require 'torch.internal.TH'
local output = require 'torch.io.output'
local paths = require 'paths'
local system = require 'paths.internal.system'
local utils = require 'pl.utils'

local quote = utils.quote_arg

local program = { name = 'gnuplot' }

---@return string? path
function program.find()
   if not program.name:find('/') then return paths.findprogram(program.name) end
   return paths.filep(program.name) and program.name or nil
end

local function command()
   local path = program.find()
   if not path then
      TH.raise('gnuplot: cannot find %s (on Debian: apt-get install gnuplot-nox)', program.name)
   end
   return quote(path --[[@as string]])
end

---How a command finds a temporary file. That has no name, so a kill cannot leave it behind.
local function pathOf(file) return '/dev/fd/' .. system.descriptorOf(file) end

---Runs a script, and raises gnuplot's error if it fails.
---@param script string
---@return string output
function program.run(script)
   local gnuplot, input, errors = command(), assert(io.tmpfile()), assert(io.tmpfile())
   output.append(input, script, "gnuplot's temporary script")
   local line = ('%s <%s 2>%s; echo " $?"'):format(gnuplot, pathOf(input), pathOf(errors))
   local pipe = assert(io.popen(line))
   local result, status = (pipe:read('*a') or ''):match('^(.*) (%d+)\n$')
   pipe:close()
   local complaint = errors:read('*a')
   input:close()
   errors:close()
   if not status then TH.raise('gnuplot: interrupted') end
   if status ~= '0' then
      TH.raise('gnuplot: %s', complaint:gsub('line %d+: ', ''):match('^%s*(.-)%s*$'))
   end
   return result
end

---Starts a gnuplot that keeps a window. `cat` takes over if it ends, as a write to a closed pipe
---would kill this process.
---@return file*
function program.open()
   return (assert(io.popen("trap '' INT; " .. command() .. ' -persist; cat >/dev/null', 'w')))
end

local windowTerminal

---The kind of window that gnuplot can open here, if any.
---@return string|false
function program.windowTerminal()
   if not system.hasDesktop() then return false end
   if windowTerminal == nil then
      local known = program.run('set print "-"\nprint " ".GPVAL_TERMINALS." "\n')
      windowTerminal = known:match(' (qt) ')
         or known:match(' (wxt) ')
         or known:match(' (x11) ')
         or false
   end
   return windowTerminal
end

---A string in gnuplot's language. Between double quotes a backquote would run a command.
---@param text string
---@return string
function program.text(text)
   local escapes =
      { ['\\'] = '\\\\', ['"'] = '\\"', ['`'] = '\\140', ['@'] = '\\100', ['\n'] = '\\n' }
   return '"' .. text:gsub('[%c\\"`@]', function(found) return escapes[found] or ' ' end) .. '"'
end

return program
