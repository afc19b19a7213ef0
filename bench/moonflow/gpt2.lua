---GPT-2 on random weights: greedy decoding by `transformers`, and a training step.
require 'bench.moonflow.Decoder'

local place = require('bench.moonflow.device').place
local training = require 'bench.moonflow.training'

local F = nn.functional

local cases = {}

local HEAD_CHANNELS = 64

function cases.decode(layers, width, vocabulary, promptLength, tokens)
   local model = require('transformers').fromConfig {
      model_type = 'gpt2',
      n_layer = layers,
      n_embd = width,
      n_head = width / HEAD_CHANNELS,
      vocab_size = vocabulary,
   }
   local prompt = torch.LongTensor(promptLength):random(vocabulary)
   model:evaluate()
   return function() return model:generate(prompt, { maxNewTokens = tokens }) end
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
