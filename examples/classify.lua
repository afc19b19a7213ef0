---Names what a photograph shows: th examples/classify.lua PHOTO
require 'image'
require 'vision'
local hub = require 'torch.hub'

local cmd = torch.CmdLine()
cmd:argument('photo', 'a JPEG or PNG file')
cmd:option('--model', 'resnet50', 'resnet18, resnet50 or swinTiny')
cmd:option('--weights', '', 'a name on the hub, or a file; by default timm/MODEL.a1_in1k')
cmd:option('--labels', 'microsoft/resnet-50', 'a model whose config.json names the classes')
cmd:option('--top', 5, 'how many guesses to show')
local options = cmd:parse(arg)

local F = nn.functional

-- Models of ImageNet expect the middle of the picture, in that data set's standard colours.
local MEAN = torch.FloatTensor { 0.485, 0.456, 0.406 }:view(3, 1, 1)
local DEVIATION = torch.FloatTensor { 0.229, 0.224, 0.225 }:view(3, 1, 1)

local photo = image.crop(image.scale(image.load(options.photo, 3, 'float'), '^236'), 'c', 224, 224)
local batch = F.div(F.sub(photo, MEAN), DEVIATION):view(1, 3, 224, 224)

local build = assert(vision.models[options.model], 'there is no model ' .. options.model)
local weights = options.weights ~= '' and options.weights or 'timm/' .. options.model .. '.a1_in1k'
local model = build { pretrained = weights }
model:evaluate()

local labels = hub.json(options.labels, 'config.json').id2label or {}
local chances, classes = F.softmax(model:forward(batch)[1], { dim = 1 }):sort(1, true)
for rank = 1, math.min(options.top, classes:size(1)) do
   local label = labels[tostring(classes[rank] - 1)] or ('class %d'):format(classes[rank])
   print(('%5.1f%%  %s'):format(100 * chances[rank], label))
end
