---Clipping gradients: the part of `nn.utils` that PyTorch added.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local handles = require 'torch.internal.handles'

---@class nn.utils
local utils = nn.utils

---The gradients of a module, a tensor or a list of either. One that layers share is listed once.
local function gradientsOf(parameters, name)
   local list, seen = {}, {}
   local function add(gradient)
      if not gradient or gradient:nElement() == 0 then return end
      local header = handles.header(gradient)
      local region = ('%s %s %d'):format(header.storage, header.offset, gradient:nElement())
      if not seen[region] then table.insert(list, gradient) end
      seen[region] = true
   end
   for _, item in
      ipairs(torch.type(parameters) == 'table' and parameters or { parameters or false })
   do
      if torch.isTypeOf(item, nn.Module) then
         local own, grads = item:parameters()
         for i, parameter in ipairs(own or {}) do
            add(parameter.grad or grads and grads[i])
         end
      elseif torch.isTensor(item) then
         add(item.grad)
      else
         TH.raise(
            '%s: expected a module, a tensor or a list, got %s',
            name,
            arguments.describe(item or nil)
         )
      end
   end
   return list
end

---@class nn.ClipOptions
---@field normType? number the order of the norm (2); any that `torch.linalg.vectorNorm` takes
---@field errorIfNonfinite? boolean whether a total of NaN or infinity is an error, which leaves the
---gradients as they were

local OPTIONS = { normType = true, errorIfNonfinite = true }

local function clip(gradients, ...)
   local array, count = arguments.tensorList(gradients, 'clipGradNorm')
   return handles.adopt(TH.C.TH_clipGradNorm(TH.scope, count, array, ...))
end

---Scales the gradients in place, by `maxNorm / (total + 1e-6)` if that is below 1. The total is the
---norm of their norms. Nothing is read back from their device, except for `errorIfNonfinite`.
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
---@return torch.Tensor total the norm before clipping, as a scalar
function utils.clipGradNorm(parameters, maxNorm, options)
   local name = 'clipGradNorm'
   options = arguments.options(options, OPTIONS, name)
   return TH.call(
      clip,
      gradientsOf(parameters, name),
      arguments.number(maxNorm, name),
      arguments.number(options.normType or 2, name),
      not not options.errorIfNonfinite
   )
end

---Limits each element of the gradients, in place, to [-clipValue, clipValue]. NaN stays.
---@param parameters nn.Module|torch.Tensor|torch.Tensor[]
---@param clipValue number
function utils.clipGradValue(parameters, clipValue)
   local limit = arguments.number(clipValue, 'clipGradValue')
   if limit < 0 or limit ~= limit then
      TH.raise('clipGradValue: clipValue must be at least 0, not %s', limit)
   end
   for _, gradient in ipairs(gradientsOf(parameters, 'clipGradValue')) do
      torch.noGrad(gradient.clamp, gradient, -limit, limit)
   end
end
