---Trains a small convnet to tell clothes apart: th [--nproc N] examples/fashion-mnist.lua
local gnuplot = require 'gnuplot'
require 'image'
require 'nn'
require 'optim'
require 'vision'
require 'xlua'

local cmd = torch.CmdLine()
cmd:option('--data', '/usr/share/datasets/fashion-mnist', 'folder of the four IDX files')
cmd:option('--out', '.', 'folder for the model, the pictures and the log in runs/')
cmd:option('--autograd', false, 'train with loss:backward() rather than net:backward()')
local options = cmd:parse(arg)

local EPOCHS, BATCH, RATE = 2, 64, 0.02

local ranks, isFirst = torch.distributed.worldSize(), torch.distributed.rank() == 0

torch.setdefaulttensortype('torch.FloatTensor')
torch.manualSeed(1)
local toTensor = vision.transforms.ToTensor()
local trainSet = vision.datasets.FashionMNIST(options.data, { transform = toTensor })
local testSet = vision.datasets.FashionMNIST(options.data, { transform = toTensor, train = false })
assert(paths.mkdir(options.out), 'cannot make the folder ' .. options.out)

-- The model

local net = nn.Sequential()
for _, planes in ipairs { { 1, 32 }, { 32, 64 } } do
   net:add(nn.SpatialConvolution(planes[1], planes[2], 3, 3, 1, 1, 1, 1))
   net:add(nn.SpatialBatchNormalization(planes[2]))
   net:add(nn.ReLU(true))
   net:add(nn.SpatialMaxPooling(2, 2))
end
net:add(nn.View(-1, 3136)):add(nn.Linear(3136, 128)):add(nn.ReLU(true)):add(nn.Linear(128, 10))
net:get(1).gradInput = nil -- the images need no gradient
if isFirst then print(net) end

local criterion = nn.CrossEntropyCriterion()
local parameters, gradients = net:getParameters()
local parallel = nn.DistributedDataParallel(net) -- averages the gradients over the ranks

-- Training

---The loss on a batch and its gradients, in either of two ways that give the same result.
local function lossAndGradients(images, labels)
   gradients:zero()
   local scores = parallel:forward(images)
   local loss = criterion:forward(scores, labels)
   if options.autograd then
      loss:backward()
   else
      parallel:backward(images, criterion:backward(scores, labels))
   end
   return criterion.output, gradients
end

local loader = torch.DataLoader(trainSet, {
   batchSize = math.ceil(BATCH / ranks),
   sampler = torch.distributed.DistributedSampler(trainSet, { seed = torch.random() }),
})
local log = paths.dofile('training.lua').log(options.out .. '/runs/fashion-mnist')
local sgd, losses = { momentum = 0.9, dampening = 0 }, {}
net:requireGrad(options.autograd)
for epoch = 1, EPOCHS do
   local timer, totalLoss, seen = torch.Timer(), 0, 0
   for images, labels in loader:iter() do
      local i, batches = loader.position, loader:size()
      sgd.learningRate = RATE * (1 - (epoch - 1 + (i - 1) / batches) / EPOCHS)
      local _, loss = optim.sgd(
         function() return lossAndGradients(images, labels) end,
         parameters,
         sgd
      )
      table.insert(losses, loss[1])
      log:addScalar('training/loss', loss[1], #losses)
      totalLoss, seen = totalLoss + loss[1], seen + ranks * labels:size(1)
      local speed = seen / timer:time().real
      local status = ('epoch %d | loss %.3f | %.0f images/s'):format(epoch, totalLoss / i, speed)
      if isFirst then xlua.progress(i, batches, status) end
   end
   log:addHistogram('parameters', parameters, #losses)
end
if not isFirst then return end

-- Testing

net:requireGrad(false):evaluate()
local guesses = {}
for images in torch.DataLoader(testSet, { batchSize = BATCH }):iter() do
   table.insert(guesses, (select(2, net:forward(images):max(2))))
end
guesses = torch.cat(guesses, 1):view(-1)

-- Some test images, each under its predicted class: green if that is right, and red if not.
local tiles = {}
for i = 1, math.min(40, testSet:size()) do
   local tile, picture, label = torch.zeros(3, 100, 84), testSet:get(i)
   tile:narrow(2, 17, 84):copy(image.scale(picture, 84, 84):expand(3, 84, 84))
   local color = guesses[i] == label and { 90, 230, 120 } or { 255, 80, 80 }
   tiles[i] = image.drawText(tile, testSet.classes[guesses[i]], 4, 4, { color = color })
end

local saved = paths.concat(options.out, 'fashion-mnist')
local sheet = image.toDisplayTensor { input = tiles, nrow = 10, padding = 2 }
local accuracy = 100 * guesses:eq(testSet.targets):float():mean()
log:addImage('test/guesses', sheet, #losses)
log:addScalar('test/accuracy', accuracy, #losses)
image.save(saved .. '.png', sheet)
torch.save(saved .. '.t7', net:clearState())
print(('saved %s.t7 and %s.png'):format(saved, saved))
if paths.findprogram('gnuplot') then
   gnuplot.pngfigure(saved .. '-loss.png')
   gnuplot.xlabel('batch')
   gnuplot.plot('training loss', torch.Tensor(losses), '-')
   print(('saved %s-loss.png'):format(saved))
end
print(('test accuracy: %.1f%%'):format(accuracy))
