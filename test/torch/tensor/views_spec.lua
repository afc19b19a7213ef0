local draw = require 'test.support.draw'
local gradcheck = require 'test.support.gradcheck'

local function counting(...)
   local x, n = torch.Tensor(...), 0
   return x:apply(function()
      n = n + 1
      return n
   end)
end

local function copyOf(list) return { unpack(list) } end

-- The reference for a view is its sizes, and a function from a position to the element there.
local function listed(sizes, at, position)
   position = position or {}
   if #position == #sizes then return at(copyOf(position)) end
   local list, d = {}, #position + 1
   for i = 1, sizes[d] do
      position[d] = i
      list[i] = listed(sizes, at, position)
   end
   position[d] = nil
   return list
end

local function rankOf(position, sizes)
   local rank = 0
   for d, size in ipairs(sizes) do
      rank = rank * size + position[d] - 1
   end
   return rank
end

-- Each step takes a tensor, a copy of its sizes to edit, and a dimension. It returns a view, and a
-- function that edits a position in the view into one in the tensor.
local steps = {
   function(x, sizes, d)
      local first = draw.integer(1, sizes[d])
      sizes[d] = draw.integer(1, sizes[d] - first + 1)
      return x:narrow(d, first, sizes[d]), function(p) p[d] = p[d] + first - 1 end
   end,
   function(x, sizes, d)
      local first, key = draw.integer(1, sizes[d]), {}
      for before = 1, d - 1 do
         key[before] = {}
      end
      key[d], sizes[d] = { first - sizes[d] - 1, -1 }, sizes[d] - first + 1
      return x[key], function(p) p[d] = p[d] + first - 1 end
   end,
   function(x, sizes, d)
      if #sizes == 1 then return end
      local i = draw.integer(1, table.remove(sizes, d))
      return x:select(d, i), function(p) table.insert(p, d, i) end
   end,
   function(x, sizes, d)
      if #sizes == 1 or sizes[d] > 1 then return end
      table.remove(sizes, d)
      return x:squeeze(d), function(p) table.insert(p, d, 1) end
   end,
   function(x, sizes, d)
      sizes[1], sizes[d] = sizes[d], sizes[1]
      return x:transpose(1, d), function(p)
         p[1], p[d] = p[d], p[1]
      end
   end,
   function(x, sizes, d)
      local order = {}
      for i = 1, #sizes do
         order[i] = i
      end
      table.insert(order, table.remove(order, d))
      table.insert(sizes, table.remove(sizes, d))
      return x:permute(unpack(order)), function(p) table.insert(p, d, table.remove(p)) end
   end,
   function(x, sizes, d)
      local size, step = draw.integer(1, sizes[d]), draw.integer(1, 3)
      sizes[d], sizes[#sizes + 1] = math.floor((sizes[d] - size) / step) + 1, size
      return x:unfold(d, size, step), function(p) p[d] = (p[d] - 1) * step + table.remove(p) end
   end,
   function(x, sizes, d)
      if sizes[d] > 1 then return end
      sizes[d] = 3
      return x:expand(unpack(sizes)), function(p) p[d] = 1 end
   end,
   function(x, sizes, d)
      if sizes[d] % 2 == 1 then return end
      sizes[d] = sizes[d] / 2
      table.insert(sizes, d + 1, 2)
      return x:view(unpack(sizes)), function(p) p[d] = (p[d] - 1) * 2 + table.remove(p, d + 1) end
   end,
}

local function randomChain()
   local baseSizes = draw.sizes(draw.integer(1, 4), 5)
   local x, sizes, edits = draw.layout(counting(unpack(baseSizes))), copyOf(baseSizes), {}
   local base = x
   for _ = 1, 6 do
      local view, edit = draw.oneOf(steps)(x, sizes, draw.integer(1, #sizes))
      x, edits[#edits + 1] = view or x, edit
   end
   local expected = listed(sizes, function(position)
      for i = #edits, 1, -1 do
         edits[i](position)
      end
      return rankOf(position, baseSizes) + 1
   end)
   return x, expected, base
end

describe('views', function()
   it('agree with index arithmetic along random chains, and share the storage', function()
      for _ = 1, 300 do
         local x, expected, base = randomChain()
         assert.are.same(expected, x:totable())
         assert.are.same(expected, x:clone():totable())
         assert.are.equal(base:storage(), x:storage())
      end
   end)

   it('take inclusive ranges from either end in sub', function()
      assert.close({ { 10, 11 } }, counting(3, 4):sub(-1, -1, 2, -2))
      assert.raises(function() counting(3):sub(3, 2) end, 'from 3 to 2')
      assert.raises(function() counting(3):sub(1, 9) end, '9')
      assert.raises(function() counting(3):sub(1) end, 'sub', 'nil')
      assert.raises(function() counting(3):sub(1, 1, 1, 1) end, '2')
   end)

   it('give a number where no dimension is left', function()
      assert.are.equal(2, counting(3):select(1, 2))
      assert.are.equal(1, counting(1, 1):squeeze())
      assert.are.equal(1, counting(1):squeeze(1))
      assert.close({ 1 }, counting(1, 1):squeeze(1))
      local result = torch.Tensor()
      assert.are.equal(1, torch.squeeze(result, counting(1, 1)))
      assert.close({ 1 }, result)
   end)

   it('set a result argument to the view', function()
      local x, template = counting(1, 4), torch.IntTensor(3, 4)
      assert.is_true(torch.Tensor():view(x, 2, -1):isSetTo(x:view(2, 2)))
      assert.is_true(torch.viewAs(torch.Tensor(), x, torch.Tensor(4)):isSetTo(x[1]))
      assert.is_true(torch.Tensor():expandAs(x, template):isSetTo(x:expand(3, 4)))
      assert.is_true(torch.Tensor():squeeze(x):isSetTo(x[1]))
      assert.raises(function() torch.FloatTensor():view(x, 4) end, 'FloatTensor')
   end)

   it('expand every dimension of size 1 by a stride of 0', function()
      assert.close({ 0, 1, 0 }, counting(1, 3, 1):expand(2, 3, 1):stride())
      assert.raises(function() counting(2, 3):expand(4, 3) end, '2x3', '4x3')
   end)

   it('leave the empty tensor empty', function()
      local empty = torch.Tensor()
      for _, x in ipairs {
         empty:view(-1),
         empty:view(-1, 3),
         empty:view(0),
         empty:view(empty:size()),
         empty:viewAs(empty),
         empty:expand(empty:size()),
         empty:expandAs(empty),
         empty:squeeze(),
      } do
         assert.are.same({ 0, 0 }, { x:dim(), x:nElement() })
      end
      assert.raises(function() empty:view(2) end, 'view')
   end)

   it('refuse what the strides or the sizes do not allow', function()
      assert.raises(function() counting(2, 3):t():view(6) end, 'contiguous')
      assert.raises(function() counting(2, 3):view(4, -1) end, '2x3')
      assert.raises(function() counting(2, 3):permute(1, 1) end, 'twice')
      assert.raises(function() counting(2, 3):permute(0, 1) end, 'permute', '0')
      assert.raises(function() counting(3):unfold(1, 4, 1) end, 'size 4')
   end)

   it('split and chunk into pieces that cover the tensor', function()
      local x, reused = counting(2, 5), { 1, 2, 3, 4, other = true }
      assert.close({ { { 1, 2, 3 }, { 6, 7, 8 } }, { { 4, 5 }, { 9, 10 } } }, x:split(3, 2))
      assert.are.equal(reused, torch.chunk(reused, x, 4, 2))
      assert.are.same({ 3, nil }, { #reused, reused.other })
      assert.is_true(reused[3]:isSetTo(x:narrow(2, 5, 1)))
      assert.raises(function() x:split(0) end, 'split', '0')
      assert.raises(function() x:chunk(2, 3) end, '3')
   end)

   for name, view in pairs {
      narrow = function(x) return x:narrow(3, 2, 2) end,
      select = function(x) return x:select(3, 2) end,
      sub = function(x) return x:sub(2, 2, 1, 1, -3, -2) end,
      transpose = function(x) return x:transpose(1, 3) end,
      permute = function(x) return x:permute(3, 1, 2) end,
      unfold = function(x) return x:unfold(3, 2, 1) end,
      view = function(x) return x:view(-1, 2) end,
      viewAs = function(x) return x:viewAs(torch.Tensor(8)) end,
      expandAs = function(x) return x:expandAs(torch.Tensor(2, 3, 4)) end,
      squeeze = function(x) return x:squeeze() end,
      ['squeeze to a scalar'] = function(x) return x:sub(1, 1, 1, 1, 2, 2):squeeze() end,
      split = function(x) return x:split(3, 3)[2] end,
      chunk = function(x) return x:chunk(2)[1] end,
      ['a table key'] = function(x) return x[{ 2, {}, { 2, 3 } }] end,
      ['an element'] = function(x) return x[2][1]:select(1, 3) end,
   } do
      it('have first and second derivatives: ' .. name, function()
         local function squared(x) return torch.cmul(view(x), view(x)) end
         gradcheck(squared, { draw.tensor { 2, 1, 4 } }, { second = true })
      end)
   end
end)
