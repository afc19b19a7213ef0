---The memory of batches: ordinary, or page-locked so that a CUDA device can read it by itself.
local TH = require 'torch.internal.TH'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'
local torch = require 'torch.internal.package'

local memory = {}

-- Under names of their own, so that they do not clash with cutorch's declarations.
ffi.cdef [[
bool moonflow_initDevices(void) asm("THC_init");
THStorage *moonflow_newPinnedStorage(THDtype, int64_t) asm("THC_newPinnedStorage");
]]

local THC

---Whether there is a device, for which memory can be pinned.
---@return boolean
function memory.canPin()
   if THC ~= nil then return THC ~= false end
   local folder = assert(package.searchpath('torch.native', package.cpath)):match('^(.*)/')
   local found, library = pcall(ffi.load, os.getenv('MOONFLOW_THC') or folder .. '/libTHC.so')
   THC = found and library.moonflow_initDevices() and library
   TH.C.TH_takeError()
   return THC ~= false
end

---@param typeName string
---@param sizes integer[]
---@return torch.Tensor
function memory.ordinary(typeName, sizes)
   return torch.getconstructortable(typeName)():resize(torch.LongStorage(sizes))
end

local function newPinnedStorage(dtype, size)
   return handles.adoptStorage(THC.moonflow_newPinnedStorage(dtype, size))
end

---The same, but pinned if that can be.
---@param typeName string
---@param sizes integer[]
---@return torch.Tensor
function memory.pinned(typeName, sizes)
   local x, count = torch.getconstructortable(typeName)(), 1
   for _, size in ipairs(sizes) do
      count = count * size
   end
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
