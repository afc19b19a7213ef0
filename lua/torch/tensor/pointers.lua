---Tensors and storages for the FFI: pointers to their elements and structs, and holds on them.
---
---A pointer keeps nothing alive, and one to elements goes stale when the storage grows.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'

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

---A pointer may be written through, so a loader's worker first gets its own copy of a storage.
local function expose(storage)
   if C.TH_isLent(storage) then TH.check(C.TH_beginStorageWrite(storage)) end
   storage.exposed = true
end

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

---The `THTensor *` of TH/tensor.h.
---@return ffi.cdata*
function Tensor:cdata() return handles.header(arguments.tensor(self, 'cdata')) end

---The `THStorage *` of TH/storage.h.
---@return ffi.cdata*
function Storage:cdata() return arguments.storage(self, 'cdata') end

local function checkHandle(object, name)
   if torch.isTensor(object) or torch.isStorage(object) then return object end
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

-- The holds that `retain` took, by address. They are Lua references and not TH's own counts, so no
-- `free` can take away memory that something still uses.
local holds = {}

---Keeps a tensor or a storage from being collected, until the matching `free`.
---@param object torch.Tensor|torch.Storage
local function retain(object)
   local address = torch.pointer(checkHandle(object, 'retain'))
   holds[address] = { object, earlier = holds[address] }
end

---Undoes one `retain`. With none to undo, it leaves the object to the collector.
---@param object torch.Tensor|torch.Storage
local function free(object)
   local address = torch.pointer(checkHandle(object, 'free'))
   holds[address] = holds[address] and holds[address].earlier
end

Tensor.retain, Tensor.free = retain, free
Storage.retain, Storage.free = retain, free
