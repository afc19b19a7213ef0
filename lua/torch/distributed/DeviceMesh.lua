---The ranks of a job as a grid.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local job = require 'torch.distributed.internal.job'
local meshes = require 'torch.distributed.internal.meshes'
local options = require 'torch.internal.options'
local product = require 'torch.internal.product'

local torch = require 'torch.internal.package'

---@class torch.distributed
local distributed = torch.distributed

local raise, describe = TH.raise, arguments.describe

---A grid of all the ranks, with up to four dimensions. A global tensor has a layout along each, so
---that kinds of parallelism combine. `mesh.name` and `mesh[i]` are the line along one dimension
---that this rank is in: a mesh itself, and a `group` for collectives. `mesh[{ 'a', 'b' }]` has
---several.
---@class torch.distributed.DeviceMesh
---@field ndim integer
---@field shape integer[]
---@field grid torch.internal.Grid private
---@field axes integer[] private
---@field mask integer private
---@field [any] any
local DeviceMesh = meshes.Mesh

---Appends the numbers of nested lists to `ranks`, and sees that the lists are equally long.
local function flatten(name, value, depth, sizes, ranks)
   if type(value) == 'table' and (#value == sizes[depth] or not sizes[depth] and #ranks == 0) then
      if depth > TH.C.TH_MAX_AXES then
         raise('%s: a mesh can have up to %d dimensions', name, depth - 1)
      end
      sizes[depth] = #value
      for _, item in ipairs(value) do
         flatten(name, item, depth + 1, sizes, ranks)
      end
   elseif options.count.accepts(value) and depth > 1 and depth == #sizes + 1 then
      table.insert(ranks, value)
   else
      raise(
         '%s: expected a list of ranks, or equally long lists of them, got %s',
         name,
         describe(value)
      )
   end
end

local function checkRanks(name, ranks)
   local size, seen = job.world().size, {}
   if #ranks ~= size then
      raise('%s: the mesh has %d ranks, but the job has %d', name, #ranks, size)
   end
   for _, rank in ipairs(ranks) do
      if rank >= size or seen[rank] then
         raise('%s: the mesh must have each rank from 0 to %d once', name, size - 1)
      end
      seen[rank] = true
   end
end

local OPTIONS = { meshDimNames = { options.listOf(options.text) } }

local function new(name, ranks, sizes, given)
   local names, seen = options.resolve(name, OPTIONS, given).meshDimNames or {}, {}
   if names[1] and #names ~= #sizes then
      raise('%s: there are %d names for %d dimensions', name, #names, #sizes)
   end
   for _, each in ipairs(names) do
      if
         seen[each]
         or DeviceMesh[each] ~= nil
         or (' ndim shape grid axes mask '):find(' ' .. each .. ' ', 1, true)
      then
         raise('%s: the name %q is taken', name, each)
      end
      seen[each] = true
   end
   checkRanks(name, ranks)
   return meshes.new(ranks, sizes, names)
end

---A mesh serves tensors on any device, so PyTorch's first argument may be left out.
local function withoutDeviceType(first, ...)
   if first == 'cpu' or first == 'cuda' then return ... end
   return first, ...
end

local SHAPE = options.listOf(options.period)

local function ofShape(name, shape, given)
   local ranks = job.world().group.ranks
   if #options.read(name, 'the shape', SHAPE, shape) == 0 or #shape > TH.C.TH_MAX_AXES then
      raise('%s: a mesh can have from 1 to %d dimensions, not %d', name, TH.C.TH_MAX_AXES, #shape)
   elseif product(shape) ~= #ranks then
      raise(
         '%s: a %s mesh has %d ranks, but the job has %d',
         name,
         table.concat(shape, 'x'),
         product(shape),
         #ranks
      )
   end
   return new(name, ranks, { unpack(shape) }, given)
end

---The mesh of this shape that has the ranks in order, so that neighbours share the last dimension.
---Every rank makes it together. PyTorch's first argument, `'cpu'` or `'cuda'`, may come before.
---```lua
---local shape = { torch.distributed.worldSize(), 1 }
---local mesh = torch.distributed.initDeviceMesh(shape, { meshDimNames = { 'data', 'tensor' } })
---print(mesh.ndim, mesh.tensor:size()) --> 2 1
---```
---@param shape integer[]
---@param given? { meshDimNames?: string[] }
---@return torch.distributed.DeviceMesh
function distributed.initDeviceMesh(shape, given, ...)
   return ofShape('initDeviceMesh', withoutDeviceType(shape, given, ...))
end

---The same from nested lists of the ranks, such as `{ { 0, 2 }, { 1, 3 } }`, or a tensor of them. A
---list without a 0 is a shape.
---@param ranks table|torch.Tensor
---@param given? { meshDimNames?: string[] }
---@return torch.distributed.DeviceMesh
function distributed.DeviceMesh(ranks, given, ...)
   local name, list, sizes = 'DeviceMesh', {}, {}
   ranks, given = withoutDeviceType(ranks, given, ...)
   if torch.isTensor(ranks) then ranks = ranks:totable() end
   if SHAPE.accepts(ranks) then return ofShape(name, ranks, given) end
   flatten(name, ranks, 1, sizes, list)
   return new(name, list, sizes, given)
end

---The axis of a dimension that is given by its place or its name.
local function findAxis(self, dim)
   for place, axis in ipairs(self.axes) do
      if dim == place or dim == self.grid.names[axis] then return axis end
   end
end

local function axisOf(self, dim, name)
   if dim == nil and self.ndim == 1 then return self.axes[1] end
   return dim ~= nil and findAxis(self, dim)
      or raise('%s: %s has no dimension %s', name, self, describe(dim))
end

function DeviceMesh:__index__(key)
   if DeviceMesh[key] ~= nil or type(key) == 'string' and key:find('^_') then return end
   local axes = 0
   for _, dim in ipairs(type(key) == 'table' and key or { key }) do
      -- A misspelt name must not be nil, which as an option would mean all the ranks.
      local mayBeNil = type(key) ~= 'table' and (type(key) ~= 'string' or not self.grid.names[1])
      if mayBeNil and not findAxis(self, dim) then return end
      axes = bit.bor(axes, 2 ^ (axisOf(self, dim, 'DeviceMesh') - 1))
   end
   if axes > 0 then return meshes.along(self.grid, axes), true end
end

---How many ranks there are along a dimension, or by default in all.
---@param dim? integer|string
---@return integer
function DeviceMesh:size(dim)
   return dim == nil and product(self.shape) or self.grid.groups[axisOf(self, dim, 'size')].size
end

---This rank's place along a dimension, from 0. A mesh of one dimension needs no `dim`.
---@param dim? integer|string
---@return integer
function DeviceMesh:getLocalRank(dim)
   return self.grid.groups[axisOf(self, dim, 'getLocalRank')].place
end

---Its places along all.
---@return integer[]
function DeviceMesh:getCoordinate()
   local places = {}
   for dim = 1, self.ndim do
      places[dim] = self:getLocalRank(dim)
   end
   return places
end

---The same as `mesh[dim]`.
---@param dim? integer|string
---@return torch.distributed.DeviceMesh
function DeviceMesh:getGroup(dim)
   return meshes.along(self.grid, 2 ^ (axisOf(self, dim, 'getGroup') - 1))
end

function DeviceMesh:__tostring__()
   local dims = {}
   for dim, axis in ipairs(self.axes) do
      local name = self.grid.names[axis]
      dims[dim] = (name and name .. ' = ' or '') .. self.shape[dim]
   end
   return ('DeviceMesh(%s)'):format(table.concat(dims, ', '))
end
