local hdf5 = require 'hdf5.internal.package'
local library = require 'hdf5.internal.library'
local names = require 'hdf5.internal.names'
local objects = require 'hdf5.internal.objects'
local writing = require 'hdf5.internal.writing'

---A folder in a file. Paths are relative to it: names between slashes, or a list of names.
---@class hdf5.HDF5Group
---@field _file hdf5.HDF5File
---@field _path string
---@field _groupID string the same by whichever link the group is reached
---@field _children table<string, hdf5.HDF5Group|hdf5.HDF5DataSet> how programs list a group
local Group = objects.defineClass('hdf5.HDF5Group')

local MOST_DEPTH = 200

---@param file hdf5.HDF5File
---@param path string
---@param identity string
function Group:__init(file, path, identity)
   self._file, self._path, self._groupID = file, path, identity
end

function Group:__index__(key)
   if key ~= '_children' then return false end
   self._children = objects.childrenOf(self._file, self._path, true)
   return self._children, true
end

---The group or the dataset at a path.
---@param path? string|string[]
---@return hdf5.HDF5Group|hdf5.HDF5DataSet
function Group:read(path)
   local whole = names.join(self._path, path or '')
   return objects.find(self._file, whole)
      or library.refuse(self._file, whole, 'there is no such group or dataset') --[[@as any]]
end

---@param group hdf5.HDF5Group
---@param read table<string, table> the groups that have been begun, by identity
local function readAll(group, read, depth)
   if read[group._groupID] then return read[group._groupID] end
   if depth > MOST_DEPTH then
      library.refuse(group._file, group._path, 'groups are nested more than %d deep', MOST_DEPTH)
   end
   local contents = {}
   read[group._groupID] = contents
   for name, child in pairs(objects.childrenOf(group._file, group._path)) do
      local isGroup = torch.isTypeOf(child, hdf5.HDF5Group)
      contents[name] = isGroup and readAll(child --[[@as any]], read, depth + 1) or child:all()
   end
   return contents
end

---Reads all that is in the group, as nested tables. Links to one group give one table.
---@return table
function Group:all() return readAll(self, {}, 0) end

---Writes a tensor as a dataset, or a table as a group. Missing groups above it are made.
---@param path string|string[]
---@param data torch.Tensor|table
---@param options? hdf5.DataSetOptions
function Group:write(path, data, options)
   writing.store(self._file, names.join(self._path, path), data, options, false)
end

---Like `write`, but a dataset that exists grows along its first dimension.
---@param path string|string[]
---@param data torch.Tensor|table
---@param options? hdf5.DataSetOptions
function Group:append(path, data, options)
   writing.store(self._file, names.join(self._path, path), data, options, true)
end

---The group of this name, which is made if need be.
---@param name string
---@return hdf5.HDF5Group
function Group:createChild(name)
   self:write(name, {} --[[@as table]])
   return self:read(name) --[[@as hdf5.HDF5Group]]
end

---The child of this name, or else a new group.
---@param name string
---@return hdf5.HDF5Group|hdf5.HDF5DataSet
function Group:getOrCreateChild(name)
   return objects.find(self._file, names.join(self._path, name)) or self:createChild(name)
end

---Does nothing, as a group holds nothing: closing its file is enough.
function Group:close() end

function Group:__tostring() return ('[HDF5Group %s]'):format(self._path) end
