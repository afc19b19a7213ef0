local draw = require 'test.support.draw'
local gradcheck = require 'test.support.gradcheck'

local B, L = torch.ByteTensor, torch.LongTensor
local TYPES = { 'byte', 'char', 'short', 'int', 'long', 'float', 'double' }

local function count(...) return torch.range(1, torch.Tensor(...):nElement()):view(...) end

-- Calls visit(position) for each element of x in row-major order.
local function eachPosition(x, visit)
   for k = 0, x:nElement() - 1 do
      local position, rest = {}, k
      for d = x:dim(), 1, -1 do
         position[d], rest = rest % x:size(d) + 1, math.floor(rest / x:size(d))
      end
      visit(position)
   end
end

local function with(list, d, value)
   local copy = { unpack(list) }
   copy[d] = value
   return copy
end

local function integers(sizes, low, high, kind)
   local x = draw.tensor(sizes, low, high + 1):floor()
   return draw.layout(x[kind](x))
end

-- A tensor, one of its dimensions, and a source that differs from it in that dimension only.
local function drawCase()
   local sizes, kind = draw.sizes(draw.integer(1, 4), 5), draw.oneOf(TYPES)
   local d = draw.integer(1, #sizes)
   local sourceSizes = with(sizes, d, draw.integer(1, 6))
   return integers(sizes, 0, 9, kind), d, integers(sourceSizes, 0, 9, kind), sourceSizes
end

local function withThreads(threads, f)
   local before = torch.getnumthreads()
   torch.setnumthreads(threads)
   local result = f()
   torch.setnumthreads(before)
   return result
end

describe('gather and scatter', function()
   it('match a loop over the elements, for any type and layout', function()
      for _ = 1, 80 do
         local x, d, source, sizes = drawCase()
         local index = integers(sizes, 1, x:size(d), 'long')
         local gathered, scattered, filled = source:clone(), x:clone(), x:clone()
         eachPosition(index, function(at)
            local target = with(at, d, index[at])
            gathered[at], scattered[target], filled[target] = x[target], source[at], 42
         end)
         assert.close(gathered, x:gather(d, index))
         assert.close(filled, draw.layout(x):scatter(d, index, 42))
         assert.close(scattered, x:scatter(d, index, source))
      end
   end)

   it('have a function form, and gather has a result form', function()
      local x, index, result = count(2, 3), L { { 3 }, { 1 } }, torch.Tensor()
      assert.equal(result, torch.gather(result, x, 2, index))
      assert.close({ { 3 }, { 4 } }, result)
      assert.equal(x, torch.scatter(x, 2, index, 0))
      assert.close({ { 1, 2, 0 }, { 0, 5, 6 } }, x)
   end)

   it(
      'take the leading part of a source that is longer than the index',
      function() assert.close({ 2, 0, 1 }, torch.zeros(3):scatter(1, L { 3, 1 }, count(5))) end
   )

   it('name an index out of range, and write nothing', function()
      local x, result = count(4), torch.zeros(2)
      for _, bad in ipairs { 0, -1, 5, 2 ^ 40 } do
         local words = ('index %d is out of range'):format(bad)
         assert.raises(function() x:scatter(1, L { 1, bad }, 0) end, words)
         assert.raises(function() result:gather(x, 1, L { 1, bad }) end, words)
      end
      assert.close({ { 1, 2, 3, 4 }, { 0, 0 } }, { x, result })
   end)

   it('refuse operands that do not fit', function()
      local x, index = count(2, 3), L { { 1, 2 }, { 2, 1 } }
      assert.raises(function() x:gather(2, index:int()) end, 'LongTensor', 'IntTensor')
      assert.raises(function() x:gather(1, index) end, '2x2', '2x3')
      assert.raises(function() x:gather(7, index) end, '7')
      assert.raises(function() x:scatter(2, index, count(2, 1)) end, '2x1', '2x2')
      assert.raises(function() x:scatter(2, index, x:float()) end, 'Float', 'Double')
      assert.raises(function() torch.Tensor():scatter(1, L { 1 }, 0) end, 'cannot index')
   end)

   it('read their operands before they write over them', function()
      local x, index = count(4), L { 2, 3, 4, 1 }
      assert.close({ 4, 1, 2, 3 }, x:scatter(1, index, x))
      assert.close({ 1, 2, 3, 4 }, x:gather(x, 1, index))
      assert.close({ 3, 4, 1, 2 }, index:gather(index, 1, index))
   end)

   it('have first and second derivatives, also where an index repeats', function()
      local index, x = L { { 3, 3, 1 }, { 2, 1, 2 } }, draw.tensor { 2, 4 }
      gradcheck(function(a) return torch.exp(a:gather(2, index)) end, { x }, { second = true })
      gradcheck(
         function(a, b) return torch.exp(a:clone():scatter(2, index, b)) end,
         { x, draw.tensor { 2, 3 } },
         { second = true }
      )
   end)
end)

describe('indexing by a list of slices', function()
   it('matches a loop over the slices, for any type and layout', function()
      for _ = 1, 120 do
         local x, d, source = drawCase()
         local list = integers({ source:size(d) }, 1, x:size(d), 'long')
         local selected, copied, added, filled = source:clone(), x:clone(), x:clone(), x:clone()
         for i = 1, list:size(1) do
            selected:narrow(d, i, 1):copy(x:narrow(d, list[i], 1))
            copied:narrow(d, list[i], 1):copy(source:narrow(d, i, 1))
            added:narrow(d, list[i], 1):add(source:narrow(d, i, 1))
            filled:narrow(d, list[i], 1):fill(42)
         end
         assert.close(selected, x:index(d, list))
         assert.close(copied, x:clone():indexCopy(d, list, source:clone()))
         assert.close(added, draw.layout(x):indexAdd(d, list, source))
         assert.close(filled, x:indexFill(d, list, 42))
      end
   end)

   it('pairs off slices that have equally many elements', function()
      local x = torch.zeros(1, 3, 2):indexCopy(2, L { 3, 1 }, count(2, 2))
      assert.close({ { { 2, 4 }, { 0, 0 }, { 1, 3 } } }, x)
      assert.close({ 2, 0, 1 }, torch.zeros(3):indexAdd(1, L { 3, 1 }, count(2, 1)))
   end)

   it('does nothing with an empty list', function()
      assert.equal(0, count(2, 3):index(1, L()):nElement())
      assert.close(count(2, 3), count(2, 3):indexFill(2, L(), 0))
   end)

   it('refuses a list or a source that does not fit', function()
      local x = count(3, 2)
      assert.raises(function() x:index(1, L { { 1 } }) end, 'not a vector')
      assert.raises(function() x:index(2, L { 3 }) end, 'index 3', 'dimension 2')
      assert.raises(function() x:indexAdd(1, L { 1 }, x) end, 'indexAdd', '1x2', '3x2')
      assert.raises(function() x:indexCopy(2, L { 1 }, count(3)) end, 'indexCopy', '3x1')
   end)

   it('gives the same bits on any number of threads', function()
      local source, list = draw.tensor({ 300, 700 }):float(), integers({ 300 }, 1, 5, 'long')
      for d, from in ipairs { source, source:t():contiguous() } do
         local function run()
            local sums = from:narrow(d, 1, 5):clone():indexAdd(d, list, from)
            return sums:index(d, list)
         end
         assert.is_true(withThreads(1, run):equal(withThreads(3, run)))
      end
   end)

   it('has first and second derivatives', function()
      local list, x, source = L { 3, 1, 3 }, draw.tensor { 2, 4 }, draw.tensor { 2, 3 }
      gradcheck(function(a) return torch.exp(a:index(2, list)) end, { x }, { second = true })
      gradcheck(function(a) return a:clone():indexFill(2, list, 5) end, { x })
      for _, name in ipairs { 'indexAdd', 'indexCopy' } do
         local function f(a, b) return torch.exp(a[name](a:clone(), 2, list, b)) end
         gradcheck(f, { x, source }, { second = true })
      end
   end)
end)

describe('masks', function()
   it('pick in row-major order, for any type and layout', function()
      for _ = 1, 80 do
         local x = drawCase()
         local mask = integers(x:size():totable(), 0, 2, 'byte')
         local source = x.new():range(1, x:nElement())
         local selected, positions, copied, filled = {}, {}, x:clone(), x:clone()
         eachPosition(x, function(at)
            if mask[at] == 0 then return end
            table.insert(selected, x[at])
            table.insert(positions, at)
            copied[at], filled[at] = source[#selected], 42
         end)
         assert.close(selected, x:maskedSelect(mask))
         assert.close(positions, mask:nonzero())
         assert.close(copied, draw.layout(x):maskedCopy(mask, source))
         assert.close(filled, x:maskedFill(mask, 42))
      end
   end)

   it('pair off with the tensor or expand to it', function()
      assert.close({ 1, 4 }, count(2, 2):maskedSelect(B { 1, 0, 0, 1 }))
      assert.close({ 2, 4 }, count(2, 2):maskedSelect(B { 0, 1 }))
      assert.close({ { 0, 0 }, { 3, 4 } }, count(2, 2):maskedFill(B { { 1 }, { 0 } }, 0))
   end)

   it('give an empty tensor when nothing is picked', function()
      assert.equal(0, count(2):maskedSelect(B { 0, 0 }):dim())
      assert.equal(0, torch.Tensor():maskedSelect(B()):dim())
      assert.equal(0, torch.zeros(2, 2):nonzero():dim())
      assert.equal(0, torch.Tensor():nonzero():dim())
   end)

   it(
      'count NaN as not zero',
      function() assert.close({ { 2 } }, torch.nonzero(L(), torch.Tensor { 0, 0 / 0, -0 })) end
   )

   it('refuse a wrong mask or a short source, and write nothing', function()
      local x = count(3)
      assert.raises(function() x:maskedSelect(x) end, 'ByteTensor', 'DoubleTensor')
      assert.raises(function() x:maskedFill(B { 1, 1 }, 0) end, '3', '2')
      assert.raises(function() x:maskedCopy(B { 1, 1, 1 }, count(2)) end, 'picks 3')
      assert.close({ 1, 2, 3 }, x)
   end)

   it('have first and second derivatives', function()
      local mask, x = B { { 1, 0, 1 }, { 0, 0, 1 } }, draw.tensor { 2, 3 }
      gradcheck(function(a) return torch.exp(a:maskedSelect(mask)) end, { x }, { second = true })
      gradcheck(
         function(a, b) return torch.exp(a:clone():maskedCopy(mask, b)) end,
         { x, draw.tensor { 4 } },
         { second = true }
      )
   end)
end)
