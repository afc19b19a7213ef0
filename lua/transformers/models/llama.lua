---Llama (Touvron and others, 2023), and Qwen2, which differs in its biases.
local LanguageModel = require 'transformers.internal.LanguageModel'
local Rotary = require 'transformers.internal.Rotary'
local layers = require 'transformers.internal.layers'
local tablex = require 'pl.tablex'

local F, linear, rotary = nn.functional, layers.linear, torch.ops.rotary

---@class transformers.LlamaLayer: nn.Block
local Layer, parent = layers.class 'LlamaLayer'

function Layer:__init(settings, number)
   parent.__init(self)
   local width, inner, heads, biases =
      settings.width, settings.inner, settings.heads, settings.biases
   local queries, keys = settings.queries * heads.width, settings.keys * heads.width
   self.heads, self.number, self.activation = heads, number, settings.activation
   self.input_layernorm = nn.modern.RMSNorm(width, { eps = settings.eps })
   self.self_attn = {
      q_proj = linear(width, queries, biases.inputs),
      k_proj = linear(width, keys, biases.inputs),
      v_proj = linear(width, keys, biases.inputs),
      o_proj = linear(queries, width, biases.output),
   }
   self.post_attention_layernorm = nn.modern.RMSNorm(width, { eps = settings.eps })
   self.mlp = {
      gate_proj = linear(width, inner, biases.mlp),
      up_proj = linear(width, inner, biases.mlp),
      down_proj = linear(inner, width, biases.mlp),
   }
end

function Layer:compute(x, sequences, angles)
   local attention, mlp, h = self.self_attn, self.mlp, self.input_layernorm(x)
   local q = rotary(attention.q_proj(h), angles.cosines, angles.sines)
   local k = rotary(attention.k_proj(h), angles.cosines, angles.sines)
   x = x + attention.o_proj(sequences:attend(q, k, attention.v_proj(h), self))
   h = self.post_attention_layernorm(x)
   return x
      + mlp.down_proj(F.mul(layers.activate(mlp.gate_proj(h), self.activation), mlp.up_proj(h)))
end

---@param config transformers.Config
local function settingsOf(config)
   config:insist { use_sliding_window = false }
   local width, queries = config:width 'hidden_size', config:width 'num_attention_heads'
   local keys = config:width('num_key_value_heads', queries)
   if queries % keys ~= 0 then config:refuse('%d heads cannot share %d keys', queries, keys) end
   local headWidth = config.values.head_dim and config:width 'head_dim'
      or config:headWidth(width, 'num_attention_heads')
   local bias, dropout =
      config:flag('attention_bias', false), config:probability('attention_dropout', 0)
   return {
      width = width,
      inner = config:width 'intermediate_size',
      queries = queries,
      keys = keys,
      heads = { width = headWidth, scale = headWidth ^ -0.5, dropout = dropout, isCausal = true },
      activation = config:read('hidden_act', layers.ACTIVATION, 'silu'),
      eps = config:amount('rms_norm_eps', 1e-6),
      biases = config.values.model_type == 'qwen2'
            and { inputs = true, output = false, mlp = false }
         or { inputs = bias, output = bias, mlp = config:flag('mlp_bias', false) },
   }
end

---@class transformers.LlamaBody: nn.Block
local Body = layers.class 'LlamaBody'

---@param config transformers.Config
function Body:__init(config)
   parent.__init(self)
   local settings = settingsOf(config)
   self.depth = config:layers 'num_hidden_layers'
   self.maxLength = config:count('max_position_embeddings', 2048)
   self.embed_tokens = layers.table(config:count 'vocab_size', settings.width)
   self.layers = nn.modern.ModuleList()
   for number = 1, self.depth do
      self.layers:append(Layer.__constructor(settings, number))
   end
   self.norm = nn.modern.RMSNorm(settings.width, { eps = settings.eps })
   self.rotary_emb = Rotary(config, settings.heads.width)
end

function Body:compute(sequences)
   local x, angles = self.embed_tokens(sequences.ids), self.rotary_emb(sequences:positions())
   for _, layer in ipairs(self.layers) do
      x = layer(x, sequences, angles)
   end
   return self.norm(x)
end

---The queries that share a key stay with it.
local function splitsOf(body, config)
   local split, width = torch.sbp.split, body.layers[1].heads.width
   local queries = config.num_attention_heads
   local group = { blockSize = width * queries / (config.num_key_value_heads or queries) }
   return {
      ['*.q_proj.*'] = split(1, group),
      ['*.k_proj.*'] = split(1, { blockSize = width }),
      ['*.v_proj.*'] = split(1, { blockSize = width }),
      ['*.o_proj.weight'] = split(2, group),
      ['*.gate_proj.*'] = split(1),
      ['*.up_proj.*'] = split(1),
      ['*.down_proj.weight'] = split(2),
   }
end

local function embed(_, sequences, words) return words(sequences.ids) end

local function pass(x, sequences, layer, angles)
   return layer(x, sequences, angles(sequences:positions()))
end

local function score(x, _, norm, head) return head(norm(x)) end

local function linksOf(body, head)
   local links = { { embed, body.embed_tokens } }
   for _, layer in ipairs(body.layers) do
      table.insert(links, { pass, layer, body.rotary_emb })
   end
   table.insert(links, { score, body.norm, head })
   return links
end

---@type transformers.Family
local llama = {
   splits = splitsOf,
   links = linksOf,
   Model = LanguageModel.__constructor,
   Body = Body.__constructor,
   prefix = 'model',
   words = 'embed_tokens',
   isTied = false,
   architectures = { none = 'LlamaModel', language = 'LlamaForCausalLM' },
   adapted = { 'q_proj', 'v_proj' },
   derived = { 'rotary_emb.inv_freq' },
}

local qwen2 = { architectures = { none = 'Qwen2Model', language = 'Qwen2ForCausalLM' } }

return { llama = llama, qwen2 = tablex.union(llama, qwen2) }
