local shell = require 'test.support.shell'
local utils = require 'pl.utils'

-- It holds x -> { scores = relu(x weight' + 1) }, with weight = {{1, 2, 3}, {-4, -5, -6}}.
local VERSION_1 = 'test/nn/compiler/version1.graph'

describe('a graph file', function()
   local root, path

   before_each(function()
      root = shell.folder()
      path = root .. '/net.graph'
   end)

   after_each(function() paths.rmall(root, 'yes') end)

   it('holds the graph and the weights that it had when it was saved', function()
      local net = nn.Sequential()
         :add(nn.SpatialConvolution(2, 4, 3, 3))
         :add(nn.SpatialBatchNormalization(4))
         :add(nn.ReLU())
      net:requireGrad():evaluate()
      local mask = torch.randn(3, 3):t()
      local graph = nn.Graph(
         function(batch, scale)
            return { nn.functional.mul(net:forward(batch.x), mask), scale }, 'done'
         end
      )
      local batch = { x = torch.randn(2, 2, 5, 5) }
      graph(batch, 1 / 3)
      net:get(2).running_mean:fill(0.5)
      graph:save(path)
      local expected, loaded = graph(batch, 1 / 3), nn.Graph.load(path)
      net:reset()
      local results, word = loaded(batch, 1 / 3)
      assert.close(expected[1], results[1])
      assert.are.same({ 1 / 3, 'done', false }, { results[2], word, results[1]:requiresGrad() })
      assert.is_nil(loaded:stats().ops.batchNorm)
      assert.raises(function() loaded(batch, 2) end, 'those that it was saved with')
      assert.raises(
         function() loaded({ x = torch.randn(3, 2, 5, 5) }, 1 / 3) end,
         'must be a 2x2x5x5'
      )
      loaded:save(path)
      assert.close(expected[1], nn.Graph.load(path, { passes = {} })(batch, 1 / 3)[1])
   end)

   it('holds a write to one element', function()
      local graph = nn.Graph(function(x)
         local y = x * 1
         y[2] = 7
         return y
      end)
      graph(torch.zeros(3))
      graph:save(path)
      assert.close({ 1, 7, 1 }, nn.Graph.load(path)(torch.ones(3)))
   end)

   it('of version 1 still runs, alone or in another graph', function()
      local loaded, x = nn.Graph.load(VERSION_1), torch.FloatTensor { { 1, 0, 1 } }
      assert.close({ { 5, 0 } }, loaded(x).scores)
      assert.close({ { 9, 0 } }, nn.Graph(function(input) return loaded(input * 2).scores end)(x))
   end)

   -- Each holds a linear layer, causal attention, and the layer normalisation and the cross entropy
   -- of that. The second was captured under an autocast to bfloat16.
   for name, tolerance in pairs { ['version1-attention'] = 1e-5, version2 = 0.02 } do
      it(('%s still runs'):format(name), function()
         local F, x = nn.functional, torch.FloatTensor { { 1, 0 }, { 0, 1 }, { 1, 1 } }
         local h, labels =
            F.linear(x, torch.diag(torch.FloatTensor { 1, 2 })), torch.LongTensor { 1, 2, 2 }
         local attended = F.scaledDotProductAttention(h, h, h, { isCausal = true })
         local normal, loss = nn.Graph.load(('test/nn/compiler/%s.graph'):format(name))(x, labels)
         assert.close(F.layerNorm(attended, { 2 }), normal:float(), tolerance)
         assert.close(F.crossEntropy(attended, labels), loss, tolerance)
      end)
   end

   it('is refused if any byte has changed, or it is cut or added to', function()
      local bytes = utils.readfile(VERSION_1, true)
      local function refused(damaged, ...)
         utils.writefile(path, damaged, true)
         assert.raises(function() nn.Graph.load(path) end, path, ...)
      end
      for i = 1, #bytes do
         refused(
            bytes:sub(1, i - 1) .. string.char(bit.bxor(bytes:byte(i), 16)) .. bytes:sub(i + 1)
         )
         refused(bytes:sub(1, i - 1))
      end
      refused(bytes .. '\0', 'damaged')
      refused(bytes:sub(1, 8) .. '\3' .. bytes:sub(10), 'version 3')
      refused('hello, this is not what you are looking for', 'not a graph file')
   end)

   it('is not written for a graph that calls Lua, or whose model has been changed', function()
      local double =
         torch.autograd.Function { forward = function(_, x) return x * 2 end, backward = print }
      local net = nn.Linear(2, 2)
      local calling, stale = nn.Graph(double), nn.Graph(net)
      stale(calling(torch.ones(2)))
      net.bias = torch.ones(2)
      utils.writefile(path, 'earlier')
      assert.raises(function() calling:save(path) end, 'Lua function')
      assert.raises(function() stale:save(path) end, 'has changed')
      assert.are.equal('earlier', utils.readfile(path))
   end)

   it('is run by the example in C', function()
      local native = paths.concat('build/lib/lua/5.1/torch')
      local compile =
         '${CC:-cc} -std=c11 -ITH/include examples/c/run-graph.c -L%s -lTH -Wl,-rpath,%s -o %s/run'
      local command = compile:format(native, native, root)
         .. (' && printf "1 0 1" | %s/run %s 2>&1'):format(root, VERSION_1)
      assert.are.equal('5 0', sys.execute(command))
   end)
end)
