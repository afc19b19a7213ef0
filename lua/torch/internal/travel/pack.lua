---Packs values for another Lua state of this process. docs/data.md says how each kind travels.
local TH = require 'torch.internal.TH'
local classes = require 'torch.internal.classes'
local ffi = require 'ffi'
local format = require 'torch.internal.travel.format'
local handles = require 'torch.internal.handles'
local library = require 'torch.internal.travel.library'
local mentions = require 'torch.internal.mentions'
local torch = require 'torch.internal.package'

local next = next -- Programs use this global for variables of their own.
local C, tags = TH.C, format.tags
local Bytes, DOUBLES = ffi.typeof('char[?]'), ffi.typeof('double *')

---@class torch.internal.Manner
---@field name string who to blame
---@field shares? boolean whether storages are shared, and not copied
---@field lends? boolean whether a thread that writes to such a storage then gets a copy
---@field isWhole? boolean whether the program's classes go too, and the globals that its code reads
---@field isLenient? boolean whether to leave out an object's fields that cannot go, as Torch7 does

---@class torch.internal.Parcel
---@field bytes any a char array
---@field length integer
---@field storages torch.Storage[]
---@field pointers? any those as a C array, which is kept here while it is being posted

---@class torch.internal.Packer: torch.internal.Parcel
---@field manner torch.internal.Manner
---@field stream table
---@field capacity integer
---@field count integer the latest number given to a value
---@field numbers table<any, integer> of what has been packed
---@field upvalues table<userdata, integer[]> the function and the slot that first had each
---@field path any[] the key of the value being packed at each depth, for messages
---@field index? torch.internal.Index
---@field assignments table[] what is to follow the values
---@field assigned table<table, table<any, true>> the same, by table and key
---@field environments table<table, table> what stands for each environment of the program's

---@param packer torch.internal.Packer
local function reserve(packer, bytes)
   local at = packer.length
   packer.length = at + bytes
   if packer.length > packer.capacity then
      packer.capacity = 2 * packer.length
      local larger = Bytes(packer.capacity)
      ffi.copy(larger, packer.bytes, at)
      packer.bytes = larger
   end
   return packer.bytes + at
end

local function putTag(packer, tag) reserve(packer, 1)[0] = tag end

local function putNumber(packer, number) ffi.cast(DOUBLES, reserve(packer, 8))[0] = number end

local function putString(packer, text)
   putNumber(packer, #text)
   ffi.copy(reserve(packer, #text), text, #text)
end

---The package that the other state has to load first, or none.
local function putPackage(packer, name) putString(packer, package.loaded[name] and name or '') end

local put

---@param packer torch.internal.Packer
local function indexOf(packer)
   packer.index = packer.index or library.index(packer.manner.isWhole or false)
   return packer.index
end

local function pathTo(packer, depth)
   local steps = {}
   for level = 1, depth do
      local key = packer.path[level]
      if type(key) == 'string' or type(key) == 'number' then table.insert(steps, key) end
   end
   return #steps > 0 and ' at ' .. table.concat(steps, '.') or ''
end

local function refuse(packer, depth, value)
   local kind = classes.nameOf(value) or io.type(value) or type(value)
   kind = kind == 'thread' and 'coroutine' or kind == 'function' and 'C function' or kind
   local text = '%s: the %s%s cannot go to another thread; have that thread make its own'
   TH.raise(text, packer.manner.name, kind, pathTo(packer, depth))
end

---Has the other state set `owner[key]`, once it has all the values.
---@param packer torch.internal.Packer
local function assign(packer, owner, key, value, name)
   local keys = packer.assigned[owner] or {}
   if keys[key] or value == nil then return end
   packer.assigned[owner], keys[key] = keys, true
   table.insert(packer.assignments, { owner, key, value, name })
end

---Sends along what the program has added to a class, and anyone to a library under these keys.
local function assignAdditions(packer, class, keys)
   for _, place in ipairs(indexOf(packer).additions) do
      if rawequal(place.owner, class) and not place.origin or keys[place.key] then
         assign(packer, place.owner, place.key, rawget(place.owner, place.key), place.key)
      end
   end
end

local function fieldOf(holder, key) return holder[key] end

---Sends along the globals that a function of the program's reads.
---@param packer torch.internal.Packer
---@return table? environment for the function to have, unless that is _G
local function assignGlobals(packer, closure)
   local environment = getfenv(closure)
   local twin = packer.environments[environment] or setmetatable({}, { __index = _G })
   packer.environments[environment] = twin
   local found = mentions(closure)
   for name in next, found.globals do
      local isSet, value = pcall(fieldOf, environment, name)
      if isSet then assign(packer, twin, name, value, 'the global ' .. name) end
   end
   assignAdditions(packer, nil, found.strings)
   return twin ~= _G and twin or nil
end

---@param packer torch.internal.Packer
local function putFunction(packer, depth, closure)
   local isLua, code = pcall(string.dump, closure)
   if not isLua then refuse(packer, depth, closure) end
   local number, origin = packer.count, library.packageOf(closure)
   putTag(packer, tags.FUNCTION)
   putPackage(packer, origin)
   putString(packer, code)
   put(
      packer,
      depth,
      packer.manner.isWhole and not origin and assignGlobals(packer, closure) or nil
   )
   for slot = 1, debug.getinfo(closure, 'u').nups do
      local id = debug.upvalueid(closure, slot)
      local first = packer.upvalues[id]
      putNumber(packer, first and first[1] or 0)
      if first then
         putNumber(packer, first[2])
      else
         packer.upvalues[id] = { number, slot }
         local name, value = debug.getupvalue(closure, slot)
         put(packer, depth, value, name)
      end
   end
end

---@param packer torch.internal.Packer
local function putClass(packer, depth, class)
   local name, origin, isWhole =
      classes.names[class], library.packageOf(class), packer.manner.isWhole
   if isWhole and not origin then
      putTag(packer, tags.NEW_CLASS)
      put(packer, depth, debug.getmetatable(class))
      putString(packer, name)
      for key, value in next, class do
         local path = ('%s.%s'):format(name, key)
         if not library.isFitting(key, value) then assign(packer, class, key, value, path) end
      end
      return
   end
   putTag(packer, tags.CLASS)
   putPackage(packer, origin)
   putString(packer, rawget(class, '__savedAs') or name)
   while isWhole and class do
      assignAdditions(packer, class, {})
      class = debug.getmetatable(class)
   end
end

local function isStranded(packer, value)
   local kind = handles.kindOf(value)
   local isForeign = kind == 'cdata' or kind == 'userdata' or kind == 'thread'
   return isForeign and not classes.nameOf(value) and not indexOf(packer).places[value]
end

---@param packer torch.internal.Packer
local function putTable(packer, depth, entries)
   local mayOmit = packer.manner.isLenient and classes.nameOf(entries)
   putTag(packer, tags.TABLE)
   put(packer, depth, debug.getmetatable(entries))
   for key, value in next, entries do
      if mayOmit and isStranded(packer, value) then
         print(('$ Warning: cannot write object field <%s> of <%s>'):format(key, mayOmit))
      else
         put(packer, depth, key)
         put(packer, depth, value, key)
      end
   end
   putTag(packer, tags.NIL)
end

local function putObject(packer, depth, object)
   local class = classes.classOf(object)
   putTag(packer, tags.OBJECT)
   put(packer, depth, class)
   local file, written = format.newFile {
      writeObject = function(_, value)
         putTag(packer, tags.TRUE)
         put(packer, depth, value)
      end,
   }
   format.hooksOf(class)(object, file)
   putTag(packer, tags.FALSE)
   put(packer, depth, written())
end

---@param packer torch.internal.Packer
local function putStorage(packer, depth, storage)
   -- The history of tracked results belongs to this thread's tape.
   if not packer.manner.shares or handles.pointer(storage).history ~= nil then
      storage = torch.noGrad(storage.copy, storage.new(#storage), storage)
   elseif C.TH_isLent(handles.pointer(storage)) then
      storage = TH.call(format.lend, handles.pointer(storage)) -- A write would move it under us.
   end
   table.insert(packer.storages, storage)
   putTag(packer, tags.STORAGE)
   putNumber(packer, #packer.storages - 1)
   put(packer, depth, getmetatable(storage))
   put(packer, depth, packer.manner.lends)
end

---An object in C that threads can use at once. Its class gives a storage that keeps it alive.
---@param packer torch.internal.Packer
local function putShared(packer, depth, object)
   local class = assert(classes.classOf(object))
   table.insert(packer.storages, class.__share(object))
   putTag(packer, tags.SHARED)
   putNumber(packer, #packer.storages - 1)
   put(packer, depth, class)
end

local function putTensor(packer, depth, x)
   TH.call(C.TH_readable, x)
   local header = handles.header(x)
   putTag(packer, tags.TENSOR)
   put(packer, depth, getmetatable(x))
   put(packer, depth, x:storage())
   putNumber(packer, header.offset)
   putNumber(packer, header.dim)
   for d = 0, header.dim - 1 do
      putNumber(packer, header.size[d])
      putNumber(packer, header.stride[d])
   end
end

local function putModule(packer, _, module)
   local name = packer.index.modules[module]
   putTag(packer, tags.MODULE)
   putPackage(packer, name:match('^[^./]*'))
   putString(packer, name)
end

local function putField(packer, depth, value)
   local class = library.constructed(value)
   local place = class and { owner = class, key = '__constructor' } or packer.index.places[value]
   putTag(packer, tags.FIELD)
   putPackage(packer, place.origin)
   put(packer, depth, place.owner)
   putString(packer, place.key)
end

---Whether a table has only data, as far as `depth` levels of tables can show.
---@param seen table<table, true>
local function isData(entries, depth, seen)
   if seen[entries] then return true end
   if depth == 0 or debug.getmetatable(entries) then return false end
   seen[entries] = true
   for _, field in next, entries do
      local kind = type(field)
      if kind == 'function' or kind == 'table' and not isData(field, depth - 1, seen) then
         return false
      end
   end
   return true
end

---Whether a value might be a library's. Asking for the index can wait while there is only data.
local function mayBeNamed(value)
   if classes.nameOf(value) then return false end
   return type(value) ~= 'table' or not isData(value, 4, {})
end

---The function that packs a value that is not a plain one.
local function methodFor(packer, value)
   local kind = handles.kindOf(value)
   if kind == 'tensor' then return putTensor end
   if kind == 'storage' then return putStorage end
   if classes.names[value] then return putClass end
   if library.constructed(value) then return putField end
   if packer.index or mayBeNamed(value) then
      if indexOf(packer).modules[value] then return putModule end
      if packer.index.places[value] then return putField end
   end
   local class = classes.nameOf(value) and classes.classOf(value)
   if class and class.__share and packer.manner.shares then return putShared end
   if class and format.hooksOf(class) then return putObject end
   return kind == 'table' and putTable or kind == 'function' and putFunction or refuse
end

---@param packer torch.internal.Packer
---@param depth integer that of the value that holds this one
---@param value any
---@param key? any what to call the value in a message
function put(packer, depth, value, key)
   local kind = handles.kindOf(value)
   if kind == 'nil' then return putTag(packer, tags.NIL) end
   if kind == 'boolean' then return putTag(packer, value and tags.TRUE or tags.FALSE) end
   if kind == 'number' or kind == 'string' then
      putTag(packer, kind == 'number' and tags.NUMBER or tags.STRING)
      return (kind == 'number' and putNumber or putString)(packer, value)
   end
   local identity = handles.isAlias(value) and handles.identify(value) or value
   if packer.numbers[identity] then
      putTag(packer, tags.SEEN)
      return putNumber(packer, packer.numbers[identity])
   end
   packer.count, packer.path[depth + 1] = packer.count + 1, key
   packer.numbers[identity] = packer.count
   packer.numbers[value] = packer.count -- keeps an address in use
   return format.descend(methodFor(packer, value), packer, depth + 1, value)
end

---@param manner torch.internal.Manner
---@param ... any
---@return torch.internal.Parcel
return function(manner, ...)
   local values = table.pack(...)
   local packer = {
      manner = manner,
      stream = format.stream,
      bytes = Bytes(256),
      capacity = 256,
      length = 0,
      storages = {},
      count = 0,
      numbers = {},
      upvalues = {},
      path = {},
      assignments = {},
      assigned = {},
      environments = { [_G] = _G },
   }
   putNumber(packer, values.n)
   for i = 1, values.n do
      put(packer, 0, values[i])
   end
   for _, assignment in ipairs(packer.assignments) do -- which grows as it is packed
      for part = 1, 3 do
         put(packer, 0, assignment[part], assignment[4])
      end
   end
   putTag(packer, tags.NIL)
   return { bytes = packer.bytes, length = packer.length, storages = packer.storages }
end
