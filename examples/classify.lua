---Names what a photograph shows: th examples/classify.lua PHOTO
---
---A model is shown the photograph as it saw those of its training, and answers with its own
---classes. train-imagefolder.lua keeps both in the file of weights, and timm in a config.json.
require 'image'
require 'vision'
local hub = require 'torch.hub'
local text = paths.dofile('text.lua')

local cmd = torch.CmdLine()
cmd:argument('photo', 'a picture')
cmd:option('--weights', '', 'a name on the hub, a folder or a file; by default timm/MODEL.a1_in1k')
cmd:option('--model', '', 'resnet18, resnet50 or swinTiny; by default what the weights say')
cmd:option('--labels', '', 'a model whose config.json names the classes, if the weights do not')
cmd:option('--size', 0, 'side of the pictures that the model was trained on, if they do not say')
cmd:option('--top', 5, 'how many guesses to show')
local options = cmd:parse(arg)

local insist, transforms = text.insist, vision.transforms

local NAMES_IMAGENET = 'microsoft/resnet-50'

local function given(value) return value ~= '' and value ~= 0 and value or nil end

text.insistOnCounts(options, 'top')
local photo = image.load(options.photo, 3, 'byte')

-- What the weights say of themselves

local weights = given(options.weights)
   or ('timm/%s.a1_in1k'):format(given(options.model) or 'resnet50')
local _, metadata = hub.weights(weights, { lazy = true })

-- A config.json is about its folder's own weights, and not about any other file that lies there.
local isFile = paths.filep(weights)
local home = isFile and paths.dirname(weights) or weights
local isOwn = not isFile or paths.basename(weights):find('^model%.safetensors')
local config = isOwn and not metadata.classes and hub.json(home, 'config.json', { optional = true })
   or {}
local timm = config.pretrained_cfg or {}

local name = given(options.model) or metadata.model or config.architecture or 'resnet50'
local model = insist(vision.models[name], 'there is no model %s', name) { pretrained = weights }
model:evaluate()

-- The picture

---Weights that train-imagefolder.lua saved without their size have it in the checkpoint.
local function trainedSize()
   if metadata.size or not metadata.classes then return tonumber(metadata.size) end
   local path = home .. '/checkpoint.t7'
   local recipe = paths.filep(path) and torch.load(path).recipe
   return insist(recipe and recipe['--size'], '%s does not say its size: give --size', weights)
end

local function preparation()
   if not timm.input_size then return transforms.swinEval(given(options.size) or trainedSize()) end
   local size = given(options.size) or timm.input_size[3]
   local scaled = math.floor(size / (timm.crop_pct or 0.875))
   local how = { interpolation = timm.interpolation }
   return transforms.Compose {
      transforms.Resize(timm.crop_mode == 'squash' and { scaled, scaled } or scaled, how),
      transforms.CenterCrop(size),
      transforms.Normalize(timm.mean, timm.std),
   }
end

local scores = model:forward(nn.utils.addSingletonDimension(preparation()(photo)))[1]
local count = scores:size(1)

-- The classes

---The names in a config.json: a list, or a table by each class's number from 0.
local function namesIn(settings)
   local names, list = settings.label_names or settings.id2label, {}
   local descriptions = settings.label_descriptions or {}
   for key, label in pairs(names or {}) do
      list[type(key) == 'string' and tonumber(key) + 1 or key] = descriptions[label] or label
   end
   return names and list
end

local function findNames()
   if given(options.labels) then
      local names = namesIn(hub.json(options.labels, 'config.json'))
      return insist(names, 'the config.json of %s names no classes', options.labels)
   end
   if metadata.classes then return require('cjson').decode(metadata.classes) end
   -- A model that was tuned to other classes keeps the tag of the one that it started from.
   local isOfImageNet = count == 1000 and (timm.tag or ''):find('in1k')
   return namesIn(config) or isOfImageNet and namesIn(hub.json(NAMES_IMAGENET, 'config.json'))
end

local names = findNames()
if names then
   local problem = '%s has %d classes, but there are names for %d'
   insist(table.maxn(names) == count, problem, weights, count, table.maxn(names))
else
   local hint = count == 1000 and "; if they are ImageNet's, give --labels " .. NAMES_IMAGENET
   text.warn('%s does not name its classes%s', weights, hint or '')
end

local chances, classes = nn.functional.softmax(scores, { dim = 1 }):sort(1, true)
for rank = 1, math.min(options.top, count) do
   local label = names and names[classes[rank]] or ('class %d'):format(classes[rank])
   text.write(('%5.1f%%  %s\n'):format(100 * chances[rank], label))
end
