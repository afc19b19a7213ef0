local binding = require 'torch.internal.binding'
local draw = require 'test.support.draw'
local misuse = require 'test.support.misuse'

local ops = torch.ops

describe('torch.ops', function()
   local x = torch.Tensor { { 1, 3, 2 }, { 6, 4, 5 } }

   it('has each pointwise op and composite under its name in C', function()
      assert.close({ 0.5, 0.75 }, ops.softsign(torch.Tensor { 1, 3 }))
      assert.close({ { 2, 3, 2 }, { 4, 4, 4 } }, ops.clamp(x, 2, 4))
      assert.close({ { 14, 28 }, { 28, 77 } }, ops.matmul(x, x:t()))
   end)

   it('counts dimensions and positions from 1, or from the end', function()
      assert.close({ { 3, 2 }, { 4, 5 } }, ops.narrow(x, 2, 2, 2))
      assert.close({ 2, 5 }, ops.select(x, -1, -1))
      assert.close(x:t(), ops.permute(x, { 2, 1 }))
      assert.close(x:t(), ops.transpose(x, 1, 2))
      assert.close({ { 7, 7, 7 } }, ops.sum(x, 1))
      assert.close({ { 21 } }, ops.sum(x, { 1, 2 }))
      assert.close({ { 21 } }, ops.sum(x))
      assert.raises(function() ops.softmax(x, 0) end, 'softmax', 'counting starts at 1')
   end)

   it('takes shapes, types, reductions and lists as Lua has them', function()
      assert.are.same({ 3, 2 }, ops.reshape(x, { 3, -1 }):size():totable())
      assert.are.same({ 2, 3 }, ops.reshape(x:view(6), x:size()):size():totable())
      assert.are.equal('torch.HalfTensor', ops.cast(x, 'torch.HalfTensor'):type())
      assert.close(6, ops.mseLoss(x, x + 1, 'sum'):item())
      assert.close(torch.cat(x, x, 2), ops.cat({ x, x }, 2))
   end)

   it('returns further results after the first', function()
      local values, indices = ops.maxAlong(x, 2)
      assert.close({ { { 3 }, { 6 } }, { { 2 }, { 1 } } }, { values, indices })
      local _, mean, variance = ops.batchNormMeasured(x, nil, nil, 1e-5)
      assert.close({ { 3.5, 3.5, 3.5 }, { 6.25, 0.25, 2.25 } }, { mean, variance })
   end)

   it('lets only what the header marks be absent', function()
      assert.close(x * x:t(), ops.linear(x, x))
      assert.close(x * x:t(), ops.gemm(x, x:t(), nil, 1, 0))
      assert.raises(function() ops.linear(x) end, 'linear: weight must be a tensor, not nil')
      assert.raises(function() ops.batchNorm(x, nil, nil, nil, nil, 0) end, 'mean must be a tensor')
      assert.raises(function() ops.clamp(x, 1) end, 'clamp: b must be a number')
      assert.raises(function() ops.exp(x, 1) end, 'exp takes 1 arguments')
   end)

   it('has neither plumbing nor what takes a structure', function()
      for _, name in ipairs { 'saveForBackward', 'newScope', 'convolution', 'full', 'a(' } do
         assert.is_nil(ops[name], name)
      end
   end)

   it('is followed by autograd and by graphs', function()
      local leaf = x:clone():requireGrad()
      ops.sum(ops.square(leaf)):backward()
      assert.close(x * 2, leaf.grad)
      assert.close(ops.softmax(x, 1), nn.Graph(function(y) return ops.softmax(y, 1) end)(x))
   end)

   it('is spoilt by no senseless arguments of the right kinds', function()
      local function number() return draw.oneOf(misuse.NUMBERS) end
      local function tensor() return (misuse.anyValue(1, 0)) end
      local function numbers()
         return { unpack({ number(), number(), number() }, 1, draw.integer(0, 3)) }
      end
      local makers = {
         ['THTensor*'] = tensor,
         ['THShape*'] = numbers,
         ['THDimList*'] = numbers,
         bool = function() return draw.oneOf { true, false } end,
         THDtype = function() return tensor():type() end,
         THLossReduction = function() return draw.oneOf { 'none', 'mean', 'sum' } end,
      }
      local function argumentsFor(name)
         local list, count = {}, 0
         for _, parameter in ipairs(binding.parametersOf(name)) do
            if parameter.name == 'count' and count == 0 then
               list[1], count = { tensor(), tensor() }, 1
            elseif parameter.type ~= 'THTensor**' and not parameter.length then
               count = count + 1
               local isAbsent = parameter.isOptional and draw.oneOf { true, false }
               list[count] = not isAbsent and (makers[parameter.type] or number)() or nil
               if parameter.type == 'bool' then list[count] = list[count] or false end
            end
         end
         return unpack(list, 1, count)
      end
      local succeeded = 0
      for name in require('torch.native').declarations:gmatch('THTensor %*TH_(%w+)%(') do
         for _ = 1, ops[name] and 40 or 0 do
            if misuse.attempt(name, ops[name], argumentsFor(name)) then
               succeeded = succeeded + 1
            end
         end
      end
      assert.is_true(succeeded > 1000)
   end)
end)
