---The FFI's side of Torch7's C interface: its types, and its functions in `ffi.C`.
local TH = require 'torch.internal.TH'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'
local native = require 'torch.native'

-- See torch7/handle.h.
ffi.cdef [[
   typedef struct THHalf { unsigned short x; } THHalf;
   typedef struct THAllocator {
      void *(*malloc)(void *, ptrdiff_t);
      void *(*realloc)(void *, void *, ptrdiff_t);
      void (*free)(void *, void *);
   } THAllocator;

   typedef struct TH7Userdata { THTensor header; void *handle; } TH7Userdata;
   THTensor *TH7_header(void *handle);
   void *TH7_retain(void *handle);
   void TH7_release(void *handle);
   bool TH7_show(void *handle);
   bool TH7_showStorage(THStorage *storage);
   void TH7_replaceStorage(void *handle, void *storage);
   int TH7_dimensions(const THTensor *x);
]]

local torch7 = {}

---@type table<string, any>
local C = ffi.load(TH.folder .. '/libtorch7.so', true) --[[@as any]]
torch7.C = C

debug.getregistry()['torch7.kinds'] = handles.kinds

---The pointer types of each element type, by dtype.
---@type table<integer, { Tensor: ffi.ctype*, Storage: ffi.ctype* }>
torch7.pointers = {}

---The fields of a tensor that go on changing as Lua uses it.
local FIELDS = {
   nDimension = function(x) return C.TH7_dimensions(x) end,
   storageOffset = function(x) return x.offset end,
   storage = function(x) return ffi.cast(torch7.pointers[x.dtype].Storage, x.storage) end,
}

local live = {}

function live.__index(handle, key)
   local field = FIELDS[key] or TH.raise("a tensor's cdata() has no field %s", tostring(key))
   return field(C.TH7_header(handle))
end

---Programs hand a storage to another thread by taking it out of one tensor and into another.
function live.__newindex(handle, key, value)
   if key ~= 'storage' then TH.raise("cannot set the field %s of a tensor's cdata()", key) end
   C.TH7_replaceStorage(handle, value)
end

local TYPES = [[
   typedef struct TH%sStorage { %s *data; ptrdiff_t size; } TH%sStorage;
   typedef struct TH%sTensor { long *size, *stride; } TH%sTensor;
]]

local ELEMENTS = { Char = 'char', Long = 'long', Half = 'THHalf' }

for dtype, each in pairs(handles.types) do
   local name = each.name
   ffi.cdef(TYPES:format(name, ELEMENTS[name] or each.ctype, name, name, name))
   ffi.metatype('TH' .. name .. 'Tensor', live)
   torch7.pointers[dtype] = {
      Tensor = ffi.typeof('TH' .. name .. 'Tensor *'),
      Storage = ffi.typeof('TH' .. name .. 'Storage *'),
   }
end

local USERDATA = ffi.typeof('TH7Userdata *')

---What stands for a tensor in C: a fixed address, with a count of references.
---@param x torch.Tensor
---@return ffi.cdata*
function torch7.handleOf(x)
   local userdata = ffi.cast(USERDATA, handles.header(x)) --[[@as any]]
   if userdata.handle == nil then native.giveHandle(x) end
   return userdata.handle
end

---The THTensor behind what `x:cdata()` gave, or nil if the value is something else.
---@param value any
---@return any
function torch7.headerAt(value)
   for _, pointers in pairs(torch7.pointers) do
      if ffi.istype(pointers.Tensor, value) and value ~= nil then return C.TH7_header(value) end
   end
end

return torch7
