---A model as the files that Hugging Face loads.
local Config = require 'transformers.internal.Config'
local Model = require 'transformers.Model'
local families = require 'transformers.internal.families'
local folders = require 'transformers.internal.folders'
local handles = require 'torch.internal.handles'
local heads = require 'transformers.internal.heads'
local json = require 'transformers.internal.json'
local layers = require 'transformers.internal.layers'
local names = require 'transformers.internal.names'
local safetensors = require 'torch.safetensors'
local tablex = require 'pl.tablex'
local weights = require 'transformers.internal.weights'

local TYPES = { F32 = 'float32', F64 = 'float64', BF16 = 'bfloat16', F16 = 'float16' }

---The parameters that a module has in effect, by their fields.
---@return table<string, torch.Tensor>
local function parametersOf(module)
   if module.merged then return { weight = module:merged(), bias = module.base_layer.bias } end
   local found = { weight = module.codes and module:dequantize() }
   for _, field in ipairs(module.parameterNames) do
      found[field] = found[field] or module[field] and module[field]:detach()
   end
   return found
end

local function isTied(model, family)
   local head, words = model.lm_head, family.words and model[model.prefix][family.words]
   local own, other = head and (head.weight or head.codes), head and (words.weight or words.codes)
   return own and other and own:isSetTo(other) or false
end

---@param model transformers.Model
---@param family transformers.Family
local function tensorsOf(model, family)
   local tensors, inAdapter = {}, {}
   for _, named in ipairs(names.modulesOf(model)) do
      local name, module = named.name, named.module
      local isHidden = inAdapter[name:match('^(.*)%.') or '']
         or name == 'lm_head' and isTied(model, family)
      inAdapter[name] = module.merged ~= nil
      for field, x in pairs(isHidden and {} or parametersOf(module)) do
         local isTransposed = field == 'weight'
            and weights.isTransposed(model, family, name, module)
         tensors[names.saved(model, name .. '.' .. field)] = isTransposed and x:t() or x
      end
   end
   return tensors
end

---@param model transformers.Model
---@param family transformers.Family
local function configOf(model, family)
   local config = tablex.copy(model.config)
   local type = handles.typeNamed[model.adapter and layers.computedType(model) or model._type]
   config.architectures = { family.architectures[model.head] }
   config.dtype, config.torch_dtype = TYPES[type.code], TYPES[type.code]
   if model.lm_head then config.tie_word_embeddings = isTied(model, family) end
   if
      model.labels and not tablex.deepcompare(model.labels, Config.new('save', config):labels())
   then
      heads.setLabels(config, model.labels)
   end
   return config
end

local FOR_PYTORCH = { metadata = { format = 'pt' } }

---Writes `config.json`, `model.safetensors` and any `generation_config.json` to a folder, which is
---made if need be. Quantised weights are written as the floats that they stand for, and an adapter
---as a part of its layers.
---@param folder string
function Model:save(folder)
   folders.makeWithout(folder, 'save', 'adapter_config.json')
   local family, generation = families[self.config.model_type], folder .. '/generation_config.json'
   local config = configOf(self, family)
   safetensors.save(folder .. '/model.safetensors', tensorsOf(self, family), FOR_PYTORCH)
   folders.removeShards(folder)
   if self.generationConfig then
      json.write(generation, self.generationConfig)
   else
      os.remove(generation) -- that of the model which was there
   end
   json.write(folder .. '/config.json', config, self.nulls)
end
