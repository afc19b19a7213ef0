---Reads the tensors of a model, from its own file or from those beside it.
local Stream = require 'torch.io.stream'
local TH = require 'torch.internal.TH'
local arrays = require 'nn.onnx.operators.arrays'
local ffi = require 'ffi'
local format = require 'nn.onnx.internal.format'
local handles = require 'torch.internal.handles'
local has = require('protobind').has
local lfs = require 'lfs'
local refuse = require 'nn.onnx.load.refuse'
local system = require 'paths.internal.system'

local C = TH.C

local tensors = {}

---Tied weights may name the same bytes, but a small file must not fill the memory that way.
local MOST_READINGS = 4

---@param number integer one of ONNX's element types
---@param what string what has it
---@return integer dtype
function tensors.dtypeOf(number, what)
   local known = format.TYPES[number] or { name = tostring(number) }
   return known.dtype or refuse('%s has the type %s, which is not supported', what, known.name)
end

---The files that hold a model's external data.
---@class nn.onnx.Folder
---@field path string
---@field roots string[] the real folders that they must lie under
---@field taken table<string, number> how many bytes have been read from each

local function directoryOf(path) return path:match('^(.*/)') or './' end

---A hub's cache has links to a folder of contents, so that of the model's own target counts too.
---@param path string of the model
---@return nn.onnx.Folder
function tensors.folderOf(path)
   local folder = assert(system.realPath(directoryOf(path)))
   local roots = { folder:gsub('/?$', '/', 1), directoryOf(system.realPath(path) or folder .. '/') }
   return { path = directoryOf(path), roots = roots, taken = {} }
end

---@param folder nn.onnx.Folder
local function locate(folder, location, what)
   local outside = "the data of %s is at %q, which is not under the model's folder"
   if location:find('^/') or location:find('%z') or ('/' .. location .. '/'):find('/%.%./') then
      refuse(outside, what, location)
   end
   local path = system.realPath(folder.path .. location)
   if not path then
      return refuse('the data of %s is in %q, which is missing from its folder', what, location)
   end
   if path:find(folder.roots[1], 1, true) ~= 1 and path:find(folder.roots[2], 1, true) ~= 1 then
      refuse(outside, what, location)
   elseif lfs.attributes(path, 'mode') ~= 'file' then
      refuse('the data of %s is at %q, which is not a file', what, location)
   end
   return path
end

local function countIn(entries, key, default, what)
   if not entries[key] then return default end
   return tonumber(entries[key]:match('^%d+$') or '')
      or refuse('the %s of the data of %s cannot be %q', key, what, entries[key])
end

---@param folder nn.onnx.Folder
local function readExternal(folder, message, Tensor, count, bytes, what)
   local entries = {}
   for _, entry in ipairs(message.external_data) do
      entries[entry.key] = entry.value
   end
   local path = locate(folder, entries.location or '', what)
   local size, offset = lfs.attributes(path, 'size'), countIn(entries, 'offset', 0, what)
   local length = countIn(entries, 'length', bytes, what)
   folder.taken[path] = (folder.taken[path] or 0) + bytes
   if length ~= bytes then
      refuse('%s needs %.0f bytes, but its data has %.0f', what, bytes, length)
   elseif offset + bytes > size then
      local cut = '%s is cut short: %s ends at offset %.0f of %.0f'
      refuse(cut, entries.location, what, offset + bytes, size)
   elseif folder.taken[path] > MOST_READINGS * size then
      refuse('the tensors take %s more than %d times over', entries.location, MOST_READINGS)
   end
   local x, stream = Tensor.new(count), Stream.of(torch.DiskFile(path):binary(), 'onnx.load')
   if count > 0 then stream:whileUnchanged(stream.readBytesAt, offset, C.TH_data(x), bytes) end
   stream:abandon()
   return x
end

local function fromBytes(Tensor, count, data, bytes)
   local x = Tensor.new(count)
   if count > 0 then ffi.copy(C.TH_data(x), data, bytes) end
   return x
end

local FIELDS =
   { [C.TH_FLOAT] = 'float_data', [C.TH_DOUBLE] = 'double_data', [C.TH_LONG] = 'int64_data' }

---Any type without a field of its own is among the int32s: as values, or if narrow as bits.
local function readList(message, each, count, what)
   local values = message[FIELDS[each.dtype] or 'int32_data']
   if values:nElement() ~= count then
      refuse('%s needs %.0f elements, but has %d', what, count, values:nElement())
   end
   if count == 0 then return each.Tensor.new(0) end
   if not each.isNarrow then return arrays.cast(values, each.dtype) end
   local bits = values:short()
   return fromBytes(each.Tensor, count, bits:data(), 2 * count), bits -- which must outlive the copy
end

local function readElements(folder, message, each, count, what)
   local bytes = count * C.TH_dtypeSize(each.dtype)
   if message.data_location == format.EXTERNAL then
      return readExternal(folder, message, each.Tensor, count, bytes, what)
   elseif not has(message, 'raw_data') then
      return readList(message, each, count, what)
   elseif #message.raw_data ~= bytes then
      refuse('%s needs %.0f bytes, but has %d', what, bytes, #message.raw_data)
   end
   return fromBytes(each.Tensor, count, message.raw_data, bytes)
end

---@param folder nn.onnx.Folder
---@param message table a `Tensor`
---@param what string names it in an error
---@return torch.Tensor
function tensors.read(folder, message, what)
   local each, sizes = handles.types[tensors.dtypeOf(message.data_type, what)], message.dims
   if has(message, 'segment') then refuse('%s is in segments, which are not supported', what) end
   if #sizes > C.TH_MAX_DIMS then
      refuse('%s has %d dimensions, and the limit is %d', what, #sizes, C.TH_MAX_DIMS)
   end
   for _, size in ipairs(sizes) do
      if size < 0 or size >= 2 ^ 53 then refuse('%s cannot have the size %.0f', what, size) end
   end
   local x = readElements(folder, message, each, arrays.product(sizes), what)
   if message.data_type == format.TYPES.bool.number then x = arrays.ops.neScalar(x, 0) end
   return arrays.reshape(x, sizes)
end

return tensors
