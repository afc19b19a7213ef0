---The standard normal distribution's function and its inverse, both exact far into the lower tail.
local TH = require 'torch.internal.TH'
local handles = require 'torch.internal.handles'
local operands = require 'torch.distributions.internal.operands'

local ops = require('torch').ops

local standard = {}

standard.LOG_PEAK = -math.log(2 * math.pi) / 2

---@param z torch.Tensor
---@return torch.Tensor
function standard.logDensity(z) return ops.affine(ops.square(z), -0.5, standard.LOG_PEAK) end

---@param z torch.Tensor
---@return torch.Tensor
function standard.cdf(z) return ops.mulScalar(ops.erfc(ops.mulScalar(z, -math.sqrt(0.5))), 0.5) end

---@param coefficients number[] from the highest power down
local function polynomial(coefficients, x)
   local sum = ops.affine(x, coefficients[1], coefficients[2])
   for i = 3, #coefficients do
      sum = ops.addScalar(ops.mul(sum, x), coefficients[i])
   end
   return sum
end

---Within 4.5e-4 of the quantile, for p up to a half: Abramowitz and Stegun's formula 26.2.23.
local function estimate(p)
   local t = ops.sqrt(ops.mulScalar(ops.log(p), -2))
   local numerator = polynomial({ 0.010328, 0.802853, 2.515517 }, t)
   local z = ops.sub(ops.div(numerator, polynomial({ 0.001308, 0.189269, 1.432788, 1 }, t)), t)
   return ops.maskedFill(z, ops.eqScalar(p, 0.5), 0)
end

---Each of Halley's steps triples the digits, and p's gradient comes through them.
local function lowerQuantile(p)
   local isZero = ops.eqScalar(p, 0)
   p = ops.maskedFill(p, isZero, 0.5)
   local z = estimate(p:detach())
   for _ = 1, 2 do
      local newton = ops.div(ops.sub(standard.cdf(z), p), ops.exp(standard.logDensity(z)))
      z = ops.sub(z, ops.div(newton, ops.affine(ops.mul(z, newton), 0.5, 1)))
   end
   return ops.maskedFill(z, isZero, -math.huge)
end

---@param p torch.Tensor
---@return torch.Tensor
function standard.icdf(p)
   local exact, isUpper = handles.apply(TH.C.TH_cast, p, TH.C.TH_DOUBLE), ops.gtScalar(p, 0.5)
   local z = lowerQuantile(ops.where(ops.affine(exact, -1, 1), exact, isUpper))
   return operands.as(ops.where(ops.neg(z), z, isUpper), p)
end

return standard
