-- Meshes, and modules whose parameters are laid out on them.
local check = require 'test.ranks.check'
local models = require 'test.ranks.models'

local F, dist, sbp = nn.functional, torch.distributed, torch.sbp
local B, P, S = sbp.broadcast, sbp.partialSum, sbp.split

local cases = {}
local function case(name, run) table.insert(cases, { name, run }) end

local function spread(x, layout) return x:toGlobal({ sbp = B }):toGlobal { sbp = layout } end

case('a mesh has a group along each dimension', function(rank, size)
   local rows = size % 2 == 0 and 2 or 1
   local ranks = torch.range(0, size - 1):view(-1, rows):t()
   local mesh = dist.DeviceMesh('cpu', ranks:totable(), { meshDimNames = { 'a', 'b' } })
   check.close({ rank % rows, math.floor(rank / rows) }, mesh:getCoordinate())
   check.equal(mesh.b, mesh[2])
   check.raises(function() return mesh.c end, 'has no dimension')
   local x, all = torch.Tensor { rank }, torch.Tensor(mesh:size('b'))
   dist.allGather(all, x, { group = mesh.b })
   check.close(ranks[rank % rows + 1], all)
   dist.broadcast(x, rank - rank % rows, { group = mesh.a })
   check.close({ rank - rank % rows }, x)
   local y = torch.ones(2, 3):toGlobal { mesh = mesh, sbp = { S(1), P } }
   check.equal(mesh, y.mesh)
   check.close(torch.ones(2 * rows, 3) * size / rows, y:fullTensor())
   check.equal(mesh.a, torch.ones(2):toGlobal({ mesh = mesh.a, sbp = B }).mesh)
   check.raises(function() dist.initDeviceMesh { size + 1 } end, 'the job has ' .. size)
   check.raises(function() dist.DeviceMesh { { 0 }, { 1, 2 } } end, 'equally long')
   check.raises(function() y:toGlobal { sbp = B } end, 'a layout for each dimension')
   check.raises(function() dist.allReduce(x, { group = mesh }) end, 'one dimension')
   check.raises(function() return y + spread(torch.ones(2 * rows, 3), B) end, 'different meshes')
end)

local function images() return torch.randn(5, 4, 6, 6) end
local function sequences() return torch.randn(4, 3, 6) end

local LAYERS = {
   function() return nn.Linear(6, 5), sequences() end,
   function() return nn.LookupTable(7, 3), torch.LongTensor(4, 2):random(7) end,
   function() return nn.Embedding(7, 3, { paddingIdx = 2 }), torch.LongTensor(4, 2):random(7) end,
   function()
      return nn.Sequential(
         nn.SpatialConvolution(4, 3, 3, 3),
         nn.SpatialBatchNormalization(3),
         nn.ReLU(true),
         nn.SpatialMaxPooling(2, 2),
         nn.View(-1, 12)
      ),
         images()
   end,
   function()
      return nn.Sequential(nn.Conv2d(4, 6, 3, { groups = 2 }), nn.GroupNorm(3, 6), nn.PReLU(6)),
         images()
   end,
   function()
      return nn.Sequential(nn.ConvTranspose2d(4, 3, 2), nn.AdaptiveAvgPool2d(2), nn.Flatten()),
         images()
   end,
   function()
      return nn.Sequential(nn.RMSNorm(6), nn.SiLU(), nn.CMul(1, 1, 6), nn.LogSoftMax()), sequences()
   end,
   function()
      return nn.TransformerEncoderLayer(6, 3, { dimFeedforward = 5, dropout = 0 }), sequences()
   end,
   function() return nn.LSTM(6, 5), sequences() end,
   function() return nn.GRU(6, 5), sequences() end,
   function()
      return nn.Sequential(
         nn.ConcatTable():add(nn.Linear(6, 2)):add(nn.Linear(6, 3)),
         nn.JoinTable(3),
         nn.Mean(2)
      ),
         sequences()
   end,
   function() return nn.TemporalConvolution(6, 4, 2), sequences() end,
}

local function first(output) return torch.isTensor(output) and output or output[1] end

case('stock layers give the values, the gradients and the statistics of local ones', function()
   for i, make in ipairs(LAYERS) do
      for _, layouts in ipairs { { S(1), B }, { S(2), S(-1) }, { B, S(1) } } do
         local twin, x = make()
         local model = twin:clone():toGlobal({ sbp = layouts[1] }):requireGrad()
         local expected, actual =
            first(twin:requireGrad():forward(x)), first(model:forward(spread(x, layouts[2])))
         check.close(expected:detach(), actual:fullTensor():detach())
         F.sum(expected ^ 2):backward()
         F.sum(actual ^ 2):backward()
         models.checkAlike(twin, model, 1e-8)
         for name, value in pairs(twin:stateDict()) do
            check.equal(true, model:stateDict()[name].sbp ~= nil or i)
            if name:find('running_mean') then
               check.close(value, model:stateDict()[name]:fullTensor())
            end
         end
      end
   end
end)

case("Torch7's passes work on them", function()
   local twin = models.mlp()
   local model, criterion = twin:clone():toGlobal { sbp = S(1) }, nn.CrossEntropyCriterion()
   for rows = 3, 5 do
      local x, labels = models.batch(rows)
      for _, net in ipairs { twin, model } do
         net:zeroGradParameters()
         criterion:forward(net:forward(x), labels)
         net:backward(x, criterion:backward(net.output, labels))
         net:updateParameters(0.1)
      end
      check.close(twin.gradInput, model.gradInput:fullTensor())
      models.checkAlike(twin, model)
   end
end)

local COLUMNS_THEN_ROWS = { ['3.*'] = S(1), ['5.weight'] = S(2) }

case("take the first rank's values, in place, and train as one process does", function(rank)
   local twin = models.mlp()
   local model = twin:clone():requireGrad()
   local weight = model:get(4).weight
   weight:detach():add(rank)
   model:toGlobal { sbp = COLUMNS_THEN_ROWS }
   check.equal(S(1), weight.sbp)
   check.equal(B, model:get(6).bias.sbp)
   local optimizer = models.train(
      twin:requireGrad(),
      model,
      function() return models.batch(4) end,
      function(...) models.backward(model, ...) end
   )
   check.equal(S(1), optimizer.state[weight].expAvg.sbp)
   check.equal(S(1), weight.grad.sbp)
   check.equal(S(1), model:float():get(4).weight.sbp)
   models.checkAlike(twin:float(), model, 1e-6)
end)

case('keep their ties', function()
   local function batch() return torch.LongTensor(6):random(7), torch.LongTensor(6):random(7) end
   local twin, model = models.tied():requireGrad(), models.tied():requireGrad()
   model:loadStateDict(twin:stateDict())
   model:toGlobal { sbp = { ['0.weight'] = S(1) } }
   models.train(twin, model, batch, function(...) models.backward(model, ...) end)

   local up, down = nn.Linear(5, 3), nn.Linear(3, 5)
   down.weight:set(up.weight:t())
   twin = nn.Sequential(up, nn.Tanh(), down)
   model = twin:clone():toGlobal({ sbp = { ['0.weight'] = S(1) } }):requireGrad()
   check.equal(S(2), model:get(3).weight.sbp)
   local x, labels = models.batch(4)
   for _, net in ipairs { twin:requireGrad(), model } do
      models.backward(net, x, labels)
      optim.SGD(net, { lr = 0.1 }):step()
   end
   check.close(down.weight:detach(), model:get(3).weight:fullTensor():detach())
end)

case('run under an autocast, with a scaler', function()
   local twin = models.mlp():float()
   local model = twin:clone():toGlobal { sbp = COLUMNS_THEN_ROWS }
   local x, labels = models.batch(8)
   for _, net in ipairs { twin, model } do
      local optimizer, scaler =
         optim.SGD(net:requireGrad(), { lr = 0.1 }), optim.GradScaler { initScale = 256 }
      local scores = torch.autocast('half', net.forward, net, x:float())
      check.equal('torch.HalfTensor', scores:type())
      scaler:scale(F.crossEntropy(scores:float(), labels)):backward()
      scaler:step(optimizer)
      scaler:update()
   end
   models.checkAlike(twin, model, 3e-3)
end)

case('drop the same elements in both passes', function(rank)
   torch.manualSeed(rank)
   for _, layout in ipairs { B, S(1), S(2) } do
      for _, wrap in ipairs { function(f) return f end, nn.Graph } do
         local x = spread(torch.ones(9, 40), layout):requireGrad()
         local y = wrap(function(input) return F.dropout(input) end)(x)
         y:backward(spread(torch.ones(9, 40), S(1)))
         local kept = y:fullTensor():detach()
         check.close(kept, x.grad:fullTensor())
         check.identical(kept)
         check.equal(
            false,
            kept[1]:equal(kept[9]) or kept:sub(1, 1, 1, 10):equal(kept:sub(1, 1, 31, 40))
         )
      end
   end
end)

local function tinyModel(kind)
   local settings = kind == 'gpt2'
         and {
            n_embd = 12,
            n_head = 3,
            n_layer = 2,
            attn_pdrop = 0,
            resid_pdrop = 0,
            embd_pdrop = 0,
         }
      or {
         hidden_size = 24,
         intermediate_size = 10,
         num_attention_heads = 6,
         num_key_value_heads = 3,
         num_hidden_layers = 2,
      }
   settings.model_type, settings.vocab_size = kind, 11
   return require('transformers').fromConfig(settings, { weights = 'double' }):requireGrad()
end

case('attend by heads, embed by rows and score by classes without gathering', function()
   for _, kind in ipairs { 'llama', 'qwen2', 'gpt2' } do
      local twin, ids = tinyModel(kind), torch.LongTensor(2, 5):random(11)
      local model = twin:clone():splitLayers()
      twin(ids, { labels = ids }).loss:backward()
      local runs = models.countRuns(function() model(ids, { labels = ids }).loss:backward() end)
      check.equal(nil, runs.gatherFallback)
      check.equal(true, (runs.allGather or 0) <= 1 or runs.allGather) -- of the largest scores
      models.checkAlike(twin, model, 1e-6)
      check.close(
         twin:generate({ 1, 2 }, { maxNewTokens = 3 }),
         model:generate({ 1, 2 }, { maxNewTokens = 3 })
      )
   end
end)

case('split a model that has an adapter', function()
   for _, kind in ipairs { 'llama', 'gpt2' } do
      local twin, ids = tinyModel(kind), torch.LongTensor(2, 5):random(11)
      local model = twin:addAdapter({ r = 2, targetModules = 'all-linear' }):clone():splitLayers()
      check.close(twin(ids).logits:detach(), model(ids).logits:fullTensor():detach(), 1e-6)
      local inner = model:findModules('transformers.LoRA')[1]
      check.equal(true, inner.base_layer.weight.sbp ~= B and inner.lora_A.weight.sbp == B)
   end
end)

case('draw one noise for all the ranks, whatever their seeds', function(rank)
   torch.manualSeed(rank)
   for _, class in ipairs { nn.Dropout, nn.SpatialDropout, nn.RReLU, nn.WhiteNoise } do
      local y = class():forward(spread(-torch.ones(4, 5, 2, 2), S(2)))
      check.identical(y:fullTensor())
      check.equal(true, y:min() < y:max())
   end
end)

case('show a fallback in the profile', function(_, size)
   local x = spread(torch.randn(6, 4), S(1))
   check.equal(nil, models.countRuns(function() x:sort(2) end).gatherFallback)
   check.equal(size > 1 and 1 or nil, models.countRuns(function() x:sort(1) end).gatherFallback)
end)

case(
   'take training steps in a graph, with work between each transfer and its wait',
   function(rank, size)
      local twin, ids = tinyModel('llama'), torch.LongTensor(2, 5):random(11)
      local model, steps = twin:clone():splitLayers(), {}
      for i, net in ipairs { twin, model } do
         steps[i] = nn.Graph(
            function(x) return net(x, { labels = x }).loss end,
            { optimizer = optim.SGD(net, { lr = 0.1 }) }
         )
      end
      for _ = 1, 3 do
         check.close(steps[1](ids:random(11)):item(), steps[2](ids):item(), 1e-6)
      end
      models.checkAlike(twin, model, 1e-6)
      check.equal(1, steps[2]:stats().captures)
      check.equal(nil, steps[2]:stats().ops.gatherFallback)
      local hidden = 0
      for between in steps[2]:ir():gmatch('= allReduce (.-)= wait ') do
         hidden = hidden + (between:find('= mm ') and 1 or 0)
      end
      -- In the backward pass, two for each layer and one for the head. Later ranks may have no
      -- heads.
      if rank == 0 then check.equal(size > 1 and 5 or 0, hidden) end
      check.raises(function() steps[2]:save('unused.graph') end, 'global tensors')
   end
)

case('are captured again for another layout, and reach Lua functions as they are', function()
   local Twice = torch.autograd.Function {
      forward = function(_, x) return check.equal(S(1), x.sbp) or x * 2 end,
      backward = function(_, g) return g * 2 end,
   }
   local graph = nn.Graph(function(x, total)
      total:add(x:detach():sum(1))
      return torch.tanh(Twice(x:toGlobal { sbp = S(1) }))
   end)
   local whole, total = torch.randn(5, 3):requireGrad(), spread(torch.zeros(1, 3), S(2))
   torch.tanh(whole * 2):sum():backward()
   for _, layout in ipairs { S(1), S(2), S(1) } do
      local x = spread(whole:detach(), layout):requireGrad()
      graph(x, total):sum():backward()
      check.close(whole.grad, x.grad:fullTensor())
   end
   check.equal(2, graph:stats().captures)
   check.close(whole:detach():sum(1) * 3, total:fullTensor())
end)

case('refuse what has no meaning', function(rank, size)
   local model = models.mlp()
   check.raises(
      function() model:toGlobal { sbp = { ['9.*'] = S(1) } } end,
      'no parameter or buffer "9.*"'
   )
   check.raises(function() model:toGlobal { sbp = { ['0.bias'] = S(2) } } end, '0.bias', 'split(2)')
   check.raises(
      function() model:toGlobal { sbp = { ['0.*'] = S(1), ['*.bias'] = B } } end,
      'different layouts'
   )
   check.raises(function() model:toGlobal { sbp = P } end, 'partial sum')
   check.equal(nil, model:get(1).weight.sbp)
   model:toGlobal { sbp = S(1) }
   check.raises(function() model:getParameters() end, 'global')
   check.raises(function() nn.DistributedDataParallel(model) end, 'option mesh')
   check.raises(function() torch.safetensors.save('unused', model:stateDict()) end, 'checkpoint')
   if size == 1 then return end
   check.raises(function() model:forward(torch.ones(2, 5) * rank) end, 'cannot mix', 'differs')
   check.raises(function() nn.Linear(2, 2 + rank):toGlobal { sbp = B } end, 'the models differ')
end)

return cases
