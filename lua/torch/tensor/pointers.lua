---Tensors and storages for the FFI: pointers to their elements and structs, and holds on them.
---
---A pointer keeps nothing alive, and one to elements goes stale when the storage grows.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'
local native = require 'torch.native'
local torch7 = require 'torch.internal.torch7'

---@class torch
local torch = require 'torch.internal.package'

local C = TH.C

---@class torch.Tensor
local Tensor = handles.Tensor

---@class torch.Storage
local Storage = handles.Storage

local POINTER_TO = {}
for dtype, each in pairs(handles.types) do
   POINTER_TO[dtype] = ffi.typeof(each.ctype .. ' *')
end

local function expose(storage) TH.check(torch7.C.TH7_showStorage(storage)) end

---A typed pointer to the first element, or nil if the tensor has no storage. Mind the strides.
---@return ffi.cdata*?
function Tensor:data()
   local x = handles.header(arguments.tensor(self, 'data'))
   TH.call(C.TH_readable, self)
   if x.storage == nil then return nil end
   expose(x.storage)
   return ffi.cast(POINTER_TO[x.dtype], C.TH_data(self))
end

---A typed pointer to the first element.
---@return ffi.cdata*
function Storage:data()
   local storage = arguments.storage(self, 'data')
   expose(storage)
   return ffi.cast(POINTER_TO[storage.dtype], storage.data)
end

---A pointer to Torch7's struct for the tensor, such as a `THFloatTensor *`, for a rock's C code.
---@return ffi.cdata*
function Tensor:cdata()
   local handle = torch7.handleOf(arguments.tensor(self, 'cdata'))
   -- In a graph's capture there are no elements to show, but the layers of `nn.THNN` need none.
   if not TH.isCapturing() then TH.check(torch7.C.TH7_show(handle)) end
   return ffi.cast(torch7.pointers[handles.header(self).dtype].Tensor, handle)
end

---The same for a storage, such as a `THFloatStorage *`.
---@return ffi.cdata*
function Storage:cdata()
   local storage = arguments.storage(self, 'cdata')
   expose(storage)
   return ffi.cast(torch7.pointers[storage.dtype].Storage, storage)
end

local function checkHandle(object, name)
   local kind = handles.kindOf(object)
   if kind == 'tensor' or kind == 'storage' then return object end
   TH.raise('%s: expected a tensor or a storage, got %s', name, arguments.describe(object))
end

local function pointerFrom(method, object, asNumber)
   if not object then return nil end
   local pointer = checkHandle(object, method)[method](object)
   return asNumber and ffi.cast('intptr_t', pointer) or pointer
end

---The same as `object:data()`.
---@param object? torch.Tensor|torch.Storage
---@param asNumber? boolean whether to give the address as an `intptr_t`
---@return ffi.cdata*?
function torch.data(object, asNumber) return pointerFrom('data', object, asNumber) end

---The same as `object:cdata()`.
---@param object? torch.Tensor|torch.Storage
---@param asNumber? boolean whether to give the address as an `intptr_t`
---@return ffi.cdata*?
function torch.cdata(object, asNumber) return pointerFrom('cdata', object, asNumber) end

---How many references `retain` has taken, by address, so that `free` can drop no other.
local taken = {}

---@param address number
---@return boolean had whether there was one to forget
local function forget(address)
   local count = taken[address]
   taken[address] = count and count > 1 and count - 1 or nil
   return count ~= nil
end

---Takes a reference, which keeps the elements until the matching `free` or `torch.pushudata`.
---@param object torch.Tensor|torch.Storage
local function retain(object)
   local address = torch.pointer(checkHandle(object, 'retain'))
   local take = torch.isTensor(object) and torch7.C.TH7_retain or C.TH_retainStorage
   take(ffi.cast('void *', address))
   taken[address] = (taken[address] or 0) + 1
end

---Undoes one `retain`. With none to undo, it leaves the object to the collector.
---@param object torch.Tensor|torch.Storage
local function free(object)
   local address = torch.pointer(checkHandle(object, 'free'))
   local drop = torch.isTensor(object) and torch7.C.TH7_release or C.TH_releaseStorage
   if forget(address) then drop(ffi.cast('void *', address)) end
end

---The object at an address, which takes over one reference to it. Nothing can check the address.
---@param pointer number|ffi.cdata* as from `torch.pointer` or `cdata`
---@param class string such as 'torch.FloatTensor'
---@return any
function torch.pushudata(pointer, class)
   if type(pointer) ~= 'number' and type(pointer) ~= 'cdata' or not torch.getmetatable(class) then
      TH.raise('pushudata: expected an address and the name of a class')
   end
   local address = type(pointer) == 'cdata' and torch.pointer(pointer) or pointer
   forget(address --[[@as number]])
   return native.pushObject(address, class)
end

Tensor.retain, Tensor.free = retain, free
Storage.retain, Storage.free = retain, free
