---Greedy decoding with the GPT-2 of the examples, on random weights.
local GPT2 = require 'examples.gpt2'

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

return cases
