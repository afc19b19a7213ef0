local process = require 'test.support.process'
local shell = require 'test.support.shell'

local function dataset(size, get)
   return { size = function() return size end, get = function(_, i) return get(i) end }
end

local function epochOf(loader)
   local batches = {}
   for batch in loader:iter() do
      table.insert(batches, batch:totable())
   end
   return batches
end

describe('a DataLoader with workers', function()
   local noise = dataset(11, function(i)
      sys.sleep(i % 3 * 0.002) -- so that batches are finished out of order
      return torch.Tensor { i, torch.normal(), math.random() }
   end)

   it('gives the same batches with any number of them', function()
      local function twoEpochs(options)
         options.batchSize, options.shuffle, options.seed = 2, true, 7
         local loader = torch.DataLoader(noise, options)
         finally(function() loader:close() end)
         return { epochOf(loader), epochOf(loader) }
      end
      local expected = twoEpochs {}
      assert.are.same(expected, twoEpochs { numWorkers = 1, pinMemory = true })
      assert.are.same(expected, twoEpochs { numWorkers = 3, persistentWorkers = true })
   end)

   it('resumes after the last batch that it gave, not the last that it made', function()
      local loader = torch.DataLoader(noise, { batchSize = 2, shuffle = true, numWorkers = 2 })
      local nextBatch, rest = loader:iter(), {}
      nextBatch()
      local state = loader:stateDict()
      for batch in nextBatch do
         table.insert(rest, batch:totable())
      end
      assert.are.equal(5, #rest)
      assert.are.same(rest, epochOf(loader:loadStateDict(state)))
   end)

   it('runs the ops of torch.ops that a function holds', function()
      local softsign = torch.ops.softsign
      local function collateFn() return softsign(torch.ones(1)) end
      local loader =
         torch.DataLoader(dataset(1, tonumber), { numWorkers = 1, collateFn = collateFn })
      assert.close({ 0.5 }, (loader:iter()()))
   end)

   it("shares the dataset's tensors, and hands over batches without a copy", function()
      local x = torch.ones(4)
      local function collateFn()
         local made = torch.ones(1000)
         return made, torch.pointer(made:data()), require('torch.internal.handles').addressOf(x)
      end
      local loader =
         torch.DataLoader(dataset(1, tonumber), { numWorkers = 1, collateFn = collateFn })
      local batch, there, shared = loader:iter()()
      assert.are.same({ torch.pointer(batch:data()), torch.pointer(x:data()) }, { there, shared })
   end)

   it('gives each a copy of a tensor that it writes to, in any way', function()
      local net, kept = nn.Linear(2, 2), {}
      local writes = {
         function(x) x:add(1) end,
         function(x) x[1] = 2 end,
         function(x) x:storage()[1] = 2 end,
         function(x) x:storage():fill(2) end,
         function(x) x:resize(1000):fill(2) end,
         function(x)
            x:apply(function() return 2 end)
         end,
         function(x) x:mv(torch.ones(2, 2), torch.ones(2)) end,
         function(x) x:addmv(torch.eye(2), torch.ones(2)) end,
         function(x) x:uniform(2, 2) end,
         function(x) x:indexFill(1, torch.LongTensor { 1 }, 2) end,
         function(x)
            local file = torch.MemoryFile():binary()
            file:writeDouble(torch.DoubleStorage { 2, 2 })
            file:seek(1):readDouble(x:storage())
         end,
         function(x) x[1] = net:forward(x):fill(2)[1] + net:backward(x, x):zero()[1] end,
      }
      for i = 1, #writes do
         kept[i] = torch.ones(2)
      end
      net:backward(kept[1], net:forward(kept[1]))
      local before = torch.serialize(net)
      local data = dataset(#writes, function(i)
         writes[i](kept[i])
         return kept[i][1]
      end)
      local batch = torch.DataLoader(data, { numWorkers = 1, batchSize = #writes }):iter()()
      assert.close(torch.LongTensor(#writes):fill(2), batch)
      assert.close(torch.ones(2 * #writes), torch.cat(kept))
      assert.are.equal(before, torch.serialize(net))
      kept[1]:resize(1000)
   end)

   it('keeps a write through a pointer to the worker that makes it', function()
      local buffer, storage = torch.zeros(2), torch.IntStorage(1):fill(0)
      local data = dataset(4, function(i)
         buffer:data()[0], storage:data()[0] = i, i
         return buffer[1] + storage[1]
      end)
      assert.are.same(
         { { 2 }, { 4 }, { 6 }, { 8 } },
         epochOf(torch.DataLoader(data, { numWorkers = 2 }))
      )
      assert.are.same({ 0, 0 }, { buffer[1], storage[1] })
   end)

   it("draws anew for each sample and epoch from the dataset's own generator", function()
      local generator = torch.Generator()
      torch.manualSeed(generator, 5)
      local data = dataset(6, function() return torch.random(generator) end)
      local function draws(workers)
         local loader = torch.DataLoader(data, { numWorkers = workers, seed = 1 })
         return torch.Tensor({ epochOf(loader), epochOf(loader) }):view(-1):totable()
      end
      assert.are.equal(12, require('pl.tablex').size(require('pl.tablex').makeset(draws(2))))
      assert.are.same(draws(1), draws(3))
   end)

   it('keeps the program from moving a tensor under them', function()
      local x = torch.ones(100)
      local loader = torch.DataLoader(dataset(9, function() return x end), { numWorkers = 1 })
      local nextBatch = loader:iter()
      nextBatch()
      assert.raises(function() x:resize(1e5) end, 'a worker has it')
      assert.are.equal(100, nextBatch():sum())
      loader:close()
   end)

   it('pins batches just if there is a device, which the emulation of CUDA provides', function()
      local emulation = paths.concat('build/test/cuda/libTHC-emulated.so')
      local result = shell.th {
         '-e',
         [[local data = { size = function() return 2 end }
         function data:get(i) return torch.ones(300) * i, i end
         local function pair(samples) return samples[1][1] * 3, torch.Tensor { 3 } end
         for _, options in ipairs { {}, { numWorkers = 1 }, { collateFn = pair } } do
            options.batchSize, options.pinMemory = 2, true
            for _, x in ipairs { torch.DataLoader(data, options):iter()() } do
               local storage = require('torch.internal.handles').header(x).storage
               io.write(tostring(storage.pageLocked), x:sum(), ' ')
            end
         end]],
         env = 'MOONFLOW_THC=' .. require('pl.utils').quote_arg(emulation),
      }
      local expected = ('?900 ?3 '):rep(3):gsub('?', tostring(paths.filep(emulation)))
      assert.are.same({ out = expected, err = '', status = 0 }, result)
   end)

   it('makes no more than its share of batches ahead', function()
      local read = torch.Tensor(torch.Storage(paths.tmpname(), true, 50))
      local data = dataset(50, function(i) return read:narrow(1, i, 1):fill(1) end)
      local loader = torch.DataLoader(data, { numWorkers = 2, prefetchFactor = 3 })
      local nextBatch = loader:iter()
      nextBatch()
      for _ = 1, 1000 do
         sys.sleep(0.01)
         if read:sum() >= 7 then break end
      end
      sys.sleep(0.05)
      loader:close()
      assert.are.equal(7, read:sum())
      assert.raises(nextBatch, 'has been ended')
   end)

   it('starts each with the default type, one thread, and a call of workerInitFn', function()
      torch.setdefaulttensortype('torch.FloatTensor')
      local number
      local data = dataset(1, function() return torch.Tensor { number, torch.getnumthreads() } end)
      local function workerInitFn(worker) number = worker + 10 end
      local batch = torch.DataLoader(data, { numWorkers = 1, workerInitFn = workerInitFn }):iter()()
      assert.are.same({ 'torch.FloatTensor', { { 11, 1 } } }, { batch:type(), batch:totable() })
   end)

   it('keeps them, with their state, only if they are persistent', function()
      for persists, expected in pairs { [true] = 2, [false] = 1 } do
         local calls = 0
         local data = dataset(1, function()
            calls = calls + 1
            return calls
         end)
         local loader = torch.DataLoader(data, { numWorkers = 1, persistentWorkers = persists })
         epochOf(loader)
         assert.are.same({ { expected } }, epochOf(loader))
         loader:close()
      end
   end)
end)

describe("a worker's error", function()
   local flawed = dataset(6, function(i) return i ~= 3 and i or error('no good') end)
   function flawed:nameOf(i) return i .. '.jpg' end

   it("comes at its batch, with the file's name", function()
      local nextBatch = torch.DataLoader(flawed, { numWorkers = 2 }):iter()
      assert.are.same({ 1, 2 }, { nextBatch()[1], nextBatch()[1] })
      assert.raises(nextBatch, 'sample 3 (3.jpg)', 'no good')
   end)

   it('is reported in the calling thread if it is skipped', function()
      local reported
      local function skipErrors(message) reported = message end
      local loader =
         torch.DataLoader(flawed, { batchSize = 3, numWorkers = 2, skipErrors = skipErrors })
      assert.are.same({ { 1, 2 }, { 4, 5, 6 } }, epochOf(loader))
      assert.matches('3.jpg', reported)
   end)

   it('in workerInitFn reaches the caller', function()
      local options = { numWorkers = 1, workerInitFn = function() error('no database') end }
      assert.raises(
         function() epochOf(torch.DataLoader(flawed, options)) end,
         'worker 1',
         'no database'
      )
   end)
end)

describe('the workers of a DataLoader leave nothing behind', function()
   local images = dataset(
      60,
      function(i) return i < 60 and torch.FloatTensor(2 ^ 18) or error('bad') end
   )

   local function check(use)
      collectgarbage()
      collectgarbage()
      local loader = torch.DataLoader(images, { numWorkers = 2 })
      local threads, bytes = process.threads(), process.liveBytes()
      use(loader)
      assert.is_true(process.threads(threads) <= threads)
      collectgarbage()
      assert.is_true(process.liveBytes() <= bytes)
   end

   it('after a break and a collection', function()
      check(function(loader)
         local function loop()
            for _ in loader:iter() do
               if loader.position == 58 then break end
            end
         end
         loop()
         collectgarbage()
      end)
   end)

   it('after close, or an error', function()
      check(function(loader) loader:close(loader:iter()()) end)
      check(function(loader)
         local nextBatch = loader:iter()
         for _ = 1, 59 do
            nextBatch()
         end
         assert.raises(nextBatch, 'bad')
      end)
   end)

   it('while it runs, with no call of the collector', function()
      local result = shell.th {
         '-e',
         [[package.path = ']]
            .. paths.cwd()
            .. [[/?.lua;' .. package.path
         local process, most = require 'test.support.process', 0
         local data = { size = function() return 400 end }
         function data.get() return torch.ByteTensor(2 ^ 22) end
         local function collateFn(samples) return samples[1] end
         for _ in torch.DataLoader(data, { numWorkers = 3, collateFn = collateFn }):iter() do
            most = math.max(most, process.liveBytes())
         end
         io.write(most / 2 ^ 22)]],
      }
      assert.are.equal('', result.err)
      assert.is_true(tonumber(result.out) < 400 / 5, result.out)
   end)

   it('when the program ends in the middle of an epoch', function()
      for _, ending in ipairs { 'os.exit(3)', 'error("stop")' } do
         local result = shell.th {
            '-e',
            [[local data = { size = function() return 1e4 end }
            function data.get() return torch.inverse(torch.rand(60, 60)) end
            for _ in torch.DataLoader(data, { batchSize = 20, numWorkers = 2 }):iter() do ]]
               .. ending
               .. ' end',
         }
         assert.are.equal(ending == 'os.exit(3)' and 3 or 1, result.status, result.err)
      end
   end)
end)
