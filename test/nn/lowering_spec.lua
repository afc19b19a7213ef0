local draw = require 'test.support.draw'
local firstOrder = require 'test.support.gradcheck'

local F, ops = nn.functional, torch.ops

local function T(...) return draw.tensor { ... } end

local function gradcheck(f, inputs) firstOrder(f, inputs, { second = true }) end

local function opsOf(f, ...)
   local graph = nn.Graph(f, { passes = {} })
   graph(...)
   return graph:stats().ops
end

describe('a captured linear layer', function()
   it('is one instruction, whatever the dimensions of its input', function()
      for _, x in ipairs { T(4), T(3, 4), T(2, 3, 4) } do
         assert.are.same({ linear = 1 }, opsOf(nn.Linear(4, 5), x))
      end
   end)

   it('takes in a residual and an activation, over rows that are not evenly spaced', function()
      local layer = nn.Linear(4, 4)
      local function f(x)
         local turned = x:transpose(1, 2)
         return F.relu(layer(turned) + turned:clone())
      end
      local x, graph = T(2, 3, 4), nn.Graph(f, { passes = { 'fuse' } })
      assert.close(f(x), graph(x))
      assert.are.equal(1, graph:stats().ops.fusedLinear)
   end)

   it('reads rows that a graph has laid out otherwise than the capture did', function()
      local weight = T(5, 4)
      local function f(x) return F.linear(F.conv2d(x, torch.ones(3, 3, 1, 1)), weight) end
      local x = T(2, 3, 4, 4)
      assert.close(f(x), nn.Graph(f, { passes = { 'nhwc', 'simplify' } })(x))
   end)
end)

describe('cross entropy', function()
   local labels, weight = torch.LongTensor { 2, -100, 5, 1 }, torch.Tensor { 1, 2, 0, 3, 0.5 }

   it('is one instruction', function()
      local function each(x, y) return F.crossEntropy(x, y, { reduction = 'none' }) end
      assert.are.equal(1, opsOf(each, T(4, 5), labels).crossEntropy)
   end)

   for _, options in ipairs {
      {},
      { reduction = 'sum', labelSmoothing = 0.2 },
      { reduction = 'none', weight = weight },
      { weight = weight },
   } do
      it('is the loss of a log-softmax, to second order #kernel', function()
         local x = T(4, 5)
         local function f(scores) return F.crossEntropy(scores, labels, options) end
         local reduction = options.reduction or 'mean'
         local logs, smoothing = F.logSoftmax(x, { dim = 2 }), options.labelSmoothing or 0
         assert.close(ops.labelLoss(logs, labels, options.weight, -100, smoothing, reduction), f(x))
         gradcheck(f, { x })
      end)
   end

   it('has a row for each position of a transposed sequence #kernel', function()
      local x, y = T(2, 3, 5), torch.LongTensor { { 1, 2, 3 }, { 5, 4, 1 } }
      local turned, each = x:transpose(2, 3), { reduction = 'none' }
      assert.close(F.crossEntropy(turned:contiguous(), y, each), F.crossEntropy(turned, y, each))
   end)
end)

describe('attention', function()
   local q, k, v = T(2, 4, 3, 5), T(2, 2, 7, 5), T(2, 2, 7, 6)
   local function repeated(x) return x:index(2, torch.LongTensor { 1, 1, 2, 2 }) end

   it('lets neighbouring heads share a key and a value without copying them', function()
      local function f(...) return F.scaledDotProductAttention(..., k, v, { enableGqa = true }) end
      assert.close(F.scaledDotProductAttention(q, repeated(k), repeated(v)), f(q))
      assert.is_nil(opsOf(f, q).copy)
   end)

   it('gives the last queries of a causal sequence, and their log-sum-exp #kernel', function()
      local all = T(2, 4, 7, 5)
      local last = all:narrow(3, 5, 3)
      local out, logSumExp = ops.groupedAttention(last, k, v, nil, 0.5, true, 4, 0)
      local options = { enableGqa = true, isCausal = true, scale = 0.5 }
      assert.close(F.scaledDotProductAttention(all, k, v, options):narrow(3, 5, 3), out)
      local scores = F.matmul(last:narrow(3, 1, 1), repeated(k):narrow(3, 1, 5):transpose(3, 4))
      assert.close(F.logsumexp(scores * 0.5, 4), logSumExp:narrow(3, 1, 1))
   end)

   it('has derivatives to second order with grouped heads, an offset and a mask #kernel', function()
      local function f(query, key, value, mask)
         return (ops.groupedAttention(query, key, value, mask, 0.5, true, 1, 0))
      end
      gradcheck(f, { T(1, 4, 2, 2), T(1, 2, 3, 2), T(1, 2, 3, 2) })
      gradcheck(f, { T(1, 2, 2, 2), T(1, 1, 3, 2), T(1, 1, 3, 2), T(2, 3) })
   end)

   it('tells apart the gradients of one tensor in three places, to second order', function()
      gradcheck(function(x) return F.scaledDotProductAttention(x, x, x) end, { T(3, 2) })
   end)

   it('gives its mask a gradient in a graph', function()
      local function f(query, mask)
         return F.scaledDotProductAttention(query, query, query, { attnMask = mask }):sum()
      end
      local query, mask = T(3, 2):requireGrad(), T(3, 3)
      assert.are.equal(1, opsOf(f, query, mask).scaledDotProductAttention)
      assert.are.equal(1, opsOf(f, query, mask:requireGrad()).attentionMaskGrad)
      local leaves = { query, mask }
      assert.close(
         torch.autograd.grad(f(query, mask), leaves),
         torch.autograd.grad(nn.Graph(f)(query, mask), leaves)
      )
   end)
end)
