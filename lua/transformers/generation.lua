---Writing a text, a token at a time.
local Chooser = require 'transformers.internal.Chooser'
local Config = require 'transformers.internal.Config'
local Model = require 'transformers.Model'
local Sequences = require 'transformers.internal.Sequences'
local Stepper = require 'transformers.internal.Stepper'
local TH = require 'torch.internal.TH'
local option = require 'torch.internal.options'
local transformers = require 'transformers.internal.package'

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
   attentionMask = Model.OPTIONS.attentionMask,
   pastKeyValues = Model.OPTIONS.pastKeyValues,
}

for name, setting in pairs(SETTINGS) do
   OPTIONS[name] = setting[2]
end

local readOptions = option.reader('generate', OPTIONS)

---Hugging Face's other ways to choose, each with the value at which it does nothing.
local UNSUPPORTED = { num_beams = 1, no_repeat_ngram_size = 0, typical_p = 1, min_p = 0 }

local function asList(ids) return type(ids) == 'table' and ids or { ids } end

---The options of a call, with the model's own settings for the rest.
local function settingsOf(model, given)
   local options = readOptions(given)
   local config = Config.new('model.generationConfig', model.generationConfig or {})
   config:insist(UNSUPPORTED)
   local how = setmetatable({ stops = {} }, { __index = options })
   if options.doSample == nil and (options.temperature or options.topK or options.topP) then
      how.doSample = true
   end
   if not options.maxNewTokens and (options.minNewTokens or 0) > SETTINGS.maxNewTokens[3] then
      how.maxNewTokens =
         math.max(options.minNewTokens, config:read('max_new_tokens', option.count, 0))
   end
   for name, setting in pairs(SETTINGS) do
      if how[name] == nil then how[name] = config:read(unpack(setting)) end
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

---The texts that are being written, side by side. Shorter prompts are padded on the left, so that
---all get their next token at the same place.
---@class transformers.Writing
---@field model transformers.Model
---@field cache transformers.Cache
---@field mask? torch.Tensor batch x capacity
---@field ids torch.Tensor batch x length: the prompts, with 0 for padding
---@field rooms integer[] how many tokens each may get

---On the CPU spare room costs nothing, and lets one graph serve texts of many lengths.
local function roundedUp(model, capacity)
   if model:device() ~= CPU then return capacity end
   return 2 ^ math.ceil(math.log(math.max(capacity, math.min(model.maxLength, 4096)), 2))
end

---@return transformers.Writing
local function begin(model, prompts, how)
   local longest, rooms = 0, {}
   for row, prompt in ipairs(prompts) do
      if #prompt > model.maxLength then
         TH.raise(
            'generate: the model reads up to %d tokens, and the prompt has %d',
            model.maxLength,
            #prompt
         )
      end
      longest, rooms[row] =
         math.max(longest, #prompt), math.min(how.maxNewTokens, model.maxLength - #prompt)
   end
   local capacity = longest + torch.LongTensor(rooms):max()
   local cache = how.pastKeyValues or transformers.Cache(roundedUp(model, capacity))
   local ids = torch.LongTensor(#prompts, longest):zero()
   for row, prompt in ipairs(prompts) do
      if torch.LongTensor(prompt):min() < 1 then TH.raise('generate: token ids count from 1') end
      ids[row]:narrow(1, longest - #prompt + 1, #prompt):copy(torch.LongTensor(prompt))
   end
   if math.min(capacity, longest + 1) > cache.capacity then
      TH.raise(
         'generate: the cache has room for %d tokens, and the prompt has %d',
         cache.capacity,
         longest
      )
   end
   for row, room in ipairs(rooms) do
      rooms[row] = math.min(room, cache.capacity - longest)
   end
   local mask = not ids:ne(0):all() and torch.ByteTensor(#prompts, capacity):fill(1) or nil
   if mask then mask:narrow(2, 1, longest):copy(ids:ne(0)) end
   return { model = model, cache = cache, ids = ids, mask = mask, rooms = rooms }
end

---Reads some more tokens of each text, and scores those that could follow.
---@param writing transformers.Writing
---@return torch.Tensor logits batch x vocabulary
local function read(writing, ids)
   local cache, mask, model = writing.cache, writing.mask, writing.model
   local options = { pastKeyValues = cache, logitsToKeep = 1 }
   if mask then
      -- A text that has reached the model's length stays there while the others go on.
      options.attentionMask = mask:narrow(2, 1, cache.length + ids:size(2))
      local positions =
         options.attentionMask:long():cumsum(2):narrow(2, cache.length + 1, ids:size(2))
      options.positionIds = positions:clamp(1, model.maxLength)
   end
   return torch.noGrad(model.forward, model, ids, options).logits:select(2, 1)
end

---Tokens that are read at once. More would be no faster, and would need more memory.
local MOST_AT_ONCE = 256

---@param writing transformers.Writing
local function readPrompts(writing)
   local ids, cache = writing.ids, writing.cache
   local length, logits = ids:size(2), nil
   cache:crop(math.min(cache:sharedWith(ids), length - 1))
   local step = math.max(math.floor(MOST_AT_ONCE / ids:size(1)), 16)
   for first = cache.length + 1, length, step do
      logits =
         read(writing, ids:narrow(2, first, math.min(step, length - first + 1)):clone():cmax(1))
   end
   return logits
end

---For fewer tokens than this, a graph would not repay its capture.
local FEWEST_FOR_GRAPH = 16

---@param writing transformers.Writing
---@return fun(ids: torch.Tensor): torch.Tensor
local function readerOfNext(writing)
   local model, cache, isFirst = writing.model, writing.cache, true
   local isLong = torch.LongTensor(writing.rooms):max() >= FEWEST_FOR_GRAPH
   local stepper = isLong and not writing.mask and Stepper.suits(model) and Stepper.of(model, cache)
   return function(ids)
      local logits = stepper and stepper:read(ids, cache, isFirst) or read(writing, ids)
      isFirst = false
      return logits
   end
end

jit.off(readerOfNext, true) -- Compiled code would hold on to the closure, and so to the model.

---@param writing transformers.Writing
---@return integer[][]
local function write(writing, prompts, how, isBatch)
   local texts, open, last = {}, 0, torch.LongTensor(#prompts, 1):fill(1)
   for row, room in ipairs(writing.rooms) do
      texts[row], open = {}, open + math.min(room, 1)
   end
   local logits = open > 0 and readPrompts(writing)
   local chooser = logits and Chooser.new(how, prompts, logits:size(2))
   local readNext = logits and readerOfNext(writing)
   while open > 0 do
      for row, new in ipairs(texts) do
         if #new < writing.rooms[row] then
            local id, isStop = chooser:choose(logits[row], row, #new)
            new[#new + 1], last[row][1] = id, id
            local goesOn = not how.onToken or how.onToken(unpack { id, isBatch and row or nil })
            if isStop or goesOn == false then writing.rooms[row] = #new end
            if #new == writing.rooms[row] then open = open - 1 end
         end
      end
      logits = open > 0 and readNext(last)
   end
   return texts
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
   local writing, wasTraining = begin(self, prompts, how), self.train
   if wasTraining then self:evaluate() end
   local ok, texts = pcall(write, writing, prompts, how, isBatch)
   if wasTraining then self:training() end
   if not how.pastKeyValues then writing.cache:reset() end
   if not ok then error(texts, 0) end
   return isBatch and texts or texts[1]
end
