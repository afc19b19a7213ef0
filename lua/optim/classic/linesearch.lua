---A line search for the strong Wolfe conditions, and the interpolation that guides it.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local method = require 'optim.classic.method'

---@class optim
local optim = require 'optim.internal.package'

local number = method.number

---A point on the line.
---@class optim.Probe
---@field t number
---@field loss number
---@field slope number
---@field gradient? torch.Tensor

---The minimum of the cubic through two probes, kept within the bounds; their middle if it has none.
---@param a optim.Probe
---@param b optim.Probe
---@param low? number
---@param high? number
---@return number
local function cubicMinimum(a, b, low, high)
   if a.t > b.t then
      a, b = b, a
   end
   low, high = low or a.t, high or b.t
   local bend = a.slope + b.slope - 3 * (a.loss - b.loss) / (a.t - b.t)
   local root = math.sqrt(bend ^ 2 - a.slope * b.slope)
   local t = b.t - (b.t - a.t) * (b.slope + root - bend) / (b.slope - a.slope + 2 * root)
   return t == t and math.min(math.max(t, low), high) or (low + high) / 2
end

---The coefficients, constant first, of the polynomial with the rows' values and slopes.
local function fit(rows)
   local system, targets = {}, {}
   for i, row in ipairs(rows) do
      local powers, slopes = { 1 }, { 0 }
      for k = 1, 2 * #rows - 1 do
         powers[k + 1], slopes[k + 1] = row[1] ^ k, k * row[1] ^ (k - 1)
      end
      system[2 * i - 1], system[2 * i] = powers, slopes
      targets[2 * i - 1], targets[2 * i] = { row[2] }, { row[3] }
   end
   return torch.gesv(torch.DoubleTensor(targets), torch.DoubleTensor(system)):select(2, 1):totable()
end

---The real parts of the roots of a polynomial's derivative: its companion matrix's eigenvalues.
local function turningPoints(coefficients)
   local degree, scale = #coefficients - 1, torch.DoubleTensor(coefficients):abs():max()
   while degree > 1 and math.abs(coefficients[degree + 1]) <= 1e-12 * scale do
      degree = degree - 1
   end
   if degree < 2 then return {} end
   local companion = torch.DoubleTensor(degree - 1, degree - 1):zero()
   for k = 1, degree - 1 do
      companion[k][degree - 1] = -k * coefficients[k + 1] / (degree * coefficients[degree + 1])
      if k > 1 then companion[k][k - 1] = 1 end
   end
   return torch.eig(companion):select(2, 1):totable()
end

---Where the polynomial with the given values and slopes is least.
---@param points torch.Tensor two or more rows of a position, the value there and the slope there
---@param low? number bounds the answer; the least position by default
---@param high? number the greatest by default
---@return number position
---@return number? value if there are more than two points
function optim.polyinterp(points, low, high)
   arguments.tensor(points, 'polyinterp')
   if points:dim() ~= 2 or points:size(1) < 2 or points:size(2) ~= 3 then
      local shape = table.concat(points:size():totable(), 'x')
      TH.raise('polyinterp: expected two or more rows of 3 numbers, got the size %s', shape)
   end
   local rows, positions = points:detach():totable(), points:detach():select(2, 1)
   low = arguments.number(low or positions:min(), 'polyinterp')
   high = arguments.number(high or positions:max(), 'polyinterp')
   if #rows == 2 then
      local function probe(row) return { t = row[1], loss = row[2], slope = row[3] } end
      return cubicMinimum(probe(rows[1]), probe(rows[2]), low, high)
   end
   local coefficients = fit(rows)
   local best, least = (low + high) / 2, math.huge
   for _, t in ipairs { low, high, unpack(turningPoints(coefficients)) } do
      local value = 0
      for k = #coefficients, 1, -1 do
         value = value * t + coefficients[k]
      end
      if t >= low and t <= high and value < least then
         best, least = t, value
      end
   end
   return best, least
end

---Lengthens the step until it is acceptable, or an acceptable one lies between two probes.
---@return optim.Probe
---@return optim.Probe? other nil if the first is acceptable
local function bracket(line, t)
   local previous, current = line.origin, line.probe(t)
   while line.evaluations <= line.maxIter do
      if not line.gainsEnough(current) then return previous, current end
      if line.evaluations > 2 and current.loss >= previous.loss then return previous, current end
      if line.isFlat(current) then return current end
      if current.slope >= 0 then return previous, current end
      local least = current.t + 0.01 * (current.t - previous.t)
      previous, current =
         current, line.probe(cubicMinimum(previous, current, least, 10 * current.t))
   end
   return line.origin, current
end

---The next length to try. Twice running near an end of the bracket would be slow progress, so the
---second time it is moved a tenth of the way in.
---@return number t
---@return boolean nearEnd
local function nextTry(a, b, wasNearEnd)
   local low, high = math.min(a.t, b.t), math.max(a.t, b.t)
   local t, margin = cubicMinimum(a, b), 0.1 * (high - low)
   if math.min(high - t, t - low) >= margin then return t, false end
   if not wasNearEnd and t > low and t < high then return t, true end
   return high - t < t - low and high - margin or low + margin, false
end

---Narrows a bracket, and returns the best probe in it.
---@return optim.Probe
local function zoom(line, best, other)
   local nearEnd = false
   if other.loss < best.loss then
      best, other = other, best
   end
   while line.evaluations <= line.maxIter do
      local t
      t, nearEnd = nextTry(best, other, nearEnd)
      local current = line.probe(t)
      if line.gainsEnough(current) and current.loss < best.loss then
         if line.isFlat(current) then return current end
         if current.slope * (other.t - best.t) >= 0 then other = best end
         best = current
      elseif current.loss < best.loss then
         best, other = current, best
      else
         other = current
      end
      if math.abs((best.t - other.t) * current.slope) < line.tolX then break end
   end
   return best
end

---@class optim.LineSearchOptions
---@field c1? number the share of the predicted gain that a step must make, 1e-4 by default
---@field c2? number the share of the slope that may remain, 0.9 by default
---@field tolX? number stop once the loss varies less than this over the bracket, 1e-9 by default
---@field maxIter? integer 20 by default

---Moves x along a direction to a point that meets the strong Wolfe conditions.
---@param objective optim.Objective
---@param x torch.Tensor is changed in place
---@param t number the length to try first
---@param direction torch.Tensor
---@param loss number at x
---@param gradient torch.Tensor at x
---@param slope number the gradient times the direction
---@param options? optim.LineSearchOptions
---@return number loss
---@return torch.Tensor gradient
---@return torch.Tensor x
---@return number t the length taken
---@return integer evaluations
function optim.lswolfe(objective, x, t, direction, loss, gradient, slope, options)
   local name = 'lswolfe'
   options = method.begin(name, objective, x, options)
   t, loss, slope = arguments.number(t, name), method.scalar(name, loss), method.scalar(name, slope)
   local c1, c2 = number(options, 'c1', 1e-4), number(options, 'c2', 0.9)
   local point, start = x:detach(), x:detach():clone()
   arguments.tensor(direction, name)
   local line = {
      origin = {
         t = 0,
         loss = loss,
         slope = slope,
         gradient = arguments.tensor(gradient, name):clone(),
      },
      evaluations = 0,
      maxIter = number(options, 'maxIter', 20),
      tolX = number(options, 'tolX', 1e-9),
   }
   function line.gainsEnough(probe) return probe.loss <= loss + c1 * probe.t * slope end
   function line.isFlat(probe) return math.abs(probe.slope) <= -c2 * slope end
   function line.probe(length)
      point:add(start, length, direction)
      local f, g = method.measure(name, objective, x)
      line.evaluations = line.evaluations + 1
      return { t = length, loss = f, slope = g:dot(direction), gradient = g:clone() }
   end

   local found, other = bracket(line, t)
   if other then found = zoom(line, found, other) end
   point:add(start, found.t, direction)
   return found.loss,
      found.gradient, --[[@as torch.Tensor]]
      x,
      found.t,
      line.evaluations
end
