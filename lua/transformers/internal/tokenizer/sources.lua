---A tokenizer's files, parsed and brought to one form.
local Part = require 'transformers.internal.tokenizer.Part'
local classes = require 'transformers.internal.tokenizer.classes'
local option = require 'torch.internal.options'
local tablex = require 'pl.tablex'

---@class transformers.Sources
---@field description transformers.Part tokenizer.json, or what stands for it
---@field config transformers.Part tokenizer_config.json, with all that stands in for its fields
---@field addedTokens transformers.Part added_tokens.json
---@field wrapping? string the type of post-processor to make from the special tokens

local function linesOf(text)
   return (text:find('[^\n]$') and text .. '\n' or text):gmatch('(.-)\r?\n')
end

local function describeWordPiece(texts, config)
   local vocabulary, id = {}, 0
   for line in linesOf(texts['vocab.txt']) do
      vocabulary[line:match('^.*%S') or ''], id = id, id + 1
   end
   local unknown = config.fields.unk_token
   unknown = type(unknown) == 'table' and unknown.content or unknown
   return {
      normalizer = { type = 'BertNormalizer' },
      pre_tokenizer = { type = 'BertPreTokenizer' },
      model = { type = 'WordPiece', vocab = vocabulary, unk_token = unknown },
      decoder = { type = 'WordPiece' },
   }
end

local function describeBpe(texts, vocabulary)
   local merges = {}
   for line in linesOf(texts['merges.txt'] or '') do
      if line ~= '' and not line:find('^#version') then table.insert(merges, line) end
   end
   return {
      pre_tokenizer = { type = 'ByteLevel', add_prefix_space = false },
      model = { type = 'BPE', vocab = vocabulary.fields, merges = merges },
      decoder = { type = 'ByteLevel' },
   }
end

---Fills the gaps of the config from the class, and from how tokenizer.json pads and truncates.
local function addDefaults(config, class, description)
   local defaults, side = {}, option.oneOf { Left = 'left', Right = 'right' }
   if description and description:has('truncation') then
      defaults.truncation_side = description:part('truncation'):get('direction', side)
   end
   if description and description:has('padding') then
      defaults.padding_side = description:part('padding'):get('direction', side)
      defaults.pad_token = description:part('padding'):get('pad_token', option.text)
   end
   for role, token in pairs(class.tokens) do
      defaults[role .. '_token'] = token
   end
   config.fields = tablex.update(defaults, config.fields)
end

---@param texts transformers.Files
---@param model string its name
---@return transformers.Sources
return function(texts, model)
   local function parse(file) return Part.parse(texts[file], model .. '/' .. file) end
   local config = parse('tokenizer_config.json')
   local className = config:get('tokenizer_class', option.text)
   local class = classes.named(className)
   local sources = { config = config, addedTokens = parse('added_tokens.json') }
   tablex.update(config.fields, parse('special_tokens_map.json').fields)
   sources.description = texts['tokenizer.json'] and parse('tokenizer.json')
   addDefaults(config, class, sources.description)
   if not sources.description then
      sources.wrapping = class.wrapping
         or config:refuse('%s is not supported without tokenizer.json', className)
      local fields = texts['vocab.txt'] and describeWordPiece(texts, config)
         or describeBpe(texts, parse('vocab.json'))
      sources.description = Part.new(fields, model)
   end
   if class.amend then class.amend(sources.description, config) end
   return sources
end
