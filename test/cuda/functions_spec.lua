-- Every function of torch, of nn.functional and of optim, on a device and on the CPU.
local calls = require 'test.support.calls'
local device = require 'test.support.device'
local elsewhere = require 'test.support.elsewhere'

describe('on a device #cuda', function()
   for _, case in ipairs(calls.functions()) do
      it(
         ('the %s %s gives what it does on the CPU'):format(case.kind, case.name),
         function() elsewhere.checkFunction(device, case.f) end
      )
   end

   for _, row in ipairs(elsewhere.rows) do
      it(
         row.name .. " has the CPU's values and gradients",
         function() elsewhere.checkRow(device, row, 8) end
      )
   end
end)

describe('on a device #cuda', function()
   local function minimise(name, place)
      local x, goal = place(torch.linspace(-1, 1, 6)), place(torch.linspace(2, 3, 6))
      local state = { maxIter = 3, learningRate = 0.1 }
      local function evaluate(at)
         local error = at - goal
         return error:dot(error) + torch.pow(error, 4):sum() / 8,
            error * 2 + torch.pow(error, 3) / 2
      end
      for _ = 1, 3 do
         optim[name](evaluate, x, state)
      end
      return x
   end

   for name in ('sgd asgd nag adam adamax adagrad adadelta rmsprop rprop lbfgs cg'):gmatch('%a+') do
      it(
         ("optim.%s takes the CPU's steps"):format(name),
         function()
            assert.close(
               minimise(name, torch.Tensor.clone),
               device.fetch(minimise(name, device.place)),
               1e-7
            )
         end
      )
   end

   local function train(name, place)
      torch.manualSeed(1)
      local net = nn.Sequential():add(nn.Linear(4, 4)):add(nn.Tanh()):add(nn.Linear(4, 4))
      net:add(net:get(1):clone('weight', 'gradWeight'))
      local x = place(torch.randn(5, 4))
      net:type(x:type()):requireGrad()
      local optimizer = optim[name](
         { { params = net:get(3), lr = 0.2 }, { params = { net:get(1), net:get(4) } } },
         { lr = 0.1 }
      )
      for _ = 1, 3 do
         optimizer:zeroGrad()
         net:forward(x):pow(2):mean():backward()
         optimizer:step()
      end
      return (net:parameters())
   end

   for name in ('SGD Adam AdamW RMSprop Adagrad'):gmatch('%a+') do
      it(
         ("optim.%s takes the CPU's steps, with groups and tied weights"):format(name),
         function()
            assert.close(
               train(name, torch.Tensor.clone),
               device.fetch(train(name, device.place)),
               1e-7
            )
         end
      )
   end
end)
