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
