---The functions of THC/THC.h for devices that are the CPU under other names. Its kernels finish
---before they return, so streams and events have nothing to order, and it has one generator.
local TH = require 'torch.internal.TH'

local C = TH.C

local function succeed() return true end

local function newObject() return {} end

---The bytes of memory that are available, and of all.
local function memory()
   local file = assert(io.open('/proc/meminfo'))
   local text = file:read('*a')
   file:close()
   return text:match('MemAvailable:%s*(%d+)') * 1024, text:match('MemTotal:%s*(%d+)') * 1024
end

local function addDevices(THC, count)
   local current = 1
   function THC.THC_init() return C.TH_standInForDevices(count) end
   function THC.THC_deviceCount() return count end
   function THC.THC_device() return current end

   function THC.THC_setDevice(device)
      current = device
      return true
   end

   ---Programs choose their paths by the capability and by cuDNN's version, so both are recent ones.
   function THC.THC_properties(_, properties)
      properties.name = 'CPU'
      properties.major, properties.multiProcessorCount = 8, C.TH_coreCount()
      properties.totalGlobalMem = select(2, memory())
      return true
   end

   function THC.THC_versions(versions) versions.cudnn = 90000 end
   function THC.THC_peerAccess() return true end
   THC.THC_synchronize, THC.THC_setPeerAccess = succeed, succeed
end

local function addMemory(THC)
   function THC.THC_memoryUsage(_, free, total)
      free[0], total[0] = memory()
      return true
   end

   function THC.THC_emptyCache()
      C.TH_emptyCache()
      return true
   end

   function THC.THC_newPinnedStorage(dtype, size) return C.TH_newStorage(dtype, C.TH_CPU, size) end
   function THC.THC_isPinned() return false end
   THC.THC_copyAsync = C.TH_copy
end

local function addStreams(THC)
   local clock = torch.Timer()
   THC.THC_newStream, THC.THC_newEvent = newObject, newObject
   for name in ('setStream synchronizeStream streamWait waitForEvent'):gmatch('%a+') do
      THC['THC_' .. name] = succeed
   end
   THC.THC_synchronizeEvent, THC.THC_eventDone = succeed, succeed

   function THC.THC_recordEvent(event)
      event.time = clock:time().real
      return true
   end

   function THC.THC_elapsed(start, finish) return finish.time - start.time end
end

local function addSwitches(THC)
   local switches = {}
   for i, name in ipairs {
      'TF32_MATMUL',
      'TF32_CONVOLUTION',
      'CUDNN_BENCHMARK',
      'CUDNN_FASTEST',
      'CUDNN_DETERMINISTIC',
      'BLOCKING',
   } do
      THC['THC_' .. name], switches[i] = i, false
   end
   function THC.THC_switch(which) return switches[which] end

   function THC.THC_setSwitch(which, on)
      switches[which] = on
      return true
   end
end

---@param count integer how many devices there are to be
---@return table
return function(count)
   local THC = {}
   addDevices(THC, count)
   addMemory(THC)
   addStreams(THC)
   addSwitches(THC)
   return THC
end
