local shell = require 'test.support.shell'

local function input() return nn.Identity()() end

describe('the syntax of nngraph', function()
   local one, two = torch.DoubleTensor { 1 }, torch.DoubleTensor { 2 }

   it('chains modules with minus signs', function()
      local a, b = -nn.MulConstant(2), -nn.Identity()
      local out = { a - nn.MulConstant(3), b } - nn.CAddTable() - nn.MulConstant(10)
      assert.close({ 80 }, nn.gModule({ a, b }, { out }):forward { one, two })
   end)

   it('still runs a module or a criterion that is called on tensors', function()
      assert.close({ 3 }, nn.CAddTable() { one, two })
      assert.close({ 1, { -2 } }, { nn.MSECriterion()(one, two) })
   end)

   it('nests outputs, and splits into one', function()
      local x = input()
      local a = x:split(1)
      local net = nn.gModule({ x }, { nngraph.nest { a, a, { nn.MulConstant(2)(a) } } })
      local output, gradInput = net({ one }, { one, one, { two } })
      assert.close({ one, one, { two } }, output)
      assert.close({ { 6 } }, gradInput)
   end)

   it('makes a node of a criterion, tracked or not', function()
      local x, y = input(), input()
      local net = nn.gModule({ x, y }, { nn.MSECriterion() { x, y } })
      assert.close({ { 1 }, { { -4 }, { 0 } } }, { net({ one, two }, two) })
      local tracked = one:clone():requireGrad()
      net:forward({ tracked, two }):backward()
      assert.close({ -2 }, tracked.grad)
      assert.close({ 0 }, net:forward { two, two })
   end)

   it('says what is wrong with an argument', function()
      local x = input()
      assert.raises(function() nn.Tanh()(nil) end, 'inputs[1] is nil')
      assert.raises(function() nn.CAddTable() { x, nil, input() } end, 'inputs[2] is nil')
      assert.raises(function() nn.Tanh()(nn.Identity()) end, 'nn.Identity(...)()')
      assert.raises(function() nn.CAddTable() { x, one } end, 'inputs[2]', 'not a node')
      assert.raises(function() nn.CAddTable()(x, x) end, '{input1, input2}')
      assert.raises(function() nn.CAddTable() { x, x } end, 'passed twice')
      assert.raises(function() return x - x end, 'expected a module')
      assert.raises(function() x:split(0) end, 'positive integer')
      assert.raises(function() x:split(2 ^ 53) end, 'up to 7999')
      assert.raises(function() nngraph.nest {} end, 'not empty')
   end)
end)

describe('inspecting a network', function()
   it('names nodes after local variables, unless they have a name', function()
      local source = input()
      local named = nn.Tanh()(source):annotate { name = 'own' }
      nngraph.annotateNodes()
      assert.are.equal('source', source.data.annotations.name)
      assert.are.equal('own', named.data.annotations.name)
   end)

   it('draws names, modules, shapes and attributes', function()
      local x = nn.Linear(3, 2)():annotate { name = 'a "b"', graphAttributes = { color = 'red' } }
      local net = nn.gModule({ x }, { x })
      net:forward(torch.ones(4, 3))
      local text = graph.dot(net.fg)
      assert.matches('color="red", label="a \\"b\\" (1)\\nmodule = nn.Linear', text, 1, true)
      assert.matches('input = {4x3 DoubleTensor}', text, 1, true)
      assert.matches(
         '[label="a \\"b\\"\\nnn.Linear(3 -> 2)"]',
         nngraph.simple_print.dot(net.fg),
         1,
         true
      )
   end)

   it('draws a failing node in red when debugging', function()
      local result = shell.th {
         '-e',
         [[require 'nngraph'
           nngraph.setDebug(true)
           local x = nn.Linear(3, 2)()
           local net = nn.gModule({ x }, { x })
           print(select(2, pcall(net.forward, net, torch.ones(4))))
           print(io.open('nngraph_1in_1out.dot'):read('*a'))]],
      }
      assert.matches('see nngraph_1in_1out%..*fillcolor="red", label="[^"]*nn.Linear', result.out)
   end)
end)
