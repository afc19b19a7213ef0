local device = require 'test.support.device'
local layers = require 'test.support.layers'

local F, T = nn.functional, layers.T

-- What PyTorch's autocast for CUDA gives for a 16-bit matrix x and a float matrix w.
local POLICY = {
   narrow = {
      mm = function(_, w) return torch.mm(w, w) end,
      addmm = function(x, w) return torch.addmm(w, x, w) end,
      linear = function(x, w) return F.linear(x, w, { bias = w[1] }) end,
      conv2d = function(_, w) return F.conv2d(w:view(1, 1, 4, 4), w:view(4, 1, 2, 2)) end,
      attention = function(x, w) return F.scaledDotProductAttention(x, w, w) end,
      relu = function(x) return F.relu(x) end,
      gelu = function(x) return F.gelu(x) end,
      mean = function(x) return torch.mean(x, 1) end,
      maxPool2d = function(x) return F.maxPool2d(x:view(1, 1, 4, 4), 2) end,
   },
   float = {
      add = function(x, w) return x + w end,
      cat = function(x, w) return torch.cat(x, w, 1) end,
      exp = function(x) return torch.exp(x) end,
      log = function(x) return torch.log(x) end,
      pow = function(x) return torch.pow(x, 3) end,
      sum = function(x) return torch.sum(x, 1) end,
      prod = function(x) return torch.prod(x, 1) end,
      cumsum = function(x) return torch.cumsum(x, 1) end,
      norm = function(x) return torch.norm(x, 2, 1) end,
      softmax = function(x) return F.softmax(x) end,
      logSoftmax = function(x) return F.logSoftmax(x) end,
      layerNorm = function(x) return F.layerNorm(x, { 4 }) end,
      groupNorm = function(x, w) return F.groupNorm(x, 2, { weight = w[1] }) end,
      mseLoss = function(x) return F.mseLoss(x, x) end,
      crossEntropy = function(x) return F.crossEntropy(x, torch.CudaLongTensor { 1, 2, 3, 4 }) end,
   },
}

local function newNet()
   local net = nn.Sequential():add(nn.SpatialConvolution(2, 4, 3, 3, 1, 1, 1, 1):noBias())
   net:add(nn.SpatialBatchNormalization(4)):add(nn.Tanh()):add(nn.View(4, 16):setNumInputDims(3))
   net:add(
      nn.TransformerEncoderLayer(16, 2, { dimFeedforward = 8, dropout = 0, batchFirst = true })
   )
   return net:add(nn.View(-1):setNumInputDims(2)):add(nn.Linear(64, 3)):cuda()
end

for name, class in pairs { half = 'torch.CudaHalfTensor', bfloat16 = 'torch.CudaBFloat16Tensor' } do
   local tolerance = name == 'half' and 2 ^ -7 or 2 ^ -4

   describe(('autocast to %s on a device #cuda'):format(name), function()
      it("gives each op the type that PyTorch's does there", function()
         local x, w = layers.P(4, 4):type(class), T(4, 4):cuda()
         local expected, actual = {}, {}
         for kind, ops in pairs(POLICY) do
            for op, f in pairs(ops) do
               expected[op] = kind == 'narrow' and class or 'torch.CudaTensor'
               actual[op] = torch.autocast(name, f, x, w):type()
            end
         end
         assert.same(expected, actual)
      end)

      it("trains float weights to float's losses, eagerly and in a replayed graph", function()
         local start, x, labels =
            newNet(), T(4, 2, 4, 4):cuda(), torch.CudaLongTensor { 1, 2, 3, 1 }
         local function train(precision, inGraph)
            local net, losses = start:clone():requireGrad(), {}
            local optimizer = optim.SGD(net, { lr = 0.02 })
            local function loss(input)
               return F.crossEntropy(torch.autocast(precision, net, input), labels)
            end
            local step = inGraph and nn.Graph(loss, { optimizer = optimizer })
               or function(input)
                  optimizer:zeroGrad()
                  local value = loss(input)
                  value:backward()
                  optimizer:step()
                  return value
               end
            for i = 1, 5 do
               losses[i] = step(x):item()
               cutorch.emptyCache()
            end
            assert.equal('torch.CudaTensor', net:parameters()[1]:type())
            return losses
         end
         local expected = train(false)
         assert.is_true(expected[5] < expected[1] / 2)
         for _, inGraph in ipairs { false, true } do
            local actual = train(name, inGraph)
            assert.close(expected, actual, tolerance)
            assert.are_not.equal(expected[1], actual[1])
         end
      end)

      it('reaches every device of an nn.DataParallelTable', function()
         local net, x =
            nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 2)):cuda(), T(5, 4):cuda()
         local gpus, results = { 1, math.min(2, cutorch.getDeviceCount()) }, {}
         for i, each in ipairs { net, nn.DataParallelTable(1):add(net:clone(), gpus) } do
            local output = torch.autocast(name, each:requireGrad(), x)
            assert.equal(class, output:type())
            output:sum():backward()
            results[i] = device.fetch { output, (select(2, each:parameters())) }
         end
         assert.close(results[1], results[2], tolerance)
      end)
   end)
end
