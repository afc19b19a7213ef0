-- Random programs, run eagerly and as graphs under each pass alone and under all together.
local draw = require 'test.support.draw'

local F = nn.functional

local PROGRAMS = tonumber(os.getenv('GRAPH_PROGRAMS')) or 60
local PASSES = {
   'simplify',
   'fold',
   'cse',
   'dce',
   'group',
   'foldNorm',
   'fuse',
   'nhwc',
   'pack',
   'chain',
   'plan',
}

-- Every value has this shape, so any can go anywhere. Equal sizes let dimensions change places.
local N, C = 2, 4
local ACTIVATIONS =
   { F.relu, F.silu, F.gelu, torch.tanh, torch.sigmoid, torch.neg, torch.sin, F.leakyRelu }

-- Each kind draws its choices, and returns a step: a function of the states and two earlier values.
local KINDS = {
   function()
      local f = draw.oneOf(ACTIVATIONS)
      return function(_, x) return f(x) end
   end,
   function()
      local f = draw.oneOf { F.add, F.add, F.sub, F.mul, torch.add }
      return function(_, x, y) return f(x, y) end
   end,
   function()
      local a = draw.oneOf { 1, 0.5, -1 }
      return function(_, x) return x * a end
   end,
   function()
      local weight, bias = draw.integer(1, 2), draw.boolean()
      return function(s, x)
         return F.conv2d(x, s.filters[weight], { padding = 1, bias = bias and s.vectors[1] or nil })
      end
   end,
   function()
      local first, second, bias = draw.integer(1, 3), draw.integer(1, 3), draw.boolean()
      return function(s, x)
         return F.mul(
            F.linear(x, s.matrices[first], { bias = bias and s.vectors[2] or nil }),
            F.linear(x, s.matrices[second])
         )
      end
   end,
   function()
      local sizes = draw.oneOf { { C }, { C, 1, 1 }, { C, 1 } }
      return function(s, x) return F.add(x, s.vectors[1]:view(unpack(sizes))) end
   end,
   function()
      local training, residual, convolved = draw.boolean(), draw.boolean(), draw.boolean()
      local given = not training and draw.boolean()
      return function(s, x, y)
         if convolved then x = F.conv2d(x, s.filters[1], { padding = 1 }) end
         local mean, variance = s.mean, s.variance
         if not training then
            mean, variance = mean:clone(), variance:clone()
         end
         if given then
            mean, variance = s.given[1], s.given[2]
         end
         local norm = F.batchNorm(
            x,
            mean,
            variance,
            { weight = s.vectors[2], training = training, eps = 0.1 }
         )
         return F.relu(residual and norm + y or norm)
      end
   end,
   function()
      return function(s, x) return F.silu(F.groupNorm(x, 2, { weight = s.vectors[1] })) end
   end,
   function()
      return function(_, x) return F.avgPool2d(x, 3, { stride = 1, padding = 1 }) end
   end,
   function()
      local dim = draw.integer(1, 4)
      return function(_, x) return F.softmax(x, { dim = dim }) end
   end,
   function()
      local a, b, copied = draw.integer(2, 4), draw.integer(2, 4), draw.boolean()
      return function(_, x)
         x = x:transpose(a, b)
         return copied and x:contiguous() or x
      end
   end,
   function()
      local dim = draw.integer(2, 4)
      return function(_, x, y) return torch.cat(x:narrow(dim, 2, 3), y:narrow(dim, 1, 1), dim) end
   end,
   function()
      return function(_, x) return x:reshape(N * C, C * C):t():reshape(N, C, C, C) end
   end,
   function()
      local dim = draw.integer(1, 4)
      return function(_, x) return x:mean(dim):expandAs(x) end
   end,
   function()
      return function(_, x) return F.dropout(x, { p = 0.3 }) end
   end,
   function()
      return function(_, x, y) return x + y:detach() end
   end,
   function()
      return function(_, x) return torch.cmul(x, torch.range(1, C):div(C):expand(N, C, C, C)) end
   end,
   function()
      local dim = draw.integer(1, 4)
      return function(_, x, y)
         local result = x:clone()
         local before = result:transpose(3, 4)
         result:select(dim, 2):add(y:select(dim, 1)):mul(0.5)
         return before
      end
   end,
   function()
      return function(s, x)
         local before = s.memory + 0
         s.memory:mul(0.5):add(x:detach())
         return x + before
      end
   end,
}

local function drawProgram()
   local steps = {}
   for i = 1, draw.integer(3, 14) do
      local repeated = i > 1 and draw.number() > 0.8 and draw.oneOf(steps)
      steps[i] = repeated
         or { draw.oneOf(KINDS)(), draw.integer(math.max(i - 1, 1), i + 1), draw.integer(1, i + 1) }
   end
   local second = draw.integer(1, #steps + 2)
   return function(states, ...)
      local values = { ... }
      for _, step in ipairs(steps) do
         values[#values + 1] = step[1](states, values[step[2]], values[step[3]])
      end
      return values[#values], values[second]
   end
end

-- The results of two calls, their gradients, and the states afterwards.
local function outcome(program, seed, tracked, passes)
   draw.seed(seed)
   torch.manualSeed(seed)
   local leaves = {}
   local function tensors(count, ...)
      local list = {}
      for i = 1, count do
         list[i] = draw.tensor({ ... }, -0.5, 0.5)
         if tracked and draw.number() > -0.5 then leaves[#leaves + 1] = list[i]:requireGrad() end
      end
      return list
   end
   local states =
      { filters = tensors(2, C, C, 3, 3), matrices = tensors(3, C, C), vectors = tensors(2, C) }
   states.mean, states.variance, states.memory =
      draw.tensor { C }, draw.tensor({ C }, 1, 2), draw.tensor { N, C, C, C }
   states.given = { draw.tensor { C }, draw.tensor({ C }, 1, 2) }
   local function f(...) return program(states, ...) end
   local run, results = passes == 'eager' and f or nn.Graph(f, { passes = passes }), {}
   local inputs = tensors(2, N, C, C, C)
   for i = 1, 2 do
      local a, b = run(unpack(inputs))
      results[i] = { a:detach():clone(), b:detach():clone() }
      if a:requiresGrad() then
         (F.sum(F.mul(a, draw.tensor { N, C, C, C })) + F.sum(b)):backward()
      end
   end
   for i, leaf in ipairs(leaves) do
      leaves[i] = leaf.grad or torch.zeros(leaf:size())
   end
   return { results, leaves, states.mean, states.variance, states.memory }
end

describe('a random program', function()
   for seed = 1, PROGRAMS do
      it(
         'gives the values and gradients of eager code under any passes, for seed ' .. seed,
         function()
            draw.seed(seed * 7919)
            local program = drawProgram()
            for _, tracked in ipairs { false, true } do
               local expected = outcome(program, seed, tracked, 'eager')
               assert.close(expected, outcome(program, seed, tracked, nil))
               assert.close(expected, outcome(program, seed, tracked, PASSES))
               for _, pass in ipairs(PASSES) do
                  assert.close(expected, outcome(program, seed, tracked, { pass }))
               end
            end
         end
      )
   end
end)
