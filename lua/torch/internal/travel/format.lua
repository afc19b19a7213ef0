---What `pack` and `unpack` share. A message never leaves the process, so its form is free to vary.
---
---It holds a count and that many values, then assignments up to a NIL: each a table, a key and a
---value. A value is a tag and what the comment there says. From TABLE on, each value gets the next
---number as it is begun, by which later mentions refer to it.
local TH = require 'torch.internal.TH'
local handles = require 'torch.internal.handles'
local io = require 'torch.io.format'
local torch = require 'torch.internal.package'

local format = {}

format.tags = {
   NIL = 0,
   FALSE = 1,
   TRUE = 2,
   NUMBER = 3, -- a double
   STRING = 4, -- the length and the bytes
   SEEN = 5, -- the number of an earlier value
   TABLE = 6, -- the metatable, then keys and values up to a NIL
   OBJECT = 7, -- the class, what its `write` gave to writeObject, and what else it wrote
   FUNCTION = 8, -- the package, the bytecode, the environment and the upvalues
   TENSOR = 9, -- the class, the storage and the geometry
   STORAGE = 10, -- the position among the message's storages, the class, and whether it is lent
   MODULE = 11, -- the package to load first, and the name
   FIELD = 12, -- the package to load first, the owner and the key
   CLASS = 13, -- the package to load first, and the name
   NEW_CLASS = 14, -- the parent and the name; its fields are among the assignments
   SHARED = 15, -- the position of the storage that holds it, and the class
}

---Stands where `format.descend` looks for a file, to report values that are nested too deep.
format.stream = { referenced = true, refuse = function(_, ...) TH.raise(...) end }
format.descend = io.descend

---Inside a `TH.call`: a storage that shares the elements of another until it is written to.
---@param pointer any a THStorage *
---@return torch.Storage
function format.lend(pointer) return handles.adoptStorage(TH.C.TH_lendStorage(pointer)) end

---The methods by which a class writes and reads its objects, if it has both.
---@param class table
---@return function? write
---@return function? read
function format.hooksOf(class)
   local write, read = io.methodOf(class, 'write'), io.methodOf(class, 'read')
   if write and read then return write, read end
end

---A file for those methods, which has the given ones of its own and is otherwise a file in memory.
---@param methods table<string, function>
---@param bytes? torch.Storage what there is to read
---@return table file
---@return fun(): torch.Storage? written
function format.newFile(methods, bytes)
   local file
   local function forward(_, name)
      file = file or (bytes and torch.MemoryFile(bytes, 'r') or torch.MemoryFile()):binary()
      return file[name] and function(_, ...) return file[name](file, ...) end
   end
   return setmetatable(methods, { __index = forward }),
      function() return file and file:storage() end
end

return format
