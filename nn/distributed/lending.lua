---Lends a module's parameters to ranks that compute apart: replicas, or the stages of a pipeline.
local TH = require 'torch.internal.TH'
local ffi = require 'ffi'
local global = require 'torch.distributed.internal.global'
local handles = require 'torch.internal.handles'
local hooks = require 'nn.protocol.hooks'
local layouts = require 'torch.distributed.internal.layouts'
local meshes = require 'torch.distributed.internal.meshes'
local parts = require 'nn.protocol.parts'
local sharding = require 'nn.distributed.sharding'

local C, raise = TH.C, TH.raise

local lending = {}

---Each lent tensor has a number, by which the ranks see that they are gathering the same one.
local lentCount = 0

---Lends members along a mesh, each with the layout that `layoutOf` gives it for each dimension.
---@param module nn.Module
---@param mesh torch.distributed.DeviceMesh
---@param kind integer TH's
---@param layoutOf fun(member: nn.distributed.Member, dim: integer): torch.Sbp?
---@param members nn.distributed.Member[]
---@param name string
function lending.lend(module, mesh, kind, layoutOf, members, name)
   local placements = {}
   for _, member in ipairs(members) do
      local own, placement = layouts.placementOf(member.tensor), layouts.placementOf()
      lentCount = lentCount + 1
      for dim, axis in ipairs(layoutOf(member, 1) and mesh.axes or {}) do
         if own.mesh == mesh.grid.number and own.along[axis - 1].kind ~= C.TH_SBP_LOCAL then
            raise(
               '%s: %s is laid out along %s already; use another dimension of the mesh',
               name,
               member.names[1],
               mesh[dim]
            )
         end
         layouts.set(
            placement,
            mesh.grid,
            axis,
            assert(layoutOf(member, dim)),
            handles.sizesOf(member.tensor),
            name
         )
         placement.along[axis - 1].lending, placement.parameter, placements[member] =
            kind, lentCount, placement
      end
   end
   sharding.placeAll(module, mesh, placements, members, name)
end

---The dimension that leaves the largest piece smallest, of those that no other mesh has split.
local function splitFor(x, ranks)
   local taken, best, least = {}, layouts.BROADCAST, 1
   for _, sbp in ipairs(select(2, layouts.of(x))) do
      taken[sbp.dim or 0] = true
   end
   for dim, size in ipairs(handles.sizesOf(x)) do
      local share = math.ceil(size / ranks) / size
      -- The first dimension needs no copy on its way, so it is worth some unevenness.
      if not taken[dim] and (share * 1.1 < least or best == layouts.BROADCAST) then
         best, least = layouts.split(dim), share
      end
   end
   return best
end

---A block is the largest module that has at most this share of the parameters.
local BLOCK_SHARE = 1 / 8

---@param module nn.Module
---@return integer elements of its parameters
function lending.sizeOf(module)
   local size = 0
   for _, x in ipairs(module:parameters() or {}) do
      size = size + x:nElement()
   end
   return size
end

---Appends the parameters of each block in a module. A larger module's own come after its parts'.
local function findBlocks(module, limit, blocks)
   if lending.sizeOf(module) > limit then
      for _, part in ipairs(parts.of(module)) do
         findBlocks(part, limit, blocks)
      end
   end
   table.insert(blocks, module:parameters() or {})
   return blocks
end

local function scheduleBlocks(module)
   local list, numbers = {}, {}
   for number, block in ipairs(findBlocks(module, lending.sizeOf(module) * BLOCK_SHARE, {})) do
      for _, x in ipairs(block) do
         list[#list + 1], numbers[#list + 1] = x, number
      end
   end
   local array, count = require('torch.internal.arguments').tensorList(list, 'blocks')
   TH.check(C.TH_lendInBlocks(count, array, ffi.new('int[?]', count, numbers)))
end

---@param x torch.Tensor
---@param kind integer TH's
---@return integer axes the set of those along which x is lent so
function lending.axesOf(x, kind)
   local placement, axes = layouts.placementOf(x), 0
   for k = 0, C.TH_MAX_AXES - 1 do
      if placement.along[k].lending == kind then axes = axes + 2 ^ k end
   end
   return axes
end

local function isReplicated(x, mesh)
   return layouts.placementOf(x).mesh == mesh.grid.number
      and bit.band(lending.axesOf(x, C.TH_LENT_TO_REPLICAS), mesh.mask) == mesh.mask
end

---Parts of the module may have been through this before.
local function lendToReplicas(module, mesh, splits, name)
   local members = sharding.membersOf(module)
   local function layoutOf(member, dim)
      if not member.isParameter or isReplicated(member.tensor, mesh) then return nil end
      return splits and dim == mesh.ndim and splitFor(member.tensor, mesh.shape[dim])
         or layouts.BROADCAST
   end
   lending.lend(module, mesh, C.TH_LENT_TO_REPLICAS, layoutOf, members, name)
   if splits then scheduleBlocks(module) end
   for _, member in ipairs(members) do
      local own = global.pieceOf(member.tensor:detach())
      for _, axis in ipairs(not member.isParameter and mesh.axes or {}) do
         torch.distributed.broadcast(
            own,
            mesh.grid.groups[axis].ranks[1],
            { group = meshes.along(mesh.grid, 2 ^ (axis - 1)) }
         )
      end
   end
end

---Whether a module has got parameters since it was lent.
---@param module nn.Module
---@return boolean
function lending.hasGrown(module)
   for _, x in ipairs(module:parameters() or {}) do
      if x:nElement() > 0 and lending.axesOf(x, C.TH_NOT_LENT) == global.ALL_AXES then
         return true
      end
   end
   return false
end

---Lends those to the replicas that have the others, if there are any.
---@param module nn.Module
---@param name string
function lending.joinReplicas(module, name)
   for _, x in ipairs(module:parameters() or {}) do
      local own, axes = layouts.placementOf(x), lending.axesOf(x, C.TH_LENT_TO_REPLICAS)
      if axes > 0 then
         local mesh = meshes.along(meshes.gridOf(own.mesh), axes)
         local splits = own.along[mesh.axes[mesh.ndim] - 1].kind == C.TH_SBP_SPLIT
         return lendToReplicas(module, mesh, splits, name)
      end
   end
end

---Has the ranks of a mesh train a module on their own data. Its parameters are split along the
---mesh's last dimension, if `splits`, and whole along any other, as are those that it gets later.
---Its buffers start as the first rank's, and stay each rank's own.
---@param module nn.Module
---@param mesh torch.distributed.DeviceMesh
---@param splits boolean
---@param name string
function lending.replicate(module, mesh, splits, name)
   lendToReplicas(module, mesh, splits, name)
   hooks.add(module, function()
      if lending.hasGrown(module) then lendToReplicas(module, mesh, splits, name) end
   end, true)
end

return lending
