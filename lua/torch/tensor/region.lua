local extentOf = require 'torch.tensor.extent'
local handles = require 'torch.internal.handles'

---A key that is equal for views of the same elements, such as a matrix and its transpose.
---@param x torch.Tensor
---@return any
return function(x)
   if x:nElement() == 0 then return x end
   local header = handles.header(x)
   return ('%s %s %d %d'):format(header.storage, header.offset, x:nElement(), extentOf(x))
end
