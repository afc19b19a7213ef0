-- Half and bfloat16 as types of tensors. The layers have their checks in test/support/layers.lua.
local ffi = require 'ffi'

local F = nn.functional

local TYPES = {
   { name = 'Half', method = 'half', digits = 11, bias = 15 },
   { name = 'BFloat16', method = 'bfloat16', digits = 8, bias = 127 },
}

local function fromBits(class, patterns)
   local x = class(#patterns)
   local bits = ffi.cast('uint16_t *', x:data())
   for i, pattern in ipairs(patterns) do
      bits[i - 1] = pattern
   end
   return x
end

local function bitsOf(x)
   local bits, patterns = ffi.cast('uint16_t *', x:data()), {}
   for i = 1, x:nElement() do
      patterns[i] = bits[i - 1]
   end
   return patterns
end

-- Names the first difference, since a failure would print lists of thousands.
local function assertSameList(expected, actual)
   assert.equal(#expected, #actual)
   for i, value in ipairs(expected) do
      if value ~= actual[i] then assert.same({ i, value }, { i, actual[i] }) end
   end
end

for _, each in ipairs(TYPES) do
   local class, fraction = torch[each.name .. 'Tensor'], 2 ^ (each.digits - 1)
   local INFINITY, SIGN = (2 * each.bias + 1) * fraction, 0x8000
   local function narrow(x) return x[each.method](x) end

   -- By IEEE 754's formula, which past the largest number gives the next power of two.
   local function valueOf(pattern)
      local exponent, rest = math.floor(pattern / fraction), pattern % fraction
      return (rest / fraction + math.min(exponent, 1)) * 2 ^ (math.max(exponent, 1) - each.bias)
   end

   describe(('conversion of %s #kernel'):format(each.method), function()
      it('gives each pattern of bits its value, and each value its pattern', function()
         local patterns, values = {}, {}
         for pattern = 0, INFINITY do
            local value = pattern == INFINITY and math.huge or valueOf(pattern)
            patterns[#patterns + 1], patterns[#patterns + 2] = pattern, SIGN + pattern
            values[#values + 1], values[#values + 2] = value, -value
         end
         local x = fromBits(class, patterns)
         for _, wide in ipairs { x:float(), x:double() } do
            assertSameList(values, wide:totable())
            assertSameList(patterns, bitsOf(narrow(wide)))
         end
         assertSameList(values, x:totable())
      end)

      it('keeps every NaN one, even if its payload is in the bits that are dropped', function()
         local patterns = {}
         for pattern = INFINITY + 1, SIGN - 1 do
            patterns[#patterns + 1], patterns[#patterns + 2] = pattern, SIGN + pattern
         end
         local x, low = fromBits(class, patterns), torch.FloatTensor(40)
         for i = 0, 39 do
            ffi.cast('uint32_t *', low:data())[i] = i % 2 == 0 and 0x7f800001 or 0xffffffff
         end
         for _, y in ipairs {
            x:float(),
            x:double(),
            narrow(x:float()),
            narrow(x:double()),
            narrow(low),
         } do
            assert.is_true(F.isnan(y):all())
         end
      end)

      -- The first gaps are between subnormal numbers, and the last one ends in infinity.
      it('rounds to the nearest in every gap, and a tie to even', function()
         for wide, digits in pairs { Float = 24, Double = 53 } do
            local values, patterns, nudge = {}, {}, 2 ^ (each.digits - digits)
            for below = 0, INFINITY - 1 do
               local low, gap = valueOf(below), valueOf(below + 1) - valueOf(below)
               for side = -1, 1 do
                  local up = side == 0 and below % 2 or math.max(side, 0)
                  values[#values + 1] = low + gap * (0.5 + side * nudge)
                  patterns[#patterns + 1] = below + up
               end
            end
            local x = torch[wide .. 'Tensor'](values)
            assertSameList(patterns, bitsOf(narrow(x)))
            assert.is_true(narrow(-x):equal(-narrow(x)))
            assertSameList(patterns, bitsOf(class(#values, 2):select(2, 1):copy(x):clone()))
            if wide == 'Double' then assertSameList(patterns, bitsOf(class(values))) end
         end
      end)

      it('rounds an integer once, where a float or a double would make it a tie', function()
         for _, top in ipairs(each.method == 'half' and { 12 } or { 30, 60 }) do
            local gap = 2 ^ (top + 1 - each.digits)
            local x = torch.LongTensor { 2 ^ top + gap / 2, 2 ^ top + 3 * gap / 2 }
            x:add(torch.LongTensor { 1, -1 })
            assert.same({ 2 ^ top + gap, 2 ^ top + gap }, narrow(x):totable())
            if top < 31 then assert.is_true(narrow(x:int()):equal(narrow(x))) end
         end
      end)
   end)

   describe('a tensor of ' .. each.method, function()
      it('is made from tables, indexed, printed and read through its data', function()
         local x = class { { 1, 0.1 }, { -2.5, 300 } }
         assert.equal(narrow(torch.DoubleTensor { 0.1 })[1], x[1][2])
         x[{ 1, 2 }], x[2][2] = 0.5, 2 ^ each.digits + 1
         assert.same({ 0.5, 2 ^ each.digits }, x[{ {}, 2 }]:totable())
         assert.same({ -2.5 }, x[x:lt(0)]:totable())
         assert.equal((tostring(x:float()):gsub('Float', each.name)), tostring(x))
         assert.equal(each.bias * fraction, bitsOf(x)[1])
         assert.same({ 2, 1 }, x:apply(function(value) return 2 * value end)[1]:totable())
      end)

      it('can be the default', function()
         torch.setdefaulttensortype(class():type())
         for _, x in ipairs {
            torch.Tensor { 1 },
            torch.rand(2),
            torch.randn(2),
            torch.eye(2),
            torch.linspace(0, 1, 3),
            torch.IntTensor { 1 } * 0.5,
            nn.Linear(2, 3):forward(torch.ones(2)),
         } do
            assert.equal(class():type(), x:type())
         end
         assert.equal(2999, nn.tables.oneToOne(2999):max())
      end)

      it('sums many terms without losing the late ones', function()
         local ones = class(4096, 3):fill(1)
         assert.equal(3 * 4096, ones:sum())
         assert.equal(4099, class(4099):fill(1):dot(class(4099):fill(1)))
         assert.same({ 4096, 4096, 4096 }, ones:sum(1)[1]:totable())
         assert.is_true(ones:cumsum(1):select(2, 2):equal(narrow(torch.range(1, 4096))))
         local same = torch.LongTensor(4096):fill(2)
         assert.same({ 0, 4096 }, class(2, 3):zero():indexAdd(1, same, ones):select(2, 1):totable())
         assert.equal(4096, ones:select(2, 1):histc(1)[1])
         assert.equal(1024, class(4096):fill(1024):mean(1)[1])
      end)

      it('sums the gradients of repeats likewise', function()
         for _, repeated in ipairs {
            function(x) return x:narrow(1, 4096, 1):expand(4096) end,
            function(x) return x:index(1, torch.LongTensor(4096):fill(4096)) end,
         } do
            local x = class(4096):zero():requireGrad()
            repeated(x):backward(class(4096):fill(1))
            assert.equal(4096, x.grad[4096])
         end
         local x = class(1023):zero():requireGrad()
         x:unfold(1, 512, 1):backward(class(512, 512):fill(1 + 2 ^ -7))
         assert.equal(516, x.grad[512])
      end)

      it('shares a gradient among more ties than it can count', function()
         local x = class(2 ^ 17):zero():requireGrad()
         F.amax(x):backward(F.amax(class { 1024 }))
         assert.equal(2 ^ -7, x.grad[1])
      end)

      it('has gradients that fit it, though the derivatives in them do not', function()
         local function gradient(f, at, seed)
            local x = class { at }:requireGrad()
            f(x):backward(class { seed })
            return x.grad[1]
         end
         assert.equal(-1024, gradient(torch.cinv, 2 ^ -10, 2 ^ -10))
         assert.equal(-1024, gradient(function(x) return class { 1 } / x end, 2 ^ -10, 2 ^ -10))
         assert.equal(-256, gradient(torch.rsqrt, 2 ^ -16, 2 ^ -15))
         assert.equal(2 ^ -8, gradient(torch.atan, 512, 1024))
      end)

      it('keeps its mean through a dropout', function()
         local x = torch.DoubleTensor(10000):uniform(1, 2)
         local y = narrow(nn.Dropout(0.1)):forward(narrow(x)):double()
         assert.near(1 / 0.9, y:sum() / x[y:ne(0)]:sum(), 2e-4)
      end)

      it('rounds each element of a progression by itself', function()
         assert.is_true(class():range(1, 5000):equal(narrow(torch.range(1, 5000))))
         assert.is_true(class():linspace(0, 1, 5000):equal(narrow(torch.linspace(0, 1, 5000))))
      end)

      it('refuses whole numbers that it cannot tell apart', function()
         local count = 2 ^ each.digits + 1
         local scores, label = class(1, count):zero(), class { 1 }
         assert.raises(function() class():randperm(count) end, 'cannot count')
         for _, misuse in ipairs {
            function() class(1):random(count) end,
            function() F.crossEntropy(scores, label) end,
            function() narrow(nn.ClassNLLCriterion()):forward(scores, label) end,
            function() narrow(nn.LookupTable(count, 1)):forward(label) end,
            function() narrow(nn.OneHot(count)):forward(label) end,
            function() narrow(nn.SparseLinear(count, 1)):forward(class { { 1, 1 } }) end,
         } do
            assert.raises(misuse, 'whole numbers', 'up to ' .. count - 1)
         end
      end)

      it('leaves the numbers of rows and planes in a layer whole', function()
         local count = 2 ^ each.digits + 1
         local layer = narrow(nn.PartialLinear(1, count))
         layer:parameters()[1]:zero()[count] = 3
         assert.equal(3, layer:forward(class { { 1 } })[1][count])
         assert.equal(
            count,
            narrow(nn.SpatialConvolutionMap(nn.tables.oneToOne(count), 1, 1)).connTable:max()
         )
      end)

      -- Squares of these overflow in half. The float results are rounded once.
      local function layer(name, ...)
         local module = nn[name](...)
         return function(x) return module:clone():type(x:type())(x) end
      end
      local function ofPair(f)
         return function(x) return f(x:narrow(1, 1, 2), x:narrow(1, 3, 2)) end
      end
      for name, f in pairs {
         var = function(x) return F.var(x / 4, { dim = 3 }) end,
         std = function(x) return x:std(3) end,
         norm = function(x) return x:norm(2, 3) end,
         renorm = function(x) return torch.renorm(x, 2, 1, 500) end,
         normalize = function(x) return F.normalize(x) end,
         logsumexp = function(x) return F.logsumexp(x / 128, 3) end,
         cumprod = function(x) return (x / 256):cumprod(3) end,
         interpolate = function(x) return F.interpolate(x, { size = 13, mode = 'linear' }) end,
         adaptiveAvgPool2d = function(x) return F.adaptiveAvgPool2d(x, 2) end,
         inverse = function(x) return torch.inverse(x[1]:narrow(2, 1, 3) / 256) end,
         cross = ofPair(function(a, b) return torch.cross(a / 4, b / 4, 2) end),
         mseLoss = ofPair(function(a, b) return F.mseLoss(a / 2, b / 2) end),
         smoothL1Loss = ofPair(F.smoothL1Loss),
         SpatialCrossMapLRN = layer('SpatialCrossMapLRN', 3),
         SpatialLPPooling = layer('SpatialLPPooling', 4, 2, 2, 2),
         FeatureLPPooling = layer('FeatureLPPooling', 2, 1, 2),
         SpatialDivisiveNormalization = layer('SpatialDivisiveNormalization', 4, torch.ones(3, 3)),
      } do
         it(('has the %s of floats, rounded once'):format(name), function()
            local x = narrow(torch.DoubleTensor(4, 3, 5):uniform(-400, 400)):requireGrad()
            local wide = x:detach():float():requireGrad()
            local y, expected = f(x), f(wide)
            local seed = y:detach():clone():uniform(0.5, 1)
            y:backward(seed)
            expected:backward(seed:float())
            for actual, exact in pairs { [y:detach()] = expected:detach(), [x.grad] = wide.grad } do
               assert.equal(class():type(), actual:type())
               local error = F.sub(actual:float(), exact):abs()
               local bound = F.add(torch.abs(exact) * 2 ^ -each.digits * 1.01, 2 ^ -24)
               assert.is_true(error:le(bound):all())
            end
         end)
      end

      it('normalises zeros, though half has no number as small as the epsilon', function()
         local zeros = class(2, 3):zero()
         for _, y in ipairs {
            F.normalize(zeros),
            narrow(nn.Normalize(math.huge)):forward(zeros),
            narrow(nn.Cosine(3, 3)):forward(zeros),
         } do
            assert.is_true(y:equal(zeros))
         end
         assert.near(0, narrow(nn.BCECriterion()):forward(zeros, zeros), 1e-9)
      end)

      it('takes a target and weights of floats in a loss', function()
         local x, target = class { 1, 2 }, torch.FloatTensor { 1, 2 + 2 ^ -12 }
         local loss = F.l1Loss(x, target, { weight = torch.FloatTensor { 0, 3 } })
         assert.same({ class():type(), 2 ^ -12 }, { loss:type(), loss:item() })
      end)

      it("keeps an LSTM's cell growing by terms that it would round away", function()
         local lstm = narrow(nn.LSTM(1, 1))
         for _, parameter in ipairs(lstm:parameters()) do
            parameter:zero()
         end
         lstm.bias_ih_l0:copy(torch.Tensor { 20, 20, 2 ^ -12, 0 })
         local results = lstm:forward { class(64, 1):zero(), class { { 0 } }, class { { 1 } } }
         assert.equal(1 + 2 ^ -6, results[3][1][1])
      end)
   end)
end

describe('a number that a graph computes from 16 bits', function()
   local USES = {
      function(x) return x / x:sum() end,
      function(x) return nn.functional.div(x, x:dot(x)) end,
      function(x) return nn.functional.div(x, x:gt(0):sum()) end,
      function(x) return x:clone():add(-x:mean()) end,
      function(x) return (x - x:mean()) / x:std() end,
      function(x) return x * (x[1] * 1000) / x:norm(1) end,
   }

   it('is not rounded to them, as it is not in eager code', function()
      for _, name in ipairs { 'half', 'bfloat16' } do
         local x = torch.Tensor({ 0.5, 0.50390625 }):repeatTensor(150000)
         x = x[name](x)
         for _, use in ipairs(USES) do
            local expected, actual = use(x), nn.Graph(use)(x)
            assert.are.same({ expected:type(), true }, { actual:type(), expected:equal(actual) })
         end
      end
   end)

   it('has their type if it has a gradient, as it does in eager code', function()
      local x = torch.ones(3):bfloat16():requireGrad()
      assert.are.equal(x:sum():type(), nn.Graph(torch.sum)(x):type())
   end)
end)
