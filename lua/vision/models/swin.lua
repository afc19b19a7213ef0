---The Swin Transformer (Liu and others, 2021). Its grids are batch x height x width x channels.
local WindowAttention = require 'vision.internal.WindowAttention'
local class = require 'vision.internal.class'
local classifier = require 'vision.internal.classifier'
local noise = require 'nn.layers.internal.noise'

---@class vision.models
local models = require('vision.internal.package').models

local F = nn.functional

local PATCH, WINDOW, HEAD_CHANNELS, DEVIATION = 4, 7, 32, 0.02

---Attention and then a perceptron, each added to its input.
---@class vision.SwinBlock: nn.Block
---@field dropRate number the chance that, in training, a sample skips each of the two
local SwinBlock, parent = class('vision.SwinBlock', 'nn.modern.Block')

function SwinBlock:__init(channels, shift, dropRate)
   parent.__init(self)
   self.dropRate = dropRate
   self.norm1 = nn.modern.LayerNorm(channels)
   self.attn = WindowAttention.new(channels, channels / HEAD_CHANNELS, WINDOW, shift)
   self.norm2 = nn.modern.LayerNorm(channels)
   self.mlp = nn
      .Sequential()
      :add(nn.Linear(channels, 4 * channels))
      :add(nn.modern.GELU())
      :add(nn.Identity()) -- where checkpoints count a dropout
      :add(nn.Linear(4 * channels, channels))
end

local function dropSamples(block, x)
   if not block.train or block.dropRate == 0 then return x end
   local kept = 1 - block.dropRate
   return F.mul(x, noise.bernoulli(x, kept, nil, torch.LongStorage { x:size(1), 1, 1, 1 }) / kept)
end

function SwinBlock:compute(x)
   x = x + dropSamples(self, self.attn(self.norm1(x)))
   return x + dropSamples(self, self.mlp(self.norm2(x)))
end

---Joins each 2x2 tokens into one with twice the channels.
---@class vision.PatchMerging: nn.Block
local PatchMerging = class('vision.PatchMerging', 'nn.modern.Block')

function PatchMerging:__init(channels)
   parent.__init(self)
   self.reduction = nn.Linear(4 * channels, 2 * channels, false)
   self.norm = nn.modern.LayerNorm(4 * channels)
end

function PatchMerging:compute(x)
   local batch, height, width = x:size(1), math.ceil(x:size(2) / 2), math.ceil(x:size(3) / 2)
   local right, below = x:size(3) % 2, x:size(2) % 2
   if right + below > 0 then x = F.pad(x, { 0, 0, 0, right, 0, below }) end
   local squares = x:contiguous():view(batch, height, 2, width, 2, -1):permute(1, 2, 4, 5, 3, 6)
   return self.reduction(self.norm(squares:contiguous():view(batch, height, width, -1)))
end

---@class vision.SwinTransformer: nn.Block
local SwinTransformer = class('vision.SwinTransformer', 'nn.modern.Block')

SwinTransformer.takesTables = 'depths'

local function initialise(module)
   if torch.isTypeOf(module, nn.Linear) then
      module.weight:detach():normal(0, DEVIATION)
      if module.bias then module.bias:detach():zero() end
   elseif module.relative_position_bias_table then
      module.relative_position_bias_table:detach():normal(0, DEVIATION)
   end
end

---@param channels integer in the first stage. Each later one has twice as many
---@param depths integer[] the blocks in each stage
---@param dropRate number that of the last block. It rises evenly from 0 in the first
---@param numClasses integer
function SwinTransformer:__init(channels, depths, dropRate, numClasses)
   parent.__init(self)
   local embedding = nn.Sequential()
      :add(nn.SpatialConvolution(3, channels, PATCH, PATCH, PATCH, PATCH))
      :add(nn.Transpose({ 2, 3 }, { 3, 4 }))
      :add(nn.modern.LayerNorm(channels))
   self.features = nn.Sequential():add(embedding)
   local made, total = 0, torch.Tensor(depths):sum()
   for stage, depth in ipairs(depths) do
      if stage > 1 then
         self.features:add(PatchMerging.new(channels))
         channels = 2 * channels
      end
      local blocks = nn.Sequential()
      for i = 1, depth do
         local shift = i % 2 == 0 and math.floor(WINDOW / 2) or 0
         blocks:add(SwinBlock.new(channels, shift, dropRate * made / (total - 1)))
         made = made + 1
      end
      self.features:add(blocks)
   end
   self.norm = nn.modern.LayerNorm(channels)
   self.head = nn.Linear(channels, numClasses)
   self:apply(initialise)
end

function SwinTransformer:reset()
   parent.reset(self)
   self:apply(initialise)
end

function SwinTransformer:compute(images)
   images = classifier.takeImages(self, images)
   return self.head(F.mean(self.norm(self.features(images)), { dim = { 2, 3 } }))
end

---Swin-T, from a batch of RGB images to their logits. It has 28.3 million parameters.
---@param options? vision.ModelOptions
---@return nn.Module
function models.swinTiny(options)
   local function make(classes) return SwinTransformer.new(96, { 2, 2, 6, 2 }, 0.2, classes) end
   return classifier.build('swinTiny', options, 'head', make)
end
