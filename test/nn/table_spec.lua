local draw = require 'test.support.draw'
local layers = require 'test.support.layers'
local nets = require 'test.support.nets'

local T, P, V = layers.T, layers.P, torch.DoubleTensor

layers.check('table layers', {
   { 'Identity', function() return nn.Identity(), { T(2), { T(2, 3) } } end },
   { 'CAddTable', function() return nn.CAddTable(), { T(2, 3), T(2, 3), T(2, 3) } end },
   { 'CAddTable of one', function() return nn.CAddTable(), { T(3) } end },
   { 'CAddTable of two shapes', function() return nn.CAddTable(), { T(2, 3), T(6) } end },
   { 'CAddTable in place', function() return nn.CAddTable(true), { T(3), T(3), T(3) } end },
   { 'CSubTable', function() return nn.CSubTable(), { T(2, 3), T(2, 3) } end },
   { 'CMulTable', function() return nn.CMulTable(), { T(2, 3), T(6), T(2, 3) } end },
   { 'CMulTable of one', function() return nn.CMulTable(), { T(3) } end },
   { 'CDivTable', function() return nn.CDivTable(), { T(2, 3), P(2, 3) } end },
   { 'CMaxTable', function() return nn.CMaxTable(), { T(2, 3), T(2, 3), T(2, 3) } end },
   { 'CMinTable', function() return nn.CMinTable(), { T(4), T(4) } end },
   { 'CAddTensorTable', function() return nn.CAddTensorTable(), { T(3), { T(3), T(3) } } end },
   { 'JoinTable', function() return nn.JoinTable(1, 1), { T(2), T(3) } end },
   { 'JoinTable of batches', function() return nn.JoinTable(1, 1), { T(2, 2), T(2, 3) } end },
   { 'SplitTable', function() return nn.SplitTable(1, 2), T(3, 2) end },
   { 'SplitTable of a batch', function() return nn.SplitTable(1, 2), T(2, 3, 2) end },
   { 'SelectTable', function() return nn.SelectTable(-1), { T(2), { T(3), T(1) } } end },
   { 'NarrowTable', function() return nn.NarrowTable(2, 2), { { T(1) }, T(2), T(3), T(2) } end },
   { 'FlattenTable', function() return nn.FlattenTable(), { T(2), { T(1), { T(2, 2) } } } end },
   { 'ZipTable', function() return nn.ZipTable(), { { T(2), T(1) }, { T(3), T(2) } } end },
   { 'ZipTableOneToMany', function() return nn.ZipTableOneToMany(), { T(2), { T(1), T(3) } } end },
   { 'MixtureTable', function() return nn.MixtureTable(), { P(2), { T(3), T(3) } } end },
   {
      'MixtureTable of batches',
      function() return nn.MixtureTable(), { P(3, 2), { T(3, 2, 2), T(3, 2, 2) } } end,
   },
   { 'MixtureTable of a tensor', function() return nn.MixtureTable(2), { P(2), T(3, 2) } end },
   {
      'MixtureTable of a batch tensor',
      function() return nn.MixtureTable(3), { P(3, 2), T(3, 4, 2) } end,
   },
   { 'DotProduct', function() return nn.DotProduct(), { T(3), T(3) } end },
   { 'DotProduct of batches', function() return nn.DotProduct(), { T(2, 3), T(2, 3) } end },
   {
      'DotProduct, which ignores a third',
      function() return nn.DotProduct(), { T(3), T(3), T(3) } end,
   },
   { 'CosineDistance', function() return nn.CosineDistance(), { T(3), T(3) } end },
   { 'CosineDistance of batches', function() return nn.CosineDistance(), { T(2, 3), T(2, 3) } end },
   { 'PairwiseDistance', function() return nn.PairwiseDistance(1), { T(3), T(3) } end },
   {
      'PairwiseDistance of batches',
      function() return nn.PairwiseDistance(3), { T(2, 3), T(2, 3) } end,
      tolerance = 1e-5,
      autograd = false, -- which has the exact derivative
   },
})

describe('element-wise table layers', function()
   for name, combine in pairs {
      CAddTable = function(a, b) return a + b end,
      CSubTable = function(a, b) return a - b end,
      CMulTable = function(a, b) return a * b end,
      CDivTable = function(a, b) return a / b end,
      CMaxTable = math.max,
      CMinTable = math.min,
   } do
      it(name .. ' agrees with plain Lua on any shape and layout', function()
         local module = nn[name]()
         for _ = 1, 10 do
            local sizes = draw.sizes(draw.integer(1, 3), 4)
            local a, b = draw.tensor(sizes), draw.tensor(sizes, 1, 2)
            assert.close(
               a:clone():map(b, combine),
               module:forward { draw.layout(a), draw.layout(b) }
            )
         end
      end)

      it(name .. ' refuses what does not pair off', function()
         assert.raises(function() nn[name]():forward { T(37), T(41) } end, name, '37', '41')
         assert.raises(function() nn[name]():forward { T(2), T(2):float() } end, 'FloatTensor')
         assert.raises(function() nn[name]():forward(T(2)) end, name, 'table')
         assert.raises(function() nn[name]():forward {} end, name, 'table')
         assert.raises(function() nn[name]():backward({ T(37), T(37) }, T(41)) end, '37', '41')
      end)

      it(name .. ' reuses its tensors, and forgets inputs that are gone', function()
         local module, g = nn[name](), T(2)
         local output = module:forward { T(2), T(2), T(2) }
         local first = module:backward({ T(2), T(2), T(2) }, g)[1]
         assert.equal(output, module:forward { T(2), T(2) })
         assert.equal(2, #module:backward({ T(2), T(2) }, g))
         assert.equal(first, module.gradInput[1])
         assert.is_false(nets.sharesStorage(first, g))
      end)
   end

   it('CAddTable in place adds to its first input, and its gradients view gradOutput', function()
      local module, input, g = nn.CAddTable(true), { V { 1, 2 }, V { 3, 4 } }, T(2)
      assert.is_true(module:forward(input):isSetTo(input[1]))
      assert.close({ { 4, 6 }, { 3, 4 } }, input)
      assert.is_true(nets.sharesStorage(module:backward(input, g)[2], g))
   end)

   it('CAddTable in place leaves a tracked input alone', function()
      local x = V({ 1, 2 }):requireGrad()
      assert.close({ 2, 4 }, nn.CAddTable(true):forward { x, x })
      assert.close({ 1, 2 }, x)
   end)

   it(
      'CMulTable has the right gradient at zero',
      function()
         assert.close(
            { { 3, 0 }, { 0, 2 } },
            nn.CMulTable():backward({ V { 0, 2 }, V { 3, 0 } }, V { 1, 1 })
         )
      end
   )

   it(
      'CMaxTable gives the gradient of a tie to the first',
      function()
         assert.close({ { 5 }, { 0 } }, nn.CMaxTable():backward({ V { 1 }, V { 1 } }, V { 5 }))
      end
   )
end)

describe('layers that rearrange tables', function()
   it('Identity passes on the very values that it gets', function()
      local module, x, g = nn.Identity(), { T(2) }, { T(2) }
      assert.equal(x, module:forward(x))
      assert.equal(g, module:backward(x, g))
      module:clearState()
      assert.equal(2, x[1]:nElement())
   end)

   it('JoinTable undoes SplitTable, whose slices are views', function()
      local x = T(2, 3)
      local slices = nn.SplitTable(-1):forward(x)
      assert.is_true(slices[2]:isSetTo(x:select(2, 2)))
      assert.close(x:t():reshape(6), nn.JoinTable(1):forward(slices))
   end)

   it(
      'JoinTable converts to its own type',
      function()
         assert.close(V { 1, 2.5 }, nn.JoinTable(1):forward { torch.LongTensor { 1 }, V { 2.5 } })
      end
   )

   it('SelectTable takes names, and zeroes the other gradients', function()
      local module, x = nn.SelectTable('b'), { a = T(2), b = T(1) }
      assert.equal(x.b, module:forward(x))
      local gradInput = module:backward(x, V { 7 })
      assert.close({ { 0, 0 }, { 7 } }, { gradInput.a, gradInput.b })
      assert.equal('nn.SelectTable(b)', tostring(module))
   end)

   it('NarrowTable never writes to an earlier gradOutput', function()
      local module, x, g = nn.NarrowTable(1), { T(1), T(1) }, V { 7 }
      module:backward(x, { g })
      module.offset = 2
      assert.close({ { 0 }, { 8 } }, module:backward(x, { V { 8 } }))
      assert.close({ 7 }, g)
   end)

   it('FlattenTable keeps its output while the input holds the same tensors', function()
      local module, x = nn.FlattenTable(), { T(1), { T(2), { T(3) } } }
      local output = module:forward(x)
      assert.same({ x[1], x[2][1], x[2][2][1] }, output)
      assert.equal(output, module:forward(x))
      x[3] = T(4)
      assert.equal(x[3], module:forward(x)[4])
   end)

   it('ZipTable and ZipTableOneToMany pair items up', function()
      assert.same({ { 1, 3 }, { 2, 4 } }, nn.ZipTable():forward { { 1, 2 }, { 3, 4 } })
      assert.same({ { 1, 2 }, { 1, 3 } }, nn.ZipTableOneToMany():forward { 1, { 2, 3 } })
   end)

   it("leave their input's tables alone when converted", function()
      local x = { { T(1) }, { T(1) } }
      for _, module in ipairs { nn.SelectTable(1), nn.NarrowTable(1), nn.ZipTableOneToMany() } do
         module:forward(x)
         module:float()
      end
      assert.equal('torch.DoubleTensor', x[1][1]:type())
   end)

   it('say what is wrong with an input', function()
      assert.raises(function() nn.SelectTable(37):forward { T(1) } end, 'index 37')
      assert.raises(function() nn.NarrowTable(37):forward { T(1) } end, 'index 37')
      assert.raises(function() nn.SplitTable(37):forward(T(2, 2)) end, 'dimension 37')
      assert.raises(function() nn.SplitTable(1):backward(T(2, 2), { T(2) }) end, '2 slices')
      assert.raises(function() nn.JoinTable(1):forward { T(1, 37), T(1, 41) } end, '37', '41')
      assert.raises(function() nn.FlattenTable():forward(T(2)) end, 'a table')
      assert.raises(function() nn.ZipTable():forward { T(2) } end, 'a table of tables')
      assert.raises(
         function() nn.MixtureTable():forward { T(3), { T(2), T(2) } } end,
         'each expert'
      )
      assert.raises(function() nn.DotProduct():forward { T(2, 2, 2), T(2, 2, 2) } end, 'matrices')
   end)
end)

describe('measures and mixtures', function()
   it('give one value for each pair of rows', function()
      local pair = { V { { 3, 4 }, { 0, 0 } }, V { { 6, 8 }, { 1, 0 } } }
      assert.close({ 50, 0 }, nn.DotProduct():forward(pair))
      assert.close({ 1, 0 }, nn.CosineDistance():forward(pair))
      assert.close({ 5, 1 }, nn.PairwiseDistance():forward(pair))
      assert.close({ 7 }, nn.PairwiseDistance(1):forward { pair[1][1], pair[2][1] })
   end)

   it('PairwiseDistance has a zero gradient where the vectors meet', function()
      local x = T(2)
      assert.close({ { 0, 0 }, { 0, 0 } }, nn.PairwiseDistance(2):backward({ x, x }, V { 1 }))
   end)

   it('PairwiseDistance can be tracked', function()
      local x = V({ 3, 4 }):requireGrad()
      nn.PairwiseDistance(2):forward({ x, V { 0, 0 } }):sum():backward()
      assert.close({ 0.6, 0.8 }, x.grad)
   end)

   it('MixtureTable weighs its experts', function()
      local input = { V { 0.25, 0.75 }, { V { 4, 0 }, V { 8, 4 } } }
      assert.close({ 7, 3 }, nn.MixtureTable():forward(input))
   end)

   it('CriterionTable gives the loss and its gradient', function()
      local module, input =
         nn.CriterionTable(nn.CrossEntropyCriterion()), { V { { 0, 0 } }, V { 1 } }
      assert.close(math.log(2), module:forward(input))
      assert.close({ { { -0.5, 0.5 } } }, module:backward(input))
   end)
end)
