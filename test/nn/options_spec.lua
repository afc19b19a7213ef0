-- The options of the layers with PyTorch's names: how they are given, and setting them later.
local Long = torch.LongTensor

describe("the constructor of a layer with PyTorch's name", function()
   local function same(expected, layer)
      assert.equal(tostring(expected), tostring(layer))
      for key, value in pairs(expected) do
         if type(value) ~= 'table' and not torch.isTensor(value) then
            assert.equal(value, layer[key])
         end
      end
   end

   it("takes options by position, in PyTorch's order", function()
      same(nn.MaxPool2d(3, { stride = 2 }), nn.MaxPool2d(3, 2))
      same(nn.MaxPool2d(3, { stride = { 2, 1 } }), nn.MaxPool2d(3, { 2, 1 }))
      same(nn.MaxPool1d(3, { padding = 1, ceilMode = true }), nn.MaxPool1d(3, nil, 1, 1, nil, true))
      same(
         nn.Conv2d(2, 2, 3, { stride = 2, padding = 1, bias = false }),
         nn.Conv2d(2, 2, 3, 2, 1, { bias = false })
      )
      same(nn.ConvTranspose1d(2, 2, 3, { groups = 2 }), nn.ConvTranspose1d(2, 2, 3, 1, 0, 0, 2))
      same(nn.BatchNorm2d(2, { eps = 0.5, momentum = false }), nn.BatchNorm2d(2, 0.5, false))
      same(nn.Embedding(3, 2, { paddingIdx = 1 }), nn.Embedding(3, 2, 1))
      same(nn.MultiheadAttention(2, 1, { dropout = 0.5 }), nn.MultiheadAttention(2, 1, 0.5))
      same(nn.Flatten { startDim = 1 }, nn.Flatten(1))
   end)

   it('takes required arguments by name', function()
      same(nn.MaxPool2d(2, { stride = 1 }), nn.MaxPool2d { kernelSize = 2, stride = 1 })
      same(nn.Conv2d(3, 4, { 3, 1 }), nn.Conv2d(3, 4, { kernelSize = { 3, 1 } }))
      same(nn.GroupNorm(2, 4), nn.GroupNorm { numGroups = 2, numChannels = 4 })
      same(nn.LayerNorm(4, { eps = 1 }), nn.LayerNorm { normalizedShape = 4, eps = 1 })
      same(nn.GRU(2, 3, { numLayers = 2 }), nn.GRU(2, { hiddenSize = 3, numLayers = 2 }))
   end)

   it('leaves the table that it was given as it is', function()
      local given = { kernelSize = 2 }
      nn.MaxPool2d(given)
      assert.are.same({ kernelSize = 2 }, given)
   end)

   it('names what is wrong with a call', function()
      for words, call in pairs {
         ['stride is given twice'] = function() nn.MaxPool2d(2, 2, { stride = 1 }) end,
         ['kernelSize is missing'] = function() nn.Conv2d(1, 1, { stride = 1 }) end,
         ['both named arguments and others'] = function() nn.MaxPool2d { 2, stride = 1 } end,
         ['takes startDim, endDim by position'] = function() nn.Flatten(1, 2, 3) end,
         ['numLayers, projSize'] = function() nn.LSTM(2, 3, 5) end,
         ['takes no options'] = function() nn.AdaptiveAvgPool2d(2, 2) end,
         ['not {height = 2}'] = function() nn.MaxPool2d(2, { stride = { height = 2 } }) end,
      } do
         assert.raises(call, words)
      end
   end)
end)

describe('an option that is set as a field', function()
   it('freezes the running averages, for trackRunningStats, however the layer runs', function()
      local x = torch.Tensor { { { 1, 3 } }, { { 5, 7 } } }
      for _, run in ipairs {
         function(norm) return norm:forward(x) end,
         function(norm) return norm:requireGrad()(x) end,
         function(norm) return nn.Graph(norm)(x) end,
         function(norm) return nn.Sequential(norm, nn.ReLU())(x) end,
      } do
         for _, class in ipairs { nn.BatchNorm1d, nn.InstanceNorm1d } do
            local norm = class(1, { trackRunningStats = true })
            local expected = run(norm:clone())
            local before = norm:clone():stateDict()
            norm.trackRunningStats = false
            assert.close(expected, run(norm))
            assert.close(before, norm:stateDict())
            norm.trackRunningStats = true
            run(norm)
            assert.close({ 0.4 }, norm.running_mean)
         end
      end
   end)

   it('leaves frozen averages to evaluate a batch, but not an instance, as in PyTorch', function()
      local x = torch.Tensor { { { 1, 3 } } }
      for class, expected in pairs { BatchNorm1d = { 1, 3 }, InstanceNorm1d = { -1, 1 } } do
         local norm = nn[class](1, { eps = 0, trackRunningStats = true })
         norm.trackRunningStats = false
         norm:evaluate()
         assert.close({ { expected } }, norm(x))
      end
   end)

   it('reaches the gradient of an embedding, in either kind of pass', function()
      local ids = Long { { 1, 1, 3 } }
      for _, layer in ipairs { nn.Embedding(3, 1), nn.EmbeddingBag(3, 1, { mode = 'sum' }) } do
         layer.scaleGradByFreq, layer.paddingIdx = true, -1
         layer:backward(ids, layer:forward(ids):clone():fill(1))
         layer:requireGrad()(ids):sum():backward()
         assert.close({ { 2 }, { 0 }, { 0 } }, layer.gradWeight)
      end
   end)

   it('may be one number for all dimensions', function()
      local x, options = torch.randn(1, 4, 4), { paddingMode = 'reflect', padding = 1, stride = 2 }
      local built, set = nn.Conv2d(1, 1, 3, options), nn.Conv2d(1, 1, 3)
      set:loadStateDict(built:stateDict())
      set.paddingMode, set.padding, set.stride = 'reflect', 1, 2
      assert.close(built(x), set(x))
   end)

   it('is an error where it can take no effect', function()
      local x, ids = torch.randn(2, 2, 2), Long { { 1 } }
      local function encoder() return nn.TransformerEncoderLayer(2, 1, 2) end
      for _, case in ipairs {
         { nn.BatchNorm1d(2), 'affine', false, x },
         { nn.BatchNorm1d(2, { trackRunningStats = false }), 'trackRunningStats', true, x },
         { nn.InstanceNorm1d(2), 'affine', true, x },
         { nn.InstanceNorm1d(2, { trackRunningStats = true }), 'momentum', false, x },
         { nn.GroupNorm(1, 2), 'affine', false, x },
         { nn.LayerNorm(2), 'elementwiseAffine', false, x },
         { nn.Conv1d(2, 2, 1), 'paddingMode', 'constant', x },
         { nn.ConvTranspose1d(2, 2, 1), 'paddingMode', 'reflect', x },
         { nn.GELU(), 'approximate', 'fast', x },
         { nn.EmbeddingBag(2, 2), 'mode', 'min', ids },
         { nn.LSTM(2, 2), 'numLayers', 2, x },
         { nn.LSTM(2, 2), 'projSize', 1, x },
         { nn.GRU(2, 2), 'bidirectional', true, x },
         { encoder(), 'batchFirst', true, x },
         { encoder(), 'activation', 'neg', x },
         { nn.Transformer(2, 1, 1, 1, 2), 'batchFirst', true, { x, x } },
      } do
         local layer, name, value, input = unpack(case)
         layer[name] = value
         assert.raises(function() layer(input) end, torch.type(layer), name)
      end
   end)
end)

describe('resetRunningStats', function()
   it('forgets the batches, and keeps the parameters', function()
      local tracking = nn.InstanceNorm1d(2, { affine = true, trackRunningStats = true })
      for _, norm in ipairs { nn.BatchNorm1d(2), tracking, nn.SyncBatchNorm(2) } do
         norm.weight:fill(3)
         local fresh = norm:clone():stateDict()
         norm(torch.randn(2, 2, 2))
         norm:resetRunningStats()
         assert.close(fresh, norm:stateDict())
      end
   end)
end)
