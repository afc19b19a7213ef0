local cases = require 'test.support.pointwise'
local draw = require 'test.support.draw'
local ffi = require 'ffi'

local TYPES = {
   floating = { 'Float', 'Double' },
   integer = { 'Byte', 'Char', 'Short', 'Int', 'Long' },
   any = { 'Byte', 'Char', 'Short', 'Int', 'Long', 'Float', 'Double' },
}
local WRAP = {
   Byte = function(x) return x % 256 end,
   Char = function(x) return (x + 128) % 256 - 128 end,
}
local NAN, INF = 0 / 0, math.huge

local function isFloating(kind) return kind == 'Float' or kind == 'Double' end

local function elements(x) return torch.DoubleTensor(x:size()):copy(x):storage():totable() end

local function operand(kind, sizes, domain)
   local low = kind == 'Byte' and math.max(domain[1], 0) or domain[1]
   return draw.tensor(sizes, low, domain[2]):type('torch.' .. kind .. 'Tensor')
end

-- Compares one call with the reference. `arrange` gives each operand its layout.
local function check(case, kind, sizes, arrange)
   local operands, lists = {}, { {}, {}, {} }
   for i, domain in ipairs(case.domains) do
      operands[i] = arrange(operand(kind, sizes, domain))
      lists[i] = elements(operands[i])
   end
   local result = case.call(unpack(operands))
   assert.are.equal('torch.' .. (case.mask and 'Byte' or kind) .. 'Tensor', result:type())
   assert.are.same(sizes, result:size():totable())
   assert.is_true(result:isContiguous())
   local reference = not isFloating(kind) and case.integer or case.reference
   local tolerance = kind == 'Float' and 2e-6 or kind == 'Double' and 1e-13 or 0
   for k, actual in ipairs(elements(result)) do
      local expected = reference(lists[1][k], lists[2][k], lists[3][k])
      if WRAP[kind] then expected = WRAP[kind](expected) end
      if actual ~= actual or math.abs(expected - actual) > tolerance * (1 + math.abs(expected)) then
         error(('%s element %d: expected %.17g, got %.17g'):format(kind, k, expected, actual))
      end
   end
end

local function contiguous(x) return x end

local function expanded(x) return x:narrow(x:dim(), 1, 1):expand(x:size()) end

local function anyLayout(x) return draw.oneOf { contiguous, draw.layout, expanded }(x) end

describe('element-wise functions #kernel', function()
   local threads = torch.getnumthreads()
   setup(function() torch.setnumthreads(3) end)
   teardown(function() torch.setnumthreads(threads) end)

   for index, case in ipairs(cases) do
      it(case.name .. ' agrees with plain Lua in every type and layout', function()
         draw.seed(index)
         for _, kind in ipairs(TYPES[case.types]) do
            check(case, kind, draw.sizes(draw.integer(1, 2), 40), contiguous)
            check(case, kind, draw.sizes(draw.integer(1, 4), 5), anyLayout)
            -- Longer than the buffer that strided operands pass through.
            check(case, kind, { draw.integer(513, 1100) }, anyLayout)
         end
         -- Enough to share among threads, whose shares then end in the middle of rows.
         local kind = case.types == 'integer' and 'Int' or draw.oneOf(TYPES.floating)
         check(case, kind, { 7, draw.integer(4700, 4800) }, anyLayout)
      end)
   end

   it('write a strided result and leave the gaps in it alone', function()
      for _, length in ipairs { 5, 1300, 40000 } do
         local x, both = draw.tensor { length }, torch.DoubleTensor(length, 2):fill(7)
         torch.mul(both:select(2, 1), x, 2)
         assert.is_true(both:select(2, 1):equal(x + x))
         assert.is_true(both:select(2, 2):eq(7):all())
      end
   end)

   it('pass NaN on', function()
      for _, case in ipairs(cases) do
         if case.types ~= 'integer' and not case.mask and case.name ~= 'sign' then
            for _, kind in ipairs(TYPES.floating) do
               for position = 1, case.arity do
                  local operands = {}
                  for i = 1, case.arity do
                     operands[i] = torch[kind .. 'Tensor'](19):fill(i == position and NAN or 2)
                  end
                  local result = case.call(unpack(operands))
                  assert.is_true(result:ne(result):all(), case.name)
               end
            end
         end
      end
   end)

   it(
      'round halves away from zero',
      function()
         assert.close(
            { -3, -1, 1, 2, 3 },
            torch.FloatTensor({ -2.5, -0.5, 0.5, 1.5, 2.5 }):round(),
            0
         )
      end
   )

   it('compare integers with numbers outside their range', function()
      assert.close({ 1, 1 }, torch.ByteTensor({ 44, 255 }):lt(300))
      assert.close({ 0, 0 }, torch.ByteTensor({ 44, 255 }):eq(-1))
   end)
end)

describe('float exp and tanh #kernel', function()
   -- Floats of both signs and every exponent, spaced by a prime number of bit patterns.
   local function spread()
      local STEP, word = 10007, ffi.new('union { uint32_t bits; float value; }')
      local list = {}
      for bits = 0, 0x7f7fffff, STEP do
         word.bits = bits
         list[#list + 1] = word.value
         list[#list + 1] = -word.value
      end
      return list
   end

   local function worstUlps(name)
      local list, worst = spread(), 0
      for i, actual in ipairs(elements(torch[name](torch.FloatTensor(list)))) do
         local expected = math[name](list[i])
         if expected >= 2 ^ 128 then expected = INF end
         if actual ~= expected then
            local _, exponent = math.frexp(math.max(math.abs(expected), 2 ^ -126))
            local ulps = math.abs(actual - expected) / 2 ^ (exponent - 24)
            worst = math.max(worst, ulps == ulps and ulps or INF)
         end
      end
      return worst
   end

   for name, most in pairs { exp = 1.5, tanh = 2.5 } do
      it(('%s is within %g units in the last place everywhere'):format(name, most), function()
         local worst = worstUlps(name)
         assert.is_true(worst <= most, worst .. ' units')
      end)
   end

   it('give GELU and its gradient to a few units, in the tails too', function()
      local x = torch.linspace(-12, 8, 4001):float()
      local function passes(input)
         input = input:clone():requireGrad()
         local y = require('nn').functional.gelu(input)
         y:sum():backward()
         return y:detach():double(), input.grad:double()
      end
      local y, slope = passes(x)
      local exact, exactSlope = passes(x:double())
      assert.is_true((y - exact):abs():cdiv(exact:abs() + 1):max() < 4e-7)
      assert.is_true((slope - exactSlope):abs():max() < 1e-6)
   end)

   it('take the easy powers as pow does, at its special values too', function()
      local x = torch.FloatTensor { -INF, -2.5, -0.0, 0, 1e-30, 0.3, 7, 1e30, INF, 0 / 0 }
      for _, power in ipairs { 0, 1, 2, 3, 4, -1, 0.5, -0.5 } do
         local expected = x:clone():apply(function(v) return v ^ power end)
         assert.close(torch.atan(expected), torch.atan(x ^ power), 1e-6)
      end
   end)

   it('reach their limits', function()
      local x = torch.FloatTensor { -INF, -200, 0, 200, INF }
      assert.close({ 0, 0, 1, INF, INF }, torch.exp(x), 0)
      assert.close({ -1, -1, 0, 1, 1 }, torch.tanh(x), 0)
      assert.close({ 0, 0, 0.5, 1, 1 }, torch.sigmoid(x), 0)
   end)
end)

describe('operands of element-wise functions', function()
   it('pair off when they have equally many elements', function()
      local x, y = torch.Tensor { { 1, 2, 3 }, { 4, 5, 6 } }, torch.Tensor { 6, 5, 4, 3, 2, 1 }
      assert.close({ { 7, 7, 7 }, { 7, 7, 7 } }, x + y)
      assert.close({ { 7, 9 }, { 6, 8 }, { 5, 7 } }, x:t() + y)
   end)

   it('expand one to the other, but never both', function()
      local x, row = torch.Tensor { { 1, 2 }, { 3, 4 } }, torch.Tensor { 10, 20 }
      assert.close({ { 11, 22 }, { 13, 24 } }, x + row)
      assert.close({ { 9, 18 }, { 7, 16 } }, row - x)
      assert.raises(function() return torch.ones(3, 1) + torch.ones(1, 2) end, '3x1', '1x2')
   end)

   it('must be of one type', function()
      assert.raises(function() return torch.ones(2) + torch.ones(2):float() end, 'Double', 'Float')
   end)

   it('must be of a type that the function is defined for', function()
      assert.raises(function() torch.ones(2):int():exp() end, 'exp', 'Int')
      assert.raises(function() torch.ones(2):bitand(1) end, 'Double')
   end)
end)

describe('integer division', function()
   for _, kind in ipairs(TYPES.integer) do
      it('by zero is refused, and leaves the ' .. kind .. 'Tensor as it was', function()
         local x, y = torch[kind .. 'Tensor'] { 4, 5, 6 }, torch[kind .. 'Tensor'] { 2, 1, 0 }
         for _, name in ipairs { 'div', 'fmod', 'remainder' } do
            assert.raises(function() x[name](x, 0) end, 'zero')
            assert.raises(function() x['c' .. name](x, y) end, 'zero')
         end
         assert.raises(function() x:addcdiv(x, y) end, 'zero')
         assert.close({ 4, 5, 6 }, x)
      end)
   end

   it('of the smallest integer by -1 wraps around', function()
      for kind, least in pairs { Int = -2 ^ 31, Long = -2 ^ 63 } do
         local x, y = torch[kind .. 'Tensor'] { least }, torch[kind .. 'Tensor'] { -1 }
         assert.close({ least }, torch.cdiv(x, y), 0)
         assert.close({ least }, torch.div(x, -1), 0)
         assert.close({ 0 }, torch.cfmod(x, y), 0)
         assert.close({ 0 }, torch.remainder(x, -1), 0)
      end
   end)
end)
