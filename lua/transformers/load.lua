---From a model's files, or from its configuration alone, to a model.
local Checkpoint = require 'transformers.internal.Checkpoint'
local Config = require 'transformers.internal.Config'
local TH = require 'torch.internal.TH'
local families = require 'transformers.internal.families'
local json = require 'transformers.internal.json'
local names = require 'transformers.internal.names'
local option = require 'torch.internal.options'
local tablex = require 'pl.tablex'
local transformers = require 'transformers.internal.package'
local tree = require 'torch.internal.tree'
local weights = require 'transformers.internal.weights'

---The type that a model computes in, and the bits of its matrices if they are quantised.
local PRECISIONS = {
   float = { type = 'torch.FloatTensor' },
   double = { type = 'torch.DoubleTensor' },
   bfloat16 = { type = 'torch.BFloat16Tensor' },
   half = { type = 'torch.HalfTensor' },
   int8 = { type = 'torch.FloatTensor', bits = 8 },
   int4 = { type = 'torch.FloatTensor', bits = 4 },
}

---@class transformers.ModelOptions
---@field weights? 'float'|'double'|'bfloat16'|'half'|'int8'|'int4' by default the file's precision
---@field head? transformers.Head by default the file's
---@field labels? string[]|integer the names of a classifier's classes, or their number
---@field revision? string

local OPTIONS = {
   weights = option.oneOf(PRECISIONS),
   head = option.text,
   labels = option.union(option.period, option.listOf(option.text)),
}

local LOAD_OPTIONS = tablex.union(OPTIONS, { revision = option.text })

---The heads that serve only to train a body, which is then what people use.
local FOR_PRETRAINING = { 'ForMaskedLM$', 'ForPreTraining$', 'ForMaskedImageModeling$' }

---The head that a configuration names: nil for none, and false for one that is not supported.
---@param config transformers.Config
---@param family transformers.Family
---@return transformers.Head|false|nil head
---@return string? architecture
local function storedHead(config, family)
   local architecture = config:read('architectures', option.listOf(option.text), {})[1]
   if not architecture then return nil end
   for _, pattern in ipairs(FOR_PRETRAINING) do
      if architecture:find(pattern) then return 'none' end
   end
   for head, name in pairs(family.architectures) do
      -- A file of one family may name the classes of the one that it derives from.
      if
         name:match('For.*') == architecture:match('For.*')
         and name:match('LMHead') == architecture:match('LMHead')
      then
         return head
      end
   end
   return false, architecture
end

---@param config transformers.Config
---@param family transformers.Family
---@return transformers.Head
local function chooseHead(config, family, options)
   local stored, architecture = storedHead(config, family)
   local heads = table.concat(tree.keys(family.architectures), ', ')
   local head = options.head or stored
   if options.labels and not options.head and stored ~= 'token' then
      head = family.architectures.image and 'image' or 'sequence'
   elseif head == nil then
      head = family.architectures.language and 'language' or 'none'
   end
   if not head then
      config:refuse('%s is not supported; the option `head` may be %s', architecture, heads)
   elseif not family.architectures[head] then
      config:refuse('a %s has no head %q; it may have %s', config.values.model_type, head, heads)
   elseif options.labels and (head == 'none' or head == 'language') then
      config:refuse('a model with the head %q has no labels', head)
   end
   return head
end

---@param config transformers.Config
---@param labels string[]|integer
local function setLabels(config, labels)
   local count = type(labels) == 'number' and labels or #labels
   local byId, byName = {}, {}
   for id = 0, option.read('transformers', 'the number of labels', Config.WIDTH, count) - 1 do
      local name = type(labels) == 'table' and labels[id + 1] or 'LABEL_' .. id
      if byName[name] then TH.raise('transformers: the label %q is given twice', name) end
      byId[tostring(id)], byName[name] = name, id
   end
   local values = config.values
   values.id2label, values.label2id, values.num_labels, values._num_labels = byId, byName, nil, nil
   values.problem_type = nil
end

---A model whose parameters are blanks.
---@param config transformers.Config
---@param checkpoint fun(prefix: string): transformers.Checkpoint is asked once all else is known to be sound
local function outline(config, options, checkpoint)
   if config.values.quantization_config then
      config:refuse(
         'its weights are quantised by another library; load the original, with `weights`'
      )
   end
   local family = config:read('model_type', option.oneOf(families))
   local head = chooseHead(config, family, options)
   if options.labels then setLabels(config, options.labels) end
   local source = checkpoint(family.prefix)
   local hasPooler = source.entries[family.prefix .. '.pooler.dense.weight'] ~= nil
   return family.Model(family, config, head, hasPooler or nil), family, source
end

---Finds each slot's entry. Only a head that the program has asked for may be new.
---@param checkpoint transformers.Checkpoint
---@param slots transformers.Slot[]
local function match(checkpoint, model, slots, isOtherHead, hasOtherLabels)
   local missing, read = {}, {}
   for _, slot in ipairs(slots) do
      local entry, sizes, owner =
         checkpoint.entries[slot.key], weights.sizesOf(slot), slot.key:match('^(.*)%.')
      local isHead = model[owner] ~= nil and owner ~= 'lm_head'
      local fits = entry and table.concat(entry.shape, 'x') == table.concat(sizes, 'x')
      local isNew = isHead
         and (
            isOtherHead and not (entry and names.inBody(model, owner))
            or hasOtherLabels and not fits
         )
      if entry and not isNew then
         checkpoint:check(entry, sizes)
         slot.entry, read[slot.key] = entry, true
      end
      local tie = slot.tie
      if tie and slot.entry and tie.entry and not Checkpoint.areEqual(slot.entry, tie.entry) then
         slot.tie, model.config.tie_word_embeddings = nil, false
      elseif tie then
         tie.entry = tie.entry or slot.entry
      end
      missing[#missing + 1] = not (isNew or slot.tie) and slot or nil
   end
   missing = tablex.filter(missing, function(slot) return not slot.entry end)
   if missing[1] then
      checkpoint:refuse(
         'its weights lack %s',
         names.some(tablex.imap(function(slot) return slot.key end, missing))
      )
   end
   return read
end

---Reads a pretrained model, which is then evaluating and not tracked.
---```lua
----- Needs the network.
---local model = require('transformers').load('HuggingFaceTB/SmolLM2-135M-Instruct', { weights = 'int4' })
---```
---@param name string a model on the Hugging Face hub, or a folder
---@param options? transformers.ModelOptions
---@return transformers.Model
function transformers.load(name, options)
   options = option.resolve('transformers.load', LOAD_OPTIONS, options)
   local revision = options.revision
   local values, nulls = json.read(name, 'config.json', { revision = revision })
   local config = Config.new(name .. '/config.json', values)
   local model, family, checkpoint = outline(
      config,
      options,
      function(prefix) return Checkpoint.open(name, revision, prefix) end
   )
   local precision = options.weights or PRECISIONS[checkpoint:precision()]
   local slots = weights.slotsOf(model:type(precision.type), family, precision.bits)
   local isOtherHead = model.head ~= storedHead(config, family) and (options.head or options.labels)
   checkpoint:checkAllRead(
      model,
      family,
      match(checkpoint, model, slots, isOtherHead, options.labels)
   )
   weights.fill(model, slots, config:amount('initializer_range', 0.02))
   checkpoint:close()
   model.source, model.nulls = { name = name, revision = revision }, nulls
   model.widensToTrain = not options.weights or nil
   if model.head == 'language' then
      model.generationConfig =
         json.read(name, 'generation_config.json', { revision = revision, optional = true })
   end
   model:evaluate()
   return model
end

---A model with new weights, which is training and not tracked.
---```lua
---local model = require('transformers').fromConfig {
---   model_type = 'gpt2', n_embd = 8, n_head = 2, n_layer = 1, vocab_size = 50,
---}
---print(model({ 3, 1, 4 }).logits:size()) --> {1, 3, 50}
---```
---@param config table settings as in a `config.json`
---@param options? transformers.ModelOptions in float by default
---@return transformers.Model
function transformers.fromConfig(config, options)
   options = option.resolve('transformers.fromConfig', OPTIONS, options)
   local settings = Config.new('transformers.fromConfig', option.copy(config))
   local model, family = outline(settings, options, Checkpoint.empty)
   local precision = options.weights or PRECISIONS.float
   local slots = weights.slotsOf(model:type(precision.type), family, precision.bits)
   weights.fill(model, slots, settings:amount('initializer_range', 0.02))
   return model
end
