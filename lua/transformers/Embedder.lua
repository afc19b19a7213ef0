local Config = require 'transformers.internal.Config'
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local folders = require 'transformers.internal.folders'
local handles = require 'torch.internal.handles'
local json = require 'transformers.internal.json'
local option = require 'torch.internal.options'
local tablex = require 'pl.tablex'
local transformers = require 'transformers.internal.package'

local F = nn.functional

---Gives each text a vector, as Sentence Transformers does, so that texts of like meaning lie near
---each other.
---```lua
----- Needs the network.
---local embed = require('transformers').Embedder('sentence-transformers/all-MiniLM-L6-v2')
---local vectors = embed { 'A cat sleeps.', 'The kitten is napping.' }
---print(vectors[1]:dot(vectors[2]))
---```
---@class transformers.Embedder
---@field model transformers.Model
---@field tokenizer transformers.Tokenizer
---@field maxLength integer a text's tokens beyond this many are left out
---@field prompt string goes before each text
---@field prompts? table<string, string> those that the model's files name, such as `query`
---@field width? integer only that many of each vector's first elements are kept
---@field pooling string
---@field normalize boolean
---@overload fun(name: string, options?: transformers.EmbedderOptions): transformers.Embedder
local Embedder = torch.class('transformers.Embedder', nil, transformers)

---The ways from a text's tokens to its vector. Texts are padded on the right.
---@type table<string, fun(x: torch.Tensor, mask: torch.Tensor): torch.Tensor>
local POOLINGS = {}

function POOLINGS.cls(x) return x:select(2, 1) end

function POOLINGS.mean(x, mask) return F.div(F.mul(x, mask):sum(2), mask:sum(2)):select(2, 1) end

function POOLINGS.max(x, mask) return (F.add(x, torch.log(mask)):max(2)):select(2, 1) end

function POOLINGS.lasttoken(x, mask)
   return x:gather(2, handles.beside(mask:sum(2):long(), x):expand(x:size(1), 1, x:size(3)))
      :select(2, 1)
end

local POOLING = option.oneOf { cls = 'cls', mean = 'mean', max = 'max', lasttoken = 'lasttoken' }

---Older files have a flag for each way.
local FLAGS = { cls_token = 'cls', mean_tokens = 'mean', max_tokens = 'max' }

---@param config transformers.Config
local function poolingIn(config)
   local chosen = { config.values.pooling_mode }
   for key, value in pairs(chosen[1] and {} or config.values) do
      local flag = value == true and tostring(key):match('^pooling_mode_(.*)')
      chosen[#chosen + 1] = flag and (FLAGS[flag] or flag) or nil
   end
   if #chosen ~= 1 then config:refuse('it must name one way of pooling, not %d', #chosen) end
   return option.read(config.name, 'the pooling', POOLING, chosen[1])
end

local SETTINGS = 'config_sentence_transformers.json'

---@return transformers.Config
local function settingsIn(name, revision, file)
   return (Config.open(name, file, { revision = revision, optional = true }))
end

---@param config transformers.Config
local function promptIn(config)
   local key = config.values.default_prompt_name
   if key == nil then return '' end
   return (config:part 'prompts' or config:refuse 'it lacks prompts'):read(key, option.text)
end

---What a model's own files say follows its body.
local function stepsOf(name, revision, prompt)
   local steps = { pooling = 'mean', normalize = false }
   for _, values in ipairs(settingsIn(name, revision, 'modules.json').values) do
      local module = Config.new(name .. '/modules.json', values)
      local kind, folder =
         module:read('type', option.text):match('%w*$'), module:read('path', option.text, '')
      if kind == 'Pooling' then
         local config = Config.open(name, folder .. '/config.json', { revision = revision })
         if prompt ~= '' then config:insist { include_prompt = true } end
         steps.pooling = poolingIn(config)
      elseif kind == 'Normalize' then
         steps.normalize = true
      elseif kind ~= 'Transformer' or folder ~= '' then
         module:refuse('the module %s in %q is not supported', kind, folder)
      end
   end
   return steps
end

---@class transformers.EmbedderOptions
---@field pooling? 'mean'|'cls'|'max'|'lasttoken' by default the model's own, or else the mean
---@field normalize? boolean whether vectors have the length 1; by default as the model says
---@field weights? string as for `transformers.load`
---@field revision? string

local OPTIONS =
   { pooling = POOLING, normalize = option.flag, weights = option.text, revision = option.text }

---@param name string a model on the Hugging Face hub, or a folder
---@param options? transformers.EmbedderOptions
function Embedder:__init(name, options)
   options = option.resolve('transformers.Embedder', OPTIONS, options)
   local revision = options.revision
   self.model =
      transformers.load(name, { head = 'none', weights = options.weights, revision = revision })
   if not self.model.maxLength then TH.raise('%s is not a model of text', name) end
   self.tokenizer = transformers.Tokenizer(name, { revision = revision })
   local settings = settingsIn(name, revision, SETTINGS)
   self.prompt, self.prompts = promptIn(settings), settings.values.prompts
   self.width = settings.values.truncate_dim and settings:width 'truncate_dim'
   local steps = stepsOf(name, revision, self.prompt)
   local config = settingsIn(name, revision, 'sentence_bert_config.json')
   config:insist { do_lower_case = false }
   local usual = math.min(self.tokenizer.modelMaxLength or math.huge, self.model.maxLength)
   self.maxLength = math.min(config:count('max_seq_length', usual), self.model.maxLength)
   self.pooling, self.normalize = options.pooling or steps.pooling, options.normalize
   if self.normalize == nil then self.normalize = steps.normalize end
end

local TEXTS_AT_ONCE = 32

---@param self transformers.Embedder
---@param texts string[]
---@return torch.Tensor
local function embed(self, texts)
   local how =
      { padding = true, paddingSide = 'right', truncation = true, maxLength = self.maxLength }
   for i, text in ipairs(texts) do
      texts[i] = type(text) == 'string' and self.prompt .. text or text
   end
   local batch = self.tokenizer(texts, how)
   local hidden = handles.widened(self.model(batch).lastHiddenState)
   local mask = batch.attentionMask:typeAs(hidden):view(#texts, -1, 1)
   local vectors = POOLINGS[self.pooling](hidden, mask)
   return self.normalize and F.normalize(vectors, { dim = 2 }) or vectors
end

---@param texts string|string[]
---@return torch.Tensor vectors a row for each text, or for a string one vector
function Embedder:__call__(texts)
   if type(texts) == 'string' then return self({ texts })[1] end
   if torch.type(texts) ~= 'table' or #texts == 0 then
      TH.raise(
         'transformers.Embedder: expected a text or a list of some, got %s',
         arguments.describe(texts)
      )
   end
   local parts = {}
   for first = 1, #texts, TEXTS_AT_ONCE do
      parts[#parts + 1] =
         embed(self, { unpack(texts, first, math.min(first + TEXTS_AT_ONCE - 1, #texts)) })
   end
   local vectors = F.cat(parts)
   return vectors:narrow(2, 1, math.min(self.width or math.huge, vectors:size(2))):contiguous()
end

local MODULE = 'sentence_transformers.models.'

---Writes the model, the tokenizer and the pooling to a folder, as Sentence Transformers does.
---@param folder string
function Embedder:save(folder)
   self.model:save(folder)
   self.tokenizer:save(folder)
   local pooling =
      { word_embedding_dimension = embed(self, { 'a' }):size(2), pooling_mode_mean_tokens = false }
   pooling['pooling_mode_' .. (tablex.search(FLAGS, self.pooling) or self.pooling)] = true
   folders.make(folder .. '/1_Pooling', 'save')
   json.write(folder .. '/1_Pooling/config.json', pooling)
   json.write(folder .. '/sentence_bert_config.json', { max_seq_length = self.maxLength })
   local prompts = tablex.copy(self.prompts or {})
   local default = self.prompt ~= '' and (tablex.search(prompts, self.prompt) or 'default') or nil
   if default then prompts[default] = self.prompt end
   json.write(
      folder .. '/' .. SETTINGS,
      { prompts = prompts, default_prompt_name = default, truncate_dim = self.width }
   )
   json.write(folder .. '/modules.json', {
      { idx = 0, name = '0', path = '', type = MODULE .. 'Transformer' },
      { idx = 1, name = '1', path = '1_Pooling', type = MODULE .. 'Pooling' },
      self.normalize
            and { idx = 2, name = '2', path = '2_Normalize', type = MODULE .. 'Normalize' }
         or nil,
   })
end
