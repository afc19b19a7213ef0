---Fine-tunes a classifier of texts: th examples/train-classifier.lua FILE
---
---Each line of the file is a label, a tab and a text. If the run is stopped or killed, the same
---command goes on from the last checkpoint to the same result. That is a folder for
---classify-text.lua, `transformers.load` or Hugging Face.
require 'optim'
require 'xlua'
local strip = require('pl.stringx').strip
local tablex = require 'pl.tablex'
local transformers = require 'transformers'
local text = paths.dofile('text.lua')
local run = paths.dofile('training.lua')

local cmd = torch.CmdLine()
cmd:argument('file', 'has a label, a tab and a text on each line')
cmd:option('--out', 'classifier', 'a new or empty folder, for the checkpoint, log and result')
cmd:option('--model', 'distilbert/distilbert-base-uncased', 'a name on the hub, or a folder')
cmd:option('--validation', '', 'a file of lines to validate on')
cmd:option('--holdout', 0.1, "without that file, the share of each label's lines to validate on")
cmd:option('--lora', false, 'train a small adapter, which needs less memory than the whole model')
cmd:option('--rank', 8, 'of the adapter')
cmd:option('--weights', 'float', 'with --lora, the frozen weights may be int8 or int4')
cmd:option('--length', 128, 'the most tokens of a text that are read')
cmd:option('--epochs', 3, 'passes over the training lines')
cmd:option('--batch', 16, 'lines in a batch')
cmd:option('--lr', 0, 'peak learning rate; 0 picks 5e-5, or 5e-4 with --lora')
cmd:option('--seed', 1, 'of the split, the new weights, the order and the dropout')
cmd:option('--every', 60, 'seconds between checkpoints; the end of an epoch also has one')
local options = cmd:parse(arg)

local insist = text.insist

local function say(format, ...) text.write(format:format(...) .. '\n') end

text.insistOnCounts(options, 'rank', 'length', 'epochs', 'batch')
insist(options.holdout > 0 and options.holdout < 1, '--holdout must be between 0 and 1')
insist(options.lr >= 0, '--lr must not be below 0')
insist(
   options.weights == 'float' or options.lora and options.weights:find('^int[48]$'),
   '--weights must be float or, with --lora, int8 or int4'
)
torch.manualSeed(options.seed)

-- The data

---@alias examples.Sample { label: string, text: string, line: integer }

---A spreadsheet puts quotes around some cells, and doubles those inside.
local function unquoted(cell)
   cell = strip(cell)
   local inner = cell:match('^"(.*)"$')
   if not inner or inner:gsub('""', ''):find('"') then return cell end
   return strip((inner:gsub('""', '"')))
end

---@return examples.Sample[]
local function readSamples(path)
   local decoded, problem = text.read(path)
   local samples, withTab = {}, nil
   for number, line in text.lines(insist(decoded, '%s', problem)) do
      local label, words = line:match('^([^\t]*)\t(.*)')
      insist(label, '%s:%d: there is no tab between a label and a text', path, number)
      label, words = unquoted(label), unquoted(words)
      insist(label ~= '', '%s:%d: there is no label before the tab', path, number)
      insist(words ~= '', '%s:%d: there is no text after the tab', path, number)
      table.insert(samples, { label = label, text = words, line = number })
      withTab = withTab or words:find('\t') and number
   end
   if withTab then text.warn('%s:%d: further columns count as part of the text', path, withTab) end
   insist(samples[1], '%s has no lines', path)
   return samples
end

local samples, samplesOf = readSamples(options.file), {}
for _, sample in ipairs(samples) do
   samplesOf[sample.label] = samplesOf[sample.label] or {}
   table.insert(samplesOf[sample.label], sample)
end
local labels = tablex.keys(samplesOf)
table.sort(labels)
local classOf = tablex.index_map(labels)
insist(#labels >= 2, '%s has only the label "%s"; it needs two or more', options.file, labels[1])
for i, sample in ipairs(samples) do
   if #samplesOf[sample.label] == 1 then
      local problem = '%s:%d: no other line has the label "%s"'
      problem = problem:format(options.file, sample.line, sample.label)
      insist(i > 1, '%s; remove it if it is a heading, or else move it down', problem)
      text.warn('%s', problem)
   end
end

---Holds out the same share of each label, so that the training has all of them.
---@return examples.Sample[] training
---@return examples.Sample[] validation
local function split()
   local kept, heldOut = {}, {}
   for _, label in ipairs(labels) do
      local own = samplesOf[label]
      local held = math.min(math.ceil(options.holdout * #own), #own - 1)
      for i, place in ipairs(torch.LongTensor():randperm(#own):totable()) do
         table.insert(i <= held and heldOut or kept, own[place])
      end
   end
   return kept, heldOut
end

local training, validation
if options.validation == '' then
   training, validation = split()
else
   training, validation = samples, readSamples(options.validation)
   for _, sample in ipairs(validation) do
      local problem = '%s:%d: the label "%s" is not in %s'
      local label = sample.label
      insist(classOf[label], problem, options.validation, sample.line, label, options.file)
   end
end

-- The folder. A run's first file is its recipe, which all that resume it must have in common.

local RECIPE, CHECKPOINT = options.out .. '/recipe.t7', options.out .. '/checkpoint.t7'
local SETTINGS = 'model holdout lora rank weights length epochs batch lr seed'

local function joined(list)
   return table.concat(tablex.imap(function(s) return s.label .. '\t' .. s.text end, list), '\n')
end

local recipe = { script = 'train-classifier', options = options }
recipe.training, recipe.validation = joined(training), joined(validation)

local function checkRecipe()
   local isRead, earlier = pcall(torch.load, RECIPE)
   local isOurs = isRead and type(earlier) == 'table' and earlier.script == recipe.script
   insist(isOurs, '%s is not of this script: give another --out', RECIPE)
   local problem = '%s has a run with %s: give another --out to start afresh'
   for key in SETTINGS:gmatch('%S+') do
      local difference = ('--%s %s, not %s'):format(key, earlier.options[key], options[key])
      insist(earlier.options[key] == options[key], problem, options.out, difference)
   end
   for _, part in ipairs { 'training', 'validation' } do
      insist(earlier[part] == recipe[part], problem, options.out, 'other lines for ' .. part)
   end
end

if paths.filep(RECIPE) then
   checkRecipe()
   -- The checkpoint is removed only once the whole result is there.
   if paths.filep(options.out .. '/model.safetensors') and not paths.filep(CHECKPOINT) then
      return say('the run has ended already, with the classifier in %s', options.out)
   end
else
   -- Hidden files do not count: a kill while the recipe is written leaves one.
   local other = paths.files(options.out, '^[^.]')()
   insist(
      not other,
      '%s holds %s, which is not of this run: give another --out',
      options.out,
      other
   )
end

-- The model and its optimizer

local tokenizer = transformers.Tokenizer(options.model)
local model = transformers.load(
   options.model,
   { head = 'sequence', labels = labels, weights = options.weights }
)
if options.lora then model:addAdapter { r = options.rank, loraAlpha = 2 * options.rank } end
model:requireGrad()

-- This is saved with the tokenizer, so that new texts are cut as these are.
tokenizer.modelMaxLength = math.min(options.length, model.maxLength)
local shortest = #tokenizer:encode('') + 1
insist(options.length >= shortest, '--length must be at least %d for this model', shortest)

---@param list examples.Sample[]
---@return torch.DataLoader loader of what the model takes, and of the classes
local function loaderOf(list, shuffle)
   local dataset = { size = function() return #list end, get = function(_, i) return i end }
   local function collate(places)
      local texts, classes = {}, torch.LongTensor(#places)
      for i, place in ipairs(places) do
         texts[i], classes[i] = list[place].text, classOf[list[place].label]
      end
      return tokenizer(texts, { padding = true, truncation = true }), classes
   end
   local how = { batchSize = options.batch, shuffle = shuffle, collateFn = collate }
   return torch.DataLoader(dataset, how)
end

local trainLoader, validationLoader = loaderOf(training, true), loaderOf(validation, false)

-- With an adapter these are few, and so its checkpoints are small.
local trained, parameters = {}, {}
for name, parameter in model:namedParameters() do
   if parameter:requiresGrad() then
      trained[name] = parameter:detach()
      table.insert(parameters, parameter)
   end
end
local rate = options.lr > 0 and options.lr or options.lora and 5e-4 or 5e-5
local optimizer = optim.AdamW(parameters, { lr = rate })

-- The rate rises for a tenth of the steps, and then falls to 0.
local steps = options.epochs * trainLoader:size()
local warmup = math.ceil(steps / 10)
local scheduler = optim.lrScheduler.LambdaLR(
   optimizer,
   function(step) return math.min((step + 1) / warmup, (steps - step) / (steps - warmup + 1)) end
)

-- Checkpoints

local weights = {}
function weights:stateDict() return trained end
function weights:loadStateDict(saved) model:loadStateDict(saved, { strict = not options.lora }) end

local parts =
   { weights = weights, optimizer = optimizer, scheduler = scheduler, loader = trainLoader }
local progress = { epoch = 1, loss = 0 }
local checkpoint = run.Checkpoint(CHECKPOINT, parts, progress, options.every)

-- Training

local function trainEpoch(log)
   model:training()
   for batch, classes in trainLoader:iter() do
      optimizer:zeroGrad()
      local loss = model(batch, { labels = classes }).loss
      loss:backward()
      nn.utils.clipGradNorm(parameters, 1, { errorIfNonfinite = true })
      optimizer:step()
      log:addScalar('training/loss', loss, scheduler.lastEpoch + 1)
      log:addScalar('training/rate', optimizer.paramGroups[1].lr, scheduler.lastEpoch + 1)
      scheduler:step()
      progress.loss = progress.loss + loss:item()
      local done = trainLoader.position
      local status = ('epoch %d | loss %.3f'):format(progress.epoch, progress.loss / done)
      xlua.progress(done, trainLoader:size(), status)
      checkpoint:saveIfDue()
   end
end

---@return number loss
---@return number accuracy in per cent
local function validate()
   model:evaluate()
   local loss, right = 0, 0
   for batch, classes in validationLoader:iter() do
      local result = model(batch, { labels = classes })
      loss = loss + result.loss:item() * classes:size(1)
      right = right + nn.functional.argmax(result.logits, { dim = 2 }):eq(classes):sum()
   end
   return loss / #validation, 100 * right / #validation
end

local function isCut(sample) return #tokenizer:encode(sample.text) > tokenizer.modelMaxLength end

say('%d labels, %d lines to train on and %d to validate on', #labels, #training, #validation)
local cut = #tablex.filter(training, isCut) + #tablex.filter(validation, isCut)
if cut > 0 then say('%d lines are cut to %d tokens', cut, tokenizer.modelMaxLength) end
insist(paths.mkdir(options.out), 'cannot make the folder %s', options.out)
if not paths.filep(RECIPE) then torch.save(RECIPE, recipe) end
if checkpoint:resume() then say('resuming after step %d of %d', scheduler.lastEpoch, steps) end
local log = run.log(options.out .. '/logs', scheduler.lastEpoch + 1)
while progress.epoch <= options.epochs do
   trainEpoch(log)
   local loss, accuracy = torch.noGrad(validate)
   say('epoch %d | validation loss %.3f | accuracy %.1f%%', progress.epoch, loss, accuracy)
   progress.epoch, progress.loss = progress.epoch + 1, 0
   checkpoint:save()
   -- Only now, or a resumed run could log them again.
   log:addScalar('validation/loss', loss, scheduler.lastEpoch)
   log:addScalar('validation/accuracy', accuracy, scheduler.lastEpoch)
end
tokenizer:save(options.out)
model:save(options.out)
assert(os.remove(CHECKPOINT))
say('the classifier is in %s', options.out)
