describe("a tensor's attributes", function()
   it('answer as in PyTorch', function()
      local x = torch.FloatTensor(2, 3, 4)
      assert.are.same({ 2, 3, 4 }, x.shape:totable())
      assert.are.same({ 3, 'torch.FloatTensor', 'cpu' }, { x.ndim, x.dtype, x.device })
      assert.is_true(x.T:isSetTo(x:permute(3, 2, 1)))
      assert.is_true(x.mT:isSetTo(x:transpose(2, 3)))
      assert.are.same({ false, false, true }, { x.requires_grad, x.is_cuda, x.is_leaf })
      assert.is_nil(x.anythingElse)
   end)

   it('follow its tracking, and name the method that sets it', function()
      local x = torch.ones(2):requireGrad()
      assert.are.same({ true, true, false }, { x.requires_grad, x.isLeaf, (x * 2).isLeaf })
      assert.raises(function() return (x * 2).grad_fn end, 'requiresGrad')
      assert.raises(function() x.requires_grad = false end, 'x:requireGrad(false)')
   end)
end)

describe("a tensor's shape", function()
   local x = torch.zeros(2, 3)

   it('compares by value, while other storages do not', function()
      assert.is_true(x.shape == x:clone().shape and x.shape == x:size() and x:size() == x.shape)
      assert.is_false(x.shape == x:t().shape or x.shape == x:unsqueeze(3).shape)
      assert.is_false(x:size() == x:size() or x.shape == torch.IntStorage { 2, 3 } or x.shape == x)
      assert.is_true(x:storage() == x:storage())
   end)

   it('counts from its end, while other storages do not', function()
      assert.are.same({ 3, 2 }, { x.shape[-1], x.shape[-2] })
      for _, position in ipairs { -3, 0, 3 } do
         assert.raises(function() return x.shape[position] end, 'out of range')
      end
      assert.raises(function() return x:size()[-1] end, 'out of range')
   end)

   it('stands for exactly its sizes, even with a 0 or none', function()
      local none = x[x:gt(1)]
      assert.are.same({ 0, 1, 0 }, { none.shape[1], none.ndim, #none:size() })
      for _, y in ipairs { x, none, torch.full({ 3, 0 }, 0), torch.full({}, 1) } do
         assert.is_true(y:isSize(y.shape))
         for _, made in ipairs {
            torch.zeros(y.shape),
            torch.randn(y.shape),
            torch.Tensor(y.shape),
            torch.Tensor():resize(y.shape),
            torch.full(y.shape, 1),
            y:view(y.shape),
         } do
            assert.is_true(made:isSameSizeAs(y))
         end
      end
      assert.are.same({ 2, 3 }, torch.deserialize(torch.serialize(x.shape)):totable())
   end)
end)

describe('a scalar tensor', function()
   it('of integers is a position in brackets', function()
      local v, m = torch.Tensor { 3, 1, 2 }, torch.range(1, 6):view(2, 3)
      local i = v:argmin()
      assert.are.same({ 1, 5 }, { v[i], m[{ i, i }] })
      assert.close({ { 2, 3 }, { 5, 6 } }, m[{ {}, { i, -1 } }])
      v[i], m[i] = 7, 0
      assert.close({ 3, 7, 2 }, v)
      assert.close({ { 1, 2, 3 }, { 0, 0, 0 } }, m)
      assert.raises(function() return v[torch.LongTensor { 1 }] end, 'a mask must be')
   end)

   it('names item where a number is wanted', function()
      local v = torch.Tensor { 3, 1, 2 }
      local q = v:quantile(0.5)
      for _, misuse in ipairs {
         function() return q > q end,
         function() return 'q ' .. q end,
         function() return v[q] end,
         function() return torch.clamp(v, q, q) end,
         function() return torch.fullLike(v, q) end,
         function() return torch.Tensor { q } end,
      } do
         assert.raises(misuse, 'x:item()')
      end
      assert.raises(function() return v > v end, 'x:gt(y)')
      assert.is_nil(select(2, pcall(torch.fullLike, v, v)):find('item'))
   end)
end)

describe('a printed tensor', function()
   it('says whether it is tracked', function()
      local x = torch.ones(2):requireGrad()
      assert.matches('of size 2, tracked for gradients]', tostring(x * 2), 1, true)
      assert.matches('scalar, tracked for gradients]', tostring(x:sum()), 1, true)
      assert.matches('of size 2]', tostring(x:detach()), 1, true)
      assert.matches('tracked for gradients]', require 'th.abridge'(x), 1, true)
   end)
end)

describe('the number that a tensor gives', function()
   it('is read by the same line whether or not that is tracked', function()
      local function total(x) return x:sum():detach():item() + x[1]:item() end
      local x = torch.ones(2):requireGrad()
      assert.are.same({ 3, 3, 3 }, { total(x), torch.noGrad(total, x), total(x:detach()) })
      assert.are.equal('number', type(x:detach():sum()))
   end)

   it('says why it has no other method of tensors', function()
      local x = torch.ones(2):requireGrad()
      assert.error_matches(function()
         torch.noGrad(function() x:sum():backward() end)
      end, '"backward".*torch.noGrad')
   end)

   it('says what to write where a tensor is wanted', function()
      local total = torch.ones(2):sum()
      assert.raises(function() torch.allclose(total, total) end, 'nn.functional.sum(x)')
      assert.raises(function() torch.cat { total } end, 'unless x is tracked')
      assert.raises(function() torch.cumsum(total) end, 'unless x is tracked')
   end)

   it('is still no object', function()
      assert.error_matches(function() return (1).size2 end, 'attempt to index a number value')
      assert.error_matches(function() return (1)[1] end, 'attempt to index a number value')
      assert.is_falsy(getmetatable(1))
      assert.are.equal('number', torch.type(1))
   end)
end)
