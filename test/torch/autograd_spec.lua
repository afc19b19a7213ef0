local cases = require 'test.support.pointwise'
local draw = require 'test.support.draw'
local gradcheck = require 'test.support.gradcheck'

local function leaf(values) return torch.Tensor(values):requireGrad() end

describe('the derivatives of', function()
   for _, case in ipairs(cases) do
      if case.types ~= 'integer' and not case.mask then
         it(case.name .. ' agree with finite differences, to second order', function()
            local inputs = {}
            for i, domain in ipairs(case.domains) do
               -- Later operands expand, so that their gradients are sums.
               inputs[i] = draw.tensor(i == 1 and { 2, 3 } or { 3 }, unpack(domain))
            end
            gradcheck(case.call, inputs, { second = true })
         end)
      end
   end

   it('cmax and cmin are shared between tied operands', function()
      for _, name in ipairs { 'cmax', 'cmin' } do
         local x, y = leaf { 1 }, leaf { 1 }
         torch[name](x, y):backward()
         assert.close({ { 0.5 }, { 0.5 } }, { x.grad, y.grad })
      end
   end)

   it('a power are zero, not NaN, where it is locally constant', function()
      local x, y = leaf { 0, 0 }, leaf { 0, 2 }
      local powers = torch.cpow(x, y) + x ^ 0 + 0 ^ y
      powers:sum():backward()
      assert.close({ { 0, 0 }, { 0, 0 } }, { x.grad, y.grad })
   end)
end)

describe('backward', function()
   it('differentiates a chain of ops twice', function()
      gradcheck(
         function(x, y) return torch.cmul(torch.tanh(x), y):sum(2) end,
         { draw.tensor { 2, 3 }, draw.tensor { 3 } },
         { second = true }
      )
   end)

   it('adds up over paths and over calls', function()
      local x = leaf { 1, 2 }
      for _ = 1, 2 do
         (x * 2 + x * 3):sum():backward()
      end
      assert.close({ 10, 10 }, x.grad)
   end)

   it('gives each leaf a gradient of its own', function()
      local x, y, seed = leaf { 1, 2 }, leaf { 3, 4 }, torch.Tensor { 5, 6 }
      torch.add(x, y):backward(seed)
      x.grad:zero()
      assert.close({ { 5, 6 }, { 5, 6 } }, { y.grad, seed })
   end)

   it('refuses a second pass unless the graph was retained', function()
      local x = leaf { 1, 2 }
      local y = torch.cmul(x, x):sum()
      y:backward { retainGraph = true }
      y:backward()
      assert.close({ 4, 8 }, x.grad)
      assert.raises(function() y:backward() end, 'mul', 'retainGraph')
   end)

   it('needs a gradient for a tensor of several elements', function()
      assert.raises(function() torch.exp(leaf { 1, 2 }):backward() end, 'gradient')
   end)

   it('walks and frees a chain too long for the C stack', function()
      local x = leaf { 0 }
      local y = x
      for _ = 1, 100000 do
         y = y + x
      end
      y:backward { retainGraph = true }
      assert.close({ 100001 }, x.grad)
   end)

   it('follows a cast', function()
      local x = torch.FloatTensor({ 1, 2 }):requireGrad()
      x:double():mul(3):sum():backward()
      assert.close(torch.FloatTensor { 3, 3 }, x.grad)
   end)
end)

describe('recording', function()
   it('stops at detach and inside noGrad, even if the function fails', function()
      local x = leaf { 1 }
      assert.is_false(torch.exp(x:detach()):requiresGrad())
      assert.is_false(torch.noGrad(torch.exp, x):requiresGrad())
      assert.raises(function() torch.noGrad(error, 'halt') end, 'halt')
      assert.is_true(torch.exp(x):requiresGrad())
   end)

   it('leaves the fields grad alone in autograd.grad', function()
      local x = leaf { 3 }
      assert.close({ { 6 } }, torch.autograd.grad(x ^ 2, x))
      assert.is_nil(x.grad)
   end)
end)

describe('a write on the tape', function()
   -- Each takes two 3x3 tensors.
   local programs = {
      ['in place'] = function(x, y) return x:clone():cmul(y):sin():add(x) end,
      ['that overwrites what its own derivative reads'] = function(x, y)
         local z = x + y
         return z:cmul(z):cos()
      end,
      ['into a result argument'] = function(x, y) return torch.cmul(torch.Tensor(), x, y) end,
      ['into a view reaches the base'] = function(x, y)
         local z = x * 2
         z:select(2, 2):cmul(y[1])
         return z
      end,
      ['into the base reaches an earlier view'] = function(x, y)
         local z = x * 2
         local part = z:t():narrow(1, 2, 2)
         z:cmul(y)
         return part
      end,
      ['into one view reaches another that overlaps it'] = function(x, y)
         local z = x * 2
         local row, column = z[2], z:select(2, 3)
         row:cmul(y[3])
         return column
      end,
      ['into parts of an untracked tensor tracks the whole'] = function(x, y)
         local z = torch.ones(4, 3)
         z[1] = torch.sin(x[2])
         z:narrow(1, 3, 2):copy(torch.cmul(x, y):narrow(1, 1, 2))
         return z
      end,
      ['of a constant cuts off what it replaces'] = function(x, y)
         local z = torch.cmul(x, y)
         z[2]:zero()
         z[3][1] = 5
         z:select(2, 2):copy(torch.ones(3))
         return z
      end,
      ['from an overlapping part of the same tensor'] = function(x, y)
         local z = torch.cmul(x, y)
         z:narrow(1, 2, 2):add(z:narrow(1, 1, 2))
         return z:copy(z:t())
      end,
      ['of a value that expands'] = function(x, y) return x:clone():cmul(y[1]):add(y[2][2]) end,
   }
   for name, program in pairs(programs) do
      it(
         name .. ' has the right derivatives',
         function()
            gradcheck(program, { draw.tensor { 3, 3 }, draw.tensor { 3, 3 } }, { second = true })
         end
      )
   end

   it('has the right derivatives in random sequences through random views', function()
      local function viewOf(z)
         local view = draw.boolean() and z or z:t()
         return view:narrow(1, draw.integer(1, 2), 2):narrow(2, draw.integer(1, 2), 2)
      end
      for seed = 1, 25 do
         gradcheck(function(x, y)
            draw.seed(seed)
            local z = draw.boolean() and x:clone() or torch.ones(3, 3)
            local views = { viewOf(z), viewOf(z), viewOf(z) }
            for _ = 1, 5 do
               local target, source = draw.oneOf(views), draw.oneOf { viewOf(y), unpack(views) }
               local method = draw.oneOf { 'add', 'cmul', 'copy', 'sin', 'fill' }
               target[method](target, method == 'fill' and 0.5 or source)
            end
            return z + x + y
         end, { draw.tensor { 3, 3 }, draw.tensor { 3, 3 } })
      end
   end)

   it('is refused on a leaf and its views, unless recording is off', function()
      local x = leaf { 1, 2 }
      assert.raises(function() x:mul(2) end, 'leaf', 'noGrad')
      assert.raises(function() x:narrow(1, 1, 1):zero() end, 'leaf', 'noGrad')
      assert.close({ 1, 2 }, x)
      torch.noGrad(x.mul, x, 2)
      assert.close({ 2, 4 }, x)
      assert.is_true(x:requiresGrad())
   end)

   it('to a value that an earlier op saved makes backward fail', function()
      local x, factor = leaf { 1, 2 }, torch.Tensor { 3, 4 }
      local power, product = torch.exp(x), torch.cmul(x, factor)
      power:add(1)
      factor[1] = 0
      assert.raises(function() power:sum():backward() end, 'exp', 'in place')
      assert.raises(function() product:sum():backward() end, 'mul', 'in place')
   end)

   it('is not needed to rebind a saved operand', function()
      local x, factor = leaf { 1, 2 }, torch.Tensor { 3, 4 }
      local product = torch.cmul(x, factor)
      factor:set(torch.zeros(5))
      product:sum():backward()
      assert.close({ 3, 4 }, x.grad)
   end)
end)

describe("a leaf's first gradient", function()
   it('does not share the memory of one that is still on its way', function()
      local w = torch.Tensor({ 1, 2, 3 }):requireGrad()
      local shifted = torch.cat(w:narrow(1, 1, 1), w:narrow(1, 1, 2))
      torch.pow(w + shifted, 2):sum():backward()
      assert.close({ 14, 16, 10 }, w.grad)
   end)
end)

describe('a backward pass on large tensors', function()
   local x, seed
   before_each(function()
      x, seed = torch.linspace(-1, 1, 2 ^ 16):requireGrad(), torch.linspace(1, 2, 2 ^ 16)
   end)

   it('leaves the seed, and a gradient that is asked for or hooked, as they were', function()
      local before, seen = seed:clone(), nil
      local tripled = x * 3
      local hooked = tripled * 5
      local asked = hooked * 7
      hooked:registerHook(function(g) seen = g end)
      local got = torch.autograd.grad(asked * 2, { asked, x }, { gradOutputs = seed })
      assert.close(
         { before, before * 2, before * 14, before * 210 },
         { seed, got[1], seen, got[2] }
      )
   end)

   it('gives each operand its gradient before it writes over their source', function()
      local a, b = x:clone():exp(), x * 2
      torch.mul(torch.cmul(a, b) + (a - b), 3):backward(seed)
      local plain = x:detach()
      local expected = (torch.cmul(torch.exp(plain), plain * 2 + 3) - 2):cmul(seed) * 3
      assert.close(expected, x.grad)
   end)
end)
