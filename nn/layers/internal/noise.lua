---Random draws for `compute`. They are ops, so a second run, given the values, draws nothing.
local arguments = require 'torch.internal.arguments'
local global = require 'torch.internal.onDemand'('torch.distributed.internal.global', 'sharedLike')
local handles = require 'torch.internal.handles'

local C = require('torch.internal.TH').C

---@param distribution integer
---@return fun(like: torch.Tensor, a: number, b?: number, sizes?: torch.Storage): torch.Tensor draw
---of the type of `like`, and by default of its sizes
local function drawing(distribution)
   return function(like, a, b, sizes)
      local header = handles.header(like)
      local shape = sizes and arguments.shape('noise', sizes) or arguments.shapeOf(like)
      local dtype, device = header.dtype, header.device
      local x = handles.apply(C.TH_random, nil, distribution, dtype, device, shape, a, b or 0, nil)
      return C.TH_isGlobal(like) and x:nElement() > 0 and global.sharedLike(x, like) or x
   end
end

return {
   bernoulli = drawing(C.TH_BERNOULLI),
   normal = drawing(C.TH_NORMAL),
   uniform = drawing(C.TH_UNIFORM),
}
