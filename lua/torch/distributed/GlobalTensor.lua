---Tensors that span the ranks of a job.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local handles = require 'torch.internal.handles'
local options = require 'torch.internal.options'

---@class torch
local torch = require 'torch.internal.package'

local global =
   require 'torch.internal.onDemand'('torch.distributed.internal.global', 'layOut pieceOf whole')
local layouts = require 'torch.distributed.internal.layouts'
local meshes = require 'torch.distributed.internal.meshes'

---A layout of a global tensor along one dimension of a mesh, from `torch.sbp`. Layouts compare with
---`==`.
---@class torch.Sbp
---@field dim? integer the dimension that is split
---@field blockSize? integer
---@field chunks? integer
---@field owner? integer the place of the one rank that holds a parameter of an `nn.Pipeline`
---@field kind integer private

---The layouts of global tensors.
torch.sbp = {}

---Every rank has the whole tensor.
---@type torch.Sbp
torch.sbp.broadcast = layouts.BROADCAST

---Every rank has a tensor of the whole shape, and the value is their sum.
---@type torch.Sbp
torch.sbp.partialSum = layouts.PARTIAL

local DIMENSION = options.numbers(
   'a dimension, which counts from 1',
   function(v) return v ~= 0 and v % 1 == 0 and math.abs(v) <= TH.C.TH_MAX_DIMS end
)

---@class torch.SplitOptions
---@field blockSize? integer how many slices stay together, as the features of one head must
---@field chunks? integer into how many equal parts the dimension falls that are each split, as
---those of a weight for the queries, the keys and the values are

local SPLIT = { blockSize = { options.period }, chunks = { options.period } }

---Each rank has some slices along `dim`, in the order of the ranks. Where they cannot all have
---equally many, the first have one more.
---@param dim integer
---@param given? torch.SplitOptions
---@return torch.Sbp
function torch.sbp.split(dim, given)
   options.check('split', 'dim', DIMENSION, dim)
   local how = options.resolve('split', SPLIT, given)
   return layouts.split(dim, how.blockSize, how.chunks)
end

---One tensor, of which each rank holds a piece. It is a tensor in every other way, with the whole
---shape, and whatever takes a tensor takes it. Every rank makes the same calls. `torch.type` gives
---this name, and `x:type()` that of its elements.
---@class torch.GlobalTensor: torch.Tensor
local GlobalTensor = {}

---This rank's piece, which is not a copy. It is differentiable.
---@return torch.Tensor
function GlobalTensor:toLocal() return global.pieceOf(arguments.tensor(self, 'toLocal')) end

---@class torch.Tensor
---@field sbp? torch.Sbp|torch.Sbp[] The layout of a global tensor, or a list if its mesh has
---several dimensions. A local tensor has none.
---@field mesh? torch.distributed.DeviceMesh The ranks that a global tensor spans.
local Tensor = handles.Tensor

---@class torch.GlobalOptions
---@field sbp torch.Sbp|torch.Sbp[] a layout for each dimension of the mesh
---@field mesh? torch.distributed.DeviceMesh by default the tensor's own, or all the ranks in a line

local OPTIONS = { sbp = true, mesh = true }

---Of a local tensor: the global one of which each rank has given its piece. A broadcast one is a
---copy of the first rank's. Of a global tensor: the same value in another layout, by the collective
---that this takes. Along any other dimensions of a larger mesh, it stays as it is. It is
---differentiable.
---```lua
---local x = torch.ones(2, 3):toGlobal { sbp = torch.sbp.split(1) }
---print(tostring(x.sbp), x:size(1) / torch.distributed.worldSize()) --> split(1) 2
---```
---@param given torch.GlobalOptions
---@return torch.GlobalTensor
function Tensor:toGlobal(given)
   local name = 'toGlobal'
   local how = options.known(given, OPTIONS, name)
   local mesh = meshes.read(how.mesh or layouts.of(arguments.tensor(self, name)), name)
   return global.layOut(arguments.tensor(self, name), mesh, layouts.read(how.sbp, mesh, name))
end

---All of a global tensor, as a local one on every rank. A local tensor is given back as it is.
---```lua
---local x = torch.ones(2):toGlobal { sbp = torch.sbp.partialSum }
---print(x:fullTensor() / torch.distributed.worldSize()) --> {1, 1}
---```
---@return torch.Tensor
function Tensor:fullTensor()
   return TH.C.TH_isGlobal(arguments.tensor(self, 'fullTensor')) and global.whole(self) or self
end

return GlobalTensor
