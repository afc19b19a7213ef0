---The groups and datasets of a file, as Lua values. Each is made when it is first asked for, so a
---file opens at once however much it holds.
local hdf5 = require 'hdf5.internal.package'
local library = require 'hdf5.internal.library'
local names = require 'hdf5.internal.names'

local objects = {}

---The object at a path, or nil if no group or dataset is there.
---@param file hdf5.HDF5File
---@param path string
---@param isLenient? boolean whether what cannot be read only says so when it is used
---@return hdf5.HDF5Group|hdf5.HDF5DataSet|nil
function objects.find(file, path, isLenient)
   if file._objects[path] then return file._objects[path] end
   local description = library.describe(file, path, isLenient)
   if description.kind == 'unreadable' then return hdf5.HDF5DataSet(file, path) end
   if description.kind == 'group' then
      file._objects[path] = hdf5.HDF5Group(file, path, description.identity)
   elseif description.kind == 'dataset' then
      file._objects[path] = hdf5.HDF5DataSet(file, path, description)
   end
   return file._objects[path]
end

---The children of a group, by name.
---@param file hdf5.HDF5File
---@param path string
---@param isLenient? boolean
---@return table<string, hdf5.HDF5Group|hdf5.HDF5DataSet>
function objects.childrenOf(file, path, isLenient)
   local children = {}
   for name in library.call(file, 'list', path):gmatch('%Z+') do
      children[name] = objects.find(file, names.join(path, name), isLenient)
   end
   return children
end

---Enters what has been written in the `_children` of the groups above it, where they have any yet.
---@param file hdf5.HDF5File
---@param path string
function objects.announce(file, path)
   while path ~= '/' do
      local parent, name = names.split(path)
      local children = file._objects[parent] and rawget(file._objects[parent], '_children')
      if children then children[name] = objects.find(file, path) end
      path = parent
   end
end

---Defines a class whose objects go to another thread as a file and a path.
---@param name string
---@return any class
function objects.defineClass(name)
   local class = torch.class(name, hdf5)
   function class:__write(stream) stream:writeObject { self._file, self._path, self._groupID } end
   function class:__read(stream) self:__init(unpack(stream:readObject(), 1, 3)) end
   return class
end

return objects
