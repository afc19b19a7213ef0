local draw = require 'test.support.draw'

-- A view of a storage of 100 elements, which names no element twice.
local function viewOf(storage, rows, columns)
   local step = draw.integer(1, 2)
   local strides = draw.oneOf { { columns * step, step }, { step, rows * step } }
   local sizes = torch.LongStorage { rows, columns }
   return torch.Tensor(storage, draw.integer(1, 4), sizes, torch.LongStorage(strides))
end

describe('a result that overlaps its operands', function()
   local calls = {
      copy = function(r, x) return r:copy(x) end,
      ['add in place'] = function(r, x) return r:add(x) end,
      cmul = function(r, x, y) return torch.cmul(r, x, y) end,
      addcmul = function(r, x, y) return r:addcmul(2, x, y) end,
      exp = function(r, x) return torch.exp(r, x) end,
      ['add of one row'] = function(r, x) return r:add(x[1]) end,
      sum = function(r, x) return torch.sum(r:narrow(1, 1, 1), x, 1) end,
      mm = function(r, x, y)
         local side = math.min(r:size(1), r:size(2))
         local function square(m) return m:narrow(1, 1, side):narrow(2, 1, side) end
         return torch.mm(square(r), square(x), square(y))
      end,
   }
   for name, call in pairs(calls) do
      it('gets what separate operands would give, in ' .. name, function()
         for _ = 1, 60 do
            local storage = draw.tensor({ 100 }):storage()
            local rows, columns = unpack(draw.sizes(2, 6))
            local function view() return viewOf(storage, rows, columns) end
            local r, x, y = view(), view(), view()
            local expected = call(r:clone(), x:clone(), y:clone())
            assert.close(expected, call(r, x, y))
         end
      end)
   end

   it('is right when the work is shared among threads', function()
      local x = draw.tensor { 100001 }
      local head, tail = x:narrow(1, 1, 100000), x:narrow(1, 2, 100000)
      local expected = head + tail
      assert.is_true(tail:add(head):equal(expected))
   end)

   it('may be an operand that has to change shape', function()
      local x = torch.Tensor { { 1, 2 }, { 3, 4 } }
      assert.close({ { 4, 6 } }, torch.sum(x, x, 1))
      local row = torch.Tensor { 10, 20 }
      assert.close({ { 11, 21 }, { 11, 21 } }, torch.add(row, torch.ones(2, 2), row))
   end)
end)

describe('a result argument', function()
   it('is resized, filled and returned', function()
      local r = torch.Tensor()
      assert.is_true(rawequal(r, torch.add(r, torch.ones(2, 3), 1)))
      assert.close({ { 2, 2, 2 }, { 2, 2, 2 } }, r)
   end)

   it('keeps its place and strides if it has the right sizes', function()
      local base = torch.zeros(2, 3)
      base:t():narrow(1, 2, 2):add(torch.Tensor { { 1, 2 }, { 3, 4 } }, 10)
      assert.close({ { 0, 11, 13 }, { 0, 12, 14 } }, base)
   end)

   it('is left as it was by a call that fails', function()
      local r = torch.Tensor { 1, 2 }
      assert.raises(function() torch.add(r, torch.ones(3), torch.ones(4)) end, '3', '4')
      assert.raises(function() torch.add(r, torch.ones(3):float(), 1) end, 'Double', 'Float')
      assert.close({ 1, 2 }, r)
   end)

   it(
      'may be of any type for a comparison',
      function() assert.close({ 1, 0 }, torch.lt(torch.Tensor(), torch.Tensor { 1, 3 }, 2)) end
   )
end)

describe('a write', function()
   it('to an expanded tensor is refused unless it fills, or adds a tensor', function()
      local x = torch.zeros(1, 2):expand(3, 2)
      assert.raises(function() x:cmul(torch.ones(3, 2)) end, 'share memory')
      assert.raises(function() x:copy(torch.ones(3, 2)) end, 'share memory')
      assert.close({ { 5, 5 }, { 5, 5 }, { 5, 5 } }, x:fill(5))
   end)

   it('through a view of a storage that has shrunk is refused', function()
      local x = torch.zeros(1000)
      x:storage():resize(10)
      assert.raises(function() x:fill(1) end, 'storage')
      assert.raises(function() x:add(1) end, 'storage')
      assert.raises(function() torch.ones(1000):copy(x) end, 'storage')
   end)
end)
