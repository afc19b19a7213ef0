local check = require 'test.ranks.check'

local F, dist = nn.functional, torch.distributed

local cases = {}
local function case(name, run) table.insert(cases, { name, run }) end

local STEPS, PER_RANK = 10, 4

-- Small buckets, so that each model has several.
local function wrap(model) return nn.DistributedDataParallel(model, { bucketCapMb = 2e-4 }) end

local function network(normalised)
   local inner = nn.Sequential():add(nn.Linear(12, 7)):add(nn.Tanh())
   local net = nn.Sequential():add(nn.SpatialConvolution(2, 3, 3, 3):noBias())
   if normalised then net:add(nn.SpatialBatchNormalization(3)) end
   return net:add(nn.Tanh()):add(nn.View(-1, 12)):add(inner):add(nn.Linear(7, 2))
end

-- The joined batch of a step, or if `isPart` this rank's part of it.
local function batch(step, isPart)
   local count, generator = PER_RANK * dist.worldSize(), torch.Generator()
   torch.manualSeed(generator, step)
   local x, y = torch.randn(generator, count, 2, 4, 4), torch.randn(generator, count, 2)
   if not isPart then return x, y end
   local first = dist.rank() * PER_RANK + 1
   return x:narrow(1, first, PER_RANK), y:narrow(1, first, PER_RANK)
end

local function byAutograd(model, x, y) F.mseLoss(model:requireGrad():forward(x), y):backward() end

local function byTorch7(model, x, y)
   model:backward(x, nn.MSECriterion():backward(model:forward(x), y))
end

local function train(model, optimizer, backward, isPart, first, last)
   for step = first or 1, last or STEPS do
      optimizer:zeroGrad()
      backward(model, batch(step, isPart))
      optimizer:step()
   end
end

local function sgd(model) return optim.SGD(model, { lr = 0.1, momentum = 0.9 }) end

local function sharedSgd(model)
   return optim.ZeroRedundancyOptimizer(model, optim.SGD, { lr = 0.1, momentum = 0.9 })
end

local function checkState(expected, actual, tolerance)
   local state = actual:stateDict()
   for key, x in require('pl.tablex').sort(expected:stateDict()) do
      check.equal(x:type(), state[key]:type())
      check.close(x:double(), state[key]:double(), tolerance)
      check.identical(state[key])
   end
end

-- Trains a model on the ranks, each of which starts from other values, and on the joined batches.
local function compare(make, backward, prepare)
   local alone = make()
   torch.manualSeed(1 + dist.rank())
   local model = wrap(nn.SyncBatchNorm.convertSyncBatchnorm(make()))
   if prepare then prepare(model) end
   train(alone, sgd(alone), backward, false)
   train(model, sgd(model), backward, true)
   checkState(alone, model.module)
end

case('matches one process by autograd', function() compare(network, byAutograd) end)

case("matches one process by Torch7's backward", function() compare(network, byTorch7) end)

case('matches one process by the two halves of backward', function()
   compare(network, function(model, x, y)
      local gradOutput = nn.MSECriterion():backward(model:forward(x), y)
      model:updateGradInput(x, gradOutput)
      model:accGradParameters(x, gradOutput)
   end)
end)

case('matches one process with synchronised batch normalisation', function()
   for _, backward in ipairs { byAutograd, byTorch7 } do
      torch.manualSeed(1)
      compare(function() return network(true) end, backward)
   end
end)

case('synchronises batch normalisation of huge values, and of those far from zero', function(rank)
   local FLOAT, DOUBLE = 'torch.FloatTensor', 'torch.DoubleTensor'
   for _, how in ipairs { { FLOAT, 2 ^ 100, 0 }, { DOUBLE, 2 ^ 700, 0 }, { DOUBLE, 1, 2 ^ 30 } } do
      local type, unit, offset = unpack(how)
      torch.manualSeed(1)
      local all = (torch.randn(dist.worldSize() * 3, 2) * unit + offset):type(type)
      local gradient = torch.randn(all:size()):type(type)
      local function own(x) return x:narrow(1, 3 * rank + 1, 3) end
      local alone = nn.BatchNormalization(2):type(type)
      local layer = nn.SyncBatchNorm.convertSyncBatchnorm(alone:clone())
      check.close(own(alone:forward(all)), layer:forward(own(all)), 1e-5)
      local wanted = own(alone:backward(all, gradient)) * unit
      check.close(wanted, layer:backward(own(all), own(gradient)) * unit, 1e-5)
      check.equal(true, F.isfinite(layer.running_var):all())
   end
end)

local NARROW = { 'torch.HalfTensor', 'torch.BFloat16Tensor' }

case('synchronises the statistics of 16-bit batches in float', function(rank)
   for _, type in ipairs(NARROW) do
      for _, ownType in ipairs { type, 'torch.FloatTensor' } do
         local all = (torch.randn(dist.worldSize() * 600, 2) * 40 + 300):type(type)
         local gradient = torch.randn(all:size()):type(type)
         local function own(x) return x:narrow(1, 600 * rank + 1, 600) end
         local layer = nn.SyncBatchNorm(2):type(ownType):requireGrad()
         local alone, wide = nn.BatchNormalization(2):requireGrad(), all:double():requireGrad()
         alone:loadStateDict(layer:stateDict())
         local x = own(all):clone():requireGrad()
         local y, expected = layer:forward(x), alone:forward(wide)
         y:backward(own(gradient))
         expected:backward(gradient:double())
         check.equal(type, y:type())
         check.equal(ownType, layer.running_var:type())
         check.close(own(expected:detach()), y:detach():double(), 0.005)
         check.close(own(wide.grad) * 40, x.grad:double() * 40, 0.005)
         check.close(alone.running_var, layer.running_var:double(), 0.005)
      end
   end
end)

case('matches one process in 16 bits and in mixed types, with shared state too', function()
   for _, type in ipairs(NARROW) do
      local alone = network(true):type(type)
      alone:add(nn.Copy(type, 'torch.FloatTensor')):add(nn.Linear(2, 2):float())
      local model = wrap(nn.SyncBatchNorm.convertSyncBatchnorm(alone:clone()))
      local function backward(net, x, y) byAutograd(net, x:type(type), y:float()) end
      local plain, shared = sgd(alone), sharedSgd(model)
      train(alone, plain, backward, false)
      train(model, shared, backward, true)
      checkState(alone, model.module, 0.03)
      for _, saved in ipairs(shared:stateDict().state) do
         check.equal('torch.FloatTensor', saved.momentumBuffer:type())
         check.identical(saved.momentumBuffer)
      end
   end
end)

case('averages gradients whose sum a half cannot hold', function()
   local model = wrap(nn.Linear(1, 1, false):half()):requireGrad()
   model:forward(torch.HalfTensor { { 60000 } }):backward(torch.HalfTensor { { 1 } })
   check.equal(60000, model.module.weight.grad:item())
end)

case('skips the same steps on every rank, and keeps one scale', function(rank, size)
   for _, optimizerOf in ipairs { sgd, sharedSgd } do
      local alone = network()
      local model, own = wrap(alone:clone()):requireGrad(), torch.ones(1):requireGrad()
      local optimizer, ownOptimizer, scaler = optimizerOf(model), sgd(own), optim.GradScaler()
      local function backward(x, y) scaler:scale(F.mseLoss(model:forward(x), y) / 2):backward() end
      -- The last rank alone overflows: before an exchange, after it, and in a tensor of its own.
      for _, step in ipairs { 1, 'before', 2, 'after', 3 } do
         local x, y = batch(tonumber(step) or 1, true)
         local function spoil(when) return step == when and rank == size - 1 and 1 / 0 or 1 end
         optimizer:zeroGrad()
         model:noSync(function() backward(x, y * spoil('before')) end)
         backward(x, y)
         model.module:get(1).weight.grad:mul(spoil('after'))
         own.grad = torch.Tensor { spoil(3) }
         scaler:step(optimizer)
         scaler:step(ownOptimizer)
         scaler:update()
      end
      check.equal(2 ^ 13, scaler:getScale())
      train(alone, sgd(alone), byAutograd, false, 1, 3)
      checkState(alone, model.module)
   end
end)

-- Trains under autocast, and gives the scale at the end. The first is too large for half.
local function trainMixed(model, optimizer, precision, isPart, inGraph)
   local scaler = optim.GradScaler { initScale = 2 ^ 30, backoffFactor = 2 ^ -20 }
   local function predict(x)
      local output = model:forward(x)
      check.equal(2, output:elementSize())
      return output
   end
   local function loss(x, y) return F.mseLoss(torch.autocast(precision, predict, x):float(), y) end
   local step = inGraph and nn.Graph(loss, { optimizer = optimizer, scaler = scaler })
      or function(x, y)
         optimizer:zeroGrad()
         scaler:scale(loss(x, y)):backward()
         scaler:step(optimizer)
         scaler:update()
      end
   for i = 1, STEPS do
      local x, y = batch(i, isPart)
      step(x:float(), y:float())
   end
   return scaler:getScale()
end

case('matches one process under autocast, eagerly and in a graph', function()
   for _, how in ipairs { { 'half', 2 ^ 10, 0.003 }, { 'bfloat16', 2 ^ 30, 0.02 } } do
      local precision, scale, tolerance = unpack(how)
      for i, optimizerOf in ipairs { sgd, sharedSgd, sgd, sharedSgd } do
         torch.manualSeed(1)
         local alone = network(true):float():requireGrad()
         local model = wrap(nn.SyncBatchNorm.convertSyncBatchnorm(alone:clone())):requireGrad()
         check.equal(scale, trainMixed(alone, sgd(alone), precision, false))
         check.equal(scale, trainMixed(model, optimizerOf(model), precision, true, i > 2))
         checkState(alone, model.module, tolerance)
      end
   end
end)

case('skips a step for a piece of a global tensor, and refuses scales that differ', function(rank)
   local x = torch.ones(2):toGlobal({ sbp = torch.sbp.split(1) }):requireGrad()
   local optimizer, scaler = sgd(x), optim.GradScaler()
   scaler:scale(F.sum(x)):backward()
   if rank == 0 then x.grad:toLocal():fill(0 / 0) end
   scaler:step(optimizer)
   check.close({ 1, 1 }, x:toLocal():detach())
   if dist.worldSize() == 1 then return end
   scaler:update(1 + rank)
   check.raises(function() scaler:step(optimizer) end, 'the scales of the ranks run from 1 to')
end)

case('matches one process inside nn.Graph', function()
   for _, optimizerOf in ipairs { sgd, sharedSgd } do
      local alone = network(true)
      local model = wrap(nn.SyncBatchNorm.convertSyncBatchnorm(alone:clone())):requireGrad()
      local function loss(x, y) return F.mseLoss(model:forward(x), y) end
      local step = nn.Graph(loss, { optimizer = optimizerOf(model) })
      for i = 1, STEPS do
         step(batch(i, true))
      end
      train(alone, sgd(alone), byAutograd, false)
      checkState(alone, model.module)
      check.equal(1, step:stats().captures)
   end
   local graphs = {}
   torch.manualSeed(1)
   compare(network, function(model, x, y)
      graphs[model] = graphs[model] or nn.Graph(model:requireGrad())
      F.mseLoss(graphs[model](x), y):backward()
   end)
end)

case('keeps in step when one rank captures a graph again', function(rank)
   local net = nn.SyncBatchNorm.convertSyncBatchnorm(network(true))
   local model = wrap(net:requireGrad())
   local step = nn.Graph(
      function(x) return F.mean(model:forward(x)) end,
      { optimizer = sgd(model) }
   )
   step((batch(1, true)))
   step(batch(2, true):narrow(1, 1, rank == 0 and 1 or PER_RANK))
   check.equal(rank == 0 and 2 or 1, step:stats().captures)
   check.identical(net:get(1).weight)
   check.raises(function() nn.Graph(dist.allReduce)(torch.ones(1)) end, 'cannot capture allReduce')
end)

case('matches one process with a layer that is used twice and tied weights', function()
   local function make()
      local layer = nn.Linear(2, 2)
      local twin = layer:clone('weight', 'gradWeight')
      return network():add(layer):add(nn.Tanh()):add(twin)
   end
   compare(make, byTorch7)
   torch.manualSeed(1)
   compare(make, function(model, x, y)
      local layer = (model.module or model):get(6)
      F.mseLoss(layer:forward(model:requireGrad():forward(x)), y):backward()
   end)
end)

case('follows a model through a change of type, a later requireGrad and a new head', function(rank)
   local model = wrap(nn.Sequential(nn.Linear(1, 1)))
   local optimizer, net, x = sharedSgd(model), model.module, torch.FloatTensor { rank }
   net:float():requireGrad():forward(x):backward()
   check.close(torch.FloatTensor { { (dist.worldSize() - 1) / 2 } }, net:get(1).gradWeight)
   torch.manualSeed(rank)
   local head = nn.Linear(1, 1):float()
   net:add(head)
   model:forward(x)
   local before = head.bias:detach():clone()
   optimizer:zeroGrad()
   model:forward(x):backward()
   optimizer:step()
   check.close(before - 0.1, head.bias)
   check.identical(head.weight)
end)

case('keeps the vectors of getParameters, whenever that is called', function()
   local alone = network()
   local before, after = alone:clone(), wrap(alone:clone())
   local vectors = { { alone:getParameters() }, { before:getParameters() } }
   byTorch7(after, batch(1, true))
   vectors[3] = { after:getParameters() }
   for i, model in ipairs { alone, wrap(before), after } do
      vectors[i][2]:zero()
      byTorch7(model, batch(2, i > 1))
      check.close(vectors[1][2], vectors[i][2])
   end
end)

case('accumulates gradients, with and without noSync', function(rank)
   compare(network, function(model, x, y)
      byAutograd(model, x * 2, y)
      if model.noSync then
         model:noSync(byAutograd, model, x * 3, y)
      else
         byAutograd(model, x * 3, y)
      end
      byAutograd(model, x, y)
   end)
   local model = wrap(network())
   model:noSync(byTorch7, model, batch(1, true))
   local isAsFirst = pcall(check.identical, model.module:get(1).gradWeight)
   check.equal(rank == 0, isAsFirst)
end)

case('counts a parameter that a rank does not use as a gradient of zero', function(rank, size)
   local block = nn.Block()
   block.used, block.never, block.rare = nn.Linear(8, 8), nn.Linear(8, 8), nn.Linear(8, 8)
   function block:compute(x) return self.used(x) + (rank == 0 and self.rare(x) or 0) end
   local model = wrap(block:requireGrad())
   for step = 1, 2 do
      model:forward(torch.ones(1, 8)):sum():backward()
      check.close(torch.ones(8) * step, block.used.gradBias)
      check.close(torch.ones(8) * step / size, block.rare.gradBias)
      check.close(torch.zeros(8), block.never.gradBias)
   end
end)

case('follows parameters that are frozen, thawed and given new gradients', function(rank, size)
   local first, second = nn.Add(2), nn.Add(2)
   local model = wrap(nn.Sequential():add(first):add(second):requireGrad())
   local function pass() model:forward(torch.ones(2)):backward(torch.ones(2) * rank) end
   local mean = torch.ones(2) * (size - 1) / 2
   first:requireGrad(false)
   pass()
   check.close({ torch.zeros(2), mean }, { first.gradBias, second.gradBias })
   first:requireGrad()
   second.bias.grad = nil
   pass()
   check.close({ mean, mean }, { first.bias.grad, second.bias.grad })
end)

case('sends the last layers while the first are still at work', function(_, size)
   if size == 1 then return end
   local function byGraph(model, x, y)
      local function loss() return F.mseLoss(model:forward(x), y) end
      nn.Graph(loss, { optimizer = optim.SGD(model:requireGrad(), { lr = 0 }) })()
   end
   for _, backward in ipairs { byAutograd, byTorch7, byGraph } do
      local net, spy, wasAveraged = network(), nn.Identity(), false
      net:insert(spy, 2)
      function spy:updateGradInput(_, gradOutput)
         dist.barrier() -- which is queued behind the buckets that have left
         wasAveraged = pcall(check.identical, net:get(6).gradWeight)
         self.gradInput = gradOutput
         return gradOutput
      end
      backward(wrap(net), batch(1, true))
      check.equal(true, wasAveraged)
   end
end)

case('starts afresh after a pass that has failed', function()
   local net, failing = network(), nn.Identity()
   local alone = net:clone()
   net:insert(failing, 2)
   local model = wrap(net)
   for _, backward in ipairs { byTorch7, byAutograd } do
      function failing.updateGradInput() error('out of luck') end
      check.raises(function() backward(model, batch(1, true)) end, 'out of luck')
      failing.updateGradInput = nil
      for _, each in ipairs { alone, model } do
         each:zeroGradParameters()
         backward(each, batch(2, each == model))
      end
      check.close({ select(2, alone:parameters()) }, { select(2, net:parameters()) })
   end
end)

case('gives every rank the buffers of rank 0', function()
   local net = network(true)
   local alone = net:clone()
   byAutograd(wrap(net), batch(1, true))
   alone:forward(batch(1):narrow(1, 1, PER_RANK))
   check.close(alone:get(2).running_var, net:get(2).running_var)
end)

case('normalises batches of different sizes, far from zero, as one', function(rank, size)
   local x = (torch.randn(size * (size + 1) / 2 + 1, 3, 2) + 100):float():requireGrad()
   local seed, layer = torch.randn(x:size()):float(), nn.SyncBatchNorm(3):float()
   local alone = layer:clone()
   alone.synchronized = false
   local expected = alone:forward(x)
   expected:backward(seed)
   local first, count = rank * (rank + 1) / 2 + 1, rank + (rank == size - 1 and 2 or 1)
   local function own(all) return all:detach():narrow(1, first, count) end
   check.close(own(expected), layer:forward(own(x)), 1e-4)
   check.close(own(x.grad), layer:backward(own(x), own(seed)), 1e-4)
   check.close(alone.running_var, layer.running_var, 1e-4)
end)

case('shares the state of an optimizer out, and carries on from its checkpoint', function(_, size)
   local alone = network()
   local model, options = wrap(alone:clone()), { lr = 0.01, weightDecay = 0.1 }
   local plain = optim.AdamW(alone, options)
   local shared = optim.ZeroRedundancyOptimizer(model, optim.AdamW, options)
   train(alone, plain, byAutograd, false, 1, 5)
   train(model, shared, byAutograd, true, 1, 5)
   local held = torch.zeros(1)
   for _, state in pairs(shared.state) do
      held:add(state.expAvg and state.expAvg:nElement() or 0)
   end
   check.equal(size > 1, held[1] < 161)
   dist.allReduce(held)
   check.equal(161, held[1])
   local dict = shared:stateDict()
   for position, state in ipairs(plain:stateDict().state) do
      check.close(state.expAvgSq, dict.state[position].expAvgSq)
   end
   shared = optim.ZeroRedundancyOptimizer(model, optim.AdamW)
   shared:loadStateDict(plain:stateDict())
   train(alone, plain, byAutograd, false, 6, 10)
   train(model, shared, byAutograd, true, 6, 10)
   checkState(alone, model.module)
end)

case('can be saved, cloned and wrapped anew', function()
   local net = network()
   byAutograd(wrap(net), batch(1, true))
   local alone = net:clone()
   for _, model in ipairs { wrap(net):clone(), wrap(net), alone } do
      model:zeroGradParameters()
      byAutograd(model, batch(2, model ~= alone))
   end
   check.close(alone:get(1).gradWeight, net:get(1).gradWeight)
   check.equal(true, wrap(net):stateDict()['module.0.weight'] ~= nil)
end)

case('refuses models that differ, and passes that it cannot follow', function(rank, size)
   if size == 1 then return end
   check.raises(
      function() wrap(nn.Sequential():add(nn.Linear(2, rank == 1 and 4 or 3))) end,
      'rank 0 has module 2, nn.Linear with a 3x2',
      'where rank 1 has module 2, nn.Linear with a 4x2'
   )
   local longer = rank == 1 and network():add(nn.Tanh()) or network()
   check.raises(function() wrap(longer) end, 'rank 1 has module 9, nn.Tanh')
   local model = wrap(nn.Add(2):requireGrad())
   local function loss() return model:forward(torch.ones(2) * rank):norm() end
   check.raises(function() loss():backward { createGraph = true } end, 'createGraph')
   model.module.bias.grad = nil
   loss():backward()
   check.identical(model.module.bias.grad)
end)

return cases
