local ffi = require 'ffi'
local miscompiled = require 'torch.internal.miscompiled'
local shell = require 'test.support.shell'
local util = require 'jit.util'

describe('the check of machine code', function()
   local address = util.ircalladdr(0) + 5000

   -- `xor esi, esi`, a call of `target`, and then `rest`.
   local function hasFault(target, rest)
      local distance = ffi.string(ffi.new('int32_t[1]', target - (address + 7)), 4)
      return miscompiled.hasFault('\x31\xf6\xe8' .. distance .. rest, address)
   end

   it('finds a 32-bit swap of the results of a helper, also after they are spilled', function()
      local near, far = '\x48\x89\x44\x24\x10', '\x89\x94\x24\0\1\0\0'
      for _, spills in ipairs { '', near, near .. far, '\x48\x89\x04\x24' } do
         assert.is_true(hasFault(util.ircalladdr(0), spills .. '\x92'))
      end
   end)

   it('passes a 64-bit swap, and bytes that only look like a call', function()
      assert.is_false(hasFault(util.ircalladdr(0), '\x48\x92'))
      assert.is_false(hasFault(util.ircalladdr(0), ''))
      assert.is_false(hasFault(util.ircalladdr(0) + 1, '\x92'))
   end)
end)

describe('a compiled getmetatable', function()
   it('is right for files, C libraries and string buffers', function()
      local program = [[
         local source = 'local x, seen = ..., {} for i = 1, 500 do seen[i] = getmetatable(x) end '
            .. 'return seen[1] == seen[500]'
         for _, x in ipairs { io.tmpfile(), require('ffi').C, require('string.buffer').new() } do
            print(load(source)(x))
         end
      ]]
      assert.are.equal('true\ntrue\ntrue\n', shell.th({ '-e', program }).out)
   end)
end)

describe('a pairs loop that LuaJIT fails to compile', function()
   it('still visits every key', function()
      local program = [[
         local row, least = { 1, 2, 3, 4, 5 }, math.huge
         local rows = { a = row, b = row, c = row, d = row, e = row }
         local function leaveTrace(...) for _ = 1, 100 do end end
         for _ = 1, 100000 do
            leaveTrace()
            local visited = 0
            for _, each in pairs(rows) do
               for _ in pairs(each) do end
               visited = visited + 1
            end
            if visited < least then least = visited end
         end
         print(least)
      ]]
      assert.are.equal('5\n', shell.th({ '-e', program }).out)
   end)
end)

describe('a compiled loop that meets another iterator', function()
   -- Which traces are made varies by chance, so there are many loops.
   local function leastVisited(iterator, meeting)
      local program = [[
         require 'nn'
         local source = 'local n = 0 for _ in ITERATOR do n = n + 1 end return n'
         local function least(count, t)
            local fewest = math.huge
            for _ = 1, 500 do fewest = math.min(fewest, count(t)) end
            return fewest
         end
         jit.off(least)
         local fewest = math.huge
         for i = 1, 40 do
            local count = load('return function(t) ' .. source .. ' end', '=' .. i)()
            least(count, {})
            MEETING
            fewest = math.min(fewest, least(count, { [0] = 0, 1, 2, 3 }))
         end
         print(fewest)
      ]]
      program = program:gsub('%u%u+', { ITERATOR = iterator, MEETING = meeting })
      return shell.th({ '-e', program }).out
   end

   it('still visits every key after a __pairs', function()
      local meeting = 'count(setmetatable({}, { __pairs = function() return ipairs {} end }))'
      assert.are.equal('4\n', leastVisited('pairs(t)', meeting))
   end)

   it("still visits every key after a graph's capture", function()
      local meeting = 'nn.Graph(function(x) return x + count {} end)(torch.ones(1))'
      assert.are.equal('4\n', leastVisited('next, t', meeting))
   end)
end)
