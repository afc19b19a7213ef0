---How tensors and storages are stored in files.
local Stream = require 'torch.io.stream'
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'

local C = TH.C
local INT, LONG = C.TH_INT, C.TH_LONG

---@class torch.Storage
local Storage = handles.Storage

---@class torch.Tensor
local Tensor = handles.Tensor

---Calls `transfer` on a storage for the CPU that stands for one on a device. cutorch stores halves
---as their bytes, even in an ASCII file.
local function throughHost(stream, storage, transfer)
   local dtype, binary = handles.pointer(storage).dtype, stream.file.binary
   local host = handles.types[dtype].Storage.__new()
   stream.file.binary = binary or dtype == C.TH_HALF
   local ok, problem = pcall(transfer, host)
   stream.file.binary = binary
   host:resize(0)
   if not ok then error(problem, 0) end
end

---Writes the size and the elements. `File:writeObject` calls this.
---@param file torch.File
function Storage:write(file)
   local stream = Stream.of(file, 'write', 'writable')
   stream:writeNumber(LONG, Storage.size(self))
   if handles.pointer(self).device == C.TH_CPU then
      stream:writeStorage(self)
   else
      throughHost(
         stream,
         self,
         function(host) stream:writeStorage(host:resize(#self):copy(self)) end
      )
   end
end

---Takes on the size and the elements that `write` stored.
---@param file torch.File
function Storage:read(file)
   local stream = Stream.of(file, 'read', 'readable')
   local device, count = arguments.storage(self, 'read').device, stream:readNumber(LONG)
   if device == C.TH_CPU then return stream:readStorage(self, count) end
   throughHost(stream, self, function(host)
      stream:readStorage(host, count)
      self:resize(#host):copy(host)
   end)
end

local ONE = ffi.new('int64_t[1]', 1)

---Writes the sizes, the strides, the offset and the whole storage. `File:writeObject` calls this.
---@param file torch.File
function Tensor:write(file)
   local stream = Stream.of(file, 'write', 'writable')
   local header = handles.header(arguments.tensor(self, 'write'))
   handles.checkSavable(self)
   TH.call(C.TH_readable, self)
   local dims, sizes, strides = self:dim(), header.size, header.stride
   -- To Torch7, a tensor of no dimensions has no elements.
   if header.dim == 0 then
      dims, sizes, strides = 1, ONE, ONE
   end
   stream:writeNumber(INT, dims)
   stream:writeElements(LONG, sizes, dims)
   stream:writeElements(LONG, strides, dims)
   stream:writeNumber(LONG, self:storageOffset())
   file:writeObject(self:storage())
end

local Geometry = ffi.typeof('struct { THShape shape; int64_t stride[TH_MAX_DIMS]; }') --[[@as any]]

---@param stream torch.internal.Stream
---@return any geometry
---@return number offset
---@return number needed how many elements the storage must have
local function readGeometry(stream)
   local geometry, dims = Geometry(), stream:readNumber(INT)
   if dims < 0 or dims > C.TH_MAX_DIMS then
      stream:refuse('a tensor can have 0 to %d dimensions, not %d', C.TH_MAX_DIMS, dims)
   end
   geometry.shape.dim, geometry.stride[0] = math.max(dims, 1), 1
   stream:readElements(LONG, geometry.shape.size, dims, true)
   stream:readElements(LONG, geometry.stride, dims, true)
   local offset = stream:readNumber(LONG) - 1
   if offset < 0 then stream:refuse('a tensor cannot have the storage offset %.0f', offset + 1) end

   local needed, isEmpty = offset + 1, dims == 0
   for d = 0, dims - 1 do
      local size, stride = tonumber(geometry.shape.size[d]), tonumber(geometry.stride[d])
      if size < 0 or stride < 0 then
         stream:refuse('a tensor cannot have the size %.0f with the stride %.0f', size, stride)
      end
      needed, isEmpty = needed + (size - 1) * stride, isEmpty or size == 0
   end
   return geometry, offset, isEmpty and 0 or needed
end

---Becomes the view that `write` stored.
---@param file torch.File
function Tensor:read(file)
   local stream = Stream.of(file, 'read', 'readable')
   local own = handles.typeOf(handles.header(arguments.tensor(self, 'read')))
   local geometry, offset, needed = readGeometry(stream)
   local storage = file:readObject()
   if storage ~= nil and getmetatable(storage) ~= own.Storage then
      stream:refuse('a %s cannot view %s', own.Tensor.__typename, arguments.describe(storage))
   end
   local size, pointer = storage and #storage or 0, storage and handles.pointer(storage)
   if needed > size then
      stream:refuse('a tensor needs %.0f elements of a storage that has %.0f', needed, size)
   end
   TH.call(C.TH_setStorage, TH.scope, self, pointer, offset, geometry.shape, geometry.stride)
end
