---One value to and from a file, a string or a storage.
local Stream = require 'torch.io.stream'
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local classes = require 'torch.internal.classes'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'
local option = require 'torch.internal.options'
local trust = require 'torch.io.trust'

---@class torch
local torch = require 'torch.internal.package'

local C, describe = TH.C, arguments.describe

---How a value is encoded. 'b32' is binary with longs of 4 bytes, as 32-bit machines wrote, and
---'b64' is the same as 'binary'.
---@alias torch.FileMode 'binary'|'ascii'|'b32'|'b64'

---@class torch.SaveOptions
---@field mode? torch.FileMode 'binary' by default
---@field referenced? boolean true by default; see `File:referenced`

---@class torch.LoadOptions: torch.SaveOptions
---@field safe? boolean true refuses functions, and false trusts them

local MODES = { binary = true, ascii = true, b32 = true, b64 = true }
local KNOWN_OPTIONS = {
   r = { mode = true, referenced = true, safe = true },
   w = { mode = true, referenced = true },
}

---A file that has the caller's settings, and has yet to be opened.
---@param caller string
---@param path? string none for a file in memory
---@param access 'r'|'w'
---@return torch.File
---@return torch.internal.Stream
---@return boolean? safe
local function newFile(caller, path, access, options, referenced)
   if type(options) ~= 'table' then options = { mode = options or nil } end
   local mode = option.known(options, KNOWN_OPTIONS[access], caller).mode or 'binary'
   if not MODES[mode] then
      local expected = "%s: the mode must be 'binary', 'ascii', 'b32' or 'b64', not %s"
      TH.raise(expected, caller, describe(mode))
   end
   local class = classes.byName[path and 'torch.DiskFile' or 'torch.MemoryFile']
   local file, stream = Stream.newFile(class, path or caller, access)
   stream.file.binary, stream.file.shortLongs = mode ~= 'ascii', mode == 'b32'
   stream.referenced = referenced ~= false and options.referenced ~= false
   stream.file.strict = true
   return file, stream, options.safe
end

---Takes the results of a `pcall`: closes the file, and sees that an error names it.
---@param stream torch.internal.Stream
local function finish(stream, ok, result)
   if not ok then stream:blame(result) end
   stream:abandon()
   return result
end

---Opens a file over the bytes of a string, without copying them.
---@param stream torch.internal.Stream
---@param text string
local function openString(stream, text)
   local bytes = C.TH_newForeignStorage(C.TH_CHAR, ffi.cast('void *', text), #text)
   stream:check(bytes ~= nil and C.TH_openMemoryFile(stream.file, bytes, false))
   C.TH_releaseStorage(bytes)
   stream.source = text
end

---Reads the value of an open file. Its first byte tells the mode, whatever the caller said.
---@param stream torch.internal.Stream
local function readWhole(stream)
   local head = stream:head(64)
   -- An ONNX model starts with the code of a function too, but not as an int.
   stream.file.binary = head:find('^[%z\1-\8]') ~= nil and not head:find('^\8[\1-\31]')
   if head:find('^[0-8]\r\n') then
      local text = stream:readUntil():gsub('\r\n', '\n')
      C.TH_abandonFile(stream.file)
      stream.file.position = 0
      openString(stream, text)
   end
   if stream.file.binary or head:find('^[0-8]%f[%s%z]') then return stream.owner:readObject() end
   return (require('torch.io.foreign')(stream))
end

local function writeWhole(file, stream, value)
   file:writeObject(value)
   stream:check(C.TH_commitFile(stream.file))
end

---Writes a value to a file. If anything goes wrong, what the file held stays whole.
---```lua
---local path = os.tmpname()
---torch.save(path, { epoch = 3, weights = torch.ones(2) })
---print(torch.load(path).weights) --> {1, 1}
---os.remove(path)
---```
---@param path string
---@param value any
---@param options? torch.FileMode|torch.SaveOptions
---@param referenced? boolean
function torch.save(path, value, options, referenced)
   local file, stream = newFile('save', Stream.checkName(path, 'save'), 'w', options, referenced)
   stream:check(C.TH_openReplacement(stream.file, path))
   finish(stream, pcall(writeWhole, file, stream, value))
end

---Reads the value in a file. A function in it loads as a stand-in, which raises when called and is
---saved again unchanged, unless you trust the file with `{ safe = false }`. A file of
---PyTorch's or NumPy's is read as `torch.pytorch.load` or `torch.numpy.load` reads it.
---```lua
---local path = os.tmpname()
---torch.save(path, nn.Linear(4, 2))
---print(torch.load(path)) --> nn.Linear(4 -> 2)
---os.remove(path)
---```
---@param path string
---@param options? torch.FileMode|torch.LoadOptions
---@param referenced? boolean as when it was saved
---@return any
function torch.load(path, options, referenced)
   local _, stream, safe = newFile('load', Stream.checkName(path, 'load'), 'r', options, referenced)
   stream:check(C.TH_openDiskFile(stream.file, path, true, false))
   return finish(stream, pcall(trust.during, stream, safe, readWhole))
end

torch.saveobj, torch.loadobj = torch.save, torch.load

---@return torch.Storage
local function encode(caller, value, options)
   local file, stream = newFile(caller, nil, 'w', options)
   local bytes = torch.CharStorage()
   stream:check(C.TH_openMemoryFile(stream.file, handles.pointer(bytes), false))
   finish(stream, pcall(writeWhole, file, stream, value))
   return bytes
end

---The bytes that `torch.save` would write, as a CharStorage.
---@param value any
---@param options? torch.FileMode|torch.SaveOptions
---@return torch.Storage
function torch.serializeToStorage(value, options)
   return encode('serializeToStorage', value, options)
end

---The bytes that `torch.save` would write, as a string.
---@param value any
---@param options? torch.FileMode|torch.SaveOptions
---@return string
function torch.serialize(value, options)
   local bytes = encode('serialize', value, options)
   if #bytes > Stream.LONGEST_STRING then
      TH.raise('serialize: %.0f bytes do not fit a string; use serializeToStorage', #bytes)
   end
   local text = ffi.string(handles.pointer(bytes).data, #bytes)
   bytes:resize(0)
   return text
end

---The value that `torch.serializeToStorage` encoded.
---@param bytes torch.Storage|torch.Tensor
---@param options? torch.FileMode|torch.LoadOptions
---@return any
function torch.deserializeFromStorage(bytes, options)
   local name = 'deserializeFromStorage'
   if torch.isTensor(bytes) then
      bytes = (bytes --[[@as torch.Tensor]]):clone():storage() or torch.CharStorage()
   end
   local _, stream, safe = newFile(name, nil, 'r', options)
   stream:check(C.TH_openMemoryFile(stream.file, arguments.storage(bytes, name), false))
   return finish(stream, pcall(trust.during, stream, safe, readWhole))
end

---The value that `torch.serialize` encoded. Its functions can run, so give `{ safe = true }` for
---bytes that are not the program's own.
---@param text string
---@param options? torch.FileMode|torch.LoadOptions
---@return any
function torch.deserialize(text, options)
   if type(text) ~= 'string' then
      TH.raise('deserialize: expected a string, got %s', describe(text))
   end
   local _, stream, safe = newFile('deserialize', nil, 'r', options)
   openString(stream, text)
   return finish(stream, pcall(trust.during, stream, safe, readWhole))
end
