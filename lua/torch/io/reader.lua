---Reading values in Torch7's format. Nothing that a file says is trusted.
local TH = require 'torch.internal.TH'
local aliases = require 'torch.io.aliases'
local arguments = require 'torch.internal.arguments'
local classes = require 'torch.internal.classes'
local format = require 'torch.io.format'
local handles = require 'torch.internal.handles'
local standIns = require 'torch.io.standIns'
local trust = require 'torch.io.trust'

local INT, DOUBLE, tags, describe = TH.C.TH_INT, TH.C.TH_DOUBLE, format.tags, arguments.describe

---What a file remembers from one `readObject` to the next.
---@class torch.internal.Reader
---@field stream torch.internal.Stream
---@field objects table<integer, any> what has been read, by its index
---@field upvalues table<any, table> the function and the slot that first had each upvalue
---@field variables table<any, table> what stands for each upvalue that stand-ins have
---@field depth integer that of the object whose `read` method is running
---@field hasAliased boolean

local MOST_UPVALUES = 255 -- in any Lua

local readValue

---@param reader torch.internal.Reader
local function remember(reader, index, value)
   if index and reader.stream.referenced then reader.objects[index] = value end
   return value
end

---@param reader torch.internal.Reader
local function readTable(reader, depth, index)
   local stream, result = reader.stream, remember(reader, index, {})
   local count = stream:readNumber(INT)
   if count < 0 then stream:refuse('a table cannot have %d entries', count) end
   for _ = 1, count do
      local key = readValue(reader, depth)
      if key == nil or key ~= key then
         return stream:refuse('a table cannot have the key %s', key)
      end
      result[key] = readValue(reader, depth)
   end
   return result
end

---Reads the table that holds the fields of an object or the upvalues of a function.
---@param reader torch.internal.Reader
---@return table
local function readParts(reader, depth, what)
   local parts = readValue(reader, depth)
   if type(parts) ~= 'table' then
      reader.stream:refuse('expected a table of %s, found %s', what, describe(parts))
   end
   return parts
end

---The class to load for a name in the file, and its method of reading.
---@param reader torch.internal.Reader
---@return table class
---@return function? read
local function findClass(reader, name)
   local class = classes.byName[name]
   if class then return class, format.methodOf(class, 'read') end
   local alias = aliases[name]
   if type(alias) ~= 'table' then alias = { class = alias } end
   class = classes.byName[alias.class]
   if not class then
      local shown = name:sub(1, 100):gsub('[^ -~]', '?')
      reader.stream:refuse('unknown Torch class <%s>; require the package that defines it', shown)
   end
   if not reader.hasAliased then
      reader.hasAliased = true
      local notice = '%s: loading %s as %s, and any other such class likewise\n'
      io.stderr:write(notice:format(reader.stream.name, name, alias.class))
   end
   return class, alias.read or format.methodOf(class, 'read')
end

---@param reader torch.internal.Reader
local function readObject(reader, depth, index)
   local stream, file = reader.stream, reader.stream.owner
   -- The oldest files have no version, and start with the name.
   local name = stream:readSizedString()
   local version = name:sub(1, 2) == 'V ' and tonumber(name:sub(3))
   if version then name = stream:readSizedString() end

   local class, read = findClass(reader, name)
   local factory = rawget(class, '__factory')
   if not factory then stream:refuse('objects of the class %s cannot be loaded', name) end
   local object = remember(reader, index, handles.kinds[class] and factory() or factory(file))
   if read then
      local outer = reader.depth
      reader.depth = depth
      read(object, file, version or 0)
      reader.depth = outer
   elseif type(object) == 'table' then
      for key, value in pairs(readParts(reader, depth, 'fields')) do
         object[key] = value
      end
   else
      stream:refuse('the class %s has no read method', name)
   end
   return object
end

---Gives a function an upvalue, which it shares with any earlier one that had the same `id`.
---@param reader torch.internal.Reader
local function setUpvalue(reader, closure, slot, upvalue)
   local id = upvalue.id
   if not debug.setupvalue(closure, slot, upvalue.value) or id ~= id then
      reader.stream:refuse('the upvalues of a function do not fit its code')
   end
   local first = reader.upvalues[id]
   if first then
      debug.upvaluejoin(closure, slot, first.closure, first.slot)
   elseif id then
      reader.upvalues[id] = { closure = closure, slot = slot }
   end
end

---The same for a stand-in.
---@param reader torch.internal.Reader
---@param held torch.internal.Held
local function holdUpvalue(reader, held, slot, upvalue)
   local id = upvalue.id
   local variable = reader.variables[id] or {}
   if id and id == id then reader.variables[id] = variable end
   held.upvalues[slot] = { name = upvalue.name or '?', value = upvalue.value, variable = variable }
end

---@param reader torch.internal.Reader
---@param bare? boolean whether upvalues are bare values, not records
local function readClosure(reader, depth, index, bare)
   local stream = reader.stream
   local code, untrusted = trust.judge(stream, stream:readSizedString())
   local real = not untrusted and load(code, '=' .. stream.name, 'b')
   local held = {
      code = code,
      upvalues = {},
      file = untrusted or stream.name,
      isUntrusted = untrusted ~= nil,
   }
   local closure = remember(reader, index, real or standIns.new(held))
   local upvalues = readParts(reader, depth, 'upvalues')
   for slot = 1, math.min(table.maxn(upvalues), MOST_UPVALUES) do
      local upvalue = upvalues[slot]
      if bare then upvalue = { value = upvalue } end
      if type(upvalue) ~= 'table' then
         stream:refuse('expected an upvalue, found %s', describe(upvalue))
      elseif real then
         setUpvalue(reader, closure, slot, upvalue)
      else
         holdUpvalue(reader, held, slot, upvalue)
      end
   end
   return closure
end

local function readOldClosure(reader, depth, index)
   -- The older kinds of function have no names for their upvalues.
   return readClosure(reader, depth, index, true)
end

local COMPOUND = {
   [tags.TABLE] = readTable,
   [tags.OBJECT] = readObject,
   [tags.FUNCTION] = readClosure,
   [tags.UNNAMED_FUNCTION] = readOldClosure,
   [tags.UNINDEXED_FUNCTION] = readOldClosure,
}

---@param reader torch.internal.Reader
---@param depth integer that of the value that holds this one
---@return any
function readValue(reader, depth)
   local stream = reader.stream
   local tag = stream:readNumber(INT)
   if tag == tags.STRING then return stream:readSizedString() end
   if tag == tags.NUMBER then return stream:readNumber(DOUBLE) end
   if tag == tags.BOOLEAN then return stream:readNumber(INT) == 1 end
   if tag == tags.NIL then return nil end
   local visit = COMPOUND[tag]
   if not visit then
      local position = tonumber(stream.file.position)
      stream:refuse('unknown type of value %d before byte %d; the file is damaged', tag, position)
   end
   local index = tag ~= tags.UNINDEXED_FUNCTION and stream:readNumber(INT)
   return stream.referenced and reader.objects[index]
      or format.descend(visit, reader, depth + 1, index)
end

---Reads the next value of a file, inside `trust.during`.
---@param stream torch.internal.Stream
---@return any
return function(stream)
   stream.reader = stream.reader
      or {
         stream = stream,
         objects = {},
         upvalues = {},
         variables = {},
         depth = 0,
         hasAliased = false,
      }
   return readValue(stream.reader, stream.reader.depth)
end
