local draw = require 'test.support.draw'
local gradcheck = require 'test.support.gradcheck'

describe('autograd', function()
   it('differentiates a chain of ops twice', function()
      gradcheck(
         function(x, y) return torch.cmul(torch.tanh(x), y):sum(2) end,
         { draw.tensor { 2, 3 }, draw.tensor { 3 } },
         { second = true }
      )
   end)

   it('refuses a second backward pass unless the graph was retained', function()
      local x = draw.tensor({ 3 }):requireGrad()
      local y = torch.cmul(x, x):sum()
      y:backward()
      assert.close(x:detach() * 2, x.grad)
      assert.raises(function() y:backward() end, 'mul', 'retainGraph')
   end)
end)
