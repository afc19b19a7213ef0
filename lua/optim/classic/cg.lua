---Nonlinear conjugate gradients: Polak-Ribière directions, with the line search of Rasmussen's
---`minimize`.
local handles = require 'torch.internal.handles'
local method = require 'optim.classic.method'

---@class optim
local optim = require 'optim.internal.package'

local number = method.number

local function isFinite(value) return math.abs(value) < math.huge end

---The terms of the cubic through two probes, whose minimum is (root - b) / a away from `here`.
local function cubic(here, there)
   local span = there.t - here.t
   local a = 6 * (here.loss - there.loss) / span + 3 * (here.slope + there.slope)
   local b = 3 * (there.loss - here.loss) - span * (there.slope + 2 * here.slope)
   return a, b, math.sqrt(b * b - a * here.slope * span * span)
end

---The move back from `here`, which went too far, toward `there`.
local function retreat(here, there, origin, margin)
   local span = there.t - here.t
   local move
   if here.loss > origin.loss then
      move = span - 0.5 * there.slope * span ^ 2 / (there.slope * span + here.loss - there.loss)
   else
      local a, b, root = cubic(here, there)
      move = (root - b) / a
   end
   return math.max(
      math.min(isFinite(move) and move or span / 2, margin * span),
      (1 - margin) * span
   )
end

---The move onward from `here`, which is still steep, staying short of `limit` if there is one.
local function advance(here, there, limit, settings)
   local span = there.t - here.t
   local _, b, root = cubic(here, there)
   local move = -here.slope * span ^ 2 / (b + root)
   local room = limit and limit - here.t or here.t * (settings.reach - 1)
   if not (move >= 0 and move <= room) then return limit and room / 2 or room end
   if move < -span * settings.margin then return -span * settings.margin end
   return limit and math.max(move, room * (1 - settings.margin)) or move
end

---Looks for a point that meets the Wolfe-Powell conditions, with up to `tries` probes after the
---first.
---@return optim.Probe? found
local function search(probe, origin, t, tries, settings)
   local function tooFar(at)
      local gains = at.loss <= origin.loss + at.t * settings.gain * origin.slope
      return not gains or at.slope > -settings.flatness * origin.slope
   end
   local here, there, limit = probe(t), origin, nil
   while tooFar(here) or here.slope <= settings.flatness * origin.slope do
      if tries <= 0 then return nil end
      if tooFar(here) then
         limit, here = here.t, probe(here.t + retreat(here, there, origin, settings.margin))
      else
         there, here = here, probe(here.t + advance(here, there, limit, settings))
      end
      tries = tries - 1
   end
   return here
end

---@class optim.CgConfig
---@field maxIter? integer evaluations in one line search, 20 by default
---@field maxEval? number evaluations in all, 1.25 times `maxIter` by default
---@field rho? number the share of the predicted gain that a step must make, 0.01 by default
---@field sig? number the share of the slope that may remain, 0.5 by default
---@field int? number the share of a bracket at each end that is not probed, 0.1 by default
---@field ext? number the most that a probe lengthens the step, 3 times by default
---@field ratio? number the most that one search's step exceeds the last one's, 100 times by default

---Minimises by conjugate gradients, until the evaluations are spent or a line search fails.
---@param objective optim.Objective
---@param x torch.Tensor the parameters, which are changed in place
---@param config? optim.CgConfig
---@param state? table not needed: each call starts afresh
---@return torch.Tensor x
---@return number[] losses the first, and that after each line search
---@return integer evaluations
function optim.cg(objective, x, config, state)
   config = method.begin('cg', objective, x, config, state)
   if handles.isNarrow(x) then return method.inFloat('cg', objective, x, config) end
   local maxIter, ratio = number(config, 'maxIter', 20), number(config, 'ratio', 100)
   local maxEval = math.abs(number(config, 'maxEval', maxIter * 1.25))
   local settings = {
      gain = number(config, 'rho', 0.01),
      flatness = number(config, 'sig', 0.5),
      margin = number(config, 'int', 0.1),
      reach = number(config, 'ext', 3),
   }
   local loss, first = method.measure('cg', objective, x)
   local point, start, gradient, direction = x:detach(), x:detach():clone(), first:clone(), -first
   local losses, evaluations, slope = { loss }, 1, gradient:dot(direction)
   local function probe(t)
      point:add(start, t, direction)
      local f, g = method.measure('cg', objective, x)
      evaluations = evaluations + 1
      return { t = t, loss = f, slope = g:dot(direction), gradient = g }
   end

   local t = 1 / (1 - slope)
   while evaluations < maxEval and slope < 0 do
      local origin = { t = 0, loss = losses[#losses], slope = slope }
      local found = search(probe, origin, t, math.min(maxIter, maxEval - evaluations - 1), settings)
      if not found then
         point:copy(start)
         break
      end
      local latest = found.gradient --[[@as torch.Tensor]]
      direction:mul((latest:dot(latest) - latest:dot(gradient)) / gradient:dot(gradient))
      direction:add(-1, latest)
      if latest:dot(direction) > 0 then direction:mul(latest, -1) end
      slope = gradient:copy(latest):dot(direction)
      t = found.t * math.min(ratio, origin.slope / slope)
      start:copy(point)
      table.insert(losses, found.loss)
   end
   return x, losses, evaluations
end
