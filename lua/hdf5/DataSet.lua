local arguments = require 'torch.internal.arguments'
local library = require 'hdf5.internal.library'
local objects = require 'hdf5.internal.objects'
local reading = require 'hdf5.internal.reading'

---An array in a file. Its elements are read only when they are asked for.
---@class hdf5.HDF5DataSet
---@field _file hdf5.HDF5File
---@field _path string
---@field _known? hdf5.internal.Description as it last was; the dataset may have grown since
local DataSet = objects.defineClass('hdf5.HDF5DataSet')

---@param file hdf5.HDF5File
---@param path string
---@param description? hdf5.internal.Description
function DataSet:__init(file, path, description)
   self._file, self._path, self._known = file, path, description
   self._datasetID, self._dataspaceID = path, path -- Programs tell a dataset by these.
end

---@param dataset hdf5.HDF5DataSet
local function refresh(dataset)
   local description = library.describe(dataset._file, dataset._path)
   if description.kind ~= 'dataset' then
      library.refuse(dataset._file, dataset._path, 'it is not a dataset')
   end
   dataset._known = description
   return description
end

---The size of each dimension.
---@return integer[]
function DataSet:dataspaceSize() return { unpack(refresh(self).size) } end

---The function that makes an empty tensor of a type that can hold any of the elements.
---@return fun(): torch.Tensor
function DataSet:getTensorFactory()
   local name = reading.tensorType((self._known or refresh(self)).element)
   if not name then library.refuse(self._file, self._path, 'no tensor holds strings') end
   return torch.factory(name --[[@as string]]) --[[@as function]]
end

---Reads all the elements.
---@return torch.Tensor|string|table data strings come in nested lists
function DataSet:all()
   local known = refresh(self)
   return reading.box(self._file, self._path, known.element, nil, known.size)
end

---The first and the last position of a range.
local function ends(range)
   if type(range) ~= 'table' then range = { range, range } end
   return arguments.integer(range[1], 'partial'), arguments.integer(range[2], 'partial')
end

---Reads a part, which keeps all the dimensions.
---@param ... integer[]|integer for each dimension, `{ first, last }` or one position
---@return torch.Tensor|string|table
function DataSet:partial(...)
   local known, ranges = self._known or refresh(self), { ... }
   if #ranges ~= #known.size then
      local text = 'partial needs a range for each of %d dimensions, but got %d'
      library.refuse(self._file, self._path, text, #known.size, #ranges)
   end
   local start, size = {}, {}
   for d = 1, #ranges do
      local first, last = ends(ranges[d])
      if last > known.size[d] then known = refresh(self) end
      if first < 1 or last > known.size[d] or last < first - 1 then
         local text = 'the range {%d, %d} does not fit dimension %d, of size %d'
         library.refuse(self._file, self._path, text, first, last, d, known.size[d])
      end
      start[d], size[d] = first - 1, last - first + 1
   end
   return reading.box(self._file, self._path, known.element, start, size)
end

---Does nothing, as a dataset holds nothing: closing its file is enough.
function DataSet:close() end

function DataSet:__tostring() return ('[HDF5DataSet %s]'):format(self._path) end
