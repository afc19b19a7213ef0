-- The layers that have PyTorch's names. `make test-pytorch` compares their values with its own.
local layers = require 'test.support.layers'

local F, T, Long = nn.functional, layers.T, torch.LongTensor

local function evaluating(layer)
   layer:evaluate()
   return layer
end

local TINY = {
   dModel = 2,
   nhead = 1,
   numEncoderLayers = 1,
   numDecoderLayers = 1,
   dimFeedforward = 2,
   dropout = 0,
   layerNormEps = 0.5,
   bias = false,
}

local cases = {}

---@param arguments table the constructor's
---@param draw fun(): any, any the input, and a criterion's target
local function case(name, arguments, draw)
   local class = nn[name:match('%w+')]
   table.insert(cases, { name, function() return class(unpack(arguments)), draw() end })
end

local function sized(...)
   local sizes = { ... }
   return function() return T(unpack(sizes)) end
end

case('Conv1d', { 2, 2, 2, { padding = 'same', paddingMode = 'circular', groups = 2 } }, sized(2, 3))
case('Conv2d', { 1, 2, { 2, 1 }, { stride = { 1, 2 }, dilation = 2 } }, sized(2, 1, 3, 3))
case('ConvTranspose2d', { 2, 2, 2, { stride = 2, outputPadding = 1, groups = 2 } }, sized(2, 1, 2))
case('MaxPool2d', { 2, { ceilMode = true } }, sized(1, 3, 3))
case('AvgPool1d', { 2, { padding = 1 } }, sized(2, 1, 3))
case('AdaptiveMaxPool1d', { 2 }, sized(2, 3))
case('AdaptiveAvgPool3d', { { 1, false, 2 } }, sized(1, 2, 2, 3))
case('BatchNorm1d', { 2, { momentum = false } }, sized(2, 2, 3))
case('BatchNorm2d', { 2 }, sized(2, 2, 1, 3))
case('BatchNorm3d', { 2, { trackRunningStats = false } }, sized(2, 2, 1, 3, 1))
case('InstanceNorm2d', { 2, { affine = true, trackRunningStats = true } }, sized(2, 2, 2, 2))
case('Embedding', { 3, 2, { sparse = true } }, function() return Long { { 3, 1, 3 } } end)
case('EmbeddingBag', { 3, 2, { mode = 'sum' } }, function()
   local indices = Long { 3, 1, 3 }
   return { indices, offsets = Long { 1, 3, 3 }, perSampleWeights = T(3) }
end)
case('EmbeddingBag of maxima', { 3, 2, { mode = 'max' } }, function()
   local indices = Long { 3, 1, 2 }
   return { indices, offsets = Long { 1, 1, 3 } }
end)
case('Flatten', {}, sized(2, 2, 2))
case('LSTMCell', { 2, 1 }, function() return { T(2, 2), T(2, 1), T(2, 1) } end)
case('GRUCell', { 2, 1, { bias = false } }, sized(2))
case('Transformer', { TINY }, function() return { T(2, 2), T(2, 2), tgtIsCausal = true } end)
case('BCEWithLogitsLoss', { { posWeight = torch.DoubleTensor { 0.5, 2 } } }, function()
   local scores = T(3, 2)
   return scores, layers.P(3, 2)
end)

layers.check("the layers with PyTorch's names", cases)

local function keysOf(module)
   local keys = {}
   for key, x in pairs(module:stateDict()) do
      table.insert(keys, key .. '(' .. table.concat(x:size():totable(), 'x') .. ')')
   end
   table.sort(keys)
   return table.concat(keys, ' ')
end

describe("a layer with PyTorch's name", function()
   it('has its keys and sizes in a state dict, even converted and copied', function()
      local norm = nn.BatchNorm2d(2, { bias = false })
      for expected, layer in pairs {
         ['bias(6) weight(6x2x3x1)'] = nn.Conv2d(4, 6, { 3, 1 }, { groups = 2 }),
         ['weight(4x3x5)'] = nn.ConvTranspose1d(4, 6, 5, { groups = 2, bias = false }),
         ['num_batches_tracked() running_mean(2) running_var(2) weight(2)'] = norm,
         [''] = nn.InstanceNorm2d(2),
         ['bias_hh(6) bias_ih(6) weight_hh(6x2) weight_ih(6x3)'] = nn.GRUCell(3, 2),
      } do
         assert.equal(expected, keysOf(layer:float():clone()))
      end
   end)

   it("starts with PyTorch's values", function()
      torch.manualSeed(1)
      for bound, layer in pairs {
         [1 / 6] = nn.Conv2d(8, 40, 3, { groups = 2 }),
         [1 / 4] = nn.ConvTranspose1d(60, 8, 4, { groups = 2 }),
         [1 / 5] = nn.LSTMCell(2, 25),
      } do
         local largest = layer:getParameters():abs():max()
         assert.is_true(largest <= bound and largest > 0.97 * bound)
      end
      assert.close({ 1, 1 }, nn.BatchNorm1d(2).weight)
   end)

   it('prints what differs from the defaults', function()
      local conv = nn.Conv2d(3, 4, 3, { stride = { 2, 1 }, bias = false })
      assert.equal('nn.Conv2d(3 -> 4, 3x3, stride 2,1) without bias', tostring(conv))
      assert.equal('nn.MaxPool1d(2, stride 2)', tostring(nn.MaxPool1d(2)))
      assert.equal(
         'nn.BatchNorm2d(3, affine false)',
         tostring(nn.BatchNorm2d(3, { affine = false }))
      )
   end)

   it('names what is wrong with its arguments or its input', function()
      local bags, ids = nn.EmbeddingBag(3, 2), Long { 1, 2, 3 }
      for words, call in pairs {
         ['write paddingMode'] = function() nn.Conv2d(1, 1, 1, { padding_mode = 'reflect' }) end,
         ['kernelSize must be'] = function() nn.Conv2d(1, 1, { 3 }) end,
         ['3 and 4 channels into 2 groups'] = function() nn.Conv1d(3, 4, 1, { groups = 2 }) end,
         ['a stride of 1'] = function() nn.Conv1d(1, 1, 1, { stride = 2, padding = 'same' }) end,
         ['3 or 4 dimensions'] = function() nn.Conv2d(1, 1, 1)(T(2, 2)) end,
         ['from 2 to 2'] = function() nn.ConvTranspose1d(1, 1, 1)(T(1, 2), { 3 }) end,
         ['an input of 4 dimensions'] = function() evaluating(nn.BatchNorm2d(2))(T(2, 2, 2)) end,
         ['expected 2 channels'] = function() nn.InstanceNorm1d(2)(T(3, 4)) end,
         ['more than one value for each'] = function() nn.BatchNorm1d(2)(T(1, 2)) end,
         ['more than one value in each'] = function() nn.InstanceNorm1d(2)(T(3, 2, 1)) end,
         ['counted from 1, not 0'] = function() nn.Embedding(3, 2, { paddingIdx = 0 }) end,
         ['longs or ints as indices'] = function() nn.Embedding(3, 2)(torch.Tensor { 1.5 }) end,
         ['embedding: index 0 is out of range: the 3 rows count from 1'] = function()
            nn.Embedding(3, 2)(Long { 2, 0 })
         end,
         ['embeddingBag: index 4 is out of range'] = function() bags(Long { { 4 } }) end,
         ['offsets must be a vector'] = function() bags(ids) end,
         ['must rise from 1'] = function() bags(ids, Long { 0, 2 }) end,
         ['to at most 4'] = function() bags(ids, Long { 1, 3, 2 }) end,
         ['needs the mode "sum"'] = function() bags(ids, Long { 1 }, T(3)) end,
         ['a state of size 2x4'] = function() nn.GRUCell(3, 4)(T(2, 3), T(4)) end,
         ['expected 2 tensors'] = function() nn.TransformerDecoderLayer(2, 1)(T(1, 2)) end,
      } do
         assert.raises(call, words)
      end
   end)

   it('takes an empty batch, and learns nothing from it', function()
      local images, norm = T(1, 2, 3, 3):narrow(1, 1, 0), nn.BatchNorm2d(2)
      for _, layer in ipairs { norm, nn.InstanceNorm2d(2), nn.Conv2d(2, 2, 1) } do
         assert.is_true(layer(images):isSameSizeAs(images))
      end
      assert.close({ 1, 1 }, norm.running_var)
      assert.close({ { 0 } }, nn.EmbeddingBag(3, 1)(Long(1, 1):narrow(2, 1, 0)))
   end)

   it('is read from a file of version 1', function()
      local saved = torch.load('test/nn/named-1.t7')
      assert.equal(33, #saved)
      for _, each in ipairs(saved) do
         assert.close(each.output, (each.module(unpack(each.arguments))), 1e-5)
      end
   end)

   it('refuses a file of a later version', function()
      local later = torch.serialize(nn.Flatten(), 'ascii'):gsub('V 1', 'V 2', 1)
      assert.raises(function() torch.deserialize(later, 'ascii') end, 'version 2 of nn.Flatten')
   end)
end)

describe('a transposed convolution', function()
   it('gives the size that a call asks for, in every way that it runs', function()
      local up, x = nn.ConvTranspose1d(1, 1, 3, { stride = 2 }), T(1, 1, 2)
      local padded = nn.ConvTranspose1d(1, 1, 3, { stride = 2, outputPadding = 1 })
      padded:loadStateDict(up:stateDict())
      local y, gradient = padded:forward(x), T(1, 1, 6)
      assert.close(y, up:forward(x, y:size()))
      assert.close(padded:backward(x, gradient), up:backward(x, gradient))
      assert.equal(5, up(x):size(3))
      local graph = nn.Graph(up:requireGrad())
      for _, size in ipairs { 6, 5, 6 } do
         assert.close(y:narrow(3, 1, size), graph(x, { outputSize = { size } }))
      end
   end)
end)

describe('a max pooling with returnIndices', function()
   it('gives two results, or in a container a list', function()
      local x = torch.Tensor { { 1, 5, 7, 2 } }
      for _, class in ipairs { 'MaxPool1d', 'AdaptiveMaxPool1d' } do
         local pool, expected =
            nn[class](2, { returnIndices = true }), { { { 5, 7 } }, { { 2, 3 } } }
         assert.close(expected, { pool(x) })
         assert.close(expected, { nn.Graph(pool)(x) })
         assert.close(expected, nn.Sequential(pool):forward(x))
         assert.close(expected, { pool:forward(x) })
         assert.close({ { 0, 1, 1, 0 } }, pool:backward(x, torch.ones(1, 2)))
      end
   end)
end)

describe('nn.BatchNorm2d', function()
   local function net(options)
      return nn.Sequential(nn.Conv2d(1, 2, 1), nn.BatchNorm2d(2, options), nn.ReLU())
   end

   it('counts each batch once, and with no momentum averages them all, however it runs', function()
      for _, run in ipairs {
         function(norm, x) norm:backward(x, norm:forward(x)) end,
         function(norm, x) norm:requireGrad()(x):sum():backward() end,
         function(norm, x) nn.Graph(norm)(x) end,
         function(norm, x) torch.autograd.checkpoint(norm:requireGrad(), x):sum():backward() end,
      } do
         for momentum, mean in pairs { [false] = 3, [0.5] = 3.625 } do
            local norm = nn.BatchNorm2d(1, { momentum = momentum })
            for _, level in ipairs { 1, 2, 6 } do
               run(norm, torch.Tensor { level - 1, level + 1 }:view(2, 1, 1, 1))
            end
            assert.close({ mean }, norm.running_mean)
            assert.equal(3, norm:bfloat16().num_batches_tracked:item())
            assert.equal('torch.LongTensor', norm.num_batches_tracked:type())
         end
      end
   end)

   it('runs as one op with the ReLU after it', function()
      local function opsOf(model, x)
         local names = {}
         for _, op in ipairs(torch.profile(function() model(x) end).ops) do
            names[op.name] = true
         end
         return names
      end
      local model, x = net():requireGrad(), T(2, 1, 2, 2)
      local apart = model:clone()
      apart:get(2):registerForwardHook(function() end)
      assert.is_nil(opsOf(model, x).threshold or opsOf(model:clone(), x).relu)
      assert.is_true(opsOf(apart, x).threshold or opsOf(apart:clone(), x).relu)
      assert.close(apart(x), model(x))
      assert.close(apart:stateDict(), model:stateDict())
   end)

   it('is folded into the convolution before it by a graph', function()
      local model, x = net(), T(2, 1, 2, 2)
      model(x)
      local graph = nn.Graph(evaluating(model))
      assert.close(model(x), graph(x))
      for name in pairs(graph:stats().ops) do
         assert.is_nil(name:find('atchNorm'))
      end
   end)

   it('can be synchronised, unlike an instance normalisation', function()
      local model = nn.SyncBatchNorm.convertSyncBatchnorm(net():add(nn.InstanceNorm2d(2)))
      assert.is_true(model:get(2).synchronized)
      assert.is_nil(model:get(4).synchronized)
   end)
end)

describe('an embedding', function()
   local ids = Long { { 1, 3, 3 } }

   it('has a padding row of zeros, which gets no gradient from either kind of pass', function()
      for _, class in ipairs { 'Embedding', 'EmbeddingBag' } do
         local layer = nn[class](3, 1, { paddingIdx = -1 })
         layer:backward(ids, layer:forward(ids):clone():fill(1))
         layer:requireGrad()(ids):sum():backward()
         assert.close({ { 2 }, { 0 }, { 0 } }, layer.gradWeight)
         assert.equal(0, layer.weight:detach()[3][1])
      end
   end)

   it('keeps only the rows that were read in a sparse gradient', function()
      for _, class in ipairs { 'Embedding', 'EmbeddingBag' } do
         for _, sparse in ipairs { true, false } do
            local layer = nn[class](9000, 20, { sparse = sparse }):requireGrad()
            require('optim').SGD(layer):zeroGrad()
            layer(ids):sum():backward()
            assert.equal(sparse, require('torch.internal.TH').C.TH_isSparse(layer.weight.grad))
         end
      end
   end)

   it('from a given matrix stays frozen in a tracked model, until it is told', function()
      local weight = T(3, 2):float()
      local frozen = nn.Embedding.fromPretrained(weight, { paddingIdx = 3 })
      local free = nn.EmbeddingBag.fromPretrained(weight:clone(), { freeze = false })
      nn.ConcatTable():add(frozen):add(free):requireGrad()
      assert.close(weight[3], frozen(ids)[1][2])
      assert.are.same({ false, true }, { frozen.weight:requiresGrad(), free.weight:requiresGrad() })
      assert.is_true(frozen:requireGrad().weight:requiresGrad())
   end)

   it('of bags takes other offsets in each run of a graph, and refuses wrong ones', function()
      local bags = nn.EmbeddingBag.fromPretrained(torch.Tensor { { 1 }, { 2 }, { 6 } })
      local graph, all = nn.Graph(bags), Long { 1, 2, 3 }
      assert.close({ { 1 }, { 4 }, { 0 } }, graph(all, Long { 1, 2, 4 }))
      assert.close({ { 0 }, { 1.5 }, { 6 } }, graph(all, Long { 1, 1, 3 }))
      assert.raises(function() graph(all, Long { 1, 3, 2 }) end, 'the offsets must rise')
   end)
end)

describe('a cell', function()
   it('takes the steps of a recurrent layer, with its states in any form', function()
      local lstm, cell, x = nn.LSTM(3, 2), nn.LSTMCell(3, 2), T(2, 4, 3)
      for name, parameter in cell:namedParameters() do
         parameter:copy(lstm[name .. '_l0'])
      end
      local h, c = cell(x[1])
      local output, last = lstm(x, nil)
      local expected = { output[2], last[2][1] }
      assert.close(expected, { cell(x[2], { h, c }) })
      assert.close(expected, { cell(x[2], { hx = { h, c } }) })
      assert.close(expected, cell { x[2], h, c })
   end)
end)

describe('a stack of transformer layers', function()
   it('has copies of the layer, which share only an activation that is a function', function()
      local calls = 0
      local layer = nn.TransformerEncoderLayer(2, 1, {
         dimFeedforward = 2,
         activation = function(x)
            calls = calls + 1
            return x
         end,
      })
      local encoder = nn.TransformerEncoder(layer, 2, { norm = nn.LayerNorm(2) })
      encoder(T(3, 2))
      assert.equal(2, calls)
      assert.equal(2 * #layer:parameters() + 2, #encoder:parameters())
      assert.close(layer.linear1.weight, encoder:stateDict()['layers.1.linear1.weight'])
   end)

   it('hides the future by a flag as by a mask', function()
      local options = { dimFeedforward = 2, dropout = 0, activation = F.gelu }
      local decoder = nn.TransformerDecoder(nn.TransformerDecoderLayer(4, 2, options), 2):clone()
      local x, memory, mask = T(3, 4), T(2, 4), nn.Transformer.generateSquareSubsequentMask(3)
      assert.close(decoder(x, memory, mask), decoder(x, memory, { tgtIsCausal = true }))
      assert.close(decoder(x:narrow(1, 1, 1), memory)[1], decoder(x, memory, mask)[1])
   end)
end)

describe('nn.BCEWithLogitsLoss', function()
   local x, target = torch.zeros(2), torch.Tensor { 0, 1 }

   it('gives a tensor when it is called, and a number from an untracked forward', function()
      assert.near(math.log(2), nn.BCEWithLogitsLoss()(x, target):item(), 1e-12)
      assert.near(math.log(2), nn.BCEWithLogitsLoss():forward(x, target), 1e-12)
   end)

   it('gives each term and its gradient if there is no reduction', function()
      local criterion = nn.BCEWithLogitsLoss { reduction = 'none', posWeight = torch.Tensor { 2 } }
      assert.close({ math.log(2), math.log(4) }, criterion:forward(x, target))
      assert.close({ 0.5, -1 }, criterion:backward(x, target))
   end)
end)
