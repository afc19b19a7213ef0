local F, grad = nn.functional, torch.autograd.grad

local function penaltyOf(net)
   return function(x)
      x = (x * 0.5):requireGrad()
      local slope = grad(torch.sin((net:forward(x))):sum(), x, { createGraph = true })[1]
      return (slope ^ 2):sum()
   end
end

describe('torch.autograd.grad in a graph', function()
   local function sequence(...)
      local net = nn.Sequential()
      for _, layer in ipairs { ... } do
         net:add(layer)
      end
      return net
   end

   local NETS = {
      perceptron = { sequence(nn.Linear(4, 5), nn.Tanh(), nn.Linear(5, 1)), { 3, 4 } },
      convolutions = {
         sequence(nn.SpatialConvolution(2, 4, 3, 3), nn.GroupNorm(2, 4), nn.LeakyReLU(0.2)),
         { 2, 2, 5, 5 },
      },
      batchNorm = { sequence(nn.Linear(4, 3), nn.BatchNormalization(3), nn.ReLU()), { 6, 4 } },
      encoder = { nn.TransformerEncoderLayer(4, 2), { 2, 3, 4 } },
      lstm = { nn.LSTM(4, 3), { 3, 2, 4 } },
   }

   for name, case in pairs(NETS) do
      it('gives the gradients of a penalty on the gradient of: ' .. name, function()
         local x, net = torch.randn(unpack(case[2])), case[1]:requireGrad()
         local copy = net:clone()
         torch.manualSeed(1)
         local expected = penaltyOf(copy)(x)
         expected:backward()
         torch.manualSeed(1)
         local step = nn.Graph(penaltyOf(net), { optimizer = optim.SGD(net, { lr = 0 }) })
         assert.close(expected:item(), step(x):item())
         for i, parameter in ipairs(copy:parameters()) do
            assert.close(parameter.grad or parameter * 0, net:parameters()[i].grad or parameter * 0)
         end
      end)
   end

   it('goes to any order, for arguments that are tracked', function()
      local graph = nn.Graph(function(x)
         local first = grad((x ^ 4):sum(), x, { createGraph = true })[1]
         return grad(first, x, { createGraph = true, gradOutputs = torch.ones(2) })[1]:sum()
      end)
      local x = torch.Tensor({ 1, 2 }):requireGrad()
      local curvature = graph(x)
      curvature:backward()
      assert.equal(60, curvature:item())
      assert.close({ 24, 48 }, x.grad)
   end)

   it('gives constants without createGraph, for parameters and what follows from them', function()
      local w = torch.Tensor({ 1, 2 }):requireGrad()
      local function f(x)
         local h = F.mul(w, x)
         local slopes = grad((h ^ 2):sum(), { w, h }, { retainGraph = true })
         return F.mul(slopes[1] + slopes[2], w):sum()
      end
      local x = torch.Tensor { 3, 4 }
      local value = nn.Graph(f)(x)
      assert.is_nil(w.grad)
      value:backward()
      assert.equal(f(x):item(), value:item())
      assert.close({ 24, 80 }, w.grad)
   end)

   it('lets the function step a tensor along its gradient', function()
      local function climb(x)
         x:requireGrad()
         for _ = 1, 3 do
            local slope = grad(torch.sin(x):sum(), x)[1]
            torch.noGrad(x.add, x, 0.5, slope)
         end
      end
      local x = torch.randn(5)
      local expected = x:clone()
      climb(expected)
      nn.Graph(climb)(x)
      assert.close(expected:detach(), x)
   end)

   it('is saved with the graph, for any size', function()
      local net, path = NETS.perceptron[1], os.tmpname()
      local graph, x = nn.Graph(penaltyOf(net), { dynamic = { { 1 } } }), torch.randn(7, 4)
      graph(torch.randn(3, 4))
      graph:save(path)
      local loaded = nn.Graph.load(path)
      os.remove(path)
      assert.close(penaltyOf(net)(x):item(), loaded(x):item())
   end)

   it('refuses arguments that derive from what it is taken for', function()
      local w = torch.ones(2):requireGrad()
      local ofFirst = nn.Graph(function(a, b) return grad(F.mul(a, b):sum(), a)[1] end)
      local ofWeight = nn.Graph(function(a) return grad(F.mul(a, w):sum(), w)[1] end)
      assert.close({ 3, 3 }, ofFirst(w * 2, w * 3))
      assert.close({ 1, 1 }, ofFirst(w * 2, w))
      assert.raises(function() ofFirst(w, w * 3) end, 'input 2 is, or derives from')
      assert.raises(function() ofFirst(w, w) end, 'input 2 is, or derives from')
      assert.raises(function() ofWeight(w * 2) end, 'input 1 is, or derives from')
   end)

   it('says why it cannot give one', function()
      local x, w = torch.randn(3):requireGrad(), torch.randn(3)
      local function refuses(f, message)
         assert.raises(function() nn.Graph(f)(x) end, message)
      end
      refuses(function(y) return grad(y:sum(), w) end, 'does not require a gradient')
      refuses(function(y) return grad(y:sum(), y * 2) end, 'do not depend on input 1')
      refuses(function(y) return grad(y * 2, y) end, 'needs a gradient')
      refuses(function() return w:requireGrad() end, 'made outside the graph')
      refuses(function(y)
         local a, b = y:narrow(1, 1, 2), y:narrow(1, 1, 2)
         return grad(F.mul(a, b):sum(), a)
      end, 'an equal view')
      local Copy = torch.autograd.Function {
         forward = function(_, y) return y:clone() end,
         backward = function(_, g) return g end,
      }
      refuses(function(y) return grad(Copy(y):sum(), y) end, 'the call of a Lua function')
   end)
end)
