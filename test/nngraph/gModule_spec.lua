local gradcheck = require 'test.support.gradcheck'
local tree = require 'torch.internal.tree'

local function input() return nn.Identity()() end
local function copy(value) return (nn.utils.recursiveCopy(nil, value)) end

-- A gated recurrent cell, from {x, h} to {scores, h}, with a split and nodes used several times.
local function cell()
   local x, h = input(), input()
   local sums = nn.CAddTable() { nn.Linear(3, 4)(x), nn.Linear(2, 4)(h) }
   local keep, write = nn.SplitTable(2)(nn.View(-1, 2, 2)(sums)):split(2)
   local nextH = nn.CAddTable() { nn.CMulTable() { nn.Sigmoid()(keep), h }, nn.Tanh()(write), h }
   return nn.gModule({ x, h }, { nn.Linear(2, 3)(nextH), nextH })
end

local function sample() return { torch.randn(5, 3), torch.randn(5, 2) } end

-- A random network on vectors of 3, and its forward pass written with plain calls.
local function randomNetwork()
   local nodes, steps, isUsed, outputs, last = { input() }, {}, {}, {}, {}
   for i = 2, 12 do
      local a, b = torch.random(i - 1), torch.random(i - 1)
      local module = a == b and nn.Linear(3, 3) or i % 2 == 0 and nn.CMulTable() or nn.CAddTable()
      nodes[i], steps[i] = module(a == b and nodes[a] or { nodes[a], nodes[b] }), { module, a, b }
      isUsed[a], isUsed[b] = true, true
   end
   for i, node in ipairs(nodes) do
      if not isUsed[i] then
         outputs[#outputs + 1], last[#last + 1] = node, i
      end
   end
   local function reference(x)
      local values, total = { x }, 0
      for i = 2, #nodes do
         local module, a, b = unpack(steps[i])
         values[i] = module:forward(a == b and values[a] or { values[a], values[b] })
      end
      for _, i in ipairs(last) do
         total = values[i] + total
      end
      return total
   end
   return nn.gModule({ nodes[1] }, { #outputs > 1 and nn.CAddTable()(outputs) or outputs[1] }),
      reference
end

describe('nn.gModule', function()
   it('agrees with autograd on plain calls, for random networks', function()
      for _ = 1, 20 do
         local net, reference = randomNetwork()
         local x, gradOutput = torch.rand(2, 3), torch.randn(2, 3)
         local _, gradients = net:getParameters()
         gradients:zero()
         local got = copy { net:forward(x), net:backward(x, gradOutput), gradients }
         gradients:zero()
         net:requireGrad()
         local y = reference(x:requireGrad())
         y:backward(gradOutput)
         assert.close({ y, x.grad, gradients }, got)
      end
   end)

   it('gives the same gradients in one sweep, in halves, and as an update', function()
      local net, x, gradOutput = cell(), sample(), sample()
      local parameters, gradients = net:getParameters()
      net:zeroGradParameters()
      net:forward(x)
      local expected = copy { net:backward(x, gradOutput, 0.5), gradients }
      gradients:zero()
      local gradInput = net:updateGradInput(x, gradOutput)
      assert.are.equal(0, gradients:norm())
      net:accGradParameters(x, gradOutput, 0.5)
      assert.close(expected, { gradInput, gradients })
      local stepped = parameters - gradients
      net:accUpdateGradParameters(x, gradOutput, 0.5)
      assert.close(stepped, parameters)
   end)

   it('calls the halves that a program has overridden', function()
      local net, calls = cell(), {}
      net:get(1).accGradParameters = function() calls.module = true end
      net.accGradParameters = function(...)
         calls.net = true
         return nn.gModule.accGradParameters(...)
      end
      net(sample(), sample())
      assert.are.same({ module = true, net = true }, calls)
   end)

   it('unrolls on tracked input with no clones, and keeps none of the values', function()
      local net = cell()
      gradcheck(function(x, h)
         local first = net:forward { x, h }
         local second = net:forward(first)
         return first[1] + second[1]
      end, sample(), { second = true })
      assert.is_nil(net.outnode.data.input)
      assert.raises(function() net:backward(sample(), sample()) end, 'needs a forward pass')
   end)

   it('orders parameters depth first from the last node found', function()
      local function marked(mark, node)
         local add = nn.Add(1)
         add.bias:fill(mark)
         return add(node)
      end
      local x = input()
      local net = nn.gModule({ x }, { marked(3, marked(2, x)), marked(1, x) })
      assert.close({ 2, 3, 1 }, (net:getParameters()))
   end)

   it('sums gradients that are tables, and follows a change of batch size', function()
      local x = input()
      local net = nn.gModule({ x }, { nn.CAddTable()(x), nn.SelectTable(2)(x), nn.CAddTable()(x) })
      for size = 3, 1, -1 do
         local one = torch.ones(size)
         local _, gradInput = net({ one, one }, { one, one * 10, one * 100 })
         assert.close({ one * 101, one * 111 }, gradInput)
      end
   end)

   it('skips a gradInput that a program has set to nil', function()
      local x, dead = input(), nn.Linear(2, 2)
      local net = nn.gModule({ x }, { nn.CAddTable() { dead(x), x } })
      dead.gradInput = nil
      assert.close({ 1, 2 }, select(2, net(torch.ones(2), torch.Tensor { 1, 2 })))
   end)

   it('mends a result table that a program has changed', function()
      local net, x, gradOutput = cell(), sample(), sample()
      local expected = copy { net(x, gradOutput) }
      table.insert(net.output, 'more')
      table.insert(net.gradInput, 1, 'more')
      assert.close(expected, { net(x, gradOutput) })
   end)

   it('may be fed its own output', function()
      local a, b, pair = input(), input(), input()
      local first, second = pair:split(2)
      for _, swap in ipairs {
         nn.gModule({ a, b }, { b, a }),
         nn.gModule({ pair }, { second, first }),
      } do
         local x = sample()
         assert.close(x, swap:forward(swap:forward(x)))
      end
   end)

   it('survives sharing, saving, clearing and a change of type', function()
      local net, x, gradOutput = cell(), sample(), sample()
      local twin = net:clone('weight', 'bias')
      net:findModules('nn.Linear')[1].weight:mul(2)
      local expected = copy { net(x, gradOutput) }
      assert.close(expected, { twin(x, gradOutput) })
      assert.close(expected, { torch.deserialize(torch.serialize(net))(x, gradOutput) })
      assert.is_true(#torch.serialize(net) > #torch.serialize(net:clearState()))
      assert.are.equal('torch.FloatTensor', twin:float().outnode.data.input[1]:type())
      local floats = tree.map({ x, gradOutput, expected }, function(t) return t:float() end)
      assert.close(floats[3], { twin(floats[1], floats[2]) })
   end)

   it('runs the modules that replace others', function()
      local x = input()
      local net = nn.gModule({ x }, { nn.Tanh()(x) })
      net:forward(torch.ones(1))
      net:replace(function(m) return torch.type(m) == 'nn.Tanh' and nn.MulConstant(3) or m end)
      assert.close({ 3 }, net:forward(torch.ones(1)))
      assert.are.equal('nn.MulConstant', torch.type(net:get(2)))
   end)

   it('may be deeper than the Lua stack', function()
      local first = input()
      local last = first
      for _ = 1, 10000 do
         last = nn.Identity()(last)
      end
      assert.close({ 7 }, nn.gModule({ first }, { last }):forward(torch.Tensor { 7 }))
   end)

   it('can be collected after it has run', function()
      local held = setmetatable({ cell() }, { __mode = 'v' })
      if held[1] then held[1](sample(), sample()) end
      collectgarbage()
      collectgarbage()
      assert.is_nil(held[1])
   end)

   it('names the node that fails, where it was declared and what it was given', function()
      local x = input()
      local gate, line = nn.Linear(3, 2)(x):annotate { name = 'gate' }, debug.getinfo(1).currentline
      local net = nn.gModule({ x }, { gate })
      net.name = 'tiny'
      local function forward() net:forward(torch.ones(2, 4)) end
      assert.raises(forward, "node 'gate' (nn.Linear)", 'spec.lua]:' .. line, 'of tiny', '2x4')
   end)

   it('refuses the wrong number of values', function()
      local net, x = cell(), input()
      assert.raises(function() net:forward(torch.ones(2)) end, 'a table of 2 inputs')
      net:forward(sample())
      assert.raises(function() net:accGradParameters() end, 'updateGradInput first')
      assert.raises(function() net:backward(sample(), { torch.ones(2) }) end, '2 gradOutputs')
      net = nn.gModule({ x }, { x:split(3) })
      assert.raises(function() net:forward(sample()) end, 'split(3) cannot split {5x3')
   end)

   it('refuses a network with loose ends', function()
      local function refuses(words, build)
         assert.raises(function() nn.gModule(build(input(), input())) end, words)
      end
      refuses('is unused', function(a, b) return { a, b }, { a } end)
      refuses('is listed twice', function(a) return { a, a }, { a } end)
      refuses('not among the inputs', function(a, b) return { a }, { a, b } end)
      refuses('part 2 of a split', function(a) return { a }, { (a:split(2)) } end)
      refuses('does not connect', function(a) return { a }, { nn.Tanh()(a) and a } end)
      refuses('outputs[1] is nil', function(a) return { a }, {} end)
      refuses('must be a list', function(a) return a, { a } end)
      refuses('inputs of its own', function(a)
         local inner = nn.Tanh()(a)
         return { inner }, { inner }
      end)
   end)
end)

describe('the sum of the gradients of a node', function()
   it('takes that of a number for nothing', function()
      local scores, label = nn.Identity()(), nn.Identity()()
      local function loss() return nn.ClassNLLCriterion() { scores, label } end
      local net = nn.gModule({ scores, label }, { nn.CAddTable() { loss(), loss() } })
      local scored = { torch.Tensor { -1, -2 }, 2 }
      assert.close({ 4 }, net:forward(scored))
      assert.close({ 0, -2 }, net:backward(scored, torch.ones(1))[1])
   end)
end)
