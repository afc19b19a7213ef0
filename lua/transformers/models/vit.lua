---The vision transformer (Dosovitskiy and others, 2020).
local Sequences = require 'transformers.internal.Sequences'
local TH = require 'torch.internal.TH'
local calls = require 'transformers.internal.calls'
local handles = require 'torch.internal.handles'
local layers = require 'transformers.internal.layers'
local tree = require 'torch.internal.tree'

local F, dropout, linear, norm = nn.functional, layers.dropout, layers.linear, layers.norm

---@class transformers.ViTLayer: nn.Block
local Layer, parent = layers.class 'ViTLayer'

---@param config transformers.Config
---@param width integer
function Layer:__init(config, width)
   parent.__init(self)
   local inner, bias = config:width('intermediate_size', 3072), config:flag('qkv_bias', true)
   self.heads =
      layers.heads(config, width, 'num_attention_heads', 'attention_probs_dropout_prob', 0)
   self.activation = config:read('hidden_act', layers.ACTIVATION, 'gelu')
   self.dropout = config:probability('hidden_dropout_prob', 0)
   self.layernorm_before, self.layernorm_after = norm(config, width), norm(config, width)
   self['attention.attention'] = {
      query = linear(width, width, bias),
      key = linear(width, width, bias),
      value = linear(width, width, bias),
   }
   self['attention.output.dense'] = linear(width, width)
   self['intermediate.dense'], self['output.dense'] = linear(width, inner), linear(inner, width)
end

function Layer:compute(x)
   local to, h = self['attention.attention'], self.layernorm_before(x)
   local mixed = Sequences.WHOLE:attend(to.query(h), to.key(h), to.value(h), self)
   x = x + dropout(self, self['attention.output.dense'](mixed), self.dropout)
   h = layers.activate(self['intermediate.dense'](self.layernorm_after(x)), self.activation)
   return x + dropout(self, self['output.dense'](h), self.dropout)
end

---A token for the whole image, and then one for each of its patches.
---@class transformers.ViTEmbeddings: nn.Block
local Embeddings = layers.class 'ViTEmbeddings'

---@param config transformers.Config
---@param width integer
function Embeddings:__init(config, width)
   parent.__init(self)
   local patch = config:width('patch_size', 16)
   self.channels, self.side = config:width('num_channels', 3), config:width('image_size', 224)
   self.dropout = config:probability('hidden_dropout_prob', 0)
   self['patch_embeddings.projection'] = layers.patches(self.channels, width, patch)
   layers.addBlank(self, 'cls_token', 1, 1, width)
   layers.addBlank(self, 'position_embeddings', 1, 1 + math.floor(self.side / patch) ^ 2, width)
end

function Embeddings:compute(images)
   local wanted = ('%dx%dx%d'):format(self.channels, self.side, self.side)
   if not torch.isTensor(images) or table.concat(handles.sizesOf(images), 'x', 2) ~= wanted then
      TH.raise('expected a batch of images of %s, got %s', wanted, tree.describe(images))
   elseif not handles.isFloating(images) then
      TH.raise('expected normalised images, of a floating type, got a %s', images:type())
   end
   local patches = self['patch_embeddings.projection'](images:typeAs(self.cls_token))
   local whole = self.cls_token:expand(images:size(1), 1, self.cls_token:size(3))
   local x = F.cat({ whole, F.flatten(patches, { startDim = 3 }):transpose(2, 3) }, { dim = 2 })
   return dropout(self, F.add(x, self.position_embeddings), self.dropout)
end

---@class transformers.ViTBody: nn.Block
local Body = layers.class 'ViTBody'

---@param config transformers.Config
function Body:__init(config)
   parent.__init(self)
   self.width = config:width('hidden_size', 768)
   self.embeddings = Embeddings.__constructor(config, self.width)
   self['encoder.layer'] = nn.modern.ModuleList()
   for _ = 1, config:layers('num_hidden_layers', 12) do
      self['encoder.layer']:append(Layer.__constructor(config, self.width))
   end
   self.layernorm = norm(config, self.width)
end

function Body:compute(images)
   local x = self.embeddings(images)
   for _, layer in ipairs(self['encoder.layer']) do
      x = layer(x)
   end
   return self.layernorm(x)
end

---@class transformers.ViT: transformers.Model
local ViT, model = layers.class('ViT', 'transformers.Model')

---@param family transformers.Family
---@param config transformers.Config
---@param head transformers.Head
---@param hasPooler? boolean whether the file has weights for one
function ViT:__init(family, config, head, hasPooler)
   model.__init(self, family, config, head)
   local width = self.vit.width
   if head == 'image' then
      self.classifier = linear(width, #self.labels)
   elseif hasPooler then
      self.pooling = config:read('pooler_act', layers.ACTIVATION, 'tanh')
      self['vit.pooler.dense'] = linear(width, config:width('pooler_output_size', width))
   end
end

local readOptions = calls.optionsOf 'labels'

function ViT:compute(images, options)
   local labels, hidden = readOptions(self, options).labels, self.vit(images)
   local result, whole = { lastHiddenState = hidden }, hidden:select(2, 1)
   result.poolerOutput = self.pooling
      and layers.activate(self['vit.pooler.dense'](whole), self.pooling)
   result.logits = self.classifier and self.classifier(whole)
   result.loss = labels and calls.sampleLoss(self, result.logits, labels)
   return result
end

---@type transformers.Family
local vit = {
   Model = ViT.__constructor,
   Body = Body.__constructor,
   prefix = 'vit',
   architectures = { none = 'ViTModel', image = 'ViTForImageClassification' },
   adapted = { 'query', 'value' },
   renamed = {
      { 'encoder%.layer%.', 'layers.' },
      { 'attention%.attention%.([qkv])%a+', 'attention.%1_proj' },
      { 'attention%.output%.dense', 'attention.o_proj' },
      { 'intermediate%.dense', 'mlp.fc1' },
      { 'output%.dense', 'mlp.fc2' },
   },
   derived = { 'embeddings.mask_token' },
}

return { vit = vit }
