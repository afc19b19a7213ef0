-- th test/long/train.lua [MINUTES]
-- Trains on JPEG files with loader workers, which start afresh in each epoch. Eager and compiled
-- epochs take turns, and each ends with a checkpoint. Fails if the memory of the process creeps up.
package.path = './?.lua;' .. package.path
require 'nn'
require 'optim'
require 'vision'
require 'image'
local nets = require 'test.support.nets'
local shell = require 'test.support.shell'

local SECONDS, PERIODS, CLASSES, SLACK = 60 * (tonumber(arg[1]) or 20), 10, 4, 1.05

local function residentMebibytes()
   local status = require('pl.utils').readfile('/proc/self/status')
   return tonumber(status:match('VmRSS:%s*(%d+)')) / 1024
end

torch.setdefaulttensortype('torch.FloatTensor')
torch.manualSeed(1)
local root = shell.folder()
for i = 1, 200 do
   local folder = ('%s/photos/%d'):format(root, i % CLASSES)
   local picture = torch.rand(3, torch.random(60, 200), torch.random(60, 200))
   paths.mkdir(folder)
   image.save(('%s/%d.jpg'):format(folder, i), picture:mul((i % CLASSES + 1) / CLASSES))
end

local transform = vision.transforms.swinTrain(32)
local photos = vision.datasets.ImageFolder(root .. '/photos', { transform = transform })
local loader = torch.DataLoader(photos, { batchSize = 16, shuffle = true, numWorkers = 2 })
local net = nets.chain(
   nn.SpatialConvolution(3, 16, 3, 3, 1, 1, 1, 1),
   nn.SpatialBatchNormalization(16),
   nn.ReLU(),
   nn.SpatialMaxPooling(4, 4),
   nn.View(-1, 16 * 8 * 8),
   nn.Dropout(),
   nn.Linear(16 * 8 * 8, CLASSES)
)
local optimizer = optim.AdamW(net:requireGrad())

local function loss(x, labels) return nn.functional.crossEntropy(net:forward(x), labels) end

local function eagerStep(images, labels)
   optimizer:zeroGrad()
   loss(images, labels):backward()
   optimizer:step()
end

local compiledStep = nn.Graph(loss, { optimizer = optimizer })
local timer, epochs, peaks = torch.Timer(), 0, {}
io.stdout:setvbuf('line')
for period = 1, PERIODS do
   repeat
      epochs = epochs + 1
      for images, labels in loader:iter() do
         (epochs % 2 == 0 and eagerStep or compiledStep)(images, labels)
         peaks[period] = math.max(peaks[period] or 0, residentMebibytes())
      end
      torch.save(root .. '/checkpoint.t7', { net:stateDict(), optimizer:stateDict() })
   until timer:time().real > SECONDS * period / PERIODS
   local report = '%5.0f s, %6d steps: at most %.1f MiB'
   print(report:format(timer:time().real, epochs * loader:size(), peaks[period]))
end
paths.rmall(root, 'yes')

local early, late = math.max(unpack(peaks, 1, PERIODS / 2)), math.max(unpack(peaks, PERIODS - 1))
assert(late <= SLACK * early, 'the memory grew')
