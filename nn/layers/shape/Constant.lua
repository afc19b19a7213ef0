local arguments = require 'torch.internal.arguments'
local ops = require 'nn.internal.ops'

---Gives one value for every sample.
---@class nn.Constant: nn.Module
local Constant, parent = torch.class('nn.Constant', 'nn.Module')

---@param value number|torch.Tensor
---@param sampleDims? integer an input with more dimensions is a batch
function Constant:__init(value, sampleDims)
   parent.__init(self)
   if type(value) == 'number' then value = torch.Tensor { value } end
   self.value, self.nInputDim = arguments.tensor(value, 'nn.Constant'), sampleDims
end

function Constant:compute(input)
   if not self.nInputDim or input:dim() <= self.nInputDim then return ops.clone(self.value) end
   local shape = arguments.shape('nn.Constant', input:size(1), unpack(self.value:size():totable()))
   return ops.clone(ops.expand(self.value, shape))
end
