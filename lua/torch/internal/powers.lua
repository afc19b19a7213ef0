---Powers of a tensor and a number. TH's integer kernels would truncate the number, so one that is
---not whole makes the power a floating one, as in PyTorch.
local TH = require 'torch.internal.TH'
local handles = require 'torch.internal.handles'

local C, scope, header = TH.C, TH.scope, handles.header

local powers = {}

---Inside a `TH.call`: applies the row powScalar or scalarPow.
---@param result? torch.Tensor
---@param row integer
---@param x torch.Tensor
---@param a number
---@return torch.Tensor
function powers.apply(result, row, x, a)
   if a % 1 ~= 0 and header(x).dtype < C.TH_FLOAT then
      if result and header(result).dtype < C.TH_FLOAT then
         TH.raise('pow: %s is not whole, so the result cannot be a %s', a, result:type())
      end
      local dtype = result and header(result).dtype or handles.default.dtype
      x = C.TH_cast(scope, x, dtype >= C.TH_FLOAT and dtype or C.TH_DOUBLE)
   end
   if not result then return handles.adopt(C.TH_paired(scope, row, x, nil, nil, a, 0)) end
   C.TH_pairedInto(scope, result, row, x, nil, nil, a, 0)
   return result
end

return powers
