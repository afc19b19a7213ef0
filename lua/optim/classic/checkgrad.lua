local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local method = require 'optim.classic.method'

---@class optim
local optim = require 'optim.internal.package'

---Distances that rounding does not swallow, in x or in the loss.
local function defaultOffsets(x)
   local precision = method.limits(x).precision
   local share = precision < 1e-14 and 1e-7 or math.max(5e-3, math.sqrt(precision))
   return torch.abs(x):cmax(1):mul(share)
end

---Compares an objective's gradient with central differences. If the loss is a tensor with a value
---for each column of x, whole rows of x are moved at a time.
---@param objective optim.Objective
---@param x torch.Tensor is left as it was
---@param eps? number how far to move each element. By default it is 1e-7 for doubles, 5e-3 for
---floats and more in 16 bits, times the element's size if that is above 1
---@return number distance the norm of the two gradients' difference over that of their sum
---@return torch.Tensor gradient the objective's
---@return torch.Tensor estimate
function optim.checkgrad(objective, x, eps)
   method.begin('checkgrad', objective, x)
   eps = eps and arguments.number(eps, 'checkgrad')
   local loss, given = method.evaluate('checkgrad', objective, x)
   local gradient, estimate = method.filled(x, 0):copy(given), method.filled(x, 0)
   local width = torch.isTensor(loss) and (loss --[[@as torch.Tensor]]):nElement() or 1
   local point, original, moved = x:detach(), x:detach():clone(), x:detach():clone()
   local offsets = eps and method.filled(x, eps) or defaultOffsets(original)
   local above, below = original + offsets, original - offsets
   if eps and above:eq(below):any() then
      TH.raise('checkgrad: an eps of %s is too small to move every element of x', eps)
   end

   local function lossAt(row, values)
      moved:copy(original):view(-1, width)[row] = values:view(-1, width)[row]
      point:copy(moved)
      local value = objective(x)
      if width == 1 then return method.scalar('checkgrad', value) end
      return arguments.tensor(value, 'checkgrad'):detach():clone()
   end
   for row = 1, x:nElement() / width do
      estimate:view(-1, width)[row] = lossAt(row, above) - lossAt(row, below)
   end
   -- Rounding makes the distance that was moved differ from the offset.
   estimate:cdiv(above - below)
   point:copy(original)
   local difference = gradient:dist(estimate)
   return difference == 0 and 0 or difference / (gradient + estimate):norm(), gradient, estimate
end
