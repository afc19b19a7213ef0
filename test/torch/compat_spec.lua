-- luacheck: read globals rawlen package.searchers
describe("what Torch7's installation offered", function()
   it('includes rawlen and package.searchers', function()
      assert.same({ 2, 3 }, { rawlen(setmetatable({ 1, 2 }, { __len = error })), rawlen('abc') })
      assert.error_matches(function() rawlen(torch.ones(2)) end, 'table expected, got userdata')
      assert.equal(package.loaders, package.searchers)
   end)

   it('includes a file for each class of nn and each method of optim', function()
      assert.equal(require 'optim.sgd', optim.sgd)
      assert.equal(require 'optim.Logger', optim.Logger)
      assert.is_true(rawequal(require 'nn.Linear', nn.Linear))
      assert.error_matches(function() require 'optim.missing' end, 'not found')
   end)

   it("includes nngraph's helpers", function()
      local nesting, utils = require 'nngraph.nesting', require 'nngraph.utils'
      local value = { torch.ones(2), { torch.ones(1) } }
      local total = nesting.cloneNested(value)
      nesting.fillNested(total, 2)
      nesting.addNestedTo(total, value)
      assert.close({ { 3, 3 }, { { 3 } } }, total)
      assert.same({ true, false }, { utils.istable(value), utils.istable(nn.Tanh()) })
      assert.same({ false, true }, { utils.istorchclass(value), utils.istorchclass(nn.Tanh()) })
   end)
end)
