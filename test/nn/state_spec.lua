require 'nn'
local layers = require 'test.support.layers'

local F, T = nn.functional, layers.T

local classes = {}
local Branching, parent = torch.class('specs.Branching', 'nn.Block', classes)

function Branching:__init(size)
   parent.__init(self)
   self.body = nn.Sequential()
      :add(nn.Linear(size, size))
      :add(nn.BatchNormalization(size))
      :add(nn.Dropout(0.3))
   self.squash = nn.Tanh()
   self:addParameter('gain', T(size))
   self:addBuffer('order', torch.randperm(size):long())
end

function Branching:compute(x)
   return F.mul(self.squash(x), self.gain) + self.squash(self.body(x:index(2, self.order)))
end

local function keysOf(state)
   local keys = {}
   for key in pairs(state) do
      table.insert(keys, key)
   end
   table.sort(keys)
   return keys
end

layers.check('blocks', {
   { 'a block that calls a module twice', function() return classes.Branching(3), T(4, 3) end },
   {
      'a block in a block',
      function()
         local outer = classes.Branching(3)
         outer.body = classes.Branching(3)
         return outer, T(4, 3)
      end,
      narrow = 8,
   },
})

describe('nn.Block', function()
   it('leaves buffers and the generator alone in backward', function()
      local block, x = classes.Branching(3), T(4, 3)
      block:forward(x)
      torch.rand(1)
      local mean, state = block.body:get(2).running_mean:clone(), torch.getRNGState()
      block:backward(x, x)
      assert.close(mean, block.body:get(2).running_mean)
      assert.is_true(state:equal(torch.getRNGState()))
      assert.is_false(block.gain:requiresGrad())
   end)

   it('differentiates at the current weights, in halves and any number of times', function()
      local block, x, g = classes.Branching(3), T(4, 3), T(4, 3)
      local other = block:clone()
      other.gain:mul(2)
      for _, module in ipairs { block, other } do
         torch.manualSeed(3)
         module:forward(x)
      end
      block.gain:mul(2)
      assert.close(other:backward(x, g), block:updateGradInput(x, g))
      block:accGradParameters(x, g, 0.25)
      block:accGradParameters(x, g, 0.75)
      assert.close(select(2, other:parameters()), select(2, block:parameters()))
      other:updateParameters(0.1)
      block:accUpdateGradParameters(x, g, 0.1)
      assert.close(other:parameters(), (block:parameters()))
   end)

   it('follows a module that is assigned or replaced', function()
      local block, relu = classes.Branching(3), nn.ReLU()
      block.squash = nn.Sigmoid()
      block:replace(
         function(module) return torch.type(module) == 'nn.Sigmoid' and relu or module end
      )
      assert.is_true(rawequal(relu, block.squash))
      assert.equal(2, block:size())
      assert.error_matches(function() block.squash = 3 end, 'squash must be a module, not 3')
   end)

   it('shares its own parameters and those of its modules with a clone', function()
      local block = classes.Branching(3)
      local copy = block:clone('gain', 'weight')
      block.gain:fill(7)
      block.body:get(1).weight:fill(8)
      assert.same({ 7, 8 }, { copy.gain[1], copy.body:get(1).weight[1][1] })
   end)

   it('calls a hand-written module twice, which finds the outputs of its own modules', function()
      local Wrapper = torch.class('specs.Wrapper', 'nn.Module', classes)
      local inner = nn.Sequential():add(nn.Tanh()):add(nn.Sigmoid())
      function Wrapper:updateOutput(x)
         self.inner:forward(x)
         return self.output:resizeAs(x):copy(self.inner.output)
      end
      function Wrapper:updateGradInput(x, g) return self.inner:updateGradInput(x, g) end
      local plain, x = classes.Branching(3), T(4, 3)
      local wrapped = plain:clone()
      plain.squash, wrapped.squash = inner:clone(), classes.Wrapper()
      wrapped.squash.inner = inner
      plain:evaluate()
      wrapped:evaluate()
      assert.close(plain:forward(x), wrapped:forward(x))
      assert.close(plain:backward(x, x), wrapped:backward(x, x))
   end)

   it('refuses backward before forward', function()
      assert.error_matches(
         function() classes.Branching(3):backward(T(4, 3), T(4, 3)) end,
         'needs a forward pass'
      )
   end)
end)

describe('state dicts', function()
   it(
      "have PyTorch's keys",
      function()
         assert.same({
            '1.body.0.bias',
            '1.body.0.weight',
            '1.body.1.bias',
            '1.body.1.running_mean',
            '1.body.1.running_var',
            '1.body.1.weight',
            '1.gain',
            '1.order',
         }, keysOf(nn.Sequential():add(nn.ReLU()):add(classes.Branching(3)):stateDict()))
      end
   )

   it('load into tracked parameters of another type, ignoring counts of batches', function()
      local source, target = classes.Branching(5):float(), classes.Branching(5):requireGrad()
      local state = source:stateDict()
      state['body.1.num_batches_tracked'] = torch.LongTensor { 9 }
      target:loadStateDict(state)
      assert.is_true(target.gain:requiresGrad())
      assert.close(source:double():stateDict(), target:stateDict())
   end)

   it('name what is missing, unexpected or misshapen, and change nothing', function()
      local module = nn.BatchNormalization(2)
      local before = module:clone():stateDict()
      local state = { weight = T(2), bias = T(1, 2), running_mean = T(2), extra = T(1) }
      assert.error_matches(
         function() module:loadStateDict(state) end,
         'missing running_var; unexpected extra; misshapen bias %(got 1x2'
      )
      assert.error_matches(
         function() module:loadStateDict(state, { strict = false }) end,
         'misshapen bias'
      )
      assert.close(before, module:stateDict())
   end)

   it('load what matches when not strict, and report the rest', function()
      local module, weight = nn.Linear(2, 3), T(3, 2)
      local report = module:loadStateDict({ weight = weight, extra = T(1) }, { strict = false })
      assert.same({ missingKeys = { 'bias' }, unexpectedKeys = { 'extra' } }, report)
      assert.close(weight, module.weight)
   end)
end)
