local shell = require 'test.support.shell'

local function run(code, files)
   local result = shell.th { '-lnn', '-e', code, files = files }
   assert.are.equal('', result.err)
   return result.out
end

describe('the name addBuffer', function()
   it("is a method to call, and a free field to Torch7's layers", function()
      local layer = nn.Identity()
      layer:addBuffer('count', torch.ones(1))
      assert.close({ count = { 1 } }, layer:stateDict())
      for _ = 1, 300 do -- compiled too
         layer = nn.Linear(1, 1)
         layer.addBuffer = layer.addBuffer or torch.ones(2)
         assert.are.equal(2, layer.addBuffer:sum())
      end
   end)
end)

describe('a class that Torch7 lacked', function()
   it('is absent for code that asks for it in order to define its own', function()
      for _, guard in ipairs {
         'assert(not nn.LSTM)',
         'assert(nn.LSTM == nil)',
         'if nn.LSTM then return end',
         'if nn.LSTM ~= nil then return end',
      } do
         local files = { ['own.lua'] = guard .. "\ntorch.class('nn.LSTM', 'nn.Identity').own = 1" }
         assert.are.equal('1\n', run("dofile 'own.lua' print(nn.LSTM().own)", files))
      end
      assert.are.equal('nil\n', run 'nn.LSTM = nil print(nn.LSTM)')
      local files = { ['lib/GRU.lua'] = "assert(not nn.GRU) nn.GRU = 'own'" }
      assert.are.equal(
         'own\n',
         run("if not nn.GRU then require 'lib.GRU' end print(nn.GRU)", files)
      )
   end)

   it('is there for code that uses it, or only asks', function()
      local files = { ['GELU.lua'] = 'return nn.GELU()' }
      local code = [[
         assert(nn.LSTM ~= nil, 'nn.LSTM')
         local Sub = torch.class('Sub', 'nn.LSTM')
         print(torch.type(require 'GELU'), torch.type((nn.SiLU or nn.ReLU)()), Sub.isModern)
         for name in pairs(nn) do if name == 'Block' then print(name) end end]]
      assert.are.equal('nn.GELU\tnn.SiLU\ttrue\nBlock\n', run(code, files))
   end)

   it('still serves the framework, and files, once a program has taken its name', function()
      local code = [[
         local saved = torch.serialize(nn.ModuleList { nn.LayerNorm(2) })
         for name in pairs(nn.modern) do torch.class('nn.' .. name) end
         require 'vision'
         local list = torch.deserialize(saved)
         print(list[1]:forward(torch.ones(2)):sum(), #vision.models.resnet18():parameters())
         print(nn.modern.GRU(2, 3):forward(torch.ones(4, 1, 2))[1]:size(2))]]
      assert.are.equal('0\t62\n3\n', run(code))
   end)
end)

describe('a class that is loaded on first use', function()
   it('is found by a file, a subclass, a graph, a thread and the REPL', function()
      local code = [[
         for name in pairs(package.loaded) do
            assert(not (name:find('%.Conv$') or name:find('initializers')), name)
         end
         print(torch.type(torch.load 'saved.t7'))
         local Sub = torch.class('Sub', 'nn.Embedding')
         print(Sub.new(3, 2).weight:size(1))
         local graph = nn.Graph(function(x) return nn.Flatten()(x) end)
         print(graph(torch.ones(1, 2, 3)):size(2), graph(torch.ones(1, 2, 2)):size(2))
         local pool, layer = require('threads').Threads(1), nn.MaxPool1d(2)
         pool:addjob(function() return layer(torch.Tensor { { 1, 7 } })[1][1] end, print)
         pool:synchronize()
         print((require 'th.repl.complete'('nn.LSTMC')))]]
      local files = { ['saved.t7'] = torch.serialize(nn.Conv1d(1, 1, 1)) }
      assert.are.equal('nn.Conv1d\n3\n6\t4\n7\nell\n', run(code, files))
   end)

   it("gives way to a program's, which stays when the built-in one is loaded", function()
      local code = [[
         if not nn.Conv2d then torch.class('nn.Conv2d', 'nn.Identity').own = 'class' end
         nn.MaxPool2d = 'value'
         local own = torch.serialize(nn.Conv2d())
         print(nn.modern.Conv2d(1, 2, 1).outChannels, nn.MaxPool1d(2).stride[1])
         print(nn.Conv2d().own, torch.deserialize(own).own, nn.MaxPool2d)]]
      assert.are.equal('2\t2\nclass\tclass\tvalue\n', run(code))
   end)
end)
