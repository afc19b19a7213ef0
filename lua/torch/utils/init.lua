---Threads, clocks and script loading, and the utility classes.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local paths = require 'paths'
local system = require 'paths.internal.system'

---@class torch
local torch = require 'torch.internal.package'

local C, raise, describe = TH.C, TH.raise, arguments.describe

require 'torch.utils.CmdLine'
require 'torch.utils.Tester'
require 'torch.utils.Timer'

---How many processor cores this process may use, within its container's quota.
---@return integer
function torch.getnumcores() return C.TH_coreCount() end

---How many threads the calling thread's operations use.
---@return integer
function torch.getnumthreads() return C.TH_threadCount() end

---Sets how many threads the calling thread's operations use, matrix products included.
---@param count integer
function torch.setnumthreads(count)
   count = arguments.integer(count, 'setnumthreads')
   if math.abs(count) >= 2 ^ 31 then raise('setnumthreads: %s is out of range', describe(count)) end
   TH.check(C.TH_setThreadCount(count))
end

---Accepted for Torch7's sake: tensor memory always counts toward the next garbage collection.
---@param enabled boolean
function torch.setheaptracking(enabled)
   if type(enabled) ~= 'boolean' then
      raise('setheaptracking: expected a boolean, got %s', describe(enabled))
   end
end

---Accepted for Torch7's sake: a thread needs no setting up.
function torch.updatethreadlocals() end

---The time, in seconds since 1970.
---@return number
function torch.tic() return system.wallTime() end

---The seconds that have passed since `torch.tic` gave `start`.
---@param start number
---@return number
function torch.toc(start) return system.wallTime() - arguments.number(start, 'toc') end

---Whether a Lua file, such as `io.stdout`, is a terminal.
---@param file file*
---@return boolean
function torch.isatty(file)
   if not io.type(file) then raise('isatty: expected a Lua file, got %s', describe(file)) end
   return system.isTerminal(file)
end

---The folder from which `require` would load a Lua package, or nil.
---@param name? string (default 'torch')
---@return string?
function torch.packageLuaPath(name)
   local file = package.searchpath(name or 'torch', package.path)
   return file and paths.dirname(file)
end

---Runs a Lua file from a package's folder.
---@param name string the package
---@param file string
function torch.include(name, file)
   local folder = torch.packageLuaPath(name)
   if not folder then raise('include: cannot find the package %s', describe(name)) end
   dofile(folder .. '/' .. file)
end

---Runs a Lua file named relative to the calling script.
---@param file string
function _G.include(file) paths.dofile(file, 3) end
