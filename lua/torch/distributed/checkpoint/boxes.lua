---A rank's piece of a tensor as a box within the whole, which is how a checkpoint stores it.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local global = require 'torch.distributed.internal.global'
local handles = require 'torch.internal.handles'
local layouts = require 'torch.distributed.internal.layouts'
local meshes = require 'torch.distributed.internal.meshes'
local product = require 'torch.internal.product'

local C = TH.C

local boxes = {}

---@class torch.internal.Box
---@field offset integer[] from 0
---@field size integer[]

---x's placement, but for what would make a piece no box of values.
local function plainPlacement(x)
   local placement, sizes, first = layouts.placementOf(x), handles.sizesOf(x), {}
   for k = 0, C.TH_MAX_AXES - 1 do
      local along = placement.along[k]
      along.lending = C.TH_NOT_LENT
      if along.kind == C.TH_SBP_PARTIAL then along.kind = C.TH_SBP_BROADCAST end
      if along.kind == C.TH_SBP_SPLIT then
         local size = sizes[along.dim + 1]
         first[along.dim] = first[along.dim]
            or along.block * along.count == size and along.block
            or 1
         along.block, along.count = first[along.dim], size / first[along.dim]
      end
   end
   return placement
end

---@return torch.internal.Box? box nil if this rank has none of it
local function boxOf(placement, sizes)
   local box, grid = { offset = {}, size = { unpack(sizes) } }, meshes.gridOf(placement.mesh)
   for dim = 1, #sizes do
      box.offset[dim] = 0
   end
   for axis, group in ipairs(grid and grid.groups or {}) do
      local along = placement.along[axis - 1]
      if along.kind == C.TH_SBP_HELD and along.owner ~= group.place then return nil end
      if along.kind == C.TH_SBP_SPLIT then
         local dim, block = along.dim + 1, tonumber(along.block)
         local length, start = layouts.dealt(box.size[dim] / block, group.size, group.place)
         box.offset[dim], box.size[dim] = box.offset[dim] + start * block, length * block
      end
   end
   return box
end

---This rank's elements of x. For a global tensor, every rank calls it.
---@param x torch.Tensor
---@return torch.Tensor piece
---@return torch.internal.Box? box nil if it has none
function boxes.take(x)
   local placement = plainPlacement(x)
   x = x:detach()
   if placement.mesh > 0 then
      x = handles.apply(C.TH_redistribute, x, placement, global.ALL_AXES)
   end
   local box = boxOf(placement, handles.sizesOf(x))
   return global.pieceOf(x), box and product(box.size) > 0 and box or nil
end

---A new tensor on the CPU, laid out as `like` is, or local without one.
---@param like? torch.Tensor
---@param dtype integer
---@param sizes integer[]
---@param fill fun(piece: torch.Tensor, box: torch.internal.Box)
---@return torch.Tensor
function boxes.make(like, dtype, sizes, fill)
   local placement = like and plainPlacement(like) or layouts.placementOf()
   local box = boxOf(placement, sizes)
   local shape = arguments.shape('checkpoint', unpack(box and box.size or { 0 }))
   local piece = handles.apply(C.TH_empty, dtype, C.TH_CPU, shape)
   if box and product(box.size) > 0 then fill(piece, box) end
   return placement.mesh > 0 and global.join(piece, sizes, placement, global.ALL_AXES, true)
      or piece
end

---@param a torch.internal.Box
---@param b torch.internal.Box
---@return torch.internal.Box? common nil if they are apart
function boxes.intersect(a, b)
   local common = { offset = {}, size = {} }
   for dim = 1, #a.size do
      local from = math.max(a.offset[dim], b.offset[dim])
      local to = math.min(a.offset[dim] + a.size[dim], b.offset[dim] + b.size[dim])
      if to <= from then return nil end
      common.offset[dim], common.size[dim] = from, to - from
   end
   return common
end

---The view of a box in x, whose first element lies at `origin`.
---@param x torch.Tensor
---@param origin integer[]
---@param box torch.internal.Box
---@return torch.Tensor
function boxes.view(x, origin, box)
   for dim, size in ipairs(box.size) do
      x = x:narrow(dim, box.offset[dim] - origin[dim] + 1, size)
   end
   return x
end

return boxes
