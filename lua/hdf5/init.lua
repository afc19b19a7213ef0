---The `hdf5` package: tensors in HDF5 files, which h5py, MATLAB and R also read and write.
require 'torch'
require 'hdf5.internal.library'

---@class hdf5
local hdf5 = require 'hdf5.internal.package'
_G.hdf5 = hdf5

require 'hdf5.DataSet'
require 'hdf5.DataSetOptions'
require 'hdf5.File'
require 'hdf5.Group'

---Opens a file, or creates one.
---@param filename string
---@param mode? hdf5.Mode 'r' reads, 'r+' also writes, 'a' (the default) also creates, 'w' replaces,
---and 'w-' only creates
---@return hdf5.HDF5File
function hdf5.open(filename, mode)
   local file = hdf5.HDF5File.open(filename, mode)
   hdf5._logger.debug('Opened ' .. tostring(file))
   return file
end

---Programs silence this, or write to it.
hdf5._logger = { debug = function(_) end, warn = print, error = print }

---Prints each file as it is opened.
function hdf5.debugMode() hdf5._logger.debug = print end

return hdf5
