---Writing values in Torch7's format.
local TH = require 'torch.internal.TH'
local classes = require 'torch.internal.classes'
local format = require 'torch.io.format'
local handles = require 'torch.internal.handles'
local standIns = require 'torch.io.standIns'
local trust = require 'torch.io.trust'

local next = next -- Programs use this global for variables of their own.
local INT, DOUBLE, tags = TH.C.TH_INT, TH.C.TH_DOUBLE, format.tags

---What a file remembers from one `writeObject` to the next.
---@class torch.internal.Writer
---@field stream torch.internal.Stream
---@field count integer the latest index given out
---@field indices table<any, integer> of what has been written
---@field upvalueIds table<userdata|table, integer>
---@field kept any[] values whose addresses must not be used again, as they identify something
---@field depth integer that of the object whose `write` method is running
---@field path any[] the key of the value being written at each depth, for messages
---@field hook? fun(value: any): any

local writing = {}

local PLAIN_TAGS = {
   ['nil'] = tags.NIL,
   number = tags.NUMBER,
   string = tags.STRING,
   boolean = tags.BOOLEAN,
   table = tags.TABLE,
}

---The tag under which a value is written, or nil if it cannot be.
---@param value any
---@return integer?
function writing.tagOf(value)
   local kind = type(value)
   if kind == 'table' or kind == 'userdata' or kind == 'cdata' then
      local class = classes.classOf(value)
      if classes.names[class] and rawget(class, '__factory') then return tags.OBJECT end
   elseif kind == 'function' then
      return pcall(string.dump, value) and tags.FUNCTION or nil
   end
   return PLAIN_TAGS[kind]
end

local tagOf = writing.tagOf
local writeValue

---The way to the value at `depth`, such as `<?>.layers.2.weight`.
---@param writer torch.internal.Writer
local function pathTo(writer, depth)
   local steps = {}
   for level = 1, depth do
      local key = writer.path[level]
      if key then
         local isPlain = type(key) == 'string' or type(key) == 'number'
         steps[#steps + 1] = isPlain and key or '<' .. type(key) .. '>'
      end
   end
   return table.concat(steps, '.')
end

---@param writer torch.internal.Writer
local function writeTable(writer, depth, entries)
   local count = 0
   for _ in next, entries do
      count = count + 1
   end
   writer.stream:writeNumber(INT, count)
   for key, value in next, entries do
      writeValue(writer, depth, key, key)
      writeValue(writer, depth, value, key)
   end
end

---Starts a table that is part of the format, not a value of the program's.
---@param writer torch.internal.Writer
local function beginTable(writer)
   writer.count = writer.count + 1
   writer.stream:writeNumber(INT, tags.TABLE)
   writer.stream:writeNumber(INT, writer.count)
end

---The fields of an object, less those that cannot be written. Programs keep such things as open
---files and FFI pointers in their modules, and count on Torch7 to leave them out.
---@param writer torch.internal.Writer
local function writableFields(writer, depth, object)
   local fields = {}
   for key, value in next, object do
      if tagOf(value) then
         fields[key] = value
      else
         local warning = '$ Warning: cannot write object field <%s> of <%s> %s'
         print(warning:format(key, classes.nameOf(object), pathTo(writer, depth)))
      end
   end
   return fields
end

---@param writer torch.internal.Writer
local function writeObject(writer, depth, object)
   local stream, class = writer.stream, classes.classOf(object)
   local name, write = classes.names[class], format.methodOf(class, 'write')
   stream:writeSizedString('V ' .. (class.__version or 0))
   -- A class whose name a program may take for its own is saved under a second one.
   stream:writeSizedString(rawget(class, '__savedAs') or name)
   if write then
      local outer, hook = writer.depth, writer.hook
      writer.depth = depth
      write(object, stream.owner)
      writer.depth, writer.hook = outer, hook
   elseif type(object) == 'table' then
      writeValue(writer, depth, writableFields(writer, depth, object), false)
   else
      stream:refuse('the class %s has no write method, at %s', name, pathTo(writer, depth))
   end
end

---The number of a variable that `closure` has as an upvalue.
---@param writer torch.internal.Writer
local function idOf(writer, closure, variable)
   local ids, kept = writer.upvalueIds, writer.kept
   if not ids[variable] then
      kept[#kept + 1] = closure
      ids[variable] = #kept
   end
   return ids[variable]
end

---A function's upvalues. Those that functions share have the same `id`.
---@param writer torch.internal.Writer
---@param held? torch.internal.Held if it is a stand-in
---@return { name: string, id: integer, value: any }[]
local function upvaluesOf(writer, closure, held)
   local upvalues = {}
   for slot = 1, held and #held.upvalues or debug.getinfo(closure, 'u').nups do
      local name, value, variable
      if held then
         local upvalue = held.upvalues[slot]
         name, value, variable = upvalue.name, upvalue.value, upvalue.variable
      else
         variable, name, value = debug.upvalueid(closure, slot), debug.getupvalue(closure, slot)
      end
      upvalues[slot] = { name = name, id = idOf(writer, closure, variable), value = value }
   end
   return upvalues
end

---For a method of one of the framework's classes, whose upvalues lead to C: a function that finds
---it by name. Programs copy such methods into their modules.
---@param closure function
---@return function?
local function byName(closure)
   if not TH.isOwn(closure) then return nil end
   for className, class in next, classes.byName do
      for name, method in next, class do
         if method == closure then
            return function(...) return torch.getmetatable(className)[name](...) end
         end
      end
   end
end

---@param writer torch.internal.Writer
local function writeClosure(writer, depth, closure)
   local stream, held = writer.stream, standIns.heldBy(closure)
   closure = not held and byName(closure) or closure
   local upvalues = upvaluesOf(writer, closure, held)
   local code = held and held.code or string.dump(closure)
   stream:writeSizedString(
      trust.label(stream, code, held and held.isUntrusted and held.file or nil)
   )
   beginTable(writer)
   stream:writeNumber(INT, #upvalues)
   for slot, upvalue in ipairs(upvalues) do
      stream:writeNumber(INT, tags.NUMBER)
      stream:writeNumber(DOUBLE, slot)
      beginTable(writer)
      stream:writeNumber(INT, upvalue.value ~= nil and 3 or 2)
      for key, value in next, upvalue do
         stream:writeNumber(INT, tags.STRING)
         stream:writeSizedString(key)
         writeValue(writer, depth, value, upvalue.name)
      end
   end
end

local COMPOUND =
   { [tags.TABLE] = writeTable, [tags.OBJECT] = writeObject, [tags.FUNCTION] = writeClosure }

---Writes the index of a table, an object or a function.
---@param writer torch.internal.Writer
---@return boolean isNew whether its contents must follow
local function writeIndex(writer, value)
   local stream = writer.stream
   local identity = handles.isAlias(value) and handles.identify(value) or value
   local known = stream.referenced and writer.indices[identity]
   if not known then
      writer.count = writer.count + 1
      if stream.referenced then
         writer.indices[identity] = writer.count
         if type(identity) == 'number' then writer.kept[#writer.kept + 1] = value end
      end
   end
   stream:writeNumber(INT, known or writer.count)
   return not known
end

---@param writer torch.internal.Writer
---@param depth integer that of the value that holds this one
---@param value any
---@param key any what to call the value in a message, or false
function writeValue(writer, depth, value, key)
   if writer.hook then value = writer.hook(value) end
   local stream, tag = writer.stream, tagOf(value)
   writer.path[depth + 1] = key
   if not tag then
      local kind = classes.nameOf(value) or type(value)
      stream:refuse('Unwritable object <%s> at %s', kind, pathTo(writer, depth + 1))
   end
   stream:writeNumber(INT, tag --[[@as integer]])
   if tag == tags.STRING then
      stream:writeSizedString(value)
   elseif tag == tags.NUMBER then
      stream:writeNumber(DOUBLE, value)
   elseif tag == tags.BOOLEAN then
      stream:writeNumber(INT, value and 1 or 0)
   elseif tag ~= tags.NIL and writeIndex(writer, value) then
      return format.descend(COMPOUND[tag], writer, depth + 1, value)
   end
end

---Writes a value to a file.
---@param stream torch.internal.Stream
---@param value any
---@param name? string
---@param hook? fun(value: any): any
function writing.write(stream, value, name, hook)
   local writer = stream.writer
      or {
         stream = stream,
         count = 0,
         indices = {},
         upvalueIds = {},
         kept = {},
         depth = 0,
         path = {},
      }
   stream.writer, writer.hook = writer, hook
   writeValue(writer, writer.depth, value, name or writer.depth == 0 and '<?>')
end

return writing
