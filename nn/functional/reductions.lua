---Reductions. They drop the dimensions `dim`, by default all, unless `keepdim` is set.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local handles = require 'torch.internal.handles'
local option = require 'torch.internal.options'
local settings = require 'torch.internal.settings'

local C, scope, header, adopt = TH.C, TH.scope, handles.header, handles.adopt
local tensor = arguments.tensor

---@class nn.functional
local F = nn.functional

---@class nn.functional.Reduction
---@field dim? integer|integer[]
---@field keepdim? boolean
---@field dtype? string for `sum` and `mean`, the tensor class to which x is converted first
---@field correction? number for `var`, what is taken from the count of elements: 1 by default

local function reduce(op, x, dims, how)
   local result = op(x, dims, how)
   return adopt(how.keepdim and result or C.TH_dropDims(scope, result, dims))
end

---@param op fun(x: torch.Tensor, dims: integer, how: table): any a THTensor that keeps `dims`
local function reduceOver(op, x, dims, how, name)
   local set = arguments.dimSet(tensor(x, name), dims, name)
   return TH.call(reduce, op, x, set ~= 0 and set or C.TH_ALL_DIMS, how)
end

---@return fun(x: torch.Tensor, dim?: integer|table, options?: nn.functional.Reduction):
---torch.Tensor
local function reduction(name, known, op)
   known.dim, known.keepdim = settings.WHOLES, false
   local read = settings.readerAfter(name, 'dim', known)
   return function(x, dim, options)
      local how = read(dim, options)
      return reduceOver(op, x, how.dim, how, name)
   end
end

---It serves for results too, since a `dtype` that was asked for overrules an autocast.
local function converted(x, how) return how.dtype and C.TH_cast(scope, x, how.dtype.dtype) or x end

local function isWidened(x, how) return not how.dtype and not handles.isFloating(x) end

---The sum. That of integers is a LongTensor.
---```lua
---print(nn.functional.sum(torch.ones(2, 3), { dim = 2 })) --> {3, 3}
---```
F.sum = reduction(
   'sum',
   { dtype = settings.TYPE },
   function(x, dims, how)
      return converted(
         C.TH_reduce(scope, C.TH_SUM, converted(x, how), dims, isWidened(x, how)),
         how
      )
   end
)

---The mean.
F.mean = reduction(
   'mean',
   { dtype = settings.TYPE },
   function(x, dims, how) return C.TH_mean(scope, converted(x, how), dims) end
)

local function extreme(kind)
   return function(x, dims) return C.TH_reduce(scope, kind, x, dims, false) end
end

---The largest element. Equal ones share the gradient.
F.amax = reduction('amax', {}, extreme(C.TH_MAXIMUM))

---The smallest element. Equal ones share the gradient.
F.amin = reduction('amin', {}, extreme(C.TH_MINIMUM))

---The variance, which by default is unbiased.
F.var = reduction(
   'var',
   { correction = 1 },
   function(x, dims, how) return C.TH_variance(scope, x, dims, how.correction, false) end
)

local readLogsumexp = option.reader('logsumexp', { keepdim = false })

local function logSumExp(x, dims)
   return C.TH_logSumExp(scope, C.TH_cast(scope, x, settings.floating(header(x).dtype)), dims)
end

---log(sum(exp(x))), without overflow.
---@param x torch.Tensor
---@param dim integer|integer[]
---@param options? { keepdim?: boolean }
---@return torch.Tensor
function F.logsumexp(x, dim, options)
   settings.wholes(dim, "logsumexp's dim")
   return reduceOver(logSumExp, x, dim, readLogsumexp(options), 'logsumexp')
end

local readCumsum = option.reader('cumsum', { dtype = settings.TYPE })

local function cumsum(x, dim, how)
   local terms = isWidened(x, how) and C.TH_cast(scope, x, C.TH_LONG) or converted(x, how)
   if header(x).dim == 0 then terms = C.TH_unsqueeze(scope, terms, 0) end
   return adopt(
      C.TH_reshape(scope, converted(C.TH_cumsum(scope, terms, dim), how), header(x).shape)
   )
end

---The running sum along `dim`. That of integers is a LongTensor.
---@param x torch.Tensor
---@param dim integer
---@param options? { dtype?: string }
---@return torch.Tensor
function F.cumsum(x, dim, options)
   return TH.call(cumsum, tensor(x, 'cumsum'), settings.dim(dim, 'cumsum'), readCumsum(options))
end
