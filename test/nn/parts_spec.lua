require 'optim'
local T = require('test.support.layers').T

local F, V, own = nn.functional, torch.DoubleTensor, {}

local Stack, Block = torch.class('parts.Stack', 'nn.Block', own)

function Stack:__init()
   Block.__init(self)
   self.head = nn.Linear(2, 1)
   self.layers = { nn.Linear(2, 2), nn.Dropout() }
   self.byName = { b = nn.Linear(2, 2, false), a = { self.head } }
end

function Stack:compute(x) return self.head(self.byName.b(self.layers[2](self.layers[1](x)))) end

local function names(module)
   local list = {}
   for name in module:namedParameters() do
      table.insert(list, name)
   end
   return table.concat(list, ' ')
end

local function train(model, optimizer, x)
   optimizer:zeroGrad()
   F.sum(model(x or torch.ones(1, 2))):backward()
   optimizer:step()
end

-- Whether a step changes a tensor that `get` gives.
local function moves(get, model, optimizer, x)
   local before = get():detach():clone()
   train(model, optimizer, x)
   return not before:equal(get():detach())
end

describe("the modules in a block's tables", function()
   it('are its parts, each once and in a fixed order', function()
      local block = Stack()
      assert.equal(
         'head.weight head.bias byName.b.weight layers.0.weight layers.0.bias',
         names(block)
      )
      assert.is_true(rawequal(block.head.bias, block:namedParameters()['head.bias']))
      block:evaluate()
      assert.is_false(block.layers[2].train)
      local copy = Stack()
      copy:evaluate()
      copy:loadStateDict(block:stateDict())
      assert.close(block(T(1, 2):fill(1)), copy(T(1, 2):fill(1)))
      assert.is_true(block:clone('weight').layers[1].weight:isSetTo(block.layers[1].weight))
   end)

   it('are replaced wherever they are held', function()
      local block = Stack()
      block:replace(function(module) return module == block.head and nn.Tanh() or module end)
      assert.is_true(torch.type(block.head) == 'nn.Tanh' and block.byName.a[1] == block.head)
   end)

   it('may refer back to the block', function()
      local outer, inner = Stack(), Stack()
      outer.children, inner.owners = { inner }, { outer }
      assert.equal(10, #outer:parameters())
      assert.equal(5 + 5, #outer:listModules())
   end)

   it('include tracked tensors, which stay parameters when frozen or saved', function()
      local block = Stack()
      block.scale, block.shifts = torch.ones(1):requireGrad(), { torch.ones(2):requireGrad() }
      local copy = torch.deserialize(torch.serialize(block:requireGrad(false)))
      assert.matches('^scale shifts.0 head', names(copy))
      assert.close({ 1 }, copy:stateDict().scale)
   end)

   it('are refused where nothing would find them', function()
      local block = Stack()
      block.output = nn.Tanh()
      assert.raises(function() block(T(1, 2)) end, 'field output', 'another name')
      local Formula = torch.class('parts.Formula', 'nn.Module', own)
      function Formula:compute(x) return self.fc(x) end
      local formula = own.Formula()
      formula.fc = nn.Linear(2, 2)
      assert.raises(function() formula(T(2)) end, 'fc', 'nn.Block')
      formula.compute, formula.forward = false, Formula.compute
      assert.raises(function() nn.Sequential(formula):requireGrad() end, 'fc', 'nn.Block')
   end)
end)

describe('nn.ModuleList and nn.ModuleDict', function()
   it("have PyTorch's keys, and last through a file", function()
      local block = nn.Block()
      block.list = nn.ModuleList({ nn.Linear(1, 1, false) }):insert(1, nn.Tanh())
      block.dict = nn.ModuleDict { z = nn.Mul(), a = nn.Tanh() }
      block.dict.b = nn.Mul()
      local copy = torch.deserialize(torch.serialize(block)):float()
      assert.equal('list.1.weight dict.z.weight dict.b.weight', names(copy))
      assert.same({ 2, 'nn.Tanh' }, { #copy.list, torch.type(copy.list[1]) })
      assert.same({ 'a', 'z', 'b' }, copy.dict:keys())
      assert.equal('torch.FloatTensor', copy.list[2].weight:type())
      assert.raises(function() copy.list(T(1)) end, 'no forward pass')
   end)
end)

describe('a state dict', function()
   it('holds what a Torch7 module lists, and the statistics of the modules that hold it', function()
      local Hand = torch.class('parts.Hand', 'nn.Module', own)
      function Hand:parameters() return { self.gates[1], self.norm.weight, self.fresh() }, {} end
      local hand, hidden = own.Hand(), T(2)
      hand.gates, hand.norm = { T(2) }, nn.BatchNormalization(2)
      function hand.fresh() return hidden end
      assert.equal('gates.0 norm.weight parameters.2', names(hand))
      assert.close(hand.norm.running_var, hand:stateDict()['norm.running_var'])
   end)

   it('needs one key for a tied weight, and takes the last of several', function()
      local first = nn.Linear(1, 1, false)
      local net = nn.Sequential(first, first:clone('weight'))
      net:loadStateDict { ['0.weight'] = V { { 3 } } }
      assert.close({ { 3 } }, net:get(2).weight)
      net:loadStateDict { ['0.weight'] = V { { 4 } }, ['1.weight'] = V { { 5 } } }
      assert.close({ { 5 } }, first.weight)
      assert.equal('0.weight', names(net))
   end)
end)

describe('clipping', function()
   it('limits the total gradient of a tied weight', function()
      local first = nn.Linear(1, 1, false)
      local net = nn.Sequential(first, first:clone('weight')):requireGrad()
      first.weight:detach():fill(2)
      net(V { 1 }):backward()
      nn.utils.clipGradValue(net, 3)
      assert.close({ { 3 } }, first.gradWeight + net:get(2).gradWeight)
   end)

   it('leaves out the old gradient of a frozen layer, as every step does', function()
      local layer = nn.Linear(1, 1, false):requireGrad()
      local optimizer, before = optim.SGD(layer, { lr = 1 }), layer.weight:detach():clone()
      layer(V { 5 }):backward()
      layer:requireGrad(false):updateParameters(1)
      assert.close({ 0, before }, { nn.utils.clipGradNorm(layer, 1):item(), layer.weight })
      optimizer:zeroGrad()
      assert.close({ { 0 } }, layer:requireGrad().gradWeight)
   end)
end)

describe('a model goes on training', function()
   it('through a change of type, with its averages', function()
      local results = {}
      for i, name in ipairs { 'torch.DoubleTensor', 'torch.FloatTensor' } do
         torch.manualSeed(1)
         local layer = nn.Linear(2, 1)
         local optimizer, weight = optim.Adam(layer:parameters()), layer.weight
         train(layer:requireGrad(), optimizer)
         train(layer:type(name), optimizer, V({ { -3, 1 } }):type(name))
         assert.is_true(rawequal(weight, layer.weight))
         results[i] = weight:detach():double()
      end
      assert.close(results[1], results[2], 1e-6)
   end)

   it("though Torch7's conversion leaves an untracked tensor of the program's alone", function()
      local layer, vectors = nn.LookupTable(2, 2), T(2, 2)
      layer.weight = vectors
      assert.same(
         { 'torch.FloatTensor', 'torch.DoubleTensor' },
         { layer:float().weight:type(), vectors:type() }
      )
   end)

   for how, put in pairs {
      ['a field'] = function(model, head) model.head = head end,
      ['a table'] = function(model, head) model.byName.b = head end,
      ['replace'] = function(model, head)
         model:replace(function(module) return module == model.layers[1] and head or module end)
      end,
   } do
      it('with a new head, put in by ' .. how, function()
         local model, head = Stack():requireGrad(), nn.Linear(2, 2)
         local optimizer = optim.SGD(model, { lr = 0.1 })
         model:requireGrad(false):evaluate()
         put(model, head)
         assert.is_true(moves(function() return head.weight end, model, optimizer))
      end)
   end

   it('with a head in a chain after it, but not with a backbone before it', function()
      local net =
         nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2):requireGrad(), nn.Tanh(), nn.Linear(2, 1))
      local optimizer = optim.SGD(net, { lr = 0.1 })
      assert.is_true(moves(function() return net:get(4).weight end, net, optimizer))
      assert.is_false(moves(function() return net:get(1).weight end, net, optimizer))
   end)

   it("by the total gradient of a tensor that two layers hold, in Torch7's passes too", function()
      local net = nn.Sequential(nn.Linear(1, 1, false), nn.Linear(1, 1, false))
      net:get(2).weight = net:get(1).weight:fill(1)
      net(V { 1 }, V { 1 })
      optim.SGD(net, { lr = 0.1 }):step()
      assert.close({ { 0.8 } }, net:get(1).weight)
   end)

   it('with a new weight, but not with a part that was frozen first', function()
      local frozen = nn.Linear(1, 1):requireGrad(false)
      local net = nn.Sequential(nn.Linear(2, 1)):requireGrad():add(frozen)
      local optimizer = optim.SGD(net, { lr = 0.1 })
      net:get(1).weight = T(1, 2)
      assert.is_true(moves(function() return net:get(1).weight end, net, optimizer))
      assert.is_false(moves(function() return frozen.weight end, net, optimizer))
   end)

   it('by one optimizer alone, if a new part has its own', function()
      local net, head = nn.Sequential(nn.Linear(2, 1)):requireGrad(), nn.Linear(1, 1)
      local optimizer = optim.SGD(net, { lr = 0.1 })
      train(net:add(head), optimizer)
      optim.SGD(head)
      assert.is_false(moves(function() return head.weight end, net, optimizer))
      optimizer:addParamGroup { params = head, lr = 1 }
      assert.is_true(moves(function() return head.weight end, net, optimizer))
   end)

   it('in a layer that has been taken out of it', function()
      local net = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 1)):requireGrad()
      local optimizer, head = optim.SGD(net, { lr = 0.1 }), net:get(2)
      net:remove()
      assert.is_true(moves(function() return head.bias end, nn.Sequential(net, head), optimizer))
      optim.SGD(net):loadStateDict(optimizer:stateDict())
   end)

   it('as a clone, with the same layers frozen', function()
      local net = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 1)):requireGrad()
      net:get(1):requireGrad(false)
      local copy = net:clone()
      local optimizer = optim.SGD(copy, { lr = 0.1 })
      assert.is_true(moves(function() return copy:get(2).weight end, copy, optimizer))
      assert.is_false(moves(function() return copy:get(1).weight end, copy, optimizer))
      assert.equal(0, net:get(2).gradWeight:norm())
   end)

   it('after a file that held it with its optimizer', function()
      local layer = nn.Linear(2, 1)
      local copy = torch.deserialize(torch.serialize { layer, optim.SGD(layer, { lr = 0.1 }) })
      copy[1]:float():requireGrad()
      assert.is_true(moves(function() return copy[1].bias end, copy[1], copy[2], T(1, 2):float()))
   end)
end)

describe('a step that no gradient can reach', function()
   it('says what to do', function()
      local layer = nn.Linear(2, 1)
      assert.raises(function() optim.SGD(layer:getParameters(), {}):step() end, 'module itself')
      local optimizer = optim.SGD(layer)
      layer(T(2):requireGrad()):backward()
      assert.raises(function() optimizer:step() end, 'call requireGrad on the model')
      layer:backward(T(2), torch.zeros(1))
      optimizer:step() -- A gradient of zero is one.
      train(layer:requireGrad(), optimizer)
      layer:requireGrad(false)
      assert.raises(function() optimizer:step() end, 'frozen')
   end)
end)
