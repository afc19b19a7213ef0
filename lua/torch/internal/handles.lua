---Tensors and storages as Lua values: their classes, and the userdata that hold them.
local TH = require 'torch.internal.TH'
local classes = require 'torch.internal.classes'
local ffi = require 'ffi'
local native = require 'torch.native'

local C, scope, CPU = TH.C, TH.scope, TH.C.TH_CPU

local handles = {}

---An element type on one kind of device, with its traits from TH's `dtypes.def`.
---@class torch.internal.Type
---@field dtype integer TH's number for it
---@field name string such as 'Float'
---@field ctype string the C type of an element
---@field code string its name in safetensors files
---@field isFloating boolean
---@field computed integer the dtype in which its arithmetic is done
---@field isNarrow boolean whether that is another type
---@field digits integer how many binary digits it has
---@field least number its least positive normal number
---@field largest number its largest finite number
---@field device fun(): integer where a new tensor of the type goes
---@field Tensor table the tensor class
---@field Storage table the storage class
---@field blanks (torch.Tensor|false)[] tensors made ahead
---@field blankCount integer

---The types of the CPU, indexed by dtype from 0.
---@type table<integer, torch.internal.Type>
handles.types = {}

---The same for CUDA devices, once `cutorch` has defined them.
---@type table<integer, torch.internal.Type>
handles.cudaTypes = {}

---The element types by the names of their tensor classes.
---@type table<string, torch.internal.Type>
handles.typeNamed = {}

---What the userdata of each native class hold: 'tensor', 'storage' or 'generator'.
---@type table<table, string>
handles.kinds = {}

---The call forms of each function that `torch.internal.forms` made, for the reference to show.
---@type table<function, table[]>
handles.forms = {}

---The LongStorages that `x.shape` has made. They compare by value, and their sizes are exact.
---@type table<torch.Storage, true>
handles.shapes = setmetatable({}, { __mode = 'k' })

local types, cudaTypes, kinds = handles.types, handles.cudaTypes, handles.kinds

---The methods that all tensors have, and all storages.
local shared = { Tensor = {}, Storage = {} }

---@type fun(each: torch.internal.Type)[]
local completers = {}

---Calls `complete` on each type, and on any that is defined later.
---@param complete fun(each: torch.internal.Type)
function handles.forEachType(complete)
   table.insert(completers, complete)
   for _, each in pairs(handles.typeNamed) do
      complete(each)
   end
end

local function defineClass(name, which, finaliser)
   local class = classes.define('torch.' .. name .. which)
   class.__gc, kinds[class] = finaliser(class), which:lower()
   for key, method in pairs(shared[which]) do
      class[key] = method
   end
   return class
end

---Defines the tensor and storage classes of a type.
---@param dtype integer
---@param name string
---@param device fun(): integer
---@return torch.internal.Type
function handles.defineType(dtype, name, device)
   local traits = C.TH_traitsOf(dtype)
   local each = {
      dtype = dtype,
      name = name,
      ctype = ffi.string(traits.element),
      code = ffi.string(traits.code),
      isFloating = traits.kind == C.TH_FLOATING,
      computed = traits.computed,
      isNarrow = traits.computed ~= dtype,
      digits = traits.digits,
      least = traits.least,
      largest = traits.largest,
      device = device,
      Tensor = defineClass(name, 'Tensor', native.tensorFinaliser),
      Storage = defineClass(name, 'Storage', native.storageFinaliser),
      blanks = {},
      blankCount = 0,
   }
   local family = device() == CPU and types or cudaTypes
   family[dtype], handles.typeNamed[each.Tensor.__typename] = each, each
   for _, complete in ipairs(completers) do
      complete(each)
   end
   return each
end

local function cpu() return CPU end

for dtype = 0, C.TH_DTYPE_COUNT - 1 do
   handles.defineType(dtype, ffi.string(C.TH_dtypeName(dtype)), cpu)
end

---The type of what has a `dtype` and a `device`, as a THTensor and a THStorage do.
---@param like any
---@return torch.internal.Type
local function typeOf(like)
   if like.device == CPU then return types[like.dtype] end
   return cudaTypes[like.dtype] or require('cutorch') and cudaTypes[like.dtype]
end

handles.typeOf = typeOf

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
         shared[which][name] = method
         for _, each in pairs(handles.typeNamed) do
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

local kindOf = handles.kindOf

local function refuse(kind, value)
   local got = require('torch.internal.arguments').describe(value)
   local hint = kind == 'tensor' and require('torch.internal.hints').forTensor(value) or ''
   TH.raise('expected a %s, got %s%s', kind, got, hint)
end

---The THTensor inside a tensor. A cast would take anything, so here is the last check.
---@param x torch.Tensor
---@return any
function handles.header(x)
   if kindOf(x) ~= 'tensor' then refuse('tensor', x) end
   return ffi.cast(HEADER, x)
end

---Whether a tensor's elements are floating-point numbers.
---@param x torch.Tensor
---@return boolean
function handles.isFloating(x) return types[handles.header(x).dtype].isFloating end

---Whether they are halves or bfloat16s.
---@param x torch.Tensor
---@return boolean
function handles.isNarrow(x) return types[handles.header(x).dtype].isNarrow end

---@param x torch.Tensor
---@return boolean
function handles.isOnDevice(x) return handles.header(x).device ~= C.TH_CPU end

---Refuses a tensor of which this rank has only a piece.
---@param x torch.Tensor
function handles.checkSavable(x)
   if not C.TH_isGlobal(handles.header(x)) then return end
   TH.raise(
      'a global tensor cannot be saved or copied whole; use x:fullTensor(), or '
         .. 'torch.distributed.checkpoint'
   )
end

---The sizes as TH has them: an empty tensor has the size 0, and a scalar has none.
---@param x torch.Tensor
---@return integer[]
function handles.sizesOf(x)
   local header, sizes = handles.header(x), {}
   for d = 1, header.dim do
      sizes[d] = tonumber(header.size[d - 1])
   end
   return sizes
end

local ADDRESS = ffi.typeof('uintptr_t')

---The address of x's first element, or 0 if it has no storage. A global tensor's is made up.
---@param x torch.Tensor
---@return number
function handles.addressOf(x)
   C.TH_data(handles.header(x)) -- In a capture, a constant has no elements until then.
   return tonumber(C.TH_addressOf(x)) --[[@as number]]
end

---A number that changes with each write to x's storage.
---@param x torch.Tensor
---@return integer|false
function handles.versionOf(x)
   local storage = handles.header(x).storage
   return storage ~= nil and C.TH_storageVersion(storage)
end

---Whether two tensors view one storage.
---@param x torch.Tensor
---@param other torch.Tensor
---@return boolean
function handles.sharesStorage(x, other)
   local storage = handles.header(x).storage
   return storage ~= nil and storage == handles.header(other).storage
end

---Makes x view what `source` views, and take on its type. A leaf stays one.
---@param x torch.Tensor
---@param source torch.Tensor
function handles.become(x, source)
   TH.call(C.TH_become, scope, x, source)
   debug.setmetatable(x, getmetatable(source))
end

---The THStorage that a storage holds.
---@param storage torch.Storage
---@return any
function handles.pointer(storage)
   if kindOf(storage) ~= 'storage' then refuse('storage', storage) end
   local pointer = ffi.cast(STORAGE_SLOT, storage)[0]
   if pointer == nil then TH.raise('the storage has been finalised') end
   return pointer
end

---Whether other Lua values may stand for the same object, as each `x:storage()` is another value.
---@param value any
---@return boolean
function handles.isAlias(value)
   local kind = kindOf(value)
   return kind == 'storage' or kind == 'cdata' and classes.nameOf(value) ~= nil
end

---The address of the object that a value stands for.
---@param object any
---@return number
function handles.identify(object)
   if kindOf(object) == 'storage' then object = handles.pointer(object) end
   if type(object) ~= 'cdata' then return tonumber(('%p'):format(object)) or 0 end
   return tonumber(ffi.cast(ADDRESS, ffi.cast('void *', object))) or 0
end

local BLANKS_AT_A_TIME = 32

---@param each torch.internal.Type
---@param device integer one that has this type
---@return torch.Tensor
local function blank(each, device)
   local blanks, count = each.blanks, each.blankCount
   -- A finaliser that ran while the list was being filled may have taken any but the last.
   if not blanks[count] then
      count = BLANKS_AT_A_TIME
      native.fillWithTensors(blanks, count, each.Tensor, each.dtype, device)
   end
   local x = blanks[count] --[[@as torch.Tensor]]
   blanks[count], each.blankCount = false, count - 1
   if device ~= CPU then handles.header(x).device = device end
   return x
end

---An old blank would keep its elements until the next collection.
function TH.afterAging()
   for _, each in pairs(handles.typeNamed) do
      each.blankCount = 0
   end
end

---A new tensor with no elements.
---@param dtype integer
---@param device? integer by default the CPU
---@return torch.Tensor
function handles.newTensor(dtype, device)
   return blank(((device or CPU) == CPU and types or cudaTypes)[dtype], device or CPU)
end

---A new tensor with no elements, of the type and on the device of x.
---@param x torch.Tensor
---@return torch.Tensor
function handles.newLike(x)
   local like = ffi.cast(HEADER, x) --[[@as any]]
   return blank(typeOf(like), like.device)
end

---The dtype and the device of what is to be written to `result`, or else to a default tensor.
---@param result? torch.Tensor
---@return integer dtype
---@return integer device
function handles.destination(result)
   if not result then return handles.default.dtype, handles.default.device() end
   local like = ffi.cast(HEADER, result) --[[@as any]]
   return like.dtype, like.storage ~= nil and like.device or typeOf(like).device()
end

---The nil of a failed op. `TH.call` raises before anyone sees it, so the types leave it out.
---@type any
local FAILED = nil

---Inside a `TH.call`: a Lua tensor for what an op returned, or nil if it failed.
---@param result any a THTensor *
---@return torch.Tensor
function handles.adopt(result)
   if result == nil then return FAILED end
   local x = blank(typeOf(result), result.device)
   C.TH_keep(scope, x, result)
   return x
end

---Inside a `TH.call`: a Lua storage that takes over one reference, or nil for NULL.
---@param pointer any a THStorage *
---@return torch.Storage
function handles.adoptStorage(pointer)
   if pointer == nil then return FAILED end
   local storage = native.newUserdata(typeOf(pointer).Storage, ffi.sizeof(STORAGE_SLOT))
   ffi.cast(STORAGE_SLOT, storage)[0] = pointer
   return storage
end

local function applyOp(op, ...) return handles.adopt(op(scope, ...)) end

---Calls a function of TH that takes a scope and returns a tensor. The arguments must be checked.
---@param op any
---@param ... any its arguments after the scope
---@return torch.Tensor
function handles.apply(op, ...) return TH.call(applyOp, op, ...) end

local function applyOpBeside(_, op, ...) return handles.adopt(op(scope, ...)) end

---The same for one that takes an array of tensors, whose list must outlast the call's collection.
---@param list torch.Tensor[]
---@param op any
---@param ... any
---@return torch.Tensor
function handles.applyToList(list, op, ...) return TH.call(applyOpBeside, list, op, ...) end

---x itself if it is on the device, and otherwise a contiguous copy there.
---@param x torch.Tensor
---@param device integer
---@return torch.Tensor
function handles.toDevice(x, device)
   return handles.header(x).device == device and x or handles.apply(C.TH_toDevice, x, device)
end

---The same for the device of `like`.
---@param x torch.Tensor
---@param like torch.Tensor
---@return torch.Tensor
function handles.beside(x, like) return handles.toDevice(x, handles.header(like).device) end

---x itself unless its type is narrow, and then a copy in the type in which that is computed.
---@param x torch.Tensor
---@return torch.Tensor
function handles.widened(x) return handles.isNarrow(x) and handles.apply(C.TH_widened, x) or x end

---A number that is to fill a tensor. Masks are filled with such as -1e9, which in half would be an
---infinity and make a softmax NaN, so a narrow type gives its nearest finite number.
---@param value number
---@param dtype integer
---@return number
function handles.keptFinite(value, dtype)
   local each, isFinite = types[dtype], math.abs(value) < math.huge
   if not (each.isNarrow and isFinite) then return value end
   return math.max(-each.largest, math.min(value, each.largest))
end

return handles
