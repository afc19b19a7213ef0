---Making global tensors, and changing their layouts. TH does everything else with them.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local exchange = require 'torch.distributed.internal.exchange'
local handles = require 'torch.internal.handles'
local job = require 'torch.distributed.internal.job'
local layouts = require 'torch.distributed.internal.layouts'
local meshes = require 'torch.distributed.internal.meshes'
local parts = require 'torch.distributed.internal.parts'

local C, apply, NAME = TH.C, handles.apply, 'toGlobal'

local global = {}

global.ALL_AXES = 2 ^ C.TH_MAX_AXES - 1

---@param x torch.Tensor
---@return torch.Tensor piece which is x if that is local
function global.pieceOf(x)
   if not C.TH_isGlobal(x) then return x end
   return apply(C.TH_pieceOf, x, global.ALL_AXES)
end

---The tensor whose piece is x, along a set of axes.
---@param x torch.Tensor
---@param sizes integer[]
---@param placement any
---@param axes integer
---@param areAlike? boolean whether the pieces are known to be equal where it is broadcast
---@return torch.Tensor
function global.join(x, sizes, placement, axes, areAlike)
   if handles.isOnDevice(x) then job.reachesDevices() end
   return apply(
      C.TH_joinPieces,
      x,
      arguments.shape(NAME, unpack(sizes)),
      placement,
      axes,
      areAlike or false
   )
end

---The same value, with each partial sum added up.
---@param x torch.Tensor
---@return torch.Tensor
function global.summed(x)
   local placement, axes = layouts.placementOf(x), 0
   for k = 0, C.TH_MAX_AXES - 1 do
      if placement.along[k].kind == C.TH_SBP_PARTIAL then
         placement.along[k], axes = { C.TH_SBP_BROADCAST }, axes + 2 ^ k
      end
   end
   return axes > 0 and apply(C.TH_redistribute, x, placement, axes) or x
end

---@param x torch.Tensor
---@return torch.Tensor whole as a local tensor
function global.whole(x)
   local placement = layouts.placementOf(x)
   if placement.mesh == 0 then return x end
   for k = 0, C.TH_MAX_AXES - 1 do
      if placement.along[k].kind ~= C.TH_SBP_LOCAL then
         placement.along[k] = { C.TH_SBP_BROADCAST }
      end
   end
   return global.pieceOf(apply(C.TH_redistribute, x, placement, global.ALL_AXES))
end

---A local x as it is on the first rank, and broadcast wherever `like` is global.
---@param x torch.Tensor
---@param like torch.Tensor
---@return torch.Tensor
function global.sharedLike(x, like)
   local own, whole, axes = layouts.placementOf(like), layouts.placementOf(), 0
   for k = 0, C.TH_MAX_AXES - 1 do
      if own.along[k].kind ~= C.TH_SBP_LOCAL then
         whole.mesh, whole.along[k].kind, axes = own.mesh, C.TH_SBP_BROADCAST, axes + 2 ^ k
      end
   end
   return global.join(x, handles.sizesOf(x), whole, axes)
end

local function exchangeLengths(description, length, group)
   local lengths = torch.LongTensor(group.size):zero()
   lengths[group.place + 1] = length
   exchange.run { kind = 'ALL_REDUCE', description = description, output = lengths, group = group }
   return lengths:totable()
end

local function resume(ok, ...)
   C.TH_setCaptureAside(TH.scope, false)
   if not ok then error((...), 0) end
   return ...
end

---Checks that the ranks' pieces fit together, and gives the length of each along a split. Those are
---the same in every run of a graph, so a capture asks at once.
local function compare(x, sbp, dim, group)
   local sizes = parts.shapeOf(x) --[[@as table]]
   local length = sizes[dim] or 0
   if dim then sizes[dim] = 'N' end
   local description = ('toGlobal of %s, as %s'):format(parts.describe(x, sizes), sbp)
   if not TH.isCapturing() then return exchangeLengths(description, length, group) end
   C.TH_setCaptureAside(TH.scope, true)
   return resume(pcall(exchangeLengths, description, length, group))
end

local function areDealt(lengths, total, sbp)
   local unit = sbp.blockSize * sbp.chunks
   for place, length in ipairs(lengths) do
      if length ~= unit * layouts.dealt(total / unit, #lengths, place - 1) then return false end
   end
   return true
end

---x among zeros, in the place that it has in the whole.
local function padded(x, dim, lengths, place)
   local list = {}
   for i, length in ipairs(lengths) do
      local sizes = parts.resized(parts.shapeOf(x), dim, length)
      list[i] = i == place + 1 and x or apply(C.TH_zeros, x, arguments.shape(NAME, unpack(sizes)))
   end
   local array, count = arguments.tensorList(list, NAME)
   return handles.applyToList(list, C.TH_cat, count, array, dim - 1)
end

---Joins the pieces along one axis. Those of other lengths than a split has become a partial sum.
local function joinAlong(x, grid, axis, sbp)
   local sizes, group, placement = parts.shapeOf(x), grid.groups[axis], layouts.placementOf()
   local dim = sbp.dim and layouts.dimOf(sbp, sizes, NAME)
   local lengths = compare(x, sbp, dim, group)
   if dim then
      sizes[dim] = 0
      for _, length in ipairs(lengths) do
         sizes[dim] = sizes[dim] + length
      end
   end
   if require 'torch.internal.product'(sizes) == 0 then
      TH.raise('%s: a global tensor cannot be empty', NAME)
   end
   layouts.set(placement, grid, axis, sbp, sizes, NAME)
   if dim and not areDealt(lengths, sizes[dim], sbp) then
      if sbp.chunks > 1 then
         TH.raise(
            '%s: pieces of the lengths %s cannot be %s',
            NAME,
            table.concat(lengths, ', '),
            sbp
         )
      end
      x = padded(x, dim, lengths, group.place)
      layouts.set(placement, grid, axis, layouts.PARTIAL, sizes, NAME)
   end
   return global.join(x, sizes, placement, 2 ^ (axis - 1))
end

---x with these layouts along the dimensions of a mesh. Where x is local, it is this rank's piece.
---@param x torch.Tensor
---@param mesh torch.distributed.DeviceMesh
---@param list torch.Sbp[]
---@return torch.Tensor
function global.layOut(x, mesh, list)
   local own, grid = layouts.placementOf(x), mesh.grid
   if own.mesh ~= 0 and own.mesh ~= grid.number then
      x = global.whole(x)
   else
      for dim = mesh.ndim, 1, -1 do
         local axis = mesh.axes[dim]
         if own.along[axis - 1].kind == C.TH_SBP_LOCAL then
            x = joinAlong(x, grid, axis, list[dim])
         end
      end
   end
   local placement, isLent = layouts.placementOf(x), false
   for dim, axis in ipairs(mesh.axes) do
      isLent = isLent or placement.along[axis - 1].lending ~= C.TH_NOT_LENT
      layouts.set(placement, grid, axis, list[dim], parts.shapeOf(x), NAME)
   end
   if C.TH_isPlaced(x, placement) and not isLent then return x end
   return apply(C.TH_redistribute, x, placement, mesh.mask)
end

---The same for an x that is whole wherever it is local. The first rank's counts.
---@param x torch.Tensor
---@param mesh torch.distributed.DeviceMesh
---@param placement any
---@return torch.Tensor
function global.spread(x, mesh, placement)
   local own, whole, axes = layouts.placementOf(x), layouts.placementOf(), 0
   if own.mesh ~= 0 and own.mesh ~= mesh.grid.number then
      TH.raise(
         '%s lies on %s already, which is no part of %s',
         arguments.describe(x),
         meshes.along(meshes.gridOf(own.mesh), global.ALL_AXES),
         mesh
      )
   end
   for _, axis in ipairs(mesh.axes) do
      layouts.set(whole, mesh.grid, axis, layouts.BROADCAST, {}, NAME)
      if own.along[axis - 1].kind == C.TH_SBP_LOCAL then axes = axes + 2 ^ (axis - 1) end
   end
   if axes > 0 then x = global.join(x, parts.shapeOf(x), whole, axes) end
   return apply(C.TH_redistribute, x, placement, mesh.mask)
end

return global
