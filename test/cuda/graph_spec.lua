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

   it('trains as eager code does in each replay, whose steps run side by side', function()
      -- The arena soon reuses what a weight's gradient reads.
      local net = nn.Sequential():add(nn.Linear(24, 24)):add(nn.BatchNormalization(24))
      for _ = 1, 6 do
         net:add(nn.Tanh()):add(nn.Linear(24, 24))
      end
      local twin = net:cuda():requireGrad():clone()
      local function loss(model, x) return F.mseLoss(model:forward(x), x) end
      local eager, optimizer = optim.SGD(twin, { lr = 1 }), optim.SGD(net, { lr = 1 })
      local step = nn.Graph(function(x) return loss(net, x) end, { optimizer = optimizer })
      for _ = 1, 6 do
         local x = torch.randn(16, 24):cuda()
         step(x)
         eager:zeroGrad()
         loss(twin, x):backward()
         eager:step()
         assert.close(twin:stateDict(), net:stateDict(), 1e-4)
      end
   end)

   it('takes no more memory for each size that it records', function()
      local net = nn.Sequential(nn.Linear(5, 6), nn.Tanh(), nn.Linear(6, 7), nn.Tanh()):cuda()
      local function loss(x) return F.sum(net:forward(x)) end
      local step = nn.Graph(loss, { optimizer = optim.SGD(net:requireGrad(), { lr = 0 }) })
      local function bytesAfter(first, last)
         for batch = first, last do
            for _ = 1, 4 do
               step(T(batch, 5):cuda())
            end
         end
         collectgarbage()
         return cutorch.memoryStats().liveBytes
      end
      local few = bytesAfter(2, 4)
      assert.is_true(bytesAfter(5, 12) - few < 2 ^ 20)
   end)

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

local function deepNet()
   local net = convnet()
   for _ = 1, 8 do
      net:add(nn.Tanh()):add(nn.Linear(3, 3):float())
   end
   return net
end

local function batch(rows)
   return torch.randn(rows, 2, 4, 4):float(), torch.LongTensor(rows):random(3)
end

local function trainer(net)
   local optimizer = optim.SGD(net:requireGrad(), { lr = 0.05, momentum = 0.9 })
   local function loss(x, labels) return F.crossEntropy(net:forward(x), labels) end
   return nn.Graph(loss, { optimizer = optimizer })
end

describe('a replayed graph #cuda', function()
   it("gives the CPU's results as sizes alternate and gradients move", function()
      local function train(net, place)
         local step, predict, results = trainer(net), nn.Graph(net), {}
         torch.manualSeed(2)
         for i = 1, 10 do
            local x, labels = batch(i < 4 and 2 or 2 + i % 2)
            if i == 8 then net:get(1).weight.grad = nil end
            net:training()
            local loss = step(place(x), place(labels))
            net:evaluate()
            results[i] = { loss, torch.noGrad(predict, place(x)) }
         end
         return { results, net:stateDict() }
      end
      local net = deepNet()
      local actual = train(net:clone():cuda(), device.place)
      assert.close(train(net, torch.Tensor.clone), device.fetch(actual), 1e-3)
   end)

   it('draws what eager code would', function()
      local net = deepNet():add(nn.Dropout()):add(nn.Linear(3, 3)):add(nn.Dropout()):add(nn.Tanh())
      local x, results = batch(4):cuda(), { {}, {} }
      for side, f in ipairs { net:cuda(), nn.Graph(net) } do
         cutorch.manualSeed(5)
         for i = 1, 5 do
            results[side][i] = f:forward(x):float()
         end
      end
      assert.close(results[1], results[2], 1e-4)
   end)

   it('keeps apart two calls that await their backward passes', function()
      local function gradients(net, place)
         local graph, results = nn.Graph(net:requireGrad()), {}
         torch.manualSeed(2)
         for i = 1, 4 do
            local loss = graph(place((batch(2)))):sum() * graph(place((batch(2)))):sum()
            results[i] = torch.autograd.grad(loss, (net:parameters()))
         end
         return results
      end
      local net = deepNet()
      local actual = gradients(net:clone():cuda(), device.place)
      assert.close(gradients(net, torch.Tensor.clone), device.fetch(actual), 1e-3)
   end)
end)

device.describeEmulated('from its third run, a graph #cuda', function()
   local function check(graph, ...)
      local given, counts = { ... }, {}
      for i = 1, 5 do
         counts[i] = device.counted(function() graph(unpack(given)) end)
      end
      for i = 3, 5 do
         assert.is_true(5 * counts[i].launches < counts[1].launches)
         assert.are.same({ counts[5].launches, 0 }, { counts[i].launches, counts[i].waits })
      end
      local recordings = graph:stats().recordings
      assert.is_true(recordings.made > 0 and recordings.refused == 0)
   end

   it('tries a recording twice, and then says why it failed', function()
      local net, x = deepNet():cuda(), batch(4):cuda()
      net:evaluate()
      local function recordings(failures)
         local graph = nn.Graph(net)
         device.failCaptures(failures)
         for _ = 1, 4 do
            assert.close(net(x):float(), graph(x):float(), 1e-4)
         end
         return graph:stats().recordings
      end
      assert.same({ made = 1, refused = 0 }, recordings(1))
      local twice = recordings(2)
      assert.same({ 0, 1 }, { twice.made, twice.refused })
      assert.matches('could not end a capture', twice.reason)
   end)

   it('is replayed for inference', function()
      local net = deepNet():cuda()
      net:evaluate()
      check(nn.Graph(net), batch(4):cuda())
   end)

   it(
      'is replayed for training',
      function() check(trainer(deepNet():cuda()), unpack(device.place { batch(4) })) end
   )
end)
