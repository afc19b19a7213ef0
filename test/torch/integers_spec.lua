-- Integer tensors beside numbers that they cannot hold.
local F, L, B = nn.functional, torch.LongTensor, torch.ByteTensor

local INF, NAN = math.huge, 0 / 0
local KINDS = { 'Byte', 'Char', 'Short', 'Int', 'Long' }

describe('an integer tensor', function()
   local COMPARISONS = {
      lt = function(x, a) return x < a end,
      le = function(x, a) return x <= a end,
      gt = function(x, a) return x > a end,
      ge = function(x, a) return x >= a end,
      eq = function(x, a) return x == a end,
      ne = function(x, a) return x ~= a end,
   }
   local NUMBERS = { 2.5, -1.5, 0.25, -0.25, 2, 300.5, 2 ^ 63, -2 ^ 63, -1e30, INF, -INF, NAN }

   for _, kind in ipairs(KINDS) do
      it('compares with any number as Lua does: ' .. kind, function()
         local x = torch.range(kind == 'Byte' and 0 or -3, 4):type('torch.' .. kind .. 'Tensor')
         for name, compare in pairs(COMPARISONS) do
            for _, a in ipairs(NUMBERS) do
               local wanted = x:double():apply(function(v) return compare(v, a) and 1 or 0 end)
               assert.close(wanted:byte(), x[name](x, a))
               assert.close(wanted:byte(), torch[name](B(x:size()), x, a))
            end
         end
      end)
   end

   it('compares exactly at the ends of its range', function()
      local ends = L { 1, -1 }:mul(2 ^ 62):mul(2):csub(L { 1, 0 })
      assert.close({ 1, 1 }, ends:lt(2 ^ 63))
      assert.close({ 0, 0 }, ends:eq(INF))
      assert.close({ 1, 1 }, ends:gt(-INF))
      assert.close({ 1 }, L({ 2 ^ 53 }):add(1):gt(2 ^ 53))
   end)

   local WITH_FRACTIONS = {
      function(x) return x * 0.7 end,
      function(x) return 0.7 * x + 1 end,
      function(x) return x + 0.5 end,
      function(x) return 0.5 - x end,
      function(x) return x - 1.25 end,
      function(x) return x / 2.5 end,
      function(x) return x % 1.5 end,
      function(x) return 0.5 / x end,
      function(x) return torch.lerp(x, x * 3, 0.25) end,
      function(x) return x ^ -1 end,
      function(x) return x * 1e30 end,
      function(x) return x * NAN end,
      function(x) return torch.fmod(x, 0.75) end,
      function(x) return torch.add(x, -0.5, x) end,
      function(x) return torch.addcmul(x, 0.1, x, x) end,
      function(x) return torch.clamp(x, 1.5, 7.5) end,
      function(x) return torch.cmax(x, 2.5) end,
      function(x) return F.pow(x, -2) end,
      function(x) return F.mul(x, 1e30) end,
   }

   it('gives the default floating type in arithmetic with a fraction', function()
      for _, default in ipairs { 'torch.DoubleTensor', 'torch.FloatTensor' } do
         torch.setdefaulttensortype(default)
         for _, f in ipairs(WITH_FRACTIONS) do
            assert.close(f(torch.Tensor { 1, 2, 10 }), f(L { 1, 2, 10 }))
            assert.close(f(torch.Tensor { 1, 2, 10 }), f(B { 1, 2, 10 }))
         end
      end
      assert.close(torch.DoubleTensor { 2.5 }, torch.mul(torch.DoubleTensor(), L { 10 }, 0.25))
   end)

   it('keeps its type with whole numbers and infinite limits', function()
      assert.close(L { 30, -3 }, L { 10, -1 } * 3)
      assert.close(L { 10, 0 }, L({ 10, -1 }):clamp(0, INF))
      assert.close(L { 3, -1 }, L({ 10, -1 }):cmin(3))
   end)

   it('refuses to hold a fraction itself, names the fix, and stays as it was', function()
      local x, m = L { 10, 20 }, L { { 1, 2 }, { 3, 4 } }
      for _, call in ipairs {
         function() x:mul(0.75) end,
         function() x:add(0.75) end,
         function() x:div(0.75) end,
         function() x:add(0.75, x) end,
         function() x:clamp(0, 0.75) end,
         function() x:bitand(0.75) end,
         function() x:addmv(0.75, m, x) end,
         function() torch.mul(x, L { 1, 2, 3 }, 0.75) end,
         function() nn.MulConstant(0.75)(x) end,
      } do
         assert.raises(call, '0.75', 'LongTensor', 'x:double()')
         assert.close(L { 10, 20 }, x)
      end
      assert.raises(function() return 2 ^ L { 1, -3 } end, 'exponent -3', 'x:double()')
      assert.raises(function() x:cpow(L { 1, -3 }) end, 'exponent -3')
      assert.raises(function() torch.cmax(B { 5 }, 300) end, '300', 'ByteTensor')
      assert.raises(function() torch.cmin(B { 5 }, -1) end, '-1', 'ByteTensor')
      assert.raises(function() F.maskedFill(x, B { 1, 0 }, 0.5) end, '0.5', 'LongTensor')
      assert.raises(function() F.pad(B { 5 }, { 1, 1 }, { value = -100 }) end, '-100', 'ByteTensor')
      assert.raises(function() F.maximum(B { 5 }, -1) end, '-1', 'ByteTensor')
      assert.raises(function() F.div(B { 200 }, 300, { roundingMode = 'floor' }) end, '300')
   end)

   it('never cuts a number that a graph computes', function()
      local graph = nn.Graph(function(x, y) return x * (y:sum() / 2) end)
      assert.close(L { 20 }, graph(L { 10 }, L { 4 }))
      assert.raises(function() graph(L { 10 }, L { 5 }) end, '2.5', 'x:double()')
      assert.close({ 25 }, nn.Graph(function(x) return x * 2.5 end)(L { 10 }))
   end)
end)

describe('a count of a mask', function()
   local COUNTS = {
      function(mask) return mask:sum(2) end,
      function(mask) return mask:cumsum(2) end,
      function(mask) return mask * mask:t() end,
      function(mask)
         return nn.Graph(function(x) return x:cumsum(2) end)(mask)
      end,
   }

   it('is right while it fits, and an error that names the fix beyond', function()
      for _, count in ipairs(COUNTS) do
         local mask = B(2, 400):zero()
         mask[2]:narrow(1, 100, 255):fill(1)
         assert.equal(255, count(mask):max())
         mask[2][1] = 1
         assert.raises(function() count(mask) end, '256', 'mask:long()')
         assert.raises(function() count(mask:narrow(2, 100, 128):char()) end, '128', 'CharTensor')
         assert.equal(256, count(mask:long()):max())
      end
   end)
end)

describe('a double', function()
   it('is rounded once on its way to half', function()
      for _, tie in ipairs { 1 + 2 ^ -11, 1 + 3 * 2 ^ -11, 4098, 2 ^ -25, 3 * 2 ^ -25 } do
         local gap = 2 ^ (math.max(select(2, math.frexp(tie)), -13) - 12)
         local near = torch.Tensor { tie * (1 - 2 ^ -40), tie * (1 + 2 ^ -40) }
         assert.close({ tie - gap, tie + gap }, near:half():double(), 0)
         assert.close({ -tie - gap }, torch.HalfTensor({ -near[2] }):double(), 0)
      end
      assert.close({ 65504, INF }, torch.Tensor({ 65520 - 2 ^ -20, 65520 }):half():double(), 0)
   end)
end)
