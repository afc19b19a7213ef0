---The way to libhdf5, which runs in another process: protocol.h says why.
local TH = require 'torch.internal.TH'
local paths = require 'paths'

local module = package.searchpath('hdf5.native', package.cpath)
if not module then
   error(
      'hdf5 needs libhdf5, which was missing when Moonflow was built. Install it '
         .. '(on Debian or Ubuntu: apt-get install libhdf5-dev), and build Moonflow again',
      0
   )
end

local native = require 'hdf5.native'
native.setUp(paths.concat(paths.dirname(module), 'hdf5-server'))

local library = {}

---Raises an error that names a file, and a path in it.
---@param file hdf5.HDF5File
---@param path string
---@param message string a format
---@param ... any
function library.refuse(file, path, message, ...)
   TH.raise('%s: %s: %s', file._filename, path, message:format(...))
end

---Sends a request about a path in a file. client/module.c lists the operations and their arguments.
---@param file hdf5.HDF5File
---@param operation string
---@param path string
---@param ... any
---@return string answer
function library.call(file, operation, path, ...)
   local answer, problem = native.call(file._fileID, operation, path, ...)
   if not answer then library.refuse(file, path, '%s', problem) end
   return answer
end

---@class hdf5.internal.Description
---@field kind 'none'|'type'|'group'|'dataset'|'unreadable'
---@field identity? string of a group
---@field element? string of a dataset
---@field size? integer[] of a dataset

---What a path leads to.
---@param file hdf5.HDF5File
---@param path string
---@param isLenient? boolean whether to answer 'unreadable' in place of an error
---@return hdf5.internal.Description
function library.describe(file, path, isLenient)
   local answer, problem = native.call(file._fileID, 'describe', path)
   if not (answer or isLenient) then library.refuse(file, path, '%s', problem) end
   local kind, word, rest = (answer or 'unreadable'):match('^(%a+) ?(%w*)(.*)')
   if kind ~= 'dataset' then return { kind = kind, identity = word } end
   local size = {}
   for digits in rest:gmatch('%d+') do
      size[#size + 1] = tonumber(digits)
   end
   return { kind = kind, element = word, size = size }
end

-- The collector does not know that each open file is a process.
local LEAST_CROWD = 16
local crowd = LEAST_CROWD

---@param filename string an absolute path
---@param mode 'r'|'a'|'w'|'w-'
---@return integer handle
function library.open(filename, mode)
   if native.count() >= crowd then
      collectgarbage()
      crowd = LEAST_CROWD + 2 * native.count()
   end
   local handle, problem = native.open(filename, mode)
   if not handle and native.count() > 0 then
      collectgarbage() -- A file that the program has forgotten may be in the way.
      handle, problem = native.open(filename, mode)
   end
   if not handle then TH.raise('%s: %s', filename, problem) end
   return handle
end

---@param handle integer
---@param filename string
function library.close(handle, filename)
   local ok, problem = native.close(handle)
   if not ok then TH.raise('%s: %s', filename, problem) end
end

---A value whose collection gives up the handle.
---@param handle integer
---@return userdata
function library.newGuard(handle)
   local guard = newproxy(true)
   getmetatable(guard).__gc = function() native.abandon(handle) end
   return guard
end

return library
