local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local axes = require 'nn.layers.internal.axes'
local ops = require 'nn.internal.ops'

---Inserts slices of a constant along a dimension.
---@class nn.Padding: nn.Module
local Padding, parent = torch.class('nn.Padding', 'nn.Module')

---@param dim integer
---@param pad integer how many slices: at the start if it is negative, and otherwise at the end
---@param sampleDims? integer an input with another number of dimensions is a batch
---@param value? number 0 by default
---@param index? integer where they go, counted from that side: 1, the default, is the very edge
function Padding:__init(dim, pad, sampleDims, value, index)
   parent.__init(self)
   self.dim = arguments.integer(dim, "nn.Padding's dimension")
   self.pad = arguments.integer(pad, "nn.Padding's amount")
   self.value = arguments.number(value or 0, "nn.Padding's value")
   self.index = arguments.integer(index or 1, "nn.Padding's index")
   self.nInputDim, self.outputSize = sampleDims, torch.LongStorage()
end

function Padding:compute(input)
   local batched = self.dim > 0 and self.nInputDim and input:dim() ~= self.nInputDim
   local dim = axes.resolve(self, input, batched and self.dim + 1 or self.dim)
   if self.pad == 0 then return input end
   local sizes, index = input:size(), self.index or 1
   local size = sizes[dim]
   if index < 1 or index > size + 1 then
      TH.raise('nn.Padding: index %d is outside dimension %d, of size %d', index, dim, size)
   end
   local before = self.pad < 0 and index - 1 or size - index + 1
   sizes[dim] = math.abs(self.pad)
   local pieces =
      { ops.expand(input.new(1):fill(self.value), arguments.shape('nn.Padding', sizes)) }
   if before > 0 then table.insert(pieces, 1, input:narrow(dim, 1, before)) end
   if before < size then table.insert(pieces, input:narrow(dim, before + 1, size - before)) end
   return torch.cat(pieces, dim)
end
