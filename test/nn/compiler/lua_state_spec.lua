require 'nngraph'
require 'optim'

local F, V, own = nn.functional, torch.DoubleTensor, {}

local Scaled, parent = torch.class('luaState.Scaled', 'nn.Block', own)

function Scaled:__init(options)
   parent.__init(self)
   self.options = options
end

function Scaled:factor() return self.options.a.b end

function Scaled:compute(x) return x * self:factor() end

describe('a graph follows a change of', function()
   -- Each gives a function, and another that changes its result.
   for name, make in pairs {
      ['an upvalue'] = function()
         local k = 1
         return function(x) return x * k end, function() k = 2 end
      end,
      ['a global'] = function()
         local globals = { K = 1 }
         local f =
            setfenv(assert(loadstring('return ... * K')), setmetatable({}, { __index = globals }))
         return f, function() globals.K = 2 end
      end,
      ['a deep field, read by a method'] = function()
         local options = { a = { b = 1 } }
         return own.Scaled(options), function() options.a.b = 2 end
      end,
      ['a field that was absent'] = function()
         local options = {}
         return function(x) return x * (options.k or 1) end, function() options.k = 2 end
      end,
      ['a field that a string names'] = function()
         local options, key = { alpha = 1 }, 'alpha'
         return function(x) return x * options[key] end, function() options.alpha = 2 end
      end,
      ['a field whose name is put together'] = function()
         local options, i = { w3 = 1 }, 3
         return function(x) return x * options['w' .. i] end, function() options.w3 = 2 end
      end,
      ['a table that is gone through'] = function()
         local terms, each = { alpha = 1 }, pairs
         local function f(x)
            for _, term in each(terms) do
               x = x + term
            end
            return x
         end
         return f, function() terms.omega = 2 end
      end,
      ['options for a function'] = function()
         local options = { negativeSlope = 0.5 }
         local function f(x) return F.leakyRelu(-x, options) end
         return f, function() options.negativeSlope = 0.1 end
      end,
      ['the length of a list'] = function()
         local list = {}
         return function(x) return x + #list end, function() list[1] = true end
      end,
      ['a helper'] = function()
         local helpers = { act = torch.exp }
         return function(x) return helpers.act(x) end, function() helpers.act = torch.sin end
      end,
      ['a rebound tensor'] = function()
         local t = torch.ones(2)
         return function(x) return x + t end, function() t = torch.zeros(2) end
      end,
      ["a tensor's size alone"] = function()
         local t = torch.Tensor()
         return function(x) return x + t:nElement() end, function() t:resize(3) end
      end,
      ['an array of C'] = function()
         local array = require('ffi').new('double[1]', 1)
         return function(x) return x * array[0] end, function() array[0] = 2 end
      end,
      ["a criterion's helper"] = function()
         local criterion, labels = nn.CrossEntropyCriterion(), torch.LongTensor { 1, 2 }
         local function f(x) return criterion:forward(x:view(1, 2):expand(2, 2), labels) end
         return f, function() criterion.nll.sizeAverage = false end
      end,
      ['the module of a node'] = function()
         local node = nn.Tanh()()
         return nn.gModule({ node }, { node }), function() node.data.module = nn.Exp() end
      end,
      ["a scheduler's rate"] = function()
         local scheduler = optim.lrScheduler.StepLR(optim.SGD(torch.ones(1), { lr = 1 }), 1)
         return function(x) return x * scheduler:getLastLr()[1] end, function() scheduler:step() end
      end,
      ['a counter that it reads'] = function()
         local state = { n = 0 }
         local function f(x)
            local n = state.n + 1
            state.n = n
            return x * math.min(n, 2)
         end
         return f, function() end
      end,
   } do
      it(name, function()
         local f, change = make()
         local graph, x = nn.Graph(f), V { 1, 2 }
         local first = graph(x)
         change()
         local second = graph(x)
         assert.close(f(x), second)
         assert.is_false(first:equal(second))
      end)
   end
end)

describe('a graph is not captured again for', function()
   it('what its function does not read, or only counts in', function()
      local options, calls = { a = { b = 1 }, step = 0, losses = {} }, 0
      local net = nn.Sequential(own.Scaled(options))
      local graph = nn.Graph(function(x)
         calls, options.calls = calls + 1, (options.calls or 0) + 1
         return net:forward(x)
      end)
      for i = 1, 20 do
         options.step, options.losses[i], net.epoch = i, i, i
         graph(V { 1 })
      end
      assert.same({ 1, 1, 1 }, { graph:stats().captures, calls, options.calls })
   end)

   it('values that it has seen', function()
      local sign = 1
      local graph = nn.Graph(function(x)
         sign = -sign
         return x * sign
      end)
      for i = 1, 20 do
         assert.close({ (-1) ^ i, (-1) ^ i }, { graph(V { 1 })[1], sign })
      end
      assert.equal(2, graph:stats().captures)
   end)
end)

describe('a number that changes at every call of a graph', function()
   it('is an error that says to pass a tensor, until it stops changing', function()
      local rate = 0
      local graph = nn.Graph(function(x, k) return x * rate * k end)
      local function sweep(change)
         for i = 1, 20 do
            graph(V { 1 }, change(i))
         end
      end
      assert.raises(function()
         sweep(function(i)
            rate = i
            return 1
         end)
      end, 'upvalue rate', 'pass it as a tensor')
      assert.close({ rate }, graph(V { 1 }, 1))
      assert.raises(function()
         sweep(function(i) return -i end)
      end, 'argument', 'as a tensor')
   end)

   it('is not one that changes with each epoch', function()
      local rate
      local graph = nn.Graph(function(x) return x * rate end)
      for step = 0, 59 do
         rate = math.floor(step / 2)
         assert.close({ rate }, graph(V { 1 }))
      end
   end)
end)

describe("what a graph's function sets", function()
   it('is set in each run, tensors too', function()
      local last, notes = nil, {}
      local graph = nn.Graph(function(x)
         last, notes.both, notes.done = x * 2, { x + 1, 'text' }, true
      end)
      for i = 1, 3 do
         notes.done = false
         graph(V { i })
         assert.close({ { 2 * i }, { i + 1 } }, { last, notes.both[1] })
         assert.is_true(notes.done)
      end
      assert.equal(1, graph:stats().captures)
   end)

   it('is set also if it had that value at the capture', function()
      local log, phase = { size = 1 }, 'train'
      local graph = nn.Graph(function(x)
         log.size, phase = x:size(1), 'train'
      end)
      for _, size in ipairs { 1, 2, 1, 1 } do
         graph(torch.ones(size))
         assert.same({ size, 'train' }, { log.size, phase })
         phase = 'test'
      end
   end)

   it('cannot be a running sum of its tensors', function()
      local total = 0
      local graph = nn.Graph(function(x) total = total + x end)
      graph(V { 1 })
      assert.raises(function() graph(V { 2 }) end, "replace the tensor 'total'")
      assert.close({ 1 }, total)
   end)

   it('is seen by a hand-written module that it calls', function()
      local hand = nn.Module()
      function hand:updateOutput(x) return x * self.k end
      local graph = nn.Graph(function(x)
         hand.k = 2
         x = hand(x)
         hand.k = 5
         return hand(x)
      end)
      assert.close({ { 10 }, { 20 } }, { graph(V { 1 }), graph(V { 2 }) })
   end)

   it('is undone if the capture is refused', function()
      local node = nn.BatchNormalization(1)()
      local net, x = nn.gModule({ node }, { node }), V { { 1 }, { 3 } }
      local cache, count = { k = torch.ones(2, 1) }, 0
      net:forward(x)
      local pointer, schedule = cache.k:data(), coroutine.wrap(function() return 1 end)
      local before, kept = torch.serialize(net), cache.k
      math.randomseed(4)
      local draw = math.random()
      math.randomseed(4)
      for words, ending in pairs {
         ["replace the tensor 'k'"] = function(y) cache.k = cache.k + y end,
         ['through a pointer'] = function(y) return y * pointer[0] end,
         ['only one value from'] = function(y) return y * schedule() end,
         ['draw a Lua number'] = function() return math.random() end,
         ['or draw a Lua'] = function() return torch.uniform(torch.Generator()) end,
         ["new module or object in 'fc'"] = function() cache.fc = nn.Linear(1, 1) end,
      } do
         local graph = nn.Graph(function(input)
            count = count + 1
            net:evaluate()
            return ending(net:forward(input))
         end)
         assert.raises(function() graph(x) end, words)
      end
      assert.is_true(kept == cache.k and count == 0 and not cache.fc and math.random() == draw)
      assert.is_true(node.data.module.train)
      assert.close(torch.deserialize(before):backward(x, x), net:clone():backward(x, x))
   end)
end)

describe('a strided argument of a graph', function()
   for name, f in pairs {
      ['is copied by contiguous'] = function(x) return x:contiguous():add(10) end,
      ['is written in place'] = function(x) return x:mul(2):narrow(2, 1, 1):add(1) + 0 end,
      ['is viewed where its strides allow'] = function(x) return x:t():contiguous():fill(3) + 0 end,
      ['says so'] = function(x) return x * (x:isContiguous() and 1 or x:stride(2)) end,
   } do
      it(name, function()
         local graph = nn.Graph(f)
         for _, view in ipairs { torch.Tensor.t, torch.Tensor.contiguous, torch.Tensor.t } do
            local a, b = torch.range(1, 6):view(2, 3), torch.range(1, 6):view(2, 3)
            assert.close({ f(view(a)), a }, { graph(view(b)), b })
         end
      end)
   end
end)
