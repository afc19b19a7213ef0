local layers = require 'test.support.layers'
local nets = require 'test.support.nets'

local T, V = layers.T, torch.DoubleTensor
local with, chain, fork, beside = nets.with, nets.chain, nets.fork, nets.beside
local Linear, Identity, Conv = nn.Linear, nn.Identity, nn.SpatialConvolution

local function residual()
   local body = chain(Linear(3, 3), nn.ReLU(true), Linear(3, 3))
   return chain(fork(body, Identity()), nn.CAddTable(true), nn.ReLU(true))
end

local function mapping(count)
   local map = nn.MapTable(Linear(3, 2), false)
   map:resize(count)
   return map
end

local CASES = {
   { 'ConcatTable', function() return fork(Linear(3, 2), Identity(), nn.Tanh()), T(2, 3) end },
   {
      'ConcatTable of tables',
      function() return fork(nn.SelectTable(1), Identity(), nn.CMulTable()), { T(2), T(2) } end,
   },
   { 'a residual block', function() return residual(), T(2, 3) end },
   { 'ParallelTable', function() return beside(Linear(3, 2), nn.Tanh()), { T(3), T(2, 2) } end },
   { 'MapTable', function() return mapping(2), { T(3), T(2, 3) } end },
   { 'Concat', function() return with(nn.Concat(1), Linear(3, 2), Identity()), T(3) end },
   {
      'Concat of batches',
      function() return with(nn.Concat(2), Linear(3, 2), nn.Tanh()), T(2, 3) end,
   },
   {
      'DepthConcat',
      function() return with(nn.DepthConcat(1), Conv(1, 2, 4, 2), Identity()), T(1, 3, 4) end,
   },
   {
      'DepthConcat of batches',
      function() return with(nn.DepthConcat(2), Identity(), Conv(1, 2, 3, 3)), T(2, 1, 3, 3) end,
   },
   { 'Parallel', function() return with(nn.Parallel(1, 1), Linear(3, 2), nn.Tanh()), T(2, 3) end },
   {
      'Parallel of batches',
      function() return with(nn.Parallel(3, 2), Linear(3, 1), nn.Tanh()), T(2, 3, 2) end,
   },
   { 'Bottle', function() return nn.Bottle(Linear(3, 2)), T(2, 2, 2, 3) end },
   { 'Bottle with nothing to merge', function() return nn.Bottle(Linear(3, 2)), T(2, 3) end },
   {
      'Bottle that adds a dimension',
      function() return nn.Bottle(nn.View(2, 2), 2, 3), T(2, 3, 4) end,
   },
   { 'Decorator', function() return nn.Decorator(Linear(3, 2)), T(2, 3) end },
   { 'DontCast', function() return nn.DontCast(Linear(3, 2), true), T(2, 3) end, device = false },
   { 'NaN', function() return nn.NaN(Linear(3, 2)), T(2, 3) end },
   { 'Profile', function() return nn.Profile(Linear(3, 2), 1e6), T(2, 3) end },
   { 'GPU', function() return nn.GPU(Linear(3, 2), 1), T(2, 3) end },
   { 'WeightNorm', function() return nn.WeightNorm(Linear(3, 2)), T(2, 3) end },
   {
      'WeightNorm by columns',
      function() return nn.WeightNorm(Conv(2, 3, 2, 2), 2), T(2, 3, 3) end,
   },
}

layers.check('containers', CASES)

local function ones(value)
   if torch.isTensor(value) then return value:detach():clone():fill(1) end
   local list = {}
   for i, item in ipairs(value) do
      list[i] = ones(item)
   end
   return list
end

local function track(value)
   if torch.isTensor(value) then return value:requireGrad() end
   for _, item in ipairs(value) do
      track(item)
   end
   return value
end

local function isEmpty(value)
   return torch.isTensor(value) and value:nElement() == 0 or next(value) == nil
end

describe('every container', function()
   for _, case in ipairs(CASES) do
      it(case[1] .. ' keeps nothing of a tracked pass, and then refuses backward', function()
         local net, x = case[2]()
         local g = ones(net:forward(x))
         net:forward(track(x))
         net:apply(function(module) assert.is_true(isEmpty(module.output)) end)
         assert.raises(function() net:backward(x, g) end, 'tracked')
         torch.noGrad(net.forward, net, x)
         assert.is_not_nil(net:backward(x, g))
      end)

      it(case[1] .. ' reuses its output, and steps as its gradients say', function()
         local net, x = case[2]()
         local twin, output = net:clone(), net:forward(x)
         assert.equal(output, net:forward(x))
         net:zeroGradParameters()
         net:backward(x, ones(output))
         net:updateParameters(0.1)
         twin:backwardUpdate(x, ones(twin:forward(x)), 0.1)
         assert.close(net:parameters(), (twin:parameters()))
      end)
   end
end)

describe('containers with branches', function()
   it('sum gradInputs that share one buffer', function()
      local a, b, x = nn.Tanh(), nn.Sigmoid(), V { 0 }
      b.gradInput = a.gradInput
      local net = fork(a, b)
      net:forward(x)
      assert.close({ 1.25 }, net:backward(x, { V { 1 }, V { 1 } }))
   end)

   it('never add to gradOutput', function()
      local net, g = fork(Identity(), Identity(), Identity()), { V { 1 }, V { 2 }, V { 4 } }
      assert.close({ 7 }, net:backward(V { 0 }, g))
      assert.close({ { 1 }, { 2 }, { 4 } }, g)
      assert.is_false(nets.sharesStorage(g[1], fork(Identity()):backward(V { 0 }, g)))
   end)

   it('skip a module that has no gradInput', function()
      local silent = Linear(1, 1)
      silent.gradInput = nil
      assert.close({ 2 }, fork(silent, Identity()):backward(V { 0 }, { V { 1 }, V { 2 } }))
      assert.close({ 2 }, fork(Identity(), silent):backward(V { 0 }, { V { 2 }, V { 1 } }))
      assert.close({ 0 }, fork(silent):backward(V { 0 }, { V { 1 } }))
   end)

   it('skip a module whose gradInput stays empty', function()
      local net = fork(nn.Module(), nn.Module(), Identity(), nn.Module())
      assert.close({ 4 }, net:backward(V { 0 }, { V { 1 }, V { 2 }, V { 4 }, V { 8 } }))
   end)

   it('follow a change in the structure of the input', function()
      local net = fork(Identity(), Identity())
      for _, x in ipairs { { T(1), { T(2) } }, { T(3) }, T(2), { T(1), T(1) } } do
         assert.close(
            nn.utils.recursiveAdd(ones(x), ones(x)),
            net:backward(x, { ones(x), ones(x) })
         )
      end
   end)

   it('centre the smaller outputs in a DepthConcat', function()
      local net = with(nn.DepthConcat(1), Identity(), nn.Linear(4, 1))
      net:get(2).weight:fill(1)
      net:get(2).bias:zero()
      assert.close({ { 1, 2, 3, 4 }, { 0, 10, 0, 0 } }, net:forward(V { { 1, 2, 3, 4 } }))
   end)

   it('say what does not fit', function()
      local concat = with(nn.Concat(1), Linear(2, 37), Linear(2, 41))
      assert.raises(function() concat:forward(T(3, 2)) end, '37', '41')
      concat:forward(T(2))
      assert.raises(function() concat:backward(T(2), T(77)) end, '78', '77')
      assert.raises(function() nn.Concat(1):forward(T(2)) end, 'nn.Concat')
      assert.raises(function() with(nn.Parallel(1, 1), Identity()):forward(T(37, 2)) end, '37')
      assert.raises(function() beside(nn.Tanh(), nn.Tanh()):forward { T(1) } end, 'module 2')
      assert.raises(function() fork(nn.Tanh()):backward(T(1)) end, 'gradOutput')
   end)

   it(
      'print as a tree',
      function()
         assert.equal(
            table.concat({
               'nn.ConcatTable {',
               '  input',
               '    |`-> (1): nn.MapTable {',
               '    |      nn.Tanh',
               '    |    }',
               '     `-> (2): nn.GPU(2) @ nn.Decorator @ nn.Tanh',
               '     ... -> output',
               '}',
            }, '\n'),
            tostring(fork(nn.MapTable(nn.Tanh()), nn.GPU(nn.Decorator(nn.Tanh()), 2)))
         )
      end
   )
end)

describe('MapTable', function()
   it('adds the gradients of all items, and steps once', function()
      local map, x = nn.MapTable(Linear(1, 1, false)), { V { 1 }, V { 2 }, V { 4 } }
      map.module.weight:fill(3)
      assert.close({ { 3 }, { 6 }, { 12 } }, map:forward(x))
      map:backward(x, ones(x))
      map:updateParameters(1)
      assert.close({ { -4 } }, map.module.weight)
      assert.close({ { -4 } }, map:forward { V { 1 } })
      assert.equal(1, map:clearState():size())
   end)

   it('tracks the clones that it makes of a tracked module', function()
      local map = nn.MapTable(Linear(1, 1, false)):requireGrad()
      nn.CAddTable():forward(map:forward { V { 1 }, V { 2 } }):sum():backward()
      assert.close({ { 3 } }, map.module.gradWeight)
   end)

   it(
      'keeps clones that have parameters of their own',
      function() assert.equal(3, mapping(3):clearState():size()) end
   )

   it('holds exactly one module', function()
      assert.raises(function() nn.MapTable():forward { T(1) } end, 'add a module')
      assert.raises(function() nn.MapTable(Identity()):add(Identity()) end, 'already')
   end)
end)

describe('decorators', function()
   it('DontCast converts around a module that keeps its type', function()
      local net, x = nn.DontCast(Linear(3, 2), true):float(), T(3):float()
      assert.equal('torch.DoubleTensor', net:get(1).weight:type())
      assert.close(net:get(1):forward(x:double()):float(), net:forward(x))
      assert.equal('torch.FloatTensor', net:backward(x, T(2):float()):type())
   end)

   it('NaN says where a NaN came from', function()
      local net, nan = nn.NaN(Linear(1, 1), 'probe'), V { 0 / 0 }
      assert.raises(function() net:forward(nan) end, 'in input', 'nn.NaN(probe) @ nn.Linear')
      assert.raises(function() net:backward(T(1), nan) end, 'in gradOutput')
      assert.raises(function() net:backward(nan, T(1)) end, 'in gradParameters')
      net:get(1).bias:copy(nan)
      assert.raises(function() net:forward(T(1)) end, 'in parameters')
      assert.is_false(net:recursiveIsNaN(V { math.huge, -math.huge }))
   end)

   it('Profile reports at its interval', function()
      local printer = stub(_G, 'print')
      finally(function() printer:revert() end)
      local net = nn.Profile(Identity(), 2, 'probe')
      for _ = 1, 5 do
         net:forward(T(1))
      end
      assert.equal(2, #printer.calls)
      assert.matches('^probe took [%d.]+ seconds for 2 forward passes$', printer.calls[1].vals[1])
   end)

   it('WeightNorm gives each row of the weight the length g', function()
      local net = nn.WeightNorm(Linear(2, 1))
      net.v:copy(V { 30, 40 })
      net.g:fill(10)
      assert.close({ 14 }, net:forward(V { 1, 1 }), 1e-6)
      net.g:fill(5)
      net:evaluate()
      assert.close({ { 3, 4 } }, net:get(1).weight, 1e-6)
   end)

   it('WeightNorm shares v and g for the weight', function()
      local net = nn.WeightNorm(Linear(2, 1))
      local twin = net:clone('weight', 'gradWeight')
      assert.is_true(twin.v:isSetTo(net.v) and twin.gradG:isSetTo(net.gradG))
   end)

   it('WeightNorm loads from a file that leaves out the weight', function()
      local net, x = nn.WeightNorm(Linear(3, 2)), T(3)
      local expected = net:forward(x)
      net.weight, net.gradWeight, net:get(1).weight, net:get(1).gradWeight = nil, nil, nil, nil
      assert.close(expected, net:clone():forward(x))
   end)

   it('refuse what they cannot wrap', function()
      assert.raises(function() nn.Decorator() end, 'expected a module')
      assert.raises(function() nn.WeightNorm(nn.Tanh()) end, 'weight')
      assert.raises(
         function() nn.Bottle(Linear(2, 2), 2, 3):forward(T(2, 2, 2)) end,
         '3 dimensions'
      )
   end)
end)

describe('a Sequential with a ReLU after a batch normalisation', function()
   local function model(activation)
      torch.manualSeed(1)
      return nn.Sequential(nn.Linear(3, 5), nn.BatchNormalization(5), activation or nn.ReLU(true))
   end

   local x = torch.linspace(-2, 3, 18):sin():view(6, 3)

   local function step(net)
      local y
      local profile = torch.profile(function() y = net:requireGrad()(x) end)
      y:backward(torch.range(1, 30):view(6, 5))
      local isJoined = tostring(profile):find('batchNorm%a*Relu') ~= nil
      return { y:detach(), net:get(1).weight.grad, net:get(2).running_var }, isJoined
   end

   it('runs them as one op, with the same results, unless a hook sees between them', function()
      for _, mode in ipairs { 'training', 'evaluate' } do
         local joined, hooked, least = model(), model(), nil
         joined[mode](joined)
         hooked[mode](hooked)
         hooked:get(2):registerForwardHook(function(_, _, y) least = y:detach():min() end)
         local got, isJoined = step(joined)
         local expected, isHookedJoined = step(hooked)
         assert.close(expected, got, 1e-12)
         assert.same({ true, false, true }, { isJoined, isHookedJoined, least < 0 })
      end
   end)

   it('keeps apart another threshold, and a ReLU that the program has changed', function()
      local own = nn.ReLU()
      function own.compute(_, input) return input * 2 end
      for _, activation in ipairs { nn.Threshold(0, -1), nn.Threshold(0.5, 0), own } do
         assert.is_false((select(2, step(model(activation)))))
      end
   end)

   it('says which module refused its input', function()
      local net = nn.Sequential(nn.BatchNormalization(5), nn.ReLU()):requireGrad()
      assert.error_matches(function() net(x) end, 'in module 1 of nn.Sequential')
   end)
end)
