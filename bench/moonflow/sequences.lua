---Models of text and sound: transformers, recurrent networks and 1-D convolutions.
require 'bench.moonflow.Decoder'

local device = require 'bench.moonflow.device'
local training = require 'bench.moonflow.training'

local F, place = nn.functional, device.place

local cases = {}

local function gpt(layers, width, batch, tokens, vocabulary)
   local words, places = nn.LookupTable(vocabulary, width), nn.LookupTable(tokens, width)
   local body = nn.Sequential()
   for _ = 1, layers do
      body:add(nn.BenchDecoder(width))
   end
   body:add(nn.LayerNorm(width)):add(nn.Linear(width, vocabulary, false))
   local model = place(nn.Sequential(words, places, body)):requireGrad()
   local positions = place(torch.LongTensor():range(1, tokens))
   local function loss(text, following)
      local logits = body(F.add(words(text), places(positions)))
      return F.crossEntropy(logits:view(-1, vocabulary), following:view(-1))
   end
   local text = place(torch.LongTensor(2, batch, tokens):random(vocabulary))
   return optim.AdamW(model, { lr = 1e-4 }), loss, text[1], text[2]
end

function cases.gpt(...) return training.step(gpt(...)) end
function cases.compiledGpt(...) return training.compiledStep(gpt(...)) end

---Some of BERT-base's layers. Each sequence is 8 tokens shorter than the one before.
function cases.bert(layers, batch, tokens)
   local options = { dimFeedforward = 3072, activation = 'gelu', batchFirst = true }
   local stack = {}
   for i = 1, layers do
      stack[i] = place(nn.TransformerEncoderLayer(768, 12, options))
      stack[i]:evaluate()
   end
   local x, padding = place(torch.randn(batch, tokens, 768)), torch.ByteTensor(batch, tokens):zero()
   for i = 2, batch do
      padding[{ i, { -8 * (i - 1), -1 } }] = 1
   end
   local masks = { srcKeyPaddingMask = place(padding) }
   return function()
      local h = x
      for _, layer in ipairs(stack) do
         h = layer(h, masks)
      end
      device.read(h)
   end
end

function cases.attention(heads, tokens, width)
   local function draw() return place(torch.randn(1, heads, tokens, width)) end
   local q, k, v, seed = draw():requireGrad(), draw():requireGrad(), draw():requireGrad(), draw()
   return function()
      local mixed = F.scaledDotProductAttention(q, k, v, { isCausal = true })
      torch.autograd.grad(mixed, { q, k, v }, { gradOutputs = seed })
   end
end

for name, class in pairs { lstm = nn.LSTM, gru = nn.GRU } do
   cases[name] = function(layers, units, batch, length)
      local net = place(class(units, units, { numLayers = layers })):requireGrad()
      local data = place(torch.randn(2, length, batch, units))
      local function loss(x, target) return F.mseLoss(net(x), target) end
      return training.step(optim.Adam(net), loss, data[1], data[2])
   end
end

-- The planes, side, stride and dilation of each layer.
local SOUND_LAYERS =
   { { 64, 9, 4, 1 }, { 128, 5, 2, 1 }, { 128, 3, 1, 2 }, { 128, 3, 1, 4 }, { 256, 3, 2, 1 } }

---A classifier of waveforms.
function cases.sound(batch, length)
   local model, layers, planes = nn.Sequential(), {}, 1
   for i, layer in ipairs(SOUND_LAYERS) do
      local outputs, side, stride, dilation = unpack(layer)
      local own = place(nn.Linear(planes * side, outputs))
      local padding = (side - 1) / 2 * dilation
      local options = { bias = own.bias, stride = stride, padding = padding, dilation = dilation }
      layers[i] = function(x) return F.conv1d(x, own.weight:view(outputs, -1, side), options) end
      planes = outputs
      model:add(own)
   end
   local head = place(nn.Linear(planes, 10))
   local function loss(x, labels)
      for _, convolve in ipairs(layers) do
         x = F.relu(convolve(x))
      end
      return F.crossEntropy(head(F.mean(x, { dim = 3 })), labels)
   end
   local x, labels = place(torch.randn(batch, 1, length)), place(torch.LongTensor(batch):random(10))
   return training.step(optim.Adam(model:add(head):requireGrad()), loss, x, labels)
end

return cases
