require 'nngraph'
local T = require('test.support.layers').T

local F, V, own = nn.functional, torch.DoubleTensor, {}

local function block(name, compute, initialise)
   local class, parent = torch.class('calls.' .. name, 'nn.Block', own)
   class.compute = compute
   function class:__init(...)
      parent.__init(self)
      if initialise then initialise(self, ...) end
   end
   return class
end

local Masked = block(
   'Masked',
   function(self, x, mask) return F.mul(self.fc(x), mask), x * 2 end,
   function(self) self.fc = nn.Linear(2, 2) end
)

local Doubler = torch.class('calls.Doubler', 'nn.Module', own)
function Doubler:updateOutput(x) return self.output:mul(x, 2) end
function Doubler:updateGradInput(_, g) return self.gradInput:mul(g, 2) end

describe('the result of a call', function()
   local function plain(module, x) return module:forward(x) end
   for how, call in pairs {
      ['by call'] = function(module, x) return module(x) end,
      ['under noGrad'] = function(module, x) return torch.noGrad(plain, module, x) end,
      ['once it has been tracked'] = function(module, x)
         return module:requireGrad():requireGrad(false):forward(x)
      end,
   } do
      for name, make in pairs {
         ['a layer'] = nn.Square,
         ['a hand-written module'] = own.Doubler,
         ['a table of results'] = function() return nn.ConcatTable(nn.Square(), nn.Exp()) end,
         ['a layer that works in place'] = function() return nn.MulConstant(2, true) end,
         ['a sum in place'] = function()
            return nn.Sequential(nn.ConcatTable(nn.Identity(), nn.Exp()), nn.CAddTable(true))
         end,
      } do
         it(("is the caller's %s: %s"):format(how, name), function()
            local module, x = make(), V { 1, 2 }
            local expected, result = make():forward(x:clone()), call(module, x)
            call(module, V { 3, 4 })
            module:forward(V { 5, 6 })
            assert.close({ expected, { 1, 2 } }, { result, x })
         end)
      end
   end

   it("is still the field output in Torch7's own setting", function()
      local net, x = nn.Sequential(nn.Tanh(), nn.ReLU(true)), V { -1, 1 }
      assert.is_true(rawequal(net:forward(x), net:forward(x)))
      assert.is_true(net.output:isSetTo(net:get(1).output))
   end)

   it('is apart from another inside a hand-written module or a criterion', function()
      local Gap = torch.class('calls.Gap', 'nn.Module', own)
      function Gap:updateOutput(x) return self.e:forward(x[1]) - self.e:forward(x[2]) end
      local gap, pair = own.Gap(), { V { 3 }, V { 1 } }
      gap.e = nn.Square()
      assert.close({ 8 }, torch.noGrad(gap.forward, gap, pair))

      local Perceptual = torch.class('calls.Perceptual', 'nn.Criterion', own)
      function Perceptual:compute(x, y) return F.sum(gap.e:forward(x) - gap.e:forward(y)) end
      assert.close({ 8, { 6 } }, { own.Perceptual()(unpack(pair)) })
   end)

   it('is apart from another in any method of a block, also after a file', function()
      local module, x = torch.deserialize(torch.serialize(Masked())), T(1, 2)
      assert.is_false(module.fc:forward(x):equal(module.fc:forward(-x)))
   end)

   it('has memory of its own where a layer does nothing, tracked or not', function()
      local dropout, leaf = nn.Dropout(), torch.ones(1, 2):requireGrad()
      dropout:evaluate()
      local layers = { dropout, nn.Padding(1, 0), nn.Narrow(2, 1, 2), nn.Transpose { 1, 2 } }
      for _, layer in ipairs(layers) do
         local x = leaf * 1
         layer:forward(x):zero()
         assert.close({ { 1, 1 } }, x)
      end
   end)

   it('lets a tracked model with an untracked start run twice before backward', function()
      local net = nn.Sequential(nn.Tanh(), nn.Linear(1, 1):requireGrad())
      local loss = net:forward(V { 1 }) + net:forward(V { 2 })
      loss:backward()
      assert.close({ { math.tanh(1) + math.tanh(2) } }, net:get(2).gradWeight)
   end)

   it("leaves no stale statistics for Torch7's backward", function()
      local norm, x, g = nn.BatchNormalization(2), T(4, 2), T(4, 2)
      local expected = select(2, norm:clone()(x, g))
      norm:forward(T(4, 2))
      norm:forward(x:clone():requireGrad())
      assert.close(expected, norm:backward(x, g))
   end)
end)

describe("a module that is used twice in Torch7's passes", function()
   it('gives the gradients of two', function()
      local square, x = nn.Square(), V { 2 }
      assert.close({ { 16 }, { 32 } }, { nn.Sequential(square, square)(x, V { 1 }) })
   end)

   it('steps once', function()
      local layer = nn.Linear(1, 1, false)
      local net = nn.Sequential(layer, layer, layer:clone('weight', 'gradWeight'))
      layer.weight:fill(1)
      net(V { 1 }, V { 1 })
      net:updateParameters(0.1)
      assert.close({ { 0.7 } }, layer.weight)
   end)
end)

describe('the arguments of a call', function()
   it("all reach a block's compute, and all its results come back", function()
      local module, x = Masked(), T(1, 2)
      assert.close({ { { 0, 0 } }, x * 2 }, { module(x, torch.zeros(1, 2)) })
      assert.close({ module.fc(x), x * 2 }, { module:forward(x, torch.ones(1, 2)) })
      assert.close({ module(x, x) }, { nn.Graph(module)(x, x) })
      assert.close({ module(x, x) }, { nn.DistributedDataParallel(module)(x, x) })
      assert.equal(0, module.fc.gradWeight:norm())
   end)

   it('may be any values, also with nngraph loaded', function()
      local echo = block('Echo', function(_, ...) return ... end)()
      assert.same({ 3, 'a', n = 3 }, table.pack(echo(3, 'a', nil)))
      assert.same({ size = 2 }, echo { size = 2 })
   end)

   it("count as constants in a block's backward", function()
      local module, x, mask = Masked(), T(1, 2), V { { 0, 3 } }
      module:forward(x, mask)
      local first = mask * module.fc.weight
      assert.close(first, module:backward(x, torch.ones(1, 2)))
      assert.close(first + 2, module:backward(x, { torch.ones(1, 2), torch.ones(1, 2) }))
   end)

   it('are refused where they would be dropped', function()
      local x, tracked = T(1, 2), nn.Linear(2, 2):requireGrad()
      assert.raises(function() Masked()(x, x, x) end, 'got 3 arguments', 'takes 2')
      for _, module in ipairs { tracked, nn.LayerNorm(2), nn.Sequential(Masked()) } do
         assert.raises(function() module(x, x) end, 'takes one input')
         assert.raises(function() module:forward(x, x) end, 'takes one input')
      end
      assert.raises(function() nn.MSECriterion()(tracked(x), x, x) end, 'an input and a target')
      local both = block('Both', function(_, input) return input, input end)()
      assert.raises(function() nn.Sequential(both):forward(x) end, 'gives 2 results')
   end)

   it("mean what they did on Torch7's untracked layers", function()
      local x = V { 3 }
      assert.close({ { 9 }, { 6 } }, { nn.Sequential(nn.Square())(x, V { 1 }) })
      assert.close({ { 6 }, { 2 } }, { own.Doubler()(x, V { 1 }) })
      assert.close({ 9 }, nn.Square():forward(x:max(1)))
   end)

   it('go to a forward that a block overrides', function()
      local Sum = block('Sum')
      function Sum:forward(a, b) return a + b end
      assert.close({ 3 }, Sum()(V { 1 }, V { 2 }))
      function Sum:forward(a) return a * 2 end
      assert.close({ 2 }, nn.Sequential(Sum()):forward(V { 1 }))
   end)

   it('give a recurrent layer its states', function()
      local gru, lstm, x, h, c = nn.GRU(2, 3), nn.LSTM(2, 3), T(4, 1, 2), T(1, 1, 3), T(1, 1, 3)
      assert.close(gru:forward { x, h }, { gru(x, h) })
      assert.close(gru:forward { x }, { gru(x, nil) })
      local all = lstm:forward { x, h, c }
      assert.close({ all[1], { all[2], all[3] } }, { lstm(x, { h, c }) })
      assert.close(all, { lstm(x, h, c) })
      assert.raises(function() lstm(x, h) end, '{h, c}')
      assert.raises(function() gru(x, h, c) end, 'one state')
   end)

   it('give attention its masks, by position or by name', function()
      local attention, layer = nn.MultiheadAttention(4, 2), nn.TransformerEncoderLayer(4, 2)
      local x, mask = T(3, 1, 4), torch.ones(3, 3):triu(1):byte()
      local padding = torch.ByteTensor { { 0, 1, 0 } }
      local expected = attention:forward { x, x, x, attnMask = mask, keyPaddingMask = padding }
      assert.close(expected, { attention(x, x, x, padding, true, mask) })
      assert.close(expected, { attention(x, x, x, padding, { attnMask = mask }) })
      layer:evaluate()
      expected = layer:forward { x, srcMask = mask, srcKeyPaddingMask = padding }
      assert.close(expected, layer(x, mask, padding))
      assert.raises(function() layer(x, { src_mask = mask }) end, 'write srcMask')
      assert.raises(function() attention(x, x, x, nil, mask) end, 'needWeights')
   end)
end)

describe('a constructor', function()
   it('takes its parameters by name in a last table', function()
      assert.is_nil(nn.Linear(2, 2, { bias = false }).bias)
      assert.is_false(nn.ReLU({ inplace = false }).inplace)
      assert.equal(0.2, nn.Dropout({ p = 0.2 }).p)
      local norm = nn.SpatialBatchNormalization(2, { momentum = 0.5, affine = false })
      assert.same({ 0.5, 1e-5 }, { norm.momentum, norm.eps, norm.weight })
      local convolution = nn.SpatialConvolution(4, 6, 3, 3, { groups = 2, bias = false })
      assert.same({ 6, 2, 3, 3 }, convolution.weight:size():totable())
      assert.close(torch.ones(1, 2, 1), nn.SoftMax({ dim = -1 }):forward(T(1, 2, 4)):sum(3))
   end)

   it('refuses what it would misread', function()
      for words, make in pairs {
         ['unknown option "reduction"'] = function() nn.MSECriterion { reduction = 'sum' } end,
         ['true or false, not "sum"'] = function() nn.MSECriterion('sum') end,
         ['inplace must be true or false'] = function() nn.ReLU { inplace = 0 } end,
         ['kW cannot be a table'] = function() nn.SpatialMaxPooling({ 2, 2 }, 2) end,
         ['no use for argument 2'] = function() nn.Concat(2, nn.Tanh()) end,
         ['no use for argument 3'] = function() nn.LayerNorm(2, {}, true) end,
         ['expected a module'] = function() nn.Sequential(nn.Tanh(), 3) end,
         ['{ dim = 3 }'] = function() nn.SoftMax(3):forward(T(2, 2, 2)) end,
      } do
         assert.raises(make, words)
      end
   end)

   it('never takes a table of unknown options for something else', function()
      local count = 0
      for name, constructor in pairs(nn) do
         local class = getmetatable(constructor)
         if type(class) == 'table' and class.updateOutput and class.__init then
            local given = {}
            for at = 1, 12 do
               given[at - 1], given[at], count = 2, { nonsense = true }, count + 1
               local isTaken = pcall(constructor, unpack(given, 1, at))
               local isAnyValue = name == 'NaN' or name == 'MapTable'
               local isOwn = require('nn.protocol.markers').isBuiltIn(class)
               assert(not isTaken or isAnyValue or not isOwn, ('%s, argument %d'):format(name, at))
            end
         end
      end
      assert.is_true(count > 2000)
   end)

   it("lets Torch7's subclasses pass on all that they were given", function()
      local Stack, parent = torch.class('calls.Stack', 'nn.Sequential', own)
      function Stack:__init(...) parent.__init(self, ...) end
      assert.equal(0, own.Stack({ depth = 3 }, 4):size())
      local Twice = torch.class('calls.Twice', 'nn.Sequential', own)
      function Twice:__init(module)
         parent.__init(self, module)
         self:add(module):add(nn.Tanh())
      end
      assert.same({ 2, 2 }, { own.Stack(nn.Abs(), nn.Abs()):size(), own.Twice(nn.Abs()):size() })
      local Dense, linear = torch.class('calls.Dense', 'nn.Linear', own)
      function Dense:__init(...) linear.__init(self, ...) end
      assert.is_true(
         own.Dense(2, 2, { init = 'x' }).bias and not own.Dense(2, 2, { bias = false }).bias
      )
   end)

   it('drops what Torch7 programs are known to pass for nothing', function()
      assert.same({ 0, 0 }, { nn.ConcatTable(2):size(), nn:Sequential():size() })
      local x = T(2, 3)
      assert.close({ torch.tanh(x), torch.tanh(x) }, { nn.Tanh(true)(x), nn:Tanh()(x) })
      assert.close(nn.SoftMax()(x), nn.SoftMax(1)(x))
   end)
end)

describe('a forward hook', function()
   it('sees each call in every mode, and keeps what it is given', function()
      local net, seen = nn.Sequential(nn.Square(), nn.MulConstant(2, true)), {}
      local handle = net:get(1):registerForwardHook(function(module, input, output)
         assert.equal(net:get(1), module)
         table.insert(seen, { input, output })
      end)
      net:forward(V { 1 })
      net(V { 2 })
      net:forward(V({ 3 }):requireGrad())
      handle:remove()
      net:forward(V { 4 })
      assert.close({ { { 1 }, { 1 } }, { { 2 }, { 4 } }, { { 3 }, { 9 } } }, seen)
   end)

   it('may replace the output, in a clone and a graph too, but not in a file', function()
      local net, x = nn.Sequential(nn.Square(), nn.Identity()), V { 2 }
      local graph = nn.Graph(net)
      graph(x)
      net:get(1):registerForwardHook(function(_, _, output) return output + 1 end)
      assert.close({ { 5 }, { 5 }, { 5 } }, { net:forward(x), net:clone()(x), graph(x) })
      assert.close({ 4 }, torch.deserialize(torch.serialize(net))(x))
      assert.raises(function() net:backward(x, x) end, 'forward hook')
   end)

   it("gets a convolution's result in a ResNet, which the next layer leaves alone", function()
      local model, seen = require('vision').models.resnet18(), nil
      local images = torch.randn(1, 3, 32, 32):float()
      model:evaluate()
      local plain = model:forward(images)
      model.conv1:registerForwardHook(function(_, _, output) seen = output end)
      assert.close(plain, model:forward(images), 1e-5)
      assert.is_true(seen:min() < 0)
   end)
end)

describe('a class that declares its passes transparent', function()
   it('is followed by autograd and captured by a graph', function()
      local Cube = torch.class('calls.Cube', 'nn.Module', own)
      function Cube:updateOutput(x) return x ^ 3 end
      function Cube:updateGradInput(x, g) return torch.cmul(x ^ 2, g) * 3 end
      Cube:declareTransparent()
      local x = V({ 2 }):requireGrad()
      local slope = torch.autograd.grad(own.Cube()(x), x, { createGraph = true })[1]
      assert.close({ 12 }, torch.autograd.grad(slope, x)[1])
      local graph = nn.Graph(own.Cube())
      assert.close({ 8 }, graph(V { 2 }))
      assert.is_nil(graph:ir():find('host'))
   end)
end)
