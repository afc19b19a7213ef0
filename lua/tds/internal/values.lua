---Lua's values into and out of the containers of tds.h, and the classes of those.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local classes = require 'torch.internal.classes'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'
local native = require 'torch.native'
local torch = require 'torch'
local torch7 = require 'torch.internal.torch7'

---@type table<string, any>
local C = ffi.load(TH.folder .. '/libtds.so') --[[@as any]]
ffi.cdef 'const char *TDS_declarations(void);'
ffi.cdef(ffi.string(C.TDS_declarations()))

local values = { C = C }

---The kind of each class of container, and the FFI type of each kind.
local kinds, ctypes = {}, {}

---A function that gives back a container of this kind, and refuses what else C would take.
---@param kind integer
---@return fun(container: any): any
function values.checker(kind)
   return function(container)
      if ffi.istype(ctypes[kind], container) and container ~= nil then return container end
      local name = ({ [C.TDS_HASH] = 'Hash', [C.TDS_VEC] = 'Vec' })[kind] or 'AtomicCounter'
      TH.raise('expected a tds.%s, got %s', name, arguments.describe(container))
   end
end

---A container that takes over one reference.
local function wrap(kind, object) return ffi.gc(ffi.cast(ctypes[kind], object), C.TDS_release) end

---@param done any
function values.check(done)
   if not done then TH.raise('tds: not enough memory') end
end

---A value as C takes it.
---@param value any
---@return integer kind
---@return number number
---@return any address
function values.given(value)
   local kind = handles.kindOf(value)
   if kind == 'number' then return C.TDS_NUMBER, value, nil end
   if kind == 'string' then return C.TDS_STRING, #value, value end
   if kind == 'boolean' then return C.TDS_BOOLEAN, value and 1 or 0, nil end
   if kind == 'nil' then return C.TDS_NIL, 0, nil end
   if kind == 'tensor' then
      TH.call(TH.C.TH_readable, value)
      torch7.handleOf(value)
      return C.TDS_TENSOR, 0, value
   end
   local own = kind == 'cdata' and kinds[classes.classOf(value) or false]
   if not own then
      local hint = kind == 'table' and '; make it a tds.Hash or a tds.Vec' or ''
      TH.raise('tds cannot hold %s%s', arguments.describe(value), hint)
   end
   return own, --[[@as integer]]
      0,
      value
end

---The Lua value for what C has given, whose reference it uses up.
---@param stored any a TDSValue
---@return any
function values.taken(stored)
   local kind = stored.kind
   if kind == C.TDS_NUMBER then return stored.number end
   if kind == C.TDS_NIL then return nil end
   if kind == C.TDS_BOOLEAN then return stored.number ~= 0 end
   if kind == C.TDS_TENSOR then
      return native.pushObject(handles.identify(stored.tensor), 'torch.ByteTensor') -- of any type
   end
   if kind ~= C.TDS_STRING then return wrap(kind, stored.object) end
   local text = ffi.string(stored.string.bytes, stored.string.length)
   C.TDS_drop(stored)
   return text
end

---The number of entries that a file announces.
---@param file torch.File
---@return integer
function values.readCount(file)
   local count = file:readLong() --[[@as integer]]
   if count < 0 then TH.raise('a container of tds cannot have %d entries', count) end
   return count
end

local function nothing() end

local function ticket(container) return handles.adoptStorage(C.TDS_share(container)) end

---Makes a class of containers.
---@param name string such as 'Hash'
---@param kind integer
---@param class table its metamethods, `__write` and `__read`
---@return fun(): any new
function values.define(name, kind, class)
   class.__typename, class.__version = 'tds.' .. name, 0

   function class.__factory()
      TH.call(nothing) -- which collects garbage, if enough has piled up in C
      local object = C.TDS_new()
      values.check(object ~= nil)
      return wrap(kind, object)
   end

   function class.__share(container) return TH.call(ticket, values.checker(kind)(container)) end
   function class.__join(object) return wrap(kind, C.TDS_retain(object)) end

   -- A reference to a struct without fields leaves every key to the metamethods.
   local struct = 'struct TDS' .. name
   ffi.cdef(struct .. ' {};')
   ffi.metatype(struct, class)
   ctypes[kind], kinds[class] = ffi.typeof(struct .. ' &'), kind
   torch.metatype(class.__typename, class, ctypes[kind])
   return class.__factory
end

return values
