---The memory of the devices, and the host's page-locked memory.
local TH = require 'torch.internal.TH'
local THC = require 'cutorch.internal.THC'
local arguments = require 'torch.internal.arguments'
local devices = require 'cutorch.internal.devices'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'

---@class cutorch
local cutorch = require 'cutorch.internal.package'

local C = TH.C

---@class torch.Tensor
local Tensor = handles.Tensor

---A device's memory as its driver sees it, to which the blocks in Moonflow's cache are in use.
---@param device? integer by default the current one
---@return integer free bytes
---@return integer total bytes
function cutorch.getMemoryUsage(device)
   local bytes = ffi.new('int64_t[2]')
   TH.check(THC.THC_memoryUsage(devices.check(device, 'getMemoryUsage'), bytes, bytes + 1))
   return tonumber(bytes[0]) or 0, tonumber(bytes[1]) or 0
end

---A device's memory as the cache sees it: `liveBytes` in tensors, their `peakBytes`, `cachedBytes`
---kept for reuse, and the number of `systemRequests` to the driver.
---@param device? integer by default the current one
---@return table<string, integer>
function cutorch.memoryStats(device)
   local stats, numbers = ffi.new('THMemoryStats'), {}
   C.TH_memoryStats(devices.check(device, 'memoryStats'), stats)
   for field in ('liveBytes peakBytes cachedBytes systemRequests'):gmatch('%a+') do
      numbers[field] = tonumber(stats[field])
   end
   return numbers
end

---Collects garbage, and gives a device's cached blocks back to the driver for other programs.
---@param device? integer by default the current one
function cutorch.emptyCache(device)
   device = devices.check(device, 'emptyCache')
   TH.collect()
   TH.check(THC.THC_emptyCache(device))
end

---True: freed memory is kept for reuse.
---@return boolean
function cutorch.isCachingAllocatorEnabled() return true end

---Does nothing: tensor memory always counts towards the next collection.
function cutorch.setHeapTracking() end

local function newPinnedStorage(dtype)
   return handles.adoptStorage(THC.THC_newPinnedStorage(dtype, 0))
end

---Each takes sizes, as numbers or in a LongStorage. The tensor stays page-locked if resized.
---@function cutorch.createCudaHostTensor(...) A FloatTensor in page-locked memory, for `copyAsync`.
---@function cutorch.createCudaHostByteTensor(...) A ByteTensor in page-locked memory.
---@function cutorch.createCudaHostCharTensor(...) A CharTensor in page-locked memory.
---@function cutorch.createCudaHostShortTensor(...) A ShortTensor in page-locked memory.
---@function cutorch.createCudaHostIntTensor(...) An IntTensor in page-locked memory.
---@function cutorch.createCudaHostLongTensor(...) A LongTensor in page-locked memory.
---@function cutorch.createCudaHostFloatTensor(...) A FloatTensor in page-locked memory.
---@function cutorch.createCudaHostDoubleTensor(...) A DoubleTensor in page-locked memory.
---@function cutorch.createCudaHostHalfTensor(...) A HalfTensor in page-locked memory.
---@function cutorch.createCudaHostBFloat16Tensor(...) A BFloat16Tensor in page-locked memory.
for dtype, each in pairs(handles.types) do
   cutorch['createCudaHost' .. each.name .. 'Tensor'] = function(...)
      return each.Tensor.new(TH.call(newPinnedStorage, dtype)):resize(...)
   end
end

cutorch.createCudaHostTensor = cutorch.createCudaHostFloatTensor

---Like `copy`, but between a device and a page-locked tensor it does not wait, if both are
---contiguous and of one type. Leave the page-locked elements alone until `cutorch.synchronize`.
---@param source torch.Tensor
---@return torch.Tensor self
function Tensor:copyAsync(source)
   local x = arguments.tensor(self, 'copyAsync')
   TH.call(THC.THC_copyAsync, TH.scope, x, arguments.tensor(source, 'copyAsync'))
   return self
end

---Whether the tensor lies in page-locked memory.
---@return boolean
function Tensor:isPinned()
   local storage = handles.header(arguments.tensor(self, 'isPinned')).storage
   return storage ~= nil and THC.THC_isPinned(storage)
end
