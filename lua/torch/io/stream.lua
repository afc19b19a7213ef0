---What lies behind a `torch.File`: TH's file, and checked reads and writes of it.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local classes = require 'torch.internal.classes'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'
local native = require 'torch.native'

local next = next -- Programs use this global for variables of their own.
local C, raise = TH.C, TH.raise
local CHAR, INT, NO, YES = C.TH_CHAR, C.TH_INT, C.TH_NO, C.TH_YES

---@class torch.internal.Stream
---@field owner torch.File
---@field file any the THFile
---@field name string for messages
---@field readable boolean
---@field writable boolean
---@field closed boolean
---@field quiet boolean whether a failure only sets `failed`
---@field failed boolean
---@field referenced boolean whether an object that recurs is stored once
---@field source? string keeps alive the string that a file in memory lies in
---@field reader? torch.internal.Reader
---@field writer? torch.internal.Writer
local Stream = {}
Stream.__index = Stream

---The most bytes that a string of LuaJIT's can have.
Stream.LONGEST_STRING = 2 ^ 31 - 257

---A file's environment keeps its stream alive. This table finds it faster, and tells files apart.
---@type table<torch.File, torch.internal.Stream>
local streams = setmetatable({}, { __mode = 'kv' })

---A file that TH has yet to open.
---@param class table
---@param name string
---@param mode any 'r', 'w' or 'rw'
---@return torch.File
---@return torch.internal.Stream
function Stream.newFile(class, name, mode)
   if mode ~= 'r' and mode ~= 'w' and mode ~= 'rw' then
      raise("%s: the mode must be 'r', 'w' or 'rw', not %s", name, arguments.describe(mode))
   end
   local file = native.newUserdata(class, 0)
   local stream = setmetatable({
      owner = file,
      file = ffi.new('THFile', { spaced = true }),
      name = name,
      readable = mode ~= 'w',
      writable = mode ~= 'r',
      closed = false,
      quiet = false,
      failed = false,
      referenced = true,
   }, Stream)
   streams[file] = stream
   debug.setfenv(file, stream)
   return file, stream
end

local hasLost = false

---Writes what is pending for a file that the program has not closed, and waits for a command that
---it was writing to. There is no caller to raise an error to.
---@param stream torch.internal.Stream
local function flushUnclosed(stream)
   local finish = stream.file.isPipe and C.TH_closeFile or C.TH_flushFile
   if stream.file.stream == nil or not stream.writable or finish(stream.file) then return end
   hasLost = true
   local problem = ffi.string(C.TH_takeError())
   io.stderr:write(
      ('%s: %s; the file was not closed, and its end is lost\n'):format(stream.name, problem)
   )
end

---The `__gc` of files.
---@param file any
function Stream.finalise(file)
   if not streams[file] then return end
   flushUnclosed(streams[file])
   streams[file]:abandon()
end

---For the end of the program: writes what is pending for every file.
---@return boolean whole whether nothing was lost, now or when a file was collected
function Stream.flushAll()
   for _, stream in next, streams do
      flushUnclosed(stream)
   end
   return not hasLost
end

---The stream of a file.
---@param file any
---@param name string the function to blame
---@param need? 'open'|'readable'|'writable'
---@return torch.internal.Stream
function Stream.of(file, name, need)
   local stream = streams[file]
   if not stream then raise('%s: expected a file, got %s', name, arguments.describe(file)) end
   if need and stream.closed then stream:refuse('the file is closed') end
   if stream[need] == false then stream:refuse('the file is not %s', need) end
   return stream
end

---Checks a path or a command, which C would cut short at a NUL.
---@param text any
---@param name string the function to blame
---@return string
function Stream.checkName(text, name)
   if type(text) ~= 'string' or text == '' or text:find('\0', 1, true) then
      raise('%s: expected the name of a file, got %s', name, arguments.describe(text))
   end
   return text
end

---Raises an error that names the file.
---@param message string a format
---@param ... any
function Stream:refuse(message, ...) raise('%s: %s', self.name, message:format(...)) end

---Notes a failed read or write, which is an error unless the file is quiet.
---@param message string a format
---@param ... any
function Stream:fail(message, ...)
   self.failed = true
   if not self.quiet then self:refuse(message, ...) end
end

---Fails with TH's error unless `ok`.
---@param ok? boolean by default, whether TH has no error
---@return boolean ok
function Stream:check(ok)
   if ok == nil then ok = C.TH_status() == C.TH_OK end
   if not ok then self:fail('%s', ffi.string(C.TH_takeError())) end
   return ok
end

---Closes the file without a complaint, and forgets its objects.
function Stream:abandon()
   self.closed, self.source, self.reader, self.writer = true, nil, nil, nil
   C.TH_abandonFile(self.file)
end

---@param dtype integer
---@return number value 0 if a quiet file has none
function Stream:readNumber(dtype)
   local value = C.TH_readNumber(self.file, dtype)
   return (value == value or self:check()) and value or 0
end

---@param dtype integer
---@param value number
function Stream:writeNumber(dtype, value) self:check(C.TH_writeNumber(self.file, dtype, value)) end

---@param dtype integer
---@param data any
---@param count integer
---@param last boolean whether this ends a run of elements
---@return integer count how many were read
function Stream:readElements(dtype, data, count, last)
   count = C.TH_readElements(self.file, dtype, data, count, last)
   self:check()
   return count
end

---@param dtype integer
---@param data any
---@param count integer
---@return boolean written
function Stream:writeElements(dtype, data, count)
   return self:check(C.TH_writeElements(self.file, dtype, data, count))
end

---Checks a size against the rest of the file, before memory is spent on it.
---@param dtype integer
---@param count number
---@param what string
---@return boolean proven whether the file is known to be long enough
function Stream:checkSize(dtype, count, what)
   if count < 0 then self:refuse('a %s cannot have the size %.0f', what, count) end
   local verdict = C.TH_fileHolds(self.file, dtype, count)
   if verdict == NO then
      self:fail('read error: the file is too short for a %s of size %.0f', what, count)
   end
   return verdict == YES
end

local PART = 65536
local buffer = ffi.new('char[?]', PART)

---Reads `count` elements into a storage, which ends with the size of what was read. Where the file
---may be too short, the storage grows only as elements arrive.
---@param storage torch.Storage
---@param count integer
function Stream:readStorage(storage, count)
   local target = handles.pointer(storage)
   local dtype, done = target.dtype, 0
   local step = self:checkSize(dtype, count, 'storage') and count or PART
   repeat
      local size = math.min(count, done + math.max(step, done))
      TH.call(C.TH_resizeStorage, target, size)
      TH.call(C.TH_beginStorageWrite, target)
      local rest = ffi.cast('char *', target.data) + done * C.TH_dtypeSize(dtype)
      done = done + self:readElements(dtype, rest, size - done, size == count)
   until done == count or done < size
   if done < count then storage:resize(done) end
end

---@param storage torch.Storage
---@return boolean written
function Stream:writeStorage(storage)
   local source = handles.pointer(storage)
   if source == self.file.memory then self:refuse('a file cannot be written into itself') end
   return self:writeElements(source.dtype, source.data, source.size)
end

---A string that follows its length.
---@return string
function Stream:readSizedString()
   local length = self:readNumber(INT)
   if length >= 0 and length <= PART then
      return ffi.string(buffer, self:readElements(CHAR, buffer, length, true))
   end
   self:checkSize(CHAR, length, 'string')
   local chars = handles.types[CHAR].Storage.__new()
   self:readStorage(chars, length)
   local text = ffi.string(handles.pointer(chars).data, #chars)
   chars:resize(0)
   return text
end

---@param text string
function Stream:writeSizedString(text)
   self:writeNumber(INT, #text)
   self:writeElements(CHAR, text, #text)
end

---The bytes up to and with the byte `stop`, or else up to the end of the file.
---@param stop? integer
---@return string
function Stream:readUntil(stop)
   local parts = {}
   repeat
      local length = C.TH_readBytes(self.file, buffer, PART, stop or -1)
      parts[#parts + 1] = ffi.string(buffer, length)
   until not self:check() or length < PART or parts[#parts]:byte(-1) == stop
   return table.concat(parts)
end

---The first bytes of a file that has just been opened, which stay unread. A pipe gives only one.
---@param count integer at most this many
---@return string
function Stream:head(count)
   if C.TH_fileHolds(self.file, CHAR, 1) == YES then
      local head = ffi.string(buffer, C.TH_readBytes(self.file, buffer, count, -1))
      self:check(self:check() and C.TH_seekFile(self.file, 0))
      return head
   end
   local byte = C.TH_peekByte(self.file)
   return self:check() and byte >= 0 and string.char(byte) or ''
end

---The number of bytes in a file that can seek.
---@return integer
function Stream:size()
   self:check(C.TH_seekFile(self.file, C.TH_FILE_END))
   return tonumber(self.file.position) --[[@as integer]]
end

---Reads bytes as they are, all of which must be there.
---@param data any a pointer
---@param count integer
function Stream:readBytes(data, count) self:readElements(CHAR, data, count, false) end

---@param offset integer from 0
---@param data any
---@param count integer
function Stream:readBytesAt(offset, data, count)
   if self.closed then self:refuse('the file is closed') end
   if self.file.position ~= offset then self:check(C.TH_seekFile(self.file, offset)) end
   self:readBytes(data, count)
end

---Closes the file, and raises an error again so that it names the file.
---@param problem any
function Stream:blame(problem)
   self:abandon()
   if type(problem) == 'string' and not problem:find(self.name .. ': ', 1, true) then
      self:refuse('%s', TH.withoutPlace(problem))
   end
   error(problem, 0)
end

---Calls `read(self, ...)`. If the file has been written to, that is the error, whatever was read.
---After any error the file is closed.
---@param read fun(stream: torch.internal.Stream, ...: any): any, any
---@param ... any
---@return any result
---@return any more
function Stream:whileUnchanged(read, ...)
   local ok, result, more = pcall(read, self, ...)
   if C.TH_fileHasChanged(self.file) then
      ok, result = false, 'the file was written to while it was being read'
   end
   if not ok then self:blame(result) end
   return result, more
end

---Opens a file on a disk to read its bytes.
---@param path any
---@param caller string the function to blame for a bad path
---@return torch.internal.Stream
function Stream.open(path, caller)
   local class = classes.byName['torch.DiskFile']
   local _, stream = Stream.newFile(class, Stream.checkName(path, caller), 'r')
   stream.file.binary = true
   stream:check(C.TH_openDiskFile(stream.file, path, true, false))
   return stream
end

---Writes bytes as they are, whatever the file's mode.
---@param data any a string or a pointer
---@param size? integer by default the length of the string
function Stream:writeBytes(data, size)
   size = size or #data
   self:check(C.TH_writeBytes(self.file, data, size))
end

local function writeReplacement(stream, write, ...)
   stream:check(C.TH_openReplacement(stream.file, stream.name))
   write(stream, ...)
   stream:check(C.TH_commitFile(stream.file))
end

local function replace(path, isExpendable, write, ...)
   local _, stream = Stream.newFile(classes.byName['torch.DiskFile'], path, 'w')
   stream.file.expendable = isExpendable
   local ok, problem = pcall(writeReplacement, stream, write, ...)
   stream:abandon()
   if not ok then error(problem, 0) end
end

---Replaces a file's contents with what `write(stream, ...)` writes, all at once or not at all.
---@param path string one that has passed `Stream.checkName`
---@param write fun(stream: torch.internal.Stream, ...: any)
---@param ... any
function Stream.replace(path, write, ...) replace(path, false, write, ...) end

---The same for text that can be made again. That is also written where the file cannot be renamed.
---@param path string
---@param text string
function Stream.replaceText(path, text) replace(path, true, Stream.writeBytes, text) end

return Stream
