local Sequences = require 'transformers.internal.Sequences'
local TH = require 'torch.internal.TH'
local handles = require 'torch.internal.handles'
local ops = require 'nn.internal.ops'
local option = require 'torch.internal.options'
local tablex = require 'pl.tablex'
local transformers = require 'transformers.internal.package'

local F = nn.functional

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

local LIST = { text = 'a list', accepts = function(v) return torch.type(v) == 'table' end }
local VALUES = option.union(option.tensor, LIST)

---@private
Model.OPTIONS = {
   attentionMask = VALUES,
   tokenTypeIds = VALUES,
   positionIds = VALUES,
   labels = VALUES,
   logitsToKeep = option.period,
   pastKeyValues = {
      text = 'a transformers.Cache',
      accepts = function(v) return torch.isTypeOf(v, 'transformers.Cache') end,
   },
}

---The check of a call's options, for a class that takes these.
---@private
---@param names string separated by spaces
---@return fun(given?: table): table
function Model.optionsOf(names)
   local known = {}
   for name in names:gmatch('%S+') do
      known[name] = Model.OPTIONS[name]
   end
   return option.reader('the model', known)
end

---The device of the first layer.
---@private
---@return integer
function Model:device()
   local first = self.modules[1]
   while first.modules do
      first = first.modules[1]
   end
   return handles.header(first.weight or first.codes).device
end

---@private
---@param labels any those of a call
---@return any labels
function Model:checkLabels(labels)
   if labels and self.head == 'none' then
      TH.raise('labels need a model with a head; give `head` to transformers.load')
   end
   return labels
end

---Takes the ids and the options of a call, or what a tokenizer has given in place of the ids.
---@private
---@param read fun(given?: table): table
---@return transformers.Sequences
---@return table options
function Model:sequencesOf(read, ids, options)
   if torch.type(ids) == 'table' and ids.inputIds then
      local all = tablex.update(tablex.copy(ids), options or {})
      ids, options, all.inputIds, all.wordIds = all.inputIds, all, nil, nil
   end
   options = read(options)
   self:checkLabels(options.labels)
   local sequences = Sequences.new(ids, options, self:device())
   sequences:checkLength(self.maxLength)
   return sequences, options
end

---The mean cross entropy of the tokens whose labels are not ignored.
---@private
---@param logits torch.Tensor batch x length x classes
---@param labels torch.Tensor batch x length
---@return torch.Tensor
function Model.tokenLoss(logits, labels)
   return F.crossEntropy(ops.flatten(logits, 0, 1), ops.flatten(labels, 0, 1))
end

---Integers are classes. Floating labels are a regression's targets if there is one class, and
---otherwise say for each class whether it applies.
---@private
---@param logits torch.Tensor batch x classes
---@param labels torch.Tensor|integer[]
---@return torch.Tensor
function Model.sampleLoss(logits, labels)
   local isRegression = logits:size(2) == 1
   if not torch.isTensor(labels) then
      local isClasses = not isRegression and type(labels[1]) == 'number'
      labels = isClasses and Sequences.integers('labels', labels, TH.C.TH_CPU)
         or torch.DoubleTensor(labels)
   end
   labels = handles.beside(labels, logits)
   if not (isRegression or handles.isFloating(labels)) then
      return F.crossEntropy(logits, labels)
   end
   logits = handles.widened(logits)
   labels = ops.cast(labels, handles.header(logits).dtype)
   if isRegression then return F.mseLoss(logits:view(-1), ops.flatten(labels, 0, -1)) end
   return F.binaryCrossEntropyWithLogits(logits, labels)
end

---As for any module, with two differences. With an adapter, only that is trained. Without one, a
---model that is in 16 bits only because its file was becomes float, since most of an optimizer's
---steps are too small to change such a weight.
---@param flag? boolean
---@return transformers.Model self
function Model:requireGrad(flag)
   if flag == false then return parent.requireGrad(self, false) end
   if not self.adapter then
      if self:findModules('nn.QuantizedLinear')[1] then
         TH.raise(
            'requireGrad: quantised weights cannot be trained; use addAdapter, or load floats'
         )
      end
      if self.widensToTrain then self:type(self:computedType()) end
      return parent.requireGrad(self)
   end
   parent.requireGrad(self, false)
   for _, module in pairs(self:adapterModules()) do
      module:requireGrad()
   end
   return self
end

---The name of the type in which the weights are computed, on their device.
---@private
---@return string
function Model:computedType()
   local type = handles.typeNamed[self._type]
   return handles.typeOf({ dtype = type.computed, device = type.device() }).Tensor.__typename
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
