---Writing a text, a token at a time.
local Config = require 'transformers.internal.Config'
local Model = require 'transformers.Model'
local Sequences = require 'transformers.internal.Sequences'
local TH = require 'torch.internal.TH'
local Writing = require 'transformers.internal.Writing'
local calls = require 'transformers.internal.calls'
local option = require 'torch.internal.options'

local CPU = TH.C.TH_CPU

---@class transformers.GenerateOptions
---@field maxNewTokens? integer 20 by default
---@field minNewTokens? integer how many come before a stop token may
---@field eosTokenId? integer|integer[] the stop tokens
---@field doSample? boolean whether to draw each token, and not take the likeliest. Any of the next
---three implies it
---@field temperature? number divides the scores. At 0 the likeliest is taken
---@field topK? integer only that many of the likeliest are drawn from: 50 by default, and 0 for all
---@field topP? number and of those only the fewest that have this probability together
---@field repetitionPenalty? number above 1, lowers the scores of the tokens so far
---@field onToken? fun(id: integer, row?: integer): boolean? gets each token, and for a batch its
---row. By returning false it ends that sequence
---@field attentionMask? torch.Tensor for a padded batch
---@field pastKeyValues? transformers.Cache is kept between calls, and whatever it shares with the
---start of the prompt is not read again

local IDS = option.union(option.period, option.listOf(option.period))
local POSITIVE = option.numbers('a number above 0', function(v) return v > 0 and v < 1 / 0 end)

---The options that a model's files can set, each with its key there, its kind and its default.
local SETTINGS = {
   maxNewTokens = { 'max_new_tokens', option.count, 20 },
   minNewTokens = { 'min_new_tokens', option.count, 0 },
   doSample = { 'do_sample', option.flag, false },
   temperature = { 'temperature', option.amount, 1 },
   topK = { 'top_k', option.count, 50 },
   topP = { 'top_p', option.share, 1 },
   repetitionPenalty = { 'repetition_penalty', POSITIVE, 1 },
}

local OPTIONS = {
   eosTokenId = IDS,
   onToken = option.callback,
   attentionMask = calls.OPTIONS.attentionMask,
   pastKeyValues = calls.OPTIONS.pastKeyValues,
}

for name, setting in pairs(SETTINGS) do
   OPTIONS[name] = setting[2]
end

local readOptions = option.reader('generate', OPTIONS)

---Hugging Face's other ways to choose, each with the value at which it does nothing.
local UNSUPPORTED = {
   num_beams = 1,
   no_repeat_ngram_size = 0,
   min_length = 0,
   min_p = 0,
   typical_p = 1,
   epsilon_cutoff = 0,
   eta_cutoff = 0,
   bad_words_ids = false,
   suppress_tokens = false,
   begin_suppress_tokens = false,
   sequence_bias = false,
   num_return_sequences = 1,
   encoder_repetition_penalty = 1,
   encoder_no_repeat_ngram_size = 0,
   guidance_scale = 1,
   penalty_alpha = 0,
   top_h = false,
   forced_bos_token_id = false,
   forced_eos_token_id = false,
   exponential_decay_length_penalty = false,
   stop_strings = false,
   max_time = false,
   watermarking_config = false,
}

local function asList(ids) return type(ids) == 'table' and ids or { ids } end

---The options of a call, with the model's own settings for the rest.
local function settingsOf(model, given)
   local options = readOptions(given)
   local config = Config.new('model.generationConfig', model.generationConfig or {})
   config:insist(UNSUPPORTED)
   for name in pairs(OPTIONS) do
      if config.values[name] ~= nil then
         config:refuse("it has Hugging Face's keys, such as top_k; give %s to generate", name)
      end
   end
   local how = setmetatable({ stops = {} }, { __index = options })
   if options.doSample == nil and (options.temperature or options.topK or options.topP) then
      how.doSample = true
   end
   if not options.maxNewTokens and (options.minNewTokens or 0) > SETTINGS.maxNewTokens[3] then
      how.maxNewTokens =
         math.max(options.minNewTokens, config:read('max_new_tokens', option.count, 0))
   end
   if not (how.maxNewTokens or config.values.max_new_tokens) and config.values.max_length then
      how.maxNewTokens, how.maxLength = math.huge, config:read('max_length', option.count)
   end
   for name, setting in pairs(SETTINGS) do
      if how[name] == nil then
         how[name] = config:read(unpack(setting --[[@as any]]))
      end
   end
   local stored = option.union(option.count, option.listOf(option.count))
   local stops = options.eosTokenId
      or config:read('eos_token_id', stored, model.config.eos_token_id or {})
   for i, id in ipairs(asList(stops)) do
      how.stops[i] = options.eosTokenId and id or id + 1
   end
   return how
end

---@return integer[][] prompts without their padding
---@return boolean isBatch
local function promptsOf(given, mask)
   if torch.type(given) == 'table' and given.inputIds then
      given, mask = given.inputIds, mask or given.attentionMask
   elseif type(given) == 'string' then
      TH.raise('generate: expected token ids, got a string; pass it through a tokenizer')
   end
   local isLists = torch.type(given) == 'table' and type(given[1]) == 'table'
   local isBatch, prompts = isLists or torch.isTensor(given) and given:dim() == 2, {}
   if isLists and not mask then
      for row, list in ipairs(given) do
         prompts[row] = Sequences.matrix('a prompt', list, CPU, 1, #list)[1]:totable()
      end
      return prompts, true
   end
   local ids = Sequences.matrix('the prompt', given, CPU)
   mask = mask and Sequences.maskOf(mask, CPU, ids:size(1), ids:size(2))
   for row = 1, ids:size(1) do
      prompts[row] = (mask and ids[row]:maskedSelect(mask[row]) or ids[row]):totable()
      if #prompts[row] == 0 then TH.raise('generate: prompt %d is all padding', row) end
   end
   return prompts, isBatch
end

---Continues a prompt, or each of several. A text ends with a stop token, after `maxNewTokens`, or
---at the model's length. Defaults come from the model's `generationConfig`.
---```lua
---local model = require('transformers').fromConfig {
---   model_type = 'gpt2', n_embd = 8, n_head = 2, n_layer = 1, vocab_size = 50,
---}
---print(#model:generate({ 3, 1, 4 }, { maxNewTokens = 5 })) --> 5
---```
---@param prompt integer[]|integer[][]|torch.Tensor|table ids, a batch of them, or what a tokenizer
---gives for a batch
---@param options? transformers.GenerateOptions
---@return integer[]|integer[][] new only the new ids, and for a batch a list of each one's
function Model:generate(prompt, options)
   if self.head ~= 'language' then
      TH.raise(
         'generate: it needs a language model, and this %s has the head %q',
         self.config.model_type,
         self.head
      )
   end
   local how = settingsOf(self, options)
   local prompts, isBatch = promptsOf(prompt, how.attentionMask)
   local writing, wasTraining = Writing.new(self, prompts, how), self.train
   if wasTraining then self:evaluate() end
   local ok, texts = pcall(writing.write, writing, isBatch)
   if wasTraining then self:training() end
   if not how.pastKeyValues then writing.cache:reset() end
   if not ok then error(texts, 0) end
   return isBatch and texts or texts[1]
end
