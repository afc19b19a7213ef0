local ffi = require 'ffi'

local F = nn.functional

local function memory()
   local stats = ffi.new('THMemoryStats')
   require('torch.internal.TH').C.TH_memoryStats(0, stats)
   return stats
end

describe('a graph', function()
   it('takes and gives nested tables and plain values', function()
      local graph = nn.Graph(
         function(batch, scale, name)
            return { sum = batch.a + batch[1][1], { batch.a * scale } }, nil, name
         end
      )
      local a, b = torch.randn(3), torch.randn(3)
      local results = table.pack(graph({ a = a, { b } }, 2, 'two'))
      assert.close(a + b, results[1].sum)
      assert.close(a * 2, results[1][1][1])
      assert.are.same({ 3, 'two' }, { results.n, results[3] })
      assert.close(a * 3, graph({ a = a, { b } }, 3)[1][1])
   end)

   it('captures once for each signature', function()
      local calls = 0
      local graph = nn.Graph(function(x)
         calls = calls + 1
         return torch.exp(x)
      end)
      for _ = 1, 2 do
         for _, x in ipairs {
            torch.randn(2, 3),
            torch.randn(2, 3):t(),
            torch.randn(3, 2),
            torch.randn(2, 3):float(),
         } do
            assert.close(torch.exp(x), graph(x))
         end
      end
      assert.are.same({ 4, 4 }, { calls, graph:stats().captures })
   end)

   it('computes with counts and integers as eager code does with numbers', function()
      local function f(x, ids)
         local count = ids:gt(0):sum()
         return count / 7, ids[2] / 4, x / count, ids - ids:max(), ids:lt(count / 6), x:add(count)
      end
      local x, ids = torch.ones(2):float(), torch.range(1, 300):long()
      local actual = { nn.Graph(f)(x:clone(), ids) }
      actual[1], actual[2] = actual[1]:item(), actual[2]:item()
      assert.close({ f(x, ids) }, actual)
   end)

   it('gives results that later runs leave alone', function()
      local graph = nn.Graph(function(x) return torch.exp(x):t(), x end)
      local x = torch.zeros(2, 3)
      local first, same = graph(x)
      graph(x:fill(1))
      assert.close(torch.ones(3, 2), first)
      assert.close(torch.zeros(2, 3), same)
   end)

   it(
      'asks the system for no memory after its first runs, and reuses its arena #unsanitized',
      function()
         local net = nn.Sequential()
         for _ = 1, 8 do
            net:add(nn.Linear(64, 64)):add(nn.Tanh())
         end
         local graph, x =
            nn.Graph(function(input) return net:forward(input):sum() end), torch.randn(512, 64)
         graph(x)
         local before = memory()
         for _ = 1, 5 do
            graph(x)
         end
         assert.are.equal(before.systemRequests, memory().systemRequests)
         local planned = graph:stats().memory
         assert.is_true(
            planned.planned <= 2 * 512 * 64 * 8 + 256 and planned.unplanned >= 8 * 512 * 64 * 8
         )
      end
   )

   it('draws what eager code would', function()
      local function noisy(x)
         torch.rand(5)
         return F.dropout(x) + torch.randn(4) + x.new(4):bernoulli()
      end
      local graph, x = nn.Graph(noisy), torch.ones(4)
      local expected = { noisy(x), noisy(x) }
      torch.manualSeed(1)
      assert.close(expected, { graph(x), graph(x) })
   end)

   it('may call other graphs and checkpoints', function()
      local inner = nn.Graph(torch.exp)
      local outer = nn.Graph(function(x) return torch.autograd.checkpoint(inner, x) * 2 end)
      local x = torch.randn(3):requireGrad()
      outer(x):sum():backward()
      assert.close(torch.exp(x:detach()) * 2, x.grad)
   end)

   it('names the line of an op that fails in a run, and goes on working', function()
      local graph = nn.Graph(function(x, index) return (x:index(1, index)) end)
      local line = debug.getinfo(1).currentline - 1
      assert.raises(
         function() graph(torch.ones(3), torch.LongTensor { 4 }) end,
         'capture_spec.lua:' .. line .. ': gather'
      )
      assert.close({ 1 }, graph(torch.ones(3), torch.LongTensor { 3 }))
   end)

   it('checks labels and probabilities in each run', function()
      local graph = nn.Graph(nn.BCECriterion())
      graph(torch.Tensor { 0.5 }, torch.ones(1))
      assert.raises(function() graph(torch.Tensor { 1.5 }, torch.ones(1)) end, 'probability 1.5')
   end)

   it('tells storages and 64-bit numbers apart by their values', function()
      local graph = nn.Graph(function(x, sizes, n) return x:view(sizes) * tonumber(n) end)
      local x, sizes = torch.ones(2), torch.LongStorage { 1, 2 }
      assert.close({ { 2, 2 } }, graph(x, sizes, ffi.new('int64_t', 2)))
      sizes[1], sizes[2] = 2, 1
      assert.close({ { 2 }, { 2 } }, graph(x, sizes, ffi.new('int64_t', 2)))
      graph(x, torch.LongStorage { 1, 2 }, ffi.new('int64_t', 2))
      assert.are.equal(2, graph:stats().captures)
   end)

   it("lets its function read a module's output", function()
      local net, x = nn.Sequential():add(nn.Linear(2, 2)):add(nn.Tanh()), torch.randn(2)
      local function taps(input)
         local last = net:forward(input)
         return { net:get(1).output, net.output, last }
      end
      local actual = nn.Graph(taps)(x)
      assert.close(taps(x), actual)
   end)

   it('is saved and cloned with its model, and has its forward', function()
      local net, x = nn.Linear(2, 2), torch.randn(2)
      local graph = nn.Graph(net)
      local expected = graph:forward(x)
      local copy = torch.deserialize(torch.serialize { net = net, graph = graph })
      assert.close(expected, copy.graph(x))
      copy.net.bias:add(1)
      assert.close({ expected, expected + 1 }, { graph(x), copy.graph(x) })
   end)

   it('holds what follows from the weights once, for all sizes and all their values', function()
      local net = nn.Sequential():add(nn.Linear(256, 256)):float()
      local function f(x) return x * torch.tanh(net:get(1).weight) + net:forward(x) end
      local graph = nn.Graph(f)
      local function heldAfter(rows)
         local x = torch.randn(rows, 256):float()
         assert.close(f(x), graph(x), 1e-3)
         collectgarbage()
         collectgarbage()
         return tonumber(memory().liveBytes)
      end
      local first = heldAfter(2)
      for rows = 3, 8 do
         if rows > 5 then net:get(1).weight:mul(0.5) end
         assert.is_true(heldAfter(rows) - first < graph:stats().memory.hoisted / 2)
      end
      assert.is_true(heldAfter(2) - first < graph:stats().memory.hoisted / 2)
   end)

   it('refuses what its function would do to Lua only once', function()
      local own = {}
      local Sum = torch.class('own.Sum', 'nn.Module', own)
      function Sum:compute(x)
         self.total = self.total + x
         return self.total
      end
      local sum = own.Sum()
      local leaf = torch.ones(1):requireGrad()
      sum.total = torch.zeros(2)
      for words, f in pairs {
         ['draw a Lua number'] = function(x) return x * torch.uniform() end,
         ['seed the generator'] = function() torch.manualSeed(9) end,
         ['change a table'] = function(x, state) state.h = state.h + x end,
         ['cannot change a table'] = function(x, state) state.last = x end,
         ["replace a module's tensor 'total'"] = function(x) return sum(x) end,
         requireGrad = function() leaf:requireGrad(false) end,
      } do
         assert.raises(function() nn.Graph(f)(torch.ones(2), { h = torch.ones(2) }) end, words)
      end
   end)

   it('refuses bad arguments', function()
      assert.raises(function() nn.Graph(3) end, 'expected a function or a module')
      assert.raises(function() nn.Graph(print, { passes = { 'nope' } }) end, "no pass 'nope'")
      assert.raises(function() nn.Graph(print, { pases = {} }) end, 'pases')
      assert.raises(function() nn.Graph(print, { optimizer = {} }) end, 'optimizer')
      assert.raises(function() nn.Graph(print):ir() end, 'not been called')
      local loop = {}
      loop[1] = loop
      assert.raises(function() nn.Graph(print)(loop) end, 'cannot hold themselves')
   end)
end)

describe('writes in a graph', function()
   -- Compares two runs of `f(state, x)` with eager code: the results, the state and the argument.
   local function check(f)
      local states, inputs = { torch.randn(4, 3) }, { torch.randn(3, 4):t() }
      states[2], inputs[2] = states[1]:clone(), inputs[1]:clone()
      local graph = nn.Graph(function(x) return f(states[1], x) end)
      for _ = 1, 2 do
         assert.close(f(states[2], inputs[2]), graph(inputs[1]))
         assert.close({ states[2], inputs[2] }, { states[1], inputs[1] })
      end
   end

   it('reach states and arguments', function()
      check(function(state, x) return state:add(x:mul(2)) + 0 end)
   end)

   it('are seen by views that were taken before', function()
      check(function(state, x)
         local row, column = state[2], state:t()[3]
         state:narrow(1, 1, 2):cmul(x:narrow(1, 3, 2))
         column:fill(7)
         return row + 0
      end)
   end)

   it('may swap two tensors, or transpose one onto itself', function()
      check(function(state, x)
         local old = state:clone()
         state:copy(x)
         x:copy(old)
         local square = state:narrow(1, 1, 3)
         return square:copy(square:t():clone()) + 0
      end)
   end)

   it('fill tensors that the function makes, afresh in each run', function()
      check(function(state, x)
         local total, result = torch.ones(6, 3), torch.Tensor()
         local tail = total:narrow(1, 3, 4)
         local before = x + tail
         tail:add(x)
         total[1][2] = 5
         torch.mm(result, total, state:t())
         return { result, before }
      end)
   end)

   it('are refused where two tensors share their memory', function()
      local state = torch.zeros(4)
      local half = state:narrow(1, 1, 2)
      assert.raises(function()
         nn.Graph(function(x) return half:add(x) + state:sum() end)(torch.ones(2))
      end, 'shares its memory')
      assert.raises(function()
         nn.Graph(function(x) return state:add(x) end)(state)
      end, 'shares its memory')
      assert.close(torch.zeros(4), state)
   end)
end)

describe('reading a value during capture', function()
   local weight = torch.ones(3)
   for name, read in pairs {
      item = function(x) local _ = x:sum():item() end,
      data = function(x) local _ = x:data() end,
      totable = function(x) local _ = x:totable() end,
      ['a branch'] = function(x) local _ = x:gt(0):all() end,
      apply = function(x) x:apply(math.abs) end,
      ['a mask'] = function(x) local _ = x[x:gt(0)] end,
      ['a weight'] = function() local _ = weight[1]:item() end,
      ["a weight's data"] = function() local _ = weight:data() end,
   } do
      it('is an error at the line that does it: ' .. name, function()
         local info = debug.getinfo(read, 'S')
         local ok, message = pcall(nn.Graph(read), torch.ones(3))
         local line = tonumber(message:match('capture_spec.lua:(%d+): .*graph'))
         assert.is_true(
            not ok and line ~= nil and line >= info.linedefined and line <= info.lastlinedefined,
            message
         )
         assert.are.equal(3, weight:sum())
      end)
   end

   it('is an error in a test for equality, or as a key', function()
      local names = { 'one' }
      for _, f in ipairs {
         function(x) return x:sum() == 0 and x or -x end,
         function(x)
            local count = torch.max(x)
            x = x / count
            return count ~= 1 and x or -x
         end,
         function(x) return names[x[1]] end,
      } do
         assert.raises(function() nn.Graph(f)(torch.ones(3)) end, 'cannot compare')
      end
   end)

   it('is an error in a comparison', function()
      assert.has_error(function()
         nn.Graph(function(x) return x:sum() > 0 end)(torch.ones(3))
      end)
   end)

   it('is fine for what the function has made of constants', function()
      assert.close(
         { 6 },
         nn.Graph(function(x) return x * torch.range(1, 3):sum() end)(torch.ones(1))
      )
   end)

   it('stays an error for a tensor that has escaped', function()
      nn.Graph(function(x) debug.getregistry().escaped = x * 2 end)(torch.ones(3))
      local escaped = debug.getregistry().escaped
      assert.raises(function() return escaped + 1 end, 'has none itself')
      assert.raises(function()
         nn.Graph(function() return escaped + 1 end)()
      end, 'another graph')
   end)

   it('goes for backward passes, steps and generators too', function()
      local w = torch.ones(3):requireGrad()
      w.grad = torch.ones(3)
      assert.raises(function()
         nn.Graph(function() w:sum():backward() end)()
      end, 'its own backward pass')
      assert.raises(function()
         nn.Graph(function() optim.SGD(w):step() end)()
      end, 'beforeStep')
      assert.raises(function()
         nn.Graph(function() return torch.rand(torch.Generator(), 2) end)()
      end, 'generator')
   end)
end)

describe('changes to the settings of a module', function()
   it('take effect if they add a field or change a storage', function()
      local view, x = nn.View(-1), torch.ones(2, 3)
      local graph = nn.Graph(view)
      graph(x)
      view:setNumInputDims(1)
      assert.close(x, graph(x))
      view:resetSize(1, 3)
      graph(x)
      view.size[1], view.size[2] = 3, 1
      assert.close(torch.ones(2, 3, 1), graph(x))
   end)

   it('do not include what an eager call of a block leaves in it', function()
      local block, x = nn.TransformerEncoderLayer(4, 2), torch.randn(2, 2, 4)
      local graph = nn.Graph(block)
      for _ = 1, 3 do
         graph(x)
         block:forward(x)
      end
      assert.are.equal(1, graph:stats().captures)
   end)
end)

describe('changes to a model', function()
   local net, graph, x

   before_each(function()
      net =
         nn.Sequential():add(nn.SpatialConvolution(2, 4, 3, 3)):add(nn.SpatialBatchNormalization(4))
      net:add(nn.Dropout()):add(nn.LeakyReLU(0.1)):evaluate()
      graph, x = nn.Graph(net), torch.randn(2, 2, 5, 5)
      graph(x)
   end)

   for name, case in pairs {
      ['new values'] = { 1, function() net:get(1).weight:mul(2) end },
      ['new statistics'] = { 1, function() net:get(2).running_var[1] = 4 end },
      ['a write through a pointer'] = {
         2,
         function()
            local data = net:get(1).weight:data()
            graph(x)
            data[0] = 5
         end,
      },
      ['another tensor'] = { 2, function() net:get(1).weight = torch.randn(4, 2, 3, 3) end },
      ['no bias'] = { 2, function() net:get(1):noBias() end },
      ['flattening'] = { 2, function() net:getParameters():mul(3) end },
      ['a setting'] = { 2, function() net:get(4).negval = 0.5 end },
      ['another layer'] = { 2, function() net:add(nn.Tanh()) end },
      ['training'] = { 2, function() net:training() end },
      ['training and back'] = {
         2,
         function()
            net:training()
            graph(x)
            net:evaluate()
         end,
      },
      ['an eager call'] = { 1, function() net:backward(x, net:forward(x)) end },
   } do
      it('take effect: ' .. name, function()
         case[2]()
         local eager = net:clone()
         torch.manualSeed(3)
         local expected = eager:forward(x)
         torch.manualSeed(3)
         assert.close(expected, graph(x))
         assert.close(eager:get(2).running_mean, net:get(2).running_mean)
         assert.are.equal(case[1], graph:stats().captures)
      end)
   end
end)

describe('a function that ends in a tail call', function()
   it("is not blamed for a comparison on its caller's line", function()
      local x, graph = torch.ones(3), nn.Graph(function(y) return y:sum() end)
      assert.is_true(graph(x):item() == x:sum())
   end)
end)
