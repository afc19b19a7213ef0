local arguments = require 'torch.internal.arguments'
local method = require 'optim.classic.method'

---@class optim
local optim = require 'optim.internal.package'

---Compares an objective's gradient with central differences. If the loss is a tensor with a value
---for each column of x, whole rows of x are moved at a time.
---@param objective optim.Objective
---@param x torch.Tensor is left as it was
---@param eps? number how far to move each element, 1e-7 by default
---@return number distance the norm of the two gradients' difference over that of their sum
---@return torch.Tensor gradient the objective's
---@return torch.Tensor estimate
function optim.checkgrad(objective, x, eps)
   method.begin('checkgrad', objective, x)
   eps = arguments.number(eps or 1e-7, 'checkgrad')
   local loss, given = method.evaluate('checkgrad', objective, x)
   local gradient, estimate = method.filled(x, 0):copy(given), method.filled(x, 0)
   local width = torch.isTensor(loss) and (loss --[[@as torch.Tensor]]):nElement() or 1
   local point, original, moved = x:detach(), x:detach():clone(), x:detach():clone()

   local function lossAt(row, offset)
      moved:copy(original):view(-1, width)[row]:add(offset)
      point:copy(moved)
      local value = objective(x)
      if width == 1 then return method.scalar('checkgrad', value) end
      return arguments.tensor(value, 'checkgrad'):detach():clone()
   end
   for row = 1, x:nElement() / width do
      estimate:view(-1, width)[row] = (lossAt(row, eps) - lossAt(row, -eps)) / (2 * eps)
   end
   point:copy(original)
   local difference = gradient:dist(estimate)
   return difference == 0 and 0 or difference / (gradient + estimate):norm(), gradient, estimate
end
