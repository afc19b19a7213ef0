---A small net's training step, and the fixed costs: of a call, and of starting. Each case returns
---the step to time.
local place = require('bench.moonflow.device').place
local utils = require 'pl.utils'

local cases = {}

local function convnet()
   local net = nn.Sequential()
   for _, planes in ipairs { { 1, 32 }, { 32, 64 } } do
      net:add(nn.SpatialConvolution(planes[1], planes[2], 3, 3, 1, 1, 1, 1))
      net:add(nn.SpatialBatchNormalization(planes[2]))
      net:add(nn.ReLU(true))
      net:add(nn.SpatialMaxPooling(2, 2))
   end
   net:add(nn.View(3136)):add(nn.Linear(3136, 128)):add(nn.ReLU(true)):add(nn.Linear(128, 10))
   -- PyTorch computes no gradient for the images either.
   net:get(1).gradInput = nil
   return net
end

function cases.convnet(batch)
   require 'nn'
   require 'optim'
   local net, criterion = place(convnet()), place(nn.CrossEntropyCriterion())
   local images = place(torch.randn(batch, 1, 28, 28))
   local labels = place(torch.LongTensor(batch):random(10))
   local parameters, gradients = net:getParameters()
   local state = { learningRate = 0.001, momentum = 0.9, dampening = 0 }
   local function evaluate()
      gradients:zero()
      local scores = net:forward(images)
      local loss = criterion:forward(scores, labels)
      net:backward(images, criterion:backward(scores, labels))
      return loss, gradients
   end
   return function() optim.sgd(evaluate, parameters, state) end
end

function cases.addInPlace(size)
   local x, y = torch.randn(size), torch.randn(size)
   return function() return x:add(y) end
end

function cases.add(size)
   local x, y = torch.randn(size), torch.randn(size)
   return function() return x + y end
end

function cases.startUp()
   local command = 'exec ' .. utils.quote_arg { arg[-1], '-e', 'require "nn"' }
   return function() assert(utils.execute(command), 'th cannot load nn') end
end

return cases
