---Counting values, and repeating by counts.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local handles = require 'torch.internal.handles'
local ops = require 'torch.ops'
local option = require 'torch.internal.options'
local settings = require 'torch.internal.settings'

local C, tensor = TH.C, arguments.tensor

---@class torch
local counting = {}

---@class torch.UniqueOptions
---@field dim? integer compares whole slices along it, instead of elements
---@field returnInverse? boolean also gives the place in the result of each element or slice of x
---@field returnCounts? boolean also gives how often each occurs
---@field sorted? boolean the result is sorted either way

local readUnique = option.reader(
   'unique',
   { dim = option.whole, returnInverse = false, returnCounts = false, sorted = true }
)

---The distinct elements in rising order. Each NaN is distinct.
---```lua
---local x = torch.LongTensor { 7, 3, 7 }
---print(x:unique { returnInverse = true, returnCounts = true }) --> {3, 7} {2, 1, 2} {1, 2}
---```
---@param x torch.Tensor
---@param options? torch.UniqueOptions
---@return torch.Tensor values
---@return torch.Tensor? ... those of the inverse and the counts that are asked for
function counting.unique(x, options)
   local how = readUnique(options)
   tensor(x, 'unique')
   local values, inverse, counts = ops.unique(how.dim and x or ops.flatten(x, 1, -1), how.dim or 1)
   local results = { values }
   if how.returnInverse then results[2] = how.dim and inverse or inverse:viewAs(x) end
   if how.returnCounts then table.insert(results, counts) end
   return unpack(results)
end

local readBincount =
   option.reader('bincount', { weights = option.tensor, minlength = { settings.SIZE, 0 } })

---How often each label is in a vector of integers. Labels count from 1, so `result[label]` is the
---count, or with `weights` the sum of that label's. The result is at least `minlength` long.
---```lua
---print(torch.LongTensor({ 1, 3, 3 }):bincount()) --> {1, 0, 2}
---```
---@param x torch.Tensor
---@param options? { weights?: torch.Tensor, minlength?: integer }
---@return torch.Tensor
function counting.bincount(x, options)
   local how = readBincount(options)
   return ops.bincount(x, how.weights, how.minlength)
end

local readRepeat = settings.readerAfter(
   'repeatInterleave',
   'dim',
   { dim = option.whole, outputSize = settings.SIZE }
)

local function repeated(x, repeats, how)
   local slices, dim = how.dim and x or ops.flatten(x, 1, -1), how.dim or 1
   if type(repeats) ~= 'number' then
      return ops.repeatBy(slices, dim, tensor(repeats, 'repeatInterleave'), how.outputSize or -1)
   end
   local result = ops.repeatEach(slices, dim, arguments.whole(repeats, 'repeatInterleave'))
   local length = handles.sizesOf(result)[dim > 0 and dim or handles.header(result).dim + 1 + dim]
   if (how.outputSize or length) ~= length then
      TH.raise('repeatInterleave: outputSize must be %d, not %d', length, how.outputSize)
   end
   return result
end

---Repeats each slice along `dim`, or without one each element, `repeats` times in a row. Counts
---alone repeat their own positions. With a tensor of counts, a graph needs their sum as
---`outputSize`.
---```lua
---local x = torch.Tensor { 5, 6 }
---print(x:repeatInterleave(2)) --> {5, 5, 6, 6}
---print(x:repeatInterleave(torch.LongTensor { 1, 3 })) --> {5, 6, 6, 6}
---```
---@param x torch.Tensor
---@param repeats? integer|torch.Tensor one count, or one for each slice
---@param dim? integer
---@param options? { dim?: integer, outputSize?: integer }
---@return torch.Tensor
---@overload fun(x: torch.Tensor, repeats: integer|torch.Tensor, options: table): torch.Tensor
function counting.repeatInterleave(x, repeats, dim, options)
   local own = handles.header(tensor(x, 'repeatInterleave'))
   if repeats ~= nil and type(repeats) ~= 'table' then
      return repeated(x, repeats, readRepeat(dim, options))
   end
   local dtype = own.dtype == C.TH_INT and C.TH_INT or C.TH_LONG
   local positions = handles.apply(C.TH_range, dtype, own.device, 1, 1, x:nElement())
   return repeated(positions, x, readRepeat(repeats or dim, options))
end

return counting
