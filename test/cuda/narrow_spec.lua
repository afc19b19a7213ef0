-- Half and bfloat16 on a device, against the same types on the CPU or against floats.
local calls = require 'test.support.calls'
local compare = require 'test.support.compare'
local device = require 'test.support.device'
local layers = require 'test.support.layers'
local tree = require 'torch.internal.tree'

local F, T = nn.functional, layers.T

local function convnet(package)
   local net = nn.Sequential():add(package.SpatialConvolution(2, 4, 3, 3, 1, 1, 1, 1):noBias())
   net:add(package.SpatialBatchNormalization(4)):add(package.Tanh())
   net:add(package.SpatialAveragePooling(2, 2, 2, 2)):add(nn.View(-1):setNumInputDims(3))
   return net:add(nn.Linear(16, 3))
end

local function floats(value)
   return tree.map(value, function(x) return x:detach():float():clone() end)
end

local function passes(net, input)
   net:zeroGradParameters()
   local output = net:forward(input):clone()
   local gradInput = net:backward(input, output:clone():cos())
   assert.same({ input:type(), input:type() }, { output:type(), gradInput:type() })
   return floats { output, gradInput, (select(2, net:parameters())) }
end

describe('cutorch #cuda', function()
   it("answers Torch7's questions about half by the current device", function()
      assert.is_true(cutorch.hasHalf)
      local facts = require 'cutorch.internal.facts'
      local properties = facts.properties
      finally(function() facts.properties = properties end)
      for _, case in ipairs {
         { 5, 2, false, false },
         { 5, 3, true, false },
         { 6, 0, true, true },
         { 6, 1, true, false },
         { 9, 0, true, false },
      } do
         facts.properties = function() return { major = case[1], minor = case[2] } end
         assert.equal(case[3], cutorch.hasHalfInstructions())
         assert.equal(case[4], cutorch.hasFastHalfInstructions())
      end
   end)
end)

for _, kind in ipairs { { 'Half', 2 ^ -10 }, { 'BFloat16', 2 ^ -7 } } do
   local name, epsilon = unpack(kind)
   local hostType, method = ('torch.%sTensor'):format(name), 'cuda' .. name

   local function narrowed(value)
      return tree.map(
         value,
         function(x) return x:type() == 'torch.FloatTensor' and x:type(hostType) or x end
      )
   end

   local function moved(x) return x[method](x) end

   -- Floats get the rounded weights and input, so that only the passes differ.
   local function checkAgainstFloat(net, input, reference)
      net, input = moved(net), moved(input)
      local expected = passes((reference or net):clone():cuda(), input:cuda())
      assert.close(expected, passes(net, input), 16 * epsilon)
   end

   describe(('%s on a device #cuda'):format(name), function()
      it('gives what the CPU does in every function of torch', function()
         local function agrees(case, words)
            local arguments, state = narrowed(calls.arguments(words)), torch.getRNGState()
            local expected = { pcall(case.f, unpack(arguments)) }
            if not table.remove(expected, 1) then return false end
            local isRandom = not torch.getRNGState():equal(state)
            local function summary(x) return isRandom and x:size():totable() or x end
            local placed = device.place(narrowed(calls.arguments(words)))
            local actual = device.fetch { { case.f(unpack(placed)) }, placed }
            local problem = compare(
               tree.map({ expected, arguments }, summary),
               tree.map(actual, summary),
               2 * epsilon
            )
            assert(not problem, ('%s on %s: %s'):format(case.name, words, problem))
            return true
         end
         for _, case in ipairs(calls.functions()) do
            calls.tryAll(agrees, case)
         end
      end)

      it('is what a module and a criterion convert to', function()
         local x, labels = T(4, 3), torch.LongTensor { 1, 3, 2, 2 }
         local criterion = nn.CrossEntropyCriterion(torch.Tensor { 1, 2, 3 })
         local expected = { criterion:forward(x, labels), criterion:backward(x, labels):float() }
         criterion, x, labels = moved(criterion), moved(x), moved(labels)
         assert.close(
            expected,
            floats { criterion:forward(x, labels), criterion:backward(x, labels) },
            4 * epsilon
         )
         assert.equal(device.typeFor(hostType), moved(nn.Linear(2, 2)).weight:type())
      end)

      it("trains in Torch7's manner, from page-locked batches", function()
         local net, criterion = moved(nn.Linear(3, 1)), moved(nn.MSECriterion())
         local host = cutorch['createCudaHost' .. name .. 'Tensor'](8, 3):copy(T(8, 3))
         local x, losses = net.weight.new(8, 3):copyAsync(host), {}
         local target, weights, gradient = x:sum(2), net:getParameters()
         local function evaluate()
            gradient:zero()
            table.insert(losses, criterion:forward(net:forward(x), target))
            net:backward(x, criterion:backward(net.output, target))
            return losses[#losses], gradient
         end
         for _ = 1, 30 do
            optim.sgd(evaluate, weights, { learningRate = 0.3 })
         end
         assert.is_true(losses[30] < losses[1] / 20)
      end)

      it("runs a Torch7 layer that calls THNN's kernels", function()
         local x = moved(torch.Tensor { -1, 2 })
         local y = x.new()
         x.THNN.Abs_updateOutput(x:cdata(), y:cdata())
         assert.same({ 1, 2 }, y:totable())
      end)

      it("runs cudnn's layers", function()
         for _, case in ipairs {
            { convnet(cudnn), T(4, 2, 4, 4) },
            { cudnn.SpatialConvolution(4, 6, 3, 3, 1, 1, 1, 1, 2), T(2, 4, 4, 4) },
            { cudnn.SpatialFullConvolution(4, 6, 2, 2, 2, 2), T(2, 4, 2, 2) },
            { cudnn.VolumetricConvolution(2, 2, 2, 2, 2), T(2, 2, 3, 3, 3) },
            { cudnn.TemporalConvolution(3, 2, 3, 1, 1), T(2, 4, 3) },
            { cudnn.SpatialMaxPooling(2, 2), T(2, 2, 4, 4) },
            { cudnn.SpatialCrossMapLRN(), T(2, 6, 2, 2) },
            { cudnn.VolumetricLogSoftMax(), T(2, 3, 2, 2, 2) },
            { cudnn.ClippedReLU(0.5), T(2, 5) },
            { cudnn.BLSTM(3, 2, 2), T(4, 2, 3) },
            { cudnn.GRU(3, 2), T(4, 2, 3) },
         } do
            checkAgainstFloat(case[1], case[2])
         end
      end)

      it('is split among devices by nn.DataParallelTable', function()
         local net = moved(convnet(nn))
         net:remove(2)
         local gpus = { 1, math.min(2, cutorch.getDeviceCount()) }
         checkAgainstFloat(nn.DataParallelTable(1):add(net:clone(), gpus), T(5, 2, 4, 4), net)
      end)

      it("trains in a replayed graph to the CPU's losses", function()
         local batch = { T(4, 2, 4, 4):type(hostType), torch.LongTensor { 1, 2, 3, 1 } }
         local function train(net, x, labels)
            local function loss(input) return F.crossEntropy(net:forward(input), labels) end
            local optimizer, losses = optim.SGD(net:requireGrad(), { lr = 0.1, momentum = 0.5 }), {}
            local step = nn.Graph(loss, { optimizer = optimizer })
            for i = 1, 6 do
               losses[i] = step(x):item()
               cutorch.emptyCache()
            end
            return losses
         end
         local net = convnet(nn):type(hostType)
         local actual = train(moved(net:clone()), unpack(device.place(batch)))
         assert.close(train(net, unpack(batch)), actual, 4 * epsilon)
         assert.is_true(actual[6] < 0.9 * actual[1])
      end)
   end)
end
