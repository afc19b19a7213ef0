---Reductions and scans. Over all elements a reduction gives a number; along a dimension, that
---dimension stays with size 1.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local autocast = require 'torch.autograd.autocast'
local define = require 'torch.internal.forms'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'
local results = require 'torch.internal.results'

local C, scope, header = TH.C, TH.scope, handles.header
local ALL, wide = C.TH_ALL_DIMS, results.isWide

---@param x torch.Tensor
---@param name string
---@return torch.Tensor
local function nonEmpty(x, name)
   if C.TH_count(x) == 0 then TH.raise('%s: the tensor is empty', name) end
   return x
end

---@param x torch.Tensor
---@param d integer
---@param name string
---@return integer dims the THDims that holds just d
local function dimOf(x, d, name)
   local dims = C.TH_dimOf(x, d)
   if dims == 0 then TH.raise('%s: %s', name, ffi.string(C.TH_takeError())) end
   return dims
end

---@param kind integer a THReduction
---@return table form
local function ofEverything(kind)
   return {
      'tensor x',
      function(x) return C.TH_reduce(scope, kind, x, ALL, wide(x)) end,
      gives = 'number',
   }
end

---The sum of the elements. Along a dimension it keeps x's type, so counting more than 255 ones of a
---mask is an error.
---```lua
---local x = torch.Tensor { { 1, 2 }, { 3, 4 } }
---print(torch.sum(x)) --> 10
---print(x:sum(1)) --> {{4, 6}}
---```
define 'sum' {
   ofEverything(C.TH_SUM),
   { 'tensor x, dim d', function(x, d) return C.TH_sum(scope, x, dimOf(x, d, 'sum')) end },
}

---The product of the elements.
define 'prod' {
   ofEverything(C.TH_PRODUCT),
   {
      'tensor x, dim d',
      function(x, d) return C.TH_reduce(scope, C.TH_PRODUCT, x, dimOf(x, d, 'prod'), false) end,
   },
}

---The mean of the elements.
---```lua
---local x = torch.Tensor { { 1, 2 }, { 3, 4 } }
---print(x:mean()) --> 2.5
---print(x:mean(2)) --> {{1.5}, {3.5}}
---```
define 'mean' {
   {
      'tensor x',
      function(x)
         local mean = wide(x) and C.TH_wideMean or C.TH_mean
         return mean(scope, nonEmpty(x, 'mean'), ALL)
      end,
      gives = 'number',
   },
   { 'tensor x, dim d', function(x, d) return C.TH_mean(scope, x, dimOf(x, d, 'mean')) end },
}

---It divides by n - 1, or by n if `biased`.
---```lua
---local x = torch.Tensor { 1, 3 }
---print(x:var(), x:std(true)) --> 2 1
---```
---@function torch.var The variance.
---@function torch.std The standard deviation.
for name, spread in pairs { var = C.TH_variance, std = C.TH_standardDeviation } do
   define(name) {
      {
         'tensor x, boolean biased = false',
         function(x, biased)
            return spread(scope, nonEmpty(x, name), ALL, biased and 0 or 1, wide(x))
         end,
         gives = 'number',
      },
      {
         'tensor x, dim d, boolean biased = false',
         function(x, d, biased)
            local correction = biased and 0 or 1
            return spread(scope, x, dimOf(x, d, name), correction, false)
         end,
      },
   }
end

---The p-norm. p = 0 counts the elements that are not zero, and `math.huge` gives the largest
---magnitude.
---```lua
---local x = torch.Tensor { 3, -4 }
---print(x:norm(), x:norm(1), x:norm(math.huge)) --> 5 7 4
---```
define 'norm' {
   {
      'tensor x, number p = 2',
      function(x, p) return C.TH_norm(scope, x, p, ALL, wide(x)) end,
      gives = 'number',
   },
   {
      'tensor x, number p, dim d',
      function(x, p, d) return C.TH_norm(scope, x, p, dimOf(x, d, 'norm'), false) end,
   },
}

---The p-norm of x - y.
define 'dist' {
   {
      'tensor x, tensor y, number p = 2',
      function(x, y, p)
         local isWide, like = wide(x) and wide(y), header(x)
         local roundsOnce = getmetatable(x) == getmetatable(y)
            and not (autocast.current and like.device ~= C.TH_CPU)
         if roundsOnce or autocast.current then
            x, y = C.TH_widened(scope, x), C.TH_widened(scope, y)
         end
         local difference = C.TH_paired(scope, C.TH_ROW_sub, x, y, nil, 0, 0)
         local norm = C.TH_norm(scope, difference, p, ALL, isWide)
         return roundsOnce and not isWide and C.TH_cast(scope, norm, like.dtype) or norm
      end,
      gives = 'number',
   },
}

---Scales down each sub-tensor along d whose p-norm is above `limit`. The method works in place.
define 'renorm' {
   {
      'tensor x, number p, dim d, number limit',
      function(x, p, d, limit) return C.TH_renorm(scope, x, p, d, limit) end,
      inPlace = true,
   },
}

---The sum of a matrix's diagonal.
define 'trace' {
   {
      'tensor x',
      function(x)
         local diagonal = C.TH_diagonal(scope, x, 0)
         if autocast.current then diagonal = C.TH_widened(scope, diagonal) end
         return C.TH_reduce(scope, C.TH_SUM, diagonal, ALL, wide(x))
      end,
      gives = 'number',
   },
}

---Running sums along a dimension. They keep x's type, so counting more than 255 ones of a mask is
---an error.
---```lua
---print(torch.range(1, 4):cumsum()) --> {1, 3, 6, 10}
---```
define 'cumsum' { { 'tensor x, dim d = 1', function(x, d) return C.TH_cumsum(scope, x, d) end } }

---Running products along a dimension.
define 'cumprod' { { 'tensor x, dim d = 1', function(x, d) return C.TH_cumprod(scope, x, d) end } }

---@param x torch.Tensor
---@return integer dim counting from 0
local function firstDimOfThree(x)
   local shape = header(x).shape
   for d = 0, shape.dim - 1 do
      if shape.size[d] == 3 then return d end
   end
   return TH.raise('cross: no dimension has size 3') --[[@as integer]]
end

---The cross products of the vectors along d, by default the first dimension of size 3.
define 'cross' {
   {
      'tensor a, tensor b, dim d = nil',
      function(a, b, d) return C.TH_cross(scope, a, b, d or firstDimOfThree(a)) end,
   },
}

local HISTOGRAM = 'tensor x, integer bins = 100, number low = 0, number high = 0'

---Counts the elements in equal bins from low to high, by default from the least to the greatest.
define 'histc' {
   {
      HISTOGRAM,
      function(x, bins, low, high)
         local row = C.TH_reshape(scope, x, arguments.shape('histc', 1, -1))
         return C.TH_squeeze(scope, C.TH_histogram(scope, row, bins, low, high), 0)
      end,
   },
}

---`torch.histc` for each row of a matrix. The rows share one range.
define 'bhistc' {
   { HISTOGRAM, function(x, bins, low, high) return C.TH_histogram(scope, x, bins, low, high) end },
}

-- Integers have no norm, and programs tell them by that, as in `if x.norm then`.
handles.forEachType(function(each)
   if not each.isFloating then each.Tensor.norm = nil end
end)
