---The models of tokenizer.json: WordPiece, BPE and Unigram.
local Part = require 'transformers.internal.tokenizer.Part'
local ffi = require 'ffi'
local option = require 'torch.internal.options'

local flag, text = option.flag, option.text

---Each gives an engine its model, and returns the number of tokens.
---@type table<string, fun(engine: transformers.Engine, part: transformers.Part): integer>
local models = {}

local function setModel(engine, part, settings, prefix, suffix)
   local model = ffi.new('THTokenizerModel', settings)
   engine:call(part.name, 'setModel', model, prefix, #prefix, suffix, #suffix)
end

---Adds a vocabulary that maps tokens to ids.
---@return integer count
---@return integer unknown the id of the unknown token, as C takes it
local function addVocabulary(engine, part)
   local vocabulary, count, isIndex = part:need('vocab', Part.OBJECT), 0, Part.INDEX.accepts
   for token, id in pairs(vocabulary) do
      if not isIndex(id) then part:refuse('the id of %q must be %s', token, Part.INDEX.text) end
      engine:call(part.name, 'addToken', id, token, #token)
      count = count + 1
   end
   return count, vocabulary[part:get('unk_token', text)] or -1
end

function models.WordPiece(engine, part)
   local count, unknown = addVocabulary(engine, part)
   local settings = {
      algorithm = 'TOK_WORD_PIECE',
      unknown = unknown,
      longestWord = part:get('max_input_chars_per_word', Part.INDEX, 100),
   }
   setModel(engine, part, settings, part:get('continuing_subword_prefix', text, '##'), '')
   return count
end

---A merge is a list of two tokens, or in older files one string with a space between them.
local function sidesOf(merge)
   if type(merge) == 'string' then return merge:match('^([^ ]*) ([^ ]*)$') end
   if type(merge) == 'table' and #merge == 2 then return merge[1], merge[2] end
end

function models.BPE(engine, part)
   if part:get('dropout', option.number, 0) ~= 0 then part:refuse('dropout is not supported') end
   local merges, count, unknown = part:need('merges', Part.LIST), addVocabulary(engine, part)
   local settings = {
      algorithm = 'TOK_BPE',
      unknown = unknown,
      merges = #merges,
      dropUnknown = not part:has('unk_token'),
      fuseUnknown = part:get('fuse_unk', flag, false),
      ignoreMerges = part:get('ignore_merges', flag, false),
      byteFallback = part:get('byte_fallback', flag, false),
   }
   local prefix = part:get('continuing_subword_prefix', text, '')
   setModel(engine, part, settings, prefix, part:get('end_of_word_suffix', text, ''))
   for i, merge in ipairs(merges) do
      local left, right = sidesOf(merge)
      if type(left) ~= 'string' or type(right) ~= 'string' then
         part:refuse('merge %d is not a pair of tokens', i)
      end
      engine:call(part.name, 'addMerge', left, #left, right, #right)
   end
   return count
end

function models.Unigram(engine, part)
   local vocabulary, unknown = part:need('vocab', Part.LIST), part:get('unk_id', Part.INDEX, -1)
   if unknown >= #vocabulary then part:refuse('unk_id %d is not in the vocabulary', unknown) end
   for i, entry in ipairs(vocabulary) do
      if type(entry) ~= 'table' or type(entry[1]) ~= 'string' or type(entry[2]) ~= 'number' then
         part:refuse('entry %d of vocab is not a token and its score', i)
      end
      engine:call(part.name, 'addScoredToken', entry[1], #entry[1], entry[2])
   end
   local byteFallback = part:get('byte_fallback', flag, false)
   local settings = { algorithm = 'TOK_UNIGRAM', unknown = unknown, byteFallback = byteFallback }
   setModel(engine, part, settings, '', '')
   return #vocabulary
end

---Older files do not name their model's type.
local function guessType(part)
   if part:has('merges') then return 'BPE' end
   if part:has('max_input_chars_per_word') then return 'WordPiece' end
   return part:has('unk_token') and 'WordLevel' or 'Unigram'
end

---@param engine transformers.Engine
---@param part transformers.Part
---@return integer count of its tokens
---@return string type
return function(engine, part)
   if not part:has('type') then part.fields.type = guessType(part) end
   return part:choose(models)(engine, part), part.fields.type
end
