local TH = require 'torch.internal.TH'
local layers = require 'transformers.internal.layers'
local names = require 'transformers.internal.names'
local transformers = require 'transformers.internal.package'

---What a model has on top of its body, which gives the hidden states.
---@alias transformers.Head
---| 'none'
---| 'language' # scores each token that could come next
---| 'sequence' # classifies each sequence
---| 'token' # classifies each token
---| 'image' # classifies each image

---What `transformers.load` gives: a block whose `stateDict` has Hugging Face's keys.
---@class transformers.Model: nn.Block
---@field config table the settings of its `config.json`
---@field head transformers.Head
---@field labels? string[] the names of a classifier's classes
---@field maxLength? integer the most tokens that it reads
---@field generationConfig? table the settings of its `generation_config.json`
local Model, parent = torch.class('transformers.Model', 'nn.modern.Block', transformers)

Model.__version, Model.takesTables = 1, 'family config'

---@private
---@param family transformers.Family
---@param config transformers.Config
---@param head transformers.Head
function Model:__init(family, config, head)
   parent.__init(self)
   self.config, self.head, self.prefix = config.values, head, family.prefix
   self[self.prefix] = family.Body(config)
   self.labels = head ~= 'none' and head ~= 'language' and config:labels() or nil
end

---As for any module, with two differences. With an adapter, only that is trained. Without one, a
---model that is in 16 bits only because its file was becomes float, since most of an optimizer's
---steps are too small to change such a weight.
---@param flag? boolean
---@return transformers.Model self
function Model:requireGrad(flag)
   if flag ~= false and not self.adapter and self:findModules('nn.QuantizedLinear')[1] then
      TH.raise('requireGrad: quantised weights cannot be trained; use addAdapter, or load floats')
   end
   return parent.requireGrad(self, flag)
end

---Makes those differences, also when it is a container of the model that has been told.
---@private
function Model:_trackingRule()
   if self.adapter then
      parent.requireGrad(self, false)
      for _, module in pairs(names.adapterModules(self)) do
         module:requireGrad()
      end
   elseif self.widensToTrain then
      self:type(layers.computedType(self))
   end
end

---As for any module.
---@param name string
---@param cache? table
---@return nn.Module self
---@overload fun(self: transformers.Model): string
function Model:type(name, cache)
   if name then
      self.widensToTrain, self.stepper = nil, nil
   end
   return parent.type(self, name, cache)
end

---@param file torch.File
function Model:write(file)
   self.stepper = nil -- a graph, which is made again when it is needed
   parent.write(self, file)
end

return Model
