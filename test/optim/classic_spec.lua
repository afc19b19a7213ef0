local function rosenbrock(x)
   local a, b = x[1], x[2]
   local gradient = { -400 * a * (b - a * a) - 2 * (1 - a), 200 * (b - a * a) }
   return 100 * (b - a * a) ^ 2 + (1 - a) ^ 2, x.new(gradient)
end

-- Least at {1, -2, 3}. Like a network, it returns the same gradient tensor every time.
local function newBowl()
   local centre, steepness = torch.Tensor { 1, -2, 3 }, torch.Tensor { 1, 2, 4 }
   local gradient = torch.Tensor(3)
   return function(x)
      local offset = x:detach() - centre
      return gradient:cmul(offset, steepness):dot(offset) / 2, gradient
   end
end

local STEPPERS = {
   sgd = { learningRate = 0.1, momentum = 0.5 },
   asgd = { eta0 = 0.1, lambda = 0, t0 = 3 },
   nag = { learningRate = 0.1, momentum = 0.5 },
   adagrad = { learningRate = 1 },
   adadelta = { eps = 1e-3 },
   adam = { learningRate = 0.1 },
   adamax = { learningRate = 0.1 },
   rmsprop = { learningRate = 0.02 },
   rprop = {},
   lbfgs = { maxIter = 1, learningRate = 0.5 },
}

local function copyOf(value) return torch.deserialize(torch.serialize(value)) end

local function run(name, x, config, steps)
   local bowl = newBowl()
   for _ = 1, steps do
      assert(rawequal(x, (optim[name](bowl, x, config))))
   end
   return x
end

describe("Torch7's methods", function()
   for name, config in pairs(STEPPERS) do
      it(
         name .. ' moves tracked parameters to the minimum',
         function()
            assert.close(
               { 1, -2, 3 },
               run(name, torch.zeros(3):requireGrad(), copyOf(config), 400),
               2e-2
            )
         end
      )

      it(name .. ' resumes from a saved state', function()
         local state = copyOf(config)
         local x = run(name, torch.zeros(3), state, 4)
         local resumed = run(name, x:clone(), copyOf(state), 4)
         assert.close(run(name, x, state, 4), resumed, 0)
      end)
   end

   it('nag takes the gradient where its momentum carries it', function()
      local x, seen = torch.Tensor { 1 }, nil
      local function square(at)
         seen = at[1]
         return seen ^ 2, at * 2
      end
      optim.nag(square, x, { learningRate = 0.1, momentum = 0.5, dfdx = torch.Tensor { 4 } })
      assert.close({ 3, 2.4 }, { seen, x[1] })
   end)

   it('rprop grows a step, then shrinks it and rests when the sign turns', function()
      local x, state = torch.Tensor { 2 }, { stepsize = 1, niter = 3 }
      local _, losses = optim.rprop(function(at) return at[1], at:clone() end, x, state)
      assert.close({ { 2, 1, -0.2 }, { -0.2 }, { 0.6 } }, { losses, x, state.stepsize })
   end)

   it('asgd averages the points after t0', function()
      local x, state, average = torch.zeros(1), { eta0 = 1, lambda = 0, t0 = 0 }, nil
      for _ = 1, 4 do
         average = select(3, optim.asgd(function() return 0, torch.Tensor { -1 } end, x, state))
      end
      assert.close({ 3 }, average)
   end)

   it('all refuse a missing function or tensor by name', function()
      for _, name in ipairs { 'sgd', 'nag', 'rprop', 'lbfgs', 'cg', 'cmaes', 'de', 'checkgrad' } do
         assert.raises(function() optim[name](nil, torch.zeros(2)) end, name, 'function')
         assert.raises(function() optim[name](rosenbrock, { 0, 0 }) end, name, 'tensor')
      end
   end)
end)

describe('the methods that iterate', function()
   local SOLVERS = {
      { 'lbfgs', { maxIter = 200 } },
      { 'lbfgs', { maxIter = 100, nCorrection = 3, lineSearch = optim.lswolfe } },
      { 'cg', { maxEval = 200 } },
      { 'cmaes', { maxEval = 3000, verb_disp = 0 } },
      { 'de', { maxFEs = 2000, scaleFactor = 0.7, minRegion = -3, maxRegion = 3 } },
   }
   for number, solver in ipairs(SOLVERS) do
      it(
         ("solve Rosenbrock's valley: %s, case %d"):format(solver[1], number),
         function()
            assert.close({ 1, 1 }, optim[solver[1]](rosenbrock, torch.zeros(2), solver[2]), 1e-3)
         end
      )
   end

   it('count their evaluations, and keep within maxEval', function()
      for _, name in ipairs { 'lbfgs', 'cg' } do
         local calls = 0
         local function counted(x)
            calls = calls + 1
            return rosenbrock(x)
         end
         local _, losses, evaluations = optim[name](counted, torch.zeros(2), { maxEval = 7 })
         assert.are.same({ 1, 7, 7 }, { losses[1], calls, evaluations })
      end
   end)

   it('stay at a minimum', function()
      for _, name in ipairs { 'lbfgs', 'cg' } do
         assert.close({ 1, 1 }, optim[name](rosenbrock, torch.ones(2)), 0)
      end
   end)

   it('search without gradients in the type and the shape of x, which they leave alone', function()
      for _, name in ipairs { 'cmaes', 'de' } do
         local x = torch.FloatTensor(1, 2):zero()
         local config = { ftarget = 1e-6, verb_disp = 0, maxFEs = 1500, scaleFactor = 0.6 }
         local found = optim[name](
            function(at) return (at[1][1] - 2) ^ 2 + at[1][2] ^ 2 end,
            x,
            config
         )
         assert.close(torch.FloatTensor { { 2, 0 } }, found, 1e-2)
         assert.close({ { 0, 0 } }, x)
      end
   end)

   it('FistaLS finds the soft threshold of a lasso', function()
      local function shrink(x, L) x:copy(torch.abs(x):add(-2 / L):cmax(0):cmul(torch.sign(x))) end
      local function penalty(x) return 2 * x:norm(1) end
      for _, momentum in ipairs { true, false } do
         local x, params =
            torch.ones(3), { maxiter = 200, errthres = 1e-14, doFistaUpdate = momentum }
         local _, history = optim.FistaLS(newBowl(), penalty, shrink, x, params)
         assert.close({ 0, -1, 2.5 }, x, 1e-5)
         assert.close(9, history[#history].F, 1e-5)
      end
   end)
end)

describe('line searching', function()
   it('meets the strong Wolfe conditions from a step of any length', function()
      for _, first in ipairs { 1e-4, 0.1, 1, 100 } do
         local x = torch.Tensor { -1, 2 }
         local start, loss, gradient = x:clone(), rosenbrock(x)
         local slope = -gradient:dot(gradient)
         local f, g, _, t = optim.lswolfe(
            rosenbrock,
            x,
            first,
            -gradient,
            loss,
            gradient,
            slope,
            { c2 = 0.2, maxIter = 50 }
         )
         assert.close({ start - gradient * t, rosenbrock(x) }, { x, f, g })
         assert.is_true(f <= loss + 1e-4 * t * slope and math.abs(g:dot(gradient)) <= -0.2 * slope)
      end
   end)

   it('backs away from where the loss is not a number', function()
      local function barrier(x) return x[1] - math.log(x[1]), torch.Tensor { 1 - 1 / x[1] } end
      local config = { learningRate = 50, lineSearch = optim.lswolfe, maxEval = 100 }
      assert.close({ 1 }, optim.lbfgs(barrier, torch.Tensor { 4 }, config), 1e-3)
   end)

   it('interpolates two points by a cubic, and more by a higher polynomial', function()
      local function row(t) return { t, (t - 0.5) ^ 2 + 1, 2 * (t - 0.5) } end
      assert.close(0.5, optim.polyinterp(torch.Tensor { row(2), row(0) }))
      assert.close(1, optim.polyinterp(torch.Tensor { row(2), row(0) }, 1, 3))
      assert.close({ 0.5, 1 }, { optim.polyinterp(torch.Tensor { row(-1), row(0), row(2) }) }, 1e-6)
      assert.raises(function() optim.polyinterp(torch.ones(2, 2)) end, '2x2')
   end)
end)

describe('checkgrad', function()
   local function cubes(factor)
      return function(x) return torch.pow(x, 3):sum(), torch.pow(x, 2):mul(factor) end
   end

   it('tells a right gradient from a wrong one, and restores x exactly', function()
      local x = torch.randn(2, 3):t()
      local before = x:clone()
      assert.close(0, optim.checkgrad(cubes(3), x), 1e-7)
      assert.close(1 / 3, optim.checkgrad(cubes(6), x), 1e-7)
      assert.close(before, x, 0)
   end)

   it('moves floats, and large doubles, far enough to see the slope', function()
      assert.close(0, optim.checkgrad(cubes(3), torch.FloatTensor { 0.5, -2, 3 }), 1e-4)
      assert.close(0, optim.checkgrad(cubes(3), torch.Tensor { 3e10, -5e10 }), 1e-7)
      local x = torch.FloatTensor { 4 }
      assert.raises(function() optim.checkgrad(cubes(3), x, 1e-9) end, 'too small')
   end)

   it('moves whole rows when each column has a loss', function()
      local function columns(x) return torch.pow(x, 2):sum(1), x * 2 end
      assert.close(0, optim.checkgrad(columns, torch.randn(3, 2)), 1e-7)
   end)
end)
