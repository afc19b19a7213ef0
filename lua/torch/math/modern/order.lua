---Positions and values in a sorted order. NaN counts as the largest, and ties keep their order.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local handles = require 'torch.internal.handles'
local ops = require 'torch.ops'
local option = require 'torch.internal.options'
local results = require 'torch.internal.results'
local settings = require 'torch.internal.settings'

local C, apply, header, tensor = TH.C, handles.apply, handles.header, arguments.tensor

---@class torch
local order = {}

---The slices of a reduction along `how.dim`, or else over everything, and their dimension.
---@return torch.Tensor slices
---@return integer dim counting from 1
---@return integer[] sizes those of the result
local function slicesOf(x, how, name)
   local set = how.dim and arguments.dimSet(x, how.dim, name) or C.TH_ALL_DIMS
   local sizes = {}
   for d, size in ipairs(handles.sizesOf(x)) do
      local isReduced = bit.band(set, bit.lshift(1, d - 1)) ~= 0
      if how.keepdim or not isReduced then sizes[#sizes + 1] = isReduced and 1 or size end
   end
   if how.dim and header(x).dim > 0 then return x, how.dim, sizes end
   return ops.flatten(x, 1, -1), 1, sizes
end

---@return fun(x: torch.Tensor, dim?: integer|table, options?: table): torch.Tensor
local function placeOfExtreme(name, op)
   local read = settings.readerAfter(name, 'dim', { dim = option.whole, keepdim = false })
   return function(x, dim, options)
      local slices, along, sizes = slicesOf(tensor(x, name), read(dim, options), name)
      return ops.reshape(select(2, ops[op](slices, along)), sizes)
   end
end

---It is a LongTensor, without `dim` unless `keepdim` is set. With no `dim` it counts in row-major
---order. A NaN is both the largest and the smallest.
---```lua
---local x = torch.Tensor { { 4, 2, 2 }, { 0, 3, 1 } }
---print(x:argmin(2), x:argmax()) --> {2, 1} 1
---```
---@function torch.argmax The position of the first largest element along `dim`.
---@function torch.argmin The position of the first smallest element along `dim`.
order.argmax, order.argmin =
   placeOfExtreme('argmax', 'maxAlong'), placeOfExtreme('argmin', 'minAlong')

local readArgsort = settings.readerAfter(
   'argsort',
   'dim',
   { dim = { option.whole, -1 }, descending = false, stable = true }
)

---The positions that sort x along `dim`, by default the last. The sort is always stable.
---```lua
---print(torch.Tensor({ 3, 1, 3 }):argsort { descending = true }) --> {1, 3, 2}
---```
---@param x torch.Tensor
---@param dim? integer
---@param options? { dim?: integer, descending?: boolean, stable?: boolean }
---@return torch.Tensor positions a LongTensor
---@overload fun(x: torch.Tensor, options: table): torch.Tensor
function order.argsort(x, dim, options)
   local how = readArgsort(dim, options)
   local slices, along = slicesOf(tensor(x, 'argsort'), how, 'argsort')
   return (select(2, ops.sort(slices, along, how.descending)):viewAs(x))
end

---@class torch.SearchOptions
---@field right? boolean gives the place after any equal elements, not before them
---@field side? 'left'|'right' says the same
---@field sorter? torch.Tensor the positions that sort a sequence which is not sorted itself
---@field outInt32? boolean gives an IntTensor

local readSearch = option.reader('searchsorted', {
   right = option.flag,
   side = option.either('left', 'right'),
   sorter = option.tensor,
   outInt32 = false,
})

---A number as a scalar that compares rightly with the elements of x.
local function scalarBeside(x, value)
   local own = header(x)
   local dtype = C.TH_holds(own.dtype, value) and own.dtype or C.TH_DOUBLE
   return apply(C.TH_full, dtype, own.device, results.SCALAR, value)
end

---The position at which each value would have to be inserted to keep a sequence sorted: from 1 to
---its length plus 1. With more dimensions, each row of values has a sequence of its own.
---```lua
---local edges = torch.Tensor { 10, 20, 30 }
---print(torch.searchsorted(edges, torch.Tensor { 5, 20, 99 })) --> {1, 2, 4}
---```
---@param sequence torch.Tensor
---@param values torch.Tensor|number
---@param options? torch.SearchOptions
---@return torch.Tensor positions a LongTensor
function order.searchsorted(sequence, values, options)
   local how, name = readSearch(options), 'searchsorted'
   tensor(sequence, name)
   if how.right and how.side == 'left' then
      TH.raise('searchsorted: right is true, so the side cannot be "left"')
   elseif how.sorter and not how.sorter:isSameSizeAs(sequence) then
      TH.raise('searchsorted: the sorter must have the sizes of the sequence')
   end
   if how.sorter then sequence = ops.gather(sequence, -1, how.sorter) end
   if type(values) == 'number' then values = scalarBeside(sequence, values) end
   local isRight = how.right or how.side == 'right'
   local positions = apply(C.TH_searchSorted, sequence, tensor(values, name), isRight)
   return how.outInt32 and apply(C.TH_cast, positions, C.TH_INT) or positions
end

---@class torch.QuantileOptions
---@field dim? integer by default all elements count together
---@field keepdim? boolean
---@field interpolation? 'linear'|'lower'|'higher'|'midpoint'|'nearest' between two elements

local INTERPOLATION = option.oneOf {
   linear = C.TH_QUANTILE_LINEAR,
   lower = C.TH_QUANTILE_LOWER,
   higher = C.TH_QUANTILE_HIGHER,
   midpoint = C.TH_QUANTILE_MIDPOINT,
   nearest = C.TH_QUANTILE_NEAREST,
}
local readQuantile = settings.readerAfter(
   'quantile',
   'dim',
   { dim = option.whole, keepdim = false, interpolation = { INTERPOLATION, 'linear' } }
)
local SHARES = option.union(option.tensor, option.union(option.share, option.listOf(option.share)))

---The value that lies the share q of the way through the sorted elements, or NaN if there is one
---among them. Several shares add a first dimension.
---```lua
---print(torch.range(1, 4):quantile { 0.5, 1 }) --> {2.5, 4}
---```
---@param x torch.Tensor
---@param q number|number[]|torch.Tensor from 0 to 1
---@param dim? integer
---@param options? torch.QuantileOptions
---@return torch.Tensor
---@overload fun(x: torch.Tensor, q: number|number[]|torch.Tensor, options: table): torch.Tensor
function order.quantile(x, q, dim, options)
   local how, name = readQuantile(dim, options), 'quantile'
   local slices, along, sizes = slicesOf(tensor(x, name), how, name)
   local shares = option.read(name, 'q', SHARES, q)
   if type(q) == 'table' then shares = torch.DoubleTensor(q) end
   if type(q) == 'number' then
      shares = apply(C.TH_full, C.TH_DOUBLE, C.TH_CPU, results.SCALAR, q)
   end
   local found = apply(C.TH_quantile, slices, shares, settings.dim(along, name), how.interpolation)
   if header(shares).dim > 0 then table.insert(sizes, 1, shares:nElement()) end
   return ops.reshape(found, sizes)
end

return order
