---The safetensors format: the length of a header in 8 bytes, the header in JSON, and then the
---elements of every tensor, little-endian and without gaps.
local Stream = require 'torch.io.stream'
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local classes = require 'torch.internal.classes'
local encodings = require 'torch.io.encodings'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'
local option = require 'torch.internal.options'
local json = require('cjson').new()
local product = require 'torch.internal.product'
local slices = require 'torch.io.slices'
local unsupported = require 'torch.io.unsupported'
local validUtf8 = require 'torch.internal.validUtf8'

local C, describe = TH.C, arguments.describe

---Files of named tensors in the safetensors format.
---@class torch.safetensors
local safetensors = {}

local LENGTH_BYTES, LONGEST_HEADER, METADATA = 8, 1e8, '__metadata__'

local Unsupported = classes.byName['torch.UnsupportedTensor']

local function refuse(path, message, ...) TH.raise('%s: %s', path, message:format(...)) end

---Whether `value` is a table whose keys are strings, as are its values if `ofStrings`.
local function isObject(value, ofStrings)
   if type(value) ~= 'table' then return false end
   for key, item in pairs(value) do
      if type(key) ~= 'string' or ofStrings and type(item) ~= 'string' then return false end
   end
   return true
end

-- Reading

local function isListOfCounts(value)
   if type(value) ~= 'table' then return false end
   for key, item in pairs(value) do
      if type(key) ~= 'number' or type(item) ~= 'number' then return false end
      if item < 0 or item >= 2 ^ 53 or item % 1 ~= 0 then return false end
   end
   return true
end

---@param stream torch.internal.Stream
---@param size integer that of the file
---@return table header
local function readHeader(stream, size)
   local path = stream.name
   if size < LENGTH_BYTES then
      refuse(path, 'not a safetensors file: it has only %d bytes', size)
   end
   local field = ffi.new('uint64_t[1]')
   stream:readElements(C.TH_LONG, field, 1, true)
   local length = tonumber(field[0]) --[[@as integer]]
   if length > LONGEST_HEADER then
      local format = 'not a safetensors file: its header would have %.0f bytes, and the limit is %d'
      refuse(path, format, length, LONGEST_HEADER)
   elseif length > size - LENGTH_BYTES then
      refuse(path, 'the file is cut short: it ends inside its header of %d bytes', length)
   end
   local text = ffi.new('char[?]', length)
   stream:readElements(C.TH_CHAR, text, length, true)
   local ok, header = pcall(json.decode, ffi.string(text, length))
   if not ok then refuse(path, 'the header is not JSON: %s', header) end
   if not isObject(header) then refuse(path, 'the header is not a JSON object') end
   return header
end

---What the header says of one tensor, checked against itself.
local function readEntry(path, name, fields)
   if type(fields) ~= 'table' then refuse(path, 'tensor %q has no description', name) end
   local code, shape, offsets = fields.dtype, fields.shape, fields.data_offsets
   if type(code) ~= 'string' then
      refuse(path, 'the dtype of tensor %q is not the name of a type', name)
   elseif not isListOfCounts(shape) then
      refuse(path, 'the shape of tensor %q is not a list of sizes', name)
   elseif #shape > C.TH_MAX_DIMS then
      refuse(path, 'tensor %q has %d dimensions, and the limit is %d', name, #shape, C.TH_MAX_DIMS)
   elseif not isListOfCounts(offsets) or #offsets ~= 2 then
      refuse(path, 'the data_offsets of tensor %q are not a start and an end', name)
   end
   local count = product(shape)
   local from, to = offsets[1], offsets[2]
   local bits = encodings.bitsOf(code)
   local needed = bits and count * bits / 8 or math.abs(to - from)
   if to - from ~= needed then
      local format = 'tensor %q needs %.20g bytes, but its offsets are %.0f and %.0f'
      refuse(path, format, name, needed, from, to)
   end
   return { name = name, code = code, shape = shape, count = count, from = from, to = to }
end

---Each of the `size` bytes after the header must belong to exactly one tensor.
local function checkCoverage(path, entries, size)
   table.sort(
      entries,
      function(a, b) return a.from < b.from or a.from == b.from and a.to < b.to end
   )
   local covered = 0
   for _, entry in ipairs(entries) do
      if entry.from ~= covered then
         local fault = entry.from < covered and 'overlaps another' or 'follows a gap'
         refuse(path, 'tensor %q, at offset %.0f, %s', entry.name, entry.from, fault)
      elseif entry.to > size then
         local format = 'the file is cut short: tensor %q ends at offset %.0f of %.0f'
         refuse(path, format, entry.name, entry.to, size)
      end
      covered = entry.to
   end
   if covered < size then refuse(path, '%.0f bytes follow the last tensor', size - covered) end
end

---A tensor of a file that is open, and whose elements are read when they are asked for.
---@class torch.safetensors.Entry
---@field name string
---@field code string its type in the file, such as 'BF16'
---@field shape integer[]
---@field count integer of its elements
---@field package from integer
---@field package to integer
---@field package stream torch.internal.Stream
---@field package start integer where the elements of the file's first tensor lie
local Entry = {}
Entry.__index = Entry

local function shaped(vector, name, shape)
   local x = handles.apply(C.TH_view, vector, arguments.shape(name, unpack(shape)))
   vector:set()
   return x
end

---@param stream torch.internal.Stream
local function readTensor(stream, name, code, shape, count, size)
   local path = stream.name
   local vector, problem = encodings.read(stream, code, count, size)
   if problem then
      local parts = { code = code, shape = shape, elements = vector }
      return unsupported(stream, ('tensor %q %s'):format(name, problem), parts)
   end
   local ok, x = pcall(shaped, vector, name, shape)
   if not ok then refuse(path, 'tensor %q: %s', name, x) end
   return encodings.noteOrigin(x, code)
end

---The tensor, or `count` of its slices along the first dimension.
---@param first? integer
---@param count? integer
---@return torch.Tensor
function Entry:read(first, count)
   local stream, size, elements, from = self.stream, self.to - self.from, self.count, self.from
   local shape, skipped = slices(stream, self, first, count)
   if skipped then
      local total = self.shape[1]
      from, size, elements =
         from + size / total * skipped, size / total * count, elements / total * count
   end
   stream.owner:seek(self.start + from + 1)
   return (stream:whileUnchanged(readTensor, self.name, self.code, shape, elements, size))
end

---Closes the file, and so all its entries. The garbage collector does the same.
function Entry:close() self.stream:abandon() end

---@param stream torch.internal.Stream
local function readEntries(stream)
   local path = stream.name
   local size = stream:size()
   stream.owner:seek(1)
   local header = readHeader(stream, size)
   local metadata = header[METADATA] ~= json.null and header[METADATA] or {}
   if not isObject(metadata, true) then refuse(path, 'the metadata is not a map of strings') end
   header[METADATA] = nil

   local entries, start = {}, tonumber(stream.file.position) --[[@as integer]]
   for name, fields in pairs(header) do
      local entry = setmetatable(readEntry(path, name, fields), Entry)
      entry.stream, entry.start, entries[#entries + 1] = stream, start, entry
   end
   checkCoverage(path, entries, size - start)
   return entries, metadata
end

---@return torch.safetensors.Entry[] entries in the order of the file
---@return table<string, string> metadata
---@return torch.internal.Stream
local function open(path, caller)
   local stream = Stream.open(path, caller)
   local entries, metadata = stream:whileUnchanged(readEntries)
   return entries, metadata, stream
end

---Reads and checks a file's header alone, for a program that takes the tensors one by one, or in
---pieces. Each entry has `shape`, `code`, and the methods `read([first, count])` and `close()`.
---@param path string
---@return table<string, torch.safetensors.Entry> entries
---@return table<string, string> metadata
function safetensors.open(path)
   local byName, entries, metadata = {}, open(path, 'safetensors.open')
   for _, entry in ipairs(entries) do
      byName[entry.name] = entry
   end
   return byName, metadata
end

---Reads a file into tensors that have no further tie to it. F16 gives a HalfTensor, BF16 a
---BFloat16Tensor and BOOL a ByteTensor; the F8 types and the unsigned ones are widened exactly. A
---tensor of any other type raises an error when it is used.
---@param path string
---@return table<string, torch.Tensor> tensors
---@return table<string, string> metadata
---@return table<string, string> dtypes the type that each has in the file, such as 'BF16'
function safetensors.load(path)
   local entries, metadata, stream = open(path, 'safetensors.load')
   local tensors, dtypes = {}, {}
   for _, entry in ipairs(entries) do
      tensors[entry.name], dtypes[entry.name] = entry:read(), entry.code
   end
   stream:abandon()
   return tensors, metadata, dtypes
end

-- Writing

---A JSON string. Other readers refuse a whole file for one that is not UTF-8.
local function quoted(path, text)
   if validUtf8(text) ~= text then refuse(path, '%q is not UTF-8', text) end
   return json.encode(text)
end

---How a value will lie in the file.
---@param wanted? string the type that the caller asks for
local function plan(path, name, x, wanted)
   if name == METADATA then refuse(path, 'a tensor cannot be named %s', name) end
   if getmetatable(x) == Unsupported and (wanted or x.code) == x.code then
      local size = x.elements:nElement() * x.elements:elementSize()
      local code = encodings.codeOf(x.elements)
      return { name = name, code = x.code, shape = x.shape, size = size, x = x.elements, as = code }
   end
   local shape = handles.sizesOf(arguments.tensor(x, ('%s: %s'):format(path, name)))
   handles.checkSavable(x)
   local code = wanted or encodings.originOf(x) or encodings.codeOf(x)
   if wanted then
      local problem = encodings.objection(x, wanted)
      if problem then refuse(path, 'tensor %q %s', name, problem) end
   end
   local size = x:nElement() * encodings.bitsOf(code) / 8
   return { name = name, code = code, shape = shape, size = size, x = x, as = code }
end

---The plans in the order of the file. With the widest elements first, all are aligned.
local function planAll(path, tensors, dtypes)
   for name in pairs(dtypes) do
      if tensors[name] == nil then refuse(path, 'dtypes names %q, which is not saved', name) end
   end
   local entries = {}
   for name, x in pairs(tensors) do
      table.insert(entries, plan(path, name, x, dtypes[name]))
   end
   table.sort(entries, function(a, b)
      local first, second = encodings.bitsOf(a.code) or 0, encodings.bitsOf(b.code) or 0
      return first > second or first == second and a.name < b.name
   end)
   return entries
end

local function encodeMetadata(path, metadata)
   local members = {}
   for key, value in pairs(metadata) do
      table.insert(members, quoted(path, key) .. ':' .. quoted(path, value))
   end
   table.sort(members)
   return ('"%s":{%s}'):format(METADATA, table.concat(members, ','))
end

local ENTRY = '%s:{"dtype":%s,"shape":[%s],"data_offsets":[%.0f,%.0f]}'

local function encodeHeader(path, entries, metadata)
   local members, from = { metadata and encodeMetadata(path, metadata) }, 0
   for _, entry in ipairs(entries) do
      local name, code, sizes = quoted(path, entry.name), quoted(path, entry.code), {}
      for d, size in ipairs(entry.shape) do
         sizes[d] = ('%.0f'):format(size)
      end
      table.insert(
         members,
         ENTRY:format(name, code, table.concat(sizes, ','), from, from + entry.size)
      )
      from = from + entry.size
   end
   local text = '{' .. table.concat(members, ',') .. '}'
   if #text > LONGEST_HEADER then
      refuse(path, 'the header would have %d bytes, and the limit is %d', #text, LONGEST_HEADER)
   end
   return text .. (' '):rep(-#text % LENGTH_BYTES)
end

local function writeAll(stream, header, entries)
   stream:writeBytes(ffi.new('uint64_t[1]', #header), LENGTH_BYTES)
   stream:writeBytes(header)
   for _, entry in ipairs(entries) do
      encodings.write(stream, entry.x, entry.as)
   end
end

local SAVE_OPTIONS = { metadata = true, dtypes = true }

---Writes named tensors, such as a module's `stateDict()`. If anything goes wrong, what the file
---held stays whole. A tensor that `load` widened gets its earlier type again if its values still
---fit that, and `dtypes` asks for types by name, as in `{ weight = 'BF16', mask = 'BOOL' }`.
---@param path string
---@param tensors table<string, torch.Tensor>
---@param options? { metadata?: table<string, string>, dtypes?: table<string, string> }
function safetensors.save(path, tensors, options)
   Stream.checkName(path, 'safetensors.save')
   options = option.known(options, SAVE_OPTIONS, 'safetensors.save')
   local metadata, dtypes = options.metadata, options.dtypes or {}
   if not isObject(tensors) then
      refuse(path, 'expected a table of tensors by name, got %s', describe(tensors))
   elseif metadata ~= nil and not isObject(metadata, true) then
      refuse(path, 'the metadata is not a map of strings')
   elseif not isObject(dtypes, true) then
      refuse(path, "dtypes is not a map from names to types, such as { weight = 'BF16' }")
   end
   local entries = planAll(path, tensors, dtypes)
   Stream.replace(path, writeAll, encodeHeader(path, entries, metadata), entries)
end

return safetensors
