-- Sharded data parallelism, pipelines, and their checkpoints.
local check = require 'test.ranks.check'
local models = require 'test.ranks.models'

local F, dist, S = nn.functional, torch.distributed, torch.sbp.split
local share, checkpoint = models.share, dist.checkpoint

local cases = {}
local function case(name, run) table.insert(cases, { name, run }) end

local function batch() return models.batch(12) end
local function tokens() return torch.LongTensor(12):random(7), torch.LongTensor(12):random(7) end

local function pair(make)
   local twin, model = make():requireGrad(), make():requireGrad()
   model:loadStateDict(twin:stateDict())
   return twin, model
end

local function onShares(model, mesh)
   return function(x, labels) models.backward(model, share(x, mesh), share(labels, mesh)) end
end

-- Two ranks along the second dimension, where they divide.
local function grid(size)
   return dist.initDeviceMesh(size % 2 == 0 and { size / 2, 2 } or { size, 1 })
end

case('sharding trains as one process does, on a share of all the state', function(_, size)
   for make, draw in require('pl.tablex').sort({ mlp = batch, tied = tokens }) do
      local twin, net = pair(models[make])
      local model = nn.FullyShardedDataParallel(net)
      local optimizer = models.train(twin, model, draw, onShares(model))
      local weight = net:get(1).weight
      for _, x in ipairs { weight, weight.grad, optimizer.state[weight].expAvg } do
         check.equal(true, x:toLocal():nElement() <= math.ceil(7 / size) * weight:size(2))
      end
   end
end)

case('sharding takes a model whose parts are split already', function()
   local twin, net = models.mlp():requireGrad(), nn.Sequential()
   for i, layer in ipairs(twin.modules) do
      net:add(i < #twin and nn.FullyShardedDataParallel(layer:clone()).module or layer:clone())
   end
   local model = nn.FullyShardedDataParallel(net:requireGrad())
   models.train(twin, model, batch, onShares(model))
end)

case('sharding serves a graph, a checkpointed pass, and the passes of Torch7', function()
   local twin, model = pair(models.mlp)
   nn.FullyShardedDataParallel(model)
   local graph = nn.Graph(model)
   models.train(twin, model, batch, onShares(graph))
   models.train(
      twin,
      model,
      batch,
      onShares {
         forward = function(_, x) return torch.autograd.checkpoint(model.forward, model, x) end,
      }
   )

   twin, model = pair(models.mlp)
   local steps = {}
   for i, net in ipairs { twin, nn.FullyShardedDataParallel(model) } do
      local function loss(x, labels) return F.crossEntropy(net:forward(x), labels) end
      steps[i] = nn.Graph(loss, { optimizer = optim.Adam(net) })
   end
   for _ = 1, 3 do
      local x, labels = batch()
      steps[1](x, labels)
      steps[2](share(x), share(labels))
   end
   models.checkAlike(twin, model, 1e-8)

   twin = models.mlp()
   model = nn.FullyShardedDataParallel(twin:clone())
   local x, labels = batch()
   for net, part in require('pl.utils').kpairs { [twin] = tostring, [model] = share } do
      local input, criterion = part == share and share(x) or x, nn.CrossEntropyCriterion()
      local target = part == share and share(labels) or labels
      net:zeroGradParameters()
      net:backward(input, criterion:backward(net:forward(input), target))
      net:updateParameters(0.1)
   end
   models.checkAlike(twin, model)
end)

case('sharding lets each rank use its own view of a weight, and its own sizes', function(rank, size)
   local holder = nn.Linear(3, 8):requireGrad()
   local whole = holder.weight:detach():clone()
   nn.FullyShardedDataParallel(holder)
   local own = holder.weight:narrow(1, rank + 1, rank + 1) * (rank + 1)
   check.close(whole:narrow(1, rank + 1, rank + 1) * (rank + 1), own:detach())
   own:sum():backward()
   whole:zero()
   for each = 1, size do
      whole:narrow(1, each, each):add(each / size)
   end
   check.close(whole, holder.weight.grad:fullTensor())
end)

case(
   'sharding gathers each block once in a pass, and the next before it is needed',
   function(_, size)
      local net = nn.Sequential()
      for _ = 1, 10 do
         net:add(nn.Linear(8, 8))
      end
      nn.FullyShardedDataParallel(net:float():requireGrad())
      local x = torch.randn(2, 8):float()
      for _, precision in ipairs { 'float', 'bfloat16' } do
         local function forward(module)
            return precision == 'float' and module:forward(x)
               or torch.autocast(precision, module.forward, module, x)
         end
         local optimizer, runs = optim.SGD(net), nil
         for _ = 1, 2 do
            optimizer:step()
            runs = models.countRuns(forward, net:get(1))
            forward(net):float():sum():backward()
         end
         check.equal(size > 1 and 4 or nil, runs.allGather)
         optimizer:step()
         check.equal(size > 1 and 20 or nil, models.countRuns(forward, net).allGather)
      end
   end
)

case('sharding sees ranks that use different parameters', function(rank, size)
   local experts = nn.Sequential(nn.Linear(2, 8), nn.Linear(2, 8)):requireGrad()
   nn.DistributedDataParallel(experts, { mesh = dist.initDeviceMesh { size } })
   local loss = experts:get(rank > 0 and 2 or 1):forward(torch.ones(2)):sum()
   if size > 1 then
      check.raises(function() loss:backward() end, 'the ranks disagree', 'for parameter')
   end
end)

case('data parallelism combines with split layers', function(_, size)
   local mesh = grid(size)
   for _, Parallel in ipairs { nn.FullyShardedDataParallel, nn.DistributedDataParallel } do
      local twin, net = pair(models.mlp)
      net:toGlobal { mesh = mesh[2], sbp = { ['3.*'] = S(1), ['5.weight'] = S(2) } }
      check.raises(function() Parallel(net, { mesh = mesh[2] }) end, 'laid out along')
      local model = Parallel(net, { mesh = mesh[1] })
      models.train(twin, model, batch, onShares(model, mesh[1]))
   end
   local twin, net = pair(models.mlp)
   models.train(twin, net, batch, onShares(nn.FullyShardedDataParallel(net, { mesh = mesh })))
end)

case('a pipeline trains as one process does, and holds only its stage', function(rank, size)
   for make, draw in require('pl.tablex').sort({ mlp = batch, tied = tokens }) do
      local twin, net = pair(models[make])
      local pipeline = nn.Pipeline(net, { microBatches = 5, loss = F.crossEntropy })
      models.train(twin, pipeline, draw, function(x, labels)
         local loss = pipeline:step(rank == 0 and x or nil, rank == size - 1 and labels or nil)
         check.close(F.crossEntropy(twin:forward(x), labels):item(), loss)
      end)
      models.train(twin, pipeline, draw, function(...) models.backward(pipeline, ...) end)
      local x = draw()
      check.close(twin:forward(x):detach(), torch.noGrad(pipeline.forward, pipeline, x))
      check.equal(
         rank == size - 1 and net:get(#net).bias:nElement() or 0,
         net:get(#net).bias:toLocal():nElement()
      )
   end
   local twin, x = models.mlp(), batch()
   check.close(twin:forward(x), nn.Pipeline(twin:clone()):forward(x))
end)

case('a pipeline takes forward and backward passes in turn', function(rank, size)
   local order, chain = {}, {}
   for stage = 1, size do
      chain[stage] = nn.Linear(5, 5):requireGrad()
      chain[stage]:registerForwardHook(function(_, _, output)
         table.insert(order, 'F')
         output:registerHook(function() table.insert(order, 'B') end)
      end)
   end
   nn.Pipeline(chain, { microBatches = 6, loss = nn.CrossEntropyCriterion() }):step(batch())
   local ahead = size - 1 - rank
   check.equal(('F'):rep(ahead) .. ('FB'):rep(6 - ahead) .. ('B'):rep(ahead), table.concat(order))
end)

case('a pipeline weighs its micro-batches by their labels, or as it is told', function()
   local twin, net = pair(models.mlp)
   local x, labels = batch()
   labels:narrow(1, 1, 5):fill(-100)
   local pipeline = nn.Pipeline(net, { microBatches = 3, loss = F.crossEntropy })
   check.close(models.backward(twin, x, labels), pipeline:step(x, labels))
   models.checkAlike(twin, net)

   local weight = torch.Tensor { 1, 2, 5 }
   local function loss(y, target) return F.crossEntropy(y, target, { weight = weight }) end
   local function weigh(target) return weight:index(1, target):sum() end
   x, labels = batch()
   pipeline = nn.Pipeline(twin:clone(), { loss = loss, weigh = weigh })
   check.close(loss(twin:forward(x), labels):item(), pipeline:step(x, labels))
end)

case('a pipeline combines with sharding, and with split layers', function(_, size)
   local mesh = grid(size)
   for _, isSplit in ipairs { false, true } do
      local twin, net = pair(models.tied)
      if isSplit then net:toGlobal { mesh = mesh[2], sbp = S(1) } end
      local pipeline = nn.Pipeline(net, { mesh = mesh[1], loss = F.crossEntropy })
      if not isSplit then nn.FullyShardedDataParallel(net, { mesh = mesh[2] }) end
      models.train(
         twin,
         pipeline,
         tokens,
         function(x, labels)
            pipeline:step(
               isSplit and x or share(x, mesh[2]),
               isSplit and labels or share(labels, mesh[2])
            )
         end
      )
   end
end)

case("a pipeline learns from the first stage's batch, whatever the others are given", function(rank)
   local twin, net = pair(models.mlp)
   local pipeline, x, labels = nn.Pipeline(net, { loss = F.crossEntropy }), batch()
   local own = rank == 0 and labels or labels % 3 + 1
   for _ = 1, 2 do
      models.backward(twin, x, labels)
   end
   pipeline:step(x, own)
   models.backward(pipeline, x, own)
   models.checkAlike(twin, net)
end)

case('a pipeline scales its loss, and passes a gradient to its input', function(rank)
   local twin, net = pair(models.mlp)
   local scaler, x, labels = optim.GradScaler { initScale = 8 }, batch()
   local pipeline = nn.Pipeline(net, { loss = F.crossEntropy, scaler = scaler })
   local leaves = { x:clone():requireGrad(), x:clone():requireGrad() }
   local loss = models.backward(twin, torch.tanh(leaves[1]), labels)
   check.close(loss, pipeline:step(torch.tanh(leaves[2]), labels))
   if rank == 0 then check.close(leaves[1].grad * 8, leaves[2].grad) end
   scaler:unscale(optim.SGD(pipeline))
   models.checkAlike(twin, net)
end)

case('a pipeline takes a state dict', function()
   local twin, net = models.tied(), models.tied()
   local pipeline, x = nn.Pipeline(net), tokens()
   net:loadStateDict(twin:stateDict())
   check.close(twin:forward(x), pipeline:forward(x))
end)

case('parameters that come later join the others', function(rank, size)
   local mesh = grid(size)
   for _, isPipeline in ipairs { false, true } do
      local twin, net = pair(models.mlp)
      local data = isPipeline and mesh[2] or nil
      nn.FullyShardedDataParallel(net, { mesh = data })
      local pipeline = isPipeline and nn.Pipeline(net, { mesh = mesh[1], loss = F.crossEntropy })
      for _, each in ipairs { twin, net } do
         each:remove()
         each:add(nn.Linear(6, 3))
      end
      net:get(6):loadStateDict(twin:get(6):stateDict())
      net:get(6).weight:detach():add(rank)
      models.train(twin, net, batch, function(x, labels)
         if not pipeline then return onShares(net)(x, labels) end
         pipeline:step(share(x, data), share(labels, data))
      end)
   end
end)

case('a graph takes in a parameter that has come later', function()
   local twin, net = pair(models.mlp)
   local graph, head = nn.Graph(nn.FullyShardedDataParallel(net)), nn.Linear(3, 3)
   models.train(twin, net, batch, onShares(graph))
   twin:add(head:clone())
   net:add(head)
   models.train(twin, net, batch, onShares(graph))
end)

case('a pipeline refuses what has no meaning', function(rank, size)
   check.raises(function() nn.Pipeline({}) end, '0 modules cannot fill')
   check.raises(
      function() nn.Pipeline(models.mlp(), { lengths = { 2 } }) end,
      'lengths must share 6 modules'
   )
   local net = models.mlp()
   check.raises(function() nn.Pipeline(net):step(batch()) end, 'option loss')
   if size > 1 then
      local replicated = nn.DistributedDataParallel(models.mlp()).module
      check.raises(function() nn.Pipeline(replicated) end, 'lacks the option mesh')
   end
   local longer = models.mlp()
   local pipeline = nn.Pipeline(longer)
   longer:add(nn.Tanh())
   check.raises(function() pipeline:forward((batch())) end, 'had 6 modules, and now has 7')
   if rank < size - 1 then
      check.raises(function() net:get(6):forward(torch.ones(6)) end, 'belongs to stage ' .. size)
   end
end)

local LAYOUTS = {
   function(net) return net end,
   function(net) return nn.FullyShardedDataParallel(net) end,
   function(net)
      return net:toGlobal { sbp = { ['0.weight'] = S(2), ['3.*'] = S(1, { chunks = 2 }) } }
   end,
   function(net) return nn.Pipeline(net) end,
}

case('a checkpoint loads in any other layout', function()
   local twin = models.mlp():requireGrad()
   local stepped, folder = optim.Adam(twin, { lr = 0.1 }), 'checkpoints/any'
   models.backward(twin, batch())
   stepped:step()
   local extras = {
      step = 1 / 3,
      name = 'a/b\n"\255',
      flags = { true, false, [0] = -1 / 0 },
      none = {},
      scalar = F.sum(torch.ones(2)),
      ids = torch.LongTensor { 2 ^ 60 },
   }
   checkpoint.save({ model = twin, optimizer = stepped, extras = extras }, folder)
   for _, layOut in ipairs(require('pl.List')(LAYOUTS):extend(LAYOUTS)) do
      local net = models.mlp():requireGrad()
      layOut(net)
      local state = checkpoint.load(
         { model = net, optimizer = optim.Adam(net), extras = {} },
         { checkpointId = folder }
      )
      check.close(extras, state.extras, 0)
      check.equal(0.1, state.optimizer.paramGroups[1].lr)
      for i, x in ipairs(net:parameters()) do
         local own, expected = state.optimizer.state[x], stepped.state[twin:parameters()[i]]
         check.close(
            { twin:parameters()[i]:detach(), expected.expAvg, 1 },
            { x:fullTensor():detach(), own.expAvg:fullTensor(), own.step },
            0
         )
         check.equal(x.sbp, own.expAvg.sbp)
      end
      checkpoint.save(state, folder)
   end
   check.close(twin:stateDict(), checkpoint.load({}, folder).model, 0)
end)

case('a checkpoint gives each rank back the values that were its own', function(rank)
   local state = { at = rank, drawn = torch.Tensor { 1, rank }, best = 0.5 }
   checkpoint.save(state, 'checkpoints/own')
   check.close(state, checkpoint.load({ at = 0, drawn = torch.zeros(2) }, 'checkpoints/own'), 0)
   local shared = torch.zeros(2):toGlobal { sbp = torch.sbp.broadcast }
   check.close({ 1, 0 }, checkpoint.load({ drawn = shared }, 'checkpoints/own').drawn:toLocal())
end)

case('a checkpoint that does not fit changes nothing', function()
   local function stateOf(class, second, step)
      local net = nn.FullyShardedDataParallel(models.mlp():requireGrad())
      local first = optim.SGD(net, { lr = step })
      return { a = net, b = first, c = class(net), d = second, step = step }
   end
   checkpoint.save(stateOf(optim.Adam, nn.Linear(2, 2), 1), 'checkpoints/other')
   for message, state in
      require('pl.tablex').sort {
         ['c does not fit'] = stateOf(optim.SGD, nn.Linear(2, 2), 2),
         ['the model has no d/bias'] = stateOf(optim.Adam, nn.Linear(2, 2, false), 2),
      }
   do
      local weight = state.a.module:get(1).weight
      local before = weight:fullTensor():detach():clone()
      check.raises(function() checkpoint.load(state, 'checkpoints/other') end, message)
      check.close(
         { before, 2, 2 },
         { weight:fullTensor():detach(), state.b.paramGroups[1].lr, state.step }
      )
   end
end)

case('each rank writes its own part, and an error reaches all', function(rank, size)
   local folder, x = 'checkpoints/parts', torch.Tensor(2, 3):fill(rank):toGlobal { sbp = S(1) }
   check.equal(false, checkpoint.exists(folder))
   check.raises(function() checkpoint.load({}, folder) end, 'there is no checkpoint')
   checkpoint.save({ x = x * 2 }, folder)
   checkpoint.save({ x = x, own = { [rank] = rank } }, folder)
   check.equal(size + 1, #require('pl.dir').getfiles(folder))
   local file = ('%s/part-2-rank-%d.safetensors'):format(folder, rank)
   check.close(x:toLocal(), torch.safetensors.load(file).x)
   check.equal(rank, checkpoint.load({ own = {} }, folder).own[rank])
   check.raises(
      function() checkpoint.save({ x = x * 2, f = rank == size - 1 and print or nil }, folder) end,
      'f is'
   )
   local y = x * 5
   check.raises(function() checkpoint.load({ x = y, z = torch.ones(1) }, folder) end, 'has no z')
   check.raises(function() checkpoint.load({ x = torch.ones(7) }, folder) end, 'but 7 here')
   if rank == size - 1 then os.remove(file) end
   check.raises(function() checkpoint.load({ x = y }, folder) end, 'part-2-rank-' .. size - 1)
   check.close(x:toLocal() * 5, y:toLocal())
end)

return cases
