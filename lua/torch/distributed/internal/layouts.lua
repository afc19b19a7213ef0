---How a global tensor is spread over the ranks, and the collectives that change that.
---
---The gradient of a split tensor is split likewise. That of a broadcast tensor or of a partial sum
---is whole on every rank.
local TH = require 'torch.internal.TH'
local calls = require 'torch.autograd.calls'
local engine = require 'torch.autograd.engine'
local exchange = require 'torch.distributed.internal.exchange'
local job = require 'torch.distributed.internal.job'
local parts = require 'torch.distributed.internal.parts'

local layouts = {}

local Layout = { __tostring = function(self) return self.name end }

local BROADCAST = setmetatable({ name = 'broadcast' }, Layout)
local PARTIAL = setmetatable({ name = 'partialSum' }, Layout)
layouts.BROADCAST, layouts.PARTIAL = BROADCAST, PARTIAL

local splits = {}

---There is one of each, so layouts compare with ==.
---@param dim integer
---@return torch.Sbp
function layouts.split(dim)
   splits[dim] = splits[dim]
      or setmetatable({ name = ('split(%d)'):format(dim), dim = dim }, Layout)
   return splits[dim]
end

---@param value any
---@return boolean
function layouts.isLayout(value) return getmetatable(value) == Layout end

---@param layout torch.Sbp
---@return torch.Sbp
function layouts.ofGradient(layout) return layout == PARTIAL and BROADCAST or layout end

---How many slices of a dimension each rank has. The first ranks take what is left over.
---@param size integer
---@return integer[]
function layouts.lengths(size)
   local ranks, lengths = job.world().size, {}
   for rank = 1, ranks do
      lengths[rank] = math.floor(size / ranks) + (rank <= size % ranks and 1 or 0)
   end
   return lengths
end

---The shape of this rank's piece.
---@param sizes integer[]
---@param layout torch.Sbp
---@return integer[]
function layouts.pieceShape(sizes, layout)
   local dim = layout.dim
   if not dim then return sizes end
   return parts.resized(sizes, dim, layouts.lengths(sizes[dim])[job.world().rank + 1])
end

---Each rank's part of x, which is whole along the dimension that the layout splits.
local function partsOf(x, layout)
   return parts.cut(x, layout.dim, layouts.lengths(parts.shapeOf(x)[layout.dim]))
end

local function ownPart(x, layout) return partsOf(x, layout)[job.world().rank + 1] end

local function collective(from, to, x, result)
   if from == PARTIAL and to == BROADCAST then
      return { kind = 'ALL_REDUCE', output = result:copy(x) }
   elseif from == PARTIAL then
      return { kind = 'REDUCE_SCATTER', input = partsOf(x, to), output = result }
   elseif to == BROADCAST then
      return { kind = 'ALL_GATHER', input = x, output = partsOf(result, from) }
   end
   return { kind = 'ALL_TO_ALL', input = partsOf(x, to), output = partsOf(result, from) }
end

---This rank's piece in another layout, as a new tensor.
local function move(x, sizes, from, to)
   local result = parts.empty(x, layouts.pieceShape(sizes, to))
   if to == PARTIAL then
      result:zero()
      if from.dim then ownPart(result, from):copy(x) end
      if not from.dim and job.world().rank == 0 then result:copy(x) end
   elseif from == BROADCAST then
      result:copy(ownPart(x, to))
   else
      local call = collective(from, to, x, result)
      call.description = ('the change of %s from %s to %s'):format(
         parts.describe(x, sizes),
         from,
         to
      )
      exchange.run(call)
   end
   return result
end

---Records that `result` came from x, and that its gradient goes back from one layout to another.
---@param x torch.Tensor
---@param result torch.Tensor
---@param sizes integer[]
---@param from torch.Sbp
---@param to torch.Sbp
---@return torch.Tensor result
function layouts.link(x, result, sizes, from, to)
   if not calls.isTracked(x) then return result end
   return calls.record('toGlobal', { x }, { result }, function(request)
      if request.createGraph then TH.raise('backward: global tensors have no second derivative') end
      return { layouts.convert(request:gradientOrZeros(1), sizes, from, to) }
   end)[1]
end

---This rank's piece of a tensor of these sizes in another layout. It is differentiable.
---@param x torch.Tensor
---@param sizes integer[]
---@param from torch.Sbp
---@param to torch.Sbp
---@return torch.Tensor
function layouts.convert(x, sizes, from, to)
   if from == to then return x end
   local result = engine.recording(false, move, x, sizes, from, to)
   return layouts.link(x, result, sizes, layouts.ofGradient(to), layouts.ofGradient(from))
end

---A broadcast tensor that each rank is about to use for its own piece of a result. Each then finds
---only a part of its gradient, so those are summed.
---@param x torch.Tensor
---@return torch.Tensor
function layouts.shared(x) return layouts.link(x, x, parts.shapeOf(x), PARTIAL, BROADCAST) end

return layouts
