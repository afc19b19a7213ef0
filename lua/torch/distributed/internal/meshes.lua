---Meshes, and the groups of ranks along their dimensions. A *grid* is all the ranks of the job in
---some shape. A mesh is some of a grid's dimensions, which TH calls axes, as this rank sees them.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local classes = require 'torch.internal.classes'
local ffi = require 'ffi'
local job = require 'torch.distributed.internal.job'

local meshes = {}

---`torch.distributed` gives it its methods.
meshes.Mesh = classes.define('torch.distributed.DeviceMesh')

---@class torch.internal.Grid
---@field number integer TH's
---@field names string[]
---@field groups torch.internal.Group[] this rank's, along each axis
---@field meshes table<integer, torch.distributed.DeviceMesh> by their sets of axes

---By their keys, and the latest with each of TH's numbers.
local grids, numbers, latest = {}, {}, {}

---The ranks that differ from this one only along an axis.
local function lineThrough(ranks, sizes, axis)
   local at, stride, line = 0, 1, {}
   while ranks[at + 1] ~= job.world().rank do
      at = at + 1
   end
   for later = axis + 1, #sizes do
      stride = stride * sizes[later]
   end
   local first = at - math.floor(at / stride) % sizes[axis] * stride
   for place = 1, sizes[axis] do
      line[place] = ranks[first + (place - 1) * stride + 1]
   end
   return line
end

local function newNumber(ranks, sizes, key)
   local native = ffi.new('THMesh', #sizes) --[[@as any]]
   local groups = {}
   for axis = 1, #sizes do
      local description = ('the making of dimension %d of the mesh %s'):format(axis, key)
      groups[axis] = job.divide(lineThrough(ranks, sizes, axis), description)
      native.axis[axis - 1] = { groups[axis].size, groups[axis].place, groups[axis].number }
   end
   local number = TH.C.TH_addMesh(native)
   TH.check(number > 0)
   return { number = number, groups = groups }
end

---@param grid torch.internal.Grid
---@param axes integer a set, with a bit for each
---@return torch.distributed.DeviceMesh
function meshes.along(grid, axes)
   if grid.meshes[axes] then return grid.meshes[axes] end
   local mesh = { grid = grid, mask = axes, axes = {}, shape = {} }
   for axis, group in ipairs(grid.groups) do
      if bit.band(axes, 2 ^ (axis - 1)) ~= 0 then
         table.insert(mesh.axes, axis)
         table.insert(mesh.shape, group.size)
      end
   end
   mesh.ndim = #mesh.axes
   grid.meshes[axes] = classes.instantiate(mesh --[[@as any]], meshes.Mesh)
   return grid.meshes[axes]
end

---Every rank calls it. The same arguments give the same mesh again, with no exchange.
---@param ranks integer[] all of the job's, in row-major order
---@param sizes integer[]
---@param names string[]
---@return torch.distributed.DeviceMesh
function meshes.new(ranks, sizes, names)
   local layout = ('%s of the ranks %s'):format(table.concat(sizes, 'x'), table.concat(ranks, ' '))
   numbers[layout] = numbers[layout] or newNumber(ranks, sizes, layout)
   local key, native = layout .. '\0' .. table.concat(names, '\0'), numbers[layout]
   local grid = grids[key]
      or { number = native.number, groups = native.groups, names = names, meshes = {} }
   grids[key] = grid
   if names[1] or not latest[grid.number] then latest[grid.number] = grid end
   return meshes.along(grid, 2 ^ #sizes - 1)
end

---@param number integer TH's
---@return torch.internal.Grid
function meshes.gridOf(number) return latest[number] end

local whole

---The mesh that an option names, which is by default all the ranks in a line.
---@param given any
---@param name string to blame in an error
---@return torch.distributed.DeviceMesh
function meshes.read(given, name)
   if given == nil then
      whole = whole or meshes.new(job.world().group.ranks, { job.world().size }, {})
      return whole
   elseif getmetatable(given) ~= meshes.Mesh then
      TH.raise(
         '%s: expected a torch.distributed.DeviceMesh, got %s',
         name,
         arguments.describe(given)
      )
   end
   return given
end

---The same for one of one dimension.
---@param given any
---@param name string
---@return torch.distributed.DeviceMesh mesh
---@return torch.internal.Group
function meshes.readLine(given, name)
   local mesh = meshes.read(given, name)
   if mesh.ndim > 1 then
      TH.raise('%s: expected a mesh of one dimension, such as mesh[1], not of %d', name, mesh.ndim)
   end
   return mesh, mesh.grid.groups[mesh.axes[1]]
end

return meshes
