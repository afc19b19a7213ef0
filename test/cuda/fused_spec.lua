-- The paths that only a device takes, against the CPU.
local device = require 'test.support.device'
local layers = require 'test.support.layers'
require 'vision'

local F, T = nn.functional, layers.T

local function heads(count) return T(2, count, 6, 8):float() end

local function attend(q, k, v)
   return F.scaledDotProductAttention(q, k, v, { isCausal = true, enableGqa = true })
end

describe('attention in 16 bits on a device #cuda', function()
   local function gradients(f, inputs)
      for _, x in ipairs(inputs) do
         x:requireGrad()
      end
      return torch.autograd.grad(F.sum(f(unpack(inputs)) ^ 2), inputs)
   end

   local function narrowly(...) return torch.autocast('half', attend, ...) end

   it('has the gradients of float, eagerly and in a graph', function()
      local inputs, graph = { heads(4), heads(2), heads(2) }, nn.Graph(narrowly)
      for _, f in ipairs { narrowly, graph } do
         local actual = device.fetch(
            gradients(
               f,
               device.place { inputs[1]:detach(), inputs[2]:detach(), inputs[3]:detach() }
            )
         )
         assert.close(gradients(attend, inputs), actual, 2 ^ -6)
      end
      assert.equal(1, graph:stats().ops.flashAttentionGrad)
   end)

   it('lets its result be changed in place', function()
      local inputs = { heads(2), heads(2), heads(2) }
      local actual = gradients(function(...) return narrowly(...):mul(2) end, device.place(inputs))
      local expected = gradients(function(...) return attend(...):mul(2) end, inputs)
      assert.close(expected, device.fetch(actual), 2 ^ -4)
   end)
end)

describe('a recurrent layer under autocast on a device #cuda', function()
   for _, name in ipairs { 'LSTM', 'GRU' } do
      it(('has the results and the gradients of a float %s'):format(name), function()
         local function run(layer, x, precision)
            local y = torch.autocast(precision, layer:requireGrad(), x:requireGrad())
            F.sum(y ^ 2):backward()
            return { y:float(), x.grad:float(), select(2, layer:parameters())[2]:float() }
         end
         local layer = nn[name](3, 5, { numLayers = 2, bidirectional = true }):float()
         local x = T(7, 2, 3):float()
         local actual = run(layer:clone():cuda(), x:cuda(), 'half')
         assert.close(run(layer, x, false), actual, 2 ^ -6)
      end)
   end
end)

device.describeEmulated('on tensor cores #cuda', function()
   it('attention is one call of cuDNN each way', function()
      local q = heads(2):cudaBFloat16():requireGrad()
      assert.equal(2, device.counted(function() F.sum(attend(q, q, q)):backward() end).attentions)
   end)

   it("a vision model's images go through it with their channels last", function()
      local model, strides = vision.models.resnet18({ numClasses = 2 }):cuda(), {}
      model.maxpool:registerForwardHook(function(_, _, y) strides = y:stride():totable() end)
      model.layer1, model.layer2, model.layer3, model.layer4 =
         nn.Identity(), nn.Identity(), nn.Identity(), nn.Identity()
      model.fc = nn.Identity()
      local x = T(2, 3, 8, 8):cuda():requireGrad()
      local gradient = torch.autograd.grad(F.sum(model(x)), x)[1]
      assert.same({ 256, 1, 128, 64 }, strides)
      assert.is_true(gradient:isContiguous())
   end)

   it("a graph's inference packs its weights once, and fuses the rest", function()
      local net = nn.Sequential()
      for _ = 1, 2 do
         net:add(nn.SpatialConvolution(8, 8, 3, 3, 1, 1, 1, 1)):add(nn.SpatialBatchNormalization(8))
         net:add(nn.ReLU())
      end
      net:cuda():evaluate()
      finally(function() cudnn.allowTF32 = false end)
      cudnn.allowTF32 = true
      local graph, x = nn.Graph(net), T(1, 8, 5, 5):cuda()
      assert.close(net(x):float(), graph(x):float(), 1e-2)
      local made = device.counted(function() torch.profile(graph.forward, graph, x) end)
      assert.equal(2, made.convolutions)
      assert.equal(2 + 2, made.launches) -- and a copy to each layout
   end)
end)

describe('a zeroed gradient on a device #cuda', function()
   it('gets all its terms, also those that one kernel gives together', function()
      local function gradients(x, shared)
         local optimizer = optim.SGD { shared:requireGrad() }
         for _ = 1, 3 do
            collectgarbage()
            optimizer:zeroGrad()
            local y = F.layerNorm(x, { 4 }, { weight = shared, bias = shared })
            F.sum(F.layerNorm(y, { 4 }, { weight = shared }) ^ 3):backward()
         end
         return shared.grad:float()
      end
      local x, shared = T(3, 4):float(), T(4):float()
      assert.close(gradients(x:clone(), shared:clone()), gradients(x:cuda(), shared:cuda()), 1e-3)
   end)
end)
