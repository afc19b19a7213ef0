---GPT-2 on random weights: greedy decoding with the model of the examples, and a training step.
require 'bench.moonflow.Decoder'

local GPT2 = require 'examples.gpt2'
local place = require('bench.moonflow.device').place
local training = require 'bench.moonflow.training'

local F = nn.functional

local cases = {}

local POSITIONS, HEAD_CHANNELS = 1024, 64

local function randomWeights(layers, width, vocabulary)
   local function draw(...) return torch.Tensor(...):uniform(-0.03, 0.03) end
   local weights =
      { ['wte.weight'] = draw(vocabulary, width), ['wpe.weight'] = draw(POSITIONS, width) }
   local function add(name, weight)
      weights[name .. '.weight'], weights[name .. '.bias'] = weight, draw(weight:size(weight:dim()))
   end
   for layer = 0, layers - 1 do
      local name = 'h.' .. layer
      add(name .. '.ln_1', torch.ones(width))
      add(name .. '.attn.c_attn', draw(width, 3 * width))
      add(name .. '.attn.c_proj', draw(width, width))
      add(name .. '.ln_2', torch.ones(width))
      add(name .. '.mlp.c_fc', draw(width, 4 * width))
      add(name .. '.mlp.c_proj', draw(4 * width, width))
   end
   add('ln_f', torch.ones(width))
   return weights
end

function cases.decode(layers, width, vocabulary, promptLength, tokens)
   local config =
      { n_layer = layers, n_embd = width, n_head = width / HEAD_CHANNELS, n_positions = POSITIONS }
   local model = GPT2.new(config, randomWeights(layers, width, vocabulary))
   local prompt = torch.LongTensor(promptLength):random(vocabulary):totable()
   return function()
      local unread = prompt
      model.length = 0
      for _ = 1, tokens do
         unread = { select(2, model:read(unread):max(1))[1] }
      end
   end
end

---The words' embedding is also the last layer's weight. There is no dropout.
---@param type? 'bfloat16'|'half' for an autocast
local function trainee(layers, width, batch, tokens, vocabulary, type)
   local words, places = nn.LookupTable(vocabulary, width), nn.LookupTable(tokens, width)
   words.weight:mul(0.02)
   places.weight:mul(0.02)
   local body = nn.Sequential()
   for _ = 1, layers do
      body:add(nn.BenchDecoder(width, 'tanh'))
   end
   body:add(nn.LayerNorm(width))
   local model = place(nn.Sequential(words, places, body)):requireGrad()
   local positions = place(torch.LongTensor():range(1, tokens))
   local function loss(text, following)
      local logits = F.linear(body(F.add(words(text), places(positions))), words.weight)
      return F.crossEntropy(logits:view(-1, vocabulary), following:view(-1))
   end
   local text = place(torch.LongTensor(2, batch, tokens):random(vocabulary))
   return optim.AdamW(model, { lr = 1e-4 }), training.autocast(type, loss), text[1], text[2]
end

function cases.step(...) return training.step(trainee(...)) end
function cases.compiledStep(...) return training.compiledStep(trainee(...)) end

return cases
