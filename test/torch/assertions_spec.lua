require 'torch.assertions'
local quote = require('pl.utils').quote_arg
local shell = require 'test.support.shell'

describe('assert.tensor.near', function()
   local function fails(expected, actual, ...)
      assert.raises(function() assert.tensor.near(expected, actual) end, 'assertions_spec', ...)
      assert.is_not.tensor.near(expected, actual)
   end

   it('allows each type its own rounding, or the tolerance given', function()
      assert.tensor.near({ 1, 2 }, torch.FloatTensor { 1, 2.0001 })
      assert.tensor.near(torch.Tensor { 1, 2 }, torch.Tensor { 1, 2.0001 }, 1e-3)
      fails({ 1, 2 }, torch.Tensor { 1, 2.0001 }, 'value[2]', '2.0001')
   end)

   it('names the element, size, type or key that differs', function()
      fails(torch.eye(2), torch.Tensor { { 1, 0 }, { 7, 1 } }, 'value[2][1]: expected 0, got 7')
      fails(torch.ones(2, 3), torch.ones(2, 4), 'expected 3 elements, got 4')
      fails(torch.ones(2), torch.ones(2):float(), 'DoubleTensor', 'FloatTensor')
      fails({ bias = torch.ones(1) }, { bias = torch.zeros(1) }, 'value[bias][1]')
      fails({}, { bias = torch.zeros(1) }, 'value[bias]')
      fails(torch.ones(1), nil, 'got nil')
   end)

   it('matches NaN and infinity only with themselves', function()
      assert.tensor.near({ 0 / 0, math.huge }, torch.Tensor { 0 / 0, math.huge })
      fails({ 1 }, torch.Tensor { 0 / 0 }, 'nan')
      fails({ math.huge }, torch.Tensor { 1 }, 'inf')
   end)

   it('compares other values in a table as they are', function()
      assert.tensor.near({ causal = true, name = 'a' }, { causal = true, name = 'a' })
      fails({ causal = true }, { causal = false }, 'expected true, got false')
   end)

   it('reads tracked tensors', function()
      local x = torch.ones(2):requireGrad()
      assert.tensor.near({ { 2, 2 }, 2 }, { x * 2, x:sum() })
   end)

   it('refuses a tolerance that is not one', function()
      assert.raises(function() assert.tensor.near(1, 1, 'tight') end, 'tolerance')
      assert.raises(function() assert.tensor.near(1, 1, -1) end, 'tolerance')
   end)

   it("leaves luassert's own assertions as they were", function()
      assert.near(1, 1.05, 0.1)
      assert.has_error(function() assert.near(1, 1.2, 0.1) end)
      assert.are_not.equal(torch.ones(1), torch.ones(1))
      assert.error_matches(function() assert.are.same({ 1 }, { 2 }) end, 'to be the same')
   end)
end)

describe('assert.tensor.equal', function()
   it('compares elements exactly', function()
      assert.tensor.equal(torch.ones(2), torch.ones(2))
      assert.tensor.is_not.equal(torch.ones(2), torch.ones(2) + 1e-12)
   end)
end)

describe('assert.tensor.gradcheck', function()
   it('passes a right derivative, and leaves plain inputs untracked', function()
      local a, b = torch.randn(2, 3), torch.randn(3, 2)
      assert.tensor.gradcheck(function(x, y, k) return torch.tanh(x * y) * k end, { a, b, 2 })
      assert.tensor.gradcheck(torch.exp, a)
      assert.is_false(a:requiresGrad())
   end)

   it('describes a wrong derivative', function()
      local function halved(x) return torch.cmul(x, x:detach()) end
      assert.raises(function() assert.tensor.gradcheck(halved, torch.ones(2)) end, 'derivative')
      assert.tensor.gradcheck(halved, torch.ones(2), { atol = 2 })
   end)

   it('does not take a broken function for a wrong derivative', function()
      local function broken() error('out of order') end
      assert.raises(function() assert.is_not.tensor.gradcheck(broken, torch.ones(1)) end, 'order')
   end)
end)

describe("a user's suite", function()
   it('loads the packages in each of its files, though busted forgets them', function()
      local spec = [[
         require 'torch.assertions'
         require 'nn'
         it('runs', function() assert.tensor.near({ 0 }, nn.Tanh():forward(torch.zeros(1))) end)]]
      local folder = shell.folder { ['a_spec.lua'] = spec, ['b_spec.lua'] = spec }
      finally(function() paths.rmall(folder, 'yes') end)
      local lua, c = paths.concat('build/share/lua/5.1'), paths.concat('build/lib/lua/5.1')
      local command = ('cd %s; LUA_PATH=%s LUA_CPATH=%s busted --lua=luajit . 2>&1'):format(
         quote(folder),
         quote(lua .. '/?.lua;' .. lua .. '/?/init.lua;;'),
         quote(c .. '/?.so;;')
      )
      assert.matches('2 successes / 0 failures / 0 errors', (sys.execute(command)))
   end)
end)
