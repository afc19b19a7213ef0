---Trains a DCGAN to invent clothes, and draws them after each epoch: th examples/dcgan.lua
require 'image'
require 'nn'
require 'optim'
require 'vision'
require 'xlua'

local cmd = torch.CmdLine()
cmd:option('--data', '/usr/share/datasets/fashion-mnist', "folder of Fashion-MNIST's IDX files")
cmd:option('--out', '.', 'folder for the picture, and the log in runs/')
cmd:option('--epochs', 3, 'passes over the images')
local options = cmd:parse(arg)

local BATCH, NOISE = 64, 64

torch.setdefaulttensortype('torch.FloatTensor')
torch.manualSeed(1)
local transform = vision.transforms.Normalize(0.5, 0.5) -- from -1 to 1, like the generator's
local clothes = vision.datasets.FashionMNIST(options.data, { transform = transform })
local loader = torch.DataLoader(clothes, { batchSize = BATCH, shuffle = true })
assert(paths.mkdir(options.out), 'cannot make the folder ' .. options.out)

-- The generator grows noise to 7x7, 14x14 and 28x28. The critic shrinks an image to one verdict.

local generator = nn.Sequential()
generator:add(nn.Linear(NOISE, 64 * 7 * 7)):add(nn.View(-1, 64, 7, 7))
generator:add(nn.SpatialBatchNormalization(64)):add(nn.ReLU(true))
generator:add(nn.SpatialFullConvolution(64, 32, 4, 4, 2, 2, 1, 1))
generator:add(nn.SpatialBatchNormalization(32)):add(nn.ReLU(true))
generator:add(nn.SpatialFullConvolution(32, 1, 4, 4, 2, 2, 1, 1)):add(nn.Tanh())

local critic = nn.Sequential()
critic:add(nn.SpatialConvolution(1, 32, 4, 4, 2, 2, 1, 1)):add(nn.LeakyReLU(0.2, true))
critic:add(nn.SpatialConvolution(32, 64, 4, 4, 2, 2, 1, 1))
critic:add(nn.SpatialBatchNormalization(64)):add(nn.LeakyReLU(0.2, true))
critic:add(nn.View(-1, 64 * 7 * 7)):add(nn.Linear(64 * 7 * 7, 1)):add(nn.Sigmoid())

---A GAN trains more steadily from small weights, and from normalisation that starts neutral.
local function initialize(module)
   if not module.weight then return end
   module.weight:normal(torch.isTypeOf(module, 'nn.SpatialBatchNormalization') and 1 or 0, 0.02)
   module.bias:zero()
end

generator:apply(initialize)
critic:apply(initialize)

-- Training

---A function that takes a step of Adam on `net`, and returns the loss that `backward` returned.
local function optimizer(net)
   local parameters, gradients = net:getParameters()
   local adam = { learningRate = 0.0002, beta1 = 0.5 }
   return function(backward)
      gradients:zero()
      local _, loss = optim.adam(function() return backward(), gradients end, parameters, adam)
      return loss[1]
   end
end

local stepCritic, stepGenerator = optimizer(critic), optimizer(generator)
local criterion = nn.BCECriterion()

---The critic's loss if `batch` is real (1) or fake (0), and its gradient for the batch.
local function judge(batch, truth)
   local verdicts, truths = critic:forward(batch), torch.Tensor(batch:size(1), 1):fill(truth)
   local loss = criterion:forward(verdicts, truths)
   return loss, critic:backward(batch, criterion:backward(verdicts, truths))
end

local picture, pictureNoise = paths.concat(options.out, 'dcgan.png'), torch.randn(64, NOISE)
local log = paths.dofile('training.lua').log(options.out .. '/runs/dcgan')
for epoch = 1, options.epochs do
   for real in loader:iter() do
      local noise = torch.randn(BATCH, NOISE)
      local fake = generator:forward(noise)
      local criticLoss = stepCritic(function() return judge(real, 1) + judge(fake, 0) end)
      local generatorLoss = stepGenerator(function()
         local loss, gradFake = judge(fake, 1)
         generator:backward(noise, gradFake)
         return loss
      end)
      local step = (epoch - 1) * loader:size() + loader.position
      log:addScalar('loss/critic', criticLoss, step)
      log:addScalar('loss/generator', generatorLoss, step)
      local status = 'epoch %d | critic %.3f | generator %.3f'
      xlua.progress(loader.position, loader:size(), status:format(epoch, criticLoss, generatorLoss))
   end
   local samples = generator:forward(pictureNoise)
   local sheet = image.toDisplayTensor { input = samples, nrow = 8, padding = 2 }
   log:addImage('samples', sheet, epoch * loader:size())
   image.save(picture, sheet)
   print('saved ' .. picture)
end
