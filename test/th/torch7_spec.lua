-- What programs count on from Torch7's th and its LuaJIT.
local th = require('test.support.shell').th

local function output(run)
   local result = th(run)
   assert.are.equal('', result.err)
   return result.out
end

describe("th's Lua", function()
   it('heeds __len, __pairs and __ipairs, in threads too', function()
      local code = [[
         local function probe()
            local function one() return next, { 'a' } end
            local function seven() return 7 end
            local t = setmetatable({}, { __len = seven, __pairs = one, __ipairs = one })
            local text = #t
            for _, v in pairs(t) do text = text .. v end
            for _, v in ipairs(t) do text = text .. v end
            return text
         end
         local pool = require('threads').Threads(1)
         pool:addjob(probe, print)
         pool:terminate()
         print(probe())]]
      assert.are.equal('7aa\n7aa\n', output { '-e', code })
   end)

   it('takes string keys in one order in every process', function()
      local code = [[
         local t = {}
         for i = 1, 40 do t[('k'):rep(i % 20) .. i] = true end
         for key in pairs(t) do io.write(key, ' ') end]]
      assert.are.equal(output { '-e', code }, output { '-lnn', '-e', code })
   end)

   it(
      "has Penlight's % on strings",
      function()
         assert.are.equal('1 of 2\t1\n', output { '-e', "print('%d of %d' % { 1, 2 }, '7' % 2)" })
      end
   )

   it('reports the status of a command, and lets a call begin a line', function()
      local code = "print\n(os.execute('exit 3')) print(io.popen('true'):close())"
      assert.are.equal('nil\texit\t3\ntrue\texit\t0\n', output { '-e', code })
      assert.matches('with LUAJIT_ENABLE_LUA52COMPAT', output { '--info' })
   end)

   it('gives # of data, of a class with __len__, and of any other object', function()
      local code = [[
         require 'nn' require 'vision'
         local set = vision.datasets.TensorDataset(torch.zeros(10, 2))
         local Sized, Plain = torch.class('Sized'), torch.class('Plain')
         function Sized:__len__() return 9 end
         function Plain:__init() self[1] = true end
         local net = nn.Sequential():add(nn.Tanh())
         print(#set, #torch.DataLoader(set, { batchSize = 4 }), #torch.RandomSampler(set))
         print(#_G.Sized(), #_G.Plain(), #net, net[1])]]
      assert.are.equal('10\t3\t10\n9\t1\t1\tnil\n', output { '-e', code })
   end)
end)

describe("th's require", function()
   it('takes a name with a dot from the calling file, afresh each time', function()
      local files = {
         ['init.lua'] = "return 'top'",
         ['a/main.lua'] = [[
            print(require '..', require './part', (require '../b'), require('./data').n)
            print(require './count', require './count')]],
         ['a/part.lua'] = "return 'a'",
         ['a/count.lua'] = 'count = (count or 0) + 1 return count',
         ['a/data.json'] = '{ "n": 5 }',
         ['b/init.lua'] = "return (require './part')",
         ['b/part.lua'] = "return 'b'",
      }
      assert.are.equal('top\ta\tb\t5\n1\t2\n', output { 'a/main.lua', files = files })
   end)

   it("finds a file's name beside the calling file", function()
      local files =
         { ['a/main.lua'] = "print((require 'part.lua'))", ['a/part.lua'] = "return 'a'" }
      assert.are.equal('a\n', output { 'a/main.lua', files = files })
   end)

   it("finds a folder here, and a program's file before a package that Torch7 lacked", function()
      local files = {
         ['box/init.lua'] = "return 'box'",
         ['display.lua'] = "return 'own'",
         ['image.lua'] = "return 'hidden'",
         ['vision.lua'] = [[
            print(require 'box', require 'display',
               type(require 'image'), type(require 'vision'))]],
      }
      assert.are.equal('box\town\ttable\ttable\n', output { 'vision.lua', files = files })
   end)

   it("knows the names of Torch7's files, and import", function()
      local code = [[
         import 'sys'
         print(require 'sys.colors' == COLORS,
            require 'torch.CmdLine' == torch.CmdLine, dok ~= nil)]]
      assert.are.equal('true\ttrue\ttrue\n', output { '-e', code })
   end)
end)
