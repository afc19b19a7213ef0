---Tensors in ONNX's terms: axes and indices count from 0, or from the end if they are negative, and
---a shape is a list that may be empty or hold zeros.
local TH = require 'torch.internal.TH'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'
local ops = require 'nn.internal.ops'
local product = require 'torch.internal.product'

local C, header, raise = TH.C, handles.header, TH.raise

local arrays = { ops = ops, product = product, sizesOf = handles.sizesOf }

-- Shapes

---@param x torch.Tensor
---@return integer
function arrays.rankOf(x) return header(x).dim end

---@param axis integer
---@param rank integer
---@return integer axis from 0
function arrays.axis(axis, rank)
   if axis < -rank or axis >= rank then raise('there is no axis %d among %d', axis, rank) end
   return axis % rank
end

---@param x torch.Tensor
---@param axis integer
---@return integer
function arrays.sizeOf(x, axis)
   return tonumber(header(x).size[arrays.axis(axis, header(x).dim)]) --[[@as integer]]
end

---A list of `count` values, each `make(i)` or else `make` itself.
---@param count integer
---@param make any
---@return any[]
function arrays.list(count, make)
   local list = {}
   for i = 1, count do
      if type(make) == 'function' then
         list[i] = make(i)
      else
         list[i] = make
      end
   end
   return list
end

---The items of several lists in one.
---@param ... any[]
---@return any[]
function arrays.joined(...)
   local all = {}
   for _, list in ipairs { ... } do
      table.move(list, 1, #list, #all + 1, all)
   end
   return all
end

---@param list any[]
---@param first integer from 1
---@param last? integer
---@return any[]
function arrays.part(list, first, last) return table.move(list, first, last or #list, 1, {}) end

---@param sizes integer[]
---@return ffi.cdata* shape a THShape
function arrays.shape(sizes)
   if #sizes > C.TH_MAX_DIMS then raise('a tensor can have up to %d dimensions', C.TH_MAX_DIMS) end
   return ffi.new('THShape', #sizes, sizes)
end

---@param axes integer[]
---@param rank integer
---@return integer set a THDims
function arrays.dims(axes, rank)
   local set = 0
   for _, axis in ipairs(axes) do
      set = bit.bor(set, 2 ^ arrays.axis(axis, rank))
   end
   return set
end

---@param x torch.Tensor
---@param sizes integer[] of which one may be -1
---@return torch.Tensor
function arrays.reshape(x, sizes) return ops.reshape(x, arrays.shape(sizes)) end

---@param x torch.Tensor
---@return torch.Tensor
function arrays.flat(x) return arrays.reshape(x, { x:nElement() }) end

---@param x torch.Tensor
---@param sizes integer[]
---@return torch.Tensor
function arrays.expand(x, sizes) return ops.expand(x, arrays.shape(sizes)) end

---@param x torch.Tensor
---@param order integer[]
---@return torch.Tensor
function arrays.permute(x, order) return ops.permute(x, ffi.new('THDimList', #order, order)) end

---A vector, shaped to lie along an axis of a tensor that it broadcasts with.
---@param vector torch.Tensor
---@param axis integer from 0
---@param rank integer
---@return torch.Tensor
function arrays.along(vector, axis, rank)
   local sizes = arrays.list(rank - axis, 1)
   sizes[1] = vector:nElement()
   return arrays.reshape(vector, sizes)
end

---@param list torch.Tensor[]
---@param axis integer
---@return torch.Tensor
function arrays.concat(list, axis) return torch.ops.cat(list, axis < 0 and axis or axis + 1) end

---@param list torch.Tensor[]
---@param axis integer
---@return torch.Tensor
function arrays.stack(list, axis) return torch.ops.stack(list, axis < 0 and axis or axis + 1) end

-- Types and values

---@param x torch.Tensor
---@return integer
function arrays.dtypeOf(x) return header(x).dtype end

---@param dtype integer
---@return string
function arrays.classOf(dtype) return handles.types[dtype].Tensor.__typename end

---@param x torch.Tensor
---@param dtype integer
---@return torch.Tensor
function arrays.cast(x, dtype) return header(x).dtype == dtype and x or ops.cast(x, dtype) end

---@param x torch.Tensor
---@param like torch.Tensor
---@return torch.Tensor
function arrays.castLike(x, like) return arrays.cast(x, header(like).dtype) end

---x within the range of a narrow type that it is to get. Masks hold such as float's least number,
---which as an infinity would make a softmax NaN.
---@param x torch.Tensor
---@param dtype integer
---@return torch.Tensor
function arrays.keptFinite(x, dtype)
   local each = handles.types[dtype]
   if not (each.isNarrow and handles.isFloating(x)) or header(x).dtype == dtype then return x end
   return ops.where(ops.clamp(x, -each.largest, each.largest), x, ops.finiteMask(x))
end

---Whole numbers as integers of a type, and within its range.
---@param x torch.Tensor
---@param dtype integer
---@return torch.Tensor
function arrays.saturated(x, dtype)
   local largest = handles.types[dtype].largest
   return arrays.cast(ops.clamp(x, dtype == C.TH_BYTE and 0 or -largest - 1, largest), dtype)
end

---Calls a function of floating tensors on x, in doubles if that has integers.
---@param x torch.Tensor
---@param f fun(x: torch.Tensor, ...: any): torch.Tensor
---@param ... any
---@return torch.Tensor
function arrays.viaFloating(x, f, ...)
   if handles.isFloating(x) then return f(x, ...) end
   return arrays.castLike(f(ops.cast(x, C.TH_DOUBLE), ...), x)
end

---@param x torch.Tensor
---@return number[] in row-major order
function arrays.numbersOf(x)
   if x:nElement() == 0 then return {} end
   return arrays.flat(x:detach()):totable()
end

---@param x torch.Tensor
---@return number
function arrays.numberOf(x)
   if x:nElement() ~= 1 then raise('expected one number, got %d', x:nElement()) end
   return arrays.numbersOf(x)[1]
end

---A number as a runtime would have it, where its rounding decides something.
---@param number number
---@return number
function arrays.inFloat(number) return ffi.new('float[1]', number)[0] end

---@param numbers integer[]
---@param sizes? integer[]
---@return torch.Tensor
function arrays.longs(numbers, sizes)
   return arrays.reshape(torch.LongTensor(numbers), sizes or { #numbers })
end

---A tensor beside `like`, with its type unless one is given.
---@param like torch.Tensor
---@param sizes integer[]
---@param value number
---@param dtype? integer
---@return torch.Tensor
function arrays.full(like, sizes, value, dtype)
   local model = header(like)
   return handles.apply(C.TH_full, dtype or model.dtype, model.device, arrays.shape(sizes), value)
end

---The `count` numbers from `first` on, beside `like`: longs, unless a type is given.
---@param like torch.Tensor
---@param first number
---@param count integer
---@param dtype? integer
---@return torch.Tensor
function arrays.range(like, first, count, dtype)
   return handles.apply(C.TH_range, dtype or C.TH_LONG, header(like).device, first, 1, count)
end

-- Picking

---Indices along a dimension of this size, as TH takes them.
---@param indices torch.Tensor
---@param size integer
---@return torch.Tensor
function arrays.positions(indices, size)
   indices = arrays.cast(indices, C.TH_LONG)
   local wrapped = ops.mulScalar(ops.cast(ops.ltScalar(indices, 0), C.TH_LONG), size)
   return ops.addScalar(ops.add(indices, wrapped), 1)
end

---The slices at some positions, whose dimensions take the place of the axis.
---@param x torch.Tensor
---@param axis integer from 0
---@param positions torch.Tensor longs that count from 1
---@return torch.Tensor
function arrays.take(x, axis, positions)
   local sizes, picked = handles.sizesOf(x), ops.indexSelect(x, axis, arrays.flat(positions))
   local before, after = arrays.part(sizes, 1, axis), arrays.part(sizes, axis + 2)
   return arrays.reshape(picked, arrays.joined(before, handles.sizesOf(positions), after))
end

---A view of `count` slices along an axis, `step` apart.
---@param x torch.Tensor
---@param axis integer from 0
---@param first integer
---@param count integer
---@param step integer at least 1
---@return torch.Tensor
function arrays.every(x, axis, first, count, step)
   if step == 1 or count <= 1 then return ops.narrow(x, axis, count > 0 and first or 0, count) end
   local span = ops.narrow(x, axis, first, (count - 1) * step + 1)
   return ops.select(ops.unfold(span, axis, 1, step), -1, 0)
end

---Surrounds the last dimensions with a constant. A negative amount crops.
---@param x torch.Tensor
---@param before integer[]
---@param after integer[]
---@param value number
---@param always? boolean even by nothing, as a graph needs the same ops for all sizes
---@return torch.Tensor
function arrays.pad(x, before, after, value, always)
   for d = 1, #before do
      if always or before[d] ~= 0 or after[d] ~= 0 then
         local function array(list) return ffi.new('int64_t[?]', #list, arrays.part(list, d)) end
         return ops.pad(x, #before - d + 1, array(before), array(after), C.TH_PAD_CONSTANT, value)
      end
   end
   return x
end

return arrays
