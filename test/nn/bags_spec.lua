local Long = torch.LongTensor

local MODES = { 'sum', 'mean', 'max' }

---A row for each list of ids, from simple ops.
local function byHand(weight, lists, mode, padding)
   local results = {}
   for i, list in ipairs(lists) do
      local ids = {}
      for _, id in ipairs(list) do
         ids[#ids + 1] = id ~= padding and id or nil
      end
      local rows = #ids > 0 and weight:index(1, Long(ids)) or torch.zeros(1, weight:size(2))
      results[i] = rows[mode](rows, 1)
   end
   return torch.cat(results, 1)
end

local function flattened(lists)
   local ids, offsets = {}, {}
   for i, list in ipairs(lists) do
      offsets[i] = #ids + 1
      table.move(list, 1, #list, #ids + 1, ids)
   end
   return Long(ids), Long(offsets)
end

describe('nn.EmbeddingBag #kernel', function()
   before_each(function() torch.manualSeed(1) end)

   local RAGGED = { {}, { 3, 1, 5, 3 }, { 2 }, {}, { 2, 4, 2, 5 }, {} }
   local OPTIONS = { {}, { paddingIdx = 2 }, { paddingIdx = 2, sparse = true } }
   local SQUARE = { { 2, 2, 2 }, { 5, 1, 3 }, { 4, 2, 1 } }

   local function check(options, width, lists, ...)
      local layer = nn.EmbeddingBag(5, width, options):requireGrad()
      local weight, seed = layer.weight:detach():clone():requireGrad(), torch.randn(#lists, width)
      local expected, result = byHand(weight, lists, options.mode, options.paddingIdx), layer(...)
      assert.close(expected, result)
      expected:backward(seed)
      result:backward(seed)
      assert.close(weight.grad, layer.gradWeight)
      assert.close(expected, torch.noGrad(layer:clone():float(), ...):double(), 1e-5)
      assert.close(expected, torch.noGrad(layer:clone():bfloat16(), ...):double(), 0.1)
   end

   for _, mode in ipairs(MODES) do
      it(('gives the %s of each bag and its gradient, at any width'):format(mode), function()
         for _, width in ipairs { 1, 7, 83 } do
            for _, options in ipairs(OPTIONS) do
               options.mode = mode
               check(options, width, RAGGED, flattened(RAGGED))
               check(options, width, SQUARE, Long(SQUARE):t():contiguous():t())
            end
         end
      end)
   end

   it('gives a tie to the first row, and a maximum to any NaN', function()
      local weight = torch.Tensor { { 1, -1 / 0, 0 }, { 1, -1 / 0, 0 / 0 }, { 0, -1 / 0, 1 } }
      local layer = nn.EmbeddingBag.fromPretrained(weight, { mode = 'max' }):requireGrad()
      layer(Long { 3, 2, 1 }, Long { 1 }):sum():backward()
      assert.close({ { 0, 0, 0 }, { 1, 0, 1 }, { 0, 1, 0 } }, layer.gradWeight)
   end)

   it('leaves out what follows a last offset, and reads a weight of any strides', function()
      local weight = torch.Tensor { { 1, 2, 6 }, { 1, 0, 1 } }:t()
      local layer = nn.EmbeddingBag.fromPretrained(weight, { includeLastOffset = true })
      assert.close({ { 1.5, 0.5 } }, layer(Long { 1, 2, 3 }, Long { 1, 3 }))
   end)

   it('has second derivatives, for its factors too', function()
      local layer, ids, offsets = nn.EmbeddingBag(5, 2, { mode = 'sum' }), flattened(RAGGED)
      layer.paddingIdx = 2
      local function f(weight, factors)
         layer.weight = weight
         return layer:compute(ids, offsets, factors)
      end
      local function slope(weight, factors)
         local y = (f(weight:requireGrad(), factors) ^ 2):sum()
         return torch.autograd.grad(y, weight, { createGraph = true })[1]
      end
      assert.tensor.gradcheck(f, { torch.randn(5, 2), torch.randn(9) })
      assert.tensor.gradcheck(slope, { torch.randn(5, 2), torch.randn(9) })
   end)

   it('serves any number of bags from one capture, however few the first call has', function()
      for _, mode in ipairs(MODES) do
         local layer = nn.EmbeddingBag(9, 2, { mode = mode })
         for first = 1, 2 do
            local graph = nn.Graph(layer, { dynamic = { { 1 }, { 1 } } })
            for _, count in ipairs { first, 5, 2, 1 } do
               local ids, offsets = torch.range(1, count + 4):long(), torch.range(1, count):long()
               assert.close(layer(ids, offsets), graph(ids, offsets))
            end
            assert.equal(1, graph:stats().captures)
         end
      end
   end)

   it('goes through ONNX, for any number of bags', function()
      local path, ids, offsets = os.tmpname(), flattened(RAGGED)
      finally(function() os.remove(path) end)
      for _, mode in ipairs(MODES) do
         local layer = nn.EmbeddingBag(5, 2, { mode = mode, paddingIdx = 2 })
         torch.onnx.export(layer, { ids, Long { 1 } }, path, { dynamic = { { 1 }, { 1 } } })
         assert.close(layer(ids, offsets), torch.onnx.load(path)(ids, offsets))
      end
   end)

   it('refuses a wrong index or offset in a graph', function()
      for _, mode in ipairs(MODES) do
         local graph = nn.Graph(nn.EmbeddingBag(3, 2, { mode = mode }))
         assert.raises(function() graph(Long { 1, 0 }, Long { 1, 2 }) end, 'count from 1')
         assert.raises(function() graph(Long { 1, 4 }, Long { 1, 2 }) end, 'index 4')
         for _, offsets in ipairs { { 0, 1 }, { 2, 2 }, { 1, 0 }, { 1, 4 } } do
            assert.has_error(function() graph(Long { 1, 2 }, Long(offsets)) end)
         end
      end
   end)
end)
