---Searches that need no gradient. They work on vectors of doubles, and show the objective each one
---in x's type and shape.
local TH = require 'torch.internal.TH'
local method = require 'optim.classic.method'

---@class optim
local optim = require 'optim.internal.package'

local number, sqrt, Vector = method.number, math.sqrt, torch.DoubleTensor

---Counts the evaluations, and keeps the best point. A NaN counts as the worst of losses.
local function newJudge(name, objective, x)
   if x:nElement() == 0 then TH.raise('%s: there are no parameters', name) end
   local judge = { count = 0, least = math.huge, best = x:detach():clone() }
   function judge.score(vector)
      local loss = method.scalar(name, (objective(method.filled(x, 0):copy(vector))))
      judge.count = judge.count + 1
      if loss < judge.least then
         judge.least = loss
         judge.best:copy(vector)
      end
      return loss == loss and loss or math.huge
   end
   return judge
end

local function populationSize(name, config, default, least)
   local size = math.floor(number(config, 'popsize', default))
   if size >= least and size < 2 ^ 31 then return size end
   return TH.raise('%s: popsize must be from %d to 2^31, not %s', name, least, size)
end

---CMA-ES's normal distribution over n parameters, with Hansen's default learning rates.
local function newDistribution(mean, sigma, size)
   local n, parents = mean:size(1), math.floor(size / 2)
   local weights = Vector():range(1, parents):log():neg():add(math.log(parents + 0.5))
   weights:div(weights:sum())
   local mass = 1 / weights:dot(weights)
   local rankOne = 2 / ((n + 1.3) ^ 2 + mass)
   local sigmaRate = (mass + 2) / (n + mass + 5)
   return {
      mean = mean,
      sigma = sigma,
      covariance = Vector():eye(n),
      axes = Vector():eye(n),
      scales = Vector(n):fill(1),
      path = Vector(n):zero(),
      sigmaPath = Vector(n):zero(),
      generation = 0,
      staleness = 0,
      weights = weights,
      mass = mass,
      pathRate = (4 + mass / n) / (n + 4 + 2 * mass / n),
      sigmaRate = sigmaRate,
      rankOne = rankOne,
      rankMu = math.min(1 - rankOne, 2 * (mass - 2 + 1 / mass) / ((n + 2) ^ 2 + mass)),
      damping = 2 * mass / size + 0.3 + sigmaRate,
   }
end

---Moves the distribution toward `steps`: the best samples less the mean, over sigma, in order.
local function adapt(d, steps)
   local n, step = d.mean:size(1), torch.mv(steps:t(), d.weights)
   local function follow(path, rate, move)
      return path:mul(1 - rate):add(sqrt(rate * (2 - rate) * d.mass), move)
   end
   d.generation = d.generation + 1
   d.mean:add(d.sigma, step)
   follow(d.sigmaPath, d.sigmaRate, torch.mv(d.axes, torch.mv(d.axes:t(), step):cdiv(d.scales)))
   local stride = d.sigmaPath:dot(d.sigmaPath) / n
   -- While sigma is growing fast, the path would stretch the covariance as well.
   local stalled = stride / (1 - (1 - d.sigmaRate) ^ (2 * d.generation)) >= 2 + 4 / (n + 1)
   follow(d.path, d.pathRate, stalled and step * 0 or step)
   local rankOne = d.rankOne * (stalled and 1 - d.pathRate * (2 - d.pathRate) or 1)
   local weighted = torch.cmul(steps, d.weights:view(-1, 1):expandAs(steps))
   d.covariance:mul(1 - rankOne - d.rankMu):addr(d.rankOne, d.path, d.path)
   d.covariance:addmm(d.rankMu, steps:t(), weighted)
   d.sigma = d.sigma * math.exp(math.min(0.6, d.sigmaRate / d.damping * (stride - 1) / 2))

   -- The decomposition costs n^3, so it waits until the covariance has changed enough.
   d.staleness = d.staleness + d.rankOne + d.rankMu
   if d.staleness > 0.1 / n then
      local variances, axes = torch.symeig(d.covariance, 'V')
      d.scales, d.axes, d.staleness = variances:cmax(0):sqrt(), axes, 0
   end
end

---Whether the distribution has shrunk to a point or to a line, or has grown without bound.
local function isSpent(d)
   local longest = d.scales:max()
   return not (d.sigma * longest > 1e-11 and d.sigma < 1e100 and longest < 1e7 * d.scales:min())
end

---@class optim.CmaesConfig
---@field sigma? number the first standard deviation of each parameter, 0.5 by default
---@field maxEval? number evaluations, by default 1000 times the squared count of parameters
---@field ftarget? number stop at this loss
---@field popsize? integer samples in a generation, by default 4 + 3 ln(the count of parameters)
---@field verb_disp? integer print every so many generations, 100 by default; 0 for never

---Minimises by the covariance matrix adaptation evolution strategy.
---@param objective fun(x: torch.Tensor): number
---@param x torch.Tensor where to start; it is not changed
---@param config? optim.CmaesConfig
---@param state? optim.CmaesConfig if given, it is read instead of the config
---@return torch.Tensor best the best point seen
---@return number[] losses that of x, then the least so far after each generation
---@return integer evaluations
function optim.cmaes(objective, x, config, state)
   config = select(2, method.begin('cmaes', objective, x, config, state))
   local judge, n = newJudge('cmaes', objective, x), x:nElement()
   local size = populationSize('cmaes', config, 4 + 3 * math.log(n), 2)
   local maxEval, target = number(config, 'maxEval', 1e3 * n ^ 2), number(config, 'ftarget', -1 / 0)
   local sigma, interval = number(config, 'sigma', 0.5), number(config, 'verb_disp', 100)
   if sigma <= 0 then TH.raise('cmaes: sigma must be positive, not %s', sigma) end

   local d = newDistribution(Vector(n):copy(x:detach()), sigma, size)
   local losses, scores, flat = { judge.score(d.mean) }, Vector(size), false
   while judge.count < maxEval and judge.least > target and not flat and not isSpent(d) do
      local steps = Vector(size, n):normal():cmul(d.scales:view(1, n):expand(size, n)) * d.axes:t()
      for i = 1, size do
         scores[i] = judge.score(torch.add(d.mean, d.sigma, steps[i]))
      end
      local sorted, order = scores:sort()
      adapt(d, steps:index(1, order:narrow(1, 1, d.weights:size(1))))
      flat = sorted[size] - sorted[1] < 1e-12
      table.insert(losses, judge.least)
      if interval > 0 and d.generation % interval == 0 then
         print(
            ('<optim.cmaes> %d evaluations, sigma %.1e, loss %g'):format(
               judge.count,
               d.sigma,
               judge.least
            )
         )
      end
   end
   return judge.best, losses, judge.count
end

---A member of the population other than a and b.
local function another(generator, size, a, b)
   local member = torch.random(generator, 1, size)
   if member ~= a and member ~= b then return member end
   return another(generator, size, a, b)
end

---@class optim.DeConfig
---@field maxFEs? integer evaluations, 1000 by default
---@field popsize? integer ten for each parameter by default
---@field scaleFactor? number how much of two members' difference a mutation adds, 0.9 by default
---@field crossoverRate? number the chance that a parameter mutates, 0.9 by default
---@field minRegion? number the first members are drawn from here, -30 by default,
---@field maxRegion? number up to here, 30 by default

---Minimises by differential evolution, mutating the best member. It has a generator of its own, so
---every run takes the same path.
---@param objective fun(x: torch.Tensor): number
---@param x torch.Tensor gives the type and the shape; it is not changed
---@param config? optim.DeConfig
---@return torch.Tensor best the best point seen
---@return torch.Tensor losses one for each evaluation
function optim.de(objective, x, config)
   config = method.begin('de', objective, x, config)
   local judge, n = newJudge('de', objective, x), x:nElement()
   local size = populationSize('de', config, 10 * n, 3)
   local scale, rate = number(config, 'scaleFactor', 0.9), number(config, 'crossoverRate', 0.9)
   local low, high = number(config, 'minRegion', -30), number(config, 'maxRegion', 30)
   local generator = torch.Generator()
   torch.manualSeed(generator, 1)

   local members, scores, losses = Vector(size, n):uniform(generator, low, high), {}, {}
   local function mutant(i)
      local a = another(generator, size, i)
      local difference = members[a] - members[another(generator, size, i, a)]
      local kept = Vector(n):uniform(generator):ge(rate)
      kept[torch.random(generator, 1, n)] = 0
      local child = Vector(n):copy(judge.best):add(scale, difference)
      return child:maskedCopy(kept, members[i]:maskedSelect(kept))
   end
   for count = 1, number(config, 'maxFEs', 1000) do
      local i = (count - 1) % size + 1
      local candidate = scores[i] and mutant(i) or members[i]
      losses[count] = judge.score(candidate)
      if losses[count] <= (scores[i] or math.huge) then
         members[i], scores[i] = candidate, losses[count]
      end
   end
   return judge.best, x.new(losses)
end
