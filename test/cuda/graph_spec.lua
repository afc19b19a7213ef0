local device = require 'test.support.device'
local layers = require 'test.support.layers'
local shell = require 'test.support.shell'

local F, T = nn.functional, layers.T

local function convnet()
   local net = nn.Sequential():add(nn.SpatialConvolution(2, 4, 3, 3, 1, 1, 1, 1):noBias())
   net:add(nn.SpatialBatchNormalization(4)):add(nn.ReLU(true)):add(nn.SpatialMaxPooling(2, 2))
   return net:add(nn.View(-1):setNumInputDims(3)):add(nn.Linear(16, 3)):float()
end

describe('a graph on a device #cuda', function()
   for _, name in ipairs { 'SGD', 'Adam' } do
      it(("trains with %s to the CPU's losses, on new batches and rates"):format(name), function()
         local function train(net, place)
            local optimizer, losses = optim[name](net:requireGrad(), { lr = 0.01 }), {}
            local function loss(x, labels) return F.crossEntropy(net:forward(x), labels) end
            local step = nn.Graph(loss, { optimizer = optimizer })
            torch.manualSeed(2)
            for i = 1, 6 do
               local x, labels = torch.randn(4, 2, 4, 4):float(), torch.LongTensor(4):random(3)
               optimizer.paramGroups[1].lr = 0.01 * i
               losses[i] = step(place(x), place(labels))
            end
            return { losses, net:stateDict() }
         end
         local net = convnet()
         local actual = train(net:clone():cuda(), device.place)
         assert.close(train(net, torch.Tensor.clone), device.fetch(actual), 1e-3)
      end)
   end

   it('draws afresh in each call', function()
      local function noisy(x)
         for _ = 1, 6 do
            x = F.softmax(F.dropout(x) + 1)
         end
         return x
      end
      local graph, x, seen = nn.Graph(noisy), T(40):cuda(), {}
      for _ = 1, 5 do
         local text = table.concat(graph(x):totable(), ' ')
         assert.is_nil(seen[text])
         seen[text] = true
      end
   end)

   it('follows changed weights in inference, and is saved', function()
      local net, x, folder = convnet():cuda(), T(2, 2, 4, 4):cuda(), shell.folder()
      finally(function() paths.rmall(folder, 'yes') end)
      net:evaluate()
      local graph = nn.Graph(net)
      for _ = 1, 4 do
         assert.close(net:forward(x:mul(0.9)), graph(x))
         assert.close(net:forward(x), graph(x))
         net:get(1).weight:mul(2)
      end
      graph(x)
      graph:save(folder .. '/net')
      assert.close(net:forward(x), nn.Graph.load(folder .. '/net')(x))
   end)

   it('runs the network on either device after a move', function()
      local net, x = convnet(), T(2, 2, 4, 4):float()
      net:evaluate()
      local graph = nn.Graph(net)
      local expected = graph(x)
      net:cuda()
      assert.close(expected, device.fetch(graph(x:cuda())))
   end)
end)
