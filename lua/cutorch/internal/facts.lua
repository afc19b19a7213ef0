---THC's descriptions of itself and of its devices, as tables.
local TH = require 'torch.internal.TH'
local THC = require 'cutorch.internal.THC'
local cuda = require 'torch.internal.cuda'
local ffi = require 'ffi'

local facts = {}

local PROPERTIES = [[
   major minor multiProcessorCount warpSize regsPerBlock maxThreadsPerBlock
   maxThreadsPerMultiProcessor clockRate memoryClockRate memoryBusWidth l2CacheSize pciBusID
   pciDeviceID pciDomainID integrated canMapHostMemory computeMode kernelExecTimeoutEnabled
   totalGlobalMem totalConstMem sharedMemPerBlock
]]

---The numeric fields of a struct that `fill` fills. The stand-in, which is Lua, gets a table.
---@return table numbers
---@return any struct
local function read(ctype, fields, fill)
   local struct, numbers = cuda.isStandIn() and {} or ffi.new(ctype), {}
   fill(struct)
   for field in fields:gmatch('%w+') do
      numbers[field] = tonumber(struct[field]) or 0
   end
   return numbers, struct
end

---@return { driver: integer, runtime: integer, cublas: integer, cudnn: integer }
function facts.versions()
   return (read('THCVersions', 'driver runtime cublas cudnn', THC.THC_versions))
end

---@param device integer
---@return table
function facts.properties(device)
   local function fill(struct) TH.check(THC.THC_properties(device, struct)) end
   local properties, struct = read('THCProperties', PROPERTIES, fill)
   properties.name = ffi.string(struct.name)
   return properties
end

return facts
