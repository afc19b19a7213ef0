---Choosing among the devices, which count from 1, and waiting for them.
local TH = require 'torch.internal.TH'
local THC = require 'cutorch.internal.THC'
local arguments = require 'torch.internal.arguments'
local devices = require 'cutorch.internal.devices'
local facts = require 'cutorch.internal.facts'

---@class cutorch
local cutorch = require 'cutorch.internal.package'

---The number of devices.
---@return integer
function cutorch.getDeviceCount() return devices.count end

---This thread's current device, on which new tensors are made.
---@return integer
function cutorch.getDevice() return THC.THC_device() end

---Chooses this thread's current device.
---@param device integer
function cutorch.setDevice(device)
   TH.check(THC.THC_setDevice(devices.check(arguments.integer(device, 'setDevice'), 'setDevice')))
end

---Calls `work(...)` with another current device, which is undone even if that fails.
---@param device integer
---@param work function
---@param ... any
---@return any ... what `work` returns
function cutorch.withDevice(device, work, ...)
   return devices.with(devices.check(device, 'withDevice'), work, ...)
end

---Waits for all the work on the current device, and raises any fault that a kernel found.
function cutorch.synchronize() TH.check(THC.THC_synchronize(THC.THC_device())) end

---Waits for all the work on every device.
function cutorch.synchronizeAll()
   for device = 1, devices.count do
      TH.check(THC.THC_synchronize(device))
   end
end

---A table of facts under CUDA's names, such as `name`, `major`, `minor`, `totalGlobalMem` and
---`multiProcessorCount`, and with `freeGlobalMem`.
---@param device? integer by default the current one
---@return table
function cutorch.getDeviceProperties(device)
   local properties = facts.properties(devices.check(device, 'getDeviceProperties'))
   properties.freeGlobalMem = cutorch.getMemoryUsage(device)
   return properties
end

---The version of CUDA that Moonflow runs on, such as 13000.
---@return integer
function cutorch.getRuntimeVersion() return facts.versions().runtime end

---The latest version of CUDA that the driver supports.
---@return integer
function cutorch.getDriverVersion() return facts.versions().driver end

---Whether copies from one device reach the other's memory directly.
---@param device integer
---@param peer integer
---@return boolean
function cutorch.getPeerToPeerAccess(device, peer)
   local name = 'getPeerToPeerAccess'
   return TH.call(THC.THC_peerAccess, devices.check(device, name), devices.check(peer, name))
end

---Allows or forbids that. It is allowed at first, wherever the hardware can do it.
---@param device integer
---@param peer integer
---@param enabled boolean
function cutorch.setPeerToPeerAccess(device, peer, enabled)
   local name = 'setPeerToPeerAccess'
   device, peer = devices.check(device, name), devices.check(peer, name)
   TH.check(THC.THC_setPeerAccess(device, peer, not not enabled))
end
