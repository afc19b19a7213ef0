-- th's LuaJIT frees a temporary soon after its last use, but never one that can be reached.
local process = require 'test.support.process'

local SIZE = 2 ^ 15

local function filled(value) return torch.Tensor(SIZE):fill(value) end

-- Makes enough garbage for several searches, in memory that a wrongly freed tensor would have had.
local function churn()
   local x = filled(-1)
   for _ = 1, 12 do
      x = x * 1
   end
end

describe('reclaiming', function()
   it('keeps the temporaries of a loop in the same few blocks', function()
      if not require('torch.native').reclaim then return pending('this LuaJIT only collects') end
      local ballast = {}
      for i = 1, 1e5 do
         ballast[i] = {}
      end
      local x = filled(0)
      local start, most = process.heldBytes(), 0
      for turn = 1, 600 do
         x = (x + 2) * 0.5
         if turn > 300 then most = math.max(most, process.liveBytes() - start) end
      end
      assert.are.same({ 2, 1e5 }, { x[1], #ballast })
      assert.is_true(most <= 16 * 8 * SIZE)
   end)

   local function closure()
      local kept
      return function(x) kept = x end, function() return kept end
   end

   -- Each makes a place, and returns functions that put a tensor there and get it back.
   local PLACES = {
      ['a closed upvalue'] = closure,
      ['a field'] = function()
         local t = {}
         return function(x) t.x = x end, function() return t.x end
      end,
      ['a key'] = function()
         local t = {}
         return function(x) t[x] = true end, function() return (next(t)) end
      end,
      ['a new table in an old one'] = function()
         local t = {}
         return function(x) t[1] = { { x } } end, function() return t[1][1][1] end
      end,
      ['a metatable'] = function()
         local t = {}
         return function(x) setmetatable(t, { x }) end, function() return getmetatable(t)[1] end
      end,
      ['the environment of a userdata'] = function()
         local u = newproxy()
         return function(x) debug.setfenv(u, { x }) end, function() return debug.getfenv(u)[1] end
      end,
      ['a suspended coroutine'] = function()
         local resume = coroutine.wrap(function(x)
            coroutine.yield()
            return x
         end)
         return resume, resume
      end,
      ['a weak table whose key lives'] = function()
         local weak, key = setmetatable({}, { __mode = 'k' }), {}
         return function(x) weak[key] = x end, function() return weak[key] end
      end,
      ['a view'] = function()
         local put, get = closure()
         return function(x) put(x:view(1, -1)) end, get
      end,
      ['an object that is yet to be finalised'] = function()
         local put, get = closure()
         local function abandon(x)
            getmetatable(newproxy(true)).__gc = function() put(x:clone()) end
         end
         return abandon,
            function()
               collectgarbage()
               return get()
            end
      end,
   }

   for name, make in pairs(PLACES) do
      it('spares a tensor in ' .. name, function()
         local puts, gets = {}, {}
         for i = 1, 80 do
            puts[i], gets[i] = make()
         end
         collectgarbage()
         churn()
         for i, put in ipairs(puts) do
            put(filled(i))
            if i % 16 == 0 then collectgarbage('step') end
         end
         churn()
         for i, get in ipairs(gets) do
            assert.are.equal(i * SIZE, get():sum())
         end
      end)
   end

   it('spares the tensors of a list that only a call has', function()
      local F, x = require('nn').functional, filled(1)
      for _, join in ipairs {
         function() return torch.ops.cat({ x * 2, x * 3 }, 1) end,
         function() return F.stack { x * 2, x * 3 } end,
         function() return F.einsum('i,i->i', x * 2, x * 2.5) end,
      } do
         for _ = 1, 200 do
            assert.are.equal(5 * SIZE, join():sum())
         end
      end
   end)

   it('leaves the shape that a call has taken from a temporary', function()
      local shape = require('torch.internal.arguments').shapeOf(filled(1))
      collectgarbage()
      assert.are.same({ 1, SIZE }, { shape.dim, tonumber(shape.size[0]) })
   end)

   it('spares what a compiled loop holds', function()
      local ring = { filled(0), filled(0), filled(0) }
      for i = 1, 600 do
         local older = ring[i % 3 + 1]
         ring[i % 3 + 1] = (older + 1) * 2 - older - 1
      end
      assert.are.equal(200 * SIZE, ring[1]:sum())
   end)

   it('leaves a collector that has been stopped so', function()
      local finalised = false
      collectgarbage()
      collectgarbage('stop')
      getmetatable(newproxy(true)).__gc = function() finalised = true end
      churn()
      local wasEarly = finalised
      collectgarbage('restart')
      collectgarbage()
      assert.are.same({ false, true }, { wasEarly, finalised })
   end)
end)
