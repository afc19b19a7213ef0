---What Hugging Face's classes of tokenizer add to a model's files: default special tokens, and the
---settings of tokenizer_config.json that change the components of tokenizer.json.
local option = require 'torch.internal.options'

local flag = option.flag

---@class transformers.TokenizerClass
---@field tokens table<string, string> the default for each role
---@field amend? fun(description: transformers.Part, config: transformers.Part)
---@field wrapping? string the post-processor, if there is no tokenizer.json

---Calls `change` with the fields of each such component.
local function forEach(description, key, kind, change)
   for _, part in ipairs(description:components(key)) do
      if part.fields.type == kind then change(part.fields) end
   end
end

local function amendBert(description, config)
   forEach(description, 'normalizer', 'BertNormalizer', function(fields)
      fields.lowercase = config:get('do_lower_case', flag, true)
      fields.strip_accents = config:get('strip_accents', flag)
      fields.handle_chinese_chars = config:get('tokenize_chinese_chars', flag, true)
   end)
end

local function amendByteLevel(description, config)
   forEach(
      description,
      'pre_tokenizer',
      'ByteLevel',
      function(fields) fields.add_prefix_space = config:get('add_prefix_space', flag, false) end
   )
end

local function amendMetaspace(description, config)
   if config:get('add_prefix_space', flag, true) then return end
   for _, key in ipairs { 'pre_tokenizer', 'decoder' } do
      forEach(description, key, 'Metaspace', function(fields) fields.prepend_scheme = 'never' end)
   end
end

---Llama 2's file puts a space before the text, and after each added token. Two settings stop that.
local function amendLlama(description, config)
   local isLegacy, addsSpace = config:get('legacy', flag), config:get('add_prefix_space', flag)
   local isSentencePiece = description:part('model'):get('byte_fallback', flag)
   if not isSentencePiece or isLegacy ~= false and addsSpace == nil then return end
   local scheme = addsSpace == false and 'never' or isLegacy and 'always' or 'first'
   description.fields.normalizer = nil
   description.fields.pre_tokenizer =
      { type = 'Metaspace', replacement = '▁', prepend_scheme = scheme, split = false }
   if addsSpace ~= false then return end
   forEach(description, 'decoder', 'Strip', function(fields) fields.start = 0 end)
end

local END = '<|endoftext|>'

local function robertaTokens(unknown)
   local first, last = '<s>', '</s>'
   return {
      bos = first,
      cls = first,
      eos = last,
      sep = last,
      unk = unknown,
      pad = '<pad>',
      mask = '<mask>',
   }
end

---@type table<string, transformers.TokenizerClass>
local CLASSES = {
   Bert = {
      tokens = { unk = '[UNK]', sep = '[SEP]', pad = '[PAD]', cls = '[CLS]', mask = '[MASK]' },
      amend = amendBert,
      wrapping = 'BertProcessing',
   },
   MPNet = { tokens = robertaTokens('[UNK]'), amend = amendBert, wrapping = 'RobertaProcessing' },
   GPT2 = {
      tokens = { bos = END, eos = END, unk = END },
      amend = amendByteLevel,
      wrapping = 'ByteLevel',
   },
   Roberta = {
      tokens = robertaTokens('<unk>'),
      amend = amendByteLevel,
      wrapping = 'RobertaProcessing',
   },
   Qwen2 = { tokens = { eos = END, unk = END, pad = END }, amend = amendByteLevel },
   XLMRoberta = { tokens = robertaTokens('<unk>'), amend = amendMetaspace },
   T5 = { tokens = { eos = '</s>', unk = '<unk>', pad = '<pad>' } },
   Llama = { tokens = { bos = '<s>', eos = '</s>', unk = '<unk>' }, amend = amendLlama },
}

---The class for each type of model, where the two names differ by more than case and punctuation.
local ALIASES = {
   Bert = 'distilbert electra mobilebert squeezebert convbert',
   GPT2 = 'gptneo gptj opt phi',
   Roberta = 'bart longformer',
   Qwen2 = 'qwen2moe qwen3 qwen3moe',
   T5 = 'mt5',
}

local KEYS = {}
for key in pairs(CLASSES) do
   for name in (key:lower() .. ' ' .. (ALIASES[key] or '')):gmatch('%S+') do
      KEYS[name] = key
   end
end

---@param name string of a class, or of a type of model
---@return string? key in CLASSES
local function keyOf(name)
   return KEYS[name:gsub('Fast$', ''):gsub('Tokenizer$', ''):gsub('%W', ''):lower()]
end

local classes = {}

---@param name? string such as 'BertTokenizerFast'
---@return transformers.TokenizerClass class which adds nothing if it is not known
function classes.named(name) return name and CLASSES[keyOf(name)] or { tokens = {} } end

---@param modelType? string as in config.json
---@return string? name of the class that such a model uses
function classes.nameFor(modelType)
   local key = modelType and keyOf(modelType)
   -- Models of Llama's shape have tokenizers of every kind.
   return key and key ~= 'Llama' and key .. 'Tokenizer' or nil
end

return classes
