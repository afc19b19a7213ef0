---What the packages need from the C library that Lua does not offer.
local ffi = require 'ffi'

-- A C name can be declared only once, and programs declare these themselves: hence the aliases.
ffi.cdef [[
typedef struct { long seconds, fraction; } moonflow_time;
typedef struct { moonflow_time user, system; long counters[14]; } moonflow_usage;
int moonflow_clock_gettime(int clock, moonflow_time *time) asm("clock_gettime");
int moonflow_nanosleep(const moonflow_time *wanted, moonflow_time *left) asm("nanosleep");
int moonflow_getrusage(int who, moonflow_usage *usage) asm("getrusage");
int moonflow_fileno(void *file) asm("fileno");
int moonflow_ferror(void *file) asm("ferror");
int moonflow_isatty(int descriptor) asm("isatty");
int moonflow_ioctl(int descriptor, unsigned long request, ...) asm("ioctl");
int moonflow_access(const char *path, int mode) asm("access");
char *moonflow_realpath(const char *path, char *resolved) asm("realpath");
int moonflow_uname(void *names) asm("uname");
int moonflow_setenv(const char *name, const char *value, int overwrite) asm("setenv");
int moonflow_unsetenv(const char *name) asm("unsetenv");
const char *moonflow_strerror(int number) asm("strerror");
]]

local C = ffi.C --[[@as any]]

-- Linux's values.
local CLOCK_REALTIME, CLOCK_MONOTONIC, RUSAGE_SELF = 0, 1, 0
local EINTR, X_OK, TIOCGWINSZ, UTSNAME_LENGTH, PATH_MAX = 4, 1, 0x5413, 65, 4096

local time = ffi.new('moonflow_time') --[[@as any]]
local usage = ffi.new('moonflow_usage') --[[@as any]]

local system = {}

---@param value any a moonflow_time
---@param fractionsPerSecond number
---@return number
local function seconds(value, fractionsPerSecond)
   return tonumber(value.seconds) + tonumber(value.fraction) / fractionsPerSecond
end

---@return number seconds since 1970
function system.wallTime()
   C.moonflow_clock_gettime(CLOCK_REALTIME, time)
   return seconds(time, 1e9)
end

---@return number seconds on a clock that is never set, and so suits intervals
function system.steadyTime()
   C.moonflow_clock_gettime(CLOCK_MONOTONIC, time)
   return seconds(time, 1e9)
end

---The seconds that all the threads of this process have spent on a processor.
---@return number user in the program
---@return number system in the kernel
function system.processorTime()
   C.moonflow_getrusage(RUSAGE_SELF, usage)
   return seconds(usage.user, 1e6), seconds(usage.system, 1e6)
end

---@param duration number in seconds, not negative
function system.sleep(duration)
   local whole, fraction = math.modf(math.min(duration, 2 ^ 31))
   time.seconds, time.fraction = whole, fraction * 1e9
   repeat
      local interrupted = C.moonflow_nanosleep(time, time) ~= 0 and ffi.errno() == EINTR
   until not interrupted
end

---The first of these environment variables that is not empty.
---@param name string
---@param ... string
---@return string?
function system.variable(name, ...)
   local value = os.getenv(name)
   if value and value ~= '' then return value end
   return ... and system.variable(...)
end

---Sets an environment variable, which is not safe while other threads run.
---@param name string
---@param value string|number|false false unsets it
function system.setVariable(name, value)
   if value then
      C.moonflow_setenv(name, tostring(value), 1)
   else
      C.moonflow_unsetenv(name)
   end
end

---@param number integer an `errno`
---@return string
function system.describeError(number) return ffi.string(C.moonflow_strerror(number)) end

---Whether a program could open a window.
---@return boolean
function system.hasDesktop() return system.variable('DISPLAY', 'WAYLAND_DISPLAY') ~= nil end

---@param file file*
---@return integer
function system.descriptorOf(file) return C.moonflow_fileno(file) end

---Whether any read or write of a file has failed.
---@param file file*
---@return boolean
function system.hasFailed(file) return C.moonflow_ferror(file) ~= 0 end

---Open MPI gives each rank a terminal, wherever the output really goes. `th --nproc` says where.
local isRelayed = os.getenv('OMPI_COMM_WORLD_SIZE') and not os.getenv('MOONFLOW_COLUMNS')

---@param file any
---@return boolean
function system.isTerminal(file)
   if isRelayed then return false end
   return io.type(file) == 'file' and C.moonflow_isatty(C.moonflow_fileno(file)) == 1
end

---Whether text for `file` may be coloured: it is a terminal, and the user has not opted out.
---@param file file*
---@return boolean
function system.showsColor(file)
   return not system.variable('NO_COLOR')
      and os.getenv('TERM') ~= 'dumb'
      and system.isTerminal(file)
end

---@param terminal file*
---@return integer columns 80 if the terminal does not say
function system.terminalWidth(terminal)
   local size = ffi.new('unsigned short[4]')
   C.moonflow_ioctl(C.moonflow_fileno(terminal), TIOCGWINSZ, size)
   return size[1] > 0 and size[1] or tonumber(os.getenv('MOONFLOW_COLUMNS')) or 80
end

---@param path string
---@return boolean
function system.isExecutable(path) return C.moonflow_access(path, X_OK) == 0 end

---The absolute path of something that exists, with all links followed.
---@param path string
---@return string?
function system.realPath(path)
   local resolved = ffi.new('char[?]', PATH_MAX)
   return C.moonflow_realpath(path, resolved) ~= nil and ffi.string(resolved) or nil
end

---@return string system
---@return string release
---@return string machine
function system.uname()
   local names = ffi.new('char[6][' .. UTSNAME_LENGTH .. ']')
   C.moonflow_uname(names)
   return ffi.string(names[0]), ffi.string(names[2]), ffi.string(names[4])
end

return system
