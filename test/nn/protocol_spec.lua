local layers = require 'test.support.layers'
local nets = require 'test.support.nets'

local T, V = layers.T, torch.DoubleTensor
local chain, fork, beside = nets.chain, nets.fork, nets.beside
local ALL = { 'weight', 'bias', 'gradWeight', 'gradBias' }

local function perceptron()
   return chain(nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 2)), T(5, 3), T(5, 2)
end

local function convnet()
   local net =
      chain(nn.SpatialConvolution(1, 2, 2, 2), nn.SpatialBatchNormalization(2), nn.ReLU(true))
   nets.with(net, nn.SpatialMaxPooling(2, 2), nn.View(2):setNumInputDims(3), nn.Linear(2, 2))
   return net, T(3, 1, 3, 3), T(3, 2)
end

local function joined(tensors)
   local vectors = {}
   for i, x in ipairs(tensors) do
      vectors[i] = x:detach():reshape(x:nElement())
   end
   return torch.cat(vectors, 1)
end

local function weights(net) return joined((net:parameters())) end

local function gradients(net) return joined(select(2, net:parameters())) end

-- What one plain forward and backward pass gives on a copy of the network.
local function reference(net, x, g)
   local twin = net:clone()
   twin:zeroGradParameters()
   return { output = twin:forward(x), gradInput = twin:backward(x, g), gradients = gradients(twin) }
end

local function names(modules)
   local list = {}
   for i, module in ipairs(modules) do
      list[i] = torch.type(module):sub(#'nn.' + 1)
   end
   return table.concat(list, ' ')
end

for name, make in pairs { perceptron = perceptron, convnet = convnet } do
   describe('the backward passes of a ' .. name, function()
      local net, x, g, expected

      before_each(function()
         net, x, g = make()
         expected = reference(net, x, g)
         net:forward(x)
      end)

      it('scale the gradients of the parameters but not gradInput', function()
         assert.close(expected.gradInput, net:backward(x, g, 0.25))
         assert.close(expected.gradients * 0.25, gradients(net))
      end)

      it('come in two halves', function()
         assert.close(expected.gradInput, net:updateGradInput(x, g))
         assert.equal(0, gradients(net):norm())
         net:accGradParameters(x, g)
         assert.close(expected.gradients, gradients(net))
      end)

      it('can be repeated, adding to the gradients and replacing gradInput', function()
         local first = net:backward(x, g)
         assert.equal(first, net:backward(x:clone(), g))
         assert.close(expected.gradInput, first)
         assert.close(expected.gradients * 2, gradients(net))
      end)

      it('step with updateParameters or with backwardUpdate', function()
         local stepped, twin = weights(net) - expected.gradients * 0.1, net:clone()
         net:backward(x, g)
         net:updateParameters(0.1)
         twin:backwardUpdate(x, g, 0.1)
         assert.close(stepped, weights(net))
         assert.close(stepped, weights(twin))
         assert.equal(0, gradients(twin):norm())
      end)

      it('use the weights of the moment', function()
         net:get(#net).weight:mul(3)
         assert.close(expected.gradInput * 3, net:updateGradInput(x, g))
      end)

      it('change neither the input nor gradOutput', function()
         local before = { x:clone(), g:clone() }
         net:backward(x, g)
         assert.close(before, { x, g }, 0)
      end)

      it('skip a gradInput that is nil', function()
         net:get(1).gradInput = nil
         assert.is_nil(net:backward(x, g))
         assert.close(expected.gradients, gradients(net))
      end)

      it('skip gradient fields that are nil', function()
         net:apply(function(module)
            module.gradWeight, module.gradBias = nil, nil
         end)
         assert.close(expected.gradInput, net:backward(x, g))
         assert.is_nil(net:get(1).gradWeight)
      end)

      it(
         'work on a clone taken after forward',
         function() assert.close(expected.gradInput, net:clone():backward(x, g)) end
      )

      it('work again after clearState', function()
         net:backward(x, g)
         net:clearState():apply(function(module)
            assert.equal(0, module.output:nElement())
            assert.equal(0, module.gradInput:nElement())
         end)
         assert.close({ expected.output, expected.gradInput }, { net(x, g) })
      end)

      it('agree with autograd', function()
         local leaf = x:clone():requireGrad()
         local output = net:requireGrad():forward(leaf)
         torch.cmul(output, g):sum():backward()
         assert.close({ expected.output, expected.gradInput }, { output, leaf.grad })
         assert.close(expected.gradients, gradients(net))
      end)

      it('are refused after a tracked forward pass, until tracking stops', function()
         net:requireGrad():forward(x)
         assert.raises(function() net:backward(x, g) end, 'tracked')
         net:requireGrad(false):forward(x)
         assert.close(expected.gradInput, net:backward(x, g))
      end)
   end)
end

describe('flat parameters', function()
   it('are views that the layers read and write', function()
      local net, x, g = perceptron()
      local before, held = weights(net), net:get(1).weight
      local flat, flatGradients = net:getParameters()
      assert.close(before, flat)
      flat:mul(2)
      assert.close(before:narrow(1, 1, 12) * 2, held:view(12))
      net(x, g)
      assert.close(reference(net, x, g).gradients, flatGradients)
   end)

   it('count shared parameters once', function()
      local tower = perceptron()
      assert.equal(26, beside(tower, tower:clone(unpack(ALL))):getParameters():nElement())
   end)

   it('need the gradients of shared parameters to be shared', function()
      local tower = perceptron()
      assert.raises(
         function() beside(tower, tower:clone('weight')):getParameters() end,
         'gradWeight'
      )
   end)

   it(
      'are empty for a network without any',
      function() assert.equal(0, chain(nn.Tanh()):getParameters():nElement()) end
   )

   it('receive the gradients of autograd', function()
      local net, x, g = perceptron()
      local expected = reference(net, x, g)
      local _, flatGradients = net:requireGrad():getParameters()
      torch.cmul(net:forward(x), g):sum():backward()
      assert.close(expected.gradients, flatGradients)
   end)
end)

describe('clones', function()
   it('share the named fields and no others', function()
      local linear = nn.Linear(2, 2)
      local twin = linear:clone('weight')
      assert.is_true(twin.weight:isSetTo(linear.weight))
      assert.is_false(nets.sharesStorage(twin.bias, linear.bias))
      assert.is_false(nets.sharesStorage(linear:clone().weight, linear.weight))
   end)

   it('add up their gradients when they share them', function()
      local net, x, g = perceptron()
      local twin = net:clone(unpack(ALL))
      net(x, g)
      twin(x, g)
      assert.close(reference(net, x, g).gradients * 2, gradients(net))
   end)

   it('keep sharing, modes and added fields through a file', function()
      local tower = perceptron()
      local net = beside(tower, tower:clone('weight'))
      net:evaluate()
      tower.label = 'left'
      local loaded = torch.deserialize(torch.serialize(net))
      assert.is_true(loaded:get(1):get(1).weight:isSetTo(loaded:get(2):get(1).weight))
      assert.same({ 'left', false }, { loaded:get(1).label, loaded:get(2):get(3).train })
   end)
end)

describe('types', function()
   it('convert parameters, statistics and buffers', function()
      local net, x = convnet()
      local expected = net:forward(x):float()
      assert.equal('torch.FloatTensor', net:float():type())
      assert.equal('torch.FloatTensor', net:get(2).running_mean:type())
      assert.close(expected, net:forward(x:float()))
   end)

   it('keep memory shared, across networks too when given one cache', function()
      local a, cache = nn.Linear(2, 2), {}
      local b, c = a:clone('weight'), a:clone('weight')
      beside(a, b):type('torch.FloatTensor', cache)
      c:type('torch.FloatTensor', cache)
      assert.is_true(a.weight:isSetTo(b.weight) and a.weight:isSetTo(c.weight))
   end)

   it('start as the default', function()
      torch.setdefaulttensortype('torch.FloatTensor')
      assert.equal('torch.FloatTensor', perceptron():getParameters():type())
   end)

   it('must be the same for a layer and its input', function()
      assert.raises(function() nn.Linear(2, 2):forward(T(2):float()) end, 'Float', 'Double')
   end)
end)

describe('a network', function()
   local function nested()
      return chain(nn.Linear(2, 2), fork(chain(nn.ReLU()), nn.ReLU()), nn.CAddTable())
   end

   it(
      'lists its modules, parents first',
      function()
         assert.equal(
            'Sequential Linear ConcatTable Sequential ReLU ReLU CAddTable',
            names(nested():listModules())
         )
      end
   )

   it('finds modules with their containers, and replaces them', function()
      local net = nested()
      assert.equal('Sequential ConcatTable', names(select(2, net:findModules('nn.ReLU'))))
      net:replace(
         function(module) return torch.type(module) == 'nn.ReLU' and nn.Tanh() or module end
      )
      assert.equal('Tanh Tanh', names(net:findModules('nn.Tanh')))
   end)

   it('has a length that follows insert, remove and clone', function()
      local net = nested()
      net:insert(nn.Tanh(), 1)
      assert.same({ 4, 4 }, { #net, #net:clone() })
      net:remove(2)
      net:remove()
      assert.same({ 2, 'Tanh ConcatTable' }, { #net, names(net.modules) })
   end)

   it('sets the mode of every module', function()
      local net = nested()
      for mode, flag in pairs { evaluate = false, training = true } do
         net[mode](net)
         net:apply(function(module) assert.equal(flag, module.train) end)
      end
   end)

   it('names the layer that failed, the way to it and its input', function()
      local net = chain(nn.Tanh(), fork(nn.Tanh(), nn.Linear(37, 2)))
      assert.raises(
         function() net:forward(T(3, 41)) end,
         'module 2 of nn.ConcatTable, nn.Linear',
         'module 2 of nn.Sequential',
         '3x41'
      )
      assert.equal(2, #net:forward(T(3, 37)))
   end)

   it('calls methods that a program replaced on one layer', function()
      local net, x, g = perceptron()
      net:get(1).accGradParameters = function() end
      net:get(2).updateGradInput = function(self, ...)
         return nn.Tanh.updateGradInput(self, ...):mul(2)
      end
      net(x, g)
      assert.equal(0, gradients(net:get(1)):norm())
      net:get(2).updateGradInput = nil
      assert.close(net.gradInput / 2, net:updateGradInput(x, g))
   end)
end)

describe("a program's own classes", function()
   local own = {}

   local Gain = torch.class('own.Gain', 'nn.Module', own)
   function Gain:__init(size)
      nn.Module.__init(self)
      self.weight, self.gradWeight = T(size), torch.zeros(size)
   end
   function Gain:updateOutput(x) return self.output:cmul(x, self.weight) end
   function Gain:updateGradInput(_, g) return self.gradInput:cmul(g, self.weight) end
   function Gain:accGradParameters(x, g, scale) self.gradWeight:addcmul(scale, x, g) end

   local Shifted = torch.class('own.Shifted', 'nn.Linear', own)
   function Shifted:updateOutput(x) return nn.Linear.updateOutput(self, x):add(1) end

   local Wave = torch.class('own.Wave', 'nn.Module', own)
   function Wave:__init(size)
      nn.Module.__init(self)
      self:addParameter('frequency', T(size))
   end
   function Wave:compute(x) return torch.sin(nn.functional.mul(x, self.frequency)) end

   layers.check('in a network', {
      {
         'one with its own passes',
         function() return chain(nn.Tanh(), own.Gain(3)), T(3) end,
         autograd = false,
      },
      {
         'one that extends a layer',
         function() return chain(own.Shifted(3, 2), nn.Tanh()), T(3) end,
      },
      { 'one with compute', function() return chain(own.Wave(3), nn.Linear(3, 2)), T(2, 3) end },
   })

   it('get a gradient field and a place in the flat parameters from addParameter', function()
      local wave = own.Wave(1)
      local flat, flatGradients = wave:getParameters()
      flat:zero()
      wave:forward(V { 3 })
      wave:backward(V { 3 }, V { 2 })
      assert.close({ { 6 }, { 6 } }, { wave.gradFrequency, flatGradients })
      assert.same({ 'weight', 'bias' }, nn.Module.parameterNames)
   end)
end)

describe('nn.utils', function()
   local utils = nn.utils

   it('copies, adds and fills nested tensors', function()
      local nested = { V { 1 }, { V { 2, 3 } } }
      local copy = utils.recursiveCopy({ T(4), T(4), T(4) }, nested)
      assert.close({ { 3 }, { { 6, 9 } } }, (utils.recursiveAdd(copy, 2, nested)))
      assert.close(
         { { 7 }, { { 7, 7 } } },
         utils.recursiveFill(utils.recursiveResizeAs(nil, nested), 7)
      )
      assert.close({ { 1 }, { { 2, 3 } } }, nested)
   end)

   it('converts nested tensors and leaves other values', function()
      local converted = utils.recursiveType({ { T(1) }, 'text' }, 'torch.FloatTensor')
      assert.same({ 'torch.FloatTensor', 'text' }, { converted[1][1]:type(), converted[2] })
   end)

   it('makes views', function()
      assert.close({ { 1 }, { 2 } }, utils.addSingletonDimension(V { 1, 2 }, 2))
      assert.close({ 1, 3, 2, 4 }, utils.contiguousView(nil, V({ { 1, 2 }, { 3, 4 } }):t(), 4))
   end)

   it('clears fields without touching what they held', function()
      local x = T(2)
      local holder = utils.clear({ a = x, b = { x }, c = 1 }, 'a', 'b', 'c')
      assert.same({ 0, {}, 2 }, { holder.a:nElement(), holder.b, x:nElement() })
      assert.is_nil(holder.c)
   end)
end)
