require 'nn'
local device = require 'test.support.device'

local F = nn.functional

local function relativeError(expected, actual)
   return (actual:double() - expected:double()):norm() / expected:double():norm()
end

local function layerOf(inputs, outputs, bits)
   local linear = nn.Linear(inputs, outputs):float()
   linear.weight:normal()
   return nn.QuantizedLinear(linear, { bits = bits }), linear
end

describe('quantised weights #kernel', function()
   it('are nearer to the weights than even steps to the largest of each block', function()
      local weight = torch.randn(48, 256):float()
      for bits, steps in pairs { [8] = 127, [4] = 8 } do
         local blocks = weight:view(-1, 32)
         local step = (torch.abs(blocks):max(2) / steps):expandAs(blocks)
         local plain = relativeError(blocks, torch.cdiv(blocks, step):round():cmul(step))
         local codes, scales = torch.ops.quantize(weight, bits)
         assert.are.same({ 3, 8, 64 * bits }, codes:size():totable())
         assert.is_true(relativeError(weight, torch.ops.dequantize(codes, scales, 48, 256)) < plain)
      end
   end)

   it('multiply as the weights that they stand for, at any size', function()
      for _, bits in ipairs { 8, 4 } do
         for _, sizes in ipairs { { 1, 1 }, { 31, 15 }, { 64, 32 }, { 70, 49 }, { 200, 130 } } do
            local layer = layerOf(sizes[1], sizes[2], bits)
            for _, rows in ipairs { 1, 2, 3, 4, 5, 6, 7, 20 } do
               local x = torch.randn(rows, sizes[1]):float()
               local product = F.linear(x, layer:dequantize())
               assert.is_true(relativeError(product, F.sub(layer(x), layer.bias)) < 0.02)
            end
         end
      end
   end)

   it('are exact in integers, up to the largest steps and levels', function()
      local linear = nn.Linear(64, 20, false):float()
      linear.weight:fill(-32):narrow(2, 1, 9):random(0, 1):mul(27)
      local x = torch.FloatTensor(7, 64):random(0, 1):mul(254):csub(127)
      x[1]:fill(-127)
      assert.close(linear(x), nn.QuantizedLinear(linear, { bits = 4 })(x), 0)
   end)

   it('give each row what it would get alone, in several bands and in any layout', function()
      local layer, x = layerOf(2048, 40, 8), torch.randn(400, 2048):float()
      local all = layer(x)
      for _, row in ipairs { 1, 200, 400 } do
         assert.close(all[row], layer(x[row]), 0)
      end
      assert.close(all, layer(x:t():contiguous():t()), 0)
      assert.close(
         all:view(4, 100, 40):transpose(1, 2),
         layer(x:view(4, 100, -1):transpose(1, 2)),
         0
      )
   end)

   it('keep the small inputs beside an outlier, with 8 bits', function()
      local _, linear = layerOf(32, 64, 8)
      linear:noBias().weight:select(2, 5):zero()
      local x = torch.randn(16, 32):float()
      x:select(2, 5):fill(50)
      assert.is_true(relativeError(linear(x), nn.QuantizedLinear(linear)(x)) < 0.08)
   end)

   it('work at any scale, and leave zeros zero', function()
      for _, bits in ipairs { 8, 4 } do
         for _, scale in ipairs { 1e-25, 1e25 } do
            local _, linear = layerOf(64, 8, bits)
            linear:noBias().weight:mul(scale)[3]:zero()
            local x = torch.randn(4, 64):div(scale):float()
            x[2]:zero()
            local y = nn.QuantizedLinear(linear, { bits = bits })(x)
            assert.is_true(relativeError(linear(x), y) < 0.15)
            assert.are.equal(0, y[2]:norm() + y:select(2, 3):norm())
         end
      end
   end)

   it('pass on what is not finite, to its own row or output alone', function()
      for _, bits in ipairs { 8, 4 } do
         for _, bad in ipairs { 0 / 0, math.huge } do
            local _, linear = layerOf(40, 3, bits)
            local x = torch.randn(2, 40):float()
            linear.weight[3][7], x[1][35] = bad, bad
            local y = nn.QuantizedLinear(linear, { bits = bits })(x)
            assert.close({ { 1, 1, 1 }, { 0, 0, 1 } }, F.isnan(y))
         end
      end
   end)

   it('give the rows of a table', function()
      local lookup = nn.LookupTable(20, 40)
      local small, ids = nn.QuantizedLookupTable(lookup), torch.LongTensor { { 20, 1 }, { 17, 17 } }
      assert.close(F.embedding(ids, small:dequantize()), small(ids), 0)
      assert.is_true(relativeError(lookup(ids), small(ids)) < 0.01)
      assert.raises(function() small(torch.LongTensor { 21 }) end, 'index 21', '20 rows')
      assert.raises(function() small(torch.LongTensor { 0 }) end, 'index 0')
   end)
end)

describe('nn.QuantizedLinear', function()
   it('gives the input and the bias their gradients, on the tape and in Torch7 style', function()
      local layer, x, g = layerOf(40, 6, 4), torch.randn(5, 40):float(), torch.randn(5, 6):float()
      layer:forward(x)
      assert.close(g * layer:dequantize(), layer:backward(x, g))
      assert.close(g:sum(1)[1], layer.gradBias)
      layer(x:requireGrad()):backward(g)
      assert.close(g * layer:dequantize(), x.grad)
   end)

   it('keeps its codes through conversions, autocasts, graphs and files', function()
      local layer, x = layerOf(40, 6, 8), torch.randn(5, 40):float()
      local y = layer(x)
      for _, name in ipairs { 'double', 'bfloat16', 'half' } do
         local converted = layer[name](layer:clone())
         assert.are.equal('torch.ByteTensor', converted.codes:type())
         assert.is_true(relativeError(y, converted(x[name](x))) < 0.02)
      end
      assert.are.equal('torch.HalfTensor', torch.autocast('half', layer, x):type())
      local graph, path = nn.Graph(layer), os.tmpname()
      assert.close(y, graph(x), 0)
      graph:save(path)
      assert.close(y, nn.Graph.load(path)(x), 0)
      os.remove(path)
      local other = layerOf(40, 6, 8)
      other:loadStateDict(layer:stateDict())
      assert.close(y, other(x), 0)
   end)

   it('opens the files of version 1', function()
      local saved = torch.load 'test/transformers/fixtures/quantized-1.t7'
      for i, layer in ipairs(saved.layers) do
         assert.close(saved.outputs[i], layer(saved.input), 1e-3)
      end
   end)

   it('takes the place of each linear layer, and of one that is used twice once', function()
      local twice = nn.Linear(32, 32)
      local model =
         nn.Sequential(twice, nn.TransformerEncoderLayer(32, 2, { dimFeedforward = 8 }), twice)
      local x = torch.randn(3, 32)
      model:evaluate()
      local y = model(x)
      nn.utils.quantize(model)
      assert.are.same({}, (model:findModules('nn.Linear')))
      assert.are.equal(model:get(1), model:get(3))
      assert.is_true(relativeError(y, model(x)) < 0.03)
   end)

   it('refuses what does not fit', function()
      local layer = layerOf(40, 6, 8)
      assert.raises(function() layer(torch.FloatTensor(2, 41)) end, '2x41', '6x40')
      assert.raises(function() layer(torch.DoubleTensor(2, 40)) end, 'Double', 'Float')
      assert.raises(function() nn.QuantizedLinear(nn.Tanh()) end, 'an nn.Linear')
      assert.raises(function() nn.utils.quantize(layer, { bits = 3 }) end, '8 or 4')
      layer.rows = 17
      assert.raises(function() layer(torch.FloatTensor(2, 40)) end, 'not the codes', '17x40')
   end)

   it('moves to a device #cuda', function()
      require 'cunn'
      local layer, x = layerOf(40, 6, 4), torch.randn(12, 40):float()
      local y = layer(x)
      assert.close(y, device.fetch(layer:cuda()(x:cuda())), 1e-2)
      assert.are.equal('torch.CudaByteTensor', layer.codes:type())
      assert.close(y, layer:float()(x), 0)
   end)
end)
