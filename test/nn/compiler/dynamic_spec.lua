local shell = require 'test.support.shell'

local F = nn.functional

-- It holds x -> the mean of the rows of relu(x weight'), for any number of rows, with
-- weight = {{1, 2, 3}, {-4, -5, -6}}.
local FIXTURE = 'test/nn/compiler/version2-dynamic.graph'

local ROWS = { { 4 }, { 1 }, { 2 }, { 9 }, { 33 }, { 3 } }
local ROWS_BUT_ONE = { { 4 }, { 2 }, { 9 }, { 33 }, { 3 } }
local PAIRS = { { 4, 4 }, { 1, 7 }, { 3, 1 }, { 1, 1 }, { 5, 16 }, { 2, 9 } }

local function rows(n) return torch.randn(n, 4) end
local function sequences(a, b) return torch.randn(a, b, 4) end
local function planes(height, width) return torch.randn(2, 3, height + 3, width + 3) end

local function asTensor(x) return type(x) == 'number' and torch.Tensor { x } or x end

describe('a dynamic graph', function()
   local root, path

   before_each(function()
      root = shell.folder()
      path = root .. '/net.graph'
   end)

   after_each(function() paths.rmall(root, 'yes') end)

   -- One capture, and the file that is saved after the first call, give what eager code does.
   local function check(f, dynamic, make, sizes)
      local graph, loaded = nn.Graph(f, { dynamic = dynamic }), nil
      for _, each in ipairs(sizes) do
         local given = { make(unpack(each)) }
         local expected = asTensor(f(unpack(given))):contiguous()
         local result = graph(unpack(given))
         if not loaded then graph:save(path) end
         loaded = loaded or nn.Graph.load(path)
         assert.close(expected:view(-1), result:view(-1))
         assert.close(result, loaded(unpack(given)))
      end
      assert.equal(1, graph:stats().captures)
   end

   local table16 = torch.randn(16, 4)
   local OF_ROWS = {
      view = function(x) return x:view(x:size(1), 2, -1):transpose(1, 2):reshape(x:nElement()) end,
      mean = function(x) return x:mean() end,
      scale = function(x) return x / x:size(1) / math.sqrt(x:size(1) + 1) + (#x)[1] ^ 2 end,
      last = function(x) return x[x:size(1)] * 2 + x[-1] end,
      cat = function(x) return torch.cat(x, torch.ones(x:size(1), 1), 2):t() end,
      range = function(x) return x + torch.range(1, x:size(1)):view(-1, 1):expandAs(x) end,
      repeated = function(x) return x + torch.Tensor({ 1, 2, 3, 4 }):repeatTensor(x:size(1), 1) end,
      element = function(x)
         local w, y = torch.zeros(4), x:clone()
         w[1], y[{ 1, 2 }] = 3, 5
         return F.add(y, w)
      end,
      sorted = function(x) return x:sort(1):cumsum(1) end,
      parts = function(x)
         local y = x.new(x:size(1), 8)
         y:narrow(2, 1, 4):copy(x)
         y:narrow(2, 5, 4):fill(2)
         return y
      end,
      mask = function(x)
         local n = x:size(1)
         local mask = torch.tril(torch.ones(n, n)):byte()
         return F.scaledDotProductAttention(x, x, x, { attnMask = mask })
      end,
      bias = function(x)
         local n = x:size(1)
         return F.softmax(x * x:t() + torch.Tensor(n, n):fill(-1e9):triu(1)) + torch.eye(n)
      end,
   }

   for name, f in pairs(OF_ROWS) do
      it('follows the size in: ' .. name, function() check(f, { { 1 } }, rows, ROWS) end)
   end

   it('follows a remainder, as in padding to a multiple', function()
      local function f(x) return F.pad(x * (x:size(1) % 3), { 0, 0, 0, -x:size(1) % 32 }) end
      check(f, { { 1 } }, rows, ROWS)
   end)

   it('follows a crop that the first size does not need, and its gradient', function()
      local function f(x)
         local n = x:size(1)
         local even = torch.cat(x, x, 1):narrow(1, 1, 2 * math.ceil(n / 2)):clone():requireGrad()
         local twice = even * 2
         local loss = torch.sin(twice):sum() + twice:narrow(1, 1, n):sum()
         return torch.autograd.grad(loss, even)[1]
      end
      check(f, { { 1 } }, rows, ROWS_BUT_ONE)
   end)

   it('takes a first call in which a size of 1 is broadcast', function()
      local graph, x, row = nn.Graph(F.add, { dynamic = { { 1 }, { 1 } } }), rows(2), rows(1)
      assert.close(F.add(x, row), graph(x, row))
   end)

   it('follows a size that is halved, or less one', function()
      local function half(x) return x:narrow(1, 1, math.floor(x:size(1) / 2)) * 2 end
      check(half, { { 1 } }, rows, ROWS_BUT_ONE)
      check(
         function(x) return x:narrow(1, 1, math.floor(x:size(1) * 0.7)) end,
         { { 1 } },
         rows,
         ROWS_BUT_ONE
      )
      check(function(x) return x:var(1) end, { { 1 } }, rows, ROWS_BUT_ONE)
   end)

   it('may be captured at a size of 1, or at the largest', function()
      local function f(x) return x + table16:narrow(1, 1, x:size(1)) end
      check(f, { { 1 } }, rows, { { 1 }, { 5 }, { 16 } })
      check(f, { { 1 } }, rows, { { 16 }, { 5 }, { 1 } })
      local graph = nn.Graph(f, { dynamic = { { 1 } } })
      graph(rows(3))
      assert.raises(function() graph(rows(17)) end, 'narrow')
   end)

   it('may be captured at a size where two views are the same', function()
      local function ends(x) return F.add(x:narrow(1, 1, x:size(1) - 1), x:narrow(1, 1, 1)) end
      local function f(a, b) return torch.cat(ends(a), ends(b), 1) end
      local function make(a, b) return rows(a), rows(b) end
      for _, first in ipairs { { 10, 2 }, { 2, 10 }, { 2, 2 } } do
         check(f, { { 1 }, { 1 } }, make, { first, { 3, 7 }, { 2, 2 }, { 9, 2 } })
      end
   end)

   it('pools images of any size with a divisor of its own', function()
      for _, options in ipairs { {}, { ceilMode = true }, { ceilMode = true, padding = 1 } } do
         options.divisorOverride = 3
         check(nn.AvgPool2d(2, options), { { 3, 4 } }, planes, PAIRS)
      end
   end)

   it('tells apart sizes that are equal at first', function()
      local encoder, lstm = nn.TransformerEncoderLayer(4, 2), nn.LSTM(4, 3, { numLayers = 2 })
      encoder:evaluate()
      check(function(x) return encoder:forward(x) end, { { 1, 2 } }, sequences, PAIRS)
      check(function(x) return (lstm:forward(x)) end, { { 1, 2 } }, sequences, PAIRS)
   end)

   it('finds the sizes that are tied', function()
      local function loss(x, labels) return F.crossEntropy(x:view(-1, 4), labels) end
      local function batch(a, b) return sequences(a, b), torch.LongTensor(a * b):random(4) end
      check(loss, { { 1, 2 }, { 1 } }, batch, PAIRS)
      assert.raises(
         function() nn.Graph.load(path)(sequences(2, 3), torch.LongTensor(5):fill(1)) end,
         'input 2 must be a size 6 LongTensor'
      )
   end)

   it('takes images of any size', function()
      local net = nn.Sequential()
         :add(nn.SpatialConvolution(3, 4, 3, 3, 2, 2, 1, 1))
         :add(nn.SpatialMaxPooling(2, 2, 2, 2):ceil())
      local function f(x)
         local y = F.interpolate(net:forward(x), { scaleFactor = 2, mode = 'bilinear' })
         return F.adaptiveAvgPool2d(F.pad(y, { 1, 2, 0, 1 }, { mode = 'replicate' }), 2)
      end
      check(f, { { 3, 4 } }, planes, PAIRS)
      check(function(x) return F.interpolate(x, { size = 8 }) end, { { 3, 4 } }, planes, PAIRS)
   end)

   it('centres what has been pooled and enlarged, as a U-Net does', function()
      local function f(x)
         local y = F.interpolate(F.maxPool2d(x, 4), { scaleFactor = 4 })
         local down, across = x:size(3) - y:size(3), x:size(4) - y:size(4)
         local top, left = math.floor(down / 2), math.floor(across / 2)
         return x + F.pad(y, { left, across - left, top, down - top })
      end
      check(f, { { 3, 4 } }, planes, PAIRS)
   end)

   it('names the dimensions of the tensors in a table', function()
      local function f(t) return t.a * t[1]:t() end
      local function make(a, b) return { rows(b), a = rows(a) } end
      check(f, { { { 1 }, a = { 1 } } }, make, PAIRS)
      check(f, { { 1 } }, make, PAIRS)
   end)

   it('trains as eager code does, with one capture', function()
      local function train(compiles)
         torch.manualSeed(3)
         local net = nn.Sequential()
            :add(nn.Linear(4, 5))
            :add(nn.BatchNormalization(5))
            :add(nn.Dropout(0.2))
            :add(nn.Linear(5, 3))
         net:forward(rows(2))
         local optimizer = optim.Adam(net:requireGrad())
         local function loss(x, y) return F.crossEntropy(net:forward(x), y) end
         local graph = nn.Graph(loss, { optimizer = optimizer, dynamic = { { 1 }, { 1 } } })
         for _, n in ipairs { 4, 2, 80, 4, 7, 3 } do
            local x, y = rows(n), torch.LongTensor(n):random(3)
            if n == 7 then optimizer:zeroGrad() end
            if compiles then
               graph(x, y)
            else
               optimizer:zeroGrad()
               loss(x, y):backward()
               optimizer:step()
            end
         end
         return net, graph
      end
      local expected, net, graph = train(false), train(true)
      assert.close(expected:get(1).weight, net:get(1).weight)
      assert.close(expected:get(2).running_var, net:get(2).running_var)
      assert.equal(1, graph:stats().captures)
   end)

   it('keeps runs of several sizes waiting for their gradients', function()
      local graph = nn.Graph(function(x) return torch.sin(x):mean() end, { dynamic = { { 1 } } })
      local inputs, total = {}, 0
      for n = 1, 12 do
         inputs[n] = rows(n):requireGrad()
         total = graph(inputs[n]) + total
      end
      total:backward()
      for n, x in ipairs(inputs) do
         assert.close(torch.cos(x:detach()) / (4 * n), x.grad)
      end
   end)

   it('calls a hand-written module at each size', function()
      local Twice = torch.class('dynamic.Twice', 'nn.Module', {})
      function Twice.updateOutput(_, x)
         return x:clone():apply(function(v) return 2 * v end)
      end
      local graph = nn.Graph(Twice.new(), { dynamic = { { 1 } } })
      for n = 1, 4 do
         local x = rows(n)
         assert.close(x * 2, graph(x))
      end
      assert.equal(1, graph:stats().captures)
   end)

   it('runs the Lua of its function once, as far as that shows', function()
      local calls = 0
      local graph = nn.Graph(function(x)
         calls = calls + 1
         return x * 2
      end, { dynamic = { { 1 } } })
      for n = 1, 70 do
         graph(rows(n))
      end
      assert.equal(1, calls)
   end)

   local function times(k)
      return function(x) return x * k(x:size(1)) end
   end
   local settings, special, scales = { size = 77 }, torch.zeros(45, 4), { [90] = 2 }
   local DEPENDENT = {
      ['a setting'] = times(function(n) return n == settings.size and 2 or 3 end),
      ['a look-up'] = times(function(n) return scales[n] or 3 end),
      ["another's shape"] = function(x) return x:isSameSizeAs(special) and x * 2 or x * 3 end,
      ['a threshold'] = times(function(n) return n > 1000 and 2 or 3 end),
      ['one size'] = times(function(n) return n == 128 and 2 or 3 end),
      ['two remainders'] = times(function(n) return n % 2 * (n % 5) end),
      ['a logarithm'] = times(math.log),
      ['a loop'] = function(x)
         for _ = 1, x:size(1) do
            x = torch.sin(x)
         end
         return x
      end,
      ['pieces'] = function(x) return x:split(50, 1)[1] * #x:split(50, 1) end,
      ['elements set by hand'] = function(x)
         return x + torch.Tensor(x:size(1), 4):apply(function() return x:size(1) % 3 end)
      end,
      ['a number returned'] = function(x) return x, x:size(1) end,
   }

   for name, f in pairs(DEPENDENT) do
      it('refuses a function that depends on the size by ' .. name, function()
         assert.raises(
            function() nn.Graph(f, { dynamic = { { 1 } } })(rows(4)) end,
            'a dynamic size'
         )
      end)
   end

   it('checks each new size of a function that decides by it', function()
      local f = times(function(n) return 3 * n + 1 == 106 and 2 or 3 end)
      local graph, x = nn.Graph(f, { dynamic = { { 1 } } }), rows(20)
      assert.close(x * 3, graph(x))
      assert.raises(function() graph(rows(35)) end, 'a dynamic size')
      assert.close(x * 3, graph(x))
   end)

   it('has a capture of its own for a size that is special', function()
      local function f(x) return x:squeeze():sum(1) end
      local graph, one = nn.Graph(f, { dynamic = { { 1 } } }), rows(1)
      graph(rows(3))
      graph:save(path)
      assert.close(f(one), graph(one))
      assert.raises(function() graph:save(path) end, 'serves no other sizes')
      assert.raises(function() nn.Graph.load(path)(one) end, 'must be at least 2')
   end)

   it('changes a strided argument only where eager code does', function()
      local graph = nn.Graph(function(x) return x:contiguous():add(1) end, { dynamic = { { 1 } } })
      local plain, strided = torch.zeros(3, 2), torch.zeros(2, 3):t()
      graph(plain)
      graph(strided)
      assert.are.same({ 6, 0 }, { plain:sum(), strided:sum() })
   end)

   it('refuses a dimension that cannot vary, or is not there', function()
      local layer = nn.Linear(4, 2)
      assert.raises(
         function() nn.Graph(layer, { dynamic = { { 2 } } })(rows(3)) end,
         'dimension 2 of argument 1 is dynamic'
      )
      assert.raises(
         function() nn.Graph(layer, { dynamic = { { 3 } } })(rows(3)) end,
         'no dimension 3'
      )
      assert.raises(function() nn.Graph(layer, { dynamic = { 1 } }) end, 'a list of dimensions')
      assert.raises(function() nn.Graph(layer, { dynamic = { { 0 } } }) end, 'cannot be')
   end)

   it('in a file refuses other changes of size, and can be saved again', function()
      nn.Graph.load(FIXTURE):save(path)
      for _, loaded in ipairs { nn.Graph.load(FIXTURE), nn.Graph.load(path) } do
         assert.close({ { 4, 0 } }, loaded(torch.Tensor { { 1, 0, 1 } }))
         assert.close({ { 2, 2 } }, loaded(torch.Tensor { { 1, 0, 1 }, { -1, 0, 0 } }))
         assert.raises(function() loaded(torch.ones(2, 4)) end, 'input 1 must be a 2x3')
      end
   end)

   it('is dynamic after torch.save', function()
      torch.save(path, nn.Graph(nn.Tanh(), { dynamic = { { 1 } } }))
      local graph = torch.load(path)
      graph(rows(2))
      graph(rows(5))
      assert.equal(1, graph:stats().captures)
   end)
end)
