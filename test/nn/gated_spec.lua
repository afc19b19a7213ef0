-- The activation rows of TH, in the corners that no Torch7 layer reaches.
require 'nn'
local draw = require 'test.support.draw'
local gradcheck = require 'test.support.gradcheck'
local ops = require 'nn.internal.ops'

local function normalDistribution(x)
   local term, total = x, x
   for k = 1, 100 do
      term = term * x * x / (2 * k + 1)
      total = total + term
   end
   return 0.5 + total * math.exp(-x * x / 2) / math.sqrt(2 * math.pi)
end

local GATES = {
   gelu = normalDistribution,
   geluTanh = function(x)
      return (1 + math.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x ^ 3))) / 2
   end,
   silu = function(x) return 1 / (1 + math.exp(-x)) end,
}

describe('the gated activation', function()
   for name, gate in pairs(GATES) do
      it(name .. ' follows its formula', function()
         local x = draw.tensor({ 37 }, -4, 4)
         local expected = x:clone():apply(function(v) return v * gate(v) end)
         assert.close(expected, ops[name](x))
         assert.close(expected, ops[name](x:float()):double(), 1e-5)
      end)

      it(name .. ' has two derivatives', function()
         local function squared(x) return ops.square(ops[name](x)) end
         gradcheck(squared, { draw.tensor({ 8 }, -3, 3) }, { second = true })
      end)

      it(name .. ' is a rectifier far from zero', function()
         local x = torch.FloatTensor({ -1e6, 1e6 }):requireGrad()
         local y = ops[name](x)
         y:sum():backward()
         assert.same({ { 0, 1e6 }, { 0, 1 } }, { y:detach():totable(), x.grad:totable() })
      end)
   end
end)

describe('prelu', function()
   it('has two derivatives for its input and its slopes', function()
      local function squared(x, slopes) return ops.square(ops.prelu(x, slopes)) end
      gradcheck(squared, { draw.tensor { 3, 4 }, draw.tensor { 4 } }, { second = true })
   end)
end)
