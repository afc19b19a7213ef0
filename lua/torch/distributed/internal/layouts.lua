---The layouts of `torch.sbp`, and TH's placements, which have one for each axis of a grid.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'
local meshes = require 'torch.distributed.internal.meshes'

local C, raise = TH.C, TH.raise

local layouts = {}

local Layout = { __tostring = function(self) return self.name end }

---There is one of each, so layouts compare with ==.
local known = {}

local function layout(name, fields)
   fields.name = name
   known[name] = known[name] or setmetatable(fields, Layout)
   return known[name]
end

layouts.BROADCAST = layout('broadcast', { kind = C.TH_SBP_BROADCAST })
layouts.PARTIAL = layout('partialSum', { kind = C.TH_SBP_PARTIAL })

---@param dim integer
---@param blockSize? integer
---@param chunks? integer
---@return torch.Sbp
function layouts.split(dim, blockSize, chunks)
   blockSize, chunks = blockSize or 1, chunks or 1
   local name = ('split(%d%s%s)'):format(
      dim,
      blockSize > 1 and ', blockSize = ' .. blockSize or '',
      chunks > 1 and ', chunks = ' .. chunks or ''
   )
   return layout(name, { kind = C.TH_SBP_SPLIT, dim = dim, blockSize = blockSize, chunks = chunks })
end

---@param owner integer a place along a mesh's dimension, from 0
---@return torch.Sbp
function layouts.held(owner)
   return layout(('held(%d)'):format(owner), { kind = C.TH_SBP_HELD, owner = owner })
end

---@param value any
---@return boolean
function layouts.isLayout(value) return getmetatable(value) == Layout end

---A layout for each dimension of a mesh.
---@param given any a list of them, or one for a mesh of one dimension
---@param mesh torch.distributed.DeviceMesh
---@param name string to blame in an error
---@return torch.Sbp[]
function layouts.read(given, mesh, name)
   local list = torch.type(given) == 'table' and not layouts.isLayout(given) and given or { given }
   for dim = 1, math.max(#list, 1) do
      if not layouts.isLayout(list[dim]) then
         raise(
            '%s: sbp must be a layout from torch.sbp, not %s',
            name,
            arguments.describe(list[dim])
         )
      end
   end
   if #list ~= mesh.ndim then
      raise('%s: sbp must have a layout for each dimension of %s, and has %d', name, mesh, #list)
   end
   return list
end

---How many of `count` things the rank at `place` gets, and how many come before those.
---@param count integer
---@param ranks integer
---@param place integer from 0
---@return integer length
---@return integer start
function layouts.dealt(count, ranks, place)
   local each, left = math.floor(count / ranks), count % ranks
   return each + (place < left and 1 or 0), each * place + math.min(place, left)
end

-- Placements

---@param x? torch.Tensor
---@return any placement a THPlacement, which is local without an x
function layouts.placementOf(x)
   local placement = ffi.new('THPlacement')
   if x then C.TH_placementOf(x, placement) end
   return placement
end

---The dimension that a split names, from 1.
---@param sbp torch.Sbp
---@param sizes integer[]
---@param name string
---@return integer
function layouts.dimOf(sbp, sizes, name)
   if math.abs(sbp.dim) > #sizes then
      raise('%s: a tensor of %d dimensions cannot be %s', name, #sizes, sbp)
   end
   return sbp.dim > 0 and sbp.dim or #sizes + 1 + sbp.dim
end

---Gives a placement a layout along one axis of a grid.
---@param placement any
---@param grid torch.internal.Grid
---@param axis integer
---@param sbp torch.Sbp
---@param sizes integer[] of the whole tensor
---@param name string
function layouts.set(placement, grid, axis, sbp, sizes, name)
   placement.mesh = grid.number
   if (sbp.owner or 0) >= grid.groups[axis].size then
      raise('%s: no rank can have %s', name, sbp)
   end
   placement.along[axis - 1] = { kind = sbp.kind, owner = sbp.owner }
   if not sbp.dim then return end
   local along, dim = placement.along[axis - 1], layouts.dimOf(sbp, sizes, name)
   if sizes[dim] % (sbp.blockSize * sbp.chunks) ~= 0 then
      raise('%s: a dimension of size %d cannot be %s', name, sizes[dim], sbp)
   end
   along.dim, along.block, along.count =
      dim - 1, sbp.blockSize, sizes[dim] / (sbp.blockSize * sbp.chunks)
end

---The simplest name of x's layout along an axis.
local function layoutAlong(x, placement, axis)
   local along = placement.along[axis - 1]
   if along.kind == C.TH_SBP_HELD then return layouts.held(along.owner) end
   if along.kind ~= C.TH_SBP_SPLIT then
      return along.kind == C.TH_SBP_PARTIAL and layouts.PARTIAL or layouts.BROADCAST
   end
   local period = tonumber(along.block * along.count)
   local plain = ffi.new('THPlacement', placement) --[[@as any]]
   for k = 0, C.TH_MAX_AXES - 1 do
      local other = plain.along[k]
      if other.dim == along.dim and other.block == along.block and other.count == along.count then
         other.block, other.count = 1, period
      end
   end
   local chunks = handles.sizesOf(x)[along.dim + 1] / period
   return layouts.split(
      along.dim + 1,
      C.TH_isPlaced(x, plain) and 1 or tonumber(along.block),
      chunks
   )
end

---@param x torch.Tensor
---@return torch.distributed.DeviceMesh? mesh along whose dimensions x is global; nil if it is local
---@return torch.Sbp[] layouts along each
function layouts.of(x)
   local placement, axes, list = layouts.placementOf(x), 0, {}
   for axis = 1, C.TH_MAX_AXES do
      if placement.along[axis - 1].kind ~= C.TH_SBP_LOCAL then
         axes, list[#list + 1] = axes + 2 ^ (axis - 1), layoutAlong(x, placement, axis)
      end
   end
   return axes > 0 and meshes.along(meshes.gridOf(placement.mesh), axes) or nil, list
end

---Such as 'split(1)' or 'broadcast, split(2)'.
---@param list torch.Sbp[]
---@return string
function layouts.show(list)
   local names = {}
   for i, sbp in ipairs(list) do
      names[i] = tostring(sbp)
   end
   return table.concat(names, ', ')
end

return layouts
