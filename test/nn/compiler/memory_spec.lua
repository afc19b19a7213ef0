local F = nn.functional

local heldBytes = require('test.support.process').heldBytes

describe('the memory of graphs', function()
   it('does not grow with the masks of many lengths', function()
      local graph = nn.Graph(
         function(x) return F.mul(x * x:t(), torch.tril(torch.ones(x:size(1), x:size(1)))):sum() end
      )
      local before = heldBytes()
      for _ = 1, 2 do
         for n = 500, 539 do
            assert.equal(n * (n + 1) / 2, graph(torch.ones(n, 1)):item())
         end
      end
      assert.equal(40, graph:stats().captures)
      assert.is_true(heldBytes() - before < 40 * 2 ^ 20)
   end)

   it('does not grow with constants that are set by hand', function()
      local graph = nn.Graph(function(x)
         local noise = torch.Tensor(x:size(1))
         noise:data()[0] = 1
         return F.mul(x, noise):size(1), x + noise
      end)
      local before = heldBytes()
      for n = 1, 30 do
         graph(torch.zeros(2 ^ 19 + n))
      end
      assert.is_true(heldBytes() - before < 60 * 2 ^ 20)
   end)

   it('updates a state in its own place, where each element needs only itself', function()
      local function run(update)
         local start, x = torch.randn(30, 30), torch.randn(30, 30)
         local state, wanted = start:clone(), start:clone()
         local graph = nn.Graph(function(y) state:copy(update(state, y)) end)
         for _ = 1, 3 do
            graph(x)
            wanted:copy(update(wanted, x))
         end
         assert.close(wanted, state)
         return graph:stats().memory.planned
      end
      assert.equal(0, run(function(state, x) return state * 0.9 + x end))
      assert.is_true(run(function(state) return state + state:t() end) > 0)
      assert.is_true(run(function(state) return state + state[{ { 1 } }]:expandAs(state) end) > 0)
      assert.is_true(run(function(state, x) return state * x end) > 0)
   end)

   it('holds no second copy of large weights', function()
      local net = nn.Sequential()
      for _, width in ipairs { 64, 2048, 2048, 2048 } do
         net:add(nn.Linear(width, 2048)):add(nn.BatchNormalization(2048)):add(nn.ReLU())
      end
      net:float():evaluate()
      local graph, x = nn.Graph(net), torch.randn(20, 64):float()
      assert.close(net:forward(x), graph(x), 1e-4)
      assert.equal(1, graph:stats().ops.packedLinear)
      assert.is_true(graph:stats().memory.hoisted < 2 ^ 20)
   end)
end)

describe('a large constant in a graph', function()
   local N = 300

   it('has values for its function to read and to change', function()
      local function f(x)
         local m = torch.ones(N, N):triu()
         local total, corner = m:sum(), m[1][N]
         local other = torch.zeros(N, N)
         for i = 1, N do
            other[i][i] = i
         end
         m:apply(function(v) return v + 1 end)
         local resized = torch.Tensor(N, N):fill(2):resize(N * N)
         return x * m + x * other + total + corner + resized:storage()[5], type(total)
      end
      local x = torch.randn(2, N)
      local result, kind = nn.Graph(f)(x)
      assert.close(f(x), result)
      assert.equal('number', kind)
   end)

   it('is made afresh in each run that stores it, as a small one is', function()
      for _, n in ipairs { 2, N } do
         local state = {}
         local reset = nn.Graph(function() state.total = torch.zeros(n, n) end)
         for _ = 1, 3 do
            reset()
            assert.equal(n * n, state.total:add(1):sum())
         end
      end
   end)

   it('is an ordinary tensor where the function has left it', function()
      local kept, later = {}, nil
      nn.Graph(function(x)
         kept.mask = kept.mask or torch.ones(N, N):tril()
         local ramp = torch.range(1, N * N) * 2
         later = function() return ramp end
         return x * kept.mask
      end)(torch.randn(2, N))
      assert.close(torch.ones(N, N):tril(), kept.mask)
      assert.equal(2 * N * N, later()[N * N])
   end)
end)
