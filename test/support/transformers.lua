-- Tiny models of each family, whose weights follow from their names alone.
local shell = require 'test.support.shell'
local tablex = require 'pl.tablex'
local transformers = require 'transformers'

local tiny = {}

local ENCODER = {
   hidden_size = 16,
   num_attention_heads = 4,
   num_hidden_layers = 2,
   intermediate_size = 40,
   vocab_size = 80,
   max_position_embeddings = 64,
}

local function like(settings) return tablex.union(ENCODER, settings) end

tiny.CONFIGS = {
   llama = like { model_type = 'llama', num_key_value_heads = 2, tie_word_embeddings = true },
   qwen2 = like { model_type = 'qwen2', num_key_value_heads = 1, head_dim = 16, rope_theta = 50 },
   gpt2 = {
      model_type = 'gpt2',
      n_embd = 16,
      n_head = 2,
      n_layer = 2,
      vocab_size = 80,
      n_positions = 64,
   },
   bert = like { model_type = 'bert' },
   roberta = like { model_type = 'roberta', type_vocab_size = 1, pad_token_id = 1 },
   distilbert = {
      model_type = 'distilbert',
      dim = 16,
      n_heads = 2,
      n_layers = 2,
      hidden_dim = 40,
      vocab_size = 80,
   },
   vit = like { model_type = 'vit', image_size = 8, patch_size = 4 },
}

local function wave(key, count)
   local phase = 0
   for _, byte in ipairs { key:byte(1, -1) } do
      phase = (phase * 31 + byte) % 1009
   end
   return torch.range(1, count):pow(2):mul(0.37):add(phase):sin()
end

-- A model that is evaluating, in float unless the options say otherwise.
function tiny.model(family, options, settings)
   local model =
      transformers.fromConfig(tablex.union(tiny.CONFIGS[family], settings or {}), options)
   for key, x in model:namedParameters() do
      local isScale = x:dim() == 1 and key:find('weight$')
      x:copy(wave(key, x:nElement()):mul(0.3):add(isScale and 1 or 0))
   end
   model:evaluate()
   return model
end

-- Two sequences of five tokens, or two images.
function tiny.input(family)
   if family == 'vit' then return wave('images', 2 * 3 * 8 * 8):view(2, 3, 8, 8):float() end
   return torch.LongTensor { { 3, 17, 80, 5, 9 }, { 44, 6, 6, 21, 70 } }
end

function tiny.output(model, input, options)
   local result = model(input, options)
   return result.logits or result.lastHiddenState
end

-- Calls `use(folder)` on a folder that is gone afterwards.
function tiny.inFolder(use)
   local folder = shell.folder()
   local ok, problem = pcall(use, folder)
   paths.rmall(folder, 'yes')
   if not ok then error(problem, 0) end
end

return tiny
