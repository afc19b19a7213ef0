---Transforms of whole batches, which mix each image and its label with the ones before them.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local draw = require 'vision.internal.draw'
local handles = require 'torch.internal.handles'
local kinds = require 'vision.internal.kinds'
local options = require 'torch.internal.options'
local pictures = require 'image.internal.pictures'

local raise, PARENT = TH.raise, 'vision.transforms.Transform'

---@class vision.MixOptions
---@field alpha? number of the beta distribution that the shares are drawn from, 1 by default
---@field numClasses? integer needed unless the labels are already probabilities

local OPTIONS = { alpha = { kinds.positive, 1 }, numClasses = { options.period } }

---Checks a batch, and gives its labels as probabilities of the images' type.
local function probabilities(transform, images, labels)
   local name = transform:_name()
   if not handles.isFloating(arguments.tensor(images, name)) or images:dim() ~= 4 then
      local text = '%s: expected floats of batch x channels x height x width, got a %s of %s'
      raise(text, name, images:type(), pictures.shape(images))
   end
   local dim = torch.isTensor(labels) and labels:dim()
   if dim ~= 1 and dim ~= 2 or labels:size(1) ~= images:size(1) then
      raise('%s: expected a label, or a row of probabilities, for each picture', name)
   end
   if dim == 2 then return labels:typeAs(images) end
   local classes = transform.numClasses or raise('%s: needs numClasses to mix labels', name)
   if labels:min() < 1 or labels:max() > classes then
      raise(
         '%s: the labels run from %s to %s, of %d classes',
         name,
         labels:min(),
         labels:max(),
         classes
      )
   end
   local whole = labels:long():contiguous()
   if not whole:typeAs(labels):equal(labels) then raise('%s: the labels must be whole', name) end
   local rows = torch.DoubleTensor(labels:size(1), classes):zero()
   return rows:scatter(2, whole:view(-1, 1), 1):typeAs(images)
end

local function partners(x) return nn.functional.roll(x, 1, { dims = 1 }) end

local function blend(x, ownShare) return partners(x):mul(1 - ownShare):add(ownShare, x) end

---Blends each image of a batch with another, and their labels likewise (Zhang and others, 2018).
---```lua
---local mix = vision.transforms.MixUp { alpha = 0.8, numClasses = 10 }
---local images, targets = mix(torch.randn(4, 3, 8, 8), torch.LongTensor { 1, 5, 5, 10 })
---print(targets:size(), targets:sum()) --> {4, 10} 4
---```
---@class vision.transforms.MixUp: vision.transforms.Transform
local MixUp = torch.class('vision.transforms.MixUp', PARENT)

---@param given? vision.MixOptions
function MixUp:__init(given) self:_configure(OPTIONS, given) end

---Mixes a batch.
---@param images torch.Tensor floats of batch x channels x height x width
---@param labels torch.Tensor a class for each image, or batch x classes probabilities
---@return torch.Tensor images
---@return torch.Tensor probabilities batch x classes, as `crossEntropy` takes them
function MixUp:forward(images, labels)
   labels = probabilities(self, images, labels)
   local ownShare = draw.beta(self.alpha)
   return blend(images, ownShare), blend(labels, ownShare)
end

---Pastes a box of another image of the batch into each, and mixes their labels by area (Yun and
---others, 2019). It is called like `MixUp`.
---@class vision.transforms.CutMix: vision.transforms.Transform
local CutMix = torch.class('vision.transforms.CutMix', PARENT)

---@param given? vision.MixOptions
function CutMix:__init(given) self:_configure(OPTIONS, given) end

---A share of a side about a random pixel, less what falls outside.
---@return integer first
---@return integer length
local function stretchOf(side, share)
   local centre, half = torch.random(0, side - 1), math.floor(side * share / 2)
   local first = math.max(centre - half, 0)
   return first + 1, math.min(centre + half, side) - first
end

function CutMix:forward(images, labels)
   labels = probabilities(self, images, labels)
   local share = math.sqrt(1 - draw.beta(self.alpha))
   local top, height = stretchOf(images:size(3), share)
   local left, width = stretchOf(images:size(4), share)
   images = images:clone()
   if height * width > 0 then
      local box = images:narrow(3, top, height):narrow(4, left, width)
      box:copy(partners(box))
   end
   return images, blend(labels, 1 - height * width / (images:size(3) * images:size(4)))
end
