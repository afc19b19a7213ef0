---The storage classes.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local classes = require 'torch.internal.classes'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'
local torch = require 'torch.internal.package'

local C, raise, kindOf, integer = TH.C, TH.raise, handles.kindOf, arguments.integer

---@class torch.Storage
local Storage = handles.Storage

local function adoptFrom(constructor, ...) return handles.adoptStorage(constructor(...)) end

---A vector over the whole of a storage, through which a storage does its work.
---@param storage any
---@param name string
---@return torch.Tensor
local function vectorOf(storage, name)
   return handles.types[arguments.storage(storage, name).dtype].Tensor.__new(storage, 1)
end

---@param each torch.internal.Type
---@return torch.Storage
local function construct(each, source, second, third)
   local name, kind, dtype = each.Storage.__typename, kindOf(source), each.dtype
   if kind == 'nil' or kind == 'number' and second == nil then
      return TH.call(adoptFrom, C.TH_newStorage, dtype, C.TH_CPU, integer(source or 0, name))
   elseif kind == 'table' then
      local storage = construct(each, #source)
      for i = 1, #source do
         storage[i] = source[i]
      end
      return storage
   elseif kind == 'string' then
      return TH.call(
         adoptFrom,
         C.TH_newMappedStorage,
         dtype,
         source,
         not not second,
         integer(third or 0, name)
      )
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
   return raise('%s: cannot be made from %s', name, arguments.describe(source)) --[[@as torch.Storage]]
end

---The place of element `index` in the storage's data.
local function offsetOf(storage, index)
   local offset = integer(index, 'storage index') - 1
   if offset < 0 or offset >= storage.size then
      raise('index %s is out of range for a storage of %d elements', index, tonumber(storage.size))
   end
   return offset
end

for _, each in pairs(handles.types) do
   local class = each.Storage
   local function new(...) return construct(each, ...) end
   torch[each.name .. 'Storage'] = classes.define(class.__typename, nil, new, new).__constructor

   function class.__index(self, key)
      if type(key) ~= 'number' then return class[key] end
      local storage = arguments.storage(self, 'storage index')
      return C.TH_storageGet(storage, offsetOf(storage, key))
   end

   function class.__newindex(self, key, value)
      local storage = arguments.storage(self, 'storage index')
      C.TH_storageSet(storage, offsetOf(storage, key), arguments.number(value, 'storage element'))
   end
end

---The number of elements.
---@return integer
function Storage:size()
   return tonumber(arguments.storage(self, 'size').size) --[[@as integer]]
end

Storage.__len__ = Storage.size

---Two values are equal if they hold the same storage, as each call of `x:storage()` makes a new one.
Storage.__eq__ = torch.isequal

---Changes the number of elements, keeping the leading ones.
---@param size integer
---@return torch.Storage self
function Storage:resize(size)
   TH.call(C.TH_resizeStorage, arguments.storage(self, 'resize'), integer(size, 'resize'))
   return self
end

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
