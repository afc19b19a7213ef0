-- A 3x3 convolution of floats errs in step with the magnitudes in each result's own window.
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
