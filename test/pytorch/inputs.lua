-- Random arguments. They are descriptions, which programs.lua spells out in either language.
local draw = require 'test.support.draw'

local inputs = {}

-- A dimension, an index or a label, which PyTorch counts from 0.
function inputs.ordinal(value) return { kind = 'ordinal', value = value } end

-- A tensor class, as the value of a `dtype` option.
function inputs.dtype(type) return { kind = 'dtype', type = type } end

-- Trailing options, which are keyword arguments in Python.
function inputs.options(fields) return { kind = 'options', fields = fields } end

inputs.NONE = { kind = 'none' }

function inputs.chance(p) return draw.number(0, 1) < p end

-- The value, or half of the time nil: how options are left to their defaults.
function inputs.maybe(value)
   if draw.boolean() then return value end
end

function inputs.flag() return inputs.maybe(draw.boolean()) end

function inputs.number(low, high) return math.floor(draw.number(low, high) * 100 + 0.5) / 100 end

function inputs.floating() return draw.oneOf { 'Float', 'Double' } end

function inputs.anyType()
   return draw.boolean() and inputs.floating()
      or draw.oneOf { 'Byte', 'Char', 'Short', 'Int', 'Long' }
end

function inputs.isFloating(type) return type == 'Float' or type == 'Double' end

-- The sizes of from `least` to `most` dimensions.
function inputs.sizes(least, most, largest)
   return draw.sizes(draw.integer(least, most), largest or 4)
end

-- The sizes of that many dimensions, each from `least` to `most`.
function inputs.planes(dims, least, most)
   local shape = {}
   for d = 1, dims do
      shape[d] = draw.integer(least, most)
   end
   return shape
end

-- One list of the numbers, and of the entries of the lists, that are given.
function inputs.join(...)
   local joined = {}
   for _, part in ipairs { ... } do
      for _, entry in ipairs(type(part) == 'table' and part or { part }) do
         joined[#joined + 1] = entry
      end
   end
   return joined
end

-- Sizes that expand to these.
function inputs.shrunk(sizes)
   local smaller = {}
   for d = draw.boolean() and 1 or draw.integer(1, #sizes + 1), #sizes do
      smaller[#smaller + 1] = inputs.chance(0.25) and 1 or sizes[d]
   end
   return smaller
end

function inputs.shuffled(count)
   local order = {}
   for i = 1, count do
      table.insert(order, draw.integer(1, i), i)
   end
   return order
end

local function fromEitherEnd(d, count)
   local value = draw.boolean() and d or d - count - 1
   return inputs.ordinal(value)
end

-- One of `count` dimensions. A scalar counts as a vector.
function inputs.dim(count)
   count = math.max(count, 1)
   return fromEitherEnd(draw.integer(1, count), count)
end

-- A list of different ones, by default of any length.
function inputs.dims(count, length)
   count = math.max(count, 1)
   local order, dims = inputs.shuffled(count), {}
   for i = 1, length or draw.integer(1, count) do
      dims[i] = fromEitherEnd(order[i], count)
   end
   return dims
end

function inputs.dimOrDims(count) return (draw.boolean() and inputs.dim or inputs.dims)(count) end

-- A setting of a window: one number, or one for each dimension.
function inputs.setting(dims, low, high)
   if draw.boolean() then return draw.integer(low, high) end
   local list = {}
   for d = 1, dims do
      list[d] = draw.integer(low, high)
   end
   return list
end

-- The strides and the extent of a contiguous tensor, or of one with any order and with gaps.
local function layout(sizes)
   local plain = draw.boolean()
   local order, strides, stride = inputs.shuffled(#sizes), {}, 1
   for i = #sizes, 1, -1 do
      local d = plain and i or order[i]
      strides[d] = stride
      stride = stride * (sizes[d] + (not plain and inputs.chance(0.2) and 1 or 0))
   end
   return strides, stride
end

-- A tensor whose elements come from `element`.
function inputs.tensorOf(type, sizes, element)
   local strides, extent = layout(sizes)
   local values = {}
   for i = 1, extent do
      values[i] = element()
   end
   return { kind = 'tensor', type = type, sizes = sizes, strides = strides, values = values }
end

-- A tensor with values from `low` to `high`, that needs no gradient.
function inputs.constant(type, sizes, low, high)
   low, high = low or (type == 'Byte' and 0 or -3), high or 3
   return inputs.tensorOf(type, sizes, function()
      if inputs.isFloating(type) then return math.floor(draw.number(low, high) * 1e4) / 1e4 end
      return draw.integer(math.ceil(low), high)
   end)
end

-- The same, but tracked if it can be.
function inputs.tensor(type, sizes, low, high)
   local x = inputs.constant(type, sizes, low, high)
   x.tracked = inputs.isFloating(type)
   return x
end

-- Sometimes rounds a tensor's values, to bring about ties and zeros.
function inputs.coarse(x)
   for i = 1, inputs.chance(0.3) and #x.values or 0 do
      x.values[i] = math.floor(x.values[i] + 0.5)
   end
   return x
end

-- Sometimes puts these values among those of a floating tensor.
function inputs.spiked(x, spikes)
   for i = 1, inputs.isFloating(x.type) and draw.boolean() and #x.values or 0 do
      if inputs.chance(0.2) then x.values[i] = draw.oneOf(spikes) end
   end
   return x
end

function inputs.mask(sizes) return inputs.constant('Mask', sizes, 0, 1) end

-- Indices or labels from 1 to `count`.
function inputs.indices(type, sizes, count)
   local x = inputs.tensorOf(
      type,
      sizes,
      function() return inputs.ordinal(draw.integer(1, count)) end
   )
   x.ordinals = true
   return x
end

return inputs
