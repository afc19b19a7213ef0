require 'nn'
local T = require('test.support.layers').T

describe('a Torch7 class', function()
   local home = {}

   it('may have a method named compute that is not its forward pass', function()
      local Twice = torch.class('spec.Twice', 'nn.Module', home)
      function Twice:compute(a, b) return a + b end
      function Twice:updateOutput(x) return self.output:resizeAs(x):copy(self:compute(x, x)) end
      local x, layer = T(3), home.Twice()
      layer.weight, layer.gradWeight = T(1), torch.zeros(1)
      assert.close(x * 2, layer:forward(x))
      assert.equal(0, layer:backward(x, x):nElement())

      function Twice:updateGradInput(_, g) return self.gradInput:resizeAs(g):mul(g, 2) end
      assert.close(x * 2, layer:backward(x, x))
      assert.close({ 0 }, layer.gradWeight)
   end)

   it("keeps derived passes if its updateOutput calls its parent's", function()
      local Counted, parent = torch.class('spec.Counted', 'nn.Module', home)
      function Counted:compute(x) return x * 3 end
      function Counted:updateOutput(x)
         self.calls = (self.calls or 0) + 1
         return parent.updateOutput(self, x)
      end
      local x, layer = T(3), home.Counted()
      assert.close(x * 3, layer:forward(x))
      assert.close(x * 3, layer:backward(x, x))
   end)

   it('may borrow the passes of a layer that is not its parent', function()
      local Borrower = torch.class('spec.Borrower', 'nn.Module', home)
      function Borrower:updateOutput(x) return nn.Linear.updateOutput(self, x) end
      function Borrower:updateGradInput(x, g) return nn.Linear.updateGradInput(self, x, g) end
      Borrower.accGradParameters = nn.Linear.accGradParameters
      local linear, layer, x, g = nn.Linear(3, 2), home.Borrower(), T(4, 3), T(4, 2)
      for _, name in ipairs { 'weight', 'bias', 'gradWeight', 'gradBias' } do
         layer[name] = linear[name]:clone()
      end
      assert.close(linear:forward(x), layer:forward(x))
      assert.close(linear:backward(x, g), layer:backward(x, g))
      assert.close(linear.gradWeight, layer.gradWeight)
      assert.has_error(function() layer:forward(T(5)) end)
      assert.is_nil(layer.compute)
   end)

   it('gets the pass that it names, even if it is a derived layer', function()
      local x = T(3)
      assert.close(torch.tanh(x), nn.Tanh.updateOutput(nn.Square(), x))
      assert.close(1, nn.MSECriterion.updateOutput(nn.Criterion(), T(1):fill(2), T(1):fill(1)))
   end)

   it("finds the helpers of Torch7's Linear and LookupTable", function()
      local linear, lookup = nn.Linear(3, 2), nn.LookupTable(5, 2)
      linear:updateAddBuffer(T(4, 3))
      assert.close(torch.ones(4), linear.addBuffer)

      lookup:backCompatibility()
      local indices = torch.LongTensor { { 1, 2 }, { 3, 4 } }
      assert.is_true(rawequal(indices, lookup:makeInputContiguous(indices)))
      assert.is_false(lookup.copiedInput)
      for _, other in ipairs { indices:double(), indices:t():clone():t() } do
         local copy = lookup:makeInputContiguous(other)
         assert.is_true(copy:equal(indices) and copy:isContiguous() and lookup.copiedInput)
         assert.is_true(rawequal(copy, lookup._input))
      end
   end)
end)
