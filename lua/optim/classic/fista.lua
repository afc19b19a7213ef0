---Beck and Teboulle's fast iterative shrinkage-thresholding algorithm, with backtracking.
local method = require 'optim.classic.method'

---@class optim
local optim = require 'optim.internal.package'

local NAME, number = 'FistaLS', method.number

---@class optim.FistaParams
---@field L? number the inverse of the step's length, 0.1 by default. It is left as last used
---@field Lstep? number L grows by this factor when a step fails, 1.5 by default
---@field maxiter? integer 50 by default
---@field maxline? integer retries of one step, 20 by default
---@field errthres? number stop once the loss changes this little, 1e-4 by default
---@field doFistaUpdate? boolean false for plain ISTA, without momentum
---@field verbose? boolean print each try, and keep each iteration's points `xk` and `y`

---@class optim.FistaIteration
---@field nline integer tries
---@field L number
---@field F number the loss, `Fply` + `Gply`
---@field Fply number its smooth part
---@field Gply number
---@field xk? torch.Tensor
---@field y? torch.Tensor

---Takes a proximal step from y, shortened until the smooth part lies under its quadratic model.
---@return torch.Tensor? point nil if no step does
---@return integer tries
local function backtrack(smooth, shrink, y, params)
   local loss, gradient = method.measure(NAME, function(at) return smooth(at, 'dx') end, y)
   gradient = gradient:clone()
   local tries = 0
   while true do
      local point = torch.add(y, -1 / params.L, gradient)
      shrink(point, params.L)
      local reached, move = method.scalar(NAME, (smooth(point))), point - y
      local model = loss + gradient:dot(move) + params.L / 2 * move:dot(move)
      tries = tries + 1
      if params.verbose then
         print(('try %d: L = %g, loss %g, model %g'):format(tries, params.L, reached, model))
      end
      if reached <= model then return point, tries end
      if tries > number(params, 'maxline', 20) then return nil, tries end
      params.L = params.L * number(params, 'Lstep', 1.5)
   end
end

---Minimises the sum of a smooth function and one that is not, starting from zero.
---@param smooth fun(x: torch.Tensor, mode?: 'dx'): number, torch.Tensor? 'dx' asks for the gradient
---@param penalty fun(x: torch.Tensor): number the other function
---@param shrink fun(x: torch.Tensor, L: number) applies the penalty's proximal map to x, in place
---@param x torch.Tensor gives the shape, and gets the solution
---@param params? optim.FistaParams
---@return torch.Tensor solution
---@return optim.FistaIteration[] history
function optim.FistaLS(smooth, penalty, shrink, x, params)
   params = method.begin(NAME, smooth, x, params)
   method.checkFunction(penalty, NAME)
   method.checkFunction(shrink, NAME)
   params.L = number(params, 'L', 0.1)
   local y, previous, pace, history = method.filled(x, 0), method.filled(x, 0), 1, {}
   for i = 1, number(params, 'maxiter', 50) do
      local point, tries = backtrack(smooth, shrink, y, params)
      point = point or previous
      local nextPace = params.doFistaUpdate == false and 1 or (1 + math.sqrt(1 + 4 * pace ^ 2)) / 2
      y:add(point, (pace - 1) / nextPace, point - previous)
      previous, pace = point, nextPace

      local f, g = method.scalar(NAME, (smooth(y))), method.scalar(NAME, (penalty(y)))
      history[i] = { nline = tries, L = params.L, F = f + g, Fply = f, Gply = g }
      if params.verbose then
         history[i].xk, history[i].y = point:clone(), y:clone()
      end
      if i > 1 and math.abs(f + g - history[i - 1].F) <= number(params, 'errthres', 1e-4) then
         break
      end
   end
   x:detach():copy(y)
   return y, history
end
