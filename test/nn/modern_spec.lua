require 'nn'
local layers = require 'test.support.layers'
local shell = require 'test.support.shell'

local F, T = nn.functional, layers.T

local function encoder(options)
   options.dimFeedforward = 3
   return nn.TransformerEncoderLayer(4, 2, options)
end

local cases = {
   { 'GroupNorm', function() return nn.GroupNorm(2, 4), T(2, 4, 3) end },
   {
      'MultiheadAttention with every option',
      function()
         local options = { dropout = 0.2, addBiasKv = true, addZeroAttn = true, kdim = 3, vdim = 1 }
         local padding = torch.ByteTensor { { 0, 1, 0 }, { 0, 0, 1 } }
         return nn.MultiheadAttention(4, 2, options),
            { T(2, 2, 4), T(3, 2, 3), T(3, 2, 1), attnMask = T(2, 3), keyPaddingMask = padding }
      end,
   },
   {
      'TransformerEncoderLayer',
      function() return encoder { activation = 'gelu' }, T(3, 2, 4) end,
      narrow = 8,
   },
   {
      'TransformerEncoderLayer that normalises first',
      function()
         return encoder { normFirst = true, activation = nn.SiLU() }, { T(3, 4), isCausal = true }
      end,
      narrow = 8,
   },
   {
      'LSTM with states',
      function()
         local options = { bidirectional = true, projSize = 1, batchFirst = true }
         return nn.LSTM(2, 2, options), { T(2, 3, 2), T(2, 2, 1), T(2, 2, 2) }
      end,
   },
   {
      'GRU of two layers',
      function() return nn.GRU(2, 2, { numLayers = 2, dropout = 0.3 }), { T(3, 2) } end,
   },
}
layers.withBatches(cases, {
   { 'GELU', {}, { 3 } },
   { 'GELU', { { approximate = 'tanh' } }, { 4 } },
   { 'SiLU', {}, { 3 } },
   { 'LayerNorm', { { 2, 3 } }, { 2, 3 } },
   { 'RMSNorm', { 3 }, { 3 } },
   { 'MultiheadAttention', { 4, 2 }, { 3, 4 } },
   { 'LSTM', { 2, 2 }, { 3, 2 } },
   { 'GRU', { 2, 2 }, { 3, 2 } },
})
layers.check('modern layers', cases)

describe('nn.MultiheadAttention', function()
   it('mixes the values of each head by its own weights', function()
      local module, x = nn.MultiheadAttention(4, 2), T(3, 4)
      module.in_proj_bias:uniform()
      local parts = F.linear(x, module.in_proj_weight, { bias = module.in_proj_bias }):chunk(6, 2)
      local weights, heads = {}, {}
      for i = 1, 2 do
         weights[i] = F.softmax(parts[i] * parts[i + 2]:t() / math.sqrt(2), { dim = 2 })
         heads[i] = weights[i] * parts[i + 4]
      end
      local expected = module.out_proj:forward(torch.cat(heads, 2)):clone()
      assert.close({ expected, (weights[1] + weights[2]) / 2 }, module:forward { x, x, x })
      assert.close(expected, module:forward(x))
   end)

   it('hides the keys that a ByteTensor marks', function()
      local module, x = nn.MultiheadAttention(4, 2), T(3, 4)
      local expected = module:forward({ x, x:sub(1, 2), x:sub(1, 2) })[1]:clone()
      local padding = torch.ByteTensor { 0, 0, 1 }
      assert.close(expected, module:forward({ x, x, x, keyPaddingMask = padding })[1])
   end)

   it('refuses bad arguments by name', function()
      local module, x = nn.MultiheadAttention(4, 2), T(3, 4)
      assert.error_matches(function() nn.MultiheadAttention(5, 2) end, '5 features among 2 heads')
      assert.error_matches(
         function() nn.MultiheadAttention(4, 2, { batch_first = true }) end,
         'batch_first'
      )
      assert.error_matches(function() module:forward { x, x } end, 'a query, a key and a value')
      assert.error_matches(
         function() module:forward { x, x, x, attnMask = x } end,
         'attnMask cannot be 3x4'
      )
   end)
end)

describe('nn.TransformerEncoderLayer', function()
   it('is attention and a feed-forward network when evaluating', function()
      local layer, x = encoder {}, T(3, 2, 4)
      layer:evaluate()
      local y = F.layerNorm(x + layer.self_attn:forward(x), 4)
      y = F.layerNorm(y + layer.linear2:forward(F.relu(layer.linear1:forward(y))), 4)
      assert.close(y, layer:forward(x))
   end)
end)

describe('the recurrent layers', function()
   local function sums(net, x, h)
      return net.weight_ih_l0 * x + net.bias_ih_l0, net.weight_hh_l0 * h + net.bias_hh_l0
   end

   it("follow the LSTM's equations", function()
      local net, x, h, c = nn.LSTM(2, 3), T(5, 2), torch.zeros(3), torch.zeros(3)
      local results = net:forward { x }
      for t = 1, 5 do
         local i, f, g, o = unpack(torch.add(sums(net, x[t], h)):chunk(4))
         c = torch.sigmoid(f):cmul(c) + torch.sigmoid(i):cmul(torch.tanh(g))
         h = torch.sigmoid(o):cmul(torch.tanh(c))
         assert.close(h, results[1][t])
      end
      assert.close({ h, c }, { results[2][1], results[3][1] })
   end)

   it("follow the GRU's equations", function()
      local net, x, h = nn.GRU(2, 3), T(5, 2), torch.zeros(3)
      local output = net:forward(x)
      for t = 1, 5 do
         local outer, inner = sums(net, x[t], h)
         local r, z = unpack(torch.sigmoid(outer + inner):chunk(3))
         local n = torch.tanh(outer:sub(7, 9) + r:cmul(inner:sub(7, 9)))
         h = (1 - z):cmul(n) + torch.cmul(z, h)
         assert.close(h, output[t])
      end
   end)

   it('run the second direction from the end', function()
      local both, single, x = nn.GRU(2, 3, { bidirectional = true }), nn.GRU(2, 3), T(5, 2)
      for name, tensor in pairs(single:stateDict()) do
         tensor:copy(both[name .. '_reverse'])
      end
      assert.close(F.flip(single:forward(F.flip(x, { 1 })), { 1 }), both:forward(x):narrow(2, 4, 3))
   end)

   it('refuse inputs and states of other sizes', function()
      local net = nn.LSTM(2, 3)
      assert.error_matches(function() net:forward(T(4, 3)) end, 'of 2 features, got 4x3')
      assert.error_matches(function() net:forward { T(4, 5, 2), T(5, 3) } end, 'of size 1x5x3')
   end)
end)

describe("a program's own class under a built-in name", function()
   local function run(script)
      local result = shell.th { 'main.lua', files = { ['main.lua'] = "require 'nn' " .. script } }
      return result.out .. result.err
   end

   it(
      'replaces the built-in one, whose objects and users go on working',
      function()
         assert.equal(
            'nil\ttrue\n',
            run [[
         local Own = torch.class('nn.LayerNorm', 'nn.Module')
         function Own:updateOutput() error('the wrong class') end
         local layer, x = nn.TransformerEncoderLayer(4, 2, { dropout = 0 }), torch.randn(3, 4)
         print(nn.LayerNorm():clone().compute, layer:clone():forward(x):equal(layer:forward(x)))]]
         )
      end
   )

   it('is not loaded from a file as the built-in one', function()
      local stranger = torch.class('nn.LSTX', 'nn.Module', {})
      local bytes = torch.serialize(stranger.new()):gsub('LSTX', 'LSTM')
      assert.error_matches(function() torch.deserialize(bytes) end, 'nn.LSTM that is not the built')
   end)

   it('is suggested by arguments that the built-in one does not take', function()
      assert.error_matches(function() nn.LSTM(2, 3, 5) end, 'another class of that name')
   end)
end)
