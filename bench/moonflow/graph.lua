---ResNet-50 and a block of a diffusion model's U-Net, through nn.Graph.
require 'optim'
require 'vision'

local C = require('torch.internal.TH').C
local capture = require 'nn.graph.capture'
local packing = require 'nn.graph.packing'
local plans = require 'nn.graph.plans'
local place = require('bench.moonflow.device').place
local training = require 'bench.moonflow.training'

local F = nn.functional

local cases = { eagerStep = require('bench.moonflow.resnet').resnet50 }

local function classifier(batch)
   local model = place(vision.models.resnet50())
   local images, labels =
      place(torch.randn(batch, 3, 224, 224)), place(torch.LongTensor(batch):random(1000))
   return model, function(x, y) return F.crossEntropy(model:forward(x), y) end, images, labels
end

---@param type? 'bfloat16'|'half' for an autocast
function cases.step(batch, type)
   local model, loss, images, labels = classifier(batch)
   local optimizer = optim.SGD(model:requireGrad(), { lr = 0.001, momentum = 0.9 })
   return training.compiledStep(optimizer, training.autocast(type, loss), images, labels)
end

---What the first call of a training step does before it runs.
function cases.compile()
   local model, loss, images, labels = classifier(16)
   model:requireGrad()
   return function()
      local plan = capture.plan(loss, packing.flatten(images, labels))
      assert(C.TH_compileGraph(plan.handle, C.TH_GRAPH_STEP, nil))
   end
end

---What each call of a training step does to see that its plan still serves.
function cases.check(batch)
   local model, loss, images, labels = classifier(batch)
   local step = nn.Graph(loss, { optimizer = optim.SGD(model:requireGrad()) })
   step(images, labels)
   return function() plans.choose(step, packing.flatten(images, labels)) end
end

local function perceptron(batch)
   local model = nn.Sequential(nn.Linear(16, 32), nn.ReLU(), nn.Linear(32, 32), nn.Tanh())
   model:add(nn.Linear(32, 4)):requireGrad()
   local function loss(x, y) return F.crossEntropy(model:forward(x), y) end
   local optimizer = optim.SGD(model, { momentum = 0.9 })
   return loss, optimizer, torch.randn(batch, 16), torch.LongTensor(batch):random(4)
end

function cases.smallStep(batch)
   local loss, optimizer, x, labels = perceptron(batch)
   local step = nn.Graph(loss, { optimizer = optimizer })
   return function() step(x, labels) end
end

function cases.eagerSmallStep(batch)
   local loss, optimizer, x, labels = perceptron(batch)
   return function()
      optimizer:zeroGrad()
      loss(x, labels):backward()
      optimizer:step()
   end
end

function cases.inference(batch)
   local model, _, images = classifier(batch)
   model:evaluate()
   local graph = nn.Graph(model)
   return function() return graph(images) end
end

local WIDTH, SIDE, HEADS, TIME_WIDTH = 320, 32, 8, 1280

---A residual block with a time embedding, and then self-attention over the pixels.
local function unetBlock(batch)
   local function norm() return place(nn.GroupNorm(32, WIDTH)) end
   local function convolution()
      local layer = nn.SpatialConvolution(WIDTH, WIDTH, 3, 3, 1, 1, 1, 1)
      return place(layer)
   end
   local function linear(inputs, bias) return place(nn.Linear(inputs, WIDTH, bias)) end
   local norms, convolutions = { norm(), norm(), norm() }, { convolution(), convolution() }
   local query, key, value = linear(WIDTH, false), linear(WIDTH, false), linear(WIDTH, false)
   local embed, project = linear(TIME_WIDTH), linear(WIDTH)
   local function heads(layer, tokens)
      return F.linear(tokens, layer.weight):view(batch, -1, HEADS, WIDTH / HEADS):transpose(2, 3)
   end
   local function block(x, time)
      local h = convolutions[1]:forward(F.silu(norms[1]:forward(x)))
      h = F.add(h, embed:forward(F.silu(time)):view(batch, WIDTH, 1, 1))
      x = x + convolutions[2]:forward(F.silu(norms[2]:forward(h)))
      local tokens = F.flatten(norms[3]:forward(x), { startDim = 3 }):transpose(2, 3)
      h =
         F.scaledDotProductAttention(heads(query, tokens), heads(key, tokens), heads(value, tokens))
      h = F.linear(
         F.flatten(h:transpose(2, 3), { startDim = 3 }),
         project.weight,
         { bias = project.bias }
      )
      return F.add(x, h:view(batch, SIDE, SIDE, WIDTH):permute(1, 4, 2, 3))
   end
   return block, place(torch.randn(batch, WIDTH, SIDE, SIDE)), place(torch.randn(batch, TIME_WIDTH))
end

function cases.eagerUnet(batch)
   local block, x, time = unetBlock(batch)
   return function() return block(x, time) end
end

function cases.unet(batch, passes)
   local block, x, time = unetBlock(batch)
   local graph = nn.Graph(block, { passes = passes })
   return function() return graph(x, time) end
end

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

for i, name in ipairs(PASSES) do
   local others = { unpack(PASSES) }
   table.remove(others, i)
   cases['without_' .. name] = function(batch) return cases.unet(batch, others) end
end

return cases
