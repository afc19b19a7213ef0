---The safetensors format: the length of a header in 8 bytes, the header in JSON, and then the
---elements of every tensor, little-endian and without gaps.
local Stream = require 'torch.io.stream'
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'
local json = require('cjson').new()

local C, describe = TH.C, arguments.describe

---Files of named tensors in the safetensors format.
---@class torch.safetensors
local safetensors = {}

local LENGTH_BYTES, LONGEST_HEADER, METADATA = 8, 1e8, '__metadata__'

---The format's name for each type of tensor.
local CODES = {
   [C.TH_BYTE] = 'U8',
   [C.TH_CHAR] = 'I8',
   [C.TH_SHORT] = 'I16',
   [C.TH_INT] = 'I32',
   [C.TH_LONG] = 'I64',
   [C.TH_HALF] = 'F16',
   [C.TH_FLOAT] = 'F32',
   [C.TH_DOUBLE] = 'F64',
}

---How the elements of each of the format's types are read.
---@type table<string, { dtype: integer, width: integer }>
local ENCODINGS =
   { BOOL = { dtype = C.TH_BYTE, width = 1 }, BF16 = { dtype = C.TH_FLOAT, width = 2 } }
for dtype, code in pairs(CODES) do
   ENCODINGS[code] = { dtype = dtype, width = C.TH_dtypeSize(dtype) }
end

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

---@return table header
---@return integer start the offset of the elements
local function readHeader(path, bytes)
   if #bytes < LENGTH_BYTES then
      refuse(path, 'not a safetensors file: it has only %d bytes', #bytes)
   end
   local data = ffi.cast('const char *', handles.pointer(bytes).data)
   local length = tonumber(ffi.cast('const uint64_t *', data)[0]) --[[@as integer]]
   if length > LONGEST_HEADER then
      local format = 'not a safetensors file: its header would have %.0f bytes, and the limit is %d'
      refuse(path, format, length, LONGEST_HEADER)
   elseif length > #bytes - LENGTH_BYTES then
      refuse(path, 'the file is cut short: it ends inside its header of %d bytes', length)
   end
   local ok, header = pcall(json.decode, ffi.string(data + LENGTH_BYTES, length))
   if not ok then refuse(path, 'the header is not JSON: %s', header) end
   if not isObject(header) then refuse(path, 'the header is not a JSON object') end
   return header, LENGTH_BYTES + length
end

---What the header says of one tensor, checked against itself.
local function readEntry(path, name, fields)
   if type(fields) ~= 'table' then refuse(path, 'tensor %q has no description', name) end
   local encoding, shape, offsets = ENCODINGS[fields.dtype], fields.shape, fields.data_offsets
   if not encoding then
      refuse(path, 'tensor %q has the unsupported type %s', name, describe(fields.dtype))
   elseif not isListOfCounts(shape) then
      refuse(path, 'the shape of tensor %q is not a list of sizes', name)
   elseif #shape > C.TH_MAX_DIMS then
      refuse(path, 'tensor %q has %d dimensions, and the limit is %d', name, #shape, C.TH_MAX_DIMS)
   elseif not isListOfCounts(offsets) or #offsets ~= 2 then
      refuse(path, 'the data_offsets of tensor %q are not a start and an end', name)
   end
   local count = 1
   for _, size in ipairs(shape) do
      count = count * size
   end
   local from, to = offsets[1], offsets[2]
   if to - from ~= count * encoding.width then
      local format = 'tensor %q needs %.0f bytes, but its offsets are %.0f and %.0f'
      refuse(path, format, name, count * encoding.width, from, to)
   end
   return { name = name, code = fields.dtype, shape = shape, count = count, from = from, to = to }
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

local function unpackElements(bytes, offset, count, code)
   if code == 'BF16' then return handles.adoptStorage(C.TH_unpackBfloat16(bytes, offset, count)) end
   return handles.adoptStorage(C.TH_unpackStorage(bytes, offset, count, ENCODINGS[code].dtype))
end

local function tensorOf(entry, bytes, start)
   local storage =
      TH.call(unpackElements, handles.pointer(bytes), start + entry.from, entry.count, entry.code)
   local vector = handles.types[ENCODINGS[entry.code].dtype].Tensor.new(storage)
   return handles.apply(C.TH_view, vector, arguments.shape(entry.name, unpack(entry.shape)))
end

---Reads a file by mapping it, so that only the elements in use take memory. Writing to a tensor
---leaves the file as it is. BOOL gives a ByteTensor, F16 a HalfTensor and BF16 a FloatTensor.
---@param path string
---@return table<string, torch.Tensor> tensors
---@return table<string, string> metadata
function safetensors.load(path)
   local bytes = handles.types[C.TH_BYTE].Storage.new(Stream.checkName(path, 'safetensors.load'))
   local header, start = readHeader(path, bytes)
   local metadata = header[METADATA] ~= json.null and header[METADATA] or {}
   if not isObject(metadata, true) then refuse(path, 'the metadata is not a map of strings') end
   header[METADATA] = nil

   local entries, tensors = {}, {}
   for name, fields in pairs(header) do
      table.insert(entries, readEntry(path, name, fields))
   end
   checkCoverage(path, entries, #bytes - start)
   for _, entry in ipairs(entries) do
      local ok, result = pcall(tensorOf, entry, bytes, start)
      if not ok then refuse(path, 'tensor %q: %s', entry.name, result) end
      tensors[entry.name] = result
   end
   return tensors, metadata
end

-- Writing

local UTF8_SEQUENCES = {
   '[\194-\223][\128-\191]',
   '\224[\160-\191][\128-\191]',
   '[\225-\236\238\239][\128-\191][\128-\191]',
   '\237[\128-\159][\128-\191]',
   '\240[\144-\191][\128-\191][\128-\191]',
   '[\241-\243][\128-\191][\128-\191][\128-\191]',
   '\244[\128-\143][\128-\191][\128-\191]',
}

---A JSON string. Other readers refuse a whole file for one that is not UTF-8.
local function quoted(path, text)
   local rest = text
   for _, sequence in ipairs(UTF8_SEQUENCES) do
      rest = rest:gsub(sequence, ' ')
   end
   if rest:find('[\128-\255]') then refuse(path, '%q is not UTF-8', text) end
   return json.encode(text)
end

---The names in the order of the file. With the widest elements first, all are aligned.
local function orderOf(path, tensors)
   local names = {}
   for name, x in pairs(tensors) do
      if name == METADATA then refuse(path, 'a tensor cannot be named %s', name) end
      arguments.tensor(x, ('%s: %s'):format(path, name))
      table.insert(names, name)
   end
   table.sort(names, function(a, b)
      local first, second = tensors[a]:elementSize(), tensors[b]:elementSize()
      return first > second or first == second and a < b
   end)
   return names
end

local function encodeMetadata(path, metadata)
   local members = {}
   for key, value in pairs(metadata) do
      table.insert(members, quoted(path, key) .. ':' .. quoted(path, value))
   end
   table.sort(members)
   return ('"%s":{%s}'):format(METADATA, table.concat(members, ','))
end

local ENTRY = '%s:{"dtype":"%s","shape":[%s],"data_offsets":[%.0f,%.0f]}'

local function encodeHeader(path, names, tensors, metadata)
   local members, from = { metadata and encodeMetadata(path, metadata) }, 0
   for _, name in ipairs(names) do
      local x, sizes = tensors[name], {}
      local header, to = handles.header(x), from + x:nElement() * x:elementSize()
      for d = 1, header.dim do
         sizes[d] = ('%.0f'):format(tonumber(header.size[d - 1]))
      end
      members[#members + 1] =
         ENTRY:format(quoted(path, name), CODES[header.dtype], table.concat(sizes, ','), from, to)
      from = to
   end
   local text = '{' .. table.concat(members, ',') .. '}'
   if #text > LONGEST_HEADER then
      refuse(path, 'the header would have %d bytes, and the limit is %d', #text, LONGEST_HEADER)
   end
   return text .. (' '):rep(-#text % LENGTH_BYTES)
end

local function writeAll(stream, header, names, tensors)
   stream:writeBytes(ffi.new('uint64_t[1]', #header), LENGTH_BYTES)
   stream:writeBytes(header)
   for _, name in ipairs(names) do
      local x = handles.toDevice(tensors[name]:detach(), C.TH_CPU):contiguous()
      local size = x:nElement() * x:elementSize()
      -- Emptying x afterwards frees a copy at once, and keeps it alive until then.
      if size > 0 then stream:writeBytes(TH.C.TH_data(x), size) end
      x:set()
   end
end

local SAVE_OPTIONS = { metadata = true }

---Writes named tensors, such as a module's `stateDict()`. If anything goes wrong, what the file
---held stays whole.
---@param path string
---@param tensors table<string, torch.Tensor>
---@param options? { metadata?: table<string, string> }
function safetensors.save(path, tensors, options)
   Stream.checkName(path, 'safetensors.save')
   local metadata = arguments.options(options, SAVE_OPTIONS, 'safetensors.save').metadata
   if not isObject(tensors) then
      refuse(path, 'expected a table of tensors by name, got %s', describe(tensors))
   elseif metadata ~= nil and not isObject(metadata, true) then
      refuse(path, 'the metadata is not a map of strings')
   end
   local names = orderOf(path, tensors)
   local header = encodeHeader(path, names, tensors, metadata)
   Stream.replace(path, writeAll, header, names, tensors)
end

return safetensors
