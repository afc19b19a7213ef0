---Questions about a tensor's shape and its place in its storage.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'
local torch = require 'torch.internal.package'

local C, tensor = TH.C, arguments.tensor

---@class torch.Tensor
local Tensor = handles.Tensor

local function headerOf(x, name) return handles.header(tensor(x, name)) end

---To Torch7, the empty tensor has no dimensions.
---@return integer
local function dimOf(header) return header.dim == 1 and header.size[0] == 0 and 0 or header.dim end

---One of the header's sizes or strides, or all of them as a LongStorage.
---@param field 'size'|'stride'
local function query(x, field, dim)
   local header = headerOf(x, field)
   local dims = dimOf(header)
   if dim == nil then
      local all = torch.LongStorage(dims)
      ffi.copy(handles.pointer(all).data, header[field], 8 * dims)
      return all
   end
   local d = arguments.dim(dim, field)
   if d < -dims or d >= dims then
      TH.raise('%s: a tensor of %d dimensions has no dimension %s', field, dims, dim)
   end
   return tonumber(header[field][d < 0 and d + dims or d])
end

---The number of dimensions: 0 for an empty tensor and for a scalar.
---@return integer
function Tensor:dim() return dimOf(headerOf(self, 'dim')) end

Tensor.nDimension = Tensor.dim

---The size of one dimension, or of all.
---```lua
---local x = torch.zeros(2, 3)
---print(x:size(1), x:size()) --> 2 {2, 3}
---```
---@param dim integer
---@return integer
---@overload fun(self: torch.Tensor): torch.Storage
function Tensor:size(dim)
   return query(self, 'size', dim) --[[@as integer]]
end

---@return torch.Storage
function Tensor:__len__()
   return query(self, 'size') --[[@as torch.Storage]]
end

---How many elements of the storage lie between neighbours along one dimension, or along each.
---@param dim integer
---@return integer
---@overload fun(self: torch.Tensor): torch.Storage
function Tensor:stride(dim)
   return query(self, 'stride', dim) --[[@as integer]]
end

---The number of elements.
---@return integer
function Tensor:nElement()
   return tonumber(C.TH_count(tensor(self, 'nElement'))) --[[@as integer]]
end

Tensor.numel, torch.numel = Tensor.nElement, Tensor.nElement

---@function torch.Tensor:elementSize() The size of one element in bytes. It needs no tensor.
---@function torch.Storage:elementSize() The size of one element in bytes. It needs no storage.
handles.forEachType(function(each)
   local bytes = C.TH_dtypeSize(each.dtype)
   local function elementSize() return bytes end
   each.Tensor.elementSize, each.Storage.elementSize = elementSize, elementSize
end)

---The storage that the tensor views, or nil if it has none yet.
---@return torch.Storage
function Tensor:storage()
   local storage = headerOf(self, 'storage').storage
   if storage ~= nil and (storage.pending ~= nil or storage.global ~= nil) then
      TH.call(C.TH_readable, self)
   end
   C.TH_retainStorage(storage)
   return handles.adoptStorage(storage)
end

---The position of the first element in the storage.
---@return integer
function Tensor:storageOffset()
   return tonumber(headerOf(self, 'storageOffset').offset) + 1 --[[@as integer]]
end

---Whether the elements lie in row-major order with no gaps.
---@return boolean
function Tensor:isContiguous() return C.TH_isContiguous(tensor(self, 'isContiguous')) end

---Whether the tensor has the sizes in a LongStorage.
---@param sizes torch.Storage
---@return boolean
function Tensor:isSize(sizes)
   local header, shape = headerOf(self, 'isSize'), arguments.shape('isSize', sizes)
   if handles.shapes[sizes] then return C.TH_sameShape(header.shape, shape) end
   return shape.dim == dimOf(header) and (shape.dim == 0 or C.TH_sameShape(header.shape, shape))
end

---Whether two tensors have the same sizes.
---@param other torch.Tensor
---@return boolean
function Tensor:isSameSizeAs(other)
   return C.TH_sameShape(
      headerOf(self, 'isSameSizeAs').shape,
      headerOf(other, 'isSameSizeAs').shape
   )
end

---Whether the two are the same view of the same storage.
---@param other torch.Tensor
---@return boolean
function Tensor:isSetTo(other)
   return C.TH_isSetTo(tensor(self, 'isSetTo'), tensor(other, 'isSetTo'))
end
