local F = nn.functional

local function network()
   torch.manualSeed(1)
   return nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1)):float():requireGrad()
end

local function batch(isSpoiled)
   local x = torch.range(1, 6):float():view(2, 3) / 6
   return x, torch.FloatTensor { { 1 }, { isSpoiled and 1e38 or -1 } }
end

local function lossOf(model, x, y) return F.mseLoss(model:forward(x), y) end

local function assertSameWeights(expected, actual, tolerance)
   local state = actual:stateDict()
   for key, x in pairs(expected:stateDict()) do
      assert.close(x, state[key], tolerance or 0)
   end
end

-- A model after so many plain steps of Adam.
local function trained(steps, beforeStep)
   local model = network()
   local optimizer = optim.Adam(model, { lr = 0.1, eps = 0.1 })
   for _ = 1, steps do
      optimizer:zeroGrad()
      lossOf(model, batch()):backward()
      if beforeStep then beforeStep(model) end
      optimizer:step()
   end
   return model
end

local function clip(model) nn.utils.clipGradNorm(model, 0.1) end

describe('optim.GradScaler', function()
   local model, optimizer, scaler
   before_each(function()
      model, scaler = network(), optim.GradScaler { growthInterval = 2 }
      optimizer = optim.Adam(model, { lr = 0.1, eps = 0.1 })
   end)

   local function backward(isSpoiled)
      optimizer:zeroGrad()
      scaler:scale(lossOf(model, batch(isSpoiled))):backward()
   end

   local function step(isSpoiled)
      backward(isSpoiled)
      scaler:step(optimizer)
      scaler:update()
   end

   -- Five finite steps and two that overflow, by `take`. The scale is the same however it is done.
   local function run(take)
      local scales = {}
      for i, isSpoiled in ipairs { false, false, true, false, true, false, false } do
         take(isSpoiled)
         scales[i] = scaler:getScale() / 2 ^ 14
      end
      assert.are.same({ 4, 8, 4, 4, 2, 2, 4 }, scales)
   end

   it('takes the finite steps as if unscaled, skips the others, and moves its scale', function()
      run(step)
      assertSameWeights(trained(5), model)
      assert.are.equal(5, optimizer.state[model:get(1).weight].step)
   end)

   it('lets gradients be added up, and clipped once they are unscaled', function()
      run(function(isSpoiled)
         optimizer:zeroGrad()
         scaler:scale(lossOf(model, batch(isSpoiled)) / 2):backward()
         scaler:scale(lossOf(model, batch()) / 2):backward()
         scaler:unscale(optimizer)
         clip(model)
         scaler:step(optimizer)
         scaler:update()
      end)
      assertSameWeights(trained(5, clip), model, 1e-6)
   end)

   it('works through a checkpoint, and through a graph that is captured once', function()
      local function loss(x, y) return scaler:scale(lossOf(model, x, y)) end
      local graph = nn.Graph(loss)
      local function checkpointed(...) return torch.autograd.checkpoint(loss, ...) end
      for _, call in ipairs { graph, checkpointed } do
         model:loadStateDict(network():stateDict())
         optimizer = optim.Adam(model, { lr = 0.1, eps = 0.1 })
         scaler:update(2 ^ 16)
         run(function(isSpoiled)
            optimizer:zeroGrad()
            call(batch(isSpoiled)):backward()
            scaler:step(optimizer)
            scaler:update()
         end)
         assertSameWeights(trained(5), model, 1e-6)
      end
      assert.are.equal(1, graph:stats().captures)
   end)

   it("serves a graph's training step, whose loss and gradients are not scaled", function()
      local graph = nn.Graph(function(x, y) return lossOf(model, x, y), 'more' end, {
         optimizer = optimizer,
         scaler = scaler,
         beforeStep = function() clip(model) end,
      })
      run(function(isSpoiled)
         local expected = lossOf(model, batch()):item()
         local loss, more = graph(batch(isSpoiled))
         assert.are.equal('more', more)
         if not isSpoiled then assert.close(expected, loss:item(), 1e-6) end
      end)
      assertSameWeights(trained(5, clip), model, 1e-6)
      assert.are.equal(1, graph:stats().captures)
      assert.raises(function() graph:save(os.getenv('PWD') .. '/absent/x') end, 'with a scaler')
   end)

   it("refuses a graph's step that would leave the gradients scaled", function()
      local function scaled(x, y) return scaler:scale(lossOf(model, x, y)) end
      for _, options in ipairs { {}, { scaler = scaler } } do
         options.optimizer = optimizer
         assert.raises(function() nn.Graph(scaled, options)(batch()) end, 'the option scaler')
      end
      assert.raises(function() nn.Graph(scaled, { scaler = scaler }) end, 'needs an optimizer')
      assertSameWeights(network(), model)
   end)

   it("keeps the small gradients of Torch7's passes, and refuses one that is in half", function()
      local layer, criterion = nn.Linear(1, 1):float(), nn.MSECriterion():float()
      layer.weight:zero()
      layer.bias:zero()
      layer:zeroGradParameters()
      local x, y = torch.ones(10000, 1):float(), torch.FloatTensor(10000, 1):fill(1e-4)
      local output = torch.autocast('half', layer.forward, layer, x)
      layer:backward(x, scaler:scale(criterion:backward(output:float(), y)))
      assert.close(-2, layer.gradBias[1] / scaler:getScale() * 1e4, 0.01)
      assert.raises(function() scaler:scale(criterion:backward(output, y)) end, 'output:float()')
   end)

   it("serves Torch7's backward", function()
      model = nn.Sequential(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 1)):float()
      model:loadStateDict(network():stateDict())
      optimizer = optim.Adam(model, { lr = 0.1, eps = 0.1 })
      run(function(isSpoiled)
         local x, y = batch(isSpoiled)
         optimizer:zeroGrad()
         model:backward(x, scaler:scale(nn.MSECriterion():float():backward(model:forward(x), y)))
         scaler:step(optimizer)
         scaler:update()
      end)
      assertSameWeights(trained(5), model, 1e-6)
   end)

   it("serves Torch7's methods, and leaves no trace of a skipped step", function()
      for _, classic in ipairs { optim.adam, optim.nag } do
         local x, plain, config, plainConfig = torch.ones(2), torch.ones(2), {}, {}
         scaler:update(2 ^ 16)
         run(function(isSpoiled)
            local function objective(at) return 7, scaler:scale(at * (isSpoiled and 1 / 0 or 1)) end
            local result, losses = scaler:step(classic, objective, x, config)
            scaler:update()
            assert.is_true(rawequal(x, result) and losses[1] == 7)
            if not isSpoiled then
               classic(function(at) return 7, at:clone() end, plain, plainConfig)
            end
         end)
         assert.close(plain, x, 0)
      end
      local function bowl(at) return at:dot(at), scaler:scale(at * 2) end
      assert.raises(function() scaler:step(optim.lbfgs, bowl, torch.ones(2)) end, 'only once')
   end)

   it('lets each optimizer skip by itself, and divides a common gradient once', function()
      local a, b = torch.ones(1):requireGrad(), torch.ones(1):requireGrad()
      local optimizers = { optim.SGD(a, { lr = 1 }), optim.SGD({ a, b }), optim.SGD(a, { lr = 2 }) }
      for _, loss in ipairs(scaler:scale { a:sum(), (b * math.huge):sum() }) do
         loss:backward()
      end
      for _, each in ipairs(optimizers) do
         scaler:step(each)
      end
      scaler:update()
      assert.are.same({ -2, 1, 2 ^ 15 }, { a:item(), b:item(), scaler:getScale() })
   end)

   it('never lets the scale reach 0 or infinity', function()
      scaler =
         optim.GradScaler { growthInterval = 1, growthFactor = 2 ^ 50, backoffFactor = 2 ^ -50 }
      local x = torch.zeros(1):requireGrad()
      for _, case in ipairs { { 0, 2 ^ 116 }, { 0 / 0, 2 ^ -84 } } do
         for _ = 1, 10 do
            x.grad = scaler:scale(torch.Tensor { case[1] })
            scaler:step(optim.SGD(x))
            scaler:update()
         end
         assert.are.equal(case[2], scaler:getScale())
      end
      assert.raises(function() scaler:update(0) end, 'the new scale')
      assert.raises(function() optim.GradScaler { initScale = 1 / 0 } end, 'initScale')
      assert.raises(function() scaler:setBackoffFactor(0) end, 'backoffFactor')
   end)

   it('refuses calls out of order', function()
      assert.raises(function() scaler:step(optimizer) end, 'nothing has been scaled')
      local loss = scaler:scale(lossOf(model, batch()))
      assert.raises(function() scaler:update() end, 'call step first')
      loss:backward()
      scaler:unscale(optimizer)
      assert.raises(function() scaler:unscale(optimizer) end, 'already been called')
      assert.raises(function() scaler:step(optimizer, print) end, 'closure')
      scaler:step(optimizer)
      assert.raises(function() scaler:unscale(optimizer) end, 'before step')
      assert.raises(function() scaler:step(optimizer) end, 'already been called')
      assertSameWeights(trained(1), model)
   end)

   it('refuses half gradients, and what is no tensor or no optimizer', function()
      local x = torch.ones(1):half():requireGrad()
      local loss = scaler:scale(x:sum())
      assert.are.same({ 'torch.FloatTensor', 65536 }, { loss:type(), loss:item() })
      loss:backward()
      assert.raises(function() scaler:step(optim.SGD(x)) end, 'keep the parameters in float')
      assert.raises(function() scaler:scale(1) end, 'floating tensor')
      assert.raises(function() scaler:step(model) end, 'expected an optimizer')
   end)

   it('does nothing when it is not enabled', function()
      scaler = optim.GradScaler { enabled = false }
      step()
      assertSameWeights(trained(1), model)
      assert.are.same(
         { 1, false, {} },
         { scaler:getScale(), scaler:isEnabled(), scaler:stateDict() }
      )
      assert.raises(function() optim.GradScaler():loadStateDict({}) end, 'not enabled')
   end)

   it('goes on from its state dict, or from a saved copy', function()
      scaler:setGrowthFactor(4)
      step(true)
      step()
      local loaded, copy = optim.GradScaler(), torch.deserialize(torch.serialize(scaler))
      loaded:loadStateDict(scaler:stateDict())
      for _, resumed in ipairs { loaded, copy } do
         scaler = resumed
         step()
         assert.are.same({ 2 ^ 17, 4 }, { scaler:getScale(), scaler:getGrowthFactor() })
      end
   end)
end)
