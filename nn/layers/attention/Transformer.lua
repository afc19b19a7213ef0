---A transformer's decoder layer, stacks of layers, and the whole. Masks and flags follow the
---tensors by position or as options, or in a container go with them in one table.
local TH = require 'torch.internal.TH'
local init = require 'nn.initializers'
local inputs = require 'nn.layers.internal.inputs'
local modern = require 'nn.layers.internal.modern'
local option = require 'torch.internal.options'
local settings = require 'torch.internal.settings'
local transformer = require 'nn.layers.internal.transformer'

local attend, residual = transformer.attend, transformer.residual

local readSource = inputs.reader(1, 'mask srcKeyPaddingMask', 'isCausal')

local readTarget = inputs.reader(
   2,
   'tgtMask memoryMask tgtKeyPaddingMask memoryKeyPaddingMask',
   'tgtIsCausal memoryIsCausal'
)

local readBoth = inputs.reader(
   2,
   'srcMask tgtMask memoryMask srcKeyPaddingMask tgtKeyPaddingMask memoryKeyPaddingMask',
   'srcIsCausal tgtIsCausal memoryIsCausal'
)

---Self-attention, attention to an encoder's output, and a feed-forward network, each with dropout,
---a residual connection and a layer normalisation.
---
---Its arguments are `tgt, memory, tgtMask, memoryMask, tgtKeyPaddingMask, memoryKeyPaddingMask,
---tgtIsCausal, memoryIsCausal`. The masks and flags mean what they do to nn.MultiheadAttention.
---@class nn.TransformerDecoderLayer: nn.Block
---@field self_attn nn.MultiheadAttention
---@field multihead_attn nn.MultiheadAttention
local DecoderLayer, parent = modern.class('nn.TransformerDecoderLayer', 'nn.Block')

DecoderLayer.optionOrder = transformer.ORDER

---@param dModel integer the number of features
---@param nhead integer the number of heads
---@param options? nn.TransformerEncoderLayerOptions
function DecoderLayer:__init(dModel, nhead, options)
   parent.__init(self)
   transformer.build(self, { 'self_attn', 'multihead_attn' }, dModel, nhead, options)
end

local function toItself(layer, x, input)
   return attend(layer.self_attn, x, x, input.tgtMask, input.tgtKeyPaddingMask, input.tgtIsCausal)
end

local function toMemory(layer, x, input)
   local mask, padding = input.memoryMask, input.memoryKeyPaddingMask
   return attend(layer.multihead_attn, x, input[2], mask, padding, input.memoryIsCausal)
end

function DecoderLayer:compute(...)
   transformer.checkFields(self, self.self_attn)
   local input = readTarget(self, ...)
   local x = transformer.tamePadding(input[1], input.tgtKeyPaddingMask, self.self_attn.batchFirst)
   x = residual(self, x, self.norm1, toItself, input)
   x = residual(self, x, self.norm2, toMemory, input)
   return residual(self, x, self.norm3, transformer.feedForward)
end

local MODULE =
   { text = 'a module', accepts = function(v) return torch.isTypeOf(v, 'nn.Module') end }

---An activation that is a function is shared, as a copy would have copies of all that it refers to.
local function copyOf(layer)
   local activation = layer.activation
   if type(activation) ~= 'function' then return layer:clone() end
   layer.activation = nil
   local ok, copy = pcall(layer.clone, layer)
   layer.activation = activation
   if not ok then error(copy, 0) end
   copy.activation = activation
   return copy
end

local function buildStack(stack, layer, numLayers, norm)
   option.read(torch.type(stack), 'the layer', MODULE, layer)
   stack.numLayers = modern.count(stack, 'numLayers', numLayers)
   stack.layers = nn.modern.ModuleList()
   for _ = 1, numLayers do
      stack.layers:append(copyOf(layer))
   end
   stack.norm = norm
end

---Calls the layers in turn, each on the result of the last and on the other arguments.
local function runStack(stack, x, ...)
   for _, layer in ipairs(stack.layers) do
      x = layer(x, ...)
   end
   return stack.norm and stack.norm(x) or x
end

---Copies of an encoder layer, one after the other. Its arguments are `src, mask, srcKeyPaddingMask,
---isCausal`.
---```lua
---local layer = nn.TransformerEncoderLayer(8, 2, { dimFeedforward = 16 })
---local encoder = nn.TransformerEncoder(layer, 3)
---print(encoder(torch.randn(5, 1, 8), { isCausal = true }):size()) --> {5, 1, 8}
---```
---@class nn.TransformerEncoder: nn.Block
---@field layers nn.ModuleList
---@field norm? nn.Module
local Encoder = modern.class('nn.TransformerEncoder', 'nn.Block')

Encoder.takesTables, Encoder.optionOrder = 'encoderLayer', 'norm enableNestedTensor maskCheck'

local ENCODER = { norm = MODULE, enableNestedTensor = true, maskCheck = true }

---@param encoderLayer nn.Module whose copies all start with its weights
---@param numLayers integer
---@param options? { norm?: nn.Module } which follows the last layer. `enableNestedTensor` and
---`maskCheck` are accepted, but choose between two ways of PyTorch's where there is only one here
function Encoder:__init(encoderLayer, numLayers, options)
   parent.__init(self)
   buildStack(self, encoderLayer, numLayers, modern.options(self, options, ENCODER).norm)
end

function Encoder:compute(...)
   local input = readSource(self, ...)
   return runStack(self, input[1], input.mask, input.srcKeyPaddingMask, input.isCausal)
end

---Copies of a decoder layer, one after the other. Its arguments are that layer's.
---@class nn.TransformerDecoder: nn.Block
---@field layers nn.ModuleList
---@field norm? nn.Module
local Decoder = modern.class('nn.TransformerDecoder', 'nn.Block')

Decoder.takesTables, Decoder.optionOrder = 'decoderLayer', 'norm'

---@param decoderLayer nn.Module whose copies all start with its weights
---@param numLayers integer
---@param options? { norm?: nn.Module } which follows the last layer
function Decoder:__init(decoderLayer, numLayers, options)
   parent.__init(self)
   buildStack(self, decoderLayer, numLayers, modern.options(self, options, { norm = MODULE }).norm)
end

---A decoder's arguments after the first two.
local function decoding(input)
   return input.tgtMask,
      input.memoryMask,
      input.tgtKeyPaddingMask,
      input.memoryKeyPaddingMask,
      input.tgtIsCausal,
      input.memoryIsCausal
end

function Decoder:compute(...)
   local input = readTarget(self, ...)
   return runStack(self, input[1], input[2], decoding(input))
end

---An encoder, and a decoder that attends to its output. Its arguments are `src, tgt, srcMask,
---tgtMask, memoryMask, srcKeyPaddingMask, tgtKeyPaddingMask, memoryKeyPaddingMask, srcIsCausal,
---tgtIsCausal, memoryIsCausal`.
---@class nn.Transformer: nn.Block
---@field encoder nn.Module
---@field decoder nn.Module
local Transformer = modern.class('nn.Transformer', 'nn.Block')

Transformer.optionOrder = [[dModel nhead numEncoderLayers numDecoderLayers dimFeedforward dropout
   activation customEncoder customDecoder layerNormEps batchFirst normFirst bias]]

---@class nn.TransformerOptions: nn.TransformerEncoderLayerOptions
---@field dModel? integer the number of features, 512 by default
---@field nhead? integer the number of heads, 8 by default
---@field numEncoderLayers? integer 6 by default
---@field numDecoderLayers? integer 6 by default
---@field customEncoder? nn.Module
---@field customDecoder? nn.Module

---@type table<string, torch.Option>
local WHOLE = {
   dModel = { option.period, 512 },
   nhead = { option.period, 8 },
   numEncoderLayers = { option.period, 6 },
   numDecoderLayers = { option.period, 6 },
   customEncoder = MODULE,
   customDecoder = MODULE,
}
for name, declared in pairs(transformer.OPTIONS) do
   WHOLE[name] = declared
end

local function stackOf(Stack, Layer, count, o)
   local own = {}
   for name in pairs(transformer.OPTIONS) do
      own[name] = o[name]
   end
   local norm = nn.modern.LayerNorm(o.dModel, { eps = o.layerNormEps, bias = o.bias })
   return Stack.new(Layer.new(o.dModel, o.nhead, own), count, { norm = norm })
end

---@param options? nn.TransformerOptions
function Transformer:__init(options)
   parent.__init(self)
   local o, EncoderLayer = modern.options(self, options, WHOLE), nn.modern.TransformerEncoderLayer
   self.dModel, self.nhead, self.batchFirst = o.dModel, o.nhead, o.batchFirst
   self.encoder = o.customEncoder or stackOf(Encoder, EncoderLayer, o.numEncoderLayers, o)
   self.decoder = o.customDecoder or stackOf(Decoder, DecoderLayer, o.numDecoderLayers, o)
   self.hasOwnEncoder = not o.customEncoder
   self:reset()
end

---Draws every matrix by Glorot's rule, so that the layers differ.
function Transformer:reset()
   for _, parameter in ipairs(self:parameters()) do
      if parameter:dim() > 1 then init.xavierUniform(parameter) end
   end
end

function Transformer:compute(...)
   local first = self.hasOwnEncoder and self.encoder.layers and self.encoder.layers[1]
   if first and first.self_attn then transformer.checkFields(self, first.self_attn) end
   local input = readBoth(self, ...)
   local memory = self.encoder(input[1], input.srcMask, input.srcKeyPaddingMask, input.srcIsCausal)
   return self.decoder(input[2], memory, decoding(input))
end

local readMask = option.reader('generateSquareSubsequentMask', { dtype = settings.TYPE })

---The mask that hides from each place those after it. `isCausal` does the same without one.
---```lua
---print(nn.Transformer.generateSquareSubsequentMask(2)[1][2]) --> -inf
---```
---@param size integer
---@param options? { dtype?: string } the model's tensor type, if that is not the default
---@return torch.Tensor
function Transformer.generateSquareSubsequentMask(size, options)
   local name, type = 'generateSquareSubsequentMask', readMask(options).dtype
   option.read(name, 'the size', option.period, size)
   if type and not type.isFloating then TH.raise('%s: dtype must be a floating type', name) end
   return (type and type.Tensor or torch.Tensor).new(size, size):fill(-math.huge):triu(1)
end
