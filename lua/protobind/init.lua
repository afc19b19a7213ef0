---Reads and writes protobuf messages by a schema that is given at run time. It serves the packages
---for other frameworks' files.
---
---A message becomes a table of the fields that are set. Any other field reads as its default: an
---empty list, an empty message or the schema's value, none of which may be changed. A repeated
---field is a list, but one of signed numbers that the schema marks as `packed` is a tensor. An enum
---is its name, and an integer is a Lua number, so only a tensor holds one past 2^53 exactly.
---
---A schema may reserve the names and the numbers of fields that do not matter, and those are
---skipped. Any other unknown field is an error in text, and `unknownField` finds it in binary.
require 'torch'

local TH = require 'torch.internal.TH'
local ffi = require 'ffi'
local library = require 'protobind.library'

local protobind = {}

local TENSORS =
   { float = 'FloatTensor', double = 'DoubleTensor', int32 = 'IntTensor', int64 = 'LongTensor' }

local MOST_BYTES = 2 ^ 31 - 2 ^ 9 -- of a message, and nearly of a string

local UNKNOWN = {} -- the key under which a message has the number of an unknown field

---@class protobind.Field
---@field name string
---@field type string
---@field repeated boolean
---@field tensor? string the class that holds its values
---@field layout? protobind.Layout of its values, if they are messages

---A type of message. It is also the metatable of such messages.
---@class protobind.Layout
---@field [integer] protobind.Field
---@field positions table<string, integer> of the fields, by their names
---@field __index table<string, any> the defaults

---@param message ffi.cdata*
---@param position integer of the field, from 0
---@param index integer
---@param kind string
local function readScalar(message, position, index, kind)
   local C = library()
   if kind == 'string' or kind == 'enum' then
      local length = ffi.new('size_t[1]')
      local text = C.THProto_string(message, position, index, length)
      return ffi.string(text, length[0])
   end
   local number = C.THProto_number(message, position, index)
   if kind == 'bool' then return number ~= 0 end
   return number
end

local function defaultOf(blank, position, field)
   if field.tensor then return torch[field.tensor]() end
   if field.repeated then return {} end
   if field.layout then return setmetatable({}, field.layout) end
   return readScalar(blank, position, 0, field.type)
end

---@param blank ffi.cdata* an empty message
---@param known table<string, protobind.Layout> by the address of that, since types may recur
---@return protobind.Layout
local function layoutOf(blank, known)
   local key = tostring(ffi.cast('uintptr_t', blank))
   if known[key] then return known[key] end
   local layout = { __index = {}, positions = {} }
   local described = ffi.new('THProtoField') --[[@as any]]
   known[key] = layout
   while library().THProto_describe(blank, #layout, described) do
      local kind = ffi.string(described.type)
      local field = {
         name = ffi.string(described.name),
         type = kind,
         repeated = described.repeated,
         tensor = described.packed and TENSORS[kind] or nil,
         layout = kind == 'message' and layoutOf(described.blank, known) or nil,
      }
      layout.__index[field.name] = defaultOf(blank, #layout, field)
      table.insert(layout, field)
      layout.positions[field.name] = #layout
   end
   return layout
end

local readMessage

local function readField(message, position, field, count)
   local C, values = library(), {}
   if field.tensor then
      local tensor = torch[field.tensor](count)
      C.THProto_copy(message, position, tensor:data())
      return tensor
   end
   for i = 1, count do
      values[i] = field.layout
            and readMessage(C.THProto_child(message, position, i - 1), field.layout)
         or readScalar(message, position, i - 1, field.type)
   end
   return field.repeated and values or values[1]
end

---@param message ffi.cdata*
---@param layout protobind.Layout
---@return table
function readMessage(message, layout)
   local C, result = library(), {}
   for i, field in ipairs(layout) do
      local count = C.THProto_count(message, i - 1)
      if count > 0 then result[field.name] = readField(message, i - 1, field, count) end
   end
   local unknown = C.THProto_unknownField(message)
   if unknown ~= 0 then result[UNKNOWN] = unknown end
   return setmetatable(result, layout)
end

local function lastError() return ffi.string(library().THProto_error()) end

local function check(done)
   if not done or done == nil then TH.raise('protobind: %s', lastError()) end
   return done
end

local fill

local function put(message, position, field, value)
   local C = library()
   if field.layout then
      fill(check(C.THProto_putChild(message, position)), field.layout, value)
   elseif field.type == 'string' or field.type == 'enum' then
      check(C.THProto_putString(message, position, value, #value))
   else
      check(C.THProto_putNumber(message, position, value))
   end
end

---@param message ffi.cdata*
---@param layout protobind.Layout
---@param fields table
function fill(message, layout, fields)
   for name, value in next, fields do
      local position = layout.positions[name] or TH.raise('protobind: there is no field %s', name)
      local field = layout[position]
      local values = not field.repeated and { value }
         or torch.isTensor(value) and value:totable()
         or value
      for _, each in ipairs(values) do
         put(message, position - 1, field, each)
      end
   end
end

---The schemas that have been compiled, by their text, with the layouts of their messages.
local schemas = setmetatable({}, {
   __index = function(compiled, source)
      local handle = library().THProto_newSchema(source, #source)
      if handle == nil then TH.raise('protobind: bad schema: %s', lastError()) end
      compiled[source] = { handle = ffi.gc(handle, library().THProto_freeSchema), layouts = {} }
      return compiled[source]
   end,
})

---Makes an empty message for `use`, and frees it at once afterwards: it may be large, and the
---collector cannot see that.
---@return any result
---@return string? problem
local function withMessage(source, name, use)
   local C, schema = library(), schemas[source]
   local message = check(C.THProto_newMessage(schema.handle, name))
   schema.layouts[name] = schema.layouts[name] or layoutOf(message, {})
   local ok, result, problem = pcall(use, message, schema.layouts[name])
   C.THProto_freeMessage(message)
   if not ok then error(result, 0) end
   return result, problem
end

---Encodes a message in the binary format. A repeated field may be a list or a tensor.
---@param schema string the text of a .proto file
---@param name string the full name of the message's type
---@param fields table
---@return string
function protobind.serialize(schema, name, fields)
   return (
      withMessage(schema, name, function(message, layout)
         fill(message, layout, fields)
         local size = tonumber(library().THProto_encodedSize(message))
         if size > MOST_BYTES then
            TH.raise("protobind: it is larger than protobuf's limit of 2 GiB")
         end
         local bytes = torch.ByteTensor(size + 1)
         library().THProto_encode(message, bytes:data())
         return ffi.string(bytes:data(), size), bytes
      end)
   )
end

---Reads a file in the binary format.
---@param schema string the text of a .proto file
---@param name string the full name of the message's type
---@param path string
---@return table? message
---@return string? problem why there is none
function protobind.parseFile(schema, name, path)
   return withMessage(schema, name, function(message, layout)
      if library().THProto_parseFile(message, path) then return readMessage(message, layout) end
      return nil, lastError()
   end)
end

---Reads the text format.
---@param schema string the text of a .proto file
---@param name string the full name of the message's type
---@param text string
---@return table message all of it, or what came before the problem
---@return string? problem with its line
function protobind.parseText(schema, name, text)
   return withMessage(schema, name, function(message, layout)
      local problem = not library().THProto_parseText(message, text, #text) and lastError() or nil
      return readMessage(message, layout), problem
   end)
end

---Whether a field is set, and does not merely have a default.
---@param message table
---@param name string
---@return boolean
function protobind.has(message, name) return rawget(message, name) ~= nil end

---The number of a field of this very message that its schema neither declares nor reserves.
---@param message table
---@return integer?
function protobind.unknownField(message) return rawget(message, UNKNOWN) end

return protobind
