---Makes again the values that `pack` put in a message.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local classes = require 'torch.internal.classes'
local ffi = require 'ffi'
local format = require 'torch.internal.travel.format'
local generators = require 'torch.internal.generators'
local handles = require 'torch.internal.handles'
local torch = require 'torch.internal.package'

local C, tags = TH.C, format.tags
local DOUBLES, Strides = ffi.typeof('double *'), ffi.typeof('int64_t[TH_MAX_DIMS]')

---@class torch.internal.Unpacker
---@field message any a THMessage *
---@field stream table
---@field at integer how many bytes have been read
---@field count integer the latest number given to a value
---@field values any[] by those numbers
---@field finishes table[] the calls that have to wait until the classes have their methods

---@param unpacker torch.internal.Unpacker
local function advance(unpacker, bytes)
   unpacker.at = unpacker.at + bytes
   return unpacker.message.text + (unpacker.at - bytes)
end

local function getNumber(unpacker) return ffi.cast(DOUBLES, advance(unpacker, 8))[0] end

local function getString(unpacker)
   local length = getNumber(unpacker)
   return ffi.string(advance(unpacker, length), length)
end

local function loadPackage(unpacker)
   local name = getString(unpacker)
   if name ~= '' then require(name) end
end

local get

local function dress(entries, metatable)
   if classes.names[metatable] then return classes.instantiate(entries, metatable) end
   setmetatable(entries, metatable)
end

---What follows each tag. Those that can be part of a cycle note their value before its parts.
---@type table<integer, fun(unpacker: torch.internal.Unpacker, depth: integer, n: integer): any>
local COMPOUND = {}

COMPOUND[tags.TABLE] = function(unpacker, depth, number)
   local entries = {}
   unpacker.values[number] = entries
   local metatable, key = get(unpacker, depth), get(unpacker, depth)
   while key ~= nil do
      entries[key] = get(unpacker, depth)
      key = get(unpacker, depth)
   end
   if metatable then table.insert(unpacker.finishes, { dress, entries, metatable }) end
   return entries
end

local function readObject(object, class, parts)
   local taken, _, read = 0, format.hooksOf(class)
   local function nextPart()
      taken = taken + 1
      return parts[taken]
   end
   if type(object) == 'table' then classes.instantiate(object, class) end
   assert(read)(object, format.newFile({ readObject = nextPart }, parts.bytes), class.__version)
end

COMPOUND[tags.OBJECT] = function(unpacker, depth, number)
   local class, parts, count = get(unpacker, depth), {}, 0
   local object = class.__factory()
   unpacker.values[number] = object
   if handles.kindOf(object) == 'generator' then generators.arrived[object] = true end
   while get(unpacker, depth) do
      count = count + 1
      parts[count] = get(unpacker, depth)
   end
   parts.bytes = get(unpacker, depth)
   table.insert(unpacker.finishes, { readObject, object, class, parts })
   return object
end

COMPOUND[tags.FUNCTION] = function(unpacker, depth, number)
   loadPackage(unpacker)
   local closure = assert(loadstring(getString(unpacker)))
   unpacker.values[number] = closure
   setfenv(closure, get(unpacker, depth) or _G)
   for slot = 1, debug.getinfo(closure, 'u').nups do
      local sharer = unpacker.values[getNumber(unpacker)]
      if sharer then
         debug.upvaluejoin(closure, slot, sharer, getNumber(unpacker))
      else
         debug.setupvalue(closure, slot, (get(unpacker, depth)))
      end
   end
   return closure
end

local function view(x, storage, offset, sizes, strides)
   local shape = arguments.newShape(#sizes, 'a message')
   for d, size in ipairs(sizes) do
      shape.size[d - 1] = size
   end
   C.TH_setStorage(TH.scope, x, storage and handles.pointer(storage), offset, shape, strides)
end

COMPOUND[tags.TENSOR] = function(unpacker, depth)
   local x, storage = get(unpacker, depth).__factory(), get(unpacker, depth)
   local offset, sizes, strides = getNumber(unpacker), {}, Strides()
   for d = 1, getNumber(unpacker) do
      sizes[d], strides[d - 1] = getNumber(unpacker), getNumber(unpacker)
   end
   TH.call(view, x, storage, offset, sizes, strides)
   return x
end

COMPOUND[tags.STORAGE] = function(unpacker, depth)
   local pointer = unpacker.message.storages[getNumber(unpacker)]
   get(unpacker, depth) -- loads the package of its class
   if get(unpacker, depth) then return TH.call(format.lend, pointer) end
   C.TH_retainStorage(pointer)
   return handles.adoptStorage(pointer)
end

COMPOUND[tags.SHARED] = function(unpacker, depth)
   local holder = unpacker.message.storages[getNumber(unpacker)]
   return get(unpacker, depth).__join(holder.data)
end

COMPOUND[tags.MODULE] = function(unpacker)
   loadPackage(unpacker)
   return require(getString(unpacker))
end

COMPOUND[tags.FIELD] = function(unpacker, depth)
   loadPackage(unpacker)
   local owner, key = get(unpacker, depth), getString(unpacker)
   return owner[key] or TH.raise('the libraries of this thread have no %s', key)
end

COMPOUND[tags.CLASS] = function(unpacker)
   loadPackage(unpacker)
   local name = getString(unpacker)
   return classes.byName[name]
      or TH.raise('the class %s is unknown in this thread; require its file there first', name)
end

COMPOUND[tags.NEW_CLASS] = function(unpacker, depth)
   local parent = get(unpacker, depth)
   return (torch.class(getString(unpacker), classes.names[parent], {}))
end

---@param unpacker torch.internal.Unpacker
---@return any
function get(unpacker, depth)
   local tag = advance(unpacker, 1)[0]
   if tag == tags.STRING then return getString(unpacker) end
   if tag == tags.NUMBER then return getNumber(unpacker) end
   if tag == tags.SEEN then return unpacker.values[getNumber(unpacker)] end
   if tag == tags.NIL then return nil end
   if not COMPOUND[tag] then return tag == tags.TRUE end
   unpacker.count = unpacker.count + 1
   local number = unpacker.count
   unpacker.values[number] = format.descend(COMPOUND[tag], unpacker, depth + 1, number)
   return unpacker.values[number]
end

---@param message any a THMessage *
---@return any ...
return function(message)
   local unpacker =
      { message = message, stream = format.stream, at = 0, count = 0, values = {}, finishes = {} }
   local count, values = getNumber(unpacker), {}
   for i = 1, count do
      values[i] = get(unpacker, 0)
   end
   for owner in function() return get(unpacker, 0) end do
      rawset(owner, get(unpacker, 0), (get(unpacker, 0)))
   end
   for _, finish in ipairs(unpacker.finishes) do
      finish[1](unpack(finish, 2))
   end
   return unpack(values, 1, count)
end
