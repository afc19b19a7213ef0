---Checks of device numbers, and running code on a device.
local TH = require 'torch.internal.TH'
local THC = require 'cutorch.internal.THC'
local arguments = require 'torch.internal.arguments'

local devices = {}

---@type integer
devices.count = THC.THC_deviceCount()

---The number of a device, by default the current one.
---@param value any
---@param name string
---@return integer
function devices.check(value, name)
   if value == nil then return THC.THC_device() end
   local device = arguments.integer(value, name)
   if device < 1 or device > devices.count then
      TH.raise('%s: there is no device %s; they count from 1 to %d', name, value, devices.count)
   end
   return device
end

local function leave(outer, ok, ...)
   TH.check(THC.THC_setDevice(outer))
   if not ok then error((...), 0) end
   return ...
end

---Calls `work(...)` with `device` as the current one.
---@param device integer
---@param work function
---@return any ...
function devices.with(device, work, ...)
   local outer = THC.THC_device()
   TH.check(THC.THC_setDevice(device))
   return leave(outer, pcall(work, ...))
end

return devices
