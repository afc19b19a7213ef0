-- Has threads contend for everything that they share in C. A spec runs this for its results, and
-- `make test-threads` under ThreadSanitizer.
require 'nn'
local threads = require 'threads'

local THREADS = 4

threads.serialization('threads.sharedserialize')
local pool = threads.Threads(THREADS)

local function inEachThread(job)
   pool:specific(true)
   for id = 1, THREADS do
      pool:addjob(id, job, nil, id)
   end
   pool:specific(false)
end

-- A mutex makes a read and a write one step.
local count = torch.zeros(1)
local increment = threads.safe(function() count[1] = count[1] + 1 end)
inEachThread(function()
   for _ = 1, 2000 do
      increment()
   end
end)
assert(count[1] == 2000 * THREADS)

-- The threads take turns, each woken by the one before.
local mutexId, turn, conditionIds = threads.Mutex():id(), torch.zeros(1), {}
for id = 1, THREADS do
   conditionIds[id] = threads.Condition():id()
end
inEachThread(function(id)
   local mutex, own = threads.Mutex(mutexId), threads.Condition(conditionIds[id])
   local following = threads.Condition(conditionIds[id % THREADS + 1])
   for _ = 1, 100 do
      mutex:lock()
      while turn[1] % THREADS + 1 ~= id do
         own:wait(mutex)
      end
      turn:add(1)
      following:signal()
      mutex:unlock()
   end
   mutex:free()
   own:free()
   following:free()
end)
assert(turn[1] == 100 * THREADS)

-- They read the same weights and write rows of one storage, with tapes and errors of their own.
local weights, rows = torch.randn(40, 40), torch.zeros(THREADS, 40)
inEachThread(function(id)
   for _ = 1, 50 do
      local x = torch.ones(40):requireGrad()
      torch.mv(weights, x):sum():backward()
      rows[id]:add(x.grad)
      assert(select(2, pcall(torch.mv, weights, torch.ones(id))):find(tostring(id)))
   end
end)
assert((rows - weights:sum(1):expandAs(rows) * 50):abs():max() < 1e-9)

-- Storages of both kinds of block are made in one thread and freed in another.
local model, total = nn.Linear(3, 1), 0
for job = 1, 100 do
   pool:addjob(
      function(x) return torch.ByteTensor(job % 2 * 2 ^ 21 + 999):fill(1), model:forward(x) end,
      function(bytes) total = total + bytes[1] end,
      torch.ones(3)
   )
end
pool:terminate()
assert(total == 100)

-- Loaders are read to the end, closed, and left to the collector.
local data = { images = torch.randn(40, 3, 32, 32), buffer = torch.zeros(3, 32, 32) }
function data:size() return self.images:size(1) end
function data:get(i) return self.buffer:normal():add(self.images[i]), i end

local function sumOf(numWorkers, batches)
   local loader = torch.DataLoader(data, { batchSize = 4, seed = 1, numWorkers = numWorkers })
   local sum = 0
   for images in loader:iter() do
      sum = sum + images:requireGrad():sum():item()
      if loader.position == batches then break end
   end
   return sum, loader
end

assert(sumOf(THREADS) == sumOf(0))
select(2, sumOf(THREADS, 1)):close()
-- Workers outlive a `break`, and must not be reading the buffer when this thread writes to it.
local alone = sumOf(0, 2)
assert(sumOf(THREADS, 2) == alone)
collectgarbage()
sumOf(THREADS, 1)
