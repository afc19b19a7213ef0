local T = require('test.support.layers').T

local F, V, checkpoint, own = nn.functional, torch.DoubleTensor, torch.autograd.checkpoint, {}

local generator = torch.Generator()

-- Multiplies by a number that depends on all that a second run must repeat.
local Moody, parent = torch.class('rerun.Moody', 'nn.Block', own)

function Moody:__init()
   parent.__init(self)
   self.dropout, self.calls, self.log = nn.Dropout(), 0, {}
   self.seen = torch.zeros(1)
   self:addBuffer('level', torch.ones(1))
end

function Moody:compute(x)
   self.calls, self.log[#self.log + 1] = self.calls + 1, true
   self.level:mul(2)
   local factor = math.random() + torch.uniform() + torch.rand(generator, 1)[1] + self.calls
   factor = factor + #self.log + self.seen:add(1)[1]
   return F.mul(self.dropout(x) * (self.train and factor or 1), self.level:clone())
end

local function draws() return { math.random(), torch.uniform(), torch.uniform(generator) } end

local function seed()
   math.randomseed(2)
   torch.manualSeed(2)
   torch.manualSeed(generator, 2)
end

describe('a second run', function()
   for name, differentiate in pairs {
      ["a block's backward"] = function(block, x, between)
         local y = block:forward(x)
         between()
         return y, block:backward(x, x)
      end,
      ['a checkpoint'] = function(block, x, between)
         local leaf = x:clone():requireGrad()
         local y = checkpoint(block, leaf)
         between()
         y:backward(x)
         return y, leaf.grad
      end,
      ['a checkpoint in a checkpoint'] = function(block, x, between)
         local leaf = x:clone():requireGrad()
         local y = checkpoint(checkpoint, block, leaf)
         between()
         y:backward(x)
         return y, leaf.grad
      end,
   } do
      it('repeats the first, and leaves no trace: ' .. name, function()
         local block, expected = own.Moody(), nil
         local y, gradient = differentiate(block, torch.ones(20), function()
            block:evaluate()
            seed()
            expected = draws()
            seed()
         end)
         assert.close(y, gradient)
         assert.same(expected, draws())
         assert.same({ 1, 1, 2, 1 }, { block.calls, #block.log, block.level[1], block.seen[1] })
         assert.is_false(block.train or block.dropout.train)
      end)
   end

   it("of a formula's compute refuses to draw anew", function()
      local Dropping = torch.class('rerun.Dropping', 'nn.Module', own)
      function Dropping:compute(x) return F.dropout(x) end
      local layer, x = own.Dropping(), T(3)
      layer:forward(x)
      assert.raises(function() layer:backward(x, x) end, 'draws other random numbers')
   end)

   it('of a compiled part changes its statistics once', function()
      local norm = nn.BatchNormalization(1):requireGrad()
      checkpoint(nn.Graph(norm), V { { 9 }, { 11 } }):sum():backward()
      assert.close({ 1 }, norm.running_mean)
   end)
end)

describe('a checkpoint', function()
   local function refused(f, change, words)
      local loss = checkpoint(f, T(2):requireGrad()):sum()
      change()
      assert.raises(function() loss:backward() end, words)
   end

   it('raises if a weight has changed, tracked or frozen', function()
      local layer, w = nn.Linear(2, 2), torch.ones(2):requireGrad()
      refused(layer, function() layer.weight:mul(2) end, 'weight')
      refused(
         function(x) return torch.cmul(x * 0, w) end,
         function() w:detach():mul(2) end,
         'weight'
      )
   end)

   it('raises if anything else makes its results differ', function()
      local factor = 1
      refused(function(x) return x * factor end, function() factor = 2 end, 'other results')
      local order = torch.LongTensor { 1, 2 }
      local function swap() order = torch.LongTensor { 2, 1 } end
      refused(function(x) return x:index(1, order) end, swap, 'other results')
   end)
end)

describe("a block's backward", function()
   it('runs a hand-written layer again whose parent updates buffers', function()
      local Norm, stock = torch.class('rerun.Norm', 'nn.BatchNormalization', own)
      function Norm:updateOutput(x) return stock.updateOutput(self, x) end
      local Twice = torch.class('rerun.Twice', 'nn.Block', own)
      function Twice:compute(x) return self.norm(x) + self.norm(x * 2) end
      local x, g = torch.randn(4, 3), torch.randn(4, 3)
      local function gradient(class)
         torch.manualSeed(1)
         local block = own.Twice()
         block.norm = class(3)
         torch.noGrad(block.forward, block, x)
         return block:backward(x, g)
      end
      assert.close(gradient(nn.BatchNormalization), gradient(own.Norm))
   end)
end)
