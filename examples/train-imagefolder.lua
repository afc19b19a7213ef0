---Trains a classifier on a folder of pictures: th examples/train-imagefolder.lua FOLDER
---
---The folder has a folder for each class, either itself or in `train` and `val`. If the run is
---stopped or killed, the same command goes on from the last checkpoint to the same result.
---That is a file of weights for classify.lua.
---
---With `th --nproc N` or `mpirun`, the ranks share each batch. A run may go on with another N.
require 'optim'
require 'vision'
require 'xlua'
local insist = paths.dofile('text.lua').insist
local training = paths.dofile('training.lua')

local cmd = torch.CmdLine()
cmd:argument('folder', 'holds a folder of pictures for each class, or train/ and val/ that do')
cmd:option('--out', 'run', 'folder for the checkpoint, the log and the best weights')
cmd:option('--model', 'resnet18', 'resnet18, resnet50 or swinTiny')
cmd:option('--pretrained', '', 'weights to fine-tune: a file, or a name like timm/resnet18.a1_in1k')
cmd:option('--size', 224, 'side of the pictures that the model sees')
cmd:option('--epochs', 30, 'passes over the training pictures')
cmd:option('--batch', 32, 'pictures in a batch, on all ranks together')
cmd:option('--lr', 0, 'peak learning rate; 0 picks 1e-3, or 2e-4 with --pretrained')
cmd:option('--warmup', 0.05, 'share of the steps in which the rate rises; then it falls to 0')
cmd:option('--decay', 0.05, 'weight decay')
cmd:option('--clip', 5, 'greatest norm of the gradient')
cmd:option('--mix', false, 'MixUp or CutMix on every batch, which helps long runs from scratch')
cmd:option('--holdout', 0.1, 'share of the pictures to validate on, if there is no val/')
cmd:option('--seed', 1, 'of the weights, the split, the order and the augmentation')
cmd:option('--workers', 2, 'threads that load pictures')
cmd:option('--every', 60, 'seconds between checkpoints; the end of an epoch also has one')
local options = cmd:parse(arg)

local F, datasets, transforms = nn.functional, vision.datasets, vision.transforms

local distributed = torch.distributed
local rank, ranks = distributed.rank(), distributed.worldSize()

local function say(text, ...)
   if rank > 0 then return end
   print(text:format(...))
   io.flush()
end

insist(vision.models[options.model], 'there is no model %s', options.model)
insist(options.epochs >= 1 and options.epochs % 1 == 0, '--epochs must be a whole number from 1 up')
insist(options.batch >= 2 and options.batch % 1 == 0, '--batch must be a whole number from 2 up')
insist(options.clip > 0, '--clip must be above 0')
insist(options.warmup >= 0 and options.warmup < 1, '--warmup must be from 0 to below 1')
insist(options.holdout > 0 and options.holdout < 1, '--holdout must be between 0 and 1')
insist(paths.mkdir(options.out), 'cannot make the folder %s', options.out)
torch.setdefaulttensortype('torch.FloatTensor')
torch.manualSeed(options.seed)

-- The data

---@return torch.Dataset training
---@return torch.Dataset validation
---@return string[] classes
local function openFolder()
   local root, validationRoot = options.folder .. '/train', options.folder .. '/val'
   -- Without folders of its own, it is a class: pictures of trains.
   if not (paths.dirp(root) and paths.iterdirs(root)()) then root = options.folder end
   local all = datasets.ImageFolder(root, { transform = transforms.swinTrain(options.size) })
   local plain = { transform = transforms.swinEval(options.size), classes = all.classes }
   if root ~= options.folder and paths.dirp(validationRoot) then
      return all, datasets.ImageFolder(validationRoot, plain), all.classes
   end
   local held = math.ceil(options.holdout * all:size())
   local kept, heldOut = datasets.randomSplit(all, { all:size() - held, held })
   return kept, datasets.Subset(datasets.ImageFolder(root, plain), heldOut.indices), all.classes
end

local trainSet, validationSet, classes = openFolder()
insist(trainSet:size() >= 2, '%s has too few pictures to train on', options.folder)
local batchSize = math.min(options.batch, trainSet:size())
insist(batchSize >= 2 * ranks, '%d ranks need batches of at least %d pictures', ranks, 2 * ranks)

---This rank's share of the numbers from `first` to `last`.
local function ownShare(first, last)
   local share = {}
   for i = first + rank, last, ranks do
      table.insert(share, i)
   end
   return share
end

-- An epoch has the same batches on any number of ranks, so a checkpoint's place in it holds for
-- all.
local batches = {}
function batches:size() return math.floor(trainSet:size() / batchSize) end
function batches:indices()
   local order, list = torch.LongTensor():randperm(trainSet:size()), {}
   for b = 1, self:size() do
      list[b] = order:index(1, torch.LongTensor(ownShare((b - 1) * batchSize + 1, b * batchSize)))
   end
   return list
end

local trainLoader = torch.DataLoader(
   trainSet,
   { batchSampler = batches, numWorkers = options.workers, skipErrors = true }
)
local validationLoader = torch.DataLoader(validationSet, {
   batchSize = math.ceil(options.batch / ranks),
   sampler = ownShare(1, validationSet:size()),
   numWorkers = options.workers,
   skipErrors = true,
})
local mix = transforms.RandomChoice {
   transforms.MixUp { alpha = 0.8, numClasses = #classes },
   transforms.CutMix { numClasses = #classes },
}

-- The model and its optimizer

local pretrained = options.pretrained ~= '' and options.pretrained or nil
local model = vision.models[options.model] { numClasses = #classes, pretrained = pretrained }
local parallel = nn.DistributedDataParallel(model:requireGrad())

-- Biases and the gains of normalisation do not decay.
local matrices, vectors = {}, {}
for _, parameter in ipairs((model:parameters())) do
   table.insert(parameter:dim() > 1 and matrices or vectors, parameter)
end
local optimizer = optim.AdamW({ { params = matrices }, { params = vectors, weightDecay = 0 } }, {
   lr = options.lr > 0 and options.lr or pretrained and 2e-4 or 1e-3,
   weightDecay = options.decay,
})

local steps = options.epochs * trainLoader:size()
local warmup = math.max(math.floor(options.warmup * steps), 1)
local scheduler = optim.lrScheduler.SequentialLR(optimizer, {
   optim.lrScheduler.LinearLR(optimizer, { startFactor = 1 / (warmup + 1), totalIters = warmup }),
   optim.lrScheduler.CosineAnnealingLR(optimizer, math.max(steps - warmup, 1)),
}, { warmup })

-- Checkpoints

local CHECKPOINT = paths.concat(options.out, 'checkpoint.t7')
local BEST = paths.concat(options.out, 'model.safetensors')
local parts = { model = model, optimizer = optimizer, scheduler = scheduler, loader = trainLoader }
local progress = { epoch = 1, loss = 0, batches = 0, best = -1 }

-- What a run must have in common with the one that it resumes.
local recipe = { classes = table.concat(classes, '/'), pictures = trainSet:size() }
local SETTINGS = 'model pretrained size epochs batch lr warmup decay clip mix holdout seed'
for key in SETTINGS:gmatch('%S+') do
   recipe['--' .. key] = options[key]
end

local function checkRecipe(state)
   local isOurs = type(state) == 'table' and state.recipe
   insist(isOurs, '%s is not a checkpoint of this script', CHECKPOINT)
   for key, value in pairs(recipe) do
      local problem = '%s is of a run with %s %s, not %s: give another --out to start afresh'
      insist(state.recipe[key] == value, problem, CHECKPOINT, key, state.recipe[key], value)
   end
end

local checkpoint = training.Checkpoint(CHECKPOINT, parts, progress, options.every, recipe)

local function checkSameStart()
   local own = torch.LongTensor { progress.epoch, trainLoader.position }
   local first = own:clone()
   distributed.broadcast(first, 0)
   insist(own:equal(first), 'rank %d does not see the %s that rank 0 does', rank, CHECKPOINT)
end

-- Training

local ownWeight = #ownShare(1, batchSize) * ranks / batchSize

---@param weight number of this rank's gradient in their mean
---@return number loss of the whole batch
local function step(images, targets, weight)
   -- Each rank needs draws of its own, and the checkpoint has only the generator of the first.
   if ranks > 1 then torch.manualSeed(options.seed + scheduler.lastEpoch * ranks + rank) end
   if options.mix then
      images, targets = mix(images, targets)
   end
   optimizer:zeroGrad()
   local loss = F.crossEntropy(parallel:forward(images), targets, { labelSmoothing = 0.1 }) * weight
   loss:backward()
   nn.utils.clipGradNorm(model, options.clip, { errorIfNonfinite = true })
   optimizer:step()
   scheduler:step()
   loss = loss:detach()
   distributed.allReduce(loss, { op = 'avg' })
   return loss:item()
end

---Takes part in steps for which this rank could read no picture, as the others count on it.
local function sitOut(count)
   for _ = 1, ranks > 1 and count or 0 do
      model:evaluate()
      step(torch.zeros(2, 3, options.size, options.size), torch.LongTensor { 1, 1 }, 0)
      model:training()
   end
end

local function trainEpoch(log)
   model:training()
   local timer, seen = torch.Timer(), 0
   local iterator = trainLoader:iter()
   local done = trainLoader.position
   for images, labels in iterator do
      sitOut(trainLoader.position - done - 1)
      local rate, batchLoss = optimizer.paramGroups[1].lr, step(images, labels, ownWeight)
      log:addScalar('training/loss', batchLoss, scheduler.lastEpoch)
      log:addScalar('training/rate', rate, scheduler.lastEpoch)
      progress.loss = progress.loss + batchLoss
      progress.batches, done, seen = progress.batches + 1, trainLoader.position, seen + batchSize
      local loss, speed = progress.loss / progress.batches, seen / timer:time().real
      local status = ('epoch %d | loss %.3f | %.0f images/s'):format(progress.epoch, loss, speed)
      if rank == 0 then xlua.progress(done, trainLoader:size(), status) end
      checkpoint:saveIfDue()
   end
   sitOut(trainLoader:size() - done)
end

---@return number loss
---@return number accuracy in per cent
local function validate()
   model:evaluate()
   local loss, right, seen = 0, 0, 0
   for images, labels in validationLoader:iter() do
      local scores = model:forward(images)
      loss = loss + F.crossEntropy(scores, labels, { reduction = 'sum' }):item()
      right = right + F.argmax(scores, { dim = 2 }):eq(labels):sum()
      seen = seen + labels:size(1)
   end
   local totals = torch.DoubleTensor { loss, right, seen }
   distributed.allReduce(totals)
   return totals[1] / totals[3], 100 * totals[2] / totals[3]
end

local summary = '%d classes, %d pictures to train on and %d to validate on'
say(summary, #classes, trainSet:size(), validationSet:size())
if checkpoint:resume(checkRecipe) then
   say('resuming after epoch %d and %d batches', progress.epoch - 1, trainLoader.position)
end
checkSameStart()
local log = training.log(options.out .. '/logs', scheduler.lastEpoch + 1)
local metadata = {
   model = options.model,
   size = tostring(options.size),
   classes = require('cjson').encode(classes),
}
while progress.epoch <= options.epochs do
   trainEpoch(log)
   local loss, accuracy = torch.noGrad(validate)
   say('epoch %d | validation loss %.3f | accuracy %.1f%%', progress.epoch, loss, accuracy)
   if accuracy >= progress.best then
      if rank == 0 then torch.safetensors.save(BEST, model:stateDict(), { metadata = metadata }) end
      progress.best = accuracy
   end
   progress.epoch, progress.loss, progress.batches = progress.epoch + 1, 0, 0
   checkpoint:save()
   -- Only now, or a resumed run could log them again.
   log:addScalar('validation/loss', loss, scheduler.lastEpoch)
   log:addScalar('validation/accuracy', accuracy, scheduler.lastEpoch)
end
say('best accuracy: %.1f%%, with the weights in %s', progress.best, BEST)
