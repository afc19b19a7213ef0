---Ops that make, move, pick, order and reduce elements.
local Size = require 'nn.onnx.export.Size'
local arrays = require 'nn.onnx.operators.arrays'
local format = require 'nn.onnx.internal.format'
local ir = require 'nn.onnx.export.ir'

local C, list = require('torch.internal.TH').C, arrays.list

local of, takes = {}, {}

local function same(_, x) return x end

of.copy, of.channelsLast, of.toDevice, of.detach, of.track = same, same, same, same, same

-- Making

function of.full(c) return c.builder:full(c.shape, c.a.value or 0, c.type) end
function of.range(c) return c.builder:range(c.a.count or 0) end

function of.constant(c)
   local values = ir.listOf(c.a.values, arrays.product(c.shape))
   if c.rank == 0 then return c.builder:scalar(values[1], c.type) end
   local vector = c.builder:vector(values, c.type)
   return c.rank == 1 and vector or vector:reshape(c.shape)
end

-- Views

local function hasSizes(x, sizes)
   for d, size in ipairs(sizes) do
      if x.sizes[d] ~= size then return false end
   end
   return x.sizes.n == #sizes
end

function of.view(c, x) return hasSizes(x, c.shape) and x or x:reshape(c.shape) end
function of.expand(c, x) return hasSizes(x, c.shape) and x or x:expand(c.shape) end
function of.narrow(c, x) return x:narrow(c.a.dim or 0, c.a.start or 0, c.a.length or 0) end
function of.select(c, x) return x:take(c.a.dim or 0, c.builder:scalar(c.a.index or 0, 'int64')) end

function of.permute(c, x)
   return c.rank > 1 and x:permute(list(c.rank, function(d) return c.shape[d] % c.rank end)) or x
end

function of.cat(c, ...) return (c.builder:node('Concat', { ... }, { axis = c.a.dim or 0 })) end

---The places of a strided view's elements, from 0.
local function placesOf(builder, offset, sizes, strides)
   local places = builder:scalar(offset, 'int64')
   for d, size in ipairs(sizes) do
      places = (d > 1 and places:unsqueeze(-1) or places) + builder:range(size) * strides[d]
   end
   return places
end

local function placed(c, sizes)
   return placesOf(c.builder, c.a.offset or 0, sizes, ir.listOf(c.a.stride, #sizes))
end

function of.unfold(c, x)
   local dim, size, step = c.a.dim or 0, c.a.size, c.a.step
   local count = Size.floor((Size.of(x, dim) - size) / step) + 1
   local order = list(
      c.rank,
      function(d) return d == c.rank and dim + 1 or d > dim + 1 and d or d - 1 end
   )
   return x:take(dim, placesOf(c.builder, 0, { count, size }, { step, 1 })):permute(order)
end

function of.diagonal(c, x)
   local offset, rows, columns = c.builder:scalar(c.a.offset or 0, 'int64'), unpack(Size.allOf(x))
   local row, column = offset:op('Neg'):max(0), offset:max(0)
   local first, step = row * columns + column, offset:beside(columns + 1)
   local count = (rows - row):min(columns - column):max(0)
   return x:reshape({ -1 }):take(0, first:op('Range', { first + count * step, step }))
end

local function isContiguous(sizes, strides)
   local step = 1
   for d = #sizes, 1, -1 do
      if sizes[d] ~= 1 and strides[d] ~= step then return false end
      step = step * sizes[d]
   end
   return true
end

function of.strided(c, x)
   local sizes, flat = c.shape, x.sizes.n == 1 and x or x:reshape { -1 }
   if not isContiguous(sizes, ir.listOf(c.a.stride, #sizes)) then
      return flat:take(0, placed(c, sizes))
   end
   local count = arrays.product(sizes)
   if arrays.product(Size.allOf(x)) ~= count then flat = flat:narrow(0, c.a.offset or 0, count) end
   return #sizes == 1 and flat or flat:reshape(sizes)
end

local function scatteredFlat(c, whole, x, reduction)
   local inputs = { placed(c, Size.allOf(x)):reshape { -1 }, x:reshape { -1 } }
   return whole:op('ScatterElements', inputs, { reduction = reduction }):reshape(c.a.whole or {})
end

function of.overwrite(c, x, part) return scatteredFlat(c, x:reshape { -1 }, part) end

function of.spread(c, x)
   return scatteredFlat(c, c.builder:full({ arrays.product(c.a.whole or {}) }, 0, x.type), x, 'add')
end

-- Picking

---The vector that an index only repeats over the dimensions beside `dim`, as for whole slices.
local function vectorIn(result, dim)
   local source, rank = result.source, result.sizes.n
   if source.op == 'expand' then result = source.inputs[1] end
   for d = 1, result.sizes.n do
      if result.sizes[d] ~= 1 and d + rank - result.sizes.n ~= dim + 1 then return nil end
   end
   local length = result.sizes[dim + 1 + result.sizes.n - rank]
   local isRepeated = length == 1 or result.sizes.n < rank - dim
   return not isRepeated and result or nil
end

function of.gather(c, x, index)
   local dim = c.a.dim or 0
   local vector, isWhole =
      vectorIn(c.instruction.inputs[2], dim), c.instruction.inputs[2].source.op == 'expand'
   if vector and (isWhole or c.rank == 1) then
      return x:take(dim, c.valueOf[vector]:reshape({ -1 }):fromZero())
   end
   return (x:op('GatherElements', { index:fromZero() }, { axis = dim }))
end

function of.scatter(c, x, index, source)
   local how = { axis = c.a.dim or 0, reduction = c.a.add and 'add' or nil }
   return (x:op('ScatterElements', { index:fromZero(), source }, how))
end

function of.ungather(c, index, source)
   local dim, sizes = c.a.dim or 0, Size.allOf(index)
   sizes[dim + 1] = c.a.size or 0
   local zeros = c.builder:full(sizes, 0, source.type)
   return (
      zeros:op('ScatterElements', { index:fromZero(), source }, { axis = dim, reduction = 'add' })
   )
end

of.sparseGather, of.sparseUngather = of.gather, of.ungather

local PADDINGS = { [C.TH_PAD_CONSTANT] = 'constant', [C.TH_PAD_REFLECT] = 'reflect' }
PADDINGS[C.TH_PAD_REPLICATE], PADDINGS[C.TH_PAD_CIRCULAR] = 'edge', 'wrap'

---ONNX crops before it pads from the edges.
function takes.pad(a)
   local amounts = arrays.joined(ir.listOf(a.before, a.dims or 0), ir.listOf(a.after, a.dims or 0))
   return not a.mode or math.min(0, unpack(amounts)) == 0
end

function of.pad(c, x)
   local others = list(c.rank - (c.a.dims or 0), 0)
   local before, after =
      ir.listOf(c.a.before, c.rank - #others), ir.listOf(c.a.after, c.rank - #others)
   local pads = c.builder:longs(arrays.joined(others, before, others, after))
   return (x:op('Pad', { pads, x:beside(c.a.value or 0) }, { mode = PADDINGS[c.a.mode or 0] }))
end

-- Reducing and ordering

local REDUCTIONS =
   { sum = 'Sum', sumOfSquares = 'SumSquare', prod = 'Prod', max = 'Max', min = 'Min' }

for name, kind in pairs(REDUCTIONS) do
   of[name] = function(c, x)
      local axes = {}
      for d = 0, c.rank - 1 do
         if bit.band(c.a.dims or 0, 2 ^ d) ~= 0 then table.insert(axes, d) end
      end
      x = x:cast(c.type)
      if #axes == 0 then return name == 'sumOfSquares' and x * x or x end
      local y = x:reduce('Reduce' .. kind, axes)
      if not (x:isFloating() and kind:find('^M')) then return y end
      -- Runtimes pass over a NaN, which has to win.
      return x:op('IsNaN'):cast('int32'):reduce('ReduceMax', axes):choose(0 / 0, y)
   end
end

function of.cumsum(c, x)
   local axis = c.builder:scalar(c.a.dim or 0, 'int64')
   return (x:op('CumSum', { axis }, { reverse = c.a.reverse and 1 or nil }))
end

---The body of a scan that multiplies.
local function productStep(type)
   local function value(name)
      return { name = name, type = { tensor_type = { elem_type = format.TYPES[type].number } } }
   end
   return {
      name = 'product',
      input = { value 'so far', value 'factor' },
      output = { value 'product', value 'each product' },
      node = {
         { op_type = 'Mul', input = { 'so far', 'factor' }, output = { 'product' } },
         { op_type = 'Identity', input = { 'product' }, output = { 'each product' } },
      },
   }
end

function of.cumprod(c, x)
   local dim, way, sizes = c.a.dim or 0, { c.a.reverse and 1 or 0 }, Size.allOf(x)
   table.remove(sizes, dim + 1)
   local how = { body = { graph = productStep(x.type) }, num_scan_inputs = 1 }
   how.scan_input_axes, how.scan_input_directions = { dim }, way
   how.scan_output_axes, how.scan_output_directions = { dim }, way
   return (select(2, c.builder:full(sizes, 1, x.type):op('Scan', { x }, how)))
end

---A NaN counts as the largest value, which no runtime promises. As an infinity it nearly does.
function of.sort(c, x)
   local dim, count = c.a.dim or 0, c.builder:longs { c.a.count or 0 }
   local keys = x:isFloating() and x:op('IsNaN'):choose(math.huge, x) or x
   local _, places = keys:op('TopK', { count }, { axis = dim, largest = c.a.descending and 1 or 0 })
   return x:op('GatherElements', { places }, { axis = dim }), places + 1
end

---The lowered form has as many steps as the length needs, and this enough for any.
function takes.searchsorted(_, _, hasFreeSizes) return hasFreeSizes end

function of.searchsorted(c, sorted, values)
   local function isLess(x, y)
      return x:isFloating() and x:lt(y):either(y:op('IsNaN'):both(x:eq(x))) or x:lt(y)
   end
   local length, before = Size.of(sorted, 1), c.builder:full(Size.allOf(values), 0, 'int64')
   for power = 31, 0, -1 do
      local further = (before + 2 ^ power):min(length)
      local last = sorted:op('GatherElements', { further - 1 }, { axis = 1 })
      local isPassed = c.a.right and isLess(values, last):op('Not') or isLess(last, values)
      before = isPassed:choose(further, before)
   end
   return before + 1
end

return {
   of = of,
   takes = takes,
   moves = require 'torch.internal.setOf' [[
      cat detach diagonal expand gather max min narrow overwrite permute select sort sparseGather
      strided toDevice track unfold view
   ]],
}
