local shell = require 'test.support.shell'

local F = nn.functional

local function parameterCount(model)
   local count = 0
   for _, parameter in ipairs((model:parameters())) do
      count = count + parameter:nElement()
   end
   return count
end

local function shapesOf(model, expected)
   local state, shapes = model:stateDict(), {}
   for key in pairs(expected) do
      shapes[key] = state[key] and state[key]:size():totable()
   end
   return shapes
end

local function new(name, ...) return torch.getmetatable('vision.' .. name).new(...) end

-- The gradient that Torch7's backward gives for the input, against a difference in one direction.
local function checkGradient(module, x)
   local weights, direction = torch.randn(module:forward(x):size()), torch.randn(x:size())
   local slope = module:backward(x, weights):dot(direction)
   local function at(step) return module:forward(x + direction * step):dot(weights) end
   assert.close((at(1e-6) - at(-1e-6)) / 2e-6, slope, 1e-5)
end

describe('vision.models', function()
   it("resnet18 has torchvision's parameters and initial values, in float", function()
      local model = vision.models.resnet18()
      assert.are.equal(11689512, parameterCount(model))
      local state = model:stateDict()
      assert.close(math.sqrt(2 / (128 * 9)), state['layer2.0.conv1.weight']:std(), 1e-3)
      assert.is_true(state['layer2.0.downsample.1.weight']:eq(1):all())
      assert.are.equal('torch.FloatTensor', state['layer4.1.bn2.running_var']:type())
      assert.are.equal('torch.DoubleTensor', torch.getdefaulttensortype())
      assert.raises(function() model:forward(torch.FloatTensor(3, 8, 8)) end, 'batch x 3')
   end)

   it("resnet50 has torchvision's parameters, and a gradient for each", function()
      local model = vision.models.resnet50():requireGrad()
      local expected = { ['layer3.5.conv3.weight'] = { 1024, 256, 1, 1 }, ['fc.bias'] = { 1000 } }
      assert.are.same(expected, shapesOf(model, expected))
      assert.are.equal(25557032, parameterCount(model))
      F.sum(model:forward(torch.randn(2, 3, 33, 33):float())):backward()
      for _, gradient in ipairs(select(2, model:parameters())) do
         assert.is_true(gradient:norm() > 0)
      end
   end)

   it("swinTiny has torchvision's parameters, and is random only in training", function()
      local model, images = vision.models.swinTiny(), torch.randn(4, 3, 36, 20):float()
      local expected = {
         ['features.0.2.bias'] = { 96 },
         ['features.2.reduction.weight'] = { 192, 384 },
         ['features.5.5.attn.relative_position_bias_table'] = { 169, 12 },
         ['features.7.1.attn.relative_position_index'] = { 2401 },
         ['features.7.1.mlp.3.weight'] = { 768, 3072 },
      }
      assert.are.same(expected, shapesOf(model, expected))
      assert.are.equal(28288354, parameterCount(model))
      assert.is_false(model:forward(images):clone():equal(model:forward(images)))
      model:evaluate()
      assert.is_true(model:forward(images):clone():equal(model:forward(images)))
   end)

   it('loads pretrained weights, with a fresh last layer for another number of classes', function()
      local folder, images = shell.folder(), torch.randn(1, 3, 16, 16):float()
      finally(function() paths.rmall(folder, 'yes') end)
      local saved = vision.models.resnet18 { numClasses = 3 }
      torch.safetensors.save(folder .. '/model.safetensors', saved:stateDict())
      local loaded = vision.models.resnet18 { pretrained = folder }
      saved:evaluate()
      loaded:evaluate()
      assert.close(saved:forward(images), loaded:forward(images), 0)
      local tuned = vision.models.resnet18 { pretrained = folder, numClasses = 5 }
      assert.close(saved.conv1.weight, tuned.conv1.weight, 0)
      assert.are.equal(5, tuned.fc.bias:size(1))

      torch.safetensors.save(folder .. '/model.safetensors', { other = images })
      assert.raises(
         function() vision.models.resnet18 { pretrained = folder } end,
         folder,
         'missing'
      )
   end)

   it('refuses bad options', function()
      assert.raises(function() vision.models.resnet18 { classes = 3 } end, 'classes')
      assert.raises(function() vision.models.resnet50 { numClasses = 0 } end, 'cannot be 0')
      assert.raises(function() vision.models.swinTiny { pretrained = true } end, 'got true')
   end)
end)

describe("the models' parts", function()
   it('a residual joins between the normalisation and the ReLU', function()
      local layer, plain = new('BatchNormReLU', 3), nn.SpatialBatchNormalization(3)
      plain:loadStateDict(layer:stateDict())
      local x, residual = torch.randn(2, 3, 4, 4), torch.randn(2, 3, 4, 4)
      assert.close(F.relu(plain:forward(x)), layer:forward(x))
      assert.close(F.relu(plain:forward(x) + residual), layer:forward { x, residual })
      assert.close(plain.running_var, layer.running_var)
   end)

   it('a token attends only to its shifted window, which does not wrap around', function()
      local attention, grid = new('WindowAttention', 4, 2, 4, 2), torch.randn(1, 8, 8, 4)
      local before = attention:forward(grid):clone()
      -- A token's row and column, then the rows and the columns of its window.
      for _, case in ipairs { { 4, 5, { 3, 6 }, { 3, 6 } }, { 1, 8, { 1, 2 }, { 7, 8 } } } do
         local moved, expected = grid:clone(), torch.ByteTensor(8, 8):zero()
         moved[{ 1, case[1], case[2] }]:add(1)
         expected[{ case[3], case[4] }] = 1
         assert.close(
            expected,
            (attention:forward(moved) - before):abs():sum(4):gt(1e-9):view(8, 8)
         )
      end
   end)

   it('a Swin block that has never run is captured once for any batch', function()
      local block = new('SwinBlock', 32, 3, 0)
      local graph = nn.Graph(block, { dynamic = { { 1 } } })
      for _, batch in ipairs { 2, 3, 1 } do
         local grid = torch.randn(batch, 9, 8, 32)
         local result = torch.noGrad(graph, grid)
         assert.close(torch.noGrad(block, grid), result)
      end
      assert.equal(1, graph:stats().captures)
   end)

   it('the blocks have the right gradients, also where they pad', function()
      checkGradient(new('Bottleneck', 3, 2, 2), torch.randn(2, 3, 5, 5))
      checkGradient(new('SwinBlock', 32, 3, 0), torch.randn(2, 9, 8, 32))
      checkGradient(new('PatchMerging', 2), torch.randn(2, 3, 5, 2))
   end)
end)
