-- A convolution of floats errs in step with the magnitudes in each result's own window.
local F = nn.functional

local function passes(x, weight, gradOutput, padding)
   x, weight = x:detach():requireGrad(), weight:detach():requireGrad()
   local y = F.conv2d(x, weight, { padding = padding })
   y:backward(gradOutput)
   return { y:detach():double(), x.grad:double(), weight.grad:double() }
end

local function checkBounded(got, exact, magnitudes)
   assert.is_true(F.isfinite(got):equal(F.isfinite(exact)))
   local errors = (got - exact):abs():maskedFill(F.isfinite(exact):eq(0), 0)
   assert.is_false(errors:gt(magnitudes * 1e-4):any())
end

local function region(x)
   local top, left = torch.random(x:size(3) - 5), torch.random(x:size(4) - 5)
   return x[{ torch.random(x:size(1)), {}, { top, top + 5 }, { left, left + 5 } }]
end

local function setPixels(value)
   return function(x)
      for _ = 1, 3 do
         region(x)[{ torch.random(x:size(2)), torch.random(6), torch.random(6) }] = value
      end
      x[{ -1, -1, -1, -1 }] = value
   end
end

local DISTURBANCES = {
   ['a hole'] = function(x) region(x):zero() end,
   ['a faint region'] = function(x) region(x):mul(1e-5) end,
   ['a few pixels among zeros'] = function(x) x:cmul(torch.rand(x:size()):lt(0.001):float()) end,
   ['small outliers'] = setPixels(3e4),
   ['large outliers'] = setPixels(-1e12),
   ['NaNs'] = setPixels(0 / 0),
   ['infinities'] = setPixels(math.huge),
}

describe('a convolution of floats with another kernel than 3x3 #kernel', function()
   local function channelsLast(x)
      local there = x:dim() == 4 and { 1, 3, 4, 2 } or { 1, 3, 4, 5, 2 }
      local back = x:dim() == 4 and { 1, 4, 2, 3 } or { 1, 5, 2, 3, 4 }
      return x:permute(unpack(there)):contiguous():permute(unpack(back))
   end

   local KINDS = {
      ['2x2'] = { { 20, 17, 2, 2 }, { padding = { 1, 0 } } },
      ['4x4 of stride 2'] = { { 20, 17, 4, 4 }, { stride = 2, padding = 1 } },
      ['6x6 of stride 2'] = { { 33, 17, 6, 6 }, { stride = 2, padding = { 4, 0 } } },
      ['3x3x3'] = { { 20, 17, 3, 3, 3 }, { padding = 1 } },
      ['4x2x2'] = { { 16, 17, 4, 2, 2 }, { padding = { 2, 0, 1 } } },
      ['5x5'] = { { 70, 17, 5, 5 }, { padding = { 2, 3 } } },
      ['3x9, strided and dilated'] = {
         { 70, 17, 3, 9 },
         { stride = 2, dilation = { 1, 2 }, padding = { 1, 9 } },
      },
      ['2x3x6'] = { { 70, 17, 2, 3, 6 }, { stride = { 1, 2, 1 }, padding = 1 } },
      ['depthwise 7x7'] = { { 17, 1, 7, 7 }, { groups = 17, padding = 3 } },
      ['depthwise 3x2'] = { { 17, 1, 3, 2 }, { groups = 17, stride = 2, dilation = 2 } },
   }

   for name, kind in pairs(KINDS) do
      it('agrees with one of doubles in all three passes: ' .. name, function()
         local weight = torch.randn(unpack(kind[1]))
         local x = weight:dim() == 4 and torch.randn(3, 17, 19, 14) or torch.randn(2, 17, 5, 9, 14)
         x:narrow(3, 1, 2):zero()
         local convolve = weight:dim() == 4 and F.conv2d or F.conv3d
         local g = torch.randn(convolve(x, weight, kind[2]):size())
         local function twice(input, w, gradient)
            input, w = input:detach():requireGrad(), w:detach():requireGrad()
            convolve(input, w, kind[2]):backward(gradient)
            local y = convolve(input, w, kind[2])
            y:backward(gradient)
            return { y:detach():double(), input.grad:double(), w.grad:double() / 10 }
         end
         local expected = twice(x, weight, g)
         assert.close(expected, twice(x:float(), weight:float(), g:float()), 1e-3)
         assert.close(
            expected,
            twice(channelsLast(x:float()), weight:float(), channelsLast(g:float())),
            1e-3
         )
      end)
   end
end)

describe('a convolution of floats along one dimension #kernel', function()
   local threads
   before_each(function() threads = torch.getnumthreads() end)
   after_each(function() torch.setnumthreads(threads) end)

   -- The second backward pass adds to the gradients of the first.
   local function twice(x, weight, bias, g, options)
      x, weight, options.bias = x:detach():requireGrad(), weight:detach():requireGrad(), bias
      F.conv1d(x, weight, options):backward(g)
      local y = F.conv1d(x, weight, options)
      y:backward(g)
      return { y:detach():double(), x.grad:double(), weight.grad:double() }
   end

   -- The taps, stride, dilation and padding.
   local KINDS = { { 3, 1, 1, 1 }, { 3, 1, 7, 0 }, { 5, 2, 1, 2 }, { 7, 1, 1, 9 }, { 9, 3, 2, 4 } }

   local function draw(kind, batch, length)
      local options = { stride = kind[2], dilation = kind[3], padding = kind[4] }
      local x, weight = torch.randn(batch, 141, length), torch.randn(150, 141, kind[1])
      local g = torch.randn(F.conv1d(x, weight, options):size())
      return x:float(), weight:float(), g:float(), options
   end

   local function check(x, weight, g, options, count)
      local bias = torch.randn(weight:size(1))
      local got = twice(x, weight, bias:float(), g, options)
      local exact = twice(x:double(), weight:double(), bias, g:double(), options)
      local sizes =
         twice(x:double():abs(), weight:double():abs(), bias:abs(), g:double():abs(), options)
      sizes[3] = F.amax(sizes[3], { dim = { 2, 3 }, keepdim = true }):expandAs(weight)
      for i = 1, count do
         checkBounded(got[i], exact[i], sizes[i])
      end
   end

   it('agrees with one of doubles, for any taps, stride, dilation and layout', function()
      for i, kind in ipairs(KINDS) do
         torch.setnumthreads(1 + i % 3)
         local x, weight, g, options = draw(kind, 3, i == 1 and 1801 or 203 * kind[2])
         if i % 2 == 0 then x = x:transpose(2, 3):contiguous():transpose(2, 3) end
         check(x, weight, g, options, 3)
      end
   end)

   it('takes a residual and an activation in a graph, from packed weights', function()
      local layer = nn.TemporalConvolution(141, 150, 3):float()
      local function f(x, residual) return F.gelu(layer(x) + residual) end
      local x, residual = torch.randn(2, 401, 141):float(), torch.randn(2, 399, 150):float()
      assert.close(f(x, residual), nn.Graph(f)(x, residual), 1e-5)
      local weight = layer.weight:view(150, 3, 141):transpose(2, 3):contiguous()
      local function g(y, added) return F.gelu(F.conv1d(y, weight) + added) end
      x, residual = x:transpose(2, 3):contiguous(), residual:transpose(2, 3):contiguous()
      assert.close(g(x, residual), nn.Graph(g)(x, residual), 1e-5)
   end)

   for name, disturb in pairs(DISTURBANCES) do
      it('keeps ' .. name .. ' within their windows, in all three passes', function()
         local x, weight, g, options = draw(KINDS[3], 1, 840)
         local spoilt = x:clone()
         disturb(spoilt:view(1, 141, -1, 6))
         check(spoilt, weight, g, options, 3)
         disturb(g:view(1, 150, -1, 6))
         check(x, weight, g, options, 2)
      end)
   end
end)

describe('a convolution of floats with a wild weight #kernel', function()
   it('is as exact where that meets a zero, and keeps an infinity', function()
      for _, taps in ipairs { { 3, 3 }, { 1, 9 }, { 4, 4 } } do
         local options =
            { padding = { taps[1] > 1 and 1 or 0, 1 }, stride = taps[1] == 4 and 2 or 1 }
         local x, weight = torch.ones(1, 64, 16, 64), torch.ones(64, 64, unpack(taps))
         local function convolve(input, w) return F.conv2d(input, w, options) end
         for _, wild in ipairs { 1e8, math.huge } do
            weight[{ 1, 1, 1, 1 }] = wild
            local exact, narrow = convolve(x, weight), weight:float()
            local graph = nn.Graph(function(input) return convolve(input, narrow) end)
            for _, got in ipairs { convolve(x:float(), narrow), graph(x:float()) } do
               assert.equal(F.isnan(exact):sum(), F.isnan(got):sum())
               checkBounded(got:double(), exact, exact)
            end
         end
      end
   end)
end)

describe('a 3x3 convolution of floats #kernel', function()
   local threads
   before_each(function() threads = torch.getnumthreads() end)
   after_each(function() torch.setnumthreads(threads) end)

   for name, disturb in pairs(DISTURBANCES) do
      it('keeps ' .. name .. ' within their windows, in all three passes', function()
         for padding, planes in pairs { [0] = { 17, 35 }, { 110, 20 }, { 32, 16 } } do
            torch.setnumthreads(padding + 1)
            local x = torch.randn(2, planes[1], 21, 14):float()
            local weight = torch.randn(planes[2], planes[1], 3, 3):float()
            local g = torch.randn(2, planes[2], 19 + 2 * padding, 12 + 2 * padding):float()
            for _, disturbed in ipairs { x, g } do
               local before = disturbed:clone()
               disturb(disturbed)
               local got = passes(x, weight, g, padding)
               local exact = passes(x:double(), weight:double(), g:double(), padding)
               local sizes =
                  passes(x:double():abs(), weight:double():abs(), g:double():abs(), padding)
               -- A kernel's taps see the same windows, which hold every plane.
               sizes[3] = F.amax(sizes[3], { dim = { 2, 3, 4 }, keepdim = true }):expandAs(weight)
               for i = 1, disturbed == x and 3 or 2 do
                  checkBounded(got[i], exact[i], sizes[i])
               end
               disturbed:copy(before)
            end
         end
      end)

      it('keeps ' .. name .. ' within their windows, from packed weights', function()
         local net =
            nn.Sequential(nn.SpatialConvolution(40, 24, 3, 3, 1, 1, 1, 1):noBias(), nn.Abs())
         local x = torch.randn(2, 40, 13, 18):float()
         disturb(x)
         net:float():evaluate()
         local weight = net:get(1).weight:double()
         checkBounded(
            nn.Graph(net)(x):double(),
            F.conv2d(x:double(), weight, { padding = 1 }):abs(),
            F.conv2d(x:double():abs(), weight:abs(), { padding = 1 })
         )
      end)
   end

   it("keeps an outlier that has no gradient out of the weight's", function()
      local x, weight = torch.randn(1, 16, 16, 16):float(), torch.randn(16, 16, 3, 3):float()
      local g = torch.randn(1, 16, 16, 16):float()
      g[{ {}, {}, { 5, 7 }, { 5, 7 } }] = 0
      local clean = passes(x, weight, g, 1)[3]
      x[{ 1, 3, 6, 6 }] = 1e10
      assert.close(clean, passes(x, weight, g, 1)[3], 1e-3)
   end)

   it('does not overflow where the sums fit', function()
      local x = torch.Tensor(1, 16, 8, 8):uniform(-3e38, 3e38):float()
      local weight = torch.FloatTensor(16, 16, 3, 3):fill(1e-3)
      assert.close(
         F.conv2d(x:double(), weight:double()) / 1e36,
         F.conv2d(x, weight):double() / 1e36,
         1e-4
      )
   end)
end)
