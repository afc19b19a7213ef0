---Joining tensors, and moving their elements about.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local handles = require 'torch.internal.handles'
local ops = require 'nn.internal.ops'
local settings = require 'torch.internal.settings'

local C, tensor = TH.C, arguments.tensor

---@class nn.functional
local F = nn.functional

local FIRST, LAST = { settings.DIM, 1 }, { settings.DIM, -1 }

local function join(op, tensors, dim, name)
   local array, count = arguments.tensorList(tensors, name)
   return handles.applyToList(tensors, op, count, array, dim)
end

local readCat = settings.readerAfter('cat', 'dim', { dim = FIRST })
local readStack = settings.readerAfter('stack', 'dim', { dim = FIRST })

local function isBlank(x)
   local header = handles.kindOf(x) == 'tensor' and handles.header(x)
   return header and header.dim == 1 and header.size[0] == 0
end

---Joins tensors along `dim`, by default the first. Blank ones are skipped, so that a result can
---grow from `torch.Tensor()`.
---@param tensors torch.Tensor[]
---@param dim? integer
---@param options? { dim?: integer }
---@return torch.Tensor
---@overload fun(tensors: torch.Tensor[], options: table): torch.Tensor
function F.cat(tensors, dim, options)
   local along, parts = readCat(dim, options).dim, {}
   for i = 1, type(tensors) == 'table' and #tensors or 0 do
      if not isBlank(tensors[i]) then parts[#parts + 1] = tensor(tensors[i], 'cat') end
   end
   if #parts == 0 then return join(C.TH_cat, tensors, 0, 'cat') end
   return join(C.TH_cat, parts, along, 'cat')
end

---Joins tensors of one shape along an added dimension, by default the first.
---@param tensors torch.Tensor[]
---@param dim? integer
---@param options? { dim?: integer }
---@return torch.Tensor
---@overload fun(tensors: torch.Tensor[], options: table): torch.Tensor
function F.stack(tensors, dim, options)
   local along = readStack(dim, options).dim
   return join(C.TH_stack, tensors, along, 'stack')
end

local readFlatten = settings.readerAfter('flatten', 'startDim', { startDim = FIRST, endDim = LAST })

---Merges the dimensions from `startDim` to `endDim`, by default all. It is a view if it can be.
---@param x torch.Tensor
---@param startDim? integer
---@param options? { startDim?: integer, endDim?: integer }
---@return torch.Tensor
---@overload fun(x: torch.Tensor, options: table): torch.Tensor
function F.flatten(x, startDim, options)
   local how = readFlatten(startDim, options)
   return ops.flatten(x, how.startDim, how.endDim)
end

---@return any shape a THShape * of what `check` makes of a number, or of each in a list
local function each(values, check, name)
   local list = settings.list(values)
   local shape = arguments.newShape(#list, name)
   for i = 1, #list do
      shape.size[i - 1] = check(list[i], name)
   end
   return shape
end

local readRoll = settings.readerAfter('roll', 'dims', { dims = settings.WHOLES })

---Moves the elements along each of `dims` up by its shift, around the end. Without `dims` they move
---in row-major order.
---@param x torch.Tensor
---@param shifts integer|integer[]
---@param dims? integer|integer[]
---@param options? { dims?: integer|integer[] }
---@return torch.Tensor
---@overload fun(x: torch.Tensor, shifts: integer|integer[], options: table): torch.Tensor
function F.roll(x, shifts, dims, options)
   local along = each(readRoll(dims, options).dims, settings.dim, 'roll')
   return ops.roll(x, each(shifts, arguments.whole, 'roll'), along)
end

---A copy of x that is reversed along each of `dims`.
---@param x torch.Tensor
---@param dims integer|integer[]
---@return torch.Tensor
function F.flip(x, dims)
   settings.wholes(dims, "flip's dims")
   return ops.flipDims(x, arguments.dimSet(tensor(x, 'flip'), dims, 'flip'))
end

local function shuffle(name, x, h, w)
   return ops[name](x, arguments.whole(h, name), arguments.whole(w == nil and h or w, name))
end

---Spreads each h w channels over blocks of h by w pixels, so that (..., C h w, H, W) becomes
---(..., C, H h, W w).
---```lua
---local image = nn.functional.pixelShuffle(torch.randn(12, 4, 4), 2, 3)
---print(image:size()) --> {2, 8, 12}
---```
---@param x torch.Tensor
---@param h integer
---@param w? integer `h` by default
---@return torch.Tensor
function F.pixelShuffle(x, h, w) return shuffle('pixelShuffle', x, h, w) end

---The inverse of `pixelShuffle`: (..., C, H h, W w) becomes (..., C h w, H, W).
---```lua
---local channels = nn.functional.pixelUnshuffle(torch.randn(2, 8, 12), 2, 3)
---print(channels:size()) --> {12, 4, 4}
---```
---@param x torch.Tensor
---@param h integer
---@param w? integer `h` by default
---@return torch.Tensor
function F.pixelUnshuffle(x, h, w) return shuffle('pixelUnshuffle', x, h, w) end
