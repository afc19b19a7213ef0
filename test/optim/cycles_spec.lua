local S = optim.lrScheduler

local function newOptimizer(class, groups)
   local list = {}
   for i = 1, groups or 1 do
      list[i] = { params = torch.zeros(1), lr = 8 }
   end
   return (class or optim.SGD)(list)
end

-- The rates and the momenta of the last group, now and after each of `count` steps.
local function course(scheduler, count)
   local groups, lrs, momenta = scheduler.optimizer.paramGroups, {}, {}
   for i = 1, count + 1 do
      if i > 1 then scheduler:step() end
      local group = groups[#groups]
      lrs[i], momenta[i] = group.lr, group.betas and group.betas[1] or group.momentum
   end
   return lrs, momenta
end

local function linear(given)
   local options = { annealStrategy = 'linear', divFactor = 2, finalDivFactor = 4 }
   return require('pl.tablex').update(options, given)
end

describe('OneCycleLR', function()
   it('raises and lowers the rate, and does the opposite to a momentum or a first beta', function()
      for _, class in ipairs { optim.SGD, optim.RMSprop, optim.Adam } do
         local options = linear { totalSteps = 5, pctStart = 0.6, baseMomentum = 0.75 }
         local lrs, momenta = course(S.OneCycleLR(newOptimizer(class), 8, options), 4)
         assert.close({ 4, 6, 8, 4.5, 1 }, lrs)
         assert.close({ 0.95, 0.85, 0.75, 0.85, 0.95 }, momenta)
      end
   end)

   it('takes its required arguments by name too, as the other schedulers do', function()
      local named = S.OneCycleLR(newOptimizer(), { maxLr = 25, totalSteps = 8 })
      local plain = S.OneCycleLR(newOptimizer(), 25, { totalSteps = 8 })
      assert.are.same({ course(plain, 7) }, { course(named, 7) })
      local stepped = S.StepLR { optimizer = newOptimizer(), stepSize = 2, gamma = 0.5 }
      assert.close({ 8, 8, 4 }, (course(stepped, 2)))
      assert.close({ 8, 8 }, (course(S.MultiStepLR(newOptimizer(), {}), 1)))
      assert.raises(function() S.OneCycleLR(newOptimizer(), { totalSteps = 8 }) end, 'maxLr is')
   end)

   it('follows cosines by default', function()
      local scheduler = S.OneCycleLR(newOptimizer(), 25, { totalSteps = 8, pctStart = 0.625 })
      local swing = 12 * math.sqrt(0.5)
      assert.close(
         { 1, 13 - swing, 13, 13 + swing, 25, 18.75, 6.25, 0 },
         course(scheduler, 7),
         2e-4
      )
   end)

   it('has a third phase if asked, in which the momentum rests', function()
      local options = linear { epochs = 2, stepsPerEpoch = 4, pctStart = 0.375, threePhase = true }
      local lrs, momenta = course(S.OneCycleLR(newOptimizer(), 8, options), 7)
      assert.close({ 4, 6, 8, 6, 4, 3, 2, 1 }, lrs)
      assert.close({ 0.95, 0.9, 0.85, 0.9, 0.95, 0.95, 0.95, 0.95 }, momenta)
   end)

   it('skips a phase of no length, and never goes below its last rate', function()
      local function lrs(options) return (course(S.OneCycleLR(newOptimizer(), 8, options), 2)) end
      assert.close({ 8, 1, 1 }, lrs(linear { totalSteps = 2, pctStart = 0.5 }))
      assert.close({ 4, 8, 1 }, lrs(linear { totalSteps = 2, pctStart = 1 }))
   end)

   it('takes a value for each group, and leaves alone one that is added later', function()
      local optimizer = newOptimizer(optim.SGD, 2)
      local options = linear { totalSteps = 4, pctStart = 0.5, baseMomentum = { 0.1, 0.2 } }
      local scheduler = S.OneCycleLR(optimizer, { 2, 6 }, options)
      optimizer:addParamGroup { params = torch.zeros(1), lr = 7, momentum = 0.3 }
      scheduler:step()
      assert.close({ 2, 6, 7 }, scheduler:getLastLr())
      for i, group in ipairs(optimizer.paramGroups) do
         assert.close(i / 10, group.momentum)
      end
   end)

   it('leaves the momentum alone without cycleMomentum', function()
      local scheduler = S.OneCycleLR(newOptimizer(), 1, { totalSteps = 3, cycleMomentum = false })
      assert.are.same({ 0, 0, 0 }, select(2, course(scheduler, 2)))
   end)

   it('refuses a step beyond its length, and changes nothing', function()
      local scheduler = S.OneCycleLR(newOptimizer(), 1, { totalSteps = 3 })
      local lrs = course(scheduler, 3)
      assert.raises(function() scheduler:step() end, 'step 4', 'totalSteps is 3')
      assert.are.same({ 3, lrs[4] }, { scheduler.lastEpoch, course(scheduler, 0)[1] })
   end)

   it('refuses settings that do not fit, before it touches the optimizer', function()
      local optimizer = newOptimizer(optim.Adagrad)
      for problem, case in pairs {
         ['give either totalSteps'] = { 1 },
         ['both epochs and stepsPerEpoch'] = { 1, { epochs = 2 } },
         ['is 5, but'] = { 1, { totalSteps = 5, epochs = 2, stepsPerEpoch = 2 } },
         ['maxLr has 2 values for 1 groups'] = { { 1, 2 }, { totalSteps = 5 } },
         ['maxLr must be'] = { -1, { totalSteps = 5 } },
         ['pctStart must be'] = { 1, { totalSteps = 5, pctStart = 30 } },
         ['cycleMomentum = false'] = { 1, { totalSteps = 5 } },
      } do
         assert.raises(function() S.OneCycleLR(optimizer, case[1], case[2]) end, problem)
      end
      assert.are.equal(8, optimizer.paramGroups[1].lr)
   end)
end)

describe('CosineAnnealingWarmRestarts', function()
   it('steps to an epoch with a fraction, forwards or back, and goes on from there', function()
      local scheduler = S.CosineAnnealingWarmRestarts(newOptimizer(), 1, { tMult = 3 })
      scheduler:step(13)
      assert.close({ 8 }, scheduler:getLastLr())
      scheduler:step(1.5)
      assert.close({ 4 + 2 * math.sqrt(3), 4, 4 - 2 * math.sqrt(3) }, (course(scheduler, 2)))
      assert.are.equal(3, scheduler.lastEpoch)
      assert.raises(function() scheduler:step(-1) end, 'the epoch must be', '-1')
      assert.raises(function() scheduler:step(math.huge) end, 'the epoch must be')
   end)
end)

describe('a cycle', function()
   local function oneCycle(optimizer, lastEpoch)
      return S.OneCycleLR(optimizer, 1, { totalSteps = 12, lastEpoch = lastEpoch })
   end

   for name, make in pairs {
      alone = oneCycle,
      ['that a sequence has cut short'] = function(optimizer)
         return S.SequentialLR(optimizer, { oneCycle(optimizer), S.StepLR(optimizer, 2) }, { 3 })
      end,
      ['between epochs'] = function(optimizer)
         local scheduler = S.CosineAnnealingWarmRestarts(optimizer, 4)
         scheduler:step(torch.uniform())
         return scheduler
      end,
   } do
      it(('%s resumes bit for bit, whenever the optimizer is loaded'):format(name), function()
         local first = make(newOptimizer(optim.Adam))
         course(first, 5)
         local state = torch.deserialize(torch.serialize(first:stateDict()))
         local optimizerState, expected = first.optimizer:stateDict(), { course(first, 5) }
         for turn = 1, 4 do
            local optimizer = newOptimizer(optim.Adam)
            if turn == 1 then optimizer:loadStateDict(optimizerState) end
            local scheduler = make(optimizer)
            if turn == 2 then optimizer:loadStateDict(optimizerState) end
            scheduler:loadStateDict(state)
            if turn == 3 then optimizer:loadStateDict(optimizerState) end
            assert.are.same(expected, { course(scheduler, 5) })
         end
      end)
   end

   it('starts part way from lastEpoch', function()
      local first, optimizer = oneCycle(newOptimizer()), newOptimizer()
      course(first, 5)
      optimizer:loadStateDict(first.optimizer:stateDict())
      assert.are.same({ course(first, 5) }, { course(oneCycle(optimizer, 4), 5) })
   end)
end)
