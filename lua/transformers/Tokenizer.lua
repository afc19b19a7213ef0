local DecodeStream = require 'transformers.internal.tokenizer.DecodeStream'
local TH = require 'torch.internal.TH'
local added = require 'transformers.internal.tokenizer.added'
local arguments = require 'torch.internal.arguments'
local build = require 'transformers.internal.tokenizer.build'
local cjson = require 'cjson'
local files = require 'transformers.internal.tokenizer.files'
local folders = require 'transformers.internal.folders'
local option = require 'torch.internal.options'
local rows = require 'transformers.internal.tokenizer.rows'
local tablex = require 'pl.tablex'
local torch = require 'torch'
local transformers = require 'transformers.internal.package'

local raise, describe = TH.raise, arguments.describe

---Turns text into the ids of tokens and back, as a pretrained model expects. Ids count from 1, so
---they are Hugging Face's plus 1. Each special token is nil if the tokenizer has none.
---@class transformers.Tokenizer
---@field vocabSize integer how many tokens there are, without those added beyond the vocabulary
---@field modelMaxLength? integer the most tokens that the model takes
---@field paddingSide 'left'|'right'
---@field truncationSide 'left'|'right'
---@field bosToken? string begins a text
---@field eosToken? string ends a text
---@field padToken? string
---@field unkToken? string stands for what has no token
---@field clsToken? string
---@field sepToken? string
---@field maskToken? string
---@field bosTokenId? integer
---@field eosTokenId? integer
---@field padTokenId? integer
---@field unkTokenId? integer
---@field clsTokenId? integer
---@field sepTokenId? integer
---@field maskTokenId? integer
---@field chatTemplate? string one that the program has set in place of the model's
---@field name string that it was loaded by
---@field files transformers.Files the text of each of its files
---@field package parts transformers.TokenizerParts
local Tokenizer = torch.class('transformers.Tokenizer', transformers)

local function open(self, name, texts)
   self.name, self.files, self.parts = name, texts, build(texts, name)
   tablex.update(self, self.parts.settings)
end

---@param model string a name on the Hugging Face hub, or a folder
---@param options? torch.hub.Options
function Tokenizer:__init(model, options)
   options = option.known(options, { revision = true }, 'transformers.Tokenizer')
   open(self, model, files.fetch(model, options.revision))
end

---How many tokens there are, with the added ones.
---@return integer
function Tokenizer:size() return self.parts.vocabulary.size end

function Tokenizer:__tostring__() return ('transformers.Tokenizer(%s)'):format(self.name) end

-- Encoding

local TEXTS = option.union(option.text, option.listOf(option.text))

---False, true for the usual choice, or the name of a choice.
local function strategies(usual, ...)
   local choices = { [false] = false, [true] = usual }
   for _, name in ipairs { usual, ... } do
      choices[name] = name
   end
   return option.oneOf(choices)
end

---@class transformers.EncodeOptions
---@field addSpecialTokens? boolean whether to add such as [CLS], which is the default
---@field textPair? string a second text, such as the passage for a question
---@field truncation? boolean|'longest_first'|'only_first'|'only_second'
---@field maxLength? integer by default `modelMaxLength`

local ENCODING = {
   addSpecialTokens = true,
   textPair = option.text,
   truncation = strategies('longest_first', 'only_first', 'only_second'),
   maxLength = option.count,
}

---@class transformers.BatchOptions: transformers.EncodeOptions
---@field textPair? string|string[] one for each text
---@field padding? boolean|'longest'|'max_length'
---@field paddingSide? 'left'|'right'

local readEncoding = option.reader('encode', ENCODING)
local readBatching = option.reader(
   'tokenizer',
   tablex.union(ENCODING, {
      textPair = TEXTS,
      padding = strategies('longest', 'max_length'),
      paddingSide = rows.SIDE,
   })
)

---@return transformers.Layout
local function layoutOf(self, name, options)
   local truncation, padding = options.truncation, options.padding
   if options.maxLength and not truncation and padding ~= 'max_length' then
      if truncation == false or padding then
         raise("%s: maxLength needs truncation, or padding = 'max_length'", name)
      end
      truncation = 'longest_first' -- as in Hugging Face
   end
   return {
      name = name,
      addSpecialTokens = options.addSpecialTokens,
      truncation = truncation or false,
      truncationSide = option.read(name, 'truncationSide', rows.SIDE, self.truncationSide),
      maxLength = options.maxLength or self.modelMaxLength,
   }
end

---@return transformers.Sequence
local function encodeRow(self, text, pair, layout, wantsWords)
   local engine, name = self.parts.engine, layout.name
   if type(text) ~= 'string' then raise('%s: expected a string, got %s', name, describe(text)) end
   local texts = { engine:encode(text, name, wantsWords) }
   if pair then texts[2] = engine:encode(pair, name .. ': textPair', wantsWords) end
   return rows.assemble(texts, self.parts.templates[#texts], layout)
end

---The ids of a text's tokens.
---@param text string in UTF-8
---@param options? transformers.EncodeOptions
---@return integer[]
function Tokenizer:encode(text, options)
   options = readEncoding(options)
   return encodeRow(self, text, options.textPair, layoutOf(self, 'encode', options)).ids
end

---A text's tokens as the vocabulary spells them, without special tokens around them.
---@param text string
---@return string[]
function Tokenizer:tokenize(text)
   local layout = layoutOf(self, 'tokenize', { addSpecialTokens = false })
   return self:convertIdsToTokens(encodeRow(self, text, nil, layout).ids) --[[@as string[] ]]
end

local function listOf(texts) return type(texts) == 'string' and { texts } or texts end

---The length of a batch's rows.
local function lengthOf(list, padding, maxLength)
   local shortest, longest = math.huge, 0
   for _, row in ipairs(list) do
      shortest, longest = math.min(shortest, #row.ids), math.max(longest, #row.ids)
   end
   if #list == 0 or longest == 0 and padding ~= 'max_length' then
      raise('tokenizer: the batch has no tokens, and a tensor cannot have a size of 0')
   elseif not padding and shortest < longest then
      raise(
         'tokenizer: the texts have from %d to %d tokens; pass padding = true',
         shortest,
         longest
      )
   elseif padding ~= 'max_length' then
      return longest
   elseif not maxLength then
      raise("tokenizer: padding = 'max_length' needs maxLength, as the model has no limit")
   elseif longest > maxLength then
      raise(
         'tokenizer: a text has %d tokens, more than %d; pass truncation = true',
         longest,
         maxLength
      )
   end
   return maxLength
end

---The mask hides padding, so any token will do for a tokenizer that has none for it.
local function padIdOf(self)
   if self.padToken ~= self.parts.settings.padToken and self.padToken then
      return self:convertTokensToIds(self.padToken)
   end
   return self.padTokenId or self.eosTokenId or 1
end

---`tokenizer(texts, options)` encodes a batch.
---@param texts string|string[]
---@param options? transformers.BatchOptions
---@return transformers.Batch
function Tokenizer:__call__(texts, options)
   options = readBatching(options)
   texts = listOf(option.read('tokenizer', 'the text', TEXTS, texts))
   local seconds, layout, list = listOf(options.textPair), layoutOf(self, 'tokenizer', options), {}
   if seconds and #seconds ~= #texts then
      raise('tokenizer: there are %d texts, but %d in textPair', #texts, #seconds)
   end
   for i, text in ipairs(texts) do
      layout.name = 'tokenizer: text ' .. i
      list[i] = encodeRow(self, text, seconds and seconds[i], layout, true)
   end
   local side = options.paddingSide
      or option.read('tokenizer', 'paddingSide', rows.SIDE, self.paddingSide)
   return rows.stack(list, lengthOf(list, options.padding, layout.maxLength), padIdOf(self), side)
end

-- Decoding

---@alias transformers.Ids integer|integer[]|torch.Tensor

---@return integer[]
local function listOfIds(ids, name)
   if torch.isTensor(ids) then
      if ids:dim() > 1 then raise('%s: expected ids in one dimension, not %d', name, ids:dim()) end
      ids = ids:totable()
   end
   if type(ids) == 'number' then return { ids } end
   if type(ids) ~= 'table' or ids[1] == nil and next(ids) ~= nil then
      raise('%s: expected a list or a tensor of ids, got %s', name, describe(ids))
   end
   return ids
end

---@class transformers.DecodeOptions
---@field skipSpecialTokens? boolean whether to leave out such as [CLS] and padding

local function skipsSpecial(options, name)
   return option.resolve(name, { skipSpecialTokens = false }, options).skipSpecialTokens
end

---The text of some tokens. It is always valid UTF-8, with U+FFFD for bytes that are not.
---@param ids transformers.Ids
---@param options? transformers.DecodeOptions
---@return string
function Tokenizer:decode(ids, options)
   local list = listOfIds(ids, 'decode')
   local how = { count = #list, skipSpecial = skipsSpecial(options, 'decode'), isLast = true }
   return self.parts.engine:decode(list, how, 'decode')
end

---A stream that decodes ids as they come.
---@param options? transformers.DecodeOptions
---@return transformers.DecodeStream
function Tokenizer:decodeStream(options)
   return DecodeStream.new(self.parts.engine, skipsSpecial(options, 'decodeStream'))
end

-- The vocabulary

---The id of a token, or of each of a list. What is not a token has the unknown token's.
---@param tokens string|string[]
---@return integer|integer[]
function Tokenizer:convertTokensToIds(tokens)
   local function idOf(token)
      return self.parts.vocabulary:idOf(token)
         or self.unkTokenId
         or raise('convertTokensToIds: %q is not a token, and there is no unknown token', token)
   end
   option.read('convertTokensToIds', 'the token', TEXTS, tokens)
   return type(tokens) == 'string' and idOf(tokens) or tablex.imap(idOf, tokens)
end

---The token of an id, or of each of several.
---@param ids transformers.Ids
---@return string|string[]
function Tokenizer:convertIdsToTokens(ids)
   local name, engine = 'convertIdsToTokens', self.parts.engine
   local tokens = tablex.imap(
      function(id) return engine:tokenOf(id, name) end,
      listOfIds(ids, name)
   )
   return type(ids) == 'number' and tokens[1] or tokens
end

-- Saving

local CONFIG_KEYS = {
   modelMaxLength = 'model_max_length',
   paddingSide = 'padding_side',
   truncationSide = 'truncation_side',
}
for _, role in ipairs(added.ROLES) do
   CONFIG_KEYS[role .. 'Token'] = role .. '_token'
end

---The tokenizer's files, with the fields that the program has set.
local function currentFiles(self)
   local changes, first = {}, self.parts.settings
   for _, role in ipairs(added.ROLES) do
      local id = self[role .. 'TokenId']
      if id and id ~= first[role .. 'TokenId'] then
         changes[role .. '_token'] = self:convertIdsToTokens(id)
      end
   end
   for field, key in pairs(CONFIG_KEYS) do
      if self[field] ~= first[field] then changes[key] = self[field] or cjson.null end
   end
   local texts = files.changed(self.files, changes)
   if self.chatTemplate ~= nil then
      texts['chat_template.jinja'] =
         option.read('save', 'chatTemplate', option.text, self.chatTemplate)
   end
   return texts
end

---Writes the files from which this tokenizer, or Hugging Face's, can be loaded. They replace those
---of any tokenizer that is in the folder.
---@param folder string which is made if need be
function Tokenizer:save(folder)
   local texts = currentFiles(self)
   folders.make(folder, 'save')
   files.write(texts, folder)
end

---@param file torch.File
function Tokenizer:__write(file)
   file:writeObject(self.name)
   file:writeObject(currentFiles(self))
end

---@param file torch.File
function Tokenizer:__read(file)
   local name, texts = file:readObject(), file:readObject()
   if type(name) ~= 'string' or not files.areTexts(texts) then
      raise('the saved tokenizer is damaged')
   end
   open(self, name, texts)
end

return Tokenizer
