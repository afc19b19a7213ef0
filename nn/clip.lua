---Clipping gradients: the part of `nn.utils` that PyTorch added.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local gradients = require 'torch.internal.gradients'
local handles = require 'torch.internal.handles'
local ops = require 'nn.internal.ops'
local option = require 'torch.internal.options'
local sparse = require 'torch.autograd.sparse'
local ties = require 'torch.autograd.ties'

---@class nn.utils
local utils = nn.utils

---The tensors of a module, a tensor or a list of either, and their gradient fields.
local function gather(parameters, name)
   local list, fields = {}, {}
   for _, item in
      ipairs(torch.type(parameters) == 'table' and parameters or { parameters or false })
   do
      if torch.isTypeOf(item, 'nn.Module') then
         local own, grads = item:parameters()
         for i, x in ipairs(own or {}) do
            ties.unite(fields[x], grads and grads[i])
            list[#list + 1], fields[x] = x, grads and grads[i]
         end
      elseif torch.isTensor(item) then
         list[#list + 1] = item
      else
         local given = arguments.describe(item or nil)
         TH.raise('%s: expected a module, a tensor or a list, got %s', name, given)
      end
   end
   return list, fields
end

---One parameter's gradient. Tied tensors may each hold a part of it.
---@class nn.ClippedGradient
---@field views torch.Tensor[] those that do
---@field parts torch.Tensor[]

---The gradients that an optimizer would step by: if any tensor is tracked, the others are frozen.
---@return nn.ClippedGradient[]
---@return fun(x: torch.Tensor): torch.Tensor? gradientOf
local function gradientsOf(parameters, name)
   local list, fields = gather(parameters, name)
   local viewsOf, regions, isTracked = {}, {}, false
   for _, x in ipairs(list) do
      local region = ties.regionOf(x)
      if not viewsOf[region] then
         viewsOf[region], regions[#regions + 1] = {}, region
      end
      table.insert(viewsOf[region], x)
      isTracked = isTracked or x:requiresGrad()
   end
   local isAllFrozen = gradients.areFrozen(list)
   local function gradientOf(x)
      local grad = x.grad or not isTracked and fields[x]
      if grad and grad:nElement() > 0 and gradients.counts(x, grad, isAllFrozen) then
         return grad
      end
   end
   local found, seen = {}, {}
   for _, region in ipairs(regions) do
      local gradient = { views = ties.owners(viewsOf[region], gradientOf), parts = {} }
      for i, view in ipairs(gradient.views) do
         gradient.parts[i] = gradientOf(view)
      end
      local first = gradient.parts[1] and ties.regionOf(gradient.parts[1])
      if first and not seen[first] then
         seen[first], found[#found + 1] = true, gradient
      end
   end
   return found, gradientOf
end

-- Compiled code would hold on to the closure, and so to the gradients.
jit.off(gradientsOf, false)

---@class nn.ClipOptions
---@field normType? number the order of the norm (2); any that `torch.linalg.vectorNorm` takes
---@field errorIfNonfinite? boolean whether a total of NaN or infinity is an error, which leaves the
---gradients as they were

local OPTIONS = { normType = true, errorIfNonfinite = true }

local function clip(totals, ...)
   local array, count = arguments.tensorList(totals, 'clipGradNorm')
   return handles.adopt(TH.C.TH_clipGradNorm(TH.scope, count, array, ...))
end

---Scales the gradients in place, by `maxNorm / (total + 1e-6)` if that is below 1. Under a total
---of 1e-4, that margin fades out. The total is the norm of their norms, in which tied weights count
---once and frozen ones not at all. Nothing is read back from their device, except for
---`errorIfNonfinite`.
---
---    local total = nn.utils.clipGradNorm(model, 1, { errorIfNonfinite = true })
---```lua
---local x = torch.Tensor({ 1.5, 2 }):requireGrad()
---torch.pow(x, 2):sum():backward()
---print(nn.utils.clipGradNorm(x, 1), x.grad) --> 5 {0.6, 0.8}
---```
---@param parameters nn.Module|torch.Tensor|torch.Tensor[] those without a gradient are skipped
---@param maxNorm number
---@param options? nn.ClipOptions
---@return torch.Tensor total the norm before clipping, as a scalar: a float for 16-bit gradients
function utils.clipGradNorm(parameters, maxNorm, options)
   local name = 'clipGradNorm'
   options = option.known(options, OPTIONS, name)
   maxNorm = arguments.number(maxNorm, name)
   local order, totals = arguments.number(options.normType or 2, name), {}
   local list, gradientOf = gradientsOf(parameters, name)
   for i, gradient in ipairs(list) do
      totals[i] = gradient.parts[2] and ties.totalGradient(gradient.views, gradientOf)
         or sparse.valuesOf(gradient.parts[1])
   end
   local total = TH.call(clip, totals, maxNorm, order, not not options.errorIfNonfinite)
   for _, gradient in ipairs(list) do
      for _, part in ipairs(gradient.parts[2] and gradient.parts or {}) do
         local factor = handles.beside(ops.clipFactor(total, maxNorm), part)
         local wide = handles.widened(part:detach())
         torch.noGrad(part.copy, part, ops.mul(wide, factor:typeAs(wide)))
      end
   end
   return total
end

---Limits each element of the gradients, in place, to [-clipValue, clipValue]. NaN stays.
---@param parameters nn.Module|torch.Tensor|torch.Tensor[]
---@param clipValue number
function utils.clipGradValue(parameters, clipValue)
   local limit = arguments.number(clipValue, 'clipGradValue')
   if limit < 0 or limit ~= limit then
      TH.raise('clipGradValue: clipValue must be at least 0, not %s', limit)
   end
   local list, gradientOf = gradientsOf(parameters, 'clipGradValue')
   for _, gradient in ipairs(list) do
      local first = gradient.parts[1]
      first = (gradient.parts[2] and first or sparse.valuesOf(first)):detach()
      -- It is the sum of the parts that must lie within the limits, so one part takes all of it.
      if gradient.parts[2] then
         first:copy(assert(ties.totalGradient(gradient.views, gradientOf)))
      end
      for i = 2, #gradient.parts do
         gradient.parts[i]:detach():zero()
      end
      first:clamp(-limit, limit)
   end
end
