require 'nn'
local T = require('test.support.layers').T

local Jacobian, SparseJacobian = nn.Jacobian, nn.SparseJacobian

describe('nn.Jacobian', function()
   it('finds the matrix of a linear layer in both ways, on a strided input', function()
      local linear, x = nn.Linear(3, 2), T(3, 2):select(2, 1)
      assert.close(linear.weight:t(), Jacobian.forward(linear, x), 1e-8)
      assert.close(linear.weight:t(), Jacobian.backward(linear, x))
   end)

   it('passes a right module in every test', function()
      local linear, x = nn.Linear(3, 2), T(4, 3)
      local errors = Jacobian.testAllUpdate(linear, x, 'weight', 'gradWeight')
      assert.is_number(errors['accUpdateGradParameters [shared]'])
      errors.input = Jacobian.testJacobian(linear, x)
      errors.bias = Jacobian.testJacobianParameters(linear, x, linear.bias, linear.gradBias)
      errors.update = Jacobian.testJacobianUpdateParameters(linear, x, linear.weight)
      errors.output, errors.gradInput = Jacobian.testIO(linear, x)
      for name, error in pairs(errors) do
         assert.is_true(error < 1e-7, name)
      end
   end)

   it('catches wrong gradients', function()
      local linear, x = nn.Linear(3, 2), T(3)
      function linear:updateGradInput(...) return nn.Linear.updateGradInput(self, ...):mul(2) end
      function linear:accGradParameters(input, g) nn.Linear.accGradParameters(self, input, g, 2) end
      assert.near(torch.abs(linear.weight):max(), Jacobian.testJacobian(linear, x), 1e-7)
      assert.near(1, Jacobian.testJacobianParameters(linear, x, linear.bias, linear.gradBias), 1e-7)
      assert.near(3, Jacobian.testJacobianUpdateParameters(linear, x, linear.bias), 1e-7)
   end)
end)

describe('nn.SparseJacobian', function()
   it('varies the values of a sparse input, and not its indices', function()
      local linear, x = nn.SparseLinear(6, 2, true), torch.Tensor { { 2, 0.5 }, { 5, -1 } }
      local columns = linear.weight:index(2, torch.LongTensor { 2, 5 })
      assert.close(columns:t(), SparseJacobian.forward(linear, x), 1e-8)
      assert.near(0, SparseJacobian.testJacobian(linear, x), 1e-7)
      assert.near(
         0,
         SparseJacobian.testJacobianParameters(linear, x, linear.weight, linear.gradWeight),
         1e-7
      )
      assert.near(0, SparseJacobian.testJacobianUpdateParameters(linear, x, linear.bias), 1e-7)
      assert.same({ 2, 5 }, x:select(2, 1):totable())
      linear.doGradInput = false
      assert.error_matches(function() SparseJacobian.backward(linear, x) end, 'gives no gradInput')
   end)
end)

describe('nn.StochasticGradient', function()
   it('steps at a decaying rate, and calls its hooks', function()
      local linear, errors, seen = nn.Linear(1, 1, false), {}, 0
      linear.weight:zero()
      local trainer = nn.StochasticGradient(linear, nn.MSECriterion())
      trainer.learningRate, trainer.learningRateDecay, trainer.maxIteration = 0.25, 0.5, 2
      function trainer.hookExample() seen = seen + 1 end
      function trainer.hookIteration(_, iteration, error) errors[iteration] = error end
      local printed = stub(_G, 'print')
      finally(function() printed:revert() end)
      trainer:train { { torch.ones(1), torch.ones(1) }, size = function() return 1 end }
      assert.same({ { 1, 0.25 }, 2, 0.625 }, { errors, seen, linear.weight[1][1] })
      assert.stub(printed).was_called_with('# training error = 0.25')
   end)
end)

describe('nn.hessian', function()
   -- Enabling it changes the classes for good, so what it replaces is put back for other specs.
   local saved = { nn.Module.parameters, nn.Module.getParameters, nn.Container.parameters }
   setup(nn.hessian.enable)
   teardown(function()
      nn.Module.parameters, nn.Module.getParameters, nn.Container.parameters = unpack(saved)
   end)

   it('is exact for linear layers', function()
      for layer, x in pairs {
         [nn.Linear(3, 2)] = T(4, 3),
         [nn.SpatialConvolution(2, 2, 2, 2)] = T(2, 3, 3),
         [nn.SpatialFullConvolution(2, 1, 2, 2)] = T(2, 2, 2),
         [nn.SpatialConvolutionLocal(1, 2, 3, 3, 2, 2)] = T(1, 3, 3),
         [nn.SpatialConvolutionMap(nn.tables.full(2, 2), 2, 2)] = T(2, 3, 3),
         [nn.SpatialFullConvolutionMap(nn.tables.full(2, 2), 2, 2)] = T(2, 2, 2),
      } do
         for _, part in ipairs { 'Input', 'Weight', 'Bias' } do
            assert.near(0, Jacobian['testDiagHessian' .. part](layer, x), 1e-10)
         end
      end
   end)

   it('passes estimates back through a sequence, and lists them with the parameters', function()
      local linear, x, criterion = nn.Linear(3, 2), T(3), nn.MSECriterion(false)
      local net = nn.Sequential():add(linear):add(nn.Tanh()):add(nn.Reshape(1, 2))
      net:initDiagHessianParameters()
      local _, _, estimates = net:getParameters()
      local y = net:forward(x)
      local curvature = criterion:updateDiagHessianInput(y, T(2))
      net:updateDiagHessianInput(x, curvature)
      net:accDiagHessianParameters(x, curvature)
      local ofBias = (1 - torch.pow(y, 2)):pow(2):mul(2):view(2)
      assert.close(torch.cat(torch.ger(ofBias, torch.pow(x, 2)):view(6), ofBias), estimates)
      assert.close(torch.pow(linear.weight, 2):t() * ofBias, net.diagHessianInput)
   end)

   it('adds up the two paths through TanhShrink', function()
      local estimate = nn.TanhShrink():updateDiagHessianInput(torch.Tensor { 0, 50 }, torch.ones(2))
      assert.close(torch.Tensor { 2, 1 }, estimate)
   end)

   it('names a module that has no such pass', function()
      assert.error_matches(function() nn.ReLU():updateDiagHessianInput(T(2), T(2)) end, 'nn.ReLU')
   end)
end)
