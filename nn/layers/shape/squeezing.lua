---Views without, or with, a dimension of size 1.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local axes = require 'nn.layers.internal.axes'
local ops = require 'nn.internal.ops'
local tree = require 'torch.internal.tree'

require 'nn.layers.shape.View'

---Drops dimensions of size 1.
---@class nn.Squeeze: nn.Module
local Squeeze, parent = torch.class('nn.Squeeze', 'nn.Module')

Squeeze.isView, Squeeze.setNumInputDims = true, nn.View.setNumInputDims

---@param dim? integer the only one to drop
---@param sampleDims? integer an input with one more dimension is a batch, and stays one
function Squeeze:__init(dim, sampleDims)
   parent.__init(self)
   self.dim, self.numInputDims = dim and arguments.integer(dim, 'nn.Squeeze'), sampleDims
end

function Squeeze:compute(input)
   local squeezed
   if self.dim then
      squeezed = ops.squeeze(input, axes.ofSample(self, input, self.dim, self.numInputDims) - 1)
   else
      squeezed = ops.squeezeAll(input)
   end
   if squeezed:dim() == 0 then squeezed = squeezed:view(-1) end
   local lostBatch = not self.dim and input:dim() - 1 == self.numInputDims and input:size(1) == 1
   return lostBatch and ops.unsqueeze(squeezed, 0) or squeezed
end

---Inserts a dimension of size 1.
---@class nn.Unsqueeze: nn.Module
local Unsqueeze = torch.class('nn.Unsqueeze', 'nn.Module')

Unsqueeze.isView, Unsqueeze.setNumInputDims = true, nn.View.setNumInputDims

---@param position integer
---@param sampleDims? integer the position counts within this many last dimensions: by default, as
---many as the first input has
function Unsqueeze:__init(position, sampleDims)
   parent.__init(self)
   self.pos, self.numInputDims = arguments.integer(position, 'nn.Unsqueeze'), sampleDims
end

function Unsqueeze:updateOutput(input)
   self.numInputDims = self.numInputDims or arguments.tensor(input, 'nn.Unsqueeze'):dim()
   return parent.updateOutput(self, input)
end

function Unsqueeze:compute(input)
   local batchDims = input:dim() - (self.numInputDims or input:dim())
   local dim = batchDims + self.pos
   if batchDims < 0 or dim < 1 or dim > input:dim() + 1 then
      TH.raise(
         'nn.Unsqueeze: cannot add dimension %d to %d-dimensional samples in a %s',
         self.pos,
         input:dim() - batchDims,
         tree.describe(input)
      )
   end
   return ops.unsqueeze(input, dim - 1)
end

function Unsqueeze:__tostring__() return ('%s(dim %d)'):format(torch.type(self), self.pos) end
