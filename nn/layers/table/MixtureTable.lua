local arguments = require 'torch.internal.arguments'
local lists = require 'nn.layers.internal.lists'
local narrow = require 'nn.layers.internal.narrow'
local ops = require 'nn.internal.ops'

---Given `{gater, experts}`, the sum of the experts weighted by the gater. The gater is a vector
---with a weight for each expert, or a batch of them. The experts are a list, or the slices of a
---tensor.
---@class nn.MixtureTable: nn.Module
local MixtureTable, parent = torch.class('nn.MixtureTable', 'nn.Module')

MixtureTable.inputKind = 'table'

---@param dim? integer along which a tensor holds the experts; by default the first after the batch
function MixtureTable:__init(dim)
   parent.__init(self)
   self.dim, self.gradInput = dim, {}
end

---The experts as one tensor, and the dimension that counts them.
local function stacked(self, experts, gaterDim)
   if type(experts) ~= 'table' then
      return lists.tensor(self, experts, 'experts'), self.dim or gaterDim
   end
   local slices = {}
   for i = 1, lists.operands(self, experts) do
      slices[i] = ops.unsqueeze(experts[i], gaterDim - 1)
   end
   return torch.cat(slices, gaterDim), gaterDim
end

function MixtureTable:compute(input)
   local gater = lists.tensor(self, input[1], 'gater')
   local gaterDim = gater:dim() == 1 and 1 or 2
   local experts, dim = stacked(self, input[2], gaterDim)
   local sizes = {}
   for d = 1, experts:dim() do
      sizes[d] = (d == dim or d < gaterDim) and experts:size(d) or 1
   end
   if
      gater:dim() ~= gaterDim
      or dim < gaterDim
      or gater:size(gaterDim) ~= sizes[dim]
      or gaterDim == 2 and gater:size(1) ~= sizes[1]
   then
      lists.refuse(self, 'a gater with a weight for each expert', input)
   end
   local weights = ops.reshape(gater, arguments.shape('nn.MixtureTable', unpack(sizes)))
   return nn.functional.sum(ops.mul(experts, weights), { dim = dim, keepdim = #sizes == 1 })
end

MixtureTable.compute = narrow.formula(MixtureTable.compute)
