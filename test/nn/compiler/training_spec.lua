local F = nn.functional

local own = {}

-- A layer in Torch7's manner: it reads through pointers, keeps state, and has a parameter.
local Scale, parent = torch.class('own.Scale', 'nn.Module', own)

function Scale:__init()
   parent.__init(self)
   self.weight, self.gradWeight, self.calls = torch.Tensor { 1.5 }, torch.zeros(1), 0
end

function Scale:updateOutput(input)
   self.calls, self.noise = self.calls + 1, torch.uniform(1, 2)
   return self.output:resizeAs(input):copy(input):mul(self.weight:data()[0] * self.noise)
end

function Scale:updateGradInput(_, gradOutput)
   return self.gradInput:resizeAs(gradOutput):copy(gradOutput):mul(self.weight[1] * self.noise)
end

function Scale:accGradParameters(input, gradOutput, scale)
   self.gradWeight:add(scale * self.noise * input:dot(gradOutput))
end

local Squares = torch.class('own.Squares', 'nn.Criterion', own)
function Squares.updateOutput(_, input) return input:dot(input) end
function Squares.updateGradInput(_, input) return input * 2 end

local function convnet()
   local body = nn.Sequential()
      :add(nn.SpatialConvolution(4, 4, 3, 3, 1, 1, 1, 1))
      :add(nn.SpatialBatchNormalization(4))
   return nn.Sequential()
      :add(nn.SpatialConvolution(2, 4, 3, 3))
      :add(nn.ConcatTable():add(body):add(nn.Identity()))
      :add(nn.CAddTable(true))
      :add(nn.ReLU(true))
      :add(nn.SpatialMaxPooling(2, 2))
      :add(nn.View(-1, 16))
      :add(nn.Dropout(0.2))
      :add(nn.Linear(16, 3))
end

local function classify(net, x, y) return F.crossEntropy(net:forward(x), y) end
local function images() return torch.randn(3, 2, 6, 6), torch.LongTensor(3):random(3) end
local function rows() return torch.randn(3, 4), torch.LongTensor(3):random(3) end

-- Trains one copy of a model eagerly and one in a graph, and compares all that they then hold.
local function compare(how)
   local histories, graph = {}, nil
   for side = 1, 2 do
      torch.manualSeed(5)
      local net = how.make():requireGrad()
      local optimizer = optim[how.optimizer or 'SGD'](
         how.trained and how.trained(net) or net,
         { lr = 0.05, weightDecay = 0.01 }
      )
      local function loss(...) return (how.loss or classify)(net, ...) end
      local function step(...)
         optimizer:zeroGrad()
         local value = loss(...)
         value:backward()
         if not how.between or how.between(net, value) ~= false then optimizer:step() end
         return value
      end
      if side == 2 then
         local beforeStep = how.between and function(value) return how.between(net, value) end
         graph = nn.Graph(loss, { optimizer = optimizer, beforeStep = beforeStep })
      end
      local losses = {}
      for i = 1, 4 do
         if how.before then how.before(i, net, optimizer) end
         losses[i] = (graph or step)((how.batch or rows)()):item()
      end
      histories[side] = { losses, net:stateDict(), select(2, net:parameters()), net.calls }
   end
   assert.close(histories[1], histories[2])
   return graph
end

describe('a training step in a graph', function()
   it('is that of eager code, as the rate and the mode change', function()
      local graph = compare {
         make = convnet,
         batch = images,
         optimizer = 'Adam',
         before = function(i, net, optimizer)
            optimizer.paramGroups[1].lr = 0.01 / i
            net[i == 3 and 'evaluate' or 'training'](net)
         end,
      }
      assert.are.equal(2, graph:stats().captures)
      assert.are.equal(1, graph:stats().ops.batchNormMeasuredRelu)
   end)

   it('is so for a transformer', function()
      compare {
         make = function() return nn.TransformerEncoderLayer(8, 2, { dimFeedforward = 12 }) end,
         batch = function() return torch.randn(5, 2, 8) end,
         loss = function(net, x) return F.mean(F.gelu(net:forward(x))) end,
      }
   end)

   it('is so for a recurrent net', function()
      compare {
         make = function() return nn.LSTM(3, 4) end,
         batch = function() return torch.randn(5, 2, 3) end,
         loss = function(net, x) return F.mean(net:forward(x)[1]) end,
      }
   end)

   it('is so with shared, unused and frozen parameters, and those of no optimizer', function()
      compare {
         make = function()
            local first = nn.Linear(4, 4)
            return nn.Sequential()
               :add(first)
               :add(first:clone('weight', 'gradWeight'))
               :add(nn.Linear(4, 3))
               :add(nn.Linear(3, 3))
         end,
         trained = function(net)
            return nn.Sequential():add(net:get(1)):add(net:get(2)):add(net:get(4))
         end,
         before = function(i, net)
            net:get(1).bias:requireGrad(i ~= 2)
            net:get(4).gradWeight:fill(1)
         end,
         loss = function(net, x, y)
            return classify(net:get(3), net:get(2):forward(net:get(1):forward(x)), y)
         end,
      }
   end)

   it('calls the hooks of parameters, added at any time', function()
      compare {
         make = function() return nn.Linear(4, 3) end,
         before = function(i, net)
            if i == 2 then net.weight:registerHook(function(gradient) return gradient * 2 end) end
         end,
      }
   end)

   it('follows a lookup table that renormalises its weights', function()
      compare {
         make = function() return nn.LookupTable(5, 3, 0, 0.5) end,
         batch = function() return torch.LongTensor(3):random(5), torch.LongTensor(3):random(3) end,
      }
   end)

   it('runs hand-written modules, criterions and functions as nodes', function()
      local cube = torch.autograd.Function {
         forward = function(ctx, x, power)
            ctx.x = x:clone()
            return x:clone():apply(function(v) return v ^ power end)
         end,
         backward = function(ctx, gradient)
            return torch.cmul(gradient, torch.pow(ctx.x, 2)) * 3, nil
         end,
      }
      local linear, criterion = nn.Linear(4, 4), own.Squares()
      local graph = compare {
         make = function() return own.Scale() end,
         loss = function(net, x)
            return criterion:forward(
               F.softmax(cube(net:forward(linear:forward(net:forward(x))), 3), { dim = 2 })
            )
         end,
      }
      assert.is_true(graph:stats().ops.host > 0)
   end)

   it('clips gradients, or skips the update, in beforeStep', function()
      compare {
         make = function() return nn.Linear(4, 3) end,
         between = function(net, loss)
            nn.utils.clipGradNorm(net, 0.01)
            net.calls = (net.calls or 0) + loss:item()
            return torch.uniform() < 0.5
         end,
      }
   end)

   it('refuses a function that uses gradients, which are not there yet', function()
      local net = nn.Linear(4, 3):requireGrad()
      local options = { optimizer = optim.SGD(net) }
      for words, use in pairs {
         beforeStep = function() nn.utils.clipGradNorm(net, 1) end,
         ['cannot use a gradient'] = function() net:zeroGradParameters() end,
      } do
         local step = nn.Graph(function(...) return classify(net, ...), use() end, options)
         assert.raises(function() step(rows()) end, words)
      end
      assert.raises(function() torch.noGrad(nn.Graph(net, options), rows()) end, 'noGrad')
      assert.raises(function() nn.Graph(net, { beforeStep = print }) end, 'needs an optimizer')
   end)

   it(
      'is captured once though its gradients are dropped, or its model frozen and thawed',
      function()
         local graph = compare {
            make = function() return nn.Linear(4, 3) end,
            before = function(_, net)
               net:requireGrad(false):requireGrad()
               net.bias.grad = nil
            end,
         }
         assert.are.equal(1, graph:stats().captures)
      end
   )

   it('trains a GAN whose critic is frozen for every other step', function()
      local function train(compile)
         torch.manualSeed(3)
         local maker, critic = nn.Linear(2, 4):requireGrad(), nn.Linear(4, 1):requireGrad()
         local function score(x) return F.mean(F.softplus(critic:forward(x))) end
         local function fake() return maker:forward(torch.randn(3, 2)) end
         local function gap(x) return score(x) - score(fake():detach()) end
         local teach = compile(gap, { optimizer = optim.Adam(critic) })
         local learn = compile(
            function() return score(fake()) end,
            { optimizer = optim.Adam(maker) }
         )
         for _ = 1, 3 do
            teach(torch.randn(3, 4))
            critic:requireGrad(false)
            learn()
            critic:requireGrad()
         end
         return { maker:stateDict(), critic:stateDict(), critic.gradWeight }, teach, learn
      end
      local expected = train(function(loss, options)
         return function(...)
            options.optimizer:zeroGrad()
            loss(...):backward()
            options.optimizer:step()
         end
      end)
      local actual, teach, learn = train(nn.Graph)
      assert.close(expected, actual)
      assert.are.same({ 1, 1 }, { teach:stats().captures, learn:stats().captures })
   end)

   it('follows a hand-written module that is thawed, among flattened parameters', function()
      local graph = compare {
         make = function()
            local net = nn.Sequential():add(own.Scale()):add(nn.Linear(4, 3))
            net:getParameters():data()
            return net
         end,
         before = function(i, net) net:get(1):requireGrad(i > 1) end,
      }
      assert.are.equal(2, graph:stats().captures)
   end)

   it('sends gradients on through its arguments', function()
      local weight, x = torch.ones(3):requireGrad(), torch.Tensor({ 1, 2, 3 }):requireGrad()
      nn.Graph(
         function(input) return input:dot(weight) end,
         { optimizer = optim.SGD(weight, { lr = 1 }) }
      )(x * 2)
      assert.close({ { 2, 2, 2 }, { -1, -3, -5 } }, { x.grad, weight })
   end)

   it('needs a tracked loss of one element', function()
      local net = nn.Linear(4, 3)
      local options = { optimizer = optim.SGD(net) }
      assert.raises(function()
         nn.Graph(function(x) return net:forward(x):sum() end, options)(rows())
      end, 'nothing that requires a gradient')
      assert.raises(
         function() nn.Graph(net:requireGrad(), options)((rows())) end,
         'a loss of one element'
      )
      assert.raises(function()
         nn.Graph(function() end, options)()
      end, 'must return a loss')
   end)

   it('leaves the weights alone when a run fails', function()
      local net = nn.Linear(4, 3):requireGrad()
      local weight, step =
         net.weight:detach():clone(),
         nn.Graph(function(...) return classify(net, ...) end, { optimizer = optim.SGD(net) })
      assert.raises(function() step(torch.randn(1, 4), torch.LongTensor { 4 }) end, 'the label 4')
      assert.close(weight, net.weight)
   end)
end)

describe('a graph under autograd', function()
   it('may be called twice before backward, with a hand-written module inside', function()
      local gradients = {}
      for side = 1, 2 do
         torch.manualSeed(2)
         local net =
            nn.Sequential():add(nn.Linear(4, 4)):add(own.Scale()):add(nn.Tanh()):requireGrad()
         local f, x = side == 1 and net or nn.Graph(net), torch.randn(3, 4):requireGrad()
         local parameters = net:parameters()
         gradients[side] = torch.autograd.grad(f(f(x)):sum(), { x, unpack(parameters) })
      end
      assert.close(gradients[1], gradients[2])
   end)

   it('sees what a Lua function writes, and refuses a write that one would not see', function()
      local count, scale = torch.zeros(1), own.Scale()
      local counted = torch.autograd.Function {
         forward = function(_, x) return x + 0 * count:add(1)[1] end,
         backward = function(_, gradient) return gradient end,
      }
      local graph, x = nn.Graph(function(x) return counted(x) + count * 2 end), torch.zeros(1)
      local result = graph(x)
      assert.close(count * 2, result)
      assert.raises(function()
         nn.Graph(function() return scale.weight:mul(2), scale:forward(x) end)()
      end, 'and then call it')
   end)

   it('tracks nothing under noGrad, or through a detach', function()
      local net, x = nn.Linear(4, 3):requireGrad(), torch.randn(2, 4)
      assert.is_false(torch.noGrad(nn.Graph(net), x):requiresGrad())
      local kept, cut = nn.Graph(
         function(input) return net:forward(input), net:forward(input):detach() end
      )(x)
      assert.are.same({ true, false }, { kept:requiresGrad(), cut:requiresGrad() })
   end)

   it('refuses a backward pass after a weight has changed, and a second one', function()
      local net = nn.Linear(4, 3):requireGrad()
      local graph, x = nn.Graph(net), torch.randn(2, 4):requireGrad()
      local stale = graph(x):sum()
      torch.noGrad(function() net.weight:mul(2) end)
      local fresh = graph(x):sum()
      assert.raises(function() stale:backward() end, 'changed in place')
      fresh:backward(nil, { retainGraph = true })
      assert.raises(function() fresh:backward() end, 'only one backward pass')
   end)
end)
