-- Idioms of well-known Torch7 programs, which lean on more than its documentation promises.
local layers = require 'test.support.layers'

local T = layers.T

describe('a program that overwrites the global next', function()
   it('still clones a network', function()
      local net = nn.Sequential():add(nn.Linear(2, 2))
      local original = next
      rawset(_G, 'next', 1)
      local ok, copy = pcall(net.clone, net)
      rawset(_G, 'next', original)
      assert(ok, copy)
      assert.close(net:get(1).weight, copy:get(1).weight)
   end)
end)

describe('a subclass of a layer without parameters', function()
   it('may take another kind of input than its parent', function()
      local First, parent = torch.class('FirstTanh', 'nn.Tanh', {})
      function First:updateOutput(input) return parent.updateOutput(self, input[1]) end
      function First:updateGradInput(input, gradOutput)
         return parent.updateGradInput(self, input[1], gradOutput)
      end
      local layer, input = First.new(), { torch.zeros(2), T(3) }
      layer:forward(input)
      assert.close(torch.ones(2), layer:backward(input, torch.ones(2)))
   end)
end)

describe('batch normalisation of one value for each channel', function()
   it('trains, giving the bias, and keeps its running variance', function()
      local layer, x, gradOutput = nn.SpatialBatchNormalization(3), T(1, 3, 1, 1), T(1, 3, 1, 1)
      layer.bias:copy(T(3))
      assert.close(layer.bias:view(1, 3, 1, 1), layer:forward(x))
      assert.close(torch.zeros(1, 3, 1, 1), layer:backward(x, gradOutput))
      assert.close({ torch.zeros(3), gradOutput:view(3) }, { layer.gradWeight, layer.gradBias })
      assert.close({ x:view(3) * 0.1, torch.ones(3) }, { layer.running_mean, layer.running_var })
   end)

   it('still needs the right number of channels', function()
      assert.has_error(function() nn.BatchNormalization(3):forward(T(1, 4)) end)
   end)
end)

describe('a module that was given a method of a built-in class', function()
   it('is cloned, and so is its clone', function()
      local layer, x, gradOutput = nn.Linear(3, 2), T(3), T(2)
      layer.updateGradInput = nn.Linear.updateGradInput
      assert.close(layer.weight:t() * gradOutput, layer:clone():clone():backward(x, gradOutput))
   end)
end)

describe('a saved module', function()
   it('has the scratch fields that Torch7 needs to run it', function()
      local criterion = nn.CrossEntropyCriterion():float():clone().nll
      assert.equal('torch.FloatTensor', criterion.output_tensor:type())
      assert.same({ 1 }, criterion.total_weight_tensor:totable())
      assert.equal(1, criterion.target:nElement())
      assert.equal(4, #nn.SpatialUpSamplingNearest(2):clone().outputSize)
      assert.equal('torch.ByteTensor', nn.MaskedSelect():clone()._gradMask:type())
      assert.equal('nn.Tanh', torch.type(nn.TanhShrink():clone().tanh))
   end)
end)

describe('require', function()
   it("finds a class of nn under the name of Torch7's file for it", function()
      assert.equal(nn.Linear, require 'nn.Linear')
      assert.raises(function() return require 'nn.Missing' end, 'not found')
   end)
end)

describe('adding a tensor to one whose elements repeat', function()
   it('sums a gradient over a batch', function()
      local total, x, y = T(1, 3), T(4, 3), T(4, 3)
      local expected = total + (x * 3 + torch.cmul(x, y) * 0.5 - y):sum(1)
      total:expand(4, 3):add(x):add(2, x):addcmul(0.5, x, y):csub(y)
      assert.close(expected, total)
   end)

   it('sums overlapping windows', function()
      local total = torch.zeros(5)
      total:unfold(1, 3, 1):add(torch.ones(9))
      assert.close({ 1, 2, 3, 2, 1 }, total)
   end)
end)

describe('an error', function()
   it("names the program's line, from within a layer, a container or a criterion", function()
      local net, criterion = nn.Sequential():add(nn.Linear(3, 2)), nn.ClassNLLCriterion()
      for _, mistake in ipairs {
         function() net:forward(T(4)) end,
         function() net:backward(T(3), T(5)) end,
         function() net:get(1):forward {} end,
         function() criterion:forward(T(3), 4) end,
         function() criterion:backward(T(3), 4) end,
      } do
         local place = ('programs_spec.lua:%d:'):format(debug.getinfo(mistake, 'S').linedefined)
         assert.raises(mistake, place)
      end
   end)
end)

describe('sharing with a module of another structure', function()
   it('is refused, and leaves the parameters alone', function()
      local layer = nn.Linear(2, 2)
      assert.raises(function() layer:share(nn.Tanh(), 'weight') end, 'nn.Tanh has no weight')
      assert.raises(function() nn.Sequential():add(layer):share(layer, 'weight') end, 'not hold 1')
      assert.equal(4, layer.weight:nElement())
   end)
end)
