-- Every function of torch, of nn.functional and of optim, on a device and on the CPU.
local calls = require 'test.support.calls'
local device = require 'test.support.device'
local programs = require 'test.pytorch.programs'
local tree = require 'torch.internal.tree'

-- Whether the function takes these arguments on the CPU. If so, a device must give the same.
local function agrees(f, words)
   local arguments, state = calls.arguments(words), torch.getRNGState()
   local expected = { pcall(f, unpack(arguments)) }
   if not table.remove(expected, 1) then return false end
   local isRandom, placed =
      not torch.getRNGState():equal(state), device.place(calls.arguments(words))
   local actual = device.fetch { { f(unpack(placed)) }, placed }
   local function summary(x) return isRandom and x:size():totable() or x end
   local difference = require 'test.support.compare'(
      tree.map({ expected, arguments }, summary),
      tree.map(actual, summary),
      1e-4
   )
   assert(not difference, ('on %s: %s'):format(words, difference))
   return true
end

describe('on a device #cuda', function()
   for _, case in ipairs(calls.functions()) do
      it(
         ('the %s %s gives what it does on the CPU'):format(case.kind, case.name),
         function() calls.tryAll(agrees, case.f) end
      )
   end
end)

-- What a program of test/pytorch prints, or nil if it fails.
local function printedBy(source)
   local printed
   local function keep(...)
      printed = table.pack(...)
      for i = 1, printed.n do
         printed[i] = printed[i] or false -- for a gradient that nothing reached
      end
   end
   local globals = { print = keep, place = device.place }
   local program = setfenv(assert(loadstring(source)), setmetatable(globals, { __index = _G }))
   local ok, problem = pcall(program)
   return ok and printed or nil, problem
end

local function onDevice(source)
   source = source:gsub("'torch%.%a+Tensor'", device.typeFor)
   source = source:gsub('torch%.ones%b()', 'place(%0)')
   return source:gsub('(local x%d+ = )([^\n]*)', function(declaration, made)
      local tensor, tracked = made:gsub(':requireGrad%(%)$', '')
      return ('%splace(%s)%s'):format(declaration, tensor, tracked > 0 and ':requireGrad()' or '')
   end)
end

describe('on a device #cuda', function()
   local function isPortable(row) return not row.onHost end
   for _, row in ipairs(require('pl.tablex').filter(require 'test.pytorch.ops', isPortable)) do
      it(row.name .. " has the CPU's values and gradients", function()
         local compared = 0
         for _ = 1, 8 do
            local source = programs(row, { row.draw() }).lua
            local expected = printedBy(source)
            if expected then
               local actual, problem = printedBy((onDevice(source)))
               local tolerance = source:find('Float') and 1e-3 or 1e-8
               problem = problem
                  or require 'test.support.compare'(expected, device.fetch(actual), tolerance)
               assert(not problem, ('%s\n%s'):format(problem, source))
               compared = compared + 1
            end
         end
         assert.is_true(compared > 0)
      end)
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
