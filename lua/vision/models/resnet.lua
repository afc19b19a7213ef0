---Residual networks (He and others, 2015). As in torchvision, a bottleneck strides in its 3x3
---layer.
local BatchNormReLU = require 'vision.internal.BatchNormReLU'
local class = require 'vision.internal.class'
local classifier = require 'vision.internal.classifier'

---Networks that classify images, with random or pretrained weights.
---@class vision.models
local models = require('vision.internal.package').models

local F, normalized = nn.functional, BatchNormReLU.after

local function convolution(inputs, outputs, side, stride)
   local pad = (side - 1) / 2
   return nn.SpatialConvolution(inputs, outputs, side, side, stride, stride, pad, pad):noBias()
end

---Where a block changes the shape of its input, the shortcut must too.
local function addShortcut(block, inputs, outputs, stride)
   if stride == 1 and inputs == outputs then return end
   block.downsample = nn.Sequential()
      :add(convolution(inputs, outputs, 1, stride))
      :add(nn.SpatialBatchNormalization(outputs))
end

local function shortcut(block, x) return block.downsample and block.downsample(x) or x end

---Two 3x3 convolutions.
---@class vision.BasicBlock: nn.Block
local BasicBlock, parent = class('vision.BasicBlock', 'nn.modern.Block')

BasicBlock.expansion = 1

function BasicBlock:__init(inputs, width, stride)
   parent.__init(self)
   self.conv1 = convolution(inputs, width, 3, stride)
   self.bn1 = BatchNormReLU.new(width)
   self.conv2 = convolution(width, width, 3, 1)
   self.bn2 = BatchNormReLU.new(width)
   addShortcut(self, inputs, width, stride)
end

function BasicBlock:compute(x)
   local y = normalized(self.bn1, self.conv1, x)
   return normalized(self.bn2, self.conv2, y, shortcut(self, x))
end

---A 3x3 convolution between two 1x1, which narrow the channels and widen them again.
---@class vision.Bottleneck: nn.Block
local Bottleneck = class('vision.Bottleneck', 'nn.modern.Block')

Bottleneck.expansion = 4

function Bottleneck:__init(inputs, width, stride)
   parent.__init(self)
   local outputs = width * self.expansion
   self.conv1 = convolution(inputs, width, 1, 1)
   self.bn1 = BatchNormReLU.new(width)
   self.conv2 = convolution(width, width, 3, stride)
   self.bn2 = BatchNormReLU.new(width)
   self.conv3 = convolution(width, outputs, 1, 1)
   self.bn3 = BatchNormReLU.new(outputs)
   addShortcut(self, inputs, outputs, stride)
end

function Bottleneck:compute(x)
   local y = normalized(self.bn1, self.conv1, x)
   y = normalized(self.bn2, self.conv2, y)
   return normalized(self.bn3, self.conv3, y, shortcut(self, x))
end

---@class vision.ResNet: nn.Block
local ResNet = class('vision.ResNet', 'nn.modern.Block')

ResNet.takesTables = 'Block depths'

local STEM_WIDTH = 64

local function initialise(module)
   if torch.isTypeOf(module, nn.SpatialConvolution) then
      local fanOut = module.nOutputPlane * module.kH * module.kW
      module.weight:detach():normal(0, math.sqrt(2 / fanOut))
   elseif torch.isTypeOf(module, nn.BatchNormalization) then
      module.weight:detach():fill(1)
   end
end

---@param Block table the class of the blocks
---@param depths integer[] how many of them each stage has
---@param numClasses integer
function ResNet:__init(Block, depths, numClasses)
   parent.__init(self)
   self.conv1 = convolution(3, STEM_WIDTH, 7, 2)
   self.bn1 = BatchNormReLU.new(STEM_WIDTH)
   self.maxpool = nn.SpatialMaxPooling(3, 3, 2, 2, 1, 1)
   local channels = STEM_WIDTH
   for stage, depth in ipairs(depths) do
      local blocks, width = nn.Sequential(), STEM_WIDTH * 2 ^ (stage - 1)
      for i = 1, depth do
         blocks:add(Block.new(channels, width, stage > 1 and i == 1 and 2 or 1))
         channels = width * Block.expansion
      end
      self['layer' .. stage] = blocks
   end
   self.fc = nn.Linear(channels, numClasses)
   self:apply(initialise)
end

function ResNet:reset()
   parent.reset(self)
   self:apply(initialise)
end

function ResNet:compute(images)
   images = classifier.takeImages(self, images)
   local x = self.maxpool(normalized(self.bn1, self.conv1, images))
   x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
   return self.fc(F.mean(x, { dim = { 3, 4 } }))
end

local function build(name, Block, depths, options)
   local function make(numClasses) return ResNet.new(Block, depths, numClasses) end
   return classifier.build(name, options, 'fc', make)
end

---ResNet-18, from a batch of RGB images to their logits. It has 11.7 million parameters.
---@param options? vision.ModelOptions
---@return nn.Module
function models.resnet18(options) return build('resnet18', BasicBlock, { 2, 2, 2, 2 }, options) end

---ResNet-50, from a batch of RGB images to their logits. It has 25.6 million parameters.
---@param options? vision.ModelOptions
---@return nn.Module
function models.resnet50(options) return build('resnet50', Bottleneck, { 3, 4, 6, 3 }, options) end
