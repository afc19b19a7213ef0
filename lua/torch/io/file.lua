---`torch.File` and its three kinds: on a disk, in a pipe and in memory.
local Stream = require 'torch.io.stream'
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local classes = require 'torch.internal.classes'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'
local option = require 'torch.internal.options'
local readValue = require 'torch.io.reader'
local torch = require 'torch.internal.package'
local trust = require 'torch.io.trust'
local writing = require 'torch.io.writer'

local C, describe, streamOf = TH.C, arguments.describe, Stream.of

---@param name string
---@param parent? table
---@param new? function
---@return any class
local function define(name, parent, new)
   local class = classes.define('torch.' .. name, parent, new)
   class.__gc, torch[name] = Stream.finalise, class.__constructor
   return class
end

---A stream of numbers, text and objects. It starts in ASCII mode, with automatic spacing, and
---raises errors. Methods that change a setting return the file.
---
---For each of Byte, Char, Short, Int, Long, Float and Double there are methods such as these:
---
---* `readInt()` gives a number, and `readInt(n)` a storage of n.
---* `readInt(storage)` fills a storage, and gives how many elements it read.
---* `writeInt(number)`, and `writeInt(storage)`, which gives how many elements it wrote.
---@class torch.File
---@field [string] any
local File = define('File')

---Defines the method that asks about a setting, and those that turn it on and off.
---@param holder fun(stream: torch.internal.Stream): any
local function defineSwitch(holder, field, query, on, off)
   File[query] = function(self) return holder(streamOf(self, query))[field] end
   for name, value in pairs(on and { [on] = true, [off] = false } or {}) do
      File[name] = function(self)
         holder(streamOf(self, name))[field] = value
         return self
      end
   end
end

local function inLua(stream) return stream end
local function inC(stream) return stream.file end

---@function torch.File:binary() Reads and writes numbers as their bytes.
---@function torch.File:ascii() Reads and writes numbers as text.
---@function torch.File:isBinary() Whether numbers are bytes rather than text.
---@function torch.File:autoSpacing() Ends each write in ASCII mode with a new line.
---@function torch.File:noAutoSpacing() Adds nothing to what is written.
---@function torch.File:isAutoSpacing() Whether writes in ASCII mode end with a new line.
---@function torch.File:quiet() Has a failed read or write set `hasError` instead of raising.
---@function torch.File:pedantic() Has a failed read or write raise an error.
---@function torch.File:isQuiet() Whether failures are quiet.
---@function torch.File:isReadable() Whether the file was opened for reading.
---@function torch.File:isWritable() Whether the file was opened for writing.
---@function torch.File:isReferenced() Whether an object that recurs is stored once.
---@function torch.File:hasError() Whether a read or a write has failed since `clearError`.
defineSwitch(inC, 'binary', 'isBinary', 'binary', 'ascii')
defineSwitch(inC, 'spaced', 'isAutoSpacing', 'autoSpacing', 'noAutoSpacing')
defineSwitch(inLua, 'quiet', 'isQuiet', 'quiet', 'pedantic')
defineSwitch(inLua, 'readable', 'isReadable')
defineSwitch(inLua, 'writable', 'isWritable')
defineSwitch(inLua, 'referenced', 'isReferenced')
defineSwitch(inLua, 'failed', 'hasError')

---Forgets that a read or a write failed.
---@return torch.File self
function File:clearError()
   streamOf(self, 'clearError').failed = false
   return self
end

---Whether an object that recurs is stored once, as it is at first. If not, the file keeps no object
---alive and stores each as it is at the time, but sharing is lost and a cycle is an error.
---@param referenced boolean
---@return torch.File self
function File:referenced(referenced)
   streamOf(self, 'referenced').referenced = not not referenced
   return self
end

---The position of the next byte, counting from 1.
---@return integer
function File:position()
   return tonumber(streamOf(self, 'position', 'open').file.position) + 1 --[[@as integer]]
end

---Moves to a byte.
---@param position integer counting from 1
---@return torch.File self
function File:seek(position)
   local stream, offset = streamOf(self, 'seek', 'open'), arguments.integer(position, 'seek') - 1
   if offset < 0 then stream:refuse('cannot seek to %s, as positions start at 1', position) end
   stream:check(C.TH_seekFile(stream.file, offset))
   return self
end

---Moves past the last byte.
---@return torch.File self
function File:seekEnd()
   local stream = streamOf(self, 'seekEnd', 'open')
   stream:check(C.TH_seekFile(stream.file, C.TH_FILE_END))
   return self
end

---Hands what has been written to the system.
---@return torch.File self
function File:synchronize()
   local stream = streamOf(self, 'synchronize', 'open')
   stream:check(C.TH_flushFile(stream.file))
   return self
end

---Writes what is pending, and closes the file.
---@return torch.File self
function File:close()
   local stream = streamOf(self, 'close', 'open')
   local written = C.TH_closeFile(stream.file)
   stream:abandon()
   stream:check(written)
   return self
end

---@param each torch.internal.Type
local function defineNumbers(each)
   local read, write, dtype = 'read' .. each.name, 'write' .. each.name, each.dtype

   local function checkNumber(value, name)
      local expected = '%s: expected a number or a %s, got %s'
      return tonumber(value) or TH.raise(expected, name, each.Storage.__typename, describe(value))
   end

   local function isStorage(value)
      return type(value) == 'userdata' and getmetatable(value) == each.Storage
   end

   File[read] = function(self, wanted)
      local stream = streamOf(self, read, 'readable')
      if wanted == nil then return stream:readNumber(dtype) end
      if isStorage(wanted) then
         local target = handles.pointer(wanted)
         TH.call(C.TH_beginStorageWrite, target)
         return stream:readElements(dtype, target.data, target.size, true)
      end
      local storage = each.Storage.__new()
      stream:readStorage(storage, arguments.integer(checkNumber(wanted, read), read))
      return storage
   end

   File[write] = function(self, value)
      local stream = streamOf(self, write, 'writable')
      if isStorage(value) then return stream:writeStorage(value) and #value or 0 end
      stream:writeNumber(dtype, checkNumber(value, write))
   end
end

---@function torch.File:readByte([count]) Reads a number, or a `torch.ByteStorage`.
---@function torch.File:writeByte(value) Writes a number, or a `torch.ByteStorage`.
---@function torch.File:readChar([count]) Reads a number, or a `torch.CharStorage`.
---@function torch.File:writeChar(value) Writes a number, or a `torch.CharStorage`.
---@function torch.File:readShort([count]) Reads a number, or a `torch.ShortStorage`.
---@function torch.File:writeShort(value) Writes a number, or a `torch.ShortStorage`.
---@function torch.File:readInt([count]) Reads a number, or a `torch.IntStorage`.
---@function torch.File:writeInt(value) Writes a number, or a `torch.IntStorage`.
---@function torch.File:readLong([count]) Reads a number, or a `torch.LongStorage`.
---@function torch.File:writeLong(value) Writes a number, or a `torch.LongStorage`.
---@function torch.File:readFloat([count]) Reads a number, or a `torch.FloatStorage`.
---@function torch.File:writeFloat(value) Writes a number, or a `torch.FloatStorage`.
---@function torch.File:readDouble([count]) Reads a number, or a `torch.DoubleStorage`.
---@function torch.File:writeDouble(value) Writes a number, or a `torch.DoubleStorage`.
for _, each in pairs(handles.types) do
   if not each.isNarrow then defineNumbers(each) end
end

---Reads what `writeBool` wrote.
---@return boolean
function File:readBool() return self:readInt() == 1 end

---Writes a truth value as an int.
---@param value any
function File:writeBool(value) self:writeInt(value and 1 or 0) end

---Reads a line, without its end, or all that is left. It is an error if nothing is.
---@param what '*l'|'*a'
---@return string
function File:readString(what)
   local stream = streamOf(self, 'readString', 'readable')
   local kind = type(what) == 'string' and what:match('^%*([la])')
   if not kind then TH.raise("readString: expected '*l' or '*a', got %s", describe(what)) end
   local text = stream:readUntil(kind == 'l' and ('\n'):byte() or nil)
   if text == '' then stream:fail('read error: nothing is left of the file') end
   return kind == 'l' and text:sub(-1) == '\n' and text:sub(1, -2) or text
end

---Writes the bytes of a string, with no length and no spacing.
---@param text string
---@return integer count how many were written
function File:writeString(text)
   local stream = streamOf(self, 'writeString', 'writable')
   if type(text) ~= 'string' then
      TH.raise('writeString: expected a string, got %s', describe(text))
   end
   return stream:check(C.TH_writeBytes(stream.file, text, #text)) and #text or 0
end

---The number that marks this kind of value in a file, or nil if it cannot be written.
---@param value any
---@return integer?
function File.isWritableObject(_, value) return writing.tagOf(value) end

---Writes a value with all that it refers to. What the file has already stored is not stored again,
---even if it has changed: see `referenced`.
---@param value any
---@param name? string what to call the value in messages
---@param hook? fun(value: any): any gives what to write in place of each value
function File:writeObject(value, name, hook)
   writing.write(streamOf(self, 'writeObject', 'writable'), value, name, hook)
end

local READ_OPTIONS = { safe = true }

---Reads what `writeObject` wrote. A quiet file that ends too soon gives nil. Functions from a disk
---or a pipe are as for `torch.load`, and those from memory as for `torch.deserialize`.
---@param options? { safe?: boolean }
---@return any
function File:readObject(options)
   local stream = streamOf(self, 'readObject', 'readable')
   local safe = option.known(options, READ_OPTIONS, 'readObject').safe
   if not stream.quiet then return trust.during(stream, safe, readValue) end
   local failedEarlier = stream.failed
   stream.quiet, stream.failed = false, false
   local ok, result = pcall(trust.during, stream, safe, readValue)
   local ranOut = stream.failed
   stream.quiet, stream.failed = true, failedEarlier or ranOut
   if ok then return result end
   if not ranOut then error(result, 0) end
   return nil
end

---Sets how many bytes a long takes in binary mode.
---@param size 0|4|8 0 stands for 8
---@return torch.File self
local function longSize(self, size)
   local stream = streamOf(self, 'longSize', 'open')
   if size ~= 0 and size ~= 4 and size ~= 8 then
      TH.raise('longSize: expected 0, 4 or 8, got %s', describe(size))
   end
   stream.file.shortLongs = size == 4
   return self
end

---Such as `[status: open -- mode: rw]`.
local function status(file)
   local stream = streamOf(file, 'tostring')
   return ('[status: %s -- mode: %s%s]'):format(
      stream.closed and 'closed' or 'open',
      stream.readable and 'r' or ' ',
      stream.writable and 'w' or ' '
   )
end

---Makes a file and opens it by `open(stream)`. A quiet one that cannot be opened is nil.
---@return torch.File?
local function openNamed(className, name, mode, quiet, open)
   local class = classes.byName[className]
   local file, stream = Stream.newFile(class, Stream.checkName(name, className), mode or 'r')
   stream.quiet = not not quiet
   return stream:check(open(stream)) and file or nil
end

---`torch.DiskFile(path[, mode[, quiet]])` opens a file in the mode 'r' (the default), 'w' or 'rw'.
---The last keeps what the file held. With `quiet`, a file that cannot be opened is nil.
---@class torch.DiskFile: torch.File
local DiskFile = define('DiskFile', File, function(path, mode, quiet)
   local function open(stream)
      return C.TH_openDiskFile(stream.file, path, stream.readable, stream.writable)
   end
   return openNamed('torch.DiskFile', path, mode, quiet, open)
end)

DiskFile.longSize = longSize

---Whether this processor puts the least significant byte first.
---@return boolean
function DiskFile.isLittleEndianCPU() return ffi.abi('le') end

---Whether this processor puts the most significant byte first.
---@return boolean
function DiskFile.isBigEndianCPU() return ffi.abi('be') end

---@function torch.DiskFile:nativeEndianEncoding() Orders bytes as this processor does.
---@function torch.DiskFile:littleEndianEncoding() Puts the least significant byte first.
---@function torch.DiskFile:bigEndianEncoding() Puts the most significant byte first.
for order, swapped in pairs { native = false, little = ffi.abi('be'), big = ffi.abi('le') } do
   local name = order .. 'EndianEncoding'
   DiskFile[name] = function(self)
      streamOf(self, name, 'open').file.swapped = swapped
      return self
   end
end

---Hands each write to the system at once.
---@return torch.File self
function DiskFile:noBuffer()
   local stream = streamOf(self, 'noBuffer', 'open')
   stream:check(C.TH_unbufferFile(stream.file))
   return self
end

function DiskFile:__tostring__()
   return ('%s on <%s> %s'):format(
      classes.nameOf(self),
      streamOf(self, 'tostring').name,
      status(self)
   )
end

---`torch.PipeFile(command[, mode[, quiet]])` runs a shell command, and reads its output ('r', the
---default) or writes its input ('w'). Closing the file waits for the command, and fails if one that
---was written to has failed.
---@class torch.PipeFile: torch.DiskFile
define('PipeFile', DiskFile, function(command, mode, quiet)
   if mode == 'rw' then TH.raise("torch.PipeFile: the mode must be 'r' or 'w', not 'rw'") end
   local function open(stream) return C.TH_openPipeFile(stream.file, command, stream.writable) end
   return openNamed('torch.PipeFile', command, mode, quiet, open)
end)

---`torch.MemoryFile([storage, ][mode])` is a file in a CharStorage whose last element is 0, by
---default an empty one in the mode 'rw'.
---@class torch.MemoryFile: torch.File
local MemoryFile = define('MemoryFile', File, function(storage, mode)
   local name = 'torch.MemoryFile'
   if storage == nil or type(storage) == 'string' then
      storage, mode = torch.CharStorage { 0 }, storage or mode
   end
   local file, stream = Stream.newFile(classes.byName[name], name, mode or 'rw')
   stream:check(C.TH_openMemoryFile(stream.file, arguments.storage(storage, name), true))
   return file
end)

MemoryFile.longSize = longSize

---The storage that holds the file, followed by a 0. It is not a copy.
---@return torch.Storage
function MemoryFile:storage()
   local memory = streamOf(self, 'storage', 'open').file.memory
   C.TH_retainStorage(memory)
   return handles.adoptStorage(memory)
end

function MemoryFile:__tostring__() return 'torch.MemoryFile ' .. status(self) end
