local paths = require 'paths'

describe('ConfusionMatrix', function()
   local matrix
   before_each(function()
      matrix = optim.ConfusionMatrix { 'cat', 'dog', 'eel' }
      matrix:batchAdd(torch.Tensor { 1, 1, 1, 2, 2, 3 }, torch.LongTensor { 1, 1, 1, 1, 2, 2 })
   end)

   it('takes classes, scores and one-hot targets, and skips missing targets', function()
      matrix:zero()
      matrix:add(1, 2)
      matrix:add(torch.Tensor({ 0, 0, 5 }):requireGrad(), torch.Tensor { 1, 0, 0 })
      matrix:add(2, 0)
      matrix:batchAdd(torch.eye(3):float(), torch.Tensor { { 3 }, { 3 }, { -1 } })
      assert.close({ { 0, 0, 1 }, { 1, 0, 0 }, { 1, 1, 0 } }, matrix.mat)
   end)

   it('takes a tensor of one element for a class, as a slice of a batch of labels is', function()
      matrix:zero()
      matrix:add(torch.Tensor { 0, 4, 1 }, torch.LongTensor { 3 })
      assert.close({ { 0, 0, 0 }, { 0, 0, 0 }, { 0, 1, 0 } }, matrix.mat)
   end)

   it('averages its scores over the classes that it has seen', function()
      matrix:updateValids()
      assert.close(
         { { 0.75, 0.5, 0 / 0 }, { 0.75, 1 / 3, 0 } },
         { matrix.valids, matrix.unionvalids }
      )
      local averages = { matrix.totalValid, matrix.averageValid, matrix.averageUnionValid }
      assert.close({ 4 / 6, 0.625, 13 / 24 }, averages, 1e-6)
      assert.close(
         { { 0.25, 0.5, -1 }, { 0, 0.25, -1 }, { 0.25, 0.5 }, { 0, 0.25 } },
         { matrix:farFrr() }
      )
   end)

   it('scores each class against the rest', function()
      assert.close({ { 0.75, 0.5, 0 } }, matrix:sensitivity())
      assert.close({ { 1, 0.75, 5 / 6 } }, matrix:specificity())
      assert.close({ { 6 / 7, 0.5, 0 } }, matrix:F1())
      assert.close({ { math.sqrt(0.5), 0.25, 0 } }, matrix:matthewsCorrelation())
   end)

   it('prints a row for each class', function()
      local text = tostring(matrix)
      assert.truthy(text:find('\n[[       3       1       0]   75.000% \t[class: cat]\n', 1, true))
      assert.truthy(text:find('average row correct: 62.5% \n', 1, true))
   end)

   it('renders each cell by its share of its row', function()
      local picture = matrix:render('score', false, 4, 0)
      assert.close({ 3, 12, 12 }, picture:size())
      assert.close({ 0.75, 0.75, 0.75, 0.1, 0.25 }, picture[{ 2, 1, { 1, 5 } }])
   end)

   it('refuses a batch with a class out of range, and counts none of it', function()
      local two = torch.Tensor { 1, 2 }
      assert.raises(function() matrix:batchAdd(two, torch.Tensor { 1, 44 }) end, 'target 44')
      assert.raises(
         function() matrix:batchAdd(torch.Tensor { 1, 0 / 0 }, two) end,
         'prediction nan'
      )
      assert.raises(
         function() matrix:batchAdd(two, torch.ones(3)) end,
         '2 predictions',
         '3 targets'
      )
      assert.raises(function() matrix:add(torch.ones(2, 3), 1) end, 'batchAdd')
      assert.are.equal(6, matrix.mat:sum())
   end)
end)

describe('Logger', function()
   local folder, logger
   before_each(function()
      folder = os.tmpname()
      os.remove(folder)
      logger = optim.Logger(folder .. '/a b/$(log)')
   end)
   after_each(function()
      logger.file:close()
      paths.rmall(folder, 'yes')
   end)

   local function written() return require('pl.utils').readfile(folder .. '/a b/$(log)') end

   it('makes its folders, and writes each line at once', function()
      logger:setNames { 'loss', 'note' }
      logger:add { torch.Tensor { 0.25 }, 'ok' }
      logger:add { note = 'by name' }
      assert.are.equal('loss\tnote\t\n 2.5000e-01\tok\t\n\tby name\t\n', written())
   end)

   it('keeps each key in its column', function()
      logger:add { train = 1, test = 2 }
      logger:add { test = 4, train = 3 }
      assert.are.equal(
         'test\ttrain\t\n 2.0000e+00\t 1.0000e+00\t\n 4.0000e+00\t 3.0000e+00\t\n',
         written()
      )
   end)

   it('writes whole numbers exactly, and keeps text in its column', function()
      logger:setNames { 'a', 'b', 'c' }
      logger:add { 1000001, -2 ^ 53 + 1, 'x\ty\n' }
      logger:add { 3e9, 1 / 0, 1 / 3 }
      local first = '    1000001\t-9007199254740991\tx\\ty\\n\t\n'
      assert.are.equal(
         'a\tb\tc\t\n' .. first .. ' 3.0000e+09\t        inf\t 3.3333e-01\t\n',
         written()
      )
   end)

   it('refuses a line whole', function()
      logger:setNames { 'loss' }
      assert.raises(function() logger:add { 1, 2 } end, 'no series 2')
      assert.raises(function() logger:add { true } end, 'true')
      assert.are.equal('loss\t\n', written())
      assert.raises(function() optim.Logger(folder) end, 'cannot write', folder)
   end)

   it('plots each series in its styles, to a file beside the log', function()
      logger:setNames({ 'loss', 'error' }):style { '-', error = '+-' }
      logger:display(false)
      logger:add { 1, 2 }
      logger:add { 3, 4 }
      logger:plot('error')
      local figure = require('pl.utils').readfile(logger.name .. '.eps')
      assert.matches('(error)', figure, 1, true)
      assert.does_not.match('(loss)', figure, 1, true)
   end)

   it('warns once, and goes on, when gnuplot is missing', function()
      local code = "require 'optim' l = optim.Logger('log') l:add { a = 1 } l:add { a = 2 }"
      local run =
         require('test.support.shell').th { '-e', code .. ' l:plot() l:plot()', env = 'PATH=/none' }
      assert.are.same(
         { out = '', err = 'Logger: plots need the gnuplot program\n', status = 0 },
         run
      )
   end)
end)
