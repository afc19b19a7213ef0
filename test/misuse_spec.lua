local ops = require 'nn.internal.ops'

describe('a tracked product stored beside its operand', function()
   it('has its gradient', function()
      local x = torch.Tensor({ { 3 }, { 0 } }):requireGrad()
      local y = x:clone()
      local first, second = y:narrow(1, 1, 1), y:narrow(1, 2, 1)
      second:mm(first, first):backward()
      assert.close({ { 6 }, { 0 } }, x.grad)
   end)
end)

describe('an empty gradient', function()
   it('passes back through a view', function()
      local module = nn.Collapse(2)
      module:forward(torch.Tensor())
      assert.are.equal(0, module:backward(torch.Tensor(), torch.Tensor()):nElement())
   end)
end)

describe('an op called by name', function()
   it('takes false for a bool as well as for an absent tensor', function()
      local x, index = torch.ones(2), torch.LongTensor { 2 }
      assert.close({ 1, 5 }, ops.scatter(x, 0, index, torch.Tensor { 5 }, false))
      assert.close({ 1, 6 }, ops.scatter(x, 0, index, torch.Tensor { 5 }, true))
      assert.close({ 2 }, ops.linear(x, torch.ones(1, 2), false))
   end)
end)
