-- More rows for ops.lua: the rates and the momenta that a scheduler gives two groups at each step.
local I = require 'test.pytorch.inputs'
local draw = require 'test.support.draw'

local integer, maybe, number = draw.integer, I.maybe, I.number

-- $1 is the optimizer's name, $2 the epoch of each step or false, and $3 and $4 the scheduler's.
local LUA = [[
local optimizer = optim[$1] { { params = torch.zeros(1), lr = 2 }, { params = torch.zeros(1) } }
local scheduler, seen = optim.lrScheduler.NAME(optimizer, $3, $4), {}
for _, epoch in ipairs($2) do
   for _, group in ipairs(optimizer.paramGroups) do
      table.insert(seen, { group.lr, group.momentum or group.betas[1] })
   end
   scheduler:step(epoch or nil)
end
local y = torch.Tensor(seen)]]

local PYTHON = [=[
groups = [{'params': torch.zeros(1), 'lr': 2}, {'params': torch.zeros(1)}]
optimizer = getattr(torch.optim, $1)(groups)
options = {key.replace('t_mult', 'T_mult'): value for key, value in dict($4).items()}
scheduler, seen = torch.optim.lr_scheduler.NAME(optimizer, $3, **options), []
for epoch in $2:
 for group in optimizer.param_groups:
  seen.append([group['lr'], group['betas'][0] if 'betas' in group else group['momentum']])
 scheduler.step(None if epoch is False else epoch)
y = torch.tensor(seen)]=]

local function steps(count, chanceOfEpoch)
   local epochs = {}
   for i = 1, count do
      epochs[i] = I.chance(chanceOfEpoch) and number(0, 40)
   end
   return epochs
end

local function oneOrTwo(low, high)
   return draw.boolean() and number(low, high) or { number(low, high), number(low, high) }
end

local function oneCycle()
   local epochs, each, isTotal = integer(1, 4), integer(3, 9), draw.boolean()
   return steps(epochs * each, 0),
      oneOrTwo(0.1, 3),
      I.options {
         totalSteps = isTotal and epochs * each or nil,
         epochs = not isTotal and epochs or nil,
         stepsPerEpoch = not isTotal and each or nil,
         -- PyTorch divides by 0 if a phase has no length.
         pctStart = maybe(number(0, 0.98) + 0.003),
         annealStrategy = maybe(draw.oneOf { 'cos', 'linear' }),
         cycleMomentum = I.flag(),
         baseMomentum = maybe(oneOrTwo(0.5, 0.8)),
         maxMomentum = maybe(oneOrTwo(0.8, 0.99)),
         divFactor = maybe(number(1, 30)),
         finalDivFactor = maybe(number(1, 100)),
         threePhase = I.flag(),
      }
end

local function warmRestarts()
   return steps(integer(1, 40), draw.oneOf { 0, 0.3 }),
      integer(1, 6),
      I.options { tMult = maybe(integer(1, 3)), etaMin = maybe(number(0, 0.5)) }
end

return function(op)
   for _, each in ipairs {
      { 'OneCycleLR', oneCycle },
      { 'CosineAnnealingWarmRestarts', warmRestarts },
   } do
      local name, arguments = each[1], each[2]
      op(
         'optim.lrScheduler.' .. name,
         function() return draw.oneOf { 'SGD', 'Adam', 'RMSprop' }, arguments() end,
         { lua = LUA:gsub('NAME', name), python = PYTHON:gsub('NAME', name), onHost = true }
      )
   end
end
