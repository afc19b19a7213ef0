---Makes a tokenizer's parts from its files.
local Engine = require 'transformers.internal.tokenizer.Engine'
local Vocabulary = require 'transformers.internal.tokenizer.Vocabulary'
local addDecoders = require 'transformers.internal.tokenizer.decoders'
local addModel = require 'transformers.internal.tokenizer.models'
local added = require 'transformers.internal.tokenizer.added'
local option = require 'torch.internal.options'
local readSources = require 'transformers.internal.tokenizer.sources'
local readTemplates = require 'transformers.internal.tokenizer.templates'
local rows = require 'transformers.internal.tokenizer.rows'
local steps = require 'transformers.internal.tokenizer.steps'

---@class transformers.TokenizerParts
---@field engine transformers.Engine
---@field vocabulary transformers.Vocabulary
---@field templates transformers.Templates
---@field settings table<string, any> the first values of the tokenizer's public fields

---Hugging Face writes 1e30 for a model that has no limit.
local function readMaxLength(config)
   local key = config:has('model_max_length') and 'model_max_length' or 'max_len'
   local length = config:get(key, option.count, math.huge)
   return length < 1e20 and length or nil
end

---@param texts transformers.Files
---@param name string the model's
---@return transformers.TokenizerParts
return function(texts, name)
   local engine, sources = Engine.new(), readSources(texts, name)
   local description, config = sources.description, sources.config
   if config:get('split_special_tokens', option.flag) then
      config:refuse('split_special_tokens is not supported')
   end
   steps.addAll(engine, description)
   local size, algorithm = addModel(engine, description:part('model'))
   local tokens, roles = added.read(sources)
   local vocabulary, ids = Vocabulary.new(engine, size, tokens, name .. ': added tokens'), {}
   local settings = {
      vocabSize = size,
      modelMaxLength = readMaxLength(config),
      paddingSide = config:get('padding_side', rows.SIDE, 'right'),
      truncationSide = config:get('truncation_side', rows.SIDE, 'right'),
   }
   for role, token in pairs(roles) do
      ids[role] = vocabulary:idOf(token)
      settings[role .. 'Token'], settings[role .. 'TokenId'] = token, ids[role]
   end
   -- BPE keeps the text's own spaces, so Hugging Face leaves them whatever the setting says.
   local tidies = config:get('clean_up_tokenization_spaces', option.flag) and algorithm ~= 'BPE'
   addDecoders(engine, description, tidies)
   engine:call(name, 'finish')
   return {
      engine = engine,
      vocabulary = vocabulary,
      templates = readTemplates(sources, ids),
      settings = settings,
   }
end
