local draw = require 'test.support.draw'
local gradcheck = require 'test.support.gradcheck'
local slices = require 'test.support.slices'

local T, nan, inf = torch.DoubleTensor, 0 / 0, math.huge

local function running(list, combine)
   local totals = { list[1] }
   for i = 2, #list do
      totals[i] = combine(totals[i - 1], list[i])
   end
   return totals
end

local function cumsum(list)
   return running(list, function(a, b) return a + b end)
end

local function cumprod(list)
   return running(list, function(a, b) return a * b end)
end

local function sum(list) return cumsum(list)[#list] end
local function prod(list) return cumprod(list)[#list] end
local function mean(list) return sum(list) / #list end

local function sumOfPowers(list, centre, p)
   local total = 0
   for _, value in ipairs(list) do
      total = total + math.abs(value - centre) ^ p
   end
   return total
end

local function var(list) return sumOfPowers(list, mean(list), 2) / (#list - 1) end
local function std(list) return math.sqrt(var(list)) end

local function nearOne(sizes) return draw.tensor(sizes, 0.99, 1.01) end

local function gradientOf(f, values)
   local x = T(values):requireGrad()
   f(x):backward()
   return x.grad
end

describe('reductions and scans', function()
   local references = {
      sum = sum,
      prod = prod,
      mean = mean,
      var = var,
      std = std,
      cumsum = cumsum,
      cumprod = cumprod,
   }
   for name, reference in pairs(references) do
      it(name .. ' along a dimension agrees with plain Lua', function()
         slices.forEach(slices.FLOATING, nearOne, function(x, dim)
            local result = x[name](x, dim)
            assert.are.equal(x:type(), result:type())
            slices.check(reference, x, dim, { result }, 1e-6)
         end)
      end)
   end

   it('sum and cumsum of integers keep the type and wrap around', function()
      local function make(sizes) return draw.tensor(sizes, 2, 100) end
      slices.forEach({ 'byte', 'int', 'long' }, make, function(x, dim)
         local modulus = x:type() == 'torch.ByteTensor' and 256 or 2 ^ 53
         local function reference(list)
            local totals = running(list, function(a, b) return (a + b) % modulus end)
            return totals, totals[#list]
         end
         slices.check(reference, x, dim, { x:cumsum(dim), x:sum(dim) })
      end)
   end)

   it('over all elements give a number that is not rounded to the type', function()
      for length = 2, 70 do
         local x = nearOne({ length }):float()
         local list = slices.of(x, 1)[1]
         local expected = { sum(list), prod(list), mean(list), sumOfPowers(list, 0, 2) ^ 0.5 }
         assert.close(expected, { x:sum(), x:prod(), x:mean(), x:norm() }, 1e-13)
      end
      assert.are.equal(300, torch.ByteTensor({ 200, 100 }):sum())
   end)

   it('over all elements of a tracked tensor give a scalar of its type', function()
      local x = torch.FloatTensor({ { 1, 2 }, { 3, 5 } }):requireGrad()
      for name in ('sum prod mean var std norm trace max min'):gmatch('%a+') do
         local result = x[name](x)
         assert.are.same({ 0, 'torch.FloatTensor' }, { result:dim(), result:type() })
         assert.close(x[name](x:detach()), result)
      end
   end)

   it('write to a result argument, even if it is the input', function()
      local x, result = T { { 1, 2 }, { 3, 5 } }, T(7)
      assert.is_true(rawequal(result, torch.mean(result, x, 1)))
      assert.close({ { 2, 3.5 } }, result)
      assert.close({ { 0.5 }, { 1 } }, result:std(x, 2, true))
      assert.close({ { 1, 2 }, { 4, 7 } }, x:cumsum(x))
      assert.close({ { 3 }, { 11 } }, x:sum(x, 2))
   end)

   it('stay accurate over tens of millions of floats', function()
      local x = torch.FloatTensor({ 0.25, 0.5 }):view(1, 2):expand(2e7, 2)
      assert.are.equal(1.5e7, x:sum())
      assert.close({ { 0.25, 0.5 } }, x:mean(1), 0)
   end)

   it('give accurate variances far from zero, and exactly 0 for a constant', function()
      assert.close(2.5, T({ 1, 2, 3, 4, 5 }):add(1e15):var())
      assert.close(1 / 3, torch.FloatTensor({ 0, 0, 1 }):add(2 ^ 23):var(), 1e-12)
      assert.are.equal(0, T(1001):fill(0.1):std())
   end)

   it('refuse to count more of a mask than a byte holds', function()
      local mask = torch.ByteTensor(300, 2):fill(1)
      assert.raises(function() mask:sum(1) end, '300', 'long()')
      mask:narrow(1, 1, 45):zero()
      assert.close(torch.ByteTensor { { 255, 255 } }, mask:sum(1))
   end)

   it('say what is wrong with their arguments', function()
      for name in pairs(references) do
         assert.raises(function() torch[name](T(2, 3), 7) end, name, '7')
      end
      assert.raises(function() T():mean() end, 'mean', 'empty')
      assert.raises(function() torch.IntTensor(3):std() end, 'std', 'IntTensor')
      assert.raises(function() torch.ByteTensor(300):sum(7) end, '7')
      assert.raises(function() T(3):trace() end, '3')
   end)

   it('have first and second derivatives', function()
      for name in pairs(references) do
         for dim = 1, 2 do
            local function f(x) return x[name](x, dim) end
            gradcheck(f, { draw.tensor { 3, 4 } }, { second = true })
         end
      end
   end)

   it('differentiate products that have zeros', function()
      local x = T { { 2, 0, 3, 4 }, { 0, 2, 0, 3 }, { 0, 0, 5, 0 } }
      gradcheck(function(y) return y:cumprod(2) end, { x }, { second = true })
      gradcheck(function(y) return y:prod(2) end, { x }, { second = true })
   end)
end)

describe('norms', function()
   it('agree with plain Lua for any p', function()
      slices.forEach(slices.FLOATING, nearOne, function(x, dim)
         local p = draw.oneOf { 0.5, 1, 2, 3, -1 }
         local function norm(list) return sumOfPowers(list, 0, p) ^ (1 / p) end
         x:cmul(draw.tensor({ x:nElement() }):sign():typeAs(x))
         slices.check(norm, x, dim, { x:norm(p, dim) }, 1e-6)
      end)
   end)

   it('count for p = 0 and pick a magnitude for an infinite p', function()
      local x = T { 0, -3, 2 }
      assert.are.same({ 2, 3, 0, 0 }, { x:norm(0), x:norm(inf), x:norm(-inf), T():norm(inf) })
      assert.close({ 1, nan }, { T({ nan, 0 }):norm(0), T({ nan, 1 }):norm(inf) })
   end)

   it('of floats do not overflow on the way', function()
      local x = torch.FloatTensor { 3e30, 4e30 }
      assert.close({ 5e30, 91 ^ (1 / 3) * 1e30 }, { x:norm(), x:norm(3) }, 1e-6)
   end)

   it('have first and second derivatives', function()
      for _, p in ipairs { 0, 0.5, 1, 1.5, 2, 3, inf } do
         local x = nearOne({ 2, 3 }):cmul(draw.tensor({ 2, 3 }):sign())
         gradcheck(function(y) return y:norm(p, 2) end, { x }, { second = true })
      end
      gradcheck(torch.dist, { draw.tensor { 2, 3 }, draw.tensor { 6 } }, { second = true })
   end)

   it('have gradient 0 at 0, as the standard deviation has', function()
      for _, p in ipairs { 0, 0.5, 1, 2, 3, inf } do
         assert.close({ 0, 0 }, gradientOf(function(x) return x:norm(p) end, { 0, 0 }))
      end
      assert.close({ 0, 1 }, gradientOf(function(x) return x:norm(0.5) end, { 0, 4 }))
      assert.close({ 0, 0 }, gradientOf(torch.std, { 3, 3 }))
   end)

   it('give the distance between tensors of equally many elements', function()
      local x, y = T { { 1, 2 } }, T { 4, 6 }
      assert.close({ 5, 7 }, { torch.dist(x, y), x:dist(y, 1) })
   end)
end)

describe('renorm', function()
   it('scales down only the sub-tensors above the limit, in place as a method', function()
      local x = T { { 3, 4 }, { 0.3, 0 }, { 0, 0 } }
      assert.close({ { 3 / 3.3, 1 }, { 0.3 / 3.3, 0 }, { 0, 0 } }, torch.renorm(x, 1, 2, 1), 1e-6)
      x:renorm(2, 1, 1)
      assert.close({ { 0.6, 0.8 }, { 0.3, 0 }, { 0, 0 } }, x, 1e-6)
   end)

   it('has first and second derivatives', function()
      local x = T { { 3, 4 }, { 0.3, 0.1 }, { 0, 0 } }
      gradcheck(function(y) return torch.renorm(y, 2, 1, 1) end, { x }, { second = true })
   end)

   it('refuses a vector, and a p or a limit that makes no sense', function()
      assert.raises(function() T(3):renorm(2, 1, 1) end, '2 dimensions')
      assert.raises(function() T(3, 2):renorm(-7, 1, 1) end, '-7')
      assert.raises(function() T(3, 2):renorm(2, 1, -7) end, '-7')
   end)
end)

describe('cross', function()
   it('works along the first dimension of size 3 unless told another', function()
      local a, b = T { { 1, 2, 3 }, { 1, 0, 0 } }, T { { 4, 0, 1 }, { 0, 1, 0 } }
      local expected = T { { 2, 11, -8 }, { 0, 0, 1 } }
      assert.close(expected, a:cross(b))
      assert.close(expected:t():long(), torch.cross(a:t():long(), b:t():long(), 1))
      gradcheck(torch.cross, { a, b }, { second = true })
   end)

   it('refuses other sizes', function()
      assert.raises(function() T(2, 4):cross(T(2, 4)) end, 'size 3')
      assert.raises(function() T(2, 3):cross(T(2, 3), 1) end, 'dimension 1', '2x3')
      assert.raises(function() T(2, 3):cross(T(1, 3)) end, '2x3', '1x3')
   end)
end)

describe('histograms', function()
   it('agree with plain Lua', function()
      local function counts(list)
         local bins = { 0, 0, 0, 0 }
         for _, value in ipairs(list) do
            local bin = math.floor((value + 0.5) * 4) + 1
            if bins[bin] then bins[bin] = bins[bin] + 1 end
         end
         return bins
      end
      local x = draw.layout(draw.tensor { 5, 3000 })
      slices.check(counts, x, 2, { x:bhistc(4, -0.5, 0.5) })
      assert.close(x:bhistc(4, -0.5, 0.5):sum(1)[1], x:histc(4, -0.5, 0.5))
   end)

   it('include both ends of the range and leave out NaN', function()
      local x = torch.FloatTensor { 0.1, 0.7, 0.3, nan, inf, -inf, 0.8 }
      assert.close(torch.FloatTensor { 2, 1 }, x:histc(2, 0.1, 0.7))
   end)

   it('take the range from the data by default', function()
      assert.close({ 2, 0, 1 }, T({ 1, 2, 7 }):histc(3))
      assert.close({ { 2, 0 }, { 1, 1 } }, T({ { 0, 1 }, { 2, 9 } }):bhistc(2))
      assert.close({ 0, 2, 0 }, T({ 5, 5 }):histc(3))
      assert.are.equal(2, torch.FloatTensor({ 1e20, 1e20 }):histc():sum())
      assert.close({ 1, 1 }, torch.FloatTensor({ -3e38, 3e38 }):histc(2))
      assert.close({ 0, 0 }, T():histc(2))
   end)

   it('refuse a range or a number of bins that makes no sense', function()
      assert.raises(function() T({ 1, inf }):histc() end, 'finite', 'inf')
      assert.raises(function() T({ 1 }):histc(2, 7, 3) end, '7', '3')
      assert.raises(function() T({ 1 }):histc(-7) end, '-7')
      assert.raises(function() T({ 1 }):bhistc() end, 'matrix')
   end)
end)
