---Arithmetic in which both sides broadcast, and reductions that drop their dimensions.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local handles = require 'torch.internal.handles'
local ops = require 'nn.internal.ops'

local C, scope = TH.C, TH.scope

---@class nn.functional
local F = nn.functional

---A function of two tensors, or of a tensor and a number on either side.
---@param name string its row in TH
---@return fun(x: torch.Tensor|number, y: torch.Tensor|number): torch.Tensor
local function binary(name)
   local function operand(value, other)
      if torch.isTensor(value) then return value end
      local dtype = handles.header(arguments.tensor(other, name)).dtype
      return handles.apply(
         C.TH_full,
         dtype,
         C.TH_CPU,
         arguments.shape(name),
         arguments.number(value, name)
      )
   end
   return function(x, y) return ops[name](operand(x, y), operand(y, x)) end
end

F.add, F.sub, F.mul, F.div = binary 'add', binary 'sub', binary 'mul', binary 'div'
F.pow, F.maximum, F.minimum = binary 'pow', binary 'maximum', binary 'minimum'

local REDUCTION_OPTIONS = { dim = true, keepdim = true }

local function reduce(op, x, dims, keepdim)
   local set = #dims > 0 and 0 or C.TH_ALL_DIMS
   for _, dim in ipairs(dims) do
      set = bit.bor(set, C.TH_dimOf(x, dim))
   end
   local result = op(scope, x, set)
   for d = keepdim and -1 or handles.header(x).dim - 1, 0, -1 do
      if bit.band(set, 2 ^ d) ~= 0 then result = C.TH_squeeze(scope, result, d) end
   end
   return handles.adopt(result)
end

---@return fun(x: torch.Tensor, options?: { dim?: integer|integer[], keepdim?: boolean }):
---torch.Tensor
local function reduction(name, op)
   return function(x, options)
      options = arguments.options(options, REDUCTION_OPTIONS, name)
      local dims = {}
      for i, dim in ipairs(type(options.dim) == 'table' and options.dim or { options.dim }) do
         dims[i] = arguments.dim(dim, name)
      end
      return TH.call(reduce, op, arguments.tensor(x, name), dims, options.keepdim)
   end
end

---The sum, or the mean, over the dimensions `dim`: by default all of them.
F.sum, F.mean = reduction('sum', C.TH_sum), reduction('mean', C.TH_mean)
