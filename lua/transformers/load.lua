---From a model's files, or from its configuration alone, to a model.
local Checkpoint = require 'transformers.internal.Checkpoint'
local Config = require 'transformers.internal.Config'
local TH = require 'torch.internal.TH'
local families = require 'transformers.internal.families'
local folders = require 'transformers.internal.folders'
local heads = require 'transformers.internal.heads'
local json = require 'transformers.internal.json'
local names = require 'transformers.internal.names'
local option = require 'torch.internal.options'
local tablex = require 'pl.tablex'
local transformers = require 'transformers.internal.package'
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

---@param config transformers.Config
---@param options transformers.ModelOptions
---@return transformers.Family
---@return transformers.Head
local function kindOf(config, options)
   if config.values.quantization_config then
      config:refuse('another library has quantised its weights; load the original with `weights`')
   end
   local family = config:read('model_type', option.oneOf(families))
   local head = heads.choose(config, family, options)
   if options.labels then heads.setLabels(config.values, options.labels) end
   return family, head
end

---Whether a slot is to be drawn, which only those of a head that the program has asked for are.
---BERT's pooler is a part of its body in files, and so serves any head.
---@param slot transformers.Slot
---@param entry? torch.safetensors.Entry
local function isNew(slot, entry, model, isOtherHead, hasOtherLabels)
   if not names.isOfHead(model, slot.owner) then return false end
   if isOtherHead and not (entry and names.inBody(model, slot.owner)) then return true end
   return hasOtherLabels and not (entry and tablex.deepcompare(entry.shape, slot.sizes))
end

---Reads a pretrained model, which is then evaluating and not tracked.
---```lua
----- Needs the network.
---local model = require('transformers').load('distilbert/distilgpt2', { weights = 'int8' })
---```
---@param name string a model on the Hugging Face hub, or a folder
---@param options? transformers.ModelOptions
---@return transformers.Model
function transformers.load(name, options)
   options = option.resolve('transformers.load', LOAD_OPTIONS, options)
   local revision = options.revision
   if folders.has(name, 'adapter_config.json') and not folders.has(name, 'config.json') then
      TH.raise('%s holds an adapter; load its model, and call loadAdapter on that', name)
   end
   local config, nulls = Config.open(name, 'config.json', { revision = revision })
   if options.labels then config.values.problem_type = nil end -- that of the file's own labels
   local family, head = kindOf(config, options)
   local checkpoint = Checkpoint.open(name, revision, family.prefix)
   local hasPooler = checkpoint.entries[family.prefix .. '.pooler.dense.weight'] ~= nil
   local precision = options.weights or PRECISIONS[checkpoint:precision()]
   local model = family.Model(family, config, head, hasPooler or nil):type(precision.type)
   local slots = weights.slotsOf(model, family, precision.bits)
   local isOtherHead = head ~= heads.stored(config, family)
   checkpoint:supply(
      tablex.filter(
         slots,
         function(slot)
            return not isNew(slot, checkpoint.entries[slot.key], model, isOtherHead, options.labels)
         end
      )
   )
   checkpoint:checkAllRead(model, family, slots)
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

jit.off(transformers.load, true) -- Compiled code would hold on to the closure, and so to the model.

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
   local family, head = kindOf(settings, options)
   local precision = options.weights or PRECISIONS.float
   local model = family.Model(family, settings, head):type(precision.type)
   local slots = weights.slotsOf(model, family, precision.bits)
   weights.fill(model, slots, settings:amount('initializer_range', 0.02))
   return model
end
