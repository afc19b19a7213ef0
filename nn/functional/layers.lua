local arguments = require 'torch.internal.arguments'
local ops = require 'nn.internal.ops'

---@class nn.functional
local F = nn.functional

local LINEAR_OPTIONS, SOFTMAX_OPTIONS = { bias = true }, { dim = true }

---x weight' + bias, over the last dimension of x.
---@param x torch.Tensor
---@param weight torch.Tensor
---@param options? { bias?: torch.Tensor }
---@return torch.Tensor
function F.linear(x, weight, options)
   local bias = arguments.options(options, LINEAR_OPTIONS, 'linear').bias
   return ops.linear(
      x,
      arguments.tensor(weight, 'linear'),
      arguments.optionalTensor(bias, 'linear') or false
   )
end

---max(x, 0).
---@param x torch.Tensor
---@return torch.Tensor
function F.relu(x) return ops.relu(x) end

---@return fun(x: torch.Tensor, options: { dim: integer }): torch.Tensor
local function alongDim(name)
   return function(x, options)
      return ops[name](
         x,
         arguments.dim(arguments.options(options, SOFTMAX_OPTIONS, name).dim, name .. "'s dim")
      )
   end
end

---exp(x) scaled to sum to 1 along `dim`, and its logarithm.
F.softmax, F.logSoftmax = alongDim 'softmax', alongDim 'logSoftmax'
