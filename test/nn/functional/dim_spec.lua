require 'nn'

local F = nn.functional

describe('the option dim', function()
   local x = torch.range(1, 24):view(2, 3, 4):sin()

   it('may go by position', function()
      for name in ('softmax logSoftmax sum mean amax amin var'):gmatch('%S+') do
         assert.close(F[name](x, { dim = -1 }), F[name](x, 3))
      end
      assert.close({ 2, 6, 4 }, F.cat({ x, x }, 2):size())
      assert.close({ 2, 3, 2, 4 }, F.stack({ x, x }, 3):size())
      assert.close({ 2, 12 }, F.flatten(x, 2):size())
      assert.close(F.roll(x, 1, { dims = 2 }), F.roll(x, 1, 2))
   end)

   it('may then be a list, and come before other options', function()
      assert.close(x:sum(1):sum(3), F.sum(x, { 1, 3 }, { keepdim = true }))
      assert.close({ 3 }, F.mean(x, { 1, 3 }):size())
      assert.raises(function() F.sum(x, 1, { dim = 2 }) end, 'given twice')
      assert.raises(function() F.sum(x, { 1, keepdim = true }) end, 'dim must be')
   end)

   it("is not mistaken for PyTorch's p in normalize", function()
      assert.raises(function() F.normalize(x, 1) end, 'expected a table of options')
   end)
end)
