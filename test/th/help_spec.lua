local help = require 'th.repl.help'

describe('the help for an unknown name', function()
   local function suggestions(name)
      return require('pl.stringx').split(help(name):match('Try:(.*)') or '')
   end

   it('finds it in another spelling or package', function()
      for typed, meant in pairs {
         ['torch.manual_seed'] = 'torch.manualSeed',
         ['nn.Softmax'] = 'nn.SoftMax',
         ['torch.nn.functional.log_softmax'] = 'nn.functional.logSoftmax',
         ['torch.sqeeze'] = 'torch.squeeze',
         ['nn.Linaer'] = 'nn.Linear',
         ['hdf5.opne'] = 'hdf5.open',
      } do
         assert.are.equal(meant, suggestions(typed)[1])
      end
   end)

   it("finds the user's own names", function()
      rawset(_G, 'settings', { learningRate = 1 })
      finally(function() rawset(_G, 'settings', nil) end)
      assert.are.equal('settings.learningRate', suggestions('settings.lerning_rate')[1])
   end)

   it("translates PyTorch's, by the manual's tables", function()
      assert.are.same({ 'torch.range', 'torch.linspace' }, suggestions('torch.arange'))
      assert.matches('Here: +`torch.range%(0, 4%)`', (help('torch.arange')))
      assert.are.same({ 'nn.ClassNLLCriterion' }, { help('nn.NLLLoss'):match('Here: +`(.-)`\n') })
   end)

   it(
      'suggests nothing for what is like nothing',
      function()
         assert.are.same({ 'There is no help for torch.zzqzzq.', false }, { help('torch.zzqzzq') })
      end
   )
end)

describe("a tensor's attributes", function()
   it('have help, and are completed', function()
      rawset(_G, 'sample', torch.ones(2))
      finally(function() rawset(_G, 'sample', nil) end)
      local complete = require 'th.repl.complete'
      assert.matches('compares by value', (help('sample.shape')))
      assert.are.same({ 'pe', 'able' }, { complete('sample.sha'), (complete('sample.shape:tot')) })
      assert.are.same({}, (select(2, complete('sample:shap'))))
   end)
end)

describe('the error of calling what is nil', function()
   local function noted(f) return require 'th.notes'(select(2, pcall(f))) end

   it('ends with what may have been meant', function()
      local x = torch.ones(2)
      assert.matches('note: you may mean nn.functional.flatten', noted(function() x:flatten() end))
      assert.matches('note: you may mean torch.squeeze', noted(function() x:sqeeze() end))
      assert.matches('Here: +`model:evaluate', noted(function() x:eval() end))
      assert.matches('nil value%)$', noted(function() x:zzqzzq() end))
   end)
end)
