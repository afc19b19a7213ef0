local device = require 'test.support.device'
local layers = require 'test.support.layers'
local shell = require 'test.support.shell'

local F, T = nn.functional, layers.T

-- The output, gradInput and the parameters' gradients, for a gradOutput that depends on the output.
local function passes(net, input)
   net:zeroGradParameters()
   local output = net:forward(input):clone()
   return {
      output,
      net:backward(input, output:clone():cos()):clone(),
      (select(2, net:parameters())),
   }
end

local function convnet(package)
   local net = nn.Sequential():add(package.SpatialConvolution(2, 4, 3, 3, 1, 1, 1, 1))
   net:add(package.ReLU(true)):add(package.SpatialMaxPooling(2, 2, 2, 2))
   return net:add(nn.View(-1):setNumInputDims(3)):add(nn.Linear(16, 3)):add(package.LogSoftMax())
end

-- The first two devices, or the only one twice.
local function twoDevices() return { 1, math.min(2, cutorch.getDeviceCount()) } end

describe('a model that moves to a device #cuda', function()
   it("takes a block's buffers of integers along, which keep their type", function()
      local block = nn.Block()
      block:addBuffer('order', torch.LongTensor { 2, 1 })
      assert.are.equal('torch.CudaLongTensor', block:cuda().order:type())
      assert.close(torch.LongTensor { 2, 1 }, block:float().order)
   end)

   it('goes on training with its optimizer', function()
      local results = {}
      for i, move in ipairs { 'float', 'cuda' } do
         torch.manualSeed(1)
         local layer, x = nn.Linear(2, 1):float():requireGrad(), torch.FloatTensor { 1, 2 }
         local optimizer = require('optim').Adam(layer, { lr = 0.1 })
         for step = 1, 2 do
            optimizer:zeroGrad()
            layer:forward(x:typeAs(layer.bias) * step):backward()
            optimizer:step()
            layer[move](layer)
         end
         results[i] = layer.weight:detach():float()
      end
      assert.close(results[1], results[2], 1e-5)
   end)

   it('trains a new head on all the devices of an nn.DataParallelTable', function()
      local net, head = nn.Sequential(nn.Linear(2, 2)):cuda():requireGrad(), nn.Linear(2, 1):cuda()
      local parallel, x = nn.DataParallelTable(1):add(net, twoDevices()), T(4, 2):cuda()
      parallel:forward(x)
      net:add(head)
      parallel:forward(x):sum():backward()
      assert.close({ 4 }, head.gradBias:float())
   end)
end)

describe('cudnn #cuda', function()
   it("has layers that load as nn's without it, and give the same there", function()
      local cases = {
         { convnet(cudnn), T(2, 2, 4, 4) },
         { cudnn.SpatialConvolution(4, 6, 3, 3, 1, 1, 1, nil, 2), T(2, 4, 4, 4) },
         { cudnn.SpatialFullConvolution(4, 6, 2, 2, 2, 2, 0, 0, 1, 1, 2), T(2, 4, 2, 2) },
         { cudnn.SpatialDilatedConvolution(2, 2, 2, 2, 1, 1, 0, 0, 2, 2), T(2, 2, 4, 4) },
         { cudnn.VolumetricConvolution(2, 2, 2, 2, 2), T(2, 2, 3, 3, 3) },
         { cudnn.TemporalConvolution(3, 2, 3, 1, 1), T(2, 4, 3) },
         { cudnn.SpatialAveragePooling(2, 2), T(2, 2, 4, 4) },
         { cudnn.SpatialBatchNormalization(2), T(3, 2, 2, 2) },
         { cudnn.SpatialCrossMapLRN(), T(2, 6, 2, 2) },
         { cudnn.VolumetricLogSoftMax(), T(2, 3, 2, 2, 2) },
         { cudnn.ClippedReLU(0.5), T(2, 5) },
         { cudnn.Tanh(true), T(2, 5) },
         { cudnn.Sigmoid(true), T(2, 5) },
      }
      local folder, expected = shell.folder(), {}
      finally(function() paths.rmall(folder, 'yes') end)
      for i, case in ipairs(cases) do
         case[1], case[2] = case[1]:cuda(), case[2]:cuda()
         local results = passes(case[1]:clone(), case[2]:clone())
         expected[i] = { results[1], results[2] }
      end
      torch.save(folder .. '/cases', cases)
      local code = [[
         require 'nn'
         local results = {}
         for i, case in ipairs(torch.load(%q)) do
            local y = case[1]:forward(case[2]:clone()):clone()
            results[i] = { y, case[1]:backward(case[2], y:clone():cos()) }
         end
         torch.save(%q, results)
      ]]
      local run = shell.th { '-e', code:format(folder .. '/cases', folder .. '/results') }
      assert(run.status == 0, run.err)
      assert.close(torch.load(folder .. '/results'), device.fetch(expected))
      assert.same({ 2, 6, 2, 4 }, expected[2][1]:size():totable())
      assert.same({ 6, 2, 3, 3 }, cases[2][1].weight:size():totable())
      assert.same({ 2, 2, 2, 2 }, expected[7][1]:size():totable())
   end)

   it('refuses groups that do not divide the planes', function()
      assert.raises(function() cudnn.SpatialConvolution(3, 4, 1, 1, 1, 1, 0, 0, 2) end, '2 groups')
   end)

   it('converts a network either way, but for what is excluded', function()
      local net, x = convnet(nn):cuda(), T(2, 2, 4, 4):cuda()
      local expected = passes(net:clone(), x)
      cudnn.convert(net, cudnn, function(module) return torch.type(module):find('Pooling') end)
      assert.same(
         { 'cudnn.ReLU', 'nn.SpatialMaxPooling' },
         { torch.type(net:get(2)), torch.type(net:get(3)) }
      )
      assert.close(expected, passes(net, x))
      assert.is_nil(tostring(cudnn.convert(net, nn)):find('cudnn'))
   end)

   it('has a cross entropy for pixels', function()
      local x, labels = T(2, 3, 2, 2), torch.LongTensor(2, 2, 2):random(3)
      local criterion, leaf = cudnn.SpatialCrossEntropyCriterion():cuda(), x:clone():requireGrad()
      local loss = F.crossEntropy(leaf, labels)
      loss:backward()
      assert.close(loss:item(), criterion:forward(x:cuda(), labels:cuda()), 1e-5)
      assert.close(leaf.grad:cuda(), criterion:backward(x:cuda(), labels:cuda()))
   end)

   for name, plain in pairs { BLSTM = 'LSTM', BGRU = 'GRU' } do
      it(("has a %s that is nn's, with all matrices before all biases"):format(name), function()
         local net, x = cudnn[name](3, 2, 2, true), T(2, 4, 3):cuda()
         local twin = nn[plain](3, 2, { numLayers = 2, batchFirst = true, bidirectional = true })
            :cuda()
         local function flat(list)
            local parts = {}
            for dims = 2, 1, -1 do
               for _, part in ipairs(list) do
                  parts[#parts + 1] = part:dim() == dims and part:view(-1) or nil
               end
            end
            return torch.cat(parts)
         end
         net.weight:copy(flat(twin:parameters()))
         local expected = passes(twin, x)
         assert.close({ expected[1], expected[2], { flat(expected[3]) } }, passes(net, x))
      end)
   end

   it('carries states, and their gradients, from one part of a sequence to the next', function()
      for _, name in ipairs { 'LSTM', 'RNNTanh', 'RNNReLU' } do
         local first, x = cudnn[name](3, 2), T(4, 2, 3):cuda()
         local second, whole = first:clone(), passes(first:clone(), x)
         first:forward(x:sub(1, 2))
         second.hiddenInput, second.cellInput = first.hiddenOutput, first.cellOutput
         assert.close(whole[1]:sub(3, 4), passes(second, x:sub(3, 4))[1])
         first.gradHiddenOutput, first.gradCellOutput = second.gradHiddenInput, second.gradCellInput
         assert.close(whole[2]:sub(1, 2), passes(first, x:sub(1, 2))[2])
         first.rememberStates = true
         first:forward(x:sub(1, 2))
         assert.close(whole[1]:sub(3, 4), first:forward(x:sub(3, 4)))
      end
   end)
end)

describe('nn.DataParallelTable #cuda', function()
   local function pair(net)
      return net:cuda(), nn.DataParallelTable(1, true, true):add(net:clone(), twoDevices()):cuda()
   end

   it('trains as its module does, on batches that do not divide', function()
      local net, parallel = pair(convnet(nn))
      local parameters, gradients = parallel:getParameters()
      for _, size in ipairs { 5, 1, 4 } do
         local x = T(size, 2, 4, 4):cuda()
         assert.close(passes(net, x), passes(parallel, x))
         net:updateParameters(0.1)
         parameters:add(-0.1, gradients)
      end
   end)

   it('splits tables, and counts tied gradients once', function()
      local linear = nn.Linear(3, 2)
      local towers = nn.ParallelTable():add(linear):add(linear:clone('weight', 'gradWeight'))
      local net, parallel = pair(towers)
      local x, gradient = { T(4, 3):cuda(), T(4, 3):cuda() }, { T(4, 2):cuda(), T(4, 2):cuda() }
      assert.close(net:forward(x), parallel:forward(x))
      assert.close(net:backward(x, gradient), parallel:backward(x, gradient))
      assert.close({ net:parameters() }, { parallel:parameters() })
   end)

   it('works under autograd', function()
      local net, parallel = pair(convnet(nn))
      for _ = 1, 2 do
         local x = T(3, 2, 4, 4):cuda()
         for _, each in ipairs { net, parallel } do
            torch.pow(each:requireGrad():forward(x), 2):sum():backward()
            each:updateParameters(0.01)
         end
         assert.close({ net:parameters() }, { parallel:parameters() })
      end
   end)

   it("evaluates everywhere with the first device's statistics", function()
      local _, parallel = pair(nn.BatchNormalization(3))
      local x = T(6, 3):cuda()
      parallel:forward(x)
      parallel:evaluate()
      assert.close(parallel:get(1):clone():forward(x), parallel:forward(x))
   end)

   it('loads onto the devices that there are', function()
      local net, parallel = pair(convnet(nn))
      parallel.gpuAssignments[3] = 99
      local loaded, x = parallel:clone(), T(4, 2, 4, 4):cuda()
      assert.same(twoDevices(), loaded.gpuAssignments)
      assert.close(passes(net, x), passes(loaded, x))
      assert.raises(function() loaded:add(net, 99) end, 'no device 99')
   end)
end)

describe('nn.GPU #cuda', function()
   it('runs each part of a network on its device, also when loaded', function()
      local last, net = twoDevices()[2], convnet(nn)
      local split = nn.Sequential():add(nn.GPU(net:clone(), last, 1)):add(nn.GPU(nn.Identity(), 1))
      local x = T(2, 2, 4, 4):cuda()
      local expected = device.fetch(passes(net:cuda(), x))
      for _, each in ipairs { split:cuda(), split:clone() } do
         assert.close(expected, device.fetch(passes(each, x)))
         assert.same({ last, 1 }, { each:parameters()[1]:getDevice(), each.gradInput:getDevice() })
      end
      assert.equal(1, split:get(1):setDevice(1):parameters()[1]:getDevice())
   end)
end)

describe('a whole model on a device #cuda', function()
   local function lossAndGradient(model, x, labels)
      local loss = F.crossEntropy(model:requireGrad():forward(x), labels)
      loss:backward()
      return { loss:detach(), select(2, model:parameters())[1] }
   end

   it("has the CPU's loss and gradients: a gModule", function()
      local input = nn.Identity()()
      local hidden = nn.LookupTable(5, 4)(input)
      local model = nn.gModule({ input }, { nn.CAddTable() { nn.Linear(4, 4)(hidden), hidden } })
      local x, labels = torch.LongTensor { 1, 5, 2 }, torch.LongTensor { 1, 2, 4 }
      local actual = lossAndGradient(model:clone():cuda(), x:cuda(), labels:cuda())
      assert.close(lossAndGradient(model:float(), x, labels), device.fetch(actual))
   end)

   it('can keep a part on the CPU', function()
      local net, x = convnet(nn), T(2, 2, 4, 4)
      local kept = nn.DontCast(net:clone(), true):cuda()
      local actual = passes(kept, x:cuda())
      assert.close(passes(net, x), { actual[1]:double(), actual[2]:double(), actual[3] }, 1e-5)
   end)

   for _, name in ipairs { 'resnet18', 'swinTiny' } do
      it(("has the CPU's loss and gradients: %s #large"):format(name), function()
         local model = vision.models[name] { numClasses = 3 }
         model:evaluate()
         local x, labels = T(1, 3, 224, 224):float(), torch.LongTensor { 2 }
         local actual = lossAndGradient(model:clone():cuda(), x:cuda(), labels:cudaLong())
         assert.close(lossAndGradient(model, x, labels), device.fetch(actual), 1e-2)
      end)
   end
end)
