---Finds the CUDA back end: libTHC, the file that MOONFLOW_THC names, or the CPU as its stand-in.
local TH = require 'torch.internal.TH'
local ffi = require 'ffi'
local system = require 'paths.internal.system'

ffi.cdef 'const char *THC_declarations(void);'

local variable = system.variable

local cuda = {}

---How many devices the CPU stands in for. It is in the environment, so threads and ranks see it.
local STAND_INS = 'MOONFLOW_CUDA_ON_CPU'

---Has the CPU stand in for one device, unless the environment has asked for more.
function cuda.askForStandIn()
   if not variable(STAND_INS) then system.setVariable(STAND_INS, 1) end
end

---@return boolean
function cuda.isStandIn() return variable(STAND_INS) ~= nil end

---Whether a device, if there is one, is NVIDIA's and not a stand-in or an emulation.
---@return boolean
function cuda.isReal() return not cuda.isStandIn() and not variable('MOONFLOW_THC') end

---@return any library
---@return string? problem
local function open()
   if cuda.isStandIn() then
      local count = variable(STAND_INS) --[[@as string]]
      if not count:find('^%d%d?$') then return nil, STAND_INS .. ' must be a number of devices' end
      return require('cutorch.internal.standIn')(tonumber(count) --[[@as integer]])
   end
   local path = variable('MOONFLOW_THC') or package.searchpath('libTHC', TH.folder .. '/?.so')
   if not path then return nil, 'this build of Moonflow has no CUDA back end' end
   local loaded, library = pcall(ffi.load, path)
   if not loaded then return nil, 'the CUDA back end cannot be loaded: ' .. tostring(library) end
   ffi.cdef(ffi.string((library --[[@as any]]).THC_declarations()))
   return library
end

local THC, problem

---The functions of THC/THC.h, started; or nil and the reason that there is no device.
---@return any library
---@return string? problem
function cuda.library()
   if not THC and not problem then
      THC, problem = open()
      if THC and not THC.THC_init() then
         THC, problem = nil, ffi.string(TH.C.TH_takeError())
      end
   end
   return THC, problem
end

---Raises an error unless there is a device. The package that is being required can then be required
---again, for the same error: LuaJIT would otherwise report a loop.
---@param name string
function cuda.demand(name)
   if cuda.library() then return end
   package.loaded[name] = nil
   TH.raise('%s: %s. To run the program on the CPU, use th --cuda-on-cpu', name, problem)
end

local function cudaVersion(number) return ('%d.%d'):format(number / 1000, number % 1000 / 10) end

---The versions and the devices, or the reason that there are none, in a line.
---@return string
function cuda.describe()
   if not cuda.library() then
      return problem --[[@as string]]
   end
   if cuda.isStandIn() then return 'the CPU stands in for it' end
   local versions, properties = ffi.new('THCVersions'), ffi.new('THCProperties') --[[@as any]]
   THC.THC_versions(versions)
   local v = versions --[[@as any]]
   local parts = {
      ('%s, driver for %s'):format(cudaVersion(v.runtime), cudaVersion(v.driver)),
      ('cuDNN %d.%d'):format(v.cudnn / 10000, v.cudnn % 10000 / 100),
   }
   for device = 1, THC.THC_deviceCount() do
      TH.check(THC.THC_properties(device, properties))
      local gibibytes = tonumber(properties.totalGlobalMem) / 2 ^ 30
      table.insert(parts, ('%s (%.3g GiB)'):format(ffi.string(properties.name), gibibytes))
   end
   return table.concat(parts, ', ')
end

return cuda
