---Norms with PyTorch's meanings. They take float and double tensors, and always return tensors.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local handles = require 'torch.internal.handles'
local option = require 'torch.internal.options'

---@class torch
local torch = require 'torch.internal.package'

local C = TH.C

---Norms of vectors and matrices, with PyTorch's meanings. They always return tensors.
torch.linalg = {}

---@class torch.NormOptions
---@field ord? number|'fro'|'nuc' the order
---@field dim? integer|integer[] the dimensions to reduce
---@field keepdim? boolean whether they stay, with size 1

local OPTIONS = { ord = true, dim = true, keepdim = true }

local function listOf(dim) return type(dim) == 'table' and dim or { dim } end

---A dimension or a list of them, as a THShape that lists them from 0.
local function dimensions(dim, name)
   local given = listOf(dim)
   local list = arguments.newShape(#given, name)
   for i = 1, #given do
      list.size[i - 1] = arguments.dim(given[i], name)
   end
   return list
end

---The norm `sum(abs(x) ^ ord) ^ (1 / ord)` over `dim`, by default of order 2 and over everything.
---Order 0 counts the elements that are not zero, and has a gradient of zero. `math.huge` gives the
---largest magnitude and `-math.huge` the smallest; ties share the gradient.
---
---    torch.linalg.vectorNorm(torch.Tensor { { 3, 0 }, { 3, 4 } }, { ord = 0, dim = 2 }) -- 1, 2
---```lua
---print(torch.linalg.vectorNorm(torch.Tensor { { 3, 4 }, { 6, 8 } }, { dim = 2 })) --> {5, 10}
---```
---@param x torch.Tensor
---@param options? torch.NormOptions
---@return torch.Tensor
function torch.linalg.vectorNorm(x, options)
   local name = 'vectorNorm'
   options = option.known(options, OPTIONS, name)
   local order, dims = arguments.number(options.ord or 2, name), dimensions(options.dim, name)
   return handles.apply(
      C.TH_vectorNorm,
      arguments.tensor(x, name),
      order,
      dims,
      not not options.keepdim
   )
end

local NAMED = { fro = C.TH_NORM_FROBENIUS, nuc = C.TH_NORM_NUCLEAR }

---The norm of each matrix along the two dimensions `dim`, by default the last two. The order is
---'fro' (the default), 'nuc' (the sum of the singular values), 1 (the largest column sum), 2 (the
---largest singular value) or `math.huge` (the largest row sum). A negative one gives the smallest.
---@param x torch.Tensor
---@param options? torch.NormOptions
---@return torch.Tensor
function torch.linalg.matrixNorm(x, options)
   local name = 'matrixNorm'
   options = option.known(options, OPTIONS, name)
   local order = options.ord or 'fro'
   if not NAMED[order] and type(order) ~= 'number' then
      TH.raise("%s: ord must be a number, 'fro' or 'nuc', not %s", name, arguments.describe(order))
   end
   return handles.apply(
      C.TH_matrixNorm,
      arguments.tensor(x, name),
      NAMED[order] or C.TH_NORM_OF_ORDER,
      NAMED[order] and 0 or order,
      dimensions(options.dim or { -2, -1 }, name),
      not not options.keepdim
   )
end

---`vectorNorm` over one dimension, or `matrixNorm` over two. Without `dim`, x must be a vector or a
---matrix, unless there is no `ord` either: that gives the 2-norm of all elements.
---@param x torch.Tensor
---@param options? torch.NormOptions
---@return torch.Tensor
function torch.linalg.norm(x, options)
   options = option.known(options, OPTIONS, 'norm')
   arguments.tensor(x, 'norm')
   local count = options.dim and #listOf(options.dim) or options.ord and x:dim() or 1
   if count ~= 1 and count ~= 2 then
      TH.raise('norm: expected 1 or 2 dimensions to reduce, got %d', count)
   end
   local isMatrix = NAMED[options.ord] or count == 2 and options.ord
   return (isMatrix and torch.linalg.matrixNorm or torch.linalg.vectorNorm)(x, options)
end
