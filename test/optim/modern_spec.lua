local S = optim.lrScheduler

local function throughFile(value)
   local path = os.tmpname()
   torch.save(path, value)
   value = torch.load(path)
   os.remove(path)
   return value
end

-- Steps `first` to `last`, on a loss that fades so that the moments fall as well as rise.
local function train(optimizer, x, first, last, scheduler)
   for t = first, last do
      optimizer:step(function()
         optimizer:zeroGrad()
         local loss = torch.pow(x - 1, 2) / t ^ 2 + x / t
         loss:sum():backward()
      end)
      if scheduler then scheduler:step() end
   end
   return x
end

-- Where PyTorch's optimizers take {1, -2} in six such steps.
local CASES = {
   {
      'SGD',
      { lr = 0.1, momentum = 0.9, dampening = 0.5, weightDecay = 0.1 },
      { 0.24910408916, 0.63296948876 },
   },
   {
      'SGD',
      { lr = 0.1, momentum = 0.8, nesterov = true, maximize = true },
      { 1.943692489, -4.9241236357 },
   },
   { 'Adam', { lr = 0.1, eps = 0.01, weightDecay = 0.2 }, { 0.47949270136, -1.5771422526 } },
   { 'Adam', { lr = 0.1, betas = { 0.8, 0.5 }, amsgrad = true }, { 0.5967381657, -1.7135471032 } },
   { 'AdamW', { lr = 0.1, maximize = true }, { 1.518039094, -2.3818608014 } },
   { 'RMSprop', { alpha = 0.9, weightDecay = 0.1 }, { 0.9182471234, -1.9522991416 } },
   { 'RMSprop', { momentum = 0.9, centered = true }, { 0.18417539176, -1.427701778 } },
   { 'Adagrad', { lrDecay = 0.2, initialAccumulatorValue = 2 }, { 0.98875427667, -1.9881782177 } },
}

describe('the optimizer classes', function()
   it("take both results of a module's `parameters`, as PyTorch's habit gives them", function()
      local layer = nn.Linear(1, 1, false)
      local optimizer = optim.SGD(layer:parameters())
      layer.weight:fill(1)
      layer.gradWeight:fill(100)
      optimizer:step()
      assert.close(0.9, layer.weight[1][1])
   end)

   for number, case in ipairs(CASES) do
      local name, options, expected = unpack(case)

      it(("give PyTorch's values: %s, case %d"):format(name, number), function()
         for _, type in ipairs { 'torch.DoubleTensor', 'torch.FloatTensor' } do
            local x = torch.Tensor({ 1, -2 }):type(type):requireGrad()
            assert.close(expected, train(optim[name](x, options), x, 1, 6))
         end
      end)

      it(('resume from a file bit for bit: %s, case %d'):format(name, number), function()
         local function scheduled(optimizer)
            local parts = { S.LinearLR(optimizer), S.CosineAnnealingLR(optimizer, 6) }
            return optimizer, S.SequentialLR(optimizer, parts, { 5 })
         end
         local x = torch.randn(7, 5):float():t():requireGrad()
         local optimizer, scheduler = scheduled(optim[name](x, options))
         train(optimizer, x, 1, 3, scheduler)
         local snapshot = { optimizer:stateDict(), scheduler:stateDict() }
         local y = throughFile(x:detach()):requireGrad()
         train(optimizer, x, 4, 9, scheduler)

         local saved = throughFile(snapshot)
         optimizer, scheduler = scheduled(optim[name](y))
         optimizer:loadStateDict(saved[1])
         scheduler:loadStateDict(saved[2])
         assert.close(x, train(optimizer, y, 4, 9, scheduler), 0)
      end)
   end

   it('give each group its own options, and skip parameters without a gradient', function()
      local a, b, idle = torch.ones(1):requireGrad(), torch.ones(1):requireGrad(), torch.ones(1)
      local groups = { { params = { a, idle:requireGrad() } }, { params = b, lr = 0.25 } }
      local optimizer = optim.SGD(groups, { lr = 1, weightDecay = 1 })
      torch.add(a, b):backward()
      optimizer:step()
      assert.close({ { -1 }, { 0.5 }, { 1 } }, { a, b, idle })
   end)

   it("zero a module's gradients in place, and leave frozen parameters alone", function()
      local layer = nn.Linear(2, 1):requireGrad()
      local optimizer, bias = optim.AdamW(layer, { lr = 0.5 }), layer.bias:detach():clone()
      layer.bias:requireGrad(false)
      layer:forward(torch.ones(2)):backward()
      optimizer:step()
      optimizer:zeroGrad()
      assert.is_true(rawequal(layer.weight.grad, layer.gradWeight))
      assert.close({ { { 0, 0 } }, bias }, { layer.gradWeight, layer.bias })
   end)

   it("step an untracked module by its backward pass's gradients", function()
      local layer, input = nn.Linear(2, 1), torch.Tensor { 1, 2 }
      local optimizer = optim.SGD(layer, { lr = 1 })
      layer.weight:zero()
      for _ = 1, 2 do
         optimizer:zeroGrad()
         layer:forward(input)
         layer:backward(input, torch.ones(1))
         optimizer:step()
      end
      assert.close({ { -2, -4 } }, layer.weight)
   end)

   it('step tied layers once, whether or not they share their gradients', function()
      local all = { 'weight', 'bias', 'gradWeight', 'gradBias' }
      for _, fields in ipairs { { 'weight', 'bias' }, all } do
         local first = nn.Linear(1, 1)
         first.weight:fill(3)
         first.bias:zero()
         local net = nn.Sequential():add(first):add(first:clone(unpack(fields))):add(first)
         local optimizer = optim.SGD(net:requireGrad(), { lr = 1, weightDecay = 1 })
         net:forward(torch.ones(1)):backward()
         optimizer:step()
         assert.close({ { -27 } }, first.weight)
         assert.are.equal(2, #optimizer.paramGroups[1].params)
      end
   end)

   it('add up the gradients of a matrix and its transpose', function()
      local weight = torch.zeros(2, 3)
      local a, b = weight:detach():requireGrad(), weight:t():requireGrad()
      local optimizer = optim.SGD({ a, b }, { lr = 1 })
      torch.add(a[1]:sum(), b[1]:sum()):backward()
      optimizer:step()
      assert.close({ { -2, -1, -1 }, { -1, 0, 0 } }, weight)
   end)

   it('refuse options and parameters that make no sense', function()
      local x = torch.ones(2):requireGrad()
      assert.raises(function() optim.Adam(x, { lr = -1 }) end, 'lr', '-1')
      assert.raises(function() optim.Adam(x, { lr = 0 / 0 }) end, 'lr', 'nan')
      assert.raises(function() optim.Adam(x, { betas = { 0.9, 1 } }) end, 'betas', '{0.9, 1}')
      assert.raises(function() optim.SGD(x, { nesterov = true }) end, 'momentum')
      assert.raises(function() optim.SGD { { params = x, learningRate = 1 } } end, 'learningRate')
      assert.raises(function() optim.SGD { { params = x }, { params = x } } end, 'earlier group')
      assert.raises(function() optim.SGD(x * 2) end, 'computed from')
      assert.raises(function() optim.SGD {} end, 'no parameters')
      assert.raises(function() optim.SGD { x, 'bias' } end, '"bias"')
   end)

   it('refuse a state that does not fit, and keep their own', function()
      local x = torch.ones(3):requireGrad()
      local source, target = optim.Adam(x, { lr = 0.5 }), optim.Adam(torch.ones(4):requireGrad())
      train(source, x, 1, 1)
      assert.raises(function() target:loadStateDict(source:stateDict()) end, 'is 4', 'is 3')
      assert.raises(function() target:loadStateDict(optim.SGD(x):stateDict()) end, 'unknown option')
      assert.raises(function() target:loadStateDict {} end, 'paramGroups')
      assert.are.equal(1e-3, target.paramGroups[1].lr)
   end)
end)

describe('the schedulers', function()
   local optimizer
   before_each(function() optimizer = optim.SGD(torch.zeros(1):requireGrad(), { lr = 8 }) end)

   local function assertRates(expected, scheduler, metrics)
      local rates = { optimizer.paramGroups[1].lr }
      for i = 2, #expected do
         scheduler:step(metrics and metrics[i - 1])
         rates[i] = scheduler:getLastLr()[1]
      end
      assert.close(expected, rates)
   end

   it(
      'StepLR lowers the rate at even intervals',
      function() assertRates({ 8, 8, 4, 4, 2 }, S.StepLR(optimizer, 2, { gamma = 0.5 })) end
   )

   it(
      'MultiStepLR counts a repeated milestone twice',
      function()
         assertRates({ 8, 4, 4, 1, 1 }, S.MultiStepLR(optimizer, { 3, 1, 3 }, { gamma = 0.5 }))
      end
   )

   it('LambdaLR follows its function, which a saved state leaves out', function()
      local function inverse(epoch) return 1 / (epoch + 1) end
      local scheduler = S.LambdaLR(optimizer, inverse)
      assertRates({ 8, 4, 8 / 3 }, scheduler)
      local state = torch.deserialize(torch.serialize(scheduler:stateDict()), { safe = true })
      local resumed = S.LambdaLR(optimizer, { inverse })
      resumed:loadStateDict(state)
      resumed:step()
      assert.close({ 2 }, resumed:getLastLr())
      assert.raises(function()
         S.LambdaLR(optimizer, function() end)
      end, 'the factor must be')
   end)

   it('ExponentialLR goes on from a rate that was changed by hand', function()
      local scheduler = S.ExponentialLR(optimizer, 0.5)
      assertRates({ 8, 4, 2 }, scheduler)
      optimizer.paramGroups[1].lr = 6
      assertRates({ 6, 3 }, scheduler)
   end)

   it(
      'LinearLR stays at its end',
      function()
         assertRates(
            { 2, 4, 6, 8, 8 },
            S.LinearLR(optimizer, { startFactor = 0.25, totalIters = 3 })
         )
      end
   )

   it(
      'CosineAnnealingLR rises again past its end',
      function()
         assertRates({ 8, 5, 2, 5, 8, 5, 2, 5 }, S.CosineAnnealingLR(optimizer, 2, { etaMin = 2 }))
      end
   )

   it('SequentialLR starts each part from the base rate', function()
      local parts = {
         S.ExponentialLR(optimizer, 0.5),
         S.LinearLR(optimizer, { startFactor = 0.5, totalIters = 2 }),
      }
      assertRates({ 8, 4, 2, 4, 6, 8 }, S.SequentialLR(optimizer, parts, { 3 }))
   end)

   it('ReduceLROnPlateau waits out its patience and its cooldown, down to minLr', function()
      local options = { factor = 0.5, patience = 1, cooldown = 1, minLr = 3 }
      local metrics = { torch.Tensor { 5 }, 5, 0 / 0, 5, 5, 5, 4 }
      assertRates({ 8, 8, 8, 4, 4, 4, 3, 3 }, S.ReduceLROnPlateau(optimizer, options), metrics)
   end)

   it('ReduceLROnPlateau resumes with its best metric', function()
      local scheduler = S.ReduceLROnPlateau(optimizer, { mode = 'max', patience = 0 })
      scheduler:step(5)
      local resumed = S.ReduceLROnPlateau(optimizer)
      resumed:loadStateDict(throughFile(scheduler:stateDict()))
      assertRates({ 8, 0.8, 0.8 }, resumed, { 4, 6 })
   end)

   it('refuse arguments and states that make no sense', function()
      local step = S.StepLR(optimizer, 1)
      assert.raises(function() S.StepLR(optimizer, 0) end, 'stepSize', '0')
      assert.raises(function() S.StepLR({}, 1) end, 'optimizer')
      assert.raises(function() S.LinearLR(optimizer, { iters = 1 }) end, 'iters')
      assert.raises(function() S.SequentialLR(optimizer, { step }, { 2 }) end, '2 schedulers')
      assert.raises(function() S.ReduceLROnPlateau(optimizer):step() end, 'number')
      assert.raises(function() step:step(0.5) end, 'no argument')
      assert.raises(
         function() S.LinearLR(optimizer):loadStateDict(step:stateDict()) end,
         'LinearLR'
      )
   end)
end)
