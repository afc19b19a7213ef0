-- Schedules against their formulas, and through whatever a program does to them.
local draw = require 'test.support.draw'
local runs = dofile('test/optim/fixtures/runs.lua')

local S = optim.lrScheduler

local function newOptimizer(lrs)
   local groups = {}
   for i, lr in ipairs(lrs) do
      groups[i] = { params = torch.zeros(1), lr = lr, initialLr = lr }
   end
   return optim.SGD(groups)
end

local function ratesOf(optimizer)
   local lrs = {}
   for i, group in ipairs(optimizer.paramGroups) do
      lrs[i] = group.lr
   end
   return lrs
end

local function stepAll(schedulers, count, metric)
   for _ = 1, count do
      for _, scheduler in ipairs(schedulers) do
         scheduler:step(scheduler.patience and (metric or 1))
      end
   end
end

local function throughFile(value) return torch.deserialize(torch.serialize(value)) end

-- A kind draws a schedule: `make(optimizer, lastEpoch)`, and its formula `rate(base, epoch)`.
local kinds = {}

local function schedule(name, positional, options, rate)
   local function make(optimizer, lastEpoch)
      options.lastEpoch = lastEpoch
      if not positional then return S[name](optimizer, options) end
      return S[name](optimizer, positional, options)
   end
   return { make = make, rate = rate }
end

function kinds.step()
   local size, gamma = draw.integer(1, 4), draw.number(0.3, 1)
   local function rate(base, epoch) return base * gamma ^ math.floor(epoch / size) end
   return schedule('StepLR', size, { gamma = gamma }, rate)
end

function kinds.multiStep()
   local a, b = draw.integer(0, 9), draw.integer(0, 9)
   local function rate(base, epoch)
      local first = epoch >= a and base / 2 or base
      return epoch >= b and first / 2 or first
   end
   return schedule('MultiStepLR', { a, b }, { gamma = 0.5 }, rate)
end

function kinds.exponential()
   local gamma = draw.number(0.7, 1.1)
   return schedule(
      'ExponentialLR',
      gamma,
      {},
      function(base, epoch) return base * gamma ^ epoch end
   )
end

function kinds.linear()
   local first, last, total = draw.number(0.1, 1), draw.number(0.1, 1), draw.integer(1, 9)
   local function rate(base, epoch)
      return base * (first + (last - first) * math.min(epoch / total, 1))
   end
   return schedule(
      'LinearLR',
      nil,
      { startFactor = first, endFactor = last, totalIters = total },
      rate
   )
end

function kinds.cosine()
   local tMax, floor = draw.integer(1, 9), draw.oneOf { 0, 0.05 }
   local function rate(base, epoch)
      return floor + (base - floor) * math.cos(math.pi * epoch / tMax / 2) ^ 2
   end
   return schedule('CosineAnnealingLR', tMax, { etaMin = floor }, rate)
end

function kinds.lambda()
   local period = draw.integer(2, 5)
   local function factor(epoch) return epoch % period / period end
   return schedule('LambdaLR', factor, {}, function(base, epoch) return base * factor(epoch) end)
end

function kinds.restarts()
   local t0, tMult, floor = draw.integer(1, 5), draw.integer(1, 3), draw.oneOf { 0, 0.05 }
   local function rate(base, epoch)
      local age, length = 0, t0
      for _ = 1, epoch do
         age = (age + 1) % length
         if age == 0 then length = length * tMult end
      end
      return floor + (base - floor) * math.cos(math.pi * age / length / 2) ^ 2
   end
   return schedule('CosineAnnealingWarmRestarts', t0, { tMult = tMult, etaMin = floor }, rate)
end

local FACTORS = { 'step', 'multiStep', 'exponential', 'linear' }
local CURVES = { 'linear', 'cosine', 'lambda', 'restarts', 'sequence' }
local ALL = { 'step', 'multiStep', 'exponential', unpack(CURVES) }

local function drawSchedule(names) return kinds[draw.oneOf(names)]() end

function kinds.sequence()
   local first, second, milestone = drawSchedule(ALL), drawSchedule(ALL), draw.integer(0, 6)
   local function make(optimizer, lastEpoch)
      local parts = { first.make(optimizer), second.make(optimizer) }
      return S.SequentialLR(optimizer, parts, { milestone }, { lastEpoch = lastEpoch })
   end
   local function rate(base, epoch)
      return epoch < milestone and first.rate(base, epoch) or second.rate(base, epoch - milestone)
   end
   return { make = make, rate = rate }
end

function kinds.plateau()
   local options = { patience = draw.integer(0, 2), factor = 0.5, cooldown = draw.integer(0, 1) }
   return { make = function(optimizer) return S.ReduceLROnPlateau(optimizer, options) end }
end

local BASES = { 2, 0.3 }

local function assertFormula(drawn, epoch, optimizer, bases)
   for i, base in ipairs(bases or BASES) do
      assert.close(drawn.rate(base, epoch), optimizer.paramGroups[i].lr, 1e-12)
   end
end

local function often(check)
   return function()
      for _ = 1, 100 do
         check()
      end
   end
end

describe('a random schedule', function()
   it(
      'follows its formula, from the start or from lastEpoch',
      often(function()
         local drawn, optimizer, start =
            drawSchedule(ALL), newOptimizer(BASES), draw.integer(0, 1) * draw.integer(1, 12)
         local scheduler = drawn.make(optimizer, start - 1)
         for epoch = start, start + 14 do
            assertFormula(drawn, epoch, optimizer)
            assert.are.same(ratesOf(optimizer), scheduler:getLastLr())
            scheduler:step()
         end
      end)
   )

   it(
      'multiplies with another, also when both start from lastEpoch on a loaded optimizer',
      often(function()
         local a, b, count = drawSchedule(FACTORS), drawSchedule(FACTORS), draw.integer(1, 9)
         local both = { rate = function(base, epoch) return b.rate(a.rate(base, epoch), epoch) end }
         local optimizer, resumed = newOptimizer(BASES), newOptimizer { 1, 1 }
         stepAll({ a.make(optimizer), b.make(optimizer) }, count)
         assertFormula(both, count, optimizer)
         resumed:loadStateDict(optimizer:stateDict())
         stepAll({ a.make(resumed, count - 1), b.make(resumed, count - 1) }, 3)
         assertFormula(both, count + 3, resumed)
      end)
   )

   it(
      'starts a curve from the base rate, after any other has run',
      often(function()
         local optimizer, second = newOptimizer(BASES), drawSchedule(CURVES)
         stepAll({ drawSchedule(ALL).make(optimizer) }, draw.integer(1, 9))
         local scheduler = second.make(optimizer)
         assertFormula(second, 0, optimizer)
         stepAll({ scheduler }, 3)
         assertFormula(second, 3, optimizer)
      end)
   )

   it(
      "follows its own count when only the optimizer's state is loaded",
      often(function()
         local drawn, old, optimizer =
            drawSchedule(CURVES), newOptimizer(BASES), newOptimizer { 1, 1 }
         stepAll({ drawn.make(old) }, draw.integer(1, 9))
         local scheduler = draw.boolean() and drawn.make(optimizer)
         optimizer:loadStateDict(old:stateDict())
         stepAll({ scheduler or drawn.make(optimizer) }, 2)
         assertFormula(drawn, 2, optimizer)
      end)
   )

   it(
      'takes the rate of a group that is added later for the base of a curve',
      often(function()
         local drawn, optimizer = drawSchedule(CURVES), newOptimizer { BASES[1] }
         local scheduler = drawn.make(optimizer)
         stepAll({ scheduler }, 4)
         optimizer:addParamGroup { params = torch.zeros(1), lr = BASES[2] }
         stepAll({ scheduler }, 2)
         assertFormula(drawn, 6, optimizer)
      end)
   )
end)

describe('a random story', function()
   -- A new run, made and loaded in a random order. Schedulers are made in theirs.
   local function resume(run, schedules)
      local optimizer, schedulers = newOptimizer(draw.sizes(#run.optimizer.paramGroups, 3)), {}
      local loads = { draw.integer(1, 4) > 1 and { optimizer, run.optimizer } or nil }
      while #schedulers < #schedules or #loads > 0 do
         local n = #schedulers + 1
         if schedules[n] and (#loads == 0 or draw.boolean()) then
            schedulers[n] = schedules[n].make(optimizer)
            table.insert(loads, { schedulers[n], run.schedulers[n] })
         else
            local new, old = unpack(table.remove(loads, draw.integer(1, #loads)))
            new:loadStateDict(throughFile(old:stateDict()))
         end
      end
      return { optimizer = optimizer, schedulers = schedulers }
   end

   local function drawEvent(schedules)
      local chance, value, next = draw.number(0, 1), draw.number(0.1, 1), drawSchedule(ALL)
      if chance < 0.05 then schedules[#schedules] = next end
      return function(run)
         local optimizer = run.optimizer
         if chance < 0.05 then
            run.schedulers[#schedules] = next.make(optimizer)
         elseif chance < 0.1 then
            optimizer:addParamGroup { params = torch.zeros(1), lr = value }
         elseif chance < 0.2 then
            optimizer.paramGroups[1].lr = value
         else
            stepAll(run.schedulers, 1, value - 0.5)
         end
      end
   end

   it(
      'gives the same rates, bit for bit, however often it is saved and resumed',
      often(function()
         local schedules, steady = {}, { optimizer = newOptimizer(BASES), schedulers = {} }
         for i = 1, draw.integer(1, 3) do
            schedules[i] = drawSchedule { 'plateau', unpack(ALL) }
            steady.schedulers[i] = schedules[i].make(steady.optimizer)
         end
         stepAll(steady.schedulers, 1)
         local broken = resume(steady, schedules)
         for _ = 1, 20 do
            local event = drawEvent(schedules)
            event(steady)
            event(broken)
            if draw.integer(1, 4) == 1 then broken = resume(broken, schedules) end
            assert.are.same(ratesOf(steady.optimizer), ratesOf(broken.optimizer))
            assert.is_true(math.min(unpack(ratesOf(steady.optimizer))) >= 0)
         end
      end)
   )
end)

describe('a scheduler', function()
   local optimizer, group
   before_each(function()
      optimizer = newOptimizer { 8 }
      group = optimizer.paramGroups[1]
   end)

   local function rateAfter(count, ...)
      stepAll({ ... }, count)
      return group.lr
   end

   it('that decays goes on from an earlier schedule, unless that ended at 0', function()
      assert.close(2, rateAfter(2, S.ExponentialLR(optimizer, 0.5)))
      assert.close(0.2, rateAfter(1, S.StepLR(optimizer, 1)))
      assert.close(0, rateAfter(3, S.CosineAnnealingLR(optimizer, 3)))
      assert.close(4, rateAfter(1, S.ExponentialLR(optimizer, 0.5)))
   end)

   it('that was made ahead of its turn starts from the base, if another has ended at 0', function()
      local schedulers = optim.lrScheduler
      for rate, make in pairs { [1] = schedulers.CosineAnnealingLR, [0.2] = schedulers.StepLR } do
         optimizer = optim.SGD(torch.zeros(1), { lr = 2 })
         local first = schedulers.CosineAnnealingLR(optimizer, 3)
         local second = make(optimizer, rate == 1 and 2 or 1)
         for _ = 1, 3 do
            first:step()
         end
         second:step()
         assert.close(rate, optimizer.paramGroups[1].lr)
      end
   end)

   it('takes a rate that was set by hand, after an earlier schedule, for its base', function()
      rateAfter(3, S.CosineAnnealingLR(optimizer, 3))
      group.lr = 3
      assert.close(1.5, rateAfter(1, S.LambdaLR(optimizer, function() return 0.5 end)))
   end)

   it('scales a cosine by a rate that is set by hand, until the bottom of the wave', function()
      local cosine = S.CosineAnnealingLR(optimizer, 3, { etaMin = 1 })
      cosine:step()
      group.lr = 4
      assert.close(
         { 2, 1, 8 },
         { rateAfter(1, cosine), rateAfter(1, cosine), rateAfter(3, cosine) }
      )
   end)

   it('that decays takes a group that is added later from the rate that it has', function()
      local scheduler = S.ExponentialLR(optimizer, 0.5)
      rateAfter(2, scheduler)
      optimizer:addParamGroup { params = torch.zeros(1), lr = 6 }
      scheduler:step()
      assert.close({ 1, 3 }, scheduler:getLastLr())
   end)

   it(
      "keeps a plateau's reductions after a warm-up, also when the optimizer is rolled back",
      function()
         local warmUp = S.LinearLR(optimizer, { startFactor = 0.5, totalIters = 4 })
         local plateau = S.ReduceLROnPlateau(optimizer, { patience = 2, factor = 0.25 })
         assert.close(2, rateAfter(4, warmUp, plateau))
         local state = optimizer:stateDict()
         assert.close(0.5, rateAfter(3, warmUp, plateau))
         optimizer:loadStateDict(state)
         assert.close(2, rateAfter(1, warmUp, plateau))
      end
   )

   it(
      'has no warm-up when that is of no steps',
      function() assert.close(8, rateAfter(0, S.LinearLR(optimizer, { totalIters = 0 }))) end
   )

   it('refuses the state of another class or of a later version, and keeps its own', function()
      local scheduler = S.ExponentialLR(optimizer, 0.5)
      local other = S.StepLR(newOptimizer { 1 }, 2):stateDict()
      assert.raises(function() scheduler:loadStateDict(other) end, 'StepLR', 'ExponentialLR')
      for _, part in ipairs { scheduler, optimizer } do
         local state = part:stateDict()
         state.version = 3
         assert.raises(function() part:loadStateDict(state) end, 'version', '3')
      end
      assert.close(4, rateAfter(1, scheduler))
   end)
end)

describe('ReduceLROnPlateau', function()
   local INF, NAN = math.huge, 0 / 0

   -- Metrics for the mode 'min', and after each whether it was an improvement.
   for name, case in pairs {
      negative = { { -4, -4, -4.2, -3, -4.5 }, '+---+' },
      positive = { { 4, 4, 3.8, 5, 3.5 }, '+---+' },
      zero = { { 0, 0, 1e-9, -1e-9 }, '+--+' },
      infinite = { { INF, 1e300, INF, -INF, -INF, -1 }, '-+-+--' },
      NaN = { { NAN, -2, NAN, -2, -3 }, '-+--+' },
   } do
      it(('judges %s metrics alike in both modes, and across loading'):format(name), function()
         for mode, sign in pairs { min = 1, max = -1 } do
            local state, verdicts, lr = nil, '', 1
            for _, metric in ipairs(case[1]) do
               local options = { mode = mode, patience = 0, threshold = 0.1, factor = 0.5 }
               local scheduler = S.ReduceLROnPlateau(newOptimizer { 1 }, options)
               if state then scheduler:loadStateDict(state) end
               scheduler:step(sign * metric)
               local now = scheduler:getLastLr()[1]
               verdicts = verdicts .. (now == lr and '+' or now == lr / 2 and '-' or '?')
               state, lr = throughFile(scheduler:stateDict()), now
            end
            assert.are.equal(case[2], verdicts)
         end
      end)
   end
end)

describe('states of version 1', function()
   local recorded = torch.load('test/optim/fixtures/version1.t7')

   for name, make in pairs(runs.schedules) do
      it(('resume in any order: %s'):format(name), function()
         local saved = recorded[name]
         for turn = 1, #saved.schedulers == 1 and 4 or 3 do
            local optimizer = runs.newOptimizer()
            if turn == 1 then optimizer:loadStateDict(saved.optimizer) end
            local schedulers = make(optimizer)
            if turn == 2 then optimizer:loadStateDict(saved.optimizer) end
            for i, scheduler in ipairs(schedulers) do
               scheduler:loadStateDict(saved.schedulers[i])
            end
            if turn == 3 then optimizer:loadStateDict(saved.optimizer) end
            assert.close(saved.rates, runs.rates(optimizer, schedulers, 6), 1e-12)
         end
      end)
   end

   it('resume when the objects were saved whole, as present ones do', function()
      local saved = recorded.warmUpAndPlateau
      local old = torch.deserialize(saved.whole)
      for _, run in ipairs { throughFile(old), old } do
         assert.close(saved.rates, runs.rates(run[1], run[2], 6), 1e-12)
      end
   end)
end)
