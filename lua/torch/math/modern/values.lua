---Taking tensors apart, comparing them, and mending their values.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local handles = require 'torch.internal.handles'
local ops = require 'torch.ops'
local option = require 'torch.internal.options'
local settings = require 'torch.internal.settings'

local tensor = arguments.tensor

---@class torch
local values = {}

local readUnbind = settings.readerAfter('unbind', 'dim', { dim = { option.whole, 1 } })

---A list of views of the slices along `dim`, by default the first. Those of a vector are scalars.
---```lua
---print(torch.Tensor({ { 1, 2 }, { 3, 4 } }):unbind(2)[1]) --> {1, 3}
---```
---@param x torch.Tensor
---@param dim? integer
---@param options? { dim?: integer }
---@return torch.Tensor[]
---@overload fun(x: torch.Tensor, options: table): torch.Tensor[]
function values.unbind(x, dim, options)
   local along, sizes = readUnbind(dim, options).dim, handles.sizesOf(tensor(x, 'unbind'))
   local count, slices = sizes[along < 0 and #sizes + 1 + along or along], {}
   if not count then
      TH.raise('unbind: a tensor of %d dimensions has no dimension %d', #sizes, along)
   end
   for i = 1, count do
      slices[i] = ops.select(x, along, i)
   end
   return slices
end

local readAllclose = option.reader(
   'allclose',
   { rtol = { option.amount, 1e-5 }, atol = { option.amount, 1e-8 }, equalNan = false }
)

---Whether |x - y| <= atol + rtol |y| everywhere, once the two are broadcast. An infinity is close
---only to itself, and a NaN to nothing unless `equalNan` is set.
---```lua
---print(torch.allclose(torch.Tensor { 0.1 } * 3, torch.Tensor { 0.3 })) --> true
---```
---@param x torch.Tensor
---@param y torch.Tensor
---@param options? { rtol?: number, atol?: number, equalNan?: boolean } 1e-5 and 1e-8 by default
---@return boolean
function values.allclose(x, y, options)
   local how, name = readAllclose(options), 'allclose'
   if getmetatable(tensor(x, name)) ~= getmetatable(tensor(y, name)) then
      TH.raise('allclose: cannot compare a %s with a %s', x:type(), y:type())
   end
   return ops.closeMask(x, y, how.rtol, how.atol, how.equalNan):all()
end

local readNanToNum =
   option.reader('nanToNum', { nan = 0, posinf = option.number, neginf = option.number })

---A copy of x with `nan`, by default 0, for each NaN, and for the infinities `posinf` and `neginf`,
---by default the extremes of its type. The method works in place.
---```lua
---print(torch.nanToNum(torch.Tensor { 0 / 0, 1 / 0, 2 }, { posinf = 9 })) --> {0, 9, 2}
---```
---@param x torch.Tensor
---@param options? { nan?: number, posinf?: number, neginf?: number }
---@return torch.Tensor
function values.nanToNum(x, options)
   local how = readNanToNum(options)
   local largest = handles.typeOf(handles.header(tensor(x, 'nanToNum'))).largest
   return ops.replaceNonFinite(x, how.nan, how.posinf or largest, how.neginf or -largest)
end

local readCdist = settings.readerAfter('cdist', 'p', { p = 2 })

---The p-norm of the difference between each row of x and each row of y. Dimensions before the last
---two broadcast. Near points keep their digits, and a distance of 0 has a gradient of 0.
---```lua
---print(torch.cdist(torch.Tensor { { 0, 0 } }, torch.Tensor { { 3, 4 }, { 0, 1 } })) --> {{5, 1}}
---```
---@param x torch.Tensor
---@param y torch.Tensor
---@param p? number from 0 to `math.huge`, and 2 by default
---@param options? { p?: number }
---@return torch.Tensor
---@overload fun(x: torch.Tensor, y: torch.Tensor, options: table): torch.Tensor
function values.cdist(x, y, p, options)
   return ops.distances(tensor(x, 'cdist'), tensor(y, 'cdist'), readCdist(p, options).p)
end

return values
