---Finds the dimension that a layer works along. Results count from 1.
local TH = require 'torch.internal.TH'
local tree = require 'torch.internal.tree'

local axes = {}

---`dim` of the input. A negative one counts from the end.
---@param module nn.Module to blame
---@param input torch.Tensor
---@param dim integer
---@return integer
function axes.resolve(module, input, dim)
   local resolved = dim < 0 and input:dim() + dim + 1 or dim
   if resolved < 1 or resolved > input:dim() then
      TH.raise('%s: a %s has no dimension %d', module.__typename, tree.describe(input), dim)
   end
   return resolved
end

---The same for `dim` of one sample, if the input is a batch of samples of `sampleDims` dimensions.
---@param module nn.Module
---@param input torch.Tensor
---@param dim integer
---@param sampleDims? integer
---@return integer
function axes.ofSample(module, input, dim, sampleDims)
   local batched = dim > 0 and input:dim() - 1 == sampleDims
   return axes.resolve(module, input, batched and dim + 1 or dim)
end

---`x:select`, except that an element of a vector stays a vector, as Torch7 has no scalars.
---@param x torch.Tensor
---@param dim integer
---@param index integer
---@return torch.Tensor
function axes.select(x, dim, index)
   if x:dim() == 1 then return x:narrow(1, index, 1) end
   return x:select(dim, index)
end

return axes
