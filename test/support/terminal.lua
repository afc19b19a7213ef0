-- A dialogue with `th` through a pseudo-terminal. Nothing sleeps: each step waits for its text.
local quote = require('pl.utils').quote_arg

local Terminal = {}
Terminal.__index = Terminal

local TH = paths.concat('build/bin/th')

-- Types `keys`, and returns what appears up to and with `ending`, by default the next prompt.
function Terminal:type(keys, ending)
   self.keys:write(keys)
   self.keys:flush()
   local seen = ''
   ending = ending or '\27[?2004hth> '
   while seen:sub(-#ending) ~= ending do
      seen = seen .. (self.screen:read(1) or error(('no %q in %q'):format(ending, seen), 2))
   end
   return (seen:gsub('\27%[%?2004.', ''):gsub('\r', ''))
end

-- Enters a line, and returns what it prints.
function Terminal:run(line) return self:type(line .. '\r'):match('\n(.*)th> $') end

-- Types Ctrl-D or `keys`, and returns the exit status.
function Terminal:close(keys)
   self.keys:write(keys or '\4')
   self.keys:flush()
   local rest = self.screen:read('*a')
   self.screen:close()
   self.keys:close()
   return tonumber(rest:match('status (%d+)\n$'))
end

-- Starts th with `folder` as its home and its working folder, and waits for the prompt.
return function(folder)
   local th = quote('exec env HOME=. TERM=xterm NO_COLOR=1 ' .. quote(TH))
   local session = ('timeout -s KILL 20 script -qec %s /dev/null; echo status $?'):format(th)
   os.execute(('cd %s; rm -f .screen; mkfifo .screen'):format(quote(folder)))
   -- `cat` takes any keys that come after the end, as a write to a closed pipe would kill busted.
   local keys =
      io.popen(('cd %s; (%s) >.screen; cat >/dev/null'):format(quote(folder), session), 'w')
   local terminal = setmetatable({ keys = keys, screen = io.open(folder .. '/.screen') }, Terminal)
   terminal:type('')
   return terminal
end
