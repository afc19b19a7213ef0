---Fine-tuning by LoRA, and the files in which PEFT keeps such an adapter.
local Config = require 'transformers.internal.Config'
local LoRA = require 'transformers.internal.LoRA'
local Model = require 'transformers.Model'
local TH = require 'torch.internal.TH'
local families = require 'transformers.internal.families'
local folders = require 'transformers.internal.folders'
local hub = require 'torch.hub'
local json = require 'transformers.internal.json'
local layers = require 'transformers.internal.layers'
local names = require 'transformers.internal.names'
local option = require 'torch.internal.options'
local safetensors = require 'torch.safetensors'
local tablex = require 'pl.tablex'
local tracking = require 'nn.protocol.tracking'
local tree = require 'torch.internal.tree'

local SETTINGS, WEIGHTS, PREFIX =
   'adapter_config.json', 'adapter_model.safetensors', 'base_model.model.'

local TASKS = {
   none = 'FEATURE_EXTRACTION',
   language = 'CAUSAL_LM',
   sequence = 'SEQ_CLS',
   token = 'TOKEN_CLS',
}

---@class transformers.AdapterOptions
---@field r? integer the rank, 8 by default
---@field loraAlpha? number the change is scaled by this over the rank; 8 by default
---@field loraDropout? number 0 by default
---@field useRslora? boolean whether it is scaled over the rank's square root instead
---@field targetModules? string[]|'all-linear' how the names of the layers to adapt end; by default
---those for the queries and the values

local ALL = { text = '"all-linear"', accepts = function(v) return v == 'all-linear' end }

local OPTIONS = {
   r = { option.period, 8 },
   loraAlpha = { option.amount, 8 },
   loraDropout = { option.fraction, 0 },
   useRslora = false,
   targetModules = option.union(option.listOf(option.text), ALL),
}

---PEFT's files name layers as the running program does, which may not be as a model's files do.
local function inPeft(model, name)
   for _, change in ipairs(families[model.config.model_type].renamed or {}) do
      name = name:gsub(change[1], change[2])
   end
   return name
end

---The linear layers, by the names that they are saved under.
---@return table<string, nn.Module>
local function candidatesOf(model)
   local found = {}
   for _, named in ipairs(names.modulesOf(model)) do
      if torch.type(named.module):find('Linear$') then
         found[names.saved(model, named.name)] = named.module
      end
   end
   return found
end

---@return integer outputs
---@return integer inputs
local function sizesOf(layer)
   if layer.codes then return layer.rows, layer.columns end
   return layer.weight:size(1), layer.weight:size(2)
end

---@param changes table<nn.Module, torch.Tensor[]> the two matrices for each layer
local function attach(model, how, changes)
   local scale, replacements = how.loraAlpha / (how.useRslora and math.sqrt(how.r) or how.r), {}
   for layer, change in pairs(changes) do
      replacements[layer] = LoRA(layer, change[1], change[2], scale, how.loraDropout)
      replacements[layer].train = model.train
   end
   names.replace(model, replacements)
   model.adapter = how
   -- A head of 16 bits could no more learn than a whole model could.
   if model.labels and model.widensToTrain then model:type(layers.computedType(model)) end
end

local function checkAdapter(model, isWanted, caller)
   if (model.adapter ~= nil) == isWanted then return end
   TH.raise(
      '%s: the model has %s',
      caller,
      isWanted and 'no adapter' or 'an adapter already; merge that first'
   )
end

---Gives some linear layers a change of low rank, which at first is zero. Those changes and any
---classifier are then tracked, and all else is frozen.
---```lua
---local model = require('transformers').fromConfig({
---   model_type = 'gpt2', n_embd = 8, n_head = 2, n_layer = 1, vocab_size = 50,
---}, { weights = 'int8' })
---model:addAdapter { r = 2 }
---print(model:stateDict()['transformer.h.0.attn.c_attn.lora_A.weight']:size()) --> {2, 8}
---```
---@param options? transformers.AdapterOptions
---@return transformers.Model self
function Model:addAdapter(options)
   checkAdapter(self, false, 'addAdapter')
   local how, candidates = option.resolve('addAdapter', OPTIONS, options), candidatesOf(self)
   local targets, chosen = how.targetModules or families[self.config.model_type].adapted, {}
   for name in pairs(candidates) do
      if names.isOfHead(self, name) then candidates[name] = nil end
   end
   if targets == 'all-linear' then
      targets = tablex.filter(tree.keys(candidates), function(name) return name ~= 'lm_head' end)
   end
   if #targets == 0 then TH.raise('addAdapter: targetModules is empty') end
   for _, target in ipairs(targets) do
      local matches = tablex.filter(tree.keys(candidates), names.endsWith, target)
      if #matches == 0 then
         TH.raise('addAdapter: the name of no linear layer ends with %q', target)
      end
      tablex.update(chosen, tablex.makeset(matches))
   end
   local changes = {}
   for _, name in ipairs(tree.keys(chosen)) do
      local outputs, inputs = sizesOf(candidates[name])
      local down = torch.FloatTensor(how.r, inputs):uniform(-inputs ^ -0.5, inputs ^ -0.5)
      changes[candidates[name]] = { down, torch.FloatTensor(outputs, how.r):zero() }
   end
   attach(self, how, changes)
   return self:requireGrad()
end

---What has been trained beside an adapter would be lost in its files.
local function checkAllSaved(model)
   local modules = tablex.makeset(tablex.values(names.adapterModules(model)))
   for _, named in ipairs(names.modulesOf(model)) do
      if not modules[named.module] and tracking.hasOwnTracked(named.module) then
         TH.raise('saveAdapter: %s is tracked, but is no part of the adapter; use save', named.name)
      end
   end
end

---Writes the adapter and any classifier to a folder, as PEFT does.
---@param folder string
function Model:saveAdapter(folder)
   checkAdapter(self, true, 'saveAdapter')
   checkAllSaved(self)
   folders.makeWithout(folder, 'saveAdapter', 'config.json')
   local tensors, targets, whole, how = {}, {}, {}, self.adapter
   for own, module in pairs(names.adapterModules(self)) do
      local name = inPeft(self, own)
      local target = name:match('^(.*)%.lora_[AB]$')
      local into = target and targets or whole
      into[target or name:match('^classifier') or name] = true
      for field, x in pairs(module:stateDict()) do
         tensors[PREFIX .. name .. '.' .. field] = x
      end
   end
   safetensors.save(folder .. '/' .. WEIGHTS, tensors, { metadata = { format = 'pt' } })
   json.write(folder .. '/' .. SETTINGS, {
      peft_type = 'LORA',
      task_type = self.prefix ~= 'vit' and TASKS[self.head] or nil,
      base_model_name_or_path = self.source and self.source.name,
      revision = self.source and self.source.revision,
      r = how.r,
      lora_alpha = how.loraAlpha,
      lora_dropout = how.loraDropout,
      use_rslora = how.useRslora,
      fan_in_fan_out = families[self.config.model_type].isTransposed or false,
      bias = 'none',
      inference_mode = true,
      target_modules = tree.keys(targets),
      modules_to_save = next(whole) and tree.keys(whole),
   })
end

---Those of PEFT's ways to begin an adapter that leave the model's own weights as they are.
local PLAIN_STARTS =
   { [true] = true, [false] = true, gaussian = true, eva = true, orthogonal = true }

---@param config transformers.Config
---@return transformers.AdapterOptions
local function optionsIn(config)
   config:insist {
      peft_type = 'LORA',
      bias = 'none',
      use_dora = false,
      lora_bias = false,
      use_qalora = false,
   }
   for _, key in ipairs {
      'rank_pattern',
      'alpha_pattern',
      'layer_replication',
      'alora_invocation_tokens',
   } do
      if next(config:read(key, option.table, {})) then config:refuse('%s is not supported', key) end
   end
   local start = config.values.init_lora_weights
   if start ~= nil and not PLAIN_STARTS[start] then config:insist { init_lora_weights = true } end
   return {
      r = config:width('r', 8),
      loraAlpha = config:amount('lora_alpha', 8),
      loraDropout = config:probability('lora_dropout', 0),
      useRslora = config:flag('use_rslora', false),
   }
end

---Takes a tensor out of an adapter's.
local function take(source, tensors, key, ...)
   local x = tensors[PREFIX .. key] or TH.raise('%s: the adapter lacks %s', source, key)
   tensors[PREFIX .. key] = nil
   if not x:isSize(torch.LongStorage { ... }) then
      local wanted = table.concat({ ... }, 'x')
      TH.raise('%s: %s is %s, but the model needs %s', source, key, tree.describe(x), wanted)
   end
   return x
end

---Reads an adapter that `saveAdapter` or PEFT wrote for this model. `requireGrad` then trains it
---further. After an error the model is as it was.
---@param name string a name on the Hugging Face hub, or a folder
---@param options? torch.hub.Options
---@return transformers.Model self
function Model:loadAdapter(name, options)
   checkAdapter(self, false, 'loadAdapter')
   local revision = option.known(options, { revision = true }, 'loadAdapter').revision
   local how = optionsIn((Config.open(name, SETTINGS, { revision = revision })))
   local tensors, changes, heads =
      hub.weights(name, { revision = revision, file = { WEIGHTS, 'adapter_model.bin' } }), {}, {}
   for own, layer in pairs(candidatesOf(self)) do
      local outputs, inputs = sizesOf(layer)
      local key = tensors[PREFIX .. own .. '.lora_A.weight'] and own or inPeft(self, own)
      changes[layer] = tensors[PREFIX .. key .. '.lora_A.weight']
         and {
            take(name, tensors, key .. '.lora_A.weight', how.r, inputs),
            take(name, tensors, key .. '.lora_B.weight', outputs, how.r),
         }
   end
   for key, module in pairs(names.adapterModules(self)) do
      for field, own in pairs(tensors[PREFIX .. key .. '.weight'] and module:stateDict() or {}) do
         table.insert(heads, {
            module,
            field,
            take(name, tensors, key .. '.' .. field, unpack(own:size():totable())),
         })
      end
   end
   if next(tensors) or not next(changes) then
      TH.raise('%s: the model has no place for %s', name, names.some(tablex.keys(tensors)))
   end
   attach(self, how, changes)
   for _, head in ipairs(heads) do
      head[1][head[2]]:detach():copy(head[3])
   end
   return self
end

---Makes the adapter a part of the weights, which saves its time in each pass. The layers that it
---changed are then floats, in which the change is not lost, and so is a model that was in 16 bits.
---@return transformers.Model self
function Model:mergeAdapter()
   checkAdapter(self, true, 'mergeAdapter')
   self:requireGrad(false):type(layers.computedType(self))
   local replacements = {}
   for _, adapted in ipairs(self:findModules('transformers.LoRA')) do
      local base, linear = adapted.base_layer, layers.linearWith(adapted:merged())
      linear.bias, linear.gradBias = base.bias, base.gradBias
      replacements[adapted] = linear:requireGrad(false)
   end
   names.replace(self, replacements)
   self.adapter = nil
   return self
end
