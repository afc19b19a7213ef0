local process = require 'test.support.process'
local shell = require 'test.support.shell'
local threads = require 'threads'

local pools = {}

local function newPool(...)
   local pool, results = threads.Threads(...)
   table.insert(pools, pool)
   return pool, results
end

local function resultOf(pool, job, ...)
   local results
   pool:addjob(job, function(...) results = table.pack(...) end, ...)
   pool:synchronize()
   return unpack(results, 1, results.n)
end

after_each(function()
   threads.Threads.serialization('threads.serialize')
   while pools[1] do
      table.remove(pools):terminate()
   end
end)

describe('a pool of threads', function()
   it('runs its first functions in each thread, and returns the results of the last', function()
      local _, results = newPool(
         2,
         function(id) rawset(_G, 'tenfold', id * 10) end,
         function() return _G.tenfold, _G.__threadid end
      )
      assert.are.same({ { 10, 1 }, { 20, 2 } }, results)
   end)

   it('passes upvalues, arguments and results, with their nils', function()
      local pool, upvalue = threads(1), 5
      table.insert(pools, pool)
      local function job(...) return upvalue, select('#', ...), ... end
      assert.are.same(
         { 5, 3, nil, 'b', nil, n = 5 },
         table.pack(resultOf(pool, job, nil, 'b', nil))
      )
   end)

   it('copies tensors, unless the serialization shares them', function()
      local x = torch.zeros(2)
      local view = x:narrow(1, 2, 1)
      local function job()
         view:add(1)
         return x[2]
      end
      assert.are.same({ 1, 0 }, { resultOf(newPool(1), job), x[2] })
      threads.serialization('threads.sharedserialize')
      assert.are.same({ 1, 1 }, { resultOf(newPool(1), job), x[2] })
   end)

   it('sends each job to its thread in specific mode', function()
      local pool, ran = newPool(3), {}
      pool:specific(true)
      for job = 1, 30 do
         pool:addjob(
            job % 3 + 1,
            function() return _G.__threadid end,
            function(id) ran[job] = id end
         )
      end
      assert.raises(function() pool:addjob(4, print) end, 'thread from 1 to 3')
      assert.is_false(pool:specific(false))
      for job = 1, 30 do
         assert.are.equal(job % 3 + 1, ran[job])
      end
   end)

   it('holds only so many jobs and results', function()
      local pool, added, ended = newPool(2), 0, 0
      local function ending() ended = ended + 1 end
      for _ = 1, 100 do
         pool:addjob(os.time, ending)
         added = added + 1
         assert.is_true(added - ended <= 6)
      end
      pool:synchronize()
      assert.are.same({ 100, false, true }, { ended, pool:hasjob(), pool:acceptsjob() })
      assert.raises(function() pool:dojob() end, 'no job')
   end)

   it("raises a job's error with its traceback, and goes on working", function()
      local pool = newPool(1)
      pool:addjob(function() error('no good') end)
      assert.raises(function() pool:dojob() end, '[thread 1 callback]', 'no good', 'traceback')
      assert.is_true(pool:haserror())
      pool:addjob(os.time, function() error('no better') end)
      assert.raises(function() pool:synchronize() end, '[thread 1 endcallback]', 'no better')
      assert.are.equal(2, resultOf(pool, math.sqrt, 4))
      assert.raises(function() threads.Threads(1, error) end, '[thread 1 callback]')
      assert.raises(function() threads.Threads(0) end, 'number of threads')
   end)

   it('finishes its jobs and ends its threads when terminated', function()
      local before, done = process.threads(), false
      local pool = newPool(2)
      pool:addjob(os.time, function() done = true end)
      pool:terminate()
      assert.is_true(done and not pool:isrunning() and process.threads(before) <= before)
      assert.raises(function() pool:addjob(os.time) end, 'terminated')
   end)

   it("serves Torch7's way of loading data, with classes that each thread defines", function()
      local result = shell.th {
         '-e',
         [[local Threads = require 'threads'
         Threads.serialization('threads.sharedserialize')
         local data = require('dataset').Data()
         data.cache = require('ffi').new('int[1]')
         print(select(2, pcall(Threads, 1, function() return data end)):match('class.-thread'))
         data.cache = nil
         local pool, sizes = Threads(2, function() require 'dataset' end, function()
            _G.dataset = data
            return data:size()
         end)
         local sent, total = 0, 0
         repeat
            while sent < sizes[1][1] and pool:acceptsjob() do
               sent = sent + 1
               pool:addjob(function(i) return dataset:get(i) end, function(x)
                  total = total + x:sum()
               end, sent)
            end
            pool:dojob()
         until sent == 10 and not pool:hasjob()
         print(total)]],
         files = {
            ['dataset.lua'] = [[local M = {}
               local Data = torch.class('my.Data', M)
               function Data:size() return 10 end
               function Data:get(i) return torch.Tensor { i } end
               return M]],
         },
      }
      assert.are.same({ '', 0 }, { result.err, result.status })
      assert.matches(
         '<cache> of <my.Data>.*class my.Data is unknown in this thread.*55',
         result.out
      )
   end)

   it("takes a program's own serialization", function()
      local result = shell.th {
         '-e',
         [[local threads = require 'threads'
         threads.serialization('counting')
         local pool = threads.Threads(1)
         pool:addjob(function(x) return x + 1, saves end, print, 1)
         pool:terminate()]],
         files = {
            ['counting.lua'] = [[local plain = require 'threads.serialize'
               return { load = plain.load, save = function(value)
                  saves = (saves or 0) + 1
                  return plain.save(value)
               end }]],
         },
      }
      assert.are.same({ '2 1', '' }, { result.out:gsub('%s+', ' '):sub(1, 3), result.err })
   end)

   it('does its jobs before it goes, at the end of the program or in a collection', function()
      local start = [[
         local function start()
            local pool = require('threads').Threads(1)
            for i = 1, 2 do
               pool:addjob(function() require('sys').sleep(0.1) io.write(i) end)
            end
         end
         start()
      ]]
      assert.are.same({ out = '12', err = '', status = 0 }, shell.th { '-e', start })
      assert.are.equal('123', shell.th({ '-e', start .. 'collectgarbage() io.write(3)' }).out)
   end)

   it('lets the program end while a job waits for ever', function()
      local result = shell.th {
         '-e',
         [[local threads = require 'threads'
         local mutex, pool = threads.Mutex(), threads.Threads(1)
         mutex:lock()
         pool:addjob(function() mutex:lock() end)
         sys.sleep(0.1)]],
      }
      assert.are.same({ out = '', err = '', status = 0 }, result)
   end)
end)

describe('threads.sharedserialize', function()
   it('loads what it saved, once', function()
      local shared, x = require 'threads.sharedserialize', torch.ones(2)
      local saved = shared.save { x }
      assert.is_true(shared.load(saved)[1]:isSetTo(x))
      assert.raises(function() shared.load(saved) end, 'loaded already')
   end)
end)

describe('a Thread', function()
   it('runs code, and passes on its error', function()
      local thread = threads.Thread('\nerror("no good")')
      assert.raises(function() thread:free() end, '[thread]:2: no good')
   end)
end)

describe('locks', function()
   it('report misuse', function()
      local mutex, condition = threads.Mutex(), threads.Condition()
      assert.raises(function() mutex:unlock() end, 'has not locked')
      assert.raises(function() condition:wait(mutex) end, 'has not locked')
      assert.raises(function() condition:wait(mutex:id()) end, 'expected a Mutex')
      assert.raises(function() threads.Mutex(condition:id()) end, 'no mutex')
      assert.raises(threads.safe(function() error('no good') end, mutex), 'no good')
      mutex:lock()
      assert.raises(function() mutex:lock() end, 'already')
      local twin = threads.Mutex(mutex:id())
      mutex:free()
      mutex:free()
      twin:unlock()
      twin:free()
      assert.raises(function() mutex:lock() end, 'freed')
      condition:free()
   end)
end)

describe('many threads at once', function()
   it('get right results from locks, shared tensors and loaders', function()
      local result = shell.th { paths.concat('test/threads/contention.lua') }
      assert.are.same({ out = '', err = '', status = 0 }, result)
   end)
end)
