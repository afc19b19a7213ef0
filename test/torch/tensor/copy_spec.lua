local draw = require 'test.support.draw'

local TYPES = { 'byte', 'char', 'short', 'int', 'long', 'float', 'double', 'half' }
local INFINITY_BITS = 0x7c00

-- The value of a half's bits without the sign, as if the exponent had no special last value.
local function valueOf(bits)
   local exponent, fraction = math.floor(bits / 1024), bits % 1024
   return exponent == 0 and fraction * 2 ^ -24 or (1024 + fraction) * 2 ^ (exponent - 25)
end

describe('conversion', function()
   it('keeps small whole numbers between any two types and layouts', function()
      local values = draw.tensor({ 3, 5 }, 0, 127):apply(math.floor)
      for _, from in ipairs(TYPES) do
         for _, to in ipairs(TYPES) do
            local x = draw.layout(values[from](values))
            assert.are.same(values:totable(), x[to](x):totable())
            assert.are.equal(from == to, rawequal(x, x[to](x)))
         end
      end
   end)

   it('truncates toward zero and wraps around', function()
      assert.close({ -2, 0, 2 }, torch.Tensor({ -2.7, -0.2, 2.7 }):int())
      assert.close({ 44, 255 }, torch.LongTensor({ 300, -1 }):byte())
   end)

   it('reads every half exactly', function()
      local halves = torch.HalfTensor(2, 0x8000)
      local data = halves:data()
      for bits = 0, 0xffff do
         data[bits] = bits
      end
      for _, read in ipairs { halves:totable(), halves:float():totable() } do
         local wrong = {}
         for bits = 0, 0x7fff do
            local positive, negative = read[1][bits + 1], read[2][bits + 1]
            local expected = bits < INFINITY_BITS and valueOf(bits) or math.huge
            local right = positive == expected and negative == -expected
            if bits > INFINITY_BITS then right = positive ~= positive and negative ~= negative end
            if not right then table.insert(wrong, bits) end
         end
         assert.are.same({}, wrong)
      end
   end)

   it('rounds to the nearest half, and to the even one from a midpoint', function()
      -- A double goes by way of a float, as in Torch7 and PyTorch, so the nudge must fit one.
      local nudge = 2 ^ -22
      for _, name in ipairs { 'float', 'double' } do
         local points = {}
         for bits = 0, INFINITY_BITS - 1 do
            local middle = (valueOf(bits) + valueOf(bits + 1)) / 2
            points[bits + 1] = { valueOf(bits), middle * (1 - nudge), middle, middle * (1 + nudge) }
         end
         local x = torch.DoubleTensor(points)
         local halves, wrong = x[name](x):half(), {}
         for bits = 0, INFINITY_BITS - 1 do
            for i, expected in ipairs { bits, bits, bits + bits % 2, bits + 1 } do
               if halves:data()[4 * bits + i - 1] ~= expected then table.insert(wrong, bits) end
            end
         end
         assert.are.equal(0, #wrong, ('%s: first at %s'):format(name, wrong[1]))
      end
   end)
end)
