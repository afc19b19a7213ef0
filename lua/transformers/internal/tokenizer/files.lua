---A tokenizer's files: fetching, changing and writing them. They are kept as their text.
local Part = require 'transformers.internal.tokenizer.Part'
local Stream = require 'torch.io.stream'
local TH = require 'torch.internal.TH'
local cjson = require 'cjson'
local classes = require 'transformers.internal.tokenizer.classes'
local hub = require 'torch.hub'
local option = require 'torch.internal.options'
local paths = require 'paths'
local tablex = require 'pl.tablex'

local files = {}

---@alias transformers.Files table<string, string> the text of each, by its name

local CONFIG, SPECIAL_TOKENS = 'tokenizer_config.json', 'special_tokens_map.json'
local ADDED_TOKENS, CHAT_TEMPLATE = 'added_tokens.json', 'chat_template.jinja'

---Any of these may come with a vocabulary.
local SETTINGS = { CONFIG, SPECIAL_TOKENS, ADDED_TOKENS, CHAT_TEMPLATE }

---The files that can hold the vocabulary, in the order in which they are tried.
local VOCABULARIES = { { 'tokenizer.json' }, { 'vocab.txt' }, { 'vocab.json', 'merges.txt' } }

---Whether a value is the text of some files, of which one holds a vocabulary.
---@param texts any
---@return boolean
function files.areTexts(texts)
   if type(texts) ~= 'table' then return false end
   for _, text in pairs(texts) do
      if type(text) ~= 'string' then return false end
   end
   return tablex.find_if(VOCABULARIES, function(names) return texts[names[1]] end) ~= nil
end

local function update(texts, file, changes)
   local fields = Part.parse(texts[file], file).fields
   texts[file] = cjson.encode(tablex.update(fields, changes))
end

---A copy of the files, with some settings changed.
---@param texts transformers.Files
---@param changes table<string, any> fields of tokenizer_config.json
---@return transformers.Files
function files.changed(texts, changes)
   texts = tablex.copy(texts)
   if next(changes) then update(texts, CONFIG, changes) end
   for key, value in pairs(texts[SPECIAL_TOKENS] and changes or {}) do
      if key:find('_token$') then update(texts, SPECIAL_TOKENS, { [key] = value }) end
   end
   return texts
end

---The class for a tokenizer whose own files name none.
local function findClass(model, texts, text)
   local config = Part.parse(text, model .. '/config.json')
   return config:get('tokenizer_class', option.text)
      or classes.nameFor(config:get('model_type', option.text))
      or texts['vocab.txt'] and 'BertTokenizer'
      or texts['vocab.json'] and 'GPT2Tokenizer'
end

local function fetchVocabulary(model, revision)
   for _, names in ipairs(VOCABULARIES) do
      local texts = {}
      for i, name in ipairs(names) do
         texts[name] = hub.text(model, name, { revision = revision, optional = i == 1 })
         if not texts[name] then break end
      end
      if next(texts) then return texts end
   end
   TH.raise('%s has no tokenizer.json, no vocab.txt, and no vocab.json', model)
end

---A model's files, which name their class if it can be told, so that config.json is not needed.
---@param model string
---@param revision? string
---@return transformers.Files
function files.fetch(model, revision)
   local texts, options = fetchVocabulary(model, revision), { revision = revision, optional = true }
   local function fetch(name) texts[name] = hub.text(model, name, options) end
   fetch(CONFIG)
   fetch(CHAT_TEMPLATE)
   local config = Part.parse(texts[CONFIG], model .. '/' .. CONFIG)
   if not config:has('added_tokens_decoder') then -- which has replaced these two
      fetch(SPECIAL_TOKENS)
      fetch(ADDED_TOKENS)
   end
   if config:has('tokenizer_class') then return texts end
   local class = findClass(model, texts, hub.text(model, 'config.json', options))
   return files.changed(texts, { tokenizer_class = class })
end

---Writes the files, and removes those of an earlier tokenizer that would be read with them.
---@param texts transformers.Files
---@param folder string one that exists
function files.write(texts, folder)
   local function put(name)
      local path = folder .. '/' .. name
      if texts[name] then return Stream.replaceText(path, texts[name]) end
      if not paths.filep(path) then return end
      local ok, problem = os.remove(path)
      if not ok then TH.raise('cannot remove %s', problem) end
   end
   tablex.foreachi(SETTINGS, put)
   for _, names in ipairs(VOCABULARIES) do
      tablex.foreachi(names, put)
      if texts[names[1]] then return end
   end
end

return files
