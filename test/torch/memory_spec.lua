local TH = require 'torch.internal.TH'
local ffi = require 'ffi'

local C = TH.C

local MB = 2 ^ 20

local stats = ffi.new('THMemoryStats')

local function stat(name)
   C.TH_memoryStats(C.TH_CPU, stats)
   return tonumber(stats[name])
end

-- Twice, since a finaliser may let go of further objects. The second starts the allocator's count.
local function collect()
   collectgarbage()
   TH.collect()
end

describe('the allocator', function()
   before_each(collect)

   it('asks the system for nothing in a steady training loop #unsanitized', function()
      local x, weight = torch.ones(256, 512), torch.ones(512):requireGrad()
      local function train(steps)
         for _ = 1, steps do
            torch.cmul(x, weight):tanh():sum():backward()
            torch.noGrad(weight.add, weight, -1e-4, weight.grad)
            weight.grad:zero()
            collectgarbage()
         end
      end
      train(3)
      local requests = stat('systemRequests')
      train(10)
      assert.are.equal(requests, stat('systemRequests'))
   end)

   it('bounds and reuses temporaries with no call of collectgarbage #unsanitized', function()
      local x, start, most = torch.zeros(MB / 8), stat('liveBytes'), 0
      local requests = stat('systemRequests')
      for _ = 1, 1500 do
         x = x + 1
         most = math.max(most, stat('liveBytes'))
      end
      assert.are.equal(1500, x[1])
      assert.is_true(most - start <= math.max(256 * MB, start / 2) + 2 * MB)
      assert.is_true(stat('systemRequests') - requests < 300)
   end)

   it('serves one large block from many smaller ones that were freed #unsanitized', function()
      C.TH_emptyCache()
      local pieces = {}
      for i = 1, 100 do
         pieces[i] = torch.ByteTensor(2 * MB + 1000 * i)
      end
      for i = 1, 100 do
         pieces[i * 37 % 100 + 1]:set()
      end
      local requests = stat('systemRequests')
      assert.equal(100 * MB, torch.ByteTensor(100 * MB):nElement())
      assert.equal(requests, stat('systemRequests'))
   end)

   it('never hands out the same memory twice, in whatever order it comes back', function()
      local held = {}
      for step = 1, 400 do
         local slot, mark = torch.random(24), step % 251
         if held[slot] then
            local x, own = unpack(held[slot])
            assert.are.same({ own, own }, { x:min(), x:max() })
            x:set()
         end
         held[slot] = { torch.ByteTensor(torch.random(MB / 2, 3 * MB)):fill(mark), mark }
         if step % 100 == 0 then C.TH_emptyCache() end
      end
   end)

   it('takes back all that tensors, views and the tape held', function()
      local start = stat('liveBytes')
      local function work()
         local x = torch.ones(300, 300):requireGrad()
         local y = torch.exp(x * 2):t() + 1
         y[1]:cmul(y[2])
         y:sum():backward { retainGraph = true }
         assert.is_false(pcall(torch.add, y, torch.ones(7)))
         assert.is_true(stat('liveBytes') > start + MB)
      end
      work()
      collect()
      assert.is_true(stat('liveBytes') <= start)
   end)

   it('gets saved values back during backward, while the result is still held', function()
      local x = torch.zeros(MB / 8):requireGrad()
      local function loss() return torch.tanh(torch.tanh(torch.tanh(x))):sum() end
      local result = loss()
      collect()
      local before = stat('liveBytes')
      result:backward()
      -- Three saved results go, and one gradient comes.
      assert.is_true(stat('liveBytes') <= before - 2 * MB)
      assert.are.equal(0, result:item())
   end)

   it('fails with an error that leaves the program usable', function()
      local x, vast = torch.ones(3), torch.ones(1):expand(2 ^ 50)
      assert.raises(function() torch.Tensor(2 ^ 50) end, 'not enough memory')
      assert.raises(function() x:resize(2 ^ 50) end, 'not enough memory')
      assert.raises(function() x:storage():resize(2 ^ 50) end, 'not enough memory')
      assert.raises(function() torch.exp(x, vast) end, 'not enough memory')
      assert.close({ 2, 2, 2 }, x + 1)
   end)

   it('refuses sizes whose product does not fit 64 bits', function()
      assert.raises(function() torch.Tensor(2 ^ 40, 2 ^ 40) end, '1099511627776')
   end)
end)
