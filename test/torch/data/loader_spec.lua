local function dataset(size, get)
   return { size = function() return size end, get = function(_, i) return get(i) end }
end

local function numbers(size)
   return dataset(size, function(i) return i end)
end

-- The first value of each batch of an epoch, as lists.
local function epochOf(loader)
   local batches = {}
   for batch in loader:iter() do
      table.insert(batches, batch:totable())
   end
   return batches
end

local function firstBatch(size, get, options)
   options = options or {}
   options.batchSize = size
   return torch.DataLoader(dataset(size, get), options):iter()()
end

describe('the batches of a DataLoader', function()
   it('end with a short one, unless that is dropped', function()
      local loader = torch.DataLoader(numbers(5), { batchSize = 2 })
      assert.are.same({ { 1, 2 }, { 3, 4 }, { 5 } }, epochOf(loader))
      assert.are.equal(3, loader:size())
      loader = torch.DataLoader(numbers(5), { batchSize = 2, dropLast = true })
      assert.are.same({ { 1, 2 }, { 3, 4 } }, epochOf(loader))
      assert.are.equal(2, loader:size())
      assert.are.same({}, epochOf(torch.DataLoader(numbers(0), { shuffle = true })))
   end)

   it('join tensors, numbers, booleans, strings and tables', function()
      local x, label, rest = firstBatch(
         2,
         function(i)
            return torch.FloatTensor { i, -i }, i, { w = i / 2, odd = i == 1, { 'n' .. i } }
         end
      )
      assert.are.same({ 'torch.FloatTensor', { { 1, -1 }, { 2, -2 } } }, { x:type(), x:totable() })
      assert.are.same({ 'torch.LongTensor', { 1, 2 } }, { label:type(), label:totable() })
      assert.are.same({ 'torch.DoubleTensor', { 0.5, 1 } }, { rest.w:type(), rest.w:totable() })
      assert.are.same({ 'torch.ByteTensor', { 1, 0 } }, { rest.odd:type(), rest.odd:totable() })
      assert.are.same({ { 'n1', 'n2' } }, rest[1])
      local fixed = firstBatch(2, tonumber, { numberType = 'torch.FloatTensor' })
      assert.are.equal('torch.FloatTensor', fixed:type())
   end)

   it('take scalars, tracked tensors and a tensor that is filled again', function()
      local buffer, tracked = torch.Tensor(1), torch.ones(2):requireGrad()
      local sums, filled = firstBatch(2, function(i) return (tracked * i):sum(), buffer:fill(i) end)
      assert.are.same({ { 2, 4 }, { { 1 }, { 2 } } }, { sums:totable(), filled:totable() })
      assert.is_false(sums:requiresGrad())
   end)

   it('say how a sample differs from the first', function()
      for words, get in pairs {
         ['value 1 is a torch.DoubleTensor of size {2}'] = torch.ones,
         ['value 1["b"] is a number'] = function(i) return { a = 1, b = i == 2 and 1 or nil } end,
         ['value 2 is missing'] = function(i) return 1, i == 1 and 1 or nil end,
         ['value 1 is a string'] = function(i) return i == 1 and 1 or 'two' end,
      } do
         assert.raises(function() firstBatch(2, get, { skipErrors = true }) end, 'sample 2', words)
      end
   end)

   it('are what a collateFn makes', function()
      local function collateFn(samples) return samples, #samples end
      local function pair(i) return i, -i end
      assert.are.same({ { 1, 2 }, 2 }, { firstBatch(2, tonumber, { collateFn = collateFn }) })
      assert.are.same({ { 1, -1 }, { 2, -2 } }, (firstBatch(2, pair, { collateFn = collateFn })))
   end)

   it('offer their rows to getInto', function()
      local rows = {}
      local data = dataset(3, function(i) return i, torch.Tensor(2):fill(i) end)
      function data:getInto(i, none, row)
         rows[i] = none == nil and row
         return i, i == 2 and row:fill(i) or torch.Tensor(2):fill(i)
      end
      local _, x = torch.DataLoader(data, { batchSize = 3 }):iter()()
      assert.are.same({ { 1, 1 }, { 2, 2 }, { 3, 3 } }, x:totable())
      assert.is_true(rows[2]:isSetTo(x[2]))
   end)
end)

describe('the order of a DataLoader', function()
   local function indicesOf(size, options)
      options.batchSize = 1000
      return epochOf(torch.DataLoader(numbers(size), options))[1]
   end

   local function sorted(list) return torch.Tensor(list):sort():totable() end

   it('is a new permutation each epoch, set by the seed', function()
      local loader = torch.DataLoader(numbers(20), { batchSize = 20, shuffle = true, seed = 3 })
      local first, second = epochOf(loader)[1], epochOf(loader)[1]
      assert.are.same(torch.range(1, 20):totable(), sorted(first))
      assert.are_not.same(first, second)
      assert.are.same(first, indicesOf(20, { shuffle = true, seed = 3 }))
      assert.are_not.same(first, indicesOf(20, { shuffle = true, seed = 4 }))
      assert.are.same(first, epochOf(loader:setEpoch(1))[1])
   end)

   it('follows a sampler', function()
      assert.are.same({ 3, 1, 3 }, indicesOf(3, { sampler = { 3, 1, 3 } }))
      assert.are.same({ 2, 1 }, indicesOf(3, { sampler = torch.IntTensor { 2, 1 } }))
      local subset = torch.SubsetRandomSampler { 2, 5, 7 }
      assert.are.same({ 2, 5, 7 }, sorted(indicesOf(9, { sampler = subset })))
      local twice = torch.RandomSampler(numbers(3), { numSamples = 6 })
      assert.are.same({ 1, 1, 2, 2, 3, 3 }, sorted(indicesOf(3, { sampler = twice })))
      local drawn = torch.RandomSampler(numbers(3), { numSamples = 900, replacement = true })
      assert.is_near(2, torch.Tensor(indicesOf(3, { sampler = drawn })):mean(), 0.1)
      local weighted = torch.WeightedRandomSampler({ 1, 0, 3 }, 900)
      assert.is_near(2.5, torch.Tensor(indicesOf(3, { sampler = weighted })):mean(), 0.1)
   end)

   it('tells a sampler the epoch', function()
      local sampler = { size = function() return 1 end }
      function sampler:indices(epoch) return { epoch } end
      local loader = torch.DataLoader(numbers(3), { sampler = sampler })
      assert.are.same({ { { 1 } }, { { 2 } } }, { epochOf(loader), epochOf(loader) })
   end)

   it('follows a batchSampler', function()
      local loader = torch.DataLoader(numbers(4), { batchSampler = { { 4 }, { 1, 2, 3 } } })
      assert.are.same({ 2, { { 4 }, { 1, 2, 3 } } }, { loader:size(), epochOf(loader) })
   end)
end)

describe('the randomness of a DataLoader', function()
   local noise = dataset(6, function() return torch.Tensor { torch.normal(), math.random() } end)

   it('differs between samples, visits and epochs', function()
      local loader = torch.DataLoader(noise, { batchSize = 3, sampler = { 1, 1, 2 } })
      local drawn = torch.cat(loader:iter()(), loader:iter()(), 1):view(-1):sort()
      assert.is_true(drawn[{ { 2, -1 } }]:gt(drawn[{ { 1, -2 } }]):all())
   end)

   it("leaves the program's streams alone", function()
      local function drawAfter(work)
         torch.manualSeed(5)
         math.randomseed(5)
         work(torch.DataLoader(noise, { shuffle = true, seed = 1 }))
         return { torch.uniform(), math.random() }
      end
      assert.are.same(drawAfter(type), drawAfter(epochOf))
   end)

   it('resumes from a state within an epoch, at its end and after it', function()
      local function new() return torch.DataLoader(noise, { batchSize = 2, shuffle = true }) end
      local loader, batches, states = new(), {}, {}
      for batch in loader:iter() do
         table.insert(batches, batch:totable())
         table.insert(states, loader:stateDict())
      end
      assert.are.same(
         { batches[2], batches[3] },
         epochOf(new():loadStateDict(states[1]):setEpoch(1))
      )
      assert.are.same({}, epochOf(new():loadStateDict(states[3])))
      local resumed = new():loadStateDict(loader:stateDict())
      assert.are.same(epochOf(loader), epochOf(resumed))
      local other = torch.DataLoader(noise)
      assert.raises(function() other:loadStateDict(states[1]) end, 'epoch of 3 batches, not of 6')
   end)
end)

describe("a DataLoader's column of numbers", function()
   local LONG, FLOAT, DOUBLE = 'torch.LongTensor', 'torch.FloatTensor', 'torch.DoubleTensor'

   local function loaderOf(list, options)
      return torch.DataLoader(dataset(#list, function(i) return list[i] end), options)
   end

   local function typesOf(loader)
      local types = {}
      for batch in loader:iter() do
         table.insert(types, batch:type())
      end
      return types
   end

   after_each(function() torch.setdefaulttensortype(DOUBLE) end)

   it('stays floating through whole numbers, for any workers and in later epochs', function()
      for workers = 0, 2 do
         local list = { 0.5, 2, 3 }
         local loader = loaderOf(list, { numWorkers = workers })
         assert.are.same({ DOUBLE, DOUBLE, DOUBLE }, typesOf(loader))
         list[1] = 1
         assert.are.same({ DOUBLE, DOUBLE, DOUBLE }, typesOf(loader))
      end
   end)

   it('keeps its type in a resumed run, and takes a state that has none', function()
      local loader = loaderOf { 0.5, 2, 3 }
      loader:iter()()
      local state = torch.deserialize(torch.serialize(loader:stateDict()))
      assert.are.same({ DOUBLE, DOUBLE }, typesOf(loaderOf({ 0.5, 2, 3 }):loadStateDict(state)))
      local bare = { seed = 1, epoch = 1, position = 1, size = 3 }
      assert.are.same({ { 2 }, { 3 } }, epochOf(loaderOf({ 0.5, 2, 3 }):loadStateDict(bare)))
   end)

   it('has a type of its own at each place in nested tables and lists', function()
      local long = ('x'):rep(200)
      local function sample(i)
         return { box = { i, (i + 2) / 2 }, [long .. 1] = i, [long .. 2] = (i + 2) / 2 }
      end
      for workers = 0, 1 do
         for batch in torch.DataLoader(dataset(2, sample), { numWorkers = workers }):iter() do
            assert.are.same({ LONG, DOUBLE }, { batch.box[1]:type(), batch.box[2]:type() })
            assert.are.same({ LONG, DOUBLE }, { batch[long .. 1]:type(), batch[long .. 2]:type() })
         end
      end
   end)

   it('refuses what its whole type cannot hold, and goes on with the fix that it names', function()
      for i, late in ipairs { 2.5, math.huge, 2 ^ 63, 0 / 0 } do
         local list = { { y = 1 }, { y = 2 }, { y = 3 }, { y = late } }
         local loader = loaderOf(list, { batchSize = 2, numWorkers = i % 2 })
         local nextBatch = loader:iter()
         assert.are.equal(LONG, nextBatch().y:type())
         assert.raises(nextBatch, 'sample 4: value 1["y"] is ')
         assert.raises(nextBatch, "numberType = 'torch.DoubleTensor'")
         loader.numberType = DOUBLE
         assert.are.equal(tostring(late), tostring(nextBatch().y[2]))
      end
   end)

   it('is never cut or wrapped to fit numberType', function()
      local cases = { Long = 0.5, Byte = 256, Char = -129, Int = 2 ^ 31, Half = 7e4, Float = 1e39 }
      cases.BFloat16 = 3.4e38
      for name, number in pairs(cases) do
         local loader = loaderOf({ 127, number }, { numberType = 'torch.' .. name .. 'Tensor' })
         assert.raises(function() epochOf(loader) end, 'sample 2')
      end
   end)

   it('takes a type that holds huge and infinite numbers', function()
      torch.setdefaulttensortype(FLOAT)
      local cases =
         { [2 ^ 53 + 2] = LONG, [2 ^ 63] = FLOAT, [-math.huge] = FLOAT, [1e300] = DOUBLE }
      for number, typeName in pairs(cases) do
         local batch = loaderOf({ number }):iter()()
         assert.are.same({ typeName, number }, { batch:type(), batch[1] })
      end
   end)
end)

describe('a DataLoader given bad input', function()
   local flawed = dataset(5, function(i) return (i < 2 or i > 4) and i or error('no good') end)
   function flawed:nameOf(i) return i .. '.jpg' end

   it('names the sample and its file', function()
      assert.raises(function() epochOf(torch.DataLoader(flawed)) end, 'sample 2 (2.jpg)', 'no good')
   end)

   it('skips and reports bad samples, if asked to', function()
      local reported = {}
      local function skipErrors(message, index) reported[index] = message:match('%d%.jpg') end
      local loader = torch.DataLoader(flawed, { batchSize = 2, skipErrors = skipErrors })
      assert.are.same({ { 1 }, { 5 } }, epochOf(loader))
      assert.are.same({ nil, '2.jpg', '3.jpg', '4.jpg' }, reported)
      assert.are.equal(3, #loader.skipped)
      loader = torch.DataLoader(flawed, { sampler = { 2, 3 }, skipErrors = skipErrors })
      assert.raises(function() epochOf(loader) end, '2.jpg', 'every other sample')
   end)

   it('does not skip a sample at Ctrl-C, even if a reader has named its file', function()
      local function skips(problem)
         local data = dataset(2, function(i) return i == 1 and error(problem, 0) or i end)
         return (pcall(epochOf, torch.DataLoader(data, { skipErrors = function() end })))
      end
      assert.is_false(skips 'interrupted')
      assert.is_false(skips 'train.lua:3: interrupted!')
      assert.is_false(skips '1.t7: interrupted')
      assert.is_true(skips '1.t7: the transfer was interrupted')
   end)

   it('refuses senseless options', function()
      for words, options in pairs {
         ['unknown option "batch_size"; write batchSize'] = { batch_size = 2 },
         ['batchSize must be'] = { batchSize = 0 },
         ['numWorkers must be'] = { numWorkers = 1e9 },
         ['not both'] = { shuffle = true, sampler = { 1 } },
         ['takes the place'] = { batchSize = 2, batchSampler = { { 1 } } },
         ['the index 0'] = { sampler = { 0 } },
         ['the index 1.5'] = { sampler = { 1.5 } },
         ['the index 4'] = { batchSampler = { { 4 } } },
      } do
         assert.raises(function() torch.DataLoader(numbers(3), options):iter() end, words)
      end
      assert.raises(function() torch.DataLoader(torch.ones(3)) end, 'size and get')
   end)

   it('refuses an iterator that a later one has replaced', function()
      local loader = torch.DataLoader(numbers(3))
      local earlier = loader:iter()
      loader:iter()
      assert.raises(earlier, 'has been ended')
   end)
end)
