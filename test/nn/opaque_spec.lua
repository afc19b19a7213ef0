local draw = require 'test.support.draw'
local gradcheck = require 'test.support.gradcheck'

local home = {}

-- weight * exp(input), through data pointers and a buffer.
local Grow, Module = torch.class('spec.Grow', 'nn.Module', home)

function Grow:__init()
   Module.__init(self)
   self.weight, self.gradWeight = torch.Tensor { 2 }, torch.zeros(1)
   self.buffer, self.calls = torch.Tensor(), 0
end

function Grow:updateOutput(input)
   local from, to = input:data(), self.buffer:resizeAs(input):data()
   for i = 0, input:nElement() - 1 do
      to[i] = math.exp(from[i])
   end
   self.calls = self.calls + 1
   return self.output:mul(self.buffer, self.weight[1])
end

function Grow:updateGradInput(_, gradOutput) return self.gradInput:cmul(gradOutput, self.output) end

function Grow:accGradParameters(_, gradOutput, scale)
   self.gradWeight:add(scale * gradOutput:dot(self.buffer))
end

local Squares = torch.class('spec.Squares', 'nn.Criterion', home)

function Squares:updateOutput(input, target)
   self.difference = input - target
   return self.difference:dot(self.difference)
end

function Squares:updateGradInput() return self.gradInput:mul(self.difference, 2) end

describe('a hand-written module in autograd', function()
   it('may be called again, tracked or not, before backward', function()
      local layer = home.Grow():requireGrad()
      local net = nn.Sequential():add(layer):add(nn.Tanh())
      local function twice(x)
         local y = layer:forward(net:forward(x:t()))
         torch.noGrad(net.forward, net, torch.ones(5))
         return y
      end
      assert.is_true(
         torch.autograd.gradcheck(twice, { draw.tensor({ 2, 3 }):requireGrad(), layer.weight })
      )
      assert.close({ 0 }, layer.gradWeight)
   end)

   it('accumulates in its gradient fields, which getParameters may have flattened', function()
      local layer = home.Grow():requireGrad()
      local _, flat = layer:getParameters()
      local loss = layer:forward(torch.zeros(3)):sum() + layer:forward(torch.ones(1)):sum()
      loss:backward()
      assert.close({ 3 + math.exp(1) }, flat)
      assert.close(flat, layer.weight.grad)
   end)

   it('takes and gives tables', function()
      local swap = nn.Module()
      function swap:updateOutput(input)
         self.output = { input[2], { input[1] * 3 } }
         return self.output
      end
      function swap.updateGradInput(_, _, g) return { g[2][1] * 3, g[1] } end
      gradcheck(function(x, y)
         local output = swap:forward { x, y }
         return torch.cmul(output[1], output[2][1])
      end, { draw.tensor { 3 }, draw.tensor { 3 } })
   end)

   it('keeps a backward pass that an object overrides, also in a gModule', function()
      local layer, x = nn.Tanh(), torch.ones(2):requireGrad()
      function layer.updateGradInput(_, _, gradOutput) return -gradOutput end
      local node = layer()
      nn.gModule({ node }, { node }):forward(x):sum():backward()
      assert.close({ -1, -1 }, x.grad)
   end)

   it('shows no trace of being replayed by a checkpoint', function()
      local layer = home.Grow():requireGrad()
      torch.autograd.checkpoint(layer, torch.zeros(3)):sum():backward()
      assert.close({ 1, { 3 } }, { layer.calls, layer.gradWeight })
   end)

   it('is named when misused', function()
      local h = torch.ones(1):requireGrad() * 2
      local y = home.Grow():forward(h)
      assert.raises(function() y:backward { createGraph = true } end, 'spec.Grow', 'second')
      h:add(1)
      assert.raises(function() y:backward() end, 'spec.Grow', 'changed in place')
   end)
end)

describe('a hand-written criterion in autograd', function()
   it('gives a tracked scalar, alone or as a part of another', function()
      local criterion, target = home.Squares(), draw.tensor { 3 }
      local weighted = nn.MultiCriterion():add(criterion, 0.5)
      gradcheck(
         function(x) return criterion:forward(x, target) + weighted:forward(x * 2, target) end,
         { draw.tensor { 3 } }
      )
      assert.are.equal(0, criterion:forward(target, target))
   end)
end)
