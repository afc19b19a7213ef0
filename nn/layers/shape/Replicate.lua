local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local ops = require 'nn.internal.ops'
local tree = require 'torch.internal.tree'

---Repeats the input along an added dimension, without copying.
---@class nn.Replicate: nn.Module
local Replicate, parent = torch.class('nn.Replicate', 'nn.Module')

Replicate.isView = true

---@param count integer
---@param dim? integer where the dimension is added, 1 by default
---@param sampleDims? integer an input with more dimensions is a batch
function Replicate:__init(count, dim, sampleDims)
   parent.__init(self)
   self.nfeatures = arguments.integer(count, "nn.Replicate's count")
   self.dim, self.ndim = arguments.integer(dim or 1, "nn.Replicate's dimension"), sampleDims
   if self.dim < 1 then TH.raise('nn.Replicate: the dimension must be positive, not %d', dim) end
end

function Replicate:compute(input)
   local dim = (self.dim or 1) + (self.ndim and input:dim() > self.ndim and 1 or 0)
   if dim > input:dim() + 1 then
      TH.raise('nn.Replicate: cannot add dimension %d to a %s', dim, tree.describe(input))
   end
   local single = ops.unsqueeze(input, dim - 1)
   local sizes = single:size()
   sizes[dim] = self.nfeatures
   return single:expand(sizes)
end
