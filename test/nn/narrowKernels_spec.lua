-- The kernels that read half and bfloat16 directly, against the same calls in double. Each result
-- must be what one rounding of a float's sum gives, which a second rounding would miss.
local batchnorm = require 'nn.layers.internal.batchnorm'
local draw = require 'test.support.draw'
local ffi = require 'ffi'
local kernels = require 'test.support.kernels'
local ops = require 'nn.internal.ops'
local spatial = require 'nn.layers.internal.spatial'

local F, list = nn.functional, kernels.list

local HALF_ULP = { ['torch.BFloat16Tensor'] = 2 ^ -8, ['torch.HalfTensor'] = 2 ^ -11 }

-- Values that both types hold exactly.
local function random(sizes) return kernels.random(sizes):mul(128):round():div(128) end

local function checkRounded(exact, got, type, label)
   assert.equal(type, got:type(), label)
   assert.same(exact:size():totable(), got:size():totable(), label)
   local size = torch.abs(exact)
   local excess = (got:double() - exact):abs():add(-HALF_ULP[type], size):max()
   assert(excess <= 2e-5 * (1 + size:max()), ('%s is wrong by %g too much'):format(label, excess))
end

-- f gives a list of tensors. Each type gets each layout, with one count of threads or another.
local function compare(label, f, inputs)
   local expected = f(unpack(list(#inputs, function(k) return inputs[k]:clone() end)))
   for _, type in ipairs { 'torch.BFloat16Tensor', 'torch.HalfTensor' } do
      local turn = draw.integer(1, 3)
      for i, layout in ipairs(kernels.LAYOUTS) do
         torch.setnumthreads(kernels.THREADS[(turn + i) % 3 + 1])
         local results =
            f(unpack(list(#inputs, function(k) return layout(inputs[k]:type(type)) end)))
         for n, exact in ipairs(expected) do
            local what = ('result %d of %s in a %s, layout %d'):format(n, label, type, i)
            checkRounded(exact, results[n], type, what)
         end
      end
   end
end

-- The same for f's result and all its gradients.
local function compareWithGradients(label, f, inputs)
   local gradient = random(f(unpack(inputs)):size():totable())
   compare(label, function(g, ...)
      local given = { ... }
      local leaves = list(#given, function(k) return given[k]:detach():requireGrad() end)
      torch.manualSeed(5)
      local y = f(unpack(leaves))
      y:backward(g)
      return kernels.joined({ y:detach() }, list(#leaves, function(k) return leaves[k].grad end))
   end, kernels.joined({ gradient }, inputs))
end

local function columnMajor(x) return x:t():clone():t() end

local function checkProduct(rows, columns, depth)
   local a, b = random { rows, depth }, random { depth, columns }
   compare(
      ('%d x %d x %d'):format(rows, columns, depth),
      function(x, y, c, bias)
         return {
            torch.mm(x, y),
            torch.mm(columnMajor(x), y),
            F.linear(x, y:t():clone(), { bias = bias }),
            torch.addmm(0.3, c, -1.7, columnMajor(x), columnMajor(y)),
            c:clone():addmm(x, y),
         }
      end,
      { a, b, random { rows, columns }, random { columns } }
   )
end

local function checkConvolution(x, weight, how)
   for name, default in pairs { stride = 1, padding = 0, dilation = 1 } do
      how[name] = list(#x - 2, function() return how[name] or default end)
   end
   how.groups = how.groups or 1
   compareWithGradients(
      table.concat(x, 'x') .. ' by ' .. table.concat(weight, 'x'),
      function(input, w, bias) return spatial.convolution(#x - 2, input, w, bias, how) end,
      { random(x), random(weight), random { weight[1] } }
   )
end

local function checkAttention()
   for _, case in ipairs {
      { 1, 70, 16, 32 },
      { 2, 37, 48, 16 },
      { 53, 53, 33, 19 },
      { 100, 21, 64, 7 },
   } do
      local queries, keys, width, valueWidth = unpack(case)
      local mask = random { queries, keys }
      mask:maskedFill(mask:lt(-0.6), -math.huge)
      for _, options in ipairs { {}, { isCausal = true, dropoutP = 0.25 }, { attnMask = mask } } do
         compareWithGradients(table.concat(case, 'x'), function(q, k, v)
            options.attnMask = options.attnMask and mask:typeAs(q)
            return F.scaledDotProductAttention(q, k, v, options)
         end, {
            random { 2, 2, queries, width },
            random { 2, 2, keys, width },
            random { 2, 2, keys, valueWidth },
         })
      end
   end
end

ffi.cdef 'int narrowKernels_setenv(const char *, const char *, int) asm("setenv");'
local function setPairs(value) ffi.C.narrowKernels_setenv('MOONFLOW_BFLOAT16_PAIRS', value, 1) end

describe('in 16 bits, the kernels #kernel', function()
   local threads
   before_each(function() threads = torch.getnumthreads() end)
   after_each(function() torch.setnumthreads(threads) end)

   describe('of products round once', function()
      it('on small matrices, vectors, and dot and outer products', function()
         for _, sizes in ipairs { { 1, 1, 1 }, { 1, 1, 4500 }, { 37, 21, 1 }, { 9, 1, 33 } } do
            checkProduct(unpack(sizes))
         end
         for _ = 1, 12 do
            checkProduct(unpack(draw.sizes(3, 40)))
         end
      end)

      it('across the edges of their blocks', function()
         checkProduct(545, 270, 290)
         checkProduct(560, 35, 600)
         checkProduct(14, 2070, 300)
      end)

      it('when a shorter block of the depth has room for more columns', function()
         for _, depth in ipairs { 390, 620, 1030, 3200 } do
            for _, columns in ipairs { 150, 260, 500 } do
               local a, b = random { 20, depth }, random { depth, columns }
               torch.setnumthreads(1)
               local got = torch.mm(a:bfloat16(), b:bfloat16())
               checkRounded(a * b, got, 'torch.BFloat16Tensor', depth .. ' x ' .. columns)
            end
         end
      end)

      it('when threads share the depth', function() checkProduct(19, 37, 10300) end)

      it('on a large matrix and a few vectors', function()
         for _, count in ipairs { 1, 2, 7 } do
            checkProduct(count, 515, 530)
         end
         checkProduct(531, 3, 514)
         checkProduct(1, 33000, 9)
         checkProduct(10, 1, 17000)
      end)

      it('on batches of matrices and of vectors', function()
         local function multiply(c, a, b)
            local transposed = b:transpose(2, 3):clone():transpose(2, 3)
            return { torch.baddbmm(0.7, c, 1.3, a, b), torch.bmm(a, transposed) }
         end
         for _, sizes in ipairs {
            { 3, 13, 35 },
            { 10, 13, 35 },
            { 3, 1, 70 },
            { 10, 1, 70 },
            { 2, 3, 500 },
         } do
            local batch, rows, columns = unpack(sizes)
            local a, b = random { batch, rows, 530 }, random { batch, 530, columns }
            compare(table.concat(sizes, 'x'), multiply, { random(sizes), a, b })
         end
      end)
   end)

   it('of convolution round once, by each algorithm', function()
      checkConvolution({ 2, 70, 9, 8 }, { 22, 35, 3, 3 }, { groups = 2, padding = 1 })
      checkConvolution({ 2, 19, 13, 14 }, { 35, 19, 3, 3 }, { padding = 1 })
      checkConvolution({ 3, 5, 23, 38 }, { 9, 5, 3, 3 }, { stride = 2, padding = 1 })
      checkConvolution({ 2, 300, 6, 7 }, { 18, 300, 1, 1 }, {})
      checkConvolution({ 2, 4, 41 }, { 5, 4, 3 }, { dilation = 2 })
      for stride = 1, 2 do
         checkConvolution({ 2, 5, 9, 41 }, { 5, 1, 3, 3 }, { groups = 5, stride = stride })
      end
   end)

   it('of attention round once, with masks and dropout', checkAttention)

   describe('that multiply pairs of bfloat16s', function()
      before_each(function() setPairs('1') end)
      after_each(function() setPairs('') end)

      it('round once too, whether the depth is even or odd', function()
         checkProduct(545, 70, 291)
         checkProduct(33, 41, 32)
         checkProduct(35, 37, 10301)
         checkConvolution({ 2, 35, 9, 8 }, { 37, 35, 3, 3 }, { stride = 2 })
         checkAttention()
      end)

      it('take subnormal factors as zero, unless they are turned off', function()
         local tiny = torch.Tensor(40, 40):fill(2 ^ -130):bfloat16()
         local huge = torch.Tensor(40, 40):fill(2 ^ 120):bfloat16()
         assert.equal(0, torch.mm(tiny, huge):max())
         setPairs('0')
         assert.equal(40 * 2 ^ -10, torch.mm(tiny, huge):min())
      end)
   end)

   it('of reductions round once', function()
      for _, sizes in ipairs { { 3, 5, 7 }, { 2, 9, 4200 }, { 70, 31, 13 } } do
         compare(table.concat(sizes, 'x'), function(x)
            local all = list(3, function(d) return x:sum(d) end)
            return kernels.joined(all, { F.sum(x, { dim = { 1, 3 } }), F.amax(x, { dim = 2 }) })
         end, { random(sizes) })
      end
   end)

   it('of layer normalisation and dropout round once', function()
      for _, sizes in ipairs { { 3, 2, 7 }, { 40, 530 } } do
         local n = sizes[#sizes]
         compareWithGradients(
            'layerNorm',
            function(x, w, b) return F.layerNorm(x, n, { weight = w, bias = b }) end,
            { random(sizes), random { n }, random { n } }
         )
         local function drop(x) return ops.keyedDropout(x, 0.3) end
         compareWithGradients('dropout', drop, { random(sizes) })
      end
   end)

   it('of softmax round once', function()
      for _, sizes in ipairs { { 2, 3, 9 }, { 300, 2, 45 } } do
         compare(
            table.concat(sizes, 'x'),
            function(x)
               return {
                  F.softmax(x, { dim = 1 }),
                  F.softmax(x, { dim = 3 }),
                  F.logSoftmax(x, { dim = 2 }),
               }
            end,
            { random(sizes) }
         )
      end
   end)

   it('of the gradient of softmax round once, from the rounded result', function()
      for type in pairs(HALF_ULP) do
         local x, g = random({ 70, 133 }):type(type):requireGrad(), random { 70, 133 }
         local y = F.softmax(x, { dim = -1 })
         y:backward(g:type(type))
         y = y:detach():double()
         local exact = (g - torch.cmul(g, y):sum(2):expandAs(g)):cmul(y)
         checkRounded(exact, x.grad, type, 'the gradient')
      end
   end)

   it('of batch normalisation round once, with and without a residual', function()
      local function normalise(x, weight, bias, residual)
         return (batchnorm.measured(x, weight, bias, 1e-5, residual ~= nil, residual))
      end
      for _, sizes in ipairs { { 3, 5, 7, 9 }, { 37, 19 }, { 9, 4, 3 }, { 4, 70, 13, 11 } } do
         local inputs = { random(sizes), random { sizes[2] }, random { sizes[2] } }
         compareWithGradients(table.concat(sizes, 'x'), normalise, inputs)
         table.insert(inputs, random(sizes))
         compareWithGradients(table.concat(sizes, 'x'), normalise, inputs)
      end
   end)

   it('of pooling round once', function()
      for _, sizes in ipairs { { 1, 2, 5, 6 }, { 3, 37, 19, 21 } } do
         for _, pool in ipairs { F.maxPool2d, F.avgPool2d } do
            local function f(x) return (pool(x, 3, { stride = 2, padding = 1 })) end
            compareWithGradients(table.concat(sizes, 'x'), f, { random(sizes) })
         end
      end
   end)

   it('of a chain of pointwise ops round only its results', function()
      local function chain(x, y, row)
         local sum = F.add(F.mul(x, y), row)
         return sum, F.mul(torch.tanh(sum), x)
      end
      local inputs = { random { 70, 133 }, random { 70, 133 }, random { 133 } }
      compare('the chain', function(...) return { nn.Graph(chain)(...) } end, inputs)
   end)
end)
