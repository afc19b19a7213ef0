local check = require 'test.ranks.check'
local emulation = require 'test.ranks.emulation'
local exchange = require 'torch.distributed.internal.exchange'
local ffi = require 'ffi'
local job = require 'torch.distributed.internal.job'
local models = require 'test.ranks.models'

local F, dist = nn.functional, torch.distributed

local cases = {}
local function case(name, run) table.insert(cases, { name, run }) end

local standIn

case('finds a device, and a way between devices', function(rank, size)
   require 'cudnn'
   cudnn.allowTF32 = false
   cutorch.setDevice(rank % cutorch.getDeviceCount() + 1)
   if cutorch.getDeviceCount() < size then
      -- NCCL lets ranks share a GPU only if it takes them to be on different hosts.
      ffi.cdef 'int setenv(const char *name, const char *value, int overwrite);'
      ffi.C.setenv('NCCL_HOSTID', 'rank' .. rank, 1)
   end
   standIn = emulation.adopt()
   check.equal(require('torch.internal.cuda').isReal() or standIn ~= nil, job.reachesDevices())
end)

case('reduces and broadcasts, behind the kernels that come before', function(rank, size)
   local x = torch.CudaTensor(1000, 2):fill(1):mul(rank + 1)
   local work = dist.allReduce(x, { op = 'avg', asyncOp = true })
   work:wait()
   check.close((size + 1) * 1000, x:sum(), 1e-5)
   local column = torch.CudaLongTensor(3, 2):fill(rank):select(2, 1)
   dist.broadcast(column, 1)
   dist.allReduce(column)
   check.close({ size, size, size }, column:long())
end)

case('gathers and scatters equal parts in one call, and others rank by rank', function(rank, size)
   local function took(name)
      if standIn then check.equal(name, ffi.string(standIn.standIn_latestCall())) end
   end
   for growth, calls in ipairs { { 'AllGather', 'ReduceScatter' }, { 'Broadcast', 'Reduce' } } do
      local expected, parts = {}, {}
      for i = 1, size do
         expected[i] = torch.randn(2 + i * (growth - 1)):float()
         parts[i] = torch.CudaTensor(expected[i]:size())
      end
      local own = expected[rank + 1]:cuda()
      dist.allGather(parts, own)
      took(calls[1])
      check.close(torch.cat(expected), torch.cat(parts):float())
      dist.reduceScatter(own, parts)
      took(calls[2])
      check.close(expected[rank + 1] * size, own:float(), 1e-5)
   end
end)

case('runs ahead of a late rank in a loop that repeats', function(rank, size)
   local x, y, word = torch.CudaTensor(2):fill(1), torch.CudaTensor(3):fill(1), torch.ones(1)
   -- The loop has to outlast the patterns of the cases before.
   for step = 1, 8 do
      local isLast = step == 8 and job.reachesDevices()
      if isLast and rank == 1 then dist.recv(word, 0) end
      for _, z in ipairs { x, x, y } do
         dist.allReduce(z)
      end
      if isLast and rank == 0 then dist.send(word, 1) end
   end
   check.close(size ^ 16 * 2, x:sum(), 1e-5)
   check.close(size ^ 8 * 3, y:sum(), 1e-5)
end)

case('refuses calls that differ, and goes on', function(rank, size)
   local x = torch.CudaTensor(7 + rank):fill(1)
   check.raises(function() dist.allReduce(x) end, 'the ranks disagree', 'a 8 CudaTensor')
   x:resize(7)
   if job.reachesDevices() then
      local call =
         { kind = 'ALL_REDUCE', description = 'a sum', output = rank == 0 and x or x:float() }
      check.raises(function() exchange.run(call) end, 'the ranks disagree')
   end
   dist.allReduce(x)
   check.equal(7 * size, x:sum())
end)

case('passes a NaN on from any rank', function()
   check.passesNans('torch.CudaTensor')
   check.passesNans('torch.CudaDoubleTensor')
end)

case('reduces 16-bit types in float, and shorts too', function(_, size)
   check.reducesInFloat('torch.CudaHalfTensor')
   check.reducesInFloat('torch.CudaBFloat16Tensor')
   local shorts = torch.CudaShortTensor(2):fill(3)
   dist.allReduce(shorts)
   check.close({ 3 * size, 3 * size }, shorts:double())
end)

case('passes a message', function(rank)
   local x = torch.CudaTensor(3):fill(rank)
   if rank == 0 then dist.recv(x, 1) end
   if rank == 1 then dist.send(x, 0) end
   check.equal(3 * math.max(rank, 1), x:sum())
end)

case('changes a global tensor between all layouts', function()
   local sbp, x = torch.sbp, torch.randn(5, 2):float()
   local layouts = { sbp.broadcast, sbp.partialSum, sbp.split(1), sbp.split(2) }
   for _, from in ipairs(layouts) do
      for _, to in ipairs(layouts) do
         local y = x:cuda():toGlobal({ sbp = sbp.broadcast }):toGlobal { sbp = from }
         check.close(
            x,
            y:toGlobal({ sbp = to }):toGlobal({ sbp = sbp.broadcast }):toLocal():float()
         )
      end
   end
end)

case('draws alike for a broadcast tensor', function(rank)
   cutorch.manualSeedAll(rank)
   check.identical(
      F.dropout(torch.ones(100):cuda():toGlobal { sbp = torch.sbp.broadcast }):toLocal()
   )
end)

case('trains to the weights of one process on the CPU', function(rank, size)
   for _, inGraph in ipairs { false, true } do
      local alone = nn.Sequential():add(nn.Linear(3, 8, false)):add(nn.SyncBatchNorm(8))
      alone:add(nn.Tanh()):add(nn.Linear(8, 2)):float()
      local model = nn.DistributedDataParallel(alone:clone():cuda(), { bucketCapMb = 1e-4 })
      alone:get(2).synchronized = false
      local steps = {}
      for i, net in ipairs { alone, model } do
         local optimizer = optim.SGD(net:requireGrad(), { lr = 0.1, momentum = 0.9 })
         local function loss(x) return F.mean(net:forward(x) ^ 2) end
         steps[i] = inGraph and nn.Graph(loss, { optimizer = optimizer })
            or function(x)
               optimizer:zeroGrad()
               loss(x):backward()
               optimizer:step()
            end
      end
      for _ = 1, 10 do
         local x = torch.randn(4 * size, 3):float()
         steps[1](x)
         steps[2](x:narrow(1, 4 * rank + 1, 4):cuda())
      end
      local state = model.module:stateDict()
      for key, expected in require('pl.tablex').sort(alone:stateDict()) do
         check.close(expected, state[key]:float(), 1e-4)
         check.identical(state[key])
      end
   end
end)

case('trains under autocast with a scale that moves, and with bfloat16 weights', function(rank)
   for _, precision in ipairs { 'half', 'bfloat16' } do
      local layer = nn.Linear(1, 1, false):cuda()
      layer.weight:fill(8)
      if precision == 'bfloat16' then layer:type('torch.CudaBFloat16Tensor') end
      local model = nn.DistributedDataParallel(layer):requireGrad()
      local optimizer = optim.ZeroRedundancyOptimizer(model, optim.SGD, { lr = 1, momentum = 0.5 })
      local scaler = optim.GradScaler { initScale = 4, growthInterval = 2 }
      local step = nn.Graph(function(x) return F.sum(torch.autocast(precision, model, x)) end, {
         optimizer = optimizer,
         scaler = scaler,
         beforeStep = function() nn.utils.clipGradNorm(model, 100) end,
      })
      for i = 1, 5 do
         step(torch.CudaTensor(1, 1):fill(i == 4 and rank == 0 and 1 / 0 or 1))
      end
      check.equal(8 - (1 + 1.5 + 1.75 + 1.875), layer.weight:item())
      check.equal(4, scaler:getScale())
      check.equal(1, step:stats().captures)
   end
end)

-- Each lays a model out along the dimensions of a mesh, and gives what takes the whole batch.
local LAYOUTS = {
   function(net, mesh)
      net:toGlobal { mesh = mesh[2], sbp = { ['0.*'] = torch.sbp.split(1) } }
      nn.FullyShardedDataParallel(net, { mesh = mesh[1] })
      return function(x, labels)
         models.backward(net, models.share(x, mesh[1]), models.share(labels, mesh[1]))
      end
   end,
   function(net, mesh)
      net:toGlobal { mesh = mesh, sbp = { torch.sbp.split(1), torch.sbp.broadcast } }
      local graph = nn.Graph(net)
      return function(x, labels) models.backward(graph, x, labels) end
   end,
   function(net, mesh)
      nn.FullyShardedDataParallel(net, { mesh = mesh[2] })
      local pipeline = nn.Pipeline(net, { mesh = mesh[1], loss = F.crossEntropy })
      return function(x, labels)
         pipeline:step(models.share(x, mesh[2]), models.share(labels, mesh[2]))
      end
   end,
}

case('moves the buffers of a pipeline', function(_, size)
   local net = nn.Sequential()
   for _ = 1, size do
      net:add(nn.BatchNorm1d(2))
   end
   local twin, x = net:clone():float(), torch.randn(4, 2):float()
   local pipeline = nn.Pipeline(net, { microBatches = 1 }):cuda()
   check.close(twin:forward(x), pipeline:forward(x:cuda()):float(), 1e-4)
end)

case('trains in any layout to the weights of one process, and saves them', function(_, size)
   local mesh = dist.initDeviceMesh(size % 2 == 0 and { 2, size / 2 } or { size, 1 })
   for _, layOut in ipairs(LAYOUTS) do
      local twin = models.mlp():requireGrad()
      local net = twin:clone():type('torch.CudaDoubleTensor'):requireGrad()
      local backward = layOut(net, mesh)
      models.train(
         twin,
         net,
         function() return models.batch(12) end,
         function(x, labels)
            backward(x:type('torch.CudaDoubleTensor'), labels:type('torch.CudaLongTensor'))
         end
      )
      dist.checkpoint.save(net:stateDict(), 'checkpoint')
      check.close(twin:stateDict(), dist.checkpoint.load({}, 'checkpoint'), 1e-8)
   end
end)

return cases
