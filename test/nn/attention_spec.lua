-- The kernels of a transformer, against references made of simpler ops in double.
require 'nn'
local TH = require 'torch.internal.TH'
local draw = require 'test.support.draw'
local ffi = require 'ffi'
local gradcheck = require 'test.support.gradcheck'
local handles = require 'torch.internal.handles'
local kernels = require 'test.support.kernels'
local ops = require 'nn.internal.ops'

local F, compare, random = nn.functional, kernels.compare, kernels.random
local attention = F.scaledDotProductAttention

local function softmax(x)
   local raised = torch.exp(x)
   return F.div(raised, F.sum(raised, { dim = -1, keepdim = true }))
end

local function normalised(x, centred)
   local last = { dim = -1, keepdim = true }
   if centred then x = F.sub(x, F.mean(x, last)) end
   return F.div(x, torch.sqrt(F.mean(F.mul(x, x), last) + 1e-2))
end

local function seeded(f)
   return function(...)
      torch.manualSeed(5)
      return f(...)
   end
end

local function plainAttention(q, k, v, mask, p)
   local scores = F.matmul(q, k:transpose(k:dim() - 1, k:dim())) / math.sqrt(q:size(q:dim()))
   return F.matmul(ops.keyedDropout(softmax(F.add(scores, mask or 0)), p or 0), v)
end

local function attendGrouped(q, k, v, offset)
   local logSumExp = ffi.new('THTensor *[1]')
   local out = TH.C.TH_groupedAttention(TH.scope, q, k, v, nil, 0.25, true, offset, 0, logSumExp)
   return handles.adopt(out), handles.adopt(logSumExp[0])
end

describe('the kernels #kernel', function()
   local threads = torch.getnumthreads()
   after_each(function() torch.setnumthreads(threads) end)

   it('of layer and RMS normalisation agree with their formulas', function()
      for _, sizes in ipairs { { 1, 1 }, { 3, 2, 7 }, { 40, 530 } } do
         local n = sizes[#sizes]
         compare(
            'layerNorm',
            function(x, w, b) return F.layerNorm(x, n, { weight = w, bias = b, eps = 1e-2 }) end,
            function(x, w, b) return F.add(F.mul(normalised(x, true), w), b) end,
            { random(sizes), random { n }, random { n } }
         )
         compare(
            'rmsNorm',
            function(x) return F.rmsNorm(x, n, { eps = 1e-2 }) end,
            normalised,
            { random(sizes) }
         )
      end
   end)

   it('of the softmax gradient agree with their formulas', function()
      for _, sizes in ipairs { { 1 }, { 2, 3, 9 }, { 20, 600 } } do
         compare(
            'softmax',
            function(x) return F.softmax(x, { dim = -1 }) end,
            softmax,
            { random(sizes) }
         )
         compare(
            'logSoftmax',
            function(x) return F.logSoftmax(x, { dim = -1 }) end,
            function(x) return torch.log(softmax(x)) end,
            { random(sizes) }
         )
      end
   end)

   it('of attention agree with its formula, with masks and dropout', function()
      for turn = 1, 8 do
         local queries, keys = draw.integer(1, 110), draw.integer(1, 110)
         local width, valueWidth, p = draw.integer(1, 20), draw.integer(1, 35), turn % 3 * 0.2
         local causal, mask = turn % 2 == 0, turn > 4 and random { 3, 1, keys } or nil
         local hidden = torch.Tensor(queries, keys):fill(causal and -math.huge or 0):triu(1)
         compare(
            ('attention of %d queries to %d keys, turn %d'):format(queries, keys, turn),
            seeded(function(q, k, v)
               local options =
                  { attnMask = mask and mask:typeAs(q), isCausal = causal, dropoutP = p }
               return attention(q, k, v, options)
            end),
            seeded(
               function(q, k, v) return plainAttention(q, k, v, F.add(hidden, mask or 0), p) end
            ),
            {
               random { 2, 3, queries, width },
               random { 2, 3, keys, width },
               random { 2, 3, keys, valueWidth },
            }
         )
      end
   end)

   it('of attention give a mask its gradient, however that is broadcast', function()
      for _, sizes in ipairs { { 2, 3, 37, 50 }, { 3, 37, 50 }, { 2, 1, 1, 50 }, { 37, 1 } } do
         compare(
            'attention with a mask of ' .. table.concat(sizes, 'x'),
            function(q, k, v, mask) return attention(q, k, v, { attnMask = mask }) end,
            plainAttention,
            {
               random { 2, 3, 37, 8 },
               random { 2, 3, 50, 8 },
               random { 2, 3, 50, 5 },
               random(sizes),
            }
         )
      end
   end)

   it('of attention share key heads, offset the causal mask, and give the log-sum-exp', function()
      local shared = torch.LongTensor { 1, 1, 1, 2, 2, 2 }
      for _, case in ipairs { { 1, 40, 39 }, { 2, 40, 5 }, { 60, 131, 7 }, { 100, 70, 1000 } } do
         local queries, keys, offset = unpack(case)
         local hidden = torch.Tensor(queries, keys):fill(-math.huge):triu(1 + offset)
         local function grouped(q, k, v) return TH.call(attendGrouped, q, k, v, offset) end
         local q, k, v =
            random { 2, 6, queries, 16 }, random { 2, 2, keys, 16 }, random { 2, 2, keys, 32 }
         compare(
            table.concat(case, ', '),
            function(...) return (grouped(...)) end,
            function(q2, k2, v2)
               return plainAttention(q2, k2:index(2, shared), v2:index(2, shared), hidden)
            end,
            { q, k, v }
         )
         local scores = F.add(F.matmul(q, k:index(2, shared):transpose(3, 4)) / 4, hidden)
         assert.close(F.logsumexp(scores, 4), select(2, grouped(q, k, v)), 1e-12)
      end
   end)

   it('of dropout give one mask for every layout, type and count of threads', function()
      local drop = seeded(function(x) return ops.keyedDropout(x, 0.4) end)
      local mask = drop(torch.ones(7, 50, 71))
      compare('dropout', drop, function(x) return F.mul(x, mask) end, { random { 7, 50, 71 } })
   end)
end)

describe('keyed dropout', function()
   it('drops at its rate, independently of neighbours and of other calls', function()
      local n = 2 ^ 18
      local function dropped() return ops.keyedDropout(torch.ones(n), 0.25):eq(0):double() end
      local first = dropped()
      assert.near(0.25, first:mean(), 0.004)
      assert.near(1 / 16, first:dot(dropped()) / n, 0.002)
      for _, lag in ipairs { 1, 2, 128, 4096 } do
         assert.near(1 / 16, first:sub(1, n - lag):dot(first:sub(lag + 1, n)) / (n - lag), 0.002)
      end
      assert.close(torch.zeros(9), ops.keyedDropout(torch.ones(9), 1))
   end)
end)

describe('the normalisations of nn.functional', function()
   it('have second derivatives', function()
      for _, case in ipairs { { F.layerNorm, 3 }, { F.rmsNorm, 3 }, { F.groupNorm, 1 } } do
         gradcheck(
            function(x, w) return case[1](x, case[2], { weight = w, eps = 0.1 }) end,
            { random { 2, 3 }, random { 3 } },
            { second = true }
         )
      end
   end)

   it('normalise each group of channels', function()
      local x = random { 2, 6, 5 }
      assert.close(normalised(x:view(2, 3, 10), true):viewAs(x), F.groupNorm(x, 3, { eps = 1e-2 }))
   end)

   it('lose no digits to a large common offset', function()
      local x = torch.range(1, 600):float()
      assert.close(F.layerNorm(x, 600), F.layerNorm(x + 1e6, 600), 1e-5)
   end)

   it('refuse sizes that do not fit', function()
      local x = random { 2, 3 }
      assert.error_matches(function() F.layerNorm(x, { 2 }) end, 'last sizes are 2')
      assert.error_matches(function() F.rmsNorm(x, 3, { weight = random { 2 } }) end, 'of size 3')
      assert.error_matches(function() F.groupNorm(x, 2) end, 'into 2 groups')
   end)
end)

describe('F.scaledDotProductAttention', function()
   it('has second derivatives, for the mask too', function()
      gradcheck(
         seeded(
            function(q, k, v, mask)
               return attention(q, k, v, { attnMask = mask, isCausal = true, dropoutP = 0.3 })
            end
         ),
         { random { 2, 3, 2 }, random { 3, 2 }, random { 1, 3, 1 }, random { 3, 3 } },
         { second = true }
      )
   end)

   it('gives zeros to a query that sees no key', function()
      for _, createGraph in ipairs { false, true } do
         local q, v = random({ 2, 3 }):requireGrad(), random { 2, 3 }
         local y = attention(q, v, v, { attnMask = torch.ByteTensor { { 0, 0 }, { 0, 1 } } })
         assert.close(torch.cat(torch.zeros(1, 3), v:sub(2, 2), 1), y:detach())
         local gradient = torch.autograd.grad(F.sum(y), q, { createGraph = createGraph })[1]
         assert.close(torch.zeros(2, 3), gradient:detach())
      end
   end)

   it('lets neighbouring heads share keys and values', function()
      local q, k = random { 4, 3, 2 }, random { 2, 5, 2 }
      local repeated = k:index(1, torch.LongTensor { 1, 1, 2, 2 })
      assert.close(plainAttention(q, repeated, repeated), attention(q, k, k, { enableGqa = true }))
   end)

   it('refuses what does not fit', function()
      local x = random { 2, 3 }
      assert.error_matches(function() attention(x, x:t(), x) end, 'do not fit each other')
      assert.error_matches(
         function() attention(x, x, x, { attnMask = x }) end,
         'scores of size 2x2'
      )
      assert.error_matches(function() attention(x, x, x, { dropoutP = 2 }) end, 'probability 2')
      assert.error_matches(function() attention(x, x, x:float()) end, 'Float')
   end)
end)
