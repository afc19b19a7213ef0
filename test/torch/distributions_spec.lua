local device = require 'test.support.device'
local gradcheck = require 'test.support.gradcheck'

local D, T, INF, LOG2 = require 'torch.distributions', torch.Tensor, math.huge, math.log(2)

local function sizes(x) return x:size():totable() end

local function gradientOf(x, f)
   x = x:clone():requireGrad()
   f(x):sum():backward()
   return x.grad
end

describe('torch.distributions', function()
   it('is loaded by its first use', function()
      local result = require('test.support.shell').th {
         '-e',
         [[local before = package.loaded['torch.distributions']
           local d = torch.distributions.Normal(0, 1)
           print(before, torch.isTypeOf(d, torch.distributions.Normal))]],
      }
      assert.matches('^nil%s+true', result.out)
   end)
end)

describe('a Normal', function()
   it('has the density, the entropy and the moments of its formula', function()
      local d, peak = D.Normal(T { { 1 }, { 3 } }, T { 1, 2 }), -math.log(2 * math.pi) / 2
      assert.close({ { peak, peak - LOG2 }, { peak - 2, peak - LOG2 - 0.5 } }, d:logProb(1))
      assert.close({ 0.5 - peak, 0.5 - peak + LOG2 }, d:entropy()[2])
      assert.close({ { { 1, 1 }, { 3, 3 } }, { { 1, 4 }, { 1, 4 } } }, { d.mean, d.variance })
      assert.close({ 2, 3.5 - LOG2 }, D.klDivergence(d, D.Normal(1, 1))[2])
   end)

   it('keeps the digits of its tails, in both directions', function()
      local d, z = D.Normal(0, 1), T { -37, -10, -1, -1e-3, 0, 2 }
      assert.close(1, d:cdf(-10):item() / 7.619853024160527e-24, 1e-13)
      assert.close(z, d:icdf(d:cdf(z)), 1e-13)
      assert.are.same({ -INF, 0, INF }, d:icdf(T { 0, 0.5, 1 }):totable())
      gradcheck(function(p) return d:icdf(p) end, { T { 0.1, 0.5, 0.8 } }, { second = true })
      assert.are.same({ 0, 1 }, d:cdf(T { -INF, INF }):totable())
   end)

   it('is right where a variance would be out of range', function()
      local function narrow(scale) return D.Normal(0, torch.FloatTensor { scale }) end
      assert.close({ 30 * math.log(10) - 1.4189385 }, narrow(1e-30):logProb(1e-30):double(), 1e-5)
      assert.close({ 1.5 - LOG2 }, D.klDivergence(narrow(2e30), narrow(1e30)):double(), 1e-4)
   end)

   it('passes gradients through rsample, and not through sample', function()
      local loc, scale = T({ 1, 2 }):requireGrad(), T({ 3 }):requireGrad()
      local d = D.Normal(loc, scale)
      local x = d:rsample(5)
      x:sum():backward()
      assert.close({ { 5, 5 }, { (x:detach():sum() - 15) / 3 } }, { loc.grad, scale.grad })
      assert.is_false(d:sample():requiresGrad())
   end)
end)

describe('a Bernoulli', function()
   it('is exact at probabilities of 0 and 1, with finite gradients', function()
      local edges = T { 0, 1 }
      local d = D.Bernoulli(edges)
      assert.are.same({ { 0, -INF }, { -INF, 0 } }, d:logProb(d:enumerateSupport()):totable())
      assert.close({ { 0, 0 }, { -INF, INF }, edges }, { d:entropy(), d.logits, d:sample() })
      assert.close({ INF, 0 }, D.klDivergence(d, D.Bernoulli(1)))
      assert.close(
         { -1, 1 },
         gradientOf(edges, function(p) return D.Bernoulli(p):logProb(edges) end)
      )
   end)

   it('takes logits of any size', function()
      local logits = T { -INF, -1e4, 50, INF }
      local d = D.Bernoulli { logits = logits }
      assert.close({ -INF, -1e4, 0, 0 }, d:logProb(1))
      assert.close(1, d.variance[3] / math.exp(-50))
      assert.close({ 0, 0, 0, 0 }, D.klDivergence(d, d))
      local function entropy(x) return D.Bernoulli({ logits = x }):entropy() end
      assert.close(
         { { 0, 0, 0, 0 }, { 0, 0, 0, 0 } },
         { entropy(logits), gradientOf(logits, entropy) }
      )
   end)
end)

describe('a Categorical', function()
   it('scales its weights, and looks up classes from 1 that broadcast with the batch', function()
      local d = D.Categorical(torch.LongTensor { { 1, 3 }, { 4, 1 } })
      assert.close({ { 0.75, 0.8 }, { 0.25, 0.2 } }, d:logProb(T { { 2, 1 }, { 1, 2 } }):exp())
      assert.close(
         { { 0.25, 0.8 }, { 0.75, 0.2 } },
         d:logProb(d:enumerateSupport { expand = false }):exp()
      )
      assert.are.same({ 2, 1 }, d.mode:totable())
   end)

   it('leaves out a class that cannot occur, also from the gradients', function()
      for key, x in pairs { logits = T { 1e4, -INF, 1e4 }, probs = T { 2, 0, 2 } } do
         local function made(y) return D.Categorical { [key] = y } end
         local d, even = made(x), D.Categorical(torch.ones(3))
         assert.close({ LOG2, -INF }, { d:entropy():item(), d:logProb(2):item() })
         assert.close(
            { math.log(1.5), INF },
            { D.klDivergence(d, even):item(), D.klDivergence(even, d):item() }
         )
         assert.is_false(d:sample(200):eq(2):any())
         local gradient = gradientOf(
            x,
            function(y) return made(y):entropy() + made(y):logProb(1) end
         )
         assert.is_true(nn.functional.isfinite(gradient):all())
      end
   end)
end)

-- Each kind is made of a tensor from 0 to 1, whose last dimension Categorical uses up.
local KINDS = {
   Normal = function(x) return D.Normal(x, x + 0.5) end,
   ['Bernoulli of probs'] = function(x) return D.Bernoulli { probs = x } end,
   ['Bernoulli of logits'] = function(x) return D.Bernoulli { logits = x } end,
   ['Categorical of probs'] = function(x) return D.Categorical { probs = x } end,
   ['Categorical of logits'] = function(x) return D.Categorical { logits = x } end,
}

for name, make in pairs(KINDS) do
   local function results(x)
      local d = make(x)
      return d:logProb(1), d:entropy(), D.klDivergence(d, make(torch.cmul(x, x)))
   end

   describe('any ' .. name, function()
      local x = T { { 0.25, 0.5, 0.875 }, { 0.75, 0.125, 0.375 } }

      it('draws as its density says', function()
         local d = make(x)
         local drawn = d:sample(4000)
         assert.close(d:entropy(), -d:logProb(drawn):mean(1)[1], 0.04)
         if name:find('Categorical') then
            assert.close(d.probs:select(2, 3), drawn:eq(3):double():mean(1)[1], 0.03)
         else
            assert.close({ d.mean, d.stddev }, { drawn:mean(1)[1], drawn:std(1)[1] }, 0.06)
         end
      end)

      it('puts the shape of a sample, however it is given, before that of the batch', function()
         local d = make(x[1]):expand(name:find('Categorical') and 3 or { 3 })
         local list = { 4, 2 }
         for _, shape in ipairs { list, { sampleShape = list }, torch.LongStorage(list) } do
            assert.are.same({ 4, 2, 3 }, sizes(d:sample(shape)))
         end
         assert.are.same({ { 3 }, { 3 } }, { sizes(d:sample()), sizes(d:entropy()) })
         assert.are.equal(0, d:logProb(d:sample(0)):nElement())
      end)

      it('has the gradients of its values', function()
         gradcheck(function(y) return nn.functional.stack { results(y) } end, { x:clone() })
      end)

      it('computes in the type of its parameter, or in float under autocast', function()
         for type, tolerance in pairs { float = 1e-6, half = 1e-2, bfloat16 = 5e-2 } do
            local typed, expected = x[type](x), { results(x) }
            for i, result in ipairs { results(typed) } do
               assert.are.equal(typed:type(), result:type())
               assert.close(expected[i], result:double(), tolerance)
            end
            assert.are.equal(typed:type(), make(typed):logProb(make(typed):sample()):type())
            assert.are.equal('torch.FloatTensor', torch.autocast('half', results, typed):type())
         end
      end)

      it('gives the same in a graph, which draws afresh in each run', function()
         local graph = nn.Graph(function(y) return make(y):sample(20), results(y) end)
         local first = { graph(x) }
         local drawn = table.remove(first, 1):clone()
         assert.close({ results(x) }, first)
         assert.is_false(graph(x):equal(drawn))
      end)

      it('works on a device #cuda', function()
         local placed = device.place(x:float())
         assert.close({ results(x:float()) }, device.fetch { results(placed) }, 1e-5)
         assert.are.equal('torch.CudaTensor', make(placed):logProb(make(placed):sample(2)):type())
      end)
   end)
end

describe('a distribution', function()
   it('of numbers takes the type of what it meets', function()
      local x, prior = torch.FloatTensor { 3 }, D.Normal(0, 1)
      assert.close(torch.FloatTensor { 4.5 }, D.klDivergence(D.Normal(x, 1), prior))
      for _, result in ipairs {
         prior:cdf(x),
         D.klDivergence(prior, D.Normal(x, 1)),
         D.Bernoulli(0.5):logProb(x / 3),
      } do
         assert.are.equal('torch.FloatTensor', result:type())
      end
   end)

   it('has gradients in a field that was first read under noGrad', function()
      local d = D.Bernoulli { logits = torch.zeros(1):requireGrad() }
      assert.is_false(torch.noGrad(function() return d.probs end):requiresGrad())
      assert.is_true(d.probs:requiresGrad())
   end)

   it('names what is wrong with its arguments', function()
      local normal, die = D.Normal(torch.zeros(2), 1), D.Categorical(torch.ones(6))
      for problem, f in pairs {
         ['scale must be above 0, not -2'] = function() D.Normal(0, T { 1, -2 }) end,
         ['loc must be a number'] = function() D.Normal(0 / 0, 1) end,
         ['scale must be a tensor'] = function() D.Normal(0) end,
         ['sizes 3 and 2 do not'] = function() normal:logProb(torch.zeros(3)) end,
         ['one type on one device'] = function() normal:cdf(torch.FloatTensor { 1 }) end,
         ['from 0 to 1, not 1.5'] = function() normal:icdf(1.5) end,
         ['probs must be from 0 to 1'] = function() D.Bernoulli(1.5) end,
         ['either probs or logits'] = function() D.Bernoulli { probs = 1, logits = 1 } end,
         ['unknown option "logit"'] = function() D.Bernoulli { logit = 1 } end,
         ['0 or 1, not 0.5'] = function() D.Bernoulli(0.5):logProb(0.5) end,
         ['from 0 up, not -1'] = function() D.Categorical(T { 2, -1 }) end,
         ['above 0, not 0'] = function() D.Categorical(T { { 1, 1 }, { 0, 0 } }) end,
         ['finite, not -inf'] = function() D.Categorical { logits = T { -INF, -INF } } end,
         ['not nan'] = function() D.Categorical { logits = T { 1, 0 / 0, 2 } } end,
         ['one or more classes'] = function() D.Categorical(1) end,
         ['from 1 to 6, not 0'] = function() die:logProb(0) end,
         ['from 1 to 6, not 1.5'] = function() die:logProb(1.5) end,
         ['has no mean'] = function() return die.mean end,
         ['use sample'] = function() die:rsample() end,
         ['sampleShape must be'] = function() die:sample(-1) end,
         ['of one kind'] = function() D.klDivergence(die, normal) end,
         ['has 6 classes'] = function() D.klDivergence(die, D.Categorical(T { 1 })) end,
      } do
         assert.raises(f, problem)
      end
   end)

   it('takes parameters by name', function()
      assert.close(4, D.Normal({ loc = 0, scale = 2 }).variance:item())
      assert.close(1, D.Normal(1, { scale = 2, validateArgs = false }).mean:item())
      assert.raises(function() D.Normal { loc = 0, std = 1 } end, 'scale is missing')
   end)

   it('checks no elements without validateArgs', function()
      local coin = D.Bernoulli(0.5, { validateArgs = false })
      assert.close(-LOG2, coin:logProb(0.3):item())
   end)
end)
