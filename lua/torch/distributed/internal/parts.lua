---Tensors as parts of one vector, which is what a collective moves. Shapes here are lists of sizes
---as TH has them, so a part may have a size of 0 anywhere.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local handles = require 'torch.internal.handles'

local C, apply, header = TH.C, handles.apply, handles.header

local parts = {}

parts.shapeOf = handles.sizesOf

---A copy of a shape with another size in one dimension.
---@param sizes integer[]
---@param dim integer
---@param size integer
---@return integer[]
function parts.resized(sizes, dim, size)
   sizes = { unpack(sizes) }
   sizes[dim] = size
   return sizes
end

---Such as '2x3'.
---@param sizes integer[]
---@return string
function parts.show(sizes) return #sizes > 0 and table.concat(sizes, 'x') or 'scalar' end

---Such as 'a 2x3 FloatTensor'.
---@param x torch.Tensor
---@param sizes? integer[] to show instead of its own
---@return string
function parts.describe(x, sizes)
   return ('a %s %s'):format(parts.show(sizes or parts.shapeOf(x)), x:type():sub(#'torch.' + 1))
end

local function shape(sizes) return arguments.shape('distributed', unpack(sizes)) end

---A tensor of the type of `like`, whose elements are not initialised.
---@param like torch.Tensor
---@param sizes integer[]
---@return torch.Tensor
function parts.empty(like, sizes)
   return apply(C.TH_empty, header(like).dtype, header(like).device, shape(sizes))
end

---@param x torch.Tensor
---@param sizes integer[]
---@return torch.Tensor
function parts.reshape(x, sizes) return apply(C.TH_reshape, x, shape(sizes)) end

---@param x torch.Tensor
---@param sizes integer[]
---@return torch.Tensor
function parts.expand(x, sizes) return apply(C.TH_expand, x, shape(sizes)) end

---Views of x one after another along a dimension.
---@param x torch.Tensor
---@param dim integer
---@param lengths integer[]
---@return torch.Tensor[]
function parts.cut(x, dim, lengths)
   local list, start = {}, 0
   for i, length in ipairs(lengths) do
      list[i], start = apply(C.TH_narrow, x, dim - 1, start, length), start + length
   end
   return list
end

---How many elements each tensor has, and their sum.
---@param list torch.Tensor[]
---@return integer[] counts
---@return integer total
function parts.counts(list)
   local counts, total = {}, 0
   for i, x in ipairs(list) do
      counts[i] = x:nElement()
      total = total + counts[i]
   end
   return counts, total
end

---The elements of the tensors in one new vector.
---@param list torch.Tensor[]
---@return torch.Tensor
function parts.pack(list)
   local counts, total = parts.counts(list)
   local packed = parts.empty(list[1], { total })
   for i, part in ipairs(parts.cut(packed, 1, counts)) do
      part:copy(list[i]:detach())
   end
   return packed
end

---The reverse.
---@param packed torch.Tensor
---@param list torch.Tensor[]
function parts.unpack(packed, list)
   for i, part in ipairs(parts.cut(packed, 1, (parts.counts(list)))) do
      list[i]:copy(part)
   end
end

return parts
