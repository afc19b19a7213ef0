---Which head a model has, and the names of its classes, as a configuration says them.
local Config = require 'transformers.internal.Config'
local TH = require 'torch.internal.TH'
local option = require 'torch.internal.options'
local tree = require 'torch.internal.tree'

local heads = {}

---The heads that serve only to train a body, which is then what people use.
local FOR_PRETRAINING = { ForMaskedLM = true, ForPreTraining = true, ForMaskedImageModeling = true }

---The end of a class's name. A file may name the classes of the family that its own derives from.
local function taskOf(architecture)
   local task = architecture:match('For%u.*') or architecture:match('LMHead.*')
   return not FOR_PRETRAINING[task] and task or 'Model'
end

---@param config transformers.Config
---@param family transformers.Family
---@return transformers.Head? head nil if it is not supported
---@return string? architecture
function heads.stored(config, family)
   local architecture = config:read('architectures', option.listOf(option.text), {})[1]
   if not architecture then return family.architectures.language and 'language' or 'none' end
   for head, name in pairs(family.architectures) do
      if taskOf(name) == taskOf(architecture) then return head end
   end
   return nil, architecture
end

---@param config transformers.Config
---@param family transformers.Family
---@param options transformers.ModelOptions
---@return transformers.Head
function heads.choose(config, family, options)
   local stored, architecture = heads.stored(config, family)
   local known = table.concat(tree.keys(family.architectures), ', ')
   local head = options.head or stored
   if options.labels and not options.head and stored ~= 'token' then
      head = family.architectures.image and 'image' or 'sequence'
   end
   if not head then
      config:refuse('%s is not supported; the option `head` may be %s', architecture, known)
   elseif not family.architectures[head] then
      config:refuse('a %s has no head %q; it may have %s', config.values.model_type, head, known)
   elseif options.labels and (head == 'none' or head == 'language') then
      config:refuse('a model with the head %q has no labels', head)
   end
   return head --[[@as transformers.Head]]
end

---@param values table those of a configuration
---@param labels string[]|integer
function heads.setLabels(values, labels)
   local count = type(labels) == 'number' and labels or #labels
   local byId, byName = {}, {}
   for id = 0, option.read('transformers', 'the number of labels', Config.WIDTH, count) - 1 do
      local name = type(labels) == 'table' and labels[id + 1] or 'LABEL_' .. id
      if byName[name] then TH.raise('transformers: the label %q is given twice', name) end
      byId[tostring(id)], byName[name] = name, id
   end
   values.id2label, values.label2id = byId, byName
   values.num_labels, values._num_labels = nil, nil
end

return heads
