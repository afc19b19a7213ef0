---The memory of batches: ordinary, or page-locked so that a CUDA device can read it by itself.
local TH = require 'torch.internal.TH'
local cuda = require 'torch.internal.cuda'
local handles = require 'torch.internal.handles'
local product = require 'torch.internal.product'
local torch = require 'torch.internal.package'

local memory = {}

---Whether there is a device, for which memory can be pinned.
---@return boolean
function memory.canPin() return cuda.library() ~= nil end

---@param typeName string
---@param sizes integer[]
---@return torch.Tensor
function memory.ordinary(typeName, sizes)
   return torch.getconstructortable(typeName)():resize(torch.LongStorage(sizes))
end

local function newPinnedStorage(dtype, size)
   return handles.adoptStorage(assert(cuda.library()).THC_newPinnedStorage(dtype, size))
end

---The same, but pinned if that can be.
---@param typeName string
---@param sizes integer[]
---@return torch.Tensor
function memory.pinned(typeName, sizes)
   local x, count = torch.getconstructortable(typeName)(), product(sizes)
   if not typeName:find('Cuda') and memory.canPin() then
      x:set(TH.call(newPinnedStorage, handles.header(x).dtype, count))
   end
   return x:resize(torch.LongStorage(sizes))
end

---A value with pinned copies in place of the tensors in it and in its plain tables.
---@param value any
---@return any
function memory.pin(value)
   if torch.isTensor(value) and value:dim() > 0 then
      return memory.pinned(value:type(), value:size():totable()):copy(value:detach())
   end
   if type(value) ~= 'table' or getmetatable(value) then return value end
   local copy = {}
   for key, field in pairs(value) do
      copy[key] = memory.pin(field)
   end
   return copy
end

return memory
