---GPT-2 (Radford and others, 2019).
local LanguageModel = require 'transformers.internal.LanguageModel'
local layers = require 'transformers.internal.layers'

local dropout, linear = layers.dropout, layers.linear

---@class transformers.GPT2Layer: nn.Block
local Layer, parent = layers.class 'GPT2Layer'

---@param config transformers.Config
---@param number integer
function Layer:__init(config, number)
   parent.__init(self)
   local width, norm =
      config:width('n_embd', 768), { eps = config:amount('layer_norm_epsilon', 1e-5) }
   local inner, headWidth =
      config:width('n_inner', 4 * width), config:headWidth(width, 'n_head', 12)
   local scale = config:flag('scale_attn_weights', true) and headWidth ^ -0.5 or 1
   self.heads = {
      width = headWidth,
      scale = config:flag('scale_attn_by_inverse_layer_idx', false) and scale / number or scale,
      dropout = config:probability('attn_pdrop', 0.1),
      isCausal = true,
   }
   self.number, self.dropout = number, config:probability('resid_pdrop', 0.1)
   self.activation = config:read('activation_function', layers.ACTIVATION, 'gelu_new')
   self.ln_1, self.ln_2 = nn.modern.LayerNorm(width, norm), nn.modern.LayerNorm(width, norm)
   self.attn = { c_attn = linear(width, 3 * width), c_proj = linear(width, width) }
   self.mlp = { c_fc = linear(width, inner), c_proj = linear(inner, width) }
end

function Layer:compute(x, sequences)
   local q, k, v = unpack(self.attn.c_attn(self.ln_1(x)):chunk(3, 3))
   x = x + dropout(self, self.attn.c_proj(sequences:attend(q, k, v, self)), self.dropout)
   local hidden = layers.activate(self.mlp.c_fc(self.ln_2(x)), self.activation)
   return x + dropout(self, self.mlp.c_proj(hidden), self.dropout)
end

---@class transformers.GPT2Body: nn.Block
local Body = layers.class 'GPT2Body'

---@param config transformers.Config
function Body:__init(config)
   parent.__init(self)
   config:insist { add_cross_attention = false }
   local width = config:width('n_embd', 768)
   self.depth, self.maxLength = config:layers('n_layer', 12), config:count('n_positions', 1024)
   self.dropout = config:probability('embd_pdrop', 0.1)
   self.wte = layers.table(config:count('vocab_size', 50257), width)
   self.wpe = layers.table(self.maxLength, width)
   self.h = nn.modern.ModuleList()
   for number = 1, self.depth do
      self.h:append(Layer.__constructor(config, number))
   end
   self.ln_f = nn.modern.LayerNorm(width, { eps = config:amount('layer_norm_epsilon', 1e-5) })
end

local function embed(_, sequences, words, positions, probability)
   return dropout(
      words,
      nn.functional.add(words(sequences.ids), positions(sequences:positions())),
      probability
   )
end

function Body:compute(sequences)
   local x = embed(nil, sequences, self.wte, self.wpe, self.dropout)
   for _, layer in ipairs(self.h) do
      x = layer(x, sequences)
   end
   return self.ln_f(x)
end

local function splitsOf(body)
   local split, width = torch.sbp.split, body.h[1].heads.width
   return {
      ['*.c_attn.*'] = split(1, { blockSize = width, chunks = 3 }),
      ['*.attn.c_proj.weight'] = split(2, { blockSize = width }),
      ['*.c_fc.*'] = split(1),
      ['*.mlp.c_proj.weight'] = split(2),
   }
end

local function pass(x, sequences, layer) return layer(x, sequences) end

local function score(x, _, norm, head) return head(norm(x)) end

local function linksOf(body, head)
   local links = { { embed, body.wte, body.wpe, body.dropout } }
   for _, layer in ipairs(body.h) do
      table.insert(links, { pass, layer })
   end
   table.insert(links, { score, body.ln_f, head })
   return links
end

---@type transformers.Family
local gpt2 = {
   splits = splitsOf,
   links = linksOf,
   Model = LanguageModel.__constructor,
   Body = Body.__constructor,
   prefix = 'transformer',
   words = 'wte',
   isTied = true,
   isTransposed = true,
   architectures = { none = 'GPT2Model', language = 'GPT2LMHeadModel' },
   adapted = { 'c_attn' },
   derived = { 'attn.bias', 'attn.masked_bias' },
}

return { gpt2 = gpt2 }
