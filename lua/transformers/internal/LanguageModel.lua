local Sequences = require 'transformers.internal.Sequences'
local caching = require 'transformers.internal.caching'
local calls = require 'transformers.internal.calls'
local layers = require 'transformers.internal.layers'

local F = nn.functional

---A model whose tokens see only those before them.
---@class transformers.LanguageModel: transformers.Model
---@field lm_head? nn.Module
local LanguageModel, parent = layers.class('LanguageModel', 'transformers.Model')

---@param family transformers.Family
---@param config transformers.Config
---@param head transformers.Head
function LanguageModel:__init(family, config, head)
   config:insist { is_causal = true }
   parent.__init(self, family, config, head)
   local body = self[self.prefix]
   local words = body[family.words].weight
   self.maxLength = body.maxLength
   if head == 'none' then return end
   self.lm_head = layers.linear(words:size(2), words:size(1), false)
   if config:flag('tie_word_embeddings', family.isTied) then self.lm_head.weight = words end
end

---Each token is the label of the one before it, unless that is padding.
---@param sequences transformers.Sequences
local function following(sequences, given)
   local labels, length = sequences:labels(given), sequences.length
   local none = labels.new(labels:size(1), 1):fill(Sequences.IGNORED)
   return sequences:labels(F.cat({ labels, none }, { dim = 2 }):narrow(2, 2, length))
end

local function last(x, count)
   return count and count < x:size(2) and x:narrow(2, x:size(2) - count + 1, count) or x
end

-- A tokenizer gives token types, which are all the same for one text and mean nothing here.
local readOptions =
   calls.optionsOf 'attentionMask positionIds tokenTypeIds labels logitsToKeep pastKeyValues'

function LanguageModel:compute(ids, options)
   local sequences, how = calls.sequencesOf(self, readOptions, ids, options)
   local body, cache = self[self.prefix], how.pastKeyValues
   if cache then caching.admit(cache, sequences, self) end
   local result = { lastHiddenState = body(sequences) }
   if cache then cache.length = cache.length + sequences.length end
   if not self.lm_head then return result end
   result.logits = self.lm_head(last(result.lastHiddenState, how.logitsToKeep))
   if how.labels then
      local labels = last(following(sequences, how.labels), how.logitsToKeep)
      result.loss = calls.tokenLoss(result.logits, labels)
   end
   return result
end

return LanguageModel
