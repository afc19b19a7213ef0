-- The models that are compared with Hugging Face: real ones, and tiny ones that it makes, in
-- shards, for the settings that those lack.
local union = require('pl.tablex').union

local TEXTS =
   { 'A cat sleeps.', 'Zoë naps — 猫が眠る', '', ('A long text goes on. '):rep(200) }

local SIZES =
   { hidden_size = 24, num_attention_heads = 6, num_hidden_layers = 2, intermediate_size = 40 }

local function tiny(name, head, config, targets)
   local sizes = config.model_type == 'gpt2' and { n_embd = 24, n_head = 3, n_layer = 2 }
      or config.model_type == 'distilbert' and {
         dim = 24,
         n_heads = 3,
         n_layers = 2,
         hidden_dim = 40,
      }
      or SIZES
   config = union(union(sizes, { vocab_size = 70, num_labels = 3 }), config)
   return { name = 'tiny ' .. name, head = head, config = config, targets = targets or { 'query' } }
end

local LLAMA3 = {
   rope_type = 'llama3',
   rope_theta = 50,
   factor = 8,
   low_freq_factor = 1,
   high_freq_factor = 4,
   original_max_position_embeddings = 32,
}

return {
   { name = 'HuggingFaceTB/SmolLM2-135M-Instruct', head = 'language' },
   { name = 'openai-community/gpt2', head = 'language' },
   { name = 'google-bert/bert-base-uncased', head = 'none' },
   { name = 'dslim/bert-base-NER', head = 'token' },
   { name = 'cross-encoder/ms-marco-MiniLM-L6-v2', head = 'sequence' },
   { name = 'FacebookAI/roberta-base', head = 'none' },
   { name = 'distilbert/distilbert-base-uncased-finetuned-sst-2-english', head = 'sequence' },
   { name = 'sentence-transformers/all-MiniLM-L6-v2', head = 'none', texts = TEXTS },
   { name = 'google/vit-base-patch16-224', head = 'image' },
   tiny('Qwen2', 'language', { model_type = 'qwen2', num_key_value_heads = 2 }),
   tiny('Llama 3', 'language', { model_type = 'llama', head_dim = 16, rope_parameters = LLAMA3 }),
   tiny('Llama with biases', 'language', {
      model_type = 'llama',
      attention_bias = true,
      mlp_bias = true,
      tie_word_embeddings = true,
      rope_parameters = { rope_type = 'linear', factor = 2, rope_theta = 100 },
   }),
   tiny('Llama without a head', 'none', { model_type = 'llama' }, { 'o_proj' }),
   tiny('GPT-2', 'language', {
      model_type = 'gpt2',
      scale_attn_by_inverse_layer_idx = true,
      tie_word_embeddings = false,
      n_inner = 40,
   }),
   tiny('BERT', 'sequence', { model_type = 'bert', hidden_act = 'relu' }),
   tiny('RoBERTa', 'sequence', { model_type = 'roberta' }),
   tiny('XLM-R', 'token', { model_type = 'xlm-roberta' }),
   tiny('DistilBERT', 'sequence', { model_type = 'distilbert' }, { 'lin1' }),
   tiny('DistilBERT for tokens', 'token', { model_type = 'distilbert' }, { 'k_lin' }),
   tiny(
      'ViT',
      'image',
      { model_type = 'vit', image_size = 12, patch_size = 4, qkv_bias = false },
      'all-linear'
   ),
}
