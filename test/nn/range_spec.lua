-- A result that fits its type is not lost on the way.
local F = nn.functional

-- Powers of two, so that scaling by them changes no digit.
local UNITS = {
   ['torch.FloatTensor'] = { 2 ^ 70, 2 ^ 124, 2 ^ -80, 2 ^ -115 },
   ['torch.DoubleTensor'] = { 2 ^ 600, 2 ^ 1018, 2 ^ -600, 2 ^ -1000 },
}

local function outcome(f, x, options)
   x = x:detach():requireGrad()
   local result = f(x)
   local seed = torch.range(1, result:nElement()):sin():typeAs(x)
   local loss = F.sum(F.mul(result:reshape(result:nElement()), seed))
   return result:detach(), torch.autograd.grad(loss, x, options)[1]:detach()
end

-- Checks that f(unit x) = unit^degree f(x), and likewise its gradient. A function with an epsilon
-- is checked on huge values only, against values that are large enough to drown it.
local function checkScales(f, x, degree, hasEpsilon)
   for type, units in pairs(UNITS) do
      local base, tolerance = hasEpsilon and 2 ^ 20 or 1, type:find('Float') and 1e-4 or 1e-9
      local result, gradient = outcome(f, F.mul(x:type(type), base))
      for _, unit in ipairs { unpack(units, 1, hasEpsilon and 2 or 4) } do
         for _, options in ipairs { {}, { createGraph = true } } do
            local got, slope = outcome(f, F.mul(x:type(type), unit), options)
            assert.close(result / base ^ degree, got / unit ^ degree, tolerance)
            assert.close(gradient / base ^ (degree - 1), slope / unit ^ (degree - 1), tolerance)
         end
      end
   end
end

local function layer(module)
   return function(x) return module:type(x:type())(x) end
end

describe('huge and tiny values', function()
   it('have norms and deviations', function()
      local x = torch.Tensor(3, 5):uniform(-1, 1)
      for _, p in ipairs { 2, 1, 3, 0.75, -2, 40, 5000, math.huge } do
         checkScales(function(y) return torch.linalg.vectorNorm(y, { ord = p, dim = 2 }) end, x, 1)
      end
      checkScales(function(y) return y:norm() end, x, 1)
      checkScales(function(y) return y:dist(y:detach() * -0.5) end, x, 1)
      checkScales(function(y) return y:std(1) end, x, 1)
      checkScales(torch.linalg.matrixNorm, x, 1)
      checkScales(function(y) return torch.renorm(y, 2, 1, 0.5) end, x, 0, true)
      checkScales(layer(nn.FeatureLPPooling(3, 1, 2, true)), x, 1)
      assert.close(
         { 0.99 },
         nn.FeatureLPPooling(2, 1, 300):float()(torch.FloatTensor { 0.99, 0.5 })
      )
      assert.close(5, torch.Tensor({ 3e-200, 4e-200 }):norm() * 1e200)
      assert.close(
         1,
         torch.Tensor(100):fill(1e154):cat(torch.Tensor(100):fill(-1e154)):var(true) / 1e308
      )
   end)

   it('have them beside ordinary slices, and in a graph', function()
      local x = torch.Tensor { { 3, 4 }, { 3e200, 4e200 }, { 0, 0 }, { 3e-200, 4e-200 } }
      local factors = torch.Tensor { 1, 1e-200, 1, 1e200 }
      local function norms(y) return torch.cmul(y:norm(2, 2), factors) end
      assert.close({ { 5 }, { 5 }, { 0 }, { 5 } }, norms(x))
      assert.close({ { 5 }, { 5 }, { 0 }, { 5 } }, nn.Graph(norms)(x))
   end)

   it('have directions', function()
      local x = torch.Tensor(3, 400):uniform(-1, 1)
      for _, p in ipairs { 1, 2, 3 } do
         checkScales(function(y) return F.normalize(y, { p = p, eps = 0 }) end, x, 0)
         checkScales(layer(nn.Normalize(p)), x, 0, true)
      end
      local function pair(y) return { y:narrow(2, 1, 200), y:narrow(2, 201, 200) } end
      checkScales(function(y) return nn.CosineDistance()(pair(y)) end, x, 0, true)
      local criterion = nn.CosineEmbeddingCriterion()
      checkScales(function(y) return criterion:forward(pair(y), 1) end, x, 0, true)
      checkScales(function(y) return torch.atan2(unpack(pair(y))) end, torch.abs(x) + 1, 0)
   end)

   it('have dot products', function()
      for _, size in ipairs { 2 ^ 80, 2 ^ -80 } do
         local x = torch.FloatTensor { 3 * size, 4 * size }
         assert.equal(25 * size * size, x:dot(x))
      end
   end)

   it('are clipped', function()
      local x = torch.zeros(2):requireGrad()
      x.grad = torch.Tensor { 3e200, 4e200 }
      assert.close(5, nn.utils.clipGradNorm(x, 1) / 1e200)
      assert.close({ 0.6, 0.8 }, x.grad)
      assert.close({ { 0.6, 0.8 } }, torch.Tensor({ { 3e200, 4e200 } }):renorm(2, 1, 1))
      assert.close(1, torch.Tensor({ { 3e-20, 4e-20 } }):renorm(2, 1, 1e-20):norm() * 1e20, 1e-3)
      x = torch.FloatTensor(2):zero():requireGrad()
      for size, limit in pairs { [8e37] = 1e-9, [1e-9] = 1e-8 } do
         x.grad = torch.FloatTensor { 3 * size, 4 * size }
         nn.utils.clipGradNorm(x, limit)
         assert.close({ 0.6, 0.8 }, x.grad / math.min(limit, 5 * size))
      end
   end)

   it('are normalised though they lie close #kernel', function()
      local x = torch.Tensor(3, 4, 9):random(0, 5)
      for _, f in ipairs {
         function(z) return F.layerNorm(z, 9) end,
         function(z) return F.groupNorm(z, 2) end,
         function(z) return F.batchNorm(z, nil, nil, { training = true }) end,
      } do
         for _, options in ipairs { {}, { createGraph = true } } do
            assert.close({ outcome(f, x:float()) }, { outcome(f, (x + 1e7):float(), options) })
         end
      end
   end)

   it('leave a running variance that recovers', function()
      local norm = nn.BatchNormalization(1, 1e-5, 0.5):float()
      norm:forward(torch.FloatTensor { { 1e25 }, { -1e25 } })
      for _ = 1, 200 do
         norm:forward(torch.FloatTensor { { 1 }, { -1 } })
      end
      assert.close({ 2 }, norm.running_var)
   end)

   it('are normalised #kernel', function()
      local x = torch.Tensor(3, 4, 5, 7):uniform(-3, 3)
      for _, y in ipairs { x, x:permute(1, 3, 4, 2):contiguous():permute(1, 4, 2, 3) } do
         for _, eps in ipairs { 0, 1e-5 } do
            for _, f in ipairs {
               function(z) return F.layerNorm(z, { 5, 7 }, { eps = eps }) end,
               function(z) return F.rmsNorm(z, 7, { eps = eps }) end,
               function(z) return F.groupNorm(z, 2, { eps = eps }) end,
               function(z) return F.batchNorm(z, nil, nil, { training = true, eps = eps }) end,
            } do
               checkScales(f, y, 0, eps > 0)
            end
         end
      end
      local largest = torch.FloatTensor { { 3e38, -3e38, -3e38, -3e38 } }
      local third = 1 / math.sqrt(3)
      assert.close({ { 3 * third, -third, -third, -third } }, F.layerNorm(largest, 4))
      assert.close({ { 0, 0, 0, 0 } }, F.layerNorm(largest:fill(3e38), 4))
   end)
end)

describe('a power of zero', function()
   it('has its second derivatives', function()
      local x, y = torch.zeros(4):requireGrad(), torch.range(0, 3):requireGrad()
      local slopes = torch.autograd.grad(F.pow(x, y):sum(), { x, y }, { createGraph = true })
      assert.close({ { 0, 1, 0, 0 }, { 0, 0, 0, 0 } }, slopes)
      local options = { retainGraph = true }
      assert.close({ 0, 0, 2, 0 }, torch.autograd.grad(slopes[1]:sum(), x, options)[1])
      assert.close({ 0, 0, 0, 0 }, torch.autograd.grad(slopes[2]:sum(), y, options)[1])
      assert.close({ 0, 0, 0, 0 }, torch.autograd.grad(slopes[1][{ { 3, 4 } }]:sum(), y)[1])
   end)

   it('or to zero has its mixed derivative', function()
      local x, y = torch.Tensor({ 4 }):requireGrad(), torch.zeros(1):requireGrad()
      local slope = torch.autograd.grad(F.pow(x, y), x, { createGraph = true })[1]
      assert.close({ 0.25 }, torch.autograd.grad(slope, y)[1])
   end)
end)

describe('a position on a boundary', function()
   it('is sampled from the cell that starts there', function()
      local x = torch.range(0, 199):view(1, 1, 200)
      for tenths = 1, 45 do
         for mode, half in pairs { nearest = 0, ['nearest-exact'] = 1 } do
            local got = F.interpolate(x, { scaleFactor = tenths / 10, mode = mode }):view(-1)
            local wanted = torch.range(0, got:size(1) - 1):mul(2):add(half):mul(5):div(tenths)
            assert.close(wanted:floor(), got)
         end
      end
   end)

   it('is counted in the bin that starts there', function()
      for _, x in ipairs { torch.range(0, 99), torch.range(0, 99):float() } do
         assert.close(torch.ones(100):typeAs(x), x:histc(100, 0, 100))
      end
   end)
end)
