require 'nn'
local cases = require 'test.support.cases'
local draw = require 'test.support.draw'
local gradcheck = require 'test.support.gradcheck'
local layers = require 'test.support.layers'

local T, P, V = layers.T, layers.P, torch.DoubleTensor
local exp, log, max, min = math.exp, math.log, math.max, math.min

local function leaky(slope)
   return function(x) return x > 0 and x or slope * x end
end

local function elu(alpha)
   return function(x) return x > 0 and x or alpha * (exp(x) - 1) end
end

-- A class, its arguments, and what it does to one number.
local ELEMENTWISE = {
   { 'Tanh', {}, math.tanh },
   { 'Sigmoid', {}, function(x) return 1 / (1 + exp(-x)) end },
   { 'LogSigmoid', {}, function(x) return -log(1 + exp(-x)) end },
   { 'SoftSign', {}, function(x) return x / (1 + math.abs(x)) end },
   { 'SoftPlus', {}, function(x) return log(1 + exp(x)) end },
   { 'SoftPlus', { -2 }, function(x) return log(1 + exp(-2 * x)) / -2 end },
   { 'ReLU', {}, leaky(0) },
   { 'ReLU', { true }, leaky(0) },
   { 'Threshold', { 0.2, -3 }, function(x) return x > 0.2 and x or -3 end },
   { 'ReLU6', {}, function(x) return min(max(x, 0), 6) end },
   { 'ReLU6', { true }, function(x) return min(max(x, 0), 6) end },
   { 'LeakyReLU', {}, leaky(0.01) },
   { 'LeakyReLU', { 0.2, true }, leaky(0.2) },
   { 'LeakyReLU', { -0.2, true }, leaky(-0.2) },
   { 'PReLU', {}, leaky(0.25) },
   { 'RReLU', { 0.3, 0.3 }, leaky(0.3) },
   { 'ELU', {}, elu(1) },
   { 'ELU', { 0.4, true }, elu(0.4) },
   { 'ELU', { -0.4, true }, elu(-0.4) },
   { 'HardTanh', {}, function(x) return min(max(x, -1), 1) end },
   { 'HardTanh', { -0.2, 0.5, true }, function(x) return min(max(x, -0.2), 0.5) end },
   { 'Clamp', { -0.3, 0.4 }, function(x) return min(max(x, -0.3), 0.4) end },
   { 'HardShrink', {}, function(x) return math.abs(x) > 0.5 and x or 0 end },
   { 'SoftShrink', { 0.2 }, function(x) return x - min(max(x, -0.2), 0.2) end },
   { 'TanhShrink', {}, function(x) return x - math.tanh(x) end },
   { 'Abs', {}, math.abs },
   { 'Exp', {}, exp },
   { 'Log', {}, log, positive = true },
   { 'Sqrt', {}, math.sqrt, positive = true },
   { 'Square', {}, function(x) return x * x end },
   { 'Power', { -0.5 }, function(x) return x ^ -0.5 end, positive = true },
   { 'AddConstant', { 1.5 }, function(x) return x + 1.5 end },
   { 'AddConstant', { 1.5, true }, function(x) return x + 1.5 end },
   { 'MulConstant', { -2 }, function(x) return -2 * x end },
   { 'MulConstant', { -2, true }, function(x) return -2 * x end },
}

local elementwise = {}
for _, row in ipairs(ELEMENTWISE) do
   function row.make() return nn[row[1]](unpack(row[2])) end
   function row.input(...) return row.positive and P(...) or T(...):mul(2) end
   row.name = cases.title(row[1], row[2])
   table.insert(elementwise, { row.name, function() return row.make(), row.input(5) end })
   table.insert(
      elementwise,
      { row.name .. ' of a batch', function() return row.make(), row.input(2, 3) end }
   )
end
layers.check('element-wise layers', elementwise)

cases.check('layers across features', {
   { 'SoftMax', {}, { 4 }, { 2, 3 }, { 3, 2, 2 }, { 2, 3, 1, 2 } },
   { 'SoftMin', {}, { 4 }, { 2, 3 } },
   { 'LogSoftMax', {}, { 4 }, { 2, 3 } },
   { 'SpatialSoftMax', {}, { 3, 2, 2 }, { 2, 3, 1, 2 } },
   { 'SpatialLogSoftMax', {}, { 3, 2, 2 }, { 2, 3, 1, 2 } },
   { 'PReLU', { 3 }, { 3 }, { 2, 3 }, { 2, 3, 1, 2 } },
   { 'RReLU', {}, { 6 }, { 2, 4 } },
   { 'RReLU', { 0.1, 0.5, true }, { 2, 4 } },
   { 'CReLU', { 1 }, { 3 }, { 2, 3 } },
   { 'GatedLinearUnit', {}, { 4 }, { 2, 6 } },
   { 'GatedLinearUnit', { 1 }, { 4, 3 } },
   { 'AddConstant', { V { 1, 2, 3 }, true }, { 3 }, { 2, 3 } },
})

describe('an element-wise layer', function()
   for _, row in ipairs(ELEMENTWISE) do
      it(row.name .. ' follows its formula on any layout', function()
         for _ = 1, 5 do
            local x = draw.layout(row.input(unpack(draw.sizes(draw.integer(1, 3), 6))))
            local expected = x:clone():apply(row[3])
            assert.close(expected, row.make():forward(x))
         end
      end)

      it(row.name .. ' has a second derivative', function()
         local module = row.make()
         local function squared(x) return torch.pow(module:forward(x:clone()), 2) end
         gradcheck(squared, { row.input(5) }, { second = true, tolerance = 1e-5 })
      end)

      it(row.name .. ' passes NaN on', function()
         local y = row.make():forward(V(20):fill(0 / 0))
         assert.equal(20, y:ne(y):sum())
      end)
   end
end)

describe('activations', function()
   local function passes(module, values)
      local x = V(values)
      return { module:forward(x):totable(), module:backward(x, torch.ones(#values)):totable() }
   end

   it('are exact far from zero', function()
      assert.same({ { -800, 0 }, { 1, 0 } }, passes(nn.LogSigmoid(), { -800, 800 }))
      assert.same({ { 0, 800 }, { 0, 1 } }, passes(nn.SoftPlus(), { -800, 800 }))
      assert.same({ { -1, 800 }, { 0, 1 } }, passes(nn.ELU(), { -800, 800 }))
      assert.same({ 0, math.huge }, passes(nn.SoftPlus(), { -math.huge, math.huge })[1])
   end)

   it('keep tiny results to full precision', function()
      assert.close(1, nn.SoftPlus():forward(V { -50 })[1] / exp(-50))
      assert.close(-1, nn.LogSigmoid():forward(V { 50 })[1] / exp(-50))
      assert.close(-1, nn.ELU():forward(V { -1e-30 })[1] / 1e-30)
   end)

   it("take Torch7's side at their corners", function()
      assert.same({ 0, 0 }, passes(nn.HardTanh(), { -1, 1 })[2])
      assert.same({ 0, 0 }, passes(nn.ReLU6(), { 0, 6 })[2])
      assert.same({ 0.25 }, passes(nn.LeakyReLU(0.25), { 0 })[2])
      assert.same({ 1 }, passes(nn.Abs(), { 0 })[2])
      assert.same({ 0, 0.25 }, passes(nn.Sqrt(), { 0, 4 })[2])
   end)

   it('overwrite their input in place', function()
      local x = V { -2, 3 }
      assert.is_true(nn.LeakyReLU(0.5, true):forward(x):isSetTo(x))
      assert.same({ -1, 3 }, x:totable())
   end)

   it('restore the input that a constant overwrote, for the layer before', function()
      local function gradient(inplace)
         local net = nn.Sequential():add(nn.Tanh())
         net:add(nn.MulConstant(3, inplace)):add(nn.AddConstant(2, inplace))
         return passes(net, { -0.5, 0.25 })[2]
      end
      assert.close(gradient(false), gradient(true))
   end)

   it('refuse settings and inputs that make no sense', function()
      assert.error_matches(function() nn.HardTanh(2, 1) end, 'bound 2 must be below')
      assert.error_matches(function() nn.MulConstant(0, true) end, 'cannot be 0')
      assert.error_matches(function() nn.Power() end, 'expected a number')
      assert.error_matches(function() nn.RReLU(0.5, 0.1) end, '0.5 and 0.1')
      assert.error_matches(function() nn.PReLU(3):forward(T(2, 4)) end, '3 planes, got 2x4')
      assert.error_matches(function() nn.GatedLinearUnit():forward(T(5)) end, 'size 5')
      assert.error_matches(function() nn.SoftMax():forward(T(1, 1, 1, 1, 2)) end, '1 to 4')
      assert.error_matches(function() nn.AddConstant(T(3)):forward(T(3, 2)) end, 'cannot add')
   end)
end)

describe('layers across features', function()
   it('normalise the features of a vector and the planes of an image', function()
      for dims, dim in ipairs { 1, 2, 1, 2 } do
         local x = T(unpack({ 2, 3, 4, 2 }, 1, dims))
         local expected = torch.exp(x):cdiv(torch.exp(x):sum(dim):expandAs(x))
         assert.close(expected, nn.SoftMax():forward(x))
         assert.close(expected, nn.SoftMin():forward(-x))
         assert.close(expected:log(), nn.LogSoftMax():forward(x))
      end
   end)

   it('give each plane its own slope in PReLU', function()
      local module = nn.PReLU(2)
      module.weight:copy(V { 0.5, 2 })
      assert.same(
         { { { -1, 3 }, { -8, 5 } } },
         module:forward(V { { { -2, 3 }, { -4, 5 } } }):totable()
      )
   end)

   it('join both signs in CReLU, and gate one half by the other in GatedLinearUnit', function()
      assert.same({ { 1, 0, 0, 2 } }, nn.CReLU(1):forward(V { { 1, -2 } }):totable())
      assert.same({ 2, 6 }, nn.GatedLinearUnit():forward(V { 4, 6, 0, 1000 }):totable())
   end)
end)

describe('RReLU', function()
   it('draws once for each value that is not positive, and never in backward', function()
      torch.manualSeed(3)
      local a, b, following = torch.uniform(0.1, 0.3), torch.uniform(0.1, 0.3), torch.random()
      torch.manualSeed(3)
      local module, x = nn.RReLU(0.1, 0.3), V { 1, -1, 2, -2 }
      assert.close(V { 1, -a, 2, -2 * b }, module:forward(x))
      assert.close(V { 1, a, 1, b }, module:backward(x, torch.ones(4)))
      assert.close(V { 1, 2 }, module:forward(V { 1, 2 }))
      assert.close(V { 1, 1 }, module:backward(V { 1, 2 }, torch.ones(2)))
      assert.equal(following, torch.random())
   end)

   it('uses the mean slope while evaluating', function()
      local module = nn.RReLU(0.25, 0.75)
      module:evaluate()
      assert.same({ -1, 2 }, module:forward(V { -2, 2 }):totable())
   end)
end)
