---The `sys` package: clocks, shell commands and terminal colours.
local paths = require 'paths'
local system = require 'paths.internal.system'

---@class sys
local sys = {}
_G.sys = sys

---The operating system: 'linux', 'macos' or 'windows'.
sys.OS = jit.os == 'OSX' and 'macos' or jit.os:lower()

---The name of the operating system.
---@return string name `sys.OS`
function sys.uname() return sys.OS end

---The folder under which the packages are installed.
sys.prefix = paths.install_prefix

sys.dirname, sys.concat = paths.dirname, paths.concat

---The time, in seconds since 1970.
sys.clock = system.wallTime

local started = system.steadyTime()

---Starts the stopwatch that `sys.toc` reads.
function sys.tic() started = system.steadyTime() end

---The seconds since `sys.tic`.
---@param verbose? boolean print them too
---@return number
function sys.toc(verbose)
   local elapsed = system.steadyTime() - started
   if verbose then print(elapsed) end
   return elapsed
end

---@param value any
---@param name string
---@return number
local function duration(value, name)
   local number = tonumber(value)
   if not number or number ~= number then
      error(('sys.%s: expected a duration, got %s'):format(name, tostring(value)), 3)
   end
   return math.max(number, 0)
end

---Waits.
---@param seconds number
function sys.sleep(seconds) system.sleep(duration(seconds, 'sleep')) end

---Waits.
---@param microseconds number
function sys.usleep(microseconds) system.sleep(duration(microseconds, 'usleep') / 1e6) end

---Runs a shell command and gives its output and its errors, without the white space around them.
---@param command string
---@param format? string how much to read, as for `file:read` (default everything)
---@return string
function sys.execute(command, format)
   local pipe = assert(io.popen('exec 2>&1\n' .. command))
   local output = tostring(pipe:read(format or '*a') or '')
   pipe:close()
   return output:match('^%s*(.*%S)') or ''
end

sys.fexecute = sys.execute

---A path as one word of the shell. Unless the path exists as it is, its wildcards and a leading `~`
---keep their meaning; nothing else ever has one.
---@param path string
---@return string
local function shellWord(path)
   local function quote(text) return "'" .. text:gsub("'", [['\'']]) .. "'" end
   if path == '' or paths.filep(path) or paths.dirp(path) then return quote(path) end
   if path == '~' or path:find('^~/') then path = paths.home .. path:sub(2) end
   return (path:gsub('[^*?]+', quote))
end

---@param flags string
---@return fun(path?: string): string
local function lister(flags)
   local command = 'ls ' .. flags .. ' -- '
   return function(path) return sys.execute(command .. shellWord(path or '.')) end
end

---What `ls` says of a path, which may have the wildcards `*` and `?`.
sys.ls = lister('')
---`sys.ls` with hidden files.
sys.la = lister('-a')
---`sys.ls` with details.
sys.ll = lister('-l')
---`sys.ls` with hidden files and details.
sys.lla = lister('-la')

---Where the calling script is.
---@return string? folder nil if the caller is not in a file
---@return string? name
function sys.fpath()
   local script = paths.thisfile(nil, 3)
   if not script then return nil end
   return paths.dirname(script), paths.basename(script)
end

---The pieces of `text` between the matches of a Lua pattern. Empty ones at the ends are left out.
---@param text string
---@param separator string
---@return string[]
function sys.split(text, separator)
   local pieces, from, searchFrom = {}, 1, 1
   while searchFrom <= #text do
      local first, last = text:find(separator, searchFrom)
      if not first or first > #text then break end
      if first > from or from > 1 and last >= first then
         pieces[#pieces + 1] = text:sub(from, first - 1)
      end
      -- An empty match cuts between two characters, and the search has to move on.
      from, searchFrom = last + 1, math.max(first, last) + 1
   end
   if from <= #text then pieces[#pieces + 1] = text:sub(from) end
   return pieces
end

---Whether the value is not a number.
---@param value any
---@return boolean
function sys.isNaN(value) return value ~= value end

---Escape codes for a terminal: `red`, bold `Red`, the background `_red` and so on, and `none`.
---@type table<string, string>
sys.COLORS = { none = '\27[0m' }
for i, name in ipairs { 'black', 'red', 'green', 'yellow', 'blue', 'magenta', 'cyan', 'white' } do
   sys.COLORS[name] = ('\27[0;3%dm'):format(i - 1)
   sys.COLORS[name:gsub('^.', string.upper)] = ('\27[1;3%dm'):format(i - 1)
   sys.COLORS['_' .. name] = ('\27[4%dm'):format(i - 1)
end

return sys
