local TH = require 'torch.internal.TH'
local draw = require 'test.support.draw'
local misuse = require 'test.support.misuse'
local ops = require 'nn.internal.ops'
local programs = require 'test.support.programs'
local shell = require 'test.support.shell'

local F = nn.functional

describe('senseless arguments crash and spoil nothing when given to', function()
   it('the functions of torch', function()
      assert.is_true(misuse.functions(torch, 20) > 200)
      assert.is_true(misuse.functions(torch.linalg, 200) > 0)
   end)

   it('the methods of tensors and storages', function()
      assert.is_true(misuse.functions(getmetatable(torch.Tensor()), 20) > 200)
      assert.is_true(misuse.functions(getmetatable(torch.Storage()), 20) > 20)
   end)

   it('nn.functional', function() assert.is_true(misuse.functions(F, 40) > 40) end)

   it('layers and criterions', function() assert.is_true(misuse.layers(6) > 200) end)
end)

describe('a random sequence of writes to views that share memory', function()
   -- Autograd rightly refuses a program that overwrites what one of its earlier steps saved.
   local function each(count, check)
      local checked = 0
      for _ = 1, count do
         local x, y, seed = draw.tensor { 6, 6 }, draw.tensor { 6, 6 }, draw.tensor { 6, 6 }
         local ok, problem = pcall(check, programs.draw(draw.integer(1, 5)), x, y, seed)
         if not (ok or tostring(problem):find('been changed in place')) then error(problem, 0) end
         checked = checked + (ok and 1 or 0)
      end
      assert.is_true(checked > count / 2)
   end

   it('gives what it does on separate copies', function()
      each(300, function(program, x, y)
         local expected = program(x:clone(), y:clone(), true)
         assert.close(expected, program(x, y))
      end)
   end)

   it('has the gradient that it has on separate copies', function()
      each(150, function(program, x, y, seed)
         local function gradient(apart)
            local leaf = x:clone():requireGrad()
            program(leaf:clone(), y:clone(), apart):backward(seed)
            return leaf.grad
         end
         assert.close(gradient(true), gradient(false))
      end)
   end)

   it("gives the same in a module's compute, where ops are deferred", function()
      each(150, function(program, x, y, seed)
         local module, leaf = nn.Module(), x:clone():requireGrad()
         function module.compute(_, input) return program(input:clone(), y:clone()) end
         local expected = module:compute(leaf)
         expected:backward(seed)
         assert.close(expected:detach(), module:forward(x))
         assert.close(leaf.grad, module:backward(x, seed))
      end)
   end)
end)

describe('a tracked product stored beside its operand', function()
   it('has its gradient', function()
      local x = torch.Tensor({ { 3 }, { 0 } }):requireGrad()
      local y = x:clone()
      local first, second = y:narrow(1, 1, 1), y:narrow(1, 2, 1)
      second:mm(first, first):backward()
      assert.close({ { 6 }, { 0 } }, x.grad)
   end)
end)

describe('an empty gradient', function()
   it('passes back through a view', function()
      local module = nn.Collapse(2)
      module:forward(torch.Tensor())
      assert.are.equal(0, module:backward(torch.Tensor(), torch.Tensor()):nElement())
   end)
end)

describe('an op called by name', function()
   it('takes false for a bool as well as for an absent tensor', function()
      local x, index = torch.ones(2), torch.LongTensor { 2 }
      assert.close({ 1, 5 }, ops.scatter(x, 0, index, torch.Tensor { 5 }, false))
      assert.close({ 1, 6 }, ops.scatter(x, 0, index, torch.Tensor { 5 }, true))
      assert.close({ 2 }, ops.linear(x, torch.ones(1, 2), false))
   end)

   it('refuses false for a tensor that it needs, and a tensor for a shape', function()
      local x = torch.ones(2)
      assert.raises(function() ops.linear(x, false, false) end, 'linear', 'false')
      assert.raises(function() ops.view(x, x) end, 'view', 'DoubleTensor')
   end)
end)

describe('nn.MapTable', function()
   it('refuses a size that it would take years to reach', function()
      for _, count in ipairs { -2 ^ 53, 2 ^ 53, 0 / 0 } do
         assert.raises(function() nn.MapTable(nn.Tanh()):resize(count) end, '0 to 1000000')
      end
   end)
end)

describe("a criterion's compute", function()
   it('refuses an input that is no tensor', function()
      assert.raises(function() nn.MultiMarginCriterion():compute() end, 'expected a tensor')
   end)
end)

describe('an error raised in the middle of a call', function()
   it('leaves no tensor and no other error behind', function()
      local function work(x)
         TH.C.TH_select(TH.scope, x, 0, 7)
         TH.raise('stopped')
      end
      assert.raises(function() TH.call(work, torch.ones(2)) end, 'stopped')
      assert.are.equal(0, tonumber(TH.C.TH_mark(TH.scope)))
      assert.close({ 1, 1 }, torch.ones(2))
   end)
end)

describe('a finaliser that uses tensors', function()
   -- Calls an op of TH, and has `finaliser` run before the call ends.
   local function interrupted(finaliser, op, ...)
      return TH.call(function(...)
         local result = op(TH.scope, ...)
         getmetatable(newproxy(true)).__gc = finaliser
         collectgarbage()
         return require('torch.internal.handles').adopt(result)
      end, ...)
   end

   local sum
   local function finaliser()
      assert(not pcall(torch.mm, torch.ones(2), torch.ones(3)))
      sum = torch.ones(3):sum()
   end

   before_each(function() sum = nil end)

   it('leaves the call that it interrupts its result', function()
      assert.close({ -1, -1 }, interrupted(finaliser, TH.C.TH_neg, torch.ones(2)))
      assert.are.equal(3, sum)
   end)

   it('leaves the call that it interrupts its error', function()
      local x = torch.ones(2)
      assert.raises(function() interrupted(finaliser, TH.C.TH_select, x, 0, 7) end, 'index 8')
      assert.are.equal(3, sum)
   end)

   it('can run as the program ends', function()
      local code = 'kept = newproxy(true) getmetatable(kept).__gc = function() '
         .. 'for _ = 1, 99 do torch.ones(1) end end'
      assert.are.equal(0, shell.th({ '-e', code }).status)
   end)
end)
