---What downloads need from the C library.
local Failure = require 'torch.hub.internal.Failure'
local descriptorOf = require('paths.internal.system').descriptorOf
local ffi = require 'ffi'

-- A C name can be declared only once, and programs declare these themselves: hence the aliases.
ffi.cdef [[
int moonflow_hub_memfd(const char *name, unsigned flags) asm("memfd_create");
int moonflow_hub_close(int descriptor) asm("close");
long moonflow_hub_read(int descriptor, void *buffer, size_t size) asm("read");
int moonflow_hub_fsync(int descriptor) asm("fsync");
int moonflow_hub_flock(int descriptor, int operation) asm("flock");
int moonflow_hub_kill(int process, int signal) asm("kill");
int moonflow_hub_linkat(int, const char *from, int, const char *to, int flags) asm("linkat");
]]

local C = ffi.C --[[@as any]]

-- Linux's values.
local EINTR, EWOULDBLOCK, MFD_CLOEXEC, SIGKILL = 4, 11, 1, 9
local LOCK_EX, LOCK_NB, AT_FDCWD, AT_SYMLINK_FOLLOW = 2, 4, -100, 0x400

local posix = {}

---The path by which this process, and any child that inherits the file, reaches an open file.
---@param file file*
---@return string
function posix.pathOf(file) return '/proc/self/fd/' .. descriptorOf(file) end

---An empty file that is on no disk, and ends with the last process that has it open.
---@return file*
function posix.memoryFile()
   local descriptor = C.moonflow_hub_memfd('hub', MFD_CLOEXEC)
   local file, problem = io.open('/proc/self/fd/' .. descriptor, 'w+b')
   C.moonflow_hub_close(descriptor)
   if not file then Failure.throw({}, 'cannot make a file in memory: %s', problem) end
   return file --[[@as file*]]
end

local buffer = ffi.new('char[65536]')

---Whatever a pipe has, as soon as it has anything, or nil at its end.
---@param pipe file*
---@return string?
function posix.readSome(pipe)
   while true do
      local count = tonumber(C.moonflow_hub_read(descriptorOf(pipe), buffer, 65536))
      if count > 0 then return ffi.string(buffer, count) end
      if count == 0 or ffi.errno() ~= EINTR then return nil end
   end
end

---@param file file*
---@return boolean written whether all of it is on the disk
function posix.sync(file) return C.moonflow_hub_fsync(descriptorOf(file)) == 0 end

---Tries for a lock, which lasts until the file is closed or the process dies.
---@param file file*
---@return 'taken'|'busy'|'unsupported'
function posix.lock(file)
   if C.moonflow_hub_flock(descriptorOf(file), LOCK_EX + LOCK_NB) == 0 then return 'taken' end
   return ffi.errno() == EWOULDBLOCK and 'busy' or 'unsupported'
end

---@param process integer
function posix.kill(process) C.moonflow_hub_kill(process, SIGKILL) end

---Gives a second name to the file that `from` leads to.
---@param from string
---@param to string
---@return boolean linked
function posix.link(from, to)
   return C.moonflow_hub_linkat(AT_FDCWD, from, AT_FDCWD, to, AT_SYMLINK_FOLLOW) == 0
end

return posix
