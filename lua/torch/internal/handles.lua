---Tensors and storages as Lua values: their classes, and the userdata that hold them.
local TH = require 'torch.internal.TH'
local classes = require 'torch.internal.classes'
local ffi = require 'ffi'
local native = require 'torch.native'

local C, scope = TH.C, TH.scope

local handles = {}

---@class torch.internal.Type
---@field dtype integer TH's number for it
---@field name string such as 'Float'
---@field ctype string the C type of an element
---@field Tensor table the tensor class
---@field Storage table the storage class
---@field blanks (torch.Tensor|false)[] tensors made ahead
---@field blankCount integer

---The element types, indexed by dtype from 0.
---@type table<integer, torch.internal.Type>
handles.types = {}

---The element types by the names of their tensor classes.
---@type table<string, torch.internal.Type>
handles.typeNamed = {}

---What the userdata of each native class hold: 'tensor', 'storage' or 'generator'.
---@type table<table, string>
handles.kinds = {}

---The call forms of each function that `torch.internal.forms` made, for the reference to show.
---@type table<function, table[]>
handles.forms = {}

local types, kinds = handles.types, handles.kinds

local CTYPES =
   { [0] = 'uint8_t', 'int8_t', 'int16_t', 'int32_t', 'int64_t', 'float', 'double', 'uint16_t' }

for dtype = 0, C.TH_DTYPE_COUNT - 1 do
   local name = ffi.string(C.TH_dtypeName(dtype))
   local Tensor = classes.define('torch.' .. name .. 'Tensor')
   local Storage = classes.define('torch.' .. name .. 'Storage')
   Tensor.__gc, Storage.__gc = native.tensorFinaliser(Tensor), native.storageFinaliser(Storage)
   kinds[Tensor], kinds[Storage] = 'tensor', 'storage'
   types[dtype] = {
      dtype = dtype,
      name = name,
      ctype = CTYPES[dtype],
      Tensor = Tensor,
      Storage = Storage,
      blanks = {},
      blankCount = 0,
   }
   handles.typeNamed[Tensor.__typename] = types[dtype]
end

---The type of `torch.Tensor`.
handles.default = types[C.TH_DOUBLE]

---Like `type`, but 'tensor', 'storage' or 'generator' for those. The FFI passes any userdata, and
---nil, wherever C takes a pointer, so every argument that reaches C must be checked with this.
---@param value any
---@return string
function handles.kindOf(value)
   local kind = type(value)
   return kind == 'userdata' and kinds[getmetatable(value)] or kind
end

---A table whose fields are added to the class `which` of every type as they are set.
---@param which 'Tensor'|'Storage'
---@return table
local function everyClass(which)
   return setmetatable({}, {
      __index = types[C.TH_DOUBLE][which],
      __newindex = function(_, name, method)
         for _, each in pairs(types) do
            each[which][name] = method
         end
      end,
   })
end

---A strided view of a storage. There is a class for each element type, such as `torch.FloatTensor`.
---@class torch.Tensor
---@field [any] any
---@operator add(torch.Tensor|number): torch.Tensor
---@operator sub(torch.Tensor|number): torch.Tensor
---@operator mul(torch.Tensor|number): torch.Tensor
---@operator div(torch.Tensor|number): torch.Tensor
---@operator unm: torch.Tensor
handles.Tensor = everyClass('Tensor')

---A flat array. There is a class for each element type, such as `torch.LongStorage`.
---@class torch.Storage
---@field [any] any
handles.Storage = everyClass('Storage')

local HEADER, STORAGE_SLOT = ffi.typeof('THTensor *'), ffi.typeof('THStorage **')

---The THTensor inside a tensor.
---@param x torch.Tensor
---@return any
function handles.header(x) return ffi.cast(HEADER, x) end

---The THStorage that a storage holds.
---@param storage torch.Storage
---@return any
function handles.pointer(storage)
   local pointer = ffi.cast(STORAGE_SLOT, storage)[0]
   if pointer == nil then TH.raise('the storage has been finalised') end
   return pointer
end

local BLANKS_AT_A_TIME = 32

---A new tensor with no elements.
---@param dtype integer
---@return torch.Tensor
function handles.newTensor(dtype)
   local each = types[dtype]
   local blanks, count = each.blanks, each.blankCount
   -- A finaliser that ran while the list was being filled may have taken any but the last.
   if not blanks[count] then
      count = BLANKS_AT_A_TIME
      native.fillWithTensors(blanks, count, each.Tensor, dtype, C.TH_CPU)
   end
   local x = blanks[count] --[[@as torch.Tensor]]
   blanks[count], each.blankCount = false, count - 1
   return x
end

---The nil of a failed op. `TH.call` raises before anyone sees it, so the types leave it out.
---@type any
local FAILED = nil

---Inside a `TH.call`: a Lua tensor for what an op returned, or nil if it failed.
---@param result any a THTensor *
---@return torch.Tensor
function handles.adopt(result)
   if result == nil then return FAILED end
   local x = handles.newTensor(result.dtype)
   C.TH_keep(scope, x, result)
   return x
end

---Inside a `TH.call`: a Lua storage that takes over one reference, or nil for NULL.
---@param pointer any a THStorage *
---@return torch.Storage
function handles.adoptStorage(pointer)
   if pointer == nil then return FAILED end
   local storage = native.newUserdata(types[pointer.dtype].Storage, ffi.sizeof(STORAGE_SLOT))
   ffi.cast(STORAGE_SLOT, storage)[0] = pointer
   return storage
end

local function applyOp(op, ...) return handles.adopt(op(scope, ...)) end

---Calls a function of TH that takes a scope and returns a tensor. The arguments must be checked.
---@param op any
---@param ... any its arguments after the scope
---@return torch.Tensor
function handles.apply(op, ...) return TH.call(applyOp, op, ...) end

return handles
