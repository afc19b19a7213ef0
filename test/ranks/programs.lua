-- Random programs on random layouts, against the same programs on local tensors. All ranks draw
-- alike. GLOBAL_PROGRAMS sets how many there are, and GLOBAL_SEED the first.
local anyLayout = require 'test.ranks.anyLayout'
local check = require 'test.ranks.check'

local F, random = nn.functional, torch.random

local function pick(list) return list[random(#list)] end
local function sizesOf(x) return x.shape:totable() end
local function tensorOf(sizes)
   return #sizes > 0 and torch.randn(unpack(sizes)) or torch.randn(1):view(torch.LongStorage())
end

-- Each step draws its settings for a tensor of these sizes, and gives a function of that tensor and
-- of new ones, followed by the sizes of those. It gives nothing where it does not apply.
local STEPS = {}

local function anyDim(sizes) return random(#sizes) end

local function with(sizes, dim, size)
   sizes = { unpack(sizes) }
   sizes[dim] = size
   return sizes
end

local function broadcastable(sizes)
   local other = {}
   for dim = random(#sizes), #sizes do
      other[#other + 1] = random(3) == 1 and 1 or sizes[dim]
   end
   return other
end

function STEPS.unary()
   return pick {
      torch.tanh,
      F.silu,
      F.relu,
      function(x) return x * 0.5 end,
      function(x) return 1 - x end,
   }
end

function STEPS.binary(sizes)
   local f = pick { F.add, F.sub, F.mul, F.maximum }
   return f, broadcastable(sizes)
end

function STEPS.twice()
   return function(x) return F.add(x, F.mul(x, torch.sigmoid(x))) end
end

function STEPS.constant(sizes)
   local other = tensorOf(broadcastable(sizes))
   return function(x) return F.mul(x, other) end
end

function STEPS.reduce(sizes)
   local f, how =
      pick { F.sum, F.mean, F.amax, F.amin, torch.linalg.vectorNorm }, { dim = anyDim(sizes) }
   how.keepdim = #sizes == 1 or random(2) == 1
   return function(x) return f(x, how) end
end

function STEPS.along(sizes)
   local dim = anyDim(sizes)
   return pick {
      function(x) return F.softmax(x, { dim = dim }) end,
      function(x) return F.logSoftmax(x, { dim = dim }) end,
      function(x) return F.logsumexp(x, dim, { keepdim = true }) end,
      function(x) return x:cumsum(dim) end,
      function(x) return torch.tanh(x):prod(dim) end,
      function(x) return F.flip(x, dim) end,
   }
end

function STEPS.transpose(sizes)
   local a, b = anyDim(sizes), anyDim(sizes)
   return function(x) return x:transpose(a, b) end
end

function STEPS.reshape(sizes)
   local left, shape = torch.LongTensor(sizes):prod(), {}
   for _ = 1, random(4) - 1 do
      local size = random(6)
      if left % size == 0 then
         shape[#shape + 1], left = size, left / size
      end
   end
   table.insert(shape, random(#shape + 1), left)
   return function(x) return x:contiguous():view(unpack(shape)) end
end

function STEPS.slice(sizes)
   local dim = anyDim(sizes)
   local first = random(sizes[dim])
   local length = random(sizes[dim] - first + 1)
   if #sizes > 1 and random(2) == 1 then
      return function(x) return x:select(dim, first) end
   end
   return function(x) return x:narrow(dim, first, length) end
end

function STEPS.expand(sizes)
   if #sizes < 4 then
      return function(x) return x:expand(2, unpack(sizes)) end
   end
end

function STEPS.write(sizes)
   local dim = anyDim(sizes)
   local first = random(sizes[dim])
   return function(x, y)
      x = x:clone()
      x:narrow(dim, first, 1):mul(2):add(y)
      return x
   end,
      with(sizes, dim, 1)
end

function STEPS.cat(sizes)
   local dim = anyDim(sizes)
   return function(x, y) return F.cat({ y, x }, { dim = dim }) end, with(sizes, dim, random(3))
end

function STEPS.index(sizes)
   local dim = anyDim(sizes)
   local index = torch.LongTensor(random(5)):random(sizes[dim])
   return function(x) return x:index(dim, index) end
end

function STEPS.linear(sizes)
   local width = random(6)
   local function linear(x, w, b) return F.linear(x, w, { bias = b }) end
   return linear, { width, sizes[#sizes] }, { width }
end

function STEPS.matmul(sizes)
   local other = random(2) == 1 and #sizes > 2 and { unpack(sizes, 1, #sizes - 2) } or {}
   other[#other + 1], other[#other + 2] = sizes[#sizes], random(5)
   return F.matmul, other
end

function STEPS.layerNorm(sizes)
   local width = sizes[#sizes]
   if width < 3 then return end
   local function normalise(x, w, b)
      return F.layerNorm(x, width, { weight = w, bias = b, eps = 0.1 })
   end
   return normalise, { width }, { width }
end

function STEPS.attention(sizes)
   if #sizes ~= 4 then return end
   local keys = with(sizes, 2, pick { sizes[2], 1, sizes[2] % 2 == 0 and 2 or 1 })
   local how = { isCausal = random(2) == 1, enableGqa = true }
   return function(q, k, v) return F.scaledDotProductAttention(q, k, v, how) end, keys, keys
end

function STEPS.crossEntropy(sizes)
   if #sizes ~= 2 then return end
   local labels = torch.LongTensor(sizes[1]):random(sizes[2])
   local how =
      { reduction = 'none', labelSmoothing = pick { 0, 0.1 }, ignoreIndex = pick { -100, 1 } }
   return function(x) return F.crossEntropy(x, labels, how) end
end

function STEPS.convolution(sizes)
   if #sizes ~= 4 then return end
   local planes = random(4)
   local function convolve(x, w, b)
      x = F.conv2d(x, w, { bias = b, padding = 1 })
      return F.avgPool2d(x, 2)
   end
   return convolve, { planes, sizes[2], 2, 2 }, { planes }
end

function STEPS.batchNorm(sizes)
   if #sizes < 2 or sizes[1] < 3 then return end
   local function normalise(x, w)
      return F.batchNorm(x, nil, nil, { weight = w, training = true, eps = 0.1 })
   end
   return normalise, { sizes[2] }
end

function STEPS.layout(sizes, mesh)
   local list = anyLayout.list(mesh, sizes)
   return function(x) return x.sbp and x:toGlobal { sbp = list } or x end
end

local NAMES = require('torch.internal.tree').keys(STEPS)

-- The program as a function, its inputs, and a text that describes it.
local function randomProgram(mesh)
   local shape = {}
   for dim = 1, random(4) do
      shape[dim] = random(6)
   end
   local inputs, steps, text = { tensorOf(shape) }, {}, {}
   local x = inputs[1]
   while #steps < 6 do
      local name = pick(NAMES)
      local drawn = { STEPS[name](sizesOf(x), mesh) }
      if drawn[1] then
         local step = { f = drawn[1], first = #inputs + 1, last = #inputs + #drawn - 1 }
         for i = 2, #drawn do
            table.insert(inputs, tensorOf(drawn[i]))
         end
         x = step.f(x, unpack(inputs, step.first, step.last))
         steps[#steps + 1], text[#steps + 1] = step, name .. ' to ' .. table.concat(sizesOf(x), 'x')
      end
   end
   local function run(y, ...)
      local all = { y, ... }
      for _, step in ipairs(steps) do
         y = step.f(y, unpack(all, step.first, step.last))
      end
      return y
   end
   return run, inputs, table.concat(text, ', ')
end

local function gradientOf(x) return x.grad and x.grad:fullTensor() or torch.zeros(x.shape) end

local function compare(run, inputs, mesh, layouts, wrap)
   local alone, globals = {}, {}
   for i, x in ipairs(inputs) do
      alone[i], globals[i] =
         x:clone():requireGrad(), anyLayout.spread(x, mesh, layouts[i]):requireGrad()
   end
   local expected, actual = run(unpack(alone)), wrap(run)(unpack(globals))
   check.close(expected:detach(), actual:fullTensor():detach(), 1e-8)
   local seed = tensorOf(sizesOf(expected))
   expected:backward(seed)
   actual:backward(anyLayout.spread(seed, mesh, anyLayout.list(mesh, sizesOf(seed))))
   for i, x in ipairs(globals) do
      check.close(gradientOf(alone[i]), gradientOf(x), 1e-7)
   end
end

local function tryPrograms(wrap, count, ranks)
   local first = tonumber(os.getenv('GLOBAL_SEED')) or 1
   for seed = first, first + (tonumber(os.getenv('GLOBAL_PROGRAMS')) or count) - 1 do
      torch.manualSeed(seed)
      require('test.support.draw').seed(seed)
      local mesh, layouts, names = anyLayout.mesh(ranks), {}, {}
      local run, inputs, text = randomProgram(mesh)
      for i, x in ipairs(inputs) do
         layouts[i] = anyLayout.list(mesh, sizesOf(x))
         names[i] = table.concat(sizesOf(x), 'x') .. ' ' .. tostring(require('pl.List')(layouts[i]))
      end
      local ok, problem = pcall(compare, run, inputs, mesh, layouts, wrap)
      if not ok then
         error(
            ('%s\nwith the seed %d on %s: %s, of %s'):format(
               problem,
               seed,
               mesh,
               text,
               table.concat(names, '; ')
            ),
            0
         )
      end
   end
end

return {
   {
      'have the values and the gradients of local ones',
      function(_, ranks)
         tryPrograms(function(f) return f end, 150, ranks)
      end,
   },
   { 'have those in a graph too', function(_, ranks) tryPrograms(nn.Graph, 100, ranks) end },
}
