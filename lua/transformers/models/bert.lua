---BERT (Devlin and others, 2018). RoBERTa counts its positions in another way, and DistilBERT has
---other names and no token types.
local Packed = require 'transformers.internal.Packed'
local calls = require 'transformers.internal.calls'
local layers = require 'transformers.internal.layers'
local tablex = require 'pl.tablex'

local F, dropout, linear, norm = nn.functional, layers.dropout, layers.linear, layers.norm

---The names of the parts, and then of the settings.
local BERT = {
   layers = 'encoder.layer',
   query = 'attention.self.query',
   key = 'attention.self.key',
   value = 'attention.self.value',
   mix = 'attention.output.dense',
   mixNorm = 'attention.output.LayerNorm',
   up = 'intermediate.dense',
   down = 'output.dense',
   downNorm = 'output.LayerNorm',
   depth = 'num_hidden_layers',
   width = 'hidden_size',
   inner = 'intermediate_size',
   heads = 'num_attention_heads',
   activation = 'hidden_act',
   dropout = 'hidden_dropout_prob',
   attentionDropout = 'attention_probs_dropout_prob',
}

local DISTILBERT = {
   layers = 'transformer.layer',
   query = 'attention.q_lin',
   key = 'attention.k_lin',
   value = 'attention.v_lin',
   mix = 'attention.out_lin',
   mixNorm = 'sa_layer_norm',
   up = 'ffn.lin1',
   down = 'ffn.lin2',
   downNorm = 'output_layer_norm',
   depth = 'n_layers',
   width = 'dim',
   inner = 'hidden_dim',
   heads = 'n_heads',
   activation = 'activation',
   dropout = 'dropout',
   attentionDropout = 'attention_dropout',
}

local function namesFor(config)
   return config.values.model_type == 'distilbert' and DISTILBERT or BERT
end

---@class transformers.BertLayer: nn.Block
local Layer, parent = layers.class 'BertLayer'

---@param config transformers.Config
function Layer:__init(config)
   parent.__init(self)
   local names = namesFor(config)
   local width, inner = config:width(names.width, 768), config:width(names.inner, 3072)
   self.names, self.heads =
      names, layers.heads(config, width, names.heads, names.attentionDropout, 0.1)
   self.activation = config:read(names.activation, layers.ACTIVATION, 'gelu')
   self.dropout = config:probability(names.dropout, 0.1)
   self.mixDropout = names == BERT and self.dropout or 0
   for _, name in ipairs { names.query, names.key, names.value, names.mix } do
      self[name] = linear(width, width)
   end
   self[names.mixNorm] = norm(config, width)
   self[names.up], self[names.down] = linear(width, inner), linear(inner, width)
   self[names.downNorm] = norm(config, width)
end

function Layer:compute(x, tokens)
   local names = self.names
   local mixed = tokens:attend(self[names.query](x), self[names.key](x), self[names.value](x), self)
   x = self[names.mixNorm](x + dropout(self, self[names.mix](mixed), self.mixDropout))
   local hidden = layers.activate(self[names.up](x), self.activation)
   return self[names.downNorm](x + dropout(self, self[names.down](hidden), self.dropout))
end

---@class transformers.BertBody: nn.Block
local Body = layers.class 'BertBody'

---@param config transformers.Config
function Body:__init(config)
   parent.__init(self)
   config:insist { position_embedding_type = 'absolute', is_decoder = false, is_causal = false }
   local names, kind = namesFor(config), config.values.model_type
   local width, positions =
      config:width(names.width, 768), config:count('max_position_embeddings', 512)
   local isRoberta = kind:find('roberta') ~= nil
   local padding = config:id('pad_token_id', isRoberta and 1 or 0)
   self.width, self.stack, self.dropout =
      width, names.layers, config:probability(names.dropout, 0.1)
   self.padding, self.maxLength =
      isRoberta and padding or nil, positions - (isRoberta and padding or 0)
   self['embeddings.word_embeddings'] =
      layers.table(config:count('vocab_size', 30522), width, padding)
   self['embeddings.position_embeddings'] = layers.table(positions, width, self.padding)
   if names == BERT then
      self['embeddings.token_type_embeddings'] =
         layers.table(config:count('type_vocab_size', 2), width)
   end
   self['embeddings.LayerNorm'], self[self.stack] = norm(config, width), nn.modern.ModuleList()
   for _ = 1, config:layers(names.depth, names == BERT and 12 or 6) do
      self[self.stack]:append(Layer.__constructor(config))
   end
end

---RoBERTa's positions follow that of its padding, which has the number of its token.
---@private
---@param sequences transformers.Sequences
function Body:positionsOf(sequences)
   if not self.padding or sequences.given then return sequences:positions() end
   local isReal = sequences.ids:ne(self.padding):typeAs(sequences.ids)
   return F.mul(isReal:cumsum(2), isReal) + self.padding
end

function Body:compute(sequences)
   local tokens, types = Packed.of(sequences), self['embeddings.token_type_embeddings']
   local x = self['embeddings.word_embeddings'](tokens:pack(sequences.ids))
   if types then
      x = F.add(x, sequences.types and types(tokens:pack(sequences.types)) or types.weight[1])
   end
   x = F.add(x, self['embeddings.position_embeddings'](tokens:pack(self:positionsOf(sequences))))
   x = dropout(self, self['embeddings.LayerNorm'](x), self.dropout)
   for _, layer in ipairs(self[self.stack]) do
      x = layer(x, tokens)
   end
   return tokens:unpack(x)
end

---A sequence is classified by its first token, after a layer that each family calls its own.
---@class transformers.Bert: transformers.Model
local Bert, model = layers.class('Bert', 'transformers.Model')

---@param family transformers.Family
---@param config transformers.Config
---@param head transformers.Head
---@param hasPooler? boolean whether the file has weights for one
function Bert:__init(family, config, head, hasPooler)
   model.__init(self, family, config, head)
   local body, summary = self[self.prefix], assert(family.summary)
   self.maxLength, self.summary = body.maxLength, summary
   local pooler = self.prefix .. '.pooler.dense'
   self.pooler = head == 'sequence' and summary.layer
      or head == 'none' and hasPooler and pooler
      or nil
   if self.pooler then self[self.pooler] = linear(body.width, body.width) end
   if head == 'none' then return end
   self.scorer = head == 'sequence' and summary.scorer or 'classifier'
   self[self.scorer] = linear(body.width, #self.labels)
   local distilled = head == 'sequence' and summary.dropout
   self.dropout =
      config:probability(distilled or 'classifier_dropout', distilled and 0.2 or body.dropout)
end

local readOptions = calls.optionsOf 'attentionMask tokenTypeIds positionIds labels'

function Bert:compute(ids, options)
   local sequences, how = calls.sequencesOf(self, readOptions, ids, options)
   local hidden = self[self.prefix](sequences)
   local result, isSummary = { lastHiddenState = hidden }, self.head == 'sequence'
   if self.pooler then
      local first = sequences:first(hidden)
      if isSummary and self.summary.dropsFirst then first = dropout(self, first, self.dropout) end
      hidden =
         layers.activate(self[self.pooler](first), isSummary and self.summary.activation or 'tanh')
      result.poolerOutput = hidden
   end
   result.logits = self.scorer and self[self.scorer](dropout(self, hidden, self.dropout))
   if how.labels then
      result.loss = isSummary and calls.sampleLoss(self, result.logits, how.labels)
         or calls.tokenLoss(result.logits, sequences:labels(how.labels))
   end
   return result
end

---@return transformers.Family
local function family(name, prefix, summary, adapted)
   return {
      Model = Bert.__constructor,
      Body = Body.__constructor,
      prefix = prefix,
      words = 'embeddings.word_embeddings',
      summary = tablex.union({ scorer = 'classifier', activation = 'tanh' }, summary),
      architectures = {
         none = name .. 'Model',
         sequence = name .. 'ForSequenceClassification',
         token = name .. 'ForTokenClassification',
      },
      adapted = adapted or { 'query', 'value' },
      derived = { 'embeddings.position_ids', 'embeddings.token_type_ids' },
   }
end

local ROBERTA = { layer = 'classifier.dense', scorer = 'classifier.out_proj', dropsFirst = true }
local DISTILLED = { layer = 'pre_classifier', activation = 'relu', dropout = 'seq_classif_dropout' }

return {
   bert = family('Bert', 'bert', { layer = 'bert.pooler.dense' }),
   roberta = family('Roberta', 'roberta', ROBERTA),
   ['xlm-roberta'] = family('XLMRoberta', 'roberta', ROBERTA),
   distilbert = family('DistilBert', 'distilbert', DISTILLED, { 'q_lin', 'v_lin' }),
}
