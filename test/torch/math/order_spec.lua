local draw = require 'test.support.draw'
local gradcheck = require 'test.support.gradcheck'
local slices = require 'test.support.slices'

local T, nan, inf = torch.DoubleTensor, 0 / 0, math.huge

local RANGES = { byte = 256, char = 2 ^ 7, short = 2 ^ 15, int = 2 ^ 31, long = 2 ^ 53 }

-- Values over the type's whole range, or with many ties. Floating ones include the special values.
local function awkward(sizes, name)
   local range = draw.boolean() and 4 or RANGES[name] or 1e9
   local x = draw.tensor(sizes, name == 'byte' and 0 or -range, range)
   if RANGES[name] then return x end
   if range == 4 then x:round() end
   for _ = 1, x:nElement() / 30 do
      x:storage()[draw.integer(1, x:nElement())] = draw.oneOf { nan, inf, -inf, 0, 1e-40 }
   end
   return x
end

local function less(a, b) return a < b or (a == a and b ~= b) end

-- Ranks `first` to `last` of the list in stable order, and their positions.
local function ranked(list, descending, first, last)
   local order, values = {}, {}
   for i = 1, #list do
      order[i] = i
   end
   table.sort(order, function(i, j)
      local a, b = list[descending and j or i], list[descending and i or j]
      return less(a, b) or (i < j and not less(b, a))
   end)
   local positions = table.move(order, first, last, 1, {})
   for i, position in ipairs(positions) do
      values[i] = list[position]
   end
   return values, positions
end

local function firstNan(list)
   for i, value in ipairs(list) do
      if value ~= value then return i end
   end
end

local function extreme(list, sign)
   local best = 1
   for i, value in ipairs(list) do
      if sign * value > sign * list[best] then best = i end
   end
   best = firstNan(list) or best
   return list[best], best
end

local function agrees(reference, x, dim, values, indices)
   assert.are.same({ x:type(), 'torch.LongTensor' }, { values:type(), indices:type() })
   slices.check(reference, x, dim, { values, indices })
end

local function forAwkward(check) slices.forEach(slices.TYPES, awkward, check) end

describe('sort', function()
   it('is stable in both directions, and takes NaN for the largest value', function()
      forAwkward(function(x, dim)
         local descending = draw.boolean()
         local function reference(list) return ranked(list, descending, 1, #list) end
         agrees(reference, x, dim, x:sort(dim, descending))
      end)
   end)

   it('orders long vectors of every type', function()
      for _, name in ipairs(slices.TYPES) do
         local x = awkward({ 3000 }, name)
         x = x[name](x)
         agrees(function(list) return ranked(list, false, 1, #list) end, x, 1, x:sort())
      end
   end)

   it('tells apart values that differ only in their last bits', function()
      local x = draw.tensor({ 3000 }, 1, 1 + 1e-12)
      x[5], x[6] = -1e300, 1e300
      agrees(function(list) return ranked(list, true, 1, #list) end, x, 1, x:sort(true))
   end)

   it('takes the two zeros for equal and keeps their signs', function()
      local values, indices = T({ 0, -1 / inf, 0, -1 }):sort()
      assert.close({ 4, 1, 2, 3 }, indices)
      assert.close({ -1, inf, -inf, inf }, values:cinv())
   end)

   it('writes to result arguments, even if one is the input', function()
      local x, indices = T { { 3, 1, 2 } }, torch.LongTensor()
      local first, second = torch.sort(x, indices, x)
      assert.is_true(rawequal(first, x) and rawequal(second, indices))
      assert.close({ { { 1, 2, 3 } }, { { 2, 3, 1 } } }, { x, indices })
      assert.raises(function() torch.sort(T(), T(), x) end, 'LongTensor')
   end)

   it('refuses a slice past its limit', function()
      assert.raises(function() T(1):expand(2 ^ 32):sort() end, '4294967296')
   end)
end)

describe('max and min', function()
   it('give the first extreme of each slice, or its first NaN', function()
      forAwkward(function(x, dim)
         agrees(function(list) return extreme(list, 1) end, x, dim, x:max(dim))
         agrees(function(list) return extreme(list, -1) end, x, dim, x:min(dim))
      end)
   end)

   it('find an extreme or a NaN wherever it stands', function()
      for _, name in ipairs(slices.FLOATING) do
         for _, length in ipairs { 3, 21, 150 } do
            for at = 1, length do
               local x = draw.tensor { length }
               x = x[name](x)
               x[at] = 2
               assert.are.same({ 2, -2, at }, { x:max(), (-x):min(), select(2, x:max(1))[1] })
               x[at] = nan
               assert.close({ nan, nan, at }, { x:max(), x:min(), select(2, x:min(1))[1] })
            end
         end
      end
   end)

   it('share the gradient among ties over all elements, but not along a dimension', function()
      local x = T({ 5, 1, 5 }):requireGrad()
      assert.close({ 0.5, 0, 0.5 }, torch.autograd.grad(x:max(), x)[1])
      assert.close({ 1, 0, 0 }, torch.autograd.grad(x:max(1):sum(), x)[1])
   end)
end)

describe('order statistics', function()
   it('topk gives the start of the sorted order', function()
      forAwkward(function(x, dim)
         local k = draw.integer(1, math.min(x:size(dim), draw.oneOf { 1, 6, 2000 }))
         local largest = draw.boolean()
         local function reference(list) return ranked(list, largest, 1, k) end
         agrees(reference, x, dim, x:topk(k, dim, largest))
      end)
   end)

   it('topk keeps up when every element beats those before it', function()
      local values, indices = torch.range(1, 5000):topk(3, true)
      assert.close({ { 5000, 4999, 4998 }, { 5000, 4999, 4998 } }, { values, indices })
   end)

   it('kthvalue gives one rank', function()
      forAwkward(function(x, dim)
         local k = draw.integer(1, x:size(dim))
         agrees(function(list) return ranked(list, false, k, k) end, x, dim, x:kthvalue(k, dim))
      end)
   end)

   it('median gives the lower middle, or the first NaN', function()
      local function median(list)
         local middle = math.ceil(#list / 2)
         if firstNan(list) then return nan, firstNan(list) end
         return ranked(list, false, middle, middle)
      end
      forAwkward(function(x, dim) agrees(median, x, dim, x:median(dim)) end)
   end)

   it('mode gives the smallest most frequent value, at its last position', function()
      local function mode(list)
         local counts, last, best = {}, {}, list[1]
         for i, value in ipairs(list) do
            counts[value], last[value] = (counts[value] or 0) + 1, i
            local lead = counts[value] - counts[best]
            if lead > 0 or (lead == 0 and value < best) then best = value end
         end
         return best, last[best]
      end
      local function fewValues(sizes) return draw.tensor(sizes, 0, 5):floor() end
      slices.forEach(
         slices.TYPES,
         fewValues,
         function(x, dim) agrees(mode, x, dim, x:mode(dim)) end
      )
   end)

   it('work along the last dimension by default', function()
      local x = T { { 3, 1, 3 }, { 0, 7, 2 } }
      assert.close({ { 3 }, { 2 } }, (x:median()))
      assert.close({ { 3 }, { 0 } }, (x:mode()))
      assert.close({ { 3 }, { 7 } }, (x:kthvalue(3)))
      assert.close({ { 1 }, { 0 } }, (x:topk()))
   end)

   it('say what is wrong with their arguments', function()
      for name in ('max min median mode sort'):gmatch('%a+') do
         assert.raises(function() torch[name](T(2, 3), 7) end, name, '7')
      end
      assert.raises(function() T(3):topk(4) end, 'topk', 'k = 4')
      assert.raises(function() T(3):kthvalue(0) end, 'kthvalue', 'k = 0')
      assert.raises(function() T():median() end, 'median', 'no elements')
      assert.raises(function() T():max() end, 'no maximum')
   end)

   it('have first and second derivatives', function()
      for name in ('max min median mode sort topk kthvalue'):gmatch('%a+') do
         local function f(x) return torch.exp((x[name](x, 2))) end
         gradcheck(f, { draw.tensor { 2, 3, 4 } }, { second = true })
      end
   end)
end)
