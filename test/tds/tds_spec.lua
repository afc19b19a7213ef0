local draw = require 'test.support.draw'
local ffi = require 'ffi'
local tds = require 'tds'
local threads = require 'threads'

local function collect()
   collectgarbage()
   collectgarbage()
end

local function entriesOf(container)
   local entries = {}
   for key, value in pairs(container) do
      entries[key] = value
   end
   return entries
end

describe('a tds.Hash', function()
   it('agrees with a table through random changes', function()
      local hash, model = tds.Hash(), {}
      local function scalar(most)
         local n = draw.integer(0, most)
         return draw.oneOf { n, -n, n / 4, tostring(n), ('a\0'):rep(n % 5), n % 2 == 0 }
      end
      for _ = 1, 5000 do
         local key, value = scalar(150), scalar(9)
         if draw.integer(1, 3) == 1 then value = nil end
         hash[key], model[key] = value, value
         key = scalar(150)
         assert.are.equal(model[key], hash[key])
      end
      assert.are.same(model, entriesOf(hash))
      assert.are.equal(require('pl.tablex').size(model), #hash)
   end)

   it('keeps the order of its keys, and lets a loop remove them', function()
      local hash, seen = tds.Hash(), {}
      hash.c, hash[2] = 1, 1
      for i = 1, 50 do
         hash['k' .. i] = i
      end
      for key in pairs(hash) do
         seen[#seen + 1], hash[key] = key, nil
      end
      assert.are.same({ 52, 'k1', 'k50', 0 }, { #seen, seen[3], seen[52], #hash })
   end)

   it('takes tensors and containers as keys, by their identity', function()
      local x, list, hash = torch.ones(1), tds.Vec(), tds.Hash()
      hash[x], hash[list] = 1, 2
      assert.are.same({ 1, 2 }, { hash[x], hash[tds.Vec(list)[1]] })
      assert.is_nil(hash[torch.ones(1)])
   end)

   it('converts the tables in what it is made from', function()
      local hash = tds.Hash { list = { 1, { a = 2 } }, odd = { [0] = 'zero' } }
      assert.are.same({ 'tds.Vec', 'tds.Hash' }, { torch.type(hash.list), torch.type(hash.odd) })
      assert.are.same({ 2, 'zero' }, { hash.list[2].a, hash.odd[0] })
   end)

   it('refuses what it cannot hold', function()
      local hash, cycle = tds.Hash(), {}
      cycle.self = cycle
      assert.raises(function() hash.a = {} end, 'make it a tds.Hash')
      assert.raises(function() hash.a = print end, 'cannot hold')
      assert.raises(function() hash[0 / 0] = 1 end, 'key')
      assert.raises(function() hash[nil] = 1 end, 'key')
      assert.raises(function() tds.Hash(cycle) end, 'itself')
      assert.are.equal(0, #hash)
   end)
end)

describe('a tds.Vec', function()
   it('inserts, removes and resizes, and holds nil', function()
      local list = tds.Vec(1, nil, 'c')
      list:insert(false)
      list:insert(1, 'a')
      list:insert(7, 'g')
      assert.are.equal('a 1 nil c false nil g', list:concat(' '))
      list:remove(2)
      list:remove()
      list:remove(9)
      assert.are.equal('a nil c false nil', list:concat(' '))
      list:resize(1)
      list:resize(2)
      assert.are.same({ 2, 'a' }, { #list, list[1], list[2], list[3] })
      assert.raises(function() list[0] = 1 end, 'whole number')
      assert.raises(function() list.insert(tds.Hash(), 1) end, 'expected a tds.Vec')
   end)

   it('sorts stably, by < or by <=', function()
      for _, precedes in ipairs {
         function(a, b) return #a < #b end,
         function(a, b) return #a <= #b end,
      } do
         local list = tds.Vec('ccc', 'b', 'aa', 'a', 'dd', 'c')
         list:sort(precedes)
         assert.are.equal('b,a,c,aa,dd,ccc', list:concat(','))
      end
   end)

   it('prints as the original does', function()
      local expected = 'tds.Vec[2]{\n    1 : 4\n    2 : tds.Hash[1]{\n        a : b\n        }\n}'
      assert.are.equal(expected, tostring(tds.Vec(4, { a = 'b' })))
   end)

   it('is freed however deeply it is nested', function()
      local held, stats = {}, ffi.new('THMemoryStats')
      local function live()
         collect()
         require('torch.internal.TH').C.TH_memoryStats(0, stats)
         return tonumber(stats.liveBytes)
      end
      coroutine.wrap(function() -- whose stack leaves nothing behind
         held.chain = tds.Vec(torch.Tensor(1e6))
         for _ = 1, 2e5 do
            held.chain = tds.Vec(held.chain)
         end
      end)()
      local before = live()
      held.chain = nil
      assert.is_true(before - live() >= 8e6)
   end)
end)

describe('a tensor in a container', function()
   it('is the same tensor, whether or not Lua still has it', function()
      local x, list = torch.FloatTensor(), tds.Vec()
      list[1], list[2] = x, torch.IntTensor()
      x:resize(2):fill(3)
      assert.is_true(rawequal(x, list[1]))
      for size = 1, 20 do
         list[2]:resize(size):fill(size)
         if size % 3 > 0 then collectgarbage(size % 3 == 1 and 'collect' or 'step') end
         assert.are.equal(size ^ 2, list[2]:sum())
      end
      assert.are.equal('torch.IntTensor', list[2]:type())
   end)
end)

describe('containers in files', function()
   it("have the original's layout", function()
      local hash = '4\n1\n3\nV 0\n8\ntds.Hash\n1\n2\n1\nk\n'
      local list = '4\n2\n3\nV 0\n7\ntds.Vec\n2\n0\n1\n5\n'
      local value = tds.Hash { k = { nil, 5 } }
      assert.are.equal(hash .. list, torch.serialize(value, 'ascii'))
      local early = hash:gsub('tds.Hash', 'tds_hash')
      assert.are.equal(5, torch.deserialize(early .. list).k[2])
      assert.raises(function() torch.deserialize((hash:gsub('h\n1', 'h\n-1'))) end, '-1 entries')
   end)

   it('keep what they share', function()
      local x, inner, counter = torch.ones(2), tds.Vec(), tds.AtomicCounter()
      counter:set(41)
      local copy = torch.deserialize(torch.serialize(tds.Vec(x, x, inner, inner, counter)))
      copy[1]:zero()
      copy[3]:insert('new')
      assert.are.same({ 0, 'new', 41, 0 }, { copy[2]:sum(), copy[4][1], copy[5]:inc(), #inner })
   end)
end)

describe('containers among threads', function()
   after_each(function() threads.Threads.serialization('threads.serialize') end)

   it('are shared, and lose no change that several make at once', function()
      threads.Threads.serialization('threads.sharedserialize')
      local counter, hash, list = tds.AtomicCounter(), tds.Hash(), tds.Vec(torch.zeros(3))
      local pool = threads.Threads(3)
      for job = 1, 3 do
         pool:addjob(function()
            list[1][job] = job
            for _ = 1, 2000 do
               local n = counter:inc()
               hash['k' .. n] = torch.Tensor { n }
               list:insert(n)
            end
         end)
      end
      pool:terminate()
      assert.are.same({ 6000, 6000, 6001 }, { counter:get(), #hash, #list })
      assert.close({ 5999 }, hash.k5999)
      assert.close({ 1, 2, 3 }, list[1])
   end)

   it('are copied by the plain serialization', function()
      local list, pool = tds.Vec(1), threads.Threads(1, function() require 'tds' end)
      local size
      pool:addjob(function()
         list:insert(2)
         return #list
      end, function(theirs) size = theirs end)
      pool:terminate()
      assert.are.same({ 2, 1 }, { size, #list })
   end)
end)
