local draw = require 'test.support.draw'
local gradcheck = require 'test.support.gradcheck'
local shell = require 'test.support.shell'

local Function, checkpoint = torch.autograd.Function, torch.autograd.checkpoint

local function leaf(values) return torch.Tensor(values):requireGrad() end

local function collect()
   for _ = 1, 4 do
      collectgarbage()
   end
end

describe('a hook', function()
   it('sees the whole gradient of a leaf once, and may replace it', function()
      local x, seen = leaf { 1, 2 }, {}
      x:registerHook(function(g) table.insert(seen, g:clone()) end)
      x:registerHook(function(g) return g * 10 end)
      torch.add(x * 2, torch.cmul(x, x)):sum():backward()
      assert.close({ { 4, 6 } }, seen)
      assert.close({ 40, 60 }, x.grad)
   end)

   it('is not called once removed, even by an earlier hook', function()
      local x, handle = leaf { 1 }, nil
      x:registerHook(function() handle:remove() end)
      handle = x:registerHook(function(g) return g * 10 end)
      x:sum():backward()
      x:sum():backward()
      assert.close({ 2 }, x.grad)
   end)

   it('may change its gradient in place without harming other paths', function()
      local x, y, seed = leaf { 1 }, leaf { 1 }, torch.ones(1)
      local h = x:clone()
      h:registerHook(function(g) g:mul(5) end)
      torch.add(h, y):backward(seed)
      assert.close({ { 5 }, { 1 }, { 1 } }, { x.grad, y.grad, seed })
   end)

   it('outlives the tensor that it was registered on, and applies in autograd.grad', function()
      local x = leaf { 1 }
      local function build()
         local h = x * 2
         h:registerHook(function(g) return g * 3 end)
         return h + 1
      end
      local y = build()
      collect()
      assert.close({ { 6 } }, torch.autograd.grad(y, x))
   end)

   it('may run a backward pass of its own', function()
      local x, w = leaf { 2 }, leaf { 3 }
      local inner, k = torch.cmul(w, w), x * 2
      k:registerHook(function(g) inner:backward(g) end)
      k:backward(torch.Tensor { 10 })
      assert.close({ { 20 }, { 60 } }, { x.grad, w.grad })
   end)

   it('that fails ends the pass, and leaves recording on', function()
      local x = leaf { 1 }
      x:registerHook(function() error('stop here') end)
      assert.raises(function() x:sum():backward() end, 'stop here')
      assert.is_nil(x.grad)
      assert.is_true((x * 2):requiresGrad())
   end)

   it('is refused on an untracked tensor, as is a gradient of another size', function()
      assert.raises(function() torch.ones(2):registerHook(print) end, 'registerHook')
      local x = leaf { 1, 2 }
      x:registerHook(function() return torch.ones(3) end)
      assert.raises(function() x:sum():backward() end, 'hook', '3')
   end)

   it('is collected with its graph', function()
      local alive = setmetatable({}, { __mode = 'k' })
      local function build()
         local token = {}
         alive[token] = true
         torch.exp(leaf { 1 }):registerHook(function() token.called = true end)
      end
      build()
      collect()
      assert.is_nil(next(alive))
   end)

   it('that refers to its own tensor does not pile up, and works while that lives', function()
      local alive, kept, count = setmetatable({}, { __mode = 'k' }), leaf { 3 }, 0
      kept:registerHook(function(g) return g:cmul(kept) end)
      for _ = 1, 5000 do
         local h, token = kept:clone(), {}
         alive[token] = true
         h:registerHook(function() token.value = h end)
      end
      collect()
      for _ in pairs(alive) do
         count = count + 1
      end
      assert.is_true(count < 2500)
      kept:sum():backward()
      assert.close({ 3 }, kept.grad)
   end)

   it('is swept by a finaliser without hanging, whatever LuaJIT has compiled', function()
      local program = [[
         local TH, x, handles = require 'torch.internal.TH', torch.ones(1):requireGrad(), {}
         for i = 1, 300 do handles[i] = x:registerHook(print) end
         jit.off(TH.fullCollection) -- so that the way out of its sweep cannot be compiled
         TH.collect()
         for _, handle in ipairs(handles) do handle:remove() end
         collectgarbage()
         collectgarbage()
      ]]
      assert.are.equal(0, shell.th({ env = 'timeout 20', '-e', program }).status)
   end)
end)

describe('a custom function', function()
   local exp = Function {
      name = 'myExp',
      forward = function(ctx, x)
         local y = torch.exp(x)
         ctx:saveForBackward(y)
         return y
      end,
      backward = function(ctx, g) return torch.cmul(g, ctx.savedTensors[1]) end,
   }

   local several = Function {
      forward = function(ctx, x, scale, y)
         ctx:saveForBackward(x, y)
         ctx.scale = scale
         return torch.cmul(x, y) * scale, 'text', x:gt(0), x, y * 2, y * 3, y * 4
      end,
      backward = function(ctx, g, _, _, gX, g2, g3, g4)
         local x, y = unpack(ctx.savedTensors)
         return ctx.needsInputGrad[1] and torch.cmul(g, y) * ctx.scale + gX or nil,
            nil,
            torch.cmul(g, x) * ctx.scale + g2 * 2 + g3 * 3 + g4 * 4
      end,
   }

   it(
      'has second derivatives through a saved result',
      function() gradcheck(exp.apply, { draw.tensor { 3 } }, { second = true }) end
   )

   it('takes and gives any number of tensors and other values', function()
      gradcheck(function(x, y)
         local product, text, mask, same, _, _, last = several(x, 1.5, y)
         assert.are.same({ 'text', 'torch.ByteTensor' }, { text, mask:type() })
         return product:add(same):cmul(last)
      end, { draw.tensor { 3 }, draw.tensor { 3 } }, { second = true })
   end)

   it('is not tracked unless an argument is', function()
      assert.is_false(exp(torch.ones(2)):requiresGrad())
      assert.is_false(torch.noGrad(exp.apply, leaf { 1 }):requiresGrad())
   end)

   it('refuses a second pass, and a saved tensor that has changed', function()
      local y = exp(leaf { 1 })
      y:backward { retainGraph = true }
      y:backward()
      assert.raises(function() y:backward() end, 'myExp', 'retainGraph')
      local h = leaf { 1 } * 2
      local z = several(h, 1, leaf { 2 })
      h:add(1)
      assert.raises(function() z:backward() end, 'Function', 'changed in place')
   end)

   it('must return a fitting gradient for each argument', function()
      for words, backward in pairs {
         ['got 0'] = function() end,
         ['cannot be 1'] = function() return 1 end,
         ['cannot be a size 3'] = function() return torch.ones(3) end,
      } do
         local f = Function { forward = function(_, x) return x end, backward = backward }
         assert.raises(function() f(leaf { 1, 2 }):sum():backward() end, words)
      end
      assert.raises(function() Function { forward = print } end, 'backward must be a function')
   end)

   it('works in the compute method of a module', function()
      local module, x = nn.Module(), draw.tensor { 3 }
      function module.compute(_, input) return exp(input * 2) end
      assert.close(torch.exp(x * 2), module:forward(x))
      assert.close(torch.exp(x * 2) * 2, module:backward(x, torch.ones(3)))
   end)
end)

describe('gradcheck', function()
   it('accepts right derivatives, and leaves the inputs as they were', function()
      local x = draw.tensor({ 2, 3 }):t():requireGrad()
      local before = x:detach():clone()
      local function f(a, power) return a ^ power, a:sum() end
      assert.is_true(torch.autograd.gradcheck(f, { x, 3 }))
      assert.close(before, x, 0)
      assert.is_nil(x.grad)
   end)

   it('reports a wrong one', function()
      local function wrong(x) return torch.cmul(x, x:detach()) end
      assert.raises(function() torch.autograd.gradcheck(wrong, leaf { 2 }) end, 'derivative 2', '4')
      assert.is_false(torch.autograd.gradcheck(wrong, leaf { 2 }, { raiseException = false }))
   end)
end)

describe('a checkpoint', function()
   it('has the derivatives of its function, also for tensors that this only sees', function()
      gradcheck(function(x, w)
         local h = torch.sin(w)
         local result = checkpoint(function(given)
            local inner = checkpoint(torch.cmul, given.x, h)
            return { a = inner:cmul(w):tanh(), b = given.x }
         end, { x = torch.cmul(x, h) })
         return result.a + result.b + h
      end, { draw.tensor { 3 }, draw.tensor { 3 } }, { second = true })
   end)

   it('repeats random draws, and moves running statistics once', function()
      local net = nn.Sequential():add(nn.Linear(3, 4)):add(nn.BatchNormalization(4))
      net:add(nn.Dropout(0.5)):zeroGradParameters()
      local x = draw.tensor { 5, 3 }
      local function train(call)
         local copy, mean, variance = net:clone():requireGrad(), torch.zeros(4), torch.ones(4)
         local function f(input)
            return nn.functional.batchNorm(copy:forward(input), mean, variance, { training = true })
         end
         torch.manualSeed(3)
         call(f, x):pow(3):sum():backward()
         return { copy:get(1).gradWeight, copy:get(2).running_mean, mean, torch.rand(1) }
      end
      assert.close(train(function(f, input) return f(input) end), train(checkpoint))
   end)

   it('keeps no intermediate tensor', function()
      local alive, x = setmetatable({}, { __mode = 'k' }), leaf { 1 }
      local y = checkpoint(function()
         local h, token = torch.exp(x), {}
         alive[token] = true
         h:registerHook(function() token.called = true end) -- lives as long as h's node
         return torch.sin(h)
      end)
      collect()
      assert.is_nil(next(alive))
      assert.is_true(y:requiresGrad())
   end)
end)

describe('a hook after accumulation', function()
   it('is called once, as soon as its leaf has the whole gradient', function()
      local first, second, seen = torch.ones(2):requireGrad(), torch.ones(2):requireGrad(), {}
      second:registerPostAccumulateGradHook(
         function(x) table.insert(seen, { x.grad:totable(), first.grad ~= nil }) end
      )
      local y = torch.cmul(first * 2, second)
      torch.cmul(y, second):sum():backward { retainGraph = true }
      assert.are.same({ { { 4, 4 }, false } }, seen)
      torch.autograd.grad(y:sum(), second)
      assert.are.equal(1, #seen)
   end)

   it('comes after the hooks that may replace the gradient, and can be removed', function()
      local x, sums = torch.ones(2):requireGrad(), {}
      local hook = x:registerPostAccumulateGradHook(function() table.insert(sums, x.grad:sum()) end)
      x:registerHook(function(gradient) return gradient * 3 end)
      x:backward(torch.ones(2))
      hook:remove()
      x:backward(torch.ones(2))
      assert.are.same({ 6 }, sums)
   end)

   it('needs a leaf', function()
      local y = torch.ones(2):requireGrad() * 2
      assert.raises(function() y:registerPostAccumulateGradHook(print) end, 'requireGrad')
   end)
end)
