local Stream = require 'torch.io.stream'
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local hdf5 = require 'hdf5.internal.package'
local library = require 'hdf5.internal.library'
local paths = require 'paths'

---An open file. It may be sent to other threads, which then share it.
---@class hdf5.HDF5File
---@field _filename string
---@field _fileID integer
---@field _mode string
---@field _guard? userdata
---@field _rootGroup hdf5.HDF5Group
---@field _objects table<string, hdf5.HDF5Group|hdf5.HDF5DataSet> those met so far, by path
local File = torch.class('hdf5.HDF5File', hdf5)

---@alias hdf5.Mode 'r'|'r+'|'a'|'w'|'w-'

-- Every file is only read until the first write, so 'r+' opens it as 'r' does.
local MODES = { r = 'r', ['r+'] = 'r', a = 'a', w = 'w', ['w-'] = 'w-' }

---@param filename string
---@param handle integer
---@param mode hdf5.Mode
---@param root? string the identity of the root group
function File:__init(filename, handle, mode, root)
   self._filename, self._fileID, self._mode = filename, handle, mode
   self._rootGroup = hdf5.HDF5Group(self, '/', root or library.describe(self, '/').identity)
   self._objects = { ['/'] = self._rootGroup }
end

---Opens a file, or creates one.
---@param filename string
---@param mode? hdf5.Mode 'r' reads, 'r+' also writes, 'a' (the default) also creates, 'w' replaces,
---and 'w-' only creates
---@return hdf5.HDF5File
function File.open(filename, mode)
   filename, mode = Stream.checkName(filename, 'hdf5.open'), mode or 'a'
   if not MODES[mode] then
      local text = "hdf5.open: the mode must be 'r', 'r+', 'a', 'w' or 'w-', not %s"
      TH.raise(text, arguments.describe(mode))
   end
   if filename:find('^~/') then filename = paths.home .. filename:sub(2) end
   if not filename:find('^/') then filename = paths.cwd() .. '/' .. filename end
   local handle = library.open(filename, MODES[mode])
   local ok, file = pcall(hdf5.HDF5File, filename, handle, mode)
   if not ok then
      pcall(library.close, handle, filename)
      error(file, 0)
   end
   file._guard = library.newGuard(handle)
   return file
end

---The file's absolute path.
---@return string
function File:filename() return self._filename end

---The group or the dataset at a path.
---@param path? string by default the root
---@return hdf5.HDF5Group|hdf5.HDF5DataSet
function File:read(path) return self._rootGroup:read(path) end

---Reads the whole file, as nested tables.
---@return table
function File:all() return self._rootGroup:all() end

---Writes a tensor as a dataset, or a table as a group. Missing groups above it are made.
---@param path string
---@param data torch.Tensor|table
---@param options? hdf5.DataSetOptions
function File:write(path, data, options) self._rootGroup:write(path, data, options) end

---Like `write`, but a dataset that exists grows along its first dimension.
---@param path string
---@param data torch.Tensor|table
---@param options? hdf5.DataSetOptions
function File:append(path, data, options) self._rootGroup:append(path, data, options) end

---Closes the file for every thread that it was sent to. With mode 'w', it now replaces the old one.
function File:close() library.close(self._fileID, self._filename) end

-- A copy may outlive this object, so from here on only `close` or the exit closes the file.
function File:__write(stream)
   if self._guard then getmetatable(self._guard).__gc = nil end
   stream:writeObject { self._filename, self._fileID, self._mode, self._rootGroup._groupID }
end

function File:__read(stream) self:__init(unpack(stream:readObject())) end

function File:__tostring() return ('[HDF5File: %s]'):format(self._filename) end
