-- The kernels behind the heavy layers, against references made of simpler ops in double.
local draw = require 'test.support.draw'
local gradcheck = require 'test.support.gradcheck'
local kernels = require 'test.support.kernels'
local spatial = require 'nn.layers.internal.spatial'

local F = nn.functional
local compare, joined, list, random = kernels.compare, kernels.joined, kernels.list, kernels.random

local function describeCase(case)
   local parts = {}
   for name, value in pairs(case) do
      local text = type(value) == 'table' and table.concat(value, 'x') or tostring(value)
      table.insert(parts, name .. '=' .. text)
   end
   table.sort(parts)
   return table.concat(parts, ' ')
end

local function padded(x, dim, before, after, value)
   local function margin(length)
      local sizes = x:size()
      sizes[dim] = length
      return x.new(sizes):fill(value)
   end
   if before > 0 then x = torch.cat(margin(before), x, dim) end
   return after > 0 and torch.cat(x, margin(after), dim) or x
end

local function span(case, d) return (case.kernel[d] - 1) * case.dilation[d] + 1 end

-- batch x planes x positions... x window..., with `value` outside x. `extra` lengthens the far
-- sides.
local function windows(x, case, value, extra)
   for d, size in ipairs(case.kernel) do
      x = padded(x, 2 + d, case.padding[d], case.padding[d] + (extra and extra[d] or 0), value)
      x = x:unfold(2 + d, span(case, d), case.stride[d])
      x = x:index(x:dim(), torch.range(0, size - 1):mul(case.dilation[d]):add(1):long())
   end
   return x
end

-- Gives a case the settings that it leaves out.
local function completed(case)
   for name, default in pairs { stride = 1, padding = 0, dilation = 1 } do
      local value = case[name] or default
      case[name] = type(value) == 'table' and value or list(#case.size, function() return value end)
   end
   case.batch, case.groups = case.batch or 1, case.groups or 1
   return case
end

local function drawWindows()
   local dims = draw.integer(1, 3)
   local case = { batch = draw.integer(1, 3), kernel = draw.sizes(dims, 5 - dims) }
   case.stride, case.dilation = draw.sizes(dims, 3), draw.sizes(dims, 2)
   case.size = list(dims, function(d) return span(case, d) + draw.integer(0, 24 / dims ^ 2) end)
   return case
end

describe('the kernels #kernel', function()
   local threads
   before_each(function() threads = torch.getnumthreads() end)
   after_each(function() torch.setnumthreads(threads) end)

   describe('of convolution', function()
      local function perPlane(bias, dims)
         return bias:view(-1, unpack(list(dims, function() return 1 end)))
      end

      local function byProducts(case, x, weight)
         local dims, groups, patches = #case.size, case.groups, windows(x, case, 0)
         local positions = list(dims, function(d) return patches:size(2 + d) end)
         local count = torch.Tensor(positions):prod()
         patches = patches:contiguous():view(case.batch, groups, -1, count, weight[1][1]:nElement())
         patches = patches:permute(2, 3, 5, 1, 4):contiguous():view(groups, -1, case.batch * count)
         local products = torch.bmm(weight:view(groups, -1, patches:size(2)), patches)
         return products:view(-1, case.batch, unpack(positions)):transpose(1, 2)
      end

      local function operands(case)
         return random(joined({ case.batch, case.inputs * case.groups }, case.size)),
            random(joined({ case.outputs * case.groups, case.inputs }, case.kernel))
      end

      local function convolver(case)
         return function(x, weight, bias)
            return spatial.convolution(#case.size, x, weight, bias, case)
         end
      end

      local function check(case, types)
         local x, weight = operands(completed(case))
         local bias = draw.boolean() and random { weight:size(1) } or nil
         compare(describeCase(case), convolver(case), function(x2, weight2, bias2)
            local products = byProducts(case, x2, weight2)
            return bias2 and F.add(products, perPlane(bias2, #case.size)) or products
         end, { x, weight, bias }, types)
      end

      local function drawCase(planes)
         local case = drawWindows()
         case.groups = draw.oneOf { 1, 1, 2, 3 }
         case.inputs, case.outputs = draw.integer(1, planes), draw.integer(1, planes)
         case.padding = list(#case.size, function() return draw.integer(0, 3) end)
         return case
      end

      it('agree with a sum written out in loops', function()
         local x, weight = random { 1, 2, 5, 6 }, random { 3, 2, 2, 3 }
         local how = { stride = { 2, 1 }, padding = { 1, 0 }, dilation = { 1, 2 } }
         local expected = torch.zeros(1, 3, 3, 2)
         for at = 0, expected:nElement() - 1 do
            local plane, row, column, sum =
               math.floor(at / 6) + 1, math.floor(at / 2) % 3, at % 2, 0
            for k = 0, weight[1]:nElement() - 1 do
               local source, i, j = math.floor(k / 6) + 1, math.floor(k / 3) % 2, k % 3
               if 2 * row + i >= 1 then
                  local value = x[1][source][2 * row + i][column + 2 * j + 1]
                  sum = sum + value * weight[plane][source][i + 1][j + 1]
               end
            end
            expected:storage()[at + 1] = sum
         end
         assert.close(expected, spatial.convolution(2, x, weight, nil, how))
      end)

      it('agree with products of windows for any settings', function()
         for _ = 1, 60 do
            check(drawCase(7))
         end
      end)

      it('are right across the edges of their blocks', function()
         for _, case in ipairs {
            { inputs = 5, outputs = 141, size = { 9, 7 }, kernel = { 3, 2 } },
            {
               inputs = 139,
               outputs = 7,
               size = { 6, 7 },
               kernel = { 2, 2 },
               batch = 2,
               padding = 1,
            },
            { inputs = 331, outputs = 135, size = { 5, 5 }, kernel = { 1, 1 }, batch = 3 },
            { inputs = 11, outputs = 541, size = { 17, 19 }, kernel = { 1, 1 } },
            { inputs = 539, outputs = 9, size = { 17, 19 }, kernel = { 1, 1 } },
            -- Deep products, with one position and two left over from whole tiles.
            { inputs = 1301, outputs = 13, size = { 7, 7 }, kernel = { 1, 1 } },
            { inputs = 13, outputs = 701, size = { 2, 17 }, kernel = { 1, 1 } },
            { inputs = 37, outputs = 19, size = { 11, 12 }, kernel = { 3, 3 }, stride = 2 },
            {
               inputs = 17,
               outputs = 33,
               size = { 9, 10 },
               kernel = { 1, 1 },
               stride = 2,
               batch = 5,
            },
            {
               inputs = 3,
               outputs = 9,
               size = { 47, 53 },
               kernel = { 3, 3 },
               padding = 1,
               batch = 2,
            },
            {
               inputs = 3,
               outputs = 8,
               size = { 95, 93 },
               kernel = { 7, 7 },
               stride = 2,
               padding = 3,
            },
            -- The windows of these three images are too many to exist at once.
            { inputs = 9, outputs = 1, size = { 8400 }, kernel = { 21 }, stride = 2, batch = 3 },
            { inputs = 4, outputs = 5, size = { 2311 }, kernel = { 4 }, dilation = 3 },
            { inputs = 2, outputs = 3, size = { 14, 15, 16 }, kernel = { 2, 3, 2 }, groups = 2 },
            {
               inputs = 1,
               outputs = 1,
               size = { 9, 21 },
               kernel = { 3, 3 },
               groups = 37,
               padding = 1,
            },
            { inputs = 18, outputs = 20, size = { 3, 3 }, kernel = { 3, 3 }, batch = 41 },
         } do
            check(case)
         end
      end)

      it('are right for 3x3 kernels on many planes of floats', function()
         for _ = 1, 20 do
            check({
               batch = draw.integer(1, 3),
               inputs = draw.integer(16, 100),
               outputs = draw.integer(16, 100),
               size = { 2 * draw.integer(1, 8) + 1, draw.integer(3, 19) },
               kernel = { 3, 3 },
               padding = draw.oneOf { 0, 1, 1, 1, 2, { 1, 0 } },
            }, { 'torch.FloatTensor' })
         end
      end)

      -- The transposed convolution that gives a result of the case's size, and its input's sizes.
      local function transposer(case)
         local sizes = { case.batch, case.outputs * case.groups }
         case.outputPadding = {}
         for d, size in ipairs(case.size) do
            local room = size + 2 * case.padding[d] - span(case, d)
            sizes[2 + d] = math.floor(room / case.stride[d]) + 1
            case.outputPadding[d] = room % case.stride[d]
         end
         return function(y, weight, bias)
            return spatial.transposedConvolution(#case.size, y, weight, bias, case)
         end,
            sizes
      end

      it('give the adjoint when transposed', function()
         for _ = 1, 25 do
            local case = drawCase(7)
            local x, weight = operands(case)
            local transposed, sizes = transposer(case)
            local function adjoint(y, weight2, bias)
               local probe = x:clone():requireGrad()
               local product = torch.cmul(byProducts(case, probe, weight2), y):sum()
               local gradient = torch.autograd.grad(product, probe, { createGraph = true })[1]
               return F.add(gradient, perPlane(bias, #case.size))
            end
            local inputs = { random(sizes), weight, random { x:size(2) } }
            compare(describeCase(case), transposed, adjoint, inputs)
         end
      end)

      it('have first and second derivatives', function()
         for _, case in ipairs {
            { inputs = 2, outputs = 1, size = { 6 }, kernel = { 2 }, dilation = 2, groups = 2 },
            {
               inputs = 1,
               outputs = 2,
               size = { 4, 3 },
               kernel = { 3, 2 },
               stride = 2,
               padding = 1,
            },
            { inputs = 1, outputs = 1, size = { 2, 3, 2 }, kernel = { 2, 2, 1 }, batch = 2 },
         } do
            local x, weight = operands(completed(case))
            local transposed, sizes = transposer(case)
            gradcheck(convolver(case), { x, weight, random { weight:size(1) } }, { second = true })
            gradcheck(
               transposed,
               { random(sizes), weight, random { x:size(2) } },
               { second = true }
            )
         end
      end)
   end)

   describe('of pooling', function()
      local function drawCase()
         local case = drawWindows()
         case.planes, case.ceilMode = draw.oneOf { 1, 3, 19 }, draw.boolean()
         case.padding = list(
            #case.size,
            function(d) return draw.integer(0, (case.kernel[d] - 1) / 2) end
         )
         return case
      end

      -- How far past the padding the last window reaches, in each dimension.
      local function overhang(case)
         return list(#case.size, function(d)
            local room = case.size[d] + 2 * case.padding[d] - span(case, d)
            local extra = case.ceilMode and -room % case.stride[d] or 0
            return room + extra < case.size[d] + case.padding[d] and extra or 0
         end)
      end

      -- Each window's elements along one last dimension.
      local function elements(x, case, value)
         local all = windows(x, case, value, overhang(case)):contiguous()
         local sizes = list(2 + #case.size, function(d) return all:size(d) end)
         return all:view(unpack(joined(sizes, { -1 })))
      end

      local function input(case) return random(joined({ case.batch, case.planes }, case.size)) end

      local function maxPool(case)
         return function(x) return (spatial.maxPool(#case.size, x, case.kernel, case)) end
      end

      local function averagePool(case)
         return function(x) return spatial.averagePool(#case.size, x, case.kernel, case) end
      end

      local function withLarge(cases)
         for _, case in ipairs {
            {
               size = { 57, 61 },
               kernel = { 3, 3 },
               stride = 2,
               padding = 1,
               planes = 21,
               batch = 2,
            },
            { size = { 28, 70 }, kernel = { 2, 2 }, stride = 2, planes = 33 },
            { size = { 7, 7 }, kernel = { 7, 7 }, planes = 300, batch = 3 },
         } do
            table.insert(cases, completed(case))
         end
         return cases
      end

      it('find the first largest element of each window, and where it is', function()
         for _, case in ipairs(withLarge(list(40, drawCase))) do
            local x = draw.boolean() and input(case) or input(case):mul(3):floor()
            compare(describeCase(case), maxPool(case), function(x2)
               local all = elements(x2, case, -math.huge)
               return all:max(all:dim()):select(all:dim(), 1)
            end, { x })
            local maxima, indices = spatial.maxPool(#case.size, x, case.kernel, case)
            local planes = case.batch * case.planes
            assert(
               x:view(planes, -1)
                  :gather(2, indices:long():view(planes, -1))
                  :equal(maxima:view(planes, -1))
            )
         end
      end)

      it('average each window, with or without its padding', function()
         for _, case in ipairs(withLarge(list(40, drawCase))) do
            case.dilation, case.countIncludePad = nil, draw.boolean()
            local counted, frame =
               input(completed(case)):fill(1), setmetatable({}, { __index = case })
            if case.countIncludePad then
               frame.padding = list(#case.size, function() return 0 end)
               for d, amount in ipairs(case.padding) do
                  counted = padded(counted, 2 + d, amount, amount, 1)
               end
            end
            local within = list(#case.size, function(d) return -d end)
            local counts = F.sum(windows(counted, frame, 0, overhang(case)), { dim = within })
            compare(
               describeCase(case),
               averagePool(case),
               function(x) return F.div(F.sum(elements(x, case, 0), { dim = -1 }), counts) end,
               { input(case) }
            )
         end
      end)

      it('have first and second derivatives', function()
         local case =
            completed { size = { 4, 5 }, kernel = { 3, 2 }, stride = 2, padding = 1, planes = 2 }
         for _, pool in ipairs { maxPool(case), averagePool(case) } do
            gradcheck(
               function(x) return torch.pow(pool(x), 2) end,
               { input(case) },
               { second = true }
            )
         end
      end)
   end)

   describe('of batch normalisation', function()
      local batchnorm, ops = require 'nn.layers.internal.batchnorm', require 'nn.internal.ops'

      local EPSILON = 1e-3
      local SIZES = {
         { 9, 1 },
         { 67, 35 },
         { 3, 5, 7 },
         { 300, 3, 3 },
         { 5, 37, 9, 11 },
         { 2, 3, 61, 67 },
         { 2, 9, 3, 4, 5 },
      }

      local function measured(x, w, b) return (batchnorm.measured(x, w, b, EPSILON)) end

      -- With x's own statistics unless others are given.
      local function formula(x, weight, bias, mean, variance)
         local planes = x:transpose(1, 2):contiguous():view(x:size(2), -1)
         local function column(vector) return vector:view(-1, 1) end
         local centred = F.sub(planes, column(mean or F.mean(planes, { dim = 2 })))
         variance = variance or F.mean(F.mul(centred, centred), { dim = 2 })
         local result = F.div(centred, column(torch.sqrt(variance + EPSILON)))
         if weight then result = F.add(F.mul(result, column(weight)), column(bias)) end
         return result:view(x:transpose(1, 2):size()):transpose(1, 2)
      end

      it('follow the formula with the statistics of the batch', function()
         for _, sizes in ipairs(SIZES) do
            local x, label = random(sizes):add(2):float():double(), table.concat(sizes, 'x')
            compare(label, measured, formula, { x })
            compare(label, measured, formula, { x, random { sizes[2] }, random { sizes[2] } })
         end
      end)

      it('follow the formula with given statistics', function()
         for _, sizes in ipairs(SIZES) do
            local mean, variance = random { sizes[2] }, random({ sizes[2] }):abs()
            compare(
               table.concat(sizes, 'x'),
               function(x, weight, bias)
                  return ops.batchNorm(x, weight, bias, mean:typeAs(x), variance:typeAs(x), EPSILON)
               end,
               function(x, weight, bias) return formula(x, weight, bias, mean, variance) end,
               { random(sizes), random { sizes[2] }, random { sizes[2] } }
            )
         end
      end)

      it(
         'have first and second derivatives',
         function()
            gradcheck(
               measured,
               { random { 3, 2, 2 }, random { 2 }, random { 2 } },
               { second = true }
            )
         end
      )
   end)

   describe('of softmax', function()
      it('follow the formula along any dimension', function()
         local shapes = list(12, function() return draw.sizes(draw.integer(1, 4), 9) end)
         for _, sizes in ipairs(joined(shapes, { { 67, 1001 }, { 3, 21, 33, 35 }, { 5003 } })) do
            local x, along = random(sizes):mul(8), { dim = draw.integer(1, #sizes) }
            local function formula(x2)
               return F.div(
                  torch.exp(x2),
                  F.sum(torch.exp(x2), { dim = along.dim, keepdim = true })
               )
            end
            local label = table.concat(sizes, 'x') .. ' along ' .. along.dim
            compare(label, function(x2) return F.softmax(x2, along) end, formula, { x })
            compare(
               label,
               function(x2) return F.logSoftmax(x2, along) end,
               function(x2) return torch.log(formula(x2)) end,
               { x }
            )
         end
      end)

      it('have first and second derivatives', function()
         for _, softmax in ipairs { F.softmax, F.logSoftmax } do
            local function f(x) return softmax(x, { dim = 2 }) end
            gradcheck(f, { random { 2, 3, 2 } }, { second = true })
         end
      end)
   end)
end)
