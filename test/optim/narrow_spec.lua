-- Optimizers and clipping on parameters of 16 bits.
local FLOAT = 'torch.FloatTensor'

for _, typeName in ipairs { 'torch.HalfTensor', 'torch.BFloat16Tensor' } do
   local function narrow(x) return x:type(typeName) end

   -- The gradients are so small that their squares are 0 in half.
   local function smallGradient(x) return narrow(torch.randn(x:size()) * 1e-4) end

   local function assertSameState(expected, actual)
      for key, value in pairs(expected) do
         if torch.isTensor(value) then
            assert.are.equal(FLOAT, actual[key]:type())
            assert.is_true((value - actual[key]):norm() <= 1e-6 * value:norm(), key)
         end
      end
   end

   describe('a step of a ' .. typeName, function()
      for name, options in pairs {
         SGD = { lr = 100, momentum = 0.9, weightDecay = 1e-4 },
         Adam = { lr = 0.1, amsgrad = true },
         AdamW = { lr = 0.1 },
         RMSprop = { centered = true, momentum = 0.5 },
         Adagrad = { lr = 0.1 },
      } do
         it(('by %s is the step of a float, rounded once'):format(name), function()
            for _, x in ipairs { narrow(torch.randn(140001)), narrow(torch.randn(3, 5)):t() } do
               x:requireGrad()
               local wide = x:detach():float():requireGrad()
               local own, exact = optim[name](x, options), optim[name](wide, options)
               for _ = 1, 3 do
                  x.grad = smallGradient(x)
                  wide.grad = x.grad:float()
                  wide:detach():copy(x:detach())
                  own:step()
                  exact:step()
                  assert.is_true(narrow(wide:detach()):equal(x:detach()))
               end
               assertSameState(exact.state[wide], own.state[x])
            end
         end)
      end

      for name in ('sgd adam rmsprop adagrad nag adadelta adamax rprop asgd'):gmatch('%w+') do
         it(('by %s is the step of a float, rounded once'):format(name), function()
            local x, own, exact = narrow(torch.randn(50)), { momentum = 0.9 }, { momentum = 0.9 }
            own.learningRates, exact.learningRates = torch.ones(50) / 3, torch.ones(50) / 3
            for _ = 1, 3 do
               local wide, gradient = x:float(), smallGradient(x)
               local result = optim[name](function(at)
                  assert.are.equal(x, at)
                  return 0, gradient
               end, x, own)
               optim[name](function() return 0, gradient:float() end, wide, exact)
               assert.is_true(rawequal(x, result) and narrow(wide):equal(x))
            end
            own.learningRates, exact.learningRates = nil, nil
            assertSameState(exact, own)
         end)
      end

      it('by the searching methods finds a minimum', function()
         local goal = torch.Tensor { 1.5, -2, 0.25 }
         local function objective(at)
            assert.are.equal(typeName, at:type())
            local way = at:double() - goal
            return way:dot(way), narrow(way * 2)
         end
         for name, config in pairs {
            lbfgs = { lineSearch = optim.lswolfe },
            cg = {},
            cmaes = { verb_disp = 0 },
         } do
            local x = narrow(torch.zeros(3))
            assert.close(goal, optim[name](objective, x, config):double(), 0.05)
         end
         local function none() return 0 end
         assert.close(goal, optim.FistaLS(objective, none, none, narrow(goal * 0)):double(), 0.05)
         assert.is_true(optim.checkgrad(objective, narrow(goal * 2)) < 0.01)
      end)

      it('keeps float state through a state dict, and through conversions', function()
         local model = nn.Linear(3, 2):requireGrad()
         local optimizer = optim.Adam(model)
         local function step()
            model:forward(torch.ones(1, 3):typeAs(model.weight)):sum():backward()
            optimizer:step()
         end
         step()
         local before = optimizer.state[model.weight].expAvgSq
         model:type(typeName)
         assertSameState({ expAvgSq = before:float() }, optimizer:stateDict().state[1])
         step()
         local other = optim.Adam(model:clone())
         other:loadStateDict(torch.deserialize(torch.serialize(optimizer:stateDict())))
         assertSameState(optimizer.state[model.weight], other:stateDict().state[1])
         model:double()
         step()
         assert.are.equal('torch.DoubleTensor', optimizer.state[model.weight].expAvg:type())
      end)
   end)

   describe('clipping a ' .. typeName, function()
      it('leaves gradients of zero as they are', function()
         local x = narrow(torch.zeros(2)):requireGrad()
         x.grad = narrow(torch.zeros(2))
         assert.are.same({ 0, { 0, 0 } }, { nn.utils.clipGradNorm(x, 1):item(), x.grad:totable() })
      end)

      it('takes a norm that a half cannot hold, and rounds each product once', function()
         for _, normType in ipairs { 1, 2, 3, math.huge } do
            local x, y =
               narrow(torch.zeros(20, 50)):requireGrad(), torch.FloatTensor(2):requireGrad()
            x.grad, y.grad = narrow(torch.rand(50, 20) * 6e4):t(), torch.FloatTensor { 1e4, 1 }
            local before = x.grad:float()
            local exact = torch.cat(before:contiguous():view(-1), y.grad):norm(normType)
            local total = nn.utils.clipGradNorm({ x, y }, 1, { normType = normType })
            assert.are.equal(FLOAT, total:type())
            assert.close(1, total:item() / exact, 1e-5)
            assert.is_true(narrow(before / total:item()):ne(x.grad):sum() < 5)
         end
      end)
   end)
end
