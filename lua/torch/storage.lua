---The storage classes.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local classes = require 'torch.internal.classes'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'
local torch = require 'torch.internal.package'

local C, raise, kindOf, integer = TH.C, TH.raise, handles.kindOf, arguments.integer

---A flat block of numbers, which tensors view. `torch.Storage` makes the default type. Given a path
---it maps that file, which writes reach if it is `shared`.
---```lua
---local storage = torch.Storage { 1, 2, 3, 4 }
---print(torch.Tensor(storage):view(2, 2)) --> {{1, 2}, {3, 4}}
---```
---@class torch.Storage
---@overload fun(size?: integer): torch.Storage
---@overload fun(values: number[]): torch.Storage
---@overload fun(path: string, shared?: boolean, size?: integer): torch.Storage
---@overload fun(other: torch.Storage, offset?: integer, size?: integer): torch.Storage
local Storage = handles.Storage

local function adoptFrom(constructor, ...) return handles.adoptStorage(constructor(...)) end

---A vector over the whole of a storage, through which a storage does its work.
---@param storage any
---@param name string
---@return torch.Tensor
local function vectorOf(storage, name)
   return handles.typeOf(arguments.storage(storage, name)).Tensor.__new(storage, 1)
end

---Maps a file, or with `inMemory` a POSIX shared memory object of that name.
---@return torch.Storage
local function map(each, path, shared, size, inMemory)
   local name = each.Storage.__typename
   if path:find('%z') or inMemory and not path:find('^/?[^/]+$') then
      raise('%s: %q is not a valid name', name, path)
   elseif shared ~= nil and type(shared) ~= 'boolean' then
      raise('%s: expected true or false for shared, got %s', name, arguments.describe(shared))
   end
   if inMemory then path = '/dev/shm/' .. path:match('[^/]+') end
   size = integer(size or 0, name)
   return TH.call(adoptFrom, C.TH_newMappedStorage, each.dtype, path, shared or false, size)
end

---Makes a storage from one of: a size; a list of numbers; a path, whether writes reach the file,
---and a size; another storage, an offset and a size; a size and an address.
---@param each torch.internal.Type
---@return torch.Storage
local function construct(each, source, second, third, fourth)
   local name, kind, dtype = each.Storage.__typename, kindOf(source), each.dtype
   if kind == 'nil' or kind == 'number' and second == nil then
      return TH.call(adoptFrom, C.TH_newStorage, dtype, each.device(), integer(source or 0, name))
   elseif kind == 'table' then
      local storage = construct(each, #source)
      for i = 1, #source do
         C.TH_storageSet(handles.pointer(storage), i - 1, arguments.number(source[i], name))
      end
      return storage
   elseif (kind == 'string' or kind == 'number') and each.device() ~= C.TH_CPU then
      raise('%s: a file or an address can give only a storage on the CPU', name)
   elseif kind == 'string' then
      return map(each, source, second, third, fourth)
   elseif kind == 'storage' and getmetatable(source) == each.Storage then
      local offset = integer(second or 1, name) - 1
      local size = integer(third or #source - offset, name)
      return TH.call(adoptFrom, C.TH_newStorageView, handles.pointer(source), offset, size)
   elseif kind == 'number' then
      -- No memory lies in the first page: this is someone who took a storage for a matrix.
      if type(second) ~= 'cdata' and integer(second, name) < 4096 then
         raise('%s: %s is not an address, and a storage has only one size', name, second)
      end
      local address =
         ffi.cast('void *', type(second) == 'cdata' and second or ffi.cast('intptr_t', second))
      return TH.call(adoptFrom, C.TH_newForeignStorage, dtype, address, integer(source, name))
   end
   return raise('%s: cannot be made from %s', name, arguments.describe(source)) --[[@as any]]
end

---The place of element `index` in the storage's data. Only a shape counts from its end.
local function offsetOf(self, storage, index)
   local offset = integer(index, 'storage index') - 1
   if offset < -1 and handles.shapes[self] then offset = offset + 1 + tonumber(storage.size) end
   if offset < 0 or offset >= storage.size then
      raise('index %s is out of range for a storage of %d elements', index, tonumber(storage.size))
   end
   return offset
end

---The hook behind `storage[index]`.
---@param index any
---@return number|false value
---@return boolean? found
function Storage:__index__(index)
   if type(index) ~= 'number' then return false end
   local storage = arguments.storage(self, 'storage index')
   return C.TH_storageGet(storage, offsetOf(self, storage, index)), true
end

---The hook behind `storage[index] = value`.
---@param index any
---@param value number
---@return boolean done
function Storage:__newindex__(index, value)
   if type(index) ~= 'number' then return false end
   local storage = arguments.storage(self, 'storage index')
   local offset = offsetOf(self, storage, index)
   C.TH_storageSet(storage, offset, arguments.number(value, 'storage element'))
   TH.check(C.TH_status() == C.TH_OK)
   return true
end

---@function torch.ByteStorage(...) A `torch.Storage` of 8-bit integers without a sign.
---@function torch.CharStorage(...) A `torch.Storage` of 8-bit integers.
---@function torch.ShortStorage(...) A `torch.Storage` of 16-bit integers.
---@function torch.IntStorage(...) A `torch.Storage` of 32-bit integers.
---@function torch.LongStorage(...) A `torch.Storage` of 64-bit integers.
---@function torch.FloatStorage(...) A `torch.Storage` of 32-bit floating-point numbers.
---@function torch.DoubleStorage(...) A `torch.Storage` of 64-bit floating-point numbers.
---@function torch.HalfStorage(...) A `torch.Storage` of IEEE's 16-bit floating-point numbers.
---@function torch.BFloat16Storage(...) A `torch.Storage` of 16-bit numbers with a float's range.
handles.forEachType(function(each)
   local function new(...) return construct(each, ...) end
   local class = classes.define(each.Storage.__typename, nil, new, new)
   classes.connectUserdataHooks(class)
   torch[each.name .. 'Storage'] = class.__constructor
end)

---The number of elements.
---@return integer
function Storage:size()
   return tonumber(arguments.storage(self, 'size').size) --[[@as integer]]
end

Storage.__len__ = Storage.size

---Two values are equal if they hold the same storage, as each `x:storage()` makes another value.
---A tensor's `shape` is equal to any LongStorage of the same sizes.
---@param other any
---@return boolean
function Storage:__eq__(other)
   if not (handles.shapes[self] or handles.shapes[other]) then return torch.isequal(self, other) end
   if getmetatable(self) ~= getmetatable(other) or #self ~= #other then return false end
   for d = 1, #self do
      if self[d] ~= other[d] then return false end
   end
   return true
end

---Changes the number of elements, keeping the leading ones.
---@param size integer
---@return torch.Storage self
function Storage:resize(size)
   TH.call(C.TH_resizeStorage, arguments.storage(self, 'resize'), integer(size, 'resize'))
   return self
end

---Sets every element to a number.
---@param value number
---@return torch.Storage self
function Storage:fill(value)
   vectorOf(self, 'fill'):fill(value)
   return self
end

---Copies and converts the elements of a storage of the same size.
---@param source torch.Storage
---@return torch.Storage self
function Storage:copy(source)
   local target, values = vectorOf(self, 'copy'), vectorOf(source, 'copy')
   if #source ~= #self then raise('copy: the storages have %d and %d elements', #self, #source) end
   target:copy(values)
   return self
end

---The elements as a list.
---@return number[]
function Storage:totable()
   local list = {}
   for i = 1, Storage.size(self) do
      list[i] = self[i]
   end
   return list
end

---The bytes of a ByteStorage or a CharStorage as a string; or, given `text`, makes them its bytes.
---@param self torch.Storage
---@param text? string
---@return string|torch.Storage result the string, or else self
local function bytes(self, text)
   local storage = arguments.storage(self, 'string')
   if storage.device ~= C.TH_CPU then raise('string: the storage is not on the CPU') end
   if text == nil then return storage.size > 0 and ffi.string(storage.data, storage.size) or '' end
   if type(text) ~= 'string' and type(text) ~= 'number' then
      raise('string: expected a string, got %s', arguments.describe(text))
   end
   text = tostring(text)
   TH.call(C.TH_writable, TH.scope, vectorOf(Storage.resize(self, #text), 'string'))
   ffi.copy(storage.data, text, #text)
   return self
end

torch.ByteStorage.string, torch.CharStorage.string = bytes, bytes
