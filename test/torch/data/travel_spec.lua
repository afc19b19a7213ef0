-- How a dataset gets to a worker. Scripts run in a process of their own, as they make globals.
local shell = require 'test.support.shell'

-- The results of a function, called in a worker.
local function inWorker(work)
   local data = { size = function() return 1 end, get = function() return 1 end }
   return torch.DataLoader(data, { numWorkers = 1, collateFn = work }):iter()()
end

-- The one number in a script's dataset `data`, read without a worker and with one.
local function checkScript(expected, script, files)
   local result = shell.th {
      '-e',
      script .. [[
         for workers = 1, 0, -1 do
            io.write(torch.DataLoader(data, { numWorkers = workers }):iter()():sum(), ' ')
         end]],
      files = files,
   }
   assert.are.same({ out = expected .. ' ' .. expected .. ' ', err = '', status = 0 }, result)
end

describe('what travels to a worker and back', function()
   it('keeps plain values, cycles, shared tables and metatables', function()
      local shared = { 'a\0b', false, -1 / 0, 2 ^ 53, [{ 1 }] = 0.1 }
      local value = setmetatable({ a = shared, b = shared }, { __index = { c = 3 } })
      value.self = value
      local back, none, nan = inWorker(function() return value, nil, 0 / 0 end)
      assert.is_true(back ~= value and back.self == back and back.a == back.b and back.c == 3)
      assert.are.same({ 'a\0b', false, -1 / 0, 2 ^ 53 }, { unpack(back.a) })
      assert.is_true(none == nil and nan ~= nan)
   end)

   it('keeps upvalues that functions share, and recursion', function()
      local count = 0
      local function bump(times)
         count = count + 1
         if times > 1 then bump(times - 1) end
      end
      assert.are.equal(
         3,
         inWorker(function()
            bump(3)
            return count
         end)
      )
      assert.are.equal(0, count)
   end)

   it('may be nested deeply', function()
      local chain = {}
      for depth = 1, 20000 do
         chain = { chain, depth }
      end
      local back, depth = inWorker(function() return chain end), 0
      while back[1] do
         back, depth = back[1], depth + 1
      end
      assert.are.equal(20000, depth)
   end)

   it('keeps the views of tensors, and leaves the tape behind', function()
      local x = torch.range(1, 6):view(2, 3):requireGrad()
      local values = { x, x:t()[2], x:sum(), torch.IntTensor(), x:storage(), x * 2 }
      local back = inWorker(function() return values end)
      assert.is_true(require('torch.internal.handles').header(back[1]).storage.data == x:data())
      assert.is_true(back[1]:t()[2]:isSetTo(back[2]))
      assert.are.same({ 0, 21 }, { back[3]:dim(), back[3]:item() })
      assert.are.same({ 'torch.IntTensor', 0 }, { back[4]:type(), back[4]:nElement() })
      assert.is_true(torch.isequal(back[5], back[1]:storage()))
      assert.are.equal(42, back[6]:sum())
   end)

   it('finds libraries and their parts by name', function()
      local parts = { torch, nn.functional, nn.Linear, nn.Module.forward, image.scale, io.stdout }
      parts[7], parts[8], parts[9] = string.format, require('pl.List'), torch.FloatTensor().add
      local back = inWorker(function() return parts end)
      for i, part in ipairs(parts) do
         assert.is_true(rawequal(part, back[i]), i)
      end
   end)

   it('is not upset by common words in its code', function()
      assert.are.equal('read new', inWorker(function() return ('%s %s'):format('read', 'new') end))
   end)

   it('takes networks, graphs, and objects that write themselves', function()
      local input = nn.Identity()()
      local graph = nn.gModule(
         { input },
         { nn.Sequential():add(nn.Linear(2, 2)):add(nn.GELU())(input) }
      )
      local generator, x = torch.Generator(), torch.randn(2)
      local y, back = inWorker(function()
         torch.manualSeed(generator, 3)
         return graph:forward(x), generator
      end)
      assert.close(graph:forward(x), y)
      torch.manualSeed(generator, 3)
      assert.are.equal(torch.random(generator), torch.random(back))
   end)

   it('says what cannot, and where it is', function()
      for words, value in pairs {
         ['the file at collateFn.holder.part'] = io.tmpfile(),
         ['the coroutine at'] = coroutine.create(type),
         ['the cdata at'] = require('ffi').new('int[1]'),
         ['the C function at'] = ('a'):gmatch('.'),
      } do
         local holder = { part = value }
         assert.raises(function()
            inWorker(function() return holder end)
         end, words)
      end
      assert.raises(function() inWorker(io.tmpfile) end, 'the file at 1 cannot go')
   end)
end)

describe('a worker gets', function()
   it(
      "the program's classes, with their parents, hooks and fields",
      function()
         checkScript(
            142,
            [[
         require 'nn'
         local Shift = torch.class('nn.Shift', 'nn.Module')
         Shift.amount = 100
         function Shift:updateOutput(x) return x + self.amount end
         local Base = torch.class('Base')
         function Base:size() return 1 end
         function Base:__index__(key) if key == 'answer' then return 42, true end end
         local Data = torch.class('Data', 'Base')
         function Data:get()
            assert(torch.type(self) == 'Data' and torch.isTypeOf(self, 'Base'))
            return nn.Shift():forward(torch.Tensor { self.answer })
         end
         data = _G.Data()]]
         )
      end
   )

   it(
      'the globals that its code reads, and what the program added to libraries',
      function()
         checkScript(
            25,
            [[
         require 'image'
         opt, unused = { scale = 2 }, io.tmpfile()
         function helper(x) return (function() return x * opt.scale end)() end
         function image.triple(x) return x * 3 end
         function torch.DoubleTensor:first() return self[1] end
         data = { size = function() return 1 end }
         function data.get()
            return helper(image.triple(torch.Tensor { 4 }):first()) + #('a'):split(',')
         end]]
         )
      end
   )

   it("the program's modules as they are now, and can require others", function()
      local files = { ['config.lua'] = 'return { size = 1 }', ['other.lua'] = 'return 10' }
      checkScript(
         15,
         [[
         local config = require 'config'
         config.size = 5
         data = { size = function() return 1 end }
         function data.get() return config.size + require 'other' end]],
         files
      )
   end)
end)
