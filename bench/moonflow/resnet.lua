---Image classifiers on 224x224 pictures: a whole training step, and inference.
require 'vision'

local place = require('bench.moonflow.device').place
local training = require 'bench.moonflow.training'

local F = nn.functional

local cases = {}

local CLASSES = 1000

local function batchOf(size)
   return place(torch.randn(size, 3, 224, 224)), place(torch.LongTensor(size):random(CLASSES))
end

local function trainingStep(model, batch, type)
   local images, labels = batchOf(batch)
   local optimizer = optim.SGD(place(model):requireGrad(), { lr = 0.001, momentum = 0.9 })
   local function loss(x, y) return F.crossEntropy(model:forward(x), y) end
   return training.step(optimizer, training.autocast(type, loss), images, labels)
end

---@param type? 'bfloat16'|'half' for an autocast
function cases.resnet50(batch, type) return trainingStep(vision.models.resnet50(), batch, type) end

---@param type? 'bfloat16'|'half'
function cases.resnet18(batch, type) return trainingStep(vision.models.resnet18(), batch, type) end

function cases.inference(batch)
   local model, images = place(vision.models.resnet50()), batchOf(batch)
   model:evaluate()
   return function() return model:forward(images) end
end

---Adds a convolution without bias, and its batch normalisation.
local function addConvolution(net, inputs, outputs, side, stride, groups)
   local pad = (side - 1) / 2
   local layer =
      nn.SpatialConvolution(inputs / (groups or 1), outputs, side, side, stride, stride, pad, pad)
         :noBias()
   layer.groups = groups
   return net:add(layer):add(nn.SpatialBatchNormalization(outputs))
end

local function addHead(net, planes)
   return net:add(nn.SpatialAveragePooling(7, 7, 1, 1))
      :add(nn.View(planes):setNumInputDims(3))
      :add(nn.Linear(planes, CLASSES))
end

---MobileNet V1 at half its width.
function cases.mobilenet(batch)
   local net, planes = addConvolution(nn.Sequential(), 3, 16, 3, 2):add(nn.ReLU(true)), 16
   for _, outputs in ipairs { 32, 64, 64, 128, 128, 256, 256, 256, 256, 256, 256, 512, 512 } do
      local stride = outputs > math.max(planes, 32) and 2 or 1
      addConvolution(net, planes, planes, 3, stride, planes):add(nn.ReLU(true))
      addConvolution(net, planes, outputs, 1, 1):add(nn.ReLU(true))
      planes = outputs
   end
   return trainingStep(addHead(net, planes), batch)
end

local function bottleneck(inputs, width, stride)
   local body = addConvolution(nn.Sequential(), inputs, width, 1, 1):add(nn.ReLU(true))
   addConvolution(body, width, width, 3, stride):add(nn.ReLU(true))
   addConvolution(body, width, 4 * width, 1, 1)
   local shortcut = inputs == 4 * width and nn.Identity()
      or addConvolution(nn.Sequential(), inputs, 4 * width, 1, stride)
   return nn.Sequential()
      :add(nn.ConcatTable():add(body):add(shortcut))
      :add(nn.CAddTable(true))
      :add(nn.ReLU(true))
end

---ResNet-50 as a Torch7 program would build and train it.
function cases.torch7Style(batch)
   local net, planes = addConvolution(nn.Sequential(), 3, 64, 7, 2):add(nn.ReLU(true)), 64
   net:add(nn.SpatialMaxPooling(3, 3, 2, 2, 1, 1))
   for stage, depth in ipairs { 3, 4, 6, 3 } do
      for block = 1, depth do
         local width = 32 * 2 ^ stage
         net:add(bottleneck(planes, width, stage > 1 and block == 1 and 2 or 1))
         planes = 4 * width
      end
   end
   place(addHead(net, planes)):get(1).gradInput = nil
   local criterion, images, labels = place(nn.CrossEntropyCriterion()), batchOf(batch)
   local parameters, gradients = net:getParameters()
   local state = { learningRate = 0.001, momentum = 0.9, dampening = 0 }
   local function evaluate()
      gradients:zero()
      local loss = criterion:forward(net:forward(images), labels)
      net:backward(images, criterion:backward(net.output, labels))
      return loss, gradients
   end
   return function() optim.sgd(evaluate, parameters, state) end
end

return cases
