local lookup = require('th.reference').lookup

describe('the reference', function()
   it('gives the call forms, the text and the example of a function of torch', function()
      local entry = lookup('torch.sum')
      assert.are.same({
         'torch.sum(tensor x) -> number',
         'torch.sum([result], tensor x, dim d) -> tensor',
         'x:sum() -> number',
         'x:sum(dim d) -> tensor',
      }, entry.signatures)
      assert.matches('^The sum of the elements', entry.text)
      assert.matches('torch.sum(x)', entry.example, 1, true)
   end)

   it('gives each name of a loop its own text', function()
      assert.matches('^The cosine', lookup('torch.cos').text)
      assert.matches('^The sine', lookup('torch.Tensor.sin').text)
      assert.are.same({ 'torch.File:readInt([count])' }, lookup('torch.File.readInt').signatures)
   end)

   it("gives a class its constructor's arguments, even if it inherits them", function()
      assert.are.same(
         { 'nn.Linear(inputSize, outputSize, [bias])' },
         lookup('nn.Linear').signatures
      )
      assert.are.same({ 'nn.Tanh()' }, lookup('nn.Tanh').signatures)
   end)

   it('finds inherited methods and aliases, with a dot or a colon', function()
      assert.are.equal('nn.Module.forward', lookup('nn.Linear:forward').name)
      assert.are.equal('torch.Tensor.narrow', lookup('torch.FloatTensor.narrow').name)
      assert.are.equal(lookup('torch.Tensor.nElement').text, lookup('torch.Tensor.numel').text)
   end)

   it(
      'lists the fields of a table of options',
      function() assert.matches('\n    * `momentum`', lookup('optim.sgd').text, 1, true) end
   )

   it(
      'lists the options that an internal file declares',
      function() assert.matches('`pretrained`', lookup('vision.models.resnet18').text, 1, true) end
   )

   it('has nothing for any other name', function()
      for _, name in ipairs {
         'torch.nothing',
         'nn.Linear.nothing',
         'os.exit',
         '',
         '.',
         '%',
         'nn.',
         7,
      } do
         assert.is_nil(lookup(name), name)
      end
   end)

   it('has an example for the names that are asked for most', function()
      for name in
         ([[torch.Tensor torch.cat torch.Tensor.narrow torch.Tensor.__pow__ torch.save nn.Linear
            nn.Sequential nn.functional.pixelShuffle torch.linalg.vectorNorm nn.utils.clipGradNorm
            optim.sgd optim.Adam]]):gmatch('%S+')
      do
         assert.is_string(lookup(name).example, name)
      end
   end)

   it('describes every public name and method', function()
      -- In a process of its own, as other specs add classes to the packages.
      local program = ([[
         local names = dofile(%q)()
         assert(#names > 2000)
         for _, name in ipairs(names) do
            local entry = require('th.reference').lookup(name)
            if not entry or entry.description == '' then print(name) end
         end
      ]]):format(paths.concat('tools/manual/names.lua'))
      local result = require('test.support.shell').th { '-e', program }
      assert.are.same({ out = '', err = '', status = 0 }, result)
   end)
end)
