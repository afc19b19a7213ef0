---The families of rules for global tensors, and the rules of Torch7's functions and methods.
local TH = require 'torch.internal.TH'
local binding = require 'torch.internal.binding'
local global = require 'torch.distributed.internal.global'
local handles = require 'torch.internal.handles'
local job = require 'torch.distributed.internal.job'
local layouts = require 'torch.distributed.internal.layouts'
local parts = require 'torch.distributed.internal.parts'
local product = require 'torch.internal.product'

local C, apply, BROADCAST = TH.C, handles.apply, layouts.BROADCAST

local rules = {}

---The labels 1 to `count`.
---@param count integer
---@return table
function rules.labels(count)
   local labels = {}
   for dim = 1, count do
      labels[dim] = dim
   end
   return labels
end

-- Pointwise functions

---The shape to which all these expand, if there is one.
local function broadcastShape(shapes)
   local dims, sizes = 0, {}
   for _, own in ipairs(shapes) do
      dims = math.max(dims, #own)
   end
   for _, own in ipairs(shapes) do
      for d = 1, dims do
         local size, known = own[d - dims + #own] or 1, sizes[d] or 1
         if size ~= known and size ~= 1 and known ~= 1 then return nil end
         sizes[d] = size == 1 and known or size
      end
   end
   return sizes
end

---Labels the dimensions of shapes that broadcast by those of their result.
---@param shapes integer[][]
---@return table[]? labels nil if they do not broadcast
---@return integer[] sizes of the result
function rules.broadcastLabels(shapes)
   local sizes, labels = broadcastShape(shapes), {}
   if not sizes then return nil, {} end
   for i, own in ipairs(shapes) do
      labels[i] = {}
      for d, size in ipairs(own) do
         labels[i][d] = size == sizes[d + #sizes - #own] and d + #sizes - #own
      end
   end
   return labels, sizes
end

local function shapesOf(call)
   local shapes = {}
   for i, x in ipairs(global.operands(call)) do
      shapes[i] = x.sizes
   end
   return shapes
end

---Torch7 pairs off operands with equally many elements, which pieces may have where the wholes do
---not. So the pieces are expanded here. Its other quirks are left to whole tensors.
local function suitsTorch7(call, shapes, sizes)
   for i, own in ipairs(shapes) do
      local isFull = parts.show(own) == parts.show(sizes)
      if not isFull and (i == 1 or product(own) == product(sizes)) then return false end
   end
   function call.fit(piece, sbp)
      local wanted = layouts.pieceShape(sizes, sbp)
      local fits = parts.show(parts.shapeOf(piece)) == parts.show(wanted)
      return fits and piece or parts.expand(piece, wanted)
   end
   return true
end

---@param isAdditive? fun(call: torch.internal.GlobalCall, operands: integer): boolean
---@param isTorch7? boolean
---@return function
function rules.pointwise(isAdditive, isTorch7)
   return function(call)
      local shapes = shapesOf(call)
      local labels, sizes = rules.broadcastLabels(shapes)
      if not labels or isTorch7 and not suitsTorch7(call, shapes, sizes) then
         return global.whole(call)
      end
      return global.byLabels(
         call,
         labels,
         rules.labels(#sizes),
         isAdditive and isAdditive(call, #shapes)
      )
   end
end

---For a sum: whether no number is among its terms.
function rules.sumsTensors(call, operands)
   local last = type(call[call.n]) == 'table' and call[call.n] or nil
   return operands > 1 and global.is(call[1]) and last ~= nil
end

---For a product: whether all factors but one are numbers.
function rules.scales(_, operands) return operands == 1 end

---For a quotient: whether it is of a tensor and a number, and is not rounded.
function rules.divides(call, operands)
   local x = call[1]
   return operands == 1 and call.n == 2 and global.is(x) and handles.isFloating(x.piece)
end

-- Products

---The rule of `matmul`, whose first two arguments are the factors.
---@param call torch.internal.GlobalCall
function rules.matmul(call)
   local shapes = shapesOf(call)
   local a, b = shapes[1], shapes[2]
   if #shapes ~= 2 or #a == 0 or #b == 0 then return global.whole(call) end
   local labels, batch =
      rules.broadcastLabels { { unpack(a, 1, #a - 2) }, { unpack(b, 1, #b - 2) } }
   if not labels then return global.whole(call) end
   local result = rules.labels(#batch)
   if #a > 1 then
      labels[1][#a - 1], result[#result + 1] = 'row', 'row'
   end
   labels[1][#a], labels[2][math.max(#b - 1, 1)] = 'inner', 'inner'
   if #b > 1 then
      labels[2][#b], result[#result + 1] = 'column', 'column'
   end
   return global.byLabels(call, labels, result)
end

-- Reductions

---A set of dimensions of x, by default all. Nil if one is not there, which the function will say.
---@param x torch.GlobalTensor
---@param dims? integer|integer[]
---@return table<integer, true>?
function rules.dimSet(x, dims)
   local set, count = {}, #x.sizes
   dims = type(dims) == 'table' and dims or { dims }
   for _, dim in ipairs(#dims > 0 and dims or rules.labels(count)) do
      dim = type(dim) == 'number' and dim < 0 and dim + count + 1 or dim
      if type(dim) ~= 'number' or not x.sizes[dim] then return nil end
      set[dim] = true
   end
   return set
end

---Follows a function that works along some dimensions of its one operand.
---@param call torch.internal.GlobalCall
---@param set? table<integer, true> those dimensions
---@param keepdim? boolean whether the result has them too
---@param isSum? boolean whether it adds along them
---@return any ...
function rules.along(call, set, keepdim, isSum)
   if not set or not global.is(call[1]) or #shapesOf(call) > 1 then return global.whole(call) end
   local labels, result = {}, {}
   for dim = 1, #call[1].sizes do
      labels[dim] = (isSum or not set[dim]) and dim
      if keepdim or not set[dim] then table.insert(result, not set[dim] and dim) end
   end
   return global.byLabels(call, { labels }, result, isSum)
end

---Follows a mean. Across the ranks it is each one's sum, divided by the count of all.
---@param call torch.internal.GlobalCall
---@param set? table<integer, true>
---@param keepdim? boolean
---@param sum function takes the same arguments
---@return any ...
function rules.mean(call, set, keepdim, sum)
   local x, count = call[1], 1
   local isFloating = set and handles.isFloating(x.piece)
   if not (set and isFloating and set[x.sbp.dim]) then
      return rules.along(call, set, keepdim, isFloating and x.sbp == layouts.PARTIAL)
   end
   for dim in pairs(set) do
      count = count * x.sizes[dim]
   end
   function call.f(...) return sum(...) / count end
   return rules.along(call, set, keepdim, true)
end

---Follows a reduction that can be applied again to its own results, such as a norm: across the
---ranks, only those are gathered.
---@param call torch.internal.GlobalCall
---@param set? table<integer, true>
---@param keepdim? boolean
---@param reduce? fun(piece: torch.Tensor): torch.Tensor the same, keeping the dimensions
---@return any ...
function rules.inStages(call, set, keepdim, reduce)
   local x, ranks = call[1], job.world().size
   if reduce and set and set[x.sbp.dim] and x.sizes[x.sbp.dim] >= ranks then
      call[1] = global.new(reduce(x.piece), x.sbp, ranks)
   end
   return rules.along(call, set, keepdim)
end

---The options of a call whose first argument is global, with `changes`.
---@param call torch.internal.GlobalCall
---@param position integer
---@param changes? table
---@return table? options nil if the call is of another form
function rules.options(call, position, changes)
   local given, copy = call[position] or {}, {}
   if not global.is(call[1]) or type(given) ~= 'table' or getmetatable(given) then return nil end
   for _, source in ipairs { given, changes } do
      for key, value in pairs(source) do
         copy[key] = value
      end
   end
   return copy
end

-- Tied extremes share a gradient by their count, which stages would lose.
local function vectorNorm(call)
   local how = rules.options(call, 2, { keepdim = true })
   if not how or type(how.ord or 2) ~= 'number' then return global.whole(call) end
   local set, keepdim = rules.dimSet(call[1], how.dim), (call[2] or {}).keepdim
   if how.ord == 0 and call[1].sbp.dim then return rules.along(call, set, keepdim, true) end
   local hasTies = math.abs(how.ord or 2) == math.huge and call[1].piece:requiresGrad()
   return rules.inStages(
      call,
      set,
      keepdim,
      not hasTies and function(x) return call.f(x, how) end or nil
   )
end

rules.linalg = { vectorNorm = vectorNorm }

-- Torch7's functions and methods

local torch7 = {}
rules.torch7 = torch7

local function define(names, rule)
   for name in names:gmatch('%S+') do
      torch7[name] = rule
   end
end

define(
   [[abs acos asin atan atan2 ceil cos cosh exp floor frac log log1p round rsqrt sigmoid sign sin
     sinh sqrt tan tanh trunc cinv pow cpow cmul cdiv cmax cmin clamp fmod remainder cfmod
     erf expm1 log2 asinh acosh atanh
     cremainder lerp addcmul addcdiv lt le gt ge eq ne fill zero copy __pow__ __mod__]],
   rules.pointwise(nil, true)
)
define('add csub __add__ __sub__', rules.pointwise(rules.sumsTensors, true))
define('mul neg clone detach __unm__', rules.pointwise(rules.scales, true))
define('div __div__', rules.pointwise(rules.divides, true))
define('mm mv bmm', rules.matmul)
define('normal uniform bernoulli random', global.random(rules.pointwise(nil, true)))
define(
   'exponential cauchy geometric logNormal rand randn randperm multinomial',
   global.random(global.whole)
)

-- These may return their tensor, without having written to it.
for names, isAdditive in pairs { contiguous = rules.scales, ['float double long byte'] = false } do
   local rule = rules.pointwise(isAdditive or nil)
   define(names, function(call)
      call.keeps = true
      return rule(call)
   end)
end

local scale, multiply = rules.pointwise(rules.scales), rules.pointwise()

-- Two vectors give a Lua number, so they are left to whole tensors.
function torch7.__mul__(call)
   local shapes = shapesOf(call)
   if #shapes == 1 then return scale(call) end
   if #shapes[1] == 0 or #shapes[2] == 0 then return multiply(call) end
   return (#shapes[1] == 2 and rules.matmul or global.whole)(call)
end

define('t transpose', function(call)
   local x = call[1]
   local labels, result = rules.labels(#x.sizes), rules.labels(#x.sizes)
   local a, b = next(rules.dimSet(x, call[2] or 1) or {}), next(rules.dimSet(x, call[3] or 2) or {})
   if not (a and b) then return global.whole(call) end
   result[a], result[b] = b, a
   return global.byLabels(call, { labels }, result, true)
end)

---The set of the one dimension that a call such as `x:max(2)` names.
local function dimensionOf(call)
   local isPlain = global.is(call[1]) and call.n == 2 and type(call[2]) == 'number'
   return isPlain and rules.dimSet(call[1], call[2]) or nil
end

define(
   'max min prod var std cumsum cumprod',
   function(call) return rules.along(call, dimensionOf(call), true) end
)

local function sumOf(x, dim)
   if dim then return x:sum(dim) end
   return parts.reshape(apply(C.TH_reduce, C.TH_SUM, x, C.TH_ALL_DIMS, false), {})
end

-- Without a dimension, these give a Lua number unless they are tracked.
define('sum mean', function(call)
   local x, isTotal = call[1], call.n == 1
   local set = isTotal and global.is(x) and rules.dimSet(x) or dimensionOf(call)
   if not (set and x.sbp.dim) or not handles.isFloating(x.piece) then return global.whole(call) end
   local result
   if call.name == 'mean' then
      result = rules.mean(call, set, not isTotal, sumOf)
   else
      call.f = sumOf
      result = rules.along(call, set, not isTotal, true)
   end
   if not isTotal or result.piece:requiresGrad() then return result end
   return global.pieceAs(result, BROADCAST):item()
end)

-- TH's ops

local function isPointwise(op)
   return (pcall(function() return C['TH_ROW_' .. op] end))
end

local OPS = { matmul = rules.matmul, mm = rules.matmul, keyedDropout = global.random(global.whole) }

---Serves `torch.ops`. These rules read no dimension from the arguments.
function binding.dispatch(op, f, first)
   if not global.isIn(first) then return nil end
   return global.overloaded(op, f, OPS[op] or isPointwise(op) and rules.pointwise() or nil)
end

return rules
