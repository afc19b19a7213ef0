-- The ops that graphs are rewritten to, against the plain ones that they stand for.
local draw = require 'test.support.draw'
local fused = require 'test.support.fused'
local gradcheck = require 'test.support.gradcheck'
local kernels = require 'test.support.kernels'
local ops = require 'nn.internal.ops'
local spatial = require 'nn.layers.internal.spatial'

local F = nn.functional
local compare, joined, list, random = kernels.compare, kernels.joined, kernels.list, kernels.random

local function isChannelsLast(x)
   return table.concat(x:stride():totable(), ' ')
      == table.concat(kernels.channelsLast(x:detach()):stride():totable(), ' ')
end

-- For ops with no derivative: f(convert) is right in each type and layout, and repeats exactly.
local function compareValues(label, expected, f)
   for type, tolerance in pairs { ['torch.FloatTensor'] = 3e-5, ['torch.DoubleTensor'] = 1e-12 } do
      local turn = draw.integer(1, #kernels.LAYOUTS)
      for i, threads in ipairs(kernels.THREADS) do
         torch.setnumthreads(threads)
         local layout = kernels.LAYOUTS[(turn + i) % #kernels.LAYOUTS + 1]
         local run = f(function(x) return x and layout(x:type(type)) end)
         local result, what = run(), ('%s in a %s, %d threads'):format(label, type, threads)
         assert.same(expected:size():totable(), result:size():totable(), what)
         local wrong = (result:double() - expected):abs():max() / (1 + torch.abs(expected):max())
         assert(wrong <= tolerance, ('%s is wrong by %g'):format(what, wrong))
         assert(result:equal(run()), what .. ' does not repeat')
      end
   end
end

describe('the ops that graphs use #kernel', function()
   local threads
   before_each(function() threads = torch.getnumthreads() end)
   after_each(function() torch.setnumthreads(threads) end)

   describe('for channels-last', function()
      it('convert the layout and the type in one step, and only if they must', function()
         local x = random { 2, 5, 3, 7 }
         local y = fused.channelsLast(x, torch.FloatTensor())
         assert.same({ 105, 1, 35, 5 }, y:stride():totable())
         assert(y:equal(x:float()))
         assert.equal(y:data(), fused.channelsLast(y):data())
         gradcheck(fused.channelsLast, { random { 2, 3, 2 } })
      end)

      it('keep that layout, and so do their gradients', function()
         local weight, vector = random { 6, 6, 3, 3 }, random { 6 }
         for name, f in pairs {
            convolution = function(x) return F.conv2d(x, weight, { stride = 2 }) end,
            batchNorm = function(x) return F.batchNorm(x, vector, torch.ones(6)) end,
            groupNorm = function(x) return F.groupNorm(x, 3) end,
            maxPool = function(x) return (spatial.maxPool(2, x, 2, {})) end,
            averagePool = function(x) return spatial.averagePool(2, x, 2, {}) end,
            pointwise = function(x) return F.gelu(x) end,
         } do
            local x = fused.channelsLast(random { 2, 6, 9, 7 }):requireGrad()
            local y = f(x)
            assert(isChannelsLast(y), name)
            local gradient = fused.channelsLast(random(y:size():totable()))
            local seen
            x:registerHook(function(g) seen = isChannelsLast(g) end)
            y:backward(gradient)
            assert(seen, name)
         end
      end)
   end)

   describe('for group normalisation', function()
      local function formula(groups, silu)
         return function(x, weight, bias)
            local rows = x:contiguous():view(x:size(1), groups, -1)
            local within = { dim = 3, keepdim = true }
            local centred = F.sub(rows, F.mean(rows, within))
            local y = F.div(centred, torch.sqrt(F.mean(F.mul(centred, centred), within) + 1e-3))
            y = y:view(x:size(1), x:size(2), -1)
            if weight then y = F.add(F.mul(y, weight:view(-1, 1)), bias:view(-1, 1)) end
            return (silu and F.silu(y) or y):viewAs(x)
         end
      end

      local function normaliser(groups, silu)
         return function(x, weight, bias)
            if silu then return fused.groupNormSilu(x, groups, weight, bias, 1e-3) end
            return ops.groupNorm(x, groups, weight or false, bias or false, 1e-3)
         end
      end

      it('follow the formula, with and without a SiLU', function()
         for i, case in ipairs {
            { 3, { 5, 12 } },
            { 1, { 2, 7, 13 } },
            { 4, { 1, 36, 37, 33 } },
            { 19, { 3, 19, 5, 7 } },
            { 2, { 1, 2054, 3, 2 } },
            { 2, { 2, 6, 3, 4, 5 } },
         } do
            local groups, sizes = unpack(case)
            for _, silu in ipairs { false, true } do
               local inputs = { random(sizes):add(2):float():double() }
               if i ~= 2 then inputs = { inputs[1], random { sizes[2] }, random { sizes[2] } } end
               local label = table.concat(sizes, 'x')
               compare(label, normaliser(groups, silu), formula(groups, silu), inputs)
            end
         end
      end)

      it('have first and second derivatives', function()
         for _, silu in ipairs { false, true } do
            local inputs = { random { 2, 4, 3 }, random { 4 }, random { 4 } }
            gradcheck(normaliser(2, silu), inputs, { second = true })
         end
      end)
   end)

   describe('for products with an epilogue', function()
      -- Smooth ones, since a result that rounds to the other side of a kink has another gradient.
      local SMOOTH = { { 'tanh' }, { 'sigmoid' }, { 'gelu' }, { 'silu' } }
      local KINKED = { { 'relu' }, { 'hardTanh', 0, 0.5 }, { 'leakyRelu', 0.1 } }

      local function each(value, dims)
         return type(value) == 'table' and value or list(dims, function() return value end)
      end

      -- A case without a size is a linear layer. Returns x, the weight and the settings.
      local function operands(case)
         local groups, size = case.groups or 1, case.size or {}
         local kernel = each(case.kernel or 1, #size)
         local x = random(joined({ case.batch or 1, case.inputs * groups }, size))
         local weight = random(joined({ case.outputs * groups, case.inputs }, kernel))
         weight = weight:div(math.sqrt(weight:nElement() / weight:size(1))):float():double()
         return x,
            weight,
            case.size and {
               stride = each(case.stride or 1, #size),
               padding = each(case.padding or 0, #size),
               dilation = each(case.dilation or 1, #size),
               groups = groups,
            }
      end

      local function bySteps(how, f)
         return function(x, weight, bias, residual)
            local y = how and spatial.convolution(#how.stride, x, weight, bias, how)
               or F.linear(x, weight, { bias = bias })
            if residual then y = F.add(y, residual) end
            return f and ops[f[1]](y, unpack(f, 2)) or y
         end
      end

      local function drawCase()
         local dims = draw.integer(0, 3)
         local case = { batch = draw.integer(1, 3), inputs = draw.integer(1, 20) }
         case.outputs = draw.integer(1, 40)
         if dims == 0 then return case end
         case.kernel, case.stride = draw.sizes(dims, 5 - dims), draw.sizes(dims, 3)
         case.dilation, case.groups = draw.sizes(dims, 2), draw.oneOf { 1, 1, 1, 2 }
         case.padding = list(dims, function() return draw.integer(0, 2) end)
         case.size = list(
            dims,
            function(d)
               return (case.kernel[d] - 1) * case.dilation[d] + draw.integer(1, 27 / dims ^ 2)
            end
         )
         return case
      end

      local LARGE = {
         { batch = 1, inputs = 301, outputs = 133 },
         { batch = 77, inputs = 1100, outputs = 70 },
         { inputs = 70, outputs = 131, size = { 17, 19 } },
         { inputs = 1030, outputs = 67, size = { 7, 7 }, stride = 2, batch = 2 },
         { inputs = 3, outputs = 64, size = { 45, 47 }, kernel = 7, stride = 2, padding = 3 },
         { inputs = 130, outputs = 35, size = { 13, 11 }, kernel = 3, stride = 2, padding = 1 },
         { inputs = 37, outputs = 70, size = { 29, 22 }, kernel = 3, padding = 1, batch = 2 },
         { inputs = 150, outputs = 33, size = { 7, 6 }, kernel = 3, padding = 1 },
         { inputs = 16, outputs = 16, size = { 13, 14 }, kernel = 3, padding = { 2, 0 } },
         { inputs = 1, outputs = 1, groups = 83, size = { 15, 9 }, kernel = 3, padding = 1 },
         { inputs = 1, outputs = 1, groups = 7, size = { 12, 23 }, kernel = 5, stride = 2 },
      }

      local function forCases(count, activations, check)
         for i, case in ipairs(joined(LARGE, list(count, drawCase))) do
            local x, weight, how = operands(case)
            local bias = draw.integer(1, 4) > 1 and random { weight:size(1) } or nil
            local residual = bias
               and draw.boolean()
               and random(bySteps(how)(x, weight):size():totable())
            local f = activations[i % (#activations + 1)]
            check('case ' .. i, how, f, x, weight, bias, residual or nil)
         end
      end

      it('agree with the product, the sums and the activation, and so do gradients', function()
         forCases(20, SMOOTH, function(label, how, f, ...)
            compare(
               label,
               function(x, weight, bias, residual)
                  return fused.product(x, weight, bias, residual, how, f)
               end,
               bySteps(how, f),
               { ... }
            )
         end)
      end)

      it('differentiate activations with kinks', function()
         for _, f in ipairs(joined(KINKED, { { 'leakyRelu', -0.5 } })) do
            local x, weight, how = operands { inputs = 3, outputs = 4, size = { 5 }, kernel = 2 }
            compare(
               f[1],
               function(x2, weight2) return fused.product(x2, weight2, nil, nil, how, f) end,
               bySteps(how, f),
               { x, weight }
            )
         end
      end)

      it('give the same without gradients, from plain and from packed weights', function()
         forCases(30, joined(KINKED, SMOOTH), function(label, how, f, x, weight, bias, residual)
            local expected = bySteps(how, f)(x, weight, bias, residual)
            compareValues(label, expected, function(convert)
               local a, b, c, d = convert(x), convert(weight), convert(bias), convert(residual)
               return function() return fused.product(a, b, c, d, how, f) end
            end)
            compareValues(label .. ', packed', expected, function(convert)
               local product = fused.packed(convert(weight), how, f)
               local a, b, c = convert(x), convert(bias), convert(residual)
               return function() return product(a, b, c) end
            end)
         end)
      end)

      it('refuse operands that do not fit', function()
         local x, weight = random { 2, 3 }, random { 4, 3 }
         assert.error_matches(function() fused.product(x, weight:t()) end, 'does not fit')
         assert.error_matches(function() fused.product(x, weight, nil, x) end, 'cannot add')
         assert.error_matches(
            function() fused.product(x, weight, nil, nil, nil, { 'add' }) end,
            'is not an activation'
         )
      end)
   end)

   describe('for pointwise programs', function()
      local STEPS = {
         { 'mul', 1, 2 },
         { 'addcmul', 4, 3, 1, a = 0.5 },
         { 'tanh', 5 },
         { 'hardTanh', 4, a = -0.25, b = 0.5 },
         { 'sub', 6, 7 },
      }

      it('agree with their steps, on inputs that broadcast', function()
         for _, sizes in ipairs { { 1, 1, 1 }, { 3, 5, 7 }, { 5, 37, 301 } } do
            local x, y, z = random(sizes), random { sizes[2], 1 }, random { sizes[3] }
            local product = F.mul(x, y)
            local bent = torch.tanh(F.add(product, F.mul(z, x) * 0.5))
            for i, expected in ipairs { bent, bent - torch.clamp(product, -0.25, 0.5), product } do
               compareValues(table.concat(sizes, 'x'), expected, function(convert)
                  local inputs = { convert(x), convert(y), convert(z) }
                  return function() return fused.program(inputs, STEPS, { 6, 8, 4 })[i] end
               end)
            end
         end
      end)

      it('are refused if they read ahead, or give an input as a result', function()
         local x = { random { 3 } }
         assert.error_matches(
            function() fused.program(x, { { 'tanh', 2 } }, { 2 }) end,
            'comes after it'
         )
         assert.error_matches(
            function() fused.program(x, { { 'tanh', 1 } }, { 1 }) end,
            'does not name a step'
         )
      end)
   end)
end)
