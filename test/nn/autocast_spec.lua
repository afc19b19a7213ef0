local ffi = require 'ffi'
local heldBytes = require('test.support.process').heldBytes

local F, autocast = nn.functional, torch.autocast

local FLOAT, BFLOAT16 = 'torch.FloatTensor', 'torch.BFloat16Tensor'

-- `it`, with floats for the default type.
local function spec(text, check)
   it(text, function()
      torch.setdefaulttensortype(FLOAT)
      check()
   end)
end

local function distance(expected, actual)
   expected, actual = expected:detach():float(), actual:detach():float()
   return (expected - actual):norm() / expected:norm()
end

-- The bytes that the copies in `f()` write.
local function bytesCopied(f)
   for _, op in ipairs(torch.profile(f).ops) do
      if op.name == 'copy' then return op.bytes end
   end
   return 0
end

describe('torch.autocast', function()
   spec('narrows products, keeps losses in float, and promotes the rest', function()
      local x, weight = torch.randn(3, 4), torch.randn(4, 4)
      for name, narrow in pairs { bfloat16 = BFLOAT16, half = 'torch.HalfTensor' } do
         autocast(name, function()
            local y = F.linear(x, weight)
            assert.are.same(
               { narrow, narrow, narrow },
               { y:type(), F.relu(y):type(), (y + y):type() }
            )
            assert.are.same({ FLOAT, FLOAT }, { (y + x):type(), F.cat({ y, x }):type() })
            assert.are.equal(narrow, F.mul(y, F.sum(x)):type())
            assert.are.equal(FLOAT, F.crossEntropy(y, torch.LongTensor { 1, 2, 3 }):type())
            assert.are.equal('torch.DoubleTensor', F.linear(x:double(), weight:double()):type())
         end)
      end
      assert.raises(function() return x + x:bfloat16() end, 'cannot mix')
   end)

   spec('leaves a call that writes to a result in the type of that', function()
      local a, b = torch.randn(3, 4), torch.randn(4, 2)
      autocast('bfloat16', function()
         assert.close(autocast(false, torch.mm, a, b), torch.mm(torch.Tensor(), a, b), 0)
         assert.are.equal(BFLOAT16, a:bfloat16():add(a):type())
         assert.close(a + a:bfloat16():float(), a:clone():add(a:bfloat16()), 0)
      end)
   end)

   spec('narrows the product of a matrix and a vector, and nothing in a dataset', function()
      local x = torch.ones(2, 2)
      local dataset = { size = function() return 1 end, get = function() return x * x end }
      autocast('bfloat16', function()
         assert.are.equal(BFLOAT16, (x * x[1]):type())
         assert.are.equal(FLOAT, torch.DataLoader(dataset):iter()():type())
      end)
   end)

   spec('keeps a softmax finite where every score is masked with -1e9', function()
      local mask = torch.ByteTensor { { 1, 1 } }
      local scores = autocast('half', torch.mm, torch.ones(1, 2), torch.eye(2))
      local ways = { F.maskedFill(scores, mask, -1e9), F.where(mask, -1e9, scores) }
      table.insert(ways, scores:clone():maskedFill(mask, -1e9))
      for _, masked in ipairs(ways) do
         assert.close({ { 0.5, 0.5 } }, F.softmax(masked, { dim = 2 }), 0)
      end
      assert.are.equal(-math.huge, F.maskedFill(scores, mask, -math.huge):max())
   end)

   spec('nests, passes on all results, and ends with an error', function()
      local a = torch.ones(2, 2)
      local function types() return (a * a):type(), nil, autocast('half', torch.mm, a, a):type() end
      assert.are.same({ BFLOAT16, nil, 'torch.HalfTensor' }, { autocast('bfloat16', types) })
      assert.raises(function() autocast('bfloat16', error, 'stop') end, 'stop')
      assert.are.same({ FLOAT, false }, { (a * a):type(), torch.isAutocastEnabled() })
      assert.raises(function() autocast('float16', print) end, '"half"', '"float16"')
      assert.raises(function() autocast('half', 3) end, 'expected a function')
   end)
end)

describe('a mode that a coroutine has entered', function()
   local function modes()
      local x = torch.ones(1, 1):requireGrad()
      return { (x * x):type(), (x * x):requiresGrad() }
   end

   local function generate()
      torch.noGrad(autocast, 'bfloat16', function()
         coroutine.yield(modes())
         coroutine.yield(modes())
      end)
      coroutine.yield(modes())
   end

   spec('stays within it, whatever the modes of those that resume it', function()
      local step = coroutine.wrap(generate)
      assert.are.same({ { BFLOAT16, false }, { FLOAT, true } }, { step(), modes() })
      autocast('half', function()
         local own = { 'torch.HalfTensor', true }
         assert.are.same({ { BFLOAT16, false }, own }, { step(), modes() })
         assert.are.same({ own, own }, { step(), modes() })
      end)
      assert.are.same({ FLOAT, true }, modes())
   end)

   spec('ends with an error', function()
      local step = coroutine.wrap(function()
         autocast('half', function() error(coroutine.yield()) end)
      end)
      step()
      assert.raises(function() step('stop') end, 'stop')
      assert.are.same({ FLOAT, true }, modes())
   end)
end)

describe('a weight under autocast', function()
   local layer, x
   local WEIGHT_BYTES = 2 * 64 * 64

   before_each(function()
      layer, x = nn.Linear(64, 64, false):float(), torch.randn(1, 64):bfloat16()
   end)

   local function often(count)
      local y = x
      for _ = 1, count do
         y = layer(y)
      end
      return y
   end

   local function castsIn(f) return math.floor(bytesCopied(f) / WEIGHT_BYTES) end

   spec('is converted once, however often it is used', function()
      assert.are.equal(1, castsIn(function() autocast('bfloat16', often, 10) end))
      layer:requireGrad()
      assert.are.equal(1, castsIn(function() autocast('bfloat16', often, 10) end))
   end)

   spec(
      "is converted once for both of Torch7's passes, and for both runs of a checkpoint",
      function()
         local function gradientOfInput()
            layer:updateGradInput(x, autocast('bfloat16', layer.forward, layer, x))
         end
         assert.are.equal(1, castsIn(gradientOfInput))
         x:requireGrad()
         local function checkpointed()
            autocast('bfloat16', torch.autograd.checkpoint, often, 3):sum():backward()
         end
         assert.are.equal(1, castsIn(checkpointed))
      end
   )

   spec('is converted once in each step of a graph', function()
      local function loss() return autocast('bfloat16', often, 3):sum() end
      local step = nn.Graph(loss, { optimizer = optim.SGD(layer:requireGrad()) })
      step()
      assert.are.equal(1, select(2, step:ir():gsub('copy %%%d+ : BFloat16%[64x64%]', '')))
   end)

   spec('is converted again once it has changed, by any means', function()
      layer:requireGrad()
      autocast('bfloat16', function()
         local before = torch.noGrad(often, 1)
         assert.is_true(often(1):requiresGrad())
         torch.noGrad(layer.weight.mul, layer.weight, 2)
         assert.close(before * 2, often(1), 0)
         ffi.fill(layer.weight:data(), 4 * 64 * 64)
         assert.are.equal(0, often(1):detach():norm())
      end)
   end)

   spec('has its gradient added up in float, eagerly and in a graph', function()
      local weight, one = torch.ones(1, 1):requireGrad(), torch.ones(1, 1)
      local function total(input)
         local sum = 0
         for i = 1, 600 do
            sum = sum + F.linear(input:narrow(1, i, 1), weight):float():sum()
         end
         return sum
      end
      for _, f in ipairs { total, nn.Graph(total) } do
         weight.grad = nil
         autocast('bfloat16', f, one:expand(600, 1)):backward()
         assert.are.same({ FLOAT, 600 }, { weight.grad:type(), weight.grad:item() })
      end
   end)

   spec('is let go of after a collection, once nothing else has it #unsanitized', function()
      autocast('bfloat16', function()
         local before, layers = heldBytes(), {}
         for i = 1, 40 do
            layers[i] = nn.Linear(64, 64)
            torch.noGrad(layers[i], x)
         end
         layers = { nn.Linear(64, 64) }
         require('torch.internal.TH').collect()
         torch.noGrad(layers[1], x)
         assert.is_true(heldBytes() - before < 10 * WEIGHT_BYTES)
      end)
   end)

   spec('leaves no copy behind, even in one autocast around many models #unsanitized', function()
      local before = heldBytes()
      autocast('bfloat16', function()
         for _ = 1, 100 do
            torch.noGrad(nn.Linear(64, 64), x)
            collectgarbage()
         end
         assert.is_true(heldBytes() - before < 20 * WEIGHT_BYTES)
         torch.noGrad(often, 1)
      end)
      assert.is_true(heldBytes() - before < WEIGHT_BYTES)
   end)
end)

describe('a model under autocast', function()
   -- It reads and writes floats through pointers, as a layer in C does.
   local Square = torch.class('autocastSpec.Square', 'nn.Module', {})

   function Square:updateOutput(input)
      local from = ffi.cast('float *', input:data())
      local to = self.output:resizeAs(input):data()
      for i = 0, input:nElement() - 1 do
         to[i] = from[i] ^ 2
      end
      return self.output
   end

   function Square:updateGradInput(input, gradOutput)
      return self.gradInput:resizeAs(input):cmul(input, gradOutput):mul(2)
   end

   local function network()
      torch.manualSeed(3)
      local branches = nn.ConcatTable():add(nn.Linear(8, 8)):add(Square.new()):add(nn.Identity())
      return nn.Sequential(
         nn.SpatialConvolution(2, 4, 3, 3),
         nn.SpatialBatchNormalization(4),
         nn.Tanh(),
         nn.View(-1, 2, 8),
         nn.TransformerEncoderLayer(8, 2, { dimFeedforward = 16, dropout = 0, batchFirst = true }),
         nn.Linear(8, 8),
         branches,
         nn.CAddTable(),
         nn.View(-1, 16),
         nn.Linear(16, 3)
      )
   end

   local x, y, criterion

   before_each(function()
      x, y = torch.randn(6, 2, 4, 4):float(), torch.LongTensor { 1, 2, 3, 3, 2, 1 }
      criterion = nn.CrossEntropyCriterion()
   end)

   local function onTape(wrap)
      return function(name, model)
         local function loss(input) return criterion(model(input), y) end
         wrap(name, loss, model:requireGrad())
      end
   end

   local WAYS = {
      ['on the tape'] = onTape(function(name, loss) autocast(name, loss, x):backward() end),
      ['with its backward pass inside'] = onTape(function(name, loss)
         autocast(name, function() loss(x):backward() end)
      end),
      ['in a checkpoint'] = onTape(
         function(name, loss) autocast(name, torch.autograd.checkpoint, loss, x):backward() end
      ),
      ['in a graph that is called inside it'] = onTape(
         function(name, loss) autocast(name, nn.Graph(loss), x):backward() end
      ),
      ['in a training step that has it inside'] = onTape(function(name, loss, model)
         local function f(input) return autocast(name, loss, input) end
         nn.Graph(f, { optimizer = optim.SGD(model, { lr = 0 }) })(x)
      end),
      ["in Torch7's passes"] = function(name, model)
         model:zeroGradParameters()
         local output = autocast(name, model.forward, model, x)
         criterion:forward(output, y)
         model:backward(x, criterion:backward(output, y))
      end,
   }

   local function gradients(way, name)
      local model = network()
      way(name, model)
      local list = select(2, model:parameters())
      for i, gradient in ipairs(list) do
         assert.are.equal(FLOAT, gradient:type())
         list[i] = gradient:detach():contiguous():view(-1)
      end
      return torch.cat(list)
   end

   for text, way in pairs(WAYS) do
      spec('has nearly the gradients of float ' .. text, function()
         local exact = gradients(way, false)
         for name, tolerance in pairs { bfloat16 = 0.04, half = 0.005 } do
            local gap = distance(exact, gradients(way, name))
            assert.is_true(gap < tolerance and gap > tolerance / 100, name .. ' ' .. gap)
         end
      end)
   end

   spec('is captured again by a graph when the type changes', function()
      local graph, input = nn.Graph(nn.Linear(4, 2)), torch.randn(3, 4)
      assert.are.equal(FLOAT, graph(input):type())
      assert.are.equal(BFLOAT16, autocast('bfloat16', graph, input):type())
      assert.are.equal('torch.HalfTensor', autocast('half', graph, input):type())
      assert.are.same({ FLOAT, 3 }, { graph(input):type(), graph:stats().captures })
   end)

   spec("runs a custom function's backward under the autocast of its forward", function()
      local product = torch.autograd.Function {
         forward = function(ctx, a, b) return ctx:saveForBackward(b) or a * b end,
         backward = function(ctx, g) return g * ctx.savedTensors[1]:t(), nil end,
      }
      local a = torch.ones(2, 2):requireGrad()
      autocast('bfloat16', product, a, torch.ones(2, 3)):sum():backward()
      assert.close({ { 3, 3 }, { 3, 3 } }, a.grad)
   end)

   spec('keeps at most 60% of the activations of a transformer #unsanitized', function()
      local options = { dimFeedforward = 128, dropout = 0, batchFirst = true, activation = 'gelu' }
      local model = nn.Sequential(nn.TransformerEncoderLayer(32, 2, options), nn.Linear(32, 500))
      local input, labels = torch.randn(8, 64, 32), torch.LongTensor(512):random(500)
      model:requireGrad()
      local function loss() return F.crossEntropy(model(input):view(512, 500), labels) end
      local function held(name)
         local before = heldBytes()
         local result = autocast(name, loss)
         return heldBytes() - before, result
      end
      assert.is_true(held('bfloat16') < 0.6 * held(false))
   end)
end)
